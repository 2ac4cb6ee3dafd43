//! Resolves the directory that a partition's rows are written to, which is always one that reads
//! list.

use std::collections::HashMap;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use datafusion_hive_model::{
    Domain, Error, Field, HiveType, Partition, PartitionSelection as Projected, Projection, Result,
    StorageDescriptor, Table, TimestampPrecision, TupleDomain, Value, format_partition_name,
    format_partition_value,
};

use super::STATE_DIRECTORY;
use super::writer::TableWriter;
use crate::Location;

/// After this many partitions were looked up one by one, all of the table's are fetched.
const MAX_SINGLE_LOOKUPS: usize = 16;

/// A partition being written, or the whole of an unpartitioned table.
#[derive(Debug)]
pub struct Destination {
    /// The values as a metastore holds them.
    pub stored_values: Vec<String>,
    /// The escaped name, such as `a=x/b=01`. Empty for an unpartitioned table.
    pub name: String,
    /// The directory.
    pub location: Location,
    /// A second directory that a projection reads the partition from.
    pub(super) escaped_location: Option<Location>,
    /// The columns, format and buckets to write with: an existing partition's own.
    pub storage: Arc<StorageDescriptor>,
    /// The index of this destination in its transaction.
    pub(super) index: usize,
    /// Whether the partition is within the range of the table's projection, if it has one.
    pub(super) in_range: bool,
    /// The stored values of other registered partitions with equal typed values, such as `01` and
    /// `1`.
    pub(super) equivalent_partitions: Vec<Vec<String>>,
}

/// The destinations of one write.
pub(super) struct DestinationSet {
    pub(super) all: Vec<Arc<Destination>>,
    /// The columns and format of new partitions, with an empty location.
    pub(super) storage: Arc<StorageDescriptor>,
    pub(super) projected: Option<Projected>,
    index_by_values: HashMap<Vec<String>, usize>,
    keys: Vec<Field>,
    /// Every registered partition, keyed by its normalized values, once they have been fetched.
    registered: Option<HashMap<Vec<String>, Vec<Partition>>>,
}

impl DestinationSet {
    pub(super) fn new(table: &Table, is_new: bool, now: DateTime<Utc>) -> Result<Self> {
        let select =
            |projection: Projection| projection.select_partitions(now, &TupleDomain::new());
        Ok(Self {
            all: Vec::new(),
            storage: Arc::new(StorageDescriptor {
                location: String::new(),
                ..table.storage.clone()
            }),
            projected: Projection::from_table(table)?.map(select).transpose()?,
            index_by_values: HashMap::new(),
            keys: table.get_partition_fields(TimestampPrecision::Nanos)?,
            registered: (is_new || table.partition_keys.is_empty()).then(HashMap::new),
        })
    }

    pub(super) async fn get_or_create(
        &mut self,
        writer: &TableWriter,
        values: &[Option<Value>],
    ) -> Result<Arc<Destination>> {
        let table = &writer.table;
        if values.len() != self.keys.len() {
            let name = table.get_full_name();
            return Err(Error::invalid(format!(
                "every partition column of {name} needs a value"
            )));
        }
        let text = |(value, key): (&Option<Value>, &Field)| {
            format_partition_value(value.as_ref(), &key.hive_type)
        };
        let normalized: Vec<_> = values.iter().zip(&self.keys).map(text).collect();
        if let Some(&index) = self.index_by_values.get(&normalized) {
            return Ok(Arc::clone(&self.all[index]));
        }
        let (mut storage, mut in_range, mut equivalent_partitions) =
            (Arc::clone(&self.storage), true, Vec::new());
        let mut escaped_location = None;
        let (texts, location) = if let Some(projected) = &self.projected {
            let projected_partition = projected.resolve_write_partition(values)?;
            in_range = projected_partition.in_range;
            escaped_location = projected_partition
                .escaped_location
                .as_deref()
                .map(Location::parse)
                .transpose()?;
            (
                projected_partition.texts,
                Location::parse(&projected_partition.location)?,
            )
        } else if let mut found = self.find_registered(writer, &normalized).await?
            && let Some(mut existing) = found.pop()
        {
            equivalent_partitions.extend(found.into_iter().map(|equivalent| equivalent.values));
            let location = Location::parse(&std::mem::take(&mut existing.storage.location))?;
            if existing.storage != *storage {
                storage = Arc::new(existing.storage);
            }
            (existing.values, location)
        } else if normalized.is_empty() {
            (Vec::new(), writer.root.clone())
        } else {
            let name = format_partition_name(&table.partition_keys, &normalized);
            (normalized.clone(), writer.root.join(&name)?)
        };
        let name = format_partition_name(&table.partition_keys, &texts);
        if writer.root.join(STATE_DIRECTORY)?.contains(&location) {
            return Err(Error::invalid(format!(
                "partition {name} cannot be stored in {location}"
            )));
        }
        let index = self.all.len();
        self.index_by_values.insert(normalized, index);
        self.all.push(Arc::new(Destination {
            stored_values: texts,
            name,
            location,
            escaped_location,
            storage,
            index,
            in_range,
            equivalent_partitions,
        }));
        Ok(Arc::clone(&self.all[index]))
    }

    /// Returns the registered partitions whose values normalize to `normalized`. The last one is
    /// the write target.
    async fn find_registered(
        &mut self,
        writer: &TableWriter,
        normalized: &[String],
    ) -> Result<Vec<Partition>> {
        let (metastore, table) = (&writer.warehouse.metastore, &writer.table);
        if self.registered.is_none() && self.all.len() >= MAX_SINGLE_LOOKUPS {
            let mut all: HashMap<_, Vec<_>> = HashMap::new();
            for found in metastore
                .list_partitions(table, &TupleDomain::new())
                .await?
            {
                (all.entry(self.normalize_values(&found.values)).or_default()).push(found);
            }
            self.registered = Some(all);
        }
        let is_string_key = |key: &Field| key.hive_type == HiveType::String;
        let mut found = match &self.registered {
            Some(all) => all.get(normalized).cloned().unwrap_or_default(),
            None if self.keys.iter().all(is_string_key) => {
                (metastore.get_partitions_by_values(table, &[normalized.to_vec()])).await?
            }
            None => {
                metastore
                    .list_partitions(table, &self.to_constraint(normalized))
                    .await?
            }
        };
        found.retain(|found| self.normalize_values(&found.values) == normalized);
        found.sort_by_key(|found| (found.values == normalized, found.values.clone()));
        Ok(found)
    }

    /// Normalizes the stored values `texts`. A value that does not parse is returned unchanged.
    fn normalize_values(&self, texts: &[String]) -> Vec<String> {
        let normalize = |(text, key): (&String, &Field)| {
            let value = Value::from_partition_text(text, &key.hive_type);
            value.map_or(text.clone(), |value| {
                format_partition_value(Some(&value), &key.hive_type)
            })
        };
        texts.iter().zip(&self.keys).map(normalize).collect()
    }

    fn to_constraint(&self, texts: &[String]) -> TupleDomain {
        let domain = |(text, key): (&String, &Field)| {
            let domain = match Value::from_partition_text(text, &key.hive_type) {
                Some(Value::Double(_)) => return None,
                Some(value) => Domain::from_values([value]),
                None => Domain::new([], true),
            };
            Some((key.name.clone(), domain))
        };
        texts.iter().zip(&self.keys).filter_map(domain).collect()
    }
}
