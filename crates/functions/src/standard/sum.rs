//! `sum` that fails on overflow. DataFusion's wraps.

use std::sync::{Arc, LazyLock};

use arrow::datatypes::{DataType, Decimal128Type, FieldRef, Int64Type, UInt64Type};
use datafusion_common::Result;
use datafusion_expr::expr::AggregateFunction;
use datafusion_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion_expr::utils::AggregateOrderSensitivity;
use datafusion_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, BinaryExpr, Expr, GroupsAccumulator, Operator,
    ReversedUDAF, Signature,
};
use datafusion_functions_aggregate::sum::Sum;

use super::StandardFunction::CheckedArithmetic;
use super::sum_accumulators::{create_accumulator, create_groups_accumulator};

/// Returns the `sum` that fails if its result is out of range.
pub fn get_checked_sum() -> Arc<AggregateUDF> {
    static SUM: LazyLock<Arc<AggregateUDF>> =
        LazyLock::new(|| Arc::new(CheckedSum(Sum::new()).into()));
    Arc::clone(&SUM)
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct CheckedSum(Sum);

/// Calls `$create::<T>` for a result type that can overflow, and evaluates `$unchecked` for others.
macro_rules! dispatch {
    ($type:expr, $create:ident($($argument:expr),*), $unchecked:expr) => {
        match $type {
            DataType::Int64 => $create::<Int64Type>($($argument),*),
            DataType::UInt64 => $create::<UInt64Type>($($argument),*),
            DataType::Decimal128(38, _) => $create::<Decimal128Type>($($argument),*),
            _ => $unchecked,
        }
    };
}

impl CheckedSum {
    fn check_accumulator(
        call: AccumulatorArgs,
        create_unchecked: impl Fn(AccumulatorArgs) -> Result<Box<dyn Accumulator>>,
    ) -> Result<Box<dyn Accumulator>> {
        let data_type = call.return_field.data_type().clone();
        let distinct = call.is_distinct.then(|| create_unchecked(call.clone()));
        dispatch!(
            &data_type,
            create_accumulator(&data_type, distinct.transpose()?),
            create_unchecked(call)
        )
    }
}

impl AggregateUDFImpl for CheckedSum {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.0.return_type(types)
    }

    fn state_fields(&self, call: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        self.0.state_fields(call)
    }

    fn accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Self::check_accumulator(call, |call| self.0.accumulator(call))
    }

    fn create_sliding_accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Self::check_accumulator(call, |call| self.0.create_sliding_accumulator(call))
    }

    fn groups_accumulator_supported(&self, call: AccumulatorArgs) -> bool {
        self.0.groups_accumulator_supported(call)
    }

    fn create_groups_accumulator(
        &self,
        call: AccumulatorArgs,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        let data_type = call.return_field.data_type().clone();
        dispatch!(
            &data_type,
            create_groups_accumulator(&data_type),
            self.0.create_groups_accumulator(call)
        )
    }

    fn reverse_expr(&self) -> ReversedUDAF {
        self.0.reverse_expr()
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        self.0.order_sensitivity()
    }

    /// Checks the arithmetic of DataFusion's `sum(x + c)` = `sum(x) + c * count(x)`.
    fn simplify_expr_op_literal(
        &self,
        call: &AggregateFunction,
        argument: &Expr,
        operator: Operator,
        literal: &Expr,
        is_argument_left: bool,
    ) -> Result<Option<Expr>> {
        fn check(expr: Expr) -> Expr {
            match expr {
                Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
                    CheckedArithmetic(op).call([check(*left), check(*right)])
                }
                other => other,
            }
        }
        self.0
            .simplify_expr_op_literal(call, argument, operator, literal, is_argument_left)
            .map(|expr| expr.map(check))
    }
}
