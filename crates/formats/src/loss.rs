//! Counts the values that become NULL or are truncated when a file is read.
//!
//! Decoders record a loss on the branch that already handles the failed conversion, so values that
//! convert cost nothing. [`Losses`] belongs to one array; [`LossCounter`] sums them for a file range.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow_array::Array;
use arrow_cast::display::array_value_to_string;

/// The maximum number of bytes of a value that a message quotes.
pub(crate) const MAX_QUOTED_BYTES: usize = 80;

/// The zero-based index of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RowPosition {
    /// Counted from the start of the file.
    InFile(u64),
    /// Counted from the first row of [`ReadOptions::range`](crate::ReadOptions::range).
    InRange(u64),
    /// A filter made the reader skip an unknown number of earlier rows.
    Unknown,
}

impl RowPosition {
    /// The position `row_count` rows later.
    #[must_use]
    pub fn advance(self, row_count: u64) -> Self {
        match self {
            Self::InFile(index) => Self::InFile(index + row_count),
            Self::InRange(index) => Self::InRange(index + row_count),
            Self::Unknown => Self::Unknown,
        }
    }
}

impl fmt::Display for RowPosition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::InFile(index) | Self::InRange(index) => write!(f, "row {}", index + 1),
            Self::Unknown => f.write_str("a row"),
        }
    }
}

/// The values of one column that became NULL or were truncated.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loss {
    /// The column's name in lower case, or `None` for whole rows that the SerDe cannot parse.
    pub column: Option<String>,
    /// The number of such values or rows.
    pub count: u64,
    /// The row of the first one.
    pub row: RowPosition,
    /// The start of the first one's text.
    pub value: String,
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            column,
            count,
            row,
            value,
        } = self;
        let plural = if *count == 1 { "" } else { "s" };
        match column {
            Some(name) => write!(
                f,
                "{count} value{plural} of column {name} became NULL or lost digits or characters"
            )?,
            None => write!(f, "{count} row{plural} could not be parsed")?,
        }
        write!(f, "; the first is {value:?} in {row}")
    }
}

/// Receives the losses of one file range. Clones share their counts.
#[derive(Clone, Debug, Default)]
pub struct LossCounter {
    totals: Arc<Mutex<LossTotals>>,
    is_strict: bool,
}

#[derive(Debug, Default)]
struct LossTotals {
    losses: Vec<Loss>,
    row_count: Option<u64>,
}

impl LossCounter {
    /// A counter that also receives data that queries ignore but a rewrite would discard:
    /// undeclared fields, skipped lines, leading zeros and digits beyond a float's precision.
    pub(crate) fn strict() -> Self {
        Self {
            is_strict: true,
            ..Self::default()
        }
    }

    pub(crate) fn is_strict(&self) -> bool {
        self.is_strict
    }

    /// Removes and returns the losses so far, one for each column.
    pub fn take_losses(&self) -> Vec<Loss> {
        std::mem::take(&mut self.lock().losses)
    }

    /// The number of rows in the range, if it has been read to its end and they were all counted.
    pub fn row_count(&self) -> Option<u64> {
        self.lock().row_count
    }

    /// Records the number of rows in the range, including those that a filter dropped.
    pub fn set_row_count(&self, row_count: u64) {
        self.lock().row_count = Some(row_count);
    }

    /// Adds the `losses` of `column`. `get_row` maps an index in their array to its row.
    pub(crate) fn add(
        &self,
        column: Option<&str>,
        losses: Losses,
        get_row: impl FnOnce(usize) -> RowPosition,
    ) {
        let Some((index, value)) = losses.first else {
            return;
        };
        let column = column.map(str::to_lowercase);
        let totals = &mut self.lock().losses;
        match totals.iter_mut().find(|loss| loss.column == column) {
            Some(loss) => loss.count += losses.count,
            None => totals.push(Loss {
                column,
                count: losses.count,
                row: get_row(index),
                value,
            }),
        }
    }

    fn lock(&self) -> MutexGuard<'_, LossTotals> {
        self.totals.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The losses in one array.
#[derive(Debug, Default)]
pub(crate) struct Losses {
    count: u64,
    /// The lowest index with a loss, and the value there.
    first: Option<(usize, String)>,
    /// See [`LossCounter::strict`].
    pub(crate) is_strict: bool,
}

impl Losses {
    pub(crate) fn new(is_strict: bool) -> Self {
        Self {
            is_strict,
            ..Self::default()
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.first.is_none()
    }

    /// Counts the value at `index`. `format_value` is called only if no earlier value is known.
    #[cold]
    pub(crate) fn add(&mut self, index: usize, format_value: impl FnOnce() -> String) {
        self.count += 1;
        if self.first.as_ref().is_none_or(|(first, _)| index < *first) {
            self.first = Some((index, format_value()));
        }
    }

    pub(crate) fn add_text(&mut self, index: usize, text: &[u8]) {
        let text = &text[..text.len().min(MAX_QUOTED_BYTES)];
        self.add(index, || String::from_utf8_lossy(text).into_owned());
    }

    /// Counts the value at `index` of `source`, which is the array before conversion.
    pub(crate) fn add_value(&mut self, index: usize, source: &dyn Array) {
        self.add(index, || {
            let mut text = array_value_to_string(source, index).unwrap_or_default();
            text.truncate(text.floor_char_boundary(MAX_QUOTED_BYTES));
            text
        });
    }

    /// Replaces invalid UTF-8 in `values` with U+FFFD, and counts the values that had any.
    pub(crate) fn repair_utf8<'a, A: FromIterator<Option<String>>>(
        &mut self,
        values: impl IntoIterator<Item = Option<&'a [u8]>>,
    ) -> A {
        let repair = |(index, value): (usize, Option<&[u8]>)| {
            let text = String::from_utf8_lossy(value?);
            if let std::borrow::Cow::Owned(repaired) = &text {
                self.add_text(index, repaired.as_bytes());
            }
            Some(text.into_owned())
        };
        values.into_iter().enumerate().map(repair).collect()
    }

    pub(crate) fn take(&mut self) -> Self {
        std::mem::replace(self, Self::new(self.is_strict))
    }

    /// Moves `other` into this. `map_index` maps its indexes to this array's.
    pub(crate) fn merge(&mut self, other: &mut Self, map_index: impl FnOnce(usize) -> usize) {
        if let Some((index, value)) = other.first.take() {
            self.add(map_index(index), || value);
            self.count += std::mem::take(&mut other.count) - 1;
        }
    }

    /// Moves in the losses of the entries of a list or map array that has `offsets`.
    pub(crate) fn merge_entries(&mut self, entries: &mut Self, offsets: &[i32]) {
        self.merge(entries, |entry| {
            let later = offsets.partition_point(|&start| start as usize <= entry);
            later.saturating_sub(1)
        });
    }
}
