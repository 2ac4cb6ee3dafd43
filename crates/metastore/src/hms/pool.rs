//! Sends a request over a pooled connection, failing over between servers within one deadline.

use std::io::{self, ErrorKind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Instant;
use std::{fmt, thread};

use datafusion_hive_model::{Error, Result};

use super::connection::{Connection, Reply};
use super::settings::{AuthMechanism, Settings};
use super::wire::Struct;
use crate::remote::{CONCURRENCY, RetryPolicy};

pub(super) struct ConnectionPool {
    pub(super) settings: Arc<Settings>,
    /// Each connection with the index of its address in the settings.
    idle: Mutex<Vec<(usize, Connection)>>,
    /// The address that last accepted a connection.
    preferred: AtomicUsize,
}

impl ConnectionPool {
    pub(super) fn new(settings: Settings) -> Self {
        Self {
            settings: Arc::new(settings),
            idle: Mutex::default(),
            preferred: AtomicUsize::new(0),
        }
    }

    /// Tries an idle connection, then a new one to each address in turn. Blocks until `deadline`.
    pub(super) fn send_request(
        &self,
        method: &str,
        arguments: &Struct,
        resend: RetryPolicy,
        deadline: Instant,
    ) -> Result<Reply> {
        let (count, first) = (
            self.settings.addresses.len(),
            self.preferred.load(Ordering::Relaxed),
        );
        let mut pooled = self.take_idle_connection();
        let mut failures = Vec::new();
        let mut tried = 0;
        while tried < count && Instant::now() < deadline {
            let (index, connection) = match pooled.take() {
                Some((index, connection)) => (index, Ok(connection)),
                None => {
                    // A server that hangs must leave time for the others.
                    let share =
                        deadline.saturating_duration_since(Instant::now()) / (count - tried) as u32;
                    let index = (first + tried) % count;
                    tried += 1;
                    (index, self.open_connection(index, Instant::now() + share))
                }
            };
            let sent = connection.is_ok();
            let outcome = connection.and_then(|mut connection| {
                let reply = connection.call_method(method, arguments, deadline)?;
                self.release_connection(index, connection);
                Ok(reply)
            });
            match outcome {
                Ok(reply) => return Ok(reply),
                Err(cause) => failures.push((index, sent, cause)),
            }
            // Discard the server's other connections, and start the next call at the next server.
            self.lock_idle().retain(|(other, _)| *other != index);
            self.preferred.store((index + 1) % count, Ordering::Relaxed);
            if sent && resend == RetryPolicy::Never {
                break;
            }
        }
        Err(self.create_transport_error(method, resend, &failures))
    }

    /// Connects on a separate thread, because DNS lookups and Kerberos calls have no timeout.
    fn open_connection(&self, index: usize, deadline: Instant) -> io::Result<Connection> {
        let (sender, receiver) = mpsc::channel();
        let settings = Arc::clone(&self.settings);
        let open = move || {
            sender
                .send(Connection::open(
                    &settings,
                    &settings.addresses[index],
                    deadline,
                ))
                .is_ok()
        };
        thread::Builder::new()
            .name("metastore-connect".into())
            .spawn(open)?;
        let waited = receiver.recv_timeout(deadline.saturating_duration_since(Instant::now()));
        waited.unwrap_or_else(|_| Err(ErrorKind::TimedOut.into()))
    }

    fn take_idle_connection(&self) -> Option<(usize, Connection)> {
        let mut idle = self.lock_idle();
        std::iter::from_fn(|| idle.pop()).find_map(|(index, mut connection)| {
            connection.is_reusable().then_some((index, connection))
        })
    }

    fn release_connection(&self, index: usize, connection: Connection) {
        self.preferred.store(index, Ordering::Relaxed);
        let mut idle = self.lock_idle();
        if idle.len() < CONCURRENCY {
            idle.push((index, connection));
        }
    }

    fn lock_idle(&self) -> MutexGuard<'_, Vec<(usize, Connection)>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn create_transport_error(
        &self,
        method: &str,
        resend: RetryPolicy,
        failures: &[(usize, bool, io::Error)],
    ) -> Error {
        let describe = |(index, _, cause): &(usize, bool, io::Error)| {
            let address = &self.settings.addresses[*index];
            match cause.kind() {
                ErrorKind::UnexpectedEof => format!("{address}: the server closed the connection"),
                _ => format!("{address}: {cause}"),
            }
        };
        let (sent, kind) = failures
            .last()
            .map_or((true, ErrorKind::TimedOut), |(_, sent, cause)| {
                (*sent, cause.kind())
            });
        let help = match (sent, kind) {
            (true, _) if resend == RetryPolicy::Never => {
                "the change may or may not have been made; check the current state before retrying"
            }
            (true, ErrorKind::TimedOut) => "the server is slow; increase metastore.timeout_seconds",
            (true, _) => "the server may have stopped or run out of memory; check the server's log",
            (false, ErrorKind::PermissionDenied)
                if matches!(self.settings.auth_mechanism, AuthMechanism::Kerberos { .. }) =>
            {
                "get a ticket with kinit, and check metastore.principal"
            }
            (false, ErrorKind::PermissionDenied) => {
                "check metastore.authentication, user and password"
            }
            (false, ErrorKind::ConnectionRefused) => {
                "check that the server is running, and the host and port in metastore.uri"
            }
            (false, _) => {
                "check that metastore.uri can be reached, and that metastore.tls, framed and \
                 authentication match the server, which otherwise hangs or closes the connection"
            }
        };
        let causes: Vec<_> = failures.iter().map(describe).collect();
        let cause = if causes.is_empty() {
            "timed out".into()
        } else {
            causes.join("; ")
        };
        Error::unavailable(format!("{self} did not respond to {method}"))
            .with_source(cause)
            .with_help(help)
    }
}

impl fmt::Display for ConnectionPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let addresses: Vec<_> = self
            .settings
            .addresses
            .iter()
            .map(ToString::to_string)
            .collect();
        write!(f, "the Hive Metastore at {}", addresses.join(","))
    }
}

impl fmt::Debug for ConnectionPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
