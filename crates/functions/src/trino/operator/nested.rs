//! Constructs, subscripts and compares arrays, maps and rows.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, make_comparator};
use arrow::compute::{SortOptions, cast, interleave};
use arrow::datatypes::{DataType, Float64Type};
use datafusion_common::utils::take_function_args;
use datafusion_common::{
    Result, ScalarValue, exec_datafusion_err, exec_err, internal_err, plan_err,
};
use datafusion_expr::{Expr, Operator, ScalarUDF};
use datafusion_functions::core::expr_fn::get_field;

use crate::call::{Call, Index};
use crate::collection::{Layout, create_struct, get_children};
use crate::definition::define;
use crate::expression::Argument;
use crate::kernel::Parameter;
use crate::trino::TrinoType;
use crate::trino::cast::unify_arguments;
use crate::trino::signature::{ANY, Returns, call_function};

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    let to_row_type = |types: &[TrinoType]| {
        let names = (0..).map(TrinoType::name_anonymous_field);
        Ok(TrinoType::Row(names.zip(types.iter().cloned()).collect()))
    };
    let get_child_type = |types: &mut [DataType]| match &types[0] {
        DataType::Map(..) => Ok(crate::collection::get_map_types(&types[0])?.1),
        other => crate::collection::get_element_type(other),
    };
    vec![
        define("$array([element, ...])", "Applies the ARRAY constructor.").with_builder(
            |arguments| call_function("$create_array", unify_arguments("ARRAY", arguments)?.0),
        ),
        define(
            "$create_array([element, ...])",
            "Returns an array of elements of one type.",
        )
        .with_trino_kernel(
            [ANY],
            Returns::Computed(|types| {
                Ok(TrinoType::Array(Box::new(
                    types.first().cloned().unwrap_or(TrinoType::Unknown),
                )))
            }),
            create_arrays,
        ),
        define(
            "$map([keys, values])",
            "Calls map, whose name DataFusion's planner treats specially.",
        )
        .with_builder(|arguments| {
            call_function(
                "map",
                arguments
                    .into_iter()
                    .map(|argument| argument.expr)
                    .collect(),
            )
        }),
        define("$row(field, ...)", "Applies the ROW constructor.").with_builder(|arguments| {
            let normalize = |Argument { expr, data_type }| {
                TrinoType::from_arrow(&data_type)?.coerce(expr, &data_type)
            };
            call_function(
                "$create_row",
                arguments
                    .into_iter()
                    .map(normalize)
                    .collect::<Result<_>>()?,
            )
        }),
        define(
            "$create_row(field, ...)",
            "Returns a row of anonymous fields.",
        )
        .with_trino_kernel([ANY], Returns::Computed(to_row_type), create_rows),
        define(
            "$subscript(collection, key)",
            "Applies the subscript operator.",
        )
        .with_builder(build_subscript),
        define("$field(row, name)", "Returns a field of a row.").with_builder(build_field_access),
        define(
            "$array_subscript(array, index)",
            "Returns an element that must exist.",
        )
        .with_generic_rows(
            &[Parameter::List, Parameter::Integer],
            get_child_type,
            get_elements,
        ),
        define(
            "$map_subscript(map, key)",
            "Returns the value of a key that must exist.",
        )
        .with_generic_rows(
            &[Parameter::Map, Parameter::Any],
            get_child_type,
            get_map_values,
        ),
    ]
}

fn create_arrays(call: &Call) -> Result<ArrayRef> {
    let sources = Vec::from_iter(call.arguments.iter().map(AsRef::as_ref));
    let list_indexes = |row| {
        sources
            .iter()
            .enumerate()
            .map(move |(index, source): (_, &&dyn Array)| {
                (index, if source.len() == 1 { 0 } else { row })
            })
    };
    let layout = Layout::from_lengths((0..call.row_count).map(|_| Ok(Some(sources.len()))))?;
    let indexes = Vec::from_iter((0..call.row_count).flat_map(list_indexes));
    let elements = match sources.first().filter(|first| !first.data_type().is_null()) {
        Some(_) => interleave(&sources, &indexes)?,
        None => arrow::array::new_null_array(&DataType::Null, indexes.len()),
    };
    layout.assemble(&call.return_type, &[elements])
}

fn create_rows(call: &Call) -> Result<ArrayRef> {
    let DataType::Struct(fields) = &call.return_type else {
        return internal_err!("{} is not a row type", call.return_type);
    };
    let columns = (0..fields.len()).map(|index| call.expand_argument(index));
    Ok(Arc::new(create_struct(
        fields,
        &columns.collect::<Result<Vec<_>>>()?,
    )?))
}

fn build_subscript(arguments: Vec<Argument>) -> Result<Expr> {
    let [collection, key] = take_function_args("[]", arguments)?;
    let key_type = TrinoType::from_arrow(&key.data_type)?;
    match TrinoType::from_arrow(&collection.data_type)? {
        TrinoType::Array(_) | TrinoType::Unknown => {
            call_function("$array_subscript", vec![collection.expr, key.expr])
        }
        TrinoType::Map(own_key, value) if let Some(common) = own_key.find_supertype(&key_type) => {
            let map = match common == *own_key {
                true => collection.expr,
                false => TrinoType::Map(Box::new(common.clone()), value)
                    .coerce(collection.expr, &collection.data_type)?,
            };
            call_function(
                "$map_subscript",
                vec![map, common.coerce(key.expr, &key.data_type)?],
            )
        }
        TrinoType::Row(fields) => match key.expr {
            Expr::Literal(ScalarValue::Int32(Some(position @ 1..)), _)
                if let Some((name, _)) = fields.get(position as usize - 1) =>
            {
                Ok(get_field(collection.expr, name.as_str()))
            }
            _ => plan_err!(
                "the subscript of a row must be a constant from 1 to {}",
                fields.len()
            ),
        },
        other => plan_err!("Cannot use {key_type} for subscript of {other}"),
    }
}

fn build_field_access(arguments: Vec<Argument>) -> Result<Expr> {
    let [row, name] = take_function_args(".", arguments)?;
    let name = name
        .expr
        .as_literal()
        .and_then(|name| name.try_as_str().flatten())
        .unwrap_or_default();
    let row_type = TrinoType::from_arrow(&row.data_type)?;
    match &row_type {
        TrinoType::Row(fields)
            if let Some((field, _)) = fields
                .iter()
                .find(|(field, _)| field.eq_ignore_ascii_case(name)) =>
        {
            Ok(get_field(row.expr, field.as_str()))
        }
        _ => plan_err!("the type {row_type} has no field {name}"),
    }
}

fn get_elements(call: &Call) -> Result<ArrayRef> {
    call.select_values(&call.get_elements(0)?, |(mut range, position): (Range<usize>, i64)| {
        let length = range.len();
        match position {
            ..=0 => exec_err!("SQL array indices start at 1, but the subscript is {position}"),
            _ if let Some(index) = range.nth(position as usize - 1) => Ok(Some(index)),
            _ => exec_err!("Array subscript must be less than or equal to array length: {position} > {length}"),
        }
    })
}

fn get_map_values(call: &Call) -> Result<ArrayRef> {
    let children = get_children(&call.arguments[0]);
    let keys = cast(&call.arguments[1], children[0].data_type())?;
    let compare = create_comparator(&children[0], &keys, false)?;
    call.select_values(
        &children[1],
        |(mut range, Index(key)): (Range<usize>, Index)| match range
            .find(|index| compare(*index, key) == Comparison::Ordered(Ordering::Equal))
        {
            Some(index) => Ok(Some(index)),
            None => exec_err!(
                "Key not present in map: {}",
                arrow::util::display::array_value_to_string(&keys, key)?
            ),
        },
    )
}

#[derive(Clone, Copy, PartialEq)]
enum Comparison {
    Ordered(Ordering),
    /// Unequal, but neither less nor greater, such as NaN and a number.
    Unordered,
    /// A NULL leaves it unknown.
    Unknown,
}

const EQUAL: Comparison = Comparison::Ordered(Ordering::Equal);

type Comparator = Box<dyn Fn(usize, usize) -> Comparison>;

pub(super) fn compare_values(call: &Call, operator: Operator) -> Result<ArrayRef> {
    let is_ordering = !matches!(operator, Operator::Eq | Operator::NotEq);
    let decide = |comparison| match (comparison, operator) {
        (Comparison::Unknown, _) if is_ordering => Err(exec_datafusion_err!(
            "a value that holds NULL cannot be ordered"
        )),
        (Comparison::Unknown, _) => Ok(None),
        (Comparison::Unordered, _) => Ok(Some(operator == Operator::NotEq)),
        (Comparison::Ordered(ordering), _) => Ok(Some(match operator {
            Operator::Eq => ordering.is_eq(),
            Operator::NotEq => ordering.is_ne(),
            Operator::Lt => ordering.is_lt(),
            Operator::LtEq => ordering.is_le(),
            Operator::Gt => ordering.is_gt(),
            _ => ordering.is_ge(),
        })),
    };
    if call.get_type(0).is_floating() {
        return call.map_rows(|(left, right): (f64, f64)| {
            decide(
                left.partial_cmp(&right)
                    .map_or(Comparison::Unordered, Comparison::Ordered),
            )
        });
    }
    let compare = create_comparator(&call.arguments[0], &call.arguments[1], is_ordering)?;
    call.map_rows(|(Index(left), Index(right)): (Index, Index)| decide(compare(left, right)))
}

/// Combines the comparisons for consecutive children. A difference decides an equality even after a NULL.
fn combine_comparisons(
    comparisons: impl Iterator<Item = Comparison>,
    is_ordering: bool,
) -> Comparison {
    let mut combined = EQUAL;
    for comparison in comparisons.filter(|comparison| *comparison != EQUAL) {
        combined = comparison;
        if is_ordering || comparison != Comparison::Unknown {
            break;
        }
    }
    combined
}

fn create_comparator(left: &ArrayRef, right: &ArrayRef, is_ordering: bool) -> Result<Comparator> {
    let compare_children = |left: &[ArrayRef], right: &[ArrayRef]| {
        let comparators = left
            .iter()
            .zip(right)
            .map(|(left, right)| create_comparator(left, right, is_ordering));
        comparators.collect::<Result<Vec<_>>>()
    };
    let compare: Comparator = match left.data_type() {
        DataType::Null => Box::new(|_, _| Comparison::Unknown),
        DataType::Float32 | DataType::Float64 => {
            let to_doubles = |array| {
                cast(array, &DataType::Float64)
                    .map(|array| array.as_primitive::<Float64Type>().clone())
            };
            let (left, right) = (to_doubles(left)?, to_doubles(right)?);
            Box::new(move |i, j| {
                left.value(i)
                    .partial_cmp(&right.value(j))
                    .map_or(Comparison::Unordered, Comparison::Ordered)
            })
        }
        DataType::Struct(_) => {
            let fields = compare_children(left.as_struct().columns(), right.as_struct().columns())?;
            Box::new(move |i, j| {
                combine_comparisons(fields.iter().map(|compare| compare(i, j)), is_ordering)
            })
        }
        DataType::List(_) | DataType::Map(..) => {
            let children = compare_children(&get_children(left), &get_children(right))?;
            let (left, right) = (
                Layout::from_collection(left)?.offsets,
                Layout::from_collection(right)?.offsets,
            );
            Box::new(move |i, j| {
                let (left, right) = (
                    left[i] as usize..left[i + 1] as usize,
                    right[j] as usize..right[j + 1] as usize,
                );
                let lengths = Comparison::Ordered(left.len().cmp(&right.len()));
                let comparisons = left
                    .zip(right.clone())
                    .map(|(i, j)| match children.as_slice() {
                        [keys, values] => (right.clone().find(|j| keys(i, *j) == EQUAL))
                            .map_or(Comparison::Unordered, |j| values(i, j)),
                        elements => elements[0](i, j),
                    });
                combine_comparisons(comparisons.chain([lengths]), is_ordering)
            })
        }
        _ => {
            let compare = make_comparator(left, right, SortOptions::default())?;
            Box::new(move |i, j| Comparison::Ordered(compare(i, j)))
        }
    };
    let (left, right) = (Arc::clone(left), Arc::clone(right));
    Ok(Box::new(move |i, j| {
        if left.is_null(i) || right.is_null(j) {
            Comparison::Unknown
        } else {
            compare(i, j)
        }
    }))
}
