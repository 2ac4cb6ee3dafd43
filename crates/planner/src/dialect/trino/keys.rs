//! Groups, sorts and joins timestamps with time zone by their instants.
//!
//! DataFusion compares every field of the struct that holds one, so it would tell equal instants in
//! different zones apart.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion_common::config::ConfigOptions;
use datafusion_common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion_common::{DFSchema, Result};
use datafusion_expr::expr::InSubquery;
use datafusion_expr::utils::{grouping_set_to_exprlist, merge_schema};
use datafusion_expr::{
    Aggregate, Distinct, Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, ident, when,
};
use datafusion_hive_functions::{TRINO_FUNCTIONS, TrinoType};
use datafusion_optimizer::AnalyzerRule;

use super::calls::find_function;
use super::relations::convert_columns;
use crate::analyzer::map_node_expressions;
use crate::error::invalid;

#[derive(Debug)]
pub(super) struct InstantKeyRule;

impl AnalyzerRule for InstantKeyRule {
    fn name(&self) -> &str {
        "compare_instants"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        plan.transform_up_with_subqueries(|node| rewrite_node(node).map(Transformed::yes))
            .data()
    }
}

fn rewrite_node(node: LogicalPlan) -> Result<LogicalPlan> {
    let schema = merge_schema(&node.inputs());
    let node = map_node_expressions(node, |expr| {
        expr.transform_up(|expr| rewrite_expr(expr, &schema))
    })?;
    Ok(match node.data {
        LogicalPlan::Aggregate(aggregate) => group_by_instants(aggregate)?,
        LogicalPlan::Distinct(Distinct::All(input))
            if (schema.fields().iter()).any(|field| TrinoType::has_zones(field.data_type())) =>
        {
            let keys = input.schema().iter().map(Expr::from).collect();
            group_by_instants(Aggregate::try_new(input, keys, Vec::new())?)?
        }
        LogicalPlan::Join(mut join) => {
            for (left, right) in &mut join.on {
                convert_keys([left], join.left.schema())?;
                convert_keys([right], join.right.schema())?;
            }
            LogicalPlan::Join(join)
        }
        LogicalPlan::Sort(mut sort) => {
            for key in &sort.expr {
                if let Ok(found @ (TrinoType::Json | TrinoType::Map(..))) =
                    TrinoType::from_arrow(&key.expr.get_type(&schema)?)
                {
                    return invalid(format!("ORDER BY cannot sort values of type {found}"));
                }
            }
            convert_keys(sort.expr.iter_mut().map(|key| &mut key.expr), &schema)?;
            LogicalPlan::Sort(sort)
        }
        other => other,
    })
}

fn has_zones(expr: &Expr, schema: &DFSchema) -> bool {
    (expr.get_type(schema)).is_ok_and(|data_type| TrinoType::has_zones(&data_type))
}

/// Replaces the zoned timestamps in `keys` with their instants. Returns whether there were any.
fn convert_keys<'a>(
    keys: impl IntoIterator<Item = &'a mut Expr>,
    schema: &DFSchema,
) -> Result<bool> {
    let mut is_changed = false;
    for key in keys.into_iter().filter(|key| has_zones(key, schema)) {
        let data_type = key.get_type(schema)?;
        *key = TrinoType::create_instants(std::mem::take(key).unalias(), &data_type)?;
        is_changed = true;
    }
    Ok(is_changed)
}

fn rewrite_expr(mut expr: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
    let is_changed = match &mut expr {
        Expr::WindowFunction(call) => {
            let params = &mut call.params;
            let sort_keys = params.order_by.iter_mut().map(|key| &mut key.expr);
            convert_keys(sort_keys.chain(&mut params.partition_by), schema)?
        }
        Expr::AggregateFunction(call) => match (call.func.name(), call.params.distinct) {
            ("grouping", _) | ("count", true) => convert_keys(&mut call.params.args, schema)?,
            (_, true) => false,
            (_, false) => {
                let sort_keys = call.params.order_by.iter_mut().map(|key| &mut key.expr);
                convert_keys(sort_keys, schema)?
            }
        },
        Expr::InSubquery(test) => unify_operands(test, schema)?,
        _ => false,
    };
    Ok(Transformed::new_transformed(expr, is_changed))
}

/// Checks that both sides of `IN` have a common type, and converts those that DataFusion cannot.
fn unify_operands(test: &mut InSubquery, schema: &DFSchema) -> Result<bool> {
    let rows = &mut test.subquery.subquery;
    let ([field], Ok(value_type)) = (&rows.schema().fields()[..], test.expr.get_type(schema))
    else {
        return Ok(false);
    };
    let types = [&value_type, field.data_type()];
    let common = TrinoType::find_common_type("IN", types)?;
    let is_uuid = |data_type: &_| *data_type == TrinoType::Uuid.to_arrow();
    if !TrinoType::has_zones(&common.to_arrow()) && !types.into_iter().any(is_uuid) {
        return Ok(false);
    }
    let common = common.to_instant_type();
    *test.expr = common.coerce(std::mem::take(&mut test.expr), &value_type)?;
    *rows = Arc::new(convert_columns(
        LogicalPlan::clone(rows),
        |_, column, data_type| common.coerce(column, data_type),
    )?);
    Ok(true)
}

/// Each group shows one of the zoned timestamps that it has, as in Trino.
fn group_by_instants(aggregate: Aggregate) -> Result<LogicalPlan> {
    let schema = aggregate.input.schema();
    let collects_zones = |call: &Expr| {
        matches!(call.clone().unalias(), Expr::AggregateFunction(call)
            if call.params.distinct && call.func.name() == "array_agg")
            && has_zones(call, schema)
    };
    let keys = grouping_set_to_exprlist(&aggregate.group_expr)?;
    let is_zoned = Vec::from_iter(keys.iter().map(|key| has_zones(key, schema)));
    if !is_zoned.contains(&true) && !aggregate.aggr_expr.iter().any(collects_zones) {
        return Ok(LogicalPlan::Aggregate(aggregate));
    }
    let name_sample = |index: usize| format!("$zoned{index}");
    let any_value = TRINO_FUNCTIONS.get_aggregate("any_value")?;
    let mut calls = aggregate.aggr_expr.clone();
    for (index, key) in keys
        .iter()
        .enumerate()
        .filter(|(index, _)| is_zoned[*index])
    {
        let sample = any_value.call(vec![Expr::clone(key).unalias()]);
        calls.push(sample.alias(name_sample(index)));
    }
    let convert = |mut key: Expr| convert_keys([&mut key], schema).map(|_| Transformed::yes(key));
    let has_sets = matches!(aggregate.group_expr.first(), Some(Expr::GroupingSet(_)));
    let groups = (aggregate.group_expr.iter().cloned()).map(|key| match key {
        Expr::GroupingSet(_) => key.map_children(convert).data(),
        _ => convert(key).data(),
    });
    let input = Arc::clone(&aggregate.input);
    let grouped = Aggregate::try_new(input, groups.collect::<Result<_>>()?, calls)?;
    let first_call = aggregate.schema.fields().len() - aggregate.aggr_expr.len();
    let mut outputs = Vec::new();
    for (index, (qualifier, field)) in aggregate.schema.iter().enumerate() {
        // Only `grouping` reads it, and the rule for that removes it.
        if field.name() == Aggregate::INTERNAL_GROUPING_ID {
            continue;
        }
        let column = Expr::from(grouped.schema.qualified_field(index));
        let output = match index.checked_sub(first_call) {
            Some(call) if collects_zones(&aggregate.aggr_expr[call]) => {
                find_function("array_distinct")?.call(vec![column])
            }
            None if is_zoned.get(index) == Some(&true) && has_sets => {
                let sample = when(column.is_not_null(), ident(name_sample(index))).end()?;
                match field.data_type() {
                    DataType::Struct(_) => find_function("$propagate_nulls")?.call(vec![sample]),
                    _ => sample,
                }
            }
            None if is_zoned.get(index) == Some(&true) => ident(name_sample(index)),
            _ => {
                outputs.push(column);
                continue;
            }
        };
        outputs.push(output.alias_qualified(qualifier.cloned(), field.name()));
    }
    let grouped = LogicalPlanBuilder::from(LogicalPlan::Aggregate(grouped));
    grouped.project(outputs)?.build()
}
