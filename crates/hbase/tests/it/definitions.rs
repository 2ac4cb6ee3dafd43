//! Table definitions, which are validated before any RPC. The rules are those of Hive's `ColumnMappings`.

use datafusion_hive_hbase::{HBaseConfig, HBaseTable, is_hbase};
use datafusion_hive_model::ErrorKind::{Invalid, Unsupported};
use datafusion_hive_model::{Result, Table, TimestampPrecision};

use crate::fixture::{Pairs, check_error, create_definition, read_rows};

fn create_table(columns: &str, mapping: &str, properties: Pairs) -> Result<HBaseTable> {
    let table = create_definition("t", columns, mapping, properties);
    HBaseTable::new(&table, &HBaseConfig::default(), TimestampPrecision::Micros)
}

#[test]
fn the_storage_handler_marks_a_table() {
    assert!(is_hbase(&create_definition("t", "", "", &[])));
    assert!(!is_hbase(&Table::default()));
}

#[test]
fn the_key_is_first_unless_it_is_named() {
    for (mapping, key) in [("f:a", 0), (":key,f:a,", 0), ("f:a#binary,\n :key#b", 1)] {
        assert_eq!(
            create_table("a int; b int", mapping, &[])
                .unwrap()
                .key_column(),
            key
        );
    }
}

#[test]
fn invalid_mappings_are_rejected() {
    for (columns, mapping, part) in [
        ("k int", ":key", "besides the row key"),
        (
            "k int; a int",
            ":key,f:a,f:b",
            "2 columns, but hbase.columns.mapping has 3",
        ),
        ("k int; a int", ":key,:key#b", ":key twice"),
        ("k int; a int", ":key,f", "column a is mapped to 'f'"),
        ("k int; a int", ":key,f:a:b", "an entry must be"),
        ("k int; a int", ":key,f:", "must be a map"),
        ("k int; a int", ":key,f:a.*", "must be a map"),
        ("k int; a int", ":key,:timestamp", "timestamp or bigint"),
        ("k int; a int", ":key,f:a#x", "the suffix"),
        ("k int; a int", ":key,f:a#b:b", "the suffix"),
        ("k int; a map<int,int>", ":key,f:#b", "the suffix of a map"),
    ] {
        check_error(
            create_table(columns, mapping, &[]),
            Invalid,
            &["default.t", part],
        );
    }
}

#[test]
fn invalid_properties_are_rejected() {
    for (key, value) in [
        ("hbase.table.default.storage.type", "BINARY"),
        ("hbase.table.name", "a,b"),
        ("hbase.scan.cache", "many"),
        ("hbase.zookeeper.quorum", "http://zk"),
        ("hbase.zookeeper.property.clientPort", "70000"),
        ("zookeeper.znode.parent", "relative"),
    ] {
        check_error(
            create_table("k int; a int", "f:a", &[(key, value)]),
            Invalid,
            &[value],
        );
    }
}

#[test]
fn unsupported_features_are_rejected_by_name() {
    for (key, value) in [
        ("hbase.composite.key.class", "a.Key"),
        ("hbase.composite.key.factory", "a.Factory"),
        ("f.a.serialization.type", "avro"),
        ("hbase.security.authentication", "kerberos"),
    ] {
        check_error(
            create_table("k int; a int", "f:a", &[(key, value)]),
            Unsupported,
            &[key, value],
        );
    }
    let generated = create_table("", "f:a", &[("hbase.struct.autogenerate", "true")]);
    check_error(generated, Unsupported, &["autogenerate"]);
    check_error(
        create_table("k int; a date", "f:a#b", &[]),
        Unsupported,
        &["binary storage of date"],
    );
}

#[tokio::test]
async fn there_is_no_default_quorum() {
    let table = create_table("k int; a int", "f:a", &[]).unwrap();
    check_error(
        read_rows(&table, &[0]).await,
        Invalid,
        &["hbase.zookeeper_quorum"],
    );
}

#[test]
fn an_unknown_setting_is_named() {
    let error = serde_json::from_str::<HBaseConfig>(r#"{"quorum": "zk"}"#).unwrap_err();
    assert!(error.to_string().contains("unknown field `quorum`"));
}
