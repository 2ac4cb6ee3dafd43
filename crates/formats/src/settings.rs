//! A format's settings, which Hive takes from SerDe properties and table properties alike.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use datafusion_hive_model::{Error, Parameters, Result};

/// The SerDe's and the table's parameters in one map. It has no `Debug`: tables may hold secrets.
#[derive(Clone, Default)]
pub(crate) struct Settings {
    parameters: Parameters,
    /// The keys that have been read.
    accessed_keys: Arc<Mutex<BTreeSet<String>>>,
}

impl PartialEq for Settings {
    fn eq(&self, other: &Self) -> bool {
        self.parameters == other.parameters
    }
}

impl Settings {
    /// Where both have a key the table's value wins, as in Hive's `MetaStoreUtils.getSchema`.
    pub(crate) fn new(serde: &Parameters, table: &Parameters) -> Self {
        let mut all = serde.clone();
        all.extend(table.clone());
        Self {
            parameters: all,
            accessed_keys: Arc::default(),
        }
    }

    /// The parameters that have been read, which never include secrets.
    pub(crate) fn get_accessed_parameters(&self) -> Parameters {
        let used = self
            .accessed_keys
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        Parameters::from_iter(
            used.iter()
                .map(|key| (key.clone(), self.parameters[key].clone())),
        )
    }

    /// The values whose keys start with `prefix`, each with the rest of its key.
    pub(crate) fn iter_with_prefix<'a>(
        &'a self,
        prefix: &'a str,
    ) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.parameters
            .keys()
            .filter_map(move |key| Some((key.strip_prefix(prefix)?, self.get(key)?)))
    }

    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        let value = self.parameters.get(key)?;
        self.accessed_keys
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(key.into());
        Some(value)
    }

    /// Whether the value of `key` is `true`, compared case-insensitively.
    pub(crate) fn get_bool(&self, key: &str) -> bool {
        self.get(key)
            .is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    /// The value of `key` as a non-negative integer, or 0 if it is not set.
    pub(crate) fn get_count(&self, key: &str) -> Result<usize> {
        let Some(value) = self.get(key) else {
            return Ok(0);
        };
        let count: u32 = value.trim().parse().map_err(|_| {
            Error::invalid(format!(
                "{key} must be a non-negative integer, but is '{value}'"
            ))
        })?;
        Ok(count as usize)
    }
}
