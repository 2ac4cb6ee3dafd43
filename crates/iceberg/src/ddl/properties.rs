//! What the properties of Trino and the `TBLPROPERTIES` of Athena and Hive set in an Iceberg table.

use std::collections::BTreeMap;

use datafusion_hive_model::ddl::{FileFormat, HiveClauses, Literal, Property, TableDefinition};
use datafusion_hive_model::{Error, Parameters, Result};
use iceberg::spec::FormatVersion;

use crate::catalog::HIVE_ENGINE_ENABLED;
use crate::commit::RETRY_PROPERTIES;
use crate::name_mapping;
use crate::table::parse_count;
use crate::write::{FORMAT, parse_format};

/// The property that limits the length of the metadata log.
pub(super) const PREVIOUS_VERSIONS_MAX: &str = "write.metadata.previous-versions-max";

/// Settings that a statement gives. What it does not mention is `None` or absent.
#[derive(Clone, Debug, Default)]
pub(super) struct TableSettings {
    pub(super) location: Option<String>,
    pub(super) partitioning: Option<Vec<String>>,
    pub(super) sorted_by: Option<Vec<String>>,
    pub(super) version: Option<FormatVersion>,
    /// Iceberg's own properties; `None` removes one.
    pub(super) properties: BTreeMap<String, Option<String>>,
}

impl TableSettings {
    pub(super) fn from_definition(definition: &TableDefinition) -> Result<Self> {
        let mut settings = Self::from_properties(&definition.properties)?;
        if let Some(hive) = &definition.hive {
            settings.add_clauses(hive)?;
        }
        Ok(settings)
    }

    /// Takes from `other` what these settings do not mention, apart from the location.
    pub(super) fn inherit(&mut self, other: Self) {
        self.partitioning = self.partitioning.take().or(other.partitioning);
        self.sorted_by = self.sorted_by.take().or(other.sorted_by);
        self.version = self.version.or(other.version);
        for (key, value) in other.properties {
            self.properties.entry(key).or_insert(value);
        }
    }

    pub(super) fn from_properties(properties: &[Property]) -> Result<Self> {
        let mut settings = Self::default();
        for (name, value) in properties {
            let given = Some(value).filter(|value| **value != Literal::Null);
            let text = || given.map(|value| value.require_string(name)).transpose();
            let strings = || given.map_or(Ok(Vec::new()), |value| value.require_strings(name));
            match name.as_str() {
                "type" | "table_type" | "format" => settings.set(name, text()?)?,
                "format_version" => {
                    settings.version = Some(parse_format_version(value.as_text().unwrap_or("2"))?)
                }
                "location" => settings.location = text()?.map(str::to_owned),
                "partitioning" | "partitioned_by" => settings.partitioning = Some(strings()?),
                "sorted_by" => settings.sorted_by = Some(strings()?),
                "extra_properties" => {
                    let Literal::Map(entries) = value else {
                        return Err(Error::invalid(format!(
                            "{name} must be a MAP(ARRAY[...], ARRAY[...])"
                        )));
                    };
                    for (key, value) in entries {
                        settings.set(key.require_string(name)?, value.as_text())?;
                    }
                }
                _ => {
                    return Err(Error::unsupported(format!("property {name} is not supported in Iceberg tables"))
                        .with_help("the supported properties are format, format_version, location, partitioning, sorted_by and extra_properties"));
                }
            }
        }
        Ok(settings)
    }

    fn add_clauses(&mut self, hive: &HiveClauses) -> Result<()> {
        if hive.buckets.is_some() || hive.serde.is_some() || !hive.serde_parameters.is_empty() {
            return Err(Error::unsupported(
                "CLUSTERED BY and ROW FORMAT are not supported in Iceberg tables",
            )
            .with_help("PARTITIONED BY (bucket(16, id)) spreads rows over buckets"));
        }
        match &hive.stored_as {
            Some(FileFormat::Named(format)) => self.set(FORMAT, Some(&format.to_string()))?,
            Some(FileFormat::Classes { .. }) => {
                return Err(Error::unsupported(
                    "INPUTFORMAT is not supported in Iceberg tables",
                ));
            }
            None => {}
        }
        let typed = hive
            .partition_columns
            .iter()
            .map(|column| column.name.clone());
        let partitioning = Vec::from_iter(hive.partition_names.iter().cloned().chain(typed));
        self.partitioning = Some(partitioning).filter(|entries| !entries.is_empty());
        if hive.stored_by.is_some() {
            self.set(HIVE_ENGINE_ENABLED, Some("true"))?;
        }
        self.location.clone_from(&hive.location);
        self.add_parameters(&hive.parameters)
    }

    pub(super) fn add_parameters(&mut self, parameters: &Parameters) -> Result<()> {
        parameters
            .iter()
            .try_for_each(|(key, value)| self.set(key, Some(value)))
    }

    /// Sets or removes one of Iceberg's properties, or what Athena or Hive mean by `key`.
    pub(super) fn set(&mut self, key: &str, value: Option<&str>) -> Result<()> {
        match key.to_ascii_lowercase().as_str() {
            "type" | "table_type"
                if value.is_some_and(|value| value.eq_ignore_ascii_case("iceberg")) => {}
            "type" | "table_type" => {
                return Err(
                    Error::invalid(format!("{key} must be 'ICEBERG' in an Iceberg table"))
                        .with_help(
                            "CALL system.undo_migration(schema, table) restores a migrated table",
                        ),
                );
            }
            "format" | FORMAT => {
                let format = value.map(parse_format).transpose()?;
                self.properties.insert(
                    FORMAT.into(),
                    format.map(|format| format.to_string().to_lowercase()),
                );
            }
            "format-version" => self.version = Some(parse_format_version(value.unwrap_or("2"))?),
            // Each of these decides which rows the table has, or who may delete them.
            lower
                if ["metadata_location", "external", name_mapping::PROPERTY].contains(&lower)
                    || lower.starts_with("dfhive.")
                    || lower.starts_with("encryption.") =>
            {
                return Err(Error::unsupported(format!(
                    "changing {key} of an Iceberg table is not supported"
                )));
            }
            lower if let Some(text) = value.filter(|_| is_count_property(lower)) => {
                self.properties
                    .insert(key.into(), Some(parse_count(key, text)?.to_string()));
            }
            _ => drop(self.properties.insert(key.into(), value.map(str::to_owned))),
        }
        Ok(())
    }
}

fn is_count_property(key: &str) -> bool {
    key == PREVIOUS_VERSIONS_MAX
        || ["history.expire.", "vacuum_"]
            .iter()
            .any(|prefix| key.starts_with(prefix))
        || RETRY_PROPERTIES.iter().any(|(name, _)| *name == key)
}

fn parse_format_version(text: &str) -> Result<FormatVersion> {
    serde_json::from_str(text)
        .map_err(|_| Error::invalid(format!("format_version must be 1, 2 or 3, not {text}")))
}
