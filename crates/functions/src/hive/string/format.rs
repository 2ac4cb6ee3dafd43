//! `printf`, and `format_number`, which follows `java.text.DecimalFormat` in the US locale.

use arrow::array::ArrayRef;
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::{Decimal128Type, DecimalType};
use datafusion_common::{Result, exec_err, plan_err};
use datafusion_expr::ScalarUDF;

use crate::call::{Arguments, Call};
use crate::common::printf::{self, coerce_argument};
use crate::definition::define;
use crate::hive::cast::UNCONVERTED;
use crate::hive::decimal::{Rounding, get_scale};
use crate::kernel::Parameter::Any;
use crate::pattern_cache::PatternCache;

/// The most fractional digits that `DecimalFormat` writes for a double.
const MAX_PLACES: i64 = 340;

static FORMATS: PatternCache<NumberFormat> = PatternCache::new(NumberFormat::parse);

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    let resolve = |types: &mut [DataType]| match types[0].is_numeric() || types[0].is_null() {
        true => Ok(Utf8View),
        false => plan_err!(
            "format_number takes a number, but the argument has type {}",
            types[0]
        ),
    };
    vec![
        define(
            "printf(template [, value, ...])",
            "Formats values as Java's `Formatter` does.",
        )
        .with_converted_rows([Utf8View, UNCONVERTED], Utf8View, format_values),
        define(
            "format_number(number, places_or_pattern)",
            "Formats a number as `#,##0.00`, or with a pattern of Java's `DecimalFormat`.",
        )
        .with_generic_rows(&[Any], resolve, |call| {
            let scale = get_scale(call.get_type(0));
            match call.get_type(0) {
                Decimal128(..) => format_numbers(call, UNCONVERTED, |unscaled, format| {
                    format.round_decimal(unscaled, scale)
                }),
                integer if integer.is_integer() => {
                    format_numbers(call, Int64, |number: i64, format| {
                        format.round_decimal(number.into(), 0)
                    })
                }
                _ => format_numbers(call, Float64, |number, format| format.round_double(number)),
            }
        }),
    ]
}

/// Hive gives the formatter a decimal as a double.
fn format_values(call: &Call) -> Result<ArrayRef> {
    let to_target = |argument: &ArrayRef| match argument.data_type() {
        Decimal128(..) => Ok(Float64),
        Timestamp(..) => Ok(Utf8View),
        other => coerce_argument(other),
    };
    let call = call.convert_arguments(
        &call
            .arguments
            .iter()
            .map(to_target)
            .collect::<Result<Vec<_>>>()?,
    )?;
    printf::format_values(&call)
}

fn format_numbers<N: for<'a> Arguments<'a>>(
    call: &Call,
    number_type: DataType,
    round: impl Fn(N, &NumberFormat) -> String,
) -> Result<ArrayRef> {
    if call.get_type(1).is_string() {
        let mut formats = FORMATS.acquire_patterns();
        return call
            .convert_arguments(&[number_type, Utf8View])?
            .write_text(|(number, pattern), output| {
                let format = formats.compile(pattern)?;
                format.write(&round(number, format), output);
                Ok(())
            });
    }
    call.convert_arguments(&[number_type, Int64])?.write_text(
        |(number, places): (N, i64), output| {
            if !(0..=MAX_PLACES).contains(&places) {
                return exec_err!(
                    "the number of places must be between 0 and {MAX_PLACES}, but is {places}"
                );
            }
            let places = places as usize;
            let format = NumberFormat {
                min_integer_digits: 1,
                min_places: places,
                max_places: places,
                group_size: 3,
                ..NumberFormat::default()
            };
            format.write(&round(number, &format), output);
            Ok(())
        },
    )
}

#[derive(Default)]
struct NumberFormat {
    prefix: String,
    suffix: String,
    min_integer_digits: usize,
    min_places: usize,
    max_places: usize,
    /// 0 for no grouping.
    group_size: usize,
    is_percent: bool,
}

impl NumberFormat {
    fn parse(pattern: &str) -> Result<Self> {
        let is_numeric = |character| matches!(character, '#' | '0' | ',' | '.');
        let (prefix, rest) = pattern.split_at(pattern.find(is_numeric).unwrap_or(pattern.len()));
        let (number, suffix) = rest.split_at(
            rest.find(|character| !is_numeric(character))
                .unwrap_or(rest.len()),
        );
        let (integer, fraction) = number.split_once('.').unwrap_or((number, ""));
        let is_plain = !number.is_empty()
            && !suffix.starts_with('E')
            && !suffix.contains(is_numeric)
            && !fraction.contains([',', '.']);
        if !is_plain || pattern.contains([';', '\'', '\u{a4}', '\u{2030}']) {
            return exec_err!("the number format '{pattern:.200}' is not supported");
        }
        // Without any zero, Java reads `#.##` as `0.##`, and `.##` as `.0#`.
        let implies_zero = !number.contains('0') && number.contains('.');
        Ok(Self {
            prefix: prefix.into(),
            suffix: suffix.into(),
            min_integer_digits: integer.matches('0').count()
                + usize::from(implies_zero && !integer.is_empty()),
            min_places: fraction.matches('0').count()
                + usize::from(implies_zero && integer.is_empty()),
            max_places: fraction.len().min(MAX_PLACES as usize),
            group_size: integer.rsplit_once(',').map_or(0, |(_, group)| group.len()),
            is_percent: pattern.contains('%'),
        })
    }

    /// Returns plain digits with at most `max_places` after the decimal point.
    fn round_decimal(&self, unscaled: i128, scale: i32) -> String {
        let scale = scale - if self.is_percent { 2 } else { 0 };
        let places = scale.min(self.max_places as i32);
        let magnitude = Rounding::HalfEven
            .rescale(unscaled.abs(), scale, places)
            .unwrap_or_default();
        let sign = if unscaled < 0 { "-" } else { "" };
        format!(
            "{sign}{}",
            Decimal128Type::format_decimal(magnitude, 38, places as i8)
        )
    }

    /// Java rounds the exact binary value, and writes no more digits than identify it.
    fn round_double(&self, number: f64) -> String {
        let number = if self.is_percent {
            number * 100.0
        } else {
            number
        };
        let shortest = number.to_string();
        match shortest.split_once('.') {
            Some((_, fraction)) if fraction.len() > self.max_places => {
                format!("{number:.0$}", self.max_places)
            }
            _ => shortest,
        }
    }

    fn write(&self, digits: &str, output: &mut String) {
        if digits == "NaN" {
            return output.push_str(digits);
        }
        let unsigned = digits.trim_start_matches('-');
        output.extend([&digits[..digits.len() - unsigned.len()], &self.prefix]);
        let (integer, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let fraction = format!("{:0<1$}", fraction.trim_end_matches('0'), self.min_places);
        let width = self
            .min_integer_digits
            .max(fraction.is_empty().into())
            .min(MAX_PLACES as usize);
        let integer = format!("{:0>width$}", integer.trim_start_matches('0'));
        if unsigned == "inf" {
            output.push('\u{221e}');
        } else {
            for (index, digit) in integer.char_indices() {
                let starts_group =
                    index > 0 && (integer.len() - index).checked_rem(self.group_size) == Some(0);
                output.extend(starts_group.then_some(',').into_iter().chain([digit]));
            }
            output.extend([if fraction.is_empty() { "" } else { "." }, &fraction]);
        }
        output.push_str(&self.suffix);
    }
}
