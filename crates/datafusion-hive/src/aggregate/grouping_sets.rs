//! A partial aggregation groups by all keys once, and then merges those groups for each grouping set.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, new_null_array};
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_expr::expressions::lit;
use datafusion::physical_plan::aggregates::{
    AggregateExec, AggregateOutputMode, PhysicalGroupBy, evaluate_group_by,
};
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::{collect, replace_children_if_necessary};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use super::groups::Columns;
use super::list_key_types;
use super::task::AggregateTask;

/// The groups of one set. Each batch has the set's keys, and then the states.
struct SetGroups {
    /// The ascending indexes of the set's keys among all.
    key_indexes: Vec<usize>,
    batches: Vec<Columns>,
}

pub(super) struct GroupingSets {
    task: Arc<AggregateTask>,
    /// The key indexes and the grouping id of each set, from those with the most keys on.
    sets: Vec<(Vec<usize>, ScalarValue)>,
    finest: SetGroups,
    /// The last set that was computed. In a `ROLLUP` it has all the keys of the next.
    previous: Option<SetGroups>,
}

/// Returns the value of the grouping id column for each set of `group_by`.
fn list_grouping_ids(group_by: &PhysicalGroupBy) -> Result<Vec<ScalarValue>> {
    let keys = vec![(lit(0), String::new()); group_by.expr().len()];
    let constants = PhysicalGroupBy::new(keys.clone(), keys, group_by.groups().to_vec(), true);
    let row = RecordBatch::try_from_iter([("", ScalarValue::Null.to_array()?)])?;
    let ids = evaluate_group_by(&constants, &row)?
        .into_iter()
        .filter_map(|mut columns| columns.pop());
    ids.map(|id| ScalarValue::try_from_array(&id, 0)).collect()
}

impl GroupingSets {
    /// `batches` are the groups by all keys, with their states.
    pub(super) fn new(task: Arc<AggregateTask>, batches: Vec<Columns>) -> Result<Self> {
        let group_by = task.plan.group_expr();
        let all_indexes = 0..group_by.expr().len();
        let key_indexes = group_by
            .groups()
            .iter()
            .map(|is_null| Vec::from_iter(all_indexes.clone().filter(|index| !is_null[*index])));
        let mut sets = Vec::from_iter(key_indexes.zip(list_grouping_ids(group_by)?));
        sets.sort_by_key(|(key_indexes, _)| std::cmp::Reverse(key_indexes.len()));
        Ok(Self {
            finest: SetGroups {
                key_indexes: all_indexes.collect(),
                batches,
            },
            previous: None,
            sets,
            task,
        })
    }

    /// Returns the output columns of each batch. A set is computed when the one before it is consumed.
    pub(super) fn into_stream(mut self) -> BoxStream<'static, Result<Columns>> {
        let sets = stream::iter(std::mem::take(&mut self.sets));
        let outputs = sets.map(move |(key_indexes, id)| self.compute_set(key_indexes, &id));
        outputs
            .map_ok(|batches| stream::iter(batches).map(Ok))
            .try_flatten()
            .boxed()
    }

    fn compute_set(&mut self, key_indexes: Vec<usize>, id: &ScalarValue) -> Result<Vec<Columns>> {
        let _timer = self.task.metrics.elapsed_compute().timer();
        let has_keys = |set: &SetGroups| key_indexes.iter().all(|it| set.key_indexes.contains(it));
        let previous = self.previous.take().filter(has_keys);
        let set = previous
            .as_ref()
            .unwrap_or(&self.finest)
            .merge_groups(key_indexes, &self.task)?;
        let key_types = list_key_types(&self.task.plan);
        let outputs = set.batches.iter().map(|batch| {
            // A set without keys or functions has one row.
            let row_count = batch.first().map_or(1, |column| column.len());
            let (keys, states) = batch.split_at(set.key_indexes.len());
            let all_keys = key_types.iter().enumerate().map(|(index, key_type)| {
                match set.key_indexes.binary_search(&index) {
                    Ok(position) => Arc::clone(&keys[position]),
                    Err(_) => new_null_array(key_type, row_count),
                }
            });
            let ids = id.to_array_of_size(row_count)?;
            Ok(all_keys
                .chain([ids])
                .chain(states.iter().cloned())
                .collect())
        });
        let outputs = outputs.collect();
        self.previous = Some(set);
        outputs
    }
}

impl SetGroups {
    /// Returns the groups by `key_indexes`, which are among those of `self`. Without any key, it
    /// leaves the merge to the final aggregation.
    fn merge_groups(&self, key_indexes: Vec<usize>, task: &AggregateTask) -> Result<Self> {
        let select_columns = |batch: &Columns| {
            let (keys, states) = batch.split_at(self.key_indexes.len());
            let keys = keys
                .iter()
                .zip(&self.key_indexes)
                .filter(|(_, index)| key_indexes.contains(index));
            Vec::<ArrayRef>::from_iter(keys.map(|(key, _)| key).chain(states).cloned())
        };
        let mut batches = Vec::from_iter(self.batches.iter().map(select_columns));
        if (1..self.key_indexes.len()).contains(&key_indexes.len()) {
            let all_types = list_key_types(&task.plan);
            let mut groups = task.create_groups(&Vec::from_iter(
                key_indexes.iter().map(|index| all_types[*index].clone()),
            ))?;
            for batch in batches {
                let (keys, states) = batch.split_at(key_indexes.len());
                groups.merge_states(keys, states)?;
            }
            batches = groups.into_batches(AggregateOutputMode::Partial)?;
        }
        Ok(Self {
            key_indexes,
            batches,
        })
    }
}

/// Returns the output of `plan` for no input, which has a row for each grouping set without a key.
pub(super) async fn aggregate_no_rows(
    plan: AggregateExec,
    context: Arc<TaskContext>,
) -> Result<Vec<RecordBatch>> {
    let input = Arc::new(EmptyExec::new(plan.input().schema()));
    collect(
        replace_children_if_necessary(Arc::new(plan), vec![input])?,
        context,
    )
    .await
}
