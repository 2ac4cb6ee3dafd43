//! Serves the fake catalog over HTTP on loopback, with faults that a test can queue.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use super::fake::FakeCatalog;

#[derive(Clone, Copy)]
pub(super) enum Fault {
    /// An HTTP status and an error code, instead of handling the request.
    Reject(u16, &'static str),
    /// Handles the request and closes the connection.
    DropReply,
    Hang,
    /// Another writer updates every table just before the request arrives.
    ConcurrentUpdate,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) catalog: FakeCatalog,
    requests: Vec<(String, Value)>,
    faults: Vec<(&'static str, Fault)>,
}

pub(super) struct Server {
    pub(super) endpoint: String,
    state: Arc<Mutex<State>>,
}

impl Server {
    pub(super) fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::<Mutex<State>>::default();
        let shared = Arc::clone(&state);
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let (state, mut reader) = (Arc::clone(&shared), BufReader::new(socket));
                std::thread::spawn(move || while serve_request(&mut reader, &state).is_some() {});
            }
        });
        Self { endpoint, state }
    }

    pub(super) fn lock_state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Makes the next `times` requests for `action` trigger `fault`.
    pub(super) fn inject_fault(&self, action: &'static str, fault: Fault, times: usize) {
        self.lock_state()
            .faults
            .extend(vec![(action, fault); times]);
    }

    /// Returns the requests for `action` since the previous call.
    pub(super) fn take_requests(&self, action: &str) -> Vec<Value> {
        let requests = &mut self.lock_state().requests;
        requests
            .extract_if(.., |(name, _)| name == action)
            .map(|(_, request)| request)
            .collect()
    }
}

fn serve_request(reader: &mut BufReader<TcpStream>, state: &Mutex<State>) -> Option<()> {
    let lines: Vec<_> = reader
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let header = |name: &str| {
        lines
            .iter()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    };
    let action = header("x-amz-target")?.strip_prefix("AWSGlue.")?;
    let mut body = vec![0; header("content-length")?.parse().ok()?];
    reader.read_exact(&mut body).ok()?;
    let request: Value = serde_json::from_slice(&body).ok()?;

    let mut state = state.lock().unwrap();
    let queued = state.faults.iter().position(|(name, _)| *name == action);
    let fault = queued.map(|index| state.faults.remove(index).1);
    state.requests.push((action.into(), request.clone()));
    if matches!(fault, Some(Fault::ConcurrentUpdate)) {
        (state.catalog.tables.values_mut())
            .for_each(|entry| entry.table["VersionId"] = "99".into());
    }
    let reply = match fault {
        Some(Fault::Hang) => return Some(()),
        Some(Fault::Reject(status, code)) => Err((status, code)),
        _ if !header("authorization")?.contains("Credential=testing/") => {
            Err((400, "UnrecognizedClientException"))
        }
        _ => state
            .catalog
            .handle_request(action, &request)
            .map_err(|code| (400, code)),
    };
    let (status, body) = match reply {
        _ if matches!(fault, Some(Fault::DropReply)) => return None,
        Ok(body) => (200, body.to_string()),
        Err((status, "")) => (status, "<html>no</html>".into()),
        Err((status, code)) => (
            status,
            json!({"__type": code, "message": "no\nx-amz-security-token:hunter2"}).to_string(),
        ),
    };
    let reply = format!(
        "HTTP/1.1 {status} X\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    );
    drop(state);
    reader.get_mut().write_all(reply.as_bytes()).ok()
}
