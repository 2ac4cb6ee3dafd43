//! What the deletion guard asks of the metastore and of storage.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use bytes::Bytes;
use datafusion_hive_model::Result;
use datafusion_hive_warehouse::{Interceptor, Location, StorageRegistry, WriteMode};
use object_store::ObjectStore;
use object_store::memory::InMemory;

use crate::faults::FaultInjector;
use crate::fixture::{BACKENDS, TestWarehouse};

#[tokio::test]
async fn overwrite_searches_remote_catalog_only_if_storage_shows_another_table() {
    for backend in &BACKENDS {
        for (path, searches) in [
            ("t/k=a/f", false),
            ("t/k=a/sub/f", true),
            ("t/k=a/_dfhive/log/1.claim", true),
            ("t/_iceberg/metadata/m", true),
            ("metadata/m", true),
        ] {
            // The wrapper has no location index.
            let (fixture, faults) = FaultInjector::record(&TestWarehouse::new(backend));
            let table = fixture.create_table(&[("k", "string")], &[]).await;
            fixture.append(&table, &["a:1"]).await;
            fixture.put(path, "2").await;
            let overwritten = fixture.write(&table, WriteMode::Overwrite, &["a:3"]).await;
            overwritten.unwrap();
            let has_searched = faults
                .calls()
                .contains(&"find_overlapping_locations".into());
            assert_eq!(has_searched, searches, "{path}");
        }
    }
}

/// Empties the target of a copy, as Azure shows a pending one, and fills it at the third poll.
struct PendingCopy {
    stores: StorageRegistry,
    content: Mutex<Bytes>,
    poll_count: AtomicUsize,
}

#[async_trait]
impl Interceptor for PendingCopy {
    async fn before(&self, operation: &'static str, location: &Location) -> Result<()> {
        if operation == "find" && self.poll_count.fetch_add(1, SeqCst) == 2 {
            let content = self.content.lock().unwrap().clone();
            self.stores.put(location, content).await?;
        }
        Ok(())
    }

    async fn after(&self, operation: &'static str, location: &Location) -> Result<()> {
        if operation == "copy a file to" {
            let content = self.stores.read(location).await?;
            *self.content.lock().unwrap() = content;
            self.stores.put(location, Bytes::new()).await?;
        }
        Ok(())
    }
}

#[tokio::test]
async fn pending_azure_copy_is_awaited() {
    let store: Arc<dyn ObjectStore> = Arc::new(InMemory::new());
    let stores =
        StorageRegistry::default().with_resolver(Arc::new(move |_| Some(Arc::clone(&store))));
    let [source, target] = ["az://lake/a", "az://lake/b"].map(|at| Location::parse(at).unwrap());
    stores.put(&source, "rows".into()).await.unwrap();
    let pending = stores.clone().with_interceptor(Arc::new(PendingCopy {
        stores: stores.clone(),
        content: Mutex::default(),
        poll_count: AtomicUsize::new(0),
    }));
    pending.copy(&source, &target, 4).await.unwrap();
    assert_eq!(stores.read(&target).await.unwrap(), "rows");
}
