//! Files and directories on local disk and in object stores, behind one set of calls.
//!
//! Local disk does not go through `object_store`, which never syncs and lists slowly.

mod allowlist;
mod connect;
mod contents;
mod input;
mod list;
pub(crate) mod local;
mod operations;
mod prefetch;
mod ranges;
#[cfg(feature = "s3")]
mod s3;
#[cfg(feature = "s3")]
mod s3_listing;
mod serialized;
mod timeout;
mod upload;
mod vended;

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use datafusion_hive_model::{Error, ErrorKind, Result};
use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};
use futures::{StreamExt, TryStreamExt};
use object_store::local::LocalFileSystem;
use object_store::{ObjectMeta, ObjectStore};
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;
use url::Url;

use crate::Location;
pub(crate) use allowlist::LocationAllowlist;
pub(crate) use list::{FileTree, is_hidden};
pub use prefetch::{PrefetchSlot, Prefetcher};
pub use upload::Upload;

/// How many requests, or blocking calls, one operation keeps in flight.
const CONCURRENCY: usize = 32;

/// Represents an empty segment of an S3 key, which a path cannot have. It is a Unicode noncharacter.
/// A directory marker, whose key ends in a slash, is an empty file of this name.
const EMPTY_SEGMENT: &str = "\u{fdd0}";

/// The `version` that a listing gives an object which cannot be read until it is restored.
const ARCHIVED_VERSION: &str = "archived";

/// Finds a store that the host program registered for a URL such as `s3://bucket`.
pub type ObjectStoreResolver = Arc<dyn Fn(&Url) -> Option<Arc<dyn ObjectStore>> + Send + Sync>;

/// Sees each storage call, local ones included, and may delay or fail it: for tracing and for
/// testing what a failure leaves behind.
#[async_trait]
pub trait Interceptor: Send + Sync {
    /// Runs before the call. An error stops it from being made.
    async fn before(&self, operation: &'static str, location: &Location) -> Result<()>;

    /// Runs after the call. An error replaces its response.
    async fn after(&self, _operation: &'static str, _location: &Location) -> Result<()> {
        Ok(())
    }
}

/// A file as a listing found it. It is serialized without its store; see [`StorageRegistry::attach`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(
    into = "serialized::SerializedDataFile",
    try_from = "serialized::SerializedDataFile"
)]
pub struct DataFile {
    /// The location of the file.
    pub location: Location,
    /// The store that serves `meta.location`.
    pub store: Arc<dyn ObjectStore>,
    /// Its path in the store, size, time and ETag.
    pub meta: ObjectMeta,
}

impl DataFile {
    /// Whether it is in the storage class Glacier Flexible Retrieval or Glacier Deep Archive.
    pub fn is_archived(&self) -> bool {
        self.meta.version.as_deref() == Some(ARCHIVED_VERSION)
    }

    /// The location of the file, with any `//` that its key has.
    pub fn format_location(&self) -> String {
        self.location.to_string().replace(EMPTY_SEGMENT, "")
    }

    /// Whether its key has `//`, which most readers of a URI collapse.
    pub fn has_empty_segment(&self) -> bool {
        self.meta.location.as_ref().contains(EMPTY_SEGMENT)
    }
}

type Connection = Arc<OnceCell<Arc<dyn ObjectStore>>>;

/// The stores of one catalog, each connected when a location first names it. Cheap to clone.
#[derive(Clone)]
pub struct StorageRegistry {
    options: Arc<BTreeMap<String, String>>,
    local: Arc<dyn ObjectStore>,
    connections: Arc<Mutex<HashMap<String, Connection>>>,
    resolver: Option<ObjectStoreResolver>,
    interceptor: Option<Arc<dyn Interceptor>>,
    pub(crate) allowlist: Option<Arc<LocationAllowlist>>,
}

impl Default for StorageRegistry {
    fn default() -> Self {
        Self {
            options: Arc::default(),
            local: Arc::new(LocalFileSystem::new()),
            connections: Arc::default(),
            resolver: None,
            interceptor: None,
            allowlist: None,
        }
    }
}

impl StorageRegistry {
    /// Stores set up by the keys under `storage` in a catalog file, and by the environment.
    ///
    /// # Errors
    /// If no store knows one of the keys.
    pub fn new(options: BTreeMap<String, String>) -> Result<Self> {
        options.keys().try_for_each(|key| connect::check_key(key))?;
        Ok(Self {
            options: Arc::new(options),
            ..Self::default()
        })
    }

    /// Prefers the stores that `host` resolves. It is never called for local disk.
    #[must_use]
    pub fn with_resolver(mut self, host: ObjectStoreResolver) -> Self {
        self.resolver = Some(host);
        self
    }

    /// These stores, with every call passing through `interceptor`.
    #[must_use]
    pub fn with_interceptor(mut self, interceptor: Arc<dyn Interceptor>) -> Self {
        self.interceptor = Some(interceptor);
        self
    }

    /// The store that serves [`Location::path`].
    ///
    /// # Errors
    /// If the scheme is not supported, or the store's settings are wrong.
    pub async fn get_store(&self, location: &Location) -> Result<Arc<dyn ObjectStore>> {
        self.check_location(location)?;
        if location.is_local() {
            return Ok(Arc::clone(&self.local));
        }
        if let Some(store) = self.resolve_registered_store(location) {
            return Ok(store);
        }
        let url = location.store_url();
        let connection = Arc::clone(
            lock_ignoring_poison(&self.connections)
                .entry(url.into())
                .or_default(),
        );
        // Boxed, because it is large and would be part of the future of every storage call.
        let connect = || connect::connect(url, &self.options).boxed();
        connection.get_or_try_init(connect).await.cloned()
    }

    fn check_location(&self, location: &Location) -> Result<()> {
        (self.allowlist.iter()).try_for_each(|allowlist| allowlist.check_location(location))
    }

    fn resolve_registered_store(&self, location: &Location) -> Option<Arc<dyn ObjectStore>> {
        let host = self.resolver.as_ref()?;
        let original_url = location.with_path(Default::default()).to_string();
        [original_url.as_str(), location.store_url()]
            .into_iter()
            .find_map(|url| host(&Url::parse(url).ok()?))
    }

    /// Runs one storage call through the interceptor, and adds `operation` and `location` to its
    /// error.
    pub(crate) fn run_operation<'a, T: Send>(
        &'a self,
        operation: &'static str,
        location: &'a Location,
        call: impl Future<Output = Result<T>> + Send + 'a,
    ) -> BoxFuture<'a, Result<T>> {
        let intercepted = async move {
            self.check_location(location)?;
            let Some(interceptor) = &self.interceptor else {
                return call.await;
            };
            interceptor.before(operation, location).await?;
            let reply = call.await;
            interceptor.after(operation, location).await.and(reply)
        };
        // The box keeps the futures of the commit protocol small enough for a thread's usual stack.
        Box::pin(
            intercepted
                .map_err(move |error| error.context(format!("cannot {operation} {location}"))),
        )
    }
}

impl fmt::Debug for StorageRegistry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The values may be secrets.
        f.debug_tuple("StorageRegistry")
            .field(&self.options.keys())
            .finish()
    }
}

/// Whether directories exist on their own there, and a rename moves no bytes.
pub(crate) fn has_directories(location: &Location) -> bool {
    let url = location.store_url();
    location.is_local() || url.starts_with("hdfs:") || url.starts_with("viewfs:")
}

/// Whether it is in Azure, where an account with a hierarchical namespace keeps empty directories.
fn is_on_azure(location: &Location) -> bool {
    let scheme = location.store_url().split(':').next();
    matches!(scheme, Some("abfss" | "az" | "azure" | "wasb" | "wasbs"))
}

pub(crate) fn convert_store_error(error: object_store::Error) -> Error {
    use object_store::Error as Cause;
    let (kind, message) = match &error {
        Cause::NotFound { .. } => (ErrorKind::NotFound, "the file does not exist"),
        // HDFS reports this for a file that is deleted between the requests for its status and its
        // blocks.
        Cause::Generic { source, .. }
            if format!("{source:?}").contains("java.io.FileNotFoundException") =>
        {
            (ErrorKind::NotFound, "the file does not exist")
        }
        Cause::AlreadyExists { .. } => (ErrorKind::AlreadyExists, "the file already exists"),
        Cause::Precondition { .. } => (ErrorKind::Conflict, "the file changed after it was listed"),
        Cause::PermissionDenied { source, .. }
            if source.to_string().contains("InvalidObjectState") =>
        {
            return Error::unavailable("the object is archived in S3 Glacier")
                .with_source(error)
                .with_help("restore the object, or copy it to another storage class");
        }
        Cause::PermissionDenied { .. } | Cause::Unauthenticated { .. } => {
            (ErrorKind::Unavailable, "the store refused the credentials")
        }
        Cause::NotImplemented { operation, .. } => {
            return Error::unsupported(format!("{operation} is not supported by the store"));
        }
        _ => {
            return Error::unavailable("the storage request failed, was refused or timed out")
                .with_source(error)
                .with_help(
                    "check the endpoint, region and credentials, and that the store is running",
                );
        }
    };
    Error::new(kind, message).with_source(error)
}

/// Converts a `NotFound` error to `None`.
pub(crate) fn ignore_not_found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Runs `calls`, several at a time, and returns their results in order.
pub(crate) fn try_join_buffered<T, F: Future<Output = Result<T>>>(
    calls: impl IntoIterator<Item = F>,
) -> impl Future<Output = Result<Vec<T>>> {
    // Collecting first keeps the caller's closure out of the future's type, where the compiler
    // could not prove it `Send`.
    let calls: Vec<F> = calls.into_iter().collect();
    (futures::stream::iter(calls).buffered(CONCURRENCY)).try_collect()
}

/// Like [`try_join_buffered`], but after a failure it still waits for the calls in flight, so that none
/// of them completes during the cleanup.
pub(crate) fn try_join_all_draining<F: Future<Output = Result<()>>>(
    calls: impl IntoIterator<Item = F>,
) -> impl Future<Output = Result<()>> {
    let mut waiting = calls.into_iter().collect::<Vec<F>>().into_iter();
    async move {
        let mut running: futures::stream::FuturesUnordered<F> =
            waiting.by_ref().take(CONCURRENCY).collect();
        let mut result = Ok(());
        while let Some(reply) = running.next().await {
            result = result.and(reply);
            if result.is_ok() {
                running.extend(waiting.next());
            }
        }
        result
    }
}

pub(crate) fn convert_join_error(error: tokio::task::JoinError) -> Error {
    Error::unavailable("a background task ended early").with_source(error)
}

pub(crate) fn lock_ignoring_poison<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
