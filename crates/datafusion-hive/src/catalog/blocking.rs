//! Waits for the metastore inside DataFusion's synchronous catalog methods.

use std::sync::LazyLock;
use std::sync::mpsc::channel;

use datafusion_hive_model::{Error, Result};
use tokio::runtime::{Builder, Runtime};

/// A dedicated runtime. The caller's runtime may have a single thread, which is the one that
/// blocks.
static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    Builder::new_multi_thread()
        .worker_threads(1)
        .thread_name("hive-catalog")
        .enable_all()
        .build()
});

pub(super) fn block_on_future<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    let runtime = RUNTIME.as_ref().map_err(|cause| {
        Error::unavailable("cannot start a thread for the metastore").with_source(cause)
    })?;
    let (sender, receiver) = channel();
    runtime.spawn(async move { sender.send(work.await) });
    receiver.recv().map_err(|cause| {
        Error::unavailable("the metastore call ended without a result").with_source(cause)
    })?
}
