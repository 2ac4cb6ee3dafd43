//! Builds the one name mapping under which every file reads as it does in the Hive table.
//!
//! Hive resolves a column in each file separately: by case-insensitive name, by a former name or by
//! position. Iceberg maps each name to one field, so the first file that uses a name determines its
//! field.
//!
//! A name that the table does not read gets an id outside the schema, as if its column had been
//! dropped. PyIceberg rejects a file with an unmapped name, and prefers a mapped column of the file
//! to the partition's value, which Hive never does.

use datafusion_hive_model::Result;
use iceberg::spec::{NestedFieldRef, Schema};

use crate::error::to_corrupt_error;
use crate::name_mapping::MappedName;
use crate::types;

/// A column or nested field of a file, and the id of the table's field that it is read as.
#[derive(Debug)]
pub(super) struct Link {
    pub(super) name: String,
    pub(super) id: Option<i32>,
    pub(super) children: Vec<Link>,
}

/// A name mapping that grows with each kind of file.
#[derive(Clone)]
pub(super) struct NameMappingBuilder {
    mapping: Vec<MappedName>,
    ids: FieldIdAllocator,
    can_reserve_ids: bool,
}

#[derive(Clone, Copy)]
struct FieldIdAllocator {
    last_in_schema: i32,
    last: i32,
}

impl NameMappingBuilder {
    pub(super) fn new(schema: &Schema) -> Self {
        let last = schema.highest_field_id();
        Self {
            mapping: align_mapping(schema.as_struct().fields().iter().collect(), Vec::new()),
            ids: FieldIdAllocator {
                last_in_schema: last,
                last,
            },
            can_reserve_ids: true,
        }
    }

    /// A builder that extends the `mapping` of an existing table. It rejects a name that would need
    /// a new id, since no commit can reserve one.
    pub(super) fn from_mapping(schema: &Schema, mapping: Vec<MappedName>) -> Self {
        Self {
            mapping: align_mapping(schema.as_struct().fields().iter().collect(), mapping),
            can_reserve_ids: false,
            ..Self::new(schema)
        }
    }

    /// Adds the names in `links`, or returns the name that is already mapped to another field.
    pub(super) fn claim(&mut self, links: &[Link]) -> Result<(), String> {
        let mut tried = self.clone();
        claim(&mut tried.mapping, links, &mut tried.ids)?;
        if !self.can_reserve_ids && tried.ids.last != self.ids.last {
            let unknown = links
                .iter()
                .find(|link| link.id.is_none())
                .or(links.first());
            return Err(unknown.map(|link| link.name.clone()).unwrap_or_default());
        }
        *self = tried;
        Ok(())
    }

    /// The mapping as JSON, and the highest id in it.
    pub(super) fn finish(mut self, schema: &Schema) -> Result<(String, i32)> {
        add_schema_names(
            &mut self.mapping,
            schema.as_struct().fields().iter().collect(),
        );
        Ok((
            serde_json::to_string(&self.mapping).map_err(to_corrupt_error)?,
            self.ids.last,
        ))
    }
}

/// `level` with an entry for each of `fields` in their order, followed by its other entries.
fn align_mapping(fields: Vec<&NestedFieldRef>, mut level: Vec<MappedName>) -> Vec<MappedName> {
    let mut aligned = Vec::new();
    for field in fields {
        let index = level.iter().position(|mapped| mapped.id == Some(field.id));
        let mapped = index.map(|index| level.remove(index)).unwrap_or_default();
        aligned.push(MappedName {
            id: Some(field.id),
            names: mapped.names,
            fields: align_mapping(types::children(&field.field_type), mapped.fields),
        });
    }
    aligned.extend(level);
    aligned
}

fn claim(
    level: &mut Vec<MappedName>,
    links: &[Link],
    ids: &mut FieldIdAllocator,
) -> Result<(), String> {
    for link in links {
        let by_id = level
            .iter()
            .position(|mapped| link.id.is_some() && mapped.id == link.id);
        let position = match (find_mapped_name(level, &link.name), by_id) {
            (None, None) => {
                ids.last += 1;
                level.push(MappedName {
                    id: Some(ids.last),
                    ..MappedName::default()
                });
                level.len() - 1
            }
            (None, Some(position)) => position,
            (Some(taken), Some(position)) if taken == position => position,
            (Some(taken), None) if level[taken].id > Some(ids.last_in_schema) => taken,
            (Some(_), _) => return Err(link.name.clone()),
        };
        let mapped = &mut level[position];
        if !mapped.names.contains(&link.name) {
            mapped.names.push(link.name.clone());
        }
        claim(&mut mapped.fields, &link.children, ids)
            .map_err(|inner| format!("{}.{inner}", link.name))?;
    }
    Ok(())
}

/// Trino compares mapped names case-insensitively, so names that differ only in case must map to
/// one field.
fn find_mapped_name(level: &[MappedName], name: &str) -> Option<usize> {
    let name = name.to_lowercase();
    level.iter().position(|mapped| {
        mapped
            .names
            .iter()
            .any(|other| other.to_lowercase() == name)
    })
}

fn add_schema_names(level: &mut [MappedName], fields: Vec<&NestedFieldRef>) {
    for (position, field) in fields.into_iter().enumerate() {
        let is_free = find_mapped_name(level, &field.name).is_none_or(|taken| taken == position);
        let mapped = &mut level[position];
        if is_free && !mapped.names.contains(&field.name) {
            mapped.names.push(field.name.clone());
        }
        add_schema_names(&mut mapped.fields, types::children(&field.field_type));
    }
}
