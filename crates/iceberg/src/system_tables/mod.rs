//! The metadata tables, such as `t$snapshots`, with the columns that Trino gives them.

mod history;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow_array::{ArrayRef, ListArray, MapArray, RecordBatch, StructArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field as ArrowField};
use datafusion_hive_model::{Field, HiveType, Result, Value, format_partition_value};
use iceberg::spec::{ManifestContentType, Transform};

use crate::manifest::{ContentFile, Metrics, find_metric};
use crate::plan::EntryWithSpec;
use crate::{IcebergTable, PartitionData, value};

/// Picks one of a file's metrics, which are kept by field id.
type Metric<T> = fn(&Metrics) -> &Vec<(i32, T)>;

/// A table that describes an Iceberg table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SystemTable {
    /// A `key` and `value` for each property.
    Properties,
    /// A row for each partition, with its size and its columns' ranges.
    Partitions,
    /// A row for each snapshot, oldest first.
    Snapshots,
    /// A row for each data file and delete file.
    Files,
    /// A row for each branch and tag.
    Refs,
    /// A row for each time that a snapshot became the current one.
    History,
    /// A row for each manifest of the current snapshot.
    Manifests,
}

impl SystemTable {
    /// The table with this name after the `$`.
    pub fn from_name(name: &str) -> Option<Self> {
        Some(match name {
            "properties" => Self::Properties,
            "partitions" => Self::Partitions,
            "snapshots" => Self::Snapshots,
            "files" => Self::Files,
            "refs" => Self::Refs,
            "history" => Self::History,
            "manifests" => Self::Manifests,
            _ => return None,
        })
    }
}

type Columns = Vec<(String, ArrayRef)>;

impl IcebergTable {
    /// The rows of one of the tables that describe this one.
    ///
    /// # Errors
    /// If a manifest is missing or corrupt.
    pub async fn read_system_table(&self, which: SystemTable) -> Result<RecordBatch> {
        let columns = match which {
            SystemTable::Properties => self.build_properties_table()?,
            SystemTable::Snapshots => self.build_snapshots_table()?,
            SystemTable::Refs => self.build_refs_table()?,
            SystemTable::History => self.build_history_table()?,
            SystemTable::Manifests => {
                self.build_manifests_table(&self.read_manifest_list().await?)?
            }
            SystemTable::Files => {
                self.build_files_table(&self.read_entries(self.read_manifest_list().await?).await?)?
            }
            SystemTable::Partitions => {
                let mut manifests = self.read_manifest_list().await?;
                manifests.retain(|manifest| manifest.content == ManifestContentType::Data);
                self.build_partitions_table(&self.read_entries(manifests).await?)?
            }
        };
        build_batch(columns)
    }

    fn build_properties_table(&self) -> Result<Columns> {
        let properties: BTreeMap<_, _> = self.metadata.properties().iter().collect();
        Ok(vec![
            build_column(
                "key",
                &HiveType::String,
                properties.keys().map(|key| to_string_value(key)),
            )?,
            build_column(
                "value",
                &HiveType::String,
                properties.values().map(|value| to_string_value(value)),
            )?,
        ])
    }

    fn build_snapshots_table(&self) -> Result<Columns> {
        let mut snapshots: Vec<_> = self.metadata.snapshots().collect();
        snapshots.sort_by_key(|snapshot| (snapshot.sequence_number(), snapshot.timestamp_ms()));
        let each = || snapshots.iter();
        let summaries = each().map(|snapshot| {
            let sorted: BTreeMap<_, _> = snapshot.summary().additional_properties.iter().collect();
            sorted
                .into_iter()
                .map(|(key, value)| (to_string_value(key), to_string_value(value)))
                .collect()
        });
        Ok(vec![
            build_column(
                "committed_at",
                &HiveType::TimestampTz,
                each().map(|snapshot| to_timestamp_value(snapshot.timestamp_ms())),
            )?,
            build_column(
                "snapshot_id",
                &HiveType::BigInt,
                each().map(|snapshot| to_integer_value(snapshot.snapshot_id())),
            )?,
            build_column(
                "parent_id",
                &HiveType::BigInt,
                each().map(|snapshot| to_integer_value(snapshot.parent_snapshot_id()?)),
            )?,
            build_column(
                "operation",
                &HiveType::String,
                each().map(|snapshot| to_string_value(snapshot.summary().operation.as_str())),
            )?,
            build_column(
                "manifest_list",
                &HiveType::String,
                each().map(|snapshot| to_string_value(snapshot.manifest_list())),
            )?,
            build_map_column("summary", [HiveType::String, HiveType::String], summaries)?,
        ])
    }

    fn build_files_table(&self, listed: &[EntryWithSpec]) -> Result<Columns> {
        let each = || listed.iter().map(|(_, entry)| &entry.file);
        let counts = |name, of: Metric<i64>| {
            let pairs = |file: &ContentFile| {
                of(&file.metrics)
                    .iter()
                    .map(|&(id, count)| (to_integer_value(id.into()), to_integer_value(count)))
                    .collect()
            };
            build_map_column(name, [HiveType::Int, HiveType::BigInt], each().map(pairs))
        };
        let types: HashMap<_, _> = (self.schema.field_id_to_fields().iter())
            .filter_map(|(id, field)| Some((*id, crate::types::to_hive(&field.field_type).ok()?)))
            .collect();
        let bounds = |name, of: Metric<Vec<u8>>| {
            let pair = |(id, bytes): &(i32, Vec<u8>)| {
                let hive_type = types.get(id)?;
                let shown = format_bound(bytes, hive_type)?;
                Some((to_integer_value((*id).into()), to_string_value(&shown)))
            };
            let pairs = |file: &ContentFile| of(&file.metrics).iter().filter_map(pair).collect();
            build_map_column(name, [HiveType::Int, HiveType::String], each().map(pairs))
        };
        Ok(vec![
            build_column(
                "content",
                &HiveType::Int,
                each().map(|file| to_integer_value(file.content as i64)),
            )?,
            build_column(
                "file_path",
                &HiveType::String,
                each().map(|file| to_string_value(&file.path)),
            )?,
            build_column(
                "file_format",
                &HiveType::String,
                each().map(|file| to_string_value(&file.format.to_string().to_uppercase())),
            )?,
            build_column(
                "record_count",
                &HiveType::BigInt,
                each().map(|file| to_integer_value(file.row_count as i64)),
            )?,
            build_column(
                "file_size_in_bytes",
                &HiveType::BigInt,
                each().map(|file| to_integer_value(file.size as i64)),
            )?,
            counts("column_sizes", |metrics| &metrics.column_sizes)?,
            counts("value_counts", |metrics| &metrics.value_counts)?,
            counts("null_value_counts", |metrics| &metrics.null_counts)?,
            counts("nan_value_counts", |metrics| &metrics.nan_counts)?,
            bounds("lower_bounds", |metrics| &metrics.lower_bounds)?,
            bounds("upper_bounds", |metrics| &metrics.upper_bounds)?,
            build_column("key_metadata", &HiveType::Binary, each().map(|_| None))?,
            build_list_column(
                "split_offsets",
                &HiveType::BigInt,
                each().map(|file| &file.extras.split_offsets).collect(),
            )?,
            build_list_column(
                "equality_ids",
                &HiveType::Int,
                each().map(|file| &file.extras.equality_ids).collect(),
            )?,
        ])
    }

    fn build_partitions_table(&self, listed: &[EntryWithSpec]) -> Result<Columns> {
        // The fields of every spec; a file has NULL for those that its own spec lacks.
        let parts = self.specs.values().flat_map(|spec| spec.fields());
        let parts = parts.filter(|(part, _)| part.transform != Transform::Void);
        let parts: BTreeMap<_, _> = parts
            .map(|(part, hive_type)| (part.field_id, (part, hive_type)))
            .collect();
        let mut groups: HashMap<PartitionData, Vec<&ContentFile>> = HashMap::new();
        for (spec, entry) in listed {
            let value_of = |id: &i32| {
                let position = spec.fields().position(|(part, _)| part.field_id == *id)?;
                entry.file.partition[position].clone()
            };
            let tuple: PartitionData = parts.keys().map(value_of).collect();
            groups.entry(tuple).or_default().push(&entry.file);
        }
        let files: Vec<_> = groups.values().map(Vec::as_slice).collect();
        let sum = |name, of: fn(&ContentFile) -> u64| {
            let sum = |files: &&[&ContentFile]| {
                files
                    .iter()
                    .try_fold(0_i64, |sum, file| sum.checked_add_unsigned(of(file)))
            };
            build_column(
                name,
                &HiveType::BigInt,
                files.iter().map(|files| to_integer_value(sum(files)?)),
            )
        };
        let keys = parts
            .values()
            .enumerate()
            .map(|(position, (part, hive_type))| {
                build_column(
                    &part.name,
                    hive_type,
                    groups.keys().map(|tuple| tuple[position].clone()),
                )
            });
        let is_key = |field: &Field| {
            let mut parts = parts.values();
            parts.any(|(part, _)| {
                part.transform == Transform::Identity && Some(part.source_id) == field.identity.id
            })
        };
        let data = self.fields().iter().filter(|field| {
            field.hive_type.is_scalar() && field.identity.id.is_some() && !is_key(field)
        });
        let data = data.map(|field| {
            Ok((
                field.name.clone(),
                Arc::new(build_struct(build_range_columns(field, &files)?)?) as ArrayRef,
            ))
        });

        let mut columns = Vec::new();
        columns.extend(build_struct_column(
            "partition",
            keys.collect::<Result<_>>()?,
        )?);
        columns.extend([
            sum("record_count", |file| file.row_count)?,
            sum("file_count", |_| 1)?,
            sum("total_size", |file| file.size)?,
        ]);
        columns.extend(build_struct_column("data", data.collect::<Result<_>>()?)?);
        Ok(columns)
    }
}

fn format_bound(bytes: &[u8], hive_type: &HiveType) -> Option<String> {
    Some(match value::decode(bytes, hive_type)? {
        Value::String(text) => text,
        other => format_partition_value(Some(&other), hive_type),
    })
}

/// What is known of `field` in each group of files. One file that does not say makes it unknown.
fn build_range_columns(field: &Field, groups: &[&[&ContentFile]]) -> Result<Columns> {
    let id = field.identity.id.unwrap_or_default();
    let extreme = |name, of: Metric<Vec<u8>>, lowest: bool| {
        let of_group = |files: &&[&ContentFile]| {
            let files = files.iter().filter(|file| {
                find_metric(&file.metrics.null_counts, id) != Some(&(file.row_count as i64))
            });
            let bounds = files
                .map(|file| value::decode(find_metric(of(&file.metrics), id)?, &field.hive_type));
            let bounds: Vec<_> = bounds.collect::<Option<_>>()?;
            bounds
                .into_iter()
                .reduce(|best, next| if (next < best) == lowest { next } else { best })
        };
        build_column(name, &field.hive_type, groups.iter().map(of_group))
    };
    let sum = |name, of: Metric<i64>| {
        let of_group = |files: &&[&ContentFile]| {
            to_integer_value(files.iter().try_fold(0_i64, |sum, file| {
                sum.checked_add(*find_metric(of(&file.metrics), id)?)
            })?)
        };
        build_column(name, &HiveType::BigInt, groups.iter().map(of_group))
    };
    Ok(vec![
        extreme("min", |metrics| &metrics.lower_bounds, true)?,
        extreme("max", |metrics| &metrics.upper_bounds, false)?,
        sum("null_count", |metrics| &metrics.null_counts)?,
        sum("nan_count", |metrics| &metrics.nan_counts)?,
    ])
}

pub(crate) fn build_batch(columns: Columns) -> Result<RecordBatch> {
    Ok(build_struct(columns)?.into())
}

pub(crate) fn to_string_value(text: &str) -> Option<Value> {
    Some(Value::String(text.into()))
}

pub(crate) fn to_integer_value(number: i64) -> Option<Value> {
    Some(Value::Integer(number))
}

fn to_timestamp_value(millis: i64) -> Option<Value> {
    Some(Value::Timestamp(i128::from(millis) * 1_000_000))
}

pub(crate) fn build_column(
    name: &str,
    hive_type: &HiveType,
    values: impl Iterator<Item = Option<Value>>,
) -> Result<(String, ArrayRef)> {
    let values: PartitionData = values.collect();
    Ok((
        name.to_owned(),
        Value::to_array(values.iter().map(Option::as_ref), hive_type)?,
    ))
}

fn build_struct(columns: Columns) -> Result<StructArray> {
    let field =
        |(name, array): &(String, ArrayRef)| ArrowField::new(name, array.data_type().clone(), true);
    let fields = columns.iter().map(field).collect();
    Ok(StructArray::try_new(
        fields,
        columns.into_iter().map(|(_, array)| array).collect(),
        None,
    )?)
}

/// A struct column, unless it would have no fields.
fn build_struct_column(name: &str, columns: Columns) -> Result<Option<(String, ArrayRef)>> {
    let array = (!columns.is_empty())
        .then(|| build_struct(columns))
        .transpose()?;
    Ok(array.map(|array| (name.to_owned(), Arc::new(array) as ArrayRef)))
}

fn build_map_column(
    name: &str,
    [key_type, value_type]: [HiveType; 2],
    rows: impl Iterator<Item = Vec<(Option<Value>, Option<Value>)>>,
) -> Result<(String, ArrayRef)> {
    let rows: Vec<_> = rows.collect();
    let keys = Value::to_array(
        rows.iter().flatten().map(|(key, _)| key.as_ref()),
        &key_type,
    )?;
    let values = Value::to_array(
        rows.iter().flatten().map(|(_, value)| value.as_ref()),
        &value_type,
    )?;
    let pair = vec![
        ArrowField::new("key", keys.data_type().clone(), false),
        ArrowField::new("value", values.data_type().clone(), true),
    ];
    let entries = StructArray::try_new(pair.clone().into(), vec![keys, values], None)?;
    let entry = Arc::new(ArrowField::new(
        "entries",
        DataType::Struct(pair.into()),
        false,
    ));
    let offsets = OffsetBuffer::from_lengths(rows.iter().map(Vec::len));
    let map = MapArray::try_new(entry, offsets, entries, None, false)?;
    let stored = HiveType::Map(Box::new(key_type), Box::new(value_type)).to_arrow();
    Ok((name.to_owned(), arrow_cast::cast(&map, &stored)?))
}

/// An empty list is NULL, as it is in the manifest.
fn build_list_column(
    name: &str,
    hive_type: &HiveType,
    rows: Vec<&Vec<i64>>,
) -> Result<(String, ArrayRef)> {
    let (_, items) = build_column(
        name,
        hive_type,
        rows.iter()
            .copied()
            .flatten()
            .copied()
            .map(to_integer_value),
    )?;
    let item = Arc::new(ArrowField::new_list_field(items.data_type().clone(), true));
    let offsets = OffsetBuffer::from_lengths(rows.iter().map(|row| row.len()));
    let nulls = rows.into_iter().map(|row| !row.is_empty()).collect();
    Ok((
        name.to_owned(),
        Arc::new(ListArray::try_new(item, offsets, items, Some(nulls))?),
    ))
}
