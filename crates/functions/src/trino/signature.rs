//! Declares kernels in terms of Trino's types, and reads the types that Arrow lacks.

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::DataType;
use datafusion_common::{Result, plan_err};
use datafusion_expr::{Expr, ScalarUDF};

use super::{TRINO_FUNCTIONS, TrinoType};
use crate::call::{Arguments, Call};
use crate::definition::Definition;
use crate::kernel::Parameter;

/// The types that a parameter takes, and the type that it gives to `NULL`.
pub(super) struct Accepts(pub(super) fn(&TrinoType) -> bool, pub(super) TrinoType);

pub(super) const ANY: Accepts = Accepts(|_| true, TrinoType::Unknown);
pub(super) const BOOLEAN: Accepts =
    Accepts(|found| *found == TrinoType::Boolean, TrinoType::Boolean);
pub(super) const TEXT: Accepts = Accepts(TrinoType::is_text, TrinoType::VARCHAR);
pub(super) const INTEGER: Accepts = Accepts(TrinoType::is_integer, TrinoType::BigInt);
pub(super) const NUMBER: Accepts = Accepts(TrinoType::is_numeric, TrinoType::Double);
pub(super) const DATETIME: Accepts = Accepts(TrinoType::is_datetime, TrinoType::Timestamp(3));
/// A timestamp, or a date, which is implicitly coerced to one.
pub(super) const TIMESTAMP: Accepts = Accepts(
    |found| found.is_datetime() && !matches!(found, TrinoType::Time(_)),
    TrinoType::Timestamp(3),
);
pub(super) const JSON_OR_TEXT: Accepts = Accepts(
    |found| found.is_text() || *found == TrinoType::Json,
    TrinoType::VARCHAR,
);

/// The return type of a kernel.
pub(super) enum Returns {
    Type(TrinoType),
    /// The type of the argument at an index.
    Argument(usize),
    Computed(fn(&[TrinoType]) -> Result<TrinoType>),
}

impl Definition {
    /// Completes a deterministic function. The last of `parameters` applies to any further arguments.
    pub(super) fn with_trino_kernel(
        self,
        parameters: impl Into<Vec<Accepts>>,
        returns: Returns,
        kernel: impl Fn(&Call) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> ScalarUDF {
        let (syntax, parameters) = (self.documentation.syntax_example.clone(), parameters.into());
        let resolve = move |data_types: &mut [DataType]| {
            let mut types = Vec::new();
            for (index, data_type) in data_types.iter_mut().enumerate() {
                let Accepts(accepts, null_type) =
                    parameters.get(index).or(parameters.last()).unwrap_or(&ANY);
                let found = match TrinoType::from_arrow(data_type)? {
                    TrinoType::Unknown => null_type.clone(),
                    found if accepts(&found) => found,
                    found => {
                        return plan_err!(
                            "argument {} of {syntax} cannot be of type {found}",
                            index + 1
                        );
                    }
                };
                if !found.is_nested() && !matches!(data_type, DataType::Timestamp(..)) {
                    *data_type = found.to_arrow();
                }
                types.push(found);
            }
            Ok(match &returns {
                Returns::Type(return_type) => return_type.to_arrow(),
                Returns::Argument(index) => types[*index].to_arrow(),
                Returns::Computed(compute) => compute(&types)?.to_arrow(),
            })
        };
        self.with_generic_rows(&[Parameter::Any], resolve, kernel)
    }
}

/// Returns a call of the function `name` of the dialect.
pub(super) fn call_function(name: &str, arguments: Vec<Expr>) -> Result<Expr> {
    Ok(TRINO_FUNCTIONS.get_scalar(name)?.call(arguments))
}

impl Call {
    pub(super) fn get_trino_type(&self, index: usize) -> Result<TrinoType> {
        TrinoType::from_arrow(self.get_type(index))
    }

    /// Returns an argument with a value for each row, even if it is a constant.
    pub(super) fn expand_argument(&self, index: usize) -> Result<ArrayRef> {
        let argument = &self.arguments[index];
        if argument.len() == self.row_count {
            return Ok(argument.clone());
        }
        let indexes = arrow::array::UInt32Array::from_value(0, self.row_count);
        Ok(arrow::compute::take(argument, &indexes, None)?)
    }
}

/// Returns the children of a first argument that is represented as a struct, or else `arguments`.
pub(super) fn unwrap_struct(arguments: &[ArrayRef]) -> &[ArrayRef] {
    let wrapper = arguments.first().and_then(|first| first.as_struct_opt());
    wrapper.map_or(arguments, |wrapper| wrapper.columns())
}

/// An argument of type `json`, or text that may not be valid JSON.
pub(super) struct JsonText<'a>(pub(super) &'a str);

impl<'a> Arguments<'a> for JsonText<'a> {
    type Reader = <&'a str as Arguments<'a>>::Reader;

    fn create_reader(arguments: &'a [ArrayRef]) -> Result<Self::Reader> {
        <&str>::create_reader(unwrap_struct(arguments))
    }

    #[inline]
    fn read(reader: &Self::Reader, row: usize) -> Option<Self> {
        <&str>::read(reader, row).map(Self)
    }
}

/// Wraps a `Utf8View` array of valid JSON texts.
pub(super) fn wrap_json(texts: ArrayRef) -> Result<ArrayRef> {
    TrinoType::Json.wrap_children(vec![texts])
}
