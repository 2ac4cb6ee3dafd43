//! The texts that one key takes, numbered from 0 and never held in memory unless they were listed.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use chrono::{Months, NaiveDateTime, TimeDelta};

use crate::DatePattern;
use crate::date_pattern::DateTimeField;

/// A position in a sequence. A bigint key can have 2^64 values.
pub(super) type Index = u128;

const MILLIS_PER_DAY: i64 = 86_400_000;

#[derive(Clone, Debug)]
pub(super) enum Sequence {
    Enum(Arc<ValueList>),
    Integers(IntegerSequence),
    Dates(DateSequence),
    /// The texts that a filter gave, if it did.
    Injected(Option<Arc<ValueList>>),
}

impl Sequence {
    pub(super) fn len(&self) -> Index {
        match self {
            Self::Enum(list) | Self::Injected(Some(list)) => list.texts.len() as Index,
            Self::Integers(integers) => integers.count_below(i128::from(integers.high) + 1),
            Self::Dates(dates) => dates.len,
            Self::Injected(None) => 0,
        }
    }

    /// The text at `index`, which is below [`Self::len`].
    pub(super) fn get_text(&self, index: Index) -> String {
        match self {
            Self::Enum(list) | Self::Injected(Some(list)) => list.texts[index as usize].clone(),
            Self::Integers(integers) => integers
                .format(i128::from(integers.low) + index as i128 * i128::from(integers.step)),
            Self::Dates(dates) => {
                let time = dates.step.add_to(dates.first, index);
                time.map(|time| dates.pattern.format(time))
                    .unwrap_or_default()
            }
            Self::Injected(None) => String::new(),
        }
    }

    /// The first position of exactly `text`.
    pub(super) fn find_index(&self, text: &str) -> Option<Index> {
        let index = match self {
            Self::Enum(list) | Self::Injected(Some(list)) => {
                return list.positions.get(text).copied();
            }
            Self::Integers(integers) => integers.count_below(text.parse::<i64>().ok()?.into()),
            Self::Dates(dates) => {
                let time = dates.pattern.parse(text)?;
                let before = |index| dates.step.add_to(dates.first, index) < Some(time);
                partition_point(0..dates.len, before)
            }
            Self::Injected(None) => return None,
        };
        (index < self.len() && self.get_text(index) == text).then_some(index)
    }
}

/// Distinct texts, in the order given.
#[derive(Debug)]
pub(super) struct ValueList {
    pub(super) texts: Vec<String>,
    positions: HashMap<String, Index>,
}

impl ValueList {
    pub(super) fn new(mut texts: Vec<String>) -> Self {
        let mut positions = HashMap::new();
        texts.retain(|text| {
            let next = positions.len() as Index;
            *positions.entry(text.clone()).or_insert(next) == next
        });
        Self { texts, positions }
    }
}

#[derive(Clone, Debug)]
pub(super) struct IntegerSequence {
    pub(super) low: i64,
    pub(super) high: i64,
    pub(super) step: i64,
    pub(super) digits: usize,
}

impl IntegerSequence {
    pub(super) fn format(&self, number: i128) -> String {
        format!("{number:00$}", self.digits)
    }

    /// Returns the ranges of numbers with one sign and length, and whether their texts ascend.
    pub(super) fn find_text_runs(&self) -> Vec<(Range<Index>, bool)> {
        let powers = (1..=19).map(|exponent| 10_i128.pow(exponent));
        let negative = powers.clone().rev().map(|power| 1 - power);
        let starts: Vec<_> = negative.chain([0]).chain(powers).collect();
        let run = |pair: &[i128]| {
            (
                self.count_below(pair[0])..self.count_below(pair[1]),
                pair[0] >= 0,
            )
        };
        starts
            .windows(2)
            .map(run)
            .filter(|(run, _)| !run.is_empty())
            .collect()
    }

    fn count_below(&self, limit: i128) -> Index {
        let span = limit.min(i128::from(self.high) + 1) - i128::from(self.low);
        (span.max(0) as Index).div_ceil(self.step as Index)
    }
}

#[derive(Clone, Debug)]
pub(super) struct DateSequence {
    pub(super) pattern: DatePattern,
    first: NaiveDateTime,
    step: Step,
    len: Index,
}

impl DateSequence {
    pub(super) fn new(
        pattern: DatePattern,
        first: NaiveDateTime,
        last: NaiveDateTime,
        step: Step,
    ) -> Self {
        // A step finer than the format would name each directory many times.
        let step = match (pattern.get_finest_field(), step) {
            (Some(DateTimeField::Year), Step::Months(..=12)) => Step::Months(12),
            (Some(DateTimeField::Year), Step::Millis(n)) if n <= 365 * MILLIS_PER_DAY => {
                Step::Months(12)
            }
            (Some(DateTimeField::Month), Step::Millis(n)) if n <= 28 * MILLIS_PER_DAY => {
                Step::Months(1)
            }
            (Some(DateTimeField::Day), Step::Millis(n)) => Step::Millis(n.max(MILLIS_PER_DAY)),
            (Some(DateTimeField::Hour), Step::Millis(n)) => Step::Millis(n.max(3_600_000)),
            (Some(DateTimeField::Minute), Step::Millis(n)) => Step::Millis(n.max(60_000)),
            (Some(DateTimeField::Second), Step::Millis(n)) => Step::Millis(n.max(1000)),
            _ => step,
        };
        let within = |index| step.add_to(first, index).is_some_and(|time| time <= last);
        let len = partition_point(0..1 << 62, within);
        Self {
            pattern,
            first,
            step,
            len,
        }
    }
}

/// A time interval.
#[derive(Clone, Copy, Debug)]
pub(super) enum Step {
    Millis(i64),
    Months(i64),
}

impl Step {
    /// `count` of a unit named case-insensitively, singular or plural.
    pub(super) fn from_unit(count: i64, unit: &str) -> Option<Self> {
        let unit = unit.to_ascii_uppercase();
        let millis = match unit.strip_suffix('S').unwrap_or(&unit) {
            "YEAR" => return count.checked_mul(12).map(Self::Months),
            "MONTH" => return Some(Self::Months(count)),
            "WEEK" => 7 * MILLIS_PER_DAY,
            "DAY" => MILLIS_PER_DAY,
            "HOUR" => 3_600_000,
            "MINUTE" => 60_000,
            "SECOND" => 1000,
            "MILLI" | "MILLISECOND" => 1,
            _ => return None,
        };
        count.checked_mul(millis).map(Self::Millis)
    }

    /// The time that lies `steps` of these after `start`.
    pub(super) fn add_to(self, start: NaiveDateTime, steps: Index) -> Option<NaiveDateTime> {
        let (Self::Millis(length) | Self::Months(length)) = self;
        let total = length.checked_mul(steps.try_into().ok()?)?;
        if let Self::Millis(_) = self {
            return start.checked_add_signed(TimeDelta::try_milliseconds(total)?);
        }
        let months = Months::new(total.unsigned_abs().try_into().ok()?);
        if total < 0 {
            start.checked_sub_months(months)
        } else {
            start.checked_add_months(months)
        }
    }
}

/// The first index for which `before` is false, given that it stays false from there on.
pub(super) fn partition_point(mut range: Range<Index>, before: impl Fn(Index) -> bool) -> Index {
    while !range.is_empty() {
        let middle = range.start.midpoint(range.end);
        if before(middle) {
            range.start = middle + 1;
        } else {
            range.end = middle;
        }
    }
    range.start
}
