//! `t$properties` and `t$partitions`.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, StringArray};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::error::Result;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion_hive_model::{Table, Value};
use datafusion_hive_warehouse::ListingOptions;

use super::{FileTable, HiveFileTable, is_self_contained};
use crate::error::{IntoDataFusion, reject_invalid};
use crate::table::{PlanFuture, forward_scan};

pub(super) const PROPERTIES: &str = "properties";
pub(super) const PARTITIONS: &str = "partitions";

/// Splits `t$partitions` into the table and the kind of metadata table, if it is one.
pub(crate) fn split_suffix(name: &str) -> (&str, Option<&str>) {
    match name.rsplit_once('$') {
        Some((
            table,
            suffix @ (PROPERTIES | PARTITIONS | "snapshots" | "files" | "refs" | "history"
            | "manifests"),
        )) => (table, Some(suffix)),
        _ => (name, None),
    }
}

/// The parts of Starburst's `"hive.web.page_views$properties"`, which is one quoted name.
pub(crate) fn split_metadata_name(name: &str) -> Option<Vec<&str>> {
    split_suffix(name).1?;
    Some(name.split('.').collect::<Vec<_>>()).filter(|parts| (2..=3).contains(&parts.len()))
}

pub(super) fn create_properties_table(table: &Table) -> Result<Arc<dyn TableProvider>> {
    Ok(create_static_table(create_properties_row(table)?))
}

/// The one row of `t$properties`: a text column for each parameter, named in lower case.
fn create_properties_row(table: &Table) -> Result<RecordBatch> {
    let parameters = table.parameters.iter();
    let parameters: BTreeMap<_, _> = parameters
        .map(|(key, value)| (key.to_lowercase(), value))
        .collect();
    let fields: Vec<_> = parameters
        .keys()
        .map(|key| Field::new(key, DataType::Utf8, true))
        .collect();
    let values = parameters
        .values()
        .map(|value| Arc::new(StringArray::from_iter_values([value])) as ArrayRef);
    let one_row = RecordBatchOptions::new().with_row_count(Some(1));
    Ok(RecordBatch::try_new_with_options(
        Arc::new(Schema::new(fields)),
        values.collect(),
        &one_row,
    )?)
}

pub(super) fn create_partitions_table(hive: HiveFileTable) -> Result<Arc<dyn TableProvider>> {
    if hive.key_fields().is_empty() {
        return reject_invalid(format!(
            "{0}$partitions does not exist: {0} is not partitioned",
            hive.table.get_full_name()
        ));
    }
    Ok(Arc::new(MetadataTable::Partitions(Box::new(hive))))
}

/// Returns a table of `rows` that, unlike a `MemTable`, rejects INSERT.
pub(super) fn create_static_table(rows: RecordBatch) -> Arc<dyn TableProvider> {
    Arc::new(MetadataTable::Static(rows))
}

#[derive(Debug)]
enum MetadataTable {
    Static(RecordBatch),
    Partitions(Box<HiveFileTable>),
}

impl MetadataTable {
    fn plan_scan<'a>(
        &'a self,
        session: &'a dyn Session,
        projection: Option<&'a Vec<usize>>,
        filters: &'a [Expr],
        limit: Option<usize>,
    ) -> PlanFuture<'a> {
        Box::pin(async move {
            let rows = match self {
                Self::Static(rows) => rows.clone(),
                Self::Partitions(hive) => {
                    let selection = ListingOptions {
                        limit,
                        ..hive.create_listing_options(session, filters)?
                    };
                    let partitions = hive
                        .get_warehouse(session)
                        .list_partitions(&hive.table, &selection)
                        .await
                        .into_datafusion()?
                        .partitions;
                    let keys = hive.key_fields().iter().enumerate();
                    let columns = keys.map(|(index, key)| {
                        Value::to_array(
                            partitions
                                .iter()
                                .map(|partition| partition.values[index].as_ref()),
                            &key.hive_type,
                        )
                    });
                    RecordBatch::try_new(
                        self.schema(),
                        columns.collect::<Result<_, _>>().into_datafusion()?,
                    )?
                }
            };
            Ok(
                MemorySourceConfig::try_new_exec(&[vec![rows]], self.schema(), projection.cloned())?
                    as _,
            )
        })
    }
}

#[async_trait]
impl TableProvider for MetadataTable {
    fn schema(&self) -> SchemaRef {
        match self {
            Self::Static(rows) => rows.schema(),
            Self::Partitions(hive) => hive.create_key_schema(),
        }
    }

    fn table_type(&self) -> TableType {
        TableType::View
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        let support = |filter: &&Expr| match self {
            Self::Partitions(hive)
                if is_self_contained(filter) && hive.supports_exact_pushdown(filter) =>
            {
                TableProviderFilterPushDown::Exact
            }
            _ => TableProviderFilterPushDown::Unsupported,
        };
        Ok(filters.iter().map(support).collect())
    }

    forward_scan!();

    async fn insert_into(
        &self,
        _: &dyn Session,
        _: Arc<dyn ExecutionPlan>,
        _: InsertOp,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        reject_invalid("a metadata table such as t$partitions cannot be written")
    }
}
