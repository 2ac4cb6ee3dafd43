//! Reads a SequenceFile that is plain, compressed by record or compressed by block.

use datafusion_hive_model::{Error, Field, Result};

use crate::batches::build_batches;
use crate::builder::Span;
use crate::charset::Charset;
use crate::codec::Codec;
use crate::hadoop::{ContainerKind, MAX_BUFFER_BYTES, SplitReader, vint};
use crate::line_serde::MAX_ROW_BYTES;
use crate::text::TextFile;
use crate::{Batches, ReadOptions};

/// The number of bytes of rows that are passed to the SerDe at a time.
const CHUNK_BYTES: usize = 128 << 10;

pub(super) fn read_batches(
    split: SplitReader,
    settings: &TextFile,
    declared: &[Field],
    options: &ReadOptions,
) -> Result<Batches> {
    let ContainerKind::Sequence { blocks, text } = split.header.kind else {
        return Err(Error::corrupt("the file is an RCFile, not a SequenceFile"));
    };
    let mut values = ValueReader {
        block_codec: split.header.codec.filter(|_| blocks),
        split,
        block: Block::default(),
        checks_keys: options.losses.is_strict(),
        first_key: None,
    };
    let mut rows = RowBuffer {
        is_text: text,
        charset: settings.charset,
        remaining_header_rows: settings.header_line_count,
        data: Vec::new(),
        spans: Vec::new(),
    };
    let mut decoder = settings.serde.create_decoder(declared, &options.columns)?;
    let footer = settings.footer_line_count;
    build_batches(declared, options, move |out| {
        let buffered = rows.size();
        while rows.size() < buffered * 2 + CHUNK_BYTES
            && let Some(value) = values.next_value()?
        {
            rows.push(value)?;
        }
        if let Some(key) = values.first_key.take() {
            out.add_row_loss(0, &key);
        }
        if rows.size() == buffered {
            return decoder.finish(out).map(|()| None);
        }
        let (count, size) = (rows.spans.len().saturating_sub(footer), rows.size());
        decoder.decode_records(&rows.data, &rows.spans[..count], out)?;
        rows.remove_first(count)?;
        Ok(Some(size))
    })
}

/// Concatenated rows in UTF-8.
struct RowBuffer {
    is_text: bool,
    charset: Charset,
    /// The header rows still to drop.
    remaining_header_rows: usize,
    data: Vec<u8>,
    spans: Vec<Span>,
}

impl RowBuffer {
    fn size(&self) -> usize {
        self.data.len() + self.spans.len() * size_of::<Span>()
    }

    /// Adds the row in a serialized `Text` or `BytesWritable`.
    fn push(&mut self, mut value: &[u8]) -> Result<()> {
        let length = if self.is_text {
            vint::read_length(&mut value)
        } else {
            let length = value.split_off(..4).and_then(|bytes| bytes.try_into().ok());
            length.map(|bytes| u32::from_be_bytes(bytes) as usize)
        };
        if length != Some(value.len()) {
            return Err(Error::corrupt(
                "a value's length does not match the record length",
            ));
        }
        check_size(value.len(), "a record")?;
        if self.remaining_header_rows > 0 {
            self.remaining_header_rows -= 1;
        } else {
            let start = self.data.len();
            self.data.extend_from_slice(&self.charset.decode(value));
            self.spans.push(Span::new(start, self.data.len()));
        }
        Ok(())
    }

    /// Removes the first `count` rows. The remaining rows may be the footer.
    fn remove_first(&mut self, count: usize) -> Result<()> {
        let removed = self.spans.drain(..count).next_back().map_or(0, |s| s.end);
        self.data.drain(..removed as usize);
        for span in &mut self.spans {
            (span.start, span.end) = (span.start - removed, span.end - removed);
        }
        check_size(self.size(), "the footer")
    }
}

fn check_size(size: usize, what: &str) -> Result<()> {
    if size > MAX_ROW_BYTES {
        let limit = MAX_ROW_BYTES >> 20;
        return Err(Error::invalid(format!(
            "{what} is longer than the limit of {limit} MiB"
        )));
    }
    Ok(())
}

struct ValueReader {
    split: SplitReader,
    block_codec: Option<Codec>,
    block: Block,
    /// Whether to look for keys that are not empty, which are data that no column receives.
    checks_keys: bool,
    first_key: Option<Vec<u8>>,
}

/// An empty `Text` or `BytesWritable` is serialized as zeros.
fn to_nonempty_key(key: &[u8]) -> Option<Vec<u8>> {
    key.iter().any(|&byte| byte != 0).then(|| key.to_vec())
}

#[derive(Default)]
struct Block {
    /// The number of unread records.
    remaining_records: usize,
    lengths: Vec<u8>,
    lengths_offset: usize,
    values: Vec<u8>,
    values_offset: usize,
}

impl ValueReader {
    /// The next serialized value.
    fn next_value(&mut self) -> Result<Option<&[u8]>> {
        while self.block.remaining_records == 0 {
            if !self.split.has_record()? {
                return Ok(None);
            }
            match self.block_codec {
                Some(codec) => self.read_block(codec)?,
                None => return self.read_record().map(Some),
            }
        }
        let value = self.block.take_value();
        let mismatch = || Error::corrupt("a block's values do not match their lengths");
        value.map(Some).ok_or_else(mismatch)
    }

    fn read_record(&mut self) -> Result<&[u8]> {
        let source = &mut self.split.source;
        let (length, key_length) = (source.read_length()?, source.read_length()?);
        let value_length = length.checked_sub(key_length);
        let value_length = value_length.ok_or_else(|| source.create_length_error())?;
        if self.checks_keys && self.first_key.is_none() {
            self.first_key = to_nonempty_key(source.read_slice(key_length)?);
        } else {
            source.skip(key_length)?;
        }
        let stored = source.read_slice(value_length)?;
        let Some(codec) = self.split.header.codec else {
            return Ok(stored);
        };
        self.block.values.clear();
        codec.decompress(stored, MAX_ROW_BYTES + 5, &mut self.block.values)?;
        Ok(&self.block.values)
    }

    fn read_block(&mut self, codec: Codec) -> Result<()> {
        let (source, block) = (&mut self.split.source, &mut self.block);
        block.remaining_records = source.read_vint_length()?;
        for has_keys in [false, true] {
            let size = source.read_vint_length()?;
            if has_keys && self.checks_keys && self.first_key.is_none() {
                let mut keys = Vec::new();
                codec.decompress(source.read_slice(size)?, MAX_BUFFER_BYTES, &mut keys)?;
                self.first_key = to_nonempty_key(&keys);
            } else {
                source.skip(size)?;
            }
        }
        for buffer in [&mut block.lengths, &mut block.values] {
            buffer.clear();
            codec.decompress(source.read_prefixed_bytes()?, MAX_BUFFER_BYTES, buffer)?;
        }
        (block.lengths_offset, block.values_offset) = (0, 0);
        if block.remaining_records == 0 && !block.values.is_empty() {
            return Err(source.create_length_error());
        }
        Ok(())
    }
}

impl Block {
    fn take_value(&mut self) -> Option<&[u8]> {
        let (length, size) = vint::peek(&self.lengths[self.lengths_offset..])?;
        let value = self.values[self.values_offset..].get(..usize::try_from(length).ok()?)?;
        self.lengths_offset += size;
        self.values_offset += value.len();
        self.remaining_records -= 1;
        (self.remaining_records > 0 || self.values_offset == self.values.len()).then_some(value)
    }
}
