//! The `FileSource` through which DataFusion pushes columns and filters into the scan.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::config::{ConfigOptions, ParquetOptions};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::physical_plan::{FileOpener, FileScanConfig, FileSource};
use datafusion::datasource::table_schema::TableSchema;
use datafusion::error::Result;
use datafusion::object_store::ObjectStore;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_plan::filter_pushdown::{FilterPushdownPropagation, PushedDown};
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion::physical_plan::{DisplayFormatType, apply_expression_roots};
use datafusion::prelude::SessionConfig;
use datafusion_hive_model::{Table, TupleDomain};
use datafusion_hive_warehouse::{Listing, Progress, StorageRegistry};

use super::losses::ScanLosses;
use super::opener::HiveFileOpener;
use crate::error::reject_invalid;
use crate::options::HiveOptions;
use crate::warnings::Warnings;

#[derive(Clone)]
pub(super) struct HiveSource {
    pub(super) schema: TableSchema,
    pub(super) projection: ProjectionExprs,
    /// Filters that are used for pruning here, and are applied again above the scan.
    pub(super) filters: Vec<Arc<dyn PhysicalExpr>>,
    pub(super) constraint: Arc<TupleDomain>,
    pub(super) catalog: Arc<str>,
    /// `None` on an executor that does not have the catalog. The error is deferred until a file is
    /// read, because Ballista discards the cause of a failure to decode a plan.
    pub(super) stores: Option<StorageRegistry>,
    pub(super) parquet: Arc<ParquetOptions>,
    pub(super) ignores_parquet_statistics: bool,
    pub(super) batch_size: usize,
    pub(super) progress: Arc<Progress>,
    pub(super) losses: Arc<ScanLosses>,
    /// Without a statement to report to, `losses` are logged when the last clone of this is dropped.
    pub(super) _warnings: Warnings,
    pub(super) listing: Option<(Arc<Table>, Arc<Listing>)>,
    pub(super) trace: Arc<[(&'static str, String)]>,
    pub(super) metrics: ExecutionPlanMetricsSet,
}

impl HiveSource {
    pub(super) fn new(
        schema: SchemaRef,
        constraint: TupleDomain,
        catalog: Arc<str>,
        stores: Option<StorageRegistry>,
        config: &SessionConfig,
    ) -> Self {
        let (losses, warnings) = (Arc::<ScanLosses>::default(), Warnings::from_config(config));
        warnings.add_source(Arc::clone(&losses) as _);
        Self {
            projection: ProjectionExprs::from_indices(
                &Vec::from_iter(0..schema.fields().len()),
                &schema,
            ),
            schema: TableSchema::builder(schema).build(),
            filters: Vec::new(),
            constraint: Arc::new(constraint),
            catalog,
            stores,
            parquet: Arc::new(config.options().execution.parquet.clone()),
            ignores_parquet_statistics: HiveOptions::from_config(config.options())
                .parquet_ignore_statistics,
            batch_size: config.batch_size(),
            progress: config.get_extension().unwrap_or_default(),
            losses,
            _warnings: warnings,
            listing: None,
            trace: Arc::default(),
            metrics: ExecutionPlanMetricsSet::new(),
        }
    }

    pub(super) fn get_stores(&self) -> Result<&StorageRegistry> {
        match &self.stores {
            Some(stores) => Ok(stores),
            None => reject_invalid(format!(
                "the executor was not started with a catalog named {}",
                self.catalog
            )),
        }
    }
}

impl FileSource for HiveSource {
    fn create_file_opener(
        &self,
        _: Arc<dyn ObjectStore>,
        config: &FileScanConfig,
        partition: usize,
    ) -> Result<Arc<dyn FileOpener>> {
        Ok(Arc::new(HiveFileOpener::new(
            self.clone(),
            config.projected_schema()?,
            config.limit.is_some(),
            partition,
        )))
    }

    fn table_schema(&self) -> &TableSchema {
        &self.schema
    }

    fn with_batch_size(&self, batch_size: usize) -> Arc<dyn FileSource> {
        Arc::new(Self {
            batch_size,
            ..self.clone()
        })
    }

    fn projection(&self) -> Option<&ProjectionExprs> {
        Some(&self.projection)
    }

    fn metrics(&self) -> &ExecutionPlanMetricsSet {
        &self.metrics
    }

    fn file_type(&self) -> &str {
        "hive"
    }

    fn fmt_extra(&self, style: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let filters: Vec<_> = self.filters.iter().map(ToString::to_string).collect();
        let predicate = (!filters.is_empty()).then(|| ("predicate", filters.join(" AND ")));
        self.trace
            .iter()
            .chain(&predicate)
            .try_for_each(|(name, value)| match style {
                DisplayFormatType::TreeRender => writeln!(f, "{name}={value}"),
                _ => write!(f, ", {name}={value}"),
            })
    }

    /// The splits were created during planning, which knows which files are splittable.
    fn supports_repartitioning(&self) -> bool {
        false
    }

    fn try_pushdown_filters(
        &self,
        filters: Vec<Arc<dyn PhysicalExpr>>,
        _: &ConfigOptions,
    ) -> Result<FilterPushdownPropagation<Arc<dyn FileSource>>> {
        let pushdown_results = vec![PushedDown::No; filters.len()];
        let mut source = self.clone();
        for filter in filters {
            if !is_volatile(&filter) && !source.filters.contains(&filter) {
                source.filters.push(filter);
            }
        }
        Ok(
            FilterPushdownPropagation::with_parent_pushdown_result(pushdown_results)
                .with_updated_node(Arc::new(source)),
        )
    }

    fn try_pushdown_projection(
        &self,
        projection: &ProjectionExprs,
    ) -> Result<Option<Arc<dyn FileSource>>> {
        Ok(Some(Arc::new(Self {
            projection: self.projection.try_merge(projection)?,
            ..self.clone()
        })))
    }

    fn apply_expressions(
        &self,
        f: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        apply_expression_roots(
            self.filters
                .iter()
                .chain(self.projection.iter().map(|column| &column.expr)),
            f,
        )
    }
}
