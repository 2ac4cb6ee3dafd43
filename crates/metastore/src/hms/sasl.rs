//! Thrift's frames and its SASL handshake, with the PLAIN and GSSAPI mechanisms.
//!
//! A handshake message is a status byte and a frame. After the handshake every message is a frame.

use std::io::{self, ErrorKind, Read, Write};

use super::connection::create_malformed_reply_error;
use super::gssapi::SecurityContext;
use crate::Secret;

const START: u8 = 1;
const OK: u8 = 2;
const BAD: u8 = 3;
const ERROR: u8 = 4;
const COMPLETE: u8 = 5;
const MAX_HANDSHAKE_BYTES: usize = 1 << 20;

/// The bits for GSSAPI's security layers. Hadoop calls them authentication, integrity and privacy.
const NO_LAYER: u8 = 1;
const SIGNED: u8 = 2;
const ENCRYPTED: u8 = 4;

/// Returns `payload` prefixed with its length.
pub(super) fn encode_frame(payload: &[u8]) -> io::Result<Vec<u8>> {
    let length = i32::try_from(payload.len()).map_err(io::Error::other)?;
    Ok([&length.to_be_bytes(), payload].concat())
}

pub(super) fn read_frame(source: &mut impl Read, limit: usize) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    source.read_exact(&mut length)?;
    let length = u32::from_be_bytes(length) as usize;
    if length > limit {
        return Err(create_malformed_reply_error(format!(
            "a frame of {length} bytes"
        )));
    }
    let mut payload = Vec::new();
    if source.take(length as u64).read_to_end(&mut payload)? < length {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    Ok(payload)
}

pub(super) fn authenticate_plain(
    stream: &mut (impl Read + Write),
    user: &str,
    password: &Secret,
) -> io::Result<()> {
    send_message(stream, START, b"PLAIN")?;
    send_message(
        stream,
        COMPLETE,
        format!("\0{user}\0{}", password.0).as_bytes(),
    )?;
    receive_message(stream, COMPLETE).map(drop)
}

/// Authenticates, and returns the context if later messages must be wrapped with it.
pub(super) fn authenticate_kerberos(
    stream: &mut (impl Read + Write),
    principal: &str,
) -> io::Result<Option<SecurityContext>> {
    let mut context = SecurityContext::new(principal)?;
    let (mut token, mut established) = context.process_token(&[])?;
    send_message(stream, START, b"GSSAPI")?;
    let offer = loop {
        send_message(stream, OK, &token)?;
        let challenge = receive_message(stream, OK)?;
        if established {
            break context.unwrap(&challenge)?;
        }
        (token, established) = context.process_token(&challenge)?;
    };
    let offered = |layer: &u8| offer.first().is_some_and(|layers| layers & layer != 0);
    let layer = [ENCRYPTED, SIGNED, NO_LAYER].into_iter().find(offered);
    let layer =
        layer.ok_or_else(|| create_malformed_reply_error("the server offers no security layer"))?;
    // Three bytes give the maximum message size that the client accepts, which must be zero with no
    // layer.
    let size = if layer == NO_LAYER { 0 } else { 0xFF };
    send_message(stream, COMPLETE, &context.wrap(&[layer, size, size, size])?)?;
    receive_message(stream, COMPLETE)?;
    context.encrypt = layer == ENCRYPTED;
    Ok((layer != NO_LAYER).then_some(context))
}

fn send_message(stream: &mut impl Write, status: u8, payload: &[u8]) -> io::Result<()> {
    stream.write_all(&[&[status], &*encode_frame(payload)?].concat())?;
    stream.flush()
}

fn receive_message(stream: &mut impl Read, expected: u8) -> io::Result<Vec<u8>> {
    let mut status = [0];
    stream.read_exact(&mut status)?;
    if !matches!(status[0], BAD | ERROR) && status[0] != expected {
        return Err(create_malformed_reply_error(
            "the message is not the next step of a SASL handshake",
        ));
    }
    let payload = read_frame(stream, MAX_HANDSHAKE_BYTES)?;
    if status[0] == expected {
        return Ok(payload);
    }
    let reason = format!(
        "the server rejected the authentication: {}",
        String::from_utf8_lossy(&payload)
    );
    Err(io::Error::new(ErrorKind::PermissionDenied, reason))
}
