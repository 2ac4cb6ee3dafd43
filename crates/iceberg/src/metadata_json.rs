//! Writes table metadata without losing what the `iceberg` crate does not model.
//!
//! The crate drops every JSON field that it does not know, and the `refs` of format version 1. So a
//! commit applies only its own changes to the stored JSON, as a three-way merge.

use std::collections::HashMap;

use datafusion_hive_model::Result;
use iceberg::TableUpdate;
use iceberg::spec::{FormatVersion, TableMetadata};
use serde_json::{Map, Value as Json, json};

use crate::error::to_corrupt_error;

/// The fields that together identify an element in any array of the metadata.
const ID_FIELDS: [&str; 9] = [
    "snapshot-id",
    "timestamp-ms",
    "metadata-file",
    "schema-id",
    "spec-id",
    "order-id",
    "key-id",
    "field-id",
    "id",
];

/// The JSON of `updated`, which `updates` made of `base`. `base` was parsed from `stored`.
pub(crate) fn merge_metadata(
    stored: Json,
    base: &TableMetadata,
    updated: &TableMetadata,
    updates: &[TableUpdate],
) -> Result<Json> {
    let refs = (base.format_version() == FormatVersion::V1)
        .then(|| update_refs(&stored["refs"], updates))
        .filter(|refs| !refs.is_empty() || stored.get("refs").is_some());
    let mut merged = merge_values(stored, &to_json(base)?, to_json(updated)?);
    if let Some(refs) = refs {
        merged["refs"] = refs.into();
    }
    Ok(merged)
}

fn update_refs(stored: &Json, updates: &[TableUpdate]) -> Map<String, Json> {
    let mut refs = stored.as_object().cloned().unwrap_or_default();
    for update in updates {
        match update {
            TableUpdate::RemoveSnapshotRef { ref_name } => drop(refs.shift_remove(ref_name)),
            TableUpdate::SetSnapshotRef {
                ref_name,
                reference,
            } => {
                let entry = refs.entry(ref_name).or_insert(Json::Null);
                *entry = merge_values(entry.take(), &Json::Null, json!(reference));
            }
            _ => {}
        }
    }
    refs
}

fn to_json(metadata: &TableMetadata) -> Result<Json> {
    let mut json = serde_json::to_value(metadata).map_err(to_corrupt_error)?;
    // A snapshot that lists its manifests itself has an empty placeholder.
    let snapshots = json.get_mut("snapshots").and_then(Json::as_array_mut);
    for snapshot in snapshots.into_iter().flatten() {
        if snapshot["manifest-list"] == ""
            && let Some(snapshot) = snapshot.as_object_mut()
        {
            snapshot.shift_remove("manifest-list");
        }
    }
    Ok(json)
}

/// Applies the difference between `base` and `updated` to `stored`.
fn merge_values(stored: Json, base: &Json, updated: Json) -> Json {
    match (stored, updated) {
        (stored, updated) if *base == updated && !stored.is_null() => stored,
        (Json::Object(stored), Json::Object(updated)) => {
            merge_objects(stored, base, updated).into()
        }
        (Json::Array(stored), Json::Array(updated)) => merge_arrays(stored, base, updated).into(),
        (_, updated) => updated,
    }
}

fn merge_objects(
    mut stored: Map<String, Json>,
    base: &Json,
    updated: Map<String, Json>,
) -> Map<String, Json> {
    stored.retain(|key, _| updated.contains_key(key) || base.get(key).is_none());
    for (key, value) in updated {
        let base_value = &base[&key];
        let entry = stored.entry(key).or_insert(Json::Null);
        *entry = merge_values(entry.take(), base_value, value);
    }
    stored
}

/// Merges the elements that have the same id. The order of `stored` is kept, except among the fields
/// of a schema or spec: the crate serializes the other arrays from hash maps.
fn merge_arrays(mut stored: Vec<Json>, base: &Json, updated: Vec<Json>) -> Vec<Json> {
    let stored_indices: HashMap<_, _> = (stored.iter().enumerate())
        .filter_map(|(index, element)| Some((get_element_id(element)?, index)))
        .collect();
    let base_elements: HashMap<_, _> = (base.as_array().into_iter().flatten())
        .filter_map(|element| Some((get_element_id(element)?, element)))
        .collect();
    let merge_element = |element: Json| {
        let id = get_element_id(&element);
        match id.and_then(|id| stored_indices.get(&id).zip(base_elements.get(&id))) {
            Some((&index, base)) => (index, merge_values(stored[index].take(), base, element)),
            None => (usize::MAX, element),
        }
    };
    let mut merged: Vec<_> = updated.into_iter().map(merge_element).collect();
    if merged
        .iter()
        .all(|(_, element)| element.get("name").is_none())
    {
        merged.sort_by_key(|(index, _)| *index);
    }
    merged.into_iter().map(|(_, element)| element).collect()
}

fn get_element_id(element: &Json) -> Option<[Option<Json>; ID_FIELDS.len()]> {
    let id = ID_FIELDS.map(|field| element.get(field).cloned());
    id.iter().any(Option::is_some).then_some(id)
}
