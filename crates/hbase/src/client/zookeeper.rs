//! Asks ZooKeeper which server holds `hbase:meta`: one short session that reads one node.

use std::io;
use std::time::Duration;

use bytes::{Buf, BufMut};
use datafusion_hive_model::Error;
use futures::stream::{FuturesUnordered, StreamExt};
use prost::Message;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep, timeout_at};

use super::connection::{create_protocol_error, read_frame};
use super::proto::MetaLocation;
use super::retry::{Attempt, Failure};
use super::{Address, Cluster};

/// The delay before the next server of the quorum is also queried.
const HEDGE_DELAY: Duration = Duration::from_millis(250);
const MAX_REPLY_BYTES: u32 = 1 << 20;
const SESSION_MILLIS: i32 = 10_000;
const GET_DATA: i32 = 4;
const CLOSE_SESSION: i32 = -11;
const NO_NODE: i32 = -101;
const QUORUM_HELP: &str = "check that ZooKeeper is running, and that hbase.zookeeper_quorum in \
    the catalog file or the table's hbase.zookeeper.quorum names its client port";

pub(super) async fn find_meta_server(cluster: &Cluster, deadline: Instant) -> Attempt<Address> {
    if cluster.quorum.is_empty() {
        return Err(Failure::Permanent(
            Error::invalid("no ZooKeeper quorum is set").with_help(
                "set hbase.zookeeper_quorum in the catalog file, \
                 or the table property hbase.zookeeper.quorum",
            ),
        ));
    }
    let path = &format!("{}/meta-region-server", cluster.znode_parent);
    let mut reads = FuturesUnordered::new();
    for (index, server) in (0..).zip(&cluster.quorum) {
        reads.push(async move {
            let read = timeout_at(deadline, async {
                sleep(HEDGE_DELAY * index).await;
                read_node(server, path).await
            });
            let to_timeout_error = |_| Err(io::Error::new(io::ErrorKind::TimedOut, "timed out"));
            (server, read.await.unwrap_or_else(to_timeout_error))
        });
    }
    let (mut causes, mut all_refused) = (Vec::new(), true);
    while let Some((server, read)) = reads.next().await {
        match read {
            Ok(node) => return parse_meta_node(server, path, node),
            Err(cause) => {
                all_refused &= cause.kind() == io::ErrorKind::ConnectionRefused;
                causes.push(format!("{server}: {cause}"));
            }
        }
    }
    let error = Error::unavailable("cannot reach HBase's ZooKeeper");
    let error = error.with_source(causes.join("; ")).with_help(QUORUM_HELP);
    Err(match all_refused {
        true => Failure::Permanent(error),
        false => Failure::Transient(error),
    })
}

fn parse_meta_node(server: &Address, path: &str, node: Result<Vec<u8>, i32>) -> Attempt<Address> {
    let error = |problem: &str| Error::unavailable(format!("ZooKeeper {server} {problem} {path}"));
    match node {
        Ok(data) => parse_location(&data)
            .ok_or_else(|| Failure::Transient(error("has no server's address in"))),
        Err(NO_NODE) => Err(Failure::Permanent(error("has no node").with_help(
            "check that HBase has started, and that hbase.znode_parent in the catalog file \
             matches its zookeeper.znode.parent, which is often /hbase-unsecure",
        ))),
        Err(code) => Err(Failure::Permanent(
            error(&format!("returned error code {code} for"))
                .with_help("the server may require SASL, which is not supported"),
        )),
    }
}

/// The node holds 0xFF, the length-prefixed name of its writer, `PBUF` and a message.
fn parse_location(data: &[u8]) -> Option<Address> {
    let mut data = data.strip_prefix(&[0xff])?;
    let writer = data.try_get_u32().ok()? as usize;
    let message = data.get(writer..)?.strip_prefix(b"PBUF")?;
    let server = MetaLocation::decode(message).ok()?.server;
    let (host, port) = (server.host, server.port.try_into().ok()?);
    (!host.is_empty()).then_some(Address { host, port })
}

/// A node's data, or ZooKeeper's error code.
async fn read_node(server: &Address, path: &str) -> io::Result<Result<Vec<u8>, i32>> {
    let mut socket = TcpStream::connect((server.host.as_str(), server.port)).await?;
    socket.set_nodelay(true)?;

    let mut handshake = Vec::new();
    handshake.put_i32(0); // protocol version
    handshake.put_i64(0); // last transaction seen
    handshake.put_i32(SESSION_MILLIS);
    handshake.put_i64(0); // no session to resume
    handshake.extend(prefix_length(&[0; 16])); // its password
    socket.write_all(&prefix_length(&handshake)).await?;
    read_frame(&mut socket, MAX_REPLY_BYTES).await?;

    let request = |id: i32, operation: i32, body: &[u8]| {
        prefix_length(&[&id.to_be_bytes(), &operation.to_be_bytes(), body].concat())
    };
    let unwatched_path = [prefix_length(path.as_bytes()), vec![0]].concat();
    socket
        .write_all(&request(1, GET_DATA, &unwatched_path))
        .await?;
    let reply = read_frame(&mut socket, MAX_REPLY_BYTES).await?;
    // A session that is not closed expires by itself.
    _ = socket.write_all(&request(2, CLOSE_SESSION, &[])).await;
    parse_reply(&reply).ok_or_else(|| create_protocol_error("the reply is truncated"))
}

fn parse_reply(reply: &[u8]) -> Option<Result<Vec<u8>, i32>> {
    // The request's id and a transaction id come first.
    let mut reply = reply.get(12..)?;
    Some(match reply.try_get_i32().ok()? {
        0 => {
            let length = reply.try_get_i32().ok()?.max(0);
            Ok(reply.get(..length as usize)?.into())
        }
        code => Err(code),
    })
}

fn prefix_length(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}
