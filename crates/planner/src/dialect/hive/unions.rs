//! Gives each column of a union Hive's common type, before the operators above it choose conversions.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion_common::Result;
use datafusion_common::tree_node::{Transformed, TransformedResult};
use datafusion_expr::{Expr, LogicalPlan, Projection, Union};
use datafusion_hive_functions::hive::{convert_expr, find_common_type};

pub(super) fn resolve_types(plan: LogicalPlan) -> Result<LogicalPlan> {
    let mut has_changed = false;
    plan.transform_up_with_subqueries(|node| match node {
        LogicalPlan::Union(union) => {
            let converted = convert_inputs(union)?;
            has_changed |= converted.transformed;
            Ok(converted)
        }
        other if has_changed => other.recompute_schema().map(Transformed::yes),
        other => Ok(Transformed::no(other)),
    })
    .data()
}

fn convert_inputs(union: Union) -> Result<Transformed<LogicalPlan>> {
    let find_type = |index| {
        find_common_type(
            union
                .inputs
                .iter()
                .map(|input| input.schema().field(index).data_type()),
        )
    };
    let targets = (0..union.schema.fields().len())
        .map(find_type)
        .collect::<Result<Vec<_>>>()?;
    let has_types = |schema: &datafusion_common::DFSchema| {
        schema
            .fields()
            .iter()
            .map(|field| field.data_type())
            .eq(&targets)
    };
    if has_types(&union.schema) && union.inputs.iter().all(|input| has_types(input.schema())) {
        return Ok(Transformed::no(LogicalPlan::Union(union)));
    }
    let inputs = union
        .inputs
        .into_iter()
        .map(|input| convert_columns(input, &targets));
    Ok(Transformed::yes(LogicalPlan::Union(
        Union::try_new_with_loose_types(inputs.collect::<Result<_>>()?)?,
    )))
}

fn convert_columns(input: Arc<LogicalPlan>, targets: &[DataType]) -> Result<Arc<LogicalPlan>> {
    let exprs = input
        .schema()
        .iter()
        .zip(targets)
        .map(|((relation, field), target)| {
            let column = Expr::from((relation, field));
            match field.data_type() == target {
                true => Ok(column),
                false => Ok(convert_expr(column, field.data_type(), target)?
                    .alias_qualified(relation.cloned(), field.name())),
            }
        });
    let exprs = exprs.collect::<Result<_>>()?;
    Ok(Arc::new(LogicalPlan::Projection(Projection::try_new(
        exprs, input,
    )?)))
}
