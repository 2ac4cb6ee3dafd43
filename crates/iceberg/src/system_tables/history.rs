//! `t$refs`, `t$history` and `t$manifests`.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::{Array, ListArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::Field as ArrowField;
use datafusion_hive_model::{HiveType, Result, Value};
use iceberg::spec::{FieldSummary, ManifestFile, SnapshotRetention};

use super::{
    Columns, build_column, build_struct, format_bound, to_integer_value, to_string_value,
    to_timestamp_value,
};
use crate::{IcebergTable, RefKind};

/// The name, type and value of one column of a table whose rows are `T`.
type ColumnBuilder<'a, T> = (&'a str, HiveType, &'a dyn Fn(&T) -> Option<Value>);

fn build_columns<T>(rows: &[T], columns: &[ColumnBuilder<T>]) -> Result<Columns> {
    (columns.iter())
        .map(|(name, hive_type, get_value)| {
            build_column(name, hive_type, rows.iter().map(get_value))
        })
        .collect()
}

impl IcebergTable {
    pub(super) fn build_refs_table(&self) -> Result<Columns> {
        let refs = self.list_refs()?.into_iter().map(|(name, reference)| {
            let retention = match reference.retention {
                SnapshotRetention::Tag { max_ref_age_ms } => [max_ref_age_ms, None, None],
                SnapshotRetention::Branch {
                    min_snapshots_to_keep,
                    max_snapshot_age_ms,
                    max_ref_age_ms,
                } => [
                    max_ref_age_ms,
                    min_snapshots_to_keep.map(i64::from),
                    max_snapshot_age_ms,
                ],
            };
            let kind = RefKind::of(&reference).to_string().to_uppercase();
            (name, kind, reference.snapshot_id, retention)
        });
        build_columns(
            &Vec::from_iter(refs),
            &[
                ("name", HiveType::String, &|row| to_string_value(&row.0)),
                ("type", HiveType::String, &|row| to_string_value(&row.1)),
                ("snapshot_id", HiveType::BigInt, &|row| {
                    to_integer_value(row.2)
                }),
                ("max_reference_age_in_ms", HiveType::BigInt, &|row| {
                    to_integer_value(row.3[0]?)
                }),
                ("min_snapshots_to_keep", HiveType::Int, &|row| {
                    to_integer_value(row.3[1]?)
                }),
                ("max_snapshot_age_in_ms", HiveType::BigInt, &|row| {
                    to_integer_value(row.3[2]?)
                }),
            ],
        )
    }

    pub(super) fn build_history_table(&self) -> Result<Columns> {
        let ancestors = self.snapshot_id().map(|id| self.list_ancestors(id));
        let ancestor_ids: HashSet<_> =
            (ancestors.into_iter().flatten().map(|it| it.snapshot_id())).collect();
        let get_parent_id = |id| self.metadata.snapshot_by_id(id)?.parent_snapshot_id();
        build_columns(
            self.metadata.history(),
            &[
                ("made_current_at", HiveType::TimestampTz, &|log| {
                    to_timestamp_value(log.timestamp_ms)
                }),
                ("snapshot_id", HiveType::BigInt, &|log| {
                    to_integer_value(log.snapshot_id)
                }),
                ("parent_id", HiveType::BigInt, &|log| {
                    to_integer_value(get_parent_id(log.snapshot_id)?)
                }),
                ("is_current_ancestor", HiveType::Boolean, &|log| {
                    Some(Value::Boolean(ancestor_ids.contains(&log.snapshot_id)))
                }),
            ],
        )
    }

    pub(super) fn build_manifests_table(&self, manifests: &[ManifestFile]) -> Result<Columns> {
        let files = |count: Option<u32>| to_integer_value(count?.into());
        let rows = |count: Option<u64>| to_integer_value(count? as i64);
        let mut columns = build_columns(
            manifests,
            &[
                ("content", HiveType::Int, &|it| {
                    to_integer_value(it.content as i64)
                }),
                ("path", HiveType::String, &|it| {
                    to_string_value(&it.manifest_path)
                }),
                ("length", HiveType::BigInt, &|it| {
                    to_integer_value(it.manifest_length)
                }),
                ("partition_spec_id", HiveType::Int, &|it| {
                    to_integer_value(it.partition_spec_id.into())
                }),
                ("added_snapshot_id", HiveType::BigInt, &|it| {
                    to_integer_value(it.added_snapshot_id)
                }),
                ("added_data_files_count", HiveType::Int, &|it| {
                    files(it.added_files_count)
                }),
                ("added_rows_count", HiveType::BigInt, &|it| {
                    rows(it.added_rows_count)
                }),
                ("existing_data_files_count", HiveType::Int, &|it| {
                    files(it.existing_files_count)
                }),
                ("existing_rows_count", HiveType::BigInt, &|it| {
                    rows(it.existing_rows_count)
                }),
                ("deleted_data_files_count", HiveType::Int, &|it| {
                    files(it.deleted_files_count)
                }),
                ("deleted_rows_count", HiveType::BigInt, &|it| {
                    rows(it.deleted_rows_count)
                }),
            ],
        )?;
        let mut summaries: Vec<Vec<(&FieldSummary, &HiveType)>> = Vec::new();
        for manifest in manifests {
            let types = &self.get_spec(manifest.partition_spec_id)?.types;
            summaries.push(manifest.partitions.iter().flatten().zip(types).collect());
        }
        let items = build_struct(build_columns(
            &summaries.concat(),
            &[
                ("contains_null", HiveType::Boolean, &|it| {
                    Some(Value::Boolean(it.0.contains_null))
                }),
                ("contains_nan", HiveType::Boolean, &|it| {
                    it.0.contains_nan.map(Value::Boolean)
                }),
                ("lower_bound", HiveType::String, &|it| {
                    format_bound(it.0.lower_bound.as_ref()?, it.1).map(Value::String)
                }),
                ("upper_bound", HiveType::String, &|it| {
                    format_bound(it.0.upper_bound.as_ref()?, it.1).map(Value::String)
                }),
            ],
        )?)?;
        let item = Arc::new(ArrowField::new_list_field(items.data_type().clone(), true));
        let offsets = OffsetBuffer::from_lengths(summaries.iter().map(Vec::len));
        let list = ListArray::try_new(item, offsets, Arc::new(items), None)?;
        columns.push(("partition_summaries".into(), Arc::new(list)));
        Ok(columns)
    }
}
