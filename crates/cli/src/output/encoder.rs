//! Encodes a result in an output format, one batch at a time.

use std::mem::take;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::arrow::ipc::writer::StreamWriter;
use datafusion::arrow::{csv, json};
use datafusion::common::config::FormatOptions;
use datafusion::error::Result;
use datafusion_cli::print_options::MaxRows;

use super::{Format, Printer, format_table};

pub(super) enum ResultEncoder {
    Table {
        batches: Vec<RecordBatch>,
        row_count: usize,
        max_rows: usize,
        options: Box<FormatOptions>,
    },
    Delimited {
        delimiter: u8,
        needs_header: bool,
    },
    Json(json::ArrayWriter<Vec<u8>>),
    NdJson(json::LineDelimitedWriter<Vec<u8>>),
    Arrow(Box<StreamWriter<Vec<u8>>>),
}

impl ResultEncoder {
    pub(super) fn new(
        printer: &Printer,
        schema: &SchemaRef,
        options: FormatOptions,
    ) -> Result<Self> {
        let json = json::WriterBuilder::new()
            .with_encoder_factory(datafusion_hive::json_encoder_factory());
        Ok(match printer.format {
            Format::Table => Self::Table {
                batches: vec![RecordBatch::new_empty(SchemaRef::clone(schema))],
                row_count: 0,
                max_rows: match printer.max_rows {
                    MaxRows::Limited(limit) => limit,
                    MaxRows::Unlimited => usize::MAX,
                },
                options: Box::new(options),
            },
            Format::Csv | Format::Tsv => Self::Delimited {
                delimiter: if printer.format == Format::Csv {
                    b','
                } else {
                    b'\t'
                },
                needs_header: true,
            },
            Format::Json => Self::Json(json.build(Vec::new())),
            Format::NdJson => Self::NdJson(json.build(Vec::new())),
            Format::Arrow => Self::Arrow(Box::new(StreamWriter::try_new(Vec::new(), schema)?)),
        })
    }

    /// Returns the output that `batch` adds.
    pub(super) fn encode_batch(&mut self, batch: &RecordBatch) -> Result<Vec<u8>> {
        Ok(match self {
            Self::Table {
                batches,
                row_count,
                max_rows,
                ..
            } => {
                if let remaining @ 1.. = max_rows.saturating_sub(*row_count) {
                    batches.push(batch.slice(0, remaining.min(batch.num_rows())));
                }
                *row_count += batch.num_rows();
                Vec::new()
            }
            Self::Delimited {
                delimiter,
                needs_header,
            } => {
                let builder = csv::WriterBuilder::new().with_delimiter(*delimiter);
                let mut writer = builder.with_header(take(needs_header)).build(Vec::new());
                writer.write(batch)?;
                writer.into_inner()
            }
            Self::Json(writer) => writer.write(batch).map(|()| take(writer.get_mut()))?,
            Self::NdJson(writer) => writer.write(batch).map(|()| take(writer.get_mut()))?,
            Self::Arrow(writer) => writer.write(batch).map(|()| take(writer.get_mut()))?,
        })
    }

    /// Returns the rest of the output. For an empty result, that is the header or `[]`.
    pub(super) fn finish(mut self, schema: SchemaRef) -> Result<Vec<u8>> {
        Ok(match self {
            // As in datafusion-cli, `--maxrows 0` suppresses the table.
            Self::Table {
                max_rows: 0,
                row_count: 1..,
                ..
            }
            | Self::NdJson(_) => Vec::new(),
            Self::Table {
                batches,
                row_count,
                max_rows,
                options,
            } => {
                let options = options.as_ref().try_into()?;
                (format_table(&batches, row_count > max_rows, &options)? + "\n").into()
            }
            Self::Delimited { .. } => self.encode_batch(&RecordBatch::new_empty(schema))?,
            Self::Json(mut writer) => {
                writer.finish()?;
                [&writer.into_inner(), &b"\n"[..]].concat()
            }
            Self::Arrow(writer) => writer.into_inner()?,
        })
    }
}
