//! Encodes a string column of a group key as two words, which are those of a short string's view.

use std::hash::BuildHasher;

use datafusion::arrow::array::{Array, AsArray, MAX_INLINE_VIEW_LEN, StringArray, StringViewArray};

use super::table::LONG_STRING_FLAG;

/// The longest string that a view holds itself.
pub(crate) const MAX_INLINE_LENGTH: usize = MAX_INLINE_VIEW_LEN as usize;

#[derive(Clone, Copy)]
pub(super) enum KeyStrings<'a> {
    Views(&'a StringViewArray),
    Offsets(&'a StringArray),
}

impl<'a> KeyStrings<'a> {
    pub(super) fn new(array: &'a dyn Array) -> Option<Self> {
        let views = array.as_string_view_opt().map(Self::Views);
        views.or_else(|| array.as_string_opt().map(Self::Offsets))
    }

    /// Returns the value of `row`, if it is too long for its words.
    #[inline(always)]
    pub(super) fn get_long_value(self, row: usize) -> Option<&'a [u8]> {
        let value = match self {
            Self::Views(strings) => strings.is_valid(row).then(|| strings.value(row)),
            Self::Offsets(strings) => strings.is_valid(row).then(|| strings.value(row)),
        };
        value
            .map(str::as_bytes)
            .filter(|it| it.len() > MAX_INLINE_LENGTH)
    }

    /// Writes the words at `offset` of each key. A long string has its length and its hash.
    pub(super) fn encode(
        self,
        words: &mut [u64],
        word_count: usize,
        offset: usize,
        hasher: &impl BuildHasher,
    ) {
        let keys = words.chunks_exact_mut(word_count);
        let mut has_long_value = false;
        let mut store_view = |key: &mut [u64], view: u128| {
            has_long_value |= view as u32 as usize > MAX_INLINE_LENGTH;
            key[offset..offset + 2].copy_from_slice(&[view as u64, (view >> 64) as u64]);
        };
        match self {
            Self::Views(strings) => {
                for (key, &view) in keys.zip(strings.views()) {
                    store_view(key, view);
                }
            }
            Self::Offsets(strings) => {
                for (key, &[start, end]) in keys.zip(strings.value_offsets().array_windows()) {
                    let bytes = &strings.value_data()[start as usize..];
                    store_view(key, create_view(bytes, (end - start) as usize));
                }
            }
        }
        if !has_long_value {
            return;
        }
        for (row, key) in words.chunks_exact_mut(word_count).enumerate() {
            if let Some(value) = self.get_long_value(row) {
                key[0] |= LONG_STRING_FLAG;
                (key[offset], key[offset + 1]) = (value.len() as u64, hasher.hash_one(value));
            }
        }
    }
}

/// Returns `length` and then as many of `bytes` as fit.
#[inline(always)]
fn create_view(bytes: &[u8], length: usize) -> u128 {
    let pad_window = || std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0));
    let window = u128::from_le_bytes(bytes.first_chunk().copied().unwrap_or_else(pad_window));
    (window & ((1 << (8 * length.min(MAX_INLINE_LENGTH))) - 1)) << 32 | length as u128
}
