//! Turns the functions that have a syntax of their own into plain calls.

use datafusion_common::{Result, plan_err};
use sqlparser::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, LambdaFunction,
    LambdaFunctionParameter, LambdaSyntax, OneOrManyWithParens,
};

use crate::syntax::calls::{create_call, get_function_name, take_expr};

pub(super) fn rewrite_special_form(expr: &mut Expr) -> Result<()> {
    let name = get_function_name(expr);
    *expr = match (take_expr(expr), name.as_deref()) {
        (Expr::Function(call), Some("reduce_agg")) => rewrite_reduce_agg(call)?,
        // The dialect's `CAST` decides how each element becomes text.
        (Expr::Function(mut call), Some("array_join")) => {
            if let Some(array) = list_arguments(&mut call).into_iter().next() {
                *array = cast_to_text_array(take_expr(array));
            }
            Expr::Function(call)
        }
        (other, _) => other,
    };
    Ok(())
}

fn list_arguments(call: &mut Function) -> Vec<&mut Expr> {
    let FunctionArguments::List(list) = &mut call.args else {
        return Vec::new();
    };
    let arguments = list.args.iter_mut().filter_map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(expr),
        _ => None,
    });
    arguments.collect()
}

/// An aggregate function cannot take a lambda, so this reduces the array of a group's values. With one
/// state for each group, the lambda that merges states is not needed.
fn rewrite_reduce_agg(mut call: Function) -> Result<Expr> {
    let (value, initial_state, combine) = match &list_arguments(&mut call)[..] {
        [
            value,
            initial_state,
            combine @ Expr::Lambda(_),
            Expr::Lambda(_),
        ] => (
            (**value).clone(),
            (**initial_state).clone(),
            (**combine).clone(),
        ),
        _ => return plan_err!("reduce_agg takes a value, an initial state and two lambdas"),
    };
    if let FunctionArguments::List(list) = &mut call.args {
        list.args.truncate(1);
    }
    let has_value = Expr::IsNotNull(Box::new(value));
    call.filter = Some(Box::new(match call.filter {
        Some(filter) => Expr::BinaryOp {
            left: filter,
            op: sqlparser::ast::BinaryOperator::And,
            right: Box::new(has_value),
        },
        None => has_value,
    }));
    call.name = Ident::new("array_agg").into();
    let state = Ident::new("state");
    let identity = Expr::Lambda(LambdaFunction {
        body: Box::new(Expr::Identifier(state.clone())),
        params: OneOrManyWithParens::One(LambdaFunctionParameter {
            name: state,
            data_type: None,
        }),
        syntax: LambdaSyntax::Arrow,
    });
    Ok(create_call(
        "reduce",
        [Expr::Function(call), initial_state, combine, identity],
    ))
}

fn cast_to_text_array(array: Expr) -> Expr {
    use sqlparser::ast::{ArrayElemTypeDef, CastKind, DataType};
    let element = ArrayElemTypeDef::AngleBracket(Box::new(DataType::Varchar(None)));
    Expr::Cast {
        kind: CastKind::Cast,
        expr: Box::new(array),
        data_type: DataType::Array(element),
        array: false,
        format: None,
    }
}
