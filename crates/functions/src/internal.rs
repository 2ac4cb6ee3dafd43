//! Functions that the planner puts into expressions, and that queries cannot name.

use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::DataType;
use datafusion_common::Result;
use datafusion_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDFImpl, Signature, Volatility};
use datafusion_hive_model::{BucketingVersion, HiveType};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::kernel::invoke_kernel;
use crate::to_datafusion_error;

/// A function with parameters that are fixed when a statement is planned.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum InternalFunction {
    /// The bucket of its arguments.
    Bucket {
        /// The hash function.
        version: BucketingVersion,
        /// The number of buckets.
        count: u32,
        /// The Hive types of the arguments, where they are known.
        declared: Vec<Option<HiveType>>,
    },
    /// Arrow's cast, which pairs struct fields by name only if all the names are there, and else by position.
    #[serde(serialize_with = "print_type", deserialize_with = "parse_type")]
    CastNested(DataType),
    /// Hive's `rand(seed)`.
    SeededRandom(crate::SeededRandom),
    /// A cast in the trino dialect.
    TrinoCast(crate::TrinoCast),
}

impl InternalFunction {
    fn apply(&self, arguments: &[ArrayRef], row_count: usize) -> Result<ArrayRef> {
        Ok(match self {
            Self::Bucket {
                version,
                count,
                declared,
            } => {
                let types = arguments.iter().zip(declared).map(|(key, declared)| {
                    declared
                        .clone()
                        .map_or_else(|| HiveType::from_arrow(key.data_type()), Ok)
                });
                let types = types
                    .collect::<Result<Vec<_>, _>>()
                    .map_err(to_datafusion_error)?;
                let keys: Vec<_> = arguments.iter().zip(&types).collect();
                Arc::new(UInt32Array::from(
                    version
                        .compute_buckets(&keys, *count)
                        .map_err(to_datafusion_error)?,
                ))
            }
            Self::SeededRandom(generator) => Arc::new(generator.generate_doubles(row_count)),
            Self::TrinoCast(cast) => cast.apply(&arguments[0])?,
            Self::CastNested(to) => cast_with_options(
                &arguments[0],
                to,
                &CastOptions {
                    safe: false,
                    ..Default::default()
                },
            )?,
        })
    }
}

impl ScalarUDFImpl for InternalFunction {
    fn name(&self) -> &str {
        match self {
            Self::Bucket { .. } => "hive_bucket",
            Self::TrinoCast(cast) => &cast.name,
            Self::SeededRandom(_) => "seeded_rand",
            Self::CastNested(_) => "cast_nested",
        }
    }

    fn signature(&self) -> &Signature {
        static ANY: LazyLock<Signature> =
            LazyLock::new(|| Signature::variadic_any(Volatility::Immutable));
        static VOLATILE: LazyLock<Signature> =
            LazyLock::new(|| Signature::nullary(Volatility::Volatile));
        match self {
            Self::SeededRandom(_) => &VOLATILE,
            _ => &ANY,
        }
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        Ok(match self {
            Self::Bucket { .. } => DataType::UInt32,
            Self::TrinoCast(cast) => cast.resolve_type(&types[0])?,
            Self::SeededRandom(_) => DataType::Float64,
            Self::CastNested(to) => to.clone(),
        })
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        match self {
            // `invoke_kernel` takes a call without arguments for a constant.
            Self::SeededRandom(_) => self.apply(&[], call.number_rows).map(Into::into),
            _ => invoke_kernel(&call, |arguments| self.apply(arguments, call.number_rows)),
        }
    }
}

fn print_type<S: Serializer>(data_type: &DataType, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(data_type)
}

fn parse_type<'a, D: Deserializer<'a>>(deserializer: D) -> Result<DataType, D::Error> {
    String::deserialize(deserializer)?
        .parse()
        .map_err(serde::de::Error::custom)
}
