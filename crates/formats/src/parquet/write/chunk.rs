//! Encodes one row group's values of a number or text column that is not nested.
//!
//! The `parquet` crate's writer takes each value through levels, statistics and a dictionary in turn,
//! which was most of an INSERT's time. Here values are only copied as they come, and a page is
//! encoded in a few tight loops once it is full.

use arrow_array::Array;
use arrow_buffer::NullBufferBuilder;
use arrow_schema::DataType;
use bytes::Bytes;
use parquet::basic::{Compression as Codec, Encoding};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::{ColumnChunkMetaData, ColumnIndexBuilder, OffsetIndexBuilder};
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use super::compress::compress_page;
use super::dictionary::{Dictionary, write_hybrid, write_rle_run};
use super::plain::{Bounds, PlainType};
use super::transcode::Transcoder;

const PAGE_ROWS: usize = 16 << 10;
const PAGE_BYTES: usize = 256 << 10;
/// The number of rows that are added between checks of the page size.
const SIZE_CHECK_ROWS: usize = 1024;
/// With fewer rows for each dictionary entry, a page's bounds are found faster among its values.
const MIN_ROWS_PER_ENTRY: usize = 16;

pub(super) struct ChunkWriter {
    kind: PlainType,
    transcoder: Option<Transcoder>,
    descriptor: ColumnDescPtr,
    codec: Codec,
    /// The buffered values of the current page.
    values: Vec<u8>,
    nulls: NullBufferBuilder,
    dictionary: Dictionary,
    /// Whether the remaining pages fall back to the PLAIN encoding.
    is_plain: bool,
    pages: Vec<DataPage>,
    /// The bytes in `pages`.
    compressed_bytes: usize,
}

struct DataPage {
    page: CompressedPage,
    nulls: usize,
    bounds: Option<Bounds>,
}

impl ChunkWriter {
    /// `None` if the column is left to the `parquet` crate's writer.
    pub(super) fn new(
        data_type: &DataType,
        descriptor: ColumnDescPtr,
        codec: Codec,
    ) -> Option<Self> {
        let transcoder = Transcoder::new(data_type, &descriptor);
        let kind = match transcoder {
            Some(_) => PlainType::Int64,
            None => PlainType::from_types(data_type, descriptor.physical_type())?,
        };
        (descriptor.max_def_level() == 1).then(|| Self {
            kind,
            transcoder,
            descriptor,
            codec,
            values: Vec::new(),
            nulls: NullBufferBuilder::new(0),
            dictionary: Dictionary::default(),
            is_plain: false,
            pages: Vec::new(),
            compressed_bytes: 0,
        })
    }

    /// The estimated size that the chunk will have in the file.
    pub(super) fn estimate_size(&self) -> usize {
        self.compressed_bytes + self.values.len() + self.dictionary.plain.len()
    }

    pub(super) fn memory_size(&self) -> usize {
        self.compressed_bytes + self.values.capacity() + self.dictionary.memory_size()
    }

    pub(super) fn write(&mut self, array: &dyn Array) -> Result<()> {
        for first in (0..array.len()).step_by(SIZE_CHECK_ROWS) {
            let part = array.slice(first, SIZE_CHECK_ROWS.min(array.len() - first));
            self.kind.append_values(&part, &mut self.values);
            match part.nulls() {
                Some(nulls) => self.nulls.append_buffer(nulls),
                None => self.nulls.append_n_non_nulls(part.len()),
            }
            if self.nulls.len() + SIZE_CHECK_ROWS > PAGE_ROWS || self.values.len() >= PAGE_BYTES {
                self.end_page()?;
            }
        }
        Ok(())
    }

    fn end_page(&mut self) -> Result<()> {
        let (rows, nulls) = (self.nulls.len(), self.nulls.finish());
        if rows == 0 {
            return Ok(());
        }
        let null_count = nulls.as_ref().map_or(0, |nulls| nulls.null_count());
        let mut body = vec![0; 4];
        match &nulls {
            Some(nulls) => write_hybrid(&Vec::from_iter(nulls.iter().map(u32::from)), 1, &mut body),
            None => write_rle_run(1, rows, 1, &mut body),
        }
        let levels = body.len() as u32 - 4;
        body[..4].copy_from_slice(&levels.to_le_bytes());

        let numbers = (!self.is_plain)
            .then(|| {
                self.dictionary
                    .encode_page(self.kind, &self.values, rows - null_count)
            })
            .flatten();
        // Readers expect no dictionary page after a plain one.
        let numbers = numbers.filter(|_| self.dictionary.len() > 0);
        self.is_plain = numbers.is_none();
        let (encoding, bounds) = match numbers {
            Some(numbers) => {
                let bits = (self.dictionary.len() - 1).max(1).ilog2() + 1;
                body.push(bits as u8);
                write_hybrid(&numbers, bits, &mut body);
                let has_few_entries = self.dictionary.len() < rows / MIN_ROWS_PER_ENTRY;
                let entries =
                    has_few_entries.then(|| self.dictionary.get_distinct_entries(&numbers));
                (
                    Encoding::RLE_DICTIONARY,
                    self.kind
                        .compute_bounds(entries.as_ref().unwrap_or(&self.values)),
                )
            }
            None => {
                match self.transcoder {
                    Some(transcoder) => body.extend(transcoder.convert_values(&self.values)),
                    None => body.extend_from_slice(&self.values),
                }
                (Encoding::PLAIN, self.kind.compute_bounds(&self.values))
            }
        };
        self.values.clear();
        let (size, buf) = (body.len(), compress_page(self.codec, body)?);
        self.compressed_bytes += buf.len();
        let page = Page::DataPage {
            buf,
            num_values: rows as u32,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        self.pages.push(DataPage {
            page: CompressedPage::new(page, size),
            nulls: null_count,
            bounds,
        });
        Ok(())
    }

    /// The chunk's bytes, and its metadata with offsets into them.
    pub(super) fn finish(mut self) -> Result<(Bytes, ColumnCloseResult)> {
        self.end_page()?;
        let kind = self.kind;
        let mut sink = TrackedWrite::new(Vec::with_capacity(
            self.estimate_size() + 32 * self.pages.len(),
        ));
        let mut writer = SerializedPageWriter::new(&mut sink);
        let (mut encodings, mut data_start, mut uncompressed) =
            (vec![Encoding::PLAIN, Encoding::RLE], 0, 0);
        if let entries @ 1.. = self.dictionary.len() {
            let plain = match self.transcoder {
                Some(transcoder) => transcoder.convert_values(&self.dictionary.plain),
                None => self.dictionary.plain,
            };
            let size = plain.len();
            let page = Page::DictionaryPage {
                buf: compress_page(self.codec, plain)?,
                num_values: entries as u32,
                encoding: Encoding::PLAIN,
                is_sorted: false,
            };
            let written = writer.write_page(CompressedPage::new(page, size))?;
            (data_start, uncompressed) = (written.compressed_size, written.uncompressed_size);
            encodings.push(Encoding::RLE_DICTIONARY);
        }

        let (mut index, mut offsets) = (
            ColumnIndexBuilder::new(self.descriptor.physical_type()),
            OffsetIndexBuilder::new(),
        );
        let (mut rows, mut nulls, mut all_bounds) = (0, 0, Vec::new());
        for page in self.pages {
            let written = writer.write_page(page.page)?;
            let is_null = page.nulls == written.num_values as usize;
            offsets.append_offset_and_size(written.offset as i64, written.compressed_size as i32);
            offsets.append_row_count(written.num_values.into());
            match &page.bounds {
                Some((low, high)) => [low, high]
                    .into_iter()
                    .for_each(|bound| kind.append_bound(bound, &mut all_bounds)),
                None if is_null => {}
                None => index.to_invalid(),
            }
            let (low, high) = page
                .bounds
                .and_then(|bounds| match self.transcoder {
                    Some(transcoder) => transcoder.convert_bounds(bounds),
                    None => Some(kind.truncate_bounds(bounds)),
                })
                .unwrap_or_default();
            index.append(is_null, low, high, page.nulls as i64);
            rows += u64::from(written.num_values);
            nulls += page.nulls as u64;
            uncompressed += written.uncompressed_size;
        }

        if let Some(Transcoder::Int96(_)) = self.transcoder {
            index.to_invalid();
        }
        let bounds = kind.compute_bounds(&all_bounds).filter(|_| index.valid());
        let bytes = Bytes::from(sink.into_inner()?);
        let metadata = ColumnChunkMetaData::builder(self.descriptor)
            .set_compression(self.codec)
            .set_encodings(encodings)
            .set_num_values(rows as i64)
            .set_total_compressed_size(bytes.len() as i64)
            .set_total_uncompressed_size(uncompressed as i64)
            .set_dictionary_page_offset((data_start > 0).then_some(0))
            .set_data_page_offset(data_start as i64)
            .set_statistics(match self.transcoder {
                Some(transcoder) => transcoder.create_statistics(bounds, nulls),
                None => kind.create_statistics(bounds, nulls),
            });
        let closed = ColumnCloseResult {
            bytes_written: bytes.len() as u64,
            rows_written: rows,
            metadata: metadata.build()?,
            bloom_filter: None,
            column_index: index.valid().then(|| index.build()).transpose()?,
            offset_index: Some(offsets.build()),
        };
        Ok((bytes, closed))
    }
}
