//! Applies the assignment rules to an INSERT that DataFusion planned by itself.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::physical_expr::expressions::{CastExpr, Column};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion_hive_model::Field;

use super::Assignment;
use crate::error::reject_invalid;

/// `input` with each of its columns converted for storage in the corresponding one of `columns`.
///
/// If `is_assigned`, the planner has done that already. It may have done so before it resolved the
/// types of a UNION, so a column that still has another type is converted here.
pub(crate) fn assign_input(
    input: Arc<dyn ExecutionPlan>,
    columns: &[Field],
    is_assigned: bool,
    options: &ConfigOptions,
) -> Result<Arc<dyn ExecutionPlan>> {
    let input = if is_assigned {
        input
    } else {
        remove_lossy_casts(input)?
    };
    let schema = input.schema();
    if schema.fields().len() != columns.len() {
        return reject_invalid(format!(
            "the rows have {} columns, but the table has {}",
            schema.fields().len(),
            columns.len()
        ));
    }
    let (mut values, mut is_converted) = (Vec::new(), false);
    for (index, (source, column)) in schema.fields().iter().zip(columns).enumerate() {
        let mut value: Arc<dyn PhysicalExpr> = Arc::new(Column::new(source.name(), index));
        if (!is_assigned || *source.data_type() != column.hive_type.to_arrow())
            && let Some(function) = Assignment::create_function(source.data_type(), column)?
        {
            let options = Arc::new(options.clone());
            value = Arc::new(ScalarFunctionExpr::try_new(
                function.into(),
                vec![value],
                &schema,
                options,
            )?);
            is_converted = true;
        }
        values.push((value, column.name.clone()));
    }
    Ok(if is_converted {
        Arc::new(ProjectionExec::try_new(values, input)?)
    } else {
        input
    })
}

/// Removes the final casts of `input` that can turn a value into an unrelated one.
///
/// An implicit cast is indistinguishable from the user's own here, so the other casts are kept.
/// DataFusion has already evaluated the casts of a VALUES list.
fn remove_lossy_casts(input: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
    let Some(projection) = input.downcast_ref::<ProjectionExec>() else {
        return Ok(input);
    };
    let schema = projection.input().schema();
    let values = projection.expr().iter().map(|value| {
        let operand = get_lossy_cast_operand(&value.expr, &schema);
        (
            Arc::clone(operand.unwrap_or(&value.expr)),
            value.alias.clone(),
        )
    });
    Ok(Arc::new(ProjectionExec::try_new(
        values,
        Arc::clone(projection.input()),
    )?))
}

fn get_lossy_cast_operand<'a>(
    value: &'a Arc<dyn PhysicalExpr>,
    schema: &Schema,
) -> Option<&'a Arc<dyn PhysicalExpr>> {
    let cast = value.downcast_ref::<CastExpr>()?;
    let (source, target) = (&cast.expr().data_type(schema).ok()?, cast.cast_type());
    let is_lossy = (source.is_temporal() && target.is_numeric())
        || (source.is_numeric() && target.is_temporal())
        || (source, target) == (&DataType::Float64, &DataType::Float32);
    is_lossy.then(|| cast.expr())
}
