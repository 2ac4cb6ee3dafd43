//! The decompressed pages of a column chunk.

use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::CompressionCodec;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use parquet::file::page_index::offset_index::PageLocation;
use parquet::file::serialized_reader::SerializedPageReader;

use super::ParquetBytes;
use crate::codec::{Codec, snappy};

/// A page header has its size as a 32-bit integer.
const MAX_PAGE_SIZE: usize = i32::MAX as usize;
/// LZ4 cannot compress by more than this factor.
const MAX_LZ4_RATIO: usize = 255;
/// What the `parquet` crate writes for no bytes. Hadoop writes no chunk after the size 0.
const EMPTY_LZ4_BLOCK: &[u8] = b"\0\0\0\0\0\0\0\x01\0";

/// The fetched column chunks of one row group.
#[derive(Clone)]
pub(super) struct RowGroupPages {
    pub(super) bytes: Arc<ParquetBytes>,
    pub(super) metadata: Arc<ParquetMetaData>,
    pub(super) index: usize,
    /// By leaf column, if only some pages were fetched.
    pub(super) page_locations: Option<Arc<[Vec<PageLocation>]>>,
}

impl RowGroupPages {
    pub(super) fn get_row_group(&self) -> &RowGroupMetaData {
        self.metadata.row_group(self.index)
    }

    pub(super) fn open_chunk(&self, leaf_index: usize) -> Result<Box<dyn PageReader>> {
        let (group, bytes) = (self.get_row_group(), Arc::clone(&self.bytes));
        let (chunk, row_count) = (group.column(leaf_index), group.num_rows() as usize);
        let locations = self
            .page_locations
            .as_ref()
            .map(|all| all[leaf_index].clone());
        let codec = match chunk.compression_codec() {
            CompressionCodec::SNAPPY => Codec::Snappy,
            CompressionCodec::GZIP => Codec::Gzip,
            CompressionCodec::LZ4 => Codec::Lz4,
            CompressionCodec::LZO => Codec::Lzo,
            _ => {
                return Ok(Box::new(SerializedPageReader::new(
                    bytes, chunk, row_count, locations,
                )?));
            }
        };
        let stored = chunk
            .clone()
            .into_builder()
            .set_compression_codec(CompressionCodec::UNCOMPRESSED);
        Ok(Box::new(DecompressingPageReader {
            reads_ahead: codec == Codec::Snappy && locations.is_none(),
            pages: SerializedPageReader::new(bytes, &stored.build()?, row_count, locations)?,
            following_page: None,
            codec,
            max_size: match codec {
                Codec::Gzip => MAX_PAGE_SIZE,
                _ => usize::try_from(chunk.uncompressed_size())?,
            },
        }))
    }
}

/// Decompresses Snappy and gzip faster than the `parquet` crate, and Hadoop's framing, of which that crate
/// knows only blocks with one chunk.
struct DecompressingPageReader {
    pages: SerializedPageReader<ParquetBytes>,
    codec: Codec,
    max_size: usize,
    /// Whether pages are decompressed in pairs, as they are until one is skipped.
    reads_ahead: bool,
    /// The second page of a pair.
    following_page: Option<Page>,
}

/// Returns the buffer of a compressed page, and the size of the levels at its start, which are not compressed.
fn get_compressed_buffer(page: &mut Page) -> Option<(&mut Bytes, usize)> {
    match page {
        Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. } => Some((buf, 0)),
        Page::DataPageV2 {
            buf,
            def_levels_byte_len,
            rep_levels_byte_len,
            is_compressed,
            ..
        } => is_compressed.then_some((
            buf,
            *def_levels_byte_len as usize + *rep_levels_byte_len as usize,
        )),
    }
}

impl DecompressingPageReader {
    fn decompress_pages(&self, pages: [Option<&mut Page>; 2]) -> Option<()> {
        match pages.map(|page| get_compressed_buffer(page?)) {
            [Some((first, first_start)), Some((second, second_start))]
                if first_start < first.len() && second_start < second.len() =>
            {
                let mut outputs = [
                    first[..first_start].to_vec(),
                    second[..second_start].to_vec(),
                ];
                let inputs = [&first[first_start..], &second[second_start..]];
                snappy::decompress_pair(inputs, &mut outputs, MAX_PAGE_SIZE)?;
                [*first, *second] = outputs.map(Bytes::from);
            }
            buffers => {
                for (buffer, level_size) in buffers.into_iter().flatten() {
                    *buffer = self.decompress(buffer, level_size)?;
                }
            }
        }
        Some(())
    }

    /// The first `level_size` bytes of `page` are not compressed.
    fn decompress(&self, page: &[u8], level_size: usize) -> Option<Bytes> {
        let (levels, stored) = page.split_at_checked(level_size)?;
        let mut output = levels.to_vec();
        if self.codec == Codec::Snappy && !stored.is_empty() {
            return snappy::decompress(stored, &mut output, MAX_PAGE_SIZE).map(|()| output.into());
        }
        if stored == EMPTY_LZ4_BLOCK
            || self
                .codec
                .decompress(stored, self.max_size, &mut output)
                .is_ok()
        {
            return Some(output.into());
        }
        // Old releases of parquet-cpp wrote a bare block under the name LZ4.
        let max_size = self
            .max_size
            .min(stored.len().saturating_mul(MAX_LZ4_RATIO));
        let block =
            (self.codec == Codec::Lz4).then(|| lz4_flex::block::decompress(stored, max_size))?;
        Some([levels, &block.ok()?].concat().into())
    }
}

impl PageReader for DecompressingPageReader {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        if let Some(page) = self.following_page.take() {
            return Ok(Some(page));
        }
        let mut page = self.pages.get_next_page()?;
        let mut following_page = match self.reads_ahead {
            true => self.pages.get_next_page()?,
            false => None,
        };
        self.decompress_pages([page.as_mut(), following_page.as_mut()])
            .ok_or_else(|| {
                ParquetError::General(format!("a page is not valid {:?} data", self.codec))
            })?;
        self.following_page = following_page;
        Ok(page)
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        let Some(page) = &self.following_page else {
            return self.pages.peek_next_page();
        };
        Ok(Some(PageMetadata {
            num_rows: None,
            num_levels: page.is_data_page().then_some(page.num_values() as usize),
            is_dict: page.is_dictionary_page(),
        }))
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.reads_ahead = false;
        match self.following_page.take() {
            Some(_) => Ok(()),
            None => self.pages.skip_next_page(),
        }
    }

    fn at_record_boundary(&mut self) -> Result<bool> {
        Ok(self.following_page.is_none() && self.pages.at_record_boundary()?)
    }
}

impl Iterator for DecompressingPageReader {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
