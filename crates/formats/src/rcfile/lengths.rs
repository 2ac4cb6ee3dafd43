//! The lengths of a column's cells in a row group.
//!
//! An integer of 0 or more is a cell's length. A negative `v` repeats the last length `!v` times.

use crate::builder::Span;
use crate::hadoop::vint;

/// Runs up to this long are written without a branch on their length.
const SHORT_RUN: usize = 8;

#[derive(Default)]
pub(super) struct LengthReader {
    encoded: Vec<u8>,
    consumed_bytes: usize,
    length: u32,
    /// How many more cells have `length`.
    remaining_run: usize,
    /// Where the next cell starts.
    offset: u64,
}

impl LengthReader {
    pub(super) fn reset(&mut self, list: &[u8]) {
        list.clone_into(&mut self.encoded);
        (
            self.consumed_bytes,
            self.length,
            self.remaining_run,
            self.offset,
        ) = (0, 0, 0, 0);
    }

    /// Whether the cells so far are exactly those of a column of `size` bytes.
    pub(super) fn ends_at(&self, size: usize) -> bool {
        self.offset == size as u64
            && self.remaining_run == 0
            && self.consumed_bytes == self.encoded.len()
    }

    /// Puts the next `count` cells into `cells`, if they lie within `size` bytes.
    pub(super) fn read_cells(
        &mut self,
        count: usize,
        size: usize,
        lengths: &mut Vec<u32>,
        cells: &mut Vec<Span>,
    ) -> Option<()> {
        lengths.resize(count + SHORT_RUN, 0);
        let (mut length, mut run, mut filled) = (self.length, self.remaining_run, 0);
        let mut list = &self.encoded[self.consumed_bytes..];
        loop {
            let used = run.min(count - filled);
            lengths[filled..filled + SHORT_RUN].fill(length);
            if used > SHORT_RUN {
                lengths[filled..filled + used].fill(length);
            }
            filled += used;
            if filled == count {
                (self.length, self.remaining_run) = (length, run - used);
                break;
            }
            let value = i32::try_from(vint::read(&mut list)?).ok()?;
            length = std::hint::select_unpredictable(value < 0, length, value as u32);
            run = std::hint::select_unpredictable(value < 0, !value, 1) as usize;
        }
        self.consumed_bytes = self.encoded.len() - list.len();
        let mut offset = self.offset;
        cells.clear();
        cells.extend(lengths[..count].iter().map(|&length| {
            let start = offset;
            offset += u64::from(length);
            Span::new(start as usize, offset as usize)
        }));
        self.offset = offset;
        (offset <= size as u64).then_some(())
    }
}

#[derive(Default)]
pub(super) struct LengthWriter {
    encoded: Vec<u8>,
    length: Option<usize>,
    repeat_count: i64,
}

impl LengthWriter {
    #[inline]
    pub(super) fn push(&mut self, length: usize) {
        if self.length == Some(length) {
            self.repeat_count += 1;
        } else {
            self.end_run();
            vint::write(length as i64, &mut self.encoded);
            self.length = Some(length);
        }
    }

    pub(super) fn memory_size(&self) -> usize {
        self.encoded.capacity()
    }

    pub(super) fn finish(mut self) -> Vec<u8> {
        self.end_run();
        self.encoded
    }

    #[inline]
    fn end_run(&mut self) {
        if self.repeat_count > 0 {
            vint::write(!std::mem::take(&mut self.repeat_count), &mut self.encoded);
        }
    }
}
