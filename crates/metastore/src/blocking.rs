//! Runs blocking work, and tasks that must complete even if the caller is cancelled.

use datafusion_hive_model::{Error, Result};
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

/// Runs `work` on Tokio's blocking pool.
pub(crate) async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    spawn_and_join(|runtime| runtime.spawn_blocking(work)).await
}

/// Runs `work` on a separate task, which continues if the returned future is dropped.
#[cfg(feature = "thrift")]
pub(crate) async fn spawn_uncancellable(
    work: impl Future<Output = Result<()>> + Send + 'static,
) -> Result<()> {
    spawn_and_join(|runtime| runtime.spawn(work)).await
}

async fn spawn_and_join<T>(spawn: impl FnOnce(Handle) -> JoinHandle<Result<T>>) -> Result<T> {
    let interrupted = || Error::unavailable("a metastore call was interrupted before it completed");
    let runtime = Handle::try_current().map_err(|cause| interrupted().with_source(cause))?;
    (spawn(runtime).await).map_err(|cause| interrupted().with_source(cause))?
}
