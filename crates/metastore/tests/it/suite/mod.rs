//! The behaviour that every metastore shares. `conformance!` makes a test of each case.

pub(crate) mod partitions;
pub(crate) mod tables;

use std::fmt::Debug;
use std::ops::Deref;
use std::sync::Arc;

use datafusion_hive_metastore::{Metastore, MetastoreConfig};
use datafusion_hive_model::{
    Column, Database, ErrorKind, Partition, Result, StorageDescriptor, StorageFormat, Table,
    TableKind,
};
use tempfile::TempDir;

/// Runs every case on the [`Fixture`] that `$fixture` makes.
macro_rules! conformance {
    ($fixture:expr $(, ignore = $reason:literal)?) => {
        conformance!(@each [$(#[ignore = $reason])?] $fixture;
            tables::schemas_are_created_listed_and_dropped
            tables::a_table_reads_back_as_written
            tables::views_and_managed_tables_keep_their_kind
            tables::alter_is_a_compare_and_swap
            tables::only_one_concurrent_alter_commits
            tables::rename_keeps_partitions_and_moves_no_file
            tables::drop_deletes_no_file
            tables::overlapping_locations_are_found
            tables::column_statistics_are_kept_by_table_and_partition
            partitions::partitions_are_added_once_altered_and_dropped
            partitions::special_characters_in_values_are_preserved
            partitions::filters_compare_by_type
            partitions::a_filter_fetches_only_matching_partitions
        );
    };
    (@each $attributes:tt $fixture:expr; $($module:ident::$case:ident)*) => {
        $(conformance!(@one $attributes $fixture; $module::$case);)*
    };
    (@one [$($attribute:tt)*] $fixture:expr; $module:ident::$case:ident) => {
        #[tokio::test]
        $($attribute)*
        async fn $case() {
            let fixture = $fixture;
            crate::suite::$module::$case(&fixture).await;
        }
    };
}

/// A metastore with a new, empty schema and a directory for its tables.
pub(crate) struct Fixture {
    pub(crate) store: Arc<dyn Metastore>,
    pub(crate) schema: String,
    directory: TempDir,
}

impl Fixture {
    pub(crate) async fn new(settings: serde_json::Value) -> Self {
        let directory = tempfile::Builder::new().prefix("s").tempdir().unwrap();
        let schema = directory
            .path()
            .file_name()
            .unwrap()
            .to_str()
            .unwrap()
            .to_lowercase();
        let store = parse_config(settings).open(Some(directory.path())).unwrap();
        let fixture = Self {
            store,
            schema,
            directory,
        };
        let schema = Database {
            name: fixture.schema.clone(),
            location: Some(fixture.get_location("schema")),
            ..Database::default()
        };
        fixture.create_database(&schema).await.unwrap();
        fixture
    }

    pub(crate) fn get_path(&self, name: &str) -> std::path::PathBuf {
        self.directory.path().join(name)
    }

    pub(crate) fn get_location(&self, name: &str) -> String {
        format!("file:{}", self.get_path(name).display())
    }

    /// An external text table with the partition keys `name type`.
    pub(crate) fn define_table(&self, name: &str, keys: &[&str]) -> Table {
        let mut storage = StorageDescriptor {
            location: self.get_location(name),
            columns: parse_columns(&["id bigint", "note string"]),
            ..StorageDescriptor::default()
        };
        StorageFormat::TextFile.apply(&mut storage);
        Table {
            schema: self.schema.clone(),
            name: name.into(),
            kind: TableKind::External,
            storage,
            partition_keys: parse_columns(keys),
            ..Table::default()
        }
    }

    /// Creates `table` and returns it as stored.
    pub(crate) async fn create_and_read_table(&self, table: Table) -> Table {
        self.create_table(&table).await.unwrap();
        self.read_table(&table.name).await
    }

    pub(crate) async fn read_table(&self, name: &str) -> Table {
        self.get_table(&self.schema, name).await.unwrap().unwrap()
    }
}

impl Deref for Fixture {
    type Target = dyn Metastore;

    fn deref(&self) -> &Self::Target {
        &*self.store
    }
}

pub(crate) fn parse_config(settings: serde_json::Value) -> MetastoreConfig {
    serde_json::from_value(settings).unwrap()
}

pub(crate) fn parse_columns(definitions: &[&str]) -> Vec<Column> {
    let pairs = definitions.iter().map(|text| text.split_once(' ').unwrap());
    pairs
        .map(|(name, type_name)| Column {
            name: name.into(),
            type_name: type_name.into(),
            comment: None,
        })
        .collect()
}

pub(crate) fn to_strings(texts: &[&str]) -> Vec<String> {
    texts.iter().map(ToString::to_string).collect()
}

pub(crate) fn create_partition(table: &Table, values: &[&str]) -> Partition {
    let directory = values
        .join("_")
        .replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let location = format!("{}/p{directory}", table.storage.location);
    Partition {
        values: to_strings(values),
        storage: StorageDescriptor {
            location,
            ..table.storage.clone()
        },
        ..Partition::default()
    }
}

/// `table` with one more parameter.
pub(crate) fn with_parameter(table: &Table, key: &str, value: &str) -> Table {
    let mut table = table.clone();
    table.parameters.insert(key.into(), value.into());
    table
}

#[track_caller]
pub(crate) fn check_error<T: Debug>(result: Result<T>, kind: ErrorKind, expected: &str) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(expected), "{error}");
}
