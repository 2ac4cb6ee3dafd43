//! Turns the values that a filter allows for the key column into ranges of row keys.
//!
//! The ranges hold every key that reads as an allowed value, and may hold others. A type gets no
//! ranges if its values have several text forms, as `7`, `07` and `+7` do for an `int` in text.

use std::ops::Bound::{self, Excluded, Included, Unbounded};

use datafusion_hive_formats::CellEncoding;
use datafusion_hive_model::{Domain, HiveType, Interval, Value};

use crate::key_range::{KeyRange, get_next_key, get_prefix_end};

/// How the order of a key column's values follows from the bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum KeyOrder {
    Text,
    Bytes,
    /// Big-endian two's complement, of this many bytes.
    Integer(usize),
}

impl KeyOrder {
    /// `escaped` says whether the table has an escape character.
    pub(crate) fn from_type(
        hive_type: &HiveType,
        encoding: CellEncoding,
        escaped: bool,
    ) -> Option<Self> {
        match (hive_type, encoding) {
            (HiveType::String, _) if !escaped => Some(Self::Text),
            (HiveType::Binary, CellEncoding::Binary) => Some(Self::Bytes),
            (HiveType::TinyInt, CellEncoding::Binary) => Some(Self::Integer(1)),
            (HiveType::SmallInt, CellEncoding::Binary) => Some(Self::Integer(2)),
            (HiveType::Int, CellEncoding::Binary) => Some(Self::Integer(4)),
            (HiveType::BigInt, CellEncoding::Binary) => Some(Self::Integer(8)),
            _ => None,
        }
    }

    fn to_ranges(self, interval: &Interval) -> Option<Vec<KeyRange>> {
        match self {
            Self::Text => {
                let (low, high) = convert_bounds(interval, |value| match value {
                    Value::String(text) => Some(text.as_str()),
                    _ => None,
                })?;
                Some(Vec::from_iter(text_range(low, high)))
            }
            Self::Bytes => {
                let (low, high) = convert_bounds(interval, |value| match value {
                    Value::Binary(bytes) => Some(bytes.as_slice()),
                    _ => None,
                })?;
                Some(Vec::from_iter(byte_range(low, high)))
            }
            Self::Integer(width) => {
                let (low, high) = convert_bounds(interval, |value| match value {
                    Value::Integer(number) => Some(i128::from(*number)),
                    _ => None,
                })?;
                Some(integer_ranges(low, high, width))
            }
        }
    }
}

/// The ranges to scan: ascending and disjoint.
pub(crate) fn compute_key_ranges(
    order: Option<KeyOrder>,
    domain: Option<&Domain>,
) -> Vec<KeyRange> {
    let narrowed = || {
        // Keys that read as NULL, such as those too short for their type, lie anywhere.
        let domain = domain.filter(|domain| !domain.is_nullable())?;
        let mut ranges = Vec::new();
        for interval in domain.intervals() {
            ranges.extend(order?.to_ranges(interval)?);
        }
        Some(KeyRange::union(ranges))
    };
    narrowed().unwrap_or_else(|| vec![KeyRange::default()])
}

fn convert_bounds<'a, T>(
    (low, high): &'a Interval,
    inner: impl Fn(&'a Value) -> Option<T>,
) -> Option<(Bound<T>, Bound<T>)> {
    let convert = |bound: &'a Bound<Value>| match bound {
        Included(value) => inner(value).map(Included),
        Excluded(value) => inner(value).map(Excluded),
        Unbounded => Some(Unbounded),
    };
    convert(low).zip(convert(high))
}

fn byte_range(low: Bound<&[u8]>, high: Bound<&[u8]>) -> Option<KeyRange> {
    let start = match low {
        Included(key) => key.into(),
        Excluded(key) => get_next_key(key)?,
        Unbounded => Vec::new(),
    };
    let end = match high {
        Included(key) => get_next_key(key),
        Excluded(key) => Some(key.into()),
        Unbounded => None,
    };
    Some(KeyRange { start, end })
}

/// Bytes that are not UTF-8 read as U+FFFD, which moves them among the other characters beyond
/// ASCII. So a bound is exact only as far as both bounds agree, and from there while it is ASCII.
fn text_range(low: Bound<&str>, high: Bound<&str>) -> Option<KeyRange> {
    let shared = match (low, high) {
        (Included(low) | Excluded(low), Included(high) | Excluded(high)) => {
            let pairs = low.chars().zip(high.chars());
            let same = pairs.take_while(|&(a, b)| a == b && a != char::REPLACEMENT_CHARACTER);
            same.map(|(a, _)| a.len_utf8()).sum()
        }
        _ => 0,
    };
    let (low, high) = (low.map(str::as_bytes), high.map(str::as_bytes));
    let exact_part = |bound: Bound<&[u8]>| match bound {
        Included(text) | Excluded(text) => {
            let ascii = text[shared..].iter().position(|byte| !byte.is_ascii())?;
            Some(text[..shared + ascii].to_vec())
        }
        Unbounded => None,
    };
    let mut range = byte_range(low, high)?;
    if let Some(prefix) = exact_part(low) {
        range.start = [&prefix[..], &[0x80]].concat();
    }
    if let Some(prefix) = exact_part(high) {
        range.end = get_prefix_end(&prefix);
    }
    Some(range)
}

/// Negative numbers sort above the others, and a longer key reads as its first `width` bytes.
fn integer_ranges(low: Bound<i128>, high: Bound<i128>, width: usize) -> Vec<KeyRange> {
    let limit = 1 << (8 * width - 1);
    let low = match low {
        Included(number) => number,
        Excluded(number) => number + 1,
        Unbounded => -limit,
    };
    let high = match high {
        Included(number) => number,
        Excluded(number) => number - 1,
        Unbounded => limit,
    };
    let key = |number: i128| number.to_be_bytes()[size_of::<i128>() - width..].to_vec();
    [(0, limit - 1), (-limit, -1)]
        .into_iter()
        .map(|(min, max)| (low.max(min), high.min(max)))
        .filter(|(low, high)| low <= high)
        .map(|(low, high)| KeyRange {
            start: key(low),
            end: get_prefix_end(&key(high)),
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::{collection, sample};

    use super::*;

    fn arbitrary_domain(
        value: impl Strategy<Value = Value> + 'static,
    ) -> impl Strategy<Value = Domain> {
        let value = value.boxed();
        let bound = prop_oneof![
            1 => Just(Unbounded),
            3 => value.clone().prop_map(Included),
            3 => value.clone().prop_map(Excluded)
        ];
        let point = value.prop_map(|value| (Included(value.clone()), Included(value)));
        let interval = prop_oneof![(bound.clone(), bound), point];
        collection::vec(interval, 0..3).prop_map(|intervals| Domain::new(intervals, false))
    }

    /// Every key of up to three of the bytes at which order or UTF-8 changes.
    fn generate_keys() -> Vec<Vec<u8>> {
        let bytes = [0, 1, b'a', 0x7f, 0x80, 0xa9, 0xc3, 0xef, 0xfe, 0xff];
        let longer = |key: &Vec<u8>| bytes.map(|byte| [key, &[byte][..]].concat());
        let mut keys = vec![Vec::new()];
        for _ in 0..3 {
            keys = keys.iter().flat_map(longer).chain([Vec::new()]).collect();
        }
        keys
    }

    fn check_ranges(order: KeyOrder, domain: &Domain, read: impl Fn(&[u8]) -> Option<Value>) {
        let ranges = compute_key_ranges(Some(order), Some(domain));
        for key in generate_keys() {
            let count = ranges.iter().filter(|range| range.contains(&key)).count();
            let min_count = usize::from(domain.contains(read(&key).as_ref()));
            assert!((min_count..=1).contains(&count), "{key:?} in {ranges:?}");
        }
    }

    proptest! {
        #[test]
        fn text_ranges_hold_each_matching_key_once(
            domain in arbitrary_domain("[\0a\u{7f}é\u{fffd}😀]{0,3}".prop_map(Value::String))
        ) {
            let read = |key: &[u8]| Some(Value::String(String::from_utf8_lossy(key).into()));
            check_ranges(KeyOrder::Text, &domain, read);
        }

        #[test]
        fn byte_ranges_hold_each_matching_key_once(
            domain in arbitrary_domain(sample::select(generate_keys()).prop_map(Value::Binary))
        ) {
            check_ranges(KeyOrder::Bytes, &domain, |key| Some(Value::Binary(key.into())));
        }

        #[test]
        fn integer_ranges_hold_each_matching_key_once(
            domain in arbitrary_domain(
                sample::select(vec![i64::MIN, -32769, -32768, -2, -1, 0, 1, 255, 32767, i64::MAX])
                    .prop_map(Value::Integer)
            )
        ) {
            check_ranges(KeyOrder::Integer(2), &domain, |key| {
                Some(Value::Integer(i16::from_be_bytes(*key.first_chunk()?).into()))
            });
        }
    }
}
