//! `TABLESAMPLE`, which DataFusion would ignore.

use arrow::datatypes::DataType;
use datafusion_common::{Result, ScalarValue};
use datafusion_expr::planner::RelationPlannerContext;
use datafusion_expr::{Expr, LogicalPlan, LogicalPlanBuilder, ScalarUDF, TableSource, ident, lit};
use datafusion_functions::math::expr_fn::random;
use datafusion_hive_functions::InternalFunction;
use datafusion_hive_model::BucketingVersion;
use sqlparser::ast::{self, TableSample, TableSampleBucket, TableSampleUnit};

use super::evaluate_constant;
use crate::TableInspector;
use crate::error::{invalid, unsupported};

pub(super) fn plan_sample(
    input: LogicalPlan,
    sample: TableSample,
    inspector: &dyn TableInspector,
    context: &mut dyn RelationPlannerContext,
) -> Result<LogicalPlan> {
    if sample.seed.is_some() || sample.offset.is_some() {
        return unsupported("TABLESAMPLE with REPEATABLE, SEED or OFFSET is not supported");
    }
    let filter = match (sample.bucket, sample.quantity) {
        (Some(bucket), _) => create_bucket_filter(&input, bucket, inspector, context)?,
        (None, Some(quantity)) => {
            let amount = match evaluate_constant(&quantity.value, Some(DataType::Float64), context)?
            {
                ScalarValue::Float64(Some(amount)) if amount >= 0.0 => amount,
                _ => {
                    return invalid(format!(
                        "TABLESAMPLE ({}) must not be negative",
                        quantity.value
                    ));
                }
            };
            if quantity.unit == Some(TableSampleUnit::Rows) {
                return LogicalPlanBuilder::from(input)
                    .limit(0, Some(amount as usize))?
                    .build();
            }
            random().lt(lit(amount / 100.0))
        }
        (None, None) => {
            return invalid("TABLESAMPLE needs a percentage, a number of rows or a bucket");
        }
    };
    LogicalPlanBuilder::from(input).filter(filter)?.build()
}

/// `BUCKET x OUT OF y [ON keys]` keeps the rows whose keys hash to bucket `x - 1` of `y`.
fn create_bucket_filter(
    input: &LogicalPlan,
    sample: TableSampleBucket,
    inspector: &dyn TableInspector,
    context: &mut dyn RelationPlannerContext,
) -> Result<Expr> {
    let (bucket, total) = match (
        sample.bucket.to_string().parse::<u32>(),
        sample.total.to_string().parse::<u32>(),
    ) {
        (Ok(bucket), Ok(total)) if (1..=total).contains(&bucket) => (bucket, total),
        _ => {
            return invalid(format!(
                "TABLESAMPLE (BUCKET {} OUT OF {}): buckets count from 1 up to their number",
                sample.bucket, sample.total
            ));
        }
    };
    let source = find_scanned_source(input);
    let definition = source.and_then(|source| inspector.get_definition(source));
    let keys = match (
        sample.on,
        definition.and_then(|table| table.storage.buckets.as_ref()),
    ) {
        (Some(ast::Expr::Tuple(keys)), _) => keys
            .into_iter()
            .map(|key| context.sql_to_expr(key, input.schema()))
            .collect::<Result<_>>()?,
        (Some(key), _) => vec![context.sql_to_expr(key, input.schema())?],
        (None, Some(buckets)) => buckets.columns.iter().map(ident).collect(),
        (None, None) => {
            return invalid(
                "TABLESAMPLE (BUCKET ...) needs ON and a column, because the table is not bucketed",
            );
        }
    };
    // The Arrow type cannot tell varchar(n) from string, which hash differently.
    let declared = |key: &Expr| inspector.get_declared_type(source?, &key.try_as_col()?.name);
    let types = keys.iter().map(declared).collect();
    let version = definition.map_or(BucketingVersion::V1, |table| table.get_bucketing_version());
    Ok(ScalarUDF::from(InternalFunction::Bucket {
        version,
        count: total,
        declared: types,
    })
    .call(keys)
    .eq(lit(bucket - 1)))
}

fn find_scanned_source(plan: &LogicalPlan) -> Option<&dyn TableSource> {
    match plan {
        LogicalPlan::TableScan(scan) => Some(&*scan.source),
        LogicalPlan::SubqueryAlias(alias) => find_scanned_source(&alias.input),
        _ => None,
    }
}
