//! Matches the keys of objects to columns or struct fields.
//!
//! Objects in one file nearly always have the same keys in the same order. The matcher therefore
//! caches the bytes between one value and the next, such as `, "name": `, and which such prefix
//! followed them last time. One comparison then replaces parsing the key, folding its case and
//! looking it up.

use std::collections::HashMap;

use super::scan::{self, ObjectToken, ScanResult};
use super::{Json, JsonDialect};
use crate::builder::Span;
use crate::cells::Cell;

/// The cache limit. Objects whose keys are data would otherwise fill memory with prefixes that
/// never recur.
const MAX_KEY_PREFIXES: usize = 4096;

/// The index of the prefix that represents an object's start, and that no bytes match.
const OBJECT_START: usize = 0;

/// A projected column or struct field.
pub(super) struct ProjectedField<'a> {
    pub(super) name: &'a str,
    pub(super) former_names: &'a [String],
    pub(super) position: usize,
}

#[derive(Clone, Copy)]
struct KeyTarget {
    slot: usize,
    /// Whether the key is an alias, which has lower priority than the field's current name.
    is_alias: bool,
}

struct KeyPrefix {
    /// The first 16 bytes, and a mask of those that are present.
    head: u128,
    mask: u128,
    bytes: Box<[u8]>,
    target: KeyTarget,
    next: usize,
}

impl KeyPrefix {
    fn new(bytes: &[u8], target: KeyTarget) -> Self {
        let word = |byte: fn(u8) -> u8| {
            let head = bytes.iter().take(16);
            head.rfold(0, |word, &found| word << 8 | u128::from(byte(found)))
        };
        Self {
            head: word(|byte| byte),
            mask: word(|_| u8::MAX),
            bytes: bytes.into(),
            target,
            next: OBJECT_START,
        }
    }

    #[inline(always)]
    fn matches_at(&self, data: &[u8], position: usize) -> bool {
        let rest = &data[position..];
        rest.first_chunk()
            .is_some_and(|head| u128::from_le_bytes(*head) & self.mask == self.head)
            && (self.bytes.len() <= 16 || rest.starts_with(&self.bytes))
    }
}

pub(super) struct KeyMatcher {
    json: Json,
    /// The slot of each projected field. Fields that are mapped to the same key share a slot.
    pub(super) slots: Vec<usize>,
    targets: HashMap<String, KeyTarget>,
    prefixes: Vec<KeyPrefix>,
    prefix_indices: HashMap<Box<[u8]>, usize>,
}

impl KeyMatcher {
    pub(super) fn new(json: &Json, projected: &[ProjectedField]) -> Self {
        let mut targets = HashMap::new();
        let mut claim = |name: &str, slot, is_alias| {
            let target = targets.entry(json.normalize_key(json.get_mapped_key(name)));
            target.or_insert(KeyTarget { slot, is_alias }).slot
        };
        let numbered = projected.iter().enumerate();
        let slots: Vec<_> = numbered
            .map(|(slot, field)| claim(field.name, slot, false))
            .collect();
        for (field, &slot) in projected.iter().zip(&slots) {
            let placeholder =
                (json.dialect == JsonDialect::Hive).then(|| format!("_col{}", field.position));
            for name in field.former_names.iter().chain(&placeholder) {
                claim(name, slot, true);
            }
        }
        let start = KeyPrefix {
            head: 1,
            ..KeyPrefix::new(
                &[],
                KeyTarget {
                    slot: 0,
                    is_alias: false,
                },
            )
        };
        Self {
            json: json.clone(),
            slots,
            targets,
            prefixes: vec![start],
            prefix_indices: HashMap::new(),
        }
    }

    /// Puts the values of the object at `position` into their slots in `row`, and returns the
    /// position after it.
    #[inline(always)]
    pub(super) fn read_object(
        &mut self,
        data: &[u8],
        mut position: usize,
        row: &mut [Cell],
    ) -> ScanResult<usize> {
        let mut current = OBJECT_START;
        loop {
            let guess = self.prefixes[current].next;
            if self.prefixes[guess].matches_at(data, position) {
                current = guess;
            } else if scan::get_byte(data, position) == b'}' {
                return Ok(position + 1);
            } else {
                match self.look_up_prefix(data, position, current)? {
                    Ok(found) => current = found,
                    Err(end) => return Ok(end),
                }
            }
            let KeyPrefix { bytes, target, .. } = &self.prefixes[current];
            let cell;
            (cell, position) = scan::scan_value(data, position + bytes.len(), 1)?;
            if !target.is_alias || row[target.slot].span == Span::NULL {
                row[target.slot] = cell;
            }
        }
    }

    /// The index of the key prefix at `position`, which follows `previous`, or else the position
    /// after the object.
    #[inline(never)]
    fn look_up_prefix(
        &mut self,
        data: &[u8],
        position: usize,
        mut previous: usize,
    ) -> ScanResult<Result<usize, usize>> {
        let (key, bytes) = match scan::next_member(data, position, previous == OBJECT_START)? {
            ObjectToken::Member(key, value) => (key, &data[position..value]),
            ObjectToken::End(end) => return Ok(Err(end)),
        };
        let found = self.prefix_indices.get(bytes).copied().unwrap_or_else(|| {
            if self.prefixes.len() == MAX_KEY_PREFIXES {
                self.prefixes.truncate(1);
                self.prefixes[OBJECT_START].next = OBJECT_START;
                self.prefix_indices.clear();
                previous = usize::MAX;
            }
            self.prefixes
                .push(KeyPrefix::new(bytes, self.resolve_key(key, data)));
            self.prefix_indices
                .insert(bytes.into(), self.prefixes.len() - 1);
            self.prefixes.len() - 1
        });
        if let Some(previous) = self.prefixes.get_mut(previous) {
            previous.next = found;
        }
        Ok(Ok(found))
    }

    /// The first member of the valid object at `start` whose value no field receives, because its key
    /// is undeclared or a duplicate.
    pub(super) fn find_unread_member<'a>(&self, data: &'a [u8], start: usize) -> Option<&'a [u8]> {
        let (mut is_filled, mut unread) = (vec![false; self.slots.len()], None);
        let scanned = scan::visit_members(data, start, 0, |key, _| {
            let slot = is_filled.get_mut(self.resolve_key(key, data).slot);
            if slot.is_none_or(|is_filled| std::mem::replace(is_filled, true)) {
                unread = unread.or(Some(key.get_bytes(data)));
            }
        });
        scanned.ok().and(unread)
    }

    fn resolve_key(&self, key: Cell, data: &[u8]) -> KeyTarget {
        let mut text = Vec::new();
        scan::append_text(key, data, &mut text);
        let key = self.json.normalize_key(&String::from_utf8_lossy(&text));
        let undotted = || {
            let target = self.targets.get(&key.replace('.', "_"))?;
            self.json.dots_in_keys.then_some(KeyTarget {
                is_alias: true,
                ..*target
            })
        };
        let spare = KeyTarget {
            slot: self.slots.len(),
            is_alias: false,
        };
        self.targets
            .get(&key)
            .copied()
            .or_else(undotted)
            .unwrap_or(spare)
    }
}
