//! Computes the bucket of a row, following Hive's `ObjectInspectorUtils.getBucketHashCode`.

use std::collections::BTreeSet;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type,
};
use arrow_array::{Array, ArrayAccessor, ArrayRef};
use serde::{Deserialize, Serialize};

use crate::{Error, Field, HiveType, Result, TupleDomain, Value};

/// Beyond this many combinations of key values, nearly every bucket is touched anyway.
const MAX_COMBINATIONS: usize = 100_000;

/// The hash that a bucketed table uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum BucketingVersion {
    /// Java's hash codes.
    V1,
    /// Murmur3, the default since Hive 3.
    V2,
}

impl HiveType {
    /// Whether rows can be bucketed by a column of this type. Hive's versions disagree on the
    /// hashes of the others, and Trino rejects them.
    pub fn is_bucketable(&self) -> bool {
        match self {
            Self::Array(element) => element.is_bucketable(),
            Self::Map(key, value) => key.is_bucketable() && value.is_bucketable(),
            Self::Decimal { .. } | Self::Char(_) | Self::Binary => false,
            Self::Timestamp(_) | Self::TimestampTz | Self::Struct(_) | Self::Union(_) => false,
            _ => true,
        }
    }
}

impl BucketingVersion {
    /// The hash of each row of `keys`: arrays of equal length, each with its column's type.
    ///
    /// # Errors
    /// If a type is not bucketable, or an array is not of its type.
    pub fn compute_hashes(self, keys: &[(&ArrayRef, &HiveType)]) -> Result<Vec<i32>> {
        let mut rows = vec![0; keys.first().map_or(0, |(array, _)| array.len())];
        for (array, hive_type) in keys {
            let hashes = self.hash_column(array, hive_type).ok_or_else(|| {
                Error::unsupported(format!("bucketing by type {hive_type} is not supported"))
            })?;
            for (row, hash) in rows.iter_mut().zip(hashes) {
                *row = combine_hashes(*row, hash);
            }
        }
        Ok(rows)
    }

    /// The bucket, from 0 and out of `count`, of each row of `keys`.
    ///
    /// # Errors
    /// As for [`Self::compute_hashes`].
    pub fn compute_buckets(self, keys: &[(&ArrayRef, &HiveType)], count: u32) -> Result<Vec<u32>> {
        let hashes = self.compute_hashes(keys)?.into_iter();
        Ok(hashes.map(|hash| get_bucket_number(hash, count)).collect())
    }

    /// The buckets that can hold rows which satisfy `constraint`, or `None` if any may.
    pub fn find_matching_buckets(
        self,
        keys: &[Field],
        count: u32,
        constraint: &TupleDomain,
    ) -> Option<BTreeSet<u32>> {
        let mut rows = vec![0];
        for key in keys {
            let domain = constraint.get(&key.name)?;
            let points = domain.get_discrete_values()?.into_iter().map(Some);
            let values = points.chain(domain.is_nullable().then_some(None));
            let array = Value::to_array(values, &key.hive_type).ok()?;
            let hashes = self.hash_column(&array, &key.hive_type)?;
            if rows.len() * hashes.len() > MAX_COMBINATIONS {
                return None;
            }
            rows = rows
                .into_iter()
                .flat_map(|row| hashes.iter().map(move |&hash| combine_hashes(row, hash)))
                .collect();
        }
        (!keys.is_empty()).then(|| {
            rows.into_iter()
                .map(|hash| get_bucket_number(hash, count))
                .collect()
        })
    }

    fn hash_column(self, array: &dyn Array, hive_type: &HiveType) -> Option<Vec<i32>> {
        let select_hash = |v1: i32, bytes: &[u8]| match self {
            Self::V1 => v1,
            Self::V2 => hash_murmur3(bytes),
        };
        let int = |value: i32| select_hash(value, &value.to_be_bytes());
        let fold = |value: i64| (value ^ (value >> 32)) as i32;
        Some(match hive_type {
            HiveType::Boolean => hash_values(array.as_boolean_opt()?, i32::from),
            HiveType::TinyInt => hash_values(array.as_primitive_opt::<Int8Type>()?, i32::from),
            HiveType::SmallInt => hash_values(array.as_primitive_opt::<Int16Type>()?, |value| {
                select_hash(value.into(), &value.to_be_bytes())
            }),
            HiveType::Int => hash_values(array.as_primitive_opt::<Int32Type>()?, int),
            HiveType::Date => hash_values(array.as_primitive_opt::<Date32Type>()?, int),
            HiveType::BigInt => hash_values(array.as_primitive_opt::<Int64Type>()?, |value| {
                select_hash(fold(value), &value.to_be_bytes())
            }),
            // Version 2 passes the bits to `ByteBuffer.putFloat`, which converts them as a number.
            HiveType::Float => hash_values(array.as_primitive_opt::<Float32Type>()?, |value| {
                let bits = if value.is_nan() {
                    0x7FC0_0000
                } else {
                    value.to_bits() as i32
                };
                select_hash(bits, &(bits as f32).to_be_bytes())
            }),
            HiveType::Double => hash_values(array.as_primitive_opt::<Float64Type>()?, |value| {
                let bits = if value.is_nan() {
                    0x7FF8 << 48
                } else {
                    value.to_bits() as i64
                };
                select_hash(fold(bits), &(bits as f64).to_be_bytes())
            }),
            HiveType::String | HiveType::Varchar(_) => {
                // A varchar is hashed by Hadoop's `Text`, which starts from 1.
                let start = i32::from(*hive_type != HiveType::String);
                let hash = |text: &str| match self {
                    Self::V1 => text.bytes().map(sign_extend).fold(start, combine_hashes),
                    Self::V2 => hash_murmur3(text.as_bytes()),
                };
                match array.as_string_view_opt() {
                    Some(views) => hash_values(views, hash),
                    None => hash_values(array.as_string_opt::<i32>()?, hash),
                }
            }
            HiveType::Array(element) => {
                let lists = array.as_list_opt::<i32>()?;
                let elements = self.hash_column(lists.values(), element)?;
                hash_collections(array, lists.offsets(), &elements, combine_hashes)
            }
            HiveType::Map(key, value) => {
                let maps = array.as_map_opt()?;
                let mut entries = self.hash_column(maps.keys(), key)?;
                let values = Self::V1.hash_column(maps.values(), value)?;
                entries.iter_mut().zip(values).for_each(|(k, v)| *k ^= v);
                hash_collections(array, maps.offsets(), &entries, i32::wrapping_add)
            }
            _ => return None,
        })
    }
}

fn get_bucket_number(hash: i32, count: u32) -> u32 {
    (hash & i32::MAX) as u32 % count.max(1)
}

fn combine_hashes(hash: i32, next: i32) -> i32 {
    hash.wrapping_mul(31).wrapping_add(next)
}

fn sign_extend(byte: u8) -> i32 {
    byte.cast_signed().into()
}

fn hash_values<A: ArrayAccessor>(array: A, hash: impl Fn(A::Item) -> i32) -> Vec<i32> {
    let row = |row| {
        if array.is_null(row) {
            0
        } else {
            hash(array.value(row))
        }
    };
    (0..array.len()).map(row).collect()
}

fn hash_collections(
    array: &dyn Array,
    offsets: &[i32],
    items: &[i32],
    add: fn(i32, i32) -> i32,
) -> Vec<i32> {
    let row = |row: usize| {
        let items = &items[offsets[row] as usize..offsets[row + 1] as usize];
        if array.is_null(row) {
            0
        } else {
            items.iter().copied().fold(0, add)
        }
    };
    (0..array.len()).map(row).collect()
}

/// Hive's `Murmur3.hash32`. Unlike the standard one, it sign-extends the last 1 to 3 bytes.
fn hash_murmur3(bytes: &[u8]) -> i32 {
    let scramble = |k: u32| {
        k.wrapping_mul(0xCC9E_2D51)
            .rotate_left(15)
            .wrapping_mul(0x1B87_3593)
    };
    let (blocks, tail) = bytes.as_chunks::<4>();
    let mut hash = 104_729_u32;
    for block in blocks {
        hash ^= scramble(u32::from_le_bytes(*block));
        hash = hash
            .rotate_left(13)
            .wrapping_mul(5)
            .wrapping_add(0xE654_6B64);
    }
    let tail = tail
        .iter()
        .rfold(0, |k, &byte| (k << 8) ^ sign_extend(byte));
    hash ^= scramble(tail as u32) ^ bytes.len() as u32;
    hash = (hash ^ (hash >> 16)).wrapping_mul(0x85EB_CA6B);
    hash = (hash ^ (hash >> 13)).wrapping_mul(0xC2B2_AE35);
    (hash ^ (hash >> 16)) as i32
}
