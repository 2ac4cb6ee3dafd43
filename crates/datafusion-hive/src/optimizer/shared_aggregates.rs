//! Runs an aggregation once if a query has it several times, as it does for a `WITH` query that is used twice.
//!
//! Equal subtrees are found in the optimized plan. So each use has had its own filters pushed down,
//! and uses that read different rows stay apart.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::config::ConfigOptions;
use datafusion::datasource::provider_as_source;
use datafusion::error::Result;
use datafusion::execution::context::QueryPlanner;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, TableType, col};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::empty::EmptyExec;

use super::planned_scan::get_table_address;
use super::shared_result::{SharedResult, SharedResultExec};
use crate::table::{PlanFuture, forward_scan};

pub(super) type Planner = Arc<dyn QueryPlanner + Send + Sync>;

/// An aggregation, and the address of each table that it scans. Plans compare those only by name.
type AggregateKey = (LogicalPlan, Vec<usize>);

/// Returns `None` unless `plan` is an aggregation whose result depends only on Hive and Iceberg tables.
fn create_key(plan: &LogicalPlan) -> Result<Option<AggregateKey>> {
    if !matches!(plan, LogicalPlan::Aggregate(_)) {
        return Ok(None);
    }
    let mut addresses = Vec::new();
    let outcome = plan.apply_with_subqueries(|node| {
        if let LogicalPlan::TableScan(scan) = node {
            addresses.push(get_table_address(scan));
        }
        let is_constant = !matches!(node, LogicalPlan::Extension(_))
            && !node.contains_outer_reference()
            && !node.expressions().iter().any(Expr::is_volatile);
        Ok(match is_constant {
            true => TreeNodeRecursion::Continue,
            false => TreeNodeRecursion::Stop,
        })
    })?;
    let addresses = addresses.into_iter().collect::<Option<Vec<_>>>();
    let addresses = addresses.filter(|_| outcome != TreeNodeRecursion::Stop);
    Ok(addresses.map(|addresses| (plan.clone(), addresses)))
}

/// Replaces each repeated aggregation of `plan`, whose scans are planned, with a scan of its shared result.
pub(super) fn share_aggregates(
    plan: LogicalPlan,
    planner: &Planner,
    state: &SessionState,
) -> Result<LogicalPlan> {
    let mut use_counts = HashMap::<_, usize>::new();
    plan.apply_with_subqueries(|node| {
        let Some(key) = create_key(node)? else {
            return Ok(TreeNodeRecursion::Continue);
        };
        let use_count = use_counts.entry(key).or_default();
        *use_count += 1;
        Ok(match use_count {
            1 => TreeNodeRecursion::Continue,
            _ => TreeNodeRecursion::Jump,
        })
    })?;
    let repeated = use_counts
        .into_iter()
        .filter(|(_, count)| *count > 1)
        .enumerate();
    let results = repeated.map(|(index, (key, _))| (key, (index, SharedResult::default())));
    let results = HashMap::<_, _>::from_iter(results);
    if results.is_empty() {
        return Ok(plan);
    }
    let sharing = Arc::new(Sharing {
        state: state.clone(),
        planner: Arc::clone(planner),
        results,
    });
    sharing.replace_aggregates(plan).data()
}

#[derive(Debug)]
struct Sharing {
    state: SessionState,
    planner: Planner,
    /// A number and the result for each repeated aggregation.
    results: HashMap<AggregateKey, (usize, SharedResult)>,
}

impl Sharing {
    fn replace_aggregates(self: &Arc<Self>, plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
        plan.transform_down_with_subqueries(|node| {
            let Some((index, result)) = create_key(&node)?.and_then(|key| self.results.get(&key))
            else {
                return Ok(Transformed::no(node));
            };
            // The columns of a table need unique names.
            let columns = node.schema().columns().into_iter().enumerate();
            let (inputs, outputs): (Vec<_>, Vec<_>) = columns
                .map(|(index, column)| {
                    let name = format!("c{index}");
                    let output = col(&name).alias_qualified(column.relation.clone(), &column.name);
                    (Expr::Column(column).alias(name), output)
                })
                .unzip();
            let aggregate = node
                .map_children(|input| self.replace_aggregates(input))?
                .data;
            let table = SharedTable {
                plan: LogicalPlanBuilder::from(aggregate)
                    .project(inputs)?
                    .build()?,
                result: result.clone(),
                sharing: Arc::clone(self),
            };
            let scan = LogicalPlanBuilder::scan(
                format!("shared_{index}"),
                provider_as_source(Arc::new(table)),
                None,
            )?;
            Ok(Transformed::new(
                scan.project(outputs)?.build()?,
                true,
                TreeNodeRecursion::Jump,
            ))
        })
    }
}

/// One use of a shared result. The first to be executed computes it from its own `plan`.
#[derive(Debug)]
struct SharedTable {
    plan: LogicalPlan,
    result: SharedResult,
    sharing: Arc<Sharing>,
}

impl SharedTable {
    fn plan_scan<'a>(
        &'a self,
        _: &'a dyn Session,
        _: Option<&'a Vec<usize>>,
        _: &'a [Expr],
        _: Option<usize>,
    ) -> PlanFuture<'a> {
        Box::pin(async move {
            let rule = Arc::new(CapturePlan::default());
            let state = SessionStateBuilder::new_from_existing(self.sharing.state.clone())
                .with_physical_optimizer_rules(vec![Arc::clone(&rule) as _])
                .build();
            let planned = self
                .sharing
                .planner
                .create_physical_plan(&self.plan, &state)
                .await?;
            let input = rule.0.get().cloned().unwrap_or(planned);
            Ok(Arc::new(SharedResultExec::new(input, self.result.clone())) as _)
        })
    }
}

/// Takes a plan before it is optimized, which happens once, with the plan around it. DataFusion has no
/// other way to that plan, and would reject it as not executable yet.
#[derive(Debug, Default)]
struct CapturePlan(OnceLock<Arc<dyn ExecutionPlan>>);

impl PhysicalOptimizerRule for CapturePlan {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(EmptyExec::new(
            self.0.get_or_init(|| plan).schema(),
        )))
    }

    fn name(&self) -> &str {
        "capture_plan"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

impl TableProvider for SharedTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(self.plan.schema().inner())
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    forward_scan!();
}
