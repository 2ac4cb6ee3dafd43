//! Plans the rows of an INSERT with the assignment rules.
//!
//! DataFusion's planner casts the source to the column types, and its casts are afterwards
//! indistinguishable from the user's. So the source is planned as a separate query.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::{DFSchema, TableReference};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, Values, lit};
use datafusion::sql::sqlparser::ast::{self, Query, SetExpr};
use datafusion_hive_functions::StandardFunction;
use datafusion_hive_model::Field;
use datafusion_hive_planner::get_dialect;

use crate::error::reject_invalid;
use crate::session::StatementScope;
use crate::table::HiveTable;
use crate::write::assign;

/// Plans rows with all the columns of `table`. `query` fills `columns`, and the others have their
/// defaults.
pub(super) async fn plan_rows(
    scope: &StatementScope,
    name: &TableReference,
    table: &HiveTable,
    columns: &[String],
    mut query: Box<Query>,
) -> Result<LogicalPlan> {
    check_column_list("INSERT", name, table, columns)?;
    let row_width = flatten_values(&mut query);
    let default_indexes = row_width
        .map(|_| take_default_keywords(&mut query))
        .unwrap_or_default();
    let targets = columns.iter().filter_map(|column| table.find_field(column));
    let target_types = Vec::from_iter(targets.map(|field| field.hive_type.to_arrow()));
    let source = scope.plan_insert_source(query, &target_types).await?;

    let fields = table.file_table().fields();
    let assign_row = |row: &[Expr], first_index: usize, schema: &DFSchema| -> Result<Vec<Expr>> {
        if row.len() != columns.len() {
            return reject_invalid(format!(
                "INSERT into {name} expects {} columns, but its query has {}",
                columns.len(),
                row.len()
            ));
        }
        let values = fields.iter().map(|field| {
            let index = columns.iter().position(|column| *column == field.name);
            let index = index.filter(|index| !default_indexes.contains(&(first_index + index)));
            assign_value(
                scope,
                table,
                field,
                index.map(|index| row[index].clone()),
                schema,
            )
        });
        values.collect()
    };
    match (source, row_width) {
        (LogicalPlan::Ddl(_) | LogicalPlan::Dml(_), _) => {
            reject_invalid("expected a query or VALUES after INSERT")
        }
        (LogicalPlan::Values(source), Some(row_width)) => {
            let (cells, no_columns) = (source.values.concat(), DFSchema::empty());
            let rows = cells
                .chunks(row_width)
                .enumerate()
                .map(|(index, row)| assign_row(row, index * row_width, &no_columns));
            Ok(LogicalPlan::Values(Values {
                schema: Arc::new(DFSchema::try_from(table.schema())?),
                values: rows.collect::<Result<_>>()?,
            }))
        }
        (source, _) => {
            let row = Vec::from_iter(source.schema().columns().into_iter().map(Expr::Column));
            let values = assign_row(&row, 0, source.schema())?
                .into_iter()
                .zip(fields);
            let values = values.map(|(value, field)| value.alias(&field.name));
            LogicalPlanBuilder::from(source).project(values)?.build()
        }
    }
}

/// Checks that `columns`, which `clause` lists, are distinct columns of `table`.
pub(super) fn check_column_list(
    clause: &str,
    name: &TableReference,
    table: &HiveTable,
    columns: &[String],
) -> Result<()> {
    for (index, column) in columns.iter().enumerate() {
        if table.find_field(column).is_none() {
            return reject_invalid(format!("table {name} has no column {column}"));
        }
        if columns[..index].contains(column) {
            return reject_invalid(format!("{clause} lists column {column} more than once"));
        }
    }
    Ok(())
}

/// Converts `value`, an expression over `schema`, for storage in `field`. Without one, the result is
/// the column's default.
pub(super) fn assign_value(
    scope: &StatementScope,
    table: &HiveTable,
    field: &Field,
    value: Option<Expr>,
    schema: &DFSchema,
) -> Result<Expr> {
    let value = match value {
        Some(value) => value,
        None => table
            .file_table()
            .get_default_value(field)?
            .unwrap_or_default(),
    };
    let target_type = field.hive_type.to_arrow();
    let value = get_dialect(scope.dialect).convert_inserted_value(value, schema, &target_type)?;
    let source_type = value.get_type(schema)?;
    let value = assign(value, &source_type, field)?;
    Ok(match table.get_migrated_char_length(field) {
        Some(length) => StandardFunction::PadChar.call([value, lit(i64::from(length))]),
        None => value,
    })
}

pub(super) fn is_default_keyword(value: &ast::Expr) -> bool {
    matches!(value, ast::Expr::Identifier(name) if name.quote_style.is_none() && name.value.eq_ignore_ascii_case("DEFAULT"))
}

/// Replaces each `DEFAULT` in the `VALUES` list `query` with NULL, and returns their indexes.
fn take_default_keywords(query: &mut Query) -> HashSet<usize> {
    let rows = match &mut *query.body {
        SetExpr::Query(inner) => return take_default_keywords(inner),
        SetExpr::Values(values) => &mut values.rows[..],
        _ => &mut [],
    };
    let cells = rows.iter_mut().flat_map(|row| &mut row.content).enumerate();
    let keywords = cells.filter(|(_, cell)| is_default_keyword(cell));
    let replace_keyword = |(index, cell): (usize, &mut ast::Expr)| {
        *cell = ast::Expr::value(ast::Value::Null);
        index
    };
    keywords.map(replace_keyword).collect()
}

/// Joins the rows of a plain VALUES list into one, so that each value keeps its own type instead of
/// a common type for its column. Returns the number of values in each original row.
fn flatten_values(query: &mut Query) -> Option<usize> {
    let is_plain = query.order_by.is_none()
        && query.limit_clause.is_none()
        && query.fetch.is_none()
        && query.pipe_operators.is_empty();
    match &mut *query.body {
        SetExpr::Query(inner) if is_plain => flatten_values(inner),
        SetExpr::Values(ast::Values { rows, .. }) if is_plain => {
            let row_width = rows.first()?.content.len();
            if row_width == 0 || rows.iter().any(|row| row.content.len() != row_width) {
                return None;
            }
            let other_rows = rows.split_off(1);
            rows[0]
                .content
                .extend(other_rows.into_iter().flat_map(|row| row.content));
            Some(row_width)
        }
        _ => None,
    }
}
