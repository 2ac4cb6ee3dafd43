//! Hive's delimited text: LazySimpleSerDe, MultiDelimitSerDe and the cells of ColumnarSerDe.
//!
//! A chunk of lines is read in two steps. `index` finds every delimiter and line end, and then
//! `cells` parses the projected columns, one at a time.

mod bits;
mod cells;
mod detached;
mod encode;
mod index;
mod syntax;

use std::sync::Arc;

use datafusion_hive_model::{Error, Field, Result};

pub use self::detached::{CellDecoder, CellEncoding};
pub(crate) use self::encode::Encoder;
use self::index::FieldIndex;
pub(crate) use self::syntax::DelimitedSyntax;
use crate::batches::BatchBuilder;
use crate::builder::Span;
use crate::line_serde::{LineDecoder, LineEncoder, LineSerDe, has_content};
use crate::settings::Settings;

pub(crate) struct LazySimple(Arc<DelimitedSyntax>);

impl LazySimple {
    pub(crate) fn new(settings: &Settings) -> Result<Self> {
        Ok(Self(Arc::new(DelimitedSyntax::new(settings)?)))
    }

    /// MultiDelimitSerDe, whose `field.delim` is a literal string.
    pub(crate) fn new_multi_delimited(settings: &Settings) -> Result<Self> {
        let delimiter = settings.get("field.delim").filter(|text| !text.is_empty());
        let delimiter = delimiter
            .ok_or_else(|| Error::invalid("MultiDelimitSerDe requires the property field.delim"))?;
        let syntax = DelimitedSyntax::new(settings)?.with_field_delimiter(delimiter.as_bytes());
        Ok(Self(Arc::new(syntax)))
    }
}

impl LineSerDe for LazySimple {
    fn create_decoder(
        &self,
        declared: &[Field],
        columns: &[usize],
    ) -> Result<Box<dyn LineDecoder>> {
        let projected = columns.iter().filter_map(|&column| declared.get(column));
        self.0.check_depth(projected)?;
        Ok(Box::new(DelimitedDecoder {
            rest_column: (declared.len().checked_sub(1)).filter(|_| self.0.last_takes_rest),
            index: FieldIndex::new(self.0.clone(), !columns.is_empty()),
            syntax: self.0.clone(),
            column_count: declared.len(),
            cells: Vec::new(),
        }))
    }

    fn create_encoder(&self, fields: &[Field], multiline: bool) -> Result<Box<dyn LineEncoder>> {
        Ok(Box::new(Encoder::new(self.0.clone(), fields, multiline)?))
    }
}

struct DelimitedDecoder {
    syntax: Arc<DelimitedSyntax>,
    /// The column that extends to the end of its row.
    rest_column: Option<usize>,
    column_count: usize,
    index: FieldIndex,
    cells: Vec<Span>,
}

impl DelimitedDecoder {
    fn decode(&mut self, data: &[u8], out: &mut BatchBuilder) -> Result<()> {
        if out.is_strict() && self.rest_column.is_none() {
            self.count_undeclared_fields(data, out);
        }
        out.append(self.index.row_count(), |column, rows, builder| {
            let takes_rest = self.rest_column == Some(column);
            self.index
                .collect_cells(column, takes_rest, rows, &mut self.cells);
            self.syntax.decode(data, &mut self.cells, builder);
            Ok(())
        })
    }

    fn count_undeclared_fields(&mut self, data: &[u8], out: &mut BatchBuilder) {
        let rows = Vec::from_iter(0..self.index.row_count() as u32);
        self.index
            .collect_cells(self.column_count, true, &rows, &mut self.cells);
        for (row, cell) in self.cells.iter().enumerate() {
            let fields = cell.get(data).unwrap_or_default();
            if has_content(fields, self.syntax.field_delimiter()) {
                out.add_row_loss(row, fields);
            }
        }
    }
}

impl LineDecoder for DelimitedDecoder {
    fn decode_lines(&mut self, lines: &[u8], out: &mut BatchBuilder) -> Result<()> {
        self.index.index_lines(lines);
        self.decode(lines, out)
    }

    fn decode_records(
        &mut self,
        data: &[u8],
        records: &[Span],
        out: &mut BatchBuilder,
    ) -> Result<()> {
        self.index.index_records(data, records);
        self.decode(data, out)
    }
}
