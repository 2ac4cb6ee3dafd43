//! Divides a memory limit between operators that would each take all of it.

use std::fmt;
use std::sync::Arc;

use datafusion::common::resources_err;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{
    MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation,
};
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};

use crate::spill::can_spill;

/// Each partition of a sort has one share for its input and two for its merge, and leaves one to others.
const SHARES_PER_SORT: usize = 4;

/// Whether `pool` has a limit, or may have one.
pub(crate) fn has_memory_limit(pool: &Arc<dyn MemoryPool>) -> bool {
    !matches!(pool.memory_limit(), MemoryLimit::Infinite)
}

/// Returns the context in which to execute `plan`, so that its sorts can spill.
///
/// DataFusion's sort spills only when the pool is exhausted, and then fails, because it needs more
/// memory to merge the batches that it holds.
pub(crate) fn limit_sort_memory(
    plan: &Arc<dyn ExecutionPlan>,
    context: Arc<TaskContext>,
) -> Result<Arc<TaskContext>> {
    let MemoryLimit::Finite(limit) = context.memory_pool().memory_limit() else {
        return Ok(context);
    };
    let mut sort_count = 0;
    plan.apply(|node| {
        if node.is::<SortExec>() && node.fetch().is_none() {
            sort_count += node.output_partitioning().partition_count();
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    if sort_count == 0 || !can_spill(&context, 0) {
        return Ok(context);
    }
    let mut runtime = RuntimeEnv::clone(&context.runtime_env());
    runtime.memory_pool = Arc::new(SharedLimitPool {
        inner: runtime.memory_pool,
        share: limit / SHARES_PER_SORT / sort_count,
        consumer_prefix: "ExternalSorter",
    });
    Ok(Arc::new(TaskContext::new(
        context.task_id(),
        context.session_id(),
        context.session_config().clone(),
        context.scalar_functions().clone(),
        context.higher_order_functions().clone(),
        context.aggregate_functions().clone(),
        context.window_functions().clone(),
        Arc::new(runtime),
    )))
}

/// Limits each reservation to a share of another pool. The first allocation of a reservation always
/// succeeds, because an operator that holds nothing has nothing to spill.
#[derive(Debug)]
pub(crate) struct SharedLimitPool {
    pub(crate) inner: Arc<dyn MemoryPool>,
    /// In bytes. A consumer that cannot spill gets two.
    pub(crate) share: usize,
    /// A consumer whose name does not start with this uses `inner` as it is.
    pub(crate) consumer_prefix: &'static str,
}

impl fmt::Display for SharedLimitPool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "{} in shares of {} bytes",
            self.inner, self.share
        )
    }
}

impl MemoryPool for SharedLimitPool {
    fn name(&self) -> &str {
        "shared_limit"
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.inner.register(consumer);
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.inner.unregister(consumer);
    }

    fn grow(&self, reservation: &MemoryReservation, additional: usize) {
        self.inner.grow(reservation, additional);
    }

    fn shrink(&self, reservation: &MemoryReservation, shrink: usize) {
        self.inner.shrink(reservation, shrink);
    }

    fn try_grow(&self, reservation: &MemoryReservation, additional: usize) -> Result<()> {
        let (consumer, size) = (reservation.consumer(), reservation.size());
        if !consumer.name().starts_with(self.consumer_prefix) {
            return self.inner.try_grow(reservation, additional);
        }
        let limit = self.share * if consumer.can_spill() { 1 } else { 2 };
        if size > 0 && size.saturating_add(additional) > limit {
            let name = consumer.name();
            return resources_err!("{name} needs more than its {limit} bytes of the memory limit");
        }
        if size > 0 && consumer.can_spill() {
            return self.inner.try_grow(reservation, additional);
        }
        self.inner.grow(reservation, additional);
        Ok(())
    }

    fn reserved(&self) -> usize {
        self.inner.reserved()
    }

    fn memory_limit(&self) -> MemoryLimit {
        self.inner.memory_limit()
    }
}
