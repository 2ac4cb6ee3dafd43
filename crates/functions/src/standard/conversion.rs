//! Kernels that bring values to a form in which they compare correctly.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringViewBuilder};
use arrow::compute::kernels::zip::zip;
use arrow::compute::{cast, is_not_null, max};
use arrow::datatypes::{
    DECIMAL128_MAX_PRECISION, DataType, Decimal128Type, Float32Type, Float64Type, Int64Type,
    IntervalMonthDayNanoType, IntervalUnit, TimeUnit, TimestampMicrosecondType,
    TimestampNanosecondType,
};
use datafusion_common::{Result, ScalarValue, exec_err, internal_err};
use datafusion_expr::Expr;
use datafusion_expr::interval_arithmetic::Interval;
use datafusion_expr::preimage::PreimageResult;

pub(super) const INTERVAL_NANOS_TYPE: DataType = DataType::Decimal128(38, 0);
const NANOS_PER_MICRO: i64 = 1000;

/// Returns the shortest decimal that parses to `number`, which is what a query's literal said.
/// `None` if it needs more than 38 digits.
pub fn to_decimal_value(number: f64) -> Option<ScalarValue> {
    let text = number.to_string();
    let unscaled: i128 = text.replace('.', "").parse().ok()?;
    let scale = text.split_once('.').map_or(0, |(_, digits)| digits.len());
    let digit_count = unscaled.unsigned_abs().checked_ilog10().unwrap_or(0) as usize + 1;
    let precision = u8::try_from(digit_count.max(scale)).ok()?;
    (precision <= DECIMAL128_MAX_PRECISION)
        .then(|| ScalarValue::Decimal128(Some(unscaled), precision, scale as i8))
}

pub(super) fn convert_to_decimals(doubles: &ArrayRef, data_type: &DataType) -> Result<ArrayRef> {
    /// Below this, the error of scaling a double is far less than one half.
    const EXACT_LIMIT: f64 = 1e14;
    let &DataType::Decimal128(_, scale) = data_type else {
        return internal_err!("exact_decimal cannot return {data_type}");
    };
    let factor = 10_f64.powi(scale.into());
    let convert = |number: f64| {
        if (number * factor).abs() < EXACT_LIMIT {
            return Ok((number * factor).round() as i128);
        }
        match to_decimal_value(number).map(|value| value.cast_to(data_type)) {
            Some(Ok(ScalarValue::Decimal128(Some(unscaled), ..))) => Ok(unscaled),
            _ => exec_err!("arithmetic overflow: {number} does not fit {data_type}"),
        }
    };
    let decimals = doubles
        .as_primitive::<Float64Type>()
        .try_unary::<_, Decimal128Type, _>(convert)?;
    Ok(Arc::new(decimals.with_data_type(data_type.clone())))
}

pub(super) fn coalesce_arrays(first: &ArrayRef, rest: &[ArrayRef]) -> Result<ArrayRef> {
    rest.iter().try_fold(Arc::clone(first), |result, next| {
        Ok(match result.logical_null_count() {
            0 => result,
            _ => zip(&is_not_null(&result)?, &result, next)?,
        })
    })
}

pub(super) fn measure_intervals(intervals: &ArrayRef) -> Result<ArrayRef> {
    const NANOS_PER_DAY: i128 = 86_400_000_000_000;
    let lengths = if let DataType::Duration(unit) = intervals.data_type() {
        let nanos_per_unit = match unit {
            TimeUnit::Second => 1_000_000_000,
            TimeUnit::Millisecond => 1_000_000,
            TimeUnit::Microsecond => 1_000,
            TimeUnit::Nanosecond => 1,
        };
        cast(intervals, &DataType::Int64)?
            .as_primitive::<Int64Type>()
            .unary::<_, Decimal128Type>(|count| i128::from(count) * nanos_per_unit)
    } else {
        cast(intervals, &DataType::Interval(IntervalUnit::MonthDayNano))?
            .as_primitive::<IntervalMonthDayNanoType>()
            .unary::<_, Decimal128Type>(|interval| {
                let day_count = i128::from(interval.months) * 30 + i128::from(interval.days);
                day_count * NANOS_PER_DAY + i128::from(interval.nanoseconds)
            })
    };
    Ok(Arc::new(lengths.with_data_type(INTERVAL_NANOS_TYPE)))
}

pub(super) fn pad_texts(texts: &ArrayRef, lengths: &ArrayRef) -> ArrayRef {
    let lengths = lengths.as_primitive::<Int64Type>().values();
    let mut builder = StringViewBuilder::with_capacity(texts.len());
    let mut padded = String::new();
    for (text, &length) in texts.as_string_view().iter().zip(lengths.iter()) {
        let Some(text) = text.map(|text| text.trim_end_matches(' ')) else {
            builder.append_null();
            continue;
        };
        let space_count = (length as usize).saturating_sub(text.chars().count());
        padded.clear();
        padded.push_str(text);
        padded.extend(std::iter::repeat_n(' ', space_count));
        builder.append_value(&padded);
    }
    Arc::new(builder.finish())
}

pub(super) fn widen_to_nanos(timestamps: &ArrayRef) -> ArrayRef {
    let micros = timestamps.as_primitive::<TimestampMicrosecondType>();
    let nanos =
        micros.unary::<_, TimestampNanosecondType>(|micros| micros.saturating_mul(NANOS_PER_MICRO));
    Arc::new(nanos.with_timezone_opt(micros.timezone()))
}

/// Returns the half-open range of microseconds that widen to `value`, which may be empty. With it,
/// the optimizer compares the column itself, so that partitions and files are pruned.
pub(super) fn find_micros_preimage(
    timestamp: &Expr,
    value: &ScalarValue,
) -> Result<PreimageResult> {
    let ScalarValue::TimestampNanosecond(Some(nanos), zone) = value else {
        return Ok(PreimageResult::None);
    };
    let floor = nanos.div_euclid(NANOS_PER_MICRO);
    let ceiling = floor + i64::from(nanos % NANOS_PER_MICRO != 0);
    let [start, end] = [ceiling, floor + 1]
        .map(|micros| ScalarValue::TimestampMicrosecond(Some(micros), zone.clone()));
    Ok(PreimageResult::Range {
        expr: timestamp.clone(),
        interval: Box::new(Interval::try_new(start, end)?),
    })
}

pub(super) fn ensure_single_rows(row_counts: &ArrayRef) -> Result<()> {
    match max(row_counts.as_primitive::<Int64Type>()) {
        Some(2..) => exec_err!("Scalar subquery returned more than one row"),
        _ => Ok(()),
    }
}

/// Adding zero turns -0.0 into 0.0 and changes no other number.
pub(super) fn normalize_floats(floats: &ArrayRef) -> ArrayRef {
    macro_rules! normalize {
        ($type:ty, $nan:expr) => {
            Arc::new(
                floats
                    .as_primitive::<$type>()
                    .unary::<_, $type>(|value| if value.is_nan() { $nan } else { value + 0.0 }),
            )
        };
    }
    match floats.data_type() {
        DataType::Float32 => normalize!(Float32Type, f32::NAN),
        DataType::Float64 => normalize!(Float64Type, f64::NAN),
        _ => Arc::clone(floats),
    }
}
