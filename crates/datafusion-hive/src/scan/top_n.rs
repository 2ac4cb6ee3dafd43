//! Reads the other columns of a top-N only where its rows are.
//!
//! A first pass reads the leading sort key alone, and finds its N-th value. That becomes a filter of
//! the scan, which then skips the other row groups and pages. Both passes read the same files.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::compute::SortOptions;
use datafusion::common::ScalarValue;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::utils::take_function_args;
use datafusion::datasource::physical_plan::{FileScanConfig, FileScanConfigBuilder};
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::Operator::{GtEq, LtEq, Or};
use datafusion::physical_expr::expressions::{BinaryExpr, Column, is_null, lit};
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_expr::{LexOrdering, PhysicalSortExpr};
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, PhysicalExpr, PlanProperties, collect,
};
use futures::{TryStreamExt, stream};
use tokio::sync::OnceCell;

use super::source::HiveSource;
use super::splits::Split;

type Plan = Arc<dyn ExecutionPlan>;

/// More rows than this are likely to be in every row group.
const MAX_ROW_COUNT: usize = 100;
/// With fewer columns, the first pass costs about as much as it saves.
const MIN_COLUMN_COUNT: usize = 3;

/// Gives a first pass to each top-N of `plan` that reads large Parquet files.
pub(crate) fn add_key_passes(plan: Plan, options: &ConfigOptions) -> Result<Plan> {
    let add_pass = |node: Plan| match TopNScanExec::create(&node, options) {
        Some(scan) => node.map_children(|_| Ok(Transformed::yes(Arc::clone(&scan)))),
        None => Ok(Transformed::no(node)),
    };
    plan.transform_up(add_pass).data()
}

fn get_source(scan: &Plan) -> Option<(&FileScanConfig, &HiveSource)> {
    scan.downcast_ref::<DataSourceExec>()?
        .downcast_to_file_source()
}

/// Whether every file is Parquet, and they are large enough on average to be opened twice.
fn has_large_parquet_files(config: &FileScanConfig, options: &ConfigOptions) -> bool {
    let files = config.file_groups.iter().flat_map(|group| group.iter());
    let splits = files.flat_map(Split::from_partitioned_file);
    let tasks = Vec::from_iter(splits.flat_map(|split| &split.0));
    let size: u64 = tasks.iter().map(|task| task.get_size()).sum();
    let min_size = options.optimizer.repartition_file_min_size as u64;
    tasks.iter().all(|task| task.file.is_parquet()) && size > min_size * tasks.len() as u64
}

#[derive(Clone, Debug)]
struct TopNScanExec {
    scan: Plan,
    /// A column of the table.
    key: Column,
    order: SortOptions,
    row_count: usize,
    /// `scan` with the filter that the first pass gave.
    filtered: Arc<OnceCell<Plan>>,
}

impl TopNScanExec {
    /// Returns the input for `sort`, if that is a top-N whose scan gains from a first pass.
    fn create(sort: &Plan, options: &ConfigOptions) -> Option<Plan> {
        let sort = sort.downcast_ref::<SortExec>()?;
        let (config, source) = get_source(sort.input())?;
        let first = sort.expr().first();
        let index = first.expr.downcast_ref::<Column>()?.index();
        let scan = Self {
            scan: Arc::clone(sort.input()),
            key: Column::clone(source.projection.as_ref()[index].expr.downcast_ref()?),
            order: first.options,
            row_count: sort.fetch().filter(|it| (1..=MAX_ROW_COUNT).contains(it))?,
            filtered: Arc::default(),
        };
        let pays_off = config.limit.is_none()
            && !sort.schema().field(index).data_type().is_nested()
            && source.projection.column_indices().len() >= MIN_COLUMN_COUNT
            && has_large_parquet_files(config, options);
        pays_off.then(|| Arc::new(scan) as _)
    }

    async fn create_filtered_scan(&self, context: Arc<TaskContext>) -> Result<Plan> {
        let Some((config, source)) = get_source(&self.scan) else {
            return Ok(Arc::clone(&self.scan));
        };
        let create_scan = |source: HiveSource| -> Plan {
            let builder = FileScanConfigBuilder::from(config.clone());
            DataSourceExec::from_data_source(builder.with_source(Arc::new(source)).build())
        };
        let schema = source.schema.table_schema();
        let keys = create_scan(HiveSource {
            projection: ProjectionExprs::from_indices(&[self.key.index()], schema),
            filters: Vec::new(),
            losses: Arc::default(),
            progress: Arc::default(),
            ..source.clone()
        });
        let mut source = source.clone();
        if let Some(threshold) = self.find_threshold(keys, context).await? {
            source.filters.extend(self.create_filter(threshold)?);
        }
        Ok(create_scan(source))
    }

    /// Returns the N-th value of the only column of `keys`, if it has that many.
    async fn find_threshold(
        &self,
        keys: Plan,
        context: Arc<TaskContext>,
    ) -> Result<Option<ScalarValue>> {
        let key = Arc::new(Column::new(self.key.name(), 0));
        let ordering = LexOrdering::from([PhysicalSortExpr::new(key, self.order)]);
        let fetch = Some(self.row_count);
        let sort = SortExec::new(ordering.clone(), keys).with_preserve_partitioning(true);
        let merge = SortPreservingMergeExec::new(ordering, Arc::new(sort.with_fetch(fetch)));
        let mut index = self.row_count - 1;
        for batch in collect(Arc::new(merge.with_fetch(fetch)), context).await? {
            match index.checked_sub(batch.num_rows()) {
                Some(remaining) => index = remaining,
                None => return ScalarValue::try_from_array(batch.column(0), index).map(Some),
            }
        }
        Ok(None)
    }

    /// Returns the condition for the keys that do not sort after `threshold`, unless that is all.
    fn create_filter(&self, threshold: ScalarValue) -> Result<Option<Arc<dyn PhysicalExpr>>> {
        let key: Arc<dyn PhysicalExpr> = Arc::new(self.key.clone());
        let nulls = self.order.nulls_first.then(|| is_null(Arc::clone(&key)));
        let operator = if self.order.descending { GtEq } else { LtEq };
        Ok(match (threshold.is_null(), nulls.transpose()?) {
            (true, nulls) => nulls,
            (false, nulls) => {
                let values = Arc::new(BinaryExpr::new(key, operator, lit(threshold)));
                Some(match nulls {
                    Some(nulls) => Arc::new(BinaryExpr::new(nulls, Or, values)),
                    None => values,
                })
            }
        })
    }
}

impl DisplayAs for TopNScanExec {
    fn fmt_as(&self, _: DisplayFormatType, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}: key={}", self.name(), self.key.name())
    }
}

impl ExecutionPlan for TopNScanExec {
    fn name(&self) -> &str {
        "TopNScanExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.scan.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.scan]
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Plan>) -> Result<Plan> {
        let [scan] = take_function_args(self.name(), children)?;
        Ok(Arc::new(Self {
            scan,
            filtered: Arc::default(),
            ..Self::clone(&self)
        }))
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let node = self.clone();
        let batches = stream::once(async move {
            let create_scan = || node.create_filtered_scan(Arc::clone(&context));
            let scan = node.filtered.get_or_try_init(create_scan).await?;
            scan.execute(partition, context)
        });
        let batches = RecordBatchStreamAdapter::new(self.schema(), batches.try_flatten());
        Ok(Box::pin(batches))
    }
}
