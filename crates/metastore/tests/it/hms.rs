//! The Thrift client against a real Hive Metastore, which `just test-services` starts.

use datafusion_hive_model::ErrorKind::{Invalid, Unavailable};
use datafusion_hive_model::{Domain, Table, Value};
use serde_json::{Value as Json, json};

use crate::suite::partitions::{create_string_domain, list_partition_values};
use crate::suite::{Fixture, check_error, create_partition, parse_config, with_parameter};

// The offset of each transport's port from the plain port.
const FRAMED: u16 = 1;
const TLS: u16 = 2;
const PLAIN: u16 = 3;
const KERBEROS: [u16; 3] = [4, 5, 6];

fn require_env_var(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run just test-services"))
}

fn create_settings(offset: u16, mut settings: Json) -> Json {
    let uri = require_env_var("DFHIVE_TEST_HMS");
    let (host, port) = uri.rsplit_once(':').unwrap();
    settings["type"] = "thrift".into();
    settings["uri"] = format!("{host}:{}", port.parse::<u16>().unwrap() + offset).into();
    settings
}

/// The tests share a server, and one of them reads every schema while others would be dropping theirs.
static SERVER_LOCK: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

struct LockedFixture(
    Fixture,
    #[expect(dead_code)] tokio::sync::MutexGuard<'static, ()>,
);

impl std::ops::Deref for LockedFixture {
    type Target = Fixture;

    fn deref(&self) -> &Fixture {
        &self.0
    }
}

async fn create_fixture(offset: u16, overrides: Json) -> LockedFixture {
    let guard = SERVER_LOCK.lock().await;
    LockedFixture(
        Fixture::new(create_settings(offset, overrides)).await,
        guard,
    )
}

conformance!(
    create_fixture(0, json!({})).await,
    ignore = "needs services/hive-metastore"
);

/// Sends and receives messages far larger than a socket's buffer or a TLS record.
async fn check_round_trip(offset: u16, overrides: Json) {
    let f = create_fixture(offset, overrides).await;
    let wide = (0..60).fold(f.define_table("t", &[]), |table, n| {
        with_parameter(&table, &format!("k{n}"), &"x".repeat(3000))
    });
    assert_eq!(
        f.create_and_read_table(wide.clone()).await.parameters["k59"],
        wide.parameters["k59"]
    );
}

async fn check_rejected(offset: u16, mut overrides: Json, expected: &str) {
    overrides["timeout_seconds"] = 5.into();
    let store = parse_config(create_settings(offset, overrides))
        .open(None)
        .unwrap();
    check_error(store.get_table("default", "t").await, Unavailable, expected);
}

#[tokio::test]
#[ignore = "needs services/hive-metastore"]
async fn the_conditional_update_alone_lets_one_writer_commit() {
    crate::suite::tables::only_one_concurrent_alter_commits(
        &*create_fixture(0, json!({"locks": false})).await,
    )
    .await;
}

#[tokio::test]
#[ignore = "needs services/hive-metastore"]
async fn a_rejected_change_leaves_the_table_as_it_was() {
    let f = create_fixture(0, json!({})).await;
    let old = f
        .create_and_read_table(Table {
            kind: Default::default(),
            ..f.define_table("t", &["n int"])
        })
        .await;
    let unkeyed = Table {
        partition_keys: Vec::new(),
        ..old.clone()
    };
    check_error(
        f.alter_table(&old, &unkeyed).await,
        Invalid,
        "partition keys",
    );
    check_error(
        f.alter_table(
            &old,
            &Table {
                name: "a b".into(),
                ..old.clone()
            },
        )
        .await,
        Invalid,
        "a b",
    );
    assert_eq!(f.read_table("t").await.kind, old.kind);
    f.alter_table(&old, &with_parameter(&old, "lock", "released"))
        .await
        .unwrap();
}

#[tokio::test]
#[ignore = "needs services/hive-metastore"]
async fn more_partitions_than_one_call_takes() {
    let f = create_fixture(0, json!({})).await;
    let table = f
        .create_and_read_table(f.define_table("t", &["dt string", "n int"]))
        .await;
    let days = ["2024/03/01 10:00", "2024/03/02 10:00"];
    let partitions: Vec<_> = (0..320)
        .map(|n| create_partition(&table, &[days[n % 2], &n.to_string()]))
        .collect();
    assert_eq!(
        f.add_partitions(&table, &partitions).await.unwrap(),
        [true; 320]
    );
    assert_eq!(list_partition_values(&f, &table, &[]).await.len(), 320);
    let last = [
        ("dt", create_string_domain(days[1])),
        ("n", Domain::from_values([Value::Integer(319)])),
    ];
    assert_eq!(
        list_partition_values(&f, &table, &last).await,
        ["2024/03/02 10:00|319"]
    );
}

#[tokio::test]
#[ignore = "needs services/hive-metastore and services/kdc"]
async fn framed_transport() {
    check_round_trip(FRAMED, json!({"framed": true})).await;
    check_rejected(FRAMED, json!({}), "framed").await;
    check_rejected(0, json!({"framed": true}), "framed").await;
}

#[tokio::test]
#[ignore = "needs services/hive-metastore and services/kdc"]
async fn tls_checks_both_certificates() {
    let pem = require_env_var("DFHIVE_TEST_HMS_CERTIFICATE");
    check_round_trip(TLS, json!({"tls_ca_file": pem, "tls_identity_file": pem})).await;
    check_rejected(
        TLS,
        json!({"tls": true, "tls_identity_file": pem}),
        "certificate",
    )
    .await;
    check_rejected(TLS, json!({"tls_ca_file": pem}), "tls").await;
    check_rejected(TLS, json!({}), "tls").await;
}

#[tokio::test]
#[ignore = "needs services/hive-metastore and services/kdc"]
async fn sasl_plain() {
    let alice =
        |password| json!({"authentication": "plain", "user": "alice", "password": password});
    check_round_trip(PLAIN, alice("testing")).await;
    check_rejected(PLAIN, alice("other"), "wrong user or password").await;
    check_rejected(PLAIN, json!({}), "authentication").await;
    check_rejected(0, alice("testing"), "authentication").await;
}

#[tokio::test]
#[ignore = "needs services/hive-metastore and services/kdc"]
async fn kerberos_at_each_level_of_protection() {
    // Without the test realm's settings the library would look for the machine's own KDC.
    require_env_var("KRB5_CONFIG");
    for offset in KERBEROS {
        check_round_trip(offset, json!({"authentication": "kerberos"})).await;
    }
    let unknown_principal =
        json!({"authentication": "kerberos", "principal": "other/_HOST@DFHIVE.TEST"});
    check_rejected(KERBEROS[0], unknown_principal, "other/127.0.0.1").await;
    check_rejected(PLAIN, json!({"authentication": "kerberos"}), "GSSAPI").await;
}
