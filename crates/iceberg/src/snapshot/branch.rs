//! Directs a table's reads and commits to a branch.

use datafusion_hive_model::{Error, Result};
use iceberg::spec::MAIN_BRANCH;

use crate::{IcebergTable, RefKind};

impl IcebergTable {
    /// The table at the head of the branch `name`, which its commits then move.
    ///
    /// # Errors
    /// `NotFound` if there is no such branch, and `Invalid` if `name` is a tag.
    pub fn with_branch(mut self, name: &str) -> Result<Self> {
        if name == self.get_branch_name() {
            return Ok(self);
        }
        let table = self.entry.get_full_name();
        let head = self.find_ref(RefKind::Branch, name)?;
        self.snapshot =
            head.and_then(|head| self.metadata.snapshot_by_id(head.snapshot_id).cloned());
        if self.snapshot.is_none() && name != MAIN_BRANCH {
            return Err(Error::not_found(format!("{table} has no branch {name}")));
        }
        self.branch = Some(name.into());
        Ok(self)
    }

    pub(super) fn get_branch_name(&self) -> &str {
        self.branch.as_deref().unwrap_or(MAIN_BRANCH)
    }
}
