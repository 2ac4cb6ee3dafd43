//! The views of Trino and Athena: base64 of JSON in a comment, as Trino's `ViewReaderUtil` has it.

use base64::prelude::{BASE64_STANDARD, Engine};
use datafusion_hive_functions::TrinoType;
use datafusion_hive_model::{Result, Table};
use datafusion_hive_sql::Dialect;
use serde::{Deserialize, Serialize};

use super::{DeclaredType, NewView, View, ViewColumn, create_corruption_error};

const PREFIX: &str = "/* Presto View: ";
const SUFFIX: &str = " */";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Definition {
    original_sql: String,
    catalog: Option<String>,
    schema: Option<String>,
    columns: Vec<ColumnDefinition>,
    #[serde(skip_serializing_if = "Option::is_none")]
    comment: Option<String>,
    #[serde(default)]
    run_as_invoker: bool,
}

#[derive(Serialize, Deserialize)]
struct ColumnDefinition {
    name: String,
    #[serde(rename = "type")]
    type_name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    comment: Option<String>,
}

/// Returns `None` if `text` is not in Trino's form.
pub(super) fn read_view(entry: &Table, text: &str) -> Option<Result<View>> {
    let encoded = text.trim().strip_prefix(PREFIX)?.strip_suffix(SUFFIX)?;
    let json = BASE64_STANDARD
        .decode(encoded)
        .map_err(create_corruption_error);
    let definition =
        json.and_then(|json| serde_json::from_slice(&json).map_err(create_corruption_error));
    let to_column = |ColumnDefinition {
                         name,
                         type_name,
                         comment,
                     }| ViewColumn {
        name: name.to_lowercase(),
        source: Some(name),
        declared_type: Some(DeclaredType::Native(type_name)),
        comment,
    };
    Some(definition.map(|definition: Definition| View {
        query: definition.original_sql,
        dialect: Dialect::Trino,
        catalog: definition.catalog,
        schema: definition.schema.unwrap_or_else(|| entry.schema.clone()),
        columns: definition.columns.into_iter().map(to_column).collect(),
        comment: definition.comment,
        is_portable: true,
    }))
}

/// Puts `view` in `entry`. Returns `None` if Trino could not run it, since it has no column list.
pub(super) fn write_view(view: &NewView, entry: &mut Table) -> Option<()> {
    let has_unnamed_column = view
        .fields
        .iter()
        .enumerate()
        .any(|(index, field)| *field.name() == format!("_col{index}"));
    (view.statement.columns.is_empty() && !has_unnamed_column).then_some(())?;
    let columns = view.fields.iter().map(|field| {
        Some(ColumnDefinition {
            name: field.name().to_lowercase(),
            type_name: format!("{:#}", TrinoType::from_arrow(field.data_type()).ok()?),
            comment: None,
        })
    });
    let definition = Definition {
        original_sql: view.statement.query.clone(),
        catalog: Some(view.current_catalog.into()),
        schema: Some(view.context.schema.clone()),
        columns: columns.collect::<Option<_>>()?,
        comment: view.statement.comment.clone(),
        run_as_invoker: true,
    };
    let encoded = BASE64_STANDARD.encode(serde_json::to_vec(&definition).ok()?);
    entry.view_text = Some(format!("{PREFIX}{encoded}{SUFFIX}"));
    entry.parameters.extend(
        [("presto_view", "true"), ("comment", "Presto View")]
            .map(|(key, value)| (key.into(), value.into())),
    );
    Some(())
}
