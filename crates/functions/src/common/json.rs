//! `to_json`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, StringBuilder};
use arrow::datatypes::{DataType, Field};
use arrow::json::writer::{EncoderOptions, make_encoder};
use datafusion_expr::ScalarUDF;

use crate::definition::define;
use crate::kernel::Parameter::Any;

pub(super) fn create_to_json() -> ScalarUDF {
    define("to_json(value)", "Returns any value as JSON text.").with_kernel(
        &[Any],
        DataType::Utf8,
        |arguments| {
            let array = &arguments[0];
            let field = Arc::new(Field::new("", array.data_type().clone(), true));
            let options = EncoderOptions::default()
                .with_explicit_nulls(true)
                .with_timestamp_format("%Y-%m-%d %H:%M:%S%.f".into())
                .with_encoder_factory(super::json_encoder_factory());
            let mut encoder = make_encoder(&field, array, &options)?;
            let (mut column, mut json) = (StringBuilder::new(), Vec::new());
            for row in 0..array.len() {
                json.clear();
                let present = !encoder.is_null(row) && array.data_type() != &DataType::Null;
                if present {
                    encoder.encode(row, &mut json);
                }
                column.append_option(present.then(|| String::from_utf8_lossy(&json)));
            }
            Ok(Arc::new(column.finish()) as ArrayRef)
        },
    )
}
