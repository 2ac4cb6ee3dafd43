//! Finds the stripes and row groups that may contain matching values.

use std::collections::HashMap;
use std::ops::Range;

use bytes::Bytes;
use datafusion_hive_model::{Domain, Result, Value};

use super::stripe::{ROOT, StreamId, Stripe};
use crate::calendar::{FIRST_GREGORIAN_DAY, WriterTimeZone};
use crate::orc::proto::{BloomFilterIndex, Kind, RowIndex, StreamKind};
use crate::orc::schema::Column;
use crate::orc::writer_version::WriterVersion;
use crate::orc::{bloom, statistics};

/// Longer lists of values pass nearly every bloom filter.
const MAX_PROBES: usize = 1000;

/// The domain of matching values for a top-level column.
pub(super) struct ColumnPredicate<'a> {
    pub(super) column: &'a Column,
    pub(super) domain: &'a Domain,
}

/// Whether rows with these statistics, one for each column of the file, may match `predicates`.
pub(super) fn may_match(
    predicates: &[ColumnPredicate],
    stored: &[Bytes],
    rows: u64,
    origin: WriterVersion,
) -> bool {
    predicates.iter().all(|predicate| {
        let stored = stored.get(predicate.column.id);
        stored.is_none_or(|stored| predicate.may_match(stored, rows, origin, || true))
    })
}

/// Reads a stripe's indexes, and returns the rows that may match `predicates`, as ascending ranges
/// of whole row groups. With `None`, the reader cannot seek to a row group in this stripe.
pub(super) fn select_rows(
    stripe: &mut Stripe,
    columns: &[&Column],
    predicates: &[ColumnPredicate],
) -> Result<Option<Vec<Range<u64>>>> {
    let (codec, rows) = (stripe.file.codec, stripe.row_count);
    let stride = u64::from(stripe.file.footer.row_index_stride());
    let probes: Vec<_> = predicates
        .iter()
        .map(|predicate| predicate.get_bloom_probes(stripe))
        .collect();
    if stride == 0 || rows <= stride && probes.iter().all(Option::is_none) {
        return Ok(None);
    }
    let groups = rows.div_ceil(stride) as usize;

    let indexed = columns
        .iter()
        .copied()
        .chain(predicates.iter().map(|predicate| predicate.column));
    let indexed = indexed
        .map(|column| column.id)
        .chain(stripe.open_present_stream(ROOT).map(|_| ROOT));
    let ids = indexed.map(|column| (column, StreamKind::RowIndex));
    let fetched = stripe.fetch(ids.chain(probes.iter().flatten().map(|(id, _)| *id)))?;
    let (mut indexes, mut blooms) = (HashMap::new(), HashMap::new());
    for ((column, kind), stored) in fetched {
        if kind == StreamKind::RowIndex {
            indexes.insert(
                column,
                codec.read_message::<RowIndex>(&stored, "row index")?,
            );
        } else {
            let index: BloomFilterIndex = codec.read_message(&stored, "bloom filter index")?;
            blooms.insert(column, index.bloom_filter);
        }
    }
    indexes.retain(|_, index| index.groups.len() == groups);
    blooms.retain(|_, filters| filters.len() == groups);
    if indexes.is_empty() {
        return Ok(None);
    }

    let mut origin = stripe.writer_version();
    origin.is_utc |= stripe
        .get_time_zone()
        .is_ok_and(|zone| zone == WriterTimeZone::UTC);
    let mut selected: Vec<Range<u64>> = Vec::new();
    for group in 0..groups {
        let start = group as u64 * stride;
        let end = rows.min(start + stride);
        let may_match = predicates.iter().zip(&probes).all(|(predicate, probes)| {
            let id = predicate.column.id;
            let in_bloom = || {
                blooms
                    .get(&id)
                    .zip(probes.as_ref())
                    .is_none_or(|(filters, (_, hashes))| {
                        hashes
                            .iter()
                            .any(|&hash| bloom::may_contain(&filters[group], hash))
                    })
            };
            indexes.get(&id).is_none_or(|index| {
                predicate.may_match(
                    &index.groups[group].statistics,
                    end - start,
                    origin,
                    in_bloom,
                )
            })
        });
        match selected.last_mut() {
            _ if !may_match => {}
            Some(last) if last.end == start => last.end = end,
            _ => selected.push(start..end),
        }
    }
    Ok((selected.is_empty() || stripe.set_positions(columns, &indexes)).then_some(selected))
}

impl ColumnPredicate<'_> {
    fn may_match(
        &self,
        stored: &[u8],
        rows: u64,
        origin: WriterVersion,
        in_bloom: impl Fn() -> bool,
    ) -> bool {
        let column_statistics =
            statistics::parse_column_statistics(stored, self.column, rows, origin);
        let in_range = match (&column_statistics.min, &column_statistics.max) {
            (Some(min), Some(max)) => self.domain.overlaps(min, max),
            _ => !self.domain.intervals().is_empty(),
        };
        self.domain.is_nullable() && column_statistics.null_count != Some(0)
            || column_statistics.null_count != Some(rows) && in_range && in_bloom()
    }

    /// The column's bloom filter stream and the hashes to look for, if it can rule them out.
    fn get_bloom_probes(&self, stripe: &Stripe) -> Option<(StreamId, Vec<u64>)> {
        let origin = stripe.writer_version();
        // The older stream has strings in the writer's character set, whichever that was.
        let kinds: &[_] = match self.column.kind {
            Kind::String | Kind::Varchar => &[StreamKind::BloomFilterUtf8],
            Kind::Short | Kind::Int | Kind::Long | Kind::Date | Kind::Binary => {
                &[StreamKind::BloomFilterUtf8, StreamKind::BloomFilter]
            }
            _ => return None,
        };
        let id = kinds
            .iter()
            .map(|&kind| (self.column.id, kind))
            .find(|&id| stripe.has_stream(id))?;
        let points = self
            .domain
            .get_discrete_values()
            .filter(|points| points.len() <= MAX_PROBES);
        let points = points.filter(|_| origin.has_reliable_bloom_filters)?;
        let hashes = points.into_iter().map(|point| match point {
            &Value::Integer(value) => Some(bloom::hash_integer(value)),
            &Value::Date(day) if day >= FIRST_GREGORIAN_DAY || !origin.uses_hybrid_calendar => {
                Some(bloom::hash_integer(day.into()))
            }
            Value::String(text) if !text.contains(char::REPLACEMENT_CHARACTER) => {
                Some(bloom::hash_bytes(text.as_bytes()))
            }
            Value::Binary(bytes) => Some(bloom::hash_bytes(bytes)),
            _ => None,
        });
        Some((id, hashes.collect::<Option<_>>()?))
    }
}
