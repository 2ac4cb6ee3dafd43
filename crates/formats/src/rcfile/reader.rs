//! Reads an RCFile's row groups. Columns that are not projected are neither fetched nor
//! decompressed.

use std::sync::Arc;

use datafusion_hive_model::{Error, Field, Result};

use super::lengths::LengthReader;
use crate::batches::{BatchBuilder, build_batches};
use crate::builder::Span;
use crate::hadoop::{ContainerKind, MAX_BUFFER_BYTES, SplitReader, vint};
use crate::lazy::DelimitedSyntax;
use crate::{Batches, ReadOptions, lazy_binary};

/// The rows to decode at a time, so that their cells stay in the CPU cache.
const CHUNK_ROWS: usize = 2048;

pub(super) fn read_batches(
    split: SplitReader,
    syntax: Option<Arc<DelimitedSyntax>>,
    declared: &[Field],
    options: &ReadOptions,
) -> Result<Batches> {
    let ContainerKind::RcFile { columns: stored } = split.header.kind else {
        return Err(Error::corrupt("the file is a SequenceFile, not an RCFile"));
    };
    let projected = options
        .columns
        .iter()
        .filter_map(|&index| declared.get(index));
    match &syntax {
        Some(syntax) => syntax.check_depth(projected)?,
        None => lazy_binary::check_types(projected)?,
    }
    let column = |(position, field): (usize, &Field)| {
        let is_read = position < stored && options.columns.binary_search(&position).is_ok();
        is_read.then(|| StoredColumn {
            name: field.name.clone(),
            ..StoredColumn::default()
        })
    };
    let mut reader = RcReader {
        columns: declared.iter().enumerate().map(column).collect(),
        split,
        syntax,
        stored_column_count: stored,
        remaining_rows: 0,
        lengths: Vec::new(),
        selected: Vec::new(),
    };
    build_batches(declared, options, move |out| reader.decode_chunk(out))
}

struct RcReader {
    split: SplitReader,
    syntax: Option<Arc<DelimitedSyntax>>,
    /// The number of columns in the file.
    stored_column_count: usize,
    /// By declared position: those that are projected and in the file.
    columns: Vec<Option<StoredColumn>>,
    remaining_rows: usize,
    lengths: Vec<u32>,
    selected: Vec<Span>,
}

#[derive(Default)]
struct StoredColumn {
    name: String,
    data: Vec<u8>,
    lengths: LengthReader,
    cells: Vec<Span>,
}

impl StoredColumn {
    fn create_corrupt_error(&self, cause: &str) -> Error {
        Error::corrupt(format!("column {} is corrupt: {cause}", self.name))
    }
}

impl RcReader {
    fn decode_chunk(&mut self, out: &mut BatchBuilder) -> Result<Option<usize>> {
        while self.remaining_rows == 0 {
            if !self.split.has_record()? {
                return Ok(None);
            }
            self.read_group()?;
        }
        let count = self.remaining_rows.min(CHUNK_ROWS);
        self.remaining_rows -= count;
        let mut bytes = 0;
        for column in self.columns.iter_mut().flatten() {
            let (size, cells) = (column.data.len(), &mut column.cells);
            let found = column
                .lengths
                .read_cells(count, size, &mut self.lengths, cells);
            if found.is_none() || (self.remaining_rows == 0 && !column.lengths.ends_at(size)) {
                return Err(
                    column.create_corrupt_error("the cell lengths do not sum to the column size")
                );
            }
            bytes += (cells[count - 1].end - cells[0].start) as usize;
        }
        if out.is_strict() && self.stored_column_count > self.columns.len() {
            let columns = format!(
                "columns {} to {}",
                self.columns.len() + 1,
                self.stored_column_count
            );
            out.add_row_loss(0, columns.as_bytes());
        }
        out.append(count, |position, rows, builder| {
            let Some(column) = &self.columns[position] else {
                rows.iter().for_each(|_| builder.push_null());
                return Ok(());
            };
            let cells = &mut self.selected;
            cells.clear();
            if rows.len() == count {
                cells.extend_from_slice(&column.cells);
            } else {
                cells.extend(rows.iter().map(|&row| column.cells[row as usize]));
            }
            match &self.syntax {
                Some(syntax) => syntax.decode(&column.data, cells, builder),
                None => lazy_binary::decode(&column.data, cells, builder).ok_or_else(|| {
                    column.create_corrupt_error("a cell does not match the declared type")
                })?,
            }
            Ok(())
        })?;
        Ok(Some(bytes))
    }

    fn read_group(&mut self) -> Result<()> {
        let (source, codec) = (&mut self.split.source, self.split.header.codec);
        let position = source.position();
        let create_error =
            || Error::corrupt(format!("the row group at byte {position} is corrupt"));
        let (length, key_length) = (source.read_length()?, source.read_length()?);
        let stored_length = source.read_length()?;
        let mut read = |stored: usize, size: usize, out: Option<&mut Vec<u8>>| {
            let Some(out) = out else {
                return source.skip(stored);
            };
            match codec {
                Some(codec) => {
                    out.clear();
                    codec.decompress(
                        source.read_slice(stored)?,
                        size.min(MAX_BUFFER_BYTES),
                        out,
                    )?;
                }
                None => source.read_into(stored, out)?,
            }
            (out.len() == size).then_some(()).ok_or_else(create_error)
        };
        let mut key = Vec::new();
        read(stored_length, key_length, Some(&mut key))?;
        let (mut key, mut total) = (&key[..], key_length);
        self.remaining_rows = vint::read_length(&mut key).ok_or_else(create_error)?;
        for position in 0..self.stored_column_count {
            let stored = vint::read_length(&mut key).ok_or_else(create_error)?;
            let size = vint::read_length(&mut key).ok_or_else(create_error)?;
            let list = vint::read_bytes(&mut key).ok_or_else(create_error)?;
            if self.remaining_rows == 0 && size > 0 {
                return Err(create_error());
            }
            let column = self.columns.get_mut(position).and_then(Option::as_mut);
            let data = column.map(|column| {
                column.lengths.reset(list);
                &mut column.data
            });
            read(stored, size, data)?;
            total += stored;
        }
        (total == length).then_some(()).ok_or_else(create_error)
    }
}
