//! The views that other engines store, and the forms in which they get ours.

use base64::prelude::{BASE64_STANDARD, Engine};
use datafusion_hive_model::{Column, StorageDescriptor, Table, TableKind};
use serde_json::{Value, json};

use crate::script::{ScriptRunner, StorageBackend};

async fn create_runner() -> ScriptRunner {
    let runner = ScriptRunner::new(StorageBackend::Disk).await;
    runner
        .run_script("CREATE TABLE t (a int, s string)\nINSERT INTO t VALUES (7, 'x')")
        .await;
    runner
}

async fn store_view(
    runner: &ScriptRunner,
    name: &str,
    text: &str,
    columns: &[(&str, &str)],
    parameters: &[(&str, &str)],
) {
    let to_column = |(name, type_name): &(&str, &str)| Column {
        name: (*name).into(),
        type_name: (*type_name).into(),
        comment: None,
    };
    let view = Table {
        schema: "default".into(),
        name: name.into(),
        kind: TableKind::View,
        storage: StorageDescriptor {
            columns: columns.iter().map(to_column).collect(),
            ..StorageDescriptor::default()
        },
        parameters: parameters
            .iter()
            .map(|(key, value)| ((*key).into(), (*value).into()))
            .collect(),
        view_text: Some(text.into()),
        ..Table::default()
    };
    runner
        .warehouse
        .metastore
        .create_table(&view)
        .await
        .unwrap();
}

#[tokio::test]
async fn an_athena_view_runs_in_the_trino_dialect_with_its_declared_types() {
    let runner = create_runner().await;
    let definition = json!({
        "originalSql": "SELECT a / 2.0 AS half, CAST(s AS json) AS j FROM prod.default.t",
        "catalog": "prod",
        "schema": "default",
        "columns": [{"name": "half", "type": "decimal(10,3)"}, {"name": "j", "type": "json"}],
        "owner": "ana",
    });
    let text = format!(
        "/* Presto View: {} */",
        BASE64_STANDARD.encode(definition.to_string())
    );
    store_view(
        &runner,
        "v",
        &text,
        &[("dummy", "string")],
        &[("presto_view", "true"), ("comment", "Presto View")],
    )
    .await;
    runner
        .run_script(
            "SELECT half FROM v => [3.500]
            SELECT j FROM awsdatacatalog.default.v => [\"x\"]
            SHOW CREATE VIEW v => SELECT a / 2.0 AS half
            DESCRIBE v => half",
        )
        .await;
}

#[tokio::test]
async fn hive_and_spark_views_run_in_the_hive_dialect() {
    let runner = create_runner().await;
    store_view(
        &runner,
        "h",
        "SELECT `t`.`a` / 2 AS `half` FROM `default`.`t`",
        &[("half", "double")],
        &[],
    )
    .await;
    let spark = [
        ("view.query.out.col.0", "a"),
        ("view.catalogAndNamespace.part.0", "spark_catalog"),
    ];
    store_view(
        &runner,
        "renamed",
        "SELECT s, a FROM t",
        &[("b", "int")],
        &spark,
    )
    .await;
    store_view(
        &runner,
        "hashed",
        "SELECT hash(a) AS a FROM t",
        &[("b", "int")],
        &spark,
    )
    .await;
    runner
        .run_script(
            "SELECT half FROM h => [3.5]
            SELECT b FROM renamed => [7]
            SELECT b FROM hashed !! a Spark view with the function hash",
        )
        .await;
}

#[tokio::test]
async fn an_iceberg_view_runs_its_current_version() {
    let runner = create_runner().await;
    let create_version = |id: i32, sql: &str| {
        json!({
            "version-id": id, "schema-id": 0, "default-namespace": ["default"],
            "representations": [{"type": "sql", "dialect": "trino", "sql": sql}],
        })
    };
    let metadata = json!({
        "current-version-id": 2,
        "versions": [create_version(1, "SELECT 0"), create_version(2, "SELECT a / 2 FROM t")],
        "schemas": [{"schema-id": 0, "type": "struct", "fields": [{"id": 1, "name": "half", "required": false, "type": "long"}]}],
    });
    let location = runner.warehouse.root.join("v.metadata.json").unwrap();
    runner
        .warehouse
        .stores
        .put(&location, metadata.to_string().into())
        .await
        .unwrap();
    let parameters = [
        ("table_type", "ICEBERG-VIEW"),
        ("metadata_location", &location.to_string()),
    ];
    store_view(&runner, "v", "", &[("half", "bigint")], &parameters).await;
    runner.run_script("SELECT half FROM v => [3]").await;
}

#[tokio::test]
async fn a_view_is_stored_in_the_form_of_its_dialect() {
    let runner = create_runner().await;
    runner
        .run_script(
            "SET hive.dialect = 'trino'
            CREATE VIEW v AS SELECT a + 1 AS b FROM t
            SET hive.dialect = 'hive'
            CREATE VIEW h (c) AS WITH w AS (SELECT a FROM t) SELECT a FROM w
            SELECT b + c FROM v, h => [15]",
        )
        .await;
    let entry = runner.get_table("v").await;
    assert!(entry.is_parameter_true("presto_view"));
    let text = entry.view_text.unwrap();
    let encoded = text
        .strip_prefix("/* Presto View: ")
        .unwrap()
        .strip_suffix(" */")
        .unwrap();
    let definition: Value =
        serde_json::from_slice(&BASE64_STANDARD.decode(encoded).unwrap()).unwrap();
    assert_eq!(definition["originalSql"], "SELECT a + 1 AS b FROM t");
    assert_eq!(
        definition["columns"],
        json!([{"name": "b", "type": "integer"}])
    );
    assert_eq!(
        runner.get_table("h").await.view_text.unwrap(),
        "SELECT `a` AS `c` FROM (WITH w AS (SELECT a FROM `default`.t) SELECT a FROM w) `h`"
    );
}
