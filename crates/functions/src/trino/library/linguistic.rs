//! Functions of code points, words and the similarity of strings.

use std::borrow::Cow;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType::{Binary, Boolean, Int32, Int64, Utf8View};
use datafusion_common::{Result, exec_datafusion_err, exec_err};
use datafusion_expr::ScalarUDF;
use icu_normalizer::{ComposingNormalizer, DecomposingNormalizer};
use itertools::Itertools;
use rust_stemmers::{Algorithm, Stemmer};

use crate::call::Call;
use crate::common::text::{compute_soundex, count_characters};
use crate::definition::define;
use crate::kernel::Parameter::{Integer, OneOf, Varbinary, Varchar};

/// The largest product of two lengths for `levenshtein_distance`.
const MAX_DISTANCE_CELLS: usize = 1_000_000;

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    vec![
        define("chr(code_point)", "Returns the character with a Unicode code point.").with_rows(&[Integer], Utf8View, |call| {
            call.write_text(|code_point, output| to_character(code_point).map(|c| output.push(c)))
        }),
        define("codepoint(character)", "Returns the Unicode code point of a one-character string.").with_rows(&[Varchar], Int32, |call| {
            call.map_rows(|text: &str| match text.chars().exactly_one() {
                Ok(character) => Ok(character as i32),
                Err(_) => exec_err!("'{text:.200}' is not a single character"),
            })
        }),
        define("from_utf8(bytes [, replacement])", "Decodes UTF-8. An invalid sequence becomes the replacement character or code point, by default U+FFFD.")
            .with_rows(&[Varbinary, OneOf(&[Varchar, Integer])], Utf8View, decode_utf8),
        define("to_utf8(text)", "Encodes text as UTF-8.").with_rows(&[Varchar], Binary, |call| {
            call.write_bytes(|text: &str, output| {
                output.extend(text.as_bytes());
                Ok(())
            })
        }),
        define("hamming_distance(left, right)", "Returns the number of positions at which two strings of equal length differ.")
            .with_rows(&[Varchar], Int64, |call| {
                call.map_rows(|(left, right): (&str, &str)| match strsim::hamming(left, right) {
                    Ok(distance) => Ok(distance as i64),
                    Err(_) => exec_err!("'{left:.200}' and '{right:.200}' differ in length"),
                })
            }),
        define("levenshtein_distance(left, right)", "Returns the number of single-character edits between two strings.")
            .with_rows(&[Varchar], Int64, |call| call.map_rows(compute_edit_distance)),
        define("luhn_check(digits)", "Returns whether a string of digits has a valid Luhn checksum.")
            .with_rows(&[Varchar], Boolean, |call| call.map_rows(check_luhn)),
        define("normalize(text [, form])", "Converts text to the normalization form NFC, which is the default, NFD, NFKC or NFKD.")
            .with_rows(&[Varchar], Utf8View, |call| call.map_rows(normalize)),
        define("soundex(text)", "Returns the American Soundex code.").with_rows(&[Varchar], Utf8View, |call| {
            call.map_rows(|text: &str| {
                compute_soundex(text).ok_or_else(|| exec_datafusion_err!("'{text:.200}' has a letter that is not ASCII"))
            })
        }),
        define("word_stem(word [, language])", "Returns the Snowball stem of a word, by default in English.")
            .with_rows(&[Varchar], Utf8View, |call| call.map_rows(stem_word)),
    ]
}

fn to_character(code_point: i64) -> Result<char> {
    let character = u32::try_from(code_point).ok().and_then(char::from_u32);
    character.ok_or_else(|| exec_datafusion_err!("{code_point} is not a Unicode code point"))
}

fn decode_utf8(call: &Call) -> Result<ArrayRef> {
    if *call.get_type(1) == Int64 {
        return call.write_text(|(bytes, code_point), output| {
            to_character(code_point)
                .map(|replacement| append_lossy(bytes, Some(replacement), output))
        });
    }
    call.write_text(|(bytes, replacement): (&[u8], Option<&str>), output| {
        let replacement = replacement.unwrap_or("\u{fffd}");
        match replacement.chars().at_most_one() {
            Ok(replacement) => append_lossy(bytes, replacement, output),
            Err(_) => {
                return exec_err!(
                    "the replacement '{replacement:.200}' has more than one character"
                );
            }
        }
        Ok(())
    })
}

/// Unlike `String::from_utf8_lossy`, replaces an overlong sequence or a surrogate as a whole.
fn append_lossy(mut bytes: &[u8], replacement: Option<char>, output: &mut String) {
    while let Some(chunk) = bytes.utf8_chunks().next() {
        output.push_str(chunk.valid());
        let Some((first, rest)) = bytes[chunk.valid().len()..].split_first() else {
            break;
        };
        let expected_count = if *first < 0xfe {
            first.leading_ones() as usize - 1
        } else {
            0
        };
        let continuation = rest
            .iter()
            .take(expected_count)
            .take_while(|byte| byte.leading_ones() == 1);
        bytes = &rest[continuation.count()..];
        output.extend(replacement);
    }
}

fn compute_edit_distance((left, right): (&str, &str)) -> Result<i64> {
    let (shorter, longer) = (count_characters(left), count_characters(right));
    let (shorter, longer) = (shorter.min(longer), shorter.max(longer));
    if longer.saturating_mul(shorter.saturating_sub(1)) > MAX_DISTANCE_CELLS {
        return exec_err!(
            "the product of the lengths {shorter} and {longer} exceeds {MAX_DISTANCE_CELLS}"
        );
    }
    Ok(strsim::levenshtein(left, right) as i64)
}

fn check_luhn(digits: &str) -> Result<bool> {
    let mut sum = 0;
    for (index, character) in digits.chars().rev().enumerate() {
        let Some(digit) = character.to_digit(10) else {
            return exec_err!("'{character}' is not a digit");
        };
        let product = digit << (index % 2);
        sum = (sum + product / 10 + product) % 10;
    }
    Ok(!digits.is_empty() && sum == 0)
}

fn normalize<'a>((text, form): (&'a str, Option<&str>)) -> Result<Cow<'a, str>> {
    Ok(match form.unwrap_or("NFC") {
        "NFC" => ComposingNormalizer::new_nfc().normalize(text),
        "NFKC" => ComposingNormalizer::new_nfkc().normalize(text),
        "NFD" => DecomposingNormalizer::new_nfd().normalize(text),
        "NFKD" => DecomposingNormalizer::new_nfkd().normalize(text),
        other => return exec_err!("the form must be NFC, NFD, NFKC or NFKD, but is '{other}'"),
    })
}

fn stem_word<'a>((word, language): (&'a str, Option<&str>)) -> Result<Cow<'a, str>> {
    let algorithm = match language.unwrap_or("en") {
        "da" => Algorithm::Danish,
        "de" => Algorithm::German,
        "en" => Algorithm::English,
        "es" => Algorithm::Spanish,
        "fi" => Algorithm::Finnish,
        "fr" => Algorithm::French,
        "hu" => Algorithm::Hungarian,
        "it" => Algorithm::Italian,
        "nl" => Algorithm::Dutch,
        "no" => Algorithm::Norwegian,
        "pt" => Algorithm::Portuguese,
        "ro" => Algorithm::Romanian,
        "ru" => Algorithm::Russian,
        "sv" => Algorithm::Swedish,
        "tr" => Algorithm::Turkish,
        other => return exec_err!("the language '{other}' is not supported"),
    };
    Ok(Stemmer::create(algorithm).stem(word))
}
