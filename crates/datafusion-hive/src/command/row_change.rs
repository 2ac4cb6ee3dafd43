//! Plans `DELETE`, `UPDATE` and `MERGE` on an Iceberg table, all as a `MERGE`.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, ScalarValue, TableReference};
use datafusion::error::{DataFusionError, Result};
use datafusion::logical_expr::{Case, Expr, LogicalPlan, LogicalPlanBuilder, cast, ident, lit};
use datafusion::sql::sqlparser::ast;
use datafusion_hive_model::{Field, MetadataColumn};
use datafusion_hive_planner::ChangeQueryBuilder;
use datafusion_hive_sql::{MatchKind, RowAction, RowChange, WhenClause};

use super::insert_rows::{assign_value, check_column_list, is_default_keyword};
use super::rewrite::create_count_batch;
use super::spilling::create_spilling_state;
use super::{Operation, OperationFuture, plan_operation};
use crate::error::reject_invalid;
use crate::session::StatementScope;
use crate::table::{ChangePlan, HiveTable, IcebergFileTable};

/// The name of the column with the index of the clause that applies to a row.
const CLAUSE_INDEX: &str = "$clause";

/// The columns that one clause sets. `None` is the column's default.
type Assignments<'a, T> = Vec<(&'a Field, Option<T>)>;

pub(super) async fn plan_row_change(
    scope: &StatementScope,
    change: &RowChange,
    table: &HiveTable,
    iceberg: &IcebergFileTable,
) -> Result<LogicalPlan> {
    let name = scope.qualify_name(&change.table);
    let mut query_scope = scope.clone();
    query_scope.target = Some((name.clone(), Arc::new(table.clone())));
    let planner = ChangePlanner {
        scope: &query_scope,
        change,
        name,
        table,
    };
    let operation = RowChangeOperation {
        description: format!(
            "statement={}, table={}, condition={}",
            change.keyword(),
            table.definition().get_full_name(),
            (change.condition.as_ref()).map_or("true".into(), ToString::to_string)
        ),
        table: iceberg.clone(),
        plan: ChangePlan {
            keyword: change.keyword(),
            query: planner.plan_query().await?,
        },
    };
    Ok(plan_operation(scope, operation))
}

struct ChangePlanner<'a> {
    scope: &'a StatementScope,
    change: &'a RowChange,
    name: TableReference,
    table: &'a HiveTable,
}

impl<'a> ChangePlanner<'a> {
    fn list_assignments(&self, clause: &WhenClause) -> Result<Assignments<'a, ast::Expr>> {
        let fields = self.table.file_table().fields();
        let (keyword, columns, values): (_, Vec<_>, Vec<_>) = match clause.action.clone() {
            RowAction::Delete => return Ok(Vec::new()),
            RowAction::Update(assignments) => {
                let (columns, values) = assignments.into_iter().unzip();
                ("UPDATE", columns, values)
            }
            RowAction::Insert { columns, values } if columns.is_empty() => (
                "INSERT",
                fields.iter().map(|field| field.name.clone()).collect(),
                values,
            ),
            RowAction::Insert { columns, values } => ("INSERT", columns, values),
        };
        check_column_list(keyword, &self.name, self.table, &columns)?;
        if columns.len() != values.len() {
            return reject_invalid(format!(
                "INSERT into {} expects {} values, but has {}",
                self.name,
                columns.len(),
                values.len()
            ));
        }
        let assignments = fields.iter().filter_map(|field| {
            match columns.iter().position(|column| *column == field.name) {
                Some(index) => Some((
                    field,
                    Some(values[index].clone()).filter(|value| !is_default_keyword(value)),
                )),
                None => (clause.kind == MatchKind::NotMatchedByTarget).then_some((field, None)),
            }
        });
        Ok(assignments.collect())
    }

    /// Plans the query that [`ChangePlan`] describes.
    async fn plan_query(&self) -> Result<LogicalPlan> {
        let (clauses, fields) = (&self.change.clauses, self.table.file_table().fields());
        let assignments = clauses.iter().map(|clause| self.list_assignments(clause));
        let assignments = assignments.collect::<Result<Vec<_>>>()?;
        let has_lineage = self
            .table
            .file_table()
            .has_metadata_column(MetadataColumn::RowId);
        let mut metadata_columns = vec![MetadataColumn::Path, MetadataColumn::RowPosition];
        metadata_columns.extend(has_lineage.then_some(MetadataColumn::RowId));

        let (mut types, mut values) =
            (vec![DataType::Null; 1 + metadata_columns.len()], Vec::new());
        for (clause, assignments) in clauses.iter().zip(&assignments) {
            for (field, value) in assignments {
                types.extend(value.as_ref().map(|_| field.hive_type.to_arrow()));
                values.extend(value.clone().map(|value| (clause.kind, value)));
            }
        }
        let builder = ChangeQueryBuilder {
            change: self.change,
            table: &self.name,
            columns: fields,
        };
        let query = Box::new(builder.build_query(&metadata_columns, values));
        let (exprs, input) =
            inline_projections(self.scope.plan_insert_source(query, &types).await?)?;

        let mut exprs = exprs.into_iter();
        let mut next_expr = || exprs.next().unwrap_or_default();
        let clause_index = cast(next_expr(), DataType::Int64).alias(CLAUSE_INDEX);
        let metadata = Vec::from_iter(metadata_columns.iter().map(|_| next_expr()));
        let mut new_values = Vec::new();
        for assignments in assignments {
            let assigned = assignments.into_iter().map(|(field, value)| {
                let value = value.map(|_| next_expr());
                Ok((
                    field,
                    assign_value(self.scope, self.table, field, value, input.schema())?,
                ))
            });
            new_values.push(assigned.collect::<Result<Vec<_>>>()?);
        }

        let relation = metadata[0]
            .column_refs()
            .into_iter()
            .next()
            .and_then(|path| path.relation.clone());
        let mut outputs = vec![
            cast(metadata[0].clone(), DataType::Utf8View),
            metadata[1].clone(),
            self.select_clauses(|action| !matches!(action, RowAction::Insert { .. })),
            self.select_clauses(|action| *action != RowAction::Delete),
        ];
        if clauses
            .iter()
            .any(|clause| clause.action != RowAction::Delete)
        {
            outputs.extend(fields.iter().map(|field| {
                let old_value = Expr::Column(Column::new(relation.clone(), &field.name));
                select_value(field, old_value, &new_values)
            }));
            // An updated row keeps its id. A NULL is inherited from the commit.
            outputs.extend(
                metadata
                    .get(2)
                    .into_iter()
                    .flat_map(|row_id| [row_id.clone(), lit(ScalarValue::Int64(None))]),
            );
        }

        let columns = input.schema().columns().into_iter().map(Expr::Column);
        let mut plan = LogicalPlanBuilder::from(input).project(columns.chain([clause_index]))?;
        // Without a clause for matched rows, a row may match several times.
        if clauses
            .iter()
            .all(|clause| clause.kind != MatchKind::Matched)
        {
            plan = plan.filter(ident(CLAUSE_INDEX).is_not_null())?;
        }
        let outputs = outputs.into_iter().enumerate();
        plan.project(outputs.map(|(index, output)| output.alias(format!("$output_{index}"))))?
            .build()
    }

    /// Returns whether the action of a row's clause satisfies `predicate`. It is never NULL.
    fn select_clauses(&self, predicate: impl Fn(&RowAction) -> bool) -> Expr {
        let clauses = (0_i64..).zip(&self.change.clauses);
        let selected = clauses.filter(|(_, clause)| predicate(&clause.action));
        let conditions = selected.map(|(index, _)| ident(CLAUSE_INDEX).eq(lit(index)).is_true());
        conditions.reduce(Expr::or).unwrap_or(lit(false))
    }
}

/// Returns the value that a row's clause gives `field`. Each is evaluated only for its own rows.
fn select_value(field: &Field, old_value: Expr, new_values: &[Vec<(&Field, Expr)>]) -> Expr {
    let branches = (0_i64..).zip(new_values).filter_map(|(index, values)| {
        let (_, value) = values.iter().find(|(other, _)| other.name == field.name)?;
        Some((
            Box::new(ident(CLAUSE_INDEX).eq(lit(index))),
            Box::new(value.clone()),
        ))
    });
    match Vec::from_iter(branches) {
        branches if branches.is_empty() => old_value,
        branches => Expr::Case(Case::new(None, branches, Some(Box::new(old_value)))),
    }
}

/// Returns the first node of `plan` that is not a projection, and the output of `plan` as
/// expressions over that node.
fn inline_projections(mut plan: LogicalPlan) -> Result<(Vec<Expr>, LogicalPlan)> {
    let mut exprs = Vec::from_iter(plan.schema().columns().into_iter().map(Expr::Column));
    while let LogicalPlan::Projection(projection) = plan {
        let inline_column = |expr: Expr| match &expr {
            Expr::Column(column) => {
                let index = projection.schema.index_of_column(column)?;
                Ok(Transformed::yes(projection.expr[index].clone().unalias()))
            }
            _ => Ok(Transformed::no(expr)),
        };
        let inlined = exprs
            .into_iter()
            .map(|expr| Ok(expr.transform_up(inline_column)?.data));
        exprs = inlined.collect::<Result<_>>()?;
        plan = Arc::unwrap_or_clone(projection.input);
    }
    Ok((exprs, plan))
}

struct RowChangeOperation {
    description: String,
    table: IcebergFileTable,
    plan: ChangePlan,
}

impl Operation for RowChangeOperation {
    fn describe(&self) -> String {
        self.description.clone()
    }

    fn execute<'a>(&'a self, scope: &'a StatementScope) -> OperationFuture<'a> {
        Box::pin(async move {
            let row_count = match self.table.change_rows(scope.state(), &self.plan).await {
                // A hash join cannot spill keys of every type, or one frequent key. The failed attempt has changed nothing.
                Err(error)
                    if matches!(error.find_root(), DataFusionError::ResourcesExhausted(_)) =>
                {
                    let state = create_spilling_state(scope.state())?;
                    self.table.change_rows(&state, &self.plan).await
                }
                result => result,
            };
            create_count_batch(Some(row_count?)).map(Some)
        })
    }
}
