//! The numeric conversions. Java rounds the shortest decimal form of a double, with ties away from zero.

use super::{Specifier, Value};

/// A number that is not negative, as `0.digits` times 10 to the power of `exponent`.
struct DecimalDigits {
    /// ASCII digits without leading zeros.
    digits: Vec<u8>,
    exponent: i64,
}

impl DecimalDigits {
    /// Takes the digits of an integer, and its power of 10.
    fn new(integer: &str, power: i64) -> Self {
        let digits = integer.trim_start_matches('0').as_bytes().to_vec();
        let exponent = if digits.is_empty() {
            1
        } else {
            digits.len() as i64 + power
        };
        Self { digits, exponent }
    }

    fn from_double(number: f64) -> Option<Self> {
        let text = format!("{:e}", number.abs());
        let (mantissa, power) = text.split_once('e')?;
        let integer = mantissa.replace('.', "");
        Some(Self::new(
            &integer,
            power.parse::<i64>().ok()? + 1 - integer.len() as i64,
        ))
    }

    fn get_digit(&self, index: i64) -> char {
        let digit = usize::try_from(index)
            .ok()
            .and_then(|index| self.digits.get(index));
        digit.map_or('0', |digit| char::from(*digit))
    }

    fn round_to_digits(&mut self, count: i64) {
        let rounds_up = self.get_digit(count) >= '5';
        self.digits.truncate(count.max(0) as usize);
        if rounds_up {
            while self.digits.pop_if(|digit| *digit == b'9').is_some() {}
            match self.digits.last_mut() {
                Some(digit) => *digit += 1,
                None => *self = Self::new("1", self.exponent),
            }
        }
    }

    /// Formats the digits with a decimal point before the one at index `point`.
    fn format_plain(&self, point: i64, places: i64, flags: &str) -> String {
        let mut text = String::new();
        for index in (point - 1).min(0)..point {
            text.push(self.get_digit(index));
            if flags.contains(',') && index + 1 < point && (point - index) % 3 == 1 {
                text.push(',');
            }
        }
        if places > 0 || flags.contains('#') {
            text.push('.');
        }
        text.extend((point..point + places).map(|index| self.get_digit(index)));
        text
    }

    fn format_fixed(mut self, places: i64, flags: &str) -> String {
        self.round_to_digits(self.exponent + places);
        self.format_plain(self.exponent, places, flags)
    }

    fn format_scientific(mut self, places: i64, flags: &str) -> String {
        self.round_to_digits(places + 1);
        format!(
            "{}e{:+03}",
            self.format_plain(1, places, flags),
            self.exponent - 1
        )
    }
}

impl Specifier {
    pub(super) fn format_number(&self, value: Value) -> Option<String> {
        let is_fractional = matches!(self.conversion, 'e' | 'f' | 'g');
        let (is_negative, digits) = match (self.conversion, value) {
            ('x', Value::Integer(number)) => {
                return Some(self.pad_with_zeros(
                    self.get_radix_prefix("0x"),
                    &format!("{number:x}"),
                    "",
                ));
            }
            ('o', Value::Integer(number)) => {
                return Some(self.pad_with_zeros(
                    self.get_radix_prefix("0"),
                    &format!("{number:o}"),
                    "",
                ));
            }
            ('d', Value::Integer(number)) => (
                number < 0,
                Some(DecimalDigits::new(&number.unsigned_abs().to_string(), 0)),
            ),
            _ if !is_fractional => return None,
            (_, Value::Real(number)) => return self.format_number(Value::Double(number.into())),
            (_, Value::Double(number)) if number.is_nan() => return Some("NaN".into()),
            (_, Value::Double(number)) => (
                number.is_sign_negative(),
                DecimalDigits::from_double(number),
            ),
            (_, Value::Decimal(number, scale)) => (
                number < 0,
                Some(DecimalDigits::new(
                    &number.unsigned_abs().to_string(),
                    -i64::from(scale),
                )),
            ),
            _ => return None,
        };
        let (prefix, suffix) = match is_negative {
            true if self.flags.contains('(') => ("(", ")"),
            true => ("-", ""),
            false => (
                self.flags.matches(['+', ' ']).next().unwrap_or_default(),
                "",
            ),
        };
        let Some(mut digits) = digits else {
            return Some(format!("{prefix}Infinity{suffix}"));
        };
        let precision = self.precision.unwrap_or(6) as i64;
        let magnitude = match self.conversion {
            'd' => digits.format_fixed(0, &self.flags),
            'f' => digits.format_fixed(precision, &self.flags),
            'e' => digits.format_scientific(precision, &self.flags),
            _ => {
                let precision = precision.max(1);
                digits.round_to_digits(precision);
                match digits.exponent {
                    exponent if (-3..=precision).contains(&exponent) => {
                        digits.format_fixed(precision - exponent, &self.flags)
                    }
                    _ => digits.format_scientific(precision - 1, ""),
                }
            }
        };
        Some(self.pad_with_zeros(prefix, &magnitude, suffix))
    }

    fn get_radix_prefix(&self, prefix: &'static str) -> &'static str {
        if self.flags.contains('#') { prefix } else { "" }
    }

    fn pad_with_zeros(&self, prefix: &str, magnitude: &str, suffix: &str) -> String {
        let width = if self.flags.contains('0') {
            self.width
        } else {
            0
        };
        let zeros = "0".repeat(width.saturating_sub(prefix.len() + magnitude.len() + suffix.len()));
        [prefix, &zeros, magnitude, suffix].concat()
    }
}
