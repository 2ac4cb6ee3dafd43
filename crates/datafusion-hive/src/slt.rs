//! Runs sqllogictest files.

use std::path::Path;

use async_trait::async_trait;
use datafusion::arrow::array::{Array, AsArray, RecordBatch};
use datafusion::arrow::datatypes::{DataType, UInt64Type};
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::error::{DataFusionError, Result};
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::SessionContext;
use datafusion_hive_model::Error;
use datafusion_hive_warehouse::{Location, StorageRegistry};
use futures::TryStreamExt;
use sqllogictest::{AsyncDB, DBOutput, DefaultColumnType, Runner};

use crate::error::{IntoDataFusion, reject_invalid};
use crate::{HiveCatalog, HiveSessionExt};

/// Runs a sqllogictest file through [`hive_sql`](HiveSessionExt::hive_sql) on `session`.
///
/// NULL prints as `NULL`, the empty string as `(empty)` and a timestamp as `2024-03-01 12:00:00.500`.
/// Control characters are escaped, and a leading, trailing or repeated space is `·`.
/// `SET hive.now = '...'` fixes the current time.
///
/// The files for `x.slt` go in a directory `x` beside it. In a statement, `${DATA}` is a temporary copy of
/// that directory in the current catalog's `${WAREHOUSE}`, and `${LOCAL_DATA}` is the directory itself.
///
/// # Errors
/// At the first record whose result is not the expected one.
pub async fn run_sqllogictest(session: &SessionContext, file: impl AsRef<Path>) -> Result<()> {
    let file = file.as_ref();
    let original = Location::parse(&file.with_extension("").to_string_lossy()).into_datafusion()?;
    let mut variables = vec![("${LOCAL_DATA}", original.to_string())];
    let state = session.state();
    let catalog =
        HiveCatalog::find_registered(&state, &state.config_options().catalog.default_catalog).await;
    let warehouse = catalog.map(|catalog| catalog.get_warehouse(Some(&state)));
    let mut temporary_copy = None;
    if let Some(warehouse) = warehouse.filter(|warehouse| !warehouse.read_only) {
        let copy = warehouse
            .root
            .join(&format!("slt-{}", uuid::Uuid::new_v4().simple()))
            .into_datafusion()?;
        copy_directory(&warehouse.stores, &original, &copy)
            .await
            .into_datafusion()?;
        variables.extend([
            ("${DATA}", copy.to_string()),
            ("${WAREHOUSE}", warehouse.root.to_string()),
        ]);
        temporary_copy = Some((warehouse.stores, copy));
    }

    let engine = SqlLogicTestEngine {
        session: session.clone(),
        variables,
    };
    let mut runner = Runner::new(|| std::future::ready(Ok(engine.clone())));
    runner.add_label("datafusion-hive");
    let result = runner.run_file_async(file).await;
    if let Some((stores, copy)) = temporary_copy {
        stores.delete_directory(&copy).await.into_datafusion()?;
    }
    result.or_else(|failure| reject_invalid(failure.display(false).to_string()))
}

/// Also copies hidden and empty files, which a table's listing omits.
async fn copy_directory(
    stores: &StorageRegistry,
    from: &Location,
    to: &Location,
) -> datafusion_hive_model::Result<()> {
    let files = stores
        .get_store(from)
        .await?
        .list(Some(from.path()))
        .try_collect::<Vec<_>>()
        .await;
    for file in
        files.map_err(|cause| Error::invalid(format!("cannot read {from}")).with_source(cause))?
    {
        let source = from.with_path(file.location);
        stores
            .copy(
                &source,
                &to.join(from.get_relative_path(&source).unwrap_or_default())?,
                file.size,
            )
            .await?;
    }
    Ok(())
}

#[derive(Clone)]
struct SqlLogicTestEngine {
    session: SessionContext,
    /// Substituted here, because sqllogictest's own substitution requires escaping every `$` and
    /// backslash.
    variables: Vec<(&'static str, String)>,
}

#[async_trait]
impl AsyncDB for SqlLogicTestEngine {
    type Error = DataFusionError;
    type ColumnType = DefaultColumnType;

    async fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>> {
        let sql = self
            .variables
            .iter()
            .fold(sql.to_owned(), |sql, (name, value)| {
                sql.replace(name, value)
            });
        let frame = self.session.hive_sql(&sql).await?;
        let is_write = matches!(frame.logical_plan(), LogicalPlan::Dml(_));
        let types: Vec<_> = frame
            .schema()
            .fields()
            .iter()
            .map(|field| get_column_type(field.data_type()))
            .collect();
        let batches = frame.collect().await?;
        if is_write || types.is_empty() {
            let counts = batches
                .iter()
                .filter_map(|batch| batch.columns().first()?.as_primitive_opt::<UInt64Type>());
            return Ok(DBOutput::StatementComplete(
                counts.flatten().flatten().sum(),
            ));
        }
        let rows = batches
            .iter()
            .map(format_rows)
            .collect::<Result<Vec<_>>>()?
            .concat();
        Ok(DBOutput::Rows { types, rows })
    }

    async fn shutdown(&mut self) {}

    fn engine_name(&self) -> &str {
        "datafusion-hive"
    }

    async fn sleep(duration: std::time::Duration) {
        tokio::time::sleep(duration).await;
    }
}

fn get_column_type(data_type: &DataType) -> DefaultColumnType {
    match data_type {
        _ if data_type.is_integer() => DefaultColumnType::Integer,
        _ if data_type.is_numeric() => DefaultColumnType::FloatingPoint,
        _ => DefaultColumnType::Text,
    }
}

fn format_rows(batch: &RecordBatch) -> Result<Vec<Vec<String>>> {
    let options = FormatOptions::new()
        .with_null("NULL")
        .with_timestamp_format(Some("%Y-%m-%d %H:%M:%S%.f"));
    let formatter = |column| ArrayFormatter::try_new(column, &options);
    let columns = batch
        .columns()
        .iter()
        .map(|column| formatter(column as &dyn Array))
        .collect::<Result<Vec<_>, _>>()?;
    let cell = |column: &ArrayFormatter<'_>, row| {
        Ok(escape_whitespace(&column.value(row).try_to_string()?))
    };
    (0..batch.num_rows())
        .map(|row| columns.iter().map(|column| cell(column, row)).collect())
        .collect()
}

/// sqllogictest trims and folds white space before it compares, which would hide a difference there.
fn escape_whitespace(text: &str) -> String {
    let is_edge = |neighbour: Option<char>| neighbour.is_none_or(|neighbour| neighbour == ' ');
    let show = |(at, character): (usize, char)| match character {
        ' ' if is_edge(text[..at].chars().next_back())
            || is_edge(text[at + 1..].chars().next()) =>
        {
            "·".into()
        }
        _ if character.is_control() => character.escape_default().to_string(),
        _ => character.to_string(),
    };
    if text.is_empty() {
        "(empty)".into()
    } else {
        text.char_indices().map(show).collect()
    }
}
