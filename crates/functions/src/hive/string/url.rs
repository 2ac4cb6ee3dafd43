//! `parse_url`, which splits a URL as `java.net.URL` does: it neither validates nor normalizes the path.

use arrow::datatypes::DataType::Utf8View;
use datafusion_expr::ScalarUDF;

use crate::common::text::split_text;
use crate::common::uri::split_at_byte;
use crate::definition::define;

/// The protocols for which Java has a handler.
const PROTOCOLS: [&str; 6] = ["http", "https", "ftp", "file", "jar", "mailto"];

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    vec![
        define("parse_url(url, part [, key])", "Returns the HOST, PATH, QUERY, REF, PROTOCOL, FILE, AUTHORITY or USERINFO of url, or the value of key in its QUERY.")
            .with_converted_rows([Utf8View], Utf8View, |call| call.map_rows(|(url, part, key)| Ok(extract_part(url, part, key)))),
        define("$url_part(url, part)", "Implements parse_url_tuple, where part may be `QUERY:key`.").with_converted_rows([Utf8View], Utf8View, |call| {
            call.map_rows(|(url, part): (&str, &str)| {
                Ok(match part.split_once(':') {
                    Some((part, key)) => extract_part(url, part, Some(key)),
                    None => extract_part(url, part, None),
                })
            })
        }),
    ]
}

fn extract_part<'a>(url: &'a str, part: &str, key: Option<&str>) -> Option<&'a str> {
    let (scheme, rest) = split_at_byte(url.trim_ascii(), b':');
    let protocol = PROTOCOLS
        .into_iter()
        .find(|protocol| protocol.eq_ignore_ascii_case(scheme))?;
    let (rest, fragment) = split_at_byte(rest?, b'#');
    let (authority, file) = match rest.strip_prefix("//") {
        Some(rest) => {
            let end = memchr::memchr2(b'/', b'?', rest.as_bytes());
            let (authority, file) = rest.split_at(end.unwrap_or(rest.len()));
            (Some(authority), file)
        }
        None => (None, rest),
    };
    let (user, server) = match split_at_byte(authority.unwrap_or_default(), b'@') {
        (_, Some(server)) if server.contains('@') => (None, ""),
        (user, Some(server)) => (Some(user), server),
        (server, None) => (None, server),
    };
    let host_length = if server.starts_with('[') {
        server.find(']')? + 1
    } else {
        split_at_byte(server, b':').0.len()
    };
    let (host, port) = server.split_at(host_length);
    if !matches!(port, "" | ":") {
        port.strip_prefix(':')?
            .parse::<i32>()
            .ok()
            .filter(|port| *port >= -1)?;
    }
    let (path, query) = split_at_byte(file, b'?');
    match (part, key) {
        ("QUERY", Some(key)) => split_text(query?, "&", usize::MAX)
            .find_map(|pair| pair.strip_prefix(key)?.strip_prefix('=')),
        (_, Some(_)) => None,
        ("HOST", _) => Some(host),
        ("PATH", _) => Some(path),
        ("QUERY", _) => query,
        ("REF", _) => fragment,
        ("PROTOCOL", _) => Some(protocol),
        ("FILE", _) => Some(file),
        ("AUTHORITY", _) => authority,
        ("USERINFO", _) => user,
        _ => None,
    }
}
