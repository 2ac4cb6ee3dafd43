//! Describes an Iceberg table from its metadata, of which the metastore has only a copy.

use datafusion_hive_model::ddl::{ColumnDefinition, Literal, Property};
use datafusion_hive_model::{Field, HiveType, Result, Table, Value, format_partition_value};
use datafusion_hive_warehouse::{Location, OWNS_FILES};
use iceberg::spec::NestedFieldRef;

use super::sort_order::format_sort_order;
use crate::{IcebergTable, spec, types};

impl IcebergTable {
    /// The columns and the Trino properties of a `CREATE TABLE` that makes this table.
    ///
    /// # Errors
    /// If the location or the write format is invalid, or a column's type is not supported.
    pub fn describe_definition(&self) -> Result<(Vec<ColumnDefinition>, Vec<Property>)> {
        self.check_columns(0..self.fields().len())?;
        let shown = self.as_hive();
        let column = |(field, stored): (&Field, &NestedFieldRef)| ColumnDefinition {
            comment: stored.doc.clone(),
            is_required: stored.required,
            default: (stored.write_default.as_ref())
                .and_then(|default| types::to_default_value(stored, default))
                .map(|value| to_literal(value, &field.hive_type)),
            ..ColumnDefinition::new(field.name.clone(), field.hive_type.clone())
        };
        let columns = self.fields().iter().zip(self.schema.as_struct().fields());
        let columns: Vec<_> = columns.map(column).collect();
        let metadata = &self.metadata;
        let location = Location::parse(&shown.storage.location)?.to_string();
        let partitioning =
            spec::format_partitioning(metadata.default_partition_spec(), &self.schema);
        let sorted_by = format_sort_order(metadata.default_sort_order(), &self.schema);
        let properties = [
            (
                "format",
                Some(Literal::String(self.get_write_format()?.to_string())),
            ),
            (
                "format_version",
                Some(Literal::Number(
                    (metadata.format_version() as u8).to_string(),
                )),
            ),
            (
                "location",
                (!shown.is_parameter_true(OWNS_FILES)).then_some(Literal::String(location)),
            ),
            (
                "partitioning",
                (!partitioning.is_empty()).then(|| Literal::from_strings(partitioning)),
            ),
            (
                "sorted_by",
                (!sorted_by.is_empty()).then(|| Literal::from_strings(sorted_by)),
            ),
            ("type", Some(Literal::String("ICEBERG".into()))),
        ];
        let properties = properties
            .into_iter()
            .filter_map(|(name, value)| Some((name.to_owned(), value?)));
        Ok((columns, properties.collect()))
    }

    /// The entry with the current columns and properties. Identity partition columns are also its
    /// keys.
    pub fn as_hive(&self) -> Table {
        let mut table = self.entry().clone();
        table.parameters.extend(self.metadata.properties().clone());
        table.storage.columns = self.to_metastore_columns();
        for (column, field) in table.storage.columns.iter_mut().zip(self.fields()) {
            if field.identity.id.is_none() {
                column.type_name = "unsupported".into();
            }
        }
        table.partition_keys.clear();
        for (field, column) in self.fields().iter().zip(self.to_metastore_columns()) {
            table.record_precision(&field.name, &field.hive_type);
            let spec = self.get_default_spec().ok().zip(field.identity.id);
            table.partition_keys.extend(
                spec.and_then(|(spec, id)| spec.find_identity_index(id))
                    .map(|_| column),
            );
        }
        table
    }
}

fn to_literal(value: Value, hive_type: &HiveType) -> Literal {
    let text = format_partition_value(Some(&value), hive_type);
    match value {
        Value::String(text) => Literal::String(text),
        Value::Boolean(value) => Literal::Boolean(value),
        Value::Integer(_) | Value::Double(_) | Value::Decimal(_)
            if *hive_type != HiveType::Time =>
        {
            Literal::Number(text)
        }
        _ => Literal::String(text),
    }
}
