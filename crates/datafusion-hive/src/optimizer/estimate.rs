//! Estimates the rows of a logical plan, and the values of its columns.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{DFSchema, JoinType, ScalarValue, Statistics};
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{BinaryExpr, Expr, FetchType, Join, LogicalPlan, Operator};

use super::planned_scan::PlannedScan;
use super::selectivity::{DEFAULT_SELECTIVITY, estimate_selectivity};

/// The average number of rows that a group is assumed to have at least.
const MIN_GROUP_SIZE: f64 = 2.0;

#[derive(Clone, Debug)]
pub(super) struct Estimate {
    pub(super) row_count: f64,
    /// One for each column of the plan's schema.
    pub(super) columns: Vec<ColumnEstimate>,
}

/// A column as it is in its table, before any filter except an equality with a constant.
#[derive(Clone, Copy, Debug)]
pub(super) struct ColumnEstimate {
    pub(super) table_row_count: f64,
    /// An upper bound of the number of distinct values, if statistics give one.
    pub(super) distinct_count: Option<f64>,
    pub(super) range: Option<(f64, f64)>,
}

/// The position of a number, date or timestamp among the values of its type.
pub(super) fn to_ordinal(value: &ScalarValue) -> Option<f64> {
    let data_type = value.data_type();
    let number = match data_type.is_temporal() {
        true => value.cast_to(&DataType::Int64).ok()?,
        false => data_type.is_numeric().then(|| value.clone())?,
    };
    f64::try_from(number.cast_to(&DataType::Float64).ok()?)
        .ok()
        .filter(|number| number.is_finite())
}

impl ColumnEstimate {
    fn new_unknown(table_row_count: f64) -> Self {
        Self {
            table_row_count,
            distinct_count: None,
            range: None,
        }
    }

    /// An upper bound of the number of distinct values.
    pub(super) fn get_domain_size(&self) -> f64 {
        self.distinct_count
            .unwrap_or(f64::MAX)
            .min(self.table_row_count)
            .max(1.0)
    }
}

/// The number of values that two join keys are drawn from, given the rows that have each.
///
/// The values of the key with fewer are assumed to be among the other's, unless that is the key of
/// the smaller table, as in a calendar with more days than the facts have.
pub(super) fn estimate_key_domain(keys: [(ColumnEstimate, f64); 2]) -> f64 {
    let [(left, _), (right, _)] = keys;
    let (key, row_count) = keys[usize::from(right.table_row_count <= left.table_row_count)];
    let shared = left.get_domain_size().min(right.get_domain_size());
    shared.max(key.get_domain_size().min(row_count))
}

impl Estimate {
    pub(super) fn from_statistics(statistics: &Statistics) -> Option<Self> {
        let row_count = (*statistics.num_rows.get_value()? as f64).max(1.0);
        let columns = statistics.column_statistics.iter().map(|column| {
            let bounds = column
                .min_value
                .get_value()
                .zip(column.max_value.get_value());
            let range = bounds.and_then(|(min, max)| to_ordinal(min).zip(to_ordinal(max)));
            let is_discrete = bounds.is_some_and(|(min, _)| {
                min.data_type().is_integer() || min.data_type() == DataType::Date32
            });
            let range_size = range
                .filter(|_| is_discrete)
                .map(|(min, max)| max - min + 1.0);
            let distinct_count = column.distinct_count.get_value().map(|count| *count as f64);
            ColumnEstimate {
                table_row_count: row_count,
                distinct_count: distinct_count
                    .into_iter()
                    .chain(range_size)
                    .reduce(f64::min),
                range,
            }
        });
        Some(Self {
            row_count,
            columns: columns.collect(),
        })
    }

    fn new_unknown(row_count: f64, schema: &DFSchema) -> Self {
        let row_count = row_count.max(1.0);
        Self {
            row_count,
            columns: vec![ColumnEstimate::new_unknown(row_count); schema.fields().len()],
        }
    }

    /// The estimate for `expr` over a plan with this estimate and `schema`.
    pub(super) fn estimate_expr(&self, expr: &Expr, schema: &DFSchema) -> ColumnEstimate {
        let find_column = |column| {
            self.columns
                .get(schema.maybe_index_of_column(column)?)
                .copied()
        };
        let estimate = match expr {
            Expr::Column(column) => find_column(column),
            Expr::Alias(alias) => Some(self.estimate_expr(&alias.expr, schema)),
            Expr::Cast(cast) if cast.field.data_type().is_numeric() => {
                Some(self.estimate_expr(&cast.expr, schema))
            }
            _ => match Vec::from_iter(expr.column_refs())[..] {
                [] => Some(ColumnEstimate {
                    distinct_count: Some(1.0),
                    ..ColumnEstimate::new_unknown(self.row_count)
                }),
                [column] => find_column(column).map(|estimate| ColumnEstimate {
                    range: None,
                    ..estimate
                }),
                _ => None,
            },
        };
        estimate.unwrap_or(ColumnEstimate::new_unknown(self.row_count))
    }

    fn with_row_count(self, row_count: f64) -> Self {
        Self {
            row_count: row_count.clamp(1.0, f64::MAX),
            ..self
        }
    }
}

/// Returns `None` if `plan` reads a table without statistics.
#[recursive::recursive]
pub(super) fn estimate_plan(plan: &LogicalPlan) -> Option<Estimate> {
    let inputs = plan.inputs().into_iter().map(estimate_plan);
    let mut inputs = inputs.collect::<Option<Vec<_>>>()?;
    let input_row_count = inputs.iter().map(|input| input.row_count).sum();
    let with_unknown_columns = |row_count| Estimate::new_unknown(row_count, plan.schema());
    Some(match plan {
        LogicalPlan::TableScan(scan) => {
            let provider = source_as_provider(&scan.source).ok()?;
            match provider.downcast_ref::<PlannedScan>() {
                Some(planned) => planned.estimate.clone()?,
                None => with_unknown_columns(*provider.statistics()?.num_rows.get_value()? as f64),
            }
        }
        LogicalPlan::Values(values) => with_unknown_columns(values.values.len() as f64),
        LogicalPlan::EmptyRelation(_) => with_unknown_columns(1.0),
        LogicalPlan::Filter(filter) => {
            let mut input = inputs.pop()?;
            let selectivity = estimate_selectivity(&filter.predicate, &input, plan.schema());
            for conjunct in split_conjunction(&filter.predicate) {
                if let Expr::BinaryExpr(BinaryExpr {
                    left,
                    op: Operator::Eq,
                    right,
                }) = conjunct
                    && let (Expr::Column(column), Expr::Literal(..)) = (&**left, &**right)
                    && let Some(index) = plan.schema().maybe_index_of_column(column)
                {
                    input.columns.get_mut(index)?.distinct_count = Some(1.0);
                }
            }
            input.with_row_count(input_row_count * selectivity)
        }
        LogicalPlan::Projection(projection) => {
            let input = inputs.pop()?;
            let columns = projection
                .expr
                .iter()
                .map(|expr| input.estimate_expr(expr, projection.input.schema()));
            Estimate {
                row_count: input.row_count,
                columns: columns.collect(),
            }
        }
        LogicalPlan::Aggregate(aggregate) => {
            let input = inputs.pop()?;
            let keys = aggregate
                .group_expr
                .iter()
                .map(|key| input.estimate_expr(key, aggregate.input.schema()));
            let keys = Vec::from_iter(keys);
            let group_count = keys
                .iter()
                .map(ColumnEstimate::get_domain_size)
                .product::<f64>();
            let mut estimate =
                with_unknown_columns(group_count.min(input.row_count / MIN_GROUP_SIZE));
            for (column, key) in estimate.columns.iter_mut().zip(keys) {
                *column = ColumnEstimate {
                    table_row_count: key.table_row_count.min(group_count),
                    ..key
                };
            }
            estimate
        }
        LogicalPlan::Join(join) => estimate_join(join, inputs.try_into().ok()?),
        LogicalPlan::SubqueryAlias(_) => inputs.pop()?,
        LogicalPlan::Sort(sort) => inputs.pop()?.with_row_count(
            sort.fetch
                .map_or(input_row_count, |fetch| input_row_count.min(fetch as f64)),
        ),
        LogicalPlan::Limit(limit) => match limit.get_fetch_type() {
            Ok(FetchType::Literal(Some(fetch))) => inputs
                .pop()?
                .with_row_count(input_row_count.min(fetch as f64)),
            _ => inputs.pop()?,
        },
        LogicalPlan::Window(_) | LogicalPlan::Union(_) => {
            let mut estimate = with_unknown_columns(input_row_count);
            for (column, first) in estimate.columns.iter_mut().zip(&inputs.first()?.columns) {
                *column = ColumnEstimate {
                    table_row_count: first.table_row_count.max(input_row_count),
                    ..*first
                };
            }
            estimate
        }
        _ if inputs.is_empty() => return None,
        _ => with_unknown_columns(input_row_count),
    })
}

fn estimate_join(join: &Join, [left, right]: [Estimate; 2]) -> Estimate {
    let (mut domain_size, mut max_domain_size) = (1.0, 1.0_f64);
    for (left_key, right_key) in &join.on {
        let keys = [
            (
                left.estimate_expr(left_key, join.left.schema()),
                left.row_count,
            ),
            (
                right.estimate_expr(right_key, join.right.schema()),
                right.row_count,
            ),
        ];
        domain_size *= estimate_key_domain(keys);
        max_domain_size =
            max_domain_size.max(keys[0].0.table_row_count.min(keys[1].0.table_row_count));
    }
    let selectivity = if join.filter.is_some() {
        DEFAULT_SELECTIVITY
    } else {
        1.0
    };
    let (left_count, right_count) = (left.row_count, right.row_count);
    let match_count = left_count * right_count / max_domain_size.min(domain_size) * selectivity;
    let row_count = match join.join_type {
        JoinType::Inner => match_count,
        JoinType::Left => match_count.max(left_count),
        JoinType::Right => match_count.max(right_count),
        JoinType::Full => match_count.max(left_count).max(right_count),
        JoinType::LeftSemi => match_count.min(left_count),
        JoinType::RightSemi => match_count.min(right_count),
        JoinType::LeftAnti | JoinType::LeftMark => left_count,
        JoinType::RightAnti | JoinType::RightMark => right_count,
    };
    let mut columns = match join.join_type {
        JoinType::LeftSemi | JoinType::LeftAnti | JoinType::LeftMark => left.columns,
        JoinType::RightSemi | JoinType::RightAnti | JoinType::RightMark => right.columns,
        _ => [left.columns, right.columns].concat(),
    };
    columns.resize(
        join.schema.fields().len(),
        ColumnEstimate::new_unknown(row_count),
    );
    Estimate { row_count, columns }.with_row_count(row_count)
}
