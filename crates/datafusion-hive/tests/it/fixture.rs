//! A session with the catalog `hive` in its own temporary directory.

use std::path::PathBuf;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::error::Result;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::prelude::{DataFrame, SessionConfig, SessionContext};
use datafusion_hive::{HiveCatalog, HiveCatalogBuilder, HiveSessionExt};

#[derive(Clone)]
pub(crate) struct TestWarehouse {
    pub(crate) session: SessionContext,
    directory: Arc<tempfile::TempDir>,
}

impl TestWarehouse {
    pub(crate) async fn new() -> Self {
        Self::with_catalog(Arc::default(), |directory| HiveCatalog::builder(directory)).await
    }

    pub(crate) async fn with_catalog(
        runtime: Arc<RuntimeEnv>,
        catalog: impl FnOnce(&str) -> HiveCatalogBuilder,
    ) -> Self {
        let directory = Arc::new(tempfile::tempdir().unwrap());
        let config = SessionConfig::new()
            .with_information_schema(true)
            .with_default_catalog_and_schema("hive", "default");
        let session = SessionContext::new_with_config_rt(config, runtime);
        let catalog = catalog(directory.path().to_str().unwrap())
            .build()
            .await
            .unwrap();
        session.register_catalog("hive", Arc::new(catalog));
        Self { session, directory }
    }

    pub(crate) fn get_path(&self, relative: &str) -> PathBuf {
        self.directory.path().join(relative)
    }

    /// The sorted rows of `sql`, through `hive_sql`.
    pub(crate) async fn run_hive_sql(&self, sql: &str) -> Vec<String> {
        collect_rows(self.session.hive_sql(sql).await)
            .await
            .unwrap_or_else(|error| panic!("{sql}: {error}"))
    }

    /// The sorted rows of `sql`, through DataFusion's own entry point.
    pub(crate) async fn run_plain_sql(&self, sql: &str) -> Result<Vec<String>> {
        collect_rows(self.session.sql(sql).await).await
    }
}

pub(crate) async fn collect_rows(frame: Result<DataFrame>) -> Result<Vec<String>> {
    let mut rows: Vec<_> = frame?
        .collect()
        .await?
        .iter()
        .flat_map(format_rows)
        .collect();
    rows.sort();
    Ok(rows)
}

pub(crate) fn format_rows(batch: &RecordBatch) -> Vec<String> {
    let options = FormatOptions::new().with_null("NULL");
    let columns = batch
        .columns()
        .iter()
        .map(|column| ArrayFormatter::try_new(column, &options).unwrap());
    let columns: Vec<_> = columns.collect();
    let line =
        |row| Vec::from_iter(columns.iter().map(|column| column.value(row).to_string())).join("|");
    (0..batch.num_rows()).map(line).collect()
}

#[track_caller]
pub(crate) fn assert_fails<T: std::fmt::Debug>(result: Result<T>, expected: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(expected), "{message}");
}

/// `quick`, or `long` if `DFHIVE_TEST_LONG` is set.
pub(crate) fn get_iteration_count(quick: u64, long: u64) -> u64 {
    std::env::var_os("DFHIVE_TEST_LONG").map_or(quick, |_| long)
}

pub(crate) fn choose_random<T: Copy>(random: &mut fastrand::Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}
