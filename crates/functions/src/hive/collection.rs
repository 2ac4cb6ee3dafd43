//! Hive's functions of arrays, maps and structs.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, ListArray, make_array as make_arrow_array, make_comparator,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::SortOptions;
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::Field;
use datafusion_common::utils::take_function_args;
use datafusion_common::{Result, ScalarValue, exec_err, plan_datafusion_err, plan_err};
use datafusion_expr::{Expr, ScalarUDF, lit};
use datafusion_functions::core::expr_fn::{get_field, named_struct};
use datafusion_functions_nested::expr_fn::make_array;
use indexmap::IndexMap;

use super::cast::{UNCONVERTED, convert_array};
use super::types::find_common_type;
use super::{call_function, convert_to_common_type};
use crate::call::{Call, Index, Nullable};
use crate::collection::{
    Layout, Selection, create_list_type, create_map_type, get_children, get_element_type,
    get_map_types,
};
use crate::common::ordering::{ASCENDING, create_equality_test, create_null_test, encode_keys};
use crate::definition::{Definition, define};
use crate::expression::Argument;
use crate::kernel::Parameter::{self, Any, OneOf, Varchar};

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    let get_first_type = |types: &mut [DataType]| Ok(types[0].clone());
    vec![
        define("array([value, ...])", "Returns an array of the values.").with_builder(build_array),
        // DataFusion's planner intercepts the name `map`, so the dialect calls it by the alias.
        define(
            "map([key, value, ...])",
            "Returns a map of the pairs. The last value of a key counts.",
        )
        .with_alias("$map")
        .with_builder(|arguments| {
            if arguments.len() % 2 != 0 {
                return plan_err!(
                    "map takes pairs of a key and a value, but has {} arguments",
                    arguments.len()
                );
            }
            let (keys, values): (Vec<_>, Vec<_>) =
                itertools::Itertools::tuples(arguments.into_iter()).unzip();
            call_function("$zip_map", [build_array(keys)?, build_array(values)?])
        }),
        define("$zip_map(keys, values)", "Implements map.").with_generic_rows(
            &[Parameter::List],
            |types| {
                Ok(create_map_type(
                    get_element_type(&types[0])?,
                    get_element_type(&types[1])?,
                ))
            },
            zip_map,
        ),
        create_map_part(
            define("map_keys(map)", "Returns the keys, of which NULL has none."),
            0,
        ),
        create_map_part(
            define(
                "map_values(map)",
                "Returns the values, of which NULL has none.",
            ),
            1,
        ),
        define(
            "struct(value, ...)",
            "Returns a struct whose fields are named col1, col2 and so on.",
        )
        .with_builder(|arguments| {
            Ok(create_struct_expr(arguments.into_iter().zip(1..).map(
                |(value, number)| (format!("col{number}"), value.expr),
            )))
        }),
        define(
            "named_struct(name, value, ...)",
            "Returns a struct. Its field names are in lower case.",
        )
        .with_builder(|arguments| {
            let mut arguments = arguments.into_iter();
            let mut fields = Vec::new();
            while let Some(name) = arguments.next() {
                let Some((name, value)) = name.get_text_constant().zip(arguments.next()) else {
                    return plan_err!("named_struct takes pairs of a string literal and a value");
                };
                fields.push((name.to_lowercase(), value.expr));
            }
            Ok(create_struct_expr(fields))
        }),
        define(
            "index(collection, key)",
            "Returns `collection[key]`: an array counts from 0, and a missing element is NULL.",
        )
        .with_builder(build_subscript),
        define(
            "$element(array, index)",
            "Implements a subscript of an array.",
        )
        .with_generic_rows(
            &[Parameter::List, Any],
            |types| get_element_type(&types[0]),
            |call| {
                let call = call.convert_arguments(&[UNCONVERTED, Int64])?;
                call.select_values(
                    &call.get_elements(0)?,
                    |(mut elements, index): (Range<usize>, i64)| {
                        Ok(usize::try_from(index)
                            .ok()
                            .and_then(|index| elements.nth(index)))
                    },
                )
            },
        ),
        define("$value(map, key)", "Implements a subscript of a map.").with_generic_rows(
            &[Parameter::Map, Any],
            |types| Ok(get_map_types(&types[0])?.1),
            |call| {
                let is_equal = create_element_test(call)?;
                call.select_values(
                    &get_children(&call.arguments[0])[1],
                    |(mut entries, Index(key)): (Range<usize>, _)| {
                        Ok(entries.find(|entry| is_equal(*entry, key)))
                    },
                )
            },
        ),
        define(
            "$field_of_each(array, position, element)",
            "Implements a field of an array of structs.",
        )
        .with_generic_rows(
            &[Parameter::List, Any],
            |types| Ok(create_list_type(types[2].clone())),
            project_field,
        ),
        define(
            "size(collection)",
            "Returns the number of elements or entries, or -1 for NULL.",
        )
        .with_rows(
            &[OneOf(&[Parameter::List, Parameter::Map])],
            Int32,
            |call| {
                call.map_rows(|Nullable(elements): Nullable<Range<usize>>| {
                    Ok(elements.map_or(-1, |elements| elements.len() as i32))
                })
            },
        ),
        define(
            "array_contains(array, value)",
            "Returns whether array has value. It is false if either is NULL.",
        )
        .with_rows(&[Parameter::List, Any], Boolean, |call| {
            let is_equal = create_element_test(call)?;
            call.map_rows(
                |(Nullable(elements), Nullable(value)): (
                    Nullable<Range<usize>>,
                    Nullable<Index>,
                )| {
                    Ok(elements
                        .zip(value)
                        .is_some_and(|(mut elements, Index(value))| {
                            elements.any(|element| is_equal(element, value))
                        }))
                },
            )
        }),
        define(
            "array_slice(array, start, length)",
            "Returns length elements from the 0-based index start.",
        )
        .with_generic_rows(
            &[Parameter::List, Parameter::Integer],
            get_first_type,
            |call| {
                call.select_children(
                    &[call.get_elements(0)?],
                    |(elements, start, length): (Range<usize>, i64, i64), selection| {
                        if let (Ok(start), Ok(length)) =
                            (usize::try_from(start), usize::try_from(length))
                        {
                            selection.extend(elements.skip(start).take(length));
                        }
                        Ok(())
                    },
                )
            },
        ),
        define(
            "array_remove(array, value)",
            "Removes every element that equals value.",
        )
        .with_generic_rows(&[Parameter::List, Any], get_first_type, |call| {
            let is_equal = create_element_test(call)?;
            call.select_children(
                &[call.get_elements(0)?],
                |(elements, Index(value)): (Range<usize>, _), selection| {
                    selection.extend(elements.filter(|element| !is_equal(*element, value)));
                    Ok(())
                },
            )
        }),
        define(
            "sort_array(array)",
            "Sorts an array in ascending order, with NULLs first.",
        )
        .with_generic_rows(&[Parameter::List], get_first_type, |call| {
            sort_elements(call, &[call.get_elements(0)?], false)
        }),
        define(
            "sort_array_by(array, field, ...)",
            "Sorts an array of structs by fields. A last argument `DESC` reverses the order.",
        )
        .with_generic_rows(&[Parameter::List, Varchar], get_first_type, sort_by_fields),
    ]
}

pub(super) fn build_array(arguments: Vec<Argument>) -> Result<Expr> {
    match arguments.is_empty() {
        true => Ok(lit(ScalarValue::List(ScalarValue::new_list_nullable(
            &[],
            &Null,
        )))),
        false => convert_to_common_type(arguments).map(make_array),
    }
}

pub(super) fn create_struct_expr(fields: impl IntoIterator<Item = (String, Expr)>) -> Expr {
    named_struct(
        fields
            .into_iter()
            .flat_map(|(name, value)| [lit(name), value])
            .collect(),
    )
}

/// Also plans `.name`, for a struct or an array of structs.
fn build_subscript(arguments: Vec<Argument>) -> Result<Expr> {
    let [collection, key] = take_function_args("index", arguments)?;
    let element_type = get_element_type(&collection.data_type).unwrap_or(Null);
    let (fields, name) = match (
        &collection.data_type,
        &element_type,
        key.get_text_constant(),
    ) {
        (Struct(fields), _, Some(name)) | (_, Struct(fields), Some(name)) => (fields, name),
        (Map(..), ..) => return call_function("$value", [collection.expr, key.expr]),
        (List(_) | LargeList(_) | FixedSizeList(..) | Null, ..) => {
            return call_function("$element", [collection.expr, key.expr]);
        }
        (other, ..) => return plan_err!("a subscript needs an array or a map, but found {other}"),
    };
    let found = fields
        .iter()
        .zip(0_i32..)
        .find(|(field, _)| field.name().eq_ignore_ascii_case(name));
    let (field, index) = found
        .ok_or_else(|| plan_datafusion_err!("{} has no field {name}", collection.data_type))?;
    match element_type.is_null() {
        true => Ok(get_field(collection.expr, field.name().as_str())),
        false => call_function(
            "$field_of_each",
            [
                collection.expr,
                lit(index),
                lit(ScalarValue::try_new_null(field.data_type())?),
            ],
        ),
    }
}

/// Returns a field of `rows`, with NULL where the struct is NULL.
fn get_struct_field(rows: &ArrayRef, index: usize) -> Result<ArrayRef> {
    let column = rows.as_struct().column(index);
    if rows.null_count() == 0 || column.data_type().is_null() {
        return Ok(Arc::clone(column));
    }
    let nulls = NullBuffer::union(rows.nulls(), column.nulls());
    Ok(make_arrow_array(
        column.to_data().into_builder().nulls(nulls).build()?,
    ))
}

fn project_field(call: &Call) -> Result<ArrayRef> {
    let index = call
        .read_rows::<(Nullable<Index>, i64)>()?
        .flatten()
        .next()
        .map_or(0, |(_, index)| index as usize);
    let Some(field) = (call.row_count > 0).then(|| get_struct_field(&call.get_elements(0)?, index))
    else {
        return Ok(arrow::array::new_empty_array(&call.return_type));
    };
    Layout::from_collection(&call.arguments[0])?.assemble(&call.return_type, &[field?])
}

/// Tests an element or key of the first argument against a value of the second, in their common type.
fn create_element_test(call: &Call) -> Result<impl Fn(usize, usize) -> bool + use<>> {
    let (elements, values) = (call.get_elements(0)?, &call.arguments[1]);
    let target = find_common_type([elements.data_type(), values.data_type()])?;
    let is_equal = create_equality_test(
        &convert_array(&elements, &target)?,
        &convert_array(values, &target)?,
    )?;
    let is_null = create_null_test(&elements);
    Ok(move |element, value| !is_null(element) && is_equal(element, value))
}

/// `index` is 0 for the keys and 1 for the values.
fn create_map_part(definition: Definition, index: usize) -> ScalarUDF {
    let resolve = move |types: &mut [DataType]| {
        let (key, value) = get_map_types(&types[0])?;
        Ok(create_list_type([key, value][index].clone()))
    };
    definition.with_generic_rows(&[Parameter::Map], resolve, move |call| {
        let maps = call.arguments[0].as_map();
        let ranges = Layout::from_collection(&call.arguments[0])?;
        let (mut selection, mut lengths) = (Selection::default(), Vec::new());
        for range in ranges.list_ranges().map(Option::unwrap_or_default) {
            lengths.push(range.len());
            range.for_each(|entry| selection.append(Some(entry)));
        }
        let elements = selection.take_from(maps.entries().column(index))?;
        let field = Field::new_list_field(elements.data_type().clone(), true);
        let offsets = OffsetBuffer::from_lengths(lengths);
        Ok(Arc::new(ListArray::try_new(
            field.into(),
            offsets,
            elements,
            None,
        )?))
    })
}

fn zip_map(call: &Call) -> Result<ArrayRef> {
    let (mut keys, mut values) = (Selection::default(), Selection::default());
    let layout = call.build_layout(|(key_range, value_range): (Range<usize>, Range<usize>)| {
        keys.extend(key_range);
        values.extend(value_range);
        Ok(Some(keys.get_count()))
    })?;
    assemble_map(
        &layout,
        &call.return_type,
        [
            keys.take_from(&call.get_elements(0)?)?,
            values.take_from(&call.get_elements(1)?)?,
        ],
    )
}

/// A repeated key keeps its first position and takes its last value, as in a `LinkedHashMap`.
pub(super) fn assemble_map(
    layout: &Layout,
    map_type: &DataType,
    [keys, values]: [ArrayRef; 2],
) -> Result<ArrayRef> {
    let (encoded_keys, mut entries, mut selection) = (
        encode_keys(&keys, ASCENDING)?,
        IndexMap::new(),
        Selection::default(),
    );
    let distinct = Layout::from_lengths(layout.list_ranges().map(|range| {
        Ok(range.map(|range| {
            entries.clear();
            entries.extend(range.map(|index| (encoded_keys.row(index), index)));
            selection.extend(entries.values().copied());
            entries.len()
        }))
    }))?;
    distinct.assemble(map_type, &selection.take_values(&[keys, values])?)
}

fn sort_elements(call: &Call, keys: &[ArrayRef], descending: bool) -> Result<ArrayRef> {
    let options = SortOptions {
        descending,
        nulls_first: !descending,
    };
    let keys = keys.iter().filter(|key| !key.data_type().is_null());
    let comparators = keys
        .map(|key| make_comparator(key, key, options))
        .collect::<Result<Vec<_>, _>>()?;
    let mut indexes = Vec::new();
    call.select_children(
        &[call.get_elements(0)?],
        |elements: Range<usize>, selection| {
            indexes.extend(elements);
            indexes.sort_by(|left, right| {
                comparators
                    .iter()
                    .fold(std::cmp::Ordering::Equal, |order, compare| {
                        order.then_with(|| compare(*left, *right))
                    })
            });
            selection.extend(indexes.drain(..));
            Ok(())
        },
    )
}

fn sort_by_fields(call: &Call) -> Result<ArrayRef> {
    let rows = call.get_elements(0)?;
    let Struct(fields) = rows.data_type() else {
        return exec_err!(
            "the array must hold structs, but holds {}",
            rows.data_type()
        );
    };
    let (mut keys, mut descending) = (Vec::new(), false);
    for (position, argument) in call.arguments.iter().enumerate().skip(1) {
        let name = match argument.as_string_view().iter().collect::<Vec<_>>()[..] {
            [Some(name)] => name.to_lowercase(),
            _ => return exec_err!("the field names must be constants"),
        };
        match fields.find(&name) {
            _ if position > 1
                && position + 1 == call.arguments.len()
                && ["asc", "desc"].contains(&name.as_str()) =>
            {
                descending = name == "desc"
            }
            Some((index, _)) => keys.push(get_struct_field(&rows, index)?),
            None => return exec_err!("{} has no field {name}", rows.data_type()),
        }
    }
    sort_elements(call, &keys, descending)
}
