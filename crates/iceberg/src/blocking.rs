//! Runs the blocking reads of delete files and of a migration.

use datafusion_hive_model::{Error, Result};

/// Runs `work`, which decodes or waits for a file, off the async threads.
pub(crate) async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let finished = tokio::task::spawn_blocking(work).await;
    finished.map_err(|error| {
        Error::unavailable("a background read task ended early").with_source(error)
    })?
}
