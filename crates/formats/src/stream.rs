//! Adapts this crate's inputs and errors to and from those of `std::io`.

use std::io::{self, Read};
use std::sync::Arc;

use datafusion_hive_model::Error;

use crate::Input;

/// Reads an [`Input`] from `position` to its end.
pub(crate) struct InputStream {
    pub(crate) input: Arc<dyn Input>,
    pub(crate) position: u64,
}

impl Read for InputStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let remaining = self.input.size().saturating_sub(self.position);
        let length = remaining.min(buffer.len() as u64) as usize;
        if length > 0 {
            self.input
                .read_at(self.position, &mut buffer[..length])
                .map_err(io::Error::other)?;
        }
        self.position += length as u64;
        Ok(length)
    }
}

/// Unwraps a storage error. Any other `error` comes from a codec and is reported as corruption.
pub(crate) fn convert_read_error(error: io::Error) -> Error {
    error.downcast().unwrap_or_else(|error| {
        Error::corrupt("the compressed data is truncated or corrupt").with_source(error)
    })
}

/// The error for a sink that failed.
pub(crate) fn convert_write_error(error: io::Error) -> Error {
    error
        .downcast()
        .unwrap_or_else(|error| Error::unavailable("cannot write the file").with_source(error))
}
