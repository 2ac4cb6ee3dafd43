//! Converts between Glue's types and the model.
//!
//! An update replaces a whole definition, so it starts from every field of the stored one.

use std::collections::HashMap;

use aws_sdk_glue::error::BuildError;
use aws_sdk_glue::types as glue;
use datafusion_hive_model::{
    Column, Database, Error, Parameters, Partition, Result, StorageDescriptor, Table,
};

use crate::LINK_TARGET;
use crate::remote::{self, to_non_empty};

pub(super) fn convert_build_error(cause: BuildError) -> Error {
    Error::invalid("the definition lacks a field that AWS Glue requires").with_source(cause)
}

/// The parameter that marks a resource link, with the parts of its target's name.
fn format_link_target(parts: &[Option<&str>]) -> (String, String) {
    let parts: Vec<_> = parts.iter().flatten().copied().collect();
    (LINK_TARGET.into(), parts.join("."))
}

pub(super) fn read_database(stored: glue::Database) -> Database {
    let mut parameters = read_parameters(stored.parameters);
    parameters.extend(
        (stored.target_database.as_ref())
            .map(|target| format_link_target(&[target.catalog_id(), target.database_name()])),
    );
    Database {
        name: stored.name.to_lowercase(),
        location: stored.location_uri.as_deref().and_then(to_non_empty),
        comment: stored.description,
        parameters,
    }
}

pub(super) fn build_database_input(schema: &Database) -> Result<glue::DatabaseInput> {
    let input = glue::DatabaseInput::builder()
        .name(&schema.name)
        .set_location_uri(schema.location.clone())
        .set_description(schema.comment.clone())
        .set_parameters(write_parameters(&schema.parameters));
    input.build().map_err(convert_build_error)
}

/// `schema` is the requested name, which for a resource link is not the stored one.
pub(super) fn read_table(schema: &str, stored: glue::Table) -> Table {
    let (dialect, view_text) = read_view_text(&stored);
    let mut parameters = read_parameters(stored.parameters);
    parameters.extend(dialect.map(|dialect| (crate::VIEW_DIALECT_PARAMETER.into(), dialect)));
    parameters.extend(stored.target_table.as_ref().map(|target| {
        format_link_target(&[target.catalog_id(), target.database_name(), target.name()])
    }));
    Table {
        schema: schema.to_owned(),
        name: stored.name.to_lowercase(),
        kind: remote::parse_table_kind(
            stored.table_type.as_deref().unwrap_or_default(),
            &parameters,
        ),
        storage: read_storage(stored.storage_descriptor),
        partition_keys: read_columns(stored.partition_keys),
        parameters,
        view_text,
    }
}

/// Returns the dialect of a view that has several, and its text. A stale representation does not count.
fn read_view_text(stored: &glue::Table) -> (Option<String>, Option<String>) {
    let select = |original: Option<&str>, expanded: Option<&str>| {
        remote::select_view_text(original.unwrap_or_default(), expanded.unwrap_or_default())
    };
    let Some(definition) = stored.view_definition() else {
        return (
            None,
            select(stored.view_original_text(), stored.view_expanded_text()),
        );
    };
    let current = [glue::ViewDialect::Athena, glue::ViewDialect::Spark]
        .into_iter()
        .find_map(|dialect| {
            let mut representations = definition.representations().iter();
            let found = representations.find(|found| {
                found.dialect() == Some(&dialect) && found.is_stale() != Some(true)
            })?;
            Some((
                dialect.as_str().to_owned(),
                select(found.view_original_text(), found.view_expanded_text())?,
            ))
        });
    current.unzip()
}

pub(super) fn build_table_input(
    stored: Option<&glue::Table>,
    new: &Table,
) -> Result<glue::TableInput> {
    let blank = || {
        glue::Table::builder()
            .name(&new.name)
            .build()
            .map_err(convert_build_error)
    };
    let stored = stored.cloned().map_or_else(blank, Ok)?;
    if let Some(target) = stored.target_table {
        // The other fields of a resource link describe its target.
        let link = glue::TableInput::builder().name(&new.name);
        return link
            .target_table(target)
            .build()
            .map_err(convert_build_error);
    }
    if stored.view_definition.is_some() {
        let message = format!(
            "changing {}, a view with several dialects, is not supported",
            new.get_full_name()
        );
        return Err(Error::unsupported(message));
    }
    let old = read_table(&new.schema, stored.clone());
    let (table_type, parameters) = remote::encode_table_kind(new, &old);
    let (original_text, expanded_text) = if old.view_text == new.view_text {
        (stored.view_original_text, stored.view_expanded_text)
    } else {
        (new.view_text.clone(), new.view_text.clone())
    };
    let input = glue::TableInput::builder()
        .name(&new.name)
        .table_type(table_type)
        .set_parameters(write_parameters(&parameters))
        .storage_descriptor(edit_storage(stored.storage_descriptor, &new.storage)?)
        .set_partition_keys(edit_columns(stored.partition_keys, &new.partition_keys)?)
        .set_view_original_text(original_text)
        .set_view_expanded_text(expanded_text)
        .set_description(stored.description)
        .set_owner(stored.owner)
        .set_last_access_time(stored.last_access_time)
        .set_last_analyzed_time(stored.last_analyzed_time)
        .retention(stored.retention)
        .set_federated_table(stored.federated_table);
    input.build().map_err(convert_build_error)
}

pub(super) fn read_partition(stored: glue::Partition) -> Partition {
    Partition {
        values: stored.values.unwrap_or_default(),
        storage: read_storage(stored.storage_descriptor),
        parameters: read_parameters(stored.parameters),
    }
}

pub(super) fn build_partition_input(
    stored: Option<&glue::Partition>,
    new: &Partition,
) -> Result<glue::PartitionInput> {
    let stored = stored
        .cloned()
        .unwrap_or_else(|| glue::Partition::builder().build());
    let input = glue::PartitionInput::builder()
        .set_values(Some(new.values.clone()))
        .storage_descriptor(edit_storage(stored.storage_descriptor, &new.storage)?)
        .set_parameters(write_parameters(&new.parameters))
        .set_last_access_time(stored.last_access_time)
        .set_last_analyzed_time(stored.last_analyzed_time);
    Ok(input.build())
}

fn read_storage(stored: Option<glue::StorageDescriptor>) -> StorageDescriptor {
    let Some(stored) = stored else {
        return StorageDescriptor::default();
    };
    let order =
        (stored.sort_columns().iter()).map(|order| (order.column.clone(), order.sort_order.into()));
    let buckets = remote::decode_buckets(
        stored.number_of_buckets.into(),
        stored.bucket_columns(),
        order,
    );
    let serde = stored
        .serde_info
        .unwrap_or_else(|| glue::SerDeInfo::builder().build());
    StorageDescriptor {
        location: stored.location.unwrap_or_default(),
        columns: read_columns(stored.columns),
        input_format: stored.input_format.unwrap_or_default(),
        output_format: stored.output_format.unwrap_or_default(),
        serde: serde.serialization_library.unwrap_or_default(),
        serde_parameters: read_parameters(serde.parameters),
        buckets,
    }
}

fn edit_storage(
    stored: Option<glue::StorageDescriptor>,
    new: &StorageDescriptor,
) -> Result<glue::StorageDescriptor> {
    let same_buckets = stored.is_some() && read_storage(stored.clone()).buckets == new.buckets;
    let mut edited = stored.unwrap_or_else(|| glue::StorageDescriptor::builder().build());
    edited.columns = edit_columns(edited.columns, &new.columns)?;
    edited.location = to_non_empty(&new.location);
    edited.input_format = to_non_empty(&new.input_format);
    edited.output_format = to_non_empty(&new.output_format);
    let serde = edited
        .serde_info
        .get_or_insert_with(|| glue::SerDeInfo::builder().build());
    serde.serialization_library = to_non_empty(&new.serde);
    serde.parameters = write_parameters(&new.serde_parameters);
    if !same_buckets {
        let buckets = new.buckets.as_ref();
        let order = buckets.iter().flat_map(|buckets| &buckets.sorted_by);
        let order = order.map(|key| {
            glue::Order::builder()
                .column(&key.name)
                .sort_order(i32::from(!key.descending))
                .build()
        });
        edited.sort_columns = Some(
            order
                .collect::<Result<_, _>>()
                .map_err(convert_build_error)?,
        );
        edited.number_of_buckets = buckets.map_or(-1, |buckets| buckets.count as i32);
        edited.bucket_columns = Some(
            buckets
                .map(|buckets| buckets.columns.clone())
                .unwrap_or_default(),
        );
    }
    Ok(edited)
}

fn read_columns(stored: Option<Vec<glue::Column>>) -> Vec<Column> {
    let column = |stored: glue::Column| Column {
        name: stored.name.to_lowercase(),
        type_name: stored.r#type.unwrap_or_default(),
        comment: stored.comment,
    };
    stored.into_iter().flatten().map(column).collect()
}

fn edit_columns(
    stored: Option<Vec<glue::Column>>,
    columns: &[Column],
) -> Result<Option<Vec<glue::Column>>> {
    let stored = stored.into_iter().flatten();
    let mut parameters: HashMap<_, _> = stored
        .map(|column| (column.name.to_lowercase(), column.parameters))
        .collect();
    let edited = columns.iter().map(|column| {
        glue::Column::builder()
            .name(&column.name)
            .r#type(&column.type_name)
            .set_comment(column.comment.clone())
            .set_parameters(parameters.remove(&column.name).flatten())
            .build()
    });
    edited
        .collect::<Result<_, _>>()
        .map(Some)
        .map_err(convert_build_error)
}

fn read_parameters(stored: Option<HashMap<String, String>>) -> Parameters {
    stored.into_iter().flatten().collect()
}

fn write_parameters(parameters: &Parameters) -> Option<HashMap<String, String>> {
    let parameters = parameters.clone().into_iter();
    Some(parameters.filter(|(key, _)| key != LINK_TARGET).collect())
}
