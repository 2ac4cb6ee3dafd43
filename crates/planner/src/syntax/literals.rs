//! Gives a literal a type that holds all its digits, where DataFusion's default would lose some.

use std::ops::RangeInclusive;

use sqlparser::ast::{self, CastKind, DataType, ExactNumberInfo, Expr, Value};

use super::calls::take_expr;

/// The most digits that survive a conversion to a double and back.
const DOUBLE_DIGITS: usize = 15;
/// The years that 64-bit nanoseconds reach. A timestamp in another has microseconds.
const NANOSECOND_YEARS: RangeInclusive<i32> = 1677..=2262;

pub(super) fn preserve_digits(expr: &mut Expr) {
    match expr {
        Expr::Value(literal) => {
            if let Value::Number(digits, _) = &literal.value
                && digits.trim_start_matches(['0', '.']).replace('.', "").len() > DOUBLE_DIGITS
            {
                convert_to_decimal(expr);
            }
        }
        Expr::TypedString(ast::TypedString {
            data_type, value, ..
        }) => {
            let Value::SingleQuotedString(text) = &value.value else {
                return;
            };
            let fraction = text.split_once('.').map_or(0, |(_, rest)| {
                rest.bytes().take_while(u8::is_ascii_digit).count()
            });
            let year = text.split('-').next().and_then(|year| year.parse().ok());
            let fits_nanoseconds = year.is_none_or(|year| NANOSECOND_YEARS.contains(&year));
            match data_type {
                DataType::Timestamp(precision @ None, _) if fraction > 6 && fits_nanoseconds => {
                    *precision = Some(9)
                }
                DataType::Decimal(ExactNumberInfo::None) => {
                    if let Some(exact) = infer_decimal_type(text.trim_start_matches(['-', '+'])) {
                        *data_type = exact;
                    }
                }
                _ => {}
            }
        }
        _ => {}
    }
}

fn create_cast(expr: Expr, data_type: DataType) -> Expr {
    Expr::Cast {
        kind: CastKind::Cast,
        expr: Box::new(expr),
        data_type,
        array: false,
        format: None,
    }
}

/// Converts a number that DataFusion would read as a double, if it fits a decimal.
fn convert_to_decimal(expr: &mut Expr) {
    if let Expr::Value(literal) = expr
        && let Value::Number(digits, _) = &literal.value
        && digits.parse::<u64>().is_err()
        && let Some(data_type) = infer_decimal_type(digits)
    {
        let text = Expr::value(Value::SingleQuotedString(digits.clone()));
        *expr = create_cast(text, data_type);
    }
}

/// A number with an exponent is a double even beside a decimal.
pub(super) fn mark_approximate(expr: &mut Expr) {
    if let Expr::Value(literal) = expr
        && matches!(&literal.value, Value::Number(digits, _) if digits.contains(['e', 'E']))
    {
        *expr = create_cast(take_expr(expr), DataType::Double(ExactNumberInfo::None));
    }
}

/// The decimal type of a number written without sign or exponent, if it fits one.
fn infer_decimal_type(digits: &str) -> Option<DataType> {
    let (integer, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let precision = (integer.trim_start_matches('0').len() + fraction.len()).max(1);
    let is_plain = integer
        .bytes()
        .chain(fraction.bytes())
        .all(|byte| byte.is_ascii_digit());
    (is_plain && precision <= 38).then_some(DataType::Decimal(ExactNumberInfo::PrecisionAndScale(
        precision as u64,
        fraction.len() as i64,
    )))
}
