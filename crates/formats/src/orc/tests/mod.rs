//! Tests of the reader and the writer, and their shared helpers.

mod corruption;
mod foreign_files;
mod pruning;
mod random;
mod round_trip;
mod writing;

use std::io::Write;
use std::sync::{Arc, Mutex};

use arrow_array::{ArrayRef, RecordBatch};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_select::concat::concat_batches;
use bytes::Bytes;
use datafusion_hive_model::{Field, Parameters, Result};

use super::Orc;
use crate::format::FileFormat;
use crate::settings::Settings;
use crate::{FileReader, FileWriter, ReadOptions, WriteOptions};

#[derive(Clone, Default)]
struct SharedBuffer(Arc<Mutex<Vec<u8>>>);

impl Write for SharedBuffer {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

impl SharedBuffer {
    fn to_bytes(&self) -> Bytes {
        self.0.lock().unwrap().clone().into()
    }
}

fn load_fixture(name: &str) -> Bytes {
    let path = format!("{}/tests/data/orc/{name}.orc", env!("CARGO_MANIFEST_DIR"));
    std::fs::read(path).unwrap().into()
}

/// Columns from text such as `id int; name string`.
fn parse_fields(columns: &str) -> Vec<Field> {
    let columns = columns
        .split(';')
        .map(|column| column.trim().split_once(' ').unwrap());
    columns
        .map(|(name, hive_type)| Field::new(name, hive_type.parse().unwrap()))
        .collect()
}

fn create_batch(fields: &[Field], arrays: Vec<ArrayRef>) -> RecordBatch {
    let schema = arrow_schema::Schema::new(Vec::from_iter(fields.iter().map(Field::to_arrow)));
    RecordBatch::try_new(Arc::new(schema), arrays).unwrap()
}

/// A writer with settings such as `orc.compress=NONE orc.stripe.size=1`.
fn create_writer(fields: &[Field], settings: &str) -> Result<(Box<dyn FileWriter>, SharedBuffer)> {
    let pairs = settings
        .split_whitespace()
        .map(|pair| pair.split_once('=').unwrap());
    let parameters = pairs
        .map(|(key, value)| (key.into(), value.into()))
        .collect();
    let (orc, output) = (
        Orc(Settings::new(&Parameters::new(), &parameters)),
        SharedBuffer::default(),
    );
    Ok((
        orc.create(fields, &WriteOptions::default(), Box::new(output.clone()))?,
        output,
    ))
}

/// A file with one stripe for each batch.
fn write_file(fields: &[Field], stripes: &[RecordBatch], settings: &str) -> Result<Bytes> {
    let (mut writer, output) = create_writer(fields, settings)?;
    for stripe in stripes {
        writer.write(stripe)?;
        writer.flush()?;
    }
    writer.finish()?;
    Ok(output.to_bytes())
}

fn open_file(file: &Bytes, declared: &[Field]) -> Result<Box<dyn FileReader>> {
    Orc(Settings::default()).open("", Arc::new(file.clone()), declared)
}

/// Reads every column, with options that `change` may alter.
fn read_with(
    reader: Box<dyn FileReader>,
    change: impl FnOnce(&mut ReadOptions),
) -> Result<RecordBatch> {
    let mut options = ReadOptions::from_columns((0..reader.schema().fields().len()).collect());
    change(&mut options);
    let schema = Arc::new(reader.schema().project(&options.columns)?);
    let batches = reader.read(options)?.collect::<Result<Vec<_>>>()?;
    let mut rows = concat_batches(&schema, &batches)?;
    rows.schema_metadata_mut().clear();
    Ok(rows)
}

fn read_file(file: &Bytes) -> Result<RecordBatch> {
    read_with(open_file(file, &[])?, |_| {})
}

/// Each row as its values with `|` between them.
fn format_rows(batch: &RecordBatch) -> Vec<String> {
    let options = FormatOptions::new().with_null("NULL");
    let columns = batch
        .columns()
        .iter()
        .map(|array| ArrayFormatter::try_new(array, &options).unwrap());
    let columns: Vec<_> = columns.collect();
    let row =
        |row| Vec::from_iter(columns.iter().map(|column| column.value(row).to_string())).join("|");
    (0..batch.num_rows()).map(row).collect()
}

/// `file` with every `old` replaced by `new`, which is as long.
fn replace_bytes(file: &Bytes, old: &[u8], new: &[u8]) -> Bytes {
    let mut bytes = file.to_vec();
    for position in memchr::memmem::find_iter(file, old) {
        bytes[position..position + old.len()].copy_from_slice(new);
    }
    assert_ne!(bytes, *file);
    bytes.into()
}
