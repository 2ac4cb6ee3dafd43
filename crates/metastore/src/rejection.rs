//! Distinguishes a request that a metastore rejected from one that may still take effect.

use std::fmt;

use datafusion_hive_model::Error;

/// The source of an error for a request that the server has finished processing, or never received.
#[derive(Debug)]
pub struct Rejection(pub String);

impl fmt::Display for Rejection {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Rejection {}

impl Rejection {
    /// Whether the request that failed with `error` can no longer change the metastore.
    pub fn is_source_of(error: &Error) -> bool {
        std::error::Error::source(error)
            .is_some_and(|source| source.is::<Self>() || source.is::<rusqlite::Error>())
    }
}
