//! Casts between numeric types, and counts the values that overflow or are rounded.

use arrow_array::{Array, ArrayRef};
use arrow_cast::cast;
use arrow_schema::DataType;
use datafusion_hive_model::Result;

use crate::loss::Losses;

/// Rounding to the nearest float is a loss only in strict mode.
pub(super) fn cast_counting(
    array: &ArrayRef,
    to: &DataType,
    losses: &mut Losses,
) -> Result<ArrayRef> {
    let (converted, from) = (cast(array, to)?, array.data_type());
    let may_round = match (from, to) {
        (DataType::Decimal128(_, from), DataType::Decimal128(_, to)) => from > to,
        (DataType::Decimal128(_, scale), _) => *scale > 0,
        _ => to.is_floating() && losses.is_strict,
    };
    if !may_round && converted.null_count() == array.null_count() {
        return Ok(converted);
    }
    let restored = cast(&converted, from)?;
    if *restored != **array {
        let is_changed = |&index: &usize| *restored.slice(index, 1) != *array.slice(index, 1);
        for index in (0..array.len()).filter(is_changed) {
            losses.add_value(index, array);
        }
    }
    Ok(converted)
}
