//! The same checks on real servers.

use datafusion_hive_warehouse::{Location, StorageRegistry};

use crate::failures::{WRITE_KINDS, check_fault, get_sampling_step, record_calls, run_all};
use crate::faults::Fault;
use crate::fixture::{StorageBackend, assert_fails};
use crate::storage::create_s3_stores;
use crate::{listing, races, storage, writes};

fn require_env_var(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set"))
}

async fn check_store(backend: &StorageBackend) {
    storage::check_large_file(backend).await;
    listing::check_hidden_files(backend).await;
    listing::check_discovery(backend).await;
    writes::check_special_characters(backend).await;
    races::check_races(backend).await;
    let mut cases = Vec::new();
    for kind in WRITE_KINDS {
        let calls = 0..record_calls(kind, backend).await.len();
        cases.extend(calls.map(|at| check_fault(kind, backend, (Fault::Crash, at), None)));
    }
    let cases = cases.into_iter().step_by(get_sampling_step(7)).collect();
    println!("{} crash points", run_all(backend, cases).await.len());
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs MinIO at DFHIVE_TEST_S3, with the bucket `lake`"]
async fn s3() {
    let (endpoint, root) = (
        require_env_var("DFHIVE_TEST_S3"),
        Location::parse("s3a://lake/warehouse-tests").unwrap(),
    );
    let stores = create_s3_stores(&endpoint, "testing-secret");
    assert_fails(
        create_s3_stores(&endpoint, "wrong").list(&root).await,
        "403",
    );
    assert_fails(
        stores
            .list(&Location::parse("s3://absent/t").unwrap())
            .await,
        "NoSuchBucket",
    );
    let backend = StorageBackend::Service(stores, root);
    listing::check_shared_listings(&backend).await;
    check_store(&backend).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs HDFS at DFHIVE_TEST_HDFS"]
async fn hdfs() {
    let root = Location::parse(&require_env_var("DFHIVE_TEST_HDFS")).unwrap();
    let backend = StorageBackend::Service(
        StorageRegistry::default(),
        root.join("warehouse-tests").unwrap(),
    );
    listing::check_missing_directory(&backend).await;
    check_store(&backend).await;
}
