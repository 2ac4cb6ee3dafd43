//! The session in which a statement runs again after it has exceeded the memory limit.
//!
//! Joins become sort-merge joins, which spill keys of any type and frequency. Their sorts run at the same
//! time, and in a shared pool the first would take the memory that the others need to spill at all.

use std::sync::Arc;

use datafusion::common::config::ConfigNonZeroUsize;
use datafusion::error::Result;
use datafusion::execution::memory_pool::MemoryLimit;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::execution::{SessionState, SessionStateBuilder};

use crate::memory_shares::SharedLimitPool;

/// DataFusion plans a sort-merge join only for several partitions.
const PARTITION_COUNT: usize = 2;

/// Each side of a join has a repartitioning, a sort and a merge in each partition.
const SHARE_COUNT: usize = 2 * 3 * PARTITION_COUNT;

/// A batch has one row for this many bytes of the limit, so that a share holds several batches.
const LIMIT_BYTES_PER_ROW: usize = 16 << 10;

pub(super) fn create_spilling_state(state: &SessionState) -> Result<SessionState> {
    let (mut config, mut runtime) = (
        state.config().clone(),
        RuntimeEnv::clone(state.runtime_env()),
    );
    let options = config.options_mut();
    options.optimizer.prefer_hash_join = false;
    options.optimizer.repartition_joins = true;
    let execution = &mut options.execution;
    execution.target_partitions = PARTITION_COUNT;
    if let MemoryLimit::Finite(limit) = runtime.memory_pool.memory_limit() {
        let share = limit / SHARE_COUNT;
        let batch_size = (limit / LIMIT_BYTES_PER_ROW).clamp(1, execution.batch_size.get());
        execution.batch_size = ConfigNonZeroUsize::try_new(batch_size)?;
        execution.sort_spill_reservation_bytes =
            execution.sort_spill_reservation_bytes.min(share / 4);
        runtime.memory_pool = Arc::new(SharedLimitPool {
            inner: runtime.memory_pool,
            share,
            consumer_prefix: "",
        });
    }
    Ok(SessionStateBuilder::from(state.clone())
        .with_config(config)
        .with_runtime_env(Arc::new(runtime))
        .build())
}
