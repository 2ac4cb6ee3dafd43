//! Aggregate and window functions that stand for a call of another one, chosen by their arguments.
//!
//! The planner replaces each call with [`expand_call`](crate::expand_call), so none is ever executed.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion_common::tree_node::Transformed;
use datafusion_common::{DFSchema, Result, internal_err};
use datafusion_expr::expr::WindowFunction;
use datafusion_expr::function::{AccumulatorArgs, PartitionEvaluatorArgs, WindowUDFFieldArgs};
use datafusion_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, Expr, ExprSchemable, PartitionEvaluator,
    Signature, TypeSignature, WindowFunctionDefinition, WindowUDF, WindowUDFImpl,
};

use crate::definition::{Definition, compare_by_address, describe_function};
use crate::expression::{Argument, create_placeholders};

/// The function to call and its arguments.
pub(crate) type Target<F> = Result<(Arc<F>, Vec<Expr>)>;

type Selector =
    dyn Fn(Vec<Argument>) -> Result<(WindowFunctionDefinition, Vec<Expr>)> + Send + Sync;

struct Dispatcher {
    definition: Definition,
    signature: Signature,
    select: Box<Selector>,
}

compare_by_address!(Dispatcher);

impl Definition {
    /// Completes an aggregate function as the call that `select` returns, with the same `DISTINCT`,
    /// `FILTER`, `ORDER BY` and `OVER`. Its type must not depend on which arguments are constants.
    pub(crate) fn with_aggregate_builder(
        self,
        select: impl Fn(Vec<Argument>) -> Target<AggregateUDF> + Send + Sync + 'static,
    ) -> AggregateUDF {
        AggregateUDF::new_from_impl(self.create_dispatcher(select))
    }

    /// Like [`with_aggregate_builder`](Self::with_aggregate_builder), for a window function.
    pub(crate) fn with_window_builder(
        self,
        select: impl Fn(Vec<Argument>) -> Target<WindowUDF> + Send + Sync + 'static,
    ) -> WindowUDF {
        WindowUDF::new_from_impl(self.create_dispatcher(select))
    }

    fn create_dispatcher<F>(
        self,
        select: impl Fn(Vec<Argument>) -> Target<F> + Send + Sync + 'static,
    ) -> Dispatcher
    where
        Arc<F>: Into<WindowFunctionDefinition>,
    {
        let any_arguments = vec![TypeSignature::Nullary, TypeSignature::VariadicAny];
        Dispatcher {
            signature: Signature::one_of(any_arguments, self.volatility),
            definition: self,
            select: Box::new(move |arguments| {
                select(arguments).map(|(function, exprs)| (function.into(), exprs))
            }),
        }
    }
}

impl Dispatcher {
    /// Replaces `arguments` with those of the function that it returns.
    fn dispatch(
        &self,
        arguments: &mut Vec<Expr>,
        schema: &DFSchema,
    ) -> Result<WindowFunctionDefinition> {
        let bound = self
            .definition
            .bind_arguments(std::mem::take(arguments), schema)?;
        let function;
        (function, *arguments) = (self.select)(bound)?;
        Ok(function)
    }

    fn get_return_field(&self, fields: &[FieldRef], name: &str) -> Result<FieldRef> {
        let (mut arguments, schema) = create_placeholders(fields, &[])?;
        let function = self.dispatch(&mut arguments, &schema)?;
        let data_type = Expr::from(WindowFunction::new(function, arguments)).get_type(&schema)?;
        Ok(Arc::new(Field::new(name, data_type, true)))
    }
}

impl AggregateUDFImpl for Dispatcher {
    describe_function!(Signature);

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        internal_err!("the type of {self:?} comes from return_field")
    }

    fn return_field(&self, fields: &[FieldRef]) -> Result<FieldRef> {
        self.get_return_field(fields, self.definition.name)
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        internal_err!("the call of {self:?} was not expanded")
    }
}

impl WindowUDFImpl for Dispatcher {
    describe_function!(Signature);

    fn field(&self, call: WindowUDFFieldArgs) -> Result<FieldRef> {
        self.get_return_field(call.input_fields(), call.name())
    }

    fn partition_evaluator(
        &self,
        _: PartitionEvaluatorArgs,
    ) -> Result<Box<dyn PartitionEvaluator>> {
        internal_err!("the call of {self:?} was not expanded")
    }
}

/// Replaces `expr` with the call that it stands for, if it is a call of a dispatcher.
pub(crate) fn dispatch_call(mut expr: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
    let function = match &expr {
        Expr::AggregateFunction(call) => Arc::clone(&call.func).into(),
        Expr::WindowFunction(call) => call.fun.clone(),
        _ => return Ok(Transformed::no(expr)),
    };
    let implementation: &dyn std::any::Any = match &function {
        WindowFunctionDefinition::AggregateUDF(function) => function.inner().as_ref(),
        WindowFunctionDefinition::WindowUDF(function) => function.inner().as_ref(),
    };
    match (implementation.downcast_ref::<Dispatcher>(), &mut expr) {
        (Some(dispatcher), Expr::WindowFunction(call)) => {
            call.fun = dispatcher.dispatch(&mut call.params.args, schema)?;
        }
        (Some(dispatcher), Expr::AggregateFunction(call)) => {
            match dispatcher.dispatch(&mut call.params.args, schema)? {
                WindowFunctionDefinition::AggregateUDF(target) => call.func = target,
                other => return internal_err!("{other} is not an aggregate function"),
            }
        }
        _ => return Ok(Transformed::no(expr)),
    }
    Ok(Transformed::yes(expr))
}
