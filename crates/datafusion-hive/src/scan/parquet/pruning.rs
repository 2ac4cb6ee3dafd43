//! Skips row groups by their statistics and Bloom filters, and pages by the page index.

use std::sync::Arc;

use datafusion::datasource::physical_plan::ParquetFileMetrics;
use datafusion::datasource::physical_plan::parquet::{
    BloomFilterStatistics, PagePruningAccessPlanFilter, ParquetAccessPlan, RowGroupAccess,
    RowGroupAccessPlanFilter,
};
use datafusion::error::Result;
use datafusion::parquet::arrow::parquet_column;
use datafusion::parquet::bloom_filter::Sbbf;
use datafusion::parquet::file::metadata::{
    PageIndexPolicy, ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData,
};
use datafusion::physical_expr::simplifier::PhysicalExprSimplifier;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{PhysicalExpr, conjunction};
use datafusion::physical_optimizer::pruning::{PruningPredicate, PruningPredicateBuilder};
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion_hive_formats::{ParquetBytes, ParquetReadSchema, RowGroupSelection};

use crate::scan::expr_adapter::HiveExprAdapter;
use crate::scan::input::ScanInput;
use crate::scan::nan::find_nan_columns;
use crate::scan::opener::ScanContext;

/// Returns the rows of `row_groups` that the scan's filters may match.
pub(super) fn prune_rows(
    scan_context: &ScanContext,
    adapter: &HiveExprAdapter<'_>,
    read_schema: &ParquetReadSchema,
    input: &ScanInput,
    mut row_groups: Vec<RowGroupSelection>,
) -> Result<Vec<RowGroupSelection>> {
    let (source, schema) = (&scan_context.source, &read_schema.schema);
    if row_groups.is_empty() {
        return Ok(row_groups);
    }
    let nan_columns = find_nan_columns(
        source.schema.table_schema(),
        scan_context.snapshot_filters(),
    );
    let filters = scan_context
        .snapshot_filters()
        .filter_map(|it| adapter.adapt_filter(it, &nan_columns));
    let filter = conjunction(filters);
    if collect_columns(&filter).is_empty() {
        return Ok(row_groups);
    }
    let filter = PhysicalExprSimplifier::new(schema).simplify(filter)?;
    let Some(predicate) = PruningPredicateBuilder::new()
        .with_file_schema(Arc::clone(schema))
        .build(Arc::clone(&filter))
    else {
        return Ok(row_groups);
    };
    let pruner = Pruner {
        read_schema,
        input: Arc::new(input.clone()),
        metrics: ParquetFileMetrics::new(0, "", &ExecutionPlanMetricsSet::new()),
    };
    let groups = read_schema.metadata.row_groups();
    let mut access = ParquetAccessPlan::new_none(groups.len());
    row_groups.iter().for_each(|group| access.scan(group.index));
    let mut access = RowGroupAccessPlanFilter::new(access);
    let uses_statistics = !source.ignores_parquet_statistics;
    if uses_statistics && source.parquet.pruning {
        let descriptor = read_schema.metadata.file_metadata().schema_descr();
        access.prune_by_statistics(schema, descriptor, groups, &predicate, &pruner.metrics);
    }
    if source.parquet.bloom_filter_on_read {
        pruner.prune_by_bloom_filters(&mut access, &predicate);
    }
    let (access, group_count) = (access.build(), row_groups.len());
    row_groups.retain(|group| access.should_scan(group.index));
    scan_context
        .row_groups_skipped
        .add(group_count - row_groups.len());
    if uses_statistics && source.parquet.enable_page_index {
        pruner.prune_pages(&mut row_groups, &filter)?;
    }
    Ok(row_groups)
}

struct Pruner<'a> {
    read_schema: &'a ParquetReadSchema,
    input: Arc<ScanInput>,
    /// DataFusion's functions need these. They are not reported.
    metrics: ParquetFileMetrics,
}

impl Pruner<'_> {
    fn find_leaf(&self, name: &str) -> Option<usize> {
        let ParquetReadSchema { metadata, schema } = self.read_schema;
        Some(parquet_column(metadata.file_metadata().schema_descr(), schema, name)?.0)
    }

    /// A Bloom filter that cannot be read prunes nothing.
    fn prune_by_bloom_filters(
        &self,
        access: &mut RowGroupAccessPlanFilter,
        predicate: &PruningPredicate,
    ) {
        let groups = self.read_schema.metadata.row_groups();
        let mut chunks = Vec::new();
        for name in predicate.literal_columns() {
            if let Some(leaf) = self.find_leaf(&name) {
                let indexes = access.row_group_indexes();
                chunks
                    .extend(indexes.map(|index| (name.clone(), index, groups[index].column(leaf))));
            }
        }
        let ranges = chunks.iter().filter_map(|(.., chunk)| {
            let start = u64::try_from(chunk.bloom_filter_offset()?).ok()?;
            Some(start..start + u64::try_from(chunk.bloom_filter_length()?).ok()?)
        });
        let mut ranges = Vec::from_iter(ranges);
        ranges.sort_by_key(|range| range.start);
        let Ok(bytes) = ParquetBytes::fetch(Arc::clone(&self.input) as _, &ranges) else {
            return;
        };
        let mut statistics = Vec::new();
        for (name, index, chunk) in chunks {
            if let Ok(Some(filter)) = Sbbf::read_from_column_chunk(chunk, &bytes) {
                statistics.resize_with(groups.len(), BloomFilterStatistics::new);
                let type_length = chunk.column_descr().type_length();
                statistics[index].insert(&name, filter, chunk.column_type(), type_length);
            }
        }
        if !statistics.is_empty() {
            access.prune_by_bloom_filters(predicate, &self.metrics, &statistics);
        }
    }

    fn prune_pages(
        &self,
        row_groups: &mut [RowGroupSelection],
        filter: &Arc<dyn PhysicalExpr>,
    ) -> Result<()> {
        let ParquetReadSchema { metadata, schema } = self.read_schema;
        let leaves = Vec::from_iter(
            collect_columns(filter)
                .iter()
                .filter_map(|it| self.find_leaf(it.name())),
        );
        let groups = row_groups
            .iter()
            .map(|group| metadata.row_group(group.index));
        if !groups.clone().any(|group| has_page_index(group, &leaves)) {
            return Ok(());
        }
        let page_filter = PagePruningAccessPlanFilter::new(filter, Arc::clone(schema));
        if page_filter.filter_number() == 0 {
            return Ok(());
        }
        let selected =
            ParquetMetaData::new(metadata.file_metadata().clone(), groups.cloned().collect());
        let mut reader = ParquetMetaDataReader::new_with_metadata(selected)
            .with_page_index_policy(PageIndexPolicy::Optional);
        reader.read_page_indexes(&ParquetBytes::new(Arc::clone(&self.input) as _))?;
        let indexed = reader.finish()?;
        let (access, descriptor) = (
            ParquetAccessPlan::new_all(row_groups.len()),
            indexed.file_metadata().schema_descr(),
        );
        let access = page_filter.prune_plan_with_page_index(
            access,
            schema,
            descriptor,
            &indexed,
            &self.metrics,
        );
        for (position, (group, access)) in
            row_groups.iter_mut().zip(access.into_inner()).enumerate()
        {
            match access {
                RowGroupAccess::Scan => {}
                RowGroupAccess::Skip => group.rows.clear(),
                RowGroupAccess::Selection(selection) if selection.skipped_row_count() == 0 => {}
                RowGroupAccess::Selection(selection) => {
                    let mut end = 0;
                    let ranges = selection.iter().filter_map(|selector| {
                        end += selector.row_count;
                        (!selector.skip).then_some(end - selector.row_count..end)
                    });
                    group.rows = ranges.collect();
                    let columns = indexed
                        .offset_index()
                        .and_then(|groups| groups.get(position));
                    group.page_locations =
                        columns.map(|all| all.iter().map(|it| it.page_locations.clone()).collect());
                }
            }
        }
        Ok(())
    }
}

/// Whether one of `leaves` has a column index.
fn has_page_index(group: &RowGroupMetaData, leaves: &[usize]) -> bool {
    leaves
        .iter()
        .any(|&leaf| group.column(leaf).column_index_offset().is_some())
}
