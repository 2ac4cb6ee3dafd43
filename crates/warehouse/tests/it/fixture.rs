//! A warehouse whose tables hold one row a line, and the statements that tests run on it.

use std::sync::Arc;

use chrono::Utc;
use datafusion_hive_metastore::MetastoreConfig;
use datafusion_hive_model::{
    Column, Domain, Partition, Result, StorageDescriptor, StorageFormat, Table, Value,
};
use datafusion_hive_warehouse::{
    CommitSummary, HiveTransaction, Listing, ListingOptions, Location, StorageRegistry, Warehouse,
    WriteMode,
};
use futures::TryStreamExt;
use object_store::ObjectStore;
use object_store::memory::InMemory;

#[derive(Clone, Debug)]
pub(crate) enum StorageBackend {
    Disk,
    Memory,
    Service(StorageRegistry, Location),
}

pub(crate) const BACKENDS: [StorageBackend; 2] = [StorageBackend::Disk, StorageBackend::Memory];

#[derive(Clone)]
pub(crate) struct TestWarehouse {
    pub(crate) warehouse: Warehouse,
    _directory: Option<Arc<tempfile::TempDir>>,
}

pub(crate) fn create_column(name: &str, type_name: &str) -> Column {
    Column {
        name: name.into(),
        type_name: type_name.into(),
        comment: None,
    }
}

pub(crate) fn to_string_value(value: &str) -> Option<Value> {
    Some(Value::String(value.into()))
}

pub(crate) fn select_values(key: &str, values: impl IntoIterator<Item = Value>) -> ListingOptions {
    ListingOptions {
        constraint: [(key.into(), Domain::from_values(values))].into(),
        ..ListingOptions::default()
    }
}

impl TestWarehouse {
    pub(crate) fn new(backend: &StorageBackend) -> Self {
        let mut directory = None;
        let (stores, root) = match backend {
            StorageBackend::Disk => {
                let path = directory
                    .insert(Arc::new(tempfile::tempdir().unwrap()))
                    .path();
                (
                    StorageRegistry::default(),
                    Location::parse(path.to_str().unwrap()),
                )
            }
            StorageBackend::Memory => {
                let store: Arc<dyn ObjectStore> = Arc::new(InMemory::new());
                let host = Arc::new(move |_: &url::Url| Some(Arc::clone(&store)));
                (
                    StorageRegistry::default().with_resolver(host),
                    Location::parse("s3a://lake/w"),
                )
            }
            StorageBackend::Service(stores, root) => {
                (stores.clone(), root.join(&uuid::Uuid::new_v4().to_string()))
            }
        };
        let metastore = MetastoreConfig::Memory {}.open(None).unwrap();
        Self {
            warehouse: Warehouse::new(metastore, stores, root.unwrap()),
            _directory: directory,
        }
    }

    pub(crate) fn at(&self, path: &str) -> Location {
        self.warehouse.root.join(path).unwrap()
    }

    /// The managed table `t`, not yet in the metastore.
    pub(crate) fn define_table(&self, keys: &[(&str, &str)], parameters: &[(&str, &str)]) -> Table {
        let mut table = Table {
            schema: "default".into(),
            name: "t".into(),
            partition_keys: keys
                .iter()
                .map(|(name, kind)| create_column(name, kind))
                .collect(),
            parameters: (parameters.iter().map(|(k, v)| ((*k).into(), (*v).into()))).collect(),
            ..Table::default()
        };
        table.storage.location = self.at("t").to_string();
        table.storage.columns = vec![create_column("line", "string")];
        StorageFormat::TextFile.apply(&mut table.storage);
        table
    }

    pub(crate) async fn create_table(
        &self,
        keys: &[(&str, &str)],
        parameters: &[(&str, &str)],
    ) -> Table {
        self.register_table(self.define_table(keys, parameters))
            .await
    }

    pub(crate) async fn register_table(&self, table: Table) -> Table {
        self.warehouse.metastore.create_table(&table).await.unwrap();
        self.warehouse
            .get_table("default", &table.name)
            .await
            .unwrap()
            .unwrap()
    }

    pub(crate) async fn add_partition(&self, table: &Table, value: &str, path: &str) {
        let partition = Partition {
            values: vec![value.into()],
            storage: StorageDescriptor {
                location: self.at(path).to_string(),
                ..table.storage.clone()
            },
            ..Partition::default()
        };
        (self
            .warehouse
            .metastore
            .add_partitions(table, &[partition])
            .await)
            .unwrap();
    }

    pub(crate) async fn get_table(&self) -> Option<Table> {
        self.warehouse.get_table("default", "t").await.unwrap()
    }

    pub(crate) async fn put(&self, path: &str, content: &str) {
        let bytes = content.to_owned().into();
        self.warehouse
            .stores
            .put(&self.at(path), bytes)
            .await
            .unwrap();
    }

    /// Stages one file for each of `rows`, which are `VALUE:LINE`, or `LINE` if unpartitioned.
    pub(crate) async fn stage_rows(
        &self,
        table: &Table,
        mode: WriteMode,
        rows: &[&str],
    ) -> Result<HiveTransaction> {
        let write = self
            .warehouse
            .begin_transaction(table, mode, Utc::now())
            .await?;
        let staged = async {
            for row in rows {
                let kind = table
                    .partition_keys
                    .first()
                    .map(|key| key.type_name.parse().unwrap());
                let (values, line) = match (kind, row.rsplit_once(':')) {
                    (Some(kind), Some((value, line))) => {
                        (vec![Value::from_partition_text(value, &kind)], line)
                    }
                    _ => (Vec::new(), *row),
                };
                let destination = write.get_destination(&values).await?;
                if !line.is_empty() {
                    let mut file = write.create_file(&destination, None, ".txt")?;
                    file.write(format!("{line}\n").into()).await?;
                    file.finish(1).await?;
                }
            }
            Ok(())
        };
        let staged: Result<()> = staged.await;
        if staged.is_err() {
            write.abort().await;
        }
        staged.map(|()| write)
    }

    pub(crate) async fn write(
        &self,
        table: &Table,
        mode: WriteMode,
        rows: &[&str],
    ) -> Result<CommitSummary> {
        self.stage_rows(table, mode, rows).await?.commit().await
    }

    pub(crate) async fn append(&self, table: &Table, rows: &[&str]) -> CommitSummary {
        self.write(table, WriteMode::Append, rows).await.unwrap()
    }

    pub(crate) async fn select_rows(
        &self,
        table: &Table,
        selection: &ListingOptions,
    ) -> Result<Vec<String>> {
        read_listing_rows(&self.warehouse.list_files(table, selection).await?).await
    }

    pub(crate) async fn rows(&self, table: &Table) -> Vec<String> {
        self.select_rows(table, &ListingOptions::default())
            .await
            .unwrap()
    }

    /// The rows as an engine that knows nothing of the log reads them.
    pub(crate) async fn read_rows_without_log(&self, table: &Table) -> Vec<String> {
        let listing = self
            .warehouse
            .list_partitions(table, &ListingOptions::default())
            .await;
        let mut listing = listing.unwrap();
        for partition in &mut listing.partitions {
            partition.files = self
                .warehouse
                .stores
                .list(&partition.location)
                .await
                .unwrap();
        }
        read_listing_rows(&listing).await.unwrap()
    }

    /// Every file under `path`, hidden ones included, relative to it.
    pub(crate) async fn list_all_files(&self, path: &str) -> Vec<String> {
        let directory = self.at(path);
        let store = self.warehouse.stores.get_store(&directory).await.unwrap();
        let files: Vec<_> = store
            .list(Some(directory.path()))
            .try_collect()
            .await
            .unwrap();
        let relative = |path| {
            directory
                .get_relative_path(&directory.with_path(path))
                .unwrap()
                .to_owned()
        };
        let mut files: Vec<_> = files
            .into_iter()
            .map(|meta| relative(meta.location))
            .collect();
        files.sort();
        files
    }
}

pub(crate) async fn read_listing_rows(listing: &Listing) -> Result<Vec<String>> {
    let mut rows = Vec::new();
    for partition in &listing.partitions {
        let prefix: String = partition
            .stored_values
            .iter()
            .map(|text| format!("{text}:"))
            .collect();
        for file in &partition.files {
            let mut bytes = vec![0; file.meta.size as usize];
            file.open().await?.read_at(0, &mut bytes)?;
            let content = String::from_utf8(bytes).unwrap();
            rows.extend(content.lines().map(|line| format!("{prefix}{line}")));
        }
    }
    rows.sort();
    Ok(rows)
}

#[track_caller]
pub(crate) fn assert_fails<T>(result: Result<T>, words: &str) {
    let message = result.err().expect("no error").to_string();
    assert!(message.contains(words), "{message}");
}
