//! Keeps compiled patterns between rows and batches.

use std::sync::{Mutex, PoisonError};

use datafusion_common::Result;
use indexmap::IndexMap;

/// Bounds the memory for a pattern that differs from row to row.
const MAX_PATTERN_COUNT: usize = 128;

/// The compiled forms of regular expressions, date formats or JSON paths. It is meant for a `static`.
pub(crate) struct PatternCache<P> {
    compile: fn(&str) -> Result<P>,
    /// One map for each batch that has run concurrently, so that a pattern can hold scratch memory.
    idle: Mutex<Vec<IndexMap<String, P>>>,
}

impl<P> PatternCache<P> {
    pub(crate) const fn new(compile: fn(&str) -> Result<P>) -> Self {
        Self {
            compile,
            idle: Mutex::new(Vec::new()),
        }
    }

    /// Takes patterns out of the cache for one batch.
    pub(crate) fn acquire_patterns(&self) -> PatternGuard<'_, P> {
        let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        PatternGuard {
            cache: self,
            patterns: idle.pop().unwrap_or_default(),
            last_index: 0,
        }
    }
}

/// Exclusive use of compiled patterns, which return to their cache when this is dropped.
pub(crate) struct PatternGuard<'a, P> {
    cache: &'a PatternCache<P>,
    patterns: IndexMap<String, P>,
    last_index: usize,
}

impl<P> PatternGuard<'_, P> {
    /// Returns the compiled form of `text`. A repeat of the last call costs one string comparison.
    #[inline]
    pub(crate) fn compile(&mut self, text: &str) -> Result<&mut P> {
        let last = self.patterns.get_index(self.last_index);
        if last.is_none_or(|(last_text, _)| last_text != text) {
            self.last_index = self.find_or_insert(text)?;
        }
        Ok(&mut self.patterns[self.last_index])
    }

    fn find_or_insert(&mut self, text: &str) -> Result<usize> {
        if let Some(index) = self.patterns.get_index_of(text) {
            return Ok(index);
        }
        let pattern = (self.cache.compile)(text)?;
        if self.patterns.len() == MAX_PATTERN_COUNT {
            self.patterns
                .swap_remove_index(fastrand::usize(..MAX_PATTERN_COUNT));
        }
        Ok(self.patterns.insert_full(text.into(), pattern).0)
    }
}

impl<P> Drop for PatternGuard<'_, P> {
    fn drop(&mut self) {
        let mut idle = self
            .cache
            .idle
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        idle.push(std::mem::take(&mut self.patterns));
    }
}
