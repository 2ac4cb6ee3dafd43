//! Corrects DataFusion's casts where they would give something else than the user wrote.

use arrow::datatypes::DataType;
use datafusion_common::tree_node::Transformed;
use datafusion_expr::{Cast, Expr, ScalarUDF, cast};
use datafusion_functions::string::expr_fn::lower;
use datafusion_hive_functions::InternalFunction;

use crate::types::UUID_FIELD;

pub(super) fn refine_cast(expr: Expr) -> Transformed<Expr> {
    let Expr::Cast(Cast { expr: inner, field }) = &expr else {
        return Transformed::no(expr);
    };
    match field.data_type() {
        // A uuid column holds lower-case text.
        target if field.name() == UUID_FIELD => {
            let text = lower(cast((**inner).clone(), target.clone()));
            Transformed::yes(cast(text, target.clone()))
        }
        // DataFusion matches fields by name alone and leaves the others NULL, so `ROW(1, 'a')`
        // fits no column. Hive and Trino match by position.
        target if contains_struct(target) => Transformed::yes(
            ScalarUDF::from(InternalFunction::CastNested(target.clone()))
                .call(vec![(**inner).clone()]),
        ),
        _ => Transformed::no(expr),
    }
}

fn contains_struct(data_type: &DataType) -> bool {
    match data_type {
        DataType::Struct(_) | DataType::Map(..) => true,
        DataType::List(element) => contains_struct(element.data_type()),
        _ => false,
    }
}
