//! Turns the `iceberg` crate's errors into this workspace's errors.

use datafusion_hive_model::Error;

/// Converts the error for a definition or change that the `iceberg` crate rejected.
#[expect(clippy::needless_pass_by_value, reason = "made for `map_err`")]
pub(crate) fn to_invalid_error(error: iceberg::Error) -> Error {
    Error::invalid(error.message())
}

/// Creates the error for stored metadata that cannot be decoded.
pub(crate) fn to_corrupt_error(
    cause: impl Into<Box<dyn std::error::Error + Send + Sync>>,
) -> Error {
    Error::corrupt("the content is not valid Iceberg metadata").with_source(cause)
}
