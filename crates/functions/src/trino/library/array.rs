//! Functions that read, reorder, slice and join arrays.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::SortOptions;
use arrow::datatypes::DataType::{self, Int64, Utf8View};
use datafusion_common::{Result, exec_err, plan_err};
use datafusion_expr::{ScalarUDF, cast};

use super::aggregate::{count_sketches, is_sketch_type};
use super::{concatenate_values, ensure_orderable, get_first_type, map, to_count};
use crate::TRINO_FUNCTIONS;
use crate::call::{Arguments, Call, RowNumber, Variadic};
use crate::collection::{Layout, Selection, create_list_type, get_children, get_element_type};
use crate::common::ordering::{ASCENDING, DESCENDING, create_comparator, create_null_test};
use crate::common::text::{resolve_position, resolve_range};
use crate::definition::{Definition, define};
use crate::kernel::Parameter::{Any, Integer, List, Map, OneOf, Varchar};
use crate::parameter::find_common_type;

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    vec![
        define("array_join(array, separator [, null_text])", "Joins the elements as text. NULLs are left out, or become null_text.").with_builder(|arguments| {
            let is_nested = get_element_type(&arguments[0].data_type)?.is_nested();
            if is_nested {
                return plan_err!("array_join cannot convert the elements of {} to text", arguments[0].data_type);
            }
            let mut exprs: Vec<_> = arguments.into_iter().map(|argument| argument.expr).collect();
            exprs[0] = cast(std::mem::take(&mut exprs[0]), create_list_type(Utf8View));
            Ok(TRINO_FUNCTIONS.get_scalar("$join_strings")?.call(exprs))
        }),
        create_extremum(define("array_max(array)", "Returns the largest element, or NULL if any is NULL."), DESCENDING),
        create_extremum(define("array_min(array)", "Returns the smallest element, or NULL if any is NULL."), ASCENDING),
        define("array_sort(array [, comparator])", "Sorts in ascending order with NULLs last, or by a lambda of two elements that returns -1, 0 or 1.")
            .with_generic_rows(&[List], resolve_sort, sort_elements),
        define("cardinality(collection)", "Returns the size of an array or a map, or the estimate of an approx_set.")
            .with_generic_rows(&[OneOf(&[List, Any])], resolve_cardinality, |call| match is_sketch_type(call.get_type(0)) {
                true => count_sketches(call),
                false => call.map_rows(|elements: Range<usize>| Ok(elements.len() as i64)),
            }),
        define("element_at(collection, key)", "Returns the value of a key in a map, or the element at a 1-based position, which counts from the end if it is negative. Returns NULL if there is none.")
            .with_generic_rows(&[OneOf(&[List, Map]), Any], resolve_element_at, find_element),
        define("flatten(arrays)", "Concatenates the arrays in an array.").with_generic_rows(&[List], resolve_flatten, flatten),
        define("shuffle(array)", "Returns the elements in random order.").into_volatile().with_generic_rows(&[List], get_first_type, |call| {
            reorder_elements(call, fastrand::shuffle)
        }),
        define("slice(array, start, length)", "Returns at most length elements from a 1-based position, which counts from the end if it is negative.")
            .with_generic_rows(&[List, Integer], get_first_type, |call| {
                select_elements(call, |(elements, start, length): (Range<usize>, i64, i64)| {
                    to_count("length", length, usize::MAX)?;
                    let range = resolve_range(elements.len(), check_position(start)?, length);
                    Ok(elements.start + range.start..elements.start + range.end)
                })
            }),
        define("trim_array(array, count)", "Removes count elements from the end.").with_generic_rows(&[List, Integer], get_first_type, |call| {
            select_elements(call, |(elements, count): (Range<usize>, i64)| {
                Ok(elements.start..elements.end - to_count("count", count, elements.len())?)
            })
        }),
    define("$join_strings(array, separator [, null_text])", "Implements array_join for strings.").with_generic_rows(
        &[List, Varchar],
        |types| {
            types[0] = create_list_type(Utf8View);
            Ok(Utf8View)
        },
        join_elements,
    ),
    ]
}

pub(super) fn join_elements(call: &Call) -> Result<ArrayRef> {
    let texts = call.get_elements(0)?;
    let texts = texts.as_string_view();
    call.write_text(
        |(elements, separator, null_text): (Range<usize>, &str, Option<&str>), output| {
            let parts = elements.filter_map(|index| {
                if texts.is_valid(index) {
                    Some(texts.value(index))
                } else {
                    null_text
                }
            });
            output.extend(itertools::intersperse(parts, separator));
            Ok(())
        },
    )
}

/// Returns for each row an array of the elements of the first argument that `select` lists.
pub(super) fn select_elements<'a, A: Arguments<'a>, I: Iterator<Item = usize>>(
    call: &'a Call,
    select: impl Fn(A) -> Result<I>,
) -> Result<ArrayRef> {
    call.select_children(&[call.get_elements(0)?], |row, selection| {
        select(row).map(|indexes| selection.extend(indexes))
    })
}

fn reorder_elements(call: &Call, reorder: impl Fn(&mut [usize])) -> Result<ArrayRef> {
    let mut indexes = Vec::new();
    call.select_children(
        &[call.get_elements(0)?],
        |elements: Range<usize>, selection| {
            indexes.extend(elements);
            reorder(&mut indexes);
            selection.extend(indexes.drain(..));
            Ok(())
        },
    )
}

fn resolve_sort(types: &mut [DataType]) -> Result<DataType> {
    match types {
        [array] => ensure_orderable(array.clone()),
        _ => plan_err!("the comparator of array_sort must be a lambda"),
    }
}

fn sort_elements(call: &Call) -> Result<ArrayRef> {
    let compare = create_comparator(&call.get_elements(0)?, ASCENDING)?;
    reorder_elements(call, |indexes| {
        indexes.sort_by(|left, right| compare(*left, *right))
    })
}

fn create_extremum(definition: Definition, order: SortOptions) -> ScalarUDF {
    let resolve = |types: &mut [DataType]| ensure_orderable(get_element_type(&types[0])?);
    definition.with_generic_rows(&[List], resolve, move |call| {
        let values = call.get_elements(0)?;
        let (compare, is_null) = (
            create_comparator(&values, order)?,
            create_null_test(&values),
        );
        call.select_values(&values, |elements: Range<usize>| {
            let has_null = elements.clone().any(&is_null);
            Ok(elements
                .min_by(|left, right| compare(*left, *right))
                .filter(|_| !has_null))
        })
    })
}

fn resolve_cardinality(types: &mut [DataType]) -> Result<DataType> {
    match &types[0] {
        DataType::List(_) | DataType::Map(..) => Ok(Int64),
        other if is_sketch_type(other) => Ok(Int64),
        other => {
            plan_err!("cardinality takes an array or a map, but the argument has type {other}")
        }
    }
}

fn check_position(position: i64) -> Result<i64> {
    match position {
        0 => exec_err!("array positions start at 1"),
        _ => Ok(position),
    }
}

fn resolve_element_at(types: &mut [DataType]) -> Result<DataType> {
    if matches!(types[0], DataType::Map(..)) {
        return map::resolve_lookup(types);
    }
    let Some(position) = Integer.coerce(&types[1]) else {
        return plan_err!(
            "the position for element_at must be an integer, but has type {}",
            types[1]
        );
    };
    types[1] = position;
    get_element_type(&types[0])
}

fn find_element(call: &Call) -> Result<ArrayRef> {
    if matches!(call.get_type(0), DataType::Map(..)) {
        return map::look_up_keys(call);
    }
    call.select_values(
        &call.get_elements(0)?,
        |(elements, position): (Range<usize>, i64)| {
            Ok(resolve_position(elements.len(), check_position(position)?)
                .map(|index| elements.start + index))
        },
    )
}

fn resolve_flatten(types: &mut [DataType]) -> Result<DataType> {
    let inner = create_list_type(get_element_type(&get_element_type(&types[0])?)?);
    types[0] = create_list_type(inner.clone());
    Ok(inner)
}

fn flatten(call: &Call) -> Result<ArrayRef> {
    let inner = call.get_elements(0)?;
    let ranges: Vec<_> = Layout::from_collection(&inner)?.list_ranges().collect();
    call.select_children(&get_children(&inner), |arrays: Range<usize>, selection| {
        selection.extend(ranges[arrays].iter().flatten().cloned().flatten());
        Ok(())
    })
}

/// Takes arrays, or an array and an element in either order.
pub(super) fn resolve_concatenation(types: &mut [DataType]) -> Result<DataType> {
    let is_array = |argument: &DataType| List.coerce(argument).is_some();
    if let Ok(common) = find_common_type(&*types) {
        types.fill(common.clone());
        return Ok(common);
    }
    for (array_index, element_index) in [(0, 1), (1, 0)] {
        if types.len() == 2
            && is_array(&types[array_index])
            && let Ok(element) = find_common_type([
                &get_element_type(&types[array_index])?,
                &types[element_index],
            ])
        {
            types[array_index] = create_list_type(element.clone());
            types[element_index] = element;
            return Ok(types[array_index].clone());
        }
    }
    plan_err!(
        "cannot concatenate values of types {}",
        itertools::join(types, ", ")
    )
}

pub(super) fn concatenate_arrays(call: &Call) -> Result<ArrayRef> {
    let element_index = call
        .arguments
        .iter()
        .position(|argument| *argument.data_type() != call.return_type);
    let parts = call.arguments.iter().enumerate().map(|(index, argument)| {
        match element_index == Some(index) {
            true => Ok(argument.clone()),
            false => call.get_elements(index),
        }
    });
    let (values, starts) = concatenate_values(&parts.collect::<Result<Vec<_>>>()?)?;
    let mut arrays = call.arguments.clone();
    if let Some(index) = element_index {
        // An element acts as an array of itself, and a NULL as a NULL array.
        let mut layout = Layout::from_lengths((0..arrays[index].len()).map(|_| Ok(Some(1))))?;
        layout.nulls = arrays[index].logical_nulls();
        arrays[index] = layout.assemble(&call.return_type, &call.arguments[index..=index])?;
    }
    let (ranges, mut selection) = (
        Variadic::<Range<usize>>::new(&arrays)?,
        Selection::default(),
    );
    let layout = call.build_layout(|RowNumber(row)| {
        if ranges.read(row).any(|range| range.is_none()) {
            return Ok(None);
        }
        for (range, start) in ranges.read(row).flatten().zip(&starts) {
            selection.extend(range.map(|index| start + index));
        }
        Ok(Some(selection.get_count()))
    })?;
    layout.assemble(&call.return_type, &[selection.take_from(&values)?])
}
