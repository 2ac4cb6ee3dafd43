//! Temporary tables, which are ordinary Hive tables in a private catalog on local disk.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use datafusion::catalog::Session;
use datafusion::prelude::SessionContext;
use datafusion_hive_model::{Error, Result};
use datafusion_hive_warehouse::Location;
use tempfile::TempDir;

use crate::HiveCatalog;
use crate::write::lock_mutex;

/// The temporary tables of one session. Their files are deleted when the session is dropped.
#[derive(Default)]
pub(crate) struct TemporaryTables {
    /// By the name of the catalog whose tables they hide.
    catalogs: Mutex<HashMap<String, (HiveCatalog, TempDir)>>,
}

impl TemporaryTables {
    /// Returns the private catalog that stands before `catalog`, which is created on first use.
    pub(crate) fn open_catalog(
        context: &SessionContext,
        catalog: &HiveCatalog,
    ) -> Result<HiveCatalog> {
        let state = context.state_ref();
        let mut state = state.write();
        let tables: Arc<Self> = state.config().get_extension().unwrap_or_default();
        state.config_mut().set_extension(Arc::clone(&tables));
        let mut catalogs = lock_mutex(&tables.catalogs);
        if let Some((private, _)) = catalogs.get(catalog.name()) {
            return Ok(private.clone());
        }
        let directory = TempDir::with_prefix("dfhive-").map_err(|cause| {
            Error::invalid("cannot create a directory for temporary tables").with_source(cause)
        })?;
        let private =
            catalog.create_private(Location::parse(&directory.path().to_string_lossy())?)?;
        catalogs.insert(catalog.name().into(), (private.clone(), directory));
        Ok(private)
    }

    /// Returns the private catalog that has `schema.table`, if that is a temporary table.
    ///
    /// It is read-only for a table with a `LOCATION`, since it does not know whose files are there.
    pub(crate) async fn find_catalog(
        session: &dyn Session,
        catalog: &HiveCatalog,
        schema: &str,
        table: &str,
    ) -> Result<Option<HiveCatalog>> {
        let tables = session.config().get_extension::<Self>();
        let Some(private) = tables
            .and_then(|tables| Some(lock_mutex(&tables.catalogs).get(catalog.name())?.0.clone()))
        else {
            return Ok(None);
        };
        let warehouse = private.get_warehouse(None);
        let Some(entry) = warehouse.metastore.get_table(schema, table).await? else {
            return Ok(None);
        };
        let is_private = warehouse
            .root
            .contains(&Location::parse(&entry.storage.location)?);
        Ok(Some(if is_private {
            private
        } else {
            private.into_read_only()
        }))
    }
}
