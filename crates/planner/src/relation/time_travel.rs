//! `FOR VERSION AS OF` and `FOR TIMESTAMP AS OF`, which the parser gives as `AT(kind => value)`.

use arrow::datatypes::{DataType, TimeUnit};
use datafusion_common::{Result, ScalarValue};
use datafusion_expr::planner::RelationPlannerContext;
use sqlparser::ast::{self, Expr, FunctionArg, FunctionArgExpr, FunctionArguments};

use super::evaluate_constant;
use crate::TableVersion;
use crate::error::{invalid, unsupported};

pub(super) fn evaluate_version(
    clause: &ast::TableVersion,
    context: &mut dyn RelationPlannerContext,
) -> Result<TableVersion> {
    const TIMESTAMP: DataType = DataType::Timestamp(TimeUnit::Millisecond, None);
    let (expr, target_type) = match get_argument(clause) {
        Some(("VERSION", expr)) => (expr, None),
        Some(("TIMESTAMP", expr)) => (expr, Some(TIMESTAMP)),
        _ => {
            return unsupported(format!(
                "{clause} is not supported; use FOR VERSION AS OF or FOR TIMESTAMP AS OF"
            ));
        }
    };
    let is_time = target_type.is_some();
    let value = evaluate_constant(expr, target_type, context)?;
    let snapshot_id = value
        .data_type()
        .is_integer()
        .then(|| value.cast_to(&DataType::Int64))
        .transpose()?;
    match (&value, snapshot_id, value.try_as_str().flatten()) {
        (ScalarValue::TimestampMillisecond(Some(time), _), ..) if is_time => {
            Ok(TableVersion::Time(*time))
        }
        (_, Some(ScalarValue::Int64(Some(id))), _) => Ok(TableVersion::Snapshot(id)),
        (.., Some(name)) => Ok(TableVersion::Reference(name.into())),
        _ => invalid(format!(
            "AS OF {expr} names no snapshot, branch, tag or time"
        )),
    }
}

fn get_argument(clause: &ast::TableVersion) -> Option<(&str, &Expr)> {
    if let ast::TableVersion::Function(Expr::Function(function)) = clause
        && function.name.to_string() == "AT"
        && let FunctionArguments::List(list) = &function.args
        && let [
            FunctionArg::Named {
                name,
                arg: FunctionArgExpr::Expr(expr),
                operator: _,
            },
        ] = list.args.as_slice()
    {
        return Some((&name.value, expr));
    }
    None
}
