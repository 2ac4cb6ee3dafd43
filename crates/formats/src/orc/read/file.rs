//! An opened file: its postscript and footer, checked against its size.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use datafusion_hive_model::{Error, Result};
use prost::Message;

use crate::orc::codec::{Codec, DEFAULT_BLOCK_SIZE, MAX_BLOCK_SIZE};
use crate::orc::proto::{
    CompressionKind, EncodedMessages, Footer, PostScript, StripeInformation, Type,
};
use crate::orc::writer_version::WriterVersion;
use crate::orc::{MAGIC, create_corrupt_error};
use crate::{Input, PlannedRead};

/// The size of the first read, at the end of the file. It covers most footers and all of a small
/// file.
const TAIL_BYTES: u64 = 64 << 10;

pub(super) struct OrcFile {
    pub(super) source: TailCachedInput,
    pub(super) codec: Codec,
    pub(super) writer_version: WriterVersion,
    pub(super) footer: Footer,
    /// Where the statistics of the stripes are.
    metadata: Range<u64>,
}

impl OrcFile {
    pub(super) fn open(input: Arc<dyn Input>) -> Result<Self> {
        let size = input.size();
        let mut source = TailCachedInput {
            input,
            tail: Bytes::new(),
        };
        source.tail = source.fetch_one(size.saturating_sub(TAIL_BYTES)..size)?;
        let (postscript, footer_end) = read_postscript(&source)?;
        let codec = parse_codec(&postscript)?;

        let before = |end: u64, length| {
            let start = end.checked_sub(length);
            Ok::<_, Error>(
                start.ok_or_else(|| {
                    create_corrupt_error("the footer length exceeds the file size")
                })?..end,
            )
        };
        let footer = before(footer_end, postscript.footer_length())?;
        let metadata = before(footer.start, postscript.metadata_length())?;
        let footer: Footer = codec.read_message(&source.fetch_one(footer)?, "footer")?;
        if footer
            .encryption
            .as_ref()
            .is_some_and(|keys| !keys.variants.is_empty())
        {
            return Err(Error::unsupported("ORC column encryption is not supported"));
        }
        check_stripes(&footer, metadata.start).ok_or_else(|| {
            create_corrupt_error("the stripes do not match the file size or row count")
        })?;
        Ok(Self {
            source,
            codec,
            writer_version: WriterVersion::new(&postscript, &footer),
            footer,
            metadata,
        })
    }

    /// A file of no bytes, as if it had these types.
    pub(super) fn empty(input: Arc<dyn Input>, types: Vec<Type>) -> Self {
        let footer = Footer {
            types,
            ..Footer::default()
        };
        Self {
            source: TailCachedInput {
                input,
                tail: Bytes::new(),
            },
            codec: Codec {
                kind: CompressionKind::None,
                block_size: DEFAULT_BLOCK_SIZE,
            },
            writer_version: WriterVersion::new(&PostScript::default(), &footer),
            footer,
            metadata: 0..0,
        }
    }

    /// For each stripe, the encoded statistics of its columns. Hive 0.11 and 0.12 wrote none.
    pub(super) fn read_stripe_statistics(&self) -> Result<Vec<Bytes>> {
        let stored = self.source.fetch_one(self.metadata.clone())?;
        let stripes: EncodedMessages = self
            .codec
            .read_message(&stored, "list of stripe statistics")?;
        // Merged files can have statistics for only some stripes, without indicating which.
        let complete = stripes.items.len() == self.footer.stripes.len();
        Ok(if complete { stripes.items } else { Vec::new() })
    }
}

/// The input, with its cached tail.
pub(super) struct TailCachedInput {
    pub(super) input: Arc<dyn Input>,
    tail: Bytes,
}

impl TailCachedInput {
    fn get_tail_offset(&self) -> u64 {
        self.input.size() - self.tail.len() as u64
    }

    fn is_missing(&self, range: &Range<u64>) -> bool {
        range.start < self.get_tail_offset() && !range.is_empty()
    }

    fn list_missing(&self, ranges: &[Range<u64>]) -> Vec<Range<u64>> {
        Vec::from_iter(ranges.iter().filter(|it| self.is_missing(it)).cloned())
    }

    /// Announces the arguments of the next calls to [`Self::fetch`].
    pub(super) fn prefetch<'a>(&self, calls: impl Iterator<Item = &'a [Range<u64>]>) {
        let reads = calls.map(|ranges| PlannedRead {
            ranges: self.list_missing(ranges),
            is_conditional: false,
        });
        self.input.prefetch(reads.collect());
    }

    /// Fetches ranges that lie within the file, in at most one call to the input.
    pub(super) fn fetch(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let missing = self.list_missing(ranges);
        let mut fetched = match missing.is_empty() {
            true => Vec::new().into_iter(),
            false => self.input.read_ranges(&missing)?.into_iter(),
        };
        let in_tail = |offset: u64| offset.saturating_sub(self.get_tail_offset()) as usize;
        let buffers = ranges.iter().map(|range| match self.is_missing(range) {
            true => fetched.next().unwrap_or_default(),
            false => self.tail.slice(in_tail(range.start)..in_tail(range.end)),
        });
        Ok(buffers.collect())
    }

    fn fetch_one(&self, range: Range<u64>) -> Result<Bytes> {
        Ok(self.fetch(&[range])?.swap_remove(0))
    }
}

/// The postscript, whose length is the file's last byte, and where it starts.
fn read_postscript(source: &TailCachedInput) -> Result<(PostScript, u64)> {
    let size = source.input.size();
    let starts_with_magic = || Ok::<_, Error>(source.fetch_one(0..size.min(3))? == MAGIC);
    let found = source.tail.split_last().and_then(|(&length, rest)| {
        let stored = &rest[rest.len().checked_sub(length.into())?..];
        Some((
            PostScript::decode(stored).ok()?,
            size - 1 - u64::from(length),
        ))
    });
    match found {
        Some(found) if found.0.magic() == MAGIC => Ok(found),
        _ if !starts_with_magic()? => Err(Error::corrupt("the file is not an ORC file")),
        // Hive 0.11 marked only the start of a file.
        Some(found) if found.0.magic.is_none() && found.0.footer_length() > 0 => Ok(found),
        _ => Err(create_corrupt_error(
            "the postscript is missing, so the file may be truncated",
        )),
    }
}

fn parse_codec(postscript: &PostScript) -> Result<Codec> {
    if let [major @ (1..), minor, ..] = postscript.version[..] {
        return Err(Error::unsupported(format!(
            "ORC version {major}.{minor} is not supported"
        )));
    }
    let code = postscript.compression.unwrap_or_default();
    let kind = CompressionKind::try_from(code).map_err(|_| {
        let name = if code == 6 {
            "BROTLI".into()
        } else {
            code.to_string()
        };
        Error::unsupported(format!("ORC compression {name} is not supported"))
    })?;
    let block_size = match postscript.compression_block_size() {
        0 => DEFAULT_BLOCK_SIZE,
        size => size.min(2 * MAX_BLOCK_SIZE as u64) as usize,
    };
    Ok(Codec { kind, block_size })
}

/// Returns `Some` if the stripes are in order, end by `limit` and hold the file's rows.
fn check_stripes(footer: &Footer, limit: u64) -> Option<()> {
    let (mut end, mut rows) = (0, 0u64);
    for stripe in &footer.stripes {
        let lengths = [
            stripe.index_length(),
            stripe.data_length(),
            stripe.footer_length(),
        ];
        let start = Some(stripe.offset()).filter(|&start| start >= end && lengths[2] > 0)?;
        end = lengths.into_iter().try_fold(start, u64::checked_add)?;
        rows = rows.checked_add(stripe.number_of_rows())?;
    }
    (end <= limit && rows == footer.number_of_rows() && i64::try_from(rows).is_ok()).then_some(())
}

/// Where a stripe's own footer is.
pub(super) fn get_footer_range(stripe: &StripeInformation) -> Range<u64> {
    let start = stripe.offset() + stripe.index_length() + stripe.data_length();
    start..start + stripe.footer_length()
}
