//! Compares, hashes and stores values of any type.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, DynComparator, make_comparator};
use arrow::compute::SortOptions;
use arrow::datatypes::{DataType, Float32Type, Float64Type};
use arrow::row::{RowConverter, Rows, SortField};
use datafusion_common::Result;

use crate::collection::{Layout, Selection, get_children};
use crate::trino::remove_zones;

/// Ascending, with NULL last.
pub(crate) const ASCENDING: SortOptions = SortOptions {
    descending: false,
    nulls_first: false,
};

/// Descending, with NULL last.
pub(crate) const DESCENDING: SortOptions = SortOptions {
    descending: true,
    nulls_first: false,
};

/// Replaces -0 with 0, and each NaN with the one that sorts after all numbers in `order`.
fn normalize_floats(values: &ArrayRef, order: SortOptions) -> ArrayRef {
    macro_rules! normalize {
        ($arrow_type:ty, $float:ty) => {{
            let nan = <$float>::NAN.copysign(if order.descending { -1.0 } else { 1.0 });
            let floats = values.as_primitive::<$arrow_type>();
            Arc::new(
                floats.unary::<_, $arrow_type>(
                    |value| if value.is_nan() { nan } else { value + 0.0 },
                ),
            )
        }};
    }
    match values.data_type() {
        DataType::Float32 => normalize!(Float32Type, f32),
        DataType::Float64 => normalize!(Float64Type, f64),
        _ => Arc::clone(values),
    }
}

/// Sorts the entries of maps by key, so that equal maps have one form. Other types are returned as they are.
fn sort_map_entries(values: &ArrayRef) -> Result<ArrayRef> {
    let Some(maps) = values.as_map_opt() else {
        return Ok(Arc::clone(values));
    };
    let (layout, compare) = (
        Layout::from_collection(values)?,
        create_comparator(maps.keys(), ASCENDING)?,
    );
    let (mut indexes, mut selection) = (Vec::from_iter(0..maps.keys().len()), Selection::default());
    for entries in layout.list_ranges().flatten() {
        indexes[entries].sort_by(|left, right| compare(*left, *right));
    }
    selection.extend(indexes);
    layout.assemble(
        values.data_type(),
        &selection.take_values(&get_children(values))?,
    )
}

/// Compares two of `values` by their indexes. NaN comes after all numbers, in either direction.
pub(crate) fn create_comparator(values: &ArrayRef, order: SortOptions) -> Result<DynComparator> {
    if values.data_type().is_null() {
        return Ok(Box::new(|_, _| std::cmp::Ordering::Equal));
    }
    let values = normalize_floats(values, order);
    Ok(make_comparator(&values, &values, order)?)
}

/// Tests a value of `left` and one of `right` for equality. NULL equals NULL, and NaN equals nothing.
pub(crate) fn create_equality_test(
    left: &ArrayRef,
    right: &ArrayRef,
) -> Result<impl Fn(usize, usize) -> bool + use<>> {
    let compare = match left.data_type() {
        DataType::Null => create_comparator(left, ASCENDING)?,
        _ => make_comparator(
            &normalize_floats(&remove_zones(left)?, ASCENDING),
            &normalize_floats(&remove_zones(right)?, DESCENDING),
            ASCENDING,
        )?,
    };
    Ok(move |left, right| compare(left, right).is_eq())
}

/// Encodes `values` as bytes that sort in `order`, and that are equal if the values are not distinct.
pub(crate) fn encode_keys(values: &ArrayRef, order: SortOptions) -> Result<Rows> {
    encode_map_keys(&remove_zones(values)?, order)
}

/// Like [`encode_keys`], but keeps the zones of timestamps, so that the keys can be decoded.
pub(crate) fn encode_map_keys(values: &ArrayRef, order: SortOptions) -> Result<Rows> {
    let field = SortField::new_with_options(values.data_type().clone(), order);
    Ok(RowConverter::new(vec![field])?
        .convert_columns(&[normalize_floats(&sort_map_entries(values)?, order)])?)
}

fn create_converter(data_type: &DataType) -> Result<RowConverter> {
    Ok(RowConverter::new(vec![SortField::new_with_options(
        data_type.clone(),
        ASCENDING,
    )])?)
}

/// Encodes `values` as bytes for [`decode_values`].
pub(crate) fn encode_values(values: &ArrayRef) -> Result<Rows> {
    Ok(create_converter(values.data_type())?.convert_columns(std::slice::from_ref(values))?)
}

/// Decodes the result of [`encode_values`], or of [`encode_map_keys`] in ascending order.
pub(crate) fn decode_values<'a>(
    data_type: &DataType,
    values: impl Iterator<Item = &'a Vec<u8>>,
) -> Result<ArrayRef> {
    let converter = create_converter(data_type)?;
    let parser = converter.parser();
    Ok(converter
        .convert_rows(values.map(|bytes| parser.parse(bytes)))?
        .remove(0))
}

/// Returns a test of whether the value at an index is NULL, which also holds for the type `Null`.
pub(crate) fn create_null_test(values: &ArrayRef) -> impl Fn(usize) -> bool + use<> {
    let nulls = values.logical_nulls();
    move |index| nulls.as_ref().is_some_and(|nulls| nulls.is_null(index))
}
