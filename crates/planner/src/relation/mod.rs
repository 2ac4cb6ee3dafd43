//! Plans the relations that DataFusion would reject or misread.

mod generators;
mod lateral;
mod sample;
mod time_travel;
mod validation;

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion_common::tree_node::TreeNode;
use datafusion_common::{DFSchema, Result, ScalarValue};
use datafusion_expr::planner::{
    PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion_expr::simplify::SimplifyContext;
use datafusion_expr::{Expr, LogicalPlan, LogicalPlanBuilder, cast};
use datafusion_optimizer::simplify_expressions::ExprSimplifier;
use sqlparser::ast::{self, ObjectName, TableFactor, TableSampleKind};

use crate::TableInspector;
use crate::error::invalid;
use crate::syntax::{MetadataColumnMap, get_table_position};

pub(crate) use generators::nest_generators;
pub(crate) use validation::RelationValidator;

#[derive(Debug)]
pub(crate) struct HiveRelationPlanner {
    pub(crate) inspector: Arc<dyn TableInspector>,
    pub(crate) metadata_columns: MetadataColumnMap,
}

impl RelationPlanner for HiveRelationPlanner {
    fn plan_relation(
        &self,
        mut relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        let planned = |plan, alias| {
            Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(
                plan, alias,
            ))))
        };
        if let Some(plan) = generators::plan_generator(&relation, context)? {
            return planned(plan, None);
        }
        if let TableFactor::Table { sample, .. } | TableFactor::Derived { sample, .. } =
            &mut relation
            && let Some(
                TableSampleKind::BeforeTableAlias(sample)
                | TableSampleKind::AfterTableAlias(sample),
            ) = sample.take()
        {
            let input = context.plan(relation)?;
            return planned(
                sample::plan_sample(input, *sample, &*self.inspector, context)?,
                None,
            );
        }
        if let TableFactor::Derived { lateral, .. } = &mut relation
            && std::mem::take(lateral)
        {
            let plan = context.plan(relation)?;
            return planned(lateral::mark_nested_correlation(plan)?, None);
        }
        if let TableFactor::Table {
            name,
            alias,
            args: None,
            version,
            ..
        } = &mut relation
            && let Some(plan) = self.plan_table_variant(name, version.take().as_ref(), context)?
        {
            let alias = alias.clone();
            validation::validate_relation(&relation)?;
            return planned(plan, alias);
        }
        Ok(RelationPlanning::Original(Box::new(relation)))
    }
}

impl HiveRelationPlanner {
    /// Plans a scan at a version or with metadata columns; `None` if it needs neither.
    fn plan_table_variant(
        &self,
        name: &ObjectName,
        version: Option<&ast::TableVersion>,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<Option<LogicalPlan>> {
        let columns =
            get_table_position(name).and_then(|position| self.metadata_columns.get(&position));
        if version.is_none() && columns.is_none() {
            return Ok(None);
        }
        let version = version
            .map(|version| time_travel::evaluate_version(version, context))
            .transpose()?;
        let name = context.object_name_to_table_reference(name.clone())?;
        let source = context.context_provider().get_table_source(name.clone())?;
        let mut columns = columns.cloned().unwrap_or_default();
        columns.retain(|column| source.schema().index_of(column.name()).is_err());
        match self
            .inspector
            .create_variant(&*source, version.as_ref(), &columns)?
        {
            Some(variant) => LogicalPlanBuilder::scan(name, variant, None)?
                .build()
                .map(Some),
            None if version.is_some() => invalid(format!(
                "{name} has no versions: it is not an Iceberg table"
            )),
            None => Ok(None),
        }
    }
}

fn evaluate_constant(
    sql: &ast::Expr,
    as_type: Option<DataType>,
    context: &mut dyn RelationPlannerContext,
) -> Result<ScalarValue> {
    let schema = DFSchema::empty();
    let expr = as_type
        .into_iter()
        .fold(context.sql_to_expr(sql.clone(), &schema)?, cast);
    let expr = expr
        .transform_up(|expr| datafusion_hive_functions::expand_call(expr, &schema))?
        .data;
    let simplifier = ExprSimplifier::new(SimplifyContext::builder().with_current_time().build());
    match simplifier.simplify(simplifier.coerce(expr, &schema)?)? {
        Expr::Literal(value, _) => Ok(value),
        _ => invalid(format!("{sql} must be a constant")),
    }
}
