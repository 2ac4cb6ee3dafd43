//! Window functions that return the value of another row.
//!
//! DataFusion's take a constant offset and default, and run in bounded memory. Other calls use [`OffsetFunction`].

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, AsArray, new_null_array};
use arrow::datatypes::{DataType, Field, FieldRef, Int64Type};
use datafusion_common::{Result, ScalarValue, exec_err, plan_err};
use datafusion_expr::function::{PartitionEvaluatorArgs, WindowUDFFieldArgs};
use datafusion_expr::{
    Expr, PartitionEvaluator, Signature, Volatility, WindowUDF, WindowUDFImpl, cast, lit,
};
use datafusion_functions_window::lead_lag::{lag_udwf, lead_udwf};
use datafusion_functions_window::nth_value::nth_value_udwf;

use super::{concatenate_values, to_count, to_positive};
use crate::collection::Selection;
use crate::common::ordering::create_null_test;
use crate::definition::define;
use crate::dispatch::Target;
use crate::expression::Argument;
use crate::kernel::Parameter::Integer;
use crate::parameter::find_common_type;

pub(super) fn create_functions() -> Vec<WindowUDF> {
    vec![
        define(
            "lag(value [, offset [, default]])",
            "Returns value at offset rows before the current one, or default.",
        )
        .with_window_builder(|arguments| {
            select_function(OffsetFunction::Lag, lag_udwf(), arguments)
        }),
        define(
            "lead(value [, offset [, default]])",
            "Returns value at offset rows after the current one, or default.",
        )
        .with_window_builder(|arguments| {
            select_function(OffsetFunction::Lead, lead_udwf(), arguments)
        }),
        define(
            "nth_value(value, position)",
            "Returns value at a 1-based position in the window frame.",
        )
        .with_window_builder(|arguments| {
            select_function(OffsetFunction::Nth, nth_value_udwf(), arguments)
        }),
        OffsetFunction::Lag.into(),
        OffsetFunction::Lead.into(),
        OffsetFunction::Nth.into(),
    ]
}

fn select_function(
    general: OffsetFunction,
    constant: Arc<WindowUDF>,
    arguments: Vec<Argument>,
) -> Target<WindowUDF> {
    let value_type = find_common_type(
        arguments
            .iter()
            .step_by(2)
            .map(|argument| &argument.data_type),
    )?;
    let (mut exprs, mut is_constant) = (Vec::new(), true);
    for (index, Argument { expr, data_type }) in arguments.into_iter().enumerate() {
        exprs.push(match index {
            1 if Integer.coerce(&data_type).is_none() => {
                return plan_err!(
                    "the offset of {} must be an integer, but has type {data_type}",
                    constant.name()
                );
            }
            1 => match get_positive_constant(&expr) {
                Some(offset) => lit(offset),
                None => {
                    is_constant = false;
                    cast(expr, DataType::Int64)
                }
            },
            _ => {
                is_constant &=
                    index == 0 || (data_type == value_type && matches!(expr, Expr::Literal(..)));
                if data_type == value_type {
                    expr
                } else if crate::trino::needs_trino_cast(&data_type, &value_type) {
                    crate::TrinoType::from_arrow(&value_type)?.coerce(expr, &data_type)?
                } else {
                    cast(expr, value_type.clone())
                }
            }
        });
    }
    Ok((
        if is_constant {
            constant
        } else {
            Arc::new(general.into())
        },
        exprs,
    ))
}

fn get_positive_constant(expr: &Expr) -> Option<i64> {
    let value = expr.as_literal()?.cast_to(&DataType::Int64).ok()?;
    i64::try_from(value).ok().filter(|number| *number > 0)
}

/// Takes a value, an `Int64` offset, and perhaps a default of the value's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum OffsetFunction {
    Lag,
    Lead,
    Nth,
}

impl WindowUDFImpl for OffsetFunction {
    fn name(&self) -> &str {
        match self {
            Self::Lag => "$variable_lag",
            Self::Lead => "$variable_lead",
            Self::Nth => "$variable_nth_value",
        }
    }

    fn signature(&self) -> &Signature {
        static SIGNATURE: LazyLock<Signature> =
            LazyLock::new(|| Signature::variadic_any(Volatility::Immutable));
        &SIGNATURE
    }

    fn field(&self, call: WindowUDFFieldArgs) -> Result<FieldRef> {
        let data_type = call
            .input_fields()
            .first()
            .map_or(DataType::Null, |field| field.data_type().clone());
        Ok(Arc::new(Field::new(call.name(), data_type, true)))
    }

    fn partition_evaluator(
        &self,
        call: PartitionEvaluatorArgs,
    ) -> Result<Box<dyn PartitionEvaluator>> {
        Ok(Box::new(OffsetEvaluator {
            function: *self,
            ignores_nulls: call.ignore_nulls(),
            next_row: 0,
        }))
    }
}

/// Evaluates one whole partition.
#[derive(Debug)]
struct OffsetEvaluator {
    function: OffsetFunction,
    ignores_nulls: bool,
    next_row: usize,
}

impl PartitionEvaluator for OffsetEvaluator {
    fn uses_window_frame(&self) -> bool {
        self.function == OffsetFunction::Nth
    }

    /// Evaluates `nth_value` for the next row.
    fn evaluate(&mut self, arguments: &[ArrayRef], frame: &Range<usize>) -> Result<ScalarValue> {
        let [values, positions, ..] = arguments else {
            return exec_err!("nth_value takes a value and a position");
        };
        let position = positions
            .as_primitive::<Int64Type>()
            .iter()
            .nth(self.next_row)
            .flatten();
        self.next_row += 1;
        let position = position
            .map(|position| to_positive("position of nth_value", position))
            .transpose()?;
        let is_null = create_null_test(values);
        let index = position.and_then(|position| {
            frame
                .clone()
                .filter(|index| !(self.ignores_nulls && is_null(*index)))
                .nth(position - 1)
        });
        index.map_or_else(
            || ScalarValue::try_new_null(values.data_type()),
            |index| ScalarValue::try_from_array(values, index),
        )
    }

    /// Evaluates `lag` or `lead`.
    fn evaluate_all(&mut self, arguments: &[ArrayRef], row_count: usize) -> Result<ArrayRef> {
        let [values, offsets, rest @ ..] = arguments else {
            return exec_err!("{} takes a value and an offset", self.function.name());
        };
        let defaults = rest
            .first()
            .cloned()
            .unwrap_or_else(|| new_null_array(values.data_type(), row_count));
        let is_null = create_null_test(values);
        let candidates: Vec<_> = (0..row_count)
            .filter(|row| !(self.ignores_nulls && is_null(*row)))
            .collect();
        let mut selection = Selection::default();
        for (row, offset) in offsets.as_primitive::<Int64Type>().iter().enumerate() {
            let Some(offset) = offset else {
                return exec_err!("the offset of lag or lead must not be NULL");
            };
            let offset = to_count("offset of lag or lead", offset, usize::MAX)?;
            let find_candidate = |index: Option<usize>| candidates.get(index?).copied();
            let source = match self.function {
                _ if offset == 0 => Some(row),
                OffsetFunction::Lag => find_candidate(
                    candidates
                        .partition_point(|other| *other < row)
                        .checked_sub(offset),
                ),
                _ => find_candidate(
                    candidates
                        .partition_point(|other| *other <= row)
                        .checked_add(offset - 1),
                ),
            };
            selection.append(source.or(Some(row_count + row)));
        }
        selection.take_from(&concatenate_values(&[Arc::clone(values), defaults])?.0)
    }
}
