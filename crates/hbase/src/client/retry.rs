//! Decides whether and when a failed attempt is repeated.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use datafusion_hive_model::{Error, Result};
use tokio::time::{Instant, sleep};

const RETRY_DELAYS: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(20))
    .with_max_delay(Duration::from_secs(1))
    .without_max_times();

pub(super) enum Failure {
    /// A retry may succeed, as when a region is moving between servers.
    Transient(Error),
    Permanent(Error),
}

pub(super) type Attempt<T> = Result<T, Failure>;

/// The deadline of one step, and the delays between its attempts.
pub(super) struct RetryPolicy {
    pub(super) deadline: Instant,
    timeout: Duration,
    delays: ExponentialBackoff,
}

impl RetryPolicy {
    pub(super) fn new(timeout: Duration) -> Self {
        Self {
            deadline: Instant::now() + timeout,
            timeout,
            delays: RETRY_DELAYS.build(),
        }
    }

    /// Sleeps until the next attempt, or returns the error if no attempt remains.
    pub(super) async fn wait_before_retry(&mut self, failure: Failure) -> Result<()> {
        let error = match failure {
            Failure::Transient(error) => error,
            Failure::Permanent(error) => return Err(error),
        };
        let delay = self.delays.next().unwrap_or_default();
        // An attempt with no time left would hide this error behind a timeout.
        if Instant::now() + delay + self.timeout / 10 >= self.deadline {
            let seconds = self.timeout.as_secs();
            return Err(error.context(format_args!("no progress within {seconds} s")));
        }
        sleep(delay).await;
        Ok(())
    }
}
