//! Reads ORC files.

mod acid;
mod byte_runs;
mod column;
mod decimals;
mod file;
mod integers;
mod nested;
mod plan;
mod pruning;
mod rows;
mod stream;
mod strings;
mod stripe;
mod times;
mod validity;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use bytes::Bytes;
use datafusion_hive_model::{Error, Field, Result};
use prost::Message;

pub use self::acid::{AcidDeletes, AcidFile, AcidRowId};
use self::file::{OrcFile, get_footer_range};
use self::plan::StripePlan;
use self::pruning::{ColumnPredicate, may_match};
use self::rows::StripeReader;
use self::stripe::Stripe;
use super::proto::{EncodedMessages, StripeInformation};
use super::schema::{Column, to_types};
use super::statistics;
use crate::mapping::create_self_describing_schema;
use crate::{Batches, FileReader, FileStatistics, Input, ReadOptions};

/// Batches of very wide rows are shortened to about this many bytes.
const BATCH_BYTES: u64 = 64 << 20;

/// Each split that enters a stripe reads its dictionaries again, so the unit of splitting must not
/// be small.
const ROW_GROUPS_PER_SPLIT_UNIT: u64 = 16;

pub(super) struct OrcReader {
    file: Arc<OrcFile>,
    columns: Vec<Column>,
}

impl OrcReader {
    /// Reads the footer. `declared` determines only the precision at which timestamps are read.
    pub(super) fn open(input: Arc<dyn Input>, declared: &[Field]) -> Result<Self> {
        let reader = Self::open_unchecked(input, declared)?;
        if reader.has_acid_schema() {
            return Err(Error::unsupported(
                "the file belongs to a transactional (ACID) table, and reading it in another table is not supported",
            ));
        }
        Ok(reader)
    }

    fn open_unchecked(input: Arc<dyn Input>, declared: &[Field]) -> Result<Self> {
        let file = match input.size() {
            // Hive leaves such a file for a bucket without rows.
            0 => OrcFile::empty(input, to_types(declared)),
            _ => OrcFile::open(input)?,
        };
        let columns = Column::parse(&file.footer.types, 0, declared)?;
        Ok(Self {
            file: Arc::new(file),
            columns,
        })
    }

    fn get_predicates<'a>(&'a self, options: &'a ReadOptions) -> Vec<ColumnPredicate<'a>> {
        let predicates = options.domains.iter().filter_map(|(&index, domain)| {
            let column = self.columns.get(index)?;
            Some(ColumnPredicate { column, domain })
        });
        predicates
            .filter(|predicate| !predicate.column.field.data_type().is_nested())
            .collect()
    }

    /// The number of rows of `columns` that fit in a batch, estimated from the file's average row
    /// size.
    fn estimate_max_batch_rows(&self, columns: &[usize]) -> usize {
        let (footer, mut all) = (&self.file.footer, Vec::new());
        columns
            .iter()
            .for_each(|&index| self.columns[index].flatten(&mut all));
        let stored = all
            .iter()
            .filter_map(|column| footer.statistics.get(column.id));
        let total = stored
            .map(|stored| statistics::estimate_decoded_size(stored))
            .fold(0, u64::saturating_add);
        let each = total / footer.number_of_rows().max(1);
        (BATCH_BYTES / each.max(1)) as usize
    }

    /// The rows of a stripe that belong to `split`. A file often has only one stripe, so a stripe
    /// is divided into runs of row groups, each of which is assigned a byte range in proportion to
    /// its row count.
    fn get_split_rows(&self, stripe: &StripeInformation, split: &Range<u64>) -> Range<u64> {
        let rows = stripe.number_of_rows();
        let part = match self.file.footer.row_index_stride() {
            0 => rows.max(1),
            stride => u64::from(stride) * ROW_GROUPS_PER_SPLIT_UNIT,
        };
        let length = get_footer_range(stripe)
            .end
            .saturating_sub(stripe.offset())
            .max(1);
        let first_row_from = |offset: u64| {
            let before = offset.saturating_sub(stripe.offset()).min(length);
            let row = u128::from(rows) * u128::from(before) / u128::from(length);
            ((row as u64).div_ceil(part).saturating_mul(part)).min(rows)
        };
        first_row_from(split.start)..first_row_from(split.end)
    }

    /// The stripes that have rows in the split and whose statistics allow a matching row.
    fn select_stripes(&self, options: &ReadOptions) -> Result<Vec<StripeInformation>> {
        let OrcFile {
            footer,
            writer_version: origin,
            ..
        } = &*self.file;
        let predicates = self.get_predicates(options);
        if !may_match(
            &predicates,
            &footer.statistics,
            footer.number_of_rows(),
            *origin,
        ) {
            return Ok(Vec::new());
        }
        let statistics = match predicates.is_empty() || footer.stripes.len() < 2 {
            true => Vec::new(),
            false => self.file.read_stripe_statistics()?,
        };
        let selected = footer
            .stripes
            .iter()
            .enumerate()
            .filter(|(number, stripe)| {
                let rows = stripe.number_of_rows();
                let stored = || EncodedMessages::decode(statistics.get(*number)?.clone()).ok();
                !self.get_split_rows(stripe, &options.range).is_empty()
                    && stored()
                        .is_none_or(|stored| may_match(&predicates, &stored.items, rows, *origin))
            });
        Ok(selected.map(|(_, stripe)| stripe.clone()).collect())
    }

    /// `footer` is the stored footer of the stripe.
    fn plan_stripe(
        &self,
        info: &StripeInformation,
        footer: &[u8],
        options: &ReadOptions,
    ) -> Result<Option<StripePlan>> {
        let stripes = self.file.footer.stripes.iter();
        let earlier = stripes.take_while(|other| other.offset() < info.offset());
        StripePlan::new(
            Stripe::new(Arc::clone(&self.file), info, footer)?,
            earlier.map(StripeInformation::number_of_rows).sum(),
            self.get_split_rows(info, &options.range),
            &self.columns,
            &self.get_predicates(options),
            options,
        )
    }
}

impl FileReader for OrcReader {
    fn schema(&self) -> SchemaRef {
        let fields = self.columns.iter().map(|column| column.field.clone());
        create_self_describing_schema(fields)
    }

    fn statistics(&self) -> Result<Option<FileStatistics>> {
        Ok(Some(statistics::parse_file_statistics(
            &self.file.footer,
            &self.columns,
            self.file.writer_version,
        )))
    }

    fn read(self: Box<Self>, mut options: ReadOptions) -> Result<Batches> {
        if let Some(index) = options
            .columns
            .iter()
            .find(|&&index| index >= self.columns.len())
        {
            return Err(Error::invalid(format!(
                "the ORC file has no column at position {index}"
            )));
        }
        options.batch_size = options
            .batch_size
            .min(self.estimate_max_batch_rows(&options.columns));
        let stripes = self.select_stripes(&options)?;
        let footers = self
            .file
            .source
            .fetch(&Vec::from_iter(stripes.iter().map(get_footer_range)))?;
        let mut scan = StripeScan {
            reader: *self,
            options,
            stripes: Vec::from_iter(stripes.into_iter().zip(footers)).into_iter(),
            plans: VecDeque::new(),
            stripe_reader: None,
        };
        scan.prefetch_stripes()?;
        Ok(Box::new(scan))
    }
}

/// Iterates over the selected stripes, with one in memory at a time.
struct StripeScan {
    reader: OrcReader,
    options: ReadOptions,
    /// Each stripe that is not planned yet, with its stored footer.
    stripes: std::vec::IntoIter<(StripeInformation, Bytes)>,
    plans: VecDeque<StripePlan>,
    stripe_reader: Option<StripeReader>,
}

impl StripeScan {
    /// Adds the next stripe that has selected rows to `plans`, and returns whether there is one.
    fn plan_next_stripe(&mut self) -> Result<bool> {
        for (info, footer) in &mut self.stripes {
            if let Some(plan) = self.reader.plan_stripe(&info, &footer, &self.options)? {
                self.plans.push_back(plan);
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn prefetch_stripes(&mut self) -> Result<()> {
        if self.reader.file.source.input.supports_prefetch() {
            while self.plan_next_stripe()? {}
            let calls = self.plans.iter().map(|plan| &plan.streams.ranges[..]);
            self.reader.file.source.prefetch(calls);
        }
        Ok(())
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(rows) = &mut self.stripe_reader
                && let Some(batch) = rows.next_batch()?
            {
                return Ok(Some(batch));
            }
            self.stripe_reader = None;
            self.plan_next_stripe()?;
            let Some(plan) = self.plans.pop_front() else {
                return Ok(None);
            };
            self.stripe_reader = Some(StripeReader::new(
                plan,
                &self.reader.columns,
                &self.options,
            )?);
        }
    }
}

impl Iterator for StripeScan {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let batch = self.next_batch();
        if batch.is_err() {
            (self.stripe_reader, self.stripes, self.plans) = Default::default();
        }
        batch.transpose()
    }
}
