//! The types that a function accepts, and what it coerces them to.

use arrow::datatypes::DataType;
use datafusion_common::{Result, plan_datafusion_err};
use itertools::Itertools;

use crate::TrinoType;
use crate::collection::{create_list_type, create_map_type};
use crate::definition::Definition;

/// The type that an argument is coerced to before the kernel runs. Every kind accepts NULL.
///
/// `Text`, `BigInt` and `Cast` convert any argument, as Hive does. The others reject
/// an argument of another kind, as Trino does.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Parameter {
    /// Any type, as `Utf8View`.
    Text,
    /// Any type, as `Int64`.
    BigInt,
    /// Any type, as the given one.
    Cast(&'static DataType),
    /// The argument's own type.
    Any,
    /// A string, as `Utf8View`.
    Varchar,
    /// A binary string, as `Binary`.
    Varbinary,
    /// A `Boolean`.
    Boolean,
    /// An integer, as `Int64`.
    Integer,
    /// A number, as `Float64`.
    Numeric,
    /// A number, in its own type.
    AnyNumber,
    /// An array, as `List`.
    List,
    /// A `Map`.
    Map,
    /// The first of these kinds that accepts the argument.
    OneOf(&'static [Parameter]),
}

/// Gives the result type for the coerced argument types, which it may coerce further. It must not
/// change types that it has produced itself.
pub(crate) type TypeResolver = dyn Fn(&mut [DataType]) -> Result<DataType> + Send + Sync;

impl Parameter {
    pub(crate) fn coerce(self, argument: &DataType) -> Option<DataType> {
        use DataType::{FixedSizeList, LargeList, List, Null};
        let accept =
            |is_accepted: bool, target| (is_accepted || argument.is_null()).then_some(target);
        match (self, argument) {
            (Self::Text, _) => Some(DataType::Utf8View),
            (Self::BigInt, _) => Some(DataType::Int64),
            (Self::Cast(target), _) => Some(target.clone()),
            (_, DataType::Dictionary(_, values)) => self.coerce(values),
            (Self::Any, _) | (Self::List, List(_)) | (Self::Map, DataType::Map(..)) => {
                Some(argument.clone())
            }
            (Self::Varchar, _) => accept(argument.is_string(), DataType::Utf8View),
            (Self::Varbinary, _) => accept(is_binary(argument), DataType::Binary),
            (Self::Boolean, _) => accept(*argument == DataType::Boolean, DataType::Boolean),
            (Self::Integer, _) | (Self::AnyNumber, Null | DataType::UInt64) => {
                accept(argument.is_integer(), DataType::Int64)
            }
            (Self::Numeric, _) => accept(argument.is_numeric(), DataType::Float64),
            (Self::AnyNumber, _) => accept(argument.is_numeric(), argument.clone()),
            (Self::List, LargeList(element) | FixedSizeList(element, _)) => {
                Some(List(element.clone()))
            }
            (Self::List, _) => accept(false, create_list_type(Null)),
            (Self::Map, _) => accept(false, create_map_type(Null, Null)),
            (Self::OneOf(kinds), _) => kinds.iter().find_map(|kind| kind.coerce(argument)),
        }
    }
}

fn is_binary(data_type: &DataType) -> bool {
    use DataType::{Binary, BinaryView, LargeBinary};
    matches!(data_type, Binary | BinaryView | LargeBinary)
}

impl Definition {
    /// Coerces `types` to `parameters`, whose last one also applies to any further arguments.
    pub(crate) fn coerce_arguments(
        &self,
        parameters: &[Parameter],
        types: &[DataType],
    ) -> Result<Vec<DataType>> {
        let coerce = |(index, argument): (usize, &DataType)| {
            let parameter = parameters.get(index).or(parameters.last());
            parameter.unwrap_or(&Parameter::Any).coerce(argument)
        };
        let coerced: Option<_> = types.iter().enumerate().map(coerce).collect();
        coerced.ok_or_else(|| {
            let (syntax, types) = (&self.documentation.syntax_example, types.iter().join(", "));
            plan_datafusion_err!("{syntax} cannot be called with arguments of types ({types})")
        })
    }

    /// Returns the coerced argument types and the result type of a call.
    pub(crate) fn resolve_types(
        &self,
        parameters: &[Parameter],
        resolve: &TypeResolver,
        types: &[DataType],
    ) -> Result<(Vec<DataType>, DataType)> {
        self.check_arity(types.len())?;
        let mut types = self.coerce_arguments(parameters, types)?;
        let return_type = resolve(&mut types)?;
        Ok((types, return_type))
    }
}

/// Returns the type that all of `types` convert to implicitly in Trino. Equal types keep their representation.
pub(crate) fn find_common_type<'a>(
    types: impl IntoIterator<Item = &'a DataType>,
) -> Result<DataType> {
    types.into_iter().try_fold(DataType::Null, |left, right| {
        if left.is_null() || left == *right {
            return Ok(right.clone());
        }
        if right.is_null() {
            return Ok(left);
        }
        let (left, right) = (TrinoType::from_arrow(&left)?, TrinoType::from_arrow(right)?);
        let common = left.find_supertype(&right).map(|common| common.to_arrow());
        common
            .ok_or_else(|| plan_datafusion_err!("the types {left} and {right} have no common type"))
    })
}
