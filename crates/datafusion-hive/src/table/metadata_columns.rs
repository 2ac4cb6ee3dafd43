//! The values of the columns that describe a row's file.

use datafusion::common::ScalarValue;
use datafusion_hive_model::{BucketFile, MetadataColumn};
use datafusion_hive_warehouse::DataFile;

/// The value for the rows of `file`, which is in the partition with the escaped name `partition`.
pub(super) fn get_metadata_value(
    column: MetadataColumn,
    file: &DataFile,
    partition: &str,
) -> ScalarValue {
    match column {
        MetadataColumn::Path | MetadataColumn::InputFileName => {
            ScalarValue::Utf8View(Some(file.format_location()))
        }
        MetadataColumn::FileSize => ScalarValue::Int64(file.meta.size.try_into().ok()),
        MetadataColumn::FileModifiedTime => ScalarValue::TimestampMicrosecond(
            Some(file.meta.last_modified.timestamp_micros()),
            Some("UTC".into()),
        ),
        MetadataColumn::Partition => ScalarValue::Utf8View(Some(partition.into())),
        MetadataColumn::Bucket => ScalarValue::Int32(
            BucketFile::from_file_name(file.location.name())
                .and_then(|name| name.bucket.try_into().ok()),
        ),
        // These are not constant in a file, and the scan's `RowColumn`s compute them.
        MetadataColumn::RowPosition
        | MetadataColumn::RowId
        | MetadataColumn::LastUpdatedSequenceNumber => ScalarValue::Int64(None),
    }
}
