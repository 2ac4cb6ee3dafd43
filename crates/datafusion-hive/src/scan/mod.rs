//! The scan that Hive and Iceberg tables share.
//!
//! A table lists the files that a query needs. They are divided into splits and read by a
//! `DataSourceExec` whose source selects a reader for each file, since partitions may differ in
//! format and columns.

mod constraint;
mod deletes;
mod estimate;
mod expr_adapter;
mod input;
mod losses;
mod nan;
mod opener;
mod parquet;
mod projector;
#[cfg(feature = "ballista")]
pub(crate) mod proto;
mod records;
mod source;
mod splits;
mod top_n;

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::Session;
use datafusion::common::{ScalarValue, Statistics};
use datafusion::datasource::physical_plan::FileScanConfigBuilder;
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::Result;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::physical_plan::ExecutionPlan;
use datafusion_hive_formats::{ColumnMappingMode, Format};
use datafusion_hive_model::{Field, StorageFormat, Table, TupleDomain};
use datafusion_hive_warehouse::{AcidPartition, DataFile, Listing, StorageRegistry};
use serde::{Deserialize, Serialize};

use self::deletes::DeleteFiles;
use self::source::HiveSource;

pub(crate) use constraint::{extract_constraint, rejects_all_rows, to_scalar_value};
pub(crate) use estimate::estimate_scan;
pub(crate) use top_n::add_key_passes;

/// The format and column mapping that a group of files shares.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct FileReadSchema {
    pub(crate) format: Format,
    /// The leading columns of the table, which are those that files may store.
    pub(crate) columns: Arc<[Field]>,
    /// The columns that the partition declares for its files, for formats that are not
    /// self-describing.
    pub(crate) declared: Vec<Field>,
    pub(crate) matching: ColumnMappingMode,
    /// The values of the columns that a file may lack, by field id. Any other is NULL there.
    pub(crate) defaults: Vec<(i32, datafusion_hive_model::Value)>,
}

/// A file to scan.
#[derive(Clone, Debug)]
pub(crate) struct ScanFile {
    pub(crate) data: DataFile,
    pub(crate) layout: Arc<FileReadSchema>,
    /// The table index and value of each column that is constant in the file. These override stored
    /// values.
    pub(crate) constants: Vec<(usize, ScalarValue)>,
    /// The table index of each column that is computed from the position of a row.
    pub(crate) row_columns: Vec<(usize, RowColumn)>,
    pub(crate) deletes: Option<DeleteFiles>,
    pub(crate) acid: Option<Arc<AcidPartition>>,
}

/// A column that identifies a row.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum RowColumn {
    /// The index of the row in its file.
    Position,
    /// The value of this stored column, or else this first value plus the position.
    RowId(Arc<Field>, Option<i64>),
    /// The value of this stored column, or else this constant.
    Inherited(Arc<Field>, Option<i64>),
}

impl ScanFile {
    fn is_parquet(&self) -> bool {
        self.layout.format.self_describing_format() == Some(StorageFormat::Parquet)
    }

    /// Whether it is Parquet or ORC. Their readers announce their reads, and know the positions of
    /// the rows even if they skip some.
    fn is_columnar(&self) -> bool {
        self.is_parquet() || self.layout.format.self_describing_format() == Some(StorageFormat::Orc)
    }

    fn needs_row_positions(&self) -> bool {
        self.deletes.is_some() || !self.row_columns.is_empty()
    }
}

/// The result of a table's scan planning.
#[derive(Clone)]
pub(crate) struct TableScanPlan {
    pub(crate) schema: SchemaRef,
    pub(crate) files: Vec<ScanFile>,
    /// The catalog's name, by which another process looks up its own `stores`.
    pub(crate) catalog: Arc<str>,
    pub(crate) stores: StorageRegistry,
    /// The Hive table and the listing of it that the files came from.
    pub(crate) listing: Option<(Arc<Table>, Arc<Listing>)>,
    pub(crate) constraint: TupleDomain,
    pub(crate) statistics: Statistics,
    /// Planning counters for EXPLAIN, as names and values.
    pub(crate) trace: Vec<(&'static str, String)>,
}

/// The listings of `table` that the scans in `plan` read.
pub(crate) fn collect_listings(plan: &Arc<dyn ExecutionPlan>, table: &Table) -> Vec<Arc<Listing>> {
    let source = plan
        .downcast_ref::<DataSourceExec>()
        .and_then(|scan| scan.downcast_to_file_source::<HiveSource>());
    let own_listing = source
        .and_then(|(_, source)| source.listing.clone())
        .filter(|(read, _)| read.storage.location == table.storage.location);
    let child_listings = plan
        .children()
        .into_iter()
        .flat_map(|child| collect_listings(child, table));
    own_listing
        .map(|(_, listing)| listing)
        .into_iter()
        .chain(child_listings)
        .collect()
}

impl TableScanPlan {
    pub(crate) fn create_exec(
        self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let source = HiveSource {
            listing: self.listing,
            trace: self.trace.into(),
            ..HiveSource::new(
                self.schema,
                self.constraint,
                self.catalog,
                Some(self.stores),
                session.config(),
            )
        };
        source
            .progress
            .expect(self.files.iter().map(|file| file.data.meta.size).sum());
        // Each file carries its own store, so this URL is never used to read.
        let config =
            FileScanConfigBuilder::new(ObjectStoreUrl::local_filesystem(), Arc::new(source))
                .with_file_groups(splits::create_file_groups(
                    self.files,
                    session.config_options(),
                ))
                .with_statistics(self.statistics)
                .with_projection_indices(projection.cloned())?
                .with_limit(limit)
                .build();
        Ok(DataSourceExec::from_data_source(config))
    }
}
