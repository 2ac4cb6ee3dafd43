//! Functions that hide the characters of a value.

use std::ops::Range;

use arrow::array::{ArrayRef, new_null_array};
use arrow::datatypes::DataType::{self, *};
use chrono::{Datelike, NaiveDate};
use datafusion_common::{Result, ScalarValue};
use datafusion_expr::ScalarUDF;
use sha2::{Digest, Sha256};

use crate::call::Call;
use crate::definition::define;
use crate::hive::cast::{UNCONVERTED, wrap_integer};
use crate::kernel::Parameter::Any;

/// Gives the masked positions from the length of a value and the count argument.
type SelectRange = fn(usize, usize) -> Range<usize>;

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    let create = |syntax, description, select: Option<SelectRange>| {
        let resolve = |types: &mut [DataType]| {
            Ok(if types[0].is_signed_integer() || types[0] == Date32 {
                types[0].clone()
            } else {
                Utf8View
            })
        };
        define(syntax, description)
            .with_generic_rows(&[Any], resolve, move |call| mask_values(call, select))
    };
    vec![
        create(
            "mask(value [, upper [, lower [, digit [, other [, number [, day [, month [, year]]]]]]]])",
            "Replaces letters with `X` or `x` and digits with `n`, or with the given characters.",
            None,
        ),
        create(
            "mask_first_n(value [, count, ...])",
            "Masks the first count characters, 4 by default.",
            Some(|length, count| 0..count.min(length)),
        ),
        create(
            "mask_last_n(value [, count, ...])",
            "Masks the last count characters, 4 by default.",
            Some(|length, count| length.saturating_sub(count)..length),
        ),
        create(
            "mask_show_first_n(value [, count, ...])",
            "Masks all but the first count characters, 4 by default.",
            Some(|length, count| count.min(length)..length),
        ),
        create(
            "mask_show_last_n(value [, count, ...])",
            "Masks all but the last count characters, 4 by default.",
            Some(|length, count| 0..length.saturating_sub(count)),
        ),
        define(
            "mask_hash(text)",
            "Returns the SHA-256 digest of a string, and NULL for other types.",
        )
        .with_converted_rows([UNCONVERTED], Utf8View, |call| {
            if !call.get_type(0).is_string() {
                return Ok(new_null_array(&Utf8View, call.row_count));
            }
            call.convert_arguments(&[Utf8View])?
                .map_rows(|text: &str| Ok(data_encoding::HEXLOWER.encode(&Sha256::digest(text))))
        }),
    ]
}

/// The arguments after the value. As in Hive, one that is not a constant has its default.
struct Options(Vec<ScalarValue>);

impl Options {
    fn get_integer(&self, index: usize) -> Option<i32> {
        self.0.get(index)?.cast_to(&Int32).ok()?.try_into().ok()
    }

    /// Returns `None` for -1, which leaves the character as it is.
    fn get_character(&self, index: usize, default: Option<char>) -> Option<char> {
        match self.0.get(index).and_then(ScalarValue::try_as_str) {
            Some(text) => text.and_then(|text| text.chars().next()).or(default),
            None => self
                .get_integer(index)
                .map_or(default, |code| char::from_u32(code.cast_unsigned())),
        }
    }
}

fn mask_values(call: &Call, select: Option<SelectRange>) -> Result<ArrayRef> {
    let read_constant = |argument: &ArrayRef| match argument.len() {
        1 => ScalarValue::try_from_array(argument, 0),
        _ => Ok(ScalarValue::Null),
    };
    let options = Options(
        call.arguments[1..]
            .iter()
            .map(read_constant)
            .collect::<Result<_>>()?,
    );
    let (first, count) = (
        usize::from(select.is_some()),
        options.get_integer(0).unwrap_or(4).max(0) as usize,
    );
    let get_range = |length| select.map_or(0..length, |select| select(length, count));
    match call.get_type(0) {
        text if text.is_string() => {
            let defaults = [Some('X'), Some('x'), Some('n'), None];
            let [upper, lower, digit, other] =
                std::array::from_fn(|index| options.get_character(first + index, defaults[index]));
            call.convert_arguments(&[Utf8View, UNCONVERTED])?
                .write_text(|text: &str, output| {
                    let range = get_range(text.chars().count());
                    output.extend(text.chars().enumerate().map(|(index, character)| {
                        let replacement = match character {
                            _ if !range.contains(&index) => None,
                            _ if character.is_uppercase() => upper,
                            _ if character.is_lowercase() => lower,
                            _ if character.is_numeric() => digit,
                            _ => other,
                        };
                        replacement.unwrap_or(character)
                    }));
                    Ok(())
                })
        }
        integer if integer.is_signed_integer() => {
            let masked_digit = options
                .get_integer(first + 4)
                .filter(|digit| (0..=9).contains(digit))
                .unwrap_or(1);
            call.map_rows(|number: i64| {
                let digits = number.unsigned_abs().to_string();
                let range = get_range(digits.len());
                let masked = digits
                    .bytes()
                    .enumerate()
                    .fold(0_i64, |masked, (index, digit)| {
                        let digit = if range.contains(&index) {
                            masked_digit
                        } else {
                            (digit - b'0').into()
                        };
                        masked.wrapping_mul(10).wrapping_add(digit.into())
                    });
                Ok(wrap_integer(
                    if number < 0 {
                        masked.wrapping_neg()
                    } else {
                        masked
                    },
                    integer,
                ))
            })
        }
        Date32 => {
            let get_field = |index, default| {
                Some(options.get_integer(first + index).unwrap_or(default))
                    .filter(|value| *value != -1)
            };
            let (day, month, year) = (get_field(5, 1), get_field(6, 0), get_field(7, 0));
            call.map_rows(|days: i32| {
                let masked = NaiveDate::from_epoch_days(days).and_then(|date| {
                    let month = month.map_or(date.month(), |month| {
                        if (0..12).contains(&month) {
                            month as u32 + 1
                        } else {
                            1
                        }
                    });
                    let day = day.map_or(date.day(), |day| {
                        if (1..=31).contains(&day) {
                            day as u32
                        } else {
                            1
                        }
                    });
                    NaiveDate::from_ymd_opt(year.unwrap_or(date.year()), month, day)
                });
                Ok(masked.map(|date| date.to_epoch_days()))
            })
        }
        _ => Ok(new_null_array(&call.return_type, call.row_count)),
    }
}
