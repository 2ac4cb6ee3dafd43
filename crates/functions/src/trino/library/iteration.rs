//! Functions whose lambda depends on its earlier results. All rows of a batch advance in lockstep.

use std::ops::Range;

use arrow::array::{ArrayRef, AsArray, UInt32Array, new_null_array};
use arrow::compute::{interleave, take};
use arrow::datatypes::{DataType, Int64Type};
use datafusion_common::{Result, exec_err, plan_err};
use datafusion_expr::HigherOrderUDF;
use itertools::Itertools;

use crate::call::Call;
use crate::collection::{Layout, get_element_type};
use crate::definition::define;
use crate::kernel::Parameter::{Any, Integer, List};
use crate::lambda::{Lambda, LambdaKernel};
use crate::output::cast_exactly;
use crate::parameter::find_common_type;

pub(super) fn create_reduce() -> HigherOrderUDF {
    define("reduce(array, initial_state, combine, finish)", "Combines the state with each element in turn, and returns the result of finish for the last state.")
        .with_lambdas(LambdaKernel {
            parameters: &[List, Any],
            list_lambda_types: |types| {
                let state = find_common_type(types.iter().skip(1).take(2))?;
                Ok(vec![vec![state.clone(), get_element_type(&types[0])?], vec![state]])
            },
            resolve: |types| Ok(types[3].clone()),
            compute: reduce,
        })
}

pub(super) fn create_sort_overload() -> HigherOrderUDF {
    define(
        "$array_sort(array, comparator)",
        "Implements array_sort with a lambda.",
    )
    .with_lambdas(LambdaKernel {
        parameters: &[List],
        list_lambda_types: |types| Ok(vec![vec![get_element_type(&types[0])?; 2]]),
        resolve: |types| match Integer.coerce(&types[1]) {
            Some(_) => Ok(types[0].clone()),
            None => plan_err!(
                "the comparator of array_sort must return an integer, but returns {}",
                types[1]
            ),
        },
        compute: sort_with_comparator,
    })
}

fn to_index_array(indexes: impl Iterator<Item = usize>) -> UInt32Array {
    UInt32Array::from_iter_values(indexes.map(|index| index as u32))
}

fn reduce(call: &Call, lambdas: &[Lambda]) -> Result<ArrayRef> {
    let (elements, state_type) = (call.get_elements(0)?, &lambdas[0].parameter_types[0]);
    let layout = Layout::from_collection(&call.arguments[0])?;
    // With the longest arrays first, the unfinished rows are always a prefix.
    let rows = layout
        .list_ranges()
        .enumerate()
        .filter_map(|(row, range)| Some((row, range?)));
    let rows = rows
        .sorted_by_key(|(_, range)| std::cmp::Reverse(range.len()))
        .collect_vec();
    let list_rows =
        |rows: &[(usize, Range<usize>)]| to_index_array(rows.iter().map(|(row, _)| *row));
    let mut states = cast_exactly(
        &take(&call.arguments[1], &list_rows(&rows), None)?,
        state_type,
    )?;
    let (mut results, mut locations) = (
        vec![new_null_array(&call.return_type, 1)],
        vec![(0, 0); call.row_count],
    );
    for position in 0.. {
        let active_count = rows.partition_point(|(_, range)| range.len() > position);
        let (active, finished) = rows[..states.len()].split_at(active_count);
        if !finished.is_empty() {
            for (index, (row, _)) in finished.iter().enumerate() {
                locations[*row] = (results.len(), index);
            }
            // Unlike a slice, a copy does not keep the other states in memory.
            let last_states = take(&states, &to_index_array(active_count..states.len()), None)?;
            results.push(cast_exactly(
                &lambdas[1].evaluate(&[last_states], || list_rows(finished))?,
                &call.return_type,
            )?);
        }
        if active.is_empty() {
            break;
        }
        let next = take(
            &elements,
            &to_index_array(active.iter().map(|(_, range)| range.start + position)),
            None,
        )?;
        states = cast_exactly(
            &lambdas[0].evaluate(&[states.slice(0, active_count), next], || list_rows(active))?,
            state_type,
        )?;
    }
    Ok(interleave(
        &results.iter().map(AsRef::as_ref).collect_vec(),
        &locations,
    )?)
}

/// The merge of two adjacent sorted runs of one array.
struct Merge {
    row: usize,
    left: Range<usize>,
    right: Range<usize>,
    output_index: usize,
}

/// A bottom-up merge sort, which evaluates the comparator once for the next step of every merge.
fn sort_with_comparator(call: &Call, lambdas: &[Lambda]) -> Result<ArrayRef> {
    let (elements, layout) = (
        call.get_elements(0)?,
        Layout::from_collection(&call.arguments[0])?,
    );
    let mut order = (0..elements.len()).collect_vec();
    let longest = layout.offsets.lengths().max().unwrap_or(0);
    for width in (0..)
        .map(|level| 1 << level)
        .take_while(|width| *width < longest)
    {
        let (mut merges, mut merged) = (list_merges(&layout, width), order.clone());
        while !merges.is_empty() {
            let take_heads = |get_run: fn(&Merge) -> &Range<usize>| {
                take(
                    &elements,
                    &to_index_array(merges.iter().map(|merge| order[get_run(merge).start])),
                    None,
                )
            };
            let heads = [
                take_heads(|merge| &merge.right)?,
                take_heads(|merge| &merge.left)?,
            ];
            let signs = lambdas[0].evaluate(&heads, || {
                to_index_array(merges.iter().map(|merge| merge.row))
            })?;
            let signs = cast_exactly(&signs, &DataType::Int64)?;
            for (merge, sign) in merges.iter_mut().zip(signs.as_primitive::<Int64Type>()) {
                let smaller = match sign {
                    Some(-1) => merge.right.next(),
                    Some(0 | 1) => merge.left.next(),
                    _ => return exec_err!("the comparator must return -1, 0 or 1"),
                };
                let is_done = merge.left.is_empty() || merge.right.is_empty();
                let rest = merge
                    .left
                    .clone()
                    .chain(merge.right.clone())
                    .take_while(|_| is_done);
                for index in smaller.into_iter().chain(rest) {
                    merged[merge.output_index] = order[index];
                    merge.output_index += 1;
                }
            }
            merges.retain(|merge| !merge.left.is_empty() && !merge.right.is_empty());
        }
        order = merged;
    }
    layout.assemble(
        &call.return_type,
        &[take(&elements, &to_index_array(order.into_iter()), None)?],
    )
}

fn list_merges(layout: &Layout, width: usize) -> Vec<Merge> {
    let mut merges = Vec::new();
    for (row, range) in layout.list_ranges().enumerate() {
        let Range { start, end } = range.unwrap_or_default();
        merges.extend((start + width..end).step_by(2 * width).map(|middle| Merge {
            row,
            left: middle - width..middle,
            right: middle..end.min(middle + width),
            output_index: middle - width,
        }));
    }
    merges
}
