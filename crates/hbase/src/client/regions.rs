//! Reads a table's regions from `hbase:meta`, and splits key ranges at region boundaries.

use datafusion_hive_model::{Error, Result};
use prost::Message;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::connection::Connection;
use super::proto::{RegionInfo, TableState};
use super::retry::{Attempt, Failure, RetryPolicy};
use super::scanner::Scanner;
use super::{Address, Cluster, Query, Row, zookeeper};
use crate::key_range::KeyRange;

const META_REGION: &[u8] = b"hbase:meta,,1";

/// The requested keys of one region. It stays valid when the region moves, splits or merges, and
/// can be serialized for another process to scan.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Split {
    pub(super) region: Region,
    /// Ascending and disjoint.
    pub(super) ranges: Vec<KeyRange>,
}

/// A region's name determines its key range permanently. Only its server changes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Region {
    pub(super) name: Vec<u8>,
    pub(super) keys: KeyRange,
    pub(super) server: Option<Address>,
}

pub(crate) async fn list_splits(
    cluster: &Cluster,
    table: &str,
    ranges: &[KeyRange],
) -> Result<Vec<Split>> {
    let mut retry_policy = RetryPolicy::new(cluster.timeout);
    loop {
        let regions = read_regions(cluster, table, retry_policy.deadline).await;
        match regions.and_then(|regions| split_ranges(&regions, ranges)) {
            Ok(splits) => return Ok(splits),
            Err(failure) => retry_policy.wait_before_retry(failure).await?,
        }
    }
}

fn split_ranges(regions: &[Region], ranges: &[KeyRange]) -> Attempt<Vec<Split>> {
    let mut splits: Vec<Split> = Vec::new();
    for range in ranges {
        let mut rest = Some(range.clone());
        while let Some(range) = rest {
            let region = find_region(regions, &range.start)?;
            let inside;
            (inside, rest) = range.split_at(region.keys.end.as_deref());
            match splits.last_mut() {
                Some(split) if split.region.name == region.name => split.ranges.push(inside),
                _ => splits.push(Split {
                    region: region.clone(),
                    ranges: vec![inside],
                }),
            }
        }
    }
    Ok(splits)
}

/// The region that holds `key`. A gap is a failure, since its rows would be skipped.
pub(super) fn find_region<'a>(regions: &'a [Region], key: &[u8]) -> Attempt<&'a Region> {
    let before = &regions[..regions.partition_point(|region| *region.keys.start <= *key)];
    let region = before.last().filter(|region| region.keys.contains(key));
    region.ok_or_else(|| {
        let message = format!("hbase:meta has no region for key '{}'", key.escape_ascii());
        Failure::Transient(
            Error::unavailable(message).with_help("check the table with HBase's hbck"),
        )
    })
}

/// The regions that are in use, by first key and then by age.
pub(super) async fn read_regions(
    cluster: &Cluster,
    table: &str,
    deadline: Instant,
) -> Attempt<Vec<Region>> {
    let server = zookeeper::find_meta_server(cluster, deadline).await?;
    let connection = Connection::open(cluster, &server, deadline).await?;
    // The state is in row `table` and the regions in `table,start,id`. Rows sort by the part before
    // the comma first, and a space is below every character of a name.
    let rows = KeyRange {
        start: table.into(),
        end: Some(format!("{table} ,,").into()),
    };
    let mut query = Query::default();
    query.cache_blocks = true;
    let mut scanner = Scanner::new(connection, META_REGION, query.to_scan(&rows));
    let (mut regions, mut exists) = (Vec::new(), false);
    while !scanner.is_done {
        for row in scanner.fetch_rows(query.rows_per_call(), deadline).await? {
            exists = true;
            check_enabled(&row)?;
            regions.extend(parse_region(&row)?);
        }
    }
    if !exists {
        return Err(Failure::Permanent(
            Error::not_found("HBase has no such table").with_help(
                "create it in HBase, or set hbase.table.name; the name is case-sensitive",
            ),
        ));
    }
    regions.sort_by(|a, b| a.keys.start.cmp(&b.keys.start));
    Ok(regions)
}

fn check_enabled(row: &Row) -> Attempt<()> {
    match row.get_value("table", "state").map(TableState::decode) {
        Some(Ok(TableState { state: 1 | 2 })) => Err(Failure::Permanent(
            Error::unavailable("the table is disabled").with_help("enable it in the HBase shell"),
        )),
        _ => Ok(()),
    }
}

fn parse_region(row: &Row) -> Attempt<Option<Region>> {
    let Some(info) = row.get_value("info", "regioninfo") else {
        return Ok(None);
    };
    let Some(Ok(info)) = info.strip_prefix(b"PBUF").map(RegionInfo::decode) else {
        return Err(Failure::Permanent(Error::corrupt(format!(
            "row {} of hbase:meta does not describe a region",
            row.key.escape_ascii()
        ))));
    };
    let server = row.get_value("info", "server");
    let server = server.and_then(|text| Address::parse(str::from_utf8(text).ok()?, 0));
    // The parent of a split stays listed until its files are gone.
    Ok((!info.offline && !info.split).then(|| Region {
        name: row.key.to_vec(),
        keys: KeyRange {
            start: info.start,
            end: Some(info.end).filter(|end| !end.is_empty()),
        },
        server,
    }))
}
