//! Reads and writes manifest lists in memory, so that the `iceberg` crate needs no storage.

use std::sync::Arc;

use apache_avro::Reader;
use apache_avro::types::Value as Avro;
use arrow_array::cast::AsArray;
use arrow_array::types::UInt64Type;
use arrow_cast::cast;
use arrow_schema::DataType;
use async_trait::async_trait;
use bytes::Bytes;
use datafusion_hive_formats::{Format, ReadOptions};
use datafusion_hive_model::{Error, Result, StorageFormat};
use futures::StreamExt;
use futures::channel::mpsc::{UnboundedSender, unbounded};
use iceberg::io::{FileMetadata, FileWrite};
use iceberg::spec::{FieldSummary, FormatVersion, ManifestFile, ManifestListWriter, TableMetadata};

use super::read::{Record, create_missing_field_error};
use crate::error::{to_corrupt_error, to_invalid_error};

/// The manifests in a manifest list of any format version.
pub(crate) fn decode_list(bytes: &[u8]) -> Result<Vec<ManifestFile>> {
    let records = Reader::new(bytes).map_err(to_corrupt_error)?;
    records
        .map(|record| decode_manifest_file(Record::new(record.map_err(to_corrupt_error)?)?))
        .collect()
}

fn decode_manifest_file(mut record: Record) -> Result<ManifestFile> {
    if record.take("key_metadata") != Avro::Null {
        return Err(Error::unsupported("encrypted manifests are not supported"));
    }
    // Iceberg before 1.5 wrote `added_data_files_count`.
    let [added, existing, deleted] = ["added", "existing", "deleted"].map(|status| {
        let files = (record.integer(&format!("{status}_files_count")))
            .or_else(|| record.integer(&format!("{status}_data_files_count")));
        let rows = record.integer(&format!("{status}_rows_count"));
        (
            files.and_then(|count| count.try_into().ok()),
            rows.and_then(|count| count.try_into().ok()),
        )
    });
    let content = record.integer("content").unwrap_or_default() as i32;
    let partitions = match record.take("partitions") {
        Avro::Array(items) => Some(
            items
                .into_iter()
                .map(decode_summary)
                .collect::<Result<_>>()?,
        ),
        _ => None,
    };
    Ok(ManifestFile {
        manifest_path: (record.take_string("manifest_path"))
            .ok_or_else(|| create_missing_field_error("manifest_path"))?,
        manifest_length: record.take_count("manifest_length")? as i64,
        partition_spec_id: record.take_count("partition_spec_id")? as i32,
        content: content.try_into().map_err(to_corrupt_error)?,
        sequence_number: record.integer("sequence_number").unwrap_or_default(),
        min_sequence_number: record.integer("min_sequence_number").unwrap_or_default(),
        added_snapshot_id: record.integer("added_snapshot_id").unwrap_or_default(),
        added_files_count: added.0,
        existing_files_count: existing.0,
        deleted_files_count: deleted.0,
        added_rows_count: added.1,
        existing_rows_count: existing.1,
        deleted_rows_count: deleted.1,
        partitions,
        key_metadata: None,
        first_row_id: record.integer("first_row_id").map(|id| id as u64),
    })
}

fn decode_summary(value: Avro) -> Result<FieldSummary> {
    let mut record = Record::new(value)?;
    let [lower_bound, upper_bound] =
        ["lower_bound", "upper_bound"].map(|name| match record.take(name) {
            Avro::Bytes(bytes) => Some(bytes.into()),
            _ => None,
        });
    Ok(FieldSummary {
        contains_null: record.take("contains_null") != Avro::Boolean(false),
        contains_nan: match record.take("contains_nan") {
            Avro::Boolean(contains_nan) => Some(contains_nan),
            _ => None,
        },
        lower_bound,
        upper_bound,
    })
}

/// The path and size of each manifest in a list. The other fields are skipped, not decoded.
pub(crate) fn decode_manifest_sizes(bytes: Bytes) -> Result<Vec<(String, u64)>> {
    let reader =
        Format::from_storage_format(StorageFormat::Avro)?.open("", Arc::new(bytes), &[])?;
    let schema = reader.schema();
    let mut columns = vec![
        schema.index_of("manifest_path")?,
        schema.index_of("manifest_length")?,
    ];
    let is_path_first = columns.is_sorted();
    columns.sort_unstable();
    let mut manifests = Vec::new();
    for batch in reader.read(ReadOptions::from_columns(columns))? {
        let batch = batch?;
        let paths = cast(
            batch.column(usize::from(!is_path_first)),
            &DataType::Utf8View,
        )?;
        let sizes = cast(batch.column(usize::from(is_path_first)), &DataType::UInt64)?;
        let pairs = (paths.as_string_view().iter()).zip(sizes.as_primitive::<UInt64Type>());
        manifests.extend(pairs.filter_map(|(path, size)| Some((path?.to_owned(), size?))));
    }
    Ok(manifests)
}

/// The list for the snapshot that follows `metadata`'s current one, and in format 3 the next row id.
pub(crate) async fn encode_list(
    metadata: &TableMetadata,
    snapshot_id: i64,
    manifests: Vec<ManifestFile>,
) -> Result<(Vec<u8>, Option<u64>)> {
    let (sender, receiver) = unbounded();
    let pipe = Box::new(ChannelWriter { sender, size: 0 });
    let (parent, sequence) = (
        metadata.current_snapshot_id(),
        metadata.next_sequence_number(),
    );
    let mut writer = match metadata.format_version() {
        FormatVersion::V1 => ManifestListWriter::v1(pipe, snapshot_id, parent),
        FormatVersion::V2 => ManifestListWriter::v2(pipe, snapshot_id, parent, sequence),
        FormatVersion::V3 => ManifestListWriter::v3(
            pipe,
            snapshot_id,
            parent,
            sequence,
            Some(metadata.next_row_id()),
        ),
    };
    writer
        .add_manifests(manifests.into_iter())
        .map_err(to_invalid_error)?;
    let next_row_id = writer.next_row_id();
    writer.close().await.map_err(to_invalid_error)?;
    Ok((receiver.concat().await, next_row_id))
}

struct ChannelWriter {
    sender: UnboundedSender<Vec<u8>>,
    size: u64,
}

#[async_trait]
impl FileWrite for ChannelWriter {
    async fn write(&mut self, bytes: Bytes) -> iceberg::Result<()> {
        self.size += bytes.len() as u64;
        let sent = self.sender.unbounded_send(bytes.into());
        sent.map_err(|error| iceberg::Error::new(iceberg::ErrorKind::Unexpected, error.to_string()))
    }

    async fn close(&mut self) -> iceberg::Result<FileMetadata> {
        Ok(FileMetadata { size: self.size })
    }
}
