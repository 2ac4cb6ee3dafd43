//! The name mapping, which stands in for field ids in files that were written without them.

use std::collections::HashMap;

use datafusion_hive_model::Result;
use serde::{Deserialize, Serialize};

use crate::error::to_corrupt_error;

/// The table property that holds the mapping as JSON.
pub(crate) const PROPERTY: &str = "schema.name-mapping.default";

/// The names that one field has in files. The `iceberg` crate's own type cannot be edited.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct MappedName {
    #[serde(rename = "field-id", default)]
    pub(crate) id: Option<i32>,
    pub(crate) names: Vec<String>,
    #[serde(
        default,
        skip_serializing_if = "Vec::is_empty",
        deserialize_with = "null_as_empty"
    )]
    pub(crate) fields: Vec<MappedName>,
}

/// The mapping in a table's properties; empty if it has none.
pub(crate) fn parse(properties: &HashMap<String, String>) -> Result<Vec<MappedName>> {
    properties.get(PROPERTY).map_or(Ok(Vec::new()), |json| {
        serde_json::from_str(json).map_err(|error| to_corrupt_error(error).context(PROPERTY))
    })
}

fn null_as_empty<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Vec<MappedName>, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}
