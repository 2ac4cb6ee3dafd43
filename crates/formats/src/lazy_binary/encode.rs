//! Encodes values as cells, following Hive's `LazyBinarySerDe.serialize`.

use std::ops::Range;

use datafusion_hive_model::{Error, Result, TimestampPrecision};

use super::{EMPTY_STRING, reverse_nanos};
use crate::column::{Column, Values, get_union_member};
use crate::hadoop::{vint, write_length};
use crate::scalar::Instant;

/// Appends the cell of a top-level value.
#[inline]
pub(crate) fn encode(column: &Column, row: usize, out: &mut Vec<u8>) -> Result<()> {
    if column.is_null(row) {
        return Ok(());
    }
    let start = out.len();
    encode_value(&column.values, row, out)?;
    match column.values {
        _ if out.len() > start => {}
        Values::Text(_) => out.push(EMPTY_STRING),
        _ => {
            return Err(Error::invalid(
                "an empty binary value would read back as NULL from a binary RCFile",
            ));
        }
    }
    Ok(())
}

/// A value inside a collection, which must encode its own length. NULL has no bytes.
fn encode_element(column: &Column, row: usize, out: &mut Vec<u8>) -> Result<()> {
    match &column.values {
        _ if column.is_null(row) => {}
        Values::Text(texts) => vint::write_bytes(texts.get(row).as_bytes(), out),
        Values::Binary(array) => vint::write_bytes(array.value(row), out),
        nested @ (Values::Array(..) | Values::Map(..) | Values::Struct(_) | Values::Union(_)) => {
            let start = out.len();
            out.extend([0; 4]);
            encode_value(nested, row, out)?;
            // The size is appended, and then moved into the bytes reserved for it.
            let end = out.len();
            write_length(end - start - 4, out)?;
            out.copy_within(end.., start);
            out.truncate(end);
        }
        scalar => encode_value(scalar, row, out)?,
    }
    Ok(())
}

#[inline]
fn encode_value(values: &Values, row: usize, out: &mut Vec<u8>) -> Result<()> {
    match values {
        Values::Boolean(array) => out.push(array.value(row).into()),
        Values::TinyInt(values) => out.push(values[row] as u8),
        Values::SmallInt(values) => out.extend(values[row].to_be_bytes()),
        Values::Int(values) | Values::Date(values) => vint::write(values[row].into(), out),
        Values::BigInt(values) => vint::write(values[row], out),
        Values::Float(values) => out.extend(values[row].to_be_bytes()),
        Values::Double(values) => out.extend(values[row].to_be_bytes()),
        Values::Decimal(values, scale) => encode_decimal(values[row], *scale, out),
        Values::Timestamp(values, precision) => encode_timestamp(values[row], *precision, out),
        Values::TimestampTz(values) => {
            encode_timestamp(values[row], TimestampPrecision::Micros, out)
        }
        Values::Text(texts) => out.extend_from_slice(texts.get(row).as_bytes()),
        Values::Binary(array) => out.extend_from_slice(array.value(row)),
        Values::Array(entries, elements) => {
            encode_collection(entries.get(row), std::slice::from_ref(elements), out)?;
        }
        Values::Map(entries, pair) => encode_collection(entries.get(row), &pair[..], out)?,
        Values::Struct(fields) => {
            for group in fields.chunks(8) {
                encode_with_presence_bits(group.iter().map(|field| (field, row)), out)?;
            }
        }
        Values::Union(fields) => {
            let (tag, member) = get_union_member(fields, row)?;
            out.push(tag);
            encode_element(member, row, out)?;
        }
    }
    Ok(())
}

fn encode_collection(entries: Range<usize>, columns: &[Column], out: &mut Vec<u8>) -> Result<()> {
    vint::write(entries.len() as i64, out);
    let values = entries.flat_map(|row| columns.iter().map(move |column| (column, row)));
    encode_with_presence_bits(values, out)
}

/// A bit for each value, and then the values.
fn encode_with_presence_bits<'a>(
    mut values: impl Iterator<Item = (&'a Column<'a>, usize)> + Clone,
    out: &mut Vec<u8>,
) -> Result<()> {
    let start = out.len();
    for (bit, (column, row)) in values.clone().enumerate() {
        out.resize(start + bit / 8 + 1, 0);
        out[start + bit / 8] |= u8::from(!column.is_null(row)) << (bit % 8);
    }
    values.try_for_each(|(column, row)| encode_element(column, row, out))
}

/// The scale, and the digits in the fewest bytes of two's complement.
#[inline]
fn encode_decimal(digits: i128, scale: u8, out: &mut Vec<u8>) {
    let sign_bits = (digits ^ (digits >> 127)).leading_zeros() as usize;
    let unused = (sign_bits - 1) / 8;
    out.extend([scale, (16 - unused) as u8]);
    out.extend_from_slice(&(digits << (8 * unused)).to_be_bytes());
    out.truncate(out.len() - unused);
}

fn encode_timestamp(units: i64, precision: TimestampPrecision, out: &mut Vec<u8>) {
    let Instant { seconds, nanos } = Instant::from_units(units, precision);
    let (low, high) = (seconds as i32 & i32::MAX, seconds >> 31);
    if high == 0 && nanos == 0 {
        return out.extend(low.to_be_bytes());
    }
    out.extend((low | i32::MIN).to_be_bytes());
    let reversed = i64::from(reverse_nanos(nanos));
    if high == 0 {
        vint::write(reversed, out);
    } else {
        vint::write(!reversed, out);
        vint::write(high, out);
    }
}
