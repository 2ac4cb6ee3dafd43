//! Takes arrays and maps apart and puts them together. Both are a [`Layout`] over child arrays.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayBuilder, ArrayRef, AsArray, ListArray, MapArray, NullBufferBuilder, StructArray,
    UInt32Array, UInt32Builder, new_null_array,
};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow::compute::{take, take_arrays};
use arrow::datatypes::{ArrowNativeType, DataType, Field, Fields};
use datafusion_common::cast::as_list_array;
use datafusion_common::{Result, exec_err, internal_err, plan_err};

use crate::call::{Arguments, Call};
use crate::output::{TextBuilder, cast_exactly};

/// The most elements that the arrays or maps of one batch may have.
const MAX_BATCH_ELEMENTS: usize = 1 << 27;

pub(crate) fn check_element_count(count: usize) -> Result<()> {
    if count > MAX_BATCH_ELEMENTS {
        return exec_err!("the results for one batch of rows exceed {MAX_BATCH_ELEMENTS} elements");
    }
    Ok(())
}

pub(crate) fn create_list_type(element: DataType) -> DataType {
    DataType::new_list(element, true)
}

pub(crate) fn create_map_type(key: DataType, value: DataType) -> DataType {
    let fields = vec![
        Field::new("key", key, false),
        Field::new("value", value, true),
    ];
    DataType::Map(Arc::new(Field::new_struct("entries", fields, false)), false)
}

pub(crate) fn get_element_type(list: &DataType) -> Result<DataType> {
    match list {
        DataType::List(element) => Ok(element.data_type().clone()),
        DataType::Null => Ok(DataType::Null),
        other => plan_err!("expected an array, but found {other}"),
    }
}

/// Returns the key type and the value type.
pub(crate) fn get_map_types(map: &DataType) -> Result<(DataType, DataType)> {
    if let DataType::Map(entries, _) = map
        && let DataType::Struct(fields) = entries.data_type()
        && let [key, value] = &fields[..]
    {
        return Ok((key.data_type().clone(), value.data_type().clone()));
    }
    plan_err!("expected a map, but found {map}")
}

/// Returns the elements of an array, or the keys and the values of a map.
pub(crate) fn get_children(collection: &ArrayRef) -> Vec<ArrayRef> {
    match collection.as_list_opt::<i32>() {
        Some(list) => vec![Arc::clone(list.values())],
        None => collection
            .as_map_opt()
            .map_or_default(|map| map.entries().columns().to_vec()),
    }
}

/// Returns the element at `index` of each of `lists`, or NULL if it has none.
pub(crate) fn take_elements(lists: &ArrayRef, index: usize) -> Result<ArrayRef> {
    let lists = as_list_array(lists)?;
    let offsets = lists.value_offsets();
    let has_element = |row: usize| (offsets[row + 1] - offsets[row]) as usize > index;
    let in_range = NullBuffer::new(BooleanBuffer::collect_bool(lists.len(), has_element));
    let positions = (0..lists.len()).map(|row| {
        if has_element(row) {
            offsets[row] as u32 + index as u32
        } else {
            0
        }
    });
    let positions = UInt32Array::new(
        positions.collect(),
        NullBuffer::union(Some(&in_range), lists.nulls()),
    );
    Ok(match lists.values().is_empty() {
        true => new_null_array(&lists.value_type(), lists.len()),
        false => take(lists.values(), &positions, None)?,
    })
}

/// Builds a struct array of `fields`, to whose types `columns` are cast.
pub(crate) fn create_struct(fields: &Fields, columns: &[ArrayRef]) -> Result<StructArray> {
    let columns = columns.iter().zip(fields);
    let columns = columns.map(|(column, field)| cast_exactly(column, field.data_type()));
    Ok(StructArray::try_new(
        fields.clone(),
        columns.collect::<Result<_>>()?,
        None,
    )?)
}

/// Drops the children of an array or a map that no row refers to. Other types are returned as they are.
pub(crate) fn compact_collection(array: &ArrayRef) -> Result<ArrayRef> {
    let children = get_children(array);
    let Some(first_child) = children.first() else {
        return Ok(Arc::clone(array));
    };
    let layout = Layout::from_collection(array)?;
    let is_contiguous = layout.offsets[0] == 0 && layout.nulls.is_none();
    if is_contiguous && layout.offsets[layout.offsets.len() - 1].as_usize() == first_child.len() {
        return Ok(Arc::clone(array));
    }
    let used_count: usize = layout
        .list_ranges()
        .flatten()
        .map(|range| range.len())
        .sum();
    if used_count == first_child.len() {
        return Ok(Arc::clone(array));
    }
    let indexes = layout
        .list_ranges()
        .flatten()
        .flatten()
        .map(|index| index as u32);
    let children = take_arrays(&children, &UInt32Array::from_iter_values(indexes), None)?;
    let lengths = layout
        .list_ranges()
        .map(|range| range.map(|range| range.len()));
    Layout::from_lengths(lengths.map(Ok))?.assemble(array.data_type(), &children)
}

/// Which child values belong to each row, and which rows are NULL.
#[derive(Clone, Debug)]
pub(crate) struct Layout {
    pub(crate) offsets: OffsetBuffer<i32>,
    pub(crate) nulls: Option<NullBuffer>,
}

impl Layout {
    pub(crate) fn from_collection(array: &ArrayRef) -> Result<Self> {
        let offsets = match array.data_type() {
            DataType::List(_) => array.as_list().offsets(),
            DataType::Map(..) => array.as_map().offsets(),
            other => return internal_err!("expected an array or a map, but found {other}"),
        };
        Ok(Self {
            offsets: offsets.clone(),
            nulls: array.nulls().cloned(),
        })
    }

    /// Takes the number of elements of each row, or `None` for a NULL.
    pub(crate) fn from_lengths(
        lengths: impl Iterator<Item = Result<Option<usize>>>,
    ) -> Result<Self> {
        let (mut offsets, mut nulls, mut end) = (vec![0], NullBufferBuilder::new(0), 0);
        for length in lengths {
            let length = length?;
            end += length.unwrap_or(0);
            check_element_count(end)?;
            offsets.push(end as i32);
            nulls.append(length.is_some());
        }
        Ok(Self {
            offsets: OffsetBuffer::new(offsets.into()),
            nulls: nulls.finish(),
        })
    }

    /// Returns the child indexes of each row, or `None` for a NULL.
    pub(crate) fn list_ranges(&self) -> impl Iterator<Item = Option<Range<usize>>> {
        let is_valid = |row| self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        (0..self.offsets.len() - 1).map(move |row| is_valid(row).then(|| self.get_range(row)))
    }

    pub(crate) fn get_range(&self, row: usize) -> Range<usize> {
        self.offsets[row].as_usize()..self.offsets[row + 1].as_usize()
    }

    /// Returns the row of each child value.
    pub(crate) fn to_row_numbers(&self) -> UInt32Array {
        let mut rows = Vec::with_capacity(self.offsets[self.offsets.len() - 1].as_usize());
        for (row, length) in self.offsets.lengths().enumerate() {
            rows.extend(std::iter::repeat_n(row as u32, length));
        }
        rows.into()
    }

    /// Builds an array or a map of `data_type` from what [`get_children`] would return for it.
    pub(crate) fn assemble(self, data_type: &DataType, children: &[ArrayRef]) -> Result<ArrayRef> {
        match (data_type, children) {
            (DataType::List(field), [elements]) => {
                let elements = cast_exactly(elements, field.data_type())?;
                Ok(Arc::new(ListArray::try_new(
                    Arc::clone(field),
                    self.offsets,
                    elements,
                    self.nulls,
                )?))
            }
            (DataType::Map(field, is_sorted), [keys, _])
                if let DataType::Struct(fields) = field.data_type() =>
            {
                if keys.logical_null_count() > 0 {
                    return exec_err!("a map key cannot be NULL");
                }
                let entries = create_struct(fields, children)?;
                let map = MapArray::try_new(
                    Arc::clone(field),
                    self.offsets,
                    entries,
                    self.nulls,
                    *is_sorted,
                );
                Ok(Arc::new(map?))
            }
            _ => internal_err!("cannot build {data_type} from {} arrays", children.len()),
        }
    }
}

impl Call {
    /// Returns the elements of the array argument at `index`, or the keys of a map.
    pub(crate) fn get_elements(&self, index: usize) -> Result<ArrayRef> {
        let children = self.arguments.get(index).map_or_default(get_children);
        match children.into_iter().next() {
            Some(elements) => Ok(elements),
            None => internal_err!("argument {index} is not an array or a map"),
        }
    }

    /// Calls `append` for each row. It returns the number of child values that it has appended in all
    /// so far, or `None` if it has appended none to a row that is NULL.
    pub(crate) fn build_layout<'a, A: Arguments<'a>>(
        &'a self,
        mut append: impl FnMut(A) -> Result<Option<usize>>,
    ) -> Result<Layout> {
        let mut start = 0;
        Layout::from_lengths(self.read_rows()?.map(|row| {
            let end = row.map(&mut append).transpose()?.flatten();
            Ok(end.map(|end| end - std::mem::replace(&mut start, end)))
        }))
    }

    /// Returns for each row an array or a map of the `children` whose indexes `select` appends.
    pub(crate) fn select_children<'a, A: Arguments<'a>>(
        &'a self,
        children: &[ArrayRef],
        mut select: impl FnMut(A, &mut Selection) -> Result<()>,
    ) -> Result<ArrayRef> {
        let mut selection = Selection::default();
        let layout = self.build_layout(|row| {
            select(row, &mut selection)?;
            Ok(Some(selection.get_count()))
        })?;
        layout.assemble(&self.return_type, &selection.take_values(children)?)
    }

    /// Returns for each row the value of `values` whose index `select` returns, or NULL for `None`.
    pub(crate) fn select_values<'a, A: Arguments<'a>>(
        &'a self,
        values: &ArrayRef,
        mut select: impl FnMut(A) -> Result<Option<usize>>,
    ) -> Result<ArrayRef> {
        let mut selection = Selection::default();
        for row in self.read_rows()? {
            selection.append(row.map(&mut select).transpose()?.flatten());
        }
        selection.take_from(values)
    }

    /// Returns for each row an array of the strings that `write` appends.
    pub(crate) fn write_text_lists<'a, A: Arguments<'a>>(
        &'a self,
        mut write: impl FnMut(A, &mut TextBuilder) -> Result<()>,
    ) -> Result<ArrayRef> {
        let mut texts = TextBuilder::new(self);
        let layout = self.build_layout(|row| {
            write(row, &mut texts)?;
            Ok(Some(texts.get_count()))
        })?;
        layout.assemble(&self.return_type, &[texts.finish()])
    }
}

/// Indexes of values to take from an array.
#[derive(Default)]
pub(crate) struct Selection(UInt32Builder);

impl Selection {
    pub(crate) fn get_count(&self) -> usize {
        self.0.len()
    }

    /// Selects one value, or NULL for `None`.
    pub(crate) fn append(&mut self, index: Option<usize>) {
        self.0.append_option(index.map(|index| index as u32));
    }

    pub(crate) fn extend(&mut self, indexes: impl IntoIterator<Item = usize>) {
        self.0
            .extend(indexes.into_iter().map(|index| Some(index as u32)));
    }

    pub(crate) fn take_values(mut self, arrays: &[ArrayRef]) -> Result<Vec<ArrayRef>> {
        let indexes = self.0.finish();
        let take = |array: &ArrayRef| match array.is_empty() {
            true => Ok(arrow::array::new_null_array(
                array.data_type(),
                indexes.len(),
            )),
            false => Ok(arrow::compute::take(array, &indexes, None)?),
        };
        arrays.iter().map(take).collect()
    }

    pub(crate) fn take_from(self, array: &ArrayRef) -> Result<ArrayRef> {
        Ok(self.take_values(std::slice::from_ref(array))?.remove(0))
    }
}
