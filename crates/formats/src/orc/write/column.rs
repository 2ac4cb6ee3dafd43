//! Buffers one column of the current stripe, with those nested in it.

use arrow_array::cast::AsArray;
use arrow_array::types::Int8Type;
use arrow_array::{Array, ArrayRef, BooleanArray, StructArray};
use arrow_buffer::BooleanBuffer;
use arrow_schema::FieldRef;
use arrow_select::filter::filter;
use bytes::Bytes;
use datafusion_hive_model::{Error, Result};

use super::statistics_builder::StatisticsBuilder;
use super::stream::{BooleanRleEncoder, EncodedStream};
use super::values::{ValueEncoder, ValueStatistics, create_type_error};
use crate::orc::bloom;
use crate::orc::codec::Codec;
use crate::orc::proto::{BloomFilterIndex, ColumnEncoding, Kind, RowGroup, RowIndex, StreamKind};
use crate::orc::schema::Column;

/// The `bloomEncoding` that says strings are hashed as UTF-8.
const BLOOM_UTF8: u32 = 1;

pub(super) struct ColumnWriter {
    field: FieldRef,
    kind: Kind,
    present: BooleanRleEncoder,
    values: ValueEncoder,
    children: Vec<ColumnWriter>,
    group_statistics: ValueStatistics,
    stripe_statistics: StatisticsBuilder,
    /// The statistics and the bloom filter of each finished row group, and the bytes they take.
    statistics: Vec<Bytes>,
    bloom_filters: BloomFilterIndex,
    index_size: usize,
}

/// A column of a finished stripe.
pub(super) struct FinishedColumn {
    pub(super) encoding: ColumnEncoding,
    pub(super) indexes: Vec<(StreamKind, Vec<u8>)>,
    pub(super) streams: Vec<(StreamKind, Vec<u8>)>,
    pub(super) statistics: StatisticsBuilder,
}

impl ColumnWriter {
    /// `bloom_columns` are the ids of the columns that get bloom filters.
    pub(super) fn new(column: &Column, codec: Codec, bloom_columns: &[usize]) -> Self {
        let children = column
            .children
            .iter()
            .map(|child| Self::new(child, codec, bloom_columns));
        Self {
            field: column.field.clone(),
            kind: column.kind,
            present: BooleanRleEncoder::new(codec),
            values: ValueEncoder::new(column.kind, codec),
            children: children.collect(),
            group_statistics: ValueStatistics {
                builder: StatisticsBuilder::default(),
                hashes: bloom_columns.contains(&column.id).then(Vec::new),
            },
            stripe_statistics: StatisticsBuilder::default(),
            statistics: Vec::new(),
            bloom_filters: BloomFilterIndex::default(),
            index_size: 0,
        }
    }

    /// Adds rows. A child is given only the rows in which its parent has a value.
    pub(super) fn write(&mut self, array: &dyn Array) -> Result<()> {
        let Some(nulls) = array.logical_nulls().filter(|nulls| nulls.null_count() > 0) else {
            self.present.extend_true(array.len());
            return self.write_values(array);
        };
        self.present.extend(nulls.inner());
        self.group_statistics.builder.has_null = true;
        self.write_values(&filter(array, &nulls.into_inner().into())?)
    }

    fn write_values(&mut self, array: &dyn Array) -> Result<()> {
        if array.is_empty() {
            return Ok(());
        }
        self.group_statistics.builder.value_count += array.len() as u64;
        let mismatch_error = || create_type_error(array);
        let children = match (self.kind, &mut self.values) {
            (Kind::Struct, _) => array
                .as_struct_opt()
                .ok_or_else(mismatch_error)?
                .columns()
                .to_vec(),
            (Kind::Union, ValueEncoder::Bytes(out)) => {
                let (tags, members) =
                    split_union(array.as_struct_opt().ok_or_else(mismatch_error)?)?;
                out.extend(tags.iter().map(|&tag| tag as u8));
                members
            }
            (kind, ValueEncoder::Lengths(out)) => {
                let (offsets, children) = match (kind, array.as_list_opt(), array.as_map_opt()) {
                    (Kind::List, Some(list), _) => {
                        (list.offsets(), std::slice::from_ref(list.values()))
                    }
                    (Kind::Map, _, Some(map)) => (map.offsets(), map.entries().columns()),
                    _ => return Err(mismatch_error()),
                };
                out.extend(offsets.lengths().map(|length| length as i64));
                let (start, end) = (offsets[0] as usize, offsets[array.len()] as usize);
                children
                    .iter()
                    .map(|child| child.slice(start, end - start))
                    .collect()
            }
            (_, values) => {
                return values.write(array, self.field.data_type(), &mut self.group_statistics);
            }
        };
        if children.len() != self.children.len() {
            return Err(mismatch_error());
        }
        self.children
            .iter_mut()
            .zip(children)
            .try_for_each(|(writer, child)| {
                let written = writer.write(&child);
                written
                    .map_err(|error| error.context(format_args!("column {}", writer.field.name())))
            })
    }

    pub(super) fn start_group(&mut self) {
        self.present.start_group();
        self.values.start_group();
        self.children.iter_mut().for_each(Self::start_group);
    }

    /// Ends a row group. `fpp` is the rate of false positives for bloom filters.
    pub(super) fn end_group(&mut self, fpp: f64) {
        let summary = std::mem::take(&mut self.group_statistics.builder);
        let statistics = summary.encode(self.field.data_type());
        self.index_size += size_of_val(&statistics) + statistics.len();
        self.statistics.push(statistics);
        self.stripe_statistics.merge(summary);
        if let Some(hashes) = &mut self.group_statistics.hashes {
            let filter = bloom::build_filter(hashes, fpp);
            self.index_size += size_of_val(&filter) + filter.utf8bitset().len();
            self.bloom_filters.bloom_filter.push(filter);
            hashes.clear();
        }
        self.children
            .iter_mut()
            .for_each(|child| child.end_group(fpp));
    }

    pub(super) fn memory_size(&self) -> usize {
        size_of::<Self>()
            + self.present.memory_size()
            + self.values.memory_size()
            + self.index_size
            + self
                .group_statistics
                .hashes
                .as_ref()
                .map_or(0, |hashes| 8 * hashes.capacity())
            + self.group_statistics.builder.heap_size()
            + self.stripe_statistics.heap_size()
            + self.children.iter().map(Self::memory_size).sum::<usize>()
    }

    /// Appends this column and those nested in it to `out`, in the order of their ids.
    pub(super) fn finish(self, codec: Codec, out: &mut Vec<FinishedColumn>) {
        let (mut streams, mut encoding) = self.values.finish();
        if self.stripe_statistics.has_null {
            streams.insert(0, (StreamKind::Present, self.present.finish()));
        }
        let count = self.statistics.len();
        let groups = self
            .statistics
            .into_iter()
            .enumerate()
            .map(|(group, statistics)| {
                let positions = streams
                    .iter()
                    .flat_map(|(_, EncodedStream { positions, .. })| {
                        let each = positions.len() / count;
                        &positions[group * each..][..each]
                    });
                RowGroup {
                    positions: positions.copied().collect(),
                    statistics,
                }
            });
        let index = RowIndex {
            groups: groups.collect(),
        };
        let mut indexes = vec![(StreamKind::RowIndex, codec.write_message(&index))];
        if self.group_statistics.hashes.is_some() {
            encoding.bloom_encoding = Some(BLOOM_UTF8);
            indexes.push((
                StreamKind::BloomFilterUtf8,
                codec.write_message(&self.bloom_filters),
            ));
        }
        out.push(FinishedColumn {
            encoding,
            indexes,
            streams: streams
                .into_iter()
                .map(|(kind, stream)| (kind, stream.bytes))
                .collect(),
            statistics: self.stripe_statistics,
        });
        self.children
            .into_iter()
            .for_each(|child| child.finish(codec, out));
    }
}

/// The tags of a union, and each member in the rows that carry its tag.
fn split_union(union: &StructArray) -> Result<(&[i8], Vec<ArrayRef>)> {
    let (tags, members) = union
        .columns()
        .split_first()
        .ok_or_else(|| create_type_error(union))?;
    let tags = tags
        .as_primitive_opt::<Int8Type>()
        .ok_or_else(|| create_type_error(union))?;
    if tags
        .iter()
        .any(|tag| tag.is_none_or(|tag| tag as usize >= members.len()))
    {
        return Err(Error::invalid("a union tag is NULL or out of range"));
    }
    let tags = tags.values();
    let members = members.iter().enumerate().map(|(tag, member)| {
        let tagged = BooleanBuffer::collect_bool(tags.len(), |row| tags[row] as usize == tag);
        let values = filter(member, &BooleanArray::from(tagged))?;
        if values.len() - values.null_count() < member.len() - member.null_count() {
            return Err(Error::invalid(
                "a union has a value in a member that the tag does not select",
            ));
        }
        Ok(values)
    });
    Ok((tags, members.collect::<Result<_>>()?))
}
