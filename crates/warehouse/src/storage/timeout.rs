//! An idle timeout for store requests, which does not limit the duration of a transfer.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::StreamExt;
use futures::stream::BoxStream;
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, GetResultPayload, ListResult, MultipartUpload,
    ObjectMeta, ObjectStore, PutMultipartOptions, PutOptions, PutPayload, PutResult, RenameOptions,
    Result,
};

const IDLE_TIMEOUT: Duration = Duration::from_secs(25);
/// An upload reports no progress, so its timeout is extended by its duration at this rate.
const MIN_UPLOAD_BYTES_PER_SECOND: usize = 100_000;

#[derive(Debug)]
pub(super) struct TimeoutStore(pub(super) Arc<dyn ObjectStore>);

pub(super) async fn with_idle_timeout<T>(call: impl Future<Output = Result<T>>) -> Result<T> {
    with_timeout(IDLE_TIMEOUT, call).await
}

async fn with_timeout<T>(limit: Duration, call: impl Future<Output = Result<T>>) -> Result<T> {
    (tokio::time::timeout(limit, call).await).unwrap_or_else(|_| {
        Err(Error::Generic {
            store: "storage",
            source: format!("timeout: no response in {} s", limit.as_secs()).into(),
        })
    })
}

fn with_item_timeout<T: Send + 'static>(
    stream: BoxStream<'static, Result<T>>,
) -> BoxStream<'static, Result<T>> {
    futures::stream::try_unfold(stream, |mut stream| async move {
        let next = with_idle_timeout(async { stream.next().await.transpose() }).await?;
        Ok(next.map(|item| (item, stream)))
    })
    .boxed()
}

impl fmt::Display for TimeoutStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

#[async_trait]
impl ObjectStore for TimeoutStore {
    async fn put_opts(&self, path: &Path, bytes: PutPayload, how: PutOptions) -> Result<PutResult> {
        let sending = (bytes.content_length() / MIN_UPLOAD_BYTES_PER_SECOND) as u64;
        let limit = IDLE_TIMEOUT + Duration::from_secs(sending);
        with_timeout(limit, self.0.put_opts(path, bytes, how)).await
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        with_idle_timeout(self.0.put_multipart_opts(path, options)).await
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        let mut result = with_idle_timeout(self.0.get_opts(path, options)).await?;
        if let GetResultPayload::Stream(body) = result.payload {
            result.payload = GetResultPayload::Stream(with_item_timeout(body));
        }
        Ok(result)
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        with_item_timeout(self.0.delete_stream(paths))
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        with_item_timeout(self.0.list(prefix))
    }

    fn list_with_offset(
        &self,
        prefix: Option<&Path>,
        offset: &Path,
    ) -> BoxStream<'static, Result<ObjectMeta>> {
        with_item_timeout(self.0.list_with_offset(prefix, offset))
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        // One call fetches every page, so a slow one is ended only if the store fails a probe.
        let mut listing = self.0.list_with_delimiter(prefix);
        loop {
            if let Ok(result) = tokio::time::timeout(IDLE_TIMEOUT / 5, &mut listing).await {
                return result;
            }
            let probe = async { self.0.list(prefix).next().await.transpose() };
            tokio::select! {
                result = &mut listing => return result,
                alive = with_timeout(IDLE_TIMEOUT * 4 / 5, probe) => alive?,
            };
        }
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.0.copy_opts(from, to, options).await
    }

    async fn rename_opts(&self, from: &Path, to: &Path, options: RenameOptions) -> Result<()> {
        with_idle_timeout(self.0.rename_opts(from, to, options)).await
    }
}
