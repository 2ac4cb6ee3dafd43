//! The cells that a scan requests.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;

use prost::Message;

use super::proto::{
    Column, Comparator, ComparingFilter, Comparison, Filter, FilterList, KeyOnlyFilter, Operand,
    Scan,
};
use crate::key_range::KeyRange;

const DEFAULT_ROWS_PER_CALL: u32 = 8192;
/// The server stops a reply at the first cell past this size, even inside a row.
const REPLY_BYTES: u64 = 2 << 20;

/// The default requests the newest version of every cell.
#[derive(Clone, Default)]
pub(crate) struct Query {
    /// The qualifiers of each family, or `None` for all of them.
    families: BTreeMap<String, Option<BTreeSet<String>>>,
    pub(crate) filter: Option<Filter>,
    pub(crate) rows_per_call: Option<NonZeroU32>,
    pub(crate) cache_blocks: bool,
}

impl Query {
    pub(crate) fn add_family(&mut self, family: &str) {
        self.families.insert(family.into(), None);
    }

    pub(crate) fn add_column(&mut self, family: &str, qualifier: &str) {
        let entry = self.families.entry(family.into());
        if let Some(qualifiers) = entry.or_insert(Some(BTreeSet::new())) {
            qualifiers.insert(qualifier.into());
        }
    }

    pub(super) fn rows_per_call(&self) -> u32 {
        self.rows_per_call.map_or(DEFAULT_ROWS_PER_CALL, u32::from)
    }

    pub(super) fn to_scan(&self, range: &KeyRange) -> Scan {
        let columns = self.families.iter().map(|(family, qualifiers)| Column {
            family: family.clone().into(),
            qualifiers: qualifiers
                .iter()
                .flatten()
                .cloned()
                .map(Vec::from)
                .collect(),
        });
        Scan {
            columns: columns.collect(),
            start: range.start.clone(),
            stop: range.end.clone().unwrap_or_default(),
            filter: self.filter.clone(),
            cache_blocks: self.cache_blocks,
            max_reply_bytes: REPLY_BYTES,
            needs_cursor: true,
        }
    }
}

impl Filter {
    pub(crate) fn all(filters: Vec<Self>) -> Self {
        Self::new(
            "FilterList",
            &FilterList {
                operator: 1,
                filters,
            },
        )
    }

    pub(crate) fn any(filters: Vec<Self>) -> Self {
        Self::new(
            "FilterList",
            &FilterList {
                operator: 2,
                filters,
            },
        )
    }

    /// Passes one cell of each row.
    pub(crate) fn first_cell() -> Self {
        Self::new("FirstKeyOnlyFilter", &())
    }

    /// Passes every cell, without its value.
    pub(crate) fn no_values() -> Self {
        Self::new("KeyOnlyFilter", &KeyOnlyFilter::default())
    }

    pub(crate) fn family(name: &str) -> Self {
        Self::new_comparison("FamilyFilter", "BinaryComparator", name)
    }

    pub(crate) fn qualifier(name: &str) -> Self {
        Self::new_comparison("QualifierFilter", "BinaryComparator", name)
    }

    pub(crate) fn qualifier_prefix(prefix: &str) -> Self {
        Self::new_comparison("QualifierFilter", "BinaryPrefixComparator", prefix)
    }

    fn new_comparison(class: &str, comparator: &str, value: &str) -> Self {
        let operand = Operand {
            value: value.into(),
        };
        let comparison = Comparison {
            operator: 2,
            comparator: Self::new(comparator, &Comparator { operand }),
        };
        Self::new(class, &ComparingFilter { comparison })
    }

    fn new(class: &str, settings: &impl Message) -> Self {
        Self {
            class: format!("org.apache.hadoop.hbase.filter.{class}"),
            settings: settings.encode_to_vec(),
        }
    }
}
