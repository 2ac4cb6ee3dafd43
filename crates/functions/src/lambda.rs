//! Functions that take lambdas after their other arguments.

use std::sync::Arc;

use arrow::array::{ArrayRef, UInt32Array, new_empty_array};
use arrow::compute::take_arrays;
use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion_common::{Result, plan_err};
use datafusion_expr::{
    ColumnarValue, HigherOrderFunctionArgs, HigherOrderReturnFieldArgs, HigherOrderSignature,
    HigherOrderUDF, HigherOrderUDFImpl, LambdaArgument, LambdaParametersProgress, ValueOrLambda,
};
use itertools::{Either, Itertools};

use crate::call::Call;
use crate::definition::{Definition, add_error_context, compare_by_address, describe_function};
use crate::output::cast_exactly;
use crate::parameter::Parameter;

/// The types and the kernel of a function that takes lambdas.
pub(crate) struct LambdaKernel {
    /// One for each argument that is not a lambda.
    pub(crate) parameters: &'static [Parameter],
    /// Gives the parameter types of each lambda, from the types of the other arguments. A function
    /// with several lambdas is asked again with the result type of the first one appended.
    pub(crate) list_lambda_types: fn(&[DataType]) -> Result<Vec<Vec<DataType>>>,
    /// Gives the result type, from the types of all arguments. A lambda has the type of its result.
    pub(crate) resolve: fn(&[DataType]) -> Result<DataType>,
    /// Computes the result. Constants in the call are expanded.
    pub(crate) compute: fn(&Call, &[Lambda]) -> Result<ArrayRef>,
}

/// A lambda of a call.
pub(crate) struct Lambda {
    body: LambdaArgument,
    pub(crate) parameter_types: Vec<DataType>,
    return_type: DataType,
}

impl Lambda {
    /// Applies the lambda to each row of `arguments`. `list_rows` returns the call's row for each of
    /// them, and is called only if the lambda refers to a column.
    pub(crate) fn evaluate(
        &self,
        arguments: &[ArrayRef],
        list_rows: impl FnOnce() -> UInt32Array,
    ) -> Result<ArrayRef> {
        let length = arguments.first().map_or(0, |argument| argument.len());
        if length == 0 {
            return Ok(new_empty_array(&self.return_type));
        }
        let getters = arguments.iter().zip(&self.parameter_types);
        let getters = getters
            .map(|(argument, data_type)| || cast_exactly(argument, data_type))
            .collect_vec();
        let getters = getters
            .iter()
            .map(|getter| getter as &dyn Fn() -> _)
            .collect_vec();
        let spread = |columns: &[ArrayRef]| Ok(take_arrays(columns, &list_rows(), None)?);
        self.body.evaluate(&getters, spread)?.into_array(length)
    }
}

struct LambdaFunction {
    definition: Definition,
    signature: HigherOrderSignature,
    kernel: LambdaKernel,
}

compare_by_address!(LambdaFunction);

impl Definition {
    /// Completes a function that takes lambdas.
    pub(crate) fn with_lambdas(self, kernel: LambdaKernel) -> HigherOrderUDF {
        HigherOrderUDF::new_from_impl(LambdaFunction {
            signature: HigherOrderSignature::user_defined(self.volatility),
            definition: self,
            kernel,
        })
    }
}

impl LambdaFunction {
    /// Returns the coerced types of the values, and then the types of the lambdas as far as they are known.
    fn list_types<L: Clone + Into<Option<FieldRef>>>(
        &self,
        fields: &[ValueOrLambda<FieldRef, L>],
    ) -> Result<Vec<DataType>> {
        self.definition.check_arity(fields.len())?;
        let value_count = self.kernel.parameters.len();
        let mut known = Vec::new();
        for (index, field) in fields.iter().enumerate() {
            known.push(match (field, index < value_count) {
                (ValueOrLambda::Value(field), true) => Some(Arc::clone(field)),
                (ValueOrLambda::Lambda(field), false) => field.clone().into(),
                (_, is_value) => {
                    let (syntax, position) =
                        (&self.definition.documentation.syntax_example, index + 1);
                    let expected = if is_value { "a value" } else { "a lambda" };
                    return plan_err!("argument {position} of {syntax} must be {expected}");
                }
            });
        }
        let mut types = known
            .into_iter()
            .map_while(|field| Some(field?.data_type().clone()))
            .collect_vec();
        let values = self.coerce_value_types(&types[..value_count])?;
        types.splice(..value_count, values);
        Ok(types)
    }
}

impl HigherOrderUDFImpl for LambdaFunction {
    describe_function!(HigherOrderSignature);

    fn coerce_value_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        self.definition
            .coerce_arguments(self.kernel.parameters, types)
    }

    fn lambda_parameters(
        &self,
        _: usize,
        fields: &[ValueOrLambda<FieldRef, Option<FieldRef>>],
    ) -> Result<LambdaParametersProgress> {
        let types = self.list_types(fields)?;
        let to_fields = |types: Vec<DataType>| {
            let to_field = |data_type| Arc::new(Field::new("", data_type, true));
            types.into_iter().map(to_field).collect_vec()
        };
        let lambdas = (self.kernel.list_lambda_types)(&types)?
            .into_iter()
            .map(to_fields);
        if lambdas.len() > 1 && types.len() == self.kernel.parameters.len() {
            let first_only = lambdas
                .enumerate()
                .map(|(index, fields)| (index == 0).then_some(fields));
            return Ok(LambdaParametersProgress::Partial(first_only.collect()));
        }
        Ok(LambdaParametersProgress::Complete(lambdas.collect()))
    }

    fn return_field_from_args(&self, call: HigherOrderReturnFieldArgs) -> Result<FieldRef> {
        let data_type = (self.kernel.resolve)(&self.list_types(call.arg_fields)?)?;
        Ok(Arc::new(Field::new(self.name(), data_type, true)))
    }

    /// [`Call::new`] does so, for maps too.
    fn clear_null_values(&self) -> bool {
        false
    }

    fn invoke_with_args(&self, call: HigherOrderFunctionArgs) -> Result<ColumnarValue> {
        let types = self.list_types(&call.arg_fields)?;
        let (values, bodies): (Vec<_>, Vec<_>) =
            call.args
                .into_iter()
                .partition_map(|argument| match argument {
                    ValueOrLambda::Value(value) => Either::Left(value.into_array(call.number_rows)),
                    ValueOrLambda::Lambda(body) => Either::Right(body),
                });
        let lambdas = itertools::izip!(
            bodies,
            (self.kernel.list_lambda_types)(&types)?,
            &types[values.len()..]
        );
        let lambdas = lambdas.map(|(body, parameter_types, return_type)| Lambda {
            body,
            parameter_types,
            return_type: return_type.clone(),
        });
        let values = values.into_iter().collect::<Result<Vec<_>>>()?;
        let call = Call::new(&values, call.number_rows, call.return_field.data_type())?;
        let result = (self.kernel.compute)(&call, &lambdas.collect_vec());
        Ok(result
            .map_err(|error| add_error_context(self.definition.name, error))?
            .into())
    }
}
