//! Scalar functions that stand for an expression over other functions.
//!
//! The planner replaces each call with [`expand_call`], so none is ever executed.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion_common::tree_node::Transformed;
use datafusion_common::{DFSchema, Result, ScalarValue, internal_err};
use datafusion_expr::{
    ColumnarValue, Expr, ExprSchemable, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF,
    ScalarUDFImpl, Signature, TypeSignature, ident, lit,
};

use crate::definition::{Definition, compare_by_address, describe_function};
use crate::dispatch::dispatch_call;

/// An argument of a call, before any coercion.
#[derive(Clone)]
pub(crate) struct Argument {
    pub(crate) expr: Expr,
    pub(crate) data_type: DataType,
}

type Builder = dyn Fn(Vec<Argument>) -> Result<Expr> + Send + Sync;

struct ExpressionFunction {
    definition: Definition,
    signature: Signature,
    build: Box<Builder>,
}

compare_by_address!(ExpressionFunction);

impl Definition {
    /// Completes a function as the expression that `build` returns. It must use each argument once,
    /// or nested calls would double in size at every level.
    pub(crate) fn with_builder(
        self,
        build: impl Fn(Vec<Argument>) -> Result<Expr> + Send + Sync + 'static,
    ) -> ScalarUDF {
        let any_arguments = vec![TypeSignature::Nullary, TypeSignature::VariadicAny];
        ScalarUDF::new_from_impl(ExpressionFunction {
            signature: Signature::one_of(any_arguments, self.volatility),
            definition: self,
            build: Box::new(build),
        })
    }

    /// Checks the number of `arguments` and finds their types.
    pub(crate) fn bind_arguments(
        &self,
        arguments: Vec<Expr>,
        schema: &DFSchema,
    ) -> Result<Vec<Argument>> {
        self.check_arity(arguments.len())?;
        let to_argument = |expr: Expr| {
            let data_type = expr.get_type(schema)?;
            Ok(Argument { expr, data_type })
        };
        arguments.into_iter().map(to_argument).collect()
    }

    /// Like [`with_builder`](Self::with_builder), for `N` arguments whose types do not matter.
    pub(crate) fn with_expression<const N: usize>(
        self,
        build: impl Fn([Expr; N]) -> Expr + Send + Sync + 'static,
    ) -> ScalarUDF {
        let name = self.name;
        self.with_builder(move |arguments| {
            let exprs = arguments.into_iter().map(|argument| argument.expr);
            datafusion_common::utils::take_function_args(name, exprs).map(&build)
        })
    }
}

impl ExpressionFunction {
    fn expand(&self, arguments: Vec<Expr>, schema: &DFSchema) -> Result<Expr> {
        (self.build)(self.definition.bind_arguments(arguments, schema)?)
    }
}

/// Returns an expression for each of `fields`: its constant if it has one, or else a column of the schema.
pub(crate) fn create_placeholders(
    fields: &[FieldRef],
    constants: &[Option<&ScalarValue>],
) -> Result<(Vec<Expr>, DFSchema)> {
    let (mut columns, mut arguments) = (Vec::new(), Vec::new());
    for (index, field) in fields.iter().enumerate() {
        let name = format!("argument {}", index + 1);
        let constant = constants.get(index).copied().flatten();
        arguments.push(constant.map_or_else(|| ident(&name), |value| lit(value.clone())));
        columns.push(Field::clone(field).with_name(name));
    }
    let schema = DFSchema::from_unqualified_fields(columns.into(), HashMap::new())?;
    Ok((arguments, schema))
}

impl ScalarUDFImpl for ExpressionFunction {
    describe_function!(Signature);

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        internal_err!(
            "the type of {} comes from return_field_from_args",
            self.name()
        )
    }

    /// Builds the expression over one column or literal for each argument, and takes its type.
    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        let (arguments, schema) = create_placeholders(call.arg_fields, call.scalar_arguments)?;
        let (_, field) = self.expand(arguments, &schema)?.to_field(&schema)?;
        let field = Field::clone(&field).with_name(self.name());
        Ok(Arc::new(field.with_nullable(true)))
    }

    fn invoke_with_args(&self, _: ScalarFunctionArgs) -> Result<ColumnarValue> {
        internal_err!("the call of {} was not expanded", self.name())
    }
}

/// Replaces `expr` with its definition if it is a call of a function that is an expression.
///
/// # Errors
/// If the number or types of the arguments are wrong.
pub fn expand_call(expr: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
    let Expr::ScalarFunction(call) = expr else {
        return dispatch_call(expr, schema);
    };
    match call.func.inner().downcast_ref::<ExpressionFunction>() {
        Some(function) => function.expand(call.args, schema).map(Transformed::yes),
        None => Ok(Transformed::no(Expr::ScalarFunction(call))),
    }
}
