//! Accumulates the statistics of a column over a row group, a stripe or a file.

use arrow_schema::DataType;
use bytes::Bytes;
use datafusion_hive_model::Value;
use prost::Message;

use crate::orc::proto::{
    BinaryStatistics, BucketStatistics, ColumnStatistics, DateStatistics, DecimalStatistics,
    DoubleStatistics, IntegerStatistics, StringStatistics, TimestampStatistics,
};
use crate::scalar::decimal;
use crate::scalar::print;

/// A longer string is recorded as a shortened bound, as Java's writer does.
const MAX_BOUND_BYTES: usize = 1024;

#[derive(Clone, Default)]
pub(super) struct StatisticsBuilder {
    pub(super) value_count: u64,
    pub(super) has_null: bool,
    range: Option<(Value, Value)>,
    /// The sum of integers, of decimals' digits or of lengths, or the number of `true` values.
    sum: i128,
    has_overflowed: bool,
    pub(super) float_sum: f64,
}

impl StatisticsBuilder {
    pub(super) fn update_bounds(&mut self, min: Value, max: Value) {
        self.range = Some(match self.range.take() {
            Some((low, high)) => (
                if min < low { min } else { low },
                if max > high { max } else { high },
            ),
            None => (min, max),
        });
    }

    /// Extends the bounds to the minimum and maximum of `values`.
    pub(super) fn update_bounds_from<T>(
        &mut self,
        mut values: impl Iterator<Item = T>,
        to_value: impl Fn(T) -> Value,
    ) where
        T: Copy + PartialOrd,
    {
        if let Some(first) = values.next() {
            let (min, max) = values.fold((first, first), |(min, max), value| {
                (
                    if value < min { value } else { min },
                    if value > max { value } else { max },
                )
            });
            self.update_bounds(to_value(min), to_value(max));
        }
    }

    /// Adds to the total. `None` is a sum that overflowed.
    pub(super) fn add_to_sum(&mut self, amount: Option<i128>) {
        match amount.and_then(|amount| self.sum.checked_add(amount)) {
            Some(total) => self.sum = total,
            None => self.has_overflowed = true,
        }
    }

    pub(super) fn range(&self) -> Option<&(Value, Value)> {
        self.range.as_ref()
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.value_count += other.value_count;
        self.has_null |= other.has_null;
        self.float_sum += other.float_sum;
        self.add_to_sum((!other.has_overflowed).then_some(other.sum));
        if let Some((min, max)) = other.range {
            self.update_bounds(min, max);
        }
    }

    pub(super) fn heap_size(&self) -> usize {
        match &self.range {
            Some((Value::String(min), Value::String(max))) => min.capacity() + max.capacity(),
            _ => 0,
        }
    }

    pub(super) fn encode(&self, data_type: &DataType) -> Bytes {
        let mut out = ColumnStatistics {
            number_of_values: Some(self.value_count),
            has_null: Some(self.has_null),
            ..ColumnStatistics::default()
        };
        let total = (!self.has_overflowed).then_some(self.sum);
        let sum = total.and_then(|total| total.try_into().ok());
        match (data_type, &self.range) {
            (DataType::Boolean, _) => {
                let count = vec![self.sum as u64];
                out.bucket_statistics = Some(BucketStatistics { count });
            }
            (DataType::Binary, _) => out.binary_statistics = Some(BinaryStatistics { sum }),
            (_, &Some((Value::Integer(min), Value::Integer(max)))) => {
                let (minimum, maximum) = (Some(min), Some(max));
                out.int_statistics = Some(IntegerStatistics {
                    minimum,
                    maximum,
                    sum,
                });
            }
            // A sum of NaN tells readers that the bounds exclude a NaN.
            (_, &Some((Value::Double(min), Value::Double(max)))) => {
                let (minimum, maximum, sum) = (Some(min), Some(max), Some(self.float_sum));
                out.double_statistics = Some(DoubleStatistics {
                    minimum,
                    maximum,
                    sum,
                });
            }
            (_, &Some((Value::Date(min), Value::Date(max)))) => {
                let (minimum, maximum) = (Some(min), Some(max));
                out.date_statistics = Some(DateStatistics { minimum, maximum });
            }
            (_, &Some((Value::Timestamp(min), Value::Timestamp(max)))) => {
                // The C++ reader misorders a negative minimum that has a fraction, and skips rows.
                let min = if min < 0 {
                    min - min.rem_euclid(1_000_000_000)
                } else {
                    min
                };
                let millis = |nanos: i128| Some(nanos.div_euclid(1_000_000) as i64);
                out.timestamp_statistics = Some(TimestampStatistics {
                    minimum_utc: millis(min),
                    maximum_utc: millis(max),
                    ..TimestampStatistics::default()
                });
            }
            (
                &DataType::Decimal128(_, scale),
                &Some((Value::Decimal(min), Value::Decimal(max))),
            ) => {
                let text = |digits| {
                    let mut text = Vec::new();
                    print::write_decimal(digits, scale as u8, &mut text);
                    String::from_utf8_lossy(&text).into_owned()
                };
                out.decimal_statistics = Some(DecimalStatistics {
                    minimum: Some(text(min)),
                    maximum: Some(text(max)),
                    sum: total
                        .filter(|&total| decimal::fits_precision(total, 38))
                        .map(text),
                });
            }
            (_, Some((Value::String(min), Value::String(max)))) => {
                let (long_min, long_max) =
                    (min.len() > MAX_BOUND_BYTES, max.len() > MAX_BOUND_BYTES);
                out.string_statistics = Some(StringStatistics {
                    minimum: (!long_min).then(|| min.clone()),
                    maximum: (!long_max).then(|| max.clone()),
                    sum,
                    lower_bound: long_min.then(|| truncate_string(min, MAX_BOUND_BYTES).into()),
                    upper_bound: long_max
                        .then(|| compute_upper_bound(truncate_string(max, MAX_BOUND_BYTES)))
                        .flatten(),
                });
            }
            _ => {}
        }
        out.encode_to_vec().into()
    }
}

/// A prefix of `text` that is long enough to detect an oversized value and to derive its bounds.
pub(super) fn to_string_bound(text: &str) -> Value {
    Value::String(truncate_string(text, MAX_BOUND_BYTES + 4).into())
}

fn truncate_string(text: &str, length: usize) -> &str {
    &text[..text.floor_char_boundary(length)]
}

/// A string that is greater than every string that starts with `prefix`.
fn compute_upper_bound(prefix: &str) -> Option<String> {
    prefix.char_indices().rev().find_map(|(position, last)| {
        let next = (last..=char::MAX).nth(1)?;
        Some(format!("{}{next}", &prefix[..position]))
    })
}
