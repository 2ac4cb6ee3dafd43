//! Resolves a name to the provider of a table, view or metadata table.

use std::sync::Arc;

use datafusion::catalog::{Session, TableProvider};
use datafusion::error::Result;
use datafusion_hive_model::TableKind;

use super::HiveCatalog;
use crate::error::IntoDataFusion;
use crate::table::{TableContext, get_table_format, split_suffix};
use crate::view::{StoredView, View};

impl HiveCatalog {
    /// Loads `schema.name`. `session` is `None` when called from `SchemaProvider::table`, which
    /// receives no session; the session properties then have their defaults.
    pub(crate) async fn load_table(
        &self,
        schema: &str,
        name: &str,
        session: Option<&dyn Session>,
    ) -> Result<Option<Arc<dyn TableProvider>>> {
        let schema = schema.to_lowercase();
        if let Some(temporary) = self.get_temporary_table(&schema, name) {
            return Ok(Some(temporary));
        }
        let (context, name) = (TableContext::new(self, session), name.to_lowercase());
        let (name, suffix) = split_suffix(&name);
        let Some(entry) = context
            .warehouse
            .get_table(&schema, name)
            .await
            .into_datafusion()?
        else {
            return Ok(None);
        };
        if entry.kind == TableKind::View && suffix.is_none() {
            return Ok(Some(Arc::new(StoredView::new(
                self.clone(),
                View::load(&context.warehouse, &entry)
                    .await
                    .into_datafusion()?,
                entry,
                context.timestamp_precision,
            ))));
        }
        get_table_format(&entry)
            .load(&context, entry, suffix)
            .await
            .map(Some)
    }
}
