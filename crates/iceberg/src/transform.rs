//! Partition transforms: applied to values when writing, and to filters when pruning.

use std::ops::Bound;

use chrono::NaiveDate;
use datafusion_hive_model::{Domain, HiveType, Value};
use iceberg::spec::{Datum, Transform};
use iceberg::transform::create_transform_function;

use crate::value::{from_datum, to_datum};

const NANOS_PER_HOUR: i128 = 3_600_000_000_000;

/// The type of the values that `transform` gives.
pub(crate) fn get_result_type(transform: Transform, source: &HiveType) -> HiveType {
    match transform {
        Transform::Identity | Transform::Truncate(_) | Transform::Void => source.clone(),
        Transform::Bucket(_) | Transform::Year | Transform::Month | Transform::Hour => {
            HiveType::Int
        }
        Transform::Day => HiveType::Date,
        Transform::Unknown => HiveType::Binary,
    }
}

/// The partition value of `value`, which is of `source_type`, or `None` if it has none.
///
/// The `iceberg` crate computes it. The match arms exclude the inputs on which that would panic or
/// wrap around.
pub(crate) fn apply(transform: Transform, source_type: &HiveType, value: &Value) -> Option<Value> {
    let input = match (transform, value) {
        (Transform::Identity, _) => return Some(value.clone()),
        (Transform::Bucket(count) | Transform::Truncate(count), _)
            if !(1..=i32::MAX as u32).contains(&count) =>
        {
            return None;
        }
        // The crate truncates binary arrays, but no single binary values.
        (Transform::Truncate(width), Value::Binary(bytes)) => {
            return Some(Value::Binary(
                bytes[..bytes.len().min(width as usize)].into(),
            ));
        }
        (Transform::Truncate(width), &Value::Integer(number)) => {
            number.checked_sub(number.rem_euclid(width.into()))?;
            Datum::long(number)
        }
        // The crate's `day` of a timestamp in the last second of a day before 1970 is one too high.
        (Transform::Year | Transform::Month | Transform::Day, _) => Datum::date(get_day(value)?),
        (Transform::Hour, Value::Timestamp(nanos)) => {
            i32::try_from(nanos.div_euclid(NANOS_PER_HOUR)).ok()?;
            to_datum(value, source_type)?
        }
        _ => to_datum(value, source_type)?,
    };
    let function = create_transform_function(&transform).ok()?;
    let output = function.transform_literal(&input).ok()??;
    from_datum(&output, &get_result_type(transform, source_type))
}

/// The days since 1970 of a date or timestamp, if the calendar covers it.
fn get_day(value: &Value) -> Option<i32> {
    let days = match value {
        &Value::Date(days) => days,
        Value::Timestamp(nanos) => nanos.div_euclid(24 * NANOS_PER_HOUR).try_into().ok()?,
        _ => return None,
    };
    NaiveDate::from_epoch_days(days).map(|_| days)
}

/// The partition values that rows in `domain` can have, or `None` if they can have any.
pub(crate) fn project(
    transform: Transform,
    source_type: &HiveType,
    domain: &Domain,
) -> Option<Domain> {
    let apply = |value: &Value| apply(transform, source_type, value);
    let intervals: Vec<_> = match transform {
        Transform::Identity => return Some(domain.clone()),
        Transform::Void | Transform::Unknown => return None,
        Transform::Bucket(_) => {
            let buckets = domain.get_discrete_values()?.into_iter().map(|point| {
                let bucket = Bound::Included(apply(point)?);
                Some((bucket.clone(), bucket))
            });
            buckets.collect::<Option<_>>()?
        }
        // The others keep order, so a range maps to the range between the images of its ends.
        _ => {
            let image = |bound: &Bound<Value>, inwards| match bound {
                Bound::Included(value) => apply(value),
                Bound::Excluded(value) => apply(&offset_value(value, inwards)),
                Bound::Unbounded => None,
            };
            let bound = |image: Option<Value>| image.map_or(Bound::Unbounded, Bound::Included);
            let interval = |(low, high): &_| {
                let high = image(high, -1).map(|high| widen_for_legacy_writers(transform, high));
                (bound(image(low, 1)), bound(high))
            };
            domain.intervals().iter().map(interval).collect()
        }
    };
    Some(Domain::new(intervals, domain.is_nullable()))
}

/// Iceberg before 0.11 put times before 1970 one partition too late, and those files remain.
fn widen_for_legacy_writers(transform: Transform, high: Value) -> Value {
    match (transform, &high) {
        (Transform::Truncate(_), _) => high,
        (_, Value::Integer(..0) | Value::Date(..0)) => offset_value(&high, 1),
        _ => high,
    }
}

/// The neighbour of `value`, or itself if its type has none.
fn offset_value(value: &Value, by: i32) -> Value {
    match value {
        Value::Integer(number) => Value::Integer(number.saturating_add(by.into())),
        Value::Decimal(digits) => Value::Decimal(digits.saturating_add(by.into())),
        Value::Date(days) => Value::Date(days.saturating_add(by)),
        Value::Timestamp(nanos) => Value::Timestamp(nanos.saturating_add(by.into())),
        _ => value.clone(),
    }
}

/// The text, such as `2024-03`, of the value of a `year`, `month` or `hour` transform.
pub(crate) fn format_ordinal(transform: Transform, value: Option<&Value>) -> Option<String> {
    match (transform, value?) {
        (Transform::Year | Transform::Month | Transform::Hour, &Value::Integer(ordinal)) => {
            let ordinal = iceberg::spec::Literal::int(ordinal as i32);
            let int = iceberg::spec::PrimitiveType::Int.into();
            Some(transform.to_human_string(&int, Some(&ordinal)))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 2017-11-16T22:31:08, the time in the examples of Iceberg's specification.
    const TIME: Value = Value::Timestamp(1_510_871_468_000_000_000);

    #[test]
    fn bucket_hashes_match_specification() {
        let check = |value, type_name: &str, hash: i32| {
            let bucket = apply(
                Transform::Bucket(i32::MAX as u32),
                &type_name.parse().unwrap(),
                &value,
            );
            assert_eq!(bucket, Some(Value::Integer((hash & i32::MAX).into())));
        };
        let uuid = "f79c3e09-677c-4bbd-a479-3f349cb785e7";
        check(Value::String(uuid.into()), "uuid", 1_488_055_340);
        check(Value::Integer(81_068_000_000), "time", -662_762_989);
        check(Value::Integer(34), "int", 2_017_239_379);
        check(Value::Decimal(1420), "decimal(4,2)", -500_754_589);
        check(Value::Date(17_486), "date", -653_330_422);
        check(TIME, "timestamp", -2_047_944_441);
        check(Value::String("iceberg".into()), "string", 1_210_000_089);
        check(Value::Binary(vec![0, 1, 2, 3]), "binary", -188_683_207);
    }

    #[test]
    fn truncation_and_times_round_down() {
        let check = |transform, value, expected| {
            let type_name = match value {
                Value::Integer(_) => "int",
                Value::Decimal(_) => "decimal(38,2)",
                Value::String(_) => "string",
                Value::Date(_) => "date",
                _ => "timestamp",
            };
            assert_eq!(
                apply(transform, &type_name.parse().unwrap(), &value),
                Some(expected)
            );
        };
        let largest = 10_i128.pow(38) - 1;
        check(
            Transform::Truncate(10),
            Value::Decimal(largest),
            Value::Decimal(largest - 9),
        );
        check(
            Transform::Day,
            Value::Timestamp(-86_400_500_000_000),
            Value::Date(-2),
        );
        check(
            Transform::Truncate(10),
            Value::Integer(-1),
            Value::Integer(-10),
        );
        check(
            Transform::Truncate(50),
            Value::Decimal(1065),
            Value::Decimal(1050),
        );
        check(
            Transform::Truncate(2),
            Value::String("été".into()),
            Value::String("ét".into()),
        );
        check(Transform::Year, TIME, Value::Integer(47));
        check(Transform::Month, TIME, Value::Integer(574));
        check(Transform::Day, TIME, Value::Date(17_486));
        check(Transform::Hour, TIME, Value::Integer(419_686));
        check(Transform::Year, Value::Timestamp(-1), Value::Integer(-1));
        check(Transform::Month, Value::Date(-32), Value::Integer(-2));
        check(Transform::Hour, Value::Timestamp(-1), Value::Integer(-1));
    }

    #[test]
    fn range_ending_at_midnight_excludes_next_day() {
        let midnight = |day: i128| Value::Timestamp(day * 24 * NANOS_PER_HOUR);
        let range = (Bound::Included(midnight(3)), Bound::Excluded(midnight(4)));
        let days = project(
            Transform::Day,
            &HiveType::TimestampTz,
            &Domain::new([range], false),
        );
        assert_eq!(days, Some(Domain::from_values([Value::Date(3)])));
    }
}
