//! The types in which values meet, following Hive's `FunctionRegistry`.

use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::{Field, IntervalUnit, TimeUnit};
use datafusion_common::{Result, plan_datafusion_err};

use super::decimal::{Digits, MAX_PRECISION};
use crate::collection::{create_list_type, create_map_type, get_map_types};

pub(super) const TIMESTAMP: DataType = Timestamp(TimeUnit::Microsecond, None);
pub(super) const DAY_TIME: DataType = Duration(TimeUnit::Microsecond);
pub(super) const YEAR_MONTH: DataType = Interval(IntervalUnit::YearMonth);

pub(super) fn is_binary(data_type: &DataType) -> bool {
    matches!(data_type, Binary | BinaryView | LargeBinary)
}

pub(super) fn is_date_or_timestamp(data_type: &DataType) -> bool {
    matches!(data_type, Date32 | Timestamp(..))
}

/// Returns the type of a result that may come from any of `types`, as in `CASE` and `UNION`.
///
/// # Errors
/// If they have none.
pub fn find_common_type<'a>(types: impl IntoIterator<Item = &'a DataType>) -> Result<DataType> {
    fold_types(types, merge_results)
}

/// Returns the type in which values of `types` are compared.
pub(super) fn find_comparison_type<'a>(
    types: impl IntoIterator<Item = &'a DataType>,
) -> Result<DataType> {
    fold_types(types, merge_comparands)
}

type Merge = fn(&DataType, &DataType) -> Option<DataType>;

fn fold_types<'a>(types: impl IntoIterator<Item = &'a DataType>, merge: Merge) -> Result<DataType> {
    types.into_iter().try_fold(Null, |left, right| {
        merge(&left, right)
            .ok_or_else(|| plan_datafusion_err!("the types {left} and {right} have no common type"))
    })
}

fn merge_results(left: &DataType, right: &DataType) -> Option<DataType> {
    let is_printable = |other: &DataType| other.is_numeric() || is_date_or_timestamp(other);
    if left.is_string() && is_printable(right) || right.is_string() && is_printable(left) {
        return Some(Utf8View);
    }
    merge_similar(left, right, merge_results)
}

fn merge_comparands(left: &DataType, right: &DataType) -> Option<DataType> {
    if let Some(digits) = Digits::from_type(left)
        .zip(Digits::from_type(right))
        .map(|(left, right)| left.merge(right))
        && digits.get_precision() > MAX_PRECISION
    {
        return Some(Decimal256(digits.get_precision() as u8, digits.scale as i8));
    }
    merge_similar(left, right, merge_comparands).or_else(|| {
        let is_number =
            |other: &DataType| other.is_numeric() || other.is_string() || *other == Boolean;
        match (left, right) {
            (time, text) | (text, time) if text.is_string() && is_date_or_timestamp(time) => {
                Some(time.clone())
            }
            (Timestamp(..), number) | (number, Timestamp(..)) if number.is_numeric() => {
                Some(Float64)
            }
            (bytes, text) | (text, bytes) if text.is_string() && is_binary(bytes) => Some(Utf8View),
            _ => (is_number(left) && is_number(right)).then_some(Float64),
        }
    })
}

/// Merges two types of the same kind. `merge` applies to the members of collections.
fn merge_similar(left: &DataType, right: &DataType, merge: Merge) -> Option<DataType> {
    let are_both = |is_kind: fn(&DataType) -> bool| is_kind(left) && is_kind(right);
    Some(match (left, right) {
        (Dictionary(_, values), other) | (other, Dictionary(_, values)) => merge(values, other)?,
        _ if left == right => left.clone(),
        (Null, other) | (other, Null) => other.clone(),
        _ if are_both(DataType::is_string) => Utf8View,
        _ if are_both(is_binary) => Binary,
        _ if are_both(DataType::is_numeric) => merge_numbers(left, right),
        (Date32, other @ Timestamp(..)) | (other @ Timestamp(..), Date32) => other.clone(),
        (Timestamp(..), Timestamp(..)) => TIMESTAMP,
        (Duration(_), Duration(_)) => DAY_TIME,
        (Interval(_) | Duration(_), Interval(IntervalUnit::MonthDayNano))
        | (Interval(IntervalUnit::MonthDayNano), Interval(_) | Duration(_)) => {
            Interval(IntervalUnit::MonthDayNano)
        }
        (List(left), List(right)) => create_list_type(merge(left.data_type(), right.data_type())?),
        (Map(..), Map(..)) => {
            let (left, right) = (get_map_types(left).ok()?, get_map_types(right).ok()?);
            create_map_type(merge(&left.0, &right.0)?, merge(&left.1, &right.1)?)
        }
        (Struct(left), Struct(right)) if left.len() == right.len() => {
            let fields = left.iter().zip(right).map(|(left, right)| {
                Some(Field::new(
                    left.name(),
                    merge(left.data_type(), right.data_type())?,
                    true,
                ))
            });
            Struct(fields.collect::<Option<_>>()?)
        }
        _ => return None,
    })
}

/// The order is tinyint, smallint, int, bigint, decimal, float and double.
pub(super) fn merge_numbers(left: &DataType, right: &DataType) -> DataType {
    match (Digits::from_type(left), Digits::from_type(right)) {
        _ if left.is_signed_integer() && right.is_signed_integer() => {
            std::cmp::max_by_key(left, right, |integer| integer.primitive_width()).clone()
        }
        _ if left.is_integer() && right.is_integer() => Int64,
        (Some(left), Some(right)) => left.merge(right).to_type(0),
        (Some(_), None) if *right == Float32 => Float32,
        (None, Some(_)) if *left == Float32 => Float32,
        _ if *left == Float32 && *right == Float32 => Float32,
        _ => Float64,
    }
}
