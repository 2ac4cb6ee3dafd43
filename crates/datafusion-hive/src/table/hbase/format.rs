//! Loads and declares HBase tables.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::TableProvider;
use datafusion::error::Result as DataFusionResult;
use datafusion_hive_hbase::HBaseTable;
use datafusion_hive_model::ddl::TableDefinition;
use datafusion_hive_model::{Field, Result, Table};
use datafusion_hive_warehouse::ddl::prepare_table;

use super::HBaseTableProvider;
use crate::error::reject_unsupported;
use crate::table::format::TableFormat;
use crate::table::hive::HiveFormat;
use crate::table::{DdlContext, FileTable, TableContext};

pub(crate) struct HBaseFormat;

#[async_trait]
impl TableFormat for HBaseFormat {
    async fn load(
        &self,
        context: &TableContext,
        entry: Table,
        suffix: Option<&str>,
    ) -> DataFusionResult<Arc<dyn TableProvider>> {
        match suffix {
            None => Ok(Arc::new(HBaseTableProvider::new(
                &context.catalog,
                &entry,
                context.timestamp_precision,
            )?)),
            Some(_) => HiveFormat.load(context, entry, suffix).await,
        }
    }

    async fn prepare_for_write(
        &self,
        _: &DdlContext,
        definition: &TableDefinition,
        _: &[Field],
    ) -> DataFusionResult<Option<Arc<dyn FileTable>>> {
        reject_unsupported(format!(
            "{} is an HBase table, and writing is not supported",
            definition.name
        ))
    }

    /// Rejects an invalid column mapping now, and not at the first query.
    async fn create(&self, context: &DdlContext, definition: &TableDefinition) -> Result<()> {
        if let Some(new) =
            prepare_table(context.warehouse(), definition, None, &context.statement).await?
        {
            HBaseTable::new(
                &new.table,
                context.table.catalog.hbase(),
                context.table.timestamp_precision,
            )?;
        }
        HiveFormat.create(context, definition).await
    }
}
