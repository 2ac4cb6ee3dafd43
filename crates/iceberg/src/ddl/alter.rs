//! `ALTER TABLE` on an Iceberg table's metadata.

use datafusion_hive_model::ddl::TableChange;
use datafusion_hive_model::{Error, Result};
use iceberg::spec::{
    FormatVersion, Schema, TableMetadataBuilder, UnboundPartitionField, UnboundPartitionSpec,
};

use super::columns::SchemaEditor;
use super::properties::TableSettings;
use super::sort_order::parse_sort_order;
use crate::error::to_invalid_error;
use crate::{IcebergTable, spec};

pub(super) fn apply_table_change(
    table: &IcebergTable,
    change: &TableChange,
) -> Result<TableMetadataBuilder> {
    let mut settings = TableSettings::default();
    match change {
        TableChange::Columns { change, .. } => {
            return SchemaEditor::new(table).apply_change(change)?.finish();
        }
        TableChange::DropNotNull(name) => {
            return SchemaEditor::new(table).make_optional(name)?.finish();
        }
        TableChange::Comment(comment) => settings.set("comment", comment.as_deref())?,
        TableChange::SetProperties(properties) => {
            settings = TableSettings::from_properties(properties)?
        }
        TableChange::SetParameters(parameters) => settings.add_parameters(parameters)?,
        TableChange::UnsetParameters { keys, if_exists } => {
            if let Some(key) = keys
                .iter()
                .find(|key| !if_exists && table.get_property(key).is_none())
            {
                return Err(Error::not_found(format!("the table has no property {key}")));
            }
            keys.iter().try_for_each(|key| settings.set(key, None))?;
        }
        _ => {
            return Err(Error::unsupported(
                "renaming a partition or changing the storage of an Iceberg table is not supported",
            )
            .with_help("Iceberg derives partitions from the rows: use UPDATE, or SET PROPERTIES for the format"));
        }
    }
    if settings.location.is_some() {
        return Err(Error::unsupported(
            "changing the location of an Iceberg table is not supported",
        ));
    }
    let version = settings.version.unwrap_or(table.metadata.format_version());
    if settings.partitioning.is_some() && version == FormatVersion::V1 {
        return Err(Error::unsupported(
            "changing the partitioning is not supported before format_version = 2",
        ));
    }
    let builder = (table.create_metadata_builder())
        .upgrade_format_version(version)
        .map_err(to_invalid_error)?;
    apply_properties(apply_layout(builder, &settings, &table.schema)?, settings)
}

/// Makes the partitioning and sort order of `settings`, if it has them, the defaults for `schema`.
pub(super) fn apply_layout(
    mut builder: TableMetadataBuilder,
    settings: &TableSettings,
    schema: &Schema,
) -> Result<TableMetadataBuilder> {
    if let Some(partitioning) = &settings.partitioning {
        // Without ids, a field that an earlier spec had gets its old id and any other a new one.
        let spec = spec::parse_partitioning(partitioning, schema)?;
        let fields = spec.fields().iter().map(|field| UnboundPartitionField {
            field_id: None,
            ..field.clone()
        });
        builder = (UnboundPartitionSpec::builder().add_partition_fields(fields))
            .and_then(|spec| builder.add_default_partition_spec(spec.build()))
            .map_err(to_invalid_error)?;
    }
    if let Some(sorted_by) = &settings.sorted_by {
        let last_added = TableMetadataBuilder::LAST_ADDED.into();
        builder = (builder.add_sort_order(parse_sort_order(sorted_by, schema)?))
            .and_then(|builder| builder.set_default_sort_order(last_added))
            .map_err(to_invalid_error)?;
    }
    Ok(builder)
}

/// Sets and removes the properties of `settings`.
pub(super) fn apply_properties(
    mut builder: TableMetadataBuilder,
    settings: TableSettings,
) -> Result<TableMetadataBuilder> {
    for (key, value) in settings.properties {
        let changed = match value {
            Some(value) => builder.set_properties([(key, value)].into()),
            None => builder.remove_properties(&[key]),
        };
        builder = changed.map_err(to_invalid_error)?;
    }
    Ok(builder)
}
