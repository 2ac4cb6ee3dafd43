//! Checks partition values against a constraint, regardless of the filter sent to the server.

use datafusion_hive_model::{Domain, HiveType, Table, TupleDomain, Value};

/// A table's constrained partition keys.
pub(crate) struct PartitionFilter<'a>(pub(crate) Vec<KeyFilter<'a>>);

pub(crate) struct KeyFilter<'a> {
    /// The key's index among the table's keys.
    pub(crate) position: usize,
    pub(crate) hive_type: HiveType,
    pub(crate) domain: &'a Domain,
}

impl<'a> PartitionFilter<'a> {
    pub(crate) fn new(table: &Table, constraint: &'a TupleDomain) -> Self {
        let keys = table.partition_keys.iter().enumerate();
        let filters = keys.filter_map(|(position, key)| {
            let (domain, hive_type) = (constraint.get(&key.name)?, key.type_name.parse().ok()?);
            Some(KeyFilter {
                position,
                hive_type,
                domain,
            })
        });
        Self(filters.collect())
    }

    pub(crate) fn matches(&self, values: &[String]) -> bool {
        (self.0.iter()).all(|key| {
            values
                .get(key.position)
                .is_none_or(|text| key.matches(text))
        })
    }
}

impl KeyFilter<'_> {
    fn matches(&self, text: &str) -> bool {
        (self.domain).may_contain_partition_text(text, &self.hive_type)
    }

    /// `value` as text for a server to compare with, if the stored text is sure to compare alike.
    ///
    /// Servers differ on quotes, escapes, pattern characters and everything outside ASCII. A
    /// `varchar` value of full length may be a truncated longer one, and `char` is padded.
    pub(crate) fn get_pushdown_literal<'v>(&self, value: &'v Value) -> Option<&'v str> {
        let Value::String(text) = value else {
            return None;
        };
        let is_exact = match self.hive_type {
            HiveType::String => true,
            HiveType::Varchar(length) => text.len() < length as usize,
            _ => false,
        };
        let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_./: ".contains(&byte);
        (is_exact && !text.is_empty() && text.bytes().all(plain)).then_some(text)
    }
}
