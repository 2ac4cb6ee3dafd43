//! Column statistics, as Hive, Glue and Trino keep them.

use datafusion_hive_model::Value;

/// The statistics that ANALYZE computed for one column. They may be stale, so they must never
/// answer a query.
///
/// Servers store only the statistics that Hive has for the column's type, and store zero for a
/// required statistic that was not given.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ColumnStatistics {
    /// The column's name.
    pub column: String,
    /// The number of NULLs.
    pub null_count: Option<u64>,
    /// The number of distinct values other than NULL.
    pub distinct_count: Option<u64>,
    /// The minimum value of a number or date column.
    pub min: Option<Value>,
    /// The maximum value of a number or date column.
    pub max: Option<Value>,
    /// The mean size in bytes of a text or binary column's values, excluding NULLs.
    pub average_length: Option<f64>,
    /// The size in bytes of a text or binary column's longest value.
    pub max_length: Option<u64>,
    /// The number of true values in a boolean column.
    pub true_count: Option<u64>,
    /// The number of false values in a boolean column.
    pub false_count: Option<u64>,
}
