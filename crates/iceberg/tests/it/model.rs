//! Seeded sequences of writes, maintenance and crashes, after which every snapshot must be whole.

use std::collections::HashMap;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use datafusion_hive_iceberg::{SnapshotOperation, SnapshotSelector, SystemTable};
use datafusion_hive_model::Result;

use crate::faults::{Fault, FaultInjector};
use crate::fixture::{CREATE, TestWarehouse};

const STEPS: [&str; 12] = [
    "append",
    "append",
    "overwrite",
    "TRUNCATE t",
    "CREATE OR REPLACE TABLE t (n int, k varchar) WITH (type = 'iceberg', partitioning = ARRAY['k'])",
    "ALTER TABLE t CREATE TAG kept",
    "ALTER TABLE t DROP TAG kept",
    "ALTER TABLE t EXECUTE rollback_to_snapshot(name => 'kept')",
    "ALTER TABLE t EXECUTE expire_snapshots",
    "ALTER TABLE t EXECUTE expire_snapshots",
    "ALTER TABLE t EXECUTE remove_orphan_files",
    "ALTER TABLE t EXECUTE optimize_manifests",
];

/// The row `n` belongs to the partition of its parity.
async fn run_step(fixture: &TestWarehouse, step: &str, n: i32) -> Result<()> {
    let operation = match step {
        "append" => SnapshotOperation::Append,
        "overwrite" => SnapshotOperation::Overwrite,
        sql => return fixture.run_sql(sql).await,
    };
    let table = fixture.load_iceberg_table().await?;
    (fixture.commit(&table, n, &(n % 2).to_string(), operation)).await
}

/// The rows of a table that had `rows` and `tagged` in its tag, after `step` succeeds.
fn predict_rows(step: &str, n: i32, rows: &[i32], tagged: &[i32]) -> Vec<i32> {
    let rows = rows.iter().copied();
    match step {
        "append" => rows.chain([n]).collect(),
        "overwrite" => rows.filter(|row| row % 2 != n % 2).chain([n]).collect(),
        _ if step.contains("TRUNCATE") || step.contains("REPLACE") => Vec::new(),
        _ if step.contains("rollback") => tagged.to_vec(),
        _ => rows.collect(),
    }
}

async fn check_sequence(seed: u64) {
    let (mut random, fixture) = (fastrand::Rng::with_seed(seed), TestWarehouse::new(true));
    fixture.run_sql(CREATE).await.unwrap();
    let (mut rows, mut tagged, mut success_count) = (Vec::new(), None::<Vec<i32>>, 0);
    let mut rows_by_snapshot = HashMap::new();
    for n in 0..50 {
        let step = STEPS[random.usize(..STEPS.len())];
        let fault = [Fault::Fail, Fault::LoseReply, Fault::Crash][random.usize(..3)];
        let (faulty, _) = FaultInjector::inject(&fixture, fault, random.usize(..30));
        fixture.age_files();
        let result = run_step(&faulty, step, n).await;
        let context = format!("seed {seed}, step {n}, {step}, {fault:?}: {result:?}");
        success_count += usize::from(result.is_ok());

        let table = fixture.load_iceberg_table().await.unwrap();
        let expected = predict_rows(step, n, &rows, tagged.as_ref().unwrap_or(&rows));
        let found = fixture.read_snapshot(&table).await;
        assert!(
            found == expected || result.is_err() && found == rows,
            "{context}: {found:?}"
        );
        rows = found;
        let found = match table.at_snapshot(&SnapshotSelector::Reference("kept".into())) {
            Ok(tag) => Some(fixture.read_snapshot(&tag).await),
            Err(_) => None,
        };
        assert!(found == tagged || step.contains("TAG"), "{context}");
        tagged = found;

        rows_by_snapshot.extend(table.snapshot_id().map(|id| (id, rows.clone())));
        let snapshots = table
            .read_system_table(SystemTable::Snapshots)
            .await
            .unwrap();
        for id in snapshots["snapshot_id"]
            .as_primitive::<Int64Type>()
            .values()
        {
            let version = table.at_snapshot(&SnapshotSelector::Snapshot(*id)).unwrap();
            assert_eq!(
                fixture.read_snapshot(&version).await,
                rows_by_snapshot[id],
                "{context}"
            );
        }
    }
    assert!(success_count >= 10, "seed {seed}");
}

#[tokio::test(flavor = "multi_thread")]
async fn every_retained_snapshot_stays_whole() {
    for seed in 0..std::env::var_os("DFHIVE_TEST_LONG").map_or(3, |_| 100) {
        check_sequence(seed).await;
    }
}
