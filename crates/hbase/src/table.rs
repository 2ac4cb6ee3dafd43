//! A Hive table whose rows are in HBase.

use std::fmt;
use std::num::NonZeroU32;
use std::sync::Arc;

use arrow_array::RecordBatch;
use datafusion_hive_formats::CellDecoder;
use datafusion_hive_model::{Error, Field, Result, Table, TimestampPrecision, TupleDomain};
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};

use crate::HBaseConfig;
use crate::client::{self, Cluster, Query, Split, SplitReader};
use crate::config::Properties;
use crate::decode::{Projection, RowLayout};
use crate::mapping::{self, ColumnSource};
use crate::pushdown::{KeyOrder, compute_key_ranges};

const STORAGE_HANDLER: &str = "org.apache.hadoop.hive.hbase.HBaseStorageHandler";

/// Whether `table` is stored by Hive's HBase storage handler.
pub fn is_hbase(table: &Table) -> bool {
    table.get_parameter("storage_handler") == Some(STORAGE_HANDLER)
}

/// A readable HBase table. Cloning it is cheap.
#[derive(Clone)]
pub struct HBaseTable(Arc<Inner>);

struct Inner {
    hive_name: String,
    hbase_name: String,
    cluster: Arc<Cluster>,
    layout: Arc<RowLayout>,
    key_column: usize,
    key_order: Option<KeyOrder>,
    /// The settings that every scan starts from.
    query: Query,
}

impl HBaseTable {
    /// Checks the definition, without making a call. Timestamps are read at `precision`.
    ///
    /// # Errors
    /// If the mapping or a setting is invalid or unsupported.
    pub fn new(table: &Table, config: &HBaseConfig, precision: TimestampPrecision) -> Result<Self> {
        match Inner::new(table, config, precision) {
            Ok(inner) => Ok(Self(Arc::new(inner))),
            Err(error) => Err(error.context(format_args!("HBase table {}", table.get_full_name()))),
        }
    }

    /// The columns.
    pub fn fields(&self) -> &[Field] {
        &self.0.layout.fields
    }

    /// The position of the row key in [`Self::fields`].
    pub fn key_column(&self) -> usize {
        self.0.key_column
    }

    /// One split for each region that may hold rows which satisfy `constraint`, in key order.
    ///
    /// Only the key column's domain counts, and scans may return rows outside it, so the caller
    /// must still apply its filter.
    ///
    /// # Errors
    /// `NotFound` if HBase answers that it has no such table, `Unavailable` if it does not answer
    /// or the table is disabled, and `Invalid` if no ZooKeeper quorum is set.
    pub async fn splits(&self, constraint: &TupleDomain) -> Result<Vec<Split>> {
        let domain = constraint.get(&self.fields()[self.key_column()].name);
        let ranges = compute_key_ranges(self.0.key_order, domain);
        let splits = client::list_splits(&self.0.cluster, &self.0.hbase_name, &ranges).await;
        splits.map_err(|error| self.add_context(error))
    }

    /// The first `limit` rows of `split` in key order, with the columns at the positions in
    /// `projection`. With no columns the batches still have their row counts.
    ///
    /// The scan starts when it is first polled, and follows regions that move, split or merge.
    pub fn scan(
        &self,
        split: &Split,
        projection: &[usize],
        limit: Option<usize>,
    ) -> BoxStream<'static, Result<RecordBatch>> {
        let projection = match Projection::new(self.0.layout.clone(), projection) {
            Ok(projection) => projection,
            Err(error) => return stream::iter([Err(self.add_context(error))]).boxed(),
        };
        let mut query = self.0.query.clone();
        projection.configure_query(&mut query);
        let (cluster, name) = (self.0.cluster.clone(), self.0.hbase_name.clone());
        let reader = SplitReader::new(cluster, name, query, split.clone(), limit);
        let table = self.clone();
        stream::try_unfold(reader, |mut reader| async move {
            Ok(reader.read_next_rows().await?.map(|rows| (rows, reader)))
        })
        .and_then(move |rows| std::future::ready(projection.decode_batch(&rows)))
        .map_err(move |error| table.add_context(error))
        .boxed()
    }

    fn add_context(&self, error: Error) -> Error {
        let (hive, hbase) = (&self.0.hive_name, &self.0.hbase_name);
        error.context(format_args!("cannot read {hive} from HBase table {hbase}"))
    }
}

impl Inner {
    fn new(table: &Table, config: &HBaseConfig, precision: TimestampPrecision) -> Result<Self> {
        if !table.partition_keys.is_empty() {
            return Err(Error::unsupported("partition columns are not supported"));
        }
        let properties = Properties(table);
        let fields = table.get_data_fields(precision)?;
        let (sources, key_column) = mapping::parse(properties, &fields)?;
        let escaped = properties.get("escape.delim").is_some();
        let key_order = match sources[key_column] {
            ColumnSource::Key(encoding) => {
                KeyOrder::from_type(&fields[key_column].hive_type, encoding, escaped)
            }
            _ => None,
        };
        let cells = CellDecoder::new(&table.storage.serde_parameters, &table.parameters, &fields)?;
        // HBase takes a number below 1 to mean its default.
        let rows = properties.parse_number::<i32>("hbase.scan.cache")?;
        let mut query = Query::default();
        query.rows_per_call = rows.and_then(|rows| NonZeroU32::new(rows.try_into().ok()?));
        query.cache_blocks = properties.get_flag("hbase.scan.cacheblock") == Some(true);
        Ok(Self {
            hive_name: table.get_full_name(),
            hbase_name: properties.get_table_name()?,
            cluster: Arc::new(config.resolve_cluster(properties)?),
            layout: Arc::new(RowLayout {
                fields,
                sources,
                cells,
            }),
            key_column,
            key_order,
            query,
        })
    }
}

impl fmt::Debug for HBaseTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("HBaseTable")
            .field(&self.0.hbase_name)
            .finish()
    }
}
