//! Avro's binary encoding of single values.

use datafusion_hive_model::{Error, Result};

use super::schema::{AvroType, Schema};

/// Items such as nulls take no bytes, so the data alone does not limit how many there are.
const MAX_EMPTY_ITEMS: usize = 1 << 20;

/// A position in encoded data.
pub(super) struct Cursor<'a> {
    data: &'a [u8],
    pub(super) position: usize,
    /// How many more items of arrays and maps the data can plausibly contain.
    remaining_item_count: usize,
}

#[cold]
fn create_corrupt_error(what: &str) -> Error {
    Error::corrupt(format!("the Avro data is corrupt: {what}"))
}

impl<'a> Cursor<'a> {
    #[inline(always)]
    pub(super) fn new(data: &'a [u8]) -> Self {
        Self {
            data,
            position: 0,
            remaining_item_count: data.len() + MAX_EMPTY_ITEMS,
        }
    }

    /// A zigzag varint, which is how `int` and `long` are both stored.
    #[inline(always)]
    pub(super) fn read_long(&mut self) -> Result<i64> {
        let zigzag = match self.data.get(self.position) {
            Some(&byte) if byte < 0x80 => {
                self.position += 1;
                byte.into()
            }
            _ => self.read_varint()?,
        };
        Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    /// Reads a varint eight bytes at a time, without a branch on the length.
    #[inline(always)]
    fn read_varint(&mut self) -> Result<u64> {
        let rest = self.data.get(self.position..).unwrap_or_default();
        let word = rest.first_chunk().map(|bytes| u64::from_le_bytes(*bytes));
        let Some((word, length)) = word.and_then(|word| Some((word, get_varint_length(word)?)))
        else {
            let (value, length) = decode_long_varint(rest)?;
            self.position += length;
            return Ok(value);
        };
        self.position += length;
        let word = word & (u64::MAX >> (64 - 8 * length));
        let word = (word & 0x007f_007f_007f_007f) | (word & 0x7f00_7f00_7f00_7f00) >> 1;
        let word = (word & 0x0000_3fff_0000_3fff) | (word & 0x3fff_0000_3fff_0000) >> 2;
        Ok((word & 0x0fff_ffff) | (word & 0x0fff_ffff_0000_0000) >> 4)
    }

    #[inline(always)]
    pub(super) fn read_int(&mut self) -> Result<i32> {
        let value = self.read_long()?.try_into();
        value.map_err(|_| create_corrupt_error("an int has more than 32 bits"))
    }

    #[inline(always)]
    pub(super) fn read_slice(&mut self, length: usize) -> Result<&'a [u8]> {
        let rest = self.data.get(self.position..).unwrap_or_default();
        let taken = rest.get(..length);
        let taken = taken
            .ok_or_else(|| create_corrupt_error("a value extends past the end of the block"))?;
        self.position += length;
        Ok(taken)
    }

    #[inline(always)]
    pub(super) fn read_array<const N: usize>(&mut self) -> Result<[u8; N]> {
        Ok(self.read_slice(N)?.try_into().unwrap_or([0; N]))
    }

    /// A `fixed` of the given size, or else `bytes` or a `string`.
    #[inline(always)]
    pub(super) fn read_bytes(&mut self, size: Option<usize>) -> Result<&'a [u8]> {
        let length = match size {
            Some(size) => size,
            None => self.read_long()? as usize,
        };
        self.read_slice(length)
    }

    /// The branch of a union or the symbol of an enum.
    #[inline(always)]
    pub(super) fn read_choice<'c, T>(&mut self, choices: &'c [T]) -> Result<&'c T> {
        let chosen = choices.get(self.read_long()? as usize);
        chosen.ok_or_else(|| create_corrupt_error("a union or enum index is out of range"))
    }

    /// Calls `item` for each item of an array or map, and returns their number.
    pub(super) fn read_items(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<usize> {
        let mut total = 0;
        loop {
            let count = self.read_long()?;
            if count == 0 {
                return Ok(total);
            }
            if count < 0 {
                let _size_in_bytes = self.read_long()?;
            }
            let count = count.unsigned_abs() as usize;
            let remaining = self.remaining_item_count.checked_sub(count);
            self.remaining_item_count = remaining.ok_or_else(|| {
                create_corrupt_error("an array or map has more items than the block can hold")
            })?;
            (0..count).try_for_each(|_| item(self))?;
            total += count;
        }
    }

    /// Skips one value of type `schema`.
    #[inline(always)]
    pub(super) fn skip_value(&mut self, mut schema: &Schema) -> Result<()> {
        if let AvroType::Union(branches) = &schema.kind {
            schema = self.read_choice(branches)?;
        }
        match &schema.kind {
            AvroType::Null => Ok(()),
            AvroType::Int | AvroType::Long | AvroType::Enum(..) => self.read_varint().map(drop),
            AvroType::Bytes | AvroType::String => self.read_bytes(None).map(drop),
            AvroType::Boolean => self.read_slice(1).map(drop),
            AvroType::Float => self.read_slice(4).map(drop),
            AvroType::Double => self.read_slice(8).map(drop),
            AvroType::Fixed(size) => self.read_slice(*size).map(drop),
            _ => self.skip_nested(&schema.kind),
        }
    }

    fn skip_nested(&mut self, kind: &AvroType) -> Result<()> {
        let members = |cursor: &mut Self| {
            let mut members = kind.members().iter();
            members.try_for_each(|member| cursor.skip_value(&member.schema))
        };
        match kind {
            AvroType::Record(_) => members(self),
            _ => self.read_items(members).map(drop),
        }
    }
}

/// The length of the varint at the start of `word`, or `None` if it exceeds 8 bytes.
#[inline(always)]
pub(super) fn get_varint_length(word: u64) -> Option<usize> {
    let ends = !word & 0x8080_8080_8080_8080;
    (ends != 0).then(|| ends.trailing_zeros() as usize / 8 + 1)
}

/// The varint that starts `data`, and its length.
fn decode_long_varint(data: &[u8]) -> Result<(u64, usize)> {
    let mut value = 0;
    for (position, byte) in data.iter().take(10).enumerate() {
        value |= u64::from(byte & 0x7f) << (7 * position);
        if *byte < 0x80 {
            return Ok((value, position + 1));
        }
    }
    Err(create_corrupt_error(
        "a varint is truncated or longer than 10 bytes",
    ))
}

#[inline]
pub(super) fn write_long(out: &mut Vec<u8>, value: i64) {
    let mut zigzag = ((value << 1) ^ (value >> 63)) as u64;
    while zigzag >= 0x80 {
        out.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    out.push(zigzag as u8);
}

#[inline]
pub(super) fn write_bytes(out: &mut Vec<u8>, value: &[u8]) {
    write_long(out, value.len() as i64);
    out.extend_from_slice(value);
}

/// Writes an array or map as one block.
pub(super) fn write_items<T>(
    out: &mut Vec<u8>,
    mut items: impl ExactSizeIterator<Item = T>,
    mut put: impl FnMut(&mut Vec<u8>, T) -> Result<()>,
) -> Result<()> {
    if items.len() > 0 {
        write_long(out, items.len() as i64);
    }
    items.try_for_each(|item| put(out, item))?;
    out.push(0);
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn longs_are_zigzag_varints() {
        for (value, bytes) in [(0, &[0][..]), (-1, &[1]), (-64, &[0x7f]), (64, &[0x80, 1])] {
            assert_eq!(Cursor::new(bytes).read_long().unwrap(), value);
        }
        assert!(Cursor::new(&[0x80; 11]).read_long().is_err());
        assert!(Cursor::new(&[0x80]).read_long().is_err());
    }

    proptest! {
        #[test]
        fn long_round_trips_with_any_trailing_bytes(bits: i64, shift in 0..64, after: Vec<u8>) {
            let mut data = Vec::new();
            write_long(&mut data, bits >> shift);
            let length = data.len();
            data.extend(after.iter().take(9));
            let mut cursor = Cursor::new(&data);
            prop_assert_eq!((cursor.read_long().unwrap(), cursor.position), (bits >> shift, length));
        }
    }
}
