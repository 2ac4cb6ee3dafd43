//! Functions that make new arrays.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array};
use arrow::datatypes::DataType::{self, Date32, Int64, Timestamp};
use arrow::datatypes::{IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit, TimeUnit};
use chrono::{DateTime, Months};
use datafusion_common::{Result, exec_err, plan_err};
use datafusion_expr::ScalarUDF;
use itertools::Itertools;

use super::{create_row_fields, to_count, to_positive};
use crate::call::{Call, Index, Nullable, RowNumber, Variadic};
use crate::collection::{Layout, Selection, create_list_type, create_struct, get_element_type};
use crate::definition::define;
use crate::kernel::Parameter::{Any, Integer, List};
use crate::output::cast_exactly;
use crate::parameter::find_common_type;

/// The most elements in a result of `repeat` or `sequence`.
const MAX_LENGTH: usize = 10_000;
const MAX_COMBINATION_ELEMENTS: usize = 100_000;
const MAX_COMBINATION_SIZE: usize = 5;
const MICROS_PER_DAY: i64 = 86_400_000_000;
const INTERVAL: DataType = DataType::Interval(IntervalUnit::MonthDayNano);

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    let nest_first = |types: &mut [DataType]| Ok(create_list_type(types[0].clone()));
    vec![
        define("combinations(array, size)", "Returns the subsets of a size up to 5, with at most 100,000 elements in all.")
            .with_generic_rows(&[List, Integer], nest_first, |call| select_groups(call, list_combinations)),
        define("ngrams(array, size)", "Returns each run of size adjacent elements.")
            .with_generic_rows(&[List, Integer], nest_first, |call| select_groups(call, list_ngrams)),
        define("repeat(element, count)", "Returns an array of at most 10,000 copies of element.").with_generic_rows(&[Any, Integer], nest_first, |call| {
            call.select_children(&call.arguments[..1], |(Nullable(element), count): (Nullable<Index>, i64), selection| {
                let count = to_count("count", count, MAX_LENGTH)?;
                std::iter::repeat_n(element, count).for_each(|element| selection.append(element.map(|Index(index)| index)));
                Ok(())
            })
        }),
        define("sequence(start, stop [, step])", "Returns at most 10,000 integers, dates or timestamps from start to stop inclusive.")
            .with_generic_rows(&[Any], resolve_sequence, generate_sequences),
        define("zip(first, second, ...)", "Returns an array of rows of the elements at each position. Shorter arrays are padded with NULL.").with_generic_rows(
            &[List],
            |types| Ok(create_list_type(DataType::Struct(create_row_fields(types.iter().map(get_element_type).collect::<Result<Vec<_>>>()?)))),
            |call| {
                let (layout, columns) = align_elements(call)?;
                let fields = create_row_fields(columns.iter().map(|column| column.data_type().clone()));
                layout.assemble(&call.return_type, &[Arc::new(create_struct(&fields, &columns)?)])
            },
        ),
    ]
}

/// Pads the arrays of each row with NULL to the same length, and returns their common layout and their elements.
pub(super) fn align_elements(call: &Call) -> Result<(Layout, Vec<ArrayRef>)> {
    let ranges = Variadic::<Range<usize>>::new(&call.arguments)?;
    let mut selections = call
        .arguments
        .iter()
        .map(|_| Selection::default())
        .collect_vec();
    let layout = call.build_layout(|RowNumber(row)| {
        let Some(length) = ranges
            .read(row)
            .try_fold(0, |length, range| Some(range?.len().max(length)))
        else {
            return Ok(None);
        };
        for (mut range, selection) in ranges.read(row).flatten().zip(&mut selections) {
            (0..length).for_each(|_| selection.append(range.next()));
        }
        Ok(Some(selections[0].get_count()))
    })?;
    let columns = selections
        .into_iter()
        .enumerate()
        .map(|(index, selection)| selection.take_from(&call.get_elements(index)?));
    Ok((layout, columns.collect::<Result<_>>()?))
}

/// Appends the indexes of groups of elements, and returns the number of groups and their size.
type GroupSelector = fn(Range<usize>, i64, &mut Selection) -> Result<(usize, usize)>;

fn select_groups(call: &Call, select: GroupSelector) -> Result<ArrayRef> {
    let (mut selection, mut sizes) = (Selection::default(), Vec::new());
    let layout = call.build_layout(|(elements, size)| {
        let (group_count, size) = select(elements, size, &mut selection)?;
        sizes.extend(std::iter::repeat_n(size, group_count));
        crate::collection::check_element_count(selection.get_count())?;
        Ok(Some(sizes.len()))
    })?;
    let groups = Layout::from_lengths(sizes.into_iter().map(|size| Ok(Some(size))))?;
    let groups = groups.assemble(
        call.get_type(0),
        &[selection.take_from(&call.get_elements(0)?)?],
    )?;
    layout.assemble(&call.return_type, &[groups])
}

fn list_ngrams(
    elements: Range<usize>,
    size: i64,
    selection: &mut Selection,
) -> Result<(usize, usize)> {
    let size = to_positive("size", size)?.min(elements.len());
    let starts = elements.start..elements.end - size + 1;
    crate::collection::check_element_count(starts.len() * size)?;
    selection.extend(starts.clone().flat_map(|start| start..start + size));
    Ok((starts.len(), size))
}

/// The order is colexicographic: by the last element first.
fn list_combinations(
    elements: Range<usize>,
    size: i64,
    selection: &mut Selection,
) -> Result<(usize, usize)> {
    let size = to_count("size", size, MAX_COMBINATION_SIZE)?;
    let groups = elements
        .rev()
        .combinations(size)
        .take(MAX_COMBINATION_ELEMENTS + 1)
        .collect_vec();
    if groups.len() * size > MAX_COMBINATION_ELEMENTS {
        return exec_err!("the result has more than {MAX_COMBINATION_ELEMENTS} elements");
    }
    selection.extend(groups.iter().flatten().rev().copied());
    Ok((groups.len(), size))
}

fn resolve_sequence(types: &mut [DataType]) -> Result<DataType> {
    let (bounds, step) = types.split_at_mut(2);
    let is_interval = |step: &DataType| {
        matches!(
            step,
            DataType::Interval(_) | DataType::Duration(_) | DataType::Null
        )
    };
    let (element, step_type) = match find_common_type(&*bounds)? {
        bound
            if [&bound]
                .into_iter()
                .chain(&*step)
                .all(|number| Integer.coerce(number).is_some()) =>
        {
            (Int64, Int64)
        }
        Date32 if step.iter().all(is_interval) => (Date32, INTERVAL),
        Timestamp(unit, None) if step.iter().any(is_interval) => {
            (Timestamp(unit.min(TimeUnit::Microsecond), None), INTERVAL)
        }
        _ => {
            return plan_err!(
                "sequence cannot be called with arguments of types ({})",
                types.iter().join(", ")
            );
        }
    };
    bounds.fill(element.clone());
    step.fill(step_type);
    Ok(create_list_type(element))
}

fn generate_sequences(call: &Call) -> Result<ArrayRef> {
    let mut values = Vec::new();
    let (layout, stored_type) = match call.get_type(0) {
        Date32 => {
            let layout = call.build_layout(|(start, stop, step): (i32, i32, Option<Index>)| {
                let step = step.map_or(
                    IntervalMonthDayNano::new(0, if stop < start { -1 } else { 1 }, 0),
                    |step| get_interval(call, step),
                );
                append_times(start.into(), stop.into(), step, MICROS_PER_DAY, &mut values)
            });
            (layout, DataType::Int32)
        }
        Int64 => {
            let layout = call.build_layout(|(start, stop, step): (i64, i64, Option<i64>)| {
                let step = step.unwrap_or(if stop < start { -1 } else { 1 });
                append_steps(
                    start,
                    stop,
                    step,
                    |count| {
                        i64::try_from(i128::from(start) + i128::from(step) * count as i128).ok()
                    },
                    &mut values,
                )
            });
            (layout, Int64)
        }
        bound => {
            let unit_micros = match bound {
                Timestamp(TimeUnit::Second, _) => 1_000_000,
                Timestamp(TimeUnit::Millisecond, _) => 1000,
                _ => 1,
            };
            let layout = call.build_layout(|(start, stop, step)| {
                append_times(
                    start,
                    stop,
                    get_interval(call, step),
                    unit_micros,
                    &mut values,
                )
            });
            (layout, Int64)
        }
    };
    let layout = layout?;
    layout.assemble(
        &call.return_type,
        &[cast_exactly(
            &(Arc::new(Int64Array::from(values)) as ArrayRef),
            &stored_type,
        )?],
    )
}

fn get_interval(call: &Call, Index(index): Index) -> IntervalMonthDayNano {
    call.arguments[2]
        .as_primitive::<IntervalMonthDayNanoType>()
        .value(index)
}

/// `start` and `stop` count units of `unit_micros` since the epoch.
fn append_times(
    start: i64,
    stop: i64,
    step: IntervalMonthDayNano,
    unit_micros: i64,
    values: &mut Vec<i64>,
) -> Result<Option<usize>> {
    let step_micros =
        i128::from(step.days) * i128::from(MICROS_PER_DAY) + i128::from(step.nanoseconds / 1000);
    if unit_micros == MICROS_PER_DAY && step_micros % i128::from(unit_micros) != 0 {
        return exec_err!("the step between dates must be a whole number of days");
    }
    let direction = if step.months == 0 {
        step_micros.signum() as i64
    } else {
        step.months.into()
    };
    let compute_value = |count: usize| {
        let first = DateTime::from_timestamp_micros(start.checked_mul(unit_micros)?)?;
        let months = Months::new(step.months.unsigned_abs().checked_mul(count as u32)?);
        let time = if step.months < 0 {
            first.checked_sub_months(months)
        } else {
            first.checked_add_months(months)
        };
        i64::try_from(
            (i128::from(time?.timestamp_micros()) + step_micros * count as i128)
                / i128::from(unit_micros),
        )
        .ok()
    };
    append_steps(start, stop, direction, compute_value, values)
}

/// Appends the value after each number of steps, until one is past `stop` or out of range.
fn append_steps(
    start: i64,
    stop: i64,
    direction: i64,
    compute_value: impl Fn(usize) -> Option<i64>,
    values: &mut Vec<i64>,
) -> Result<Option<usize>> {
    let is_in_range = |value: &i64| {
        if direction > 0 {
            *value <= stop
        } else {
            *value >= stop
        }
    };
    if direction == 0 || !is_in_range(&start) {
        return exec_err!("the step must not be zero, and must lead from start toward stop");
    }
    if compute_value(MAX_LENGTH).is_some_and(|value| is_in_range(&value)) {
        return exec_err!("the result has more than {MAX_LENGTH} elements");
    }
    values.push(start);
    values.extend((1..).map_while(compute_value).take_while(is_in_range));
    Ok(Some(values.len()))
}
