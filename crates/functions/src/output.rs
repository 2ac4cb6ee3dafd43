//! Builds the result of a call from a Rust value for each row.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryBuilder, BooleanArray, MAX_INLINE_VIEW_LEN, NullBufferBuilder,
    PrimitiveBuilder, StringViewArray, make_array, make_view,
};
use arrow::buffer::Buffer;
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int32Type, Int64Type};
use datafusion_common::{Result, exec_err};

use crate::call::{Arguments, Call};

/// The most bytes that Arrow's 32-bit offsets can address.
const MAX_BATCH_BYTES: usize = i32::MAX as usize;
/// The longest string that is stored in its view.
const MAX_INLINE_LENGTH: usize = MAX_INLINE_VIEW_LEN as usize;

impl Call {
    /// Returns the result of `compute` for each row. It may return an `Option`, with `None` for NULL.
    ///
    /// A number is converted to the call's return type, with an error on overflow. A `&str` that is
    /// part of the first argument is not copied.
    pub(crate) fn map_rows<'a, A: Arguments<'a>, R: Output>(
        &'a self,
        mut compute: impl FnMut(A) -> Result<R>,
    ) -> Result<ArrayRef> {
        R::collect(
            self,
            self.read_rows()?
                .map(|row| row.map(&mut compute).transpose()),
        )
    }

    /// Returns the text that `write` appends to an empty buffer for each row. It may return
    /// `false` for NULL.
    pub(crate) fn write_text<'a, A: Arguments<'a>, V: Validity>(
        &'a self,
        mut write: impl FnMut(A, &mut String) -> Result<V>,
    ) -> Result<ArrayRef> {
        let (mut builder, mut buffer) = (TextBuilder::new(self), String::new());
        for row in self.read_rows()? {
            buffer.clear();
            let validity = row.map(|row| write(row, &mut buffer)).transpose()?;
            builder.append(validity.is_some_and(V::into_bool).then_some(&buffer))?;
        }
        Ok(builder.finish())
    }

    /// Like [`write_text`](Self::write_text), for a `Binary` result.
    pub(crate) fn write_bytes<'a, A: Arguments<'a>, V: Validity>(
        &'a self,
        mut write: impl FnMut(A, &mut Vec<u8>) -> Result<V>,
    ) -> Result<ArrayRef> {
        let (mut builder, mut buffer) = (BinaryBuilder::new(), Vec::new());
        for row in self.read_rows()? {
            buffer.clear();
            let validity = row.map(|row| write(row, &mut buffer)).transpose()?;
            check_batch_size(builder.values_slice().len() + buffer.len())?;
            builder.append_option(validity.is_some_and(V::into_bool).then_some(&buffer));
        }
        Ok(Arc::new(builder.finish()))
    }
}

fn check_batch_size(byte_count: usize) -> Result<()> {
    if byte_count > MAX_BATCH_BYTES {
        return exec_err!("the results for one batch of rows exceed {MAX_BATCH_BYTES} bytes");
    }
    Ok(())
}

/// Whether a row has a value: `()` if it always does, or else a `bool`.
pub(crate) trait Validity {
    fn into_bool(self) -> bool;
}

impl Validity for () {
    fn into_bool(self) -> bool {
        true
    }
}

impl Validity for bool {
    fn into_bool(self) -> bool {
        self
    }
}

/// The result for one row.
pub(crate) trait Output: Sized {
    fn collect(call: &Call, rows: impl Iterator<Item = Result<Option<Self>>>) -> Result<ArrayRef>;
}

impl<T: Output> Output for Option<T> {
    fn collect(call: &Call, rows: impl Iterator<Item = Result<Option<Self>>>) -> Result<ArrayRef> {
        T::collect(call, rows.map(|row| row.map(Option::flatten)))
    }
}

impl Output for bool {
    fn collect(_: &Call, rows: impl Iterator<Item = Result<Option<Self>>>) -> Result<ArrayRef> {
        Ok(Arc::new(rows.collect::<Result<BooleanArray>>()?))
    }
}

macro_rules! output_numbers {
    ($($number:ty => $arrow_type:ty),*) => {$(
        impl Output for $number {
            fn collect(call: &Call, rows: impl Iterator<Item = Result<Option<Self>>>) -> Result<ArrayRef> {
                let mut builder = PrimitiveBuilder::<$arrow_type>::with_capacity(call.row_count);
                for row in rows {
                    builder.append_option(row?);
                }
                convert_numbers(Arc::new(builder.finish()), &call.return_type)
            }
        }
    )*};
}

output_numbers!(i32 => Int32Type, i64 => Int64Type, f64 => Float64Type, i128 => Decimal128Type);

/// Takes `numbers` for the stored values of a date, time or decimal type, and casts them to any other.
fn convert_numbers(numbers: ArrayRef, target: &DataType) -> Result<ArrayRef> {
    let has_same_width = numbers.data_type().primitive_width() == target.primitive_width();
    if has_same_width && (target.is_temporal() || matches!(target, DataType::Decimal128(..))) {
        let data = numbers.to_data().into_builder().data_type(target.clone());
        return Ok(make_array(data.build()?));
    }
    cast_exactly(&numbers, target)
}

/// Casts `array`, with an error for a value that does not fit.
pub(crate) fn cast_exactly(array: &ArrayRef, target: &DataType) -> Result<ArrayRef> {
    if array.data_type() == target {
        return Ok(Arc::clone(array));
    }
    let options = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    Ok(cast_with_options(array, target, &options)?)
}

macro_rules! output_text {
    ($($text:ty),*) => {$(
        impl Output for $text {
            fn collect(call: &Call, rows: impl Iterator<Item = Result<Option<Self>>>) -> Result<ArrayRef> {
                let mut builder = TextBuilder::new(call);
                for row in rows {
                    builder.append(row?.as_deref())?;
                }
                Ok(builder.finish())
            }
        }
    )*};
}

output_text!(&str, Cow<'_, str>, String);

/// Builds a `Utf8View` array that shares the buffers of a call's first argument.
pub(crate) struct TextBuilder {
    views: Vec<u128>,
    nulls: NullBufferBuilder,
    /// The buffers of the argument, in the order of their addresses.
    shared: Vec<Buffer>,
    uses_shared: bool,
    /// The strings that are not in `shared`. This becomes buffer 0.
    copied: Vec<u8>,
}

impl TextBuilder {
    pub(crate) fn new(call: &Call) -> Self {
        let source = call
            .arguments
            .first()
            .and_then(|array| array.as_string_view_opt());
        let mut shared = source.map_or_default(|array| array.data_buffers().to_vec());
        shared.retain(|buffer| buffer.len() <= MAX_BATCH_BYTES);
        shared.sort_unstable_by_key(Buffer::as_ptr);
        Self {
            views: Vec::with_capacity(call.row_count),
            nulls: NullBufferBuilder::new(call.row_count),
            shared,
            uses_shared: false,
            copied: Vec::new(),
        }
    }

    pub(crate) fn get_count(&self) -> usize {
        self.views.len()
    }

    #[inline]
    pub(crate) fn append(&mut self, text: Option<&str>) -> Result<()> {
        let bytes = text.unwrap_or_default().as_bytes();
        let (buffer_index, offset) = match bytes.len() {
            ..=MAX_INLINE_LENGTH => (0, 0),
            _ => self.store_bytes(bytes)?,
        };
        self.views
            .push(make_view(bytes, buffer_index as u32, offset as u32));
        self.nulls.append(text.is_some());
        Ok(())
    }

    /// Returns the buffer index and the offset of `bytes`, which are copied unless they are shared.
    fn store_bytes(&mut self, bytes: &[u8]) -> Result<(usize, usize)> {
        let index = self
            .shared
            .partition_point(|buffer| buffer.as_ptr() <= bytes.as_ptr());
        if let Some(buffer) = self.shared[..index].last() {
            let offset = bytes.as_ptr().addr() - buffer.as_ptr().addr();
            if offset + bytes.len() <= buffer.len() {
                self.uses_shared = true;
                return Ok((index, offset));
            }
        }
        let offset = self.copied.len();
        check_batch_size(offset + bytes.len())?;
        self.copied.extend_from_slice(bytes);
        Ok((0, offset))
    }

    pub(crate) fn finish(mut self) -> ArrayRef {
        let mut buffers = vec![Buffer::from_vec(self.copied)];
        if self.uses_shared {
            buffers.append(&mut self.shared);
        }
        // SAFETY: `append` makes each view from a `str`, at the position that `store_bytes` found
        // for it in `buffers`, and no buffer is too long for a 32-bit offset.
        let array = unsafe {
            StringViewArray::new_unchecked(self.views.into(), buffers, self.nulls.finish())
        };
        Arc::new(array)
    }
}
