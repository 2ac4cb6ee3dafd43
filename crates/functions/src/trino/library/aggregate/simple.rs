//! Aggregate functions whose state is a single value.

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::DataType::{self, Binary, Float64, Int64, Utf8View};
use arrow::datatypes::{Decimal128Type, Float32Type, Float64Type, Int64Type};
use datafusion_common::{Result, exec_err, plan_err};
use datafusion_expr::{AggregateUDF, cast, lit, when};
use datafusion_functions_aggregate::count::count_udaf;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash64;

use super::super::binary::canonicalize_nan;
use super::super::get_first_type;
use super::finish_each;
use crate::aggregate::{GroupState, Groups};
use crate::call::{Call, Index, Nullable};
use crate::collection::Selection;
use crate::common::ordering::{decode_values, encode_values};
use crate::definition::{Definition, define};
use crate::kernel::Parameter::{self, Any, Boolean, Integer, Varchar};
use crate::output::{Output, cast_exactly};

const MAX_LISTAGG_LENGTH: usize = 1 << 20;

pub(super) fn create_functions() -> Vec<AggregateUDF> {
    vec![
        define("any_value(value)", "Returns some value that is not NULL.").with_alias("arbitrary").with_state(&[Any], get_first_type, |call, states: &mut [AnyValue]| {
            decode_optional_values(call, states.iter().map(|state| state.0.as_ref()))
        }),
        create_bit_fold::<true>(define("bitwise_and_agg(number)", "Returns the bitwise AND."), &[Integer]),
        create_bit_fold::<false>(define("bitwise_or_agg(number)", "Returns the bitwise OR."), &[Integer]),
        create_bit_fold::<true>(define("bool_and(condition)", "Returns whether every condition is true.").with_alias("every"), &[Boolean]),
        create_bit_fold::<false>(define("bool_or(condition)", "Returns whether some condition is true."), &[Boolean]),
        define("checksum(value)", "Returns a checksum that does not depend on the order of the values.").with_state(&[Any], resolve_checksum, |_, states: &mut [Checksum]| {
            let checksums = states.iter().map(|state| state.0.map(u64::to_le_bytes));
            Ok(std::sync::Arc::new(checksums.collect::<arrow::array::BinaryArray>()))
        }),
        define("count_if(condition)", "Returns the number of rows for which condition is true.").with_aggregate_builder(|mut arguments| {
            let condition = arguments.remove(0);
            let Some(boolean) = Boolean.coerce(&condition.data_type) else {
                return plan_err!("count_if takes a boolean, but the argument has type {}", condition.data_type);
            };
            Ok((count_udaf(), vec![when(cast(condition.expr, boolean), lit(true)).end()?]))
        }),
        define("listagg(text [, separator])", "Joins the strings that are not NULL in the order of `WITHIN GROUP (ORDER BY ...)`, up to 1 MiB.")
            .with_state(&[Varchar], get_first_type, |call, states: &mut [JoinedText]| {
                Output::collect(call, states.iter().map(|state| Ok(state.text.as_deref())))
            }),
    ]
}

/// Decodes values of the call's return type, with NULL for `None`.
pub(super) fn decode_optional_values<'a>(
    call: &Call,
    values: impl Iterator<Item = Option<&'a Vec<u8>>>,
) -> Result<ArrayRef> {
    let (mut present, mut selection) = (Vec::new(), Selection::default());
    for value in values {
        selection.append(value.map(|_| present.len()));
        present.extend(value);
    }
    selection.take_from(&decode_values(&call.return_type, present.into_iter())?)
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct AnyValue(Option<Vec<u8>>);

impl GroupState for AnyValue {
    fn update(call: &Call, groups: Groups<Self>) -> Result<()> {
        let mut values = None;
        groups.update_rows(call, |state, Index(row)| {
            if state.0.is_none() {
                let values = match &values {
                    Some(values) => values,
                    None => values.insert(encode_values(&call.arguments[0])?),
                };
                state.0 = Some(values.row(row).data().into());
            }
            Ok(())
        })
    }

    fn merge(&mut self, other: Self) -> Result<()> {
        self.0 = self.0.take().or(other.0);
        Ok(())
    }

    fn get_heap_size(&self) -> usize {
        self.0.as_ref().map_or(0, Vec::len)
    }
}

/// A boolean is read and returned as 0 or 1.
fn create_bit_fold<const IS_AND: bool>(
    definition: Definition,
    parameters: &'static [Parameter],
) -> AggregateUDF {
    definition.with_state(
        parameters,
        get_first_type,
        |call, states: &mut [BitFold<IS_AND>]| finish_each(call, states, |state| state.0),
    )
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct BitFold<const IS_AND: bool>(Option<i64>);

impl<const IS_AND: bool> GroupState for BitFold<IS_AND> {
    fn update(call: &Call, groups: Groups<Self>) -> Result<()> {
        groups.update_rows(call, |state, bits| state.merge(Self(Some(bits))))
    }

    fn merge(&mut self, other: Self) -> Result<()> {
        self.0 = self
            .0
            .into_iter()
            .chain(other.0)
            .reduce(|left, right| if IS_AND { left & right } else { left | right });
        Ok(())
    }
}

fn resolve_checksum(types: &mut [DataType]) -> Result<DataType> {
    types[0] = match &types[0] {
        DataType::Boolean | DataType::Date32 | DataType::Null => Int64,
        DataType::Float32 | Float64 | DataType::Decimal128(..=18, _) | Binary => types[0].clone(),
        integer if integer.is_integer() => Int64,
        text if text.is_string() => Utf8View,
        other => {
            return plan_err!(
                "checksum of type {other} is not supported; cast the argument to varchar"
            );
        }
    };
    Ok(Binary)
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Checksum(Option<u64>);

impl GroupState for Checksum {
    fn update(call: &Call, groups: Groups<Self>) -> Result<()> {
        const PRIME: u64 = 0x9e37_79b1_85eb_ca87;
        let values = match call.get_type(0) {
            Utf8View => &cast_exactly(&call.arguments[0], &Binary)?,
            _ => &call.arguments[0],
        };
        let hash_long = |number: i64| XxHash64::oneshot(0, &number.to_le_bytes());
        let hash_value = |Index(row)| match values.data_type() {
            DataType::Decimal128(..) => {
                hash_long(values.as_primitive::<Decimal128Type>().value(row) as i64)
            }
            DataType::Float32 => {
                let real = canonicalize_nan(
                    f64::from(values.as_primitive::<Float32Type>().value(row)) + 0.0,
                ) as f32;
                hash_long(real.to_bits().cast_signed().into())
            }
            Int64 => hash_long(values.as_primitive::<Int64Type>().value(row)),
            Float64 => XxHash64::oneshot(
                0,
                &canonicalize_nan(values.as_primitive::<Float64Type>().value(row) + 0.0)
                    .to_le_bytes(),
            ),
            _ => XxHash64::oneshot(0, values.as_binary::<i32>().value(row)),
        };
        groups.update_rows(call, |state, Nullable(value)| {
            state.merge(Self(Some(value.map_or(1, hash_value).wrapping_mul(PRIME))))
        })
    }

    fn merge(&mut self, other: Self) -> Result<()> {
        self.0 = self.0.into_iter().chain(other.0).reduce(u64::wrapping_add);
        Ok(())
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct JoinedText {
    text: Option<String>,
    separator: String,
}

impl JoinedText {
    fn append(&mut self, part: &str, separator: &str) -> Result<()> {
        match &mut self.text {
            Some(text) if text.len() + separator.len() + part.len() > MAX_LISTAGG_LENGTH => {
                return exec_err!("the result exceeds {MAX_LISTAGG_LENGTH} bytes");
            }
            Some(text) => text.extend([separator, part]),
            None => (self.text, self.separator) = (Some(part.into()), separator.into()),
        }
        Ok(())
    }
}

impl GroupState for JoinedText {
    fn update(call: &Call, groups: Groups<Self>) -> Result<()> {
        groups.update_rows(call, |state, (part, separator): (&str, Option<&str>)| {
            state.append(part, separator.unwrap_or_default())
        })
    }

    fn merge(&mut self, other: Self) -> Result<()> {
        other
            .text
            .map_or(Ok(()), |text| self.append(&text, &other.separator))
    }

    fn get_heap_size(&self) -> usize {
        self.text.as_ref().map_or(0, String::capacity)
    }
}
