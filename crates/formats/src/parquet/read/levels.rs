//! Decodes the repetition levels, definition levels and values of one leaf of a nested column.

use std::ops::Range;

use arrow_array::ArrayRef;
use arrow_buffer::{BooleanBuffer, NullBuffer};
use parquet::errors::Result;

use super::data_page::{DataPage, DataPages, create_end_error, create_page_error};
use super::rle::RleDecoder;
use super::values::{ColumnValues, RowMask};

/// The number of repetition levels that are decoded at once.
const BUFFER_SIZE: usize = 4096;
/// A batch with more levels is left to the `parquet` crate, which needs less memory for each.
const MAX_LEVEL_COUNT: usize = 1 << 26;

/// The position of a field in its column, as levels.
#[derive(Clone, Copy)]
pub(super) struct Depth {
    /// The number of lists around it.
    pub(super) repetition: u8,
    /// The definition level from which its array has a slot, since the innermost of those is not empty.
    pub(super) slot_definition: u8,
    /// The definition level from which it is not NULL.
    pub(super) definition: u8,
}

impl Depth {
    /// Whether a pair of levels starts a slot in the field's array.
    pub(super) fn starts_slot(self, repetition: u8, definition: u8) -> bool {
        (repetition <= self.repetition) & (definition >= self.slot_definition)
    }

    /// Returns a bit for each of at most 64 pairs of levels: whether it starts a slot.
    #[inline(always)]
    pub(super) fn find_slots(self, repetitions: &[u8], definitions: &[u8]) -> u64 {
        let mut flags = [0; 64];
        for (flag, (&repetition, &definition)) in
            flags.iter_mut().zip(repetitions.iter().zip(definitions))
        {
            *flag = u8::from(self.starts_slot(repetition, definition));
        }
        // The product has the lowest bit of each of the eight bytes in its highest byte.
        let pack_flags =
            |flags| u64::from_le_bytes(flags).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        let groups = flags.as_chunks().0.iter();
        groups.rfold(0, |word, flags| word << 8 | pack_flags(*flags))
    }
}

#[derive(Default)]
pub(super) struct Levels {
    pub(super) repetitions: Vec<u8>,
    pub(super) definitions: Vec<u8>,
}

pub(super) struct LevelDecoder {
    pages: DataPages,
    depth: Depth,
    /// Its `level_count` is the number of repetition levels that are not decoded yet.
    page: Option<DataPage>,
    /// Decoded repetition levels, whose definition levels and values are not consumed yet.
    repetitions: std::vec::IntoIter<u8>,
    /// The number of rows whose first level is consumed.
    started_row_count: usize,
}

fn read_levels(decoder: &mut Option<RleDecoder>, count: usize) -> Result<Vec<u8>> {
    match decoder {
        Some(decoder) => {
            let levels = decoder.read(count).ok_or_else(create_page_error)?;
            Ok(levels.iter().map(|level| *level as u8).collect())
        }
        None => Ok(vec![0; count]),
    }
}

/// Returns the NULLs of the field at `depth`, if there are any.
pub(super) fn find_nulls(
    repetitions: &[u8],
    definitions: &[u8],
    depth: Depth,
) -> Option<NullBuffer> {
    let is_null = |level| (level >= depth.slot_definition) & (level < depth.definition);
    if count_levels(definitions, is_null) == 0 {
        return None;
    }
    let (mut slots, mut slot_count) = (vec![0; definitions.len()], 0);
    for (&repetition, &definition) in repetitions.iter().zip(definitions) {
        slots[slot_count] = definition;
        slot_count += usize::from(depth.starts_slot(repetition, definition));
    }
    Some(BooleanBuffer::collect_bool(slot_count, |slot| slots[slot] >= depth.definition).into())
}

impl Levels {
    /// Keeps the levels of the rows in `mask`. Returns which slots of the leaf at `depth` those have.
    fn retain_rows(&mut self, mask: &BooleanBuffer, depth: Depth) -> RowMask {
        let is_selected = Vec::from_iter(mask);
        let mut slots = vec![false; self.repetitions.len()];
        let (mut row_count, mut kept_count, mut slot_count) = (0, 0, 0);
        for index in 0..self.repetitions.len() {
            let (repetition, definition) = (self.repetitions[index], self.definitions[index]);
            row_count += usize::from(repetition == 0);
            let is_kept = is_selected[row_count - 1];
            (self.repetitions[kept_count], self.definitions[kept_count]) = (repetition, definition);
            kept_count += usize::from(is_kept);
            slots[slot_count] = is_kept;
            slot_count += usize::from(depth.starts_slot(repetition, definition));
        }
        self.repetitions.truncate(kept_count);
        self.definitions.truncate(kept_count);
        RowMask::new(BooleanBuffer::collect_bool(slot_count, |slot| slots[slot]))
    }
}

impl LevelDecoder {
    pub(super) fn new(pages: DataPages, depth: Depth) -> Self {
        Self {
            pages,
            depth,
            page: None,
            repetitions: Default::default(),
            started_row_count: 0,
        }
    }

    /// Returns the levels and the leaf's slots of the `rows` that `mask` keeps, or `None` if the
    /// `parquet` crate must decode them. `rows` must follow those of the last call, and not be empty.
    pub(super) fn read(
        &mut self,
        rows: Range<usize>,
        mask: Option<&RowMask>,
    ) -> Result<Option<(Levels, ArrayRef)>> {
        let (mut levels, mut parts) = (Levels::default(), Vec::new());
        if !self.consume_rows(rows.start, None)?
            || !self.consume_rows(rows.end, Some((&mut levels, &mut parts)))?
        {
            return Ok(None);
        }
        if levels.repetitions.first() != Some(&0) {
            return Err(create_page_error());
        }
        let slots = mask.map(|mask| levels.retain_rows(&mask.bits, self.depth));
        let values = ColumnValues::concat(parts)?.select(slots.as_ref())?;
        Ok(Some((levels, values.into_array()?)))
    }

    /// Consumes the rows before `end_row`, and appends them to `output`. Returns whether it could.
    fn consume_rows(
        &mut self,
        end_row: usize,
        mut output: Option<(&mut Levels, &mut Vec<ColumnValues>)>,
    ) -> Result<bool> {
        loop {
            let remaining_row_count = end_row - self.started_row_count;
            let has_levels = |page: &&mut DataPage| page.level_count + self.repetitions.len() > 0;
            let Some(page) = self.page.as_mut().filter(has_levels) else {
                match self
                    .pages
                    .peek_page()?
                    .map(|it| it.num_rows.filter(|_| it.num_levels.is_none()))
                {
                    // With an offset index each page starts with a row, and may not have been fetched.
                    None | Some(Some(_)) if remaining_row_count == 0 => return Ok(true),
                    None => return Err(create_end_error()),
                    Some(Some(row_count))
                        if output.is_none() && row_count <= remaining_row_count =>
                    {
                        self.pages.skip_page()?;
                        self.started_row_count += row_count;
                    }
                    Some(_) => match self.pages.read_page()? {
                        None => return Ok(false),
                        page => self.page = page,
                    },
                }
                continue;
            };
            if self.repetitions.len() == 0 {
                let count = page.level_count.min(BUFFER_SIZE);
                self.repetitions = read_levels(&mut page.repetitions, count)?.into_iter();
                page.level_count -= count;
            }
            let (repetitions, row_count) =
                split_rows(self.repetitions.as_slice(), remaining_row_count);
            if self.started_row_count == 0 && repetitions.first().is_some_and(|level| *level > 0) {
                return Err(create_page_error());
            }
            self.started_row_count += row_count;
            let definitions = read_levels(&mut page.definitions, repetitions.len())?;
            let value_count = count_levels(&definitions, |level| level >= self.depth.definition);
            if repetitions.iter().fold(0, |max, it| max.max(*it)) > self.depth.repetition {
                return Err(create_page_error());
            }
            match &mut output {
                None => page.values.skip(value_count)?,
                Some((levels, _)) if levels.definitions.len() > MAX_LEVEL_COUNT => {
                    return Ok(false);
                }
                Some(_) if repetitions.is_empty() => {}
                Some((levels, parts)) => {
                    let nulls = find_nulls(repetitions, &definitions, self.depth);
                    parts.push(page.values.read(value_count, None, nulls)?);
                    levels.repetitions.extend_from_slice(repetitions);
                    levels.definitions.extend(&definitions);
                }
            }
            if let Some(last_index) = definitions.len().checked_sub(1) {
                self.repetitions.nth(last_index);
            }
            if self.repetitions.len() > 0 {
                return Ok(true);
            }
        }
    }
}

fn count_levels(levels: &[u8], is_counted: impl Fn(u8) -> bool) -> usize {
    // Sums of bytes use whole vector registers.
    let count_chunk = |chunk: &[u8]| chunk.iter().map(|it| u8::from(is_counted(*it))).sum::<u8>();
    levels
        .chunks(128)
        .map(|it| usize::from(count_chunk(it)))
        .sum()
}

/// Returns the start of `repetitions` in which at most `max_row_count` rows start, and their number.
fn split_rows(repetitions: &[u8], max_row_count: usize) -> (&[u8], usize) {
    let row_count = count_levels(repetitions, |level| level == 0);
    if row_count <= max_row_count {
        return (repetitions, row_count);
    }
    let mut row_count = 0;
    let length = repetitions.iter().take_while(|level| {
        row_count += usize::from(**level == 0);
        row_count <= max_row_count
    });
    (&repetitions[..length.count()], max_row_count)
}
