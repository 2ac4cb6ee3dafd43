//! Removes the zones of timestamps, which take no part in their equality or order.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use datafusion_common::Result;
use datafusion_expr::Expr;

use super::TrinoCast;
use crate::common::time_zone::Zone;
use crate::trino::TrinoType::{self, TimestampTz};

impl TrinoType {
    /// Returns whether `data_type` is or contains a timestamp with a zone for each value.
    pub fn has_zones(data_type: &DataType) -> bool {
        let replace = |leaf: &Self| match leaf {
            TimestampTz(_, None) => Self::Unknown,
            other => other.clone(),
        };
        data_type.is_nested()
            && Self::from_arrow(data_type).is_ok_and(|found| found.map_leaves(&replace) != found)
    }

    /// Returns this type with every zoned timestamp in UTC.
    pub fn to_instant_type(&self) -> Self {
        self.map_leaves(&|leaf| match leaf {
            TimestampTz(precision, _) => TimestampTz(*precision, Some(Zone::UTC)),
            other => other.clone(),
        })
    }

    /// Converts `expr`, which has `data_type`, to [`Self::to_instant_type`].
    ///
    /// # Errors
    /// If Trino has no such type.
    pub fn create_instants(expr: Expr, data_type: &DataType) -> Result<Expr> {
        Ok(create_instant_cast(data_type)?.call(expr))
    }
}

fn create_instant_cast(data_type: &DataType) -> Result<TrinoCast> {
    Ok(TrinoCast {
        name: "instant".into(),
        ..TrinoCast::new(TrinoType::from_arrow(data_type)?.to_instant_type(), false)
    })
}

/// Converts the timestamps in `values` that each have a zone to UTC.
pub(crate) fn remove_zones(values: &ArrayRef) -> Result<ArrayRef> {
    match TrinoType::has_zones(values.data_type()) {
        true => create_instant_cast(values.data_type())?.apply(values),
        false => Ok(Arc::clone(values)),
    }
}
