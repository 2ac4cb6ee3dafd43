//! Schemas and tables in Glue.

use aws_sdk_glue::types as glue;
use datafusion_hive_model::{Database, Error, ErrorKind, Result, Table, TableKind};

use super::client::{Client, collect_pages, ignore_not_found};
use super::objects;
use crate::remote::RetryPolicy::{Idempotent, Never};
use crate::{LINK_TARGET, rules};

const PAGE_SIZE: i32 = 100;

impl Client {
    pub(super) async fn list_database_names(&self) -> Result<Vec<String>> {
        let request = &self
            .sdk()
            .await?
            .get_databases()
            .set_catalog_id(self.catalog_id())
            .max_results(PAGE_SIZE);
        let databases = collect_pages(|token| async move {
            let page = self
                .send_request("GetDatabases", Idempotent, || {
                    request.clone().set_next_token(token.clone()).send()
                })
                .await?;
            Ok((page.database_list, page.next_token))
        });
        let mut names: Vec<_> = databases
            .await?
            .iter()
            .map(|database| database.name.to_lowercase())
            .collect();
        names.sort();
        Ok(names)
    }

    pub(super) async fn get_database(&self, name: &str) -> Result<Option<Database>> {
        Ok(self.fetch_database(name).await?.map(objects::read_database))
    }

    async fn fetch_database(&self, name: &str) -> Result<Option<aws_sdk_glue::types::Database>> {
        let request = self
            .sdk()
            .await?
            .get_database()
            .set_catalog_id(self.catalog_id())
            .name(name);
        let output = ignore_not_found(
            self.send_request("GetDatabase", Idempotent, || request.clone().send())
                .await,
        )?;
        output
            .map(|output| self.require_object(output.database))
            .transpose()
    }

    pub(super) async fn create_database(&self, schema: &Database) -> Result<()> {
        let request = self
            .sdk()
            .await?
            .create_database()
            .set_catalog_id(self.catalog_id());
        let request = request.database_input(objects::build_database_input(schema)?);
        let created = self
            .send_request("CreateDatabase", Never, || request.clone().send())
            .await;
        normalize_error(created, [rules::create_database_exists_error(&schema.name)])
    }

    pub(super) async fn alter_database(&self, schema: &Database) -> Result<()> {
        let name = &schema.name;
        let stored = self.fetch_database(name).await?;
        let stored = stored.ok_or_else(|| rules::create_missing_database_error(name))?;
        if stored.target_database.is_some() {
            return Err(Error::unsupported(format!(
                "cannot alter schema {name}: it is a resource link"
            ))
            .with_help("use a catalog with the owner's catalog_id"));
        }
        let mut input = objects::build_database_input(schema)?;
        input.create_table_default_permissions = stored.create_table_default_permissions;
        input.federated_database = stored.federated_database;
        let request = self.sdk().await?.update_database().name(name);
        let request = request
            .set_catalog_id(self.catalog_id())
            .database_input(input);
        normalize_error(
            self.send_request("UpdateDatabase", Idempotent, || request.clone().send())
                .await,
            [rules::create_missing_database_error(name)],
        )
    }

    pub(super) async fn drop_database(&self, name: &str) -> Result<()> {
        // Glue would drop the tables too, except those that a resource link lists.
        let schema = self.get_database(name).await?;
        let table_names = match schema {
            Some(schema) if schema.parameters.contains_key(LINK_TARGET) => Vec::new(),
            _ => self.list_table_names(name).await?,
        };
        rules::check_droppable(name, &table_names)?;
        let request = self
            .sdk()
            .await?
            .delete_database()
            .set_catalog_id(self.catalog_id())
            .name(name);
        normalize_error(
            self.send_request("DeleteDatabase", Never, || request.clone().send())
                .await,
            [rules::create_missing_database_error(name)],
        )
    }

    pub(super) async fn list_table_names(&self, schema: &str) -> Result<Vec<String>> {
        Ok(self
            .list_tables(schema)
            .await?
            .into_iter()
            .map(|table| table.name)
            .collect())
    }

    pub(super) async fn list_tables(&self, schema: &str) -> Result<Vec<Table>> {
        let request = self
            .sdk()
            .await?
            .get_tables()
            .set_catalog_id(self.catalog_id());
        let request = &request.database_name(schema).max_results(PAGE_SIZE);
        let tables = collect_pages(|token| async move {
            let page = self
                .send_request("GetTables", Idempotent, || {
                    request.clone().set_next_token(token.clone()).send()
                })
                .await?;
            let tables = page
                .table_list
                .into_iter()
                .flatten()
                .map(|table| objects::read_table(schema, table));
            Ok((tables.collect(), page.next_token))
        });
        let mut tables: Vec<Table> = ignore_not_found(tables.await)?.unwrap_or_default();
        tables.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(tables)
    }

    pub(super) async fn get_table(&self, schema: &str, name: &str) -> Result<Option<Table>> {
        Ok(self
            .get_raw_table(schema, name)
            .await?
            .map(|stored| objects::read_table(schema, stored)))
    }

    async fn get_raw_table(&self, schema: &str, name: &str) -> Result<Option<glue::Table>> {
        let request = self
            .sdk()
            .await?
            .get_table()
            .set_catalog_id(self.catalog_id())
            .database_name(schema)
            .name(name);
        let output = ignore_not_found(
            self.send_request("GetTable", Idempotent, || request.clone().send())
                .await,
        );
        let output =
            output.map_err(|error| error.context(format!("cannot read table {schema}.{name}")))?;
        output
            .map(|output| self.require_object(output.table))
            .transpose()
    }

    async fn require_raw_table(&self, table: &Table) -> Result<glue::Table> {
        let stored = self.get_raw_table(&table.schema, &table.name).await?;
        stored.ok_or_else(|| rules::create_missing_table_error(&table.schema, &table.name))
    }

    pub(super) async fn create_table(&self, table: &Table) -> Result<()> {
        self.create_table_from(None, table).await
    }

    async fn create_table_from(&self, stored: Option<&glue::Table>, table: &Table) -> Result<()> {
        let request = self
            .sdk()
            .await?
            .create_table()
            .set_catalog_id(self.catalog_id());
        let request = request
            .database_name(&table.schema)
            .table_input(objects::build_table_input(stored, table)?);
        let created = self
            .send_request("CreateTable", Never, || request.clone().send())
            .await;
        normalize_error(
            created,
            [
                rules::create_table_exists_error(table),
                rules::create_missing_database_error(&table.schema),
            ],
        )
    }

    pub(super) async fn alter_table(&self, old: &Table, new: &Table) -> Result<()> {
        let stored = self.require_raw_table(old).await?;
        rules::check_unchanged(&objects::read_table(&old.schema, stored.clone()), old)?;
        match (old.get_parameter(LINK_TARGET), rules::is_renamed(old, new)) {
            (None, false) => self.update_table(&stored, new).await,
            (None, true) => self.rename_table(&stored, old, new).await,
            (Some(_), true) => {
                self.create_table_from(Some(&stored), new).await?;
                self.drop_table(&old.schema, &old.name).await
            }
            (Some(target), false) => Err(Error::unsupported(format!(
                "{} is a resource link to {target}, and changing the target through the link is \
                 not supported",
                old.get_full_name()
            ))
            .with_help("use a catalog whose metastore.catalog_id is the target's account")),
        }
    }

    /// Replaces the version `stored`. Table versions have a quota, so the old one is not archived.
    async fn update_table(&self, stored: &glue::Table, new: &Table) -> Result<()> {
        let request = (self
            .sdk()
            .await?
            .update_table()
            .set_catalog_id(self.catalog_id()))
        .database_name(&new.schema)
        .table_input(objects::build_table_input(Some(stored), new)?)
        .set_version_id(stored.version_id.clone())
        .skip_archive(true);
        let updated = self
            .send_request("UpdateTable", Never, || request.clone().send())
            .await;
        normalize_error(
            updated,
            [
                rules::create_conflict_error(new),
                rules::create_missing_table_error(&new.schema, &new.name),
            ],
        )
    }

    /// Glue cannot rename, so this copies the entry and its partitions and then deletes it.
    ///
    /// `DeleteTable` takes no version. So that it cannot discard another writer's commit, a
    /// conditional update first changes the old entry so that no writer can commit to it.
    async fn rename_table(&self, stored: &glue::Table, old: &Table, new: &Table) -> Result<()> {
        self.create_table_from(Some(stored), new).await?;
        let mut retired = Table {
            kind: TableKind::Other("RENAMED".into()),
            ..old.clone()
        };
        retired.parameters.remove("metadata_location");
        let unfinished = |error: Error| {
            error.context(format!(
                "the rename of {} stopped with {} in the catalog too",
                old.get_full_name(),
                new.get_full_name()
            ))
        };
        let (undoable, outcome) = match self.copy_partitions(old, new).await {
            Ok(()) => {
                let outcome = self.update_table(stored, &retired).await;
                (
                    outcome
                        .as_ref()
                        .is_err_and(|error| error.kind() != ErrorKind::Unavailable),
                    outcome,
                )
            }
            failure => (true, failure),
        };
        if undoable {
            self.drop_table(&new.schema, &new.name)
                .await
                .map_err(unfinished)?;
            return outcome;
        }
        outcome.map_err(unfinished)?;
        // Partitions have no version, so some may have been added since the first copy.
        self.copy_partitions(old, new).await.map_err(unfinished)?;
        self.drop_table(&old.schema, &old.name)
            .await
            .map_err(unfinished)
    }

    pub(super) async fn drop_table(&self, schema: &str, name: &str) -> Result<()> {
        let request = self
            .sdk()
            .await?
            .delete_table()
            .set_catalog_id(self.catalog_id())
            .database_name(schema)
            .name(name);
        normalize_error(
            self.send_request("DeleteTable", Never, || request.clone().send())
                .await,
            [rules::create_missing_table_error(schema, name)],
        )
    }

    /// Rejects a successful reply without `object`. Glue never sends one, so it does not mean "not
    /// found".
    fn require_object<T>(&self, object: Option<T>) -> Result<T> {
        object.ok_or_else(|| Error::unavailable(format!("{self} sent an empty reply")))
    }
}

/// Replaces an error with the one of the same kind in `replacements`, so that all metastores report
/// it alike.
fn normalize_error<T, const N: usize>(result: Result<T>, replacements: [Error; N]) -> Result<()> {
    (result.map(drop)).map_err(|error| {
        replacements
            .into_iter()
            .find(|replacement| replacement.kind() == error.kind())
            .unwrap_or(error)
    })
}
