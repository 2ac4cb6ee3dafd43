//! Converts arrays as Hive's `PrimitiveObjectInspectorUtils` converts values.

use std::fmt::Write;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StructArray, new_null_array};
use arrow::compute::cast;
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::{Decimal128Type, DecimalType, IntervalUnit, TimeUnit};
use datafusion_common::Result;
use datafusion_hive_model::JavaFloat;

use super::text::{self, NANOS_PER_DAY};
use crate::call::Call;
use crate::collection::{Layout, get_children, get_map_types};
use crate::common::time_zone::{NANOS_PER_SECOND, push_number};
use crate::hive::decimal::{Rounding, create_range_filter, get_scale, split_double, to_double};
use crate::hive::types::is_binary;

pub(in crate::hive) fn convert_array(array: &ArrayRef, target: &DataType) -> Result<ArrayRef> {
    let source = array.data_type();
    let convert_through =
        |intermediate: &DataType| convert_array(&cast(array, intermediate)?, target);
    match (source, target) {
        _ if source == target => return Ok(Arc::clone(array)),
        (Null, _) | (_, Null) => return Ok(new_null_array(target, array.len())),
        (Dictionary(_, values), _) => return convert_through(values),
        (Utf8 | LargeUtf8, _) => return convert_through(&Utf8View),
        (_, Utf8 | LargeUtf8) => return Ok(cast(&convert_array(array, &Utf8View)?, target)?),
        (List(_), List(_)) | (Map(..), Map(..)) | (Struct(_), Struct(_)) => {
            return convert_members(array, target);
        }
        _ if is_binary(target) && !is_binary(source) => {
            return Ok(cast(&convert_array(array, &Utf8View)?, target)?);
        }
        _ => {}
    }
    let call = Call::new(std::slice::from_ref(array), array.len(), target)?;
    let converted = match source {
        Utf8View => convert_text(&call),
        Boolean if *target == Utf8View => {
            Some(call.map_rows(|flag: bool| Ok(if flag { "TRUE" } else { "FALSE" })))
        }
        Boolean => Some(convert_through(&Int8)),
        UInt64 => Some(convert_through(&Int64)),
        _ if source.is_integer() => convert_integers(&call),
        Float32 | Float64 => convert_floats(&call),
        Decimal128(..) => convert_decimals(&call),
        Date32 => convert_dates(&call),
        Timestamp(unit, _) => convert_timestamps(&call, get_nanos_per_tick(*unit)),
        Duration(unit) if *target == Utf8View => Some(call.write_text(|ticks: i64, output| {
            text::push_day_time(output, i128::from(ticks) * get_nanos_per_tick(*unit));
            Ok(())
        })),
        Interval(IntervalUnit::YearMonth) if *target == Utf8View => {
            Some(call.map_rows(|months: i32| {
                let (sign, months) = (if months < 0 { "-" } else { "" }, months.unsigned_abs());
                Ok(format!("{sign}{}-{}", months / 12, months % 12))
            }))
        }
        _ => None,
    };
    converted.unwrap_or_else(|| Ok(cast(array, target)?))
}

/// Pairs the fields of structs by position.
fn convert_members(array: &ArrayRef, target: &DataType) -> Result<ArrayRef> {
    let convert_all = |members: &[ArrayRef], types: &[DataType]| -> Result<Vec<_>> {
        members
            .iter()
            .zip(types)
            .map(|(member, target)| convert_array(member, target))
            .collect()
    };
    let member_types = match target {
        Struct(fields) => {
            let types: Vec<_> = fields
                .iter()
                .map(|field| field.data_type().clone())
                .collect();
            let columns = convert_all(array.as_struct().columns(), &types)?;
            return Ok(Arc::new(StructArray::try_new(
                fields.clone(),
                columns,
                array.nulls().cloned(),
            )?));
        }
        List(element) => vec![element.data_type().clone()],
        _ => <[_; 2]>::from(get_map_types(target)?).into(),
    };
    Layout::from_collection(array)?
        .assemble(target, &convert_all(&get_children(array), &member_types)?)
}

fn get_nanos_per_tick(unit: TimeUnit) -> i128 {
    match unit {
        TimeUnit::Second => NANOS_PER_SECOND.into(),
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    }
}

/// Keeps the bits of `number` that the integer type `target` has, as a Java cast does.
#[inline]
pub(in crate::hive) fn wrap_integer(number: i64, target: &DataType) -> i64 {
    match target {
        Int8 => (number as i8).into(),
        Int16 => (number as i16).into(),
        Int32 => (number as i32).into(),
        _ => number,
    }
}

fn fit_integer(number: i128, target: &DataType) -> Option<i64> {
    i64::try_from(number)
        .ok()
        .filter(|number| wrap_integer(*number, target) == *number)
}

#[inline]
fn to_ticks(nanos: i128, unit: TimeUnit) -> Option<i64> {
    match i64::try_from(nanos) {
        Ok(nanos) => Some(nanos.div_euclid(get_nanos_per_tick(unit) as i64)),
        Err(_) => nanos.div_euclid(get_nanos_per_tick(unit)).try_into().ok(),
    }
}

/// `None` if Arrow's cast applies.
type Converted = Option<Result<ArrayRef>>;

fn convert_text(call: &Call) -> Converted {
    let target = &call.return_type;
    Some(match *target {
        Boolean => call.map_rows(|text: &str| {
            Ok(!["", "0", "no", "off", "false"]
                .iter()
                .any(|word| word.eq_ignore_ascii_case(text)))
        }),
        Int8 | Int16 | Int32 | Int64 => call.map_rows(|text| {
            Ok(text::parse_integer(text).and_then(|number| fit_integer(number.into(), target)))
        }),
        Float32 => call.map_rows(|text| Ok(text::parse_float::<f32>(text).map(f64::from))),
        Float64 => call.map_rows(|text| Ok(text::parse_float::<f64>(text))),
        Decimal128(_, scale) => {
            let is_in_range = create_range_filter(target);
            call.map_rows(|text| Ok(text::parse_decimal(text, scale).filter(is_in_range)))
        }
        Date32 => call.map_rows(|text| Ok(text::parse_date(text))),
        Timestamp(unit, _) => call.map_rows(|text| {
            Ok(text::parse_timestamp(text).and_then(|nanos| to_ticks(nanos, unit)))
        }),
        _ => return None,
    })
}

/// An integer is a number of milliseconds, though a decimal or a float is one of seconds.
fn convert_integers(call: &Call) -> Converted {
    let target = &call.return_type;
    Some(match *target {
        Int8 | Int16 | Int32 => call.map_rows(|number| Ok(wrap_integer(number, target))),
        Timestamp(unit, _) => {
            call.map_rows(|millis: i64| Ok(to_ticks(i128::from(millis) * 1_000_000, unit)))
        }
        Date32 => Ok(new_null_array(target, call.row_count)),
        Utf8View => call.write_text(|number, output| {
            push_number(output, number, 1);
            Ok(())
        }),
        _ => return None,
    })
}

fn convert_floats(call: &Call) -> Converted {
    let (target, is_real) = (&call.return_type, *call.get_type(0) == Float32);
    let rescale = |number: f64, mode: Rounding, target_scale| {
        let (unscaled, scale) = if is_real {
            split_double(number as f32)
        } else {
            split_double(number)
        }?;
        mode.rescale(unscaled, scale, target_scale)
    };
    Some(match *target {
        Int64 => call.map_rows(|number: f64| Ok(number as i64)),
        Int8 | Int16 | Int32 => {
            call.map_rows(|number: f64| Ok(wrap_integer((number as i32).into(), target)))
        }
        Decimal128(_, scale) => {
            let is_in_range = create_range_filter(target);
            call.map_rows(|number| {
                Ok(rescale(number, Rounding::HalfUp, scale.into()).filter(is_in_range))
            })
        }
        Timestamp(unit, _) => call.map_rows(|seconds| {
            Ok(rescale(seconds, Rounding::Down, 9).and_then(|nanos| to_ticks(nanos, unit)))
        }),
        Date32 => Ok(new_null_array(target, call.row_count)),
        Utf8View => call.write_text(|number: f64, output| {
            Ok(match is_real {
                true => write!(output, "{}", JavaFloat(number as f32)),
                false => write!(output, "{}", JavaFloat(number)),
            }
            .is_ok())
        }),
        _ => return None,
    })
}

fn convert_decimals(call: &Call) -> Converted {
    let (target, scale) = (&call.return_type, get_scale(call.get_type(0)));
    Some(match *target {
        Boolean => call.map_rows(|unscaled: i128| Ok(unscaled != 0)),
        Int8 | Int16 | Int32 | Int64 => call.map_rows(|unscaled| {
            Ok(Rounding::Down
                .rescale(unscaled, scale, 0)
                .and_then(|number| fit_integer(number, target)))
        }),
        Float32 | Float64 => call.map_rows(|unscaled| Ok(to_double(unscaled, scale))),
        Decimal128(_, target_scale) => {
            let is_in_range = create_range_filter(target);
            call.map_rows(|unscaled| {
                Ok(Rounding::HalfUp
                    .rescale(unscaled, scale, target_scale.into())
                    .filter(is_in_range))
            })
        }
        Timestamp(unit, _) => call.map_rows(|seconds| {
            Ok(Rounding::Down
                .rescale(seconds, scale, 9)
                .and_then(|nanos| to_ticks(nanos, unit)))
        }),
        Date32 => Ok(new_null_array(target, call.row_count)),
        Utf8View => {
            call.map_rows(|unscaled| Ok(Decimal128Type::format_decimal(unscaled, 38, scale as i8)))
        }
        _ => return None,
    })
}

fn convert_dates(call: &Call) -> Converted {
    Some(match call.return_type {
        Timestamp(unit, _) => {
            call.map_rows(|days: i32| Ok(to_ticks(i128::from(days) * NANOS_PER_DAY, unit)))
        }
        Utf8View => call.write_text(|days, output| Ok(text::push_date(output, days).is_some())),
        ref target => Ok(new_null_array(target, call.row_count)),
    })
}

fn convert_timestamps(call: &Call, nanos_per_tick: i128) -> Converted {
    let (target, ticks_per_second) = (&call.return_type, NANOS_PER_SECOND / nanos_per_tick as i64);
    let to_nanos = |ticks: i64| i128::from(ticks) * nanos_per_tick;
    Some(match *target {
        Boolean => call.map_rows(|ticks: i64| Ok(ticks != 0)),
        Int8 | Int16 | Int32 | Int64 => call.map_rows(|ticks: i64| {
            Ok(fit_integer(
                ticks.div_euclid(ticks_per_second).into(),
                target,
            ))
        }),
        Float32 | Float64 => call.map_rows(|ticks: i64| {
            let fraction = ticks.rem_euclid(ticks_per_second) as f64 / ticks_per_second as f64;
            Ok(ticks.div_euclid(ticks_per_second) as f64 + fraction)
        }),
        Decimal128(_, scale) => {
            let is_in_range = create_range_filter(target);
            call.map_rows(|ticks| {
                Ok(Rounding::HalfUp
                    .rescale(to_nanos(ticks), 9, scale.into())
                    .filter(is_in_range))
            })
        }
        Date32 => call.map_rows(|ticks: i64| {
            Ok(i32::try_from(ticks.div_euclid(ticks_per_second * 86_400)).ok())
        }),
        Timestamp(unit, _) => call.map_rows(|ticks| Ok(to_ticks(to_nanos(ticks), unit))),
        Utf8View => call.write_text(|ticks: i64, output| {
            let nanos = ticks.rem_euclid(ticks_per_second) * nanos_per_tick as i64;
            Ok(text::push_timestamp(output, ticks.div_euclid(ticks_per_second), nanos).is_some())
        }),
        _ => return None,
    })
}
