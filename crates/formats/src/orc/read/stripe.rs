//! A stripe's streams: where they are, where each row group starts in them, and fetching them.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use datafusion_hive_model::Result;

use super::byte_runs::BooleanRleDecoder;
use super::file::{OrcFile, get_footer_range};
use super::stream::{FetchedStream, Stream, StreamPosition, WINDOW_BYTES};
use crate::calendar::WriterTimeZone;
use crate::orc::codec::CHUNK_HEADER_BYTES;
use crate::orc::create_corrupt_error;
use crate::orc::proto::{
    ColumnEncoding, Encoding, Kind, RowIndex, StreamKind, StripeFooter, StripeInformation,
};
use crate::orc::schema::Column;
use crate::orc::writer_version::WriterVersion;

/// A column's id and a kind of stream.
pub(super) type StreamId = (usize, StreamKind);

/// The id of the struct that holds a whole row.
pub(super) const ROOT: usize = 0;

const DATA_STREAMS: [StreamKind; 5] = [
    StreamKind::Present,
    StreamKind::Data,
    StreamKind::Length,
    StreamKind::DictionaryData,
    StreamKind::Secondary,
];

/// How many numbers follow the byte offset in a stream position.
const RAW: usize = 0;
const RUNS: usize = 1;
const BITS: usize = 2;

/// Byte ranges of streams, in ascending order.
pub(super) struct StreamRanges {
    ids: Vec<StreamId>,
    pub(super) ranges: Vec<Range<u64>>,
}

impl StreamRanges {
    fn new(ranges: BTreeMap<StreamId, Range<u64>>) -> Self {
        let mut ranges = Vec::from_iter(ranges);
        ranges.sort_by_key(|(_, range)| range.start);
        let (ids, ranges) = ranges.into_iter().unzip();
        Self { ids, ranges }
    }
}

pub(super) struct Stripe {
    pub(super) file: Arc<OrcFile>,
    pub(super) row_count: u64,
    footer: StripeFooter,
    locations: HashMap<StreamId, Range<u64>>,
    streams: HashMap<StreamId, FetchedStream>,
}

impl Stripe {
    pub(super) fn new(file: Arc<OrcFile>, info: &StripeInformation, footer: &[u8]) -> Result<Self> {
        let footer: StripeFooter = file.codec.read_message(footer, "stripe footer")?;
        let mut locations = HashMap::with_capacity(footer.streams.len());
        let mut end = info.offset();
        for stream in &footer.streams {
            let start = end;
            end = end.saturating_add(stream.length());
            if let Ok(kind) = StreamKind::try_from(stream.kind.unwrap_or_default()) {
                locations.insert((stream.column() as usize, kind), start..end);
            }
        }
        if end > get_footer_range(info).start {
            return Err(create_corrupt_error(
                "the stream lengths exceed the stripe length",
            ));
        }
        Ok(Self {
            file,
            row_count: info.number_of_rows(),
            footer,
            locations,
            streams: HashMap::new(),
        })
    }

    pub(super) fn writer_version(&self) -> WriterVersion {
        self.file.writer_version
    }

    /// The writer's zone. Before Hive 1.2 it was not recorded, and UTC is assumed.
    pub(super) fn get_time_zone(&self) -> Result<WriterTimeZone> {
        WriterTimeZone::parse(self.footer.writer_timezone())
    }

    pub(super) fn get_encoding(&self, column: usize) -> Result<&ColumnEncoding> {
        let encoding = self.footer.columns.get(column);
        encoding
            .filter(|encoding| Encoding::try_from(encoding.kind.unwrap_or_default()).is_ok())
            .ok_or_else(|| create_corrupt_error("a column has no known encoding"))
    }

    pub(super) fn has_dictionary(&self, column: usize) -> bool {
        let kind = self.footer.columns.get(column).map(ColumnEncoding::kind);
        matches!(kind, Some(Encoding::Dictionary | Encoding::DictionaryV2))
    }

    /// A stream that [`Self::fetch_data`] fetched. One that the stripe lacks is empty.
    pub(super) fn open_stream(&self, column: usize, kind: StreamKind) -> Stream {
        let stored = self.streams.get(&(column, kind)).cloned();
        Stream::new(self.file.codec, stored.unwrap_or_default())
    }

    /// Which values are not NULL, unless the stripe says that none is.
    pub(super) fn open_present_stream(&self, column: usize) -> Option<BooleanRleDecoder> {
        let location = self.locations.get(&(column, StreamKind::Present))?;
        (!location.is_empty())
            .then(|| BooleanRleDecoder::new(self.open_stream(column, StreamKind::Present)))
    }

    pub(super) fn has_stream(&self, id: StreamId) -> bool {
        self.locations.contains_key(&id)
    }

    /// Fetches those of the streams that the stripe has.
    pub(super) fn fetch(
        &self,
        ids: impl Iterator<Item = StreamId>,
    ) -> Result<HashMap<StreamId, Bytes>> {
        let located = ids.filter_map(|id| Some((id, self.locations.get(&id)?.clone())));
        self.fetch_ranges(&StreamRanges::new(located.collect()))
    }

    /// Locates the values of `columns`. Streams with row group positions are narrowed to `groups`.
    pub(super) fn locate_data(
        &mut self,
        columns: &[&Column],
        groups: Range<usize>,
    ) -> StreamRanges {
        // A run that crosses the end of the last row group extends into later chunks.
        let codec = self.file.codec;
        let read_ahead = match codec.is_chunked() {
            true => {
                (2 * WINDOW_BYTES / codec.block_size + 2) * (codec.block_size + CHUNK_HEADER_BYTES)
            }
            false => 2 * WINDOW_BYTES,
        };
        let mut requested = BTreeMap::new();
        let ids = columns.iter().map(|column| column.id).chain([ROOT]);
        for id in ids.flat_map(|column| DATA_STREAMS.map(|kind| (column, kind))) {
            let Some(location) = self.locations.get(&id) else {
                continue;
            };
            let stored = self.streams.entry(id).or_default();
            let offset = |group: usize| stored.positions.get(group).map(|mark| mark.chunk);
            let end = offset(groups.end).map_or(location.end, |end| {
                location.end.min(location.start + end + read_ahead as u64)
            });
            stored.start_offset = offset(groups.start).unwrap_or(0);
            requested.insert(id, end.min(location.start + stored.start_offset)..end);
        }
        StreamRanges::new(requested)
    }

    /// Fetches the streams that [`Self::locate_data`] returned.
    pub(super) fn fetch_data(&mut self, streams: &StreamRanges) -> Result<()> {
        for (id, bytes) in self.fetch_ranges(streams)? {
            self.streams.entry(id).or_default().bytes = bytes;
        }
        Ok(())
    }

    fn fetch_ranges(&self, streams: &StreamRanges) -> Result<HashMap<StreamId, Bytes>> {
        let buffers = self.file.source.fetch(&streams.ranges)?;
        Ok(streams.ids.iter().copied().zip(buffers).collect())
    }

    /// Assigns row group positions to each stream of `columns`, and returns whether they are valid.
    /// Some old writers' positions do not fit their streams, and such a stripe can only be read
    /// from its start.
    pub(super) fn set_positions(
        &mut self,
        columns: &[&Column],
        indexes: &HashMap<usize, RowIndex>,
    ) -> bool {
        let root = self.open_present_stream(ROOT).map(|_| (ROOT, Kind::Struct));
        let columns = columns
            .iter()
            .map(|column| (column.id, column.kind))
            .chain(root);
        let marked = columns.map(|(id, kind)| self.split_positions(id, kind, indexes.get(&id)?));
        let Some(marked) = marked.collect::<Option<Vec<_>>>() else {
            return false;
        };
        for (id, marks) in marked.into_iter().flatten() {
            self.streams.entry(id).or_default().positions = marks;
        }
        true
    }

    /// Splits each row group's positions among the streams of a column.
    fn split_positions(
        &self,
        column: usize,
        kind: Kind,
        index: &RowIndex,
    ) -> Option<Vec<(StreamId, Vec<StreamPosition>)>> {
        use StreamKind::{Data, Length, Present, Secondary};
        let layout: &[_] = match kind {
            Kind::Boolean => &[(Data, BITS)],
            Kind::Float | Kind::Double => &[(Data, RAW)],
            Kind::String | Kind::Varchar | Kind::Char | Kind::Binary
                if !self.has_dictionary(column) =>
            {
                &[(Data, RAW), (Length, RUNS)]
            }
            Kind::Decimal => &[(Data, RAW), (Secondary, RUNS)],
            Kind::Timestamp | Kind::TimestampInstant => &[(Data, RUNS), (Secondary, RUNS)],
            Kind::List | Kind::Map => &[(Length, RUNS)],
            Kind::Struct => &[],
            _ => &[(Data, RUNS)],
        };
        let present = self
            .has_stream((column, Present))
            .then_some(&(Present, BITS));
        let layout: Vec<_> = present.into_iter().chain(layout).collect();
        let mut marked: Vec<_> = layout
            .iter()
            .map(|(kind, _)| ((column, *kind), Vec::new()))
            .collect();
        for group in &index.groups {
            let mut positions = group.positions.iter();
            let mut next = |is_recorded: bool| match is_recorded {
                true => u32::try_from(*positions.next()?).ok().map(u64::from),
                false => Some(0),
            };
            for (&&(_, extra), (_, marks)) in layout.iter().zip(&mut marked) {
                marks.push(StreamPosition {
                    chunk: next(true)?,
                    bytes: next(self.file.codec.is_chunked())?,
                    values: next(extra >= RUNS)?,
                    bits: next(extra >= BITS)?,
                });
            }
            if positions.next().is_some() {
                return None;
            }
        }
        marked.retain(|(id, _)| self.has_stream(*id));
        Some(marked)
    }
}
