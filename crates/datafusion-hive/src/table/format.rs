//! What differs between Hive, Iceberg and HBase tables when they are loaded, created and changed.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::error::Result as DataFusionResult;
use datafusion_hive_model::ddl::{
    PartitionSpec, SyncMode, TableChange, TableDefinition, TableName,
};
use datafusion_hive_model::{Field, Result, Table, TableKind, TimestampPrecision};
use datafusion_hive_warehouse::ddl::{self, StatementContext, WarningList};
use datafusion_hive_warehouse::{ListingOptions, Location, Warehouse};

use super::FileTable;
use super::hive::HiveFormat;
use crate::options::HiveOptions;
use crate::{HiveCatalog, Warnings};

/// What loading a table takes from the catalog and the session.
pub(crate) struct TableContext {
    pub(crate) catalog: HiveCatalog,
    pub(crate) warehouse: Warehouse,
    pub(crate) timestamp_precision: TimestampPrecision,
    pub(crate) warnings: Warnings,
}

impl TableContext {
    /// Without a session, the session properties have their defaults.
    pub(crate) fn new(catalog: &HiveCatalog, session: Option<&dyn Session>) -> Self {
        let options = session.map(|session| HiveOptions::from_config(session.config_options()));
        Self {
            catalog: catalog.clone(),
            warehouse: catalog.get_warehouse(session),
            timestamp_precision: options
                .map(|options| options.timestamp_precision)
                .unwrap_or_default(),
            warnings: session
                .map(|session| Warnings::from_config(session.config()))
                .unwrap_or_default(),
        }
    }
}

/// What a DDL statement or a procedure takes from the catalog and the session.
pub(crate) struct DdlContext {
    pub(crate) table: TableContext,
    pub(crate) statement: StatementContext,
}

impl DdlContext {
    pub(crate) fn warehouse(&self) -> &Warehouse {
        &self.table.warehouse
    }

    pub(crate) fn add_warnings(&self, warnings: Vec<String>) {
        self.table.warnings.extend(warnings);
    }
}

/// A kind of table. The provided methods suit a table that its metastore entry defines in full.
#[async_trait]
pub(crate) trait TableFormat: Sync {
    /// Returns the provider of a table or, with `suffix`, of a metadata table such as `t$partitions`.
    async fn load(
        &self,
        context: &TableContext,
        entry: Table,
        suffix: Option<&str>,
    ) -> DataFusionResult<Arc<dyn TableProvider>>;

    /// Whether `CREATE TABLE AS` stores the value of `now()` with its time zone.
    fn stores_instants(&self) -> bool {
        false
    }

    /// Returns a table with `columns` that is created when a write to it commits, or `None` if the
    /// table exists and `definition` has `IF NOT EXISTS`. Nothing is stored.
    async fn prepare_for_write(
        &self,
        context: &DdlContext,
        definition: &TableDefinition,
        columns: &[Field],
    ) -> DataFusionResult<Option<Arc<dyn FileTable>>>;

    async fn create(&self, context: &DdlContext, definition: &TableDefinition) -> Result<()> {
        context.add_warnings(
            ddl::create_table(context.warehouse(), definition, &context.statement).await?,
        );
        Ok(())
    }

    async fn alter(&self, context: &DdlContext, entry: Table, change: &TableChange) -> Result<()> {
        alter_entry(context, entry, change).await
    }

    async fn truncate(
        &self,
        context: &DdlContext,
        mut entry: Table,
        partition: &PartitionSpec,
    ) -> Result<()> {
        context.warehouse().resolve_columns(&mut entry).await?;
        context.add_warnings(ddl::truncate_table(context.warehouse(), &entry, partition).await?);
        Ok(())
    }

    /// Returns the names of the partitions that have the values of `spec`.
    async fn list_partition_names(
        &self,
        context: &DdlContext,
        mut entry: Table,
        spec: &PartitionSpec,
    ) -> Result<Vec<String>> {
        context.warehouse().resolve_columns(&mut entry).await?;
        let selection = ListingOptions {
            constraint: ddl::spec_to_constraint(&entry, spec)?,
            now: context.statement.now,
            ..ListingOptions::default()
        };
        let listing = context
            .warehouse()
            .list_partitions(&entry, &selection)
            .await?;
        Ok(listing
            .partitions
            .into_iter()
            .map(|partition| partition.name)
            .collect())
    }

    /// Runs `MSCK REPAIR TABLE`.
    async fn repair(
        &self,
        context: &DdlContext,
        mut entry: Table,
        mode: SyncMode,
    ) -> Result<WarningList> {
        context.warehouse().resolve_columns(&mut entry).await?;
        ddl::repair_table(context.warehouse(), &entry, mode).await
    }

    /// Runs `sync_partition_metadata`.
    async fn sync_partitions(
        &self,
        context: &DdlContext,
        entry: Table,
        mode: SyncMode,
        case_sensitive: bool,
    ) -> Result<WarningList> {
        ddl::sync_partitions(context.warehouse(), &entry, mode, case_sensitive).await
    }

    /// Runs `LOAD DATA`. `flags` are its `LOCAL` and `OVERWRITE`.
    async fn load_data(
        &self,
        context: &DdlContext,
        mut entry: Table,
        path: &str,
        flags: (bool, bool),
        partition: &PartitionSpec,
    ) -> Result<WarningList> {
        let (warehouse, now) = (context.warehouse(), context.statement.now);
        warehouse.resolve_columns(&mut entry).await?;
        ddl::load_data(warehouse, &entry, path, flags, partition, now).await
    }

    /// Returns the entry with the table's current columns.
    async fn describe(&self, context: &DdlContext, mut entry: Table) -> Result<Table> {
        context.warehouse().resolve_columns(&mut entry).await?;
        Ok(entry)
    }

    /// Returns the entry with the table's current properties.
    async fn describe_properties(&self, _: &DdlContext, entry: Table) -> Result<Table> {
        Ok(entry)
    }

    /// Returns the text of `SHOW CREATE TABLE`.
    async fn show_create(&self, context: &DdlContext, entry: &Table) -> Result<String> {
        let mut table = entry.clone();
        // A managed table's directory inside its schema's is the catalog's choice, whatever its name.
        let parent = Location::parse(&table.storage.location)
            .ok()
            .and_then(|location| location.parent());
        if table.kind == TableKind::Managed
            && parent
                == Some(
                    context
                        .warehouse()
                        .get_schema_location(&table.schema)
                        .await?,
                )
        {
            table.storage.location.clear();
        }
        Ok(datafusion_hive_sql::show_create_table(
            &context.statement.catalog,
            &table,
        ))
    }
}

/// Applies `change` to a metastore entry.
pub(super) async fn alter_entry(
    context: &DdlContext,
    entry: Table,
    change: &TableChange,
) -> Result<()> {
    let name = TableName {
        catalog: None,
        schema: Some(entry.schema),
        table: entry.name,
    };
    context.add_warnings(
        ddl::alter_table(
            context.warehouse(),
            &name,
            false,
            change,
            &context.statement,
        )
        .await?,
    );
    Ok(())
}

/// Returns the format of the table with the metastore entry `entry`.
pub(crate) fn get_table_format(entry: &Table) -> &'static dyn TableFormat {
    match entry {
        #[cfg(feature = "iceberg")]
        _ if entry.is_iceberg() => &super::iceberg::IcebergFormat,
        #[cfg(feature = "hbase")]
        _ if datafusion_hive_hbase::is_hbase(entry) => &super::hbase::HBaseFormat,
        _ => &HiveFormat,
    }
}

/// Returns the format of the table that `definition` creates.
pub(crate) async fn get_format_for_definition(
    context: &DdlContext,
    definition: &TableDefinition,
) -> Result<&'static dyn TableFormat> {
    Ok(match (context.warehouse(), definition) {
        #[cfg(feature = "iceberg")]
        _ if super::iceberg::is_iceberg_definition(context, definition).await? => {
            &super::iceberg::IcebergFormat
        }
        #[cfg(feature = "hbase")]
        _ if definition.is_hbase() => &super::hbase::HBaseFormat,
        _ => &HiveFormat,
    })
}
