//! Keeps calls of DataFusion's functions away from the arguments that those functions mishandle, or
//! handle slowly.

use arrow::datatypes::DataType;
use datafusion_common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion_common::{DFSchema, Result, ScalarValue};
use datafusion_expr::expr::ScalarFunction;
use datafusion_expr::{Expr, ExprSchemable, lit, when};
use datafusion_functions::core::coalesce::CoalesceFunc;
use datafusion_functions::core::expr_fn::coalesce;
use datafusion_functions::core::nvl::NVLFunc;
use datafusion_functions::unicode::lpad::LPadFunc;
use datafusion_functions::unicode::rpad::RPadFunc;
use datafusion_functions_nested::extract::ArrayElement;
use datafusion_hive_functions::StandardFunction::{EagerCoalesce, ListElement, NormalizeFloat};

/// DataFusion turns `coalesce(a, b)` into a `CASE` that has `a` twice. Beyond this depth of nesting
/// in `a`, the arguments are evaluated eagerly instead.
const MAX_COALESCE_DEPTH: usize = 3;

pub(super) fn guard_call(expr: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
    match expr {
        Expr::ScalarFunction(call) if is_coalesce(&call) => limit_nesting(call, schema),
        Expr::ScalarFunction(call)
            if call.func.inner().is::<RPadFunc>() || call.func.inner().is::<LPadFunc>() =>
        {
            clamp_length(call, schema)
        }
        Expr::ScalarFunction(call)
            if call.func.inner().is::<ArrayElement>()
                && let [list, Expr::Literal(ScalarValue::Int64(Some(1..)), _)] = &call.args[..]
                && matches!(list.get_type(schema), Ok(DataType::List(_))) =>
        {
            Ok(Transformed::yes(ListElement.call(call.args)))
        }
        Expr::AggregateFunction(mut call) if call.params.distinct => {
            let params = &mut call.params;
            let sort_keys = params.order_by.iter_mut().map(|key| &mut key.expr);
            let is_changed = normalize_floats(params.args.iter_mut().chain(sort_keys), schema);
            Ok(Transformed::new_transformed(
                Expr::AggregateFunction(call),
                is_changed,
            ))
        }
        Expr::WindowFunction(mut call) if call.params.distinct => {
            let is_changed = normalize_floats(&mut call.params.args, schema);
            Ok(Transformed::new_transformed(
                Expr::WindowFunction(call),
                is_changed,
            ))
        }
        other => Ok(Transformed::no(other)),
    }
}

/// `DISTINCT` in an aggregate compares the bits of floats. Returns whether any of `values` is one.
fn normalize_floats<'a>(values: impl IntoIterator<Item = &'a mut Expr>, schema: &DFSchema) -> bool {
    let mut is_changed = false;
    for value in values {
        if (value.get_type(schema)).is_ok_and(|data_type| data_type.is_floating()) {
            *value = NormalizeFloat.call([std::mem::take(value)]);
            is_changed = true;
        }
    }
    is_changed
}

fn is_coalesce(call: &ScalarFunction) -> bool {
    call.func.inner().is::<CoalesceFunc>() || call.func.inner().is::<NVLFunc>()
}

fn limit_nesting(call: ScalarFunction, schema: &DFSchema) -> Result<Transformed<Expr>> {
    let expr = Expr::ScalarFunction(call.clone());
    if measure_coalesce_depth(&expr)? == 1 {
        return Ok(Transformed::no(expr));
    }
    let data_type = expr.get_type(schema)?;
    let mut arguments = Vec::new();
    for argument in call.args {
        let has_same_type = argument.get_type(schema)? == data_type;
        match argument.clone().unalias() {
            Expr::ScalarFunction(inner) if is_coalesce(&inner) && has_same_type => {
                arguments.extend(inner.args);
            }
            _ => arguments.push(argument),
        }
    }
    let flat = coalesce(arguments.clone());
    Ok(Transformed::yes(match measure_coalesce_depth(&flat)? {
        ..=MAX_COALESCE_DEPTH => flat,
        _ => EagerCoalesce.call(arguments),
    }))
}

#[recursive::recursive]
fn measure_coalesce_depth(expr: &Expr) -> Result<usize> {
    let mut depth = 0;
    expr.apply_children(|operand| {
        depth = depth.max(measure_coalesce_depth(operand)?);
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(depth + usize::from(matches!(expr, Expr::ScalarFunction(call) if is_coalesce(call))))
}

/// A negative length gives the empty string. DataFusion panics unless the length is a constant.
fn clamp_length(mut call: ScalarFunction, schema: &DFSchema) -> Result<Transformed<Expr>> {
    let needs_clamp = |length: &&mut Expr| {
        !matches!(length, Expr::Literal(ScalarValue::Int64(Some(0..)), _))
            && (length.get_type(schema)).is_ok_and(|data_type| data_type.is_signed_integer())
    };
    let Some(length) = call.args.get_mut(1).filter(needs_clamp) else {
        return Ok(Transformed::no(Expr::ScalarFunction(call)));
    };
    *length = when(length.clone().lt(lit(0_i64)), lit(0_i64)).otherwise(length.clone())?;
    Ok(Transformed::yes(Expr::ScalarFunction(call)))
}
