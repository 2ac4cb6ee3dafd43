//! Column statistics in Glue.

use aws_sdk_glue::error::BuildError;
use aws_sdk_glue::primitives::{Blob, DateTime};
use aws_sdk_glue::types::{self as glue, ColumnStatisticsType as Kind};
use datafusion_hive_model::{Result, Table, Value};

use super::client::{Client, NOT_FOUND, get_error_code, ignore_not_found};
use super::objects::convert_build_error;
use super::partitions::request;
use crate::remote::RetryPolicy::Idempotent;
use crate::remote::statistics::{self, StatisticsKind, encode_count};
use crate::remote::{self, try_concat_buffered};
use crate::{ColumnStatistics, rules};

const GET_LIMIT: usize = 100;
const UPDATE_LIMIT: usize = 25;
const SECONDS_PER_DAY: i64 = 86_400;

impl Client {
    pub(super) async fn get_column_statistics(
        &self,
        table: &Table,
        partition: Option<&[String]>,
    ) -> Result<Vec<ColumnStatistics>> {
        let action = partition.map_or(
            "GetColumnStatisticsForTable",
            |_| "GetColumnStatisticsForPartition",
        );
        let names = table
            .storage
            .columns
            .iter()
            .map(|column| column.name.clone())
            .collect();
        let stored = self.send_in_batches(action, names, GET_LIMIT, |names| async move {
            let (stored, errors) = if let Some(values) = partition {
                let request = request!(self, get_column_statistics_for_partition, table);
                let request = request
                    .set_partition_values(Some(values.to_vec()))
                    .set_column_names(Some(names));
                let output = self
                    .send_request(action, Idempotent, || request.clone().send())
                    .await?;
                (output.column_statistics_list, output.errors)
            } else {
                let request = request!(self, get_column_statistics_for_table, table)
                    .set_column_names(Some(names));
                let output = self
                    .send_request(action, Idempotent, || request.clone().send())
                    .await?;
                (output.column_statistics_list, output.errors)
            };
            let failed = errors
                .into_iter()
                .flatten()
                .filter(|failure| get_error_code(failure.error()) != NOT_FOUND);
            let retryable = failed.map(|failure| {
                self.check_retryable(action, failure.error())
                    .map(|()| failure.column_name)
            });
            Ok((
                stored.unwrap_or_default(),
                retryable
                    .filter_map(Result::transpose)
                    .collect::<Result<_>>()?,
            ))
        });
        let mut found: Vec<_> = stored
            .await?
            .into_iter()
            .filter_map(|stored| decode_statistics(table, stored))
            .collect();
        found.sort_by(|a, b| a.column.cmp(&b.column));
        Ok(found)
    }

    pub(super) async fn set_column_statistics(
        &self,
        table: &Table,
        partition: Option<&[String]>,
        columns: &[ColumnStatistics],
    ) -> Result<()> {
        let action = partition.map_or(
            "UpdateColumnStatisticsForTable",
            |_| "UpdateColumnStatisticsForPartition",
        );
        let columns = columns
            .iter()
            .map(|column| encode_statistics(table, column))
            .collect::<Result<_>>()?;
        let updated = self.send_in_batches(action, columns, UPDATE_LIMIT, |columns| async move {
            let errors = if let Some(values) = partition {
                let request = request!(self, update_column_statistics_for_partition, table);
                let request = request
                    .set_partition_values(Some(values.to_vec()))
                    .set_column_statistics_list(Some(columns));
                let output = ignore_not_found(
                    self.send_request(action, Idempotent, || request.clone().send())
                        .await,
                )?;
                output
                    .ok_or_else(|| rules::create_missing_partition_error(table, values))?
                    .errors
            } else {
                let request = request!(self, update_column_statistics_for_table, table)
                    .set_column_statistics_list(Some(columns));
                self.send_request(action, Idempotent, || request.clone().send())
                    .await?
                    .errors
            };
            let failed = errors.into_iter().flatten();
            let retryable = failed.map(|failure| {
                self.check_retryable(action, failure.error())
                    .map(|()| failure.column_statistics)
            });
            Ok((
                Vec::<()>::new(),
                retryable
                    .filter_map(Result::transpose)
                    .collect::<Result<_>>()?,
            ))
        });
        updated.await.map(drop)
    }

    pub(super) async fn delete_column_statistics(
        &self,
        table: &Table,
        partition: Option<&[String]>,
    ) -> Result<()> {
        let stored = self.get_column_statistics(table, partition).await?;
        let deletions = stored
            .into_iter()
            .map(|ColumnStatistics { column, .. }| async move {
                let deleted = if let Some(values) = partition {
                    let request = request!(self, delete_column_statistics_for_partition, table);
                    let request = request
                        .set_partition_values(Some(values.to_vec()))
                        .column_name(column);
                    self.send_request("DeleteColumnStatisticsForPartition", Idempotent, || {
                        request.clone().send()
                    })
                    .await
                    .map(drop)
                } else {
                    let request = request!(self, delete_column_statistics_for_table, table)
                        .column_name(column);
                    self.send_request("DeleteColumnStatisticsForTable", Idempotent, || {
                        request.clone().send()
                    })
                    .await
                    .map(drop)
                };
                ignore_not_found(deleted).map(Vec::from_iter)
            });
        try_concat_buffered(deletions.collect()).await.map(drop)
    }
}

fn decode_statistics(table: &Table, stored: glue::ColumnStatistics) -> Option<ColumnStatistics> {
    let (column, hive_type) =
        rules::find_data_column(table, &stored.column_name.to_lowercase()).ok()?;
    let (shape, data) = (
        StatisticsKind::from_hive_type(&hive_type).ok()?,
        stored.statistics_data?,
    );
    let count = |count: i64| u64::try_from(count).ok();
    let base = |nulls| ColumnStatistics {
        column: column.name.clone(),
        null_count: count(nulls),
        ..ColumnStatistics::default()
    };
    // A bound of zero is not sent, so only the distinct count distinguishes it from a missing
    // bound.
    let range = |nulls, distinct, bounds: [Option<Value>; 2]| {
        let [min, max] = bounds.map(|bound| bound.filter(|_| distinct != 0));
        ColumnStatistics {
            distinct_count: count(distinct),
            min,
            max,
            ..base(nulls)
        }
    };
    let sized = |nulls, average, max| ColumnStatistics {
        average_length: Some(average),
        max_length: count(max),
        ..base(nulls)
    };
    Some(match shape {
        StatisticsKind::Boolean => {
            let data = data.boolean_column_statistics_data?;
            ColumnStatistics {
                true_count: count(data.number_of_trues),
                false_count: count(data.number_of_falses),
                ..base(data.number_of_nulls)
            }
        }
        StatisticsKind::Long | StatisticsKind::Timestamp => {
            let data = data.long_column_statistics_data?;
            let bounds = [data.minimum_value, data.maximum_value].map(|bound| {
                matches!(shape, StatisticsKind::Long).then_some(Value::Integer(bound))
            });
            range(data.number_of_nulls, data.number_of_distinct_values, bounds)
        }
        StatisticsKind::Double => {
            let data = data.double_column_statistics_data?;
            let bounds =
                [data.minimum_value, data.maximum_value].map(|bound| Some(Value::Double(bound)));
            range(data.number_of_nulls, data.number_of_distinct_values, bounds)
        }
        StatisticsKind::Decimal { scale } => {
            let data = data.decimal_column_statistics_data?;
            let decimal = |number: glue::DecimalNumber| {
                statistics::decode_decimal(
                    number.unscaled_value.as_ref(),
                    number.scale.into(),
                    scale,
                )
            };
            let bounds = [data.minimum_value, data.maximum_value].map(|bound| decimal(bound?));
            range(data.number_of_nulls, data.number_of_distinct_values, bounds)
        }
        StatisticsKind::Date => {
            let data = data.date_column_statistics_data?;
            let days = |time: DateTime| {
                time.secs()
                    .div_euclid(SECONDS_PER_DAY)
                    .try_into()
                    .ok()
                    .map(Value::Date)
            };
            let bounds = [data.minimum_value, data.maximum_value].map(|bound| days(bound?));
            range(data.number_of_nulls, data.number_of_distinct_values, bounds)
        }
        StatisticsKind::String => {
            let data = data.string_column_statistics_data?;
            let lengths = sized(
                data.number_of_nulls,
                data.average_length,
                data.maximum_length,
            );
            ColumnStatistics {
                distinct_count: count(data.number_of_distinct_values),
                ..lengths
            }
        }
        StatisticsKind::Binary => {
            let data = data.binary_column_statistics_data?;
            sized(
                data.number_of_nulls,
                data.average_length,
                data.maximum_length,
            )
        }
    })
}

fn encode_statistics(
    table: &Table,
    statistics: &ColumnStatistics,
) -> Result<glue::ColumnStatistics> {
    let (column, hive_type) = rules::find_data_column(table, &statistics.column)?;
    let stored = glue::ColumnStatistics::builder()
        .column_name(&column.name)
        .column_type(&column.type_name)
        .analyzed_time(DateTime::from_secs(remote::get_epoch_seconds()))
        .statistics_data(
            encode_statistics_data(StatisticsKind::from_hive_type(&hive_type)?, statistics)
                .map_err(convert_build_error)?,
        );
    stored.build().map_err(convert_build_error)
}

fn encode_statistics_data(
    shape: StatisticsKind,
    from: &ColumnStatistics,
) -> Result<glue::ColumnStatisticsData, BuildError> {
    let (nulls, distinct) = (
        encode_count(from.null_count),
        encode_count(from.distinct_count),
    );
    // The builders have the same methods but share no trait.
    macro_rules! range {
        ($data:ident, $bound:pat $(if $guard:expr)? => $stored:expr) => {{
            let [min, max] = [&from.min, &from.max].map(|bound| match bound {
                Some($bound) $(if $guard)? => $stored,
                _ => None,
            });
            let data = glue::$data::builder().number_of_nulls(nulls).number_of_distinct_values(distinct);
            data.set_minimum_value(min).set_maximum_value(max).build()
        }};
    }
    macro_rules! sized {
        ($data:ident) => {
            (glue::$data::builder().number_of_nulls(nulls))
                .maximum_length(encode_count(from.max_length))
                .average_length(from.average_length.unwrap_or_default())
        };
    }
    let data = glue::ColumnStatisticsData::builder();
    let data = match shape {
        StatisticsKind::Boolean => data.r#type(Kind::Boolean).boolean_column_statistics_data(
            (glue::BooleanColumnStatisticsData::builder().number_of_nulls(nulls))
                .number_of_trues(encode_count(from.true_count))
                .number_of_falses(encode_count(from.false_count))
                .build(),
        ),
        StatisticsKind::Long | StatisticsKind::Timestamp => data.r#type(Kind::Long).long_column_statistics_data(
            range!(LongColumnStatisticsData, Value::Integer(value) => Some(*value)),
        ),
        StatisticsKind::Double => data.r#type(Kind::Double).double_column_statistics_data(
            range!(DoubleColumnStatisticsData, Value::Double(value) if value.is_finite() => Some(*value)),
        ),
        StatisticsKind::Decimal { scale } => {
            let number = |digits: &i128| glue::DecimalNumber::builder().unscaled_value(Blob::new(digits.to_be_bytes())).scale(scale.into()).build();
            data.r#type(Kind::Decimal).decimal_column_statistics_data(range!(DecimalColumnStatisticsData, Value::Decimal(digits) => number(digits).ok()))
        }
        StatisticsKind::Date => {
            let midnight = |days: &i32| DateTime::from_secs(i64::from(*days) * SECONDS_PER_DAY);
            data.r#type(Kind::Date).date_column_statistics_data(range!(DateColumnStatisticsData, Value::Date(days) => Some(midnight(days))))
        }
        StatisticsKind::String => (data.r#type(Kind::String)).string_column_statistics_data(sized!(StringColumnStatisticsData).number_of_distinct_values(distinct).build()),
        StatisticsKind::Binary => (data.r#type(Kind::Binary)).binary_column_statistics_data(sized!(BinaryColumnStatisticsData).build()),
    };
    data.build()
}
