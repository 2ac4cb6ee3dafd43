//! Finds the floating-point columns whose Parquet statistics must not prune.
//!
//! Writers leave NaN out of a column's minimum and maximum, and do not record whether there is one.
//! DataFusion orders NaN above every number, or below if its sign bit is set. So the bounds may prune
//! only for filters that no NaN satisfies.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Float32Array, Float64Array, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::physical_expr::{PhysicalExpr, conjunction_opt, split_conjunction};

use super::expr_adapter::{get_column_indexes, narrow_columns};

type Expr = Arc<dyn PhysicalExpr>;

/// Returns the indexes in `schema` of the columns in which a NaN may satisfy all of `filters`.
/// Snapshots of dynamic filters are sufficient, because those filters only become stricter.
pub(super) fn find_nan_columns(schema: &Schema, filters: impl Iterator<Item = Expr>) -> Vec<usize> {
    let filters = Vec::from_iter(filters);
    let conjuncts = filters.iter().flat_map(split_conjunction);
    let conjuncts =
        Vec::from_iter(conjuncts.map(|conjunct| (get_column_indexes([conjunct]), conjunct)));
    let may_match_nan = |&index: &usize| {
        let nans: ArrayRef = match schema.field(index).data_type() {
            DataType::Float32 => Arc::new(Float32Array::from(vec![f32::NAN, -f32::NAN])),
            DataType::Float64 => Arc::new(Float64Array::from(vec![f64::NAN, -f64::NAN])),
            _ => return false,
        };
        let column_conjuncts = conjuncts.iter().filter(|(columns, _)| *columns == [index]);
        conjunction_opt(column_conjuncts.map(|(_, conjunct)| Arc::clone(conjunct)))
            .and_then(|filter| count_matches(filter, index, nans))
            .is_none_or(|count| count > 0)
    };
    (0..schema.fields().len()).filter(may_match_nan).collect()
}

/// How many of `values` satisfy `filter`, which reads only the column at `index`.
fn count_matches(filter: Expr, index: usize, values: ArrayRef) -> Option<usize> {
    let batch = RecordBatch::try_from_iter([("value", values)]).ok()?;
    let result = narrow_columns(filter, &[index])
        .ok()?
        .evaluate(&batch)
        .ok()?;
    let result = result.into_array(batch.num_rows()).ok()?;
    Some(result.as_boolean_opt()?.true_count())
}
