//! Scans of Parquet and ORC files in an object store that are too large to be fetched whole.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use datafusion_hive::HiveSessionExt;
use futures::TryStreamExt;
use object_store::memory::InMemory;

use crate::counting_store::CountingStore;
use crate::fixture::TestWarehouse;

const ROWS: &str =
    "SELECT value AS id, value % 7 AS kind, value || repeat('x', 1000) AS note FROM range(27000)";

/// Creates the table `t` of `ROWS`, in three files of 9 MB.
async fn create_table(format: &str) -> (TestWarehouse, Arc<CountingStore<InMemory>>) {
    let store = Arc::new(CountingStore(InMemory::new(), 0.into()));
    let warehouse = TestWarehouse::new().await;
    let url = "s3://lake".parse().unwrap();
    warehouse.session.register_object_store(&url, store.clone());
    for sql in [
        "SET hive.compression_codec = 'NONE'",
        "SET datafusion.execution.target_partitions = 1",
        &format!(
            "CREATE EXTERNAL TABLE t (id bigint, kind bigint, note string) STORED AS {format} LOCATION 's3://lake/t'"
        ),
    ] {
        warehouse.run_hive_sql(sql).await;
    }
    for index in 0..3 {
        let sql = format!("INSERT INTO t SELECT * FROM ({ROWS}) WHERE id / 9000 = {index}");
        warehouse.run_hive_sql(&sql).await;
    }
    (warehouse, store)
}

#[tokio::test(flavor = "multi_thread")]
async fn later_files_are_requested_while_the_first_is_read() {
    for format in ["PARQUET", "ORC"] {
        let (warehouse, store) = create_table(format).await;
        let plan_query = async || {
            let frame = warehouse.session.hive_sql("SELECT id, note FROM t").await;
            frame.unwrap().execute_stream().await.unwrap()
        };
        let batches = plan_query().await;
        store.1.store(0, SeqCst);
        batches.try_collect::<Vec<_>>().await.unwrap();
        let request_count = store.1.load(SeqCst);

        let mut batches = plan_query().await;
        store.1.store(0, SeqCst);
        batches.try_next().await.unwrap();
        let wait_for_requests = async {
            while store.1.load(SeqCst) < request_count {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        let timeout = tokio::time::timeout(Duration::from_mins(1), wait_for_requests);
        timeout.await.expect(format);
        batches.try_collect::<Vec<_>>().await.unwrap();
        assert_eq!(store.1.load(SeqCst), request_count, "{format}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn prefetched_scan_returns_the_inserted_rows() {
    for format in ["PARQUET", "ORC"] {
        let (warehouse, _) = create_table(format).await;
        for core_count in [1, 3] {
            let setting = format!("SET datafusion.execution.target_partitions = {core_count}");
            warehouse.run_hive_sql(&setting).await;
            for condition in ["true", "kind = 3", "id % 20000 = 19999", "id > 26000"] {
                let run_query = async |source: &str| {
                    let columns = "count(*), sum(id), min(note), sum(length(note))";
                    let sql = format!("SELECT {columns} FROM {source} WHERE {condition}");
                    warehouse.run_hive_sql(&sql).await
                };
                let expected = run_query(&format!("({ROWS})")).await;
                assert_eq!(run_query("t").await, expected, "{format}: {condition}");
            }
        }
    }
}
