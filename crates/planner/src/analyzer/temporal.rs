//! Keeps dates and timestamps out of nanoseconds, which end in 2262, and compares intervals by length.

use arrow::datatypes::DataType::{self, Date32, Date64, Duration, Interval, Timestamp};
use arrow::datatypes::TimeUnit::{Microsecond, Nanosecond};
use datafusion_common::tree_node::TreeNode;
use datafusion_expr::{Expr, cast};
use datafusion_hive_functions::StandardFunction::{IntervalNanos, SaturatingNanos};

use super::alignment::{Operand, Usage};

/// DataFusion converts a date or text to nanoseconds when it meets any timestamp.
pub(super) fn align_timestamps(operands: &mut [Operand], usage: Usage) {
    let zones = operands
        .iter()
        .filter_map(|operand| match &operand.data_type {
            Timestamp(_, zone) => Some(zone.clone()),
            _ => None,
        });
    let Some(zone) = zones.reduce(Option::or) else {
        return;
    };
    let coarse_count = (operands.iter())
        .filter(|operand| is_coarse(&operand.data_type))
        .count();
    if coarse_count == 0 {
        return;
    }
    // Two values that are both clamped would compare as equal.
    let can_clamp = usage == Usage::Comparison && coarse_count == 1;
    let micros = Timestamp(Microsecond, zone);
    let mut has_nanos = false;
    for operand in &mut *operands {
        if let Timestamp(Nanosecond, zone) = &operand.data_type {
            let target = Timestamp(Microsecond, zone.clone());
            match is_current_time(operand.expr) {
                true => operand.replace(|expr| cast(expr, target)),
                false => has_nanos = true,
            }
        }
    }
    for operand in operands {
        let is_text = operand.data_type.is_string() && !matches!(usage, Usage::Arithmetic(_));
        if !has_nanos && (is_text || matches!(operand.data_type, Date32 | Date64)) {
            operand.replace(|expr| cast(expr, micros.clone()));
        } else if has_nanos && can_clamp && is_coarse(&operand.data_type) {
            operand.replace(|expr| SaturatingNanos.call([cast(expr, micros.clone())]));
        }
    }
}

fn is_coarse(data_type: &DataType) -> bool {
    match data_type {
        Timestamp(unit, _) => *unit != Nanosecond,
        other => matches!(other, Date32 | Date64),
    }
}

/// Whether `expr` is a constant that is computed from `now()`, which has whole microseconds.
fn is_current_time(expr: &Expr) -> bool {
    let is_now =
        |expr: &Expr| Ok(matches!(expr, Expr::ScalarFunction(call) if call.name() == "now"));
    !expr.any_column_refs() && matches!(expr.exists(is_now), Ok(true))
}

/// Arrow compares months, days and nanoseconds in that order, so that 48 hours are less than a day.
pub(super) fn align_intervals(operands: &mut [Operand], usage: Usage) {
    let is_interval = |operand: &Operand| matches!(operand.data_type, Interval(_));
    let has_length = |operand: &Operand| {
        matches!(
            operand.data_type,
            Interval(_) | Duration(_) | DataType::Null
        )
    };
    if usage == Usage::Comparison
        && operands.iter().any(is_interval)
        && operands.iter().all(has_length)
    {
        for operand in operands {
            operand.replace(|expr| IntervalNanos.call([expr]));
        }
    }
}
