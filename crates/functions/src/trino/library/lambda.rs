//! Functions that apply a lambda to each element of an array or entry of a map.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::datatypes::DataType::{self, Boolean};
use datafusion_common::{Result, plan_err};
use datafusion_expr::HigherOrderUDF;
use indexmap::IndexMap;

use super::array_generation::align_elements;
use super::concatenate_values;
use super::map::build_map;
use crate::call::{Call, RowNumber};
use crate::collection::{
    Layout, Selection, create_list_type, create_map_type, get_children, get_element_type,
    get_map_types,
};
use crate::common::ordering::{ASCENDING, encode_keys};
use crate::definition::{Definition, define};
use crate::kernel::Parameter::{self, List, Map};
use crate::lambda::{Lambda, LambdaKernel};
use crate::output::cast_exactly;
use crate::parameter::find_common_type;

pub(super) fn create_functions() -> Vec<HigherOrderUDF> {
    vec![
        create_match(define("all_match(array, predicate)", "Returns whether predicate is true for every element."), |call, lambdas| {
            find_deciding_result(call, lambdas, false, false)
        }),
        create_match(define("any_match(array, predicate)", "Returns whether predicate is true for some element."), |call, lambdas| {
            find_deciding_result(call, lambdas, true, true)
        }),
        create_match(define("none_match(array, predicate)", "Returns whether predicate is false for every element."), |call, lambdas| {
            find_deciding_result(call, lambdas, true, false)
        }),
        create_filter(define("filter(array, predicate)", "Returns the elements for which predicate is true."), &[List]),
        create_filter(define("map_filter(map, predicate)", "Returns the entries for whose key and value predicate is true."), &[Map]),
        define("transform(array, function)", "Returns an array of the result for each element.").with_lambdas(LambdaKernel {
            parameters: &[List],
            list_lambda_types: list_child_types,
            resolve: |types| Ok(create_list_type(types[1].clone())),
            compute: |call, lambdas| {
                let (layout, _, results) = apply_to_children(call, lambdas)?;
                layout.assemble(&call.return_type, &[results])
            },
        }),
        define("transform_keys(map, function)", "Replaces each key with the result for the key and its value.").with_lambdas(LambdaKernel {
            parameters: &[Map],
            list_lambda_types: list_child_types,
            resolve: |types| Ok(create_map_type(types[1].clone(), get_map_types(&types[0])?.1)),
            compute: |call, lambdas| {
                let (layout, children, keys) = apply_to_children(call, lambdas)?;
                build_map(layout, &call.return_type, &[keys, children[1].clone()])
            },
        }),
        define("transform_values(map, function)", "Replaces each value with the result for its key and the value.").with_lambdas(LambdaKernel {
            parameters: &[Map],
            list_lambda_types: list_child_types,
            resolve: |types| Ok(create_map_type(get_map_types(&types[0])?.0, types[1].clone())),
            compute: |call, lambdas| {
                let (layout, children, values) = apply_to_children(call, lambdas)?;
                layout.assemble(&call.return_type, &[children[0].clone(), values])
            },
        }),
        define("zip_with(left, right, function)", "Returns an array of the result for the two elements at each position. The shorter array is padded with NULL.")
            .with_lambdas(LambdaKernel {
                parameters: &[List, List],
                list_lambda_types: |types| Ok(vec![vec![get_element_type(&types[0])?, get_element_type(&types[1])?]]),
                resolve: |types| Ok(create_list_type(types[2].clone())),
                compute: |call, lambdas| {
                    let (layout, columns) = align_elements(call)?;
                    let results = lambdas[0].evaluate(&columns, || layout.to_row_numbers())?;
                    layout.assemble(&call.return_type, &[results])
                },
            }),
        define("map_zip_with(left, right, function)", "Returns a map from each key of either map to the result for the key and its two values.")
            .with_lambdas(LambdaKernel {
                parameters: &[Map, Map],
                list_lambda_types: |types| Ok(vec![list_zipped_types(types)?]),
                resolve: |types| Ok(create_map_type(list_zipped_types(types)?.remove(0), types[2].clone())),
                compute: zip_maps,
            }),
    ]
}

fn list_child_types(types: &[DataType]) -> Result<Vec<Vec<DataType>>> {
    Ok(vec![match get_map_types(&types[0]) {
        Ok((key, value)) => vec![key, value],
        Err(_) => vec![get_element_type(&types[0])?],
    }])
}

/// Returns the layout and the children of the first argument, and the lambda's result for each child.
fn apply_to_children(call: &Call, lambdas: &[Lambda]) -> Result<(Layout, Vec<ArrayRef>, ArrayRef)> {
    let (layout, children) = (
        Layout::from_collection(&call.arguments[0])?,
        get_children(&call.arguments[0]),
    );
    let results = lambdas[0].evaluate(&children, || layout.to_row_numbers())?;
    Ok((layout, children, results))
}

fn check_predicate(result: &DataType) -> Result<()> {
    match result {
        Boolean | DataType::Null => Ok(()),
        other => plan_err!("a predicate must return a boolean, but returns {other}"),
    }
}

fn evaluate_predicate(call: &Call, lambdas: &[Lambda]) -> Result<BooleanArray> {
    Ok(
        cast_exactly(&apply_to_children(call, lambdas)?.2, &Boolean)?
            .as_boolean()
            .clone(),
    )
}

fn create_filter(definition: Definition, parameters: &'static [Parameter]) -> HigherOrderUDF {
    definition.with_lambdas(LambdaKernel {
        parameters,
        list_lambda_types: list_child_types,
        resolve: |types| check_predicate(&types[1]).map(|()| types[0].clone()),
        compute: |call, lambdas| {
            let results = evaluate_predicate(call, lambdas)?;
            call.select_children(
                &get_children(&call.arguments[0]),
                |children: Range<usize>, selection| {
                    selection.extend(
                        children.filter(|index| results.is_valid(*index) && results.value(*index)),
                    );
                    Ok(())
                },
            )
        },
    })
}

fn create_match(
    definition: Definition,
    compute: fn(&Call, &[Lambda]) -> Result<ArrayRef>,
) -> HigherOrderUDF {
    definition.with_lambdas(LambdaKernel {
        parameters: &[List],
        list_lambda_types: list_child_types,
        resolve: |types| check_predicate(&types[1]).map(|()| Boolean),
        compute,
    })
}

/// Returns `answer` if the predicate gives `deciding` for an element. Otherwise returns NULL if it
/// gives a NULL, and else the opposite of `answer`.
fn find_deciding_result(
    call: &Call,
    lambdas: &[Lambda],
    deciding: bool,
    answer: bool,
) -> Result<ArrayRef> {
    let decide = |results: &BooleanArray, mut elements: Range<usize>| match elements
        .clone()
        .any(|index| results.is_valid(index) && results.value(index) == deciding)
    {
        true => Some(answer),
        false => elements
            .all(|index| results.is_valid(index))
            .then_some(!answer),
    };
    if let Ok(results) = evaluate_predicate(call, lambdas) {
        return call.map_rows(|elements| Ok(decide(&results, elements)));
    }
    // Trino stops at the deciding element, so an error for a later one does not count.
    let values = call.get_elements(0)?;
    call.map_rows(|(elements, RowNumber(row)): (Range<usize>, _)| {
        let mut outcome = Some(!answer);
        for index in elements {
            let result =
                lambdas[0].evaluate(&[values.slice(index, 1)], || vec![row as u32].into())?;
            match decide(cast_exactly(&result, &Boolean)?.as_boolean(), 0..1) {
                Some(value) if value == answer => return Ok(Some(answer)),
                Some(_) => {}
                None => outcome = None,
            }
        }
        Ok(outcome)
    })
}

fn list_zipped_types(types: &[DataType]) -> Result<Vec<DataType>> {
    let (left, right) = (get_map_types(&types[0])?, get_map_types(&types[1])?);
    Ok(vec![
        find_common_type([&left.0, &right.0])?,
        left.1,
        right.1,
    ])
}

fn zip_maps(call: &Call, lambdas: &[Lambda]) -> Result<ArrayRef> {
    let (left, right) = (
        get_children(&call.arguments[0]),
        get_children(&call.arguments[1]),
    );
    let key_type = &lambdas[0].parameter_types[0];
    let (keys, starts) = concatenate_values(&[
        cast_exactly(&left[0], key_type)?,
        cast_exactly(&right[0], key_type)?,
    ])?;
    let (encoded, mut entries) = (encode_keys(&keys, ASCENDING)?, IndexMap::new());
    let mut selections: [Selection; 3] = Default::default();
    let layout = call.build_layout(
        |(left_entries, right_entries): (Range<usize>, Range<usize>)| {
            entries.extend(
                left_entries.map(|index| (encoded.row(index), [Some(index), Some(index), None])),
            );
            for index in right_entries {
                let key_index = starts[1] + index;
                entries
                    .entry(encoded.row(key_index))
                    .or_insert([Some(key_index), None, None])[2] = Some(index);
            }
            for (_, indexes) in entries.drain(..) {
                selections
                    .iter_mut()
                    .zip(indexes)
                    .for_each(|(selection, index)| selection.append(index));
            }
            Ok(Some(selections[0].get_count()))
        },
    )?;
    let columns = selections
        .into_iter()
        .zip([&keys, &left[1], &right[1]])
        .map(|(selection, values)| selection.take_from(values));
    let columns = columns.collect::<Result<Vec<_>>>()?;
    let results = lambdas[0].evaluate(&columns, || layout.to_row_numbers())?;
    layout.assemble(&call.return_type, &[columns[0].clone(), results])
}
