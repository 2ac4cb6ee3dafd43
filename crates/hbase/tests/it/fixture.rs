//! Tables to test with, their rows as text, and commands for `services/hbase`.

use arrow_array::RecordBatch;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use datafusion_hive_hbase::{HBaseConfig, HBaseTable};
use datafusion_hive_model::{Column, Result, Table, TimestampPrecision, TupleDomain};
use futures::TryStreamExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

pub(crate) type Pairs<'a> = &'a [(&'a str, &'a str)];

/// Table `default.NAME`, with columns such as `k int; v string`.
pub(crate) fn create_definition(
    name: &str,
    columns: &str,
    mapping: &str,
    properties: Pairs,
) -> Table {
    let mut table = Table {
        schema: "default".into(),
        name: name.into(),
        ..Table::default()
    };
    for (name, type_name) in columns.split("; ").filter_map(|text| text.split_once(' ')) {
        let (name, type_name) = (name.into(), type_name.into());
        table.storage.columns.push(Column {
            name,
            type_name,
            comment: None,
        });
    }
    (table.storage.serde_parameters).insert("hbase.columns.mapping".into(), mapping.into());
    let handler = (
        "storage_handler",
        "org.apache.hadoop.hive.hbase.HBaseStorageHandler",
    );
    for &(key, value) in properties.iter().chain([&handler]) {
        table.parameters.insert(key.into(), value.into());
    }
    table
}

/// A table of the real server.
pub(crate) fn open_table(
    name: &str,
    columns: &str,
    mapping: &str,
    properties: Pairs,
) -> HBaseTable {
    let config = HBaseConfig {
        zookeeper_quorum: Some(get_quorum()),
        ..HBaseConfig::default()
    };
    let table = create_definition(name, columns, mapping, properties);
    HBaseTable::new(&table, &config, TimestampPrecision::Micros).unwrap()
}

pub(crate) fn get_quorum() -> String {
    std::env::var("DFHIVE_TEST_HBASE").expect("DFHIVE_TEST_HBASE, which just test-services sets")
}

/// Runs a command of `services/java/HbaseControl.java`.
pub(crate) async fn run_control_command(fields: &[&str]) {
    let port: u16 = get_quorum().rsplit(':').next().unwrap().parse().unwrap();
    let mut socket = TcpStream::connect(("127.0.0.1", port + 4)).await.unwrap();
    let line = fields.join("\t") + "\n";
    socket.write_all(line.as_bytes()).await.unwrap();
    let mut answer = String::new();
    socket.read_to_string(&mut answer).await.unwrap();
    assert_eq!(answer, "ok\n", "{:?}", &fields[..2]);
}

/// Stores cells given as `KEY FAMILY QUALIFIER TIMESTAMP VALUE`.
pub(crate) async fn put_cells(table: &str, cells: impl IntoIterator<Item = impl AsRef<str>>) {
    let cells: Vec<_> = cells.into_iter().collect();
    let fields = cells.iter().flat_map(|cell| cell.as_ref().splitn(5, ' '));
    run_control_command(&["put", table].into_iter().chain(fields).collect::<Vec<_>>()).await;
}

/// Each row with `|` between its values.
pub(crate) fn format_rows(batches: &[RecordBatch]) -> Vec<String> {
    let options = FormatOptions::default().with_null("NULL");
    let line = |batch: &RecordBatch, row| {
        let columns = batch.columns().iter();
        let formatters = columns.map(|array| ArrayFormatter::try_new(array, &options).unwrap());
        let values: Vec<_> = formatters.map(|f| f.value(row).to_string()).collect();
        values.join("|")
    };
    let rows = batches
        .iter()
        .flat_map(|b| (0..b.num_rows()).map(move |row| (b, row)));
    rows.map(|(batch, row)| line(batch, row)).collect()
}

pub(crate) async fn read_where(
    table: &HBaseTable,
    projection: &[usize],
    constraint: &TupleDomain,
) -> Result<Vec<String>> {
    let mut batches = Vec::new();
    for split in table.splits(constraint).await? {
        batches.extend(
            table
                .scan(&split, projection, None)
                .try_collect::<Vec<_>>()
                .await?,
        );
    }
    Ok(format_rows(&batches))
}

pub(crate) async fn read_rows(table: &HBaseTable, projection: &[usize]) -> Result<Vec<String>> {
    read_where(table, projection, &TupleDomain::new()).await
}

pub(crate) async fn read_all(table: &HBaseTable) -> Vec<String> {
    read_rows(table, &Vec::from_iter(0..table.fields().len()))
        .await
        .unwrap()
}

#[track_caller]
pub(crate) fn check_error<T: std::fmt::Debug>(
    result: Result<T>,
    kind: datafusion_hive_model::ErrorKind,
    parts: &[&str],
) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    for part in parts {
        assert!(error.to_string().contains(part), "no '{part}' in: {error}");
    }
}
