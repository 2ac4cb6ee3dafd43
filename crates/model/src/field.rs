//! A column as readers and writers need it: its parsed type, and the ids and names that identify it
//! in a file.

use serde::{Deserialize, Serialize};

use crate::HiveType;

/// A named, typed column of a Hive or Iceberg table.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Field {
    /// The current name.
    pub name: String,
    /// The type.
    pub hive_type: HiveType,
    /// The field id and aliases that identify the column in a file, besides its name.
    pub identity: FieldIdMapping,
}

/// The Iceberg field id and the other names of a column or of a field nested in one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FieldIdMapping {
    /// The Iceberg field id. Hive tables have none.
    pub id: Option<i32>,
    /// In a Hive table the former names, newest first; in an Iceberg table its name mapping.
    pub aliases: Vec<String>,
    /// For an array's element, a map's key and value, or a struct's fields. Empty in Hive tables.
    pub children: Vec<Self>,
}

impl Field {
    /// A column known by its name alone.
    pub fn new(name: impl Into<String>, hive_type: HiveType) -> Self {
        Self {
            name: name.into(),
            hive_type,
            identity: FieldIdMapping::default(),
        }
    }

    /// The Arrow field that queries see. Every Hive column may hold NULL.
    pub fn to_arrow(&self) -> arrow_schema::Field {
        arrow_schema::Field::new(&self.name, self.hive_type.to_arrow(), true)
    }
}
