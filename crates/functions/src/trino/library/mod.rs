//! Trino's functions of strings, numbers, arrays and maps, and its aggregate and window functions.

mod aggregate;
mod array;
mod array_generation;
mod array_search;
mod binary;
mod bitwise;
mod formatting;
mod iteration;
mod joni;
mod lambda;
mod linguistic;
mod map;
mod math;
mod probability;
mod regexp;
mod rounding;
mod split;
mod string;
mod url;
mod window;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Field, Fields};
use datafusion_common::{Result, exec_err, plan_err};

use crate::FunctionSet;
use crate::parameter::find_common_type;

pub(super) fn add_functions(set: FunctionSet) -> FunctionSet {
    let scalars = [
        array::create_functions(),
        array_generation::create_functions(),
        array_search::create_functions(),
        binary::create_functions(),
        bitwise::create_functions(),
        formatting::create_functions(),
        linguistic::create_functions(),
        map::create_functions(),
        math::create_functions(),
        probability::create_functions(),
        regexp::create_functions(),
        rounding::create_functions(),
        split::create_functions(),
        string::create_functions(),
        url::create_functions(),
    ];
    set.with_scalars(scalars.into_iter().flatten())
        .with_aggregates(aggregate::create_functions())
        .with_windows(window::create_functions())
        .with_higher_order(lambda::create_functions())
        .with_higher_order([
            iteration::create_reduce(),
            iteration::create_sort_overload(),
            regexp::create_lambda_overload(),
        ])
}

fn get_first_type(types: &mut [DataType]) -> Result<DataType> {
    Ok(types[0].clone())
}

/// Coerces all of `types` to their common type, and returns it.
fn unify_types(types: &mut [DataType]) -> Result<DataType> {
    let common = find_common_type(&*types)?;
    types.fill(common.clone());
    Ok(common)
}

fn ensure_orderable(data_type: DataType) -> Result<DataType> {
    match &data_type {
        DataType::Map(..) => return plan_err!("maps have no order"),
        DataType::List(element) => drop(ensure_orderable(element.data_type().clone())?),
        _ => {}
    }
    Ok(data_type)
}

/// Returns the fields of a row whose fields have no names.
fn create_row_fields(types: impl IntoIterator<Item = DataType>) -> Fields {
    let fields = types.into_iter().enumerate();
    fields
        .map(|(index, data_type)| Field::new(format!("field{index}"), data_type, true))
        .collect()
}

/// Concatenates `arrays`, and returns the index at which each starts too.
fn concatenate_values(arrays: &[ArrayRef]) -> Result<(ArrayRef, Vec<usize>)> {
    let starts = arrays.iter().scan(0, |end, array| {
        Some(std::mem::replace(end, *end + array.len()))
    });
    let arrays: Vec<_> = arrays.iter().map(AsRef::as_ref).collect();
    Ok((arrow::compute::concat(&arrays)?, starts.collect()))
}

fn to_positive(name: &str, value: i64) -> Result<usize> {
    match usize::try_from(value) {
        Ok(positive @ 1..) => Ok(positive),
        _ => exec_err!("the {name} must be positive, but is {value}"),
    }
}

fn to_count(name: &str, value: i64, limit: usize) -> Result<usize> {
    match usize::try_from(value) {
        Ok(count) if count <= limit => Ok(count),
        Ok(_) => exec_err!("the {name} must be at most {limit}, but is {value}"),
        Err(_) => exec_err!("the {name} must not be negative, but is {value}"),
    }
}
