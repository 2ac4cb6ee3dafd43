//! The embedded metastore: one SQLite database, in a file or in memory.
//!
//! Each call is one transaction, run on a blocking thread so that it never blocks the executor.

mod database;
mod key;
mod locations;
mod partitions;
mod statistics;
mod tables;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use datafusion_hive_model::{Database, Partition, Result, Table, TupleDomain};
use rusqlite::Connection;

use self::database::AccessMode::{self, Create, Read, Update};
use self::database::{SqliteDatabase, TransactionResult};
use self::tables::TableEntry;
use crate::locations::DirectorySet;
use crate::{ColumnStatistics, LocationUse, Metastore, blocking};

#[derive(Debug)]
pub(crate) struct EmbeddedMetastore(Arc<SqliteDatabase>);

impl EmbeddedMetastore {
    pub(crate) fn from_path(path: PathBuf) -> Self {
        // SQLite gives names such as `:memory:` and `file:x` a special meaning.
        let path = std::path::absolute(&path).unwrap_or(path);
        Self(Arc::new(SqliteDatabase::File(path)))
    }

    pub(crate) fn new_in_memory() -> Self {
        Self(Arc::new(SqliteDatabase::Memory(Mutex::new(None))))
    }

    async fn run_transaction<T: Send + 'static>(
        &self,
        access: AccessMode,
        work: impl FnOnce(&Connection) -> TransactionResult<T> + Send + 'static,
    ) -> Result<T> {
        let database = Arc::clone(&self.0);
        blocking::run_blocking(move || database.run_transaction(access, work)).await
    }
}

#[async_trait]
impl Metastore for EmbeddedMetastore {
    async fn list_database_names(&self) -> Result<Vec<String>> {
        self.run_transaction(Read, tables::list_database_names)
            .await
    }

    async fn get_database(&self, name: &str) -> Result<Option<Database>> {
        let name = name.to_owned();
        self.run_transaction(Read, move |db| tables::get_database(db, &name))
            .await
    }

    async fn create_database(&self, schema: &Database) -> Result<()> {
        let schema = schema.clone();
        self.run_transaction(Create, move |db| tables::create_database(db, &schema))
            .await
    }

    async fn alter_database(&self, schema: &Database) -> Result<()> {
        let schema = schema.clone();
        self.run_transaction(Create, move |db| tables::alter_database(db, &schema))
            .await
    }

    async fn drop_database(&self, name: &str) -> Result<()> {
        let name = name.to_owned();
        self.run_transaction(Update, move |db| tables::drop_database(db, &name))
            .await
    }

    async fn list_table_names(&self, schema: &str) -> Result<Vec<String>> {
        let schema = schema.to_owned();
        self.run_transaction(Read, move |db| tables::list_table_names(db, &schema))
            .await
    }

    async fn list_tables(&self, schema: &str) -> Result<Vec<Table>> {
        let schema = schema.to_owned();
        self.run_transaction(Read, move |db| tables::list_tables(db, &schema))
            .await
    }

    async fn get_table(&self, schema: &str, name: &str) -> Result<Option<Table>> {
        let (schema, name) = (schema.to_owned(), name.to_owned());
        self.run_transaction(Read, move |db| tables::get_table(db, &schema, &name))
            .await
    }

    async fn create_table(&self, table: &Table) -> Result<()> {
        let table = table.clone();
        self.run_transaction(Create, move |db| tables::create_table(db, &table))
            .await
    }

    async fn alter_table(&self, old: &Table, new: &Table) -> Result<()> {
        let (old, new) = (old.clone(), new.clone());
        self.run_transaction(Update, move |db| tables::alter_table(db, &old, &new))
            .await
    }

    async fn drop_table(&self, schema: &str, name: &str) -> Result<()> {
        let (schema, name) = (schema.to_owned(), name.to_owned());
        self.run_transaction(Update, move |db| tables::drop_table(db, &schema, &name))
            .await
    }

    async fn list_partitions(
        &self,
        table: &Table,
        constraint: &TupleDomain,
    ) -> Result<Vec<Partition>> {
        let (table, constraint) = (table.clone(), constraint.clone());
        self.run_transaction(Read, move |db| {
            partitions::list_partitions(db, &table, &constraint)
        })
        .await
    }

    async fn get_partitions_by_values(
        &self,
        table: &Table,
        values: &[Vec<String>],
    ) -> Result<Vec<Partition>> {
        let (table, values) = (table.clone(), values.to_vec());
        self.run_transaction(Read, move |db| {
            partitions::get_partitions_by_values(db, &table, &values)
        })
        .await
    }

    async fn add_partitions(&self, table: &Table, partitions: &[Partition]) -> Result<Vec<bool>> {
        let (table, batch) = (table.clone(), partitions.to_vec());
        self.run_transaction(Update, move |db| {
            partitions::add_partitions(db, &table, &batch)
        })
        .await
    }

    async fn alter_partitions(&self, table: &Table, partitions: &[Partition]) -> Result<()> {
        let (table, batch) = (table.clone(), partitions.to_vec());
        self.run_transaction(Update, move |db| {
            partitions::alter_partitions(db, &table, &batch)
        })
        .await
    }

    async fn drop_partitions(&self, table: &Table, values: &[Vec<String>]) -> Result<()> {
        let (table, values) = (table.clone(), values.to_vec());
        self.run_transaction(Update, move |db| {
            partitions::drop_partitions(db, &table, &values)
        })
        .await
    }

    async fn get_column_statistics(
        &self,
        table: &Table,
        partition: Option<&[String]>,
    ) -> Result<Vec<ColumnStatistics>> {
        let (table, values) = (table.clone(), partition.map(<[_]>::to_vec));
        self.run_transaction(Read, move |db| {
            statistics::get_statistics(db, &table, values.as_deref())
        })
        .await
    }

    async fn set_column_statistics(
        &self,
        table: &Table,
        partition: Option<&[String]>,
        statistics: &[ColumnStatistics],
    ) -> Result<()> {
        let (table, values) = (table.clone(), partition.map(<[_]>::to_vec));
        let columns = statistics.to_vec();
        self.run_transaction(Update, move |db| {
            statistics::set_statistics(db, &table, values.as_deref(), &columns)
        })
        .await
    }

    async fn delete_column_statistics(
        &self,
        table: &Table,
        partition: Option<&[String]>,
    ) -> Result<()> {
        let (table, values) = (table.clone(), partition.map(<[_]>::to_vec));
        let delete = move |db: &_| {
            statistics::delete_statistics(
                db,
                &TableEntry::find_by_table(db, &table)?,
                values.as_deref(),
            )
        };
        self.run_transaction(Update, delete).await
    }

    async fn find_overlapping_locations(&self, directories: &[String]) -> Result<Vec<LocationUse>> {
        let directories = directories.to_vec();
        self.run_transaction(Read, move |db| locations::find_uses(db, &directories))
            .await
    }

    async fn find_overlapping_partitions(
        &self,
        table: &Table,
        directories: &[String],
    ) -> Result<Vec<LocationUse>> {
        let (table, directories) = (table.clone(), directories.to_vec());
        self.run_transaction(Read, move |db| {
            let table_id = TableEntry::find_by_table(db, &table)?.id;
            locations::find_partition_uses(db, &DirectorySet::new(&directories), Some(table_id))
        })
        .await
    }

    fn has_location_index(&self) -> bool {
        true
    }
}
