//! A ZooKeeper and a region server that answer from a script, for faults that HBase cannot be
//! made to show on demand. They serve table `t`, which has one region and the family `f`.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use prost::Message;
use prost::encoding::{bytes, uint64};
use tokio::io::{AsyncReadExt, AsyncWriteExt, Result};
use tokio::net::{TcpListener, TcpStream};

/// The answer to one call. The last of a script is repeated.
#[derive(Clone, Copy)]
pub(crate) enum Reply {
    /// Cells such as `r1:a=x r1:b=y`, with more to come. With none it is a heartbeat.
    More(&'static str),
    Last(&'static str),
    /// A heartbeat that names the row reached, after 400 ms.
    Cursor(&'static str),
    /// A class, and whether it forbids a retry.
    Exception(&'static str, bool),
    Raw(&'static [u8]),
    Disconnect,
    NoResponse,
}

#[derive(Default)]
pub(crate) struct State {
    script: VecDeque<Reply>,
    /// The first key of the table's region.
    pub(crate) region_start: &'static str,
    /// The first key of each scanner that was opened on the table.
    pub(crate) starts: Vec<String>,
    pub(crate) closed: usize,
}

pub(crate) struct FakeCluster {
    pub(crate) quorum: String,
    pub(crate) server: String,
    pub(crate) state: Arc<Mutex<State>>,
}

#[derive(Message)]
struct Call {
    #[prost(uint64, tag = "1")]
    id: u64,
}

#[derive(Message)]
struct Request {
    #[prost(message, optional, tag = "2")]
    scan: Option<Scan>,
    #[prost(bool, tag = "5")]
    close: bool,
}

#[derive(Message)]
struct Scan {
    #[prost(string, tag = "3")]
    start: String,
}

impl FakeCluster {
    pub(crate) async fn start(script: &[Reply]) -> Self {
        let zookeeper = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = server.local_addr().unwrap().port();
        let script = script.iter().copied().collect();
        let state = Arc::new(Mutex::new(State {
            script,
            ..State::default()
        }));
        let fake = Self {
            quorum: zookeeper.local_addr().unwrap().to_string(),
            server: format!("127.0.0.1:{port}"),
            state: state.clone(),
        };
        tokio::spawn(async move {
            while let Ok((socket, _)) = zookeeper.accept().await {
                tokio::spawn(serve_zookeeper(socket, port));
            }
        });
        tokio::spawn(async move {
            while let Ok((socket, _)) = server.accept().await {
                tokio::spawn(serve_regions(socket, port, state.clone()));
            }
        });
        fake
    }
}

async fn serve_zookeeper(mut socket: TcpStream, port: u16) -> Result<()> {
    read_frame(&mut socket).await?;
    socket.write_all(&prefix_length(&[0; 36])).await?;
    read_frame(&mut socket).await?;
    let server = [
        encode_bytes_field(1, b"127.0.0.1"),
        encode_integer_field(2, port.into()),
    ]
    .concat();
    let node = [&b"\xff\0\0\0\x01mPBUF"[..], &encode_bytes_field(1, &server)].concat();
    socket
        .write_all(&prefix_length(
            &[vec![0; 16], prefix_length(&node)].concat(),
        ))
        .await
}

async fn serve_regions(mut socket: TcpStream, port: u16, state: Arc<Mutex<State>>) -> Result<()> {
    socket.read_exact(&mut [0; 6]).await?;
    read_frame(&mut socket).await?;
    loop {
        let mut frame = &read_frame(&mut socket).await?[..];
        let id = encode_integer_field(1, Call::decode_length_delimited(&mut frame)?.id);
        let request = Request::decode_length_delimited(&mut frame)?;
        let start = request.scan.map(|scan| scan.start);
        if start.as_deref() == Some("t") {
            let first = state.lock().unwrap().region_start;
            let info = [&b"PBUF"[..], &encode_bytes_field(3, first.as_bytes())].concat();
            let server = format!("127.0.0.1:{port}");
            let cells = [
                encode_cell("t,,1", "info", "regioninfo", &info),
                encode_cell("t,,1", "info", "server", server.as_bytes()),
            ];
            socket
                .write_all(&encode_response(&id, &cells, false, &[]))
                .await?;
            continue;
        }
        let reply = {
            let mut state = state.lock().unwrap();
            state.starts.extend(start);
            state.closed += usize::from(request.close);
            match state.script.len() {
                1 => state.script[0],
                _ => state.script.pop_front().unwrap(),
            }
        };
        let bytes = match reply {
            Reply::More(text) => encode_response(&id, &encode_cells(text), true, &[]),
            Reply::Last(text) => encode_response(&id, &encode_cells(text), false, &[]),
            Reply::Cursor(row) => {
                tokio::time::sleep(Duration::from_millis(400)).await;
                encode_response(
                    &id,
                    &[],
                    true,
                    &encode_bytes_field(12, &encode_bytes_field(1, row.as_bytes())),
                )
            }
            Reply::Exception(class, is_final) => {
                let class = format!("org.apache.hadoop.hbase.{class}").into_bytes();
                let exception = [
                    encode_bytes_field(1, &class),
                    encode_bytes_field(2, &class),
                    encode_integer_field(5, is_final.into()),
                ];
                prefix_length(&prefix_varint_length(
                    &[id, encode_bytes_field(2, &exception.concat())].concat(),
                ))
            }
            Reply::Raw(bytes) => bytes.into(),
            Reply::Disconnect => return Ok(()),
            Reply::NoResponse => std::future::pending().await,
        };
        socket.write_all(&bytes).await?;
    }
}

fn encode_response(header: &[u8], cells: &[Vec<u8>], more: bool, extra: &[u8]) -> Vec<u8> {
    let count = encode_integer_field(1, cells.len() as u64);
    let body = [
        count,
        encode_integer_field(2, 7),
        encode_integer_field(3, 1),
        encode_integer_field(8, more.into()),
        extra.into(),
    ];
    prefix_length(
        &[
            prefix_varint_length(header),
            prefix_varint_length(&body.concat()),
            cells.concat(),
        ]
        .concat(),
    )
}

fn encode_cells(text: &str) -> Vec<Vec<u8>> {
    let parse = |text: &str| {
        let parts: Vec<_> = text.split([':', '=']).collect();
        encode_cell(parts[0], "f", parts[1], parts[2].as_bytes())
    };
    text.split_whitespace().map(parse).collect()
}

fn encode_cell(row: &str, family: &str, qualifier: &str, value: &[u8]) -> Vec<u8> {
    let key = [
        &(row.len() as u16).to_be_bytes(),
        row.as_bytes(),
        &[family.len() as u8],
        family.as_bytes(),
        qualifier.as_bytes(),
        &[0, 0, 0, 0, 0, 0, 0, 1, 4],
    ]
    .concat();
    let lengths = [key.len(), value.len()].map(|length| (length as u32).to_be_bytes());
    prefix_length(&[&lengths.concat(), &key, value].concat())
}

fn encode_bytes_field(tag: u32, value: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    bytes::encode(tag, &value.to_vec(), &mut out);
    out
}

fn encode_integer_field(tag: u32, value: u64) -> Vec<u8> {
    let mut out = Vec::new();
    uint64::encode(tag, &value, &mut out);
    out
}

fn prefix_varint_length(message: &[u8]) -> Vec<u8> {
    encode_bytes_field(1, message).split_off(1)
}

fn prefix_length(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

async fn read_frame(socket: &mut TcpStream) -> Result<Vec<u8>> {
    let mut frame = vec![0; socket.read_u32().await? as usize];
    socket.read_exact(&mut frame).await?;
    Ok(frame)
}
