//! The calendar and time zone in which a file was written.
//!
//! A reader derives them from the file's metadata and records them on each top-level column of its
//! schema, for everything inside that column. The conversion then rebases the values.

use arrow_schema::Field;

use crate::calendar::WriterTimeZone;

const JULIAN_DATES: &str = "hive:julian_dates";
const JULIAN_TIMESTAMPS: &str = "hive:julian_timestamps";
const ZONE: &str = "hive:writer_zone";
const LEGACY_ZONE_RULES: &str = "hive:legacy_zone_rules";
const INTEGER_TIMESTAMPS: &str = "hive:integer_timestamps";
const RAW_INT96: &str = "hive:raw_int96";

/// How stored dates and timestamps differ from the values that the writer received.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct DateTimeRebaseSpec {
    /// Dates before 1582-10-15 are Julian.
    pub(crate) julian_dates: bool,
    /// Timestamps before 1582-10-15 are Julian.
    pub(crate) julian_timestamps: bool,
    /// Timestamps were converted to UTC from the zone with this Java id.
    pub(crate) zone: Option<String>,
    /// The conversion to UTC was made by `java.util.TimeZone` and not by `java.time`.
    pub(crate) legacy_zone_rules: bool,
    /// Binary values of 12 bytes are Parquet's INT96 timestamps.
    pub(crate) raw_int96: bool,
}

impl DateTimeRebaseSpec {
    /// Reads the writer metadata that Hive 3 and later record in Parquet and Avro files. The two
    /// formats differ in the key that names the calendar.
    pub(crate) fn from_hive_metadata<'a>(
        metadata: impl Fn(&str) -> Option<&'a str>,
        proleptic_key: &str,
    ) -> Self {
        let julian = metadata(proleptic_key) == Some("false");
        let zone = metadata("writer.time.zone");
        let zone = zone
            .filter(|id| !WriterTimeZone::parse(id).is_ok_and(|zone| zone == WriterTimeZone::UTC));
        Self {
            julian_dates: julian,
            julian_timestamps: julian,
            zone: zone.map(str::to_owned),
            legacy_zone_rules: zone.is_some()
                && metadata("writer.zone.conversion.legacy") == Some("true"),
            raw_int96: false,
        }
    }

    /// Reads the specification that [`Self::annotate_field`] recorded on `field`.
    pub(crate) fn from_field(field: &Field) -> Self {
        let has = |key| field.metadata().contains_key(key);
        Self {
            julian_dates: has(JULIAN_DATES),
            julian_timestamps: has(JULIAN_TIMESTAMPS),
            zone: field.metadata().get(ZONE).cloned(),
            legacy_zone_rules: has(LEGACY_ZONE_RULES),
            raw_int96: has(RAW_INT96),
        }
    }

    /// Records this specification in the metadata of `field`.
    pub(crate) fn annotate_field(&self, mut field: Field) -> Field {
        let flag = |set: bool| set.then_some("true");
        let entries = [
            (JULIAN_DATES, flag(self.julian_dates)),
            (JULIAN_TIMESTAMPS, flag(self.julian_timestamps)),
            (ZONE, self.zone.as_deref()),
            (LEGACY_ZONE_RULES, flag(self.legacy_zone_rules)),
            (RAW_INT96, flag(self.raw_int96)),
        ];
        let entries = entries
            .into_iter()
            .filter_map(|(key, value)| Some((key.to_owned(), value?.to_owned())));
        field.metadata_mut().extend(entries);
        field
    }
}

/// Whether Spark wrote a file with Julian days: always before version `since`, and from then on
/// when its metadata has `legacy_key`.
pub(crate) fn is_legacy_spark<'a>(
    metadata: impl Fn(&str) -> Option<&'a str>,
    since: &str,
    legacy_key: &str,
) -> bool {
    // Spark compares its versions as text too.
    let version = metadata("org.apache.spark.version");
    version.is_some_and(|version| version < since) || metadata(legacy_key).is_some()
}

/// Records that the timestamps in `field` are stored as integers, which a `bigint` may read.
pub(crate) fn mark_integer_timestamps(mut field: Field) -> Field {
    (field.metadata_mut()).insert(INTEGER_TIMESTAMPS.into(), "true".into());
    field
}

pub(super) fn has_integer_timestamps(field: &Field) -> bool {
    field.metadata().contains_key(INTEGER_TIMESTAMPS)
}
