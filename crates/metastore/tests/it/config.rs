//! The `metastore` section of a catalog file.

use datafusion_hive_metastore::{EmbeddedConfig, MetastoreConfig};
use datafusion_hive_model::ErrorKind::Invalid;
use serde_json::json;

use crate::suite::{check_error, parse_config};

#[test]
fn the_type_defaults_to_embedded_and_paths_resolve_against_the_directory() {
    let mut settings = parse_config(json!({"path": "meta.db"}));
    settings.resolve_paths("/etc/catalogs".as_ref());
    let path = Some("/etc/catalogs/meta.db".into());
    assert_eq!(settings, MetastoreConfig::Embedded(EmbeddedConfig { path }));
    check_error(
        parse_config(json!({})).open(None),
        Invalid,
        "metastore.path",
    );
}

#[test]
fn unknown_keys_and_types_are_named() {
    for (settings, name) in [
        (json!({"uri": "thrift://h"}), "`uri`"),
        (json!({"type": "memory", "path": "x"}), "`path`"),
        (json!({"type": "thrift", "url": "x"}), "`url`"),
        (json!({"type": "glue", "regoin": "x"}), "`regoin`"),
        (json!({"type": "mysql"}), "`mysql`"),
    ] {
        let error = serde_json::from_value::<MetastoreConfig>(settings).unwrap_err();
        assert!(error.to_string().contains(name), "{error}");
    }
}

#[test]
fn secrets_stay_out_of_debug_output_and_errors() {
    for settings in [
        json!({"type": "thrift", "uri": "thrift://h", "authentication": "plain", "password": "hunter2"}),
        json!({"type": "glue", "access_key_id": "a", "secret_access_key": "hunter2"}),
    ] {
        let settings = parse_config(settings);
        assert!(!format!("{settings:?} {:?}", settings.open(None)).contains("hunter2"));
    }
    let unquoted =
        serde_json::from_value::<MetastoreConfig>(json!({"type": "thrift", "password": 8675309}));
    assert!(!unquoted.unwrap_err().to_string().contains("8675309"));
}

#[test]
fn an_unquoted_account_id_keeps_its_twelve_digits() {
    let id = |id| parse_config(json!({"type": "glue", "catalog_id": id}));
    assert_eq!(id(json!(12_345_678_901_u64)), id(json!("012345678901")));
}
