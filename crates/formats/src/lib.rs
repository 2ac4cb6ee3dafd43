//! Hive's file formats, read into Arrow and written from it.
//!
//! Everything here is synchronous and knows nothing of DataFusion, object stores or the network:
//! bytes come from an [`Input`] and go to a [`std::io::Write`].

mod avro;
mod batches;
mod builder;
mod byte_set;
mod calendar;
mod cells;
mod charset;
mod codec;
mod column;
mod csv;
mod format;
mod hadoop;
mod iceberg_types;
mod input;
mod ion;
mod json;
mod lazy;
mod lazy_binary;
mod leaves;
mod line_serde;
mod loss;
mod mapping;
mod multiline;
mod orc;
mod parquet;
mod rcfile;
mod read;
mod regex;
mod rewrite_check;
mod scalar;
mod scatter;
mod sequence;
mod settings;
mod stream;
mod take;
mod text;
mod write;

pub use avro::avro_columns;
pub use format::Format;
pub use iceberg_types::{convert_to_fixed, format_uuids, parse_uuids};
pub use input::{Input, PlannedRead, check_range};
pub use lazy::{CellDecoder, CellEncoding};
pub use leaves::{LeafConverter, convert_leaves, create_type_mismatch_error};
pub use loss::{Loss, LossCounter, RowPosition};
pub use mapping::{
    ColumnMapping, ColumnMappingMode, Conversion, MappedColumn, get_field_id, read_mapped_columns,
};
pub use orc::{AcidDeletes, AcidFile, AcidRowId};
pub use parquet::{
    ParquetBatches, ParquetBytes, ParquetColumn, ParquetFilter, ParquetReadSchema, ParquetScan,
    RowGroupSelection, read_parquet_footer,
};
pub use read::{Batches, ColumnStatistics, FileReader, FileStatistics, ReadOptions, RowFilter};
pub use write::{Compression, FileWriter, Sink, WriteOptions};
