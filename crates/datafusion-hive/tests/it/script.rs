//! Runs statements as scripts, in which each line is a step:
//!
//! | Line | Meaning |
//! |---|---|
//! | `SQL` | succeeds |
//! | `SQL => text` | succeeds, and its rows or warnings contain `text` |
//! | `SQL !! text` | fails with a message that contains `text` |
//! | `put PATH TEXT` | writes a file under the warehouse, whose directory is `@` in SQL |
//! | `rows TABLE => a b` | the table's lines, each after its partition values |
//! | `files PATH => 2` | the number of visible files there |

use std::sync::Arc;

use datafusion::error::Result;
use datafusion::object_store::ObjectStore;
use datafusion::object_store::memory::InMemory;
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion_hive::metastore::{Column, Table};
use datafusion_hive::{HiveCatalog, HiveSessionExt, MetastoreConfig, StorageFormat, Warnings};
use datafusion_hive_warehouse::{ListingOptions, Location, StorageRegistry, Warehouse};

use crate::fixture::{TestWarehouse, assert_fails, format_rows};

#[derive(Clone, Copy)]
pub(crate) enum StorageBackend {
    Disk,
    Memory,
}

/// A session, and direct access to the metastore and the files of its catalog.
pub(crate) struct ScriptRunner {
    pub(crate) warehouse: Warehouse,
    session: SessionContext,
    _directory: tempfile::TempDir,
}

/// Runs `script` on local disk and on an object store.
pub(crate) async fn check_script(script: &str) {
    for backend in [StorageBackend::Disk, StorageBackend::Memory] {
        ScriptRunner::new(backend).await.run_script(script).await;
    }
}

impl ScriptRunner {
    pub(crate) async fn new(backend: StorageBackend) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let root = match backend {
            StorageBackend::Disk => directory.path().to_str().unwrap(),
            StorageBackend::Memory => "s3://lake/w",
        };
        let store: Arc<dyn ObjectStore> = Arc::new(InMemory::new());
        let config = SessionConfig::new().with_default_catalog_and_schema("hive", "default");
        let session = SessionContext::new_with_config(config);
        session.register_object_store(&"s3://lake".parse().unwrap(), Arc::clone(&store));
        let stores =
            StorageRegistry::default().with_resolver(Arc::new(move |_| Some(Arc::clone(&store))));
        let metastore = MetastoreConfig::Memory {}.open(None).unwrap();
        let warehouse = Warehouse::new(metastore, stores, Location::parse(root).unwrap());
        let runner = Self {
            warehouse,
            session,
            _directory: directory,
        };
        runner.register_catalog(false).await;
        runner
    }

    pub(crate) async fn register_catalog(&self, is_read_only: bool) {
        let builder = HiveCatalog::builder(self.warehouse.root.to_string())
            .custom_metastore(Arc::clone(&self.warehouse.metastore))
            .read_only(is_read_only);
        self.session
            .register_catalog("hive", Arc::new(builder.build().await.unwrap()));
    }

    pub(crate) fn get_location(&self, path: &str) -> Location {
        self.warehouse.root.join(path).unwrap()
    }

    pub(crate) async fn get_table(&self, name: &str) -> Table {
        self.warehouse
            .get_table("default", name)
            .await
            .unwrap()
            .unwrap()
    }

    /// Stores the text table `t` directly in the metastore, as another engine would.
    pub(crate) async fn store_table(&self, parameters: &[(&str, &str)]) {
        let mut table = Table {
            schema: "default".into(),
            name: "t".into(),
            ..Table::default()
        };
        table.parameters.extend(
            parameters
                .iter()
                .map(|&(key, value)| (key.into(), value.into())),
        );
        table.storage.location = self.get_location("t").to_string();
        table.storage.columns = vec![Column {
            name: "line".into(),
            type_name: "string".into(),
            comment: None,
        }];
        StorageFormat::TextFile.apply(&mut table.storage);
        self.warehouse.metastore.create_table(&table).await.unwrap();
    }

    /// The sorted names of the visible files under `path`.
    pub(crate) async fn list_files(&self, path: &str) -> Vec<String> {
        let files = self
            .warehouse
            .stores
            .list(&self.get_location(path))
            .await
            .unwrap();
        let mut names: Vec<_> = files
            .iter()
            .map(|file| file.location.name().to_owned())
            .collect();
        names.sort();
        names
    }

    async fn read_lines(&self, table: &str) -> Vec<String> {
        let table = self.get_table(table).await;
        let listing = self
            .warehouse
            .list_files(&table, &ListingOptions::default())
            .await
            .unwrap();
        let mut lines = Vec::new();
        for partition in &listing.partitions {
            let prefix: String = partition
                .stored_values
                .iter()
                .map(|text| format!("{text}:"))
                .collect();
            for file in &partition.files {
                let bytes = self.warehouse.stores.read(&file.location).await.unwrap();
                lines.extend(
                    str::from_utf8(&bytes)
                        .unwrap()
                        .lines()
                        .map(|line| format!("{prefix}{line}")),
                );
            }
        }
        lines.sort();
        lines
    }

    async fn run_statement(&self, sql: &str) -> Result<String> {
        let sql = sql.replace('@', &self.warehouse.root.to_string());
        let frame = self.session.hive_sql(&sql).await?;
        let warnings = Warnings::from_dataframe(&frame);
        let batches = frame.collect().await?;
        let mut lines = warnings.take();
        lines.extend(batches.iter().flat_map(format_rows));
        Ok(format!("[{}]", lines.join("; ")))
    }

    pub(crate) async fn run_script(&self, script: &str) {
        for line in script
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
        {
            println!("{line}");
            let (step, expected) = line.rsplit_once(" => ").unwrap_or((line, ""));
            if let Some((sql, expected_error)) = line.split_once(" !! ") {
                assert_fails(self.run_statement(sql).await, expected_error);
            } else if let Some((path, text)) = step
                .strip_prefix("put ")
                .and_then(|rest| rest.split_once(' '))
            {
                let location = self.get_location(path);
                self.warehouse
                    .stores
                    .put(&location, text.to_owned().into())
                    .await
                    .unwrap();
            } else if let Some(table) = step.strip_prefix("rows ") {
                assert_eq!(self.read_lines(table).await.join(" "), expected);
            } else if let Some(path) = step.strip_prefix("files ") {
                assert_eq!(self.list_files(path).await.len().to_string(), expected);
            } else {
                let output = self.run_statement(step).await.unwrap();
                assert!(output.contains(expected), "{output}");
            }
        }
    }
}

/// A Hive 2 metastore rejects this, so it is not among the SQL tests that run on one.
#[tokio::test]
async fn a_new_table_is_created_in_the_altered_location_of_its_database() {
    let lake = TestWarehouse::new().await;
    let location = lake.get_path("moved");
    for sql in [
        "CREATE DATABASE sales",
        &format!("ALTER DATABASE sales SET LOCATION '{}'", location.display()),
        "CREATE TABLE sales.placed AS SELECT 1 AS id",
    ] {
        lake.run_hive_sql(sql).await;
    }
    let query = r#"SELECT "$path" LIKE '%/moved/placed/%' FROM sales.placed"#;
    assert_eq!(lake.run_hive_sql(query).await, ["true"]);
}
