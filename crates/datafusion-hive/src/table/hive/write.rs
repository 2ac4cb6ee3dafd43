//! Writes to a Hive table: files are staged, and the commit protocol moves them into their
//! directories.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use datafusion::arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use datafusion::catalog::Session;
use datafusion_hive_formats::{FileStatistics, Format, WriteOptions};
use datafusion_hive_model::{Column, Error, Result, SortColumn, StorageDescriptor, Value};
use datafusion_hive_warehouse::{self as warehouse, Listing, StagedFile};
use futures::FutureExt;

use super::TableState;
use crate::options::{ExistingPartitions, HiveOptions, get_query_time};
use crate::table::{HiveFileTable, WriteMode};
use crate::write::{
    FileEncoding, OutputFile, PartitionWriter, TransactionFactory, WriteTransaction, check_columns,
    check_partition_value,
};

/// Validates the write. `read` holds the listings of this same table that the input reads.
pub(crate) fn prepare_write(
    hive: &HiveFileTable,
    session: &dyn Session,
    mode: &WriteMode,
    read: Vec<Arc<Listing>>,
) -> Result<TransactionFactory> {
    let (warehouse, now) = (hive.get_warehouse(session), get_query_time(session));
    warehouse.check_writable()?;
    let options = HiveOptions::from_config(session.config_options());
    let kind = match (&hive.state, mode.get_existing_partitions_behavior(options)) {
        (TableState::New, _) => warehouse::WriteMode::Create,
        (TableState::Rewriting(listing), _) => warehouse::WriteMode::Replace(
            listing
                .partitions
                .iter()
                .flat_map(|partition| partition.files.clone())
                .collect(),
        ),
        (TableState::Stored, ExistingPartitions::Append) => warehouse::WriteMode::Append,
        (TableState::Stored, ExistingPartitions::Overwrite) => warehouse::WriteMode::Overwrite,
        (TableState::Stored, ExistingPartitions::Error) => warehouse::WriteMode::ErrorIfExists,
    };
    let plan = Arc::new(HiveWritePlan {
        encoding: Arc::new(create_encoding(
            hive,
            &hive.table.storage,
            WriteOptions {
                compression: options.compression_codec,
            },
        )?),
        bucket_columns: find_bucket_columns(hive)?,
        static_values: mode
            .static_partition
            .iter()
            .map(|(_, value)| value.clone())
            .collect(),
        hive: hive.clone(),
        input_listings: read,
    });
    Ok(Arc::new(move || {
        let (plan, warehouse, kind) = (Arc::clone(&plan), warehouse.clone(), kind.clone());
        async move {
            let write = warehouse
                .begin_transaction(&plan.hive.table, kind, now)
                .await?;
            plan.input_listings
                .iter()
                .for_each(|listing| write.record_read(listing));
            if !plan.static_values.is_empty() {
                write.get_destination(&plan.static_values).await?;
            }
            Ok(Arc::new(HiveWriteTransaction {
                plan,
                transaction: write,
            }) as _)
        }
        .boxed()
    }))
}

fn create_encoding(
    hive: &HiveFileTable,
    storage: &StorageDescriptor,
    options: WriteOptions,
) -> Result<FileEncoding> {
    let format = Format::new(storage, &hive.table.parameters)?;
    format.check_writable(hive.data_fields())?;
    Ok(FileEncoding {
        format,
        fields: hive.data_fields().into(),
        options,
    })
}

fn find_bucket_columns(hive: &HiveFileTable) -> Result<Vec<usize>> {
    let names = hive
        .table
        .storage
        .buckets
        .iter()
        .flat_map(|buckets| &buckets.columns);
    let position = |name: &String| {
        hive.data_fields()
            .iter()
            .position(|field| field.name.eq_ignore_ascii_case(name))
    };
    names
        .map(|name| {
            position(name).ok_or_else(|| {
                Error::invalid(format!("bucket column {name} is not a column of the table"))
            })
        })
        .collect()
}

struct HiveWritePlan {
    hive: HiveFileTable,
    /// The encoding of a partition that uses the table's storage descriptor.
    encoding: Arc<FileEncoding>,
    bucket_columns: Vec<usize>,
    static_values: Vec<Option<Value>>,
    input_listings: Vec<Arc<Listing>>,
}

impl HiveWritePlan {
    /// Returns the encoding for an existing partition, which keeps the format in its `storage`.
    fn get_partition_encoding(&self, storage: &StorageDescriptor) -> Result<Arc<FileEncoding>> {
        let table_storage = &self.hive.table.storage;
        let hashed = |storage: &StorageDescriptor| {
            storage
                .buckets
                .as_ref()
                .map(|buckets| (buckets.columns.clone(), buckets.count))
        };
        if storage.buckets.is_some() && hashed(storage) != hashed(table_storage) {
            return Err(Error::unsupported(
                "the partition's bucket columns or bucket count differ from the table's",
            )
            .with_help("drop the partition first"));
        }
        let same_format = (
            &storage.serde,
            &storage.input_format,
            &storage.serde_parameters,
        ) == (
            &table_storage.serde,
            &table_storage.input_format,
            &table_storage.serde_parameters,
        );
        let encoding = match same_format {
            true => Arc::clone(&self.encoding),
            false => Arc::new(create_encoding(
                &self.hive,
                storage,
                self.encoding.options.clone(),
            )?),
        };
        // Such files are read with the partition's columns, so other values would be lost or shifted.
        let types = |storage: &StorageDescriptor| {
            storage
                .columns
                .iter()
                .map(|column: &Column| column.type_name.to_lowercase())
                .collect::<Vec<_>>()
        };
        if !encoding.format.is_self_describing() && types(storage) != types(table_storage) {
            return Err(Error::unsupported(
                "the table's columns have changed since the partition was created",
            )
            .with_help("change columns with CASCADE, or drop the partition first"));
        }
        Ok(encoding)
    }
}

struct HiveWriteTransaction {
    plan: Arc<HiveWritePlan>,
    transaction: warehouse::HiveTransaction,
}

#[async_trait]
impl WriteTransaction for HiveWriteTransaction {
    fn sort_order(&self) -> &[SortColumn] {
        self.plan
            .hive
            .table
            .storage
            .buckets
            .as_ref()
            .map_or(&[], |buckets| &buckets.sorted_by)
    }

    /// The partition keys, then the bucket if there are buckets.
    fn compute_routing_keys(&self, batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
        let HiveWritePlan {
            hive,
            bucket_columns,
            ..
        } = &*self.plan;
        check_columns(&hive.fields, batch.columns())?;
        let mut keys = batch.columns()[hive.data_fields().len()..].to_vec();
        if let Some(buckets) = &hive.table.storage.buckets {
            let hashed: Vec<_> = bucket_columns
                .iter()
                .map(|&index| (batch.column(index), &hive.fields[index].hive_type))
                .collect();
            keys.push(Arc::new(UInt32Array::from(
                hive.table
                    .get_bucketing_version()
                    .compute_buckets(&hashed, buckets.count)?,
            )));
        }
        Ok(keys)
    }

    async fn create_partition_writer(
        &self,
        keys: Vec<Option<Value>>,
    ) -> Result<Box<dyn PartitionWriter>> {
        let (values, bucket) = keys.split_at(self.plan.hive.key_fields().len());
        for (key, value) in self.plan.hive.key_fields().iter().zip(values) {
            value
                .iter()
                .try_for_each(|value| check_partition_value(key, value))?;
        }
        let bucket = match bucket {
            [Some(Value::Integer(bucket))] => u32::try_from(*bucket).ok(),
            _ => None,
        };
        let partition = self.transaction.get_destination(values).await?;
        let encoding = self
            .plan
            .get_partition_encoding(&partition.storage)
            .map_err(|error| error.context(format!("partition {}", partition.name)))?;
        Ok(Box::new(HivePartitionWriter {
            transaction: self.transaction.clone(),
            partition,
            bucket,
            encoding,
        }))
    }

    async fn commit(&self) -> Result<()> {
        self.transaction
            .commit()
            .await?
            .warnings
            .iter()
            .for_each(|warning| log::warn!("{warning}"));
        Ok(())
    }

    async fn abort(&self) {
        self.transaction.abort().await;
    }
}

struct HivePartitionWriter {
    transaction: warehouse::HiveTransaction,
    partition: Arc<warehouse::Destination>,
    bucket: Option<u32>,
    encoding: Arc<FileEncoding>,
}

#[async_trait]
impl PartitionWriter for HivePartitionWriter {
    fn encoding(&self) -> &Arc<FileEncoding> {
        &self.encoding
    }

    async fn create_file(&self) -> Result<Box<dyn OutputFile>> {
        let extension = self.encoding.format.extension(&self.encoding.options);
        Ok(Box::new(self.transaction.create_file(
            &self.partition,
            self.bucket,
            extension,
        )?))
    }
}

#[async_trait]
impl OutputFile for StagedFile {
    async fn write(&mut self, bytes: Bytes) -> Result<()> {
        StagedFile::write(self, bytes).await
    }

    fn memory_size(&self) -> usize {
        StagedFile::memory_size(self)
    }

    async fn finish(self: Box<Self>, statistics: FileStatistics) -> Result<()> {
        StagedFile::finish(*self, statistics.row_count).await
    }
}
