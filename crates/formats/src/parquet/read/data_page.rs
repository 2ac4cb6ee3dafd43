//! The data pages of a column chunk, in the plain or a dictionary encoding.

use arrow_array::{ArrayRef, UInt32Array, new_null_array};
use arrow_buffer::NullBuffer;
use bytes::{Buf, Bytes};
use parquet::basic::Encoding;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};

use super::pages::RowGroupPages;
use super::plain::PlainDecoder;
use super::rle::RleDecoder;
use super::values::ColumnValues;
use crate::scatter::scatter_values;

pub(super) struct DataPages {
    pages: Box<dyn PageReader>,
    plain: PlainDecoder,
    pub(super) max_repetition: u32,
    pub(super) max_definition: u32,
    dictionary: Option<ArrayRef>,
}

pub(super) struct DataPage {
    pub(super) level_count: usize,
    /// Each is `None` if its levels are all 0.
    pub(super) repetitions: Option<RleDecoder>,
    pub(super) definitions: Option<RleDecoder>,
    pub(super) values: PageValues,
}

pub(super) enum PageValues {
    Plain(Bytes, PlainDecoder),
    Keys(RleDecoder, ArrayRef),
}

pub(super) fn create_page_error() -> ParquetError {
    ParquetError::General("a page has invalid levels or dictionary keys".into())
}

pub(super) fn create_end_error() -> ParquetError {
    ParquetError::General("a column chunk has fewer rows than its row group".into())
}

impl DataPages {
    /// Returns `None` if the chunk has another encoding, or cannot be decoded as `data_type`.
    pub(super) fn open(
        pages: &RowGroupPages,
        leaf_index: usize,
        data_type: &arrow_schema::DataType,
    ) -> Result<Option<Self>> {
        use Encoding::{
            BYTE_STREAM_SPLIT, DELTA_BINARY_PACKED, DELTA_BYTE_ARRAY, DELTA_LENGTH_BYTE_ARRAY,
        };
        let chunk = pages.get_row_group().column(leaf_index);
        let has_other_encoding = chunk.encodings().any(|encoding| {
            matches!(
                encoding,
                BYTE_STREAM_SPLIT
                    | DELTA_BINARY_PACKED
                    | DELTA_BYTE_ARRAY
                    | DELTA_LENGTH_BYTE_ARRAY
            )
        });
        let descriptor = chunk.column_descr();
        let Some(plain) = PlainDecoder::new(descriptor, data_type).filter(|_| !has_other_encoding)
        else {
            return Ok(None);
        };
        Ok(Some(Self {
            pages: pages.open_chunk(leaf_index)?,
            plain,
            max_repetition: descriptor.max_rep_level().try_into()?,
            max_definition: descriptor.max_def_level().try_into()?,
            dictionary: None,
        }))
    }

    /// Returns the header of the next data page. It has no level count if it is from an offset index.
    pub(super) fn peek_page(&mut self) -> Result<Option<PageMetadata>> {
        let header = self.pages.peek_next_page()?;
        if !header.as_ref().is_some_and(|header| header.is_dict) {
            return Ok(header);
        }
        match self.pages.get_next_page()? {
            Some(Page::DictionaryPage {
                mut buf,
                num_values,
                ..
            }) if self.dictionary.is_none() => {
                self.dictionary = Some(self.plain.read(&mut buf, num_values as usize, None)?);
                self.peek_page()
            }
            _ => Err(ParquetError::General(
                "a column chunk has a misplaced dictionary page".into(),
            )),
        }
    }

    /// Skips the page that was peeked, without decompressing it.
    pub(super) fn skip_page(&mut self) -> Result<()> {
        self.pages.skip_next_page()
    }

    /// Returns the page that was peeked, or `None` if it has another encoding.
    pub(super) fn read_page(&mut self) -> Result<Option<DataPage>> {
        let page = self.pages.get_next_page()?.ok_or_else(create_end_error)?;
        let has_rle_levels = match page {
            Page::DataPage {
                rep_level_encoding,
                def_level_encoding,
                ..
            } => {
                (self.max_repetition == 0 || rep_level_encoding == Encoding::RLE)
                    && (self.max_definition == 0 || def_level_encoding == Encoding::RLE)
            }
            _ => page.is_data_page(),
        };
        let is_supported = matches!(
            page.encoding(),
            Encoding::PLAIN | Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY
        );
        (has_rle_levels && is_supported)
            .then(|| self.parse_page(&page).ok_or_else(create_page_error))
            .transpose()
    }

    fn parse_page(&self, page: &Page) -> Option<DataPage> {
        let mut data = page.buffer().clone();
        let sizes = match *page {
            Page::DataPageV2 {
                rep_levels_byte_len,
                def_levels_byte_len,
                ..
            } => [Some(rep_levels_byte_len), Some(def_levels_byte_len)],
            _ => [None, None],
        };
        let mut split_levels = |size: Option<u32>, max_level: u32| {
            let size = match size {
                Some(size) => size,
                None if max_level == 0 => 0,
                None => data.try_get_u32_le().ok()?,
            } as usize;
            let levels = (size <= data.len()).then(|| data.split_to(size))?;
            let create_decoder = |bit_index| RleDecoder::new(levels, bit_index as usize + 1);
            Some(max_level.checked_ilog2().and_then(create_decoder))
        };
        Some(DataPage {
            level_count: page.num_values() as usize,
            repetitions: split_levels(sizes[0], self.max_repetition)?,
            definitions: split_levels(sizes[1], self.max_definition)?,
            values: match page.encoding() {
                Encoding::PLAIN => PageValues::Plain(data, self.plain.clone()),
                _ => {
                    // A page of NULLs may lack even the width.
                    let bit_width = data.try_get_u8().unwrap_or(0);
                    let keys = RleDecoder::new(data, bit_width.into())?;
                    PageValues::Keys(keys, self.dictionary.clone()?)
                }
            },
        })
    }
}

impl PageValues {
    pub(super) fn skip(&mut self, value_count: usize) -> Result<()> {
        match self {
            Self::Plain(data, plain) => plain.skip(data, value_count).map(drop),
            Self::Keys(keys, _) => keys.skip(value_count).ok_or_else(create_page_error),
        }
    }

    /// Consumes `value_count` values. Returns them, or those at the ascending `indexes`, in the valid rows of `nulls`.
    pub(super) fn read(
        &mut self,
        value_count: usize,
        indexes: Option<&[usize]>,
        nulls: Option<NullBuffer>,
    ) -> Result<ColumnValues> {
        let (keys, dictionary) = match (self, indexes) {
            (Self::Plain(data, plain), None) => {
                return plain
                    .read(data, value_count, nulls)
                    .map(ColumnValues::Plain);
            }
            (Self::Plain(data, plain), Some(indexes)) => {
                let mut gathered = plain.gather(data, value_count, indexes)?;
                let values = plain.read(&mut gathered, indexes.len(), nulls);
                return values.map(ColumnValues::Plain);
            }
            (Self::Keys(keys, dictionary), None) => (keys.read(value_count), dictionary),
            (Self::Keys(keys, dictionary), Some(indexes)) => {
                (keys.gather(value_count, indexes), dictionary)
            }
        };
        let size = dictionary.len() as u32;
        let is_valid = |keys: &Vec<u32>| {
            keys.iter()
                .fold(true, |is_valid, key| is_valid & (*key < size))
        };
        let keys = keys.filter(is_valid).ok_or_else(create_page_error)?;
        if keys.is_empty() {
            let row_count = nulls.map_or(0, |nulls| nulls.len());
            let values = new_null_array(dictionary.data_type(), row_count);
            return Ok(ColumnValues::Plain(values));
        }
        Ok(ColumnValues::Dictionary {
            keys: UInt32Array::new(scatter_values(keys, nulls.as_ref()).into(), nulls),
            dictionary: dictionary.clone(),
        })
    }
}
