//! JSON for the values that Arrow's encoder loses or rejects.

use std::sync::{Arc, LazyLock};

use arrow::array::{Array, AsArray, Float64Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, FieldRef};
use arrow::error::ArrowError;
use arrow::json::writer::{Encoder, EncoderFactory, EncoderOptions, NullableEncoder, make_encoder};
use serde_json::Value;

/// Extends Arrow's JSON writer, as [`to_json`](crate::to_json) does. Map keys of any type become
/// strings. NaN and infinities become `"NaN"`, `"Infinity"` and `"-Infinity"` instead of `null`.
pub fn json_encoder_factory() -> Arc<dyn EncoderFactory> {
    Arc::new(LosslessEncoders)
}

#[derive(Debug)]
struct LosslessEncoders;

impl EncoderFactory for LosslessEncoders {
    fn make_default_encoder<'a>(
        &self,
        field: &'a FieldRef,
        array: &'a dyn Array,
        options: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        static ARROW_OPTIONS: LazyLock<EncoderOptions> = LazyLock::new(EncoderOptions::default);
        let encoder: Box<dyn Encoder> = if let Some(map) = array.as_map_opt() {
            Box::new(MapEncoder {
                offsets: map.value_offsets(),
                keys: make_encoder(field, map.keys(), options)?,
                values: make_encoder(field, map.values(), options)?,
            })
        } else if array.data_type().is_floating() {
            Box::new(FloatEncoder {
                values: cast(array, &DataType::Float64)?.as_primitive().clone(),
                finite: make_encoder(field, array, &ARROW_OPTIONS)?,
            })
        } else {
            return Ok(None);
        };
        Ok(Some(NullableEncoder::new(encoder, array.nulls().cloned())))
    }
}

struct FloatEncoder<'a> {
    values: Float64Array,
    finite: NullableEncoder<'a>,
}

impl Encoder for FloatEncoder<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        match self.values.value(row) {
            f64::INFINITY => out.extend_from_slice(b"\"Infinity\""),
            f64::NEG_INFINITY => out.extend_from_slice(b"\"-Infinity\""),
            value if value.is_nan() => out.extend_from_slice(b"\"NaN\""),
            _ => self.finite.encode(row, out),
        }
    }
}

struct MapEncoder<'a> {
    offsets: &'a [i32],
    keys: NullableEncoder<'a>,
    values: NullableEncoder<'a>,
}

impl Encoder for MapEncoder<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        let entries = self.offsets[row] as usize..self.offsets[row + 1] as usize;
        out.push(b'{');
        for entry in entries.clone() {
            if entry > entries.start {
                out.push(b',');
            }
            let key_start = out.len();
            self.keys.encode(entry, out);
            if out.get(key_start) != Some(&b'"') {
                let key = Value::from(String::from_utf8_lossy(&out[key_start..]));
                out.splice(key_start.., key.to_string().into_bytes());
            }
            out.push(b':');
            if self.values.is_null(entry) {
                out.extend_from_slice(b"null");
            } else {
                self.values.encode(entry, out);
            }
        }
        out.push(b'}');
    }
}
