//! Converts the scalars of a column at every depth, and keeps its arrays, maps and structs.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, BooleanArray, ListArray, MapArray, StructArray, new_null_array,
};
use arrow_buffer::OffsetBuffer;
use arrow_cast::cast;
use arrow_schema::{DataType, FieldRef, Fields};
use arrow_select::nullif::nullif;
use datafusion_hive_model::{Error, HiveType, Result};

/// Converts the values of one scalar type. The last argument is the Arrow type that the scalar has
/// at its depth in the column.
pub type LeafConverter<'a> = dyn Fn(&ArrayRef, &HiveType, &DataType) -> Result<ArrayRef> + 'a;

/// Rebuilds `array` with the structure of `hive_type` around the results of `convert_leaf`.
///
/// Struct fields match by case-insensitive name if `array` has all the names, else by position.
/// `convert_leaf` is not given the values outside a slice or inside a NULL struct.
///
/// # Errors
/// If `array` has another structure than `hive_type`, or `convert_leaf` fails.
pub fn convert_leaves(
    array: &ArrayRef,
    hive_type: &HiveType,
    convert_leaf: &LeafConverter,
) -> Result<ArrayRef> {
    convert(array, hive_type, &hive_type.to_arrow(), convert_leaf)
}

fn convert(
    array: &ArrayRef,
    hive_type: &HiveType,
    target: &DataType,
    convert_leaf: &LeafConverter,
) -> Result<ArrayRef> {
    let convert_as = |array: ArrayRef| convert(&array, hive_type, target, convert_leaf);
    let convert_members = |fields: &[FieldRef], members: Vec<ArrayRef>| {
        let members = (fields.iter().zip(hive_type.get_member_types())).zip(members);
        let converted = members.map(|((field, member_type), member)| {
            let values = convert(&member, member_type, field.data_type(), convert_leaf)?;
            let field = (**field).clone().with_data_type(values.data_type().clone());
            Ok((Arc::new(field), values))
        });
        converted.collect::<Result<(Vec<_>, Vec<_>)>>()
    };
    let nulls = array.nulls().cloned();
    Ok(match (array.data_type(), target) {
        (DataType::Null, _) => convert_as(new_null_array(target, array.len()))?,
        (DataType::Dictionary(_, values), _) => convert_as(cast(array, values)?)?,
        (DataType::RunEndEncoded(_, values), _) => convert_as(cast(array, values.data_type())?)?,
        _ if hive_type.is_scalar() => convert_leaf(array, hive_type, target)?,
        (
            DataType::LargeList(item)
            | DataType::ListView(item)
            | DataType::LargeListView(item)
            | DataType::FixedSizeList(item, _),
            _,
        ) => convert_as(cast(array, &DataType::List(Arc::clone(item)))?)?,
        (DataType::List(_), DataType::List(item)) => {
            let list = array.as_list::<i32>();
            let (offsets, elements) = slice_children(list.offsets(), [list.values()]);
            let (mut fields, mut elements) = convert_members(std::slice::from_ref(item), elements)?;
            Arc::new(ListArray::try_new(
                fields.remove(0),
                offsets,
                elements.remove(0),
                nulls,
            )?)
        }
        (DataType::Map(..), DataType::Map(entry, _))
            if let DataType::Struct(pair) = entry.data_type() =>
        {
            let map = array.as_map();
            let (offsets, columns) = slice_children(map.offsets(), [map.keys(), map.values()]);
            let (fields, columns) = convert_members(pair, columns)?;
            let entries = StructArray::try_new(fields.into(), columns, None)?;
            let entry = (**entry)
                .clone()
                .with_data_type(entries.data_type().clone());
            Arc::new(MapArray::try_new(
                Arc::new(entry),
                offsets,
                entries,
                nulls,
                false,
            )?)
        }
        (DataType::Struct(source), DataType::Struct(fields)) if source.len() == fields.len() => {
            let (fields, columns) =
                convert_members(fields, match_fields(array.as_struct(), fields)?)?;
            Arc::new(StructArray::try_new_with_length(
                fields.into(),
                columns,
                nulls,
                array.len(),
            )?)
        }
        (source, _) => return Err(create_type_mismatch_error(source, hive_type)),
    })
}

/// The error for values of type `source`, which have no conversion to `target`.
pub fn create_type_mismatch_error(source: &DataType, target: &HiveType) -> Error {
    let source = HiveType::from_arrow(source).map_or(source.to_string(), |name| name.to_string());
    Error::invalid(format!(
        "a value of type {source} cannot be stored as {target}"
    ))
    .with_help("convert the value explicitly, with CAST or a function")
}

/// The part of each of `children` that `offsets` covers, and the offsets into those parts.
fn slice_children<const N: usize>(
    offsets: &OffsetBuffer<i32>,
    children: [&ArrayRef; N],
) -> (OffsetBuffer<i32>, Vec<ArrayRef>) {
    let (start, end) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
    let children = children.map(|child| child.slice(start, end - start));
    (
        OffsetBuffer::from_lengths(offsets.lengths()),
        children.into(),
    )
}

/// The columns of `source` in the order of `fields`, with NULL wherever the struct is NULL.
fn match_fields(source: &StructArray, fields: &Fields) -> Result<Vec<ArrayRef>> {
    let names = source.column_names();
    let find_index = |field: &FieldRef| {
        let exact = names.iter().position(|name| name == field.name());
        exact.or_else(|| {
            names
                .iter()
                .position(|name| name.eq_ignore_ascii_case(field.name()))
        })
    };
    let by_name: Option<Vec<_>> = fields.iter().map(find_index).collect();
    let indices = by_name.unwrap_or_else(|| (0..fields.len()).collect());
    let null_rows = source
        .nulls()
        .map(|nulls| BooleanArray::new(!nulls.inner(), None));
    let get_column = |index| match (source.column(index), &null_rows) {
        (column, Some(null_rows)) if !column.data_type().is_null() => {
            Ok(nullif(column, null_rows)?)
        }
        (column, _) => Ok(Arc::clone(column)),
    };
    indices.into_iter().map(get_column).collect()
}
