//! Finds the partitions that a `PARTITION (...)` clause names.
//!
//! Values compare by their key's type, so `month = 1` finds the partition stored as `01`.

use std::cmp::Ordering;
use std::ops::Bound::{Excluded, Included, Unbounded};

use datafusion_hive_model::ddl::{KeyCondition, PartitionSpec};
use datafusion_hive_model::{
    DEFAULT_PARTITION, Domain, Error, Field, HiveType, Partition, Result, Table,
    TimestampPrecision, TupleDomain, Value, format_partition_name,
};

use crate::Warehouse;

pub(super) fn require_key_fields(table: &Table) -> Result<Vec<Field>> {
    if table.partition_keys.is_empty() {
        return Err(Error::invalid(format!(
            "table {} is not partitioned",
            table.get_full_name()
        )));
    }
    table.get_partition_fields(TimestampPrecision::Nanos)
}

fn find_key_field<'a>(table: &Table, fields: &'a [Field], key: &str) -> Result<&'a Field> {
    let found = fields.iter().find(|field| field.name == key);
    found.ok_or_else(|| {
        Error::not_found(format!(
            "{key} is not a partition column of {}",
            table.get_full_name()
        ))
    })
}

/// A value as the user wrote it, with `None` for the default partition.
fn parse_value(field: &Field, text: &str) -> Result<Option<Value>> {
    if text.is_empty() || text == DEFAULT_PARTITION {
        return Ok(None);
    }
    let Field {
        name, hive_type, ..
    } = field;
    let too_long = matches!(*hive_type, HiveType::Varchar(length) | HiveType::Char(length)
        if text.chars().count() > length as usize);
    match Value::from_partition_text(text, hive_type).filter(|_| !too_long) {
        None => Err(Error::invalid(format!(
            "'{text}' is not a value of partition column {name}, which is {hive_type}"
        ))),
        value => Ok(value),
    }
}

/// The partition values that meet all of `conditions`.
pub fn conditions_to_constraint(table: &Table, conditions: &[KeyCondition]) -> Result<TupleDomain> {
    let fields = require_key_fields(table)?;
    let mut constraint = TupleDomain::new();
    for KeyCondition {
        key,
        accepts,
        value,
    } in conditions
    {
        let domain = match parse_value(find_key_field(table, &fields, key)?, value)? {
            Some(value) => {
                let interval = |ordering: &Ordering| match ordering {
                    Ordering::Less => (Unbounded, Excluded(value.clone())),
                    Ordering::Equal => (Included(value.clone()), Included(value.clone())),
                    Ordering::Greater => (Excluded(value.clone()), Unbounded),
                };
                Domain::new(accepts.iter().map(interval), false)
            }
            None if *accepts == [Ordering::Equal] => Domain::new([], true),
            None if *accepts == [Ordering::Less, Ordering::Greater] => {
                Domain::new([], true).complement()
            }
            None => {
                return Err(Error::invalid(format!(
                    "the default partition of {key} compares only by = and <>"
                )));
            }
        };
        let all = constraint.entry(key.clone()).or_insert_with(Domain::all);
        *all = all.intersect(&domain);
    }
    Ok(constraint)
}

/// The partitions that have the values of `spec`, which may leave keys out.
///
/// # Errors
/// If a key is not the table's, or a value is not of its key's type.
pub fn spec_to_constraint(table: &Table, spec: &PartitionSpec) -> Result<TupleDomain> {
    let equal = |(key, value): &(String, String)| KeyCondition {
        key: key.clone(),
        accepts: &[Ordering::Equal],
        value: value.clone(),
    };
    conditions_to_constraint(table, &spec.iter().map(equal).collect::<Vec<_>>())
}

/// Returns the validated text of each value in `spec`, in the order of the table's keys.
pub(super) fn get_spec_values(table: &Table, spec: &PartitionSpec) -> Result<Vec<String>> {
    spec_to_constraint(table, spec)?;
    let value =
        |key: &datafusion_hive_model::Column| match spec.iter().find(|(name, _)| *name == key.name)
        {
            Some((_, value)) if value.is_empty() => Ok(DEFAULT_PARTITION.to_owned()),
            Some((_, value)) => Ok(value.clone()),
            None => Err(Error::invalid(format!(
                "partition column {} of {} needs a value",
                key.name,
                table.get_full_name()
            ))),
        };
    table.partition_keys.iter().map(value).collect()
}

/// A partition's values by their keys' types.
pub(super) fn parse_values(table: &Table, values: &[String]) -> Result<Vec<Option<Value>>> {
    let fields = require_key_fields(table)?;
    fields
        .iter()
        .zip(values)
        .map(|(field, text)| parse_value(field, text))
        .collect()
}

/// The value of each key in `spec`, which names them all. An unpartitioned table has none.
pub fn parse_partition_spec(table: &Table, spec: &PartitionSpec) -> Result<Vec<Option<Value>>> {
    match table.partition_keys.is_empty() && spec.is_empty() {
        true => Ok(Vec::new()),
        false => parse_values(table, &get_spec_values(table, spec)?),
    }
}

pub(super) fn values_to_spec(table: &Table, values: &[String]) -> PartitionSpec {
    let keys = table.partition_keys.iter().map(|key| key.name.clone());
    keys.zip(values.iter().cloned()).collect()
}

/// The registered partitions that satisfy `constraint`.
pub async fn list_matching_partitions(
    warehouse: &Warehouse,
    table: &Table,
    constraint: &TupleDomain,
) -> Result<Vec<Partition>> {
    let fields = require_key_fields(table)?;
    let mut partitions = warehouse
        .metastore
        .list_partitions(table, constraint)
        .await?;
    partitions.retain(|partition| {
        fields.iter().zip(&partition.values).all(|(field, text)| {
            let value = || Value::from_partition_text(text, &field.hive_type);
            (constraint.get(&field.name)).is_none_or(|domain| domain.contains(value().as_ref()))
        })
    });
    Ok(partitions)
}

/// Finds the registered partition with the values of `spec`. Of several, it prefers the one with
/// identical text.
pub(super) async fn find_partition(
    warehouse: &Warehouse,
    table: &Table,
    spec: &PartitionSpec,
) -> Result<Option<Partition>> {
    let values = get_spec_values(table, spec)?;
    let found =
        list_matching_partitions(warehouse, table, &spec_to_constraint(table, spec)?).await?;
    Ok(found
        .into_iter()
        .max_by_key(|partition| partition.values == values))
}

/// The registered partition with the values of `spec`, which must exist.
pub async fn require_partition(
    warehouse: &Warehouse,
    table: &Table,
    spec: &PartitionSpec,
) -> Result<Partition> {
    let name = format_partition_name(&table.partition_keys, &get_spec_values(table, spec)?);
    let missing = || {
        Error::not_found(format!(
            "partition {name} of {} does not exist",
            table.get_full_name()
        ))
    };
    find_partition(warehouse, table, spec)
        .await?
        .ok_or_else(missing)
}
