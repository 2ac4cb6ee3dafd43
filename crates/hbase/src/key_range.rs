//! Ranges of row keys, in HBase's order of unsigned bytes.

use serde::{Deserialize, Serialize};

/// HBase rejects longer keys, even as the bounds of a scan.
const MAX_KEY_LENGTH: usize = i16::MAX as usize;

/// The keys from `start` up to but not including `end`. The default holds every key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct KeyRange {
    pub(crate) start: Vec<u8>,
    pub(crate) end: Option<Vec<u8>>,
}

impl KeyRange {
    pub(crate) fn is_empty(&self) -> bool {
        !self.ends_after(&self.start)
    }

    pub(crate) fn contains(&self, key: &[u8]) -> bool {
        *self.start <= *key && self.ends_after(key)
    }

    fn ends_after(&self, key: &[u8]) -> bool {
        self.end.as_deref().is_none_or(|end| key < end)
    }

    /// The keys below `boundary`, and the others if there are any. `None` lies above every key.
    pub(crate) fn split_at(&self, boundary: Option<&[u8]>) -> (Self, Option<Self>) {
        let (mut below, mut above) = (self.clone(), self.clone());
        let Some(boundary) = boundary.filter(|boundary| self.ends_after(boundary)) else {
            return (below, None);
        };
        (below.end, above.start) = (Some(boundary.into()), boundary.into());
        (below, Some(above))
    }

    /// The keys above `key`, if there are any.
    pub(crate) fn after(&self, key: &[u8]) -> Option<Self> {
        self.split_at(get_next_key(key).as_deref()).1
    }

    /// Ascending, disjoint ranges that contain every key of `ranges`.
    pub(crate) fn union(mut ranges: Vec<Self>) -> Vec<Self> {
        for range in &mut ranges {
            range.start.truncate(MAX_KEY_LENGTH);
            if let Some(end) = range.end.take_if(|end| end.len() > MAX_KEY_LENGTH) {
                range.end = get_next_key(&end);
            }
        }
        ranges.retain(|range| !range.is_empty());
        ranges.sort_by(|a, b| a.start.cmp(&b.start));
        let mut merged: Vec<Self> = Vec::with_capacity(ranges.len());
        for range in ranges {
            match merged.last_mut() {
                Some(last) if last.end.as_ref().is_none_or(|end| range.start <= *end) => {
                    last.end = last.end.take().zip(range.end).map(|(a, b)| a.max(b));
                }
                _ => merged.push(range),
            }
        }
        merged
    }
}

/// The lowest key above `key`.
pub(crate) fn get_next_key(key: &[u8]) -> Option<Vec<u8>> {
    match key.get(..MAX_KEY_LENGTH) {
        Some(longest) => get_prefix_end(longest),
        None => Some([key, &[0]].concat()),
    }
}

/// The lowest key above all that start with `prefix`.
pub(crate) fn get_prefix_end(prefix: &[u8]) -> Option<Vec<u8>> {
    let last = prefix.iter().rposition(|&byte| byte != u8::MAX)?;
    Some([&prefix[..last], &[prefix[last] + 1]].concat())
}
