//! Reads the rows of a split exactly once, whatever happens to its region.
//!
//! The only state that matters is the list of unread key ranges, which shrinks as complete rows
//! are returned. Every failure is handled the same way: drop the scanner with its partial row, look
//! up the region of the first unread key, and open a new scanner there.

use std::collections::VecDeque;
use std::sync::Arc;

use datafusion_hive_model::{Error, Result};
use tokio::time::Instant;

use super::connection::Connection;
use super::regions::{Region, find_region, read_regions};
use super::retry::{Attempt, Failure, RetryPolicy};
use super::scanner::{Position, Scanner};
use super::{Cluster, Query, Row, Split};
use crate::key_range::KeyRange;

pub(crate) struct SplitReader {
    cluster: Arc<Cluster>,
    table: String,
    query: Query,
    /// While there is a scanner, it reads the first of these.
    unread: VecDeque<KeyRange>,
    remaining_rows: usize,
    /// The regions as last seen.
    regions: Vec<Region>,
    scanner: Option<Scanner>,
    /// The connection of the last scanner, for the next.
    idle_connection: Option<Connection>,
    /// The highest position that any scanner reached. Only exceeding it counts as progress.
    max_position: Position,
}

impl SplitReader {
    pub(crate) fn new(
        cluster: Arc<Cluster>,
        table: String,
        query: Query,
        split: Split,
        limit: Option<usize>,
    ) -> Self {
        Self {
            cluster,
            table,
            query,
            unread: split.ranges.into(),
            remaining_rows: limit.unwrap_or(usize::MAX),
            regions: vec![split.region],
            scanner: None,
            idle_connection: None,
            max_position: Position::default(),
        }
    }

    /// At least one more row, or `None` at the end.
    pub(crate) async fn read_next_rows(&mut self) -> Result<Option<Vec<Row>>> {
        let mut retry_policy = RetryPolicy::new(self.cluster.timeout);
        while self.remaining_rows > 0
            && let Some(range) = self.unread.front().cloned()
        {
            match self.fetch_step(range, retry_policy.deadline).await {
                Ok(Step::Rows(rows)) => return Ok(Some(rows)),
                Ok(Step::Advanced) => retry_policy = RetryPolicy::new(self.cluster.timeout),
                Ok(Step::Stalled(error)) => {
                    retry_policy
                        .wait_before_retry(Failure::Transient(error))
                        .await?
                }
                Err(failure) => {
                    self.regions.clear();
                    retry_policy.wait_before_retry(failure).await?;
                }
            }
        }
        Ok(None)
    }

    /// Makes one call for `range`, the first unread one. A failure leaves no scanner.
    async fn fetch_step(&mut self, range: KeyRange, deadline: Instant) -> Attempt<Step> {
        let (mut scanner, range) = match self.scanner.take() {
            Some(scanner) => (scanner, range),
            None => self.open_scanner(range, deadline).await?,
        };
        // One more than is needed, since the scanner buffers the last row.
        let requested_rows =
            u32::try_from(self.remaining_rows.saturating_add(1)).unwrap_or(u32::MAX);
        let requested_rows = requested_rows.min(self.query.rows_per_call());
        let mut rows = scanner.fetch_rows(requested_rows, deadline).await?;
        check_order(&rows, &range)?;

        self.unread.pop_front();
        let rest = match rows.last() {
            _ if scanner.is_done => None,
            Some(last) => range.after(&last.key),
            None => Some(range),
        };
        let advanced = rest.is_none() || scanner.position > self.max_position;
        if scanner.position > self.max_position {
            self.max_position.clone_from(&scanner.position);
        }
        rows.truncate(self.remaining_rows);
        self.remaining_rows -= rows.len();
        match rest {
            Some(rest) if self.remaining_rows > 0 => {
                self.unread.push_front(rest);
                self.scanner = Some(scanner);
            }
            _ if scanner.is_done => self.idle_connection = scanner.into_connection(),
            _ => {}
        }
        Ok(if !rows.is_empty() {
            Step::Rows(rows)
        } else if advanced {
            Step::Advanced
        } else {
            Step::Stalled(self.create_stall_error())
        })
    }

    /// A scanner for as much of `range` as lies in one region, which becomes the first unread range.
    async fn open_scanner(
        &mut self,
        range: KeyRange,
        deadline: Instant,
    ) -> Attempt<(Scanner, KeyRange)> {
        if find_region(&self.regions, &range.start).is_err() {
            self.regions = read_regions(&self.cluster, &self.table, deadline).await?;
        }
        let region = find_region(&self.regions, &range.start)?;
        let server = region.server.as_ref().ok_or_else(|| {
            let name = region.name.escape_ascii();
            Failure::Transient(Error::unavailable(format!("region {name} has no server")))
        })?;
        let connection = match self
            .idle_connection
            .take()
            .filter(|idle| idle.address == *server)
        {
            Some(connection) => connection,
            None => Connection::open(&self.cluster, server, deadline).await?,
        };
        let (inside, beyond) = range.split_at(region.keys.end.as_deref());
        self.unread.pop_front();
        for part in beyond.into_iter().chain([inside.clone()]) {
            self.unread.push_front(part);
        }
        let scanner = Scanner::new(connection, &region.name, self.query.to_scan(&inside));
        Ok((scanner, inside))
    }

    fn create_stall_error(&self) -> Error {
        let key = self.unread.front().map_or(&[][..], |range| &range.start);
        let region = find_region(&self.regions, key).ok();
        let server = region.and_then(|region| region.server.as_ref());
        let server = server.map(ToString::to_string).unwrap_or_default();
        Error::unavailable(format!(
            "region server {server} responds, but the scan makes no progress"
        ))
        .with_help("the server may be overloaded; hbase.timeout_seconds sets the timeout")
    }
}

enum Step {
    Rows(Vec<Row>),
    /// No row is complete yet, but the scan position advanced.
    Advanced,
    /// The scanner responded, but its position did not advance.
    Stalled(Error),
}

/// Resuming after the last row is sound only if rows ascend within their range.
fn check_order(rows: &[Row], range: &KeyRange) -> Attempt<()> {
    let mut ends = rows.first().into_iter().chain(rows.last());
    if rows.is_sorted_by(|a, b| a.key < b.key) && ends.all(|row| range.contains(&row.key)) {
        return Ok(());
    }
    Err(Failure::Permanent(Error::corrupt(
        "a region server sent rows out of order",
    )))
}
