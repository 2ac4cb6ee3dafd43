//! Creates, moves and drops the branches and tags of a table.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use datafusion_hive_model::{Error, Result};
use iceberg::TableUpdate;
use iceberg::spec::{MAIN_BRANCH, Operation, SnapshotRef, SnapshotReference, SnapshotRetention};
use serde::Deserialize;

use crate::catalog::list_updates;
use crate::commit::{CommitFailure, UncommittedFiles};
use crate::snapshot::{AddedManifests, FileTotals, new_snapshot_id};
use crate::{IcebergTable, SnapshotSelector};

/// The kind of a named reference to a snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefKind {
    /// A reference that a write advances.
    Branch,
    /// A fixed reference.
    Tag,
}

impl RefKind {
    /// The kind of `reference`.
    pub(crate) fn of(reference: &SnapshotReference) -> Self {
        if reference.is_branch() {
            Self::Branch
        } else {
            Self::Tag
        }
    }
}

impl fmt::Display for RefKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(if *self == Self::Branch {
            "branch"
        } else {
            "tag"
        })
    }
}

/// What the creation of a branch or tag does about an existing one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CreateMode {
    /// It fails if there is one.
    Create,
    /// It does nothing if there is one.
    IfNotExists,
    /// It replaces the one that there may be.
    CreateOrReplace,
    /// It fails if there is none.
    Replace,
}

/// A branch or tag to create. A retention that is `None` is that of the table.
#[derive(Clone, Debug)]
pub struct RefDefinition {
    /// Its name, which is case-sensitive.
    pub name: String,
    /// Branch or tag.
    pub kind: RefKind,
    /// What to do about an existing one.
    pub mode: CreateMode,
    /// Its snapshot, if that is not the current one.
    pub snapshot: Option<SnapshotSelector>,
    /// The age of its snapshot at which `expire_snapshots` drops it.
    pub max_reference_age: Option<Duration>,
    /// The number of snapshots that a branch keeps at any age.
    pub min_snapshots_to_keep: Option<i32>,
    /// The age at which the snapshots of a branch expire.
    pub max_snapshot_age: Option<Duration>,
}

impl RefDefinition {
    fn to_retention(&self) -> Result<SnapshotRetention> {
        let to_millis = |age: Duration| i64::try_from(age.as_millis()).unwrap_or(i64::MAX);
        let max_ref_age_ms = self.max_reference_age.map(to_millis);
        let max_snapshot_age_ms = self.max_snapshot_age.map(to_millis);
        let min_count = self.min_snapshots_to_keep;
        let limits = [
            max_ref_age_ms,
            max_snapshot_age_ms,
            min_count.map(i64::from),
        ];
        if limits.into_iter().flatten().any(|limit| limit <= 0) {
            let message = format!(
                "the retention of {} {} must be positive",
                self.kind, self.name
            );
            return Err(Error::invalid(message));
        }
        Ok(match self.kind {
            RefKind::Branch => {
                SnapshotRetention::branch(min_count, max_snapshot_age_ms, max_ref_age_ms)
            }
            RefKind::Tag => SnapshotRetention::Tag { max_ref_age_ms },
        })
    }
}

#[derive(Deserialize)]
struct StoredRefs {
    refs: Option<BTreeMap<String, SnapshotReference>>,
}

impl IcebergTable {
    /// The branches and tags by name. The `iceberg` crate cannot list them, and drops those of
    /// format version 1.
    pub(crate) fn list_refs(&self) -> Result<BTreeMap<String, SnapshotReference>> {
        let mut refs = self
            .parse_stored_fields::<StoredRefs>()?
            .refs
            .unwrap_or_default();
        if let Some(snapshot_id) = self.metadata.current_snapshot_id() {
            let main = refs.entry(MAIN_BRANCH.into());
            main.or_insert_with(|| create_branch_reference(snapshot_id))
                .snapshot_id = snapshot_id;
        }
        Ok(refs)
    }

    /// The snapshot `snapshot_id` and its ancestors that have not expired, newest first.
    pub(crate) fn list_ancestors(&self, snapshot_id: i64) -> Vec<&SnapshotRef> {
        let metadata = &self.metadata;
        let head = metadata.snapshot_by_id(snapshot_id);
        std::iter::successors(head, |it| metadata.snapshot_by_id(it.parent_snapshot_id()?))
            .take(metadata.snapshots().len())
            .collect()
    }

    /// The `kind` called `name`, if there is one.
    pub(crate) fn find_ref(&self, kind: RefKind, name: &str) -> Result<Option<SnapshotReference>> {
        let reference = self.list_refs()?.remove(name);
        match reference.as_ref().map(RefKind::of) {
            Some(other) if other != kind => {
                Err(Error::invalid(format!("{name} is a {other}, not a {kind}")))
            }
            _ => Ok(reference),
        }
    }

    /// The table as the `kind` called `name` has it. A commit to it advances a branch.
    ///
    /// # Errors
    /// If there is no such branch or tag.
    pub fn at_ref(&self, kind: RefKind, name: &str) -> Result<Self> {
        (self.find_ref(kind, name)).map_err(|error| self.add_context("open", error))?;
        match kind {
            RefKind::Branch => self.clone().with_branch(name),
            RefKind::Tag => self.at_snapshot(&SnapshotSelector::Reference(name.into())),
        }
    }

    /// Creates or replaces a branch or tag.
    ///
    /// # Errors
    /// If the name is taken, the snapshot does not exist, or the commit fails.
    pub async fn create_ref(&self, definition: &RefDefinition) -> Result<()> {
        let attempt = |table: Self| async move {
            let mut files = UncommittedFiles::default();
            let result = table.try_create_ref(definition, &mut files).await;
            files.clean_up_uncommitted(&table.warehouse, &result).await;
            result
        };
        (self.retry_commit(&format!("create a {} of", definition.kind), attempt)).await
    }

    async fn try_create_ref(
        &self,
        definition: &RefDefinition,
        files: &mut UncommittedFiles,
    ) -> Result<(), CommitFailure> {
        let RefDefinition { name, kind, .. } = definition;
        let retention = definition.to_retention()?;
        if name == MAIN_BRANCH && *kind == RefKind::Tag {
            return Err(Error::invalid("main is the name of the default branch").into());
        }
        let mut updates = Vec::new();
        match (self.find_ref(*kind, name)?, definition.mode) {
            (Some(_), CreateMode::IfNotExists) => return Ok(()),
            (Some(_), CreateMode::Create) => {
                return Err(Error::already_exists(format!("{kind} {name} already exists")).into());
            }
            (None, CreateMode::Replace) => return Err(create_not_found_error(*kind, name).into()),
            (Some(_), _) => updates.push(TableUpdate::RemoveSnapshotRef {
                ref_name: name.clone(),
            }),
            (None, _) => {}
        }
        let selected = (definition.snapshot.as_ref()).map(|selector| self.at_snapshot(selector));
        let snapshot_id = match (
            selected.transpose()?.as_ref().unwrap_or(self).snapshot_id(),
            kind,
        ) {
            (Some(snapshot_id), _) => snapshot_id,
            (None, RefKind::Tag) => return Err(Error::invalid("the table has no snapshot").into()),
            (None, RefKind::Branch) => self.stage_empty_snapshot(&mut updates, files).await?,
        };
        updates.push(TableUpdate::SetSnapshotRef {
            ref_name: name.clone(),
            reference: SnapshotReference::new(snapshot_id, retention),
        });
        self.commit_updates(updates, Vec::new()).await
    }

    /// Adds to `updates` a snapshot without files as the first of the table, and returns its id.
    async fn stage_empty_snapshot(
        &self,
        updates: &mut Vec<TableUpdate>,
        files: &mut UncommittedFiles,
    ) -> Result<i64> {
        let none = FileTotals::default();
        let additions = AddedManifests {
            snapshot_id: new_snapshot_id(),
            manifests: Vec::new(),
            totals: none,
        };
        let staged = self.stage_snapshot(Operation::Append, &additions, Vec::new(), &none, files);
        updates.extend(list_updates(staged.await?)?);
        Ok(additions.snapshot_id)
    }

    /// Drops a branch or tag. Its snapshots stay until they expire.
    ///
    /// # Errors
    /// If it is `main`, it does not exist and `if_exists` is false, or the commit fails.
    pub async fn drop_ref(&self, kind: RefKind, name: &str, if_exists: bool) -> Result<()> {
        let attempt = |table: Self| async move {
            match table.find_ref(kind, name)? {
                _ if name == MAIN_BRANCH => {
                    Err(Error::invalid("main is the default branch").into())
                }
                None if if_exists => Ok(()),
                None => Err(create_not_found_error(kind, name).into()),
                Some(_) => {
                    let update = TableUpdate::RemoveSnapshotRef {
                        ref_name: name.into(),
                    };
                    table.commit_updates(vec![update], Vec::new()).await
                }
            }
        };
        self.retry_commit(&format!("drop a {kind} of"), attempt)
            .await
    }

    /// Moves `branch` to the snapshot of the branch or tag `to`, which must descend from its own.
    ///
    /// # Errors
    /// If `to` does not exist or lacks a commit of `branch`, or the commit fails.
    pub async fn fast_forward(&self, branch: &str, to: &str) -> Result<()> {
        let attempt = |table: Self| async move { table.try_fast_forward(branch, to).await };
        self.retry_commit("fast-forward a branch of", attempt).await
    }

    async fn try_fast_forward(&self, branch: &str, to: &str) -> Result<(), CommitFailure> {
        let target = self.list_refs()?.remove(to);
        let target_id =
            (target.ok_or_else(|| create_not_found_error(RefKind::Branch, to))?).snapshot_id;
        let head = self.find_ref(RefKind::Branch, branch)?;
        let is_ancestor = |head: &SnapshotReference| {
            (self.list_ancestors(target_id).iter()).any(|it| it.snapshot_id() == head.snapshot_id)
        };
        match head {
            None if branch != MAIN_BRANCH => {
                Err(create_not_found_error(RefKind::Branch, branch).into())
            }
            Some(head) if !is_ancestor(&head) => {
                let message = format!("branch {branch} is not an ancestor of {to}");
                let help = format!(
                    "{branch} has a commit that {to} lacks, or the snapshots between them have expired"
                );
                Err(Error::invalid(message).with_help(help).into())
            }
            _ => self.move_branch(branch, target_id).await,
        }
    }

    /// Points `branch` at `snapshot_id`, keeping its retention.
    pub(crate) async fn move_branch(
        &self,
        branch: &str,
        snapshot_id: i64,
    ) -> Result<(), CommitFailure> {
        let reference = match self.find_ref(RefKind::Branch, branch)? {
            Some(head) if head.snapshot_id == snapshot_id => return Ok(()),
            Some(head) => SnapshotReference {
                snapshot_id,
                ..head
            },
            None => create_branch_reference(snapshot_id),
        };
        let update = TableUpdate::SetSnapshotRef {
            ref_name: branch.into(),
            reference,
        };
        self.commit_updates(vec![update], Vec::new()).await
    }
}

fn create_branch_reference(snapshot_id: i64) -> SnapshotReference {
    SnapshotReference::new(snapshot_id, SnapshotRetention::branch(None, None, None))
}

fn create_not_found_error(kind: RefKind, name: &str) -> Error {
    Error::not_found(format!("{kind} {name} does not exist"))
}
