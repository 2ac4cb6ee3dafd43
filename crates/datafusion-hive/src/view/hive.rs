//! Views whose text is plain SQL: Hive's, Spark's, and Glue's views of several dialects.

use std::ops::ControlFlow;

use datafusion::sql::parser::Statement;
use datafusion::sql::resolve::resolve_table_references;
use datafusion::sql::sqlparser::ast::{self, Expr, visit_expressions, visit_relations};
use datafusion_hive_metastore::VIEW_DIALECT_PARAMETER;
use datafusion_hive_model::{Error, HiveType, Result, Table};
use datafusion_hive_sql::{Dialect, parse_query, quote_name};

use super::{NewView, View, list_entry_columns};

/// The functions that give the same results in Spark as in Hive.
#[rustfmt::skip]
const SPARK_COMPATIBLE_FUNCTIONS: &[&str] = &[
    "abs", "add_months", "array_contains", "avg", "coalesce", "concat", "concat_ws", "count", "current_date",
    "current_timestamp", "date_add", "date_sub", "datediff", "day", "dayofmonth", "dense_rank", "explode",
    "first_value", "get_json_object", "hour", "if", "instr", "lag", "last_day", "last_value", "lead", "length",
    "lower", "lpad", "ltrim", "max", "md5", "min", "minute", "month", "nullif", "nvl", "posexplode", "quarter",
    "rank", "regexp_extract", "regexp_replace", "round", "row_number", "rpad", "rtrim", "second", "size", "split",
    "substr", "substring", "sum", "to_date", "trim", "upper", "year",
];

pub(super) fn read_view(entry: &Table, text: &str) -> Result<View> {
    if text.is_empty() {
        return Err(Error::unsupported(
            "the view has no current query in the dialect of Athena, Spark or Hive",
        ));
    }
    let is_spark = entry
        .parameters
        .keys()
        .any(|key| key.starts_with("view.query.out.") || key.starts_with("spark.sql."));
    let dialect = match entry.get_parameter(VIEW_DIALECT_PARAMETER) {
        Some("ATHENA") => Dialect::Trino,
        None if !is_spark => Dialect::Hive,
        _ => check_spark_query(entry, text)?,
    };
    let mut columns = Vec::from_iter(list_entry_columns(entry));
    for (index, column) in columns.iter_mut().enumerate() {
        if let Some(source) = entry.get_parameter(&format!("view.query.out.col.{index}")) {
            column.source = Some(source.into());
        }
    }
    let schema = entry
        .get_parameter("view.catalogAndNamespace.part.1")
        .or(entry.get_parameter("view.default.database"));
    Ok(View {
        query: text.into(),
        dialect,
        catalog: entry
            .get_parameter("view.catalogAndNamespace.part.0")
            .map(String::from),
        schema: schema.unwrap_or(&entry.schema).into(),
        columns,
        comment: entry.get_parameter("comment").map(String::from),
        is_portable: true,
    })
}

/// Returns the dialect that gives Spark's answer to `query`, or an error if none is known to.
pub(super) fn check_spark_query(entry: &Table, query: &str) -> Result<Dialect> {
    let reject = |what: String| {
        Err(Error::unsupported(format!("a Spark view with {what} is not supported, since the hive dialect may give another answer"))
            .with_help("declare its query under another name with CREATE VIEW"))
    };
    if entry.is_parameter_true("view.sqlConfig.spark.sql.ansi.enabled") {
        return reject("spark.sql.ansi.enabled".into());
    }
    let zone = entry.get_parameter("view.sqlConfig.spark.sql.session.timeZone");
    if let Some(zone) =
        zone.filter(|zone| !matches!(*zone, "UTC" | "Etc/UTC" | "GMT" | "Z" | "+00:00"))
    {
        return reject(format!("the time zone {zone}"));
    }
    let search = visit_expressions(&parse_query(query, Dialect::Hive)?, |expr| match expr {
        Expr::Function(call)
            if !SPARK_COMPATIBLE_FUNCTIONS
                .contains(&call.name.to_string().to_lowercase().as_str()) =>
        {
            ControlFlow::Break(format!("the function {}", call.name))
        }
        _ => ControlFlow::Continue(()),
    });
    search.break_value().map_or(Ok(Dialect::Hive), reject)
}

/// Puts `view` in `entry`. Returns `None` if Hive could not run it.
pub(super) fn write_view(view: &NewView, entry: &mut Table) -> Option<()> {
    let has_hive_types = view
        .fields
        .iter()
        .all(|field| HiveType::from_arrow(field.data_type()).is_ok());
    (view.current_catalog == view.context.catalog && has_hive_types).then_some(())?;
    let mut text = qualify_table_names(&view.statement.query, &view.context.schema)?;
    if !view.statement.columns.is_empty() {
        let items = view.fields.iter().zip(&view.statement.columns);
        let items = items.map(|(field, (name, _))| {
            format!("{} AS {}", quote_name(field.name()), quote_name(name))
        });
        text = format!(
            "SELECT {} FROM ({text}) {}",
            Vec::from_iter(items).join(", "),
            quote_name(&entry.name)
        );
    }
    entry.view_text = Some(text);
    Some(())
}

/// Hive resolves the names in a view's text in the reader's database, so each gets `schema`. Returns
/// `None` for a name with a catalog, or one that is both a table and a common table expression.
fn qualify_table_names(text: &str, schema: &str) -> Option<String> {
    let query = parse_query(text, Dialect::Hive).ok()?;
    let statement = Statement::Statement(Box::new(ast::Statement::Query(query.clone())));
    let (tables, ctes) = resolve_table_references(&statement, true).ok()?;
    tables
        .iter()
        .all(|table| table.catalog().is_none() && !ctes.contains(table))
        .then_some(())?;
    let mut starts = Vec::new();
    let _ = visit_relations(&query, |name| {
        if let [part] = name.0.as_slice()
            && let Some(table) = part.as_ident().filter(|table| {
                !ctes
                    .iter()
                    .any(|cte| cte.table() == table.value.to_lowercase())
            })
        {
            starts.push((table.span.start.line, table.span.start.column));
        }
        ControlFlow::<()>::Continue(())
    });
    let mut qualified = String::new();
    for (line, line_number) in text.split_inclusive('\n').zip(1..) {
        for (character, column) in line.chars().zip(1..) {
            if starts.contains(&(line_number, column)) {
                qualified.push_str(&(quote_name(schema) + "."));
            }
            qualified.push(character);
        }
    }
    Some(qualified)
}
