//! Scalar functions that are computed on Arrow arrays.

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use datafusion_common::{Result, ScalarValue};
use datafusion_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

use crate::call::Call;
use crate::definition::{Definition, add_error_context, compare_by_address, describe_function};
pub(crate) use crate::parameter::Parameter;
use crate::parameter::TypeResolver;
use crate::trino::{coerce_values, needs_trino_cast};

type Kernel = dyn Fn(&Definition, &ScalarFunctionArgs) -> Result<ColumnarValue> + Send + Sync;

struct KernelFunction {
    definition: Definition,
    signature: Signature,
    /// The last one also applies to any further arguments.
    parameters: &'static [Parameter],
    resolve: Box<TypeResolver>,
    kernel: Box<Kernel>,
}

compare_by_address!(KernelFunction);

impl Definition {
    /// Completes a deterministic function whose `kernel` gets arrays of equal length.
    pub(crate) fn with_kernel(
        self,
        parameters: &'static [Parameter],
        return_type: DataType,
        kernel: impl Fn(&[ArrayRef]) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> ScalarUDF {
        self.create_udf(
            parameters,
            create_fixed_resolver(return_type),
            Box::new(move |_, call| invoke_kernel(call, &kernel)),
        )
    }

    /// Completes a function whose `kernel` reads a [`Call`], in which constants are not expanded.
    ///
    /// ```ignore
    /// define("starts_with(text, prefix)", "...").with_rows(&[Varchar], DataType::Boolean, |call| {
    ///     call.map_rows(|(text, prefix): (&str, &str)| Ok(text.starts_with(prefix)))
    /// })
    /// ```
    pub(crate) fn with_rows(
        self,
        parameters: &'static [Parameter],
        return_type: DataType,
        kernel: impl Fn(&Call) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> ScalarUDF {
        self.create_row_udf(
            parameters,
            create_fixed_resolver(return_type),
            Box::new(kernel),
        )
    }

    /// Like [`with_rows`](Self::with_rows), with a result type that depends on the argument types.
    /// See [`TypeResolver`].
    pub(crate) fn with_generic_rows(
        self,
        parameters: &'static [Parameter],
        resolve: impl Fn(&mut [DataType]) -> Result<DataType> + Send + Sync + 'static,
        kernel: impl Fn(&Call) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> ScalarUDF {
        self.create_row_udf(parameters, Box::new(resolve), Box::new(kernel))
    }

    fn create_row_udf(
        self,
        parameters: &'static [Parameter],
        resolve: Box<TypeResolver>,
        kernel: Box<RowKernel>,
    ) -> ScalarUDF {
        let invoke = move |definition: &Definition, call: &ScalarFunctionArgs| {
            let is_constant = definition.volatility != Volatility::Volatile && is_constant(call);
            let row_count = if is_constant { 1 } else { call.number_rows };
            let arguments = call.args.iter().map(|argument| argument.to_array(1));
            let arguments = arguments.collect::<Result<Vec<_>>>()?;
            let result = kernel(&Call::new(&arguments, row_count, call.return_type())?);
            let result = result.map_err(|error| add_error_context(definition.name, error))?;
            to_columnar_value(result, is_constant)
        };
        self.create_udf(parameters, resolve, Box::new(invoke))
    }

    fn create_udf(
        self,
        parameters: &'static [Parameter],
        resolve: Box<TypeResolver>,
        kernel: Box<Kernel>,
    ) -> ScalarUDF {
        ScalarUDF::new_from_impl(KernelFunction {
            signature: Signature::user_defined(self.volatility),
            definition: self,
            parameters,
            resolve,
            kernel,
        })
    }
}

type RowKernel = dyn Fn(&Call) -> Result<ArrayRef> + Send + Sync;

fn create_fixed_resolver(return_type: DataType) -> Box<TypeResolver> {
    Box::new(move |_| Ok(return_type.clone()))
}

impl KernelFunction {
    fn resolve_types(&self, types: &[DataType]) -> Result<(Vec<DataType>, DataType)> {
        self.definition
            .resolve_types(self.parameters, &*self.resolve, types)
    }
}

impl ScalarUDFImpl for KernelFunction {
    describe_function!(Signature);

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        let coerced = self.resolve_types(types)?.0.into_iter().zip(types);
        Ok(coerced
            .map(|(target, source)| {
                if matches!(get_leaf_type(source), DataType::Struct(_))
                    || needs_trino_cast(source, &target)
                {
                    source.clone()
                } else {
                    target
                }
            })
            .collect())
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        Ok(self.resolve_types(types)?.1)
    }

    fn invoke_with_args(&self, mut call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        // DataFusion's cast pairs the fields of rows by name, so `coerce_types` leaves rows to Arrow's,
        // and the types that Arrow lacks to Trino's.
        let types = Vec::from_iter(call.args.iter().map(ColumnarValue::data_type));
        if types.iter().any(may_be_uncoerced) {
            for (argument, target) in call.args.iter_mut().zip(self.resolve_types(&types)?.0) {
                if argument.data_type() != target {
                    let is_scalar = matches!(argument, ColumnarValue::Scalar(_));
                    *argument = to_columnar_value(
                        coerce_values(&argument.to_array(1)?, &target)?,
                        is_scalar,
                    )?;
                }
            }
        }
        (self.kernel)(&self.definition, &call)
    }
}

fn get_leaf_type(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::List(element) => get_leaf_type(element.data_type()),
        other => other,
    }
}

fn may_be_uncoerced(data_type: &DataType) -> bool {
    use DataType::{FixedSizeBinary, Map, Struct, Timestamp};
    matches!(
        get_leaf_type(data_type),
        Struct(_) | Map(..) | Timestamp(_, Some(_)) | FixedSizeBinary(_)
    )
}

/// Runs `kernel` on the arguments of `call`. The result is a scalar if every argument is one.
pub(crate) fn invoke_kernel(
    call: &ScalarFunctionArgs,
    kernel: impl Fn(&[ArrayRef]) -> Result<ArrayRef>,
) -> Result<ColumnarValue> {
    let result = kernel(&ColumnarValue::values_to_arrays(&call.args)?)?;
    to_columnar_value(result, is_constant(call))
}

fn is_constant(call: &ScalarFunctionArgs) -> bool {
    let is_scalar = |argument| matches!(argument, &ColumnarValue::Scalar(_));
    call.args.iter().all(is_scalar)
}

fn to_columnar_value(result: ArrayRef, is_constant: bool) -> Result<ColumnarValue> {
    Ok(match is_constant {
        true => ScalarValue::try_from_array(&result, 0)?.into(),
        false => result.into(),
    })
}
