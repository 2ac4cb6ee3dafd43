//! Manifests, which list a table's files, and the manifest lists that make up snapshots.
//!
//! The `iceberg` crate's own manifest code is not used. It resolves every entry against an Avro
//! schema, which takes longer than reading the file's footer did, and it finds partition values by
//! name, although Java renames those that are not valid in Avro.

mod list;
mod read;
mod schema;
mod snapshot;
mod write;

use datafusion_hive_formats::ColumnStatistics;
use datafusion_hive_model::{Error, Field, Result, StorageFormat};
use iceberg::spec::{DataContentType, DataFileFormat, ManifestStatus};

pub(crate) use list::{decode_manifest_sizes, encode_list};
pub(crate) use read::decode_manifest;
pub(crate) use write::{MAX_ENTRIES, ManifestWriter};

use crate::PartitionData;
use crate::metrics_mode::MetricsMode;
use crate::value::{encode_lower_bound, encode_upper_bound};

/// A file and its history. Reading fills in what an entry inherits from its manifest.
#[derive(Clone, Debug)]
pub(crate) struct ManifestEntry {
    pub(crate) status: ManifestStatus,
    pub(crate) snapshot_id: i64,
    /// Orders the file's rows against deletes. A new file inherits it when it is committed.
    pub(crate) sequence_number: Option<i64>,
    pub(crate) file_sequence_number: Option<i64>,
    pub(crate) file: ContentFile,
}

/// A data file or delete file.
#[derive(Clone, Debug)]
pub(crate) struct ContentFile {
    pub(crate) content: DataContentType,
    pub(crate) path: String,
    pub(crate) format: DataFileFormat,
    pub(crate) partition: PartitionData,
    pub(crate) row_count: u64,
    pub(crate) size: u64,
    pub(crate) metrics: Metrics,
    pub(crate) extras: OptionalFileFields,
}

/// The optional fields of a file.
#[derive(Clone, Debug, Default)]
pub(crate) struct OptionalFileFields {
    pub(crate) split_offsets: Vec<i64>,
    pub(crate) equality_ids: Vec<i64>,
    pub(crate) sort_order_id: Option<i64>,
    pub(crate) first_row_id: Option<i64>,
    /// The only data file that a position delete file or deletion vector is about.
    pub(crate) referenced_file: Option<String>,
    /// Where a deletion vector is in its Puffin file.
    pub(crate) content_offset: Option<i64>,
    pub(crate) content_size: Option<i64>,
}

/// The column metrics of a file, each paired with a field id.
#[derive(Clone, Debug, Default)]
pub(crate) struct Metrics {
    pub(crate) column_sizes: Vec<(i32, i64)>,
    pub(crate) value_counts: Vec<(i32, i64)>,
    pub(crate) null_counts: Vec<(i32, i64)>,
    pub(crate) nan_counts: Vec<(i32, i64)>,
    pub(crate) lower_bounds: Vec<(i32, Vec<u8>)>,
    pub(crate) upper_bounds: Vec<(i32, Vec<u8>)>,
}

/// One field's entry in a list of [`Metrics`].
pub(crate) fn find_metric<T>(list: &[(i32, T)], id: i32) -> Option<&T> {
    list.iter()
        .find(|(key, _)| *key == id)
        .map(|(_, value)| value)
}

impl Metrics {
    /// Records what a footer says about `field` in a file of `rows` rows.
    pub(crate) fn add(
        &mut self,
        field: &Field,
        mode: MetricsMode,
        rows: u64,
        statistics: &ColumnStatistics,
    ) {
        let Some(id) = field
            .identity
            .id
            .filter(|_| field.hive_type.is_scalar() && mode != MetricsMode::None)
        else {
            return;
        };
        self.value_counts.push((id, rows as i64));
        self.null_counts
            .extend(statistics.null_count.map(|nulls| (id, nulls as i64)));
        let MetricsMode::Bounds(length) = mode else {
            return;
        };
        let lower = statistics
            .min
            .as_ref()
            .and_then(|min| encode_lower_bound(min, &field.hive_type, length));
        let upper = statistics
            .max
            .as_ref()
            .and_then(|max| encode_upper_bound(max, &field.hive_type, length));
        self.lower_bounds.extend(lower.map(|bound| (id, bound)));
        self.upper_bounds.extend(upper.map(|bound| (id, bound)));
    }
}

impl ContentFile {
    /// The format of a file that holds rows.
    pub(crate) fn storage_format(&self) -> Result<StorageFormat> {
        match self.format {
            DataFileFormat::Parquet => Ok(StorageFormat::Parquet),
            DataFileFormat::Orc => Ok(StorageFormat::Orc),
            DataFileFormat::Avro => Ok(StorageFormat::Avro),
            DataFileFormat::Puffin => Err(Error::corrupt(format!(
                "{} should hold rows, but is a Puffin file",
                self.path
            ))),
        }
    }
}

/// Iceberg's name for `format`, if it is one of the three that Iceberg tables can hold.
pub(crate) fn to_file_format(format: StorageFormat) -> Result<DataFileFormat> {
    match format {
        StorageFormat::Parquet => Ok(DataFileFormat::Parquet),
        StorageFormat::Orc => Ok(DataFileFormat::Orc),
        StorageFormat::Avro => Ok(DataFileFormat::Avro),
        other => Err(Error::unsupported(format!(
            "Iceberg data files must be PARQUET, ORC or AVRO, not {other}"
        ))),
    }
}
