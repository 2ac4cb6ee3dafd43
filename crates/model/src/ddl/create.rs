//! Makes the metastore entry that a `CREATE TABLE` describes.

use crate::{
    Buckets, Column, Error, Field, Parameters, Result, SortColumn, StorageFormat, Table, TableKind,
    TimestampPrecision,
};

use super::properties::{LAYOUT_PROPERTIES, find_property, set_column_properties};
use super::validate::check_trino_restrictions;
use super::{
    ColumnDefinition, HiveClauses, Property, TableDefinition, TableElement, set_properties,
};

/// The inputs of a definition that come from the session, the catalog and other tables.
#[derive(Clone, Copy, Debug)]
pub struct TableSources<'a> {
    /// The schema, if the statement names none.
    pub schema: &'a str,
    /// The format of a table that names none and has no HiveQL clause.
    pub default_format: StorageFormat,
    /// The tables of [`TableDefinition::list_like_sources`], in that order.
    pub like: &'a [Table],
    /// The columns of the query in `CREATE TABLE AS`.
    pub query_columns: Option<&'a [Field]>,
}

/// The table that `definition` describes, with its location as written or else empty.
///
/// Pass the result to [`check_table`](super::check_table) once an Avro schema has given its columns.
///
/// # Errors
///
/// If a property is unknown or wrong, or the clauses contradict each other.
pub fn build_table(definition: &TableDefinition, sources: TableSources) -> Result<Table> {
    let schema = definition.name.schema.as_deref().unwrap_or(sources.schema);
    let mut table = Table {
        schema: schema.to_owned(),
        name: definition.name.table.clone(),
        ..Table::default()
    };
    match populate_table(&mut table, definition, sources) {
        Ok(()) => Ok(table),
        Err(error) => Err(error.context(format!("cannot create table {}", table.get_full_name()))),
    }
}

fn populate_table(
    table: &mut Table,
    definition: &TableDefinition,
    sources: TableSources,
) -> Result<()> {
    match definition.hive {
        None => sources.default_format.apply(&mut table.storage),
        Some(_) => StorageFormat::TextFile.apply(&mut table.storage),
    }
    let mut columns = expand_column_list(table, definition, sources.like)?;
    match sources.query_columns {
        Some(_) if !columns.is_empty() => {
            return Err(Error::invalid(
                "CREATE TABLE AS takes its column types from the query",
            ));
        }
        Some(fields) => columns = build_query_columns(fields, &definition.column_aliases)?,
        None if !definition.column_aliases.is_empty() => {
            return Err(Error::invalid("every column needs a type"));
        }
        None => {}
    }
    let mut keys: Vec<_> = table.partition_keys.drain(..).map(|key| key.name).collect();
    if let Some(hive) = &definition.hive {
        // Hive would make the table in HBase, and delete it there at DROP.
        if is_hbase(hive) && (!hive.external || hive.location.is_some()) {
            return Err(
                Error::unsupported("an HBase table must be EXTERNAL, with no LOCATION")
                    .with_help("create the table in HBase, and set hbase.table.name to its name"),
            );
        }
        let typed = hive.partition_columns.iter().map(|key| key.name.clone());
        keys.extend(hive.partition_names.iter().cloned().chain(typed));
        if sources.query_columns.is_none() {
            columns.sort_by_key(|column| keys.iter().position(|key| *key == column.name));
        } else if !hive.partition_columns.is_empty() {
            return Err(Error::invalid(
                "in CREATE TABLE AS, PARTITIONED BY takes names without types",
            ));
        }
        columns.extend(hive.partition_columns.iter().cloned());
    } else if let Some(names) = find_property(&definition.properties, "partitioned_by") {
        keys = names.require_column_names("partitioned_by")?;
    }
    set_columns(table, &columns, &keys)?;
    match &definition.hive {
        Some(hive) => apply_hive_clauses(table, hive),
        None => apply_trino_properties(table, &definition.properties)?,
    }
    for column in &columns {
        column.ensure_no_constraints()?;
        set_column_properties(table, &column.name, &column.properties)?;
    }
    if let Some(comment) = &definition.comment {
        table.parameters.insert("comment".into(), comment.clone());
    }
    if table.kind == TableKind::External {
        table.parameters.insert("EXTERNAL".into(), "TRUE".into());
    }
    Ok(())
}

/// The column list with each `LIKE` expanded. One of them may also give `table` its settings.
fn expand_column_list(
    table: &mut Table,
    definition: &TableDefinition,
    like: &[Table],
) -> Result<Vec<ColumnDefinition>> {
    let (mut columns, mut like, mut inherited) = (Vec::new(), like.iter(), false);
    for element in &definition.elements {
        let (name, including_properties) = match element {
            TableElement::Column(column) => {
                columns.push(column.clone());
                continue;
            }
            TableElement::Like {
                source,
                including_properties,
            } => (source, *including_properties),
        };
        let source = like.next();
        let source =
            source.ok_or_else(|| Error::not_found(format!("table {name} does not exist")))?;
        columns.extend(get_column_definitions(source)?);
        if !including_properties || source.kind == TableKind::View {
            continue;
        }
        if source.is_iceberg() {
            let message =
                format!("copying the properties of Iceberg table {name} is not supported");
            return Err(
                Error::unsupported(message).with_help(format!("(LIKE {name}) copies its columns"))
            );
        }
        if std::mem::replace(&mut inherited, true) {
            return Err(Error::invalid(
                "only one LIKE may have INCLUDING PROPERTIES",
            ));
        }
        table.storage = source.storage.clone();
        table.storage.location.clear();
        table.partition_keys.clone_from(&source.partition_keys);
        table.parameters = get_defining_parameters(source);
        table.clear_name_history();
        // These describe the other table's files, not the kind of table that it is.
        table.storage.serde_parameters.remove("path");
        for key in [
            "comment",
            "storage.location.template",
            "external.table.purge",
            "transactional",
        ] {
            table.parameters.remove(key);
        }
    }
    Ok(columns)
}

/// A table's data columns and then its partition keys, with their types parsed.
pub fn get_column_definitions(table: &Table) -> Result<Vec<ColumnDefinition>> {
    let mut fields = table.get_data_fields(TimestampPrecision::Micros)?;
    fields.extend(table.get_partition_fields(TimestampPrecision::Micros)?);
    let columns = table.storage.columns.iter().chain(&table.partition_keys);
    let definition = |(column, field): (&Column, Field)| ColumnDefinition {
        comment: column.comment.clone(),
        ..ColumnDefinition::new(field.name, field.hive_type)
    };
    Ok(columns.zip(fields).map(definition).collect())
}

/// Returns the parameters of `table`, except those that record its kind, statistics or history.
pub fn get_defining_parameters(table: &Table) -> Parameters {
    const GENERATED_KEYS: &str = "EXTERNAL TRANSLATED_TO_EXTERNAL transient_lastDdlTime last_modified_by \
        last_modified_time numFiles numFilesErasureCoded numPartitions numRows rawDataSize \
        totalSize COLUMN_STATS_ACCURATE STATS_GENERATED_VIA_STATS_TASK presto_query_id \
        presto_version trino_query_id trino_version";
    const COLUMN_KEY_PREFIXES: [&str; 3] = ["precision.", "former_names.", "dropped_columns"];
    let mut parameters = table.parameters.clone();
    parameters.retain(|key, _| match key.strip_prefix("dfhive.") {
        Some(suffix) => COLUMN_KEY_PREFIXES
            .iter()
            .any(|prefix| suffix.starts_with(prefix)),
        None => !GENERATED_KEYS.split(' ').any(|record| record == key),
    });
    parameters
}

fn build_query_columns(fields: &[Field], aliases: &[String]) -> Result<Vec<ColumnDefinition>> {
    if !aliases.is_empty() && aliases.len() != fields.len() {
        let (listed, found) = (aliases.len(), fields.len());
        return Err(Error::invalid(format!(
            "{listed} column names are listed but the query has {found}"
        )));
    }
    let column = |(index, field): (usize, &Field)| {
        let name = aliases.get(index).unwrap_or(&field.name);
        ColumnDefinition::new(name.to_lowercase(), field.hive_type.clone())
    };
    Ok(fields.iter().enumerate().map(column).collect())
}

fn set_columns(table: &mut Table, columns: &[ColumnDefinition], keys: &[String]) -> Result<()> {
    if let Some(key) = keys
        .iter()
        .find(|&key| columns.iter().all(|column| column.name != *key))
    {
        return Err(Error::invalid(format!(
            "partition column {key} is not a column of the table"
        )));
    }
    let (data, last) = columns.split_at(columns.len().saturating_sub(keys.len()));
    if !last.iter().map(|column| &column.name).eq(keys) {
        let keys = keys.join(", ");
        return Err(Error::invalid(format!(
            "the partition columns ({keys}) must be the last columns, in the same order"
        )));
    }
    table.storage.columns = data.iter().map(ColumnDefinition::to_column).collect();
    table.partition_keys = last.iter().map(ColumnDefinition::to_column).collect();
    for ColumnDefinition {
        name, hive_type, ..
    } in columns
    {
        table.record_precision(name, hive_type);
    }
    Ok(())
}

pub(super) fn is_hbase(hive: &HiveClauses) -> bool {
    hive.stored_by
        .as_ref()
        .is_some_and(|handler| handler.ends_with(".HBaseStorageHandler"))
}

fn apply_hive_clauses(table: &mut Table, hive: &HiveClauses) {
    let storage = &mut table.storage;
    if let Some(format) = &hive.stored_as {
        format.apply(storage);
    }
    if let Some(handler) = &hive.stored_by {
        table
            .parameters
            .insert("storage_handler".into(), handler.clone());
        for class in [
            &mut storage.input_format,
            &mut storage.output_format,
            &mut storage.serde,
        ] {
            class.clear();
        }
        if is_hbase(hive) {
            storage.serde = "org.apache.hadoop.hive.hbase.HBaseSerDe".into();
        }
    }
    if let Some(serde) = &hive.serde {
        storage.serde.clone_from(serde);
    }
    storage
        .serde_parameters
        .extend(hive.serde_parameters.clone());
    storage.buckets = hive.buckets.clone().or(storage.buckets.take());
    storage.location = hive.location.clone().unwrap_or_default();
    table.parameters.extend(hive.parameters.clone());
    if hive.external || table.is_parameter_true("EXTERNAL") {
        table.kind = TableKind::External;
    }
}

fn apply_trino_properties(table: &mut Table, properties: &[Property]) -> Result<()> {
    if let Some(location) = find_property(properties, "external_location") {
        location
            .require_string("external_location")?
            .clone_into(&mut table.storage.location);
        table.kind = TableKind::External;
    }
    set_buckets(table, properties)?;
    let mut others = properties.to_vec();
    others.retain(|(name, _)| !LAYOUT_PROPERTIES.contains(&name.as_str()));
    set_properties(table, &others)?;
    check_trino_restrictions(table, properties)
}

fn set_buckets(table: &mut Table, properties: &[Property]) -> Result<()> {
    let names = |name| {
        find_property(properties, name)
            .map_or(Ok(Vec::new()), |value| value.require_column_names(name))
    };
    let count = |name| {
        find_property(properties, name)
            .map(|value| value.require_count(name))
            .transpose()
    };
    let (columns, sorted_by) = (names("bucketed_by")?, names("sorted_by")?);
    let version = count("bucketing_version")?;
    let count = count("bucket_count")?.unwrap_or(0);
    if columns.is_empty() != (count == 0) {
        return Err(Error::invalid(
            "bucketed_by and a bucket_count above zero must be given together",
        ));
    }
    if columns.is_empty() {
        if !sorted_by.is_empty() || version.is_some() {
            return Err(Error::invalid(
                "sorted_by and bucketing_version need bucketed_by and bucket_count",
            ));
        }
        return Ok(());
    }
    let sort_column = |text: &String| {
        let descending = text.strip_suffix(" desc");
        let name = descending.or(text.strip_suffix(" asc")).unwrap_or(text);
        SortColumn {
            name: name.trim().to_owned(),
            descending: descending.is_some(),
        }
    };
    table.storage.buckets = Some(Buckets {
        columns,
        count,
        sorted_by: sorted_by.iter().map(sort_column).collect(),
    });
    let version = version.unwrap_or(1).to_string();
    table.parameters.insert("bucketing_version".into(), version);
    Ok(())
}
