//! The progress of scans and migrations.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Counts the total and the processed bytes of the files that a session's statements read. Add one
/// with `SessionConfig::with_extension`, and poll it from another task.
#[derive(Debug, Default)]
pub struct Progress {
    done: AtomicU64,
    total: AtomicU64,
}

impl Progress {
    /// Returns the processed bytes and the total bytes. The total grows as a statement finds more
    /// files.
    pub fn bytes(&self) -> (u64, u64) {
        (self.done.load(Relaxed), self.total.load(Relaxed))
    }

    /// Resets both counters to zero, for the next statement.
    pub fn reset(&self) {
        self.done.store(0, Relaxed);
        self.total.store(0, Relaxed);
    }

    /// Adds `bytes` to the total.
    pub fn expect(&self, bytes: u64) {
        self.total.fetch_add(bytes, Relaxed);
    }

    /// Adds `bytes` to the processed bytes.
    pub fn advance(&self, bytes: u64) {
        self.done.fetch_add(bytes, Relaxed);
    }
}
