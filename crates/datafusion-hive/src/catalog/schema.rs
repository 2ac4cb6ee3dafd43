//! The `SchemaProvider` implementation, which loads each table on demand.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::{SchemaProvider, Session, TableProvider};
use datafusion::datasource::{MemTable, ViewTable};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, TableType};
use datafusion_hive_model::TableKind;

use super::{HiveCatalog, blocking};
use crate::error::{IntoDataFusion, reject_invalid, reject_unsupported};
use crate::table::{self, split_metadata_name};
use crate::table::{PlanFuture, forward_scan};
use crate::write::lock_mutex;

/// The table name for which every schema returns a [`CatalogHandle`].
pub(super) const HANDLE: &str = "$catalog";
/// The only name in a listing that failed. Loading it fails, so that `information_schema` reports
/// an unavailable metastore and not an empty one.
pub(super) const UNAVAILABLE: &str = "$unavailable";

#[derive(Debug)]
pub(super) struct HiveSchema {
    catalog: HiveCatalog,
    name: String,
    /// The types of the listed tables, cached because `information_schema` requests them one by
    /// one.
    listed_table_types: OnceLock<HashMap<String, TableType>>,
}

impl HiveSchema {
    pub(super) fn new(catalog: HiveCatalog, name: &str) -> Self {
        Self {
            catalog,
            name: name.to_lowercase(),
            listed_table_types: OnceLock::new(),
        }
    }

    fn is_stored(&self, name: &str) -> datafusion_hive_model::Result<bool> {
        let (metastore, schema, name) = (
            Arc::clone(&self.catalog.warehouse.metastore),
            self.name.clone(),
            name.to_lowercase(),
        );
        blocking::block_on_future(async move {
            Ok(metastore.get_table(&schema, &name).await?.is_some())
        })
    }
}

fn get_table_type(kind: &TableKind) -> TableType {
    if *kind == TableKind::View {
        TableType::View
    } else {
        TableType::Base
    }
}

#[async_trait]
impl SchemaProvider for HiveSchema {
    fn table_names(&self) -> Vec<String> {
        if self.name == UNAVAILABLE {
            return vec![UNAVAILABLE.into()];
        }
        let (metastore, schema) = (
            Arc::clone(&self.catalog.warehouse.metastore),
            self.name.clone(),
        );
        let tables = blocking::block_on_future(async move { metastore.list_tables(&schema).await });
        if let Ok(tables) = &tables {
            self.listed_table_types.get_or_init(|| {
                tables
                    .iter()
                    .map(|table| (table.name.clone(), get_table_type(&table.kind)))
                    .collect()
            });
        }
        let mut names = self.catalog.unwrap_listing(
            tables.map(|tables| tables.into_iter().map(|table| table.name).collect()),
        );
        names.extend(self.catalog.list_temporary_tables(&self.name));
        names
    }

    async fn table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        if name == HANDLE {
            return Ok(Some(Arc::new(CatalogHandle(self.catalog.clone()))));
        }
        if name == UNAVAILABLE {
            self.catalog
                .warehouse
                .metastore
                .list_database_names()
                .await
                .into_datafusion()?;
            return reject_invalid(format!(
                "catalog {} could not be listed because of a transient metastore error; retry the statement",
                self.catalog.name
            ));
        }
        let (schema, table) = match split_metadata_name(name).as_deref() {
            Some([schema, table]) => (*schema, *table),
            Some([catalog, schema, table]) if **catalog == *self.catalog.name => (*schema, *table),
            _ => (self.name.as_str(), name),
        };
        match self.catalog.load_table(schema, table, None).await {
            // One table that cannot be read must not break `information_schema.columns`.
            Err(error)
                if self.listed_table_types.get().is_some()
                    && crate::hive_error(&error)
                        .is_none_or(|cause| cause.kind() != crate::ErrorKind::Unavailable) =>
            {
                Ok(Some(Arc::new(table::UnreadableTable(Arc::new(error)))))
            }
            loaded => loaded,
        }
    }

    async fn table_type(&self, name: &str) -> Result<Option<TableType>> {
        match self
            .listed_table_types
            .get()
            .and_then(|listed| listed.get(name))
        {
            Some(known) => Ok(Some(*known)),
            None => Ok(self.table(name).await?.map(|table| table.table_type())),
        }
    }

    /// Accepts DataFusion's own external tables. Rejects in-memory tables and views, which would be
    /// lost when the process exits although their CREATE succeeded.
    fn register_table(
        &self,
        name: String,
        table: Arc<dyn TableProvider>,
    ) -> Result<Option<Arc<dyn TableProvider>>> {
        if table.is::<MemTable>() || table.is::<ViewTable>() {
            return reject_unsupported(format!(
                "{}.{name} would not be stored; create it through HiveSessionExt::hive_sql",
                self.name
            ));
        }
        if self.is_stored(&name).into_datafusion()? {
            return reject_invalid(format!("table {}.{name} already exists", self.name));
        }
        Ok(lock_mutex(&self.catalog.temporary_tables).insert((self.name.clone(), name), table))
    }

    /// Always fails. DataFusion calls this for CREATE OR REPLACE before it has the replacement.
    fn deregister_table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        reject_unsupported(format!(
            "{}.{name} can be dropped or replaced only through HiveSessionExt::hive_sql",
            self.name
        ))
    }

    fn table_exist(&self, name: &str) -> bool {
        // If the metastore fails, DataFusion calls `register_table` next, which reports the error.
        self.catalog.get_temporary_table(&self.name, name).is_some()
            || self.is_stored(name).unwrap_or(false)
    }
}

/// Carries the catalog through DataFusion's wrappers; see [`HiveCatalog::find_registered`].
#[derive(Debug)]
pub(super) struct CatalogHandle(pub(super) HiveCatalog);

impl CatalogHandle {
    fn plan_scan<'a>(
        &'a self,
        _: &'a dyn Session,
        _: Option<&'a Vec<usize>>,
        _: &'a [Expr],
        _: Option<usize>,
    ) -> PlanFuture<'a> {
        Box::pin(async move { reject_invalid(format!("{HANDLE} is not a table")) })
    }
}

impl TableProvider for CatalogHandle {
    fn schema(&self) -> SchemaRef {
        Arc::new(Schema::empty())
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    forward_scan!();
}
