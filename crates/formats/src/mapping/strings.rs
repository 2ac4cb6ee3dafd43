//! Converts scalars to text and text to scalars.

use std::sync::Arc;

use arrow_array::builder::BinaryViewBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Float32Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef};
use arrow_cast::{CastOptions, cast, cast_with_options};
use arrow_schema::DataType;
use datafusion_hive_model::{HiveType, Result};

use super::times::to_instant;
use crate::builder::Builder;
use crate::loss::Losses;
use crate::scalar::print;

/// Formats scalars as Trino's coercers do. The result is text or bytes, as [`parse`] takes them.
pub(super) fn format_scalars(array: &ArrayRef) -> Result<ArrayRef> {
    match array.data_type() {
        DataType::Boolean => format_each(array.as_boolean(), |value, out| {
            out.extend(if value { "TRUE" } else { "FALSE" }.bytes());
            Ok(())
        }),
        DataType::Float32 => format_each(array.as_primitive::<Float32Type>(), |value, out| {
            print::write_float(value, out);
            Ok(())
        }),
        DataType::Float64 => format_each(array.as_primitive::<Float64Type>(), |value, out| {
            print::write_float(value, out);
            Ok(())
        }),
        DataType::Date32 => format_each(array.as_primitive::<Date32Type>(), |day, out| {
            print::write_date(day.into(), out)
        }),
        DataType::Timestamp(unit, _) => {
            let ticks = cast(array, &DataType::Int64)?;
            format_each(ticks.as_primitive::<Int64Type>(), |ticks, out| {
                print::write_timestamp(to_instant(ticks, *unit), out)
            })
        }
        _ => Ok(cast(array, &DataType::Utf8View)?),
    }
}

fn format_each<T>(
    values: impl IntoIterator<Item = Option<T>>,
    format_value: impl Fn(T, &mut Vec<u8>) -> Result<()>,
) -> Result<ArrayRef> {
    let (mut texts, mut text) = (BinaryViewBuilder::new(), Vec::new());
    for value in values {
        text.clear();
        let formatted = value
            .map(|value| format_value(value, &mut text))
            .transpose()?;
        texts.append_option(formatted.map(|()| &text));
    }
    Ok(Arc::new(texts.finish()))
}

/// Reads text or bytes as the field of a text file is read. For a text type that means replacing
/// invalid UTF-8, truncating to the declared length and padding.
pub(super) fn parse(
    array: &ArrayRef,
    hive_type: &HiveType,
    to: &DataType,
    losses: &mut Losses,
) -> Result<ArrayRef> {
    if let Some(text) = try_zero_copy_cast(array, hive_type, to) {
        return Ok(text);
    }
    let mut builder = match to {
        DataType::Utf8View => Builder::new(hive_type),
        _ => Builder::new_nested(hive_type),
    };
    builder.set_strict(losses.is_strict);
    for value in cast(array, &DataType::BinaryView)?.as_binary_view() {
        match value {
            Some(text) => builder.push_text(text),
            None => builder.push_null(),
        }
    }
    let parsed = builder.finish(to);
    losses.merge(builder.losses_mut(), |index| index);
    parsed
}

/// The zero-copy fast path: every value is valid UTF-8 of a permitted length.
fn try_zero_copy_cast(array: &ArrayRef, hive_type: &HiveType, to: &DataType) -> Option<ArrayRef> {
    let (longest, padded) = match *hive_type {
        HiveType::String => (u32::MAX, false),
        HiveType::Varchar(length) => (length, false),
        HiveType::Char(length) => (length, true),
        _ => return None,
    };
    let strict = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    let text = cast_with_options(array, to, &strict).ok()?;
    let fits = |value: &str| match padded {
        true => value.chars().count() == longest as usize,
        false => value.len() <= longest as usize,
    };
    let all_fit = match text.as_string_view_opt() {
        Some(views) if !padded => views.lengths().all(|length| length <= longest),
        Some(views) => views.iter().flatten().all(fits),
        None => text.as_string::<i32>().iter().flatten().all(fits),
    };
    all_fit.then_some(text)
}
