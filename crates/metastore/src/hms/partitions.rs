//! Partitions in a Hive Metastore.
//!
//! A search lists names, filters them here and fetches only the partitions that match. The
//! server narrows the listing by equality on text keys and no further: its database decides how
//! text sorts, and depending on its settings it compares numbers and dates as text or rejects them.

use std::collections::{HashMap, HashSet};

use datafusion_hive_model::{
    DEFAULT_PARTITION, Partition, Result, Table, TupleDomain, format_partition_name,
    parse_partition_name,
};

use super::client::{Client, RESULT, wrap_argument};
use super::methods::{self, ExceptionKind};
use super::objects;
use super::wire::{Node, Struct};
use crate::remote::filter::{KeyFilter, PartitionFilter};
use crate::{remote, rules};

/// Hive's own default for `metastore.batch.retrieve.max`.
const READ_BATCH: usize = 300;
/// The server visits each partition's directory, so larger batches exceed the timeout.
const WRITE_BATCH: usize = 50;
const MAX_PARTIAL_SPECS: usize = 32;
const NO_LIMIT: i16 = -1;

impl Client {
    pub(super) async fn list_partitions(
        &self,
        table: &Table,
        constraint: &TupleDomain,
    ) -> Result<Vec<Partition>> {
        let filter = PartitionFilter::new(table, constraint);
        let mut names = self.list_partition_names(table, &filter).await?;
        if names.is_empty() {
            // Hive 2 lists no partitions, rather than failing, for a dropped table.
            self.require_raw_table(table).await?;
        }
        names.retain(|name| {
            parse_partition_name(&table.partition_keys, name)
                .is_none_or(|values| filter.matches(&values))
        });
        self.fetch_partitions(table, &names, objects::read_partition)
            .await
    }

    async fn list_partition_names(
        &self,
        table: &Table,
        filter: &PartitionFilter<'_>,
    ) -> Result<Vec<String>> {
        if let Some(patterns) = build_partial_specs(table, filter) {
            let listings = patterns.iter().map(|pattern| async {
                let arguments = self
                    .build_table_arguments(table)
                    .with(3, pattern.as_slice())
                    .with(4, NO_LIMIT);
                Ok(vec![
                    self.try_call(methods::GET_PARTITION_NAMES_PS, arguments)
                        .await?,
                ])
            });
            let results = remote::try_concat_buffered(listings.collect()).await?;
            if let Ok(replies) = results.into_iter().collect::<Result<Vec<_>, _>>() {
                let mut names: Vec<_> = replies
                    .iter()
                    .flat_map(|reply| reply.get_strings(RESULT))
                    .collect();
                // `_` and `.` are wildcards to the server, so listings can overlap.
                names.sort_unstable();
                names.dedup();
                return Ok(names);
            }
        }
        match self
            .try_call(
                methods::GET_PARTITION_NAMES,
                self.build_table_arguments(table).with(3, NO_LIMIT),
            )
            .await?
        {
            Ok(reply) => Ok(reply.get_strings(RESULT)),
            Err(thrown) => self.require_raw_table(table).await.and(Err(thrown.into())),
        }
    }

    pub(super) async fn get_partitions_by_values(
        &self,
        table: &Table,
        values: &[Vec<String>],
    ) -> Result<Vec<Partition>> {
        self.fetch_partitions(
            table,
            &format_partition_names(table, values)?,
            objects::read_partition,
        )
        .await
    }

    async fn fetch_partitions<T>(
        &self,
        table: &Table,
        names: &[String],
        convert: fn(&Struct) -> T,
    ) -> Result<Vec<T>> {
        let batches = names.chunks(READ_BATCH).map(|names| async move {
            let reply = self
                .call_method(
                    methods::GET_PARTITIONS,
                    self.build_table_arguments(table).with(3, names),
                )
                .await?;
            Ok(reply.get_structs(RESULT).map(convert).collect())
        });
        remote::try_concat_buffered(batches.collect()).await
    }

    pub(super) async fn add_partitions(
        &self,
        table: &Table,
        partitions: &[Partition],
    ) -> Result<Vec<bool>> {
        let unique =
            rules::deduplicate_partitions(table, partitions, |partition| &partition.values)?;
        let mut added = HashSet::new();
        for batch in unique.chunks(WRITE_BATCH) {
            let parts = batch
                .iter()
                .map(|partition| objects::build_partition(table, partition, self.get_settings()));
            let request = wrap_argument(
                self.build_table_request(table, 6)
                    .with(3, Node::from_structs(parts))
                    .with(4, true)
                    .with(5, true),
            );
            let reply = match self
                .try_call(methods::ADD_PARTITIONS, request.clone())
                .await?
            {
                Ok(reply) => reply,
                // The server checks and then inserts, so it can conflict with another writer.
                // Nothing was added.
                Err(thrown) if thrown.exception != ExceptionKind::Invalid => {
                    self.call_method(methods::ADD_PARTITIONS, request).await?
                }
                Err(thrown) => return self.require_raw_table(table).await.and(Err(thrown.into())),
            };
            added.extend(
                reply
                    .get_struct(RESULT)
                    .get_structs(1)
                    .map(objects::read_partition_values),
            );
        }
        Ok(partitions
            .iter()
            .map(|partition| added.remove(&partition.values))
            .collect())
    }

    pub(super) async fn alter_partitions(
        &self,
        table: &Table,
        partitions: &[Partition],
    ) -> Result<()> {
        for batch in
            rules::deduplicate_partitions(table, partitions, |partition| &partition.values)?
                .chunks(WRITE_BATCH)
        {
            let names: Vec<_> = batch
                .iter()
                .map(|p| format_partition_name(&table.partition_keys, &p.values))
                .collect();
            let stored = self
                .fetch_partitions(table, &names, |stored| {
                    (objects::read_partition_values(stored), stored.clone())
                })
                .await?;
            let stored: HashMap<_, _> = stored.into_iter().collect();
            let edited = batch.iter().map(|new| match stored.get(&new.values) {
                Some(stored) => Ok(objects::edit_partition(stored, new)),
                None => Err(rules::create_missing_partition_error(table, &new.values)),
            });
            let arguments = (self.build_table_arguments(table))
                .with(3, Node::from_structs(edited.collect::<Result<Vec<_>>>()?))
                .with(4, super::alter::build_environment_context([]));
            self.call_method(methods::ALTER_PARTITIONS, arguments)
                .await?;
        }
        Ok(())
    }

    pub(super) async fn drop_partitions(
        &self,
        table: &Table,
        values: &[Vec<String>],
    ) -> Result<()> {
        for names in format_partition_names(table, values)?.chunks(WRITE_BATCH) {
            let (delete_data, if_exists, need_result) = (false, true, false);
            let request = (self
                .build_table_request(table, 9)
                .with(3, Struct::new().with(1, names)))
            .with(4, delete_data)
            .with(5, if_exists)
            .with(8, need_result);
            self.call_method(methods::DROP_PARTITIONS, wrap_argument(request))
                .await?;
        }
        Ok(())
    }
}

fn format_partition_names(table: &Table, values: &[Vec<String>]) -> Result<Vec<String>> {
    let values = rules::deduplicate_partitions(table, values, Vec::as_slice)?.into_iter();
    Ok(values
        .map(|values| format_partition_name(&table.partition_keys, values))
        .collect())
}

/// Returns a few partial partition specs, with empty values as wildcards, that together cover
/// `filter`.
fn build_partial_specs(table: &Table, filter: &PartitionFilter<'_>) -> Option<Vec<Vec<String>>> {
    let mut patterns = None;
    for key in &filter.0 {
        let wildcards = [vec![String::new(); table.partition_keys.len()]];
        let wider: &[Vec<String>] = patterns.as_deref().unwrap_or(&wildcards);
        if let Some(texts) =
            list_matching_values(key).filter(|texts| texts.len() * wider.len() <= MAX_PARTIAL_SPECS)
        {
            let narrower = wider.iter().flat_map(|pattern| {
                texts.iter().map(|&text| {
                    let mut pattern = pattern.clone();
                    pattern[key.position] = text.to_owned();
                    pattern
                })
            });
            patterns = Some(narrower.collect::<Vec<_>>());
        }
    }
    patterns
}

/// Every stored text that can satisfy the key's filter, if they can be listed.
fn list_matching_values<'a>(key: &KeyFilter<'a>) -> Option<Vec<&'a str>> {
    let points = key
        .domain
        .get_discrete_values()?
        .into_iter()
        .map(|value| key.get_pushdown_literal(value));
    // In keys of other types any text that does not parse is NULL.
    let null =
        (key.domain.is_nullable()).then(|| key.hive_type.is_text().then_some(DEFAULT_PARTITION));
    points.chain(null).collect()
}
