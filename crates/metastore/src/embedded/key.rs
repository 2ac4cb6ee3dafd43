//! The index key of a partition, whose bytes sort as its typed values do.
//!
//! A key has one component for each value parsed as its type, then one for each value as stored:
//! `7` and `007` are the same number but two partitions. No component is a prefix of another, and
//! none starts with 0xFF, so a prefix followed by 0xFF sorts after every key with that prefix.

use std::ops::Bound;

use datafusion_hive_model::{Domain, HiveType, Value};

const NULL: u8 = 1;
const NUMBER: u8 = 2;
const TEXT: u8 = 3;
/// A value of a type that the index does not order. Every search returns it, and the caller filters
/// it.
const OPAQUE: u8 = 4;
/// Sorts after every component.
pub(super) const END: u8 = 0xFF;

/// The key of the partition with `values`. A type that did not parse is `None`.
pub(super) fn encode_key(types: &[Option<HiveType>], values: &[String]) -> Vec<u8> {
    let mut key = Vec::with_capacity(48 * values.len());
    for (hive_type, text) in types.iter().zip(values) {
        match hive_type
            .as_ref()
            .map(|hive_type| Value::from_hive_partition_text(text, hive_type))
        {
            Some(Some(value)) => push_value(&mut key, &value),
            Some(None) => key.push(NULL),
            None => key.push(OPAQUE),
        }
    }
    values.iter().for_each(|text| push_text(&mut key, text));
    key
}

/// The stored values in a key of `count` typed components.
pub(super) fn decode_key(key: &[u8], count: usize) -> Option<Vec<String>> {
    let texts = split_components(key).skip(count).map(|component| {
        let bytes = component.get(1..component.len() - 1)?;
        String::from_utf8(bytes.iter().map(|byte| byte.wrapping_sub(1)).collect()).ok()
    });
    texts
        .collect::<Option<Vec<_>>>()
        .filter(|values| values.len() == count)
}

fn push_value(key: &mut Vec<u8>, value: &Value) {
    let number = match value {
        Value::Boolean(value) => i128::from(*value),
        Value::Integer(value) => i128::from(*value),
        Value::Date(value) => i128::from(*value),
        Value::Decimal(value) => *value,
        // Whole seconds, as the precision that a query reads with is not known here.
        Value::Timestamp(nanos) => nanos.div_euclid(1_000_000_000),
        Value::String(text) => return push_text(key, text),
        Value::Double(_) | Value::Binary(_) => return key.push(OPAQUE),
    };
    key.push(NUMBER);
    key.extend((number ^ i128::MIN).to_be_bytes());
}

/// UTF-8 has no byte 0xFF, so adding one to each keeps the order and frees zero as a terminator.
fn push_text(key: &mut Vec<u8>, text: &str) {
    key.push(TEXT);
    key.extend(text.bytes().map(|byte| byte + 1));
    key.push(0);
}

fn split_components(mut key: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let length = match *key.first()? {
            NUMBER => 1 + size_of::<i128>(),
            TEXT => 1 + key.iter().position(|byte| *byte == 0)?,
            _ => 1,
        };
        let component;
        (component, key) = key.split_at_checked(length)?;
        Some(component)
    })
}

/// For each partition key, the ascending ranges of components to find: each is half-open.
pub(super) struct KeyRanges(Vec<Vec<(Vec<u8>, Vec<u8>)>>);

impl KeyRanges {
    /// A search with one domain, or none, for each partition key.
    pub(super) fn new<'a>(domains: impl Iterator<Item = Option<&'a Domain>>) -> Self {
        let full_range = || vec![(Vec::new(), vec![END])];
        Self(
            domains
                .map(|domain| domain.map_or_else(full_range, encode_ranges))
                .collect(),
        )
    }

    /// Returns `None` if `key` matches, or else the next greater key that may match.
    pub(super) fn find_seek_key(&self, key: &[u8]) -> Option<Vec<u8>> {
        let mut offset = 0;
        for (component, ranges) in split_components(key).zip(&self.0) {
            let next = ranges.get(ranges.partition_point(|(_, end)| end.as_slice() <= component));
            let start = next.map_or(&[END][..], |(start, _)| start);
            if component < start {
                return Some([&key[..offset], start].concat());
            }
            offset += component.len();
        }
        None
    }
}

fn encode_ranges(domain: &Domain) -> Vec<(Vec<u8>, Vec<u8>)> {
    // `is_upper` distinguishes an upper bound from a lower one.
    let edge = |bound: &Bound<Value>, is_upper: bool| {
        let (value, included) = match bound {
            Bound::Included(value) => (value, true),
            Bound::Excluded(value) => (value, matches!(value, Value::Timestamp(_))),
            Bound::Unbounded => return vec![if is_upper { OPAQUE } else { NUMBER }],
        };
        let mut edge = Vec::new();
        push_value(&mut edge, value);
        if included == is_upper {
            edge.push(END);
        }
        edge
    };
    let null = domain.is_nullable().then(|| (vec![NULL], vec![NUMBER]));
    let values = (domain.intervals().iter())
        .map(|(low, high)| (edge(low, false), edge(high, true)))
        .filter(|(start, end)| start < end && start[0] != OPAQUE);
    null.into_iter()
        .chain(values)
        .chain([(vec![OPAQUE], vec![END])])
        .collect()
}
