//! Finds the destination of each row.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError, RwLock};

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::datatypes::{Field, Schema};
use datafusion::error::{DataFusionError, Result};
use datafusion::physical_plan::aggregates::group_values::{GroupValues, new_group_values};
use datafusion::physical_plan::aggregates::order::GroupOrdering;
use datafusion_hive_model::{Error, Value};
use tokio::sync::Mutex;

use super::WriteTransaction;
use super::files::FilePool;
use crate::error::{IntoDataFusion, reject_invalid, to_datafusion_error};

/// The maximum number of partitions and buckets that one statement writes.
const MAX_DESTINATIONS: usize = 1_000_000;

/// The destinations of one write, indexed from 0 in the order in which its tasks encounter them.
pub(super) struct DestinationRegistry {
    pub(super) table: String,
    transaction: Arc<dyn WriteTransaction>,
    indexes: Mutex<HashMap<Vec<Option<Value>>, usize>>,
    files: RwLock<Vec<Arc<FilePool>>>,
}

impl DestinationRegistry {
    pub(super) fn new(table: String, target: Arc<dyn WriteTransaction>) -> Self {
        Self {
            table,
            transaction: target,
            indexes: Mutex::default(),
            files: RwLock::default(),
        }
    }

    pub(super) fn create_write_error(&self, error: Error) -> DataFusionError {
        to_datafusion_error(error.context(format!("cannot write to {}", self.table)))
    }

    pub(super) fn count(&self) -> usize {
        self.files
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .len()
    }

    pub(super) fn get_files(&self, index: usize) -> Arc<FilePool> {
        Arc::clone(&self.files.read().unwrap_or_else(PoisonError::into_inner)[index])
    }

    async fn get_or_create_index(&self, keys: Vec<Option<Value>>) -> Result<usize> {
        let mut numbers = self.indexes.lock().await;
        if let Some(index) = numbers.get(&keys) {
            return Ok(*index);
        }
        let index = numbers.len();
        if index == MAX_DESTINATIONS {
            return reject_invalid(format!(
                "one statement writes at most {MAX_DESTINATIONS} partitions and buckets; check that the partition keys come last in the query"
            ));
        }
        let files = Arc::new(FilePool::new(
            self.transaction
                .create_partition_writer(keys.clone())
                .await
                .map_err(|error| self.create_write_error(error))?,
        ));
        self.files
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .push(files);
        numbers.insert(keys, index);
        Ok(index)
    }
}

/// One task's cache of the destination for each key.
#[derive(Default)]
pub(super) struct Router {
    groups: Option<Box<dyn GroupValues>>,
    /// The destination of each group.
    group_destinations: Vec<usize>,
}

impl Router {
    /// Returns the destination index of each row of `batch`.
    pub(super) async fn route_batch(
        &mut self,
        batch: &RecordBatch,
        destinations: &DestinationRegistry,
    ) -> Result<Vec<usize>> {
        let keys = destinations
            .transaction
            .compute_routing_keys(batch)
            .map_err(|error| destinations.create_write_error(error))?;
        let mut routes = self.assign_groups(&keys, batch.num_rows())?;
        for (row, route) in routes.iter_mut().enumerate() {
            if self.group_destinations.len() <= *route {
                self.group_destinations.resize(*route + 1, usize::MAX);
            }
            if self.group_destinations[*route] == usize::MAX {
                let values = keys
                    .iter()
                    .map(|key| Value::from_array(key, row))
                    .collect::<Result<_, _>>()
                    .into_datafusion()?;
                self.group_destinations[*route] = destinations.get_or_create_index(values).await?;
            }
            *route = self.group_destinations[*route];
        }
        Ok(routes)
    }

    fn assign_groups(&mut self, keys: &[ArrayRef], rows: usize) -> Result<Vec<usize>> {
        if keys.is_empty() {
            return Ok(vec![0; rows]);
        }
        let groups = match &mut self.groups {
            Some(groups) => groups,
            unset => {
                let fields: Vec<_> = keys
                    .iter()
                    .map(|key| Field::new("", key.data_type().clone(), true))
                    .collect();
                unset.insert(new_group_values(
                    Arc::new(Schema::new(fields)),
                    &GroupOrdering::None,
                )?)
            }
        };
        let mut numbers = Vec::with_capacity(rows);
        groups.intern(keys, &mut numbers)?;
        Ok(numbers)
    }
}
