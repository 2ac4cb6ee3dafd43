//! Conversions between UTC and the local time of a zone.

use arrow::datatypes::DataType::Utf8View;
use datafusion_common::{Result, exec_datafusion_err};
use datafusion_expr::ScalarUDF;

use super::MICROS_PER_SECOND;
use crate::common::time_zone::Zone;
use crate::definition::{Definition, define};
use crate::hive::cast::text::SECONDS_PER_DAY;
use crate::hive::types::TIMESTAMP;
use crate::pattern_cache::PatternCache;

static ZONES: PatternCache<Zone> = PatternCache::new(parse_zone);

/// The abbreviations of `ZoneId.SHORT_IDS` that are not in the IANA database.
const ABBREVIATIONS: &str = "ACT=Australia/Darwin AET=Australia/Sydney AGT=America/Argentina/Buenos_Aires ART=Africa/Cairo \
    AST=America/Anchorage BET=America/Sao_Paulo BST=Asia/Dhaka CAT=Africa/Harare CNT=America/St_Johns CST=America/Chicago \
    CTT=Asia/Shanghai EAT=Africa/Addis_Ababa ECT=Europe/Paris IET=America/Indiana/Indianapolis IST=Asia/Kolkata JST=Asia/Tokyo \
    MIT=Pacific/Apia NET=Asia/Yerevan NST=Pacific/Auckland PLT=Asia/Karachi PNT=America/Phoenix PRT=America/Puerto_Rico \
    PST=America/Los_Angeles SST=Pacific/Guadalcanal VST=Asia/Ho_Chi_Minh";

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    vec![
        create_shift(
            define(
                "from_utc_timestamp(timestamp, zone)",
                "Converts a time in UTC to the local time of zone.",
            ),
            Zone::get_offset,
        ),
        create_shift(
            define(
                "to_utc_timestamp(timestamp, zone)",
                "Converts a local time of zone to UTC.",
            ),
            |zone, local| -find_local_offset(zone, local),
        ),
    ]
}

/// Hive takes an unknown zone for UTC, which would hide a typing error.
fn parse_zone(name: &str) -> Result<Zone> {
    let region = ABBREVIATIONS
        .split(' ')
        .find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='));
    Zone::parse(region.unwrap_or(name))
        .ok_or_else(|| exec_datafusion_err!("'{name:.200}' is not a time zone"))
}

/// As in `java.time`, a local time that is repeated or skipped takes the offset from before the transition.
fn find_local_offset(zone: Zone, local_seconds: i64) -> i64 {
    let [before, after] = [-SECONDS_PER_DAY, SECONDS_PER_DAY]
        .map(|distance| zone.get_offset(local_seconds + distance));
    let is_valid = |offset| zone.get_offset(local_seconds - offset) == offset;
    if before != after && !is_valid(before) && is_valid(after) {
        after
    } else {
        before
    }
}

/// `get_shift` gives the seconds to add to a time, which is in seconds too.
fn create_shift(definition: Definition, get_shift: fn(Zone, i64) -> i64) -> ScalarUDF {
    definition.with_converted_rows([TIMESTAMP, Utf8View], TIMESTAMP, move |call| {
        let mut zones = ZONES.acquire_patterns();
        call.map_rows(|(micros, zone): (i64, _)| {
            let shift = get_shift(*zones.compile(zone)?, micros.div_euclid(MICROS_PER_SECOND));
            Ok(micros.checked_add(shift * MICROS_PER_SECOND))
        })
    })
}
