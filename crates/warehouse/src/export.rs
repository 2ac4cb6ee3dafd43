//! Replaces the files of a directory that is not a table, for `INSERT OVERWRITE DIRECTORY`.

use datafusion_hive_model::{Error, Result, Table};

use crate::commit::STATE_DIRECTORY;
use crate::guard::{ApprovedFiles, DeletionGuard, DeletionMode, FileGroup};
use crate::storage::try_join_all_draining;
use crate::{Location, Warehouse};

impl Location {
    /// Returns the directory of the commit log and the staged files of a table at this location.
    ///
    /// # Errors
    /// If this location cannot have subdirectories.
    pub fn get_commit_directory(&self) -> Result<Self> {
        self.join(STATE_DIRECTORY)
    }
}

impl Warehouse {
    /// Checks that every file that `directory` holds now may be replaced.
    ///
    /// # Errors
    /// If the catalog is read-only, or a file is protected or lies in a subdirectory.
    pub async fn check_export(&self, directory: &Location) -> Result<()> {
        self.approve_replaced_files(directory).await.map(drop)
    }

    /// Moves the files of `staging` into `directory`, and then deletes those that were there.
    ///
    /// # Errors
    /// As for [`check_export`](Self::check_export), or if storage fails.
    pub async fn publish_export(&self, staging: &Location, directory: &Location) -> Result<()> {
        let replaced = self.approve_replaced_files(directory).await?;
        let files = self.stores.list(staging).await?;
        let targets = files
            .iter()
            .map(|file| directory.join(file.location.name()));
        let targets = targets.collect::<Result<Vec<_>>>()?;
        let moves = (0..files.len()).map(|index| {
            self.stores.publish(
                &files[index].location,
                &targets[index],
                files[index].meta.size,
            )
        });
        if let Err(error) = try_join_all_draining(moves).await {
            self.stores.delete(&targets).await?;
            return Err(error);
        }
        self.stores.sync_directories(directory, &targets).await?;
        let replaced: Vec<_> = replaced
            .as_slice()
            .iter()
            .map(|file| file.location.clone())
            .collect();
        self.stores.delete(&replaced).await
    }

    async fn approve_replaced_files(&self, directory: &Location) -> Result<ApprovedFiles> {
        self.check_writable()?;
        let files = self.stores.list(directory).await?;
        // An export has no subdirectories, so these files are something else.
        if let Some(file) = files
            .iter()
            .find(|file| file.location.parent().as_ref() != Some(directory))
        {
            return Err(Error::invalid(format!(
                "cannot overwrite the directory {directory}: {} is not directly in it",
                file.location
            ))
            .with_help("nothing was changed; name a directory that holds only an earlier export"));
        }
        let mut owner = Table::default();
        owner.storage.location = directory.to_string();
        let group = FileGroup {
            directory: directory.clone(),
            partition: None,
            formats: Vec::new(),
            files,
        };
        let guard = DeletionGuard::new(self, &owner, DeletionMode::Replace)?;
        guard.review_files(vec![group]).await?.require_all()
    }
}
