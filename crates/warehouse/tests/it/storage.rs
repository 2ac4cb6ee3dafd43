//! Locations, settings, and the calls on single files.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::time::Duration;

use bytes::Bytes;
use datafusion_hive_model::ErrorKind;
use datafusion_hive_warehouse::{Location, StorageRegistry};

use crate::fixture::{BACKENDS, StorageBackend, TestWarehouse, assert_fails};

fn parse_location(text: &str) -> Location {
    Location::parse(text).unwrap()
}

#[test]
fn equivalent_locations_are_equal_and_keep_their_scheme() {
    for (a, b) in [
        ("/d/t", "file:/d/t/"),
        ("file:///d//x/../t", "/d/t"),
        ("s3://b/t", "S3N://b/t"),
    ] {
        assert_eq!(parse_location(a), parse_location(b));
    }
    assert_ne!(parse_location("s3://b/t"), parse_location("gs://b/t"));
    assert_eq!(
        parse_location("s3a://b/k=x%2Fy #?/").to_string(),
        "s3a://b/k=x%2Fy #?"
    );
    assert_eq!(
        parse_location("s3a://b")
            .join("k=%25")
            .unwrap()
            .path()
            .as_ref(),
        "k=%25"
    );
    assert_eq!(
        parse_location("/d/a:b").to_qualified().to_string(),
        "file:///d/a:b"
    );
}

#[test]
fn contains_compares_segments_and_join_rejects_traversal() {
    assert!(
        parse_location("s3://b/t").contains(&parse_location("s3a://b/t/p"))
            && parse_location("s3://b").contains(&parse_location("s3://b/t"))
    );
    assert!(
        !parse_location("s3://b/t").overlaps(&parse_location("s3://b/t2"))
            && !parse_location("s3://b/t").overlaps(&parse_location("/t"))
    );
    for name in ["", ".", "..", "a/../..", "/a", "a//b", "a/", "a\0"] {
        assert_fails(parse_location("/d").join(name), "is not a path under /d");
    }
}

#[tokio::test]
async fn errors_name_invalid_settings_and_omit_secrets() {
    let options = |key: &str| [(key.to_owned(), "hunter2".to_owned())].into();
    assert_fails(StorageRegistry::new(options("aws_regoin")), "`aws_regoin`");
    assert_fails(
        StorageRegistry::default()
            .read(&parse_location("ftp://host/a"))
            .await,
        "ftp://host is not supported",
    );
    let error = Location::parse("s3a://key:hunter2@bucket/t").unwrap_err();
    let stores = StorageRegistry::new(options("aws_secret_access_key"));
    assert!(!format!("{error:?} {stores:?}").contains("hunter2"));
}

pub(crate) async fn check_large_file(backend: &StorageBackend) {
    let fixture = TestWarehouse::new(backend);
    let (stores, location) = (&fixture.warehouse.stores, &fixture.at("a/b/large"));
    let content = Bytes::from(Vec::from_iter(0..251_u8).repeat(80_000));
    let mut upload = stores.start_upload(location).await.unwrap();
    for chunk in content.chunks(3_000_000) {
        upload.write(content.slice_ref(chunk)).await.unwrap();
    }
    assert_eq!(
        stores.head(location).await.unwrap_err().kind(),
        ErrorKind::NotFound
    );
    assert_eq!(upload.finish().await.unwrap(), content.len() as u64);
    assert_eq!(
        stores
            .create(location, "x".into())
            .await
            .unwrap_err()
            .kind(),
        ErrorKind::AlreadyExists
    );

    let file = stores.list(&fixture.at("a")).await.unwrap().remove(0);
    assert_eq!(file.blocks_on_network(), !location.is_local());
    assert_eq!(file.read_range(251..254).await.unwrap(), [0, 1, 2][..]);
    let input = file.open().await.unwrap();
    let read = move || {
        let in_order = (5..content.len()).step_by(700_001);
        for start in in_order.chain([9_000_000, 3, 15_000_000]) {
            let mut buffer = vec![0; 700_001.min(content.len() - start)];
            input.read_at(start as u64, &mut buffer).unwrap();
            assert!(buffer == content[start..start + buffer.len()]);
        }
        let ranges = input.read_ranges(&[1..4, 19_000_000..19_000_009]).unwrap();
        assert_eq!(ranges, [&content[1..4], &content[19_000_000..19_000_009]]);
        assert_fails(input.read_at(input.size() - 1, &mut [0; 2]), "ends at");
    };
    tokio::task::spawn_blocking(read).await.unwrap();

    stores.put(location, "replaced".into()).await.unwrap();
    assert_fails(file.read_range(0..4).await, "changed");
}

#[tokio::test]
async fn large_file_is_uploaded_and_read_at_any_offset() {
    for backend in &BACKENDS {
        check_large_file(backend).await;
    }
}

/// Stores with dummy keys, for an S3 endpoint on this machine.
pub(crate) fn create_s3_stores(endpoint: &str, secret: &str) -> StorageRegistry {
    let options = [
        ("aws_endpoint", endpoint),
        ("aws_access_key_id", "testing"),
        ("aws_secret_access_key", secret),
    ];
    StorageRegistry::new(
        options
            .map(|(key, value)| (key.into(), value.into()))
            .into(),
    )
    .unwrap()
}

#[tokio::test]
#[cfg_attr(not(feature = "s3"), ignore = "needs the feature s3")]
async fn unresponsive_store_times_out_within_30_seconds() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let stores = create_s3_stores(&format!("http://{}", silent.local_addr().unwrap()), "dummy");
    let directory = parse_location("s3://lake/t");
    let (listed, directories) = (stores.list(&directory), stores.delete_directory(&directory));
    let both = tokio::time::timeout(Duration::from_secs(30), async {
        tokio::join!(listed, directories)
    });
    let (listed, deleted) = both.await.unwrap();
    assert_fails(listed, "cannot list s3://lake/t");
    assert_fails(deleted, "no response");
}

#[tokio::test]
#[cfg_attr(not(feature = "s3"), ignore = "needs the feature s3")]
async fn store_without_conditional_writes_is_rejected() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let stores = create_s3_stores(&format!("http://{}", server.local_addr().unwrap()), "dummy");
    std::thread::spawn(move || {
        for mut client in server.incoming().flatten() {
            let _ = client.read(&mut [0; 8192]);
            let _ = client.write_all(
                b"HTTP/1.1 200 OK\r\nETag: \"1\"\r\nContent-Length: 0\r\nConnection: close\r\n\r\n",
            );
        }
    });
    let fixture = TestWarehouse::new(&StorageBackend::Service(
        stores,
        parse_location("s3://lake"),
    ));
    let table = fixture.create_table(&[], &[]).await;
    assert_fails(
        fixture.write(&table, Default::default(), &["1"]).await,
        "ignores conditional writes",
    );
}

#[tokio::test]
#[cfg_attr(not(feature = "s3"), ignore = "needs the feature s3")]
async fn conditional_write_is_repeated_after_a_connection_reset() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let stores = create_s3_stores(&format!("http://{}", server.local_addr().unwrap()), "dummy");
    std::thread::spawn(move || {
        for (index, mut client) in server.incoming().flatten().enumerate() {
            // Closing a connection with unread bytes resets it.
            if index < 2 {
                let _ = client.read(&mut [0]);
                continue;
            }
            let _ = client.read(&mut [0; 8192]);
            let _ =
                client.write_all(b"HTTP/1.1 200 OK\r\nETag: \"1\"\r\nContent-Length: 0\r\n\r\n");
        }
    });
    stores
        .create(&parse_location("s3://lake/entry"), Default::default())
        .await
        .unwrap();
}
