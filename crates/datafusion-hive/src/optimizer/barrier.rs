//! A node that limits what one of DataFusion's rules pushes down. It exists only while the rule runs.

use std::fmt;
use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::internal_err;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::utils::take_function_args;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::filter_pushdown::{
    ChildFilterDescription, ChildPushdownResult, FilterDescription, FilterPushdownPhase,
    FilterPushdownPropagation,
};
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, PhysicalExpr, PlanProperties,
};

use super::ambiguous_filters::list_unambiguous_columns;

type Plan = Arc<dyn ExecutionPlan>;

/// Runs `rule` on a plan with barriers.
#[derive(Debug)]
pub(super) struct GuardedRule {
    pub(super) rule: Arc<dyn PhysicalOptimizerRule + Send + Sync>,
    /// Is called for each node, after its inputs.
    pub(super) add_barrier: fn(Plan) -> Result<Transformed<Plan>>,
}

impl PhysicalOptimizerRule for GuardedRule {
    fn optimize(&self, plan: Plan, config: &ConfigOptions) -> Result<Plan> {
        let guarded = plan.transform_up(self.add_barrier)?.data;
        let unguarded = self.rule.optimize(guarded, config)?.transform_up(|node| {
            Ok(match node.downcast_ref::<BarrierExec>() {
                Some(barrier) => Transformed::yes(Arc::clone(&barrier.input)),
                None => Transformed::no(node),
            })
        });
        unguarded.data()
    }

    fn name(&self) -> &str {
        self.rule.name()
    }

    fn schema_check(&self) -> bool {
        self.rule.schema_check()
    }
}

/// Lets only the filters on unambiguous columns pass, and no sort.
#[derive(Debug)]
pub(super) struct BarrierExec {
    input: Plan,
    hides_ordering: bool,
    properties: Arc<PlanProperties>,
}

impl BarrierExec {
    pub(super) fn new(input: Plan, hides_ordering: bool) -> Self {
        let mut properties = Arc::clone(input.properties());
        if hides_ordering {
            Arc::make_mut(&mut properties)
                .set_eq_properties(EquivalenceProperties::new(input.schema()));
        }
        Self {
            input,
            hides_ordering,
            properties,
        }
    }
}

impl DisplayAs for BarrierExec {
    fn fmt_as(&self, _: DisplayFormatType, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl ExecutionPlan for BarrierExec {
    fn name(&self) -> &str {
        "BarrierExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn with_new_children(
        self: Arc<Self>,
        children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let [input] = take_function_args(self.name(), children)?;
        Ok(Arc::new(Self::new(input, self.hides_ordering)))
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(&self, _: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        internal_err!("{} was not removed from the plan", self.name())
    }

    fn gather_filters_for_pushdown(
        &self,
        _: FilterPushdownPhase,
        filters: Vec<Arc<dyn PhysicalExpr>>,
        _: &ConfigOptions,
    ) -> Result<FilterDescription> {
        let columns = list_unambiguous_columns(&self.input);
        let child = ChildFilterDescription::from_child_with_allowed_indices(
            &filters,
            columns,
            &self.input,
        )?;
        Ok(FilterDescription::new().with_child(child))
    }

    fn handle_child_pushdown_result(
        &self,
        _: FilterPushdownPhase,
        result: ChildPushdownResult,
        _: &ConfigOptions,
    ) -> Result<FilterPushdownPropagation<Arc<dyn ExecutionPlan>>> {
        Ok(FilterPushdownPropagation::if_all(result))
    }
}
