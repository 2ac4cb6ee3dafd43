//! The left input of a join in files, each of which is paired with the right rows that have its hash.

use std::sync::{Mutex, PoisonError};

use crate::spill::{FRAGMENT_COUNT, Fragment};

pub(super) struct SpilledLeft {
    fragments: Vec<Fragment>,
    /// The number of right inputs that are not spilled yet, and the fragments of the others.
    pending_right: Mutex<(usize, Vec<Fragment>)>,
}

impl SpilledLeft {
    pub(super) fn new(fragments: Vec<Fragment>, reader_count: usize) -> Self {
        Self {
            fragments,
            pending_right: Mutex::new((reader_count, vec![Vec::new(); FRAGMENT_COUNT])),
        }
    }

    /// Returns the left and right fragments that the caller joins. With `needs_all_rows`, the last
    /// caller gets the right rows of all, and the others get nothing.
    pub(super) fn pair_fragments(
        &self,
        mut right: Vec<Fragment>,
        needs_all_rows: bool,
    ) -> Vec<(Fragment, Fragment)> {
        if needs_all_rows {
            let (pending_count, collected) = &mut *self
                .pending_right
                .lock()
                .unwrap_or_else(PoisonError::into_inner);
            collected
                .iter_mut()
                .zip(right)
                .for_each(|(all, files)| all.extend(files));
            *pending_count -= 1;
            right = if *pending_count == 0 {
                std::mem::take(collected)
            } else {
                Vec::new()
            };
        }
        self.fragments.iter().cloned().zip(right).collect()
    }
}
