//! Rows that are deleted without a rewrite of their files.

mod file;
mod index;
mod vector;
mod write;

use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use arrow_row::{RowConverter, SortField};
use datafusion_hive_model::{Field, Result};
use datafusion_hive_warehouse::StorageRegistry;
use futures::{StreamExt, TryStreamExt, stream};
use roaring::RoaringTreemap;

use file::DeleteContent;
pub use file::DeleteFile;
pub(crate) use index::{DeleteIndex, find_referenced_path};

use crate::plan::CONCURRENCY;

/// The deleted rows of one data file.
#[derive(Clone, Debug, Default)]
pub struct Deletes {
    /// Row indexes from 0.
    pub(crate) positions: RoaringTreemap,
    /// Deletes by value. A row stays only if every one of them keeps it.
    equality: Vec<EqualityDeletes>,
}

/// Values of some columns that mark a row as deleted. NULL equals NULL.
#[derive(Clone, Debug)]
struct EqualityDeletes {
    fields: Vec<Field>,
    keys: Vec<Arc<EqualityKeys>>,
}

/// The rows of an equality delete file, in Arrow's row format.
type EqualityKeys = HashSet<Box<[u8]>>;

/// The delete files that apply to one data file.
#[derive(Clone, Debug)]
pub struct DeleteFiles {
    /// The data file's path exactly as the manifest has it, which is how delete files refer to it.
    pub data_path: String,
    /// Each is read once for all the data files that share it.
    pub files: Vec<Arc<DeleteFile>>,
}

impl DeleteFiles {
    /// Reads the deleted rows.
    ///
    /// # Errors
    /// If a delete file is missing or corrupt.
    pub async fn load(&self, stores: &StorageRegistry) -> Result<Deletes> {
        let loads: Vec<_> = self
            .files
            .iter()
            .map(|file| file.load_content(stores))
            .collect();
        let mut loads = stream::iter(loads).buffered(CONCURRENCY);
        let mut deletes = Deletes::default();
        while let Some(content) = loads.try_next().await? {
            match content {
                DeleteContent::Positions(by_file) => {
                    if let Some(positions) = by_file.get(&self.data_path) {
                        deletes.positions |= positions;
                    }
                }
                DeleteContent::Keys(fields, keys) => {
                    match deletes
                        .equality
                        .iter_mut()
                        .find(|other| other.fields == *fields)
                    {
                        Some(same) => same.keys.push(keys.clone()),
                        None => deletes.equality.push(EqualityDeletes {
                            fields: fields.clone(),
                            keys: vec![keys.clone()],
                        }),
                    }
                }
            }
        }
        Ok(deletes)
    }
}

impl Deletes {
    /// The columns that equality deletes compare. The table may have dropped some since, so find
    /// them in a data file by their own ids, and among its constants.
    pub fn key_fields(&self) -> impl Iterator<Item = &Field> {
        self.equality.iter().flat_map(|equality| &equality.fields)
    }

    /// Marks the rows that are not deleted, given their ascending `positions` in the file and their
    /// values of [`Self::key_fields`].
    ///
    /// # Errors
    /// If `keys` have other types.
    pub fn compute_keep_mask(&self, positions: &[i64], keys: &[ArrayRef]) -> Result<BooleanArray> {
        let (mut keep, mut columns) = (self.compute_position_mask(positions), 0..0);
        for equality in &self.equality {
            columns = columns.end..columns.end + equality.fields.len();
            let rows =
                create_row_converter(&equality.fields)?.convert_columns(&keys[columns.clone()])?;
            let is_kept = |index| {
                !equality
                    .keys
                    .iter()
                    .any(|keys| keys.contains(rows.row(index).data()))
            };
            keep = &keep & &BooleanBuffer::collect_bool(positions.len(), is_kept);
        }
        Ok(keep.into())
    }

    fn compute_position_mask(&self, positions: &[i64]) -> BooleanBuffer {
        let mut keep = BooleanBufferBuilder::new(positions.len());
        keep.append_n(positions.len(), true);
        if let (Some(&first), Some(&last)) = (positions.first(), positions.last()) {
            let is_contiguous = (last - first) as usize + 1 == positions.len();
            let mut deleted = self.positions.iter();
            deleted.advance_to(first as u64);
            for position in deleted.take_while(|position| *position <= last as u64) {
                let index = match is_contiguous {
                    true => Ok((position - first as u64) as usize),
                    false => positions.binary_search(&(position as i64)),
                };
                if let Ok(index) = index {
                    keep.set_bit(index, false);
                }
            }
        }
        keep.finish()
    }

    /// The number of remaining rows in a file of `row_count` rows, or `None` if it depends on
    /// their values.
    pub(crate) fn count_remaining_rows(&self, row_count: u64) -> Option<u64> {
        (self.equality.is_empty())
            .then(|| row_count - self.positions.range_cardinality(..row_count))
    }
}

fn create_row_converter(fields: &[Field]) -> Result<RowConverter> {
    let types = fields
        .iter()
        .map(|field| SortField::new(field.hive_type.to_arrow()));
    Ok(RowConverter::new(types.collect())?)
}
