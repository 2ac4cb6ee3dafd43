//! Runs `sql-tests/`: one test for each topic directory, and an empty warehouse for each file.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use datafusion::error::Result;
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion_hive::{HiveCatalog, HiveOptions, run_sqllogictest};
use sqllogictest::{DefaultColumnType, ExpectedError, QueryExpect, Record, StatementExpect};

/// Planning recurses deeply in an unoptimized build.
const STACK_BYTES: usize = 64 << 20;

macro_rules! topics {
    ($($topic:ident)*) => {
        const TOPICS: &[&str] = &[$(stringify!($topic)),*];
        $(#[test]
        fn $topic() {
            check_topic(stringify!($topic));
        })*
    };
}

topics!(athena buckets ddl formats hiveql iceberg layout metadata migration procedures projection queries text trino write);

/// The sorted entries of `sql-tests/{directory}`.
fn list_entries(directory: &str) -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../sql-tests");
    let entries = root.join(directory).read_dir().unwrap();
    let mut paths = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
    paths.sort();
    paths
}

fn list_test_files(topic: &str) -> Vec<PathBuf> {
    let mut files = list_entries(topic);
    files.retain(|file| file.extension().is_some_and(|extension| extension == "slt"));
    assert!(!files.is_empty(), "sql-tests/{topic} has no .slt file");
    files
}

async fn run_file(file: PathBuf) -> Result<()> {
    let directory = tempfile::tempdir()?;
    let warehouse = directory.path().join("warehouse");
    let catalog = HiveCatalog::builder(warehouse.to_string_lossy())
        .build()
        .await?;
    let config = SessionConfig::new()
        .with_option_extension(HiveOptions::default())
        .with_information_schema(true)
        .with_default_catalog_and_schema("hive", "default")
        .with_create_default_catalog_and_schema(false);
    let session = SessionContext::new_with_config(config).enable_url_table();
    session.register_catalog("hive", Arc::new(catalog));
    run_sqllogictest(&session, file).await
}

fn check_topic(topic: &str) {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .thread_stack_size(STACK_BYTES)
        .build()
        .unwrap();
    let mut failures = Vec::new();
    for file in list_test_files(topic) {
        let handle = runtime.handle().clone();
        let task = runtime.spawn_blocking(move || handle.block_on(run_file(file)));
        let result = runtime.block_on(task).unwrap();
        failures.extend(result.err().map(|error| error.strip_backtrace()));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// The locations of the error records that any message would satisfy.
fn find_unspecific_errors(records: Vec<Record<DefaultColumnType>>) -> Vec<String> {
    let locate = |record| match record {
        Record::Statement {
            loc,
            expected: StatementExpect::Error(error),
            ..
        }
        | Record::Query {
            loc,
            expected: QueryExpect::Error(error),
            ..
        } => match error {
            ExpectedError::Empty => Some(loc.to_string()),
            ExpectedError::Inline(pattern) if pattern.is_match("\0") => Some(loc.to_string()),
            _ => None,
        },
        _ => None,
    };
    records.into_iter().filter_map(locate).collect()
}

#[test]
fn every_topic_directory_has_a_test() {
    let mut directories = list_entries("");
    directories.retain(|path| path.is_dir());
    let names = Vec::from_iter(directories.iter().filter_map(|path| path.file_name()));
    assert_eq!(names, TOPICS);
}

#[test]
fn every_error_record_names_its_message() {
    let files = TOPICS.iter().flat_map(|topic| list_test_files(topic));
    let records = files.flat_map(|file| sqllogictest::parse_file(file).unwrap());
    assert_eq!(find_unspecific_errors(records.collect()), [""; 0]);
}

#[test]
fn an_error_record_that_accepts_any_message_is_detected() {
    for (header, count) in [
        ("statement error", 1),
        ("query error", 1),
        ("statement error .*", 1),
        ("statement error not found", 0),
    ] {
        let records = sqllogictest::parse(&format!("{header}\nSELECT x\n")).unwrap();
        assert_eq!(find_unspecific_errors(records).len(), count, "{header}");
    }
}
