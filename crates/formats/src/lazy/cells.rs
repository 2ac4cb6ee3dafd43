//! Parses a column's cells. Nested ones are split level by level into the cells of inner columns.

use super::DelimitedSyntax;
use super::syntax::DEFAULT_NULL_MARKER;
use crate::builder::{Builder, Span, StructBuilder, TextBuilder};
use crate::scalar::parse;

impl DelimitedSyntax {
    /// Pushes a value for each of a top-level column's `cells`, which it may overwrite.
    pub(crate) fn decode(&self, data: &[u8], cells: &mut [Span], out: &mut Builder) {
        self.decode_level(data, cells, 1, out);
    }

    fn decode_level(&self, data: &[u8], cells: &mut [Span], level: usize, out: &mut Builder) {
        if self.null_marker != DEFAULT_NULL_MARKER || accepts_any_text(out) {
            self.mark_nulls(data, cells);
        }
        self.decode_non_null(data, cells, level, out);
    }

    /// Decodes cells that need no comparison with the NULL marker.
    pub(super) fn decode_non_null(
        &self,
        data: &[u8],
        cells: &mut [Span],
        level: usize,
        out: &mut Builder,
    ) {
        match out {
            Builder::Array(out) => {
                let mut elements = Vec::new();
                for &cell in &*cells {
                    let count = self.split_collection(data, cell, level, &mut elements);
                    out.rows.push(count);
                }
                self.decode_level(data, &mut elements, level + 1, &mut out.elements);
            }
            Builder::Map(out) => {
                let mut entries = Vec::new();
                for &cell in &*cells {
                    let count = self.split_collection(data, cell, level, &mut entries);
                    out.rows.push(count);
                }
                let mut keys = self.split_off_first_fields(data, &mut entries, level + 1);
                self.decode_level(data, &mut keys, level + 2, &mut out.keys);
                self.decode_level(data, &mut entries, level + 2, &mut out.values);
            }
            Builder::Struct(out) => self.decode_structs(data, cells, level, out),
            Builder::Union(out) => self.decode_unions(data, cells, level, out),
            Builder::Text(out) => match self.escape {
                Some(escape) => extend_unescaped(data, cells, escape, out),
                None => out.extend(data, cells),
            },
            Builder::Timestamp(out) if !self.timestamp_formats.is_empty() => {
                out.extend_parsed(data, cells, |out, text| {
                    (self.timestamp_formats.parse(text)).or_else(|| out.parse(text))
                });
            }
            scalar => scalar.extend_text(data, cells),
        }
    }

    /// The marker is compared before unescaping.
    pub(super) fn mark_nulls(&self, data: &[u8], cells: &mut [Span]) {
        let (null, length) = (&self.null_marker[..], self.null_marker.len() as u32);
        for cell in cells {
            if cell.end.wrapping_sub(cell.start) == length
                && cell.get(data).is_some_and(|text| text.iter().eq(null))
            {
                *cell = Span::NULL;
            }
        }
    }

    /// Removes and returns the part of `rest` before the first separator. After the last part,
    /// `rest` is NULL.
    #[inline]
    fn split_off_field(&self, data: &[u8], rest: &mut Span, level: usize) -> Span {
        let text = rest.get(data);
        match text.and_then(|text| self.find_separator(text, level)) {
            Some(length) => {
                let (start, end) = (rest.start, rest.start + length as u32);
                rest.start = end + 1;
                Span { start, end }
            }
            None => std::mem::replace(rest, Span::NULL),
        }
    }

    fn split_off_first_fields(&self, data: &[u8], cells: &mut [Span], level: usize) -> Vec<Span> {
        let take = |cell| self.split_off_field(data, cell, level);
        cells.iter_mut().map(take).collect()
    }

    /// Appends a cell's entries and counts them. An empty cell has none, and NULL has no count.
    fn split_collection(
        &self,
        data: &[u8],
        mut cell: Span,
        level: usize,
        entries: &mut Vec<Span>,
    ) -> Option<usize> {
        let before = entries.len();
        if !cell.get(data)?.is_empty() {
            while cell != Span::NULL {
                entries.push(self.split_off_field(data, &mut cell, level));
            }
        }
        Some(entries.len() - before)
    }

    fn decode_structs(
        &self,
        data: &[u8],
        cells: &mut [Span],
        level: usize,
        out: &mut StructBuilder,
    ) {
        cells.iter().for_each(|&cell| out.push(cell != Span::NULL));
        let count = out.fields.len();
        for (position, field) in out.fields.iter_mut().enumerate() {
            if self.last_takes_rest && position + 1 == count {
                self.decode_level(data, cells, level + 1, field);
            } else {
                let mut parts = self.split_off_first_fields(data, cells, level);
                self.decode_level(data, &mut parts, level + 1, field);
            }
        }
        if out.losses.is_strict && !self.last_takes_rest {
            for (index, cell) in (out.len() - cells.len()..).zip(cells) {
                if let Some(undeclared) = cell.get(data).filter(|text| !text.is_empty()) {
                    out.losses.add_text(index, undeclared);
                }
            }
        }
    }

    /// A union whose tag names no member is NULL.
    fn decode_unions(
        &self,
        data: &[u8],
        cells: &mut [Span],
        level: usize,
        out: &mut StructBuilder,
    ) {
        let members = out.fields.len() as i64 - 1;
        let tag = |cell: &Span| {
            parse::parse_integer(cell.get(data)?).filter(|n| (0..members).contains(n))
        };
        let mut tag_cells = self.split_off_first_fields(data, cells, level);
        let tags: Vec<_> = tag_cells.iter().map(tag).collect();
        for (cell, tag) in tag_cells.iter_mut().zip(&tags) {
            if let (None, Some(text @ [_, ..])) = (tag, cell.get(data)) {
                out.losses.add_text(out.len(), text);
            }
            out.push(tag.is_some());
            *cell = tag.map_or(Span::NULL, |_| *cell);
        }
        out.fields[0].extend_text(data, &tag_cells);
        for (member, field) in (0..).zip(&mut out.fields[1..]) {
            let pick = |(&cell, &tag)| {
                if tag == Some(member) {
                    cell
                } else {
                    Span::NULL
                }
            };
            let mut picked: Vec<_> = cells.iter().zip(&tags).map(pick).collect();
            self.decode_level(data, &mut picked, level + 1, field);
        }
    }
}

/// Whether `\N` would parse as a value. For the other types, failing to parse makes it NULL.
fn accepts_any_text(builder: &Builder) -> bool {
    use Builder::{Array, Binary, Map, Struct, Text, Union};
    matches!(
        builder,
        Text(_) | Binary(_) | Array(_) | Map(_) | Struct(_) | Union(_)
    )
}

fn extend_unescaped(data: &[u8], cells: &[Span], escape: u8, out: &mut TextBuilder) {
    let escaped = |cell: &Span| cell.get(data).filter(|text| text.contains(&escape));
    let mut value = Vec::new();
    let mut rest = cells;
    while let Some((index, text)) =
        (0..rest.len()).find_map(|index| Some((index, escaped(&rest[index])?)))
    {
        out.extend(data, &rest[..index]);
        rest = &rest[index + 1..];
        value.clear();
        let mut bytes = text.iter().copied();
        while let Some(byte) = bytes.next() {
            value.push(match (byte == escape).then(|| bytes.next()).flatten() {
                Some(b'n') => b'\n',
                Some(b'r') => b'\r',
                next => next.unwrap_or(byte),
            });
        }
        out.push(&value);
    }
    out.extend(data, rest);
}
