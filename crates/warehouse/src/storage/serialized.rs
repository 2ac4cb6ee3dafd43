//! The serialized form of a listed file, for another process that has its own stores.

use std::sync::{Arc, LazyLock};

use chrono::DateTime;
use datafusion_hive_model::{Error, Result};
use object_store::memory::InMemory;
use object_store::{ObjectMeta, ObjectStore};
use serde::{Deserialize, Serialize};

use super::{DataFile, StorageRegistry};
use crate::Location;

#[derive(Serialize, Deserialize)]
pub(super) struct SerializedDataFile {
    location: String,
    size: u64,
    e_tag: Option<String>,
}

impl From<DataFile> for SerializedDataFile {
    fn from(DataFile { location, meta, .. }: DataFile) -> Self {
        Self {
            location: location.to_string(),
            size: meta.size,
            e_tag: meta.e_tag,
        }
    }
}

impl TryFrom<SerializedDataFile> for DataFile {
    type Error = Error;

    fn try_from(
        SerializedDataFile {
            location,
            size,
            e_tag,
        }: SerializedDataFile,
    ) -> Result<Self> {
        static NO_STORE: LazyLock<Arc<dyn ObjectStore>> =
            LazyLock::new(|| Arc::new(InMemory::new()));
        let location = Location::parse(&location)?;
        let meta = ObjectMeta {
            location: location.path().clone(),
            last_modified: DateTime::UNIX_EPOCH,
            size,
            e_tag,
            version: None,
        };
        Ok(Self {
            location,
            store: Arc::clone(&NO_STORE),
            meta,
        })
    }
}

impl StorageRegistry {
    /// `file` in one of these stores. A file that was deserialized cannot be read without this.
    ///
    /// # Errors
    /// As [`get_store`](Self::get_store).
    pub async fn attach(&self, file: &DataFile) -> Result<DataFile> {
        Ok(DataFile {
            store: self.get_store(&file.location).await?,
            ..file.clone()
        })
    }
}
