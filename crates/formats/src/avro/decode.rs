//! Decodes Avro values into a column's builder according to a read plan.

use datafusion_hive_model::{Error, Result};

use super::binary::Cursor;
use super::resolve::{FieldAction, ReadPlan};
use crate::builder::{Builder, Span};
use crate::mapping::to_instant;
use crate::scalar::decimal;

/// Pushes the values that start at `starts` in `data`. The most common types have specialized
/// loops.
pub(super) fn decode_column(
    data: &[u8],
    starts: impl Iterator<Item = usize>,
    plan: &ReadPlan,
    builder: &mut Builder,
) -> Result<()> {
    match (get_non_null_plan(plan), builder) {
        (Some(ReadPlan::Integer), Builder::Int(out) | Builder::Date(out)) => {
            decode_each(data, starts, plan, Cursor::read_int, |value| {
                out.push(value)
            })
        }
        (Some(ReadPlan::Integer), Builder::BigInt(out)) => {
            decode_each(data, starts, plan, Cursor::read_long, |value| {
                out.push(value)
            })
        }
        (Some(ReadPlan::Double), Builder::Double(out)) => {
            let push = |bytes: Option<_>| out.push(bytes.map(f64::from_le_bytes));
            decode_each(data, starts, plan, Cursor::read_array, push)
        }
        (Some(ReadPlan::Bytes(None)), Builder::Text(out)) => {
            let span = |cursor: &mut Cursor| {
                let length = cursor.read_bytes(None)?.len();
                Ok(Span::new(cursor.position - length, cursor.position))
            };
            let mut spans = Vec::with_capacity(starts.size_hint().0);
            let push = |span: Option<_>| spans.push(span.unwrap_or(Span::NULL));
            decode_each(data, starts, plan, span, push)?;
            out.extend(data, &spans);
            Ok(())
        }
        (_, builder) => {
            let mut cursor = Cursor::new(data);
            for start in starts {
                cursor.position = start;
                decode_value(&mut cursor, plan, builder)?;
            }
            Ok(())
        }
    }
}

/// The plan of every value that is not NULL, if there is just one.
fn get_non_null_plan(plan: &ReadPlan) -> Option<&ReadPlan> {
    match plan {
        ReadPlan::Choice(plans) => match &plans[..] {
            [ReadPlan::Null, sole] | [sole, ReadPlan::Null] => Some(sole),
            _ => None,
        },
        sole => Some(sole),
    }
}

#[inline(never)]
fn decode_each<'a, T>(
    data: &'a [u8],
    starts: impl Iterator<Item = usize>,
    plan: &ReadPlan,
    read: impl Fn(&mut Cursor<'a>) -> Result<T>,
    mut push: impl FnMut(Option<T>),
) -> Result<()> {
    let mut cursor = Cursor::new(data);
    for start in starts {
        cursor.position = start;
        match read_branch_plan(&mut cursor, plan)? {
            ReadPlan::Null => push(None),
            _ => push(Some(read(&mut cursor)?)),
        }
    }
    Ok(())
}

#[inline(always)]
fn read_branch_plan<'p>(cursor: &mut Cursor, plan: &'p ReadPlan) -> Result<&'p ReadPlan> {
    match plan {
        ReadPlan::Choice(plans) => cursor.read_choice(plans),
        plan => Ok(plan),
    }
}

fn decode_value(cursor: &mut Cursor, plan: &ReadPlan, builder: &mut Builder) -> Result<()> {
    let plan = read_branch_plan(cursor, plan)?;
    match (plan, builder) {
        (ReadPlan::Integer, Builder::Int(out) | Builder::Date(out)) => {
            out.push(Some(cursor.read_int()?))
        }
        (ReadPlan::Integer, Builder::BigInt(out)) => out.push(Some(cursor.read_long()?)),
        (ReadPlan::Double, Builder::Double(out)) => {
            out.push(Some(f64::from_le_bytes(cursor.read_array()?)))
        }
        (ReadPlan::Null, builder) => builder.push_null(),
        (ReadPlan::Boolean, Builder::Boolean(out)) => out.push(Some(cursor.read_array::<1>()?[0])),
        (ReadPlan::Integer, Builder::Float(out)) => out.push(Some(cursor.read_long()? as f32)),
        (ReadPlan::Integer, Builder::Double(out)) => out.push(Some(cursor.read_long()? as f64)),
        (ReadPlan::Float, Builder::Float(out)) => {
            out.push(Some(f32::from_le_bytes(cursor.read_array()?)))
        }
        (ReadPlan::Float, Builder::Double(out)) => {
            out.push(Some(f32::from_le_bytes(cursor.read_array()?).into()));
        }
        (ReadPlan::Bytes(size), Builder::Text(out)) => out.push(cursor.read_bytes(*size)?),
        (ReadPlan::Bytes(size), Builder::Binary(out)) => out.push(cursor.read_bytes(*size)?),
        (ReadPlan::Symbol(symbol), Builder::Text(out)) => out.push(symbol.as_bytes()),
        (ReadPlan::Decimal(size, stored), Builder::Decimal(out, precision, scale)) => {
            let (bytes, index) = (cursor.read_bytes(*size)?, out.len());
            let digits = decimal::from_big_endian(bytes);
            if digits.is_none() && !bytes.is_empty() {
                out.losses
                    .add(index, || "a decimal of over 38 digits".into());
            }
            let digits = digits.and_then(|digits| {
                let stored = (digits, (*stored).into());
                decimal::convert_digits(stored, (*precision, *scale), index, &mut out.losses)
            });
            out.push(digits);
        }
        (ReadPlan::Timestamp(unit), Builder::Timestamp(out)) => {
            out.push(Some(to_instant(cursor.read_long()?, *unit)));
        }
        (ReadPlan::Array(element), Builder::Array(out)) => {
            let count =
                cursor.read_items(|cursor| decode_value(cursor, element, &mut out.elements))?;
            out.rows.push(Some(count));
        }
        (ReadPlan::Map(pair), Builder::Map(out)) => {
            let count = cursor.read_items(|cursor| {
                decode_value(cursor, &pair[0], &mut out.keys)?;
                decode_value(cursor, &pair[1], &mut out.values)
            })?;
            out.rows.push(Some(count));
        }
        (ReadPlan::Record(parts), Builder::Struct(out)) => {
            for part in parts {
                match part {
                    FieldAction::Skip(schema) => cursor.skip_value(schema)?,
                    FieldAction::Read(field, plan) => {
                        decode_value(cursor, plan, &mut out.fields[*field])?
                    }
                }
            }
            out.push(true);
        }
        (ReadPlan::Member(tag, plan), Builder::Union(out)) => {
            for (position, field) in out.fields.iter_mut().enumerate() {
                match (position.checked_sub(1), field) {
                    (None, Builder::TinyInt(tags)) => tags.push(Some(*tag as i8)),
                    (Some(member), field) if member == *tag => decode_value(cursor, plan, field)?,
                    (_, field) => field.push_null(),
                }
            }
            out.push(true);
        }
        (ReadPlan::Choice(_), builder) => decode_value(cursor, plan, builder)?,
        (ReadPlan::Default(bytes, plan), builder) => {
            decode_value(&mut Cursor::new(bytes), plan, builder)?
        }
        (ReadPlan::Fail(reason), _) => return Err(Error::invalid(reason)),
        _ => {
            return Err(Error::invalid(
                "the Avro value does not match the column type",
            ));
        }
    }
    Ok(())
}
