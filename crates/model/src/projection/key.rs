//! One projected key under one filter: finds the matching values, and converts between values and
//! text.

use std::ops::{Bound, Range, RangeBounds};
use std::sync::Arc;

use chrono::NaiveDateTime;

use super::definition::KeyDefinition;
use super::sequence::{Index, Sequence, ValueList, partition_point};
use super::template::LocationTemplate;
use crate::{
    DEFAULT_PARTITION, Domain, Field, HiveType, Interval, Result, TimestampPrecision, Value,
    format_partition_value,
};

/// An unordered sequence of up to this length is filtered eagerly, which makes counts exact. A
/// longer one is filtered during iteration.
const SCAN_LIMIT: Index = 50_000;

#[derive(Clone, Debug)]
pub(super) struct ProjectedKey {
    pub(super) field: Field,
    pub(super) sequence: Sequence,
    domain: Domain,
    /// Ascending, and covering every matching index.
    candidates: Vec<Range<Index>>,
}

impl ProjectedKey {
    pub(super) fn new(
        definition: &KeyDefinition,
        now: NaiveDateTime,
        domain: Option<&Domain>,
        template: &LocationTemplate,
    ) -> Result<Self> {
        let mut key = Self {
            field: definition.field.clone(),
            sequence: definition.build_sequence(now)?,
            domain: domain.cloned().unwrap_or_else(Domain::all),
            candidates: Vec::new(),
        };
        if let (Sequence::Injected(_), Some(points)) =
            (&key.sequence, key.domain.get_discrete_values())
        {
            let values = points
                .into_iter()
                .map(Some)
                .chain(key.domain.is_nullable().then_some(None));
            let texts: Vec<_> = values.filter_map(|value| key.format_value(value)).collect();
            for text in &texts {
                template.check_value(&key.field.name, text)?;
            }
            key.sequence = Sequence::Injected(Some(Arc::new(ValueList::new(texts))));
        }
        key.candidates = merge_ranges(key.find_candidates());
        Ok(key)
    }

    /// Parses `text`, the key's part of a directory name.
    pub(super) fn parse_value(&self, text: &str) -> Option<Value> {
        match (&self.sequence, &self.field.hive_type) {
            (Sequence::Dates(dates), HiveType::Date) => Some(Value::Date(
                dates.pattern.parse(text)?.date().to_epoch_days(),
            )),
            (Sequence::Dates(dates), HiveType::Timestamp(_) | HiveType::TimestampTz) => Some(
                Value::from_time(dates.pattern.parse(text)?, TimestampPrecision::Micros),
            ),
            (_, hive_type) => Value::from_partition_text(text, hive_type),
        }
    }

    /// Formats `value` for a directory name, if some range could cover it and it parses back
    /// unchanged.
    pub(super) fn format_value(&self, value: Option<&Value>) -> Option<String> {
        let Some(value) = value else {
            return Some(DEFAULT_PARTITION.into());
        };
        let plain = format_partition_value(Some(value), &self.field.hive_type);
        let reads_back = |text: &String| self.parse_value(text).as_ref() == Some(value);
        Some(match &self.sequence {
            Sequence::Integers(integers) => {
                integers.format(plain.trim_end().parse::<i64>().ok()?.into())
            }
            Sequence::Dates(dates) => {
                let time = value
                    .to_time()
                    .or_else(|| dates.pattern.parse(plain.trim_end()))?;
                dates.pattern.format(time)
            }
            Sequence::Enum(list) if self.sequence.find_index(&plain).is_none() => list
                .texts
                .iter()
                .find(|text| reads_back(text))
                .cloned()
                .unwrap_or(plain),
            _ => plain,
        })
        .filter(reads_back)
    }

    /// Returns an upper bound on the number of matching values.
    pub(super) fn count_candidates(&self) -> Index {
        self.candidates
            .iter()
            .map(|range| range.end - range.start)
            .sum()
    }

    /// Returns the first matching index from `start` on, and its text.
    pub(super) fn find_next_match(&self, start: Index) -> Option<(Index, String)> {
        self.get_candidates_from(start)
            .iter()
            .flat_map(|range| range.start.max(start)..range.end)
            .map(|index| (index, self.sequence.get_text(index)))
            // Steps of 30 days can fall twice in one month, whose directory must be read once.
            .find(|(index, text)| {
                self.matches_filter(text) && self.sequence.find_index(text) == Some(*index)
            })
    }

    /// Whether the projection covers `text`.
    pub(super) fn is_in_range(&self, text: &str) -> bool {
        match self.sequence {
            Sequence::Injected(None) => {
                self.format_value(self.parse_value(text).as_ref())
                    .as_deref()
                    == Some(text)
            }
            _ => self.sequence.find_index(text).is_some(),
        }
    }

    /// Whether the filter allows the value of `text`.
    pub(super) fn matches_filter(&self, text: &str) -> bool {
        self.domain.contains(self.parse_value(text).as_ref())
    }

    /// Whether `text` is a value of this kind of projection, in range or not.
    pub(super) fn is_well_formed(&self, text: &str) -> bool {
        text == DEFAULT_PARTITION
            || match &self.sequence {
                Sequence::Integers(_) => text.parse::<i64>().is_ok(),
                Sequence::Dates(dates) => dates.pattern.parse(text).is_some(),
                _ => self.is_in_range(text) || self.parse_value(text).is_some(),
            }
    }

    /// Whether `text`, which has a `/`, may be one value and not a value with a subdirectory.
    pub(super) fn spans_directories(&self, text: &str) -> bool {
        matches!(self.sequence, Sequence::Dates(_)) || self.sequence.find_index(text).is_some()
    }

    /// Whether a matching text may start with `prefix`, which ends in `/`.
    pub(super) fn may_start_with(&self, prefix: &str) -> bool {
        let (sequence, len) = (&self.sequence, self.sequence.len());
        match sequence {
            Sequence::Enum(list) | Sequence::Injected(Some(list)) => list
                .texts
                .iter()
                .any(|text| text.starts_with(prefix) && self.matches_filter(text)),
            Sequence::Dates(dates) if dates.pattern.is_lexicographically_ordered() => {
                let start =
                    partition_point(0..len, |index| sequence.get_text(index).as_str() < prefix);
                let first = self.get_candidates_from(start).first();
                first.is_some_and(|range| {
                    sequence
                        .get_text(range.start.max(start))
                        .starts_with(prefix)
                })
            }
            Sequence::Dates(_) => {
                prefix.matches('/').count() <= sequence.get_text(0).matches('/').count()
            }
            Sequence::Integers(_) | Sequence::Injected(None) => false,
        }
    }

    fn get_candidates_from(&self, start: Index) -> &[Range<Index>] {
        &self.candidates[self.candidates.partition_point(|range| range.end <= start)..]
    }

    fn find_candidates(&self) -> Vec<Range<Index>> {
        let all = 0..self.sequence.len();
        if self.domain == Domain::all() {
            return vec![all];
        }
        let runs = self.find_monotonic_runs();
        let search = |interval: &Interval| -> Option<Vec<_>> {
            if let Some(text) = self.get_single_text(interval) {
                return Some(
                    self.sequence
                        .find_index(text)
                        .map(|at| at..at + 1)
                        .into_iter()
                        .collect(),
                );
            }
            let runs = runs.as_ref()?.iter();
            Some(
                runs.map(|(run, ascending)| self.search_run(run.clone(), *ascending, interval))
                    .collect(),
            )
        };
        // Only a list can hold the default partition.
        let computed = matches!(self.sequence, Sequence::Integers(_) | Sequence::Dates(_));
        let searchable = !self.domain.is_nullable() || runs.is_some();
        let found = self.domain.intervals().iter().map(search);
        match (computed && searchable)
            .then(|| found.collect::<Option<Vec<_>>>())
            .flatten()
        {
            Some(ranges) => ranges.concat(),
            None if computed && all.end > SCAN_LIMIT => vec![all],
            None => all
                .filter(|&index| self.matches_filter(&self.sequence.get_text(index)))
                .map(|index| index..index + 1)
                .collect(),
        }
    }

    /// The one text whose value is in `interval`, if no other can be truncated or padded to it.
    fn get_single_text<'a>(&self, interval: &'a Interval) -> Option<&'a str> {
        let (Bound::Included(Value::String(low)), Bound::Included(Value::String(high))) = interval
        else {
            return None;
        };
        let is_exact = match self.field.hive_type {
            HiveType::Varchar(length) => low.len() < length as usize,
            ref other => *other == HiveType::String,
        };
        (is_exact && low == high).then_some(low)
    }

    /// Returns ranges that cover the sequence, each non-decreasing (true) or non-increasing
    /// (false).
    fn find_monotonic_runs(&self) -> Option<Vec<(Range<Index>, bool)>> {
        use HiveType::{BigInt, Date, Int, SmallInt, Timestamp, TimestampTz, TinyInt};
        let hive_type = &self.field.hive_type;
        let ascends = match (&self.sequence, hive_type) {
            (Sequence::Integers(integers), _) if hive_type.is_text() => {
                return Some(integers.find_text_runs());
            }
            (Sequence::Integers(_), TinyInt | SmallInt | Int | BigInt) => true,
            (Sequence::Dates(dates), Date | Timestamp(_) | TimestampTz) => {
                dates.pattern.is_complete()
            }
            (Sequence::Dates(dates), _) => {
                hive_type.is_text() && dates.pattern.is_lexicographically_ordered()
            }
            _ => false,
        };
        ascends.then(|| vec![(0..self.sequence.len(), true)])
    }

    fn search_run(
        &self,
        run: Range<Index>,
        ascending: bool,
        (low, high): &Interval,
    ) -> Range<Index> {
        let (from_low, to_high) = (
            (low.as_ref(), Bound::Unbounded),
            (Bound::Unbounded, high.as_ref()),
        );
        let (entry, exit) = if ascending {
            (from_low, to_high)
        } else {
            (to_high, from_low)
        };
        let within = |index, side: (Bound<&Value>, Bound<&Value>)| {
            self.parse_value(&self.sequence.get_text(index))
                .is_some_and(|value| side.contains(&value))
        };
        let start = partition_point(run.clone(), |index| !within(index, entry));
        start..partition_point(start..run.end, |index| within(index, exit))
    }
}

fn merge_ranges(mut ranges: Vec<Range<Index>>) -> Vec<Range<Index>> {
    ranges.retain(|range| !range.is_empty());
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let touches = next.start <= last.end;
        if touches {
            last.end = last.end.max(next.end);
        }
        touches
    });
    ranges
}
