//! Sorts of more rows than their memory holds.

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::Int64Type;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion_hive::{HiveCatalog, HiveSessionExt};

use crate::fixture::TestWarehouse;

#[tokio::test(flavor = "multi_thread")]
async fn sort_that_exceeds_the_memory_limit_spills() {
    let runtime = RuntimeEnvBuilder::new()
        .with_memory_limit(48 << 20, 1.0)
        .build_arc()
        .unwrap();
    let warehouse = TestWarehouse::with_catalog(runtime, |path| HiveCatalog::builder(path)).await;
    for setting in ["target_partitions = 2", "batch_size = 1000"] {
        warehouse
            .run_hive_sql(&format!("SET datafusion.execution.{setting}"))
            .await;
    }
    // The multiplier is coprime with the row count, so each id occurs once. The texts have 100 MB.
    let query = "SELECT id, repeat('x', 490) || (1000000 + id) AS text \
                 FROM (SELECT value * 7919 % 200000 AS id FROM range(200000)) ORDER BY text, id";
    let frame = warehouse.session.hive_sql(query).await.unwrap();
    let batches = frame.collect().await.unwrap();
    let ids = batches
        .iter()
        .flat_map(|batch| batch.column(0).as_primitive::<Int64Type>().values());
    assert!(ids.copied().eq(0..200_000));
}
