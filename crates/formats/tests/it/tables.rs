//! Helpers for the tests of the self-describing formats and of the column mapping.

use std::fs::File;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, new_null_array};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::Schema;
use bytes::Bytes;
use datafusion_hive_formats::{
    ColumnMapping, ColumnMappingMode, FileReader, FileStatistics, Format, ReadOptions, WriteOptions,
};
use datafusion_hive_model::{
    Field, FieldIdMapping, HiveType, Result, StorageDescriptor, StorageFormat,
};

/// Columns of every kind, and rows for them as `parse_batch` takes them.
pub(crate) const ALL_TYPES: &str = "bo boolean; ti tinyint; si smallint; i int; bi bigint; \
    fl float; db double; d1 decimal(7,2); d2 decimal(38,10); s string; vc varchar(8); ch char(3); \
    bin binary; dt date; ts timestamp; a array<int>; m map<string,double>; \
    st struct<x:int,w:array<string>>; u uniontype<int,string>";
pub(crate) const ALL_ROWS: [&str; 3] = [
    "true|127|32767|1|9223372036854775807|1.5|2.5|99999.99|1234567890123456789012345678.0123456789\
     |a text of some length|short|a|AP8Q|9999-12-31|9999-12-31 23:59:59.999|1,\\N,3|a:1.5,b|7,x:y|1,s",
    "false|-128|-32768|-2147483648|-9223372036854775808|NaN|-1.5E300|-1.28|-0.0000000001\
     |日本語|été|åäö||0001-01-01|1960-06-15 12:30:45.5|||\\N,|0,5",
    "\\N",
];

/// Parses `name type; name type`.
pub(crate) fn parse_fields(columns: &str) -> Vec<Field> {
    let field = |column: &str| {
        let (name, hive_type) = column.trim().split_once(' ').unwrap();
        Field::new(name, hive_type.parse().unwrap())
    };
    columns.split(';').map(field).collect()
}

/// `fields` with Iceberg ids at every depth.
pub(crate) fn assign_field_ids(mut fields: Vec<Field>) -> Vec<Field> {
    fn assign_ids(hive_type: &HiveType, last: &mut i32) -> FieldIdMapping {
        *last += 1;
        let id = Some(*last);
        let inner = match hive_type {
            HiveType::Array(element) => vec![&**element],
            HiveType::Map(key, value) => vec![&**key, value],
            HiveType::Struct(fields) => fields.iter().map(|(_, inner)| inner).collect(),
            _ => Vec::new(),
        };
        let children = inner.into_iter().map(|it| assign_ids(it, last)).collect();
        let aliases = Vec::new();
        FieldIdMapping {
            id,
            aliases,
            children,
        }
    }
    let mut last = 0;
    for field in &mut fields {
        field.identity = assign_ids(&field.hive_type, &mut last);
    }
    fields
}

pub(crate) fn create_format(format: StorageFormat, parameters: &[(&str, &str)]) -> Result<Format> {
    let mut storage = StorageDescriptor::default();
    format.apply(&mut storage);
    let parameters = parameters
        .iter()
        .map(|&(key, value)| (key.into(), value.into()));
    Format::new(&storage, &parameters.collect())
}

/// Rows in Hive's text, with `|` between columns, `,` between items and `:` after keys.
pub(crate) fn parse_batch(fields: &[Field], lines: &[impl AsRef<str>]) -> RecordBatch {
    let delimiters = [
        ("field.delim", "|"),
        ("collection.delim", ","),
        ("mapkey.delim", ":"),
    ];
    let text = create_format(StorageFormat::TextFile, &delimiters).unwrap();
    let lines: String = lines
        .iter()
        .map(|it| format!("{}\n", it.as_ref()))
        .collect();
    let reader = text.open("rows", Arc::new(Bytes::from(lines)), fields);
    read_split(reader.unwrap(), 0..u64::MAX).unwrap()
}

pub(crate) fn load_fixture(name: &str) -> Bytes {
    let path = format!("{}/tests/data/{name}", env!("CARGO_MANIFEST_DIR"));
    std::fs::read(path).unwrap().into()
}

pub(crate) fn write_batches(
    format: &Format,
    fields: &[Field],
    options: &WriteOptions,
    groups: &[RecordBatch],
) -> Result<(Bytes, FileStatistics)> {
    let file = tempfile::NamedTempFile::new().unwrap();
    let sink = Box::new(File::create(file.path()).unwrap());
    let mut writer = format.create(fields, options, sink)?;
    for batch in groups {
        writer.write(batch)?;
        writer.flush()?;
    }
    let statistics = writer.finish()?;
    Ok((std::fs::read(file.path()).unwrap().into(), statistics))
}

/// All the columns of a split, as the file has them.
pub(crate) fn read_split(
    reader: Box<dyn FileReader>,
    range: std::ops::Range<u64>,
) -> Result<RecordBatch> {
    let schema = reader.schema();
    let mut options = ReadOptions::from_columns((0..schema.fields().len()).collect());
    options.range = range;
    let batches = reader.read(options)?.collect::<Result<Vec<_>>>()?;
    let schema = batches.first().map_or(schema, RecordBatch::schema);
    Ok(arrow_select::concat::concat_batches(&schema, &batches)?)
}

/// The rows of a file as the table with `fields` sees them.
pub(crate) fn select_rows(
    format: &Format,
    file: &Bytes,
    fields: &[Field],
    matching: ColumnMappingMode,
) -> Result<Vec<String>> {
    let reader = format.open("file", Arc::new(file.clone()), fields)?;
    let schema = reader.schema();
    map_rows(&schema, &read_split(reader, 0..u64::MAX)?, fields, matching)
}

pub(crate) fn map_rows(
    schema: &Schema,
    batch: &RecordBatch,
    fields: &[Field],
    matching: ColumnMappingMode,
) -> Result<Vec<String>> {
    let mapping = ColumnMapping::new(fields, schema, matching)?;
    let column = |(index, field): (usize, &Field)| {
        let array = match mapping.map_column(index)? {
            Some(source) => source.conversion.apply(batch.column(source.index))?,
            None => new_null_array(&field.hive_type.to_arrow(), batch.num_rows()),
        };
        assert_eq!(array.data_type(), &field.hive_type.to_arrow());
        array.to_data().validate_full().unwrap();
        Ok(array)
    };
    let columns = fields.iter().enumerate().map(column);
    Ok(format_rows(&columns.collect::<Result<Vec<_>>>()?))
}

/// Each row as Arrow displays it, with `|` between the columns.
pub(crate) fn format_rows(columns: &[ArrayRef]) -> Vec<String> {
    let options = FormatOptions::new().with_null("NULL");
    let cell = |column: &ArrayRef, row| {
        let formatter = ArrayFormatter::try_new(column, &options).unwrap();
        formatter.value(row).to_string()
    };
    let row = |row| columns.iter().map(|it| cell(it, row)).collect::<Vec<_>>();
    (0..columns[0].len())
        .map(|index| row(index).join("|"))
        .collect()
}

#[track_caller]
pub(crate) fn assert_error_contains<T>(result: Result<T>, words: &str) {
    let message = result.err().map(|error| error.to_string());
    assert!(
        message.as_ref().is_some_and(|it| it.contains(words)),
        "{message:?}"
    );
}
