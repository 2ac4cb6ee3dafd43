//! Functions that compare the elements of arrays with values or with each other.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType::{self, Boolean, Int64};
use arrow::row::Row;
use datafusion_common::Result;
use datafusion_expr::ScalarUDF;

use super::array::select_elements;
use super::{concatenate_values, get_first_type, unify_types};
use crate::TRINO_FUNCTIONS;
use crate::call::{Call, Index};
use crate::collection::{Selection, create_list_type, create_map_type, get_element_type};
use crate::common::ordering::{ASCENDING, create_equality_test, create_null_test, encode_keys};
use crate::definition::{Definition, define};
use crate::kernel::Parameter::{Any, List};
use crate::parameter::find_common_type;

/// The distinct elements of a row, which borrow the encoded elements of its batch.
type ElementSet<'a> = HashSet<Row<'a>, datafusion_common::hash_utils::RandomState>;

#[derive(Clone, Copy)]
enum SetOperation {
    Union,
    Intersection,
    Difference,
}

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    let resolve_predicate = |types: &mut [DataType]| unify_types(types).map(|_| Boolean);
    vec![
        define("array_distinct(array)", "Removes duplicate elements.").with_generic_rows(&[List], get_first_type, remove_duplicates),
        create_set_operation(define("array_except(left, right)", "Returns the distinct elements of left that are not in right."), SetOperation::Difference),
        create_set_operation(define("array_intersect(left, right)", "Returns the distinct elements that are in both arrays."), SetOperation::Intersection),
        create_set_operation(define("array_union(left, right)", "Returns the distinct elements of both arrays."), SetOperation::Union),
        define("array_histogram(array)", "Returns a map from each element that is not NULL to its count.")
            .with_generic_rows(&[List], |types| Ok(create_map_type(get_element_type(&types[0])?, Int64)), count_elements),
        define("array_position(array, value)", "Returns the 1-based position of the first occurrence of value, or 0.")
            .with_generic_rows(&[List, Any], |types| resolve_search(types).map(|_| Int64), |call| {
                let is_equal = create_value_test(call)?;
                call.map_rows(|(mut elements, Index(value)): (Range<usize>, _)| {
                    Ok(elements.position(|element| is_equal(element, value)).map_or(0, |index| index as i64 + 1))
                })
            }),
        define("array_remove(array, value)", "Removes the elements that equal value.").with_generic_rows(&[List, Any], resolve_search, |call| {
            let is_equal = &create_value_test(call)?;
            select_elements(call, |(elements, Index(value)): (Range<usize>, _)| Ok(elements.filter(move |element| !is_equal(*element, value))))
        }),
        define("arrays_overlap(left, right)", "Returns whether the arrays share an element, or NULL if only a NULL element could be shared.")
            .with_generic_rows(&[List], resolve_predicate, test_overlap),
        define("contains(array, value)", "Returns whether an element equals value, or NULL if only a NULL element could. With a CIDR block and an IP address, returns whether the block has the address.")
            .with_builder(|arguments| {
                let name = if arguments[0].data_type.is_string() { "$network_contains" } else { "$array_contains" };
                Ok(TRINO_FUNCTIONS.get_scalar(name)?.call(arguments.into_iter().map(|argument| argument.expr).collect()))
            }),
        define("$array_contains(array, value)", "Implements contains for an array.")
            .with_generic_rows(&[List, Any], |types| resolve_search(types).map(|_| Boolean), test_membership),
        define("contains_sequence(array, sequence)", "Returns whether the elements of sequence occur in array next to each other.")
            .with_generic_rows(&[List], resolve_predicate, test_subsequence),
    ]
}

/// Gives the elements and the value one type, and returns the array's.
fn resolve_search(types: &mut [DataType]) -> Result<DataType> {
    types[1] = find_common_type([&get_element_type(&types[0])?, &types[1]])?;
    types[0] = create_list_type(types[1].clone());
    get_first_type(types)
}

fn create_value_test(call: &Call) -> Result<impl Fn(usize, usize) -> bool> {
    create_equality_test(&call.get_elements(0)?, &call.arguments[1])
}

fn test_membership(call: &Call) -> Result<ArrayRef> {
    let (is_equal, is_null) = (
        create_value_test(call)?,
        create_null_test(&call.get_elements(0)?),
    );
    call.map_rows(|(mut elements, Index(value)): (Range<usize>, _)| {
        let is_found = elements.clone().any(|element| is_equal(element, value));
        Ok((is_found || !elements.any(&is_null)).then_some(is_found))
    })
}

fn test_subsequence(call: &Call) -> Result<ArrayRef> {
    let is_equal = create_equality_test(&call.get_elements(0)?, &call.get_elements(1)?)?;
    call.map_rows(|(elements, sequence): (Range<usize>, Range<usize>)| {
        let mut starts = elements.start..(elements.end + 1).saturating_sub(sequence.len());
        Ok(starts.any(|start| {
            sequence
                .clone()
                .zip(start..)
                .all(|(expected, element)| is_equal(element, expected))
        }))
    })
}

/// Returns the elements of both arguments, and the index at which those of the second start.
fn concatenate_elements(call: &Call) -> Result<(ArrayRef, usize)> {
    let (values, starts) = concatenate_values(&[call.get_elements(0)?, call.get_elements(1)?])?;
    Ok((values, starts[1]))
}

fn test_overlap(call: &Call) -> Result<ArrayRef> {
    let (values, right_start) = concatenate_elements(call)?;
    let (keys, is_null) = (encode_keys(&values, ASCENDING)?, create_null_test(&values));
    let mut seen = ElementSet::default();
    call.map_rows(|(left, right): (Range<usize>, Range<usize>)| {
        let right = right_start + right.start..right_start + right.end;
        seen.clear();
        seen.extend(
            right
                .clone()
                .filter(|index| !is_null(*index))
                .map(|index| keys.row(index)),
        );
        let is_found = left.clone().any(|index| seen.contains(&keys.row(index)));
        let is_known =
            is_found || left.is_empty() || right.is_empty() || !left.chain(right).any(&is_null);
        Ok(is_known.then_some(is_found))
    })
}

fn remove_duplicates(call: &Call) -> Result<ArrayRef> {
    let values = call.get_elements(0)?;
    let (keys, mut seen) = (encode_keys(&values, ASCENDING)?, ElementSet::default());
    call.select_children(&[values], |elements: Range<usize>, selection| {
        seen.clear();
        selection.extend(elements.filter(|index| seen.insert(keys.row(*index))));
        Ok(())
    })
}

fn create_set_operation(definition: Definition, operation: SetOperation) -> ScalarUDF {
    definition.with_generic_rows(&[List], unify_types, move |call| {
        let (values, right_start) = concatenate_elements(call)?;
        let (keys, mut seen) = (encode_keys(&values, ASCENDING)?, ElementSet::default());
        call.select_children(
            &[values],
            |(mut left, right): (Range<usize>, Range<usize>), selection| {
                let mut right = right_start + right.start..right_start + right.end;
                seen.clear();
                match operation {
                    SetOperation::Union => selection.extend(
                        left.chain(right)
                            .filter(|index| seen.insert(keys.row(*index))),
                    ),
                    SetOperation::Difference => {
                        seen.extend(right.map(|index| keys.row(index)));
                        selection.extend(left.filter(|index| seen.insert(keys.row(*index))));
                    }
                    SetOperation::Intersection => {
                        // Trino keeps the order of the longer array.
                        if left.len() < right.len() {
                            std::mem::swap(&mut left, &mut right);
                        }
                        seen.extend(right.map(|index| keys.row(index)));
                        selection.extend(left.filter(|index| seen.remove(&keys.row(*index))));
                    }
                }
                Ok(())
            },
        )
    })
}

fn count_elements(call: &Call) -> Result<ArrayRef> {
    let values = call.get_elements(0)?;
    let (keys, is_null) = (encode_keys(&values, ASCENDING)?, create_null_test(&values));
    let (mut positions, mut selection, mut counts) =
        (HashMap::new(), Selection::default(), Vec::<i64>::new());
    let layout = call.build_layout(|elements: Range<usize>| {
        positions.clear();
        for index in elements.filter(|index| !is_null(*index)) {
            let position = *positions.entry(keys.row(index)).or_insert(counts.len());
            if position == counts.len() {
                selection.append(Some(index));
                counts.push(0);
            }
            counts[position] += 1;
        }
        Ok(Some(counts.len()))
    })?;
    let counts = std::sync::Arc::new(arrow::array::Int64Array::from(counts));
    layout.assemble(&call.return_type, &[selection.take_from(&values)?, counts])
}
