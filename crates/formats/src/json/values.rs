//! Turns the cells of one column into values of its type, one level of nesting at a time.

use datafusion_hive_model::{Error, HiveType, Result};

use super::keys::{KeyMatcher, ProjectedField};
use super::scan;
use super::{Json, JsonDialect, create_union_error};
use crate::builder::{Builder, Span};
use crate::cells::{Cell, CellGrid, CellKind};
use crate::loss::Losses;

/// The state, besides the builder, that decoding a type requires.
pub(super) enum DecodePlan {
    Scalar,
    Array(Box<DecodePlan>),
    /// The plan for the map's values.
    Map(Box<DecodePlan>),
    Struct(Box<KeyMatcher>, Vec<DecodePlan>),
}

impl DecodePlan {
    pub(super) fn new(json: &Json, hive_type: &HiveType) -> Result<Self> {
        Ok(match hive_type {
            HiveType::Array(element) => Self::Array(Box::new(Self::new(json, element)?)),
            HiveType::Map(_, value) => Self::Map(Box::new(Self::new(json, value)?)),
            HiveType::Struct(fields) => {
                let named = fields.iter().enumerate();
                let projected: Vec<_> = named
                    .map(|(position, (name, _))| ProjectedField {
                        name,
                        former_names: &[],
                        position,
                    })
                    .collect();
                let shapes = fields.iter().map(|(_, inner)| Self::new(json, inner));
                Self::Struct(
                    Box::new(KeyMatcher::new(json, &projected)),
                    shapes.collect::<Result<_>>()?,
                )
            }
            HiveType::Union(_) => return Err(create_union_error()),
            _ => Self::Scalar,
        })
    }
}

/// Reads cells whose syntax has been checked, so that scanning them again cannot fail.
pub(super) struct ValueDecoder<'a> {
    pub(super) json: &'a Json,
    pub(super) data: &'a [u8],
    /// The first value that does not match its type and must be reported as an error.
    pub(super) first_mismatch: Option<Span>,
}

impl ValueDecoder<'_> {
    pub(super) fn extend(&mut self, shape: &mut DecodePlan, cells: &[Cell], builder: &mut Builder) {
        let (data, first_index) = (self.data, builder.len());
        let mut mismatches = Losses::default();
        match (shape, &mut *builder) {
            (DecodePlan::Array(shape), Builder::Array(out)) => {
                let mut elements = Vec::new();
                for (index, &cell) in cells.iter().enumerate() {
                    let before = elements.len();
                    let found = if self.is_implicit_array(cell) {
                        elements.push(cell);
                        Some(0)
                    } else {
                        let start = self.find_opening_bracket(cell, b'[', index, &mut mismatches);
                        start.and_then(|start| {
                            scan::visit_elements(data, start, 0, |cell| elements.push(cell)).ok()
                        })
                    };
                    out.rows.push(found.map(|_| elements.len() - before));
                }
                self.extend(shape, &elements, &mut out.elements);
            }
            (DecodePlan::Map(shape), Builder::Map(out)) => {
                let (mut keys, mut values) = (Vec::new(), Vec::new());
                for (index, &cell) in cells.iter().enumerate() {
                    let before = keys.len();
                    let entry = |key, value| {
                        keys.push(key);
                        values.push(value);
                    };
                    let found = self
                        .find_opening_bracket(cell, b'{', index, &mut mismatches)
                        .and_then(|start| scan::visit_members(data, start, 0, entry).ok());
                    out.rows.push(found.map(|_| keys.len() - before));
                }
                self.decode_scalars(&keys, &mut out.keys);
                self.extend(shape, &values, &mut out.values);
            }
            (DecodePlan::Struct(keys, shapes), Builder::Struct(out)) => {
                let mut grid = CellGrid::new(shapes.len());
                for (index, &cell) in cells.iter().enumerate() {
                    let start = self.find_opening_bracket(cell, b'{', index, &mut mismatches);
                    let row = grid.push_row();
                    if out.losses.is_strict
                        && let Some(key) =
                            start.and_then(|position| keys.find_unread_member(data, position))
                    {
                        out.losses.add_text(out.len(), key);
                    }
                    out.push(start.is_some_and(|start| keys.read_object(data, start, row).is_ok()));
                }
                for ((shape, &slot), field) in
                    shapes.iter_mut().zip(&keys.slots).zip(&mut out.fields)
                {
                    self.extend(shape, &grid.get_column(slot, 0..cells.len() as u32), field);
                }
            }
            (_, builder) => self.decode_scalars(cells, builder),
        }
        (builder.losses_mut()).merge(&mut mismatches, |index| first_index + index);
    }

    fn decode_scalars(&mut self, cells: &[Cell], builder: &mut Builder) {
        let data = self.data;
        let unescape = |cell, text: &mut Vec<u8>| scan::append_text(cell, data, text);
        // A rewrite would turn an object or array in a text column into a JSON string.
        if builder.losses_mut().is_strict {
            for (index, cell) in (builder.len()..).zip(cells) {
                if cell.kind == CellKind::Nested {
                    builder.losses_mut().add_text(index, cell.get_bytes(data));
                }
            }
        }
        let failed = self.json.converter.extend(builder, data, cells, unescape);
        if self.json.dialect == JsonDialect::Hive {
            self.first_mismatch = self.first_mismatch.or(failed);
        }
    }

    /// OpenX reads any other value as a single-element array.
    fn is_implicit_array(&self, cell: Cell) -> bool {
        let is_array = cell.kind == CellKind::Nested && cell.get_bytes(self.data).starts_with(b"[");
        self.json.dialect == JsonDialect::OpenX
            && !is_array
            && !cell.get_bytes(self.data).is_empty()
    }

    /// Where the array or object in `cell` starts. `null` and a blank string hold none.
    /// Any other value is added to `mismatches` at `index`.
    fn find_opening_bracket(
        &mut self,
        cell: Cell,
        bracket: u8,
        index: usize,
        mismatches: &mut Losses,
    ) -> Option<usize> {
        let bytes = cell.get_bytes(self.data);
        if cell.kind == CellKind::Nested && bytes.first() == Some(&bracket) {
            return Some(cell.span.start as usize);
        }
        if !bytes.trim_ascii().is_empty() {
            self.first_mismatch = self.first_mismatch.or(Some(cell.span));
            mismatches.add_text(index, bytes);
        }
        None
    }
}

/// The error for a `value` that does not convert to the type of column `name`.
pub(super) fn create_mismatch_error(value: &[u8], name: &str, hive_type: &HiveType) -> Error {
    let value = String::from_utf8_lossy(&value[..value.len().min(60)]);
    Error::corrupt(format!("the value '{value}' cannot be converted to column {name} of type {hive_type}"))
        .with_help("declare the column as string, or set the SerDe property ignore.malformed.json to read such values as NULL")
}
