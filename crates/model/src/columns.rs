//! A table's columns as typed fields, including metadata that the metastore has no field for.
//!
//! Three things are kept in table parameters, which other engines ignore:
//!
//! | Key | Value |
//! |---|---|
//! | `dfhive.precision.<column>` | `n` if the column's timestamps were declared `timestamp(n)`; 7 and 8 are stored as `9` |
//! | `dfhive.former_names.<column>` | its former names, newest first |
//! | `dfhive.dropped_columns` | every name that dropped columns have had |
//!
//! Names in a list are escaped as in paths and separated by `/`.

use crate::{
    Column, Error, Field, HiveType, Result, StorageDescriptor, Table, TimestampPrecision,
    escape_path_name, unescape_path_name,
};

const PRECISION: &str = "dfhive.precision.";
const FORMER_NAMES: &str = "dfhive.former_names.";
const DROPPED: &str = "dfhive.dropped_columns";

impl Table {
    /// The data columns, with timestamps at `precision` unless they were declared finer.
    ///
    /// # Errors
    /// If a column's type cannot be parsed.
    pub fn get_data_fields(&self, precision: TimestampPrecision) -> Result<Vec<Field>> {
        self.resolve_fields(&self.storage.columns, precision)
    }

    /// The partition keys, with timestamps at `precision` unless they were declared finer.
    ///
    /// # Errors
    /// If a column's type cannot be parsed.
    pub fn get_partition_fields(&self, precision: TimestampPrecision) -> Result<Vec<Field>> {
        self.resolve_fields(&self.partition_keys, precision)
    }

    /// The columns that a partition declares. One that still has a former name keeps that name,
    /// and has the table column's other names as aliases.
    ///
    /// # Errors
    /// If a column's type cannot be parsed.
    pub fn get_storage_fields(
        &self,
        storage: &StorageDescriptor,
        precision: TimestampPrecision,
    ) -> Result<Vec<Field>> {
        self.resolve_fields(&storage.columns, precision)
    }

    /// Checks that Hive has the type of every column.
    ///
    /// # Errors
    /// If a column has a type that only Iceberg tables can have.
    pub fn check_hive_types(&self) -> Result<()> {
        let mut columns = self.storage.columns.iter().chain(&self.partition_keys);
        let requires_iceberg = |column: &&Column| {
            (column.type_name.parse::<HiveType>()).is_ok_and(|parsed| parsed.requires_iceberg())
        };
        columns.find(requires_iceberg).map_or(Ok(()), |column| {
            Err(Error::unsupported(format!(
                "type {} of column {} is not supported in Hive tables",
                column.type_name, column.name
            ))
            .with_help("use varchar, or an Iceberg table"))
        })
    }

    /// The precision that `column` was declared with, else the default of the table's format.
    pub fn get_column_precision(&self, column: &str) -> TimestampPrecision {
        let declared = self.get_parameter(&format!("{PRECISION}{column}"));
        match declared.and_then(|digits| digits.parse().ok()) {
            Some(digits) => TimestampPrecision::from_digits(digits),
            None if self.stores_avro_millis(column) => TimestampPrecision::Declared(3),
            None => TimestampPrecision::Micros,
        }
    }

    /// Whether a plain `timestamp` in `column` is stored as Avro's `timestamp-millis`. It is in
    /// every Avro table whose own schema names no finer unit.
    fn stores_avro_millis(&self, column: &str) -> bool {
        let get_setting = |key| {
            let serde_value = self.storage.serde_parameters.get(key).map(String::as_str);
            (self.get_parameter(key).or(serde_value)).filter(|value| *value != "none")
        };
        self.storage.serde.ends_with(".AvroSerDe")
            && self.partition_keys.iter().all(|key| key.name != column)
            && match get_setting("avro.schema.literal") {
                Some(json) => {
                    !json.contains("timestamp-micros") && !json.contains("timestamp-nanos")
                }
                None => get_setting("avro.schema.url").is_none(),
            }
    }

    /// Records the precision of the timestamps in `declared`, the type just given to `column`.
    /// Of several precisions in a nested type, the finest applies to all.
    pub fn record_precision(&mut self, column: &str, declared: &HiveType) {
        let key = format!("{PRECISION}{column}");
        let leaves = declared.get_leaf_types().into_iter();
        let precisions = leaves.filter_map(|leaf| match leaf {
            HiveType::Timestamp(precision) => Some(*precision),
            _ => None,
        });
        match precisions.max_by_key(|&precision| {
            (
                precision.to_digits(),
                precision != TimestampPrecision::Micros,
            )
        }) {
            None | Some(TimestampPrecision::Micros) => self.parameters.remove(&key),
            Some(finest) => self.parameters.insert(key, finest.to_digits().to_string()),
        };
    }

    /// The names that `column` had before, newest first.
    pub fn get_former_names(&self, column: &str) -> Vec<String> {
        self.get_name_list(&format!("{FORMER_NAMES}{column}"))
    }

    /// Returns the column whose former names include `name`.
    pub fn find_renamed_column(&self, name: &str) -> Option<&str> {
        self.parameters
            .keys()
            .filter_map(|key| key.strip_prefix(FORMER_NAMES))
            .find(|column| self.get_former_names(column).iter().any(|old| old == name))
    }

    /// Every name that dropped columns have had. Old files may still hold values under them.
    pub fn get_dropped_names(&self) -> Vec<String> {
        self.get_name_list(DROPPED)
    }

    /// Records that column `old` is now called `new`. The column list is left to the caller.
    pub fn record_rename(&mut self, old: &str, new: &str) {
        let mut names = self.take_names(old);
        names.retain(|name| name != new);
        self.set_name_list(format!("{FORMER_NAMES}{new}"), &names);
        if let Some(precision) = self.parameters.remove(&format!("{PRECISION}{old}")) {
            self.parameters
                .insert(format!("{PRECISION}{new}"), precision);
        }
    }

    /// Records that `column` was dropped. The column list is left to the caller.
    pub fn record_drop(&mut self, column: &str) {
        let mut names = self.get_dropped_names();
        names.extend(self.take_names(column));
        names.sort();
        names.dedup();
        self.set_name_list(DROPPED.into(), &names);
        self.parameters.remove(&format!("{PRECISION}{column}"));
    }

    /// Clears the former and dropped names, for a table that has no older files.
    pub fn clear_name_history(&mut self) {
        self.parameters
            .retain(|key, _| key != DROPPED && !key.starts_with(FORMER_NAMES));
    }

    fn resolve_fields(
        &self,
        columns: &[Column],
        precision: TimestampPrecision,
    ) -> Result<Vec<Field>> {
        let field = |column: &Column| {
            let name = column.name.to_lowercase();
            let parsed = column.type_name.parse::<HiveType>().map_err(|error| {
                error.context(format_args!("column {name} of {}", self.get_full_name()))
            })?;
            let current = self
                .find_renamed_column(&name)
                .filter(|_| self.storage.columns.iter().all(|other| other.name != name))
                .unwrap_or(&name);
            let precision = match precision {
                // The precision of an Avro column selects the unit that new files store.
                TimestampPrecision::Nanos if !self.stores_avro_millis(current) => {
                    TimestampPrecision::Nanos
                }
                _ => self.get_column_precision(current),
            };
            let mut field = Field::new(&name, parsed.with_precision(precision));
            field.identity.aliases = std::iter::once(current.to_owned())
                .chain(self.get_former_names(current))
                .filter(|alias| *alias != name)
                .collect();
            Ok(field)
        };
        columns.iter().map(field).collect()
    }

    /// Removes the former names of `column` and returns them, after its own.
    fn take_names(&mut self, column: &str) -> Vec<String> {
        let mut names = self.get_former_names(column);
        self.parameters.remove(&format!("{FORMER_NAMES}{column}"));
        names.insert(0, column.into());
        names
    }

    fn get_name_list(&self, key: &str) -> Vec<String> {
        let list = self.get_parameter(key).unwrap_or_default();
        list.split_terminator('/').map(unescape_path_name).collect()
    }

    fn set_name_list(&mut self, key: String, names: &[String]) {
        if !names.is_empty() {
            let escaped: Vec<_> = names.iter().map(|name| escape_path_name(name)).collect();
            self.parameters.insert(key, escaped.join("/"));
        }
    }
}
