//! `hash`, which follows `ObjectInspectorUtils.hashCode` and is the hash of version 1 buckets.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::DataType::*;
use arrow::datatypes::{Decimal128Type, TimestampMicrosecondType};
use datafusion_common::Result;
use datafusion_expr::ScalarUDF;
use datafusion_hive_model::{BucketingVersion, HiveType};

use super::cast::{UNCONVERTED, convert_array};
use super::types::{TIMESTAMP, is_binary};
use crate::collection::{Layout, get_children};
use crate::definition::define;
use crate::to_datafusion_error;

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    vec![
        define(
            "hash(value, ...)",
            "Returns Hive's 32-bit hash code of the values. That of NULL is 0.",
        )
        .with_converted_rows([UNCONVERTED], Int32, |call| {
            let hashes = combine_columns(&call.arguments, call.row_count)?;
            Ok(std::sync::Arc::new(arrow::array::Int32Array::from(hashes)))
        }),
    ]
}

fn combine(hash: i32, next: i32) -> i32 {
    hash.wrapping_mul(31).wrapping_add(next)
}

/// A column of one row is a constant.
fn combine_columns(columns: &[ArrayRef], row_count: usize) -> Result<Vec<i32>> {
    let mut rows = vec![0; row_count];
    for column in columns {
        for (row, hash) in rows
            .iter_mut()
            .zip(hash_values(column)?.into_iter().cycle())
        {
            *row = combine(*row, hash);
        }
    }
    Ok(rows)
}

fn hash_values(values: &ArrayRef) -> Result<Vec<i32>> {
    let fold_collections = |members: Vec<i32>, add: fn(i32, i32) -> i32| -> Result<Vec<i32>> {
        let fold = |range: Option<_>| {
            range.map_or(0, |range: std::ops::Range<usize>| {
                members[range].iter().copied().fold(0, add)
            })
        };
        Ok(Layout::from_collection(values)?
            .list_ranges()
            .map(fold)
            .collect())
    };
    Ok(match values.data_type() {
        Null => vec![0; values.len()],
        List(_) => fold_collections(hash_values(&get_children(values)[0])?, combine)?,
        Map(..) => {
            let (keys, items) = (
                hash_values(values.as_map().keys())?,
                hash_values(values.as_map().values())?,
            );
            fold_collections(
                keys.into_iter()
                    .zip(items)
                    .map(|(key, item)| key ^ item)
                    .collect(),
                i32::wrapping_add,
            )?
        }
        Struct(_) => {
            let hashes = combine_columns(values.as_struct().columns(), values.len())?
                .into_iter()
                .enumerate();
            hashes
                .map(|(row, hash)| if values.is_null(row) { 0 } else { hash })
                .collect()
        }
        Decimal128(_, scale) => values
            .as_primitive::<Decimal128Type>()
            .iter()
            .map(|unscaled| hash_decimal(unscaled.unwrap_or(0), (*scale).into()))
            .collect(),
        Timestamp(..) => {
            let micros = convert_array(values, &TIMESTAMP)?;
            micros
                .as_primitive::<TimestampMicrosecondType>()
                .iter()
                .map(|micros| hash_timestamp(micros.unwrap_or(0)))
                .collect()
        }
        bytes if is_binary(bytes) => {
            let hash_bytes = |bytes: &[u8]| {
                bytes
                    .iter()
                    .map(|byte| byte.cast_signed().into())
                    .fold(1, combine)
            };
            convert_array(values, &Binary)?
                .as_binary::<i32>()
                .iter()
                .map(|bytes| bytes.map_or(0, hash_bytes))
                .collect()
        }
        other => {
            let hive_type = HiveType::from_arrow(other).map_err(to_datafusion_error)?;
            let values = convert_array(values, &hive_type.to_arrow())?;
            BucketingVersion::V1
                .compute_hashes(&[(&values, &hive_type)])
                .map_err(to_datafusion_error)?
        }
    })
}

fn hash_timestamp(micros: i64) -> i32 {
    let bits = (micros.div_euclid(1_000_000) << 30) | (micros.rem_euclid(1_000_000) * 1000);
    (bits ^ (bits >> 32)) as i32
}

/// The hash code of a `BigDecimal` without trailing zeros in its fraction.
fn hash_decimal(mut unscaled: i128, mut scale: i32) -> i32 {
    while scale > 0 && unscaled % 10 == 0 {
        (unscaled, scale) = (unscaled / 10, scale - 1);
    }
    let words = [96, 64, 32, 0].map(|shift| (unscaled.unsigned_abs() >> shift) as i32);
    combine(
        words
            .into_iter()
            .fold(0, combine)
            .wrapping_mul(unscaled.signum() as i32),
        scale,
    )
}
