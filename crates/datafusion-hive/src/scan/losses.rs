//! Turns the readers' counts of values that do not convert into one warning for each column.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use datafusion_hive_formats::{Loss, LossCounter, RowPosition};

use super::ScanFile;
use crate::warnings::WarningSource;

/// The delimiters that a warning suggests when it finds one in the first column.
const COMMON_DELIMITERS: [char; 5] = [';', '\t', ',', '|', '\x01'];

/// The counters of the file ranges that a scan has opened.
#[derive(Default)]
pub(super) struct ScanLosses(Mutex<Vec<RangeCounter>>);

struct RangeCounter {
    file: Arc<ScanFile>,
    range: Range<u64>,
    counter: LossCounter,
}

impl ScanLosses {
    /// A new counter for the bytes `range` of `file`.
    pub(super) fn create_counter(&self, file: &Arc<ScanFile>, range: &Range<u64>) -> LossCounter {
        let counter = LossCounter::default();
        let mut ranges = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        ranges.push(RangeCounter {
            file: Arc::clone(file),
            range: range.clone(),
            counter: counter.clone(),
        });
        counter
    }
}

impl WarningSource for ScanLosses {
    fn take_warnings(&self) -> Vec<String> {
        let mut ranges =
            std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        ranges.sort_by_key(|entry| (Arc::as_ptr(&entry.file), entry.range.start));
        let mut losses = Vec::new();
        for ranges in ranges.chunk_by(|a, b| Arc::ptr_eq(&a.file, &b.file)) {
            losses.extend(take_file_losses(ranges));
        }
        losses.sort_by_cached_key(|(file, _)| file.data.location.to_string());

        let mut by_column = BTreeMap::<_, (&ScanFile, Loss)>::new();
        for (file, loss) in losses {
            by_column
                .entry(loss.column.clone())
                .and_modify(|(_, first)| first.count += loss.count)
                .or_insert((file, loss));
        }
        let format_warning = |(file, loss): (&ScanFile, Loss)| {
            let hint = get_hint(file, &loss).unwrap_or_default();
            format!("{loss} of {}{hint}", file.data.location)
        };
        by_column.into_values().map(format_warning).collect()
    }
}

/// The losses in the ascending `ranges` of one file, with rows counted from the file's start where
/// every earlier range has been read to its end.
fn take_file_losses(ranges: &[RangeCounter]) -> Vec<(&ScanFile, Loss)> {
    let (mut losses, mut next_byte, mut next_row) = (Vec::new(), 0, Some(0));
    for RangeCounter {
        file,
        range,
        counter,
    } in ranges
    {
        let first_row = next_row.filter(|_| range.start == next_byte);
        for mut loss in counter.take_losses() {
            if let RowPosition::InRange(index) = loss.row {
                loss.row = first_row.map_or(RowPosition::Unknown, |first| {
                    RowPosition::InFile(first + index)
                });
            }
            losses.push((&**file, loss));
        }
        next_byte = range.end;
        next_row = first_row.zip(counter.row_count()).map(|(a, b)| a + b);
    }
    losses
}

/// The setting that would probably fix a loss in the first row of a file with a line SerDe.
fn get_hint(file: &ScanFile, loss: &Loss) -> Option<String> {
    if file.layout.format.is_self_describing() || loss.row != RowPosition::InFile(0) {
        return None;
    }
    let column = loss.column.as_ref()?;
    if loss.value.trim().eq_ignore_ascii_case(column) {
        return Some("; if that is a header row, set skip.header.line.count".into());
    }
    let delimiter = COMMON_DELIMITERS
        .iter()
        .find(|delimiter| loss.value.contains(**delimiter))?;
    (*column == file.layout.declared.first()?.name)
        .then(|| format!("; if {delimiter:?} is the file's field delimiter, declare it"))
}
