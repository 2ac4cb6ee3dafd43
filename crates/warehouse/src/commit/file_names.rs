//! Lets a loaded file keep its name, as in Hive.
//!
//! Other new files have their commit's tag in their names, by which readers and recovery identify
//! them. Loaded files are identified by inode and modification time instead, so only files on local
//! disk can keep their names.

use std::collections::HashSet;

use datafusion_hive_model::{BucketFile, Error, Result};

use super::intent::{
    Intent, IntentAction, RegistrationChange, TargetPartition, VersionedFile, to_stored_path,
};
use super::log::parse_commit_version;
use super::writer::{CommitPlan, TableWriter};
use crate::guard::has_document_extension;
use crate::storage::{ignore_not_found, is_hidden};
use crate::{DataFile, Location};

/// Whether a file called `name` would be read, and not be mistaken for a document, a bucket file or
/// a file with a commit tag.
pub(super) fn can_keep_name(name: &str) -> bool {
    name.len() <= 200
        && !is_hidden(name)
        && !has_document_extension(name)
        && parse_commit_version(name).is_none()
        && !BucketFile::from_file_name(name).is_some_and(|file| file.trusted)
}

/// `a.csv`, then `a_copy_1.csv` and so on, as in Hive's `mvFile`.
fn generate_candidate_names(name: &str) -> impl Iterator<Item = String> {
    let (stem, extension) = name.split_at(name.rfind('.').unwrap_or(name.len()));
    std::iter::once(name.to_owned())
        .chain((1..).map(move |number| format!("{stem}_copy_{number}{extension}")))
}

impl TableWriter {
    /// Plans to publish `file` in `directory` under the first unused variant of `name`, and returns
    /// it with that location. `taken` holds the locations that `plan` has already assigned.
    pub(super) async fn plan_link(
        &self,
        plan: &mut CommitPlan,
        taken: &mut HashSet<Location>,
        file: &Location,
        directory: &Location,
        name: &str,
    ) -> Result<DataFile> {
        let stores = &self.warehouse.stores;
        let mut linked = stores.head(file).await?;
        for candidate in generate_candidate_names(name) {
            linked.location = directory.join(&candidate)?;
            if taken.insert(linked.location.clone())
                && ignore_not_found(stores.head(&linked.location).await)?.is_none()
            {
                break;
            }
        }
        plan.intent
            .link
            .push(VersionedFile::new(&self.root, &linked));
        plan.links.push((file.clone(), linked.location.clone()));
        Ok(linked)
    }

    /// After an overwrite, renames loaded files to their original names, which the replaced files
    /// had until the commit.
    pub(super) async fn restore_original_names(
        &self,
        overwrite: u64,
        displaced: &[(DataFile, Location)],
    ) -> Result<()> {
        // If the overwrite's commit version could not be ended, a claim would give that same commit
        // version again.
        if self.log.read_state().await?.is_open(overwrite) {
            return Err(Error::unavailable(
                "the replaced files have not been deleted yet",
            ));
        }
        let number = self.claim_version().await?;
        let plan = async {
            self.get_unchanged_table().await?;
            let mut plan = CommitPlan {
                intent: Intent::new(
                    &self.table,
                    self.get_commit_tag(number),
                    IntentAction::Write,
                ),
                ..CommitPlan::default()
            };
            for (file, original) in displaced {
                let (now, existing) = (
                    self.warehouse.stores.head(&file.location).await?,
                    ignore_not_found(self.warehouse.stores.head(original).await)?,
                );
                let listed = VersionedFile::new(&self.root, file);
                if let (true, None, Some(directory)) =
                    (listed.matches_version(&now), existing, original.parent())
                {
                    self.plan_link(
                        &mut plan,
                        &mut HashSet::new(),
                        &file.location,
                        &directory,
                        original.name(),
                    )
                    .await?;
                    plan.intent.remove.push(listed);
                    plan.intent.targets.push(TargetPartition {
                        values: Vec::new(),
                        directory: to_stored_path(&self.root, &directory),
                        change: RegistrationChange::Keep,
                    });
                }
            }
            Ok(plan)
        };
        self.execute_commit(number, plan.await).await.map(drop)
    }
}
