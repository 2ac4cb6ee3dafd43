//! A connection to a region server, which carries one call at a time.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use datafusion_hive_model::Error;
use prost::Message;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout_at};

use super::proto::{
    ConnectionHeader, Exception, RequestHeader, ResponseHeader, ScanRequest, ScanResponse, User,
};
use super::retry::{Attempt, Failure};
use super::row::{Cell, parse_cells};
use super::{Address, Cluster};

/// The magic, version 0 and simple authentication.
const PREAMBLE: &[u8] = b"HBas\x00\x50";
const CELL_CODEC: &str = "org.apache.hadoop.hbase.codec.KeyValueCodec";
const MAX_REPLY_BYTES: u32 = 256 << 20;
const FIRST_BUFFER_BYTES: u32 = 4 << 20;
/// These exceptions forbid retrying the call, but a new scanner may succeed.
const SCANNER_EXCEPTIONS: [&str; 4] = [
    "UnknownScannerException",
    "OutOfOrderScannerNextException",
    "ScannerResetException",
    "LeaseException",
];

pub(super) struct Connection {
    pub(super) address: Address,
    socket: TcpStream,
    /// The bytes that precede the first call.
    handshake: Vec<u8>,
    user: String,
    timeout: Duration,
    call_id: u32,
}

impl Connection {
    pub(super) async fn open(
        cluster: &Cluster,
        address: &Address,
        deadline: Instant,
    ) -> Attempt<Self> {
        // An unreachable host must leave time to look up the new locations of its regions.
        let deadline = deadline.min(Instant::now() + cluster.timeout / 3);
        let socket = run_with_deadline(address, deadline, async {
            let socket = TcpStream::connect((address.host.as_str(), address.port)).await?;
            socket.set_nodelay(true).map(|()| socket)
        });
        let header = ConnectionHeader {
            user: User {
                name: cluster.user.clone(),
            },
            service: "ClientService".into(),
            cell_codec: CELL_CODEC.into(),
        };
        let header = header.encode_to_vec();
        Ok(Self {
            address: address.clone(),
            socket: socket.await?,
            handshake: [PREAMBLE, &(header.len() as u32).to_be_bytes(), &header].concat(),
            user: cluster.user.clone(),
            timeout: cluster.timeout,
            call_id: 0,
        })
    }

    /// Calls `Scan`. After a failure the connection must be dropped.
    pub(super) async fn scan(
        &mut self,
        request: &ScanRequest,
        deadline: Instant,
    ) -> Attempt<(ScanResponse, Vec<Cell>)> {
        let address = self.address.clone();
        let reply = run_with_deadline(&address, deadline, self.send_request(request)).await?;
        reply.map_err(|exception| self.classify_exception(&exception))
    }

    async fn send_request(
        &mut self,
        request: &ScanRequest,
    ) -> io::Result<Result<(ScanResponse, Vec<Cell>), Exception>> {
        self.call_id = self.call_id % i32::MAX as u32 + 1;
        let header = RequestHeader {
            call_id: self.call_id,
            method: "Scan".into(),
            has_body: true,
            timeout_millis: self.timeout.as_millis() as u32,
        };
        let mut call = header.encode_length_delimited_to_vec();
        call.extend(request.encode_length_delimited_to_vec());
        let mut bytes = std::mem::take(&mut self.handshake);
        bytes.extend((call.len() as u32).to_be_bytes());
        bytes.extend(call);
        self.socket.write_all(&bytes).await?;

        let mut reply = read_frame(&mut self.socket, MAX_REPLY_BYTES).await?;
        let header =
            ResponseHeader::decode_length_delimited(&mut reply).map_err(create_protocol_error)?;
        // An exception that rejects the connection has no call id.
        if let Some(exception) = header.exception {
            return Ok(Err(exception));
        }
        if header.call_id != self.call_id {
            return Err(create_protocol_error(format!(
                "the reply has call id {}, expected {}",
                header.call_id, self.call_id
            )));
        }
        let response =
            ScanResponse::decode_length_delimited(&mut reply).map_err(create_protocol_error)?;
        let cells =
            parse_cells(reply).ok_or_else(|| create_protocol_error("a cell is truncated"))?;
        let announced: u64 = response
            .cells_per_result
            .iter()
            .map(|&n| u64::from(n))
            .sum();
        if announced != cells.len() as u64 || response.inline_result.is_some() {
            return Err(create_protocol_error(format!(
                "the reply declares {announced} cells, but its cell block has {}",
                cells.len()
            )));
        }
        Ok(Ok((response, cells)))
    }

    fn classify_exception(&self, exception: &Exception) -> Failure {
        let class = exception.class.rsplit('.').next().unwrap_or_default();
        let line = exception.stack_trace.lines().next().unwrap_or(class);
        let cause: String = line.chars().take(400).collect();
        let error = |problem: &str| {
            let message = format!("region server {} {problem}", self.address);
            Error::unavailable(message).with_source(cause.as_str())
        };
        match class {
            "AccessDeniedException" | "BadAuthException" | "FatalConnectionException" => {
                Failure::Permanent(error(&format!("rejected user {}", self.user)).with_help(
                    "grant that user READ, or set hbase.user in the catalog file; \
                     Kerberos is not supported",
                ))
            }
            "NoSuchColumnFamilyException" => Failure::Permanent(
                Error::invalid(
                    "hbase.columns.mapping names a column family that the table does not have",
                )
                .with_source(cause.as_str()),
            ),
            "NotServingRegionException" | "RegionMovedException" | "RegionOpeningException" => {
                Failure::Transient(
                    error("does not serve the region").with_help(
                        "look for regions in transition on the HBase master's status page",
                    ),
                )
            }
            _ if exception.do_not_retry && !SCANNER_EXCEPTIONS.contains(&class) => {
                Failure::Permanent(error("rejected the scan"))
            }
            _ => Failure::Transient(error("failed the scan")),
        }
    }
}

/// Runs I/O with a region server, and classifies its failure.
async fn run_with_deadline<T>(
    address: &Address,
    deadline: Instant,
    io: impl Future<Output = io::Result<T>>,
) -> Attempt<T> {
    let error = |problem: &str| Error::unavailable(format!("region server {address} {problem}"));
    match timeout_at(deadline, io).await {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(cause)) if cause.kind() == io::ErrorKind::InvalidData => Err(Failure::Permanent(
            error("sent a malformed reply")
                .with_source(cause)
                .with_help("the port may belong to another service, or require TLS"),
        )),
        Ok(Err(cause)) => Err(Failure::Transient(
            error("cannot be reached").with_source(cause).with_help(
                "check that the server is running, that its name resolves on this machine, \
                 and that it requires neither Kerberos nor TLS",
            ),
        )),
        Err(_) => Err(Failure::Transient(
            error("timed out").with_help(
                "the server may be overloaded or behind a firewall; hbase.timeout_seconds sets the timeout",
            ),
        )),
    }
}

/// Reads a frame with a 4-byte length prefix. A large buffer grows only as bytes arrive.
pub(super) async fn read_frame(socket: &mut TcpStream, max_bytes: u32) -> io::Result<Bytes> {
    let closed = || {
        io::Error::new(
            io::ErrorKind::UnexpectedEof,
            "the server closed the connection",
        )
    };
    let length = socket
        .read_u32()
        .await
        .map_err(|cause| match cause.kind() {
            io::ErrorKind::UnexpectedEof => closed(),
            _ => cause,
        })?;
    if length > max_bytes {
        return Err(create_protocol_error(format!(
            "a reply of {length} bytes exceeds the limit of {max_bytes}"
        )));
    }
    let mut frame = Vec::with_capacity(length.min(FIRST_BUFFER_BYTES) as usize);
    if socket.take(length.into()).read_to_end(&mut frame).await? < length as usize {
        return Err(closed());
    }
    Ok(frame.into())
}

pub(super) fn create_protocol_error(
    cause: impl Into<Box<dyn std::error::Error + Send + Sync>>,
) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause)
}
