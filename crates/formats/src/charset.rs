//! The character set that `serialization.encoding` names.

use std::borrow::Cow;

use datafusion_hive_model::{Error, Result};
use encoding_rs::{Encoding, mem};

use crate::settings::Settings;

const KEY: &str = "serialization.encoding";

#[derive(Clone, Copy)]
pub(crate) enum Charset {
    Utf8,
    /// Java's ISO-8859-1. Browsers, and so `encoding_rs`, treat that name as windows-1252.
    Latin1,
    Other(&'static Encoding),
}

impl Charset {
    pub(crate) fn new(settings: &Settings) -> Result<Self> {
        let name = settings.get(KEY).unwrap_or("UTF-8");
        let plain = name.trim().to_lowercase().replace(['-', '_'], "");
        if matches!(plain.as_str(), "iso88591" | "88591" | "latin1" | "l1") {
            return Ok(Self::Latin1);
        }
        match Encoding::for_label(name.as_bytes()) {
            Some(encoding) if encoding == encoding_rs::UTF_8 => Ok(Self::Utf8),
            Some(encoding) if encoding.is_ascii_compatible() => Ok(Self::Other(encoding)),
            _ => Err(
                Error::unsupported(format!("{KEY} '{name}' is not supported")).with_help(
                    "lines are split as bytes, so the encoding must be ASCII-compatible",
                ),
            ),
        }
    }

    /// Converts to UTF-8. Bytes that are declared as UTF-8 are not validated.
    pub(crate) fn decode(self, bytes: &[u8]) -> Cow<'_, [u8]> {
        let text = match self {
            Self::Utf8 => return Cow::Borrowed(bytes),
            Self::Latin1 => mem::decode_latin1(bytes),
            Self::Other(encoding) => encoding.decode_without_bom_handling(bytes).0,
        };
        match text {
            Cow::Borrowed(text) => Cow::Borrowed(text.as_bytes()),
            Cow::Owned(text) => Cow::Owned(text.into_bytes()),
        }
    }

    /// Converts from UTF-8, or fails if the result would not read back.
    pub(crate) fn encode(self, bytes: &[u8]) -> Result<Cow<'_, [u8]>> {
        let text = || std::str::from_utf8(bytes).ok();
        let encoded = match self {
            Self::Utf8 => return Ok(Cow::Borrowed(bytes)),
            Self::Latin1 => text()
                .filter(|text| mem::is_str_latin1(text))
                .map(mem::encode_latin1_lossy),
            Self::Other(encoding) => text().map(|text| encoding.encode(text).0),
        };
        encoded
            .filter(|encoded| self.decode(encoded) == bytes)
            .ok_or_else(|| {
                Error::invalid(format!(
                    "a value has a character that {KEY} cannot represent"
                ))
            })
    }
}
