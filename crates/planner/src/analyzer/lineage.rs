//! Finds the expressions and tables from which a value is copied.
//!
//! An Arrow type does not say that a string is a `char(n)`, or that a double was written as `4.4`.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion_common::{DFSchemaRef, ScalarValue};
use datafusion_expr::utils::{grouping_set_to_exprlist, merge_schema};
use datafusion_expr::{Distinct, Expr, ExprSchemable, LogicalPlan, TableSource};

use crate::{TableInspector, ViewSource};

/// The aggregate and window functions that return a value of their first argument.
const SELECTING_FUNCTIONS: [&str; 8] = [
    "any_value",
    "first_value",
    "lag",
    "last_value",
    "lead",
    "max",
    "min",
    "nth_value",
];

/// The inputs of a plan node, whose columns its expressions read.
#[derive(Clone)]
pub(crate) struct Scope<'a> {
    inputs: Vec<&'a LogicalPlan>,
    pub(super) schema: DFSchemaRef,
    pub(crate) inspector: &'a dyn TableInspector,
}

/// Where values are computed or read.
pub(crate) enum Origin<'a> {
    Expr(&'a Expr, Scope<'a>),
    /// A cell of `VALUES`.
    Cell(&'a Expr, Scope<'a>),
    Table(&'a dyn TableSource, &'a str),
}

impl<'a> Scope<'a> {
    pub(crate) fn new(inputs: Vec<&'a LogicalPlan>, inspector: &'a dyn TableInspector) -> Self {
        let schema = match inputs.as_slice() {
            [input] => Arc::clone(input.schema()),
            _ => Arc::new(merge_schema(&inputs)),
        };
        Self {
            inputs,
            schema,
            inspector,
        }
    }

    /// Returns `Null` for an invalid expression, which DataFusion reports later.
    pub(crate) fn get_type(&self, expr: &Expr) -> DataType {
        expr.get_type(&self.schema).unwrap_or(DataType::Null)
    }

    /// Returns every origin of `expr` if it only passes on values from elsewhere.
    pub(crate) fn find_origins(&self, expr: &'a Expr) -> Option<Vec<Origin<'a>>> {
        let select = |name: &str, arguments: &'a [Expr]| {
            // The third argument of lag and lead is the default value.
            let values = arguments.first().into_iter().chain(arguments.get(2));
            let origins = values.map(|value| Origin::Expr(value, self.clone()));
            SELECTING_FUNCTIONS
                .contains(&name)
                .then(|| origins.collect())
        };
        match expr {
            Expr::Alias(alias) => Some(vec![Origin::Expr(&alias.expr, self.clone())]),
            Expr::Column(column) => self.inputs.iter().find_map(|input| {
                self.trace_column(input, input.schema().maybe_index_of_column(column)?)
            }),
            Expr::ScalarSubquery(subquery) => self.trace_column(&subquery.subquery, 0),
            Expr::AggregateFunction(call) => select(call.func.name(), &call.params.args),
            Expr::WindowFunction(call) => select(call.fun.name(), &call.params.args),
            _ => None,
        }
    }

    #[recursive::recursive]
    fn trace_column(&self, plan: &'a LogicalPlan, index: usize) -> Option<Vec<Origin<'a>>> {
        let create_scope = || Scope::new(plan.inputs(), self.inspector);
        let compute = |expr: Option<&'a Expr>| Some(vec![Origin::Expr(expr?, create_scope())]);
        // Aggregates and window functions are the last columns of their nodes.
        let find_last = |exprs: &'a [Expr]| {
            exprs.get((index + exprs.len()).checked_sub(plan.schema().fields().len())?)
        };
        match plan {
            LogicalPlan::Projection(projection) => compute(projection.expr.get(index)),
            LogicalPlan::Distinct(Distinct::On(on)) => compute(on.select_expr.get(index)),
            LogicalPlan::Aggregate(aggregate) => {
                let groups = grouping_set_to_exprlist(&aggregate.group_expr).ok()?;
                compute(find_last(&aggregate.aggr_expr).or(groups.get(index).copied()))
            }
            LogicalPlan::Window(window) => match find_last(&window.window_expr) {
                None => self.trace_column(&window.input, index),
                call => compute(call),
            },
            LogicalPlan::Values(values) => {
                let scope = create_scope();
                (values.values.iter())
                    .map(|row| Some(Origin::Cell(row.get(index)?, scope.clone())))
                    .collect()
            }
            LogicalPlan::TableScan(scan) => match ViewSource::get_plan(&*scan.source) {
                Some(view) => self.trace_column(view, index),
                None => {
                    let name = scan.projected_schema.field(index).name();
                    Some(vec![Origin::Table(&*scan.source, name)])
                }
            },
            LogicalPlan::Join(join) => {
                let column = plan.schema().qualified_field(index).into();
                [&join.left, &join.right].into_iter().find_map(|side| {
                    self.trace_column(side, side.schema().maybe_index_of_column(&column)?)
                })
            }
            LogicalPlan::Unnest(unnest) => {
                let input_index = *unnest.dependency_indices.get(index)?;
                let input_type = unnest.input.schema().field(input_index).data_type();
                (input_type == plan.schema().field(index).data_type())
                    .then(|| self.trace_column(&unnest.input, input_index))?
            }
            LogicalPlan::Filter(_)
            | LogicalPlan::Sort(_)
            | LogicalPlan::Limit(_)
            | LogicalPlan::Distinct(Distinct::All(_))
            | LogicalPlan::Repartition(_)
            | LogicalPlan::SubqueryAlias(_)
            | LogicalPlan::Union(_) => {
                let mut origins = Vec::new();
                for input in plan.inputs() {
                    origins.extend(self.trace_column(input, index)?);
                }
                Some(origins)
            }
            _ => None,
        }
    }
}

/// Returns the value of a literal, which may have an alias or a cast.
pub(crate) fn find_literal(expr: &Expr) -> Option<&ScalarValue> {
    match expr {
        Expr::Literal(value, _) => Some(value),
        Expr::Alias(alias) => find_literal(&alias.expr),
        Expr::Cast(cast) => find_literal(&cast.expr),
        _ => None,
    }
}

/// Returns the number of leading arguments of the function `name` that are not among the values
/// that it chooses its result from; `None` if it computes its result.
fn count_selector_arguments(name: &str) -> Option<usize> {
    match name {
        "coalesce" | "eager_coalesce" | "greatest" | "least" | "nvl" => Some(0),
        "if" | "nvl2" => Some(1),
        _ => None,
    }
}

/// Returns the operands of which one becomes the value of `expr`.
pub(crate) fn list_branches(expr: &mut Expr) -> Vec<&mut Expr> {
    match expr {
        Expr::Case(case) => {
            let results = case.when_then_expr.iter_mut().map(|(_, then)| &mut **then);
            results.chain(case.else_expr.as_deref_mut()).collect()
        }
        Expr::ScalarFunction(call) => match count_selector_arguments(call.name()) {
            Some(count) => call.args.iter_mut().skip(count).collect(),
            None => Vec::new(),
        },
        _ => Vec::new(),
    }
}
