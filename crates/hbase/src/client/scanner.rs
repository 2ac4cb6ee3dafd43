//! One scanner on one region: it turns the server's replies into complete rows.
//!
//! A reply may end inside a row, or be a heartbeat with no cells. So the last row seen is always
//! buffered, until a cell of another row or the end of the scan proves it complete.

use std::time::Duration;

use datafusion_hive_model::Error;
use tokio::runtime::Handle;
use tokio::time::Instant;

use super::connection::Connection;
use super::proto::{RegionSpecifier, Scan, ScanRequest};
use super::retry::{Attempt, Failure};
use super::row::Row;

/// HBase's own default for `hbase.table.max.rowsize`.
const MAX_ROW_BYTES: usize = 1 << 30;
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

/// The position of a scan: a row key, and the bytes received of that row.
pub(super) type Position = (Vec<u8>, usize);

pub(super) struct Scanner {
    /// Taken only when the scanner ends.
    connection: Option<Connection>,
    /// The next call.
    request: ScanRequest,
    partial_row: Option<Row>,
    pub(super) position: Position,
    pub(super) is_done: bool,
}

impl Scanner {
    pub(super) fn new(connection: Connection, region: &[u8], scan: Scan) -> Self {
        Self {
            connection: Some(connection),
            request: ScanRequest {
                region: Some(RegionSpecifier {
                    kind: 1,
                    name: region.into(),
                }),
                scan: Some(scan),
                handles_partial_rows: true,
                handles_heartbeats: true,
                ..ScanRequest::default()
            },
            partial_row: None,
            position: Position::default(),
            is_done: false,
        }
    }

    /// Requests up to `row_count` rows, and returns those that are now complete, which may be none.
    /// After a failure the scanner must be dropped.
    pub(super) async fn fetch_rows(
        &mut self,
        row_count: u32,
        deadline: Instant,
    ) -> Attempt<Vec<Row>> {
        let Some(connection) = &mut self.connection else {
            return Ok(Vec::new());
        };
        self.request.rows = row_count;
        let (response, cells) = connection.scan(&self.request, deadline).await?;
        self.is_done = [response.more_results, response.more_in_region].contains(&Some(false));
        (self.request.region, self.request.scan) = (None, None);
        self.request.sequence = Some(self.request.sequence.map_or(0, |last| last + 1));
        self.request.scanner_id = self.request.scanner_id.or(response.scanner_id);

        let mut complete_rows = Vec::new();
        for cell in cells {
            match &mut self.partial_row {
                Some(row) if row.key == cell.row() => row.push(cell),
                partial_row => {
                    complete_rows.extend(partial_row.replace(Row::new(cell)).map(Row::finish))
                }
            }
        }
        if let Some(row) = &self.partial_row {
            if row.size > MAX_ROW_BYTES {
                let key = row.key.escape_ascii();
                let error = Error::unsupported(format!("row {key} is larger than 1 GiB"));
                return Err(Failure::Permanent(error));
            }
            self.advance((row.key.to_vec(), row.size));
        }
        if let Some(cursor) = response.cursor {
            self.advance((cursor.row, 0));
        }
        if self.is_done {
            complete_rows.extend(self.partial_row.take().map(Row::finish));
        }
        Ok(complete_rows)
    }

    fn advance(&mut self, position: Position) {
        if position > self.position {
            self.position = position;
        }
    }

    /// The connection of a scanner that is done, which the server has closed by itself.
    pub(super) fn into_connection(mut self) -> Option<Connection> {
        self.connection.take()
    }
}

impl Drop for Scanner {
    /// An open scanner pins files on the server until it expires, so try to close it.
    fn drop(&mut self) {
        if !self.is_done
            && self.request.scanner_id.is_some()
            && let Some(mut connection) = self.connection.take()
            && let Ok(runtime) = Handle::try_current()
        {
            let close = ScanRequest {
                scanner_id: self.request.scanner_id,
                close: true,
                ..ScanRequest::default()
            };
            runtime.spawn(async move {
                _ = connection
                    .scan(&close, Instant::now() + CLOSE_TIMEOUT)
                    .await;
            });
        }
    }
}
