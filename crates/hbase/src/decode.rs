//! The cells that a projection needs, and the Arrow batches that they become.
//!
//! A table's rows are those with at least one mapped cell, as in Hive's `SELECT *`. Hive itself
//! requests only the projected cells, and so drops the rows in which all of them are NULL.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, RecordBatchOptions};
use arrow_schema::{Schema, SchemaRef};
use datafusion_hive_formats::CellDecoder;
use datafusion_hive_model::{Error, Field, HiveType, Result, Value};

use crate::client::{Filter, Query, Row};
use crate::mapping::ColumnSource;

/// A table's columns with their sources in an HBase row.
pub(crate) struct RowLayout {
    pub(crate) fields: Vec<Field>,
    pub(crate) sources: Vec<ColumnSource>,
    pub(crate) cells: CellDecoder,
}

/// Some of a table's columns, in any order.
pub(crate) struct Projection {
    layout: Arc<RowLayout>,
    columns: Vec<usize>,
    schema: SchemaRef,
}

impl Projection {
    pub(crate) fn new(layout: Arc<RowLayout>, columns: &[usize]) -> Result<Self> {
        let field = |&column: &usize| match layout.fields.get(column) {
            Some(field) => Ok(field.to_arrow()),
            None => Err(Error::invalid(format!("there is no column {column}"))),
        };
        let fields = columns.iter().map(field).collect::<Result<Vec<_>>>()?;
        Ok(Self {
            layout,
            columns: columns.into(),
            schema: Arc::new(Schema::new(fields)),
        })
    }

    /// Makes `query` visit every mapped cell, and return the projected ones and one of each row.
    pub(crate) fn configure_query(&self, query: &mut Query) {
        let (mut filters, mut needs_all_cells, mut needs_timestamp) = (Vec::new(), true, false);
        for (column, source) in self.layout.sources.iter().enumerate() {
            let is_projected = self.columns.contains(&column);
            let filter = match source {
                ColumnSource::Key(_) => continue,
                ColumnSource::Timestamp => {
                    needs_timestamp |= is_projected;
                    continue;
                }
                ColumnSource::Cell {
                    family, qualifier, ..
                } => {
                    query.add_column(family, qualifier);
                    Filter::qualifier(qualifier)
                }
                ColumnSource::Family { family, prefix, .. } => {
                    query.add_family(family);
                    needs_all_cells &= prefix.is_empty();
                    match prefix.is_empty() {
                        true => Filter::family(family),
                        false => Filter::qualifier_prefix(prefix),
                    }
                }
            };
            needs_all_cells &= is_projected;
            filters.extend(is_projected.then_some(filter));
        }
        query.filter = match (filters.is_empty(), needs_timestamp) {
            (true, true) => Some(Filter::no_values()),
            (true, false) => Some(Filter::all(vec![Filter::first_cell(), Filter::no_values()])),
            (false, false) if !needs_all_cells => {
                filters.push(Filter::first_cell());
                Some(Filter::any(filters))
            }
            (false, _) => None,
        };
    }

    pub(crate) fn decode_batch(&self, rows: &[Row]) -> Result<RecordBatch> {
        let arrays = self.columns.iter().map(|&column| {
            let name = &self.layout.fields[column].name;
            (self.layout.decode_column(column, rows))
                .map_err(|error| error.context(format_args!("column {name}")))
        });
        let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
        let (schema, arrays) = (self.schema.clone(), arrays.collect::<Result<_>>()?);
        Ok(RecordBatch::try_new_with_options(schema, arrays, &options)?)
    }
}

impl RowLayout {
    fn decode_column(&self, column: usize, rows: &[Row]) -> Result<ArrayRef> {
        let field = &self.fields[column];
        match &self.sources[column] {
            ColumnSource::Key(encoding) => {
                let keys = rows.iter().map(|row| Some(&row.key[..]));
                self.cells.decode_values(field, *encoding, keys)
            }
            ColumnSource::Timestamp => decode_timestamps(&field.hive_type, rows),
            ColumnSource::Cell {
                family,
                qualifier,
                encoding,
            } => {
                let values = rows.iter().map(|row| row.get_value(family, qualifier));
                self.cells.decode_values(field, *encoding, values)
            }
            ColumnSource::Family {
                family,
                prefix,
                hide_prefix,
                encodings,
            } => {
                let hidden = if *hide_prefix { prefix.len() } else { 0 };
                let (mut lengths, mut entries) = (Vec::new(), Vec::new());
                for row in rows {
                    let before = entries.len();
                    // Hive's `LazyHBaseCellMap` leaves out empty cells.
                    let cells = row.find_cells(family, prefix);
                    let cells = cells.filter(|cell| !cell.value().is_empty());
                    entries.extend(cells.map(|cell| (&cell.qualifier()[hidden..], cell.value())));
                    lengths.push(entries.len() - before);
                }
                self.cells
                    .decode_maps(field, *encodings, &lengths, &entries)
            }
        }
    }
}

fn decode_timestamps(hive_type: &HiveType, rows: &[Row]) -> Result<ArrayRef> {
    let millis = rows.iter().map(Row::get_max_timestamp);
    if *hive_type == HiveType::BigInt {
        return Ok(Arc::new(millis.collect::<Int64Array>()));
    }
    let value = |millis: i64| Value::Timestamp(i128::from(millis) * 1_000_000);
    let values: Vec<_> = millis.map(|millis| millis.map(value)).collect();
    Value::to_array(values.iter().map(Option::as_ref), hive_type)
}
