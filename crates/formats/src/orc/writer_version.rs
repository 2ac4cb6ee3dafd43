//! Identifies the writer of a file, which determines its calendar and the statistics that are
//! reliable.

use super::proto::{CalendarKind, Footer, Kind, PostScript};

const JAVA: u32 = 0;
const CPP: u32 = 1;
const PRESTO: u32 = 2;
const TRINO: u32 = 4;
/// The id of a writer that the ORC project has not registered.
pub(super) const UNREGISTERED: u32 = i32::MAX as u32;
/// The name of this library in the footers that it writes.
pub(super) const SOFTWARE: &str = "datafusion-hive";

/// Maximums are merged properly and strings are compared as UTF-8.
const HIVE_8732: u32 = 1;
/// Decimals get a correct PRESENT stream.
const HIVE_13083: u32 = 4;
/// Timestamp bounds no longer depend on the writer's zone. Writers other than Java's start here.
pub(super) const ORC_135: u32 = 6;

#[derive(Clone, Copy)]
pub(super) struct WriterVersion {
    writer_id: u32,
    version: u32,
    /// Dates before 1582-10-15 are Julian.
    pub(super) uses_hybrid_calendar: bool,
    /// Every stripe is known to be in UTC.
    pub(super) is_utc: bool,
    /// Bloom filters use the standard hashes.
    pub(super) has_reliable_bloom_filters: bool,
}

impl WriterVersion {
    pub(super) fn new(postscript: &PostScript, footer: &Footer) -> Self {
        let (writer, software) = (footer.writer(), footer.software_version());
        // The C++ library hashed integers in its own way until 1.6.12 and 1.7.1.
        let release = software
            .split(['.', '-'])
            .map_while(|part| part.parse().ok());
        let release: Vec<u32> = release.collect();
        let fixed = release[..] >= [1, 6, 12][..] && release != [1, 7, 0];
        Self {
            writer_id: writer,
            version: postscript.writer_version(),
            uses_hybrid_calendar: match footer.calendar() {
                CalendarKind::UnknownCalendar => writer == JAVA,
                stated => stated == CalendarKind::JulianGregorian,
            },
            is_utc: writer == TRINO || software.starts_with(SOFTWARE),
            has_reliable_bloom_filters: writer != CPP || fixed,
        }
    }

    /// Whether the minimum and maximum of this kind of column can be relied on.
    pub(super) fn has_reliable_bounds(self, kind: Kind) -> bool {
        match kind {
            Kind::Boolean | Kind::Byte | Kind::Short | Kind::Int | Kind::Long => true,
            Kind::Float | Kind::Double | Kind::String | Kind::Varchar | Kind::Date => {
                self.version >= HIVE_8732
            }
            // ORC-517: Java's 1.5.0 to 1.5.5, which write version 6, get decimal bounds wrong.
            Kind::Decimal => {
                self.version >= HIVE_13083 && (self.writer_id, self.version) != (JAVA, ORC_135)
            }
            Kind::Timestamp | Kind::TimestampInstant => self.version >= ORC_135,
            // Some writers pad a `char` and some do not.
            _ => false,
        }
    }

    /// Whether this is Presto's writer or Trino's, which is derived from it.
    pub(super) fn is_trino(self) -> bool {
        matches!(self.writer_id, PRESTO | TRINO)
    }
}
