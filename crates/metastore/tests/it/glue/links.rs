//! Resource links: a statement on a link never changes its target.

use datafusion_hive_metastore::LINK_TARGET;
use datafusion_hive_model::ErrorKind::Unsupported;
use datafusion_hive_model::Table;
use serde_json::json;

use super::fake::TableEntry;
use super::start_fixture;
use crate::suite::partitions::list_partition_values;
use crate::suite::{check_error, create_partition, with_parameter};

#[tokio::test]
async fn a_table_link_is_renamed_and_dropped_without_its_target() {
    let (server, f) = start_fixture().await;
    let target = f
        .create_and_read_table(f.define_table("t", &["n int"]))
        .await;
    let partitions = [create_partition(&target, &["1"])];
    f.add_partitions(&target, &partitions).await.unwrap();
    let mut entry = TableEntry::default();
    entry.table = json!({"Name": "link", "TargetTable":
        {"CatalogId": "111122223333", "DatabaseName": f.schema, "Name": "t"}});
    let key = (f.schema.clone(), "link".to_owned());
    server.lock_state().catalog.tables.insert(key, entry);

    let link = f.read_table("link").await;
    let target_name = format!("111122223333.{}.t", f.schema);
    assert_eq!(link.get_parameter(LINK_TARGET), Some(target_name.as_str()));
    let altered = f.alter_table(&link, &with_parameter(&link, "k", "v")).await;
    check_error(altered, Unsupported, &target_name);

    let renamed = Table {
        name: "renamed".into(),
        ..link.clone()
    };
    f.alter_table(&link, &renamed).await.unwrap();
    assert_eq!(f.read_table("renamed").await, renamed);
    assert_eq!(list_partition_values(&f, &renamed, &[]).await, ["1"]);
    f.drop_table(&f.schema, "renamed").await.unwrap();

    assert!(server.take_requests("UpdateTable").is_empty());
    assert_eq!(list_partition_values(&f, &target, &[]).await, ["1"]);
    assert_eq!(f.list_tables(&f.schema).await.unwrap(), [target]);
}

#[tokio::test]
async fn a_database_link_is_dropped_without_the_tables_of_its_target() {
    let (server, f) = start_fixture().await;
    let target = f.create_and_read_table(f.define_table("t", &[])).await;
    let link = json!({"Name": "link", "TargetDatabase": {"DatabaseName": f.schema}});
    server
        .lock_state()
        .catalog
        .databases
        .insert("link".into(), link);

    let schema = f.get_database("link").await.unwrap().unwrap();
    assert_eq!(schema.parameters[LINK_TARGET], f.schema);
    assert_eq!(f.list_table_names("link").await.unwrap(), ["t"]);
    let error = f.alter_database(&schema).await.unwrap_err();
    assert!(error.to_string().contains("resource link"), "{error}");
    f.drop_database("link").await.unwrap();

    assert_eq!(f.get_database("link").await.unwrap(), None);
    assert_eq!(f.list_tables(&f.schema).await.unwrap(), [target]);
}

#[tokio::test]
async fn altering_a_database_keeps_its_default_permissions() {
    let (server, f) = start_fixture().await;
    let permissions = json!([{"Principal": {"DataLakePrincipalIdentifier": "analysts"}, "Permissions": ["SELECT"]}]);
    let stored = json!({"Name": "lake", "CreateTableDefaultPermissions": permissions});
    (server.lock_state().catalog.databases).insert("lake".into(), stored);

    let mut schema = f.get_database("lake").await.unwrap().unwrap();
    schema.parameters.insert("team".into(), "web".into());
    f.alter_database(&schema).await.unwrap();

    let stored = server.lock_state().catalog.databases["lake"].clone();
    assert_eq!(stored["Parameters"]["team"], "web");
    assert_eq!(stored["CreateTableDefaultPermissions"], permissions);
}
