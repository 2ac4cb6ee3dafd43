//! Partition specs with resolved types, and Trino's syntax for them.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use datafusion_hive_model::{Error, HiveType, Result, Value};
use iceberg::spec::{
    PartitionField, PartitionSpec, PartitionSpecRef, Schema, TableMetadata, Transform,
    UnboundPartitionSpec,
};

use crate::error::to_invalid_error;
use crate::{transform, types};

/// A value, or `None` for NULL, for each field of a partition spec.
pub type PartitionData = Vec<Option<Value>>;

/// Every spec that a table has had, by id.
pub(crate) type SpecsById = HashMap<i32, Arc<BoundSpec>>;

/// A partition spec and the type of each of its values.
#[derive(Debug)]
pub(crate) struct BoundSpec {
    pub(crate) stored: PartitionSpecRef,
    pub(crate) types: Vec<HiveType>,
}

impl BoundSpec {
    /// Binds all of a table's specs. A column that `schema` lacks has its newest type.
    pub(crate) fn bind_all(metadata: &TableMetadata, schema: &Schema) -> Result<SpecsById> {
        let mut others: Vec<&Schema> = metadata.schemas_iter().map(AsRef::as_ref).collect();
        others.sort_by_key(|other| Reverse(other.schema_id()));
        let value_type = |field: &PartitionField| {
            let mut schemas = std::iter::once(schema).chain(others.iter().copied());
            let source = schemas.find_map(|schema| schema.field_by_id(field.source_id));
            // No query filters on a source that was dropped or has an unsupported type.
            let source_type = source.and_then(|source| types::to_hive(&source.field_type).ok());
            transform::get_result_type(field.transform, &source_type.unwrap_or(HiveType::Binary))
        };
        let bind = |stored: &PartitionSpecRef| {
            let types = stored.fields().iter().map(value_type).collect();
            Ok((
                stored.spec_id(),
                Arc::new(Self {
                    stored: stored.clone(),
                    types,
                }),
            ))
        };
        metadata.partition_specs_iter().map(bind).collect()
    }

    pub(crate) fn id(&self) -> i32 {
        self.stored.spec_id()
    }

    /// The fields, each with the type of its values.
    pub(crate) fn fields(&self) -> impl Iterator<Item = (&PartitionField, &HiveType)> {
        self.stored.fields().iter().zip(&self.types)
    }

    /// Where a tuple holds the column `id` itself, if it does.
    pub(crate) fn find_identity_index(&self, id: i32) -> Option<usize> {
        self.find_field_index(id, Transform::Identity)
    }

    /// Where a tuple holds `transform` of the column `id`, if it does.
    pub(crate) fn find_field_index(&self, id: i32, transform: Transform) -> Option<usize> {
        let mut fields = self.stored.fields().iter();
        fields.position(|field| field.source_id == id && field.transform == transform)
    }
}

/// The spec for entries such as `ds`, `day(ts)` and `bucket(id, 16)`, with Iceberg's usual names.
pub(crate) fn parse_partitioning(
    partitioning: &[String],
    schema: &Schema,
) -> Result<UnboundPartitionSpec> {
    let mut builder = PartitionSpec::builder(schema.clone());
    for entry in partitioning {
        let (column, transform, suffix) = parse_entry(entry, schema).ok_or_else(|| {
            Error::invalid(format!("cannot partition by {entry}")).with_help(
                "name a column, year(c), month(c), day(c), hour(c), bucket(c, n) or truncate(c, n)",
            )
        })?;
        builder = builder
            .add_partition_field(column, format!("{column}{suffix}"), transform)
            .map_err(|error| {
                to_invalid_error(error).context(format_args!("cannot partition by {entry}"))
            })?;
    }
    Ok(builder.build().map_err(to_invalid_error)?.into_unbound())
}

fn parse_entry<'a>(entry: &str, schema: &'a Schema) -> Option<(&'a str, Transform, &'static str)> {
    let column = |name: &str| {
        let name = name.trim().trim_matches(['"', '`']);
        let mut columns = schema.as_struct().fields().iter();
        let found = columns.find(|column| column.name.to_lowercase() == name.to_lowercase());
        found.map(|column| column.name.as_str())
    };
    if let Some(column) = column(entry) {
        return Some((column, Transform::Identity, ""));
    }
    let (function, arguments) = entry.trim().strip_suffix(')')?.split_once('(')?;
    let function = function.trim().to_ascii_lowercase();
    // Trino puts the number last; Hive, Spark and Athena put it first.
    let sized = |name, size: &str| {
        let size = size.trim().parse::<i32>().ok().filter(|&size| size > 0)?;
        Some((column(name)?, size as u32))
    };
    let with_size = || {
        let (first, second) = arguments.split_once(',')?;
        sized(first, second).or_else(|| sized(second, first))
    };
    Some(match function.as_str() {
        "year" | "years" => (column(arguments)?, Transform::Year, "_year"),
        "month" | "months" => (column(arguments)?, Transform::Month, "_month"),
        "day" | "days" => (column(arguments)?, Transform::Day, "_day"),
        "hour" | "hours" => (column(arguments)?, Transform::Hour, "_hour"),
        "void" => (column(arguments)?, Transform::Void, "_null"),
        "bucket" => with_size().map(|(name, count)| (name, Transform::Bucket(count), "_bucket"))?,
        "truncate" => {
            with_size().map(|(name, width)| (name, Transform::Truncate(width), "_trunc"))?
        }
        _ => return None,
    })
}

/// The entries of Trino's `partitioning` property for `spec`.
pub(crate) fn format_partitioning(spec: &PartitionSpec, schema: &Schema) -> Vec<String> {
    let entry = |field: &PartitionField| {
        let column = schema.name_by_field_id(field.source_id)?.to_lowercase();
        Some(match field.transform {
            Transform::Identity => column,
            Transform::Bucket(count) => format!("bucket({column}, {count})"),
            Transform::Truncate(width) => format!("truncate({column}, {width})"),
            other => format!("{other}({column})"),
        })
    };
    spec.fields().iter().filter_map(entry).collect()
}
