//! Functions that make, read and combine maps.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::DataType::{self, Float64, Utf8View};
use arrow::datatypes::Float64Type;
use arrow::util::display::array_value_to_string;
use datafusion_common::{Result, exec_err, plan_err};
use datafusion_expr::ScalarUDF;
use indexmap::IndexMap;

use super::array_generation::align_elements;
use super::{concatenate_values, create_row_fields, unify_types};
use crate::call::{Call, Index, RowNumber, Variadic};
use crate::collection::{
    Layout, Selection, create_list_type, create_map_type, create_struct, get_children,
    get_element_type, get_map_types,
};
use crate::common::ordering::{ASCENDING, create_equality_test, encode_keys};
use crate::definition::{Definition, define};
use crate::kernel::Parameter::{List, Map};
use crate::parameter::find_common_type;

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    vec![
        define("map([keys, values])", "Returns a map of two arrays of equal length, or an empty map.").with_generic_rows(&[List], resolve_map, pair_arrays),
        define("map_concat(first, second, ...)", "Merges maps. The last map with a key gives its value.").with_generic_rows(&[Map], unify_types, merge_maps),
        create_projection(define("map_keys(map)", "Returns an array of the keys."), |key, _| key, |children| Ok(children[0].clone())),
        create_projection(define("map_values(map)", "Returns an array of the values."), |_, value| value, |children| Ok(children[1].clone())),
        create_projection(
            define("map_entries(map)", "Returns an array of rows of a key and its value."),
            |key, value| DataType::Struct(create_row_fields([key, value])),
            |children| Ok(Arc::new(create_struct(&create_row_fields(children.iter().map(|child| child.data_type().clone())), children)?)),
        ),
        define("map_from_entries(entries)", "Returns a map of an array of rows of a key and a value.").with_generic_rows(
            &[List],
            |types| get_entry_types(&types[0]).map(|(key, value)| create_map_type(key, value)),
            |call| build_map(Layout::from_collection(&call.arguments[0])?, &call.return_type, &split_entries(call)?),
        ),
        define("multimap_from_entries(entries)", "Like map_from_entries, with an array of the values of each key.").with_generic_rows(
            &[List],
            |types| get_entry_types(&types[0]).map(|(key, value)| create_map_type(key, create_list_type(value))),
            |call| build_multimap(Layout::from_collection(&call.arguments[0])?, &call.return_type, &split_entries(call)?),
        ),
        define("cosine_similarity(left, right)", "Returns the cosine similarity of two sparse vectors, which are maps from strings to doubles.").with_generic_rows(
            &[Map],
            |types| {
                let vector = create_map_type(Utf8View, Float64);
                find_common_type(types.iter().chain([&vector]))?;
                types.fill(vector);
                Ok(Float64)
            },
            compute_cosine_similarity,
        ),
    ]
}

/// Builds maps from their keys and values, with an error for a key that a row has twice.
pub(super) fn build_map(
    layout: Layout,
    map_type: &DataType,
    children: &[ArrayRef],
) -> Result<ArrayRef> {
    let map = layout.clone().assemble(map_type, children)?;
    let (keys, mut seen) = (encode_keys(&children[0], ASCENDING)?, HashSet::new());
    for mut entries in layout.list_ranges().flatten() {
        seen.clear();
        if let Some(duplicate) = entries.find(|index| !seen.insert(keys.row(*index))) {
            return exec_err!(
                "duplicate map key '{:.200}'",
                array_value_to_string(&children[0], duplicate)?
            );
        }
    }
    Ok(map)
}

/// Builds maps from each key to an array of its values.
pub(super) fn build_multimap(
    layout: Layout,
    map_type: &DataType,
    children: &[ArrayRef],
) -> Result<ArrayRef> {
    let (encoded, mut groups) = (
        encode_keys(&children[0], ASCENDING)?,
        IndexMap::<_, Vec<usize>>::new(),
    );
    let (mut keys, mut values, mut value_counts) =
        (Selection::default(), Selection::default(), Vec::new());
    let layout = Layout::from_lengths(layout.list_ranges().map(|entries| {
        Ok(entries.map(|entries| {
            groups.clear();
            entries.for_each(|index| groups.entry(encoded.row(index)).or_default().push(index));
            for indexes in groups.values() {
                keys.append(Some(indexes[0]));
                values.extend(indexes.iter().copied());
                value_counts.push(Ok(Some(indexes.len())));
            }
            groups.len()
        }))
    }))?;
    let lists = Layout::from_lengths(value_counts.into_iter())?.assemble(
        &get_map_types(map_type)?.1,
        &[values.take_from(&children[1])?],
    )?;
    layout.assemble(map_type, &[keys.take_from(&children[0])?, lists])
}

fn resolve_map(types: &mut [DataType]) -> Result<DataType> {
    match types {
        [] => Ok(create_map_type(DataType::Null, DataType::Null)),
        [keys, values] => Ok(create_map_type(
            get_element_type(keys)?,
            get_element_type(values)?,
        )),
        _ => plan_err!("map takes an array of keys and an array of values"),
    }
}

fn pair_arrays(call: &Call) -> Result<ArrayRef> {
    if call.arguments.is_empty() {
        let nothing = arrow::array::new_empty_array(&DataType::Null);
        return call
            .build_layout(|RowNumber(_)| Ok(Some(0)))?
            .assemble(&call.return_type, &[nothing.clone(), nothing]);
    }
    for (keys, values) in call.read_rows::<(Range<usize>, Range<usize>)>()?.flatten() {
        if keys.len() != values.len() {
            return exec_err!("there are {} keys but {} values", keys.len(), values.len());
        }
    }
    let (layout, children) = align_elements(call)?;
    build_map(layout, &call.return_type, &children)
}

/// Completes a function that returns an array with one element for each entry of a map.
fn create_projection(
    definition: Definition,
    get_type: fn(DataType, DataType) -> DataType,
    project: fn(&[ArrayRef]) -> Result<ArrayRef>,
) -> ScalarUDF {
    let resolve = move |types: &mut [DataType]| {
        get_map_types(&types[0]).map(|(key, value)| create_list_type(get_type(key, value)))
    };
    definition.with_generic_rows(&[Map], resolve, move |call| {
        let maps = &call.arguments[0];
        Layout::from_collection(maps)?.assemble(&call.return_type, &[project(&get_children(maps))?])
    })
}

fn get_entry_types(entries: &DataType) -> Result<(DataType, DataType)> {
    match get_element_type(entries)? {
        DataType::Struct(ref fields) if let [key, value] = &fields[..] => {
            Ok((key.data_type().clone(), value.data_type().clone()))
        }
        DataType::Null => Ok((DataType::Null, DataType::Null)),
        other => plan_err!("map entries must be rows of two fields, but have type {other}"),
    }
}

fn split_entries(call: &Call) -> Result<Vec<ArrayRef>> {
    let entries = call.get_elements(0)?;
    if entries.logical_null_count() > 0 {
        return exec_err!("a map entry cannot be NULL");
    }
    Ok(entries.as_struct_opt().map_or_else(
        || vec![entries.clone(); 2],
        |entries| entries.columns().to_vec(),
    ))
}

fn merge_maps(call: &Call) -> Result<ArrayRef> {
    let children: Vec<_> = call.arguments.iter().map(get_children).collect();
    let concatenate = |index: usize| {
        concatenate_values(
            &children
                .iter()
                .map(|map| map[index].clone())
                .collect::<Vec<_>>(),
        )
    };
    let ((keys, starts), (values, _)) = (concatenate(0)?, concatenate(1)?);
    let (encoded, mut seen) = (encode_keys(&keys, ASCENDING)?, HashSet::new());
    let (maps, mut selection) = (
        Variadic::<Range<usize>>::new(&call.arguments)?,
        Selection::default(),
    );
    let layout = call.build_layout(|RowNumber(row)| {
        if maps.read(row).any(|entries| entries.is_none()) {
            return Ok(None);
        }
        seen.clear();
        for (entries, start) in maps.read(row).zip(&starts).rev() {
            let indexes = entries.into_iter().flatten().map(|index| start + index);
            selection.extend(indexes.filter(|index| seen.insert(encoded.row(*index))));
        }
        Ok(Some(selection.get_count()))
    })?;
    layout.assemble(&call.return_type, &selection.take_values(&[keys, values])?)
}

/// Gives the keys of a map and the key to look up one type, and returns the type of the values.
pub(super) fn resolve_lookup(types: &mut [DataType]) -> Result<DataType> {
    let (key, value) = get_map_types(&types[0])?;
    // Converting a string to look up is cheaper than converting every key.
    types[1] = if key.is_string() && types[1].is_string() {
        key.clone()
    } else {
        find_common_type([&key, &types[1]])?
    };
    if types[1] != key {
        types[0] = create_map_type(types[1].clone(), value.clone());
    }
    Ok(value)
}

pub(super) fn look_up_keys(call: &Call) -> Result<ArrayRef> {
    let children = get_children(&call.arguments[0]);
    let is_equal = create_equality_test(&children[0], &call.arguments[1])?;
    call.select_values(
        &children[1],
        |(mut entries, Index(key)): (Range<usize>, _)| {
            Ok(entries.find(|entry| is_equal(*entry, key)))
        },
    )
}

fn compute_cosine_similarity(call: &Call) -> Result<ArrayRef> {
    let (left, right) = (
        get_children(&call.arguments[0]),
        get_children(&call.arguments[1]),
    );
    let mut left_vector = IndexMap::new();
    call.map_rows(
        |(left_entries, right_entries): (Range<usize>, Range<usize>)| {
            let (mut left_norm, mut right_norm, mut product) = (0.0, 0.0, 0.0);
            left_vector.clear();
            for (key, value) in list_components(&left, left_entries) {
                let Some(value) = value else { return Ok(None) };
                left_norm += value * value;
                left_vector.insert(key, value);
            }
            for (key, value) in list_components(&right, right_entries) {
                let Some(value) = value else { return Ok(None) };
                right_norm += value * value;
                product += left_vector.get(key).map_or(0.0, |left| left * value);
            }
            Ok(Some(
                product / (f64::sqrt(left_norm) * f64::sqrt(right_norm)),
            ))
        },
    )
}

fn list_components(
    vectors: &[ArrayRef],
    entries: Range<usize>,
) -> impl Iterator<Item = (&str, Option<f64>)> {
    let (keys, values) = (
        vectors[0].as_string_view(),
        vectors[1].as_primitive::<Float64Type>(),
    );
    entries.map(|index| {
        (
            keys.value(index),
            values.is_valid(index).then(|| values.value(index)),
        )
    })
}
