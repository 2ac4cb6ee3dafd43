//! Hive's decimal types, and rounding by decimal digits.

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType};

pub(super) const MAX_PRECISION: i32 = DECIMAL128_MAX_PRECISION as i32;

/// The digits of a decimal type before and after the decimal point.
#[derive(Clone, Copy, Debug)]
pub(super) struct Digits {
    pub(super) integer: i32,
    pub(super) scale: i32,
}

impl Digits {
    /// Returns `None` unless `data_type` is an integer or a decimal.
    pub(super) fn from_type(data_type: &DataType) -> Option<Self> {
        let (precision, scale) = match *data_type {
            DataType::Int8 | DataType::UInt8 => (3, 0),
            DataType::Int16 | DataType::UInt16 => (5, 0),
            DataType::Int32 | DataType::UInt32 => (10, 0),
            DataType::Int64 | DataType::UInt64 => (19, 0),
            DataType::Decimal128(precision, scale) => (precision.into(), scale.into()),
            _ => return None,
        };
        Some(Self {
            integer: precision - scale,
            scale,
        })
    }

    pub(super) fn get_precision(self) -> i32 {
        self.integer + self.scale
    }

    /// Returns the smallest size that holds both.
    pub(super) fn merge(self, other: Self) -> Self {
        Self {
            integer: self.integer.max(other.integer),
            scale: self.scale.max(other.scale),
        }
    }

    /// Beyond 38 digits, the scale shrinks, but not below `min_scale`.
    pub(super) fn to_type(self, min_scale: i32) -> DataType {
        let scale = self
            .scale
            .min((MAX_PRECISION - self.integer).max(min_scale))
            .clamp(0, MAX_PRECISION);
        DataType::Decimal128(
            (self.integer + scale).clamp(1, MAX_PRECISION) as u8,
            scale as i8,
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Rounding {
    Ceiling,
    Down,
    Floor,
    HalfEven,
    HalfUp,
}

impl Rounding {
    /// Converts an unscaled value between scales. Returns `None` on overflow.
    #[inline]
    pub(super) fn rescale(
        self,
        unscaled: i128,
        source_scale: i32,
        target_scale: i32,
    ) -> Option<i128> {
        let factor = 10_i128.checked_pow(source_scale.abs_diff(target_scale));
        if target_scale >= source_scale {
            return if unscaled == 0 {
                Some(0)
            } else {
                unscaled.checked_mul(factor?)
            };
        }
        let Some(factor) = factor else {
            return Some(match self {
                Self::Ceiling => (unscaled > 0).into(),
                Self::Floor => -i128::from(unscaled < 0),
                _ => 0,
            });
        };
        let (quotient, remainder) = (unscaled / factor, unscaled % factor);
        let half = remainder.abs().cmp(&(factor - remainder.abs()));
        let rounds_away = match self {
            Self::Ceiling => remainder > 0,
            Self::Down => false,
            Self::Floor => remainder < 0,
            Self::HalfEven => half.is_gt() || half.is_eq() && quotient % 2 != 0,
            Self::HalfUp => half.is_ge(),
        };
        Some(quotient + if rounds_away { remainder.signum() } else { 0 })
    }

    /// Rounds the shortest decimal form of `number`, as `BigDecimal.valueOf` does.
    pub(super) fn round_double(self, number: f64, places: i32) -> f64 {
        if (0..=15).contains(&places) && matches!(self, Self::HalfEven | Self::HalfUp) {
            let factor = 10_f64.powi(places);
            let scaled = number * factor;
            // Far from a tie, the error of the multiplication cannot change the result.
            if scaled.abs() < 1e12 && (scaled.fract().abs() - 0.5).abs() > 1e-3 {
                return scaled.round() / factor + 0.0;
            }
        }
        let rounded = split_double(number).filter(|(_, scale)| *scale > places);
        let rounded = rounded.and_then(|(unscaled, scale)| self.rescale(unscaled, scale, places));
        rounded.map_or(number, |unscaled| to_double(unscaled, places))
    }
}

/// Returns the unscaled value and scale of the shortest decimal form. `None` unless `number` is finite.
pub(super) fn split_double(number: impl std::fmt::LowerExp) -> Option<(i128, i32)> {
    let text = format!("{number:e}");
    let (mantissa, exponent) = text.split_once('e')?;
    let fraction_length = mantissa
        .split_once('.')
        .map_or(0, |(_, digits)| digits.len());
    let scale = fraction_length as i32 - exponent.parse::<i32>().ok()?;
    Some((mantissa.replace('.', "").parse().ok()?, scale))
}

/// Returns the double that is nearest to a decimal.
#[inline]
pub(super) fn to_double(unscaled: i128, scale: i32) -> f64 {
    // The quotient of two exact doubles is correctly rounded.
    if unscaled.unsigned_abs() < 1 << f64::MANTISSA_DIGITS && (0..=18).contains(&scale) {
        return unscaled as i64 as f64 / 10_i64.pow(scale as u32) as f64;
    }
    format!("{unscaled}e{}", -i64::from(scale))
        .parse()
        .unwrap_or(f64::NAN)
}

/// Returns a filter that passes the unscaled values which fit the decimal type `data_type`.
pub(super) fn create_range_filter(data_type: &DataType) -> impl Fn(&i128) -> bool + Copy + use<> {
    let precision = Digits::from_type(data_type).map_or(MAX_PRECISION, Digits::get_precision);
    let limit = 10_u128.saturating_pow(precision as u32);
    move |unscaled| unscaled.unsigned_abs() < limit
}

pub(super) fn get_scale(data_type: &DataType) -> i32 {
    Digits::from_type(data_type).map_or(0, |digits| digits.scale)
}
