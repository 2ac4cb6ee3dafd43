//! Text files, SequenceFiles and RCFiles, through the public API.

mod corruption;
mod csv;
mod hive_files;
mod json;
mod losses;
mod random;
mod reading;
mod regex;
mod writing;

use std::io::Write;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::DataType;
use bytes::Bytes;
use datafusion_hive_formats::{Format, ReadOptions, WriteOptions};
use datafusion_hive_model::{Field, Parameters, Result, StorageDescriptor, StorageFormat};
use serde_json::{Value, json};

const MULTI_DELIMIT: &str = "org.apache.hadoop.hive.serde2.MultiDelimitSerDe";

const FORMATS: [StorageFormat; 4] = [
    StorageFormat::TextFile,
    StorageFormat::SequenceFile,
    StorageFormat::RcText,
    StorageFormat::RcBinary,
];

type Settings<'a> = &'a [(&'a str, &'a str)];

struct TestTable {
    format: Format,
    fields: Vec<Field>,
}

struct TestFile {
    name: String,
    bytes: Bytes,
}

impl TestFile {
    fn from_bytes(bytes: impl Into<Bytes>) -> Self {
        let (name, bytes) = ("part-0".into(), bytes.into());
        Self { name, bytes }
    }
}

impl TestTable {
    /// The setting `serde` replaces the format's SerDe.
    fn try_new(format: StorageFormat, settings: Settings, types: &[&str]) -> Result<Self> {
        let mut storage = StorageDescriptor::default();
        format.apply(&mut storage);
        let pairs = settings.iter().map(|&(k, v)| (k.into(), v.into()));
        let mut parameters: Parameters = pairs.collect();
        storage.serde = parameters.remove("serde").unwrap_or(storage.serde);
        let field =
            |(index, name): (usize, &&str)| Ok(Field::new(format!("c{index}"), name.parse()?));
        Ok(Self {
            format: Format::new(&storage, &parameters)?,
            fields: types.iter().enumerate().map(field).collect::<Result<_>>()?,
        })
    }

    fn new(format: StorageFormat, settings: Settings, types: &[&str]) -> Self {
        Self::try_new(format, settings, types).unwrap()
    }

    fn new_text(settings: Settings, types: &[&str]) -> Self {
        Self::new(StorageFormat::TextFile, settings, types)
    }

    fn create_read_options(&self) -> ReadOptions {
        ReadOptions::from_columns((0..self.fields.len()).collect())
    }

    fn read_batches(&self, file: &TestFile, options: ReadOptions) -> Result<Vec<RecordBatch>> {
        let input = Arc::new(file.bytes.clone());
        let reader = self.format.open(&file.name, input, &self.fields)?;
        reader.read(options)?.collect()
    }

    fn read_range(&self, file: &TestFile, range: Range<u64>) -> Result<Vec<Value>> {
        let options = ReadOptions {
            range,
            ..self.create_read_options()
        };
        Ok(to_json_rows(&self.read_batches(file, options)?))
    }

    fn read(&self, file: &TestFile) -> Result<Vec<Value>> {
        self.read_range(file, 0..u64::MAX)
    }

    fn read_in_splits(&self, file: &TestFile, width: usize) -> Vec<Value> {
        let starts = (0..file.bytes.len() as u64).step_by(width);
        let split = |start| self.read_range(file, start..start + width as u64).unwrap();
        starts.flat_map(split).collect()
    }

    /// Each batch becomes a row group or block of its own.
    fn write(&self, batches: &[RecordBatch]) -> Result<TestFile> {
        let (sink, options) = (SharedBuffer::default(), WriteOptions::default());
        let mut writer = (self.format).create(&self.fields, &options, Box::new(sink.clone()))?;
        for batch in batches {
            writer.write(batch)?;
            writer.flush()?;
        }
        let count: usize = batches.iter().map(RecordBatch::num_rows).sum();
        assert_eq!(writer.finish()?.row_count, count as u64);
        let bytes = sink.0.lock().unwrap().clone().into();
        let name = format!("part-0{}", self.format.extension(&options));
        Ok(TestFile { name, bytes })
    }
}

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

/// Rows, structs and map entries are JSON arrays.
fn to_json_rows(batches: &[RecordBatch]) -> Vec<Value> {
    let of_batch = |batch: &RecordBatch| -> Vec<Value> {
        let row = |row| {
            batch
                .columns()
                .iter()
                .map(|c| to_json_value(c, row))
                .collect()
        };
        (0..batch.num_rows()).map(row).collect()
    };
    batches.iter().flat_map(of_batch).collect()
}

fn to_json_value(array: &dyn Array, row: usize) -> Value {
    let all = |array: &dyn Array| {
        (0..array.len())
            .map(|row| to_json_value(array, row))
            .collect()
    };
    let text = || {
        let options = FormatOptions::new().with_timestamp_format(Some("%F %T%.9f"));
        let formatter = ArrayFormatter::try_new(array, &options).unwrap();
        formatter.value(row).to_string()
    };
    match array.data_type() {
        _ if array.is_null(row) => Value::Null,
        DataType::List(_) => all(&array.as_list::<i32>().value(row)),
        DataType::Map(..) => all(&array.as_map().value(row)),
        DataType::Struct(_) => (array.as_struct().columns().iter())
            .map(|field| to_json_value(field, row))
            .collect(),
        DataType::Timestamp(..) => json!(text().trim_end_matches('0').trim_end_matches('.')),
        DataType::Boolean => json!(array.as_boolean().value(row)),
        other if other.is_integer() => json!(text().parse::<i64>().unwrap()),
        other if other.is_floating() => match text().parse::<f64>().unwrap() {
            number if number.is_finite() => json!(number),
            _ => json!(text()),
        },
        _ => json!(text()),
    }
}
