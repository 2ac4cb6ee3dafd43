//! Creates errors that `hive_error` can find inside DataFusion's.

use datafusion_common::{DataFusionError, Result};
use datafusion_hive_model::Error;

/// Rejects a statement that is wrong.
pub(crate) fn invalid<T>(message: impl Into<String>) -> Result<T> {
    Err(DataFusionError::External(Box::new(Error::invalid(message))))
}

/// Rejects a statement that another engine would run.
pub(crate) fn unsupported<T>(message: impl Into<String>) -> Result<T> {
    Err(DataFusionError::External(Box::new(Error::unsupported(
        message,
    ))))
}

/// Rejects the first of the named `clauses` that is present.
pub(crate) fn reject_clauses<'a>(clauses: impl IntoIterator<Item = (bool, &'a str)>) -> Result<()> {
    match clauses.into_iter().find(|(is_present, _)| *is_present) {
        Some((_, name)) => unsupported(format!("{name} is not supported")),
        None => Ok(()),
    }
}
