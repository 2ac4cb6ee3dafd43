//! Session properties, which live in DataFusion's configuration under `hive.`.

mod values;

use std::any::Any;
use std::sync::LazyLock;

use chrono::{DateTime, Utc};
use datafusion::catalog::Session;
use datafusion::common::config::{ConfigEntry, ConfigExtension, ConfigOptions, ExtensionOptions};
use datafusion_hive_formats::Compression;
use datafusion_hive_model::{Error, Result, TimestampPrecision};
use datafusion_hive_sql::Dialect;

use self::values::{ByteSize, PropertyValue};
use crate::error::IntoDataFusion;

pub(crate) use values::{ExistingPartitions, parse_size};

/// Declares each property once, with its description, name, type and default.
macro_rules! define_properties {
    ($(#[$attribute:meta])* pub struct HiveOptions { $(#[doc = $description:literal] $name:ident: $type:ty = $default:expr,)* }) => {
        $(#[$attribute])*
        #[derive(Clone, Debug)]
        pub struct HiveOptions {
            $(#[doc = $description] pub(crate) $name: $type,)*
        }

        impl Default for HiveOptions {
            fn default() -> Self {
                Self { $($name: $default,)* }
            }
        }

        impl HiveOptions {
            /// Sets a property or, with `None`, returns it to its default.
            pub(crate) fn assign(&mut self, name: &str, text: Option<&str>) -> Result<()> {
                match name {
                    $(stringify!($name) => self.$name = parse_value(name, text)?.unwrap_or($default),)*
                    _ => {
                        return Err(Error::invalid(format!("session property hive.{name} does not exist"))
                            .with_help("SHOW SESSION lists the properties"));
                    }
                }
                Ok(())
            }

            fn list_entries(&self) -> Vec<ConfigEntry> {
                vec![$(ConfigEntry {
                    key: concat!("hive.", stringify!($name)).into(),
                    value: Some(PropertyValue::format(&self.$name)),
                    description: $description.trim(),
                }),*]
            }
        }
    };
}

define_properties! {
    /// The session properties, as a DataFusion config extension.
    ///
    /// [`hive_sql`](crate::HiveSessionExt::hive_sql) adds it on the first `SET`. To set properties
    /// from Rust, add it yourself:
    ///
    /// ```
    /// # use datafusion::prelude::SessionConfig;
    /// let config = SessionConfig::new()
    ///     .with_option_extension(datafusion_hive::HiveOptions::default())
    ///     .set_str("hive.compression_codec", "ZSTD");
    /// ```
    pub struct HiveOptions {
        /// Codec of new files
        compression_codec: Option<Compression> = None,
        /// Language of queries
        dialect: Dialect = Dialect::DataFusion,
        /// Read a registered partition without a directory as empty
        ignore_absent_partitions: bool = false,
        /// What INSERT INTO does to a partition that exists
        insert_existing_partitions_behavior: ExistingPartitions = ExistingPartitions::Append,
        /// A fixed time for NOW in partition projection and for now()
        now: Option<DateTime<Utc>> = None,
        /// Match ORC columns by name, not by position
        orc_use_column_names: bool = true,
        /// Skip nothing by the statistics in Parquet files
        parquet_ignore_statistics: bool = false,
        /// Match Parquet columns by name, not by position
        parquet_use_column_names: bool = true,
        /// Reject a scan of a partitioned table without a filter on a key
        query_partition_filter_required: bool = false,
        /// Comma-separated schemas that need such a filter; empty is all
        query_partition_filter_required_schemas: Vec<String> = Vec::new(),
        /// Give stored statistics to the planner as estimates
        statistics_enabled: bool = true,
        /// Size at which a writer starts its next file
        target_max_file_size: ByteSize = ByteSize(1 << 30),
        /// Precision of timestamp columns; MILLISECONDS reads as MICROSECONDS
        timestamp_precision: TimestampPrecision = TimestampPrecision::Micros,
    }
}

fn parse_value<T: PropertyValue>(name: &str, text: Option<&str>) -> Result<Option<T>> {
    let parse = |text| {
        T::parse(text).map_err(|expected| {
            Error::invalid(format!(
                "session property hive.{name} must be {expected}, not '{text}'"
            ))
        })
    };
    text.map(parse).transpose()
}

impl HiveOptions {
    /// The properties in `config`, or the defaults if it has none.
    pub(crate) fn from_config(config: &ConfigOptions) -> &Self {
        static DEFAULTS: LazyLock<HiveOptions> = LazyLock::new(HiveOptions::default);
        config.extensions.get().unwrap_or(&DEFAULTS)
    }

    pub(crate) fn requires_partition_filter(&self, schema: &str) -> bool {
        let schemas = &self.query_partition_filter_required_schemas;
        self.query_partition_filter_required
            && (schemas.is_empty() || schemas.iter().any(|name| name == schema))
    }
}

/// Returns the timestamp that `NOW` evaluates to throughout a query.
pub(crate) fn get_query_time(session: &dyn Session) -> DateTime<Utc> {
    HiveOptions::from_config(session.config_options())
        .now
        .or(session.execution_props().query_execution_start_time)
        .unwrap_or_else(Utc::now)
}

impl ConfigExtension for HiveOptions {
    const PREFIX: &'static str = "hive";
}

impl ExtensionOptions for HiveOptions {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn as_any_mut(&mut self) -> &mut dyn Any {
        self
    }

    fn cloned(&self) -> Box<dyn ExtensionOptions> {
        Box::new(self.clone())
    }

    fn set(&mut self, key: &str, value: &str) -> datafusion::error::Result<()> {
        self.assign(key, Some(value)).into_datafusion()
    }

    fn entries(&self) -> Vec<ConfigEntry> {
        self.list_entries()
    }
}
