//! Casts arrays. A value that cannot be cast becomes NULL, and the caller learns its row.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, StructArray, new_null_array};
use arrow::buffer::NullBuffer;
use arrow::compute::{cast, nullif};
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, SortField};
use datafusion_common::{Result, internal_err};
use itertools::Itertools;

use super::{TextFormat, address, json, scalar};
use crate::call::{Call, Index};
use crate::collection::{Layout, compact_collection, get_children};
use crate::common::time_zone::{Zone, ZonedTime};
use crate::output::cast_exactly;
use crate::trino::TrinoType::{self, *};
use crate::trino::datetime::interval::push_interval;
use crate::trino::datetime::iso::{parse_time_literal, parse_timestamp_literal, push_literal};
use crate::trino::signature::unwrap_struct;
use crate::trino::time_values::{Ticks, to_ticks};

/// Returns `array` as `target`, and the rows that became NULL because they cannot be cast.
pub(in crate::trino) fn cast_or_null(
    array: &ArrayRef,
    target: &TrinoType,
    format: TextFormat,
) -> Result<(ArrayRef, Vec<usize>)> {
    let source = TrinoType::from_arrow(array.data_type())?;
    let array = match (&source, target) {
        (Unknown, _) => return Ok((new_null_array(&target.to_arrow(), array.len()), Vec::new())),
        _ if source == *target && *array.data_type() == target.to_arrow() => {
            return Ok((Arc::clone(array), Vec::new()));
        }
        (Json, _) if format.keeps_json_syntax => {
            Arc::clone(&unwrap_struct(std::slice::from_ref(array))[0])
        }
        (Json, _) => json::replace_json_nulls(array)?,
        (TrinoType::Array(_), _) => compact_collection(&convert_to_list(array)?)?,
        (Map(..) | Row(_), _) => compact_collection(array)?,
        _ => cast(array, &source.to_arrow())?,
    };
    let result = cast_values(&array, target, format)?;
    let failed_rows = match result.null_count() == array.null_count() {
        true => Vec::new(),
        false => (0..array.len())
            .filter(|&row| result.is_null(row) && array.is_valid(row))
            .collect(),
    };
    Ok((result, failed_rows))
}

fn convert_to_list(array: &ArrayRef) -> Result<ArrayRef> {
    match array.data_type() {
        DataType::LargeList(element) | DataType::FixedSizeList(element, _) => {
            cast_exactly(array, &DataType::List(Arc::clone(element)))
        }
        _ => Ok(Arc::clone(array)),
    }
}

fn cast_values(array: &ArrayRef, target: &TrinoType, format: TextFormat) -> Result<ArrayRef> {
    let source = TrinoType::from_arrow(array.data_type())?;
    let call = Call::new(std::slice::from_ref(array), array.len(), &target.to_arrow())?;
    match (&source, target) {
        _ if source == *target && !source.is_nested() => Ok(Arc::clone(array)),
        (TimestampTz(precision, None), TimestampTz(digits, Some(Zone::UTC)))
            if precision == digits =>
        {
            Ok(Arc::clone(array.as_struct().column(0)))
        }
        (_, Json) => json::convert_to_json(&call, format),
        (Json, _) if target.is_nested() => {
            cast_values(&json::split_children(&call, target)?, target, format)
        }
        (TrinoType::Array(_), TrinoType::Array(element)) => {
            cast_collection(array, &[element], &call, format)
        }
        (Map(..), Map(key, value)) => cast_collection(array, &[key, value], &call, format),
        (Row(_), Row(fields)) => cast_row(array.as_struct(), fields, &call, format),
        (Uuid | IpAddress, _) | (_, Uuid | IpAddress) => {
            address::cast_address(&call, &source, target)
        }
        (Varchar(_), Varbinary) => cast_exactly(array, &call.return_type),
        (_, Varchar(_) | Char(_)) if source.is_interval() => {
            call.write_text(|Ticks(count), text| {
                push_interval(text, count, &source);
                Ok(fit_text(text, target))
            })
        }
        (_, Varchar(_) | Char(_)) if source.is_datetime() => {
            call.write_text(|time: ZonedTime, text| {
                Ok(
                    push_literal(text, time, &source, format.time_precision).is_some()
                        && fit_text(text, target),
                )
            })
        }
        (Varchar(_), Time(_)) => call.map_rows(|text: &str| {
            Ok(parse_time_literal(text).and_then(|time| convert_time(time, target)))
        }),
        (Varchar(_), _) if target.is_datetime() => call.map_rows(|text: &str| {
            let literal = parse_timestamp_literal(text)
                .filter(|literal| *target != Date || literal.is_date());
            Ok(literal.and_then(|literal| {
                convert_time(
                    literal.to_zoned_time(matches!(target, TimestampTz(..))),
                    target,
                )
            }))
        }),
        _ if target.is_datetime() => {
            call.map_rows(|time: ZonedTime| Ok(convert_time(time, target)))
        }
        _ => scalar::cast_scalars(&call, &source, target),
    }
}

/// A type without a zone gets the local time.
fn convert_time(time: ZonedTime, target: &TrinoType) -> Option<ZonedTime> {
    let time = match target {
        TimestampTz(..) => time,
        _ => time.add(time.get_offset(), 0)?.with_zone(Zone::UTC),
    };
    let time = if *target == Date {
        time
    } else {
        time.round(target.get_time_precision())?
    };
    to_ticks(time, target).map(|_| time)
}

/// Pads `text` for a `char(n)`. Returns whether it fits the length of `target`.
pub(super) fn fit_text(text: &mut String, target: &TrinoType) -> bool {
    let (Varchar(Some(length)) | Char(length)) = target else {
        return true;
    };
    let padding = (*length as usize).checked_sub(text.chars().count());
    if let (Char(_), Some(padding)) = (target, padding) {
        text.extend(std::iter::repeat_n(' ', padding));
    }
    padding.is_some()
}

fn cast_collection(
    array: &ArrayRef,
    targets: &[&TrinoType],
    call: &Call,
    format: TextFormat,
) -> Result<ArrayRef> {
    let layout = Layout::from_collection(array)?;
    let mut is_valid = Vec::from_iter(layout.list_ranges().map(|range| range.is_some()));
    let mut children = Vec::new();
    for (child, target) in get_children(array).iter().zip(targets) {
        let (result, failed_indexes) = cast_or_null(child, target, format)?;
        for index in failed_indexes {
            is_valid[layout
                .offsets
                .partition_point(|offset| *offset as usize <= index)
                - 1] = false;
        }
        children.push(result);
    }
    // Different keys, such as '1' and '01', may have become equal.
    if let ([keys, _], [source_keys, _]) = (children.as_slice(), get_children(array).as_slice())
        && !(keys.data_type().is_string()
            && source_keys.data_type().is_string()
            && targets[0] == &TrinoType::VARCHAR)
    {
        let converter = RowConverter::new(vec![SortField::new(keys.data_type().clone())])?;
        let rows = converter.convert_columns(std::slice::from_ref(keys))?;
        for (is_valid, range) in is_valid.iter_mut().zip(layout.list_ranges()) {
            *is_valid &= range
                .unwrap_or_default()
                .map(|index| rows.row(index))
                .all_unique();
        }
    }
    if is_valid.iter().filter(|is_valid| !**is_valid).count() == array.null_count() {
        return layout.assemble(&call.return_type, &children);
    }
    let mut selection = crate::collection::Selection::default();
    let layout = call.build_layout(|Index(row)| {
        let range = layout.offsets[row] as usize..layout.offsets[row + 1] as usize;
        Ok(is_valid[row].then(|| {
            selection.extend(range);
            selection.get_count()
        }))
    })?;
    layout.assemble(&call.return_type, &selection.take_values(&children)?)
}

fn cast_row(
    rows: &StructArray,
    targets: &[(String, TrinoType)],
    call: &Call,
    format: TextFormat,
) -> Result<ArrayRef> {
    let DataType::Struct(fields) = &call.return_type else {
        return internal_err!("{} is not a row type", call.return_type);
    };
    let mut is_null = Vec::from_iter((0..rows.len()).map(|row| rows.is_null(row)));
    let mut children = Vec::new();
    for (child, (_, target)) in rows.columns().iter().zip(targets) {
        let (result, failed_rows) = cast_or_null(child, target, format)?;
        failed_rows.into_iter().for_each(|row| is_null[row] = true);
        children.push(cast_exactly(&result, &target.to_nested_arrow())?);
    }
    let is_null = BooleanArray::from(is_null);
    // DataFusion reads a field without looking at the validity of its row.
    let children = children.iter().map(|child| set_nulls(child, &is_null));
    let nulls = Some(NullBuffer::new(!is_null.values()));
    Ok(Arc::new(StructArray::try_new(
        fields.clone(),
        children.collect::<Result<_>>()?,
        nulls,
    )?))
}

/// Makes the rows of `is_null` NULL, in the children of a struct too.
pub(in crate::trino) fn set_nulls(array: &ArrayRef, is_null: &BooleanArray) -> Result<ArrayRef> {
    if is_null.true_count() == 0 || array.data_type().is_null() {
        return Ok(Arc::clone(array));
    }
    let result = nullif(array, is_null)?;
    let Some(rows) = result.as_struct_opt() else {
        return Ok(result);
    };
    let children = rows.columns().iter().map(|child| set_nulls(child, is_null));
    Ok(Arc::new(StructArray::try_new(
        rows.fields().clone(),
        children.collect::<Result<_>>()?,
        rows.nulls().cloned(),
    )?))
}
