//! Compares a `char(n)` without regard to its padding.
//!
//! A scan returns such a value padded to `n` characters. The other operand is padded to match, so
//! that a comparison with a literal still prunes partitions and files.

use datafusion_common::ScalarValue;
use datafusion_expr::{Expr, lit};
use datafusion_functions::string::expr_fn::rtrim;
use datafusion_hive_functions::StandardFunction::{PadChar, SingleRow};
use datafusion_hive_model::HiveType;

use super::alignment::{Operand, Usage};
use super::lineage::{Origin, Scope, find_literal, list_branches};

pub(super) fn align_padding(operands: &mut [Operand], usage: Usage) {
    let is_text = |operand: &Operand| operand.data_type.is_string() || operand.data_type.is_null();
    if operands.len() < 2 || !operands.iter().all(is_text) {
        return;
    }
    let lengths: Vec<_> = (operands.iter())
        .map(|operand| get_char_length(operand.expr, operand.scope))
        .collect();
    let Some(&length) = lengths.iter().flatten().max() else {
        return;
    };
    let fits = |value: &ScalarValue| {
        let text = value.try_as_str().flatten().unwrap_or_default();
        text.chars().count() <= length as usize
    };
    // A result that can also be other text is not a char(n), so it has no padding.
    let is_padded = usage == Usage::Comparison
        || operands.iter().zip(&lengths).all(|(operand, length)| {
            length.is_some() || find_literal(operand.expr).is_some_and(fits)
        });
    for (operand, own_length) in operands.iter_mut().zip(lengths) {
        if is_padded && own_length != Some(length) && !is_null(operand.expr) {
            operand.replace(|text| PadChar.call([text, lit(i64::from(length))]));
        } else if !is_padded && own_length.is_some() {
            operand.replace(|text| rtrim(vec![text]));
        }
    }
}

fn is_null(expr: &Expr) -> bool {
    find_literal(expr).is_some_and(ScalarValue::is_null)
}

/// Returns `n` if `expr` is a `char(n)`.
pub(crate) fn get_char_length(expr: &Expr, scope: &Scope) -> Option<u32> {
    match get_declared_type(expr, scope)? {
        HiveType::Char(length) => Some(length),
        _ => None,
    }
}

/// Returns the type that `expr` has in a table or a cast, where that is known.
#[recursive::recursive]
pub(crate) fn get_declared_type(expr: &Expr, scope: &Scope) -> Option<HiveType> {
    if let Some([_, Expr::Literal(ScalarValue::Int64(length), _)]) = PadChar.get_arguments(expr) {
        return u32::try_from((*length)?).ok().map(HiveType::Char);
    }
    if let Some(origins) = scope.find_origins(expr) {
        return find_common_type(origins.into_iter().filter_map(|origin| match origin {
            Origin::Table(source, column) => {
                Some(scope.inspector.get_declared_type(source, column))
            }
            Origin::Expr(expr, scope) | Origin::Cell(expr, scope) => {
                (!is_null(expr)).then(|| get_declared_type(expr, &scope))
            }
        }));
    }
    match expr {
        Expr::ScalarFunction(call) if call.name() == "$varchar" => {
            let ScalarValue::Int64(length) = find_literal(call.args.get(1)?)? else {
                return None;
            };
            u32::try_from((*length)?).ok().map(HiveType::Varchar)
        }
        Expr::ScalarFunction(call) if call.name() == "get_field" => {
            let (row, names) = call.args.split_first()?;
            names
                .iter()
                .try_fold(get_declared_type(row, scope)?, get_field_type)
        }
        Expr::ScalarFunction(call)
            if ["lower", "nullif", "upper"].contains(&call.name())
                || SingleRow.get_arguments(expr).is_some() =>
        {
            get_declared_type(call.args.first()?, scope)
        }
        Expr::ScalarFunction(_) | Expr::Case(_) => {
            let mut expr = expr.clone();
            let branches = list_branches(&mut expr).into_iter();
            let branches = branches.filter(|branch| !is_null(branch));
            find_common_type(branches.map(|branch| get_declared_type(branch, scope)))
        }
        _ => None,
    }
}

fn get_field_type(row_type: HiveType, name: &Expr) -> Option<HiveType> {
    let (HiveType::Struct(fields), Some(name)) = (row_type, find_literal(name)?.try_as_str()?)
    else {
        return None;
    };
    let field = fields.into_iter().find(|(field, _)| field == name);
    field.map(|(_, field_type)| field_type)
}

fn find_common_type(mut types: impl Iterator<Item = Option<HiveType>>) -> Option<HiveType> {
    let first = types.next()??;
    types
        .all(|other| other.as_ref() == Some(&first))
        .then_some(first)
}
