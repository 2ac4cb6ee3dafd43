//! Concurrent use of one catalog, as in a server.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use datafusion_hive::{HiveCatalog, HiveSessionExt, MetastoreConfig};
use futures::StreamExt;
use object_store::memory::InMemory;
use object_store::throttle::{ThrottleConfig, ThrottledStore};

use crate::counting_store::CountingStore;
use crate::fixture::TestWarehouse;

async fn run_concurrent_statements() {
    let warehouse = TestWarehouse::new().await;
    warehouse
        .run_hive_sql(
            "CREATE TABLE t (id int, k int) WITH (partitioned_by = ARRAY['k'], format = 'ORC')",
        )
        .await;
    warehouse
        .run_hive_sql("INSERT INTO t VALUES (1, 0), (2, 0)")
        .await;
    let statement = |number: usize| {
        let warehouse = warehouse.clone();
        tokio::spawn(async move {
            match number % 10 {
                0 => assert_eq!(warehouse.run_hive_sql(&format!("INSERT INTO t VALUES ({number}, 1)")).await, ["1"]),
                // DataFusion lists a catalog from synchronous methods.
                1 => assert_eq!(warehouse.run_hive_sql("SELECT table_name FROM information_schema.tables WHERE table_schema = 'default'").await, ["t"]),
                _ => assert_eq!(warehouse.run_plain_sql("SELECT sum(id) FROM t WHERE k = 0").await.unwrap(), ["3"]),
            }
        })
    };
    let all = futures::future::try_join_all((0..200).map(statement));
    tokio::time::timeout(Duration::from_secs(600), all)
        .await
        .expect("a deadlock")
        .unwrap();
    assert_eq!(
        warehouse
            .run_hive_sql("SELECT count(DISTINCT id), count(*) FROM t WHERE k = 1")
            .await,
        ["20|20"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn concurrent_statements_finish_on_several_threads() {
    run_concurrent_statements().await;
}

#[tokio::test(flavor = "current_thread")]
async fn concurrent_statements_finish_on_one_thread() {
    run_concurrent_statements().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dropped_query_stops_reading() {
    let warehouse = TestWarehouse::with_catalog(Arc::default(), |_| {
        HiveCatalog::builder("s3://lake/w").metastore(MetastoreConfig::Memory {})
    })
    .await;
    let slow = ThrottleConfig {
        wait_get_per_call: Duration::from_millis(20),
        ..ThrottleConfig::default()
    };
    let store = Arc::new(CountingStore(
        ThrottledStore::new(InMemory::new(), slow),
        AtomicUsize::new(0),
    ));
    warehouse
        .session
        .register_object_store(&"s3://lake".parse().unwrap(), store.clone());
    warehouse
        .run_hive_sql("SET datafusion.execution.target_partitions = 2")
        .await;
    warehouse.run_hive_sql("CREATE TABLE t WITH (format = 'JSON', partitioned_by = ARRAY['k']) AS SELECT 1 AS id, value AS k FROM range(1000)").await;

    store.1.store(0, SeqCst);
    let mut batches = warehouse
        .session
        .hive_sql("SELECT * FROM t")
        .await
        .unwrap()
        .execute_stream()
        .await
        .unwrap();
    batches.next().await.unwrap().unwrap();
    drop(batches);
    tokio::time::sleep(Duration::from_millis(500)).await;
    let reads = store.1.load(SeqCst);
    tokio::time::sleep(Duration::from_millis(500)).await;
    assert!(
        reads < 1000 && store.1.load(SeqCst) == reads,
        "{reads} reads, then {}",
        store.1.load(SeqCst)
    );
}
