//! Column statistics in a Hive Metastore.

use datafusion_hive_model::{Result, Table, Value, format_partition_name};

use super::client::{Client, RESULT, wrap_argument};
use super::methods;
use super::tables::ignore_not_found;
use super::wire::{Node, Struct};
use crate::remote::statistics::{self, StatisticsKind, encode_count};
use crate::{ColumnStatistics, remote, rules};

/// Hive 4 stores statistics per engine, and Trino uses Hive's too.
const ENGINE: &str = "hive";

// The members of the union `ColumnStatisticsData`.
const BOOLEAN: i16 = 1;
const LONG: i16 = 2;
const DOUBLE: i16 = 3;
const STRING: i16 = 4;
const BINARY: i16 = 5;
const DECIMAL: i16 = 6;
const DATE: i16 = 7;

impl Client {
    pub(super) async fn get_column_statistics(
        &self,
        table: &Table,
        partition: Option<&[String]>,
    ) -> Result<Vec<ColumnStatistics>> {
        let stored = self.get_raw_statistics(table, partition).await?;
        let mut found: Vec<_> = stored
            .iter()
            .filter_map(|stored| decode_statistics(table, stored))
            .collect();
        found.sort_by(|a, b| a.column.cmp(&b.column));
        Ok(found)
    }

    async fn get_raw_statistics(
        &self,
        table: &Table,
        partition: Option<&[String]>,
    ) -> Result<Vec<Struct>> {
        let columns: Vec<_> = table
            .storage
            .columns
            .iter()
            .map(|column| column.name.clone())
            .collect();
        let Some(values) = partition else {
            let request = self
                .build_table_request(table, 4)
                .with(3, columns.as_slice())
                .with(6, ENGINE);
            let reply = self
                .call_method(methods::GET_TABLE_STATISTICS, wrap_argument(request))
                .await?;
            return Ok(reply.get_struct(RESULT).get_structs(1).cloned().collect());
        };
        let name = [format_partition_name(&table.partition_keys, values)];
        let request = self
            .build_table_request(table, 5)
            .with(3, columns.as_slice())
            .with(4, &name[..])
            .with(7, ENGINE);
        let reply = self
            .call_method(methods::GET_PARTITION_STATISTICS, wrap_argument(request))
            .await?;
        let columns = reply
            .get_struct(RESULT)
            .get_map_entries(1)
            .iter()
            .flat_map(|(_, columns)| columns.as_list());
        Ok(columns.filter_map(Node::as_struct).cloned().collect())
    }

    pub(super) async fn set_column_statistics(
        &self,
        table: &Table,
        partition: Option<&[String]>,
        statistics: &[ColumnStatistics],
    ) -> Result<()> {
        let columns = statistics
            .iter()
            .map(|column| encode_statistics(table, column))
            .collect::<Result<Vec<_>>>()?;
        if let Some(values) = partition
            && self
                .get_partitions_by_values(table, &[values.to_vec()])
                .await?
                .is_empty()
        {
            return Err(rules::create_missing_partition_error(table, values));
        }
        if columns.is_empty() {
            return Ok(());
        }
        let subject = (Struct::new()
            .with(1, partition.is_none())
            .with(2, &table.schema)
            .with(3, &table.name))
        .with_optional(
            4,
            partition.map(|values| format_partition_name(&table.partition_keys, values)),
        )
        .with(5, remote::get_epoch_seconds())
        .with_optional(6, self.get_catalog());
        let method = partition.map_or(methods::SET_TABLE_STATISTICS, |_| {
            methods::SET_PARTITION_STATISTICS
        });
        let statistics = Struct::new()
            .with(1, subject)
            .with(2, Node::from_structs(columns))
            .with(4, ENGINE);
        self.call_method(method, wrap_argument(statistics))
            .await
            .map(drop)
    }

    pub(super) async fn delete_column_statistics(
        &self,
        table: &Table,
        partition: Option<&[String]>,
    ) -> Result<()> {
        for stored in self.get_raw_statistics(table, partition).await? {
            let (arguments, column) = (self.build_table_arguments(table), stored.get_string(1));
            let answer = match partition
                .map(|values| format_partition_name(&table.partition_keys, values))
            {
                Some(name) => self.try_call(
                    methods::DELETE_PARTITION_STATISTICS,
                    arguments.with(3, name).with(4, column).with(5, ENGINE),
                ),
                None => self.try_call(
                    methods::DELETE_TABLE_STATISTICS,
                    arguments.with(3, column).with(4, ENGINE),
                ),
            };
            ignore_not_found(answer.await?)?;
        }
        Ok(())
    }
}

/// Every member has the null count in field 3 and any distinct count in field 4. Fields 1 and 2 are
/// the bounds, the two lengths or the two boolean counts.
fn decode_statistics(table: &Table, stored: &Struct) -> Option<ColumnStatistics> {
    let (column, hive_type) =
        rules::find_data_column(table, &stored.get_string(1).to_lowercase()).ok()?;
    let (&member, data) = stored.get_struct(3).0.first_key_value()?;
    let (shape, data) = (
        StatisticsKind::from_hive_type(&hive_type).ok()?,
        data.as_struct()?,
    );
    let count = |id| u64::try_from(data.get_integer(id)?).ok();
    let double = |id| match data.get(id) {
        Some(Node::Double(value)) => Some(*value),
        _ => None,
    };
    let bound = |id| match (member, shape, data.get_struct(id).get(1)) {
        (LONG, StatisticsKind::Long, _) => data.get_integer(id).map(Value::Integer),
        (DOUBLE, StatisticsKind::Double, _) => double(id).map(Value::Double),
        (DATE, StatisticsKind::Date, Some(Node::I64(days))) => {
            i32::try_from(*days).ok().map(Value::Date)
        }
        (DECIMAL, StatisticsKind::Decimal { scale }, Some(Node::Bytes(digits))) => {
            statistics::decode_decimal(digits, data.get_struct(id).get_integer(3)?, scale)
        }
        _ => None,
    };
    let sized = matches!(member, STRING | BINARY);
    Some(ColumnStatistics {
        column: column.name.clone(),
        null_count: count(3),
        distinct_count: count(4),
        min: bound(1),
        max: bound(2),
        max_length: count(1).filter(|_| sized),
        average_length: double(2).filter(|_| sized),
        true_count: count(1).filter(|_| member == BOOLEAN),
        false_count: count(2).filter(|_| member == BOOLEAN),
    })
}

fn encode_statistics(table: &Table, statistics: &ColumnStatistics) -> Result<Struct> {
    let (column, hive_type) = rules::find_data_column(table, &statistics.column)?;
    let shape = StatisticsKind::from_hive_type(&hive_type)?;
    let bound = |value: &Option<Value>| match (shape, value.as_ref()?) {
        (StatisticsKind::Long, Value::Integer(value)) => Some(Node::I64(*value)),
        (StatisticsKind::Double, Value::Double(value)) if value.is_finite() => {
            Some(Node::Double(*value))
        }
        (StatisticsKind::Date, Value::Date(days)) => {
            Some(Struct::new().with(1, i64::from(*days)).into())
        }
        (StatisticsKind::Decimal { scale }, Value::Decimal(digits)) => Some(
            Struct::new()
                .with(1, Node::Bytes(digits.to_be_bytes().into()))
                .with(3, i16::from(scale))
                .into(),
        ),
        _ => None,
    };
    let nulls = Struct::new().with(3, encode_count(statistics.null_count));
    let counts = nulls
        .clone()
        .with(4, encode_count(statistics.distinct_count));
    let bounds = counts
        .clone()
        .with_optional(1, bound(&statistics.min))
        .with_optional(2, bound(&statistics.max));
    let lengths = |data: Struct| {
        data.with(1, encode_count(statistics.max_length))
            .with(2, statistics.average_length.unwrap_or_default())
    };
    let (member, data) = match shape {
        StatisticsKind::Boolean => (
            BOOLEAN,
            nulls
                .with(1, encode_count(statistics.true_count))
                .with(2, encode_count(statistics.false_count)),
        ),
        StatisticsKind::Long | StatisticsKind::Timestamp => (LONG, bounds),
        StatisticsKind::Double => (DOUBLE, bounds),
        StatisticsKind::Decimal { .. } => (DECIMAL, bounds),
        StatisticsKind::Date => (DATE, bounds),
        StatisticsKind::String => (STRING, lengths(counts)),
        StatisticsKind::Binary => (BINARY, lengths(nulls)),
    };
    Ok(Struct::new()
        .with(1, &column.name)
        .with(2, &column.type_name)
        .with(3, Struct::new().with(member, data)))
}
