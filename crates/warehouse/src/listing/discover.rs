//! Finds `key=value` directories, for MSCK REPAIR TABLE and `sync_partition_metadata`.

use datafusion_hive_model::{
    Partition, Result, StorageDescriptor, Table, parse_partition_directory,
};

use crate::Warehouse;
use crate::warehouse::get_table_location;

impl Warehouse {
    /// Returns the partitions that the directories under `table` represent, registered or not,
    /// sorted by path. There is one level for each key, and other directories are skipped. Two
    /// partitions may have the same values.
    ///
    /// If `case_sensitive` is false, `KEY=v` matches too. Values are never normalized.
    ///
    /// # Errors
    /// If storage fails.
    pub async fn discover_partitions(
        &self,
        table: &Table,
        case_sensitive: bool,
    ) -> Result<Vec<Partition>> {
        table.ensure_native_table()?;
        if table.partition_keys.is_empty() {
            return Ok(Vec::new());
        }
        let mut directories = vec![get_table_location(table)?];
        let mut values: Vec<Vec<String>> = vec![Vec::new()];
        for key in &table.partition_keys {
            let names = self.stores.list_subdirectories(&directories).await?;
            let parents = std::mem::take(&mut directories).into_iter();
            for ((parent, above), mut names) in parents.zip(std::mem::take(&mut values)).zip(names)
            {
                names.sort_unstable();
                for name in names {
                    if let Some((found, value)) = parse_partition_directory(&name)
                        && (found == key.name
                            || !case_sensitive && found.to_lowercase() == key.name)
                    {
                        directories.push(parent.join(&name)?);
                        values.push(above.iter().cloned().chain([value]).collect());
                    }
                }
            }
        }
        let found = directories.into_iter().zip(values);
        Ok(found
            .map(|(directory, values)| Partition {
                values,
                storage: StorageDescriptor {
                    location: directory.to_string(),
                    ..table.storage.clone()
                },
                ..Partition::default()
            })
            .collect())
    }
}
