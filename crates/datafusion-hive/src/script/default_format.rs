//! The settings that complete the format of a new table.

use datafusion_hive_model::ddl::{FileFormat, TableDefinition, TableElement};
use datafusion_hive_model::{Error, Result, StorageFormat};
use datafusion_hive_sql::{Command, Statement};

use super::Variables;

pub(super) const DEFAULT_FORMAT_KEY: &str = "hive.default.fileformat";
/// Overrides [`DEFAULT_FORMAT_KEY`] for a table that is not external, unless it is `none`.
pub(super) const MANAGED_FORMAT_KEY: &str = "hive.default.fileformat.managed";
pub(super) const RCFILE_SERDE_KEY: &str = "hive.default.rcfile.serde";

/// Returns the format that `STORED AS RCFILE` means with the SerDe `class`.
pub(super) fn parse_rcfile_serde(class: &str) -> Result<StorageFormat> {
    match class
        .trim_matches(['\'', '"'])
        .strip_prefix("org.apache.hadoop.hive.serde2.columnar.")
    {
        Some("ColumnarSerDe") => Ok(StorageFormat::RcText),
        Some("LazyBinaryColumnarSerDe") => Ok(StorageFormat::RcBinary),
        _ => Err(Error::unsupported(format!(
            "{RCFILE_SERDE_KEY}={class} is not supported; ColumnarSerDe and LazyBinaryColumnarSerDe are"
        ))),
    }
}

pub(super) fn parse_default_format(key: &str, value: &str) -> Result<Option<StorageFormat>> {
    let name = value.trim_matches(['\'', '"']).to_uppercase();
    match name.as_str() {
        "NONE" if key == MANAGED_FORMAT_KEY => Ok(None),
        "RCFILE" => Ok(Some(StorageFormat::RcBinary)),
        "TEXTFILE" | "SEQUENCEFILE" | "ORC" | "PARQUET" => Ok(StorageFormat::from_name(&name)),
        _ => Err(Error::invalid(format!(
            "{key} must be TextFile, SequenceFile, RCfile, ORC or Parquet, not '{value}'"
        ))),
    }
}

/// Applies the settings to the `STORED AS` clause of a `CREATE TABLE`.
pub(crate) fn apply_default_format(variables: &Variables, statement: &mut Statement) -> Result<()> {
    let definition = match statement {
        Statement::Explain { statement, .. } => return apply_default_format(variables, statement),
        Statement::Command(Command::CreateTable(definition))
        | Statement::CreateTemporaryTable(definition, _) => &mut **definition,
        Statement::CreateTableAs(create) if create.is_registered => &mut create.definition,
        _ => return Ok(()),
    };
    add_stored_as(variables, definition)?;
    if let Some(class) = variables.get_setting(RCFILE_SERDE_KEY)
        && let Some(hive) = &mut definition.hive
        && let Some(FileFormat::Named(format @ StorageFormat::RcBinary)) = &mut hive.stored_as
    {
        *format = parse_rcfile_serde(class)?;
    }
    Ok(())
}

fn add_stored_as(variables: &Variables, definition: &mut TableDefinition) -> Result<()> {
    let is_like = |element: &TableElement| matches!(element, TableElement::Like { .. });
    let clauses = definition.hive.as_ref();
    if !definition.properties.is_empty()
        || definition.elements.iter().any(is_like)
        || clauses.is_some_and(|hive| hive.stored_as.is_some() || hive.stored_by.is_some())
    {
        return Ok(());
    }
    let get_format = |key| {
        let value = variables.get_setting(key);
        value.map_or(Ok(None), |value| parse_default_format(key, value))
    };
    let is_managed = clauses.is_none_or(|hive| !hive.external);
    let managed_format = get_format(MANAGED_FORMAT_KEY)?.filter(|_| is_managed);
    if let Some(format) = managed_format.or(get_format(DEFAULT_FORMAT_KEY)?) {
        definition.hive.get_or_insert_default().stored_as = Some(FileFormat::Named(format));
    }
    Ok(())
}
