//! Partitions in Glue, within its limits for each call.
//!
//! A batch succeeds as a request even when its items fail, so every reply is read item by item.

use std::collections::{HashMap, HashSet};

use aws_sdk_glue::types as glue;
use datafusion_hive_model::{ErrorKind, Partition, Result, Table, TupleDomain};

use super::client::{ALREADY_EXISTS, Client, NOT_FOUND, collect_pages, get_error_code};
use super::expression;
use super::objects::{self, convert_build_error};
use crate::remote::RetryPolicy::{Idempotent, Never};
use crate::remote::filter::PartitionFilter;
use crate::remote::{CONCURRENCY, try_concat_buffered};
use crate::rules;

const PAGE_SIZE: i32 = 1000;
const GET_LIMIT: usize = 1000;
const WRITE_LIMIT: usize = 100;
const DELETE_LIMIT: usize = 25;

/// A request about one table's partitions.
macro_rules! request {
    ($client:expr, $action:ident, $table:expr) => {
        ($client
            .sdk()
            .await?
            .$action()
            .set_catalog_id($client.catalog_id()))
        .database_name(&$table.schema)
        .table_name(&$table.name)
    };
}
pub(super) use request;

impl Client {
    pub(super) async fn list_partitions(
        &self,
        table: &Table,
        constraint: &TupleDomain,
    ) -> Result<Vec<Partition>> {
        let filter = PartitionFilter::new(table, constraint);
        let convert_if_matching = |stored: glue::Partition| {
            filter
                .matches(stored.values())
                .then(|| objects::read_partition(stored))
        };
        let mut found = Ok(Vec::new());
        for expression in expression::build_candidate_expressions(table, &filter) {
            found = self
                .search_partitions(table, expression, &convert_if_matching)
                .await;
            match found.as_ref().map_err(|error| error.kind()) {
                Err(ErrorKind::Invalid) => {}
                Err(ErrorKind::NotFound) => {
                    return Err(rules::create_missing_table_error(
                        &table.schema,
                        &table.name,
                    ));
                }
                _ => break,
            }
        }
        found
    }

    /// Requests one page, and restarts in parallel segments if there are more pages.
    async fn search_partitions<T>(
        &self,
        table: &Table,
        expression: Option<String>,
        convert: &(impl Fn(glue::Partition) -> Option<T> + Sync),
    ) -> Result<Vec<T>> {
        let request = &request!(self, get_partitions, table)
            .set_expression(expression)
            .max_results(PAGE_SIZE);
        let page = |segment: Option<glue::Segment>, token: Option<String>| async move {
            let request = request.clone().set_segment(segment).set_next_token(token);
            let page = self
                .send_request("GetPartitions", Idempotent, || request.clone().send())
                .await?;
            Ok((
                page.partitions
                    .into_iter()
                    .flatten()
                    .filter_map(convert)
                    .collect(),
                page.next_token,
            ))
        };
        if let (partitions, None) = page(None, None).await? {
            return Ok(partitions);
        }
        let segments = (0..CONCURRENCY as i32).map(|number| async move {
            let segment = glue::Segment::builder()
                .segment_number(number)
                .total_segments(CONCURRENCY as i32);
            let segment = segment.build().map_err(convert_build_error)?;
            collect_pages(|token| page(Some(segment.clone()), token)).await
        });
        try_concat_buffered(segments.collect()).await
    }

    pub(super) async fn get_partitions_by_values(
        &self,
        table: &Table,
        values: &[Vec<String>],
    ) -> Result<Vec<Partition>> {
        let stored = self
            .fetch_partitions(
                table,
                rules::deduplicate_partitions(table, values, Vec::as_slice)?,
            )
            .await?;
        Ok(stored.into_iter().map(objects::read_partition).collect())
    }

    async fn fetch_partitions(
        &self,
        table: &Table,
        values: Vec<&Vec<String>>,
    ) -> Result<Vec<glue::Partition>> {
        let request = &request!(self, batch_get_partition, table);
        self.send_in_batches(
            "BatchGetPartition",
            build_value_lists(values)?,
            GET_LIMIT,
            |keys| async move {
                let request = request.clone().set_partitions_to_get(Some(keys));
                let output = self
                    .send_request("BatchGetPartition", Idempotent, || request.clone().send())
                    .await?;
                Ok((
                    output.partitions.unwrap_or_default(),
                    output.unprocessed_keys.unwrap_or_default(),
                ))
            },
        )
        .await
    }

    pub(super) async fn add_partitions(
        &self,
        table: &Table,
        partitions: &[Partition],
    ) -> Result<Vec<bool>> {
        let unique =
            rules::deduplicate_partitions(table, partitions, |partition| &partition.values)?;
        let inputs = unique
            .into_iter()
            .map(|partition| objects::build_partition_input(None, partition));
        let existing = self
            .create_partitions(table, inputs.collect::<Result<_>>()?)
            .await?;
        let mut seen: HashSet<_> = existing.iter().collect();
        Ok(partitions
            .iter()
            .map(|partition| seen.insert(&partition.values))
            .collect())
    }

    /// Copies the partitions of `from` that `to` lacks, with all of their fields.
    pub(super) async fn copy_partitions(&self, from: &Table, to: &Table) -> Result<()> {
        if from.partition_keys.is_empty() {
            return Ok(());
        }
        let copy = |stored: glue::Partition| {
            Some(objects::build_partition_input(
                Some(&stored),
                &objects::read_partition(stored.clone()),
            ))
        };
        let inputs = self
            .search_partitions(from, None, &copy)
            .await?
            .into_iter()
            .collect::<Result<_>>()?;
        self.create_partitions(to, inputs).await.map(drop)
    }

    /// Creates partitions, and returns the values of those that existed already.
    async fn create_partitions(
        &self,
        table: &Table,
        inputs: Vec<glue::PartitionInput>,
    ) -> Result<Vec<Vec<String>>> {
        const ACTION: &str = "BatchCreatePartition";
        let request = &request!(self, batch_create_partition, table);
        self.send_in_batches(ACTION, inputs, WRITE_LIMIT, |mut inputs| async move {
            let request = request
                .clone()
                .set_partition_input_list(Some(inputs.clone()));
            let output = self
                .send_request(ACTION, Never, || request.clone().send())
                .await?;
            let errors = output
                .errors()
                .iter()
                .map(|error| (error.partition_values(), error.error_detail()));
            let (existing, retryable) =
                self.classify_errors(ACTION, table, errors, Some(ALREADY_EXISTS))?;
            inputs.retain(|input| retryable.contains(&input.values()));
            Ok((existing, inputs))
        })
        .await
    }

    pub(super) async fn alter_partitions(
        &self,
        table: &Table,
        partitions: &[Partition],
    ) -> Result<()> {
        const ACTION: &str = "BatchUpdatePartition";
        let unique =
            rules::deduplicate_partitions(table, partitions, |partition| &partition.values)?;
        let stored = self
            .fetch_partitions(
                table,
                unique.iter().map(|partition| &partition.values).collect(),
            )
            .await?;
        let stored: HashMap<_, _> = stored
            .iter()
            .map(|stored| (stored.values(), stored))
            .collect();
        let entries = unique.into_iter().map(|new| {
            let stored = stored
                .get(new.values.as_slice())
                .ok_or_else(|| rules::create_missing_partition_error(table, &new.values))?;
            let entry = glue::BatchUpdatePartitionRequestEntry::builder()
                .set_partition_value_list(Some(new.values.clone()))
                .partition_input(objects::build_partition_input(Some(stored), new)?);
            entry.build().map_err(convert_build_error)
        });
        let entries = entries.collect::<Result<_>>()?;
        let request = &request!(self, batch_update_partition, table);
        let updated =
            self.send_in_batches(ACTION, entries, WRITE_LIMIT, |mut entries| async move {
                let request = request.clone().set_entries(Some(entries.clone()));
                let output = self
                    .send_request(ACTION, Idempotent, || request.clone().send())
                    .await?;
                let errors = output
                    .errors()
                    .iter()
                    .map(|error| (error.partition_value_list(), error.error_detail()));
                let (none, retryable) = self.classify_errors(ACTION, table, errors, None)?;
                entries.retain(|entry| retryable.contains(&entry.partition_value_list()));
                Ok((none, entries))
            });
        updated.await.map(drop)
    }

    pub(super) async fn drop_partitions(
        &self,
        table: &Table,
        values: &[Vec<String>],
    ) -> Result<()> {
        const ACTION: &str = "BatchDeletePartition";
        let keys = build_value_lists(rules::deduplicate_partitions(table, values, Vec::as_slice)?)?;
        let request = &request!(self, batch_delete_partition, table);
        let dropped = self.send_in_batches(ACTION, keys, DELETE_LIMIT, |mut keys| async move {
            let request = request.clone().set_partitions_to_delete(Some(keys.clone()));
            let output = self
                .send_request(ACTION, Idempotent, || request.clone().send())
                .await?;
            let errors = output
                .errors()
                .iter()
                .map(|error| (error.partition_values(), error.error_detail()));
            let (missing, retryable) =
                self.classify_errors(ACTION, table, errors, Some(NOT_FOUND))?;
            keys.retain(|key| retryable.contains(&key.values()));
            Ok((missing, keys))
        });
        dropped.await.map(drop)
    }

    /// Splits a batch's failures into those with `ignored_code` and those to retry.
    #[expect(clippy::type_complexity, reason = "two lists of partition values")]
    fn classify_errors<'a>(
        &self,
        action: &str,
        table: &Table,
        errors: impl Iterator<Item = (&'a [String], Option<&'a glue::ErrorDetail>)>,
        ignored_code: Option<&str>,
    ) -> Result<(Vec<Vec<String>>, Vec<&'a [String]>)> {
        let (mut skipped, mut retryable) = (Vec::new(), Vec::new());
        for (values, detail) in errors {
            if Some(get_error_code(detail)) == ignored_code {
                skipped.push(values.to_vec());
            } else {
                let subject = || format!("partition {values:?} of table {}", table.get_full_name());
                self.check_retryable(action, detail)
                    .map_err(|error| error.context(subject()))?;
                retryable.push(values);
            }
        }
        Ok((skipped, retryable))
    }
}

fn build_value_lists(values: Vec<&Vec<String>>) -> Result<Vec<glue::PartitionValueList>> {
    let list = |values: &Vec<String>| {
        glue::PartitionValueList::builder()
            .set_values(Some(values.clone()))
            .build()
    };
    values
        .into_iter()
        .map(list)
        .collect::<Result<_, _>>()
        .map_err(convert_build_error)
}
