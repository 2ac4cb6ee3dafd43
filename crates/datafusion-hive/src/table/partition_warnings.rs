//! Reports the partition values of a scan that do not convert to their key's type.

use datafusion_hive_model::{DEFAULT_PARTITION, Field, Table, Value};
use datafusion_hive_warehouse::TablePartition;

use crate::Warnings;

/// Adds one warning for each of `keys` that has a value which reads as NULL or is truncated.
pub(super) fn add_partition_warnings(
    warnings: &Warnings,
    table: &Table,
    keys: &[Field],
    partitions: &[TablePartition],
) {
    for (
        index,
        Field {
            name, hive_type, ..
        },
    ) in keys.iter().enumerate()
    {
        let mut unconverted = partitions.iter().filter_map(|partition| {
            let text = partition.stored_values.get(index)?;
            let result = match partition.values.get(index)? {
                None if !text.is_empty() && text != DEFAULT_PARTITION => "reads as NULL",
                Some(Value::String(value)) if value.trim_end() != text.trim_end() => "is truncated",
                _ => return None,
            };
            Some((partition, text, result))
        });
        if let Some((partition, text, result)) = unconverted.next() {
            warnings.add(format!(
                "partition column {name} of {} has a value that is not a valid {hive_type} in {} partition(s); the first, '{text}' at {}, {result}",
                table.get_full_name(),
                1 + unconverted.count(),
                partition.location
            ));
        }
    }
}
