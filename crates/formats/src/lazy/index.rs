//! Finds where the rows and fields of a chunk start, 64 bytes at a time.
//!
//! Each comparison gives one bit per byte. AVX2 does that where the processor has it. The portable
//! version is written so that compilers turn it into SSE2 or NEON.

use std::hint::select_unpredictable;
use std::mem::replace;
use std::sync::Arc;

use super::DelimitedSyntax;
use super::bits::{BLOCK_BYTES, compute_escaped_mask, match_byte_portable, write_positions};
use crate::builder::Span;

/// The number of blocks whose masks are computed in one pass.
const BLOCKS_PER_PASS: usize = 64;

/// One bit for each byte of a block.
#[derive(Clone, Copy, Default)]
struct BlockMasks {
    /// Delimiters and line endings.
    all: u64,
    line_endings: u64,
    /// The LF of each CRLF.
    crlf_line_feeds: u64,
}

/// The positions in [`FieldIndex::starts`] of a row's first field and of the entry after its last.
#[derive(Clone, Copy, Default)]
struct RowBounds {
    first: u32,
    last: u32,
}

pub(super) struct FieldIndex {
    syntax: Arc<DelimitedSyntax>,
    /// False if rows are only counted.
    indexes_fields: bool,
    /// Where each field starts. A field ends one delimiter before the next entry.
    starts: Vec<u32>,
    /// How many of `starts` are in use. The rest is spare capacity for unchecked writes.
    start_count: usize,
    rows: Vec<RowBounds>,
    masks: Vec<BlockMasks>,
    /// If all rows have the same number of fields, the number of entries from one to the next.
    stride: Option<usize>,
}

impl FieldIndex {
    pub(super) fn new(syntax: Arc<DelimitedSyntax>, wants_fields: bool) -> Self {
        Self {
            syntax,
            indexes_fields: wants_fields,
            starts: vec![0; BLOCK_BYTES],
            start_count: 0,
            rows: Vec::new(),
            masks: Vec::new(),
            stride: None,
        }
    }

    pub(super) fn row_count(&self) -> usize {
        self.rows.len()
    }

    /// Indexes lines that all have their endings.
    pub(super) fn index_lines(&mut self, data: &[u8]) {
        self.rows.clear();
        self.start_count = 0;
        if self.syntax.multibyte_delimiter.is_some() {
            for line in crate::line_serde::split_lines(data) {
                self.add_record(data, line);
            }
        } else {
            self.push_start(0);
            self.scan::<true>(data, 0..data.len());
        }
        self.find_stride();
    }

    /// Indexes rows that may hold line breaks.
    pub(super) fn index_records(&mut self, data: &[u8], records: &[Span]) {
        self.rows.clear();
        self.start_count = 0;
        for &record in records {
            self.add_record(data, record);
        }
        self.find_stride();
    }

    fn find_stride(&mut self) {
        self.stride = None;
        if !self.indexes_fields {
            return;
        }
        if let [
            RowBounds {
                first: 0,
                last: fields,
            },
            RowBounds { first: stride, .. },
            ..,
        ] = self.rows[..]
        {
            let pairs = self.rows.iter().zip(&self.rows[1..]);
            let differences = pairs.fold(0, |all, (row, next)| {
                all | ((next.first - row.first) ^ stride) | ((next.last - next.first) ^ fields)
            });
            self.stride = (differences == 0 && stride > 0).then_some(stride as usize);
            // A column is sliced from `starts` in whole strides, so the last stride extends past
            // the rows.
            let capacity = self.start_count + 2 * stride as usize;
            self.starts.resize(capacity.max(self.starts.len()), 0);
        }
    }

    /// Puts the cells of `column` in `rows` into `cells`.
    pub(super) fn collect_cells(
        &self,
        column: usize,
        to_end: bool,
        rows: &[u32],
        cells: &mut Vec<Span>,
    ) {
        let width = self.syntax.field_delimiter().len() as u32;
        let (starts, all) = (&self.starts[..], &self.rows[..]);
        cells.clear();
        if let Some(stride) = self.stride
            && rows.len() == all.len()
            && column < all[0].last as usize
            && !to_end
        {
            let size = stride * rows.len();
            let starts_and_ends = (starts[column..][..size].chunks_exact(stride))
                .zip(starts[column + 1..][..size].chunks_exact(stride));
            return cells.extend(starts_and_ends.map(|(start, end)| Span {
                start: start[0],
                end: end[0] - width,
            }));
        }
        cells.extend(rows.iter().map(|&row| {
            let RowBounds { first, last } = all[row as usize];
            let (index, last) = (first as usize + column, last as usize);
            if index >= last {
                return Span::NULL;
            }
            Span {
                start: starts[index],
                end: starts[if to_end { last } else { index + 1 }] - width,
            }
        }));
    }

    fn push_start(&mut self, start: usize) {
        if self.start_count == self.starts.len() {
            self.starts.resize(self.start_count * 2, 0);
        }
        self.starts[self.start_count] = start as u32;
        self.start_count += 1;
    }

    fn add_record(&mut self, data: &[u8], record: Span) {
        let (first, width) = (self.start_count as u32, self.syntax.field_delimiter().len());
        let (mut start, end) = (record.start as usize, record.end as usize);
        self.push_start(start);
        if self.indexes_fields && width == 1 {
            self.scan::<false>(data, start..end);
        } else if self.indexes_fields {
            while let Some(length) = self.syntax.find_field_delimiter(&data[start..end]) {
                start += length + width;
                self.push_start(start);
            }
        }
        let last = self.start_count as u32;
        self.push_start(end + width);
        self.rows.push(RowBounds { first, last });
    }

    fn scan<const LINES: bool>(&mut self, data: &[u8], range: std::ops::Range<usize>) {
        #[cfg(target_arch = "x86_64")]
        if avx2::is_available() {
            // SAFETY: the processor has the features that the function is compiled for.
            return unsafe { avx2::scan::<LINES>(self, data, range) };
        }
        self.scan_with::<LINES>(data, range, match_byte_portable);
    }

    /// Adds an entry after each delimiter in `range`, and with `LINES` after each line end too.
    #[inline(always)]
    fn scan_with<const LINES: bool>(
        &mut self,
        data: &[u8],
        range: std::ops::Range<usize>,
        matches: impl Fn(&[u8; BLOCK_BYTES], u8) -> u64,
    ) {
        let (delimiter, escape) = (self.syntax.separators[0], self.syntax.escape);
        let (mut after_escape, mut after_return, mut first) = (0, 0, 0);
        // Three short loops over a run of blocks keep their values in registers, which one long
        // loop cannot.
        let mut marks = std::mem::take(&mut self.masks);
        for start in range.clone().step_by(BLOCKS_PER_PASS * BLOCK_BYTES) {
            let length = (range.end - start).min(BLOCKS_PER_PASS * BLOCK_BYTES);
            let mut mark = |block: &[u8; BLOCK_BYTES]| {
                let mut fields = matches(block, delimiter);
                if let Some(escape) = escape {
                    fields &=
                        !compute_escaped_mask(matches(block, escape) & !fields, &mut after_escape);
                }
                let (feeds, returns) = match LINES {
                    true => (matches(block, b'\n'), matches(block, b'\r')),
                    false => (0, 0),
                };
                let second_halves =
                    feeds & (returns << 1 | replace(&mut after_return, returns >> 63));
                BlockMasks {
                    all: fields | feeds | returns,
                    line_endings: feeds | returns,
                    crlf_line_feeds: second_halves,
                }
            };
            let (blocks, rest) = data[start..start + length].as_chunks();
            marks.resize(length.div_ceil(BLOCK_BYTES), BlockMasks::default());
            for (marks, block) in marks.iter_mut().zip(blocks) {
                *marks = mark(block);
            }
            if !rest.is_empty() {
                let mut padded = [0; BLOCK_BYTES];
                padded[..rest.len()].copy_from_slice(rest);
                marks[blocks.len()] = mark(&padded);
                marks[blocks.len()].all &= (1 << rest.len()) - 1;
            }
            if LINES {
                first = self.add_rows(&marks, first);
            }
            if self.indexes_fields {
                self.add_starts(&marks, start as u32 + 1);
            }
        }
        self.masks = marks;
    }

    /// Adds the rows that end in the blocks of `marks`. Takes and returns the `first` entry of the
    /// unfinished row.
    #[inline(always)]
    fn add_rows(&mut self, marks: &[BlockMasks], mut first: u32) -> u32 {
        let (mut used, mut count) = (self.start_count as u32, self.rows.len());
        let endings: u32 = marks
            .iter()
            .map(|marks| marks.line_endings.count_ones())
            .sum();
        self.rows
            .resize(count + endings as usize + 1, RowBounds::default());
        let rows = &mut self.rows[..];
        for &BlockMasks {
            all,
            line_endings: mut endings,
            crlf_line_feeds: second_halves,
        } in marks
        {
            // Whether a block has an ending cannot be predicted, so the loop always runs at least
            // once.
            loop {
                let ending = endings.isolate_lowest_one();
                let last = used + (all & ending.wrapping_sub(1)).count_ones();
                rows[count] = RowBounds { first, last };
                count += usize::from(ending & !second_halves != 0);
                first = select_unpredictable(ending != 0, last, first);
                endings ^= ending;
                if endings == 0 {
                    break;
                }
            }
            used += all.count_ones();
        }
        self.rows.truncate(count);
        first
    }

    #[inline(always)]
    fn add_starts(&mut self, marks: &[BlockMasks], mut base: u32) {
        let mut used = self.start_count;
        if self.starts.len() < used + marks.len() * BLOCK_BYTES {
            self.starts
                .resize((used + marks.len() * BLOCK_BYTES) * 2, 0);
        }
        let starts = &mut self.starts[..];
        for marks in marks {
            used += write_positions(marks.all, base, &mut starts[used..used + BLOCK_BYTES]);
            base += BLOCK_BYTES as u32;
        }
        self.start_count = used;
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::{
        _mm256_cmpeq_epi8, _mm256_loadu_si256, _mm256_movemask_epi8, _mm256_set1_epi8,
    };
    use std::ops::Range;

    use super::FieldIndex;

    pub(super) fn is_available() -> bool {
        is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("popcnt")
    }

    #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
    pub(super) fn scan<const LINES: bool>(
        index: &mut FieldIndex,
        data: &[u8],
        range: Range<usize>,
    ) {
        index.scan_with::<LINES>(data, range, |block, byte| {
            let half = |half: &[u8]| {
                // SAFETY: both halves of a block have the 32 bytes that are loaded, unaligned.
                let bytes = unsafe { _mm256_loadu_si256(half.as_ptr().cast()) };
                let equal = _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(byte as i8));
                u64::from(_mm256_movemask_epi8(equal) as u32)
            };
            half(&block[..32]) | half(&block[32..]) << 32
        });
    }
}

#[cfg(test)]
#[path = "index_tests.rs"]
mod tests;
