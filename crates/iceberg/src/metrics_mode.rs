//! The properties `write.metadata.metrics.*`, which limit what manifests record about each column.

use datafusion_hive_model::{Error, Field, Result};

use crate::IcebergTable;

const PREFIX: &str = "write.metadata.metrics";

/// The default of `write.metadata.metrics.max-inferred-column-defaults`.
const MAX_INFERRED_COLUMNS: usize = 100;

/// What a manifest entry records about a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MetricsMode {
    None,
    Counts,
    /// Counts, and bounds of at most this many characters or bytes.
    Bounds(usize),
}

impl MetricsMode {
    pub(crate) const DEFAULT: Self = Self::Bounds(16);

    fn parse(text: &str) -> Option<Self> {
        Some(match text.trim().to_ascii_lowercase().as_str() {
            "none" => Self::None,
            "counts" => Self::Counts,
            "full" => Self::Bounds(usize::MAX),
            other => {
                let length = other.strip_prefix("truncate(")?.strip_suffix(')')?;
                Self::Bounds(length.parse().ok().filter(|length| *length > 0)?)
            }
        })
    }
}

impl IcebergTable {
    /// Each of the table's columns, with its mode.
    pub(crate) fn list_metrics_modes(&self) -> Result<Vec<(&Field, MetricsMode)>> {
        let get_mode = |name: &str| {
            let key = format!("{PREFIX}.{name}");
            let parse = |text| {
                MetricsMode::parse(text).ok_or_else(|| {
                    Error::invalid(format!(
                        "{key} must be none, counts, truncate(n) or full, not '{text}'"
                    ))
                })
            };
            self.get_property(&key).map(parse).transpose()
        };
        let default = get_mode("default")?;
        let inferred_count = self.parse_property_or(
            &format!("{PREFIX}.max-inferred-column-defaults"),
            MAX_INFERRED_COLUMNS,
        )?;
        let columns = self.fields().iter().zip(self.schema.as_struct().fields());
        let modes = columns.enumerate().map(|(index, (field, column))| {
            let inferred = match index < inferred_count {
                true => MetricsMode::DEFAULT,
                false => MetricsMode::None,
            };
            let mode = get_mode(&format!("column.{}", column.name))?;
            Ok((field, mode.or(default).unwrap_or(inferred)))
        });
        modes.collect()
    }
}
