//! Collects the warnings of one statement.

use std::fmt;
use std::sync::{Arc, Mutex};

use datafusion::prelude::{DataFrame, SessionConfig};

use crate::write::lock_mutex;

/// A source whose warnings are complete only when the statement ends, such as a scan's conversion
/// counts.
pub(crate) trait WarningSource: Send + Sync {
    /// Returns the warnings that have not been returned yet.
    fn take_warnings(&self) -> Vec<String>;
}

/// The warnings of one statement, such as values that did not convert or files that were kept.
///
/// Each is also logged through `log`. Clones share their contents.
#[derive(Clone, Default)]
pub struct Warnings(Arc<Mutex<WarningBuffer>>);

#[derive(Default)]
struct WarningBuffer {
    messages: Vec<String>,
    sources: Vec<Arc<dyn WarningSource>>,
}

impl Warnings {
    /// The warnings of the statement that [`hive_sql`](crate::HiveSessionExt::hive_sql) returned `frame` for.
    pub fn from_dataframe(frame: &DataFrame) -> Self {
        Self::from_config(frame.task_ctx().session_config())
    }

    /// The warnings of the statement that runs with `config`. Outside `hive_sql` they are only logged.
    pub(crate) fn from_config(config: &SessionConfig) -> Self {
        config
            .get_extension::<Self>()
            .as_deref()
            .cloned()
            .unwrap_or_default()
    }

    /// Removes and returns the warnings so far. Call it after the last batch of the result.
    pub fn take(&self) -> Vec<String> {
        let mut collected = lock_mutex(&self.0);
        collected.drain_sources();
        std::mem::take(&mut collected.messages)
    }

    pub(crate) fn add(&self, message: String) {
        lock_mutex(&self.0).add(message);
    }

    pub(crate) fn extend(&self, messages: Vec<String>) {
        messages.into_iter().for_each(|message| self.add(message));
    }

    pub(crate) fn add_source(&self, source: Arc<dyn WarningSource>) {
        lock_mutex(&self.0).sources.push(source);
    }
}

impl WarningBuffer {
    fn add(&mut self, message: String) {
        log::warn!("{message}");
        self.messages.push(message);
    }

    fn drain_sources(&mut self) {
        let sources = self.sources.iter();
        let messages: Vec<_> = sources.flat_map(|source| source.take_warnings()).collect();
        messages.into_iter().for_each(|message| self.add(message));
    }
}

impl Drop for WarningBuffer {
    fn drop(&mut self) {
        self.drain_sources();
    }
}

impl fmt::Debug for Warnings {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_list()
            .entries(&lock_mutex(&self.0).messages)
            .finish()
    }
}
