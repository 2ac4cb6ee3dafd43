//! The ranges of values that a filter allows for a column.
//!
//! A domain may be wider than its filter but never narrower, so whatever is pruned with one is
//! checked again by the filter itself. Floating-point columns never get a domain, because engines
//! disagree on where NaN sorts.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ops::{Bound, RangeBounds};

use serde::{Deserialize, Serialize};

use crate::{HiveType, TimestampPrecision, Value};

/// A domain for each constrained column, by name. A row must satisfy all of them.
pub type TupleDomain = BTreeMap<String, Domain>;

/// A range of values: its lower bound, then its upper.
pub type Interval = (Bound<Value>, Bound<Value>);

/// A set of values of one type, with or without NULL.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Domain {
    intervals: Vec<Interval>,
    nullable: bool,
}

impl Domain {
    /// The union of `intervals`, and NULL if `nullable`.
    pub fn new(intervals: impl IntoIterator<Item = Interval>, nullable: bool) -> Self {
        let mut sorted: Vec<_> = intervals
            .into_iter()
            .filter(|(low, high)| BoundPosition::from_lower(low) < BoundPosition::from_upper(high))
            .collect();
        sorted.sort_by(|a, b| {
            BoundPosition::from_lower(&a.0)
                .partial_cmp(&BoundPosition::from_lower(&b.0))
                .unwrap_or(Ordering::Equal)
        });
        let mut intervals: Vec<Interval> = Vec::with_capacity(sorted.len());
        for (low, high) in sorted {
            match intervals.last_mut() {
                Some(last)
                    if BoundPosition::from_lower(&low) <= BoundPosition::from_upper(&last.1) =>
                {
                    if BoundPosition::from_upper(&high) > BoundPosition::from_upper(&last.1) {
                        last.1 = high;
                    }
                }
                _ => intervals.push((low, high)),
            }
        }
        Self {
            intervals,
            nullable,
        }
    }

    /// Every value, and NULL.
    pub fn all() -> Self {
        Self::new([(Bound::Unbounded, Bound::Unbounded)], true)
    }

    /// Exactly `values`.
    pub fn from_values(values: impl IntoIterator<Item = Value>) -> Self {
        Self::new(
            values
                .into_iter()
                .map(|value| (Bound::Included(value.clone()), Bound::Included(value))),
            false,
        )
    }

    /// The ranges: ascending, disjoint and not adjacent.
    pub fn intervals(&self) -> &[Interval] {
        &self.intervals
    }

    /// Whether NULL is in the domain.
    pub fn is_nullable(&self) -> bool {
        self.nullable
    }

    /// The values other than NULL, if every range is a single value.
    pub fn get_discrete_values(&self) -> Option<Vec<&Value>> {
        self.intervals
            .iter()
            .map(|interval| match interval {
                (Bound::Included(low), Bound::Included(high)) if low == high => Some(low),
                _ => None,
            })
            .collect()
    }

    /// Whether `value`, with `None` for NULL, is in the domain.
    pub fn contains(&self, value: Option<&Value>) -> bool {
        value.map_or(self.nullable, |value| {
            self.find_ceiling_interval(value)
                .is_some_and(|interval| interval.contains(value))
        })
    }

    /// Whether the stored partition value `text` is in the domain, at any timestamp precision that
    /// a query may read `key_type` with.
    pub fn may_contain_partition_text(&self, text: &str, key_type: &HiveType) -> bool {
        let contains_as =
            |key_type| self.contains(Value::from_partition_text(text, key_type).as_ref());
        let is_timestamp = matches!(key_type, HiveType::Timestamp(_));
        contains_as(key_type)
            || is_timestamp && contains_as(&HiveType::Timestamp(TimestampPrecision::Nanos))
    }

    /// Whether any value from `min` to `max`, both included, may be in the domain.
    pub fn overlaps(&self, min: &Value, max: &Value) -> bool {
        self.find_ceiling_interval(min).is_some_and(|(low, _)| {
            BoundPosition::from_lower(low) < BoundPosition::Finite(max, Side::Above)
        })
    }

    /// The values in either domain.
    #[must_use]
    pub fn union(&self, other: &Self) -> Self {
        Self::new(
            self.intervals.iter().chain(&other.intervals).cloned(),
            self.nullable || other.nullable,
        )
    }

    /// The values in both domains.
    #[must_use]
    pub fn intersect(&self, other: &Self) -> Self {
        self.complement().union(&other.complement()).complement()
    }

    /// The values, NULL among them, that are not in the domain.
    #[must_use]
    pub fn complement(&self) -> Self {
        let flip = |bound: &Bound<Value>| match bound {
            Bound::Included(value) => Some(Bound::Excluded(value.clone())),
            Bound::Excluded(value) => Some(Bound::Included(value.clone())),
            Bound::Unbounded => None,
        };
        let mut gaps = Vec::new();
        let mut start = Some(Bound::Unbounded);
        for (low, high) in &self.intervals {
            gaps.extend(start.zip(flip(low)));
            start = flip(high);
        }
        gaps.extend(start.zip(Some(Bound::Unbounded)));
        Self::new(gaps, !self.nullable)
    }

    /// The first range that does not end below `value`.
    fn find_ceiling_interval(&self, value: &Value) -> Option<&Interval> {
        let below = |(_, high): &Interval| {
            BoundPosition::from_upper(high) <= BoundPosition::Finite(value, Side::Below)
        };
        self.intervals.get(self.intervals.partition_point(below))
    }
}

/// A bound as a position between values, so that lower and upper bounds compare with each other.
#[derive(PartialEq, PartialOrd)]
enum BoundPosition<'a> {
    NegativeInfinity,
    Finite(&'a Value, Side),
    PositiveInfinity,
}

#[derive(PartialEq, PartialOrd)]
enum Side {
    Below,
    Above,
}

impl<'a> BoundPosition<'a> {
    fn from_lower(bound: &'a Bound<Value>) -> Self {
        match bound {
            Bound::Included(value) => Self::Finite(value, Side::Below),
            Bound::Excluded(value) => Self::Finite(value, Side::Above),
            Bound::Unbounded => Self::NegativeInfinity,
        }
    }

    fn from_upper(bound: &'a Bound<Value>) -> Self {
        match bound {
            Bound::Included(value) => Self::Finite(value, Side::Above),
            Bound::Excluded(value) => Self::Finite(value, Side::Below),
            Bound::Unbounded => Self::PositiveInfinity,
        }
    }
}
