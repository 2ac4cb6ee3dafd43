//! Hive's conversions, both explicit and implicit. A value that does not convert becomes NULL.

mod kernel;
pub(super) mod text;

use std::sync::LazyLock;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType::{self, *};
use datafusion_common::utils::take_function_args;
use datafusion_common::{Result, ScalarValue, plan_err};
use datafusion_expr::{Expr, ScalarUDF, cast, lit};

use super::decimal::Digits;
use super::types::{TIMESTAMP, is_binary};
use crate::StandardFunction::PadChar;
use crate::call::Call;
use crate::common::text::get_substring;
use crate::definition::{Definition, define};
use crate::expression::Argument;
use crate::kernel::Parameter::Any;

pub(super) use kernel::{convert_array, wrap_integer};

/// The second argument is a NULL of the target type.
static CONVERT: LazyLock<ScalarUDF> = LazyLock::new(|| {
    define(
        "$convert(value, target)",
        "Converts value to the type of target.",
    )
    .with_generic_rows(
        &[Any],
        |types| Ok(types[1].clone()),
        |call| convert_array(&call.arguments[0], &call.return_type),
    )
});

static TRUNCATE_TEXT: LazyLock<ScalarUDF> = LazyLock::new(|| {
    define(
        "$varchar(value, length)",
        "Implements a cast to varchar(n).",
    )
    .with_converted_rows([Utf8View, Int64], Utf8View, |call| {
        call.map_rows(|(text, length): (&str, i64)| Ok(get_substring(text, 1, length)))
    })
});

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    vec![
        CONVERT.clone(),
        TRUNCATE_TEXT.clone(),
        // The cast stays even if it changes no type, since it ends a char(n) and a constant.
        define("$cast(value, target)", "Implements CAST.").with_builder(|arguments| {
            let [value, target] = take_function_args("CAST", arguments)?;
            match value.data_type == target.data_type {
                true => Ok(cast(value.expr, target.data_type)),
                false => value.convert(&target.data_type),
            }
        }),
        define("$char(value, length)", "Implements a cast to char(n).").with_expression(
            |[value, length]| {
                PadChar.call([TRUNCATE_TEXT.call(vec![value, length.clone()]), length])
            },
        ),
    ]
}

/// Converts `expr`, which has the type `source`, to `target` as Hive does.
///
/// # Errors
/// If Hive has no such conversion.
pub fn convert_expr(expr: Expr, source: &DataType, target: &DataType) -> Result<Expr> {
    if source == target {
        return Ok(expr);
    }
    // The optimizer sees through DataFusion's own cast, which keeps filters fit for pruning.
    if is_lossless(source, target) {
        return Ok(cast(expr, target.clone()));
    }
    if !is_convertible(source, target) {
        return plan_err!("cannot convert {source} to {target}");
    }
    Ok(CONVERT.call(vec![expr, lit(ScalarValue::try_new_null(target)?)]))
}

/// Whether Arrow's cast never fails and gives Hive's result.
fn is_lossless(source: &DataType, target: &DataType) -> bool {
    match (Digits::from_type(source), Digits::from_type(target)) {
        (Some(from), Some(to)) => {
            (source.is_integer() || target.is_decimal())
                && *source != UInt64
                && to.scale >= from.scale
                && (to.integer > from.integer || to.integer == from.integer && target.is_decimal())
        }
        _ => match (source, target) {
            (Null, _)
            | (Float32, Float64)
            | (_, Decimal256(..))
            | (Decimal128(..=15, _), Float64) => true,
            (Date32, _) => *target == TIMESTAMP,
            _ => {
                source.is_integer() && target.is_floating()
                    || source.is_string() && target.is_string()
            }
        },
    }
}

fn is_convertible(source: &DataType, target: &DataType) -> bool {
    match (source, target) {
        (Null, _) => true,
        (List(source), List(target)) | (Map(source, _), Map(target, _)) => {
            is_convertible(source.data_type(), target.data_type())
        }
        (Struct(sources), Struct(targets)) => {
            sources.len() == targets.len()
                && sources
                    .iter()
                    .zip(targets)
                    .all(|(source, target)| is_convertible(source.data_type(), target.data_type()))
        }
        _ if is_binary(source) || is_binary(target) => [source, target]
            .iter()
            .all(|side| is_binary(side) || side.is_string()),
        _ => !source.is_nested() && !target.is_nested(),
    }
}

impl Argument {
    pub(super) fn convert(self, target: &DataType) -> Result<Expr> {
        convert_expr(self.expr, &self.data_type, target)
    }

    /// Returns a string as it is, whatever its Arrow type.
    pub(super) fn convert_to_text(self) -> Result<Expr> {
        match self.data_type.is_string() {
            true => Ok(self.expr),
            false => self.convert(&Utf8View),
        }
    }

    pub(super) fn get_integer_constant(&self) -> Option<i64> {
        let value = self
            .expr
            .as_literal()
            .filter(|_| self.data_type.is_integer())?;
        value.cast_to(&Int64).ok()?.try_into().ok()
    }

    pub(super) fn get_text_constant(&self) -> Option<&str> {
        self.expr.as_literal()?.try_as_str()?
    }
}

/// As a parameter type, leaves the argument as it is.
pub(super) const UNCONVERTED: DataType = Null;

impl Call {
    /// Converts the arguments to `parameters`, whose last one also applies to any further arguments.
    pub(super) fn convert_arguments(&self, parameters: &[DataType]) -> Result<Self> {
        let convert = |(index, argument): (usize, &ArrayRef)| match get_parameter(parameters, index)
        {
            Some(target) => convert_array(argument, target),
            None => Ok(argument.clone()),
        };
        Ok(Self {
            arguments: self
                .arguments
                .iter()
                .enumerate()
                .map(convert)
                .collect::<Result<_>>()?,
            row_count: self.row_count,
            return_type: self.return_type.clone(),
        })
    }
}

fn get_parameter(parameters: &[DataType], index: usize) -> Option<&DataType> {
    parameters
        .get(index)
        .or(parameters.last())
        .filter(|target| **target != UNCONVERTED)
}

impl Definition {
    /// Like [`with_rows`](Self::with_rows), with the arguments converted to `parameters` as Hive does.
    pub(super) fn with_converted_rows<const N: usize>(
        self,
        parameters: [DataType; N],
        return_type: DataType,
        kernel: impl Fn(&Call) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> ScalarUDF {
        let (name, targets) = (self.name, parameters.clone());
        let resolve = move |types: &mut [DataType]| {
            for (index, source) in types.iter().enumerate() {
                if let Some(target) = get_parameter(&targets, index)
                    && (source.is_nested() || target.is_nested())
                    && !is_convertible(source, target)
                {
                    return plan_err!("argument {} of {name} cannot have type {source}", index + 1);
                }
            }
            Ok(return_type.clone())
        };
        self.with_generic_rows(&[Any], resolve, move |call| {
            kernel(&call.convert_arguments(&parameters)?)
        })
    }
}
