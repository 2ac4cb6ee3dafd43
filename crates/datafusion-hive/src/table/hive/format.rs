//! Loads, creates and changes Hive tables.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::TableProvider;
use datafusion::error::Result as DataFusionResult;
use datafusion_hive_model::ddl::TableDefinition;
use datafusion_hive_model::{Field, Table};
use datafusion_hive_warehouse::ddl::prepare_table;

use super::HiveFileTable;
use crate::error::{IntoDataFusion, reject_invalid};
use crate::table::format::TableFormat;
use crate::table::{DdlContext, FileTable, HiveTable, TableContext, metadata};

pub(crate) struct HiveFormat;

#[async_trait]
impl TableFormat for HiveFormat {
    async fn load(
        &self,
        context: &TableContext,
        entry: Table,
        suffix: Option<&str>,
    ) -> DataFusionResult<Arc<dyn TableProvider>> {
        let open =
            |entry| HiveFileTable::new(context.catalog.clone(), entry, context.timestamp_precision);
        match suffix {
            None => Ok(Arc::new(HiveTable::new(Arc::new(open(entry)?)))),
            Some(metadata::PROPERTIES) => metadata::create_properties_table(&entry),
            Some(metadata::PARTITIONS) => metadata::create_partitions_table(open(entry)?),
            Some(suffix) => reject_invalid(format!(
                "table {} has no metadata table ${suffix}, because it is not an Iceberg table",
                entry.get_full_name()
            )),
        }
    }

    async fn prepare_for_write(
        &self,
        context: &DdlContext,
        definition: &TableDefinition,
        columns: &[Field],
    ) -> DataFusionResult<Option<Arc<dyn FileTable>>> {
        let prepared = prepare_table(
            context.warehouse(),
            definition,
            Some(columns),
            &context.statement,
        );
        let Some(new) = prepared.await.into_datafusion()? else {
            return Ok(None);
        };
        context.add_warnings(new.warnings);
        let table = HiveFileTable::new(
            context.table.catalog.clone(),
            new.table,
            context.table.timestamp_precision,
        )?;
        Ok(Some(Arc::new(table.with_create_on_commit())))
    }
}
