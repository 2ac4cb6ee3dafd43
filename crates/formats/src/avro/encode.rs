//! Encodes the values of a column in Avro's binary encoding.

use arrow_schema::TimeUnit;
use datafusion_hive_model::{Error, Result, TimestampPrecision};

use super::binary::{write_bytes, write_items, write_long};
use super::schema::{AvroType, LogicalType, Member, Schema};
use crate::column::{Column, Values, get_union_member};

/// Appends the value in `row` of a column that has the Hive type of `schema`.
#[inline]
pub(super) fn encode_value(
    out: &mut Vec<u8>,
    schema: &Schema,
    column: &Column,
    row: usize,
) -> Result<()> {
    let is_null = column.is_null(row);
    let (skipped, column) = match &column.values {
        Values::Union(fields) if !is_null => get_union_member(fields, row)?,
        _ => (0, column),
    };
    // Avro has no NULL inside a member of a union, only as a separate branch.
    let is_null = is_null || column.is_null(row);
    let skipped = if is_null { 0 } else { skipped.into() };
    let branches = schema.branches().iter().zip(0..);
    let mut branches = branches.filter(|(branch, _)| branch.is_null() == is_null);
    let Some((branch, tag)) = branches.nth(skipped) else {
        let allowed = if is_null { "no" } else { "only" };
        return Err(Error::invalid(format!(
            "the Avro schema allows {allowed} NULL"
        )));
    };
    if let AvroType::Union(_) = schema.kind {
        write_long(out, tag);
    }
    match &column.values {
        _ if is_null => {}
        Values::Boolean(values) => out.push(values.value(row).into()),
        Values::Int(values) | Values::Date(values) => write_long(out, values[row].into()),
        Values::BigInt(values) => write_long(out, values[row]),
        Values::Float(values) => out.extend(values[row].to_le_bytes()),
        Values::Double(values) => out.extend(values[row].to_le_bytes()),
        Values::Timestamp(values, TimestampPrecision::Micros)
            if branch.logical == Some(LogicalType::Timestamp(TimeUnit::Millisecond)) =>
        {
            if values[row] % 1000 != 0 {
                let message = "a timestamp has microseconds, but is stored as timestamp-millis";
                return Err(Error::invalid(message)
                    .with_help("declare the column timestamp(6), or use date_trunc"));
            }
            write_long(out, values[row] / 1000);
        }
        Values::Timestamp(values, _) => write_long(out, values[row]),
        Values::Decimal(values, _) => encode_decimal(out, &branch.kind, values[row])?,
        Values::Text(texts) => encode_text(out, branch, texts.get(row))?,
        Values::Binary(values) => encode_binary(out, &branch.kind, values.value(row))?,
        nested => encode_nested(out, branch.kind.members(), nested, row)?,
    }
    Ok(())
}

fn encode_nested(out: &mut Vec<u8>, members: &[Member], values: &Values, row: usize) -> Result<()> {
    let each = |out: &mut Vec<u8>, columns: &[Column], row: usize| {
        let mut members = members.iter().zip(columns);
        members.try_for_each(|(member, column)| encode_value(out, &member.schema, column, row))
    };
    let (entries, columns) = match values {
        Values::Struct(fields) => return each(out, fields, row),
        Values::Array(entries, elements) => (entries, std::slice::from_ref(&**elements)),
        Values::Map(entries, pair) => (entries, &pair[..]),
        _ => {
            return Err(Error::invalid(
                "the value does not match the Avro field type",
            ));
        }
    };
    write_items(out, entries.get(row), |out, item| each(out, columns, item))
}

fn encode_text(out: &mut Vec<u8>, schema: &Schema, text: &str) -> Result<()> {
    match (&schema.kind, schema.logical) {
        (AvroType::Enum(symbols, _), _) => {
            let unknown = || Error::invalid(format!("{text:?} is not a symbol of the Avro enum"));
            let index = symbols.iter().position(|symbol| symbol == text);
            write_long(out, index.ok_or_else(unknown)? as i64);
        }
        // Hive stores a `char` without its padding.
        (_, Some(LogicalType::Char(_))) => write_bytes(out, text.trim_end_matches(' ').as_bytes()),
        _ => write_bytes(out, text.as_bytes()),
    }
    Ok(())
}

fn encode_binary(out: &mut Vec<u8>, kind: &AvroType, bytes: &[u8]) -> Result<()> {
    match kind {
        AvroType::Fixed(size) if *size == bytes.len() => out.extend_from_slice(bytes),
        AvroType::Fixed(size) => {
            let length = bytes.len();
            let message = format!("a value of {length} bytes does not fit Avro's fixed({size})");
            return Err(Error::invalid(message));
        }
        _ => write_bytes(out, bytes),
    }
    Ok(())
}

/// Big-endian two's complement: minimal length, or sign-extended to fill a `fixed`.
fn encode_decimal(out: &mut Vec<u8>, kind: &AvroType, digits: i128) -> Result<()> {
    /// A schema may specify any size, but further bytes would only extend the sign.
    const MAX_FIXED_BYTES: usize = 256;
    let spare = ((digits ^ (digits >> 127)).leading_zeros() as usize - 1) / 8;
    let shortest = &digits.to_be_bytes()[spare..];
    match *kind {
        AvroType::Fixed(size) if (shortest.len()..=MAX_FIXED_BYTES).contains(&size) => {
            out.resize(out.len() + size - shortest.len(), (digits >> 127) as u8);
            out.extend_from_slice(shortest);
            Ok(())
        }
        _ => encode_binary(out, kind, shortest),
    }
}
