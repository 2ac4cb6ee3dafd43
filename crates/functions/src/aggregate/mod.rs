//! Aggregate functions that are defined by the state of one group.
//!
//! Each one gets grouping, partial aggregation, `FILTER`, `DISTINCT`, `ORDER BY` and window frames from here.

mod accumulator;
mod buffered;

use std::fmt::Debug;
use std::sync::Arc;

use arrow::array::{ArrayRef, new_empty_array};
use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion_common::{Result, ScalarValue};
use datafusion_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion_expr::utils::{AggregateOrderSensitivity, format_state_name};
use datafusion_expr::{Accumulator, AggregateUDF, AggregateUDFImpl, GroupsAccumulator, Signature};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use self::accumulator::Groups;
use self::accumulator::{AnyAccumulator, StateAccumulator};
use self::buffered::BufferedAccumulator;
use crate::call::Call;
use crate::definition::{Definition, compare_by_address, describe_function};
use crate::parameter::{Parameter, TypeResolver};

/// The state of one group. The default is that of a group without rows.
pub(crate) trait GroupState:
    Debug + Default + Serialize + DeserializeOwned + Send + Sync + 'static
{
    /// Adds the rows of `call` to their groups, with [`Groups::update_rows`].
    fn update(call: &Call, groups: Groups<Self>) -> Result<()>;

    /// Adds the rows that `other` has seen.
    fn merge(&mut self, other: Self) -> Result<()>;

    /// Estimates the bytes that the state has allocated, in constant time.
    fn get_heap_size(&self) -> usize {
        0
    }
}

/// Gives the result for each state. The call's arguments are empty arrays of their types. A window
/// function goes on updating the states afterwards.
pub(crate) type Finisher<S> = fn(&Call, &mut [S]) -> Result<ArrayRef>;

/// Takes a call without rows.
type AccumulatorFactory = dyn Fn(Call) -> Box<dyn AnyAccumulator> + Send + Sync;

struct StateAggregate {
    definition: Definition,
    signature: Signature,
    parameters: &'static [Parameter],
    resolve: Box<TypeResolver>,
    create_accumulator: Arc<AccumulatorFactory>,
}

compare_by_address!(StateAggregate);

impl Definition {
    /// Completes an aggregate function with the state `S`.
    pub(crate) fn with_state<S: GroupState>(
        self,
        parameters: &'static [Parameter],
        resolve: impl Fn(&mut [DataType]) -> Result<DataType> + Send + Sync + 'static,
        finish: Finisher<S>,
    ) -> AggregateUDF {
        let name = self.name;
        AggregateUDF::new_from_impl(StateAggregate {
            signature: Signature::user_defined(self.volatility),
            definition: self,
            parameters,
            resolve: Box::new(resolve),
            create_accumulator: Arc::new(move |call| {
                Box::new(StateAccumulator::new(name, call, finish))
            }),
        })
    }
}

impl StateAggregate {
    fn resolve_types(&self, types: &[DataType]) -> Result<(Vec<DataType>, DataType)> {
        self.definition
            .resolve_types(self.parameters, &*self.resolve, types)
    }

    fn create_buffered(&self, call: &AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let (create, empty_call) = (
            Arc::clone(&self.create_accumulator),
            create_empty_call(call),
        );
        let create_inner = move || create(empty_call.clone()) as Box<dyn Accumulator>;
        Ok(Box::new(BufferedAccumulator::new(
            call,
            Box::new(create_inner),
        )?))
    }
}

fn create_empty_call(call: &AccumulatorArgs) -> Call {
    let types = call.expr_fields.iter().map(|field| field.data_type());
    Call {
        arguments: types.map(new_empty_array).collect(),
        row_count: 0,
        return_type: call.return_type().clone(),
    }
}

fn needs_buffer(call: &AccumulatorArgs) -> bool {
    call.is_distinct || !call.order_bys.is_empty()
}

impl AggregateUDFImpl for StateAggregate {
    describe_function!(Signature);

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        Ok(self.resolve_types(types)?.0)
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        Ok(self.resolve_types(types)?.1)
    }

    fn state_fields(&self, call: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let name = format_state_name(call.name, "state");
        Ok(vec![Arc::new(Field::new(
            name,
            DataType::LargeBinary,
            true,
        ))])
    }

    fn accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        if needs_buffer(&call) {
            return self.create_buffered(&call);
        }
        Ok((self.create_accumulator)(create_empty_call(&call)))
    }

    /// The result for no rows, which a correlated subquery gives to a row without matches.
    fn default_value(&self, return_type: &DataType) -> Result<ScalarValue> {
        let mut accumulator = (self.create_accumulator)(Call::new(&[], 0, return_type)?);
        // A finisher that needs its argument types has NULL as that result.
        Accumulator::evaluate(&mut *accumulator).or_else(|_| ScalarValue::try_new_null(return_type))
    }

    fn create_sliding_accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        self.create_buffered(&call)
    }

    fn groups_accumulator_supported(&self, call: AccumulatorArgs) -> bool {
        !needs_buffer(&call)
    }

    fn create_groups_accumulator(
        &self,
        call: AccumulatorArgs,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        Ok((self.create_accumulator)(create_empty_call(&call)))
    }

    /// [`BufferedAccumulator`] sorts, so the input need not be sorted.
    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Beneficial
    }

    fn with_beneficial_ordering(
        self: Arc<Self>,
        _: bool,
    ) -> Result<Option<Arc<dyn AggregateUDFImpl>>> {
        Ok(Some(self))
    }
}
