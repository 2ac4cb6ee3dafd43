//! Reads the arguments of a call row by row, as Rust values.
//!
//! The type of a closure's parameter says how to read them: `(&str, i64, Option<bool>)` is a string,
//! an integer, and a third argument that a call may omit. A row with a NULL argument is skipped and
//! gives NULL, unless that argument is read as [`Nullable`].

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, BooleanArray, StringViewArray};
use arrow::buffer::{NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow::datatypes::{ArrowNativeType, DataType};
use datafusion_common::{Result, internal_datafusion_err, internal_err};

use crate::collection::{Layout, compact_collection};
use crate::output::cast_exactly;

/// The coerced arguments of a function for one batch.
#[derive(Clone, Debug)]
pub(crate) struct Call {
    /// Each has `row_count` rows, or one if it is a constant. Arrays and maps have no unused elements.
    pub(crate) arguments: Vec<ArrayRef>,
    pub(crate) row_count: usize,
    pub(crate) return_type: DataType,
}

impl Call {
    pub(crate) fn new(
        arguments: &[ArrayRef],
        row_count: usize,
        return_type: &DataType,
    ) -> Result<Self> {
        Ok(Self {
            arguments: arguments
                .iter()
                .map(compact_collection)
                .collect::<Result<_>>()?,
            row_count,
            return_type: return_type.clone(),
        })
    }

    pub(crate) fn get_type(&self, index: usize) -> &DataType {
        self.arguments
            .get(index)
            .map_or(&DataType::Null, |argument| argument.data_type())
    }

    /// Returns the arguments of each row, or `None` for a row with a NULL.
    pub(crate) fn read_rows<'a, A: Arguments<'a>>(
        &'a self,
    ) -> Result<impl Iterator<Item = Option<A>>> {
        let reader = A::create_reader(&self.arguments)?;
        Ok((0..self.row_count).map(move |row| A::read(&reader, row)))
    }
}

/// A value, or a tuple of values, that is read from consecutive arguments.
pub(crate) trait Arguments<'a>: Sized {
    type Reader;

    fn create_reader(arguments: &'a [ArrayRef]) -> Result<Self::Reader>;

    /// Returns `None` if the result for `row` is NULL.
    fn read(reader: &Self::Reader, row: usize) -> Option<Self>;
}

/// An argument that may be NULL.
pub(crate) struct Nullable<T>(pub(crate) Option<T>);

/// An argument of any type, as the index of the row's value in its array.
#[derive(Clone, Copy)]
pub(crate) struct Index(pub(crate) usize);

/// The number of the row. It reads no argument, so it goes last in a tuple.
pub(crate) struct RowNumber(pub(crate) usize);

/// The values of one argument.
pub(crate) struct Column<V> {
    values: V,
    nulls: Option<NullBuffer>,
    /// Zero for a constant, so that every row has index 0.
    index_mask: usize,
}

impl<V> Column<V> {
    fn new<'a>(
        arguments: &'a [ArrayRef],
        get_values: impl FnOnce(&'a ArrayRef) -> Option<V>,
    ) -> Result<Self> {
        let Some(array) = arguments.first() else {
            return internal_err!("a kernel reads more arguments than the call has");
        };
        let values = get_values(array).ok_or_else(|| {
            internal_datafusion_err!(
                "a kernel cannot read an argument of type {}",
                array.data_type()
            )
        })?;
        Ok(Self {
            values,
            nulls: array.logical_nulls().filter(|nulls| nulls.null_count() > 0),
            index_mask: if array.len() == 1 { 0 } else { usize::MAX },
        })
    }

    #[inline]
    fn get_index(&self, row: usize) -> Option<usize> {
        let index = row & self.index_mask;
        let is_valid = self
            .nulls
            .as_ref()
            .is_none_or(|nulls| nulls.is_valid(index));
        is_valid.then_some(index)
    }
}

macro_rules! read_from_column {
    ($value:ty, $values:ty, $get_values:expr, |$source:pat_param, $index:ident| $read:expr) => {
        impl<'a> Arguments<'a> for $value {
            type Reader = Column<$values>;

            fn create_reader(arguments: &'a [ArrayRef]) -> Result<Self::Reader> {
                Column::new(arguments, $get_values)
            }

            #[inline]
            fn read(reader: &Self::Reader, row: usize) -> Option<Self> {
                let ($source, $index) = (&reader.values, reader.get_index(row)?);
                Some($read)
            }
        }
    };
}

read_from_column!(
    &'a str,
    &'a StringViewArray,
    |array| array.as_string_view_opt(),
    |&values, index| values.value(index)
);
read_from_column!(
    &'a [u8],
    &'a BinaryArray,
    |array| array.as_binary_opt(),
    |&values, index| values.value(index)
);
read_from_column!(
    bool,
    &'a BooleanArray,
    |array| array.as_boolean_opt(),
    |values, index| values.value(index)
);
read_from_column!(Index, (), |_| Some(()), |_, index| Index(index));
// The indexes of the elements of an array, or of the entries of a map.
read_from_column!(
    Range<usize>,
    OffsetBuffer<i32>,
    |array| Layout::from_collection(array)
        .ok()
        .map(|layout| layout.offsets),
    |offsets, index| offsets[index].as_usize()..offsets[index + 1].as_usize()
);

macro_rules! read_numbers {
    ($($number:ty => $data_type:expr),*) => {$(
        read_from_column!(
            $number,
            ScalarBuffer<$number>,
            |array| get_numbers(array, $data_type),
            |values, index| values[index]
        );
    )*};
}

read_numbers!(i32 => Some(DataType::Int32), i64 => Some(DataType::Int64), f64 => Some(DataType::Float64), i128 => None);

/// Casts numbers to `number_type`. Dates, times and, without a `number_type`, decimals are read as stored.
fn get_numbers<T: ArrowNativeType>(
    array: &ArrayRef,
    number_type: Option<DataType>,
) -> Option<ScalarBuffer<T>> {
    let data = match number_type.filter(|_| !array.data_type().is_temporal()) {
        Some(number_type) => cast_exactly(array, &number_type).ok()?.to_data(),
        None => array.to_data(),
    };
    (data.data_type().primitive_width() == Some(size_of::<T>()))
        .then(|| ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len()))
}

impl<'a> Arguments<'a> for RowNumber {
    type Reader = ();

    fn create_reader(_: &'a [ArrayRef]) -> Result<()> {
        Ok(())
    }

    fn read((): &(), row: usize) -> Option<Self> {
        Some(Self(row))
    }
}

/// An argument that the call may omit.
impl<'a, T: Arguments<'a>> Arguments<'a> for Option<T> {
    type Reader = Option<T::Reader>;

    fn create_reader(arguments: &'a [ArrayRef]) -> Result<Self::Reader> {
        (!arguments.is_empty())
            .then(|| T::create_reader(arguments))
            .transpose()
    }

    #[inline]
    fn read(reader: &Self::Reader, row: usize) -> Option<Self> {
        reader
            .as_ref()
            .map_or(Some(None), |reader| T::read(reader, row).map(Some))
    }
}

impl<'a, T: Arguments<'a>> Arguments<'a> for Nullable<T> {
    type Reader = T::Reader;

    fn create_reader(arguments: &'a [ArrayRef]) -> Result<Self::Reader> {
        T::create_reader(arguments)
    }

    #[inline]
    fn read(reader: &Self::Reader, row: usize) -> Option<Self> {
        Some(Self(T::read(reader, row)))
    }
}

/// Any number of arguments of one type.
pub(crate) struct Variadic<'a, T: Arguments<'a>>(Vec<T::Reader>);

impl<'a, T: Arguments<'a>> Variadic<'a, T> {
    pub(crate) fn new(arguments: &'a [ArrayRef]) -> Result<Self> {
        arguments
            .chunks(1)
            .map(T::create_reader)
            .collect::<Result<_>>()
            .map(Self)
    }

    /// Returns the value of each argument in `row`, or `None` for a NULL.
    pub(crate) fn read(
        &self,
        row: usize,
    ) -> impl DoubleEndedIterator<Item = Option<T>> + ExactSizeIterator {
        self.0.iter().map(move |reader| T::read(reader, row))
    }
}

macro_rules! read_tuple {
    ($($member:ident $index:tt),*) => {
        impl<'a, $($member: Arguments<'a>),*> Arguments<'a> for ($($member,)*) {
            type Reader = ($($member::Reader,)*);

            fn create_reader(arguments: &'a [ArrayRef]) -> Result<Self::Reader> {
                Ok(($($member::create_reader(arguments.get($index..).unwrap_or_default())?,)*))
            }

            #[inline]
            fn read(reader: &Self::Reader, row: usize) -> Option<Self> {
                Some(($($member::read(&reader.$index, row)?,)*))
            }
        }
    };
}

read_tuple!(A 0, B 1);
read_tuple!(A 0, B 1, C 2);
read_tuple!(A 0, B 1, C 2, D 3);
read_tuple!(A 0, B 1, C 2, D 3, E 4);
