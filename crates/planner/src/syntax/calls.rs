//! Builds and matches function calls in a syntax tree.

pub(crate) use datafusion_hive_sql::create_call;
use sqlparser::ast::{Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Value};

/// Returns the name of the function that `expr` calls, in lower case.
pub(crate) fn get_function_name(expr: &Expr) -> Option<String> {
    match expr {
        Expr::Function(function) => Some(function.name.to_string().to_lowercase()),
        _ => None,
    }
}

/// Returns the arguments of a call that has only positional arguments and no other clause.
pub(crate) fn get_plain_arguments(expr: &Expr) -> Option<Vec<&Expr>> {
    let Expr::Function(Function {
        name: _,
        uses_odbc_syntax: _,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(list),
        filter: None,
        null_treatment: None,
        over: None,
        within_group,
    }) = expr
    else {
        return None;
    };
    if !within_group.is_empty() || !list.clauses.is_empty() || list.duplicate_treatment.is_some() {
        return None;
    }
    let arguments = list.args.iter().map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(expr),
        _ => None,
    });
    arguments.collect()
}

/// Moves the expression out of `expr`, and leaves NULL there.
pub(crate) fn take_expr(expr: &mut Expr) -> Expr {
    std::mem::replace(expr, Expr::value(Value::Null))
}
