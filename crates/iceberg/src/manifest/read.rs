//! Decodes a manifest of any format version.

use apache_avro::Reader;
use apache_avro::types::Value as Avro;
use datafusion_hive_model::{Error, HiveType, Result, Value};
use iceberg::spec::{DataContentType, DataFileFormat, ManifestFile, ManifestStatus};

use super::{ContentFile, ManifestEntry, Metrics, OptionalFileFields};
use crate::error::to_corrupt_error;
use crate::spec::BoundSpec;
use crate::value;

/// Gives `visit` each file of `manifest` that has not been deleted.
pub(crate) fn decode_manifest(
    bytes: &[u8],
    manifest: &ManifestFile,
    spec: &BoundSpec,
    mut visit: impl FnMut(ManifestEntry),
) -> Result<()> {
    let mut next_row_id = manifest.first_row_id.map(|id| id as i64);
    let mut live = 0_u64;
    for record in Reader::new(bytes).map_err(to_corrupt_error)? {
        let mut entry = decode_entry(record.map_err(to_corrupt_error)?, manifest, spec)?;
        if entry.status == ManifestStatus::Deleted {
            continue;
        }
        let first_row_id = &mut entry.file.extras.first_row_id;
        if first_row_id.is_none() {
            *first_row_id = next_row_id;
            next_row_id = next_row_id.map(|id| id.saturating_add_unsigned(entry.file.row_count));
        }
        live += 1;
        visit(entry);
    }
    // An Avro file that is truncated between two blocks is still valid, so check the entry count.
    match manifest
        .added_files_count
        .zip(manifest.existing_files_count)
    {
        Some((added, existing)) if u64::from(added) + u64::from(existing) > live => Err(
            to_corrupt_error("the manifest has fewer files than the manifest list records"),
        ),
        _ => Ok(()),
    }
}

fn decode_entry(record: Avro, manifest: &ManifestFile, spec: &BoundSpec) -> Result<ManifestEntry> {
    let mut record = Record::new(record)?;
    let status =
        ManifestStatus::try_from(record.take_count("status")? as i32).map_err(to_corrupt_error)?;
    // Format 1 has no sequence numbers, and its manifests count as number 0.
    let inherits = status == ManifestStatus::Added || manifest.sequence_number == 0;
    let inherited = inherits.then_some(manifest.sequence_number);
    let snapshot_id = record.integer("snapshot_id");
    let sequence = record.integer("sequence_number").or(inherited);
    if sequence.is_none() && status == ManifestStatus::Existing {
        return Err(to_corrupt_error("an entry has no sequence number"));
    }
    Ok(ManifestEntry {
        status,
        snapshot_id: snapshot_id.unwrap_or(manifest.added_snapshot_id),
        sequence_number: sequence,
        file_sequence_number: record.integer("file_sequence_number").or(inherited),
        file: decode_content_file(Record::new(record.take("data_file"))?, spec)?,
    })
}

fn decode_content_file(mut record: Record, spec: &BoundSpec) -> Result<ContentFile> {
    let path = record
        .take_string("file_path")
        .ok_or_else(|| create_missing_field_error("file_path"))?;
    if record.take("key_metadata") != Avro::Null {
        return Err(Error::unsupported(format!(
            "{path} is encrypted, which is not supported"
        )));
    }
    let format = record.take_string("file_format").unwrap_or_default();
    let format = format.parse::<DataFileFormat>().map_err(|_| {
        Error::unsupported(format!(
            "{path} has format {format}, which is not supported"
        ))
    })?;
    let content = record.integer("content").unwrap_or_default();
    let Record(partition) = Record::new(record.take("partition"))?;
    if partition.len() != spec.types.len() {
        return Err(to_corrupt_error(format!(
            "the partition of {path} does not fit its spec"
        )));
    }
    let partition = partition.into_iter().zip(&spec.types);
    let bytes = |value| match value {
        Avro::Bytes(bytes) => Some(bytes),
        _ => None,
    };
    Ok(ContentFile {
        content: DataContentType::try_from(content as i32).map_err(to_corrupt_error)?,
        path,
        format,
        partition: partition
            .map(|((_, value), hive_type)| decode_partition_value(unwrap_union(value), hive_type))
            .collect::<Result<_>>()?,
        row_count: record.take_count("record_count")?,
        size: record.take_count("file_size_in_bytes")?,
        metrics: Metrics {
            column_sizes: record.take_id_map("column_sizes", integer),
            value_counts: record.take_id_map("value_counts", integer),
            null_counts: record.take_id_map("null_value_counts", integer),
            nan_counts: record.take_id_map("nan_value_counts", integer),
            lower_bounds: record.take_id_map("lower_bounds", bytes),
            upper_bounds: record.take_id_map("upper_bounds", bytes),
        },
        extras: OptionalFileFields {
            split_offsets: record.take_list("split_offsets", integer),
            equality_ids: record.take_list("equality_ids", integer),
            sort_order_id: record.integer("sort_order_id"),
            first_row_id: record.integer("first_row_id"),
            referenced_file: record.take_string("referenced_data_file"),
            content_offset: record.integer("content_offset"),
            content_size: record.integer("content_size_in_bytes"),
        },
    })
}

fn decode_partition_value(stored: Avro, hive_type: &HiveType) -> Result<Option<Value>> {
    let value = match stored {
        Avro::Null => return Ok(None),
        Avro::Boolean(value) => Some(Value::Boolean(value)),
        Avro::Float(value) => Some(Value::Double(value.into())),
        Avro::Double(value) => Some(Value::Double(value)),
        Avro::String(text) => Some(Value::String(text)),
        Avro::Uuid(uuid) => Some(Value::String(uuid.to_string())),
        Avro::Bytes(bytes) | Avro::Fixed(_, bytes) => value::decode(&bytes, hive_type),
        Avro::Decimal(decimal) => value::decode(
            &Vec::try_from(decimal).map_err(to_corrupt_error)?,
            hive_type,
        ),
        other => integer(other).and_then(|number| value::from_integer(number, hive_type)),
    };
    let create_mismatch_error =
        || to_corrupt_error(format!("a partition value is not of type {hive_type}"));
    value.map(Some).ok_or_else(create_mismatch_error)
}

fn integer(value: Avro) -> Option<i64> {
    match value {
        Avro::Int(number) | Avro::Date(number) => Some(number.into()),
        Avro::Long(number)
        | Avro::TimeMicros(number)
        | Avro::TimestampMicros(number)
        | Avro::TimestampNanos(number)
        | Avro::LocalTimestampMicros(number)
        | Avro::LocalTimestampNanos(number) => Some(number),
        _ => None,
    }
}

fn unwrap_union(value: Avro) -> Avro {
    match value {
        Avro::Union(_, inner) => *inner,
        value => value,
    }
}

pub(super) fn create_missing_field_error(name: &str) -> Error {
    to_corrupt_error(format!("an entry has no valid {name}"))
}

/// An Avro record whose fields are moved out by name. A field that it lacks is NULL.
pub(super) struct Record(Vec<(String, Avro)>);

impl Record {
    pub(super) fn new(value: Avro) -> Result<Self> {
        match value {
            Avro::Record(fields) => Ok(Self(fields)),
            _ => Err(create_missing_field_error("record")),
        }
    }

    pub(super) fn take(&mut self, name: &str) -> Avro {
        let field = self.0.iter_mut().find(|(found, _)| found == name);
        field.map_or(Avro::Null, |(_, value)| {
            unwrap_union(std::mem::replace(value, Avro::Null))
        })
    }

    pub(super) fn integer(&mut self, name: &str) -> Option<i64> {
        integer(self.take(name))
    }

    pub(super) fn take_count(&mut self, name: &str) -> Result<u64> {
        let count = self.integer(name).and_then(|count| count.try_into().ok());
        count.ok_or_else(|| create_missing_field_error(name))
    }

    pub(super) fn take_string(&mut self, name: &str) -> Option<String> {
        match self.take(name) {
            Avro::String(text) => Some(text),
            _ => None,
        }
    }

    fn take_list<T>(&mut self, name: &str, item: impl Fn(Avro) -> Option<T>) -> Vec<T> {
        match self.take(name) {
            Avro::Array(items) => items.into_iter().filter_map(item).collect(),
            _ => Vec::new(),
        }
    }

    fn take_id_map<T>(&mut self, name: &str, value: impl Fn(Avro) -> Option<T>) -> Vec<(i32, T)> {
        self.take_list(name, |pair| {
            let mut pair = Self::new(pair).ok()?;
            Some((pair.integer("key")? as i32, value(pair.take("value"))?))
        })
    }
}
