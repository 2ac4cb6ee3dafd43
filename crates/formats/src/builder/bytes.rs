//! Builders of text and binary values.
//!
//! Text is pushed unchecked and validated once per batch. Invalid UTF-8 becomes U+FFFD, as in Java.

use std::sync::Arc;

use arrow_array::builder::make_view;
use arrow_array::{ArrayRef, BinaryArray, BinaryViewArray, StringArray, StringViewArray};
use arrow_buffer::{Buffer, OffsetBuffer};
use arrow_schema::DataType;
use datafusion_hive_model::{Error, HiveType, Result};

use super::Span;
use super::primitives::{NullIndices, take_values};
use crate::loss::Losses;

/// The maximum length of a value that is stored inline in a view.
const MAX_INLINE_BYTES: usize = 12;

/// The maximum length of a value that is copied with one fixed-size copy.
const WIDE_COPY_BYTES: usize = 64;

/// For each length, the bits of a view that hold that many bytes.
const INLINE_MASKS: [u128; MAX_INLINE_BYTES + 1] = {
    let mut masks = [0; MAX_INLINE_BYTES + 1];
    let mut length = 0;
    while length <= MAX_INLINE_BYTES {
        masks[length] = ((1 << (8 * length)) - 1) << 32;
        length += 1;
    }
    masks
};

/// The top bit of each of a view's inline bytes.
const NON_ASCII: u128 = 0x8080_8080_8080_8080_8080_8080 << 32;

/// Where each value of variable length ends.
#[derive(Default)]
pub(super) struct OffsetsBuilder(Vec<usize>);

impl OffsetsBuilder {
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn push(&mut self, end: usize) {
        self.0.push(end);
    }

    pub(super) fn finish(&mut self) -> Result<OffsetBuffer<i32>> {
        check_size(self.0.last().copied().unwrap_or(0))?;
        let ends = self.0.drain(..).map(|end| end as i32);
        Ok(OffsetBuffer::new(std::iter::once(0).chain(ends).collect()))
    }
}

fn check_size(size: usize) -> Result<()> {
    if size > i32::MAX as usize {
        return Err(Error::invalid("the values of one batch exceed 2 GiB"));
    }
    Ok(())
}

#[derive(Default)]
pub(crate) struct BytesBuilder {
    offsets: OffsetsBuilder,
    data: Vec<u8>,
    nulls: NullIndices,
    pub(super) losses: Losses,
}

impl BytesBuilder {
    pub(crate) fn len(&self) -> usize {
        self.offsets.len()
    }

    pub(crate) fn push(&mut self, value: &[u8]) {
        self.data.extend_from_slice(value);
        self.offsets.push(self.data.len());
    }

    pub(crate) fn push_null(&mut self) {
        self.nulls.push(self.len());
        self.offsets.push(self.data.len());
    }

    pub(crate) fn extend(&mut self, data: &[u8], cells: &[Span]) {
        cells.iter().for_each(|cell| match cell.get(data) {
            Some(value) => self.push(value),
            None => self.push_null(),
        });
    }

    pub(super) fn finish(&mut self, data_type: &DataType) -> Result<ArrayRef> {
        let nulls = self.nulls.finish(self.len());
        let data = Buffer::from_vec(take_values(&mut self.data));
        let binary = BinaryArray::try_new(self.offsets.finish()?, data, nulls)?;
        if *data_type == DataType::Binary {
            return Ok(Arc::new(binary));
        }
        Ok(Arc::new(
            StringArray::try_from_binary(binary.clone())
                .unwrap_or_else(|_| self.losses.repair_utf8(&binary)),
        ))
    }
}

#[derive(Default)]
struct ViewsBuilder {
    views: Vec<u128>,
    /// The values that are too long to be inline, concatenated.
    data: Vec<u8>,
    nulls: NullIndices,
    /// Every inline view, ORed together.
    inline_bits: u128,
}

impl ViewsBuilder {
    #[inline(never)]
    fn extend(&mut self, source: &[u8], cells: &[Span]) {
        let (first, mut inline_bits) = (self.views.len(), 0);
        self.views.resize(first + cells.len(), 0);
        for (row, (view, cell)) in self.views[first..].iter_mut().zip(cells).enumerate() {
            let Some(value) = cell.get(source) else {
                self.nulls.push(first + row);
                continue;
            };
            let (length, rest) = (value.len(), &source[cell.start as usize..]);
            if let (Some(prefix), true) = (value.first_chunk(), length > MAX_INLINE_BYTES) {
                let (prefix, offset) = (u32::from_le_bytes(*prefix), self.data.len());
                *view = length as u128 | u128::from(prefix) << 32 | (offset as u128) << 96;
                // A copy of fixed size that is then truncated needs no call and no branch.
                match rest.first_chunk::<WIDE_COPY_BYTES>() {
                    Some(wide) if length <= WIDE_COPY_BYTES => self.data.extend_from_slice(wide),
                    _ => self.data.extend_from_slice(value),
                }
                self.data.truncate(offset + length);
            } else {
                *view = match rest.first_chunk() {
                    Some(wide) => {
                        (u128::from_le_bytes(*wide) << 32 & INLINE_MASKS[length]) | length as u128
                    }
                    None => make_view(value, 0, 0),
                };
                inline_bits |= *view;
            }
        }
        self.inline_bits |= inline_bits;
    }

    fn finish(&mut self, losses: &mut Losses) -> Result<ArrayRef> {
        check_size(self.data.len())?;
        let inline_bits = std::mem::take(&mut self.inline_bits);
        let is_ascii = inline_bits & NON_ASCII == 0 && self.data.is_ascii();
        let nulls = self.nulls.finish(self.views.len());
        let views = take_values(&mut self.views).into();
        let mut buffers = vec![Buffer::from_vec(take_values(&mut self.data))];
        buffers.retain(|buffer| !buffer.is_empty());
        // SAFETY: `extend` makes each view inline and padded with zeros, or else gives it the true
        // prefix and a range of buffer 0, whose size was just checked to fit the offsets.
        let binary = unsafe { BinaryViewArray::new_unchecked(views, buffers, nulls) };
        if is_ascii || is_utf8(&binary) {
            // SAFETY: every value was just found to be UTF-8.
            return Ok(Arc::new(unsafe { binary.to_string_view_unchecked() }));
        }
        Ok(Arc::new(losses.repair_utf8::<StringViewArray>(&binary)))
    }
}

/// Checks an array whose long values are contiguous and fill its buffers. If such a buffer is UTF-8
/// and no value starts inside a character, then none ends inside one either.
fn is_utf8(array: &BinaryViewArray) -> bool {
    let is_valid = |bytes: &[u8]| simdutf8::basic::from_utf8(bytes).is_ok();
    // Short values are checked together too. Their zero padding separates them.
    let (mut short, mut starts_inside) = (Vec::new(), false);
    for &view in array.views() {
        starts_inside |= (view >> 32) as u8 & 0xC0 == 0x80;
        if view as u32 as usize <= MAX_INLINE_BYTES && view & NON_ASCII != 0 {
            short.extend((view >> 32).to_le_bytes());
        }
    }
    !starts_inside && is_valid(&short) && array.data_buffers().iter().all(|data| is_valid(data))
}

enum StringLayout {
    Views(ViewsBuilder),
    Offsets(BytesBuilder),
}

/// Builds `string`, `varchar` and `char`. It truncates values to the declared length and pads
/// `char`.
pub(crate) struct TextBuilder {
    layout: StringLayout,
    max_chars: usize,
    is_padded: bool,
    scratch: Vec<u8>,
    pub(super) losses: Losses,
}

impl TextBuilder {
    pub(super) fn new(hive_type: &HiveType, as_views: bool) -> Self {
        Self {
            layout: if as_views {
                StringLayout::Views(ViewsBuilder::default())
            } else {
                StringLayout::Offsets(BytesBuilder::default())
            },
            max_chars: match hive_type {
                HiveType::Varchar(length) | HiveType::Char(length) => *length as usize,
                _ => usize::MAX,
            },
            is_padded: matches!(hive_type, HiveType::Char(_)),
            scratch: Vec::new(),
            losses: Losses::default(),
        }
    }

    pub(crate) fn len(&self) -> usize {
        match &self.layout {
            StringLayout::Views(out) => out.views.len(),
            StringLayout::Offsets(out) => out.len(),
        }
    }

    /// Pushes bytes that need not be valid UTF-8.
    pub(crate) fn push(&mut self, value: &[u8]) {
        self.extend(value, &[Span::new(0, value.len())]);
    }

    pub(crate) fn push_null(&mut self) {
        self.layout.extend(&[], &[Span::NULL]);
    }

    pub(crate) fn extend(&mut self, data: &[u8], cells: &[Span]) {
        let (max_chars, padded) = (self.max_chars, self.is_padded);
        let fits = |cell: &Span| {
            cell.get(data).is_none_or(|value| match padded {
                true => value.len() == max_chars && value.is_ascii(),
                false => value.len() <= max_chars,
            })
        };
        if max_chars == usize::MAX || cells.iter().all(fits) {
            return self.layout.extend(data, cells);
        }
        for cell in cells {
            let Some(value) = cell.get(data) else {
                self.push_null();
                continue;
            };
            self.scratch.clear();
            let chars = if value.is_ascii() {
                self.scratch.extend(&value[..value.len().min(max_chars)]);
                self.scratch.len()
            } else {
                let text = String::from_utf8_lossy(value);
                let truncation_point = text.char_indices().nth(max_chars);
                let text = &text[..truncation_point.map_or(text.len(), |(index, _)| index)];
                self.scratch.extend(text.as_bytes());
                text.chars().count()
            };
            let is_padding = |rest: &[u8]| padded && rest.iter().all(|&byte| byte == b' ');
            let rest = value.strip_prefix(&self.scratch[..]);
            if !rest.is_some_and(|rest| rest.is_empty() || is_padding(rest)) {
                self.losses.add_text(self.len(), value);
            }
            let length = self.scratch.len() + if padded { max_chars - chars } else { 0 };
            self.scratch.resize(length + size_of::<u128>(), b' ');
            self.layout.extend(&self.scratch, &[Span::new(0, length)]);
        }
    }

    pub(super) fn finish(&mut self, data_type: &DataType) -> Result<ArrayRef> {
        match &mut self.layout {
            StringLayout::Views(out) => out.finish(&mut self.losses),
            StringLayout::Offsets(out) => {
                let array = out.finish(data_type);
                self.losses.merge(&mut out.losses, |index| index);
                array
            }
        }
    }
}

impl StringLayout {
    fn extend(&mut self, data: &[u8], cells: &[Span]) {
        match self {
            Self::Views(out) => out.extend(data, cells),
            Self::Offsets(out) => out.extend(data, cells),
        }
    }
}
