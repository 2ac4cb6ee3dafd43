//! Parquet files. The `parquet` crate handles footers, page headers and the less common columns.

mod footer;
mod footer_fields;
mod int96;
mod layout;
mod read;
mod retype;
mod statistics;
mod write;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use datafusion_hive_model::{Error, Field, Result};
use parquet::errors::ParquetError;

pub use self::footer::read_parquet_footer;
pub use self::layout::ParquetReadSchema;
use self::read::ParquetReader;
pub use self::read::{
    ParquetBatches, ParquetBytes, ParquetColumn, ParquetFilter, ParquetScan, RowGroupSelection,
};
use self::write::{ParquetWriter, PhysicalTypes};
use crate::format::FileFormat;
use crate::iceberg_types::is_iceberg;
use crate::settings::Settings;
use crate::{FileReader, FileWriter, Input, Sink, WriteOptions};

pub(crate) struct Parquet {
    /// The codec that the table names, which is validated only when a file is written.
    codec: Option<String>,
    int64_timestamps: bool,
}

impl Parquet {
    pub(crate) fn new(settings: &Settings) -> Self {
        let keys = [
            "parquet.compression",
            "write.parquet.compression-codec",
            "write.compression",
        ];
        let codec = keys.into_iter().find_map(|key| settings.get(key));
        Self {
            codec: codec.map(str::to_uppercase),
            int64_timestamps: settings.get_bool("hive.parquet.write.int64.timestamp"),
        }
    }
}

impl FileFormat for Parquet {
    fn open(
        &self,
        _file_name: &str,
        input: Arc<dyn Input>,
        declared: &[Field],
    ) -> Result<Box<dyn FileReader>> {
        Ok(Box::new(ParquetReader::open(input, declared)?))
    }

    fn create(
        &self,
        fields: &[Field],
        options: &WriteOptions,
        sink: Sink,
    ) -> Result<Box<dyn FileWriter>> {
        let codec = write::select_codec(options.compression, self.codec.as_deref())?;
        let is_hive_table = !is_iceberg(fields);
        let physical_types = PhysicalTypes {
            int96_timestamps: is_hive_table && !self.int64_timestamps,
            binary_decimals: is_hive_table,
        };
        Ok(Box::new(ParquetWriter::create(
            fields,
            codec,
            physical_types,
            sink,
        )?))
    }

    fn extension(&self, _options: &WriteOptions) -> &'static str {
        ".parquet"
    }
}

/// Runs code of the `parquet` crate, which panics on some kinds of corruption.
fn catch_decoder_panic<T>(decode: impl FnOnce() -> Result<T, ParquetError>) -> Result<T> {
    let outcome = catch_unwind(AssertUnwindSafe(decode));
    let inconsistent =
        || ParquetError::General("the levels, lengths or schema are inconsistent".into());
    outcome
        .unwrap_or_else(|_| Err(inconsistent()))
        .map_err(create_corrupt_error)
}

fn create_corrupt_error(error: ParquetError) -> Error {
    match error {
        ParquetError::External(cause) if cause.is::<Error>() => Error::from_source(cause),
        // A page header is read from an `InputStream`.
        ParquetError::External(cause)
            if let Some(read_error) = cause.downcast_ref::<std::io::Error>()
                && read_error.get_ref().is_some_and(|it| it.is::<Error>()) =>
        {
            Error::from_source(cause)
        }
        ParquetError::NYI(_) => {
            Error::unsupported("a Parquet feature is not supported").with_source(error)
        }
        _ => Error::corrupt("cannot decode Parquet data").with_source(error),
    }
}
