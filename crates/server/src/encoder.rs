//! Encodes rows as the JSON of Trino's protocol.
//!
//! The library has already converted dates, decimals and the like to text. A row is an array, as is
//! a value of a row type; binary is Base64; the keys of a map are the text of their own encoding.

use std::sync::{Arc, LazyLock};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use datafusion::arrow::array::{Array, AsArray, BinaryViewArray, RecordBatch, StructArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::json::writer::{
    Encoder, EncoderFactory, EncoderOptions, NullableEncoder, make_encoder,
};

static OPTIONS: LazyLock<EncoderOptions> = LazyLock::new(|| {
    let factory = ProtocolEncoders(datafusion_hive::json_encoder_factory());
    EncoderOptions::default().with_encoder_factory(Arc::new(factory))
});

/// Appends rows of `batch` to `output`, separated by commas, until it has `max_size` bytes.
/// Returns how many it appended.
pub(crate) fn append_rows(
    batch: &RecordBatch,
    output: &mut Vec<u8>,
    max_size: usize,
) -> Result<usize, ArrowError> {
    let rows = StructArray::from(batch.clone());
    let field = Arc::new(Field::new("row", rows.data_type().clone(), false));
    let mut encoder = make_encoder(&field, &rows, &OPTIONS)?;
    let mut row_count = 0;
    while row_count < rows.len() && output.len() < max_size {
        if !output.is_empty() {
            output.push(b',');
        }
        encoder.encode(row_count, output);
        row_count += 1;
    }
    Ok(row_count)
}

/// Holds the library's factory, for maps and for floats that are not finite.
#[derive(Debug)]
struct ProtocolEncoders(Arc<dyn EncoderFactory>);

impl EncoderFactory for ProtocolEncoders {
    fn make_default_encoder<'a>(
        &self,
        field: &'a FieldRef,
        array: &'a dyn Array,
        options: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        let encoder: Box<dyn Encoder> = match array.data_type() {
            DataType::Struct(fields) => {
                let columns = fields.iter().zip(array.as_struct().columns());
                let encoders = columns.map(|(field, column)| make_encoder(field, column, options));
                Box::new(RowEncoder(encoders.collect::<Result<_, _>>()?))
            }
            binary if binary.is_binary() => {
                let values = cast(&cast(array, &DataType::LargeBinary)?, &DataType::BinaryView)?;
                Box::new(Base64Encoder(values.as_binary_view().clone()))
            }
            _ => return self.0.make_default_encoder(field, array, options),
        };
        Ok(Some(NullableEncoder::new(encoder, array.nulls().cloned())))
    }
}

struct RowEncoder<'a>(Vec<NullableEncoder<'a>>);

impl Encoder for RowEncoder<'_> {
    fn encode(&mut self, index: usize, output: &mut Vec<u8>) {
        output.push(b'[');
        for (position, field) in self.0.iter_mut().enumerate() {
            if position > 0 {
                output.push(b',');
            }
            match field.is_null(index) {
                true => output.extend_from_slice(b"null"),
                false => field.encode(index, output),
            }
        }
        output.push(b']');
    }
}

struct Base64Encoder(BinaryViewArray);

impl Encoder for Base64Encoder {
    fn encode(&mut self, index: usize, output: &mut Vec<u8>) {
        output.push(b'"');
        output.extend(BASE64_STANDARD.encode(self.0.value(index)).into_bytes());
        output.push(b'"');
    }
}
