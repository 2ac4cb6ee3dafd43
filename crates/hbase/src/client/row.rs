//! Cells as `KeyValueCodec` sends them, and the rows that they make.

use bytes::{Buf, Bytes};

/// The timestamp and the type, which lie between qualifier and value.
const KEY_SUFFIX_BYTES: usize = 9;

/// One value with its coordinates. It shares the buffer of its reply.
pub(crate) struct Cell {
    /// From the row key to the end of the value. The offsets point into it.
    bytes: Bytes,
    family_start: u32,
    qualifier_start: u32,
    value_start: u32,
    timestamp: i64,
}

/// Splits a block into its cells, or returns `None` if their lengths are inconsistent.
pub(super) fn parse_cells(mut block: Bytes) -> Option<Vec<Cell>> {
    let mut cells = Vec::new();
    while !block.is_empty() {
        let length = block.try_get_u32().ok()? as usize;
        let cell = (length <= block.len()).then(|| block.split_to(length))?;
        cells.push(Cell::parse(cell)?);
    }
    Some(cells)
}

impl Cell {
    fn parse(mut bytes: Bytes) -> Option<Self> {
        // The first length includes the two bytes of the row key's.
        let value_start = (bytes.try_get_u32().ok()? as usize).checked_sub(2)?;
        let end = value_start.checked_add(bytes.try_get_u32().ok()? as usize)?;
        let family_start = usize::from(bytes.try_get_u16().ok()?) + 1;
        let qualifier_start = family_start + usize::from(*bytes.get(family_start - 1)?);
        if end > bytes.len() || qualifier_start + KEY_SUFFIX_BYTES > value_start {
            return None;
        }
        bytes.truncate(end);
        Some(Self {
            timestamp: i64::from_be_bytes(*bytes[value_start - KEY_SUFFIX_BYTES..].first_chunk()?),
            bytes,
            family_start: family_start as u32,
            qualifier_start: qualifier_start as u32,
            value_start: value_start as u32,
        })
    }

    pub(super) fn row(&self) -> &[u8] {
        &self.bytes[..self.family_start as usize - 1]
    }

    fn family(&self) -> &[u8] {
        &self.bytes[self.family_start as usize..self.qualifier_start as usize]
    }

    pub(crate) fn qualifier(&self) -> &[u8] {
        &self.bytes[self.qualifier_start as usize..self.value_start as usize - KEY_SUFFIX_BYTES]
    }

    pub(crate) fn value(&self) -> &[u8] {
        &self.bytes[self.value_start as usize..]
    }

    fn column(&self) -> (&[u8], &[u8]) {
        (self.family(), self.qualifier())
    }
}

pub(crate) struct Row {
    pub(crate) key: Bytes,
    /// In the order of family and qualifier, once the row is finished.
    cells: Vec<Cell>,
    /// The approximate memory use of the cells, in bytes.
    pub(super) size: usize,
}

impl Row {
    pub(super) fn new(first: Cell) -> Self {
        let mut row = Self {
            key: first.bytes.slice_ref(first.row()),
            cells: Vec::new(),
            size: 0,
        };
        row.push(first);
        row
    }

    pub(super) fn push(&mut self, cell: Cell) {
        self.size += cell.bytes.len() + size_of::<Cell>();
        self.cells.push(cell);
    }

    pub(super) fn finish(mut self) -> Self {
        self.cells.sort_by(|a, b| a.column().cmp(&b.column()));
        self
    }

    pub(crate) fn get_value(&self, family: &str, qualifier: &str) -> Option<&[u8]> {
        let cell = self.find_cells(family, qualifier).next()?;
        (cell.qualifier().len() == qualifier.len()).then(|| cell.value())
    }

    /// The cells of `family` whose qualifier starts with `prefix`.
    pub(crate) fn find_cells(&self, family: &str, prefix: &str) -> impl Iterator<Item = &Cell> {
        let (family, prefix) = (family.as_bytes(), prefix.as_bytes());
        let first = (self.cells).partition_point(|cell| cell.column() < (family, prefix));
        (self.cells[first..].iter())
            .take_while(move |cell| cell.family() == family && cell.qualifier().starts_with(prefix))
    }

    /// The highest timestamp, in milliseconds.
    pub(crate) fn get_max_timestamp(&self) -> Option<i64> {
        self.cells.iter().map(|cell| cell.timestamp).max()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn corrupt_cells_never_panic() {
        let block = b"\0\0\0\x18\0\0\0\x0f\0\0\0\x01\0\x01r\x01fq\0\0\0\0\0\0\0\x07\x04v";
        let read = |block: &[u8]| {
            let cell = parse_cells(block.to_vec().into())?.pop()?;
            let parts = [cell.row(), cell.family(), cell.qualifier(), cell.value()];
            Some((parts.concat(), cell.timestamp))
        };
        assert_eq!(read(block), Some((b"rfqv".to_vec(), 7)));
        for index in 0..block.len() {
            assert_eq!(read(&block[..index]), None);
            for byte in 0..=u8::MAX {
                let mut corrupt = *block;
                corrupt[index] = byte;
                read(&corrupt);
            }
        }
    }
}
