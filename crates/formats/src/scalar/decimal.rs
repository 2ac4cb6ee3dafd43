//! Decimals as binary formats store them.

use super::POWERS_OF_TEN;
use crate::loss::Losses;

/// Decodes big-endian two's complement `bytes`, or returns `None` if they overflow `i128`.
pub(crate) fn from_big_endian(bytes: &[u8]) -> Option<i128> {
    let sign = i128::from(*bytes.first()? as i8 >> 7);
    bytes.iter().try_fold(sign, |high, &low| {
        (high << 8 >> 8 == high).then_some(high << 8 | i128::from(low))
    })
}

/// Whether the unscaled value `digits` has at most `precision` decimal digits.
#[inline]
pub(crate) fn fits_precision(digits: i128, precision: u8) -> bool {
    let limit = POWERS_OF_TEN.get(usize::from(precision));
    limit.is_some_and(|&limit| digits.unsigned_abs() < limit as u128)
}

/// Moves `digits` from one scale to another, rounding half away from zero.
#[inline(always)]
pub(crate) fn rescale(digits: i128, from: i64, to: i64) -> Option<i128> {
    let exponent = to.checked_sub(from)?;
    let power = *POWERS_OF_TEN.get(usize::try_from(exponent.unsigned_abs()).ok()?)?;
    match (exponent, i64::try_from(digits)) {
        (0..=18, Ok(narrow)) => Some(i128::from(narrow) * i128::from(power as i64)),
        (0.., _) => digits.checked_mul(power),
        _ => Some(digits.checked_add(digits.signum() * (power / 2))? / power),
    }
}

/// Converts `digits` at `stored_scale` to a decimal type. If that rounds or overflows, it counts a
/// loss at `index`.
#[inline]
pub(crate) fn convert_digits(
    (digits, stored_scale): (i128, i64),
    (precision, scale): (u8, u8),
    index: usize,
    losses: &mut Losses,
) -> Option<i128> {
    let scale = i64::from(scale);
    let converted =
        rescale(digits, stored_scale, scale).filter(|&it| fits_precision(it, precision));
    let is_exact = |converted| {
        stored_scale <= scale || rescale(converted, scale, stored_scale) == Some(digits)
    };
    if !converted.is_some_and(is_exact) {
        losses.add(index, || format!("{digits}E{}", -i128::from(stored_scale)));
    }
    converted
}

/// The fewest bytes of two's complement that hold every decimal of `precision` digits.
pub(crate) fn get_byte_width(precision: u8) -> u32 {
    ((10_u128.pow(precision.into()) - 1).ilog2() + 2).div_ceil(8)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extra_digits_round_half_away_from_zero() {
        assert_eq!(rescale(125, 2, 1), Some(13));
        assert_eq!(rescale(-125, 2, 1), Some(-13));
        assert_eq!(rescale(-124, 2, 1), Some(-12));
    }

    #[test]
    fn sign_extension_may_exceed_16_bytes() {
        assert_eq!(from_big_endian(&[0xff; 20]), Some(-1));
        assert_eq!(from_big_endian(&[0, 0x80]), Some(128));
        assert_eq!(from_big_endian(&[1; 17]), None);
    }
}
