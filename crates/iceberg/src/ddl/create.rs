//! `CREATE TABLE` for Iceberg, in the syntax of Trino, Athena and Hive.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion_hive_metastore::resolve_key;
use datafusion_hive_model::ddl::{
    ColumnDefinition, TableDefinition, TableElement, TableSources, build_table, check_name,
    check_table,
};
use datafusion_hive_model::{Column, Error, Field, Result, Table, TimestampPrecision};
use datafusion_hive_warehouse::ddl::StatementContext;
use datafusion_hive_warehouse::{Location, OWNS_FILES, TableType, Warehouse};
use iceberg::spec::{FormatVersion, Schema, TableMetadata, TableMetadataBuilder};
use uuid::Uuid;

use super::columns::apply_column_definition;
use super::like::expand_elements;
use super::properties::{PREVIOUS_VERSIONS_MAX, TableSettings};
use super::replace::prepare_replacement;
use super::sort_order::parse_sort_order;
use crate::catalog::{RestIcebergCatalog, mark_as_iceberg};
use crate::commit::DELETE_AFTER_COMMIT;
use crate::error::{to_corrupt_error, to_invalid_error};
use crate::table::TableState;
use crate::write::FORMAT;
use crate::{IcebergTable, spec, types};

/// Each metadata file repeats every snapshot, so a new table keeps only the latest files.
const DEFAULT_PROPERTIES: [(&str, &str); 2] =
    [(DELETE_AFTER_COMMIT, "true"), (PREVIOUS_VERSIONS_MAX, "10")];

/// Whether `definition` makes an Iceberg table in `warehouse`.
pub fn creates_iceberg(warehouse: &Warehouse, definition: &TableDefinition) -> bool {
    // A location alone points at files that are there already.
    let has_location = definition
        .hive
        .as_ref()
        .is_some_and(|hive| hive.location.is_some());
    (definition.requests_iceberg())
        .unwrap_or(warehouse.default_table_type == TableType::Iceberg && !has_location)
}

impl IcebergTable {
    /// The table that `definition` describes, which exists or replaces another once it is
    /// [committed](Self::commit) to.
    /// `None` if `IF NOT EXISTS` finds one. `query_columns` are those of `CREATE TABLE AS`.
    ///
    /// # Errors
    /// If the definition is wrong; `AlreadyExists` if the name is taken.
    pub async fn prepare(
        warehouse: &Warehouse,
        definition: &TableDefinition,
        context: &StatementContext,
        query_columns: Option<&[Field]>,
    ) -> Result<Option<Self>> {
        warehouse.check_writable()?;
        let (entry, columns, inherited) =
            build_entry(warehouse, definition, context, query_columns).await?;
        let name = entry.get_full_name();
        let existing = warehouse
            .metastore
            .get_table(&entry.schema, &entry.name)
            .await?;
        if existing.is_some() && !definition.or_replace {
            let taken = Error::already_exists(format!("table {name} already exists"));
            return if definition.if_not_exists {
                Ok(None)
            } else {
                Err(taken)
            };
        }
        let prepare = async {
            if definition.or_replace && definition.if_not_exists {
                return Err(Error::invalid(
                    "OR REPLACE cannot be combined with IF NOT EXISTS",
                ));
            }
            check_name(&entry.name)?;
            check_table(&entry)?;
            let mut settings = TableSettings::from_definition(definition)?;
            settings.inherit(inherited);
            if let Ok(format) = crate::manifest::to_file_format(warehouse.default_format) {
                (settings.properties.entry(FORMAT.into())).or_insert(Some(format.to_string()));
            }
            (settings.properties.entry("comment".into())).or_insert(definition.comment.clone());
            let fields = entry.get_data_fields(TimestampPrecision::Micros)?;
            let schema = build_schema(&fields, &entry.storage.columns)?;
            let schema = apply_column_definitions(&schema, &columns)?;
            let table = match existing {
                Some(existing) => {
                    prepare_replacement(warehouse, &existing, &schema, settings).await?
                }
                None => {
                    let is_staged = query_columns.is_some();
                    prepare_new_table(warehouse, entry, schema, settings, is_staged).await?
                }
            };
            table.get_write_layout().map(|_| Some(table))
        };
        (prepare.await)
            .map_err(|error: Error| error.context(format_args!("cannot create table {name}")))
    }

    /// The columns as a metastore holds them.
    pub fn to_metastore_columns(&self) -> Vec<Column> {
        let columns = self.fields().iter().zip(self.schema.as_struct().fields());
        let column = |(field, stored): (&Field, &Arc<iceberg::spec::NestedField>)| Column {
            name: field.name.clone(),
            type_name: field.hive_type.to_string(),
            comment: stored.doc.clone(),
        };
        columns.map(column).collect()
    }
}

/// A REST catalog creates the table at once, unless it `is_staged`.
async fn prepare_new_table(
    warehouse: &Warehouse,
    mut entry: Table,
    schema: Schema,
    mut settings: TableSettings,
    is_staged: bool,
) -> Result<IcebergTable> {
    let rest_catalog = warehouse.metastore.as_rest_catalog();
    entry.parameters.clear();
    mark_as_iceberg(&mut entry);
    let location = match settings.location.as_deref() {
        Some(location) => {
            let location = Location::parse(location)?;
            ensure_location_is_free(warehouse, &location).await?;
            location
        }
        // The server replaces this location.
        None if rest_catalog.is_some() => {
            settings
                .properties
                .insert(OWNS_FILES.into(), Some("true".into()));
            warehouse.root.clone()
        }
        None => {
            entry.parameters.insert(OWNS_FILES.into(), "true".into());
            let directory = warehouse
                .get_default_location(&entry.schema, &entry.name)
                .await?;
            // The table must not own, and later delete, the files that are already there.
            match warehouse.stores.directory_exists(&directory).await? {
                true => Location::parse(&format!("{directory}-{}", Uuid::new_v4().simple()))?,
                false => directory,
            }
        }
    };
    entry.storage.location = location.to_qualified().to_string();
    let properties =
        (settings.properties.into_iter()).filter_map(|(key, value)| Some((key, value?)));
    let metadata = build_metadata(
        schema,
        &settings.partitioning.unwrap_or_default(),
        &settings.sorted_by.unwrap_or_default(),
        &location,
        settings.version,
        properties.collect(),
    )?;
    let mut table = IcebergTable::new(warehouse, entry, metadata, TableState::New)?;
    Arc::make_mut(&mut table.entry).storage.columns = table.to_metastore_columns();
    let Some(client) = rest_catalog else {
        return Ok(table);
    };
    table.get_write_layout()?;
    (RestIcebergCatalog { warehouse, client })
        .create_table(&table, settings.location.is_some(), is_staged)
        .await
}

/// Rejects `location` if an Iceberg table of the catalog has it, or has its metadata there.
pub(crate) async fn ensure_location_is_free(
    warehouse: &Warehouse,
    location: &Location,
) -> Result<()> {
    let metadata_directory = location.join("metadata")?;
    if !warehouse.stores.directory_exists(location).await? {
        return Ok(());
    }
    let metastore = &warehouse.metastore;
    let directories = [location.to_string(), metadata_directory.to_string()];
    let keys = directories
        .each_ref()
        .map(|directory| resolve_key(directory));
    for found in metastore
        .find_overlapping_locations(&directories[..1])
        .await?
    {
        if found.partition.is_none()
            && keys.contains(&resolve_key(&found.location))
            && let Some(owner) = metastore.get_table(&found.schema, &found.table).await?
            && owner.is_iceberg()
        {
            let name = owner.get_full_name();
            return Err(Error::invalid(format!(
                "{location} is the location of Iceberg table {name}"
            ))
            .with_help(
                "the maintenance of one table would delete the other's files; use another location",
            ));
        }
    }
    Ok(())
}

/// An entry without a location, the columns as they were declared, and what `LIKE` includes.
async fn build_entry(
    warehouse: &Warehouse,
    definition: &TableDefinition,
    context: &StatementContext,
    query_columns: Option<&[Field]>,
) -> Result<(Table, Vec<ColumnDefinition>, TableSettings)> {
    let (mut columns, inherited) = expand_elements(warehouse, definition, context).await?;
    columns.extend((definition.hive.iter()).flat_map(|hive| hive.partition_columns.clone()));
    let to_element = |column: &ColumnDefinition| {
        TableElement::Column(ColumnDefinition::new(
            column.name.clone(),
            column.hive_type.clone(),
        ))
    };
    let plain = TableDefinition {
        elements: columns.iter().map(to_element).collect(),
        properties: Vec::new(),
        hive: None,
        ..definition.clone()
    };
    let sources = TableSources {
        schema: context.schema_of(&definition.name)?,
        default_format: warehouse.default_format,
        like: &[],
        query_columns,
    };
    let mut entry = build_table(&plain, sources)?;
    mark_as_iceberg(&mut entry);
    Ok((entry, columns, inherited))
}

fn apply_column_definitions(schema: &Schema, columns: &[ColumnDefinition]) -> Result<Schema> {
    let mut fields = schema.as_struct().fields().to_vec();
    for field in &mut fields {
        if let Some(column) = columns.iter().find(|column| column.name == field.name) {
            apply_column_definition(Arc::make_mut(field), column)?;
        }
    }
    Schema::builder()
        .with_fields(fields)
        .build()
        .map_err(to_invalid_error)
}

/// A schema of optional columns with the types of `fields` and the comments of `columns`.
pub(crate) fn build_schema<'a>(
    fields: &[Field],
    columns: impl IntoIterator<Item = &'a Column>,
) -> Result<Schema> {
    let members: Vec<_> = fields
        .iter()
        .map(|field| (field.name.clone(), field.hive_type.clone()))
        .collect();
    let fields = types::new_fields(&members, &mut 0).into_iter().zip(columns);
    let fields = fields.map(|(mut field, column)| {
        field.doc.clone_from(&column.comment);
        Arc::new(field)
    });
    Schema::builder()
        .with_fields(fields)
        .build()
        .map_err(to_invalid_error)
}

/// The metadata of an empty table. Its format is 2, which every engine reads, unless the schema
/// has nanosecond timestamps or defaults, which need 3.
pub(crate) fn build_metadata(
    schema: Schema,
    partitioning: &[String],
    sorted_by: &[String],
    location: &Location,
    version: Option<FormatVersion>,
    mut properties: HashMap<String, String>,
) -> Result<TableMetadata> {
    for (key, value) in DEFAULT_PROPERTIES {
        properties.entry(key.into()).or_insert_with(|| value.into());
    }
    let sort_order = parse_sort_order(sorted_by, &schema)?;
    let version = version.unwrap_or(types::get_min_format_version(&schema).max(FormatVersion::V2));
    types::check_version(&schema, version)?;
    let spec = spec::parse_partitioning(partitioning, &schema)?;
    let location = location.to_qualified().to_string();
    let builder =
        TableMetadataBuilder::new(schema, spec, sort_order, location, version, properties);
    Ok(builder
        .and_then(TableMetadataBuilder::build)
        .map_err(to_invalid_error)?
        .metadata)
}

/// The JSON of an Iceberg schema with these columns, for the metadata of a view.
///
/// # Errors
/// If a column's type is invalid, or two columns have the same name.
pub fn encode_schema(columns: &[Column]) -> Result<serde_json::Value> {
    let to_field = |column: &Column| Ok(Field::new(column.name.clone(), column.type_name.parse()?));
    let fields = columns.iter().map(to_field).collect::<Result<Vec<_>>>()?;
    serde_json::to_value(build_schema(&fields, columns)?).map_err(to_corrupt_error)
}
