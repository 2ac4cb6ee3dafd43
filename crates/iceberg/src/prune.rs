//! Decides from metadata which manifests and files cannot hold a matching row.

use datafusion_hive_model::{Domain, Field, HiveType, TupleDomain, Value};
use iceberg::spec::{FieldSummary, ManifestFile};

use crate::manifest::{ContentFile, find_metric};
use crate::spec::BoundSpec;
use crate::{transform, value};

/// A constraint, projected onto one partition spec.
#[derive(Debug, Default)]
pub(crate) struct Pruner {
    /// By position in a tuple.
    partition: Vec<FieldPredicate<usize>>,
    /// By field id.
    columns: Vec<FieldPredicate<i32>>,
}

#[derive(Debug)]
struct FieldPredicate<K> {
    key: K,
    hive_type: HiveType,
    domain: Domain,
}

impl Pruner {
    pub(crate) fn new(constraint: &TupleDomain, fields: &[Field], spec: &BoundSpec) -> Self {
        let mut pruner = Self::default();
        for field in fields {
            let (Some(id), Some(domain)) = (field.identity.id, constraint.get(&field.name)) else {
                continue;
            };
            for (position, (part, hive_type)) in spec.fields().enumerate() {
                if part.source_id == id
                    && let Some(domain) =
                        transform::project(part.transform, &field.hive_type, domain)
                {
                    pruner.partition.push(FieldPredicate {
                        key: position,
                        hive_type: hive_type.clone(),
                        domain,
                    });
                }
            }
            // The partition value overrides a column in the file, so that column's bounds do not
            // apply.
            if spec.find_identity_index(id).is_none() {
                let (hive_type, domain) = (field.hive_type.clone(), domain.clone());
                pruner.columns.push(FieldPredicate {
                    key: id,
                    hive_type,
                    domain,
                });
            }
        }
        pruner
    }

    pub(crate) fn keeps_manifest(&self, manifest: &ManifestFile) -> bool {
        let summaries = manifest.partitions.as_deref().unwrap_or_default();
        let allows = |test: &FieldPredicate<usize>, summary: &FieldSummary| {
            let low = summary.lower_bound.as_deref();
            let only_nulls =
                summary.contains_null && low.is_none() && summary.contains_nan != Some(true);
            (summary.contains_null && test.domain.is_nullable())
                || (!only_nulls && test.overlaps(low, summary.upper_bound.as_deref()))
        };
        (manifest.has_added_files() || manifest.has_existing_files())
            && (self.partition.iter()).all(|test| {
                summaries
                    .get(test.key)
                    .is_none_or(|summary| allows(test, summary))
            })
    }

    pub(crate) fn keeps_partition(&self, tuple: &[Option<Value>]) -> bool {
        (self.partition.iter()).all(|test| test.domain.contains(tuple[test.key].as_ref()))
    }

    pub(crate) fn keeps_rows_of(&self, file: &ContentFile) -> bool {
        let metrics = &file.metrics;
        self.columns.iter().all(|test| {
            let nulls = find_metric(&metrics.null_counts, test.key);
            let only_nulls =
                nulls.is_some() && nulls == find_metric(&metrics.value_counts, test.key);
            let (low, high) = (
                find_metric(&metrics.lower_bounds, test.key),
                find_metric(&metrics.upper_bounds, test.key),
            );
            (test.domain.is_nullable() && nulls != Some(&0))
                || (!only_nulls && test.overlaps(low, high))
        })
    }
}

impl<K> FieldPredicate<K> {
    fn overlaps(&self, low: Option<&Vec<u8>>, high: Option<&Vec<u8>>) -> bool {
        let decode = |bound: Option<&Vec<u8>>| value::decode(bound?, &self.hive_type);
        match (decode(low), decode(high)) {
            (Some(low), Some(high)) if low <= high => self.domain.overlaps(&low, &high),
            _ => !self.domain.intervals().is_empty(),
        }
    }
}
