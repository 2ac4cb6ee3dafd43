//! Holds rows, spilling to disk if necessary, until the input ends and each destination is written
//! to a single file.
//!
//! A run is one buffer's rows, sorted by destination and divided into pages. Reading the
//! destinations in ascending order therefore loads each page once.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::ipc::reader::StreamReader;
use datafusion::arrow::ipc::writer::StreamWriter;
use datafusion::common::exec_datafusion_err;
use datafusion::error::Result;
use datafusion::execution::{DiskManager, SpillFile, SpillWriter};

use super::buffer::DestinationRanges;
use super::lock_mutex;

/// A page of every run is in memory at once while the files are written.
const PAGE_ROWS: usize = 2048;

pub(super) struct SortedRun {
    pages: Vec<Page>,
    /// A page that overlaps none of these ranges is left empty.
    spans: DestinationRanges,
}

enum Page {
    Memory(RecordBatch),
    Disk(Arc<PageSpillFile>, Range<u64>),
}

/// A temporary file of pages, each a whole Arrow IPC stream.
pub(super) struct PageSpillFile {
    /// The writer and the number of bytes written. The writer counts them against the session's
    /// disk limit.
    writer: Mutex<(Box<dyn SpillWriter>, u64)>,
    reader: Mutex<File>,
    _removed_on_drop: Arc<dyn SpillFile>,
}

impl SortedRun {
    /// Creates a run of the `spans` of `rows`, stored in `spill`, or in memory if that is `None`.
    pub(super) fn new(
        rows: &RecordBatch,
        spans: DestinationRanges,
        spill: Option<&Arc<PageSpillFile>>,
    ) -> Result<Self> {
        let page = |number: usize| {
            let page_rows = number * PAGE_ROWS..rows.num_rows().min((number + 1) * PAGE_ROWS);
            let next = spans.get(spans.partition_point(|(_, span)| span.end <= page_rows.start));
            let batch = rows.slice(page_rows.start, page_rows.len());
            Ok(match spill {
                _ if next.is_none_or(|(_, span)| span.start >= page_rows.end) => {
                    Page::Memory(RecordBatch::new_empty(rows.schema()))
                }
                Some(spill) => Page::Disk(Arc::clone(spill), spill.append_page(&batch)?),
                None => Page::Memory(batch),
            })
        };
        let pages = (0..rows.num_rows().div_ceil(PAGE_ROWS))
            .map(page)
            .collect::<Result<_>>()?;
        Ok(Self { pages, spans })
    }

    fn get_row_range(&self, destination: usize) -> Range<usize> {
        let found = self
            .spans
            .binary_search_by_key(&destination, |(destination, _)| *destination);
        found.map_or(0..0, |index| self.spans[index].1.clone())
    }
}

impl PageSpillFile {
    pub(super) fn new(disks: &Arc<DiskManager>) -> Result<Self> {
        let file = disks.create_tmp_file("writing to many partitions")?;
        let path = file.path().ok_or_else(|| {
            exec_datafusion_err!("writing to many partitions needs temporary files on local disk")
        })?;
        Ok(Self {
            writer: Mutex::new((file.open_writer()?, 0)),
            reader: Mutex::new(File::open(path)?),
            _removed_on_drop: file,
        })
    }

    fn append_page(&self, batch: &RecordBatch) -> Result<Range<u64>> {
        // Uncompacted string views would serialize every buffer that they reference.
        let compact = |column: &ArrayRef| {
            column
                .as_string_view_opt()
                .map_or_else(|| Arc::clone(column), |text| Arc::new(text.gc()) as _)
        };
        let batch = RecordBatch::try_new(
            batch.schema(),
            batch.columns().iter().map(compact).collect(),
        )?;
        let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
        writer.write(&batch)?;
        let bytes = writer.into_inner()?;
        let (file, end) = &mut *lock_mutex(&self.writer);
        file.write_all(&bytes)
            .and_then(|()| file.flush())
            .map_err(|cause| {
                exec_datafusion_err!("cannot spill rows to a temporary file: {cause}")
            })?;
        *end += bytes.len() as u64;
        Ok(*end - bytes.len() as u64..*end)
    }

    fn load_page(&self, range: &Range<u64>) -> Result<RecordBatch> {
        let mut file = lock_mutex(&self.reader);
        file.seek(SeekFrom::Start(range.start))?;
        let page =
            StreamReader::try_new_buffered((&*file).take(range.end - range.start), None)?.next();
        Ok(page.ok_or_else(|| {
            exec_datafusion_err!("the spill file has no page at bytes {range:?}")
        })??)
    }
}

/// A page's index and its rows.
type LoadedPage = (usize, RecordBatch);

/// One reader's position in all the runs.
#[derive(Clone)]
pub(super) struct RunCursor {
    runs: Arc<Vec<SortedRun>>,
    /// For each run, the page last loaded.
    loaded: Arc<Mutex<Vec<Option<LoadedPage>>>>,
}

impl RunCursor {
    pub(super) fn new(runs: Arc<Vec<SortedRun>>) -> Self {
        Self {
            loaded: Arc::new(Mutex::new(vec![None; runs.len()])),
            runs,
        }
    }

    /// Returns the rows of `destination`, one slice for each page.
    pub(super) fn read_rows(
        &self,
        destination: usize,
    ) -> impl Iterator<Item = Result<RecordBatch>> + Send + use<> {
        let slices = self.runs.iter().enumerate().flat_map(|(index, run)| {
            let span = run.get_row_range(destination);
            let pages = span.start / PAGE_ROWS..span.end.div_ceil(PAGE_ROWS);
            pages.map(move |page| {
                (
                    index,
                    page,
                    span.start.max(page * PAGE_ROWS)..span.end.min((page + 1) * PAGE_ROWS),
                )
            })
        });
        let cursor = self.clone();
        let slice = move |(run, page, rows): (usize, usize, Range<usize>)| {
            Ok(cursor
                .get_page(run, page)?
                .slice(rows.start % PAGE_ROWS, rows.len()))
        };
        slices.collect::<Vec<_>>().into_iter().map(slice)
    }

    fn get_page(&self, run: usize, page: usize) -> Result<RecordBatch> {
        let (spill, range) = match &self.runs[run].pages[page] {
            Page::Memory(batch) => return Ok(batch.clone()),
            Page::Disk(spill, range) => (spill, range),
        };
        let mut loaded = lock_mutex(&self.loaded);
        match &loaded[run] {
            Some((number, batch)) if *number == page => Ok(batch.clone()),
            _ => Ok(loaded[run]
                .insert((page, spill.load_page(range)?))
                .1
                .clone()),
        }
    }
}
