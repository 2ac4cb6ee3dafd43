//! Lists an Iceberg table's files: those in its snapshot.

mod format;
mod optimize;
mod rewrite;
mod row_change;
mod write;

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::catalog::{Session, TableProvider};
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::{Expr, lit};
use datafusion::physical_plan::ExecutionPlan;
use datafusion_hive_formats::{ColumnMappingMode, Format};
use datafusion_hive_iceberg::{self as iceberg, FileScanTask, IcebergTable, SystemTable};
use datafusion_hive_model::{Field, MetadataColumn, Result, StorageFormat, Table};
use datafusion_hive_planner::TableVersion;
use datafusion_hive_warehouse::{Listing, Warehouse};
use futures::future::BoxFuture;

use self::rewrite::find_row_column;
use super::metadata_columns::get_metadata_value;
use super::{
    ChangeTarget, FileTable, ScanRequest, StoredStatistics, WriteMode, metadata, statistics,
};
use crate::HiveCatalog;
use crate::error::{IntoDataFusion, reject_invalid};
use crate::options::HiveOptions;
use crate::scan::{FileReadSchema, ScanFile, TableScanPlan, extract_constraint, to_scalar_value};
use crate::write::TransactionFactory;

pub(super) use format::{IcebergFormat, is_iceberg_definition};
pub(crate) use row_change::ChangePlan;

#[derive(Clone, Debug)]
pub(crate) struct IcebergFileTable {
    pub(crate) table: IcebergTable,
    catalog: Arc<str>,
    /// For a rewrite, the only files that scans read.
    rewrite: Option<Vec<FileScanTask>>,
}

impl IcebergFileTable {
    pub(crate) fn new(catalog: &HiveCatalog, table: IcebergTable) -> Self {
        Self {
            table,
            catalog: catalog.name().into(),
            rewrite: None,
        }
    }

    fn create_scan_file(
        &self,
        planned: FileScanTask,
        layout: Arc<FileReadSchema>,
        metadata_columns: &[MetadataColumn],
    ) -> DataFusionResult<ScanFile> {
        let fields = self.fields().iter().enumerate();
        let partition = fields.filter_map(|(index, field)| {
            Some(
                to_scalar_value(planned.get_partition_constant(field)?, &field.hive_type)
                    .map(|value| (index, value)),
            )
        });
        let mut constants = partition.collect::<DataFusionResult<Vec<_>>>()?;
        let mut row_columns = Vec::new();
        for (index, column) in (self.fields().len()..).zip(metadata_columns) {
            match find_row_column(*column, &planned) {
                Some(row_column) => row_columns.push((index, row_column)),
                None => constants.push((index, get_metadata_value(*column, &planned.file, ""))),
            }
        }
        Ok(ScanFile {
            acid: None,
            deletes: planned.deletes(),
            data: planned.file,
            layout,
            constants,
            row_columns,
        })
    }

    fn create_read_schema(&self, format: StorageFormat) -> Result<Arc<FileReadSchema>> {
        let fields = self.fields();
        Ok(Arc::new(FileReadSchema {
            format: Format::from_storage_format(format)?,
            columns: fields.into(),
            declared: fields.into(),
            matching: ColumnMappingMode::FieldId,
            defaults: self.table.list_initial_defaults(),
        }))
    }
}

pub(crate) async fn load_system_table(
    table: &IcebergTable,
    name: &str,
) -> DataFusionResult<Arc<dyn TableProvider>> {
    match SystemTable::from_name(name) {
        Some(kind) => table
            .read_system_table(kind)
            .await
            .into_datafusion()
            .map(metadata::create_static_table),
        None => reject_invalid(format!(
            "table {} has no metadata table ${name}",
            table.entry().get_full_name()
        )),
    }
}

impl FileTable for IcebergFileTable {
    fn definition(&self) -> &Table {
        self.table.entry()
    }

    fn fields(&self) -> &[Field] {
        self.table.fields()
    }

    /// Files written under an older partition spec may contain any value of the current keys.
    fn supports_exact_pushdown(&self, _: &Expr) -> bool {
        false
    }

    fn get_default_value(&self, field: &Field) -> DataFusionResult<Option<Expr>> {
        let value = self.table.get_write_default(field).into_datafusion()?;
        let value = value.map(|value| to_scalar_value(Some(&value), &field.hive_type).map(lit));
        value.transpose()
    }

    fn as_change_target(&self) -> ChangeTarget<'_> {
        ChangeTarget::Rows(self)
    }

    fn begin_analyze<'a>(
        &'a self,
        _: &'a dyn Session,
        _: &'a [Expr],
    ) -> BoxFuture<'a, DataFusionResult<Option<(Warehouse, Listing)>>> {
        Box::pin(std::future::ready(Ok(None)))
    }

    fn read_statistics<'a>(
        &'a self,
        _: &'a dyn Session,
    ) -> BoxFuture<'a, DataFusionResult<StoredStatistics>> {
        Box::pin(async move {
            let files = self
                .table
                .plan_scan(&Default::default())
                .await
                .into_datafusion()?
                .files;
            Ok(StoredStatistics {
                row_count: Some(files.iter().map(|file| file.row_count).sum()),
                columns: Vec::new(),
            })
        })
    }

    fn check_columns(&self, projection: Option<&Vec<usize>>) -> DataFusionResult<()> {
        let all = || Vec::from_iter(0..self.fields().len());
        (self
            .table
            .check_columns(projection.cloned().unwrap_or_else(all)))
        .into_datafusion()
    }

    fn has_metadata_column(&self, column: MetadataColumn) -> bool {
        match column {
            MetadataColumn::Path
            | MetadataColumn::InputFileName
            | MetadataColumn::FileSize
            | MetadataColumn::RowPosition => true,
            MetadataColumn::RowId | MetadataColumn::LastUpdatedSequenceNumber => {
                self.table.has_row_lineage()
            }
            _ => false,
        }
    }

    fn plan_files<'a>(
        &'a self,
        session: &'a dyn Session,
        request: &'a ScanRequest<'a>,
    ) -> BoxFuture<'a, DataFusionResult<TableScanPlan>> {
        Box::pin(async move {
            let constraint = extract_constraint(request.filters, request.schema);
            let mut trace = vec![("table", self.definition().get_full_name())];
            let planned = match &self.rewrite {
                Some(files) => files.clone(),
                None => {
                    let plan = self.table.plan_scan(&constraint).await.into_datafusion()?;
                    let counts = [
                        ("manifests", plan.trace.manifests),
                        ("manifests_read", plan.trace.manifests_read),
                        ("files_considered", plan.trace.files_considered),
                        ("pruned_by_partition", plan.trace.pruned_by_partition),
                        ("pruned_by_bounds", plan.trace.pruned_by_bounds),
                        ("delete_files", plan.trace.delete_files),
                        ("files", plan.files.len()),
                    ];
                    trace.extend(counts.map(|(name, count)| (name, count.to_string())));
                    plan.files
                }
            };
            let statistics =
                match HiveOptions::from_config(session.config_options()).statistics_enabled {
                    true => statistics::create_file_statistics(
                        request.schema,
                        Some(planned.iter().map(|file| file.row_count).sum()),
                        planned.iter().map(|file| file.file.meta.size).sum(),
                    ),
                    false => datafusion::common::Statistics::new_unknown(request.schema),
                };
            let formats = [
                StorageFormat::Parquet,
                StorageFormat::Orc,
                StorageFormat::Avro,
            ];
            let layouts: HashMap<_, _> = formats
                .into_iter()
                .map(|format| Ok((format, self.create_read_schema(format)?)))
                .collect::<Result<_>>()
                .into_datafusion()?;
            let files = planned.into_iter().map(|file| {
                let layout = Arc::clone(&layouts[&file.format]);
                self.create_scan_file(file, layout, request.metadata_columns)
            });
            Ok(TableScanPlan {
                schema: Arc::clone(request.schema),
                files: files.collect::<DataFusionResult<_>>()?,
                listing: None,
                catalog: Arc::clone(&self.catalog),
                stores: self.table.warehouse().stores.clone(),
                constraint,
                statistics,
                trace,
            })
        })
    }

    fn prepare_write(
        &self,
        session: &dyn Session,
        mode: &WriteMode,
        _: &Arc<dyn ExecutionPlan>,
    ) -> DataFusionResult<TransactionFactory> {
        write::prepare_write(
            self,
            HiveOptions::from_config(session.config_options()),
            mode,
        )
        .into_datafusion()
    }

    fn with_ref(&self, name: &str, is_branch: bool) -> DataFusionResult<Arc<dyn FileTable>> {
        let kind = if is_branch {
            iceberg::RefKind::Branch
        } else {
            iceberg::RefKind::Tag
        };
        Ok(Arc::new(Self {
            table: self.table.at_ref(kind, name).into_datafusion()?,
            ..self.clone()
        }))
    }

    fn with_version(&self, version: &TableVersion) -> DataFusionResult<Arc<dyn FileTable>> {
        let version = match version {
            TableVersion::Snapshot(id) => iceberg::SnapshotSelector::Snapshot(*id),
            TableVersion::Reference(name) => iceberg::SnapshotSelector::Reference(name.clone()),
            TableVersion::Time(millis) => iceberg::SnapshotSelector::Time(*millis),
        };
        Ok(Arc::new(Self {
            table: self.table.at_snapshot(&version).into_datafusion()?,
            rewrite: None,
            ..self.clone()
        }))
    }
}
