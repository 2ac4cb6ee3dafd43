//! Conflicts between concurrent writers.

use datafusion_hive_iceberg::SnapshotOperation;
use datafusion_hive_model::{ErrorKind, TupleDomain};

use crate::faults::{Fault, FaultInjector};
use crate::fixture::TestWarehouse;

async fn create_two_row_table(table_type: &str) -> TestWarehouse {
    let fixture = TestWarehouse::new(true);
    fixture.run_sql(&format!("CREATE TABLE t (n int, k varchar) WITH (type = '{table_type}', partitioned_by = ARRAY['k'])")).await.unwrap();
    fixture.insert(1, "a").await.unwrap();
    fixture.insert(2, "b").await.unwrap();
    fixture
}

#[tokio::test]
async fn overwrite_conflicts_only_with_writes_to_same_partitions() {
    let fixture = create_two_row_table("iceberg").await;
    let stale = fixture.load_iceberg_table().await.unwrap();
    fixture.insert(3, "b").await.unwrap();
    let lost = fixture
        .commit(&stale, 4, "b", SnapshotOperation::Overwrite)
        .await;
    assert_eq!(lost.unwrap_err().kind(), ErrorKind::Conflict);
    fixture
        .commit(&stale, 5, "a", SnapshotOperation::Overwrite)
        .await
        .unwrap();
    assert_eq!(fixture.describe_state().await, "t iceberg n,k [2, 3, 5]");
}

#[tokio::test]
async fn delete_conflicts_with_removal_of_same_files() {
    let fixture = create_two_row_table("iceberg").await;
    let stale = fixture.load_iceberg_table().await.unwrap();
    let removal = TestWarehouse::plan_removal(&stale, "delete", "a")
        .await
        .unwrap();
    fixture
        .commit(&stale, 3, "a", SnapshotOperation::Overwrite)
        .await
        .unwrap();
    let lost = fixture.commit(&stale, 4, "a", removal).await;
    assert_eq!(lost.unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(fixture.describe_state().await, "t iceberg n,k [2, 3]");
}

#[tokio::test]
async fn write_started_before_undo_migration_fails() {
    let fixture = create_two_row_table("hive").await;
    fixture
        .run_sql("ALTER TABLE t SET PROPERTIES type = 'ICEBERG'")
        .await
        .unwrap();
    let stale = fixture.load_iceberg_table().await.unwrap();
    fixture
        .run_sql("CALL system.undo_migration('default', 't')")
        .await
        .unwrap();
    assert!(
        fixture
            .commit(&stale, 3, "a", SnapshotOperation::Append)
            .await
            .is_err()
    );
    assert_eq!(fixture.describe_state().await, "t hive n [1, 2]");
}

#[tokio::test]
async fn many_appends_keep_every_row_when_their_manifests_are_merged() {
    let fixture = create_two_row_table("iceberg").await;
    for n in 3..=110 {
        fixture.insert(n, "a").await.unwrap();
    }
    assert_eq!(
        fixture.describe_state().await,
        format!("t iceberg n,k {:?}", Vec::from_iter(1..=110))
    );
    assert!(
        fixture
            .load_iceberg_table()
            .await
            .unwrap()
            .plan_scan(&TupleDomain::new())
            .await
            .unwrap()
            .trace
            .manifests
            < 20
    );
}

/// Another engine adds a file at each moment of a migration in turn.
#[tokio::test(flavor = "multi_thread")]
async fn file_added_during_migration_is_included_or_reported() {
    const MIGRATE: &str = "ALTER TABLE t SET PROPERTIES type = 'ICEBERG'";
    let (watched, faults) = FaultInjector::record(&create_two_row_table("hive").await);
    watched.run_sql(MIGRATE).await.unwrap();
    let switch = faults
        .calls()
        .iter()
        .rposition(|call| call == "alter_table")
        .unwrap();
    for at in 0..=switch {
        let fixture = create_two_row_table("hive").await;
        let (slow, faults) = FaultInjector::inject(&fixture, Fault::Stall, at);
        let arrive = async {
            faults.wait_until_stalled().await;
            let (stores, directory) = (
                &fixture.warehouse.stores,
                fixture.warehouse.root.join("t/k=a").unwrap(),
            );
            let file = stores.list(&directory).await.unwrap().remove(0);
            stores
                .copy(
                    &file.location,
                    &directory.join("late").unwrap(),
                    file.meta.size,
                )
                .await
                .unwrap();
            faults.resume();
        };
        match futures::join!(slow.run_sql(MIGRATE), arrive).0 {
            Ok(()) => assert_eq!(
                fixture.describe_state().await,
                "t iceberg n,k [1, 1, 2]",
                "call {at}"
            ),
            Err(error) => assert!(error.to_string().contains("k=a/late"), "call {at}: {error}"),
        }
    }
}
