//! Partition projection: partitions that are computed from table parameters, as in Athena.
//!
//! Each key has a numbered sequence of values. A filter picks ranges of those numbers, so nothing
//! here costs more than the partitions that match.

mod definition;
mod key;
mod search;
mod selection;
mod sequence;
mod template;

use std::sync::Arc;

use chrono::{DateTime, Utc};

use self::definition::{KeyDefinition, Strictness};
use self::key::ProjectedKey;
pub use self::selection::PartitionSelection;
use self::template::LocationTemplate;
use crate::{Error, Result, Table, TimestampPrecision, TupleDomain, Value};

const ENABLED: &str = "projection.enabled";
const IGNORE: &str = "trino.partition_projection.ignore";
const TEMPLATE: &str = "storage.location.template";

/// How a table's partitions are computed.
#[derive(Clone, Debug)]
pub struct Projection {
    table: String,
    keys: Vec<KeyDefinition>,
    template: Arc<LocationTemplate>,
    escaped_template: Option<Arc<LocationTemplate>>,
}

/// One partition of a projected table.
#[derive(Clone, Debug, PartialEq)]
pub struct ProjectedPartition {
    /// The value of each key.
    pub values: Vec<Option<Value>>,
    /// The values as a metastore would hold them: unescaped, and dates in Hive's own form unless
    /// the key is text.
    pub texts: Vec<String>,
    /// The directory, with no `/` at the end.
    pub location: String,
    /// A second directory with rows of this partition: `k=a%3Ab` where a template gives `k=a:b`.
    /// A partition that a listing found has only the directory that was listed.
    pub escaped_location: Option<String>,
    /// Whether the projection covers this partition, so that queries read it.
    pub in_range: bool,
}

impl Projection {
    /// The projection of `table`, or `None` if it is absent, disabled or ignored.
    ///
    /// # Errors
    /// If the stored definition is invalid.
    pub fn from_table(table: &Table) -> Result<Option<Self>> {
        if !table.is_parameter_true(ENABLED)
            || table.is_parameter_true(IGNORE)
            || table.partition_keys.is_empty()
        {
            return Ok(None);
        }
        Self::parse(table, Strictness::Stored)
            .map(Some)
            .map_err(|error| add_table_context(table, error))
    }

    /// Checks a new definition. This rejects more than [`Self::from_table`], which has to read
    /// whatever another engine stored.
    ///
    /// # Errors
    /// If the definition is incomplete or wrong, naming the column and the property.
    pub fn validate(table: &Table) -> Result<()> {
        Self::check_definition(table).map_err(|error| add_table_context(table, error))
    }

    /// The deepest directory that holds every partition, with no `/` at the end. `None` if the
    /// template puts a key in the bucket's name, so that no listing can find the partitions.
    pub fn get_root_location(&self) -> Option<&str> {
        self.template.get_root_location()
    }

    /// The partitions that the projection has at time `now` and that may satisfy `constraint`.
    ///
    /// # Errors
    /// If a bound is outside the supported date range, or an injected value is not a valid
    /// directory name.
    pub fn select_partitions(
        &self,
        now: DateTime<Utc>,
        constraint: &TupleDomain,
    ) -> Result<PartitionSelection> {
        let key = |definition: &KeyDefinition| {
            let domain = constraint.get(&definition.field.name);
            ProjectedKey::new(definition, now.naive_utc(), domain, &self.template)
                .map_err(|error| error.context(format_args!("cannot project {}", self.table)))
        };
        Ok(PartitionSelection {
            table: self.table.clone(),
            keys: self.keys.iter().map(key).collect::<Result<_>>()?,
            template: Arc::clone(&self.template),
            escaped_template: self.escaped_template.clone(),
        })
    }

    fn parse(table: &Table, strictness: Strictness) -> Result<Self> {
        let fields = table.get_partition_fields(TimestampPrecision::Micros)?;
        let template = match table.get_parameter(TEMPLATE) {
            Some(text) => LocationTemplate::parse(text, &fields)?,
            None => LocationTemplate::from_hive_layout(&table.storage.location, &fields),
        };
        let escaped_template = template.to_escaped(&fields).map(Arc::new);
        let keys = fields.into_iter();
        Ok(Self {
            escaped_template,
            table: table.get_full_name(),
            keys: keys
                .map(|field| KeyDefinition::parse(table, field, strictness))
                .collect::<Result<_>>()?,
            template: Arc::new(template),
        })
    }

    fn check_definition(table: &Table) -> Result<()> {
        const NAMES: &str = "partition_projection_enabled ('projection.enabled')";
        let enabled = table.get_parameter(ENABLED).map(str::to_ascii_lowercase);
        let mut columns = table
            .parameters
            .keys()
            .filter_map(|key| Some((key, definition::parse_column_name(key)?)));
        match enabled.as_deref() {
            Some("true") => {}
            Some("false") => return Ok(()),
            Some(other) => {
                return Err(Error::invalid(format!(
                    "{NAMES} must be true or false, not '{other}'"
                )));
            }
            None => {
                return columns.next().map_or(Ok(()), |(_, column)| {
                    Err(Error::invalid(format!(
                        "column {column} has projection properties, but {NAMES} is not set"
                    )))
                });
            }
        }
        if table.partition_keys.is_empty() {
            return Err(Error::invalid(format!("{NAMES} needs a partitioned table")));
        }
        let is_key = |name: &str| {
            table
                .partition_keys
                .iter()
                .any(|key| key.name.eq_ignore_ascii_case(name))
        };
        if let Some((key, column)) = columns.find(|(_, column)| !is_key(column)) {
            return Err(Error::invalid(format!(
                "'{key}' is set, but {column} is not a partition column"
            )));
        }
        Self::parse(table, Strictness::New).map(drop)
    }
}

fn add_table_context(table: &Table, error: Error) -> Error {
    error.context(format_args!(
        "invalid partition projection in {}",
        table.get_full_name()
    ))
}
