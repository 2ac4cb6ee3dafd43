//! The timestamp formats that `timestamp.formats` adds to the default format.

use datafusion_hive_model::{DatePattern, Error, Result};

use super::{Instant, parse};
use crate::settings::Settings;

const KEY: &str = "timestamp.formats";

#[derive(Clone)]
enum TimestampFormat {
    /// Milliseconds since 1970.
    Millis,
    Pattern(DatePattern),
}

#[derive(Clone)]
pub(crate) struct TimestampFormats(Vec<TimestampFormat>);

impl TimestampFormats {
    /// Commas separate the patterns, and `\,` is a comma within one.
    pub(crate) fn new(settings: &Settings) -> Result<Self> {
        let list = settings.get(KEY).unwrap_or("").replace(r"\,", "\0");
        let patterns = list.split(',').map(str::trim).filter(|p| !p.is_empty());
        let formats = patterns.map(|pattern| match pattern {
            _ if pattern.eq_ignore_ascii_case("millis") => Ok(TimestampFormat::Millis),
            _ => pattern
                .replace('\0', ",")
                .parse()
                .map(TimestampFormat::Pattern),
        });
        let formats = formats.collect::<Result<_>>();
        formats.map(Self).map_err(|error| error.context(KEY))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Fails if a pattern would parse `text`, a timestamp in the default format, as a different
    /// time.
    pub(crate) fn check_round_trip(&self, text: &[u8]) -> Result<()> {
        match self.parse(text) {
            Some(read) if Some(read) != parse::parse_timestamp(text) => {
                Err(Error::invalid(format!(
                    "{KEY} would read '{}' as a different timestamp",
                    text.escape_ascii()
                )))
            }
            _ => Ok(()),
        }
    }

    /// Parses `text` with the first matching pattern. Callers fall back to the default format.
    pub(crate) fn parse(&self, text: &[u8]) -> Option<Instant> {
        self.0.iter().find_map(|format| match format {
            TimestampFormat::Millis => parse::parse_integer(text).map(|millis| Instant {
                seconds: millis.div_euclid(1000),
                nanos: millis.rem_euclid(1000) as u32 * 1_000_000,
            }),
            TimestampFormat::Pattern(pattern) => {
                Some(pattern.parse(std::str::from_utf8(text).ok()?)?.into())
            }
        })
    }
}
