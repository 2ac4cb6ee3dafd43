//! Operators and special forms. The planner turns each into a call of a function whose name starts
//! with `$`, which chooses an implementation from the types of the operands.

mod arithmetic;
mod comparison;
mod conditional;
pub(super) mod decimal;
mod nested;

use datafusion_common::{Result, exec_err, plan_err};
use datafusion_expr::{Expr, Like, ScalarUDF};

use super::TrinoType;
use super::signature::{Returns, TEXT, call_function};
use crate::definition::define;
use crate::expression::Argument;

pub(super) use conditional::create_try_function;

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    let own = vec![
        define("$like(text, pattern [, escape])", "Applies LIKE.").with_builder(build_like),
        define(
            "$like_pattern(pattern [, escape])",
            "Rewrites a LIKE pattern to have the backslash as its escape character.",
        )
        .with_trino_kernel([TEXT], Returns::Type(TrinoType::VARCHAR), |call| {
            call.write_text(|(pattern, escape): (&str, Option<&str>), text| {
                convert_like_pattern(pattern, escape, text)
            })
        }),
    ];
    let groups = [
        own,
        arithmetic::create_functions(),
        comparison::create_functions(),
        conditional::create_functions(),
        decimal::create_functions(),
        nested::create_functions(),
    ];
    groups.concat()
}

fn build_like(mut arguments: Vec<Argument>) -> Result<Expr> {
    let text = arguments.remove(0);
    let text_type = TrinoType::from_arrow(&text.data_type)?;
    if !text_type.is_text() && text_type != TrinoType::Unknown {
        return plan_err!("the left side of LIKE must be a varchar, but it is of type {text_type}");
    }
    let pattern = call_function(
        "$like_pattern",
        arguments
            .into_iter()
            .map(|argument| argument.expr)
            .collect(),
    )?;
    Ok(Expr::Like(Like::new(
        false,
        Box::new(text.expr),
        Box::new(pattern),
        None,
        false,
    )))
}

/// Trino has no escape character by default, while Arrow always has the backslash.
fn convert_like_pattern(pattern: &str, escape: Option<&str>, text: &mut String) -> Result<()> {
    let Ok(escape) = escape.map(str::parse::<char>).transpose() else {
        return exec_err!("the ESCAPE string must be a single character");
    };
    let mut characters = pattern.chars();
    while let Some(mut character) = characters.next() {
        let is_escaped = Some(character) == escape;
        if is_escaped {
            character = match characters.next() {
                Some(next) if next == character || matches!(next, '%' | '_') => next,
                _ => {
                    return exec_err!(
                        "the escape character in '{pattern}' must be followed by '%', '_' or itself"
                    );
                }
            };
        }
        if character == '\\' || is_escaped && matches!(character, '%' | '_') {
            text.push('\\');
        }
        text.push(character);
    }
    Ok(())
}
