//! Functions that format values for people, and parse such text.

use arrow::datatypes::{DataType, i256};
use datafusion_common::{Result, exec_datafusion_err};
use datafusion_expr::ScalarUDF;

use crate::common::printf::{coerce_argument, format_values};
use crate::definition::define;
use crate::kernel::Parameter::{Any, Numeric, Varchar};

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    vec![
        define(
            "format(template, value, ...)",
            "Formats values as Java's `Formatter` does.",
        )
        .with_generic_rows(&[Varchar, Any], resolve_format, format_values),
        define(
            "format_number(number)",
            "Abbreviates a number to three digits and a unit, such as `48.8K`.",
        )
        .with_rows(&[Numeric], DataType::Utf8View, |call| {
            call.map_rows(|number: f64| Ok(abbreviate_number(number as i64)))
        }),
        define(
            "parse_data_size(text)",
            "Converts a size such as `2.5GB` to bytes.",
        )
        .with_rows(&[Varchar], DataType::Decimal128(38, 0), |call| {
            call.map_rows(|text| {
                parse_data_size(text)
                    .ok_or_else(|| exec_datafusion_err!("'{text:.200}' is not a data size"))
            })
        }),
    ]
}

fn resolve_format(types: &mut [DataType]) -> Result<DataType> {
    for argument in types {
        *argument = coerce_argument(argument)?;
    }
    Ok(DataType::Utf8View)
}

fn abbreviate_number(number: i64) -> String {
    let (mut scaled, mut unit) = (number as f64, "");
    for larger_unit in ["K", "M", "B", "T", "Q"] {
        if scaled.abs() >= 1000.0 {
            (scaled, unit) = (scaled / 1000.0, larger_unit);
        }
    }
    let places = usize::from(scaled < 10.0) + usize::from(scaled < 100.0);
    // The next double is past an exact tie, which Rust would round to even.
    let is_tie = (scaled * f64::from(2 << places)).fract() == 0.0;
    let magnitude = if is_tie {
        scaled.abs().next_up()
    } else {
        scaled.abs()
    };
    let text = format!("{:.places$}", magnitude.copysign(scaled));
    let digits = if places > 0 {
        text.trim_end_matches('0').trim_end_matches('.')
    } else {
        &text
    };
    format!("{digits}{unit}")
}

fn parse_data_size(text: &str) -> Option<i128> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.')?);
    let power = ["B", "kB", "MB", "GB", "TB", "PB", "EB", "ZB", "YB"]
        .iter()
        .position(|known| *known == unit)?;
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: i128 = [whole, fraction].concat().parse().ok()?;
    let product = i256::from_i128(digits).checked_mul(i256::from_i128(1 << (10 * power)))?;
    let byte_count =
        product.checked_div(i256::from_i128(10).checked_pow(fraction.len().try_into().ok()?)?)?;
    byte_count
        .to_i128()
        .filter(|count| *count < 10_i128.pow(38))
}
