//! Row lineage in format 3: each row's id, and the sequence number of its last change.
//!
//! A rewritten file stores both in columns. Where it has NULL or no such column, the row inherits
//! the value from the file's manifest entry.

use datafusion_hive_model::{Field, HiveType};
use iceberg::spec::FormatVersion;

use crate::IcebergTable;

/// The reserved field ids of `_pos`, `_row_id` and `_last_updated_sequence_number`.
pub(crate) const ROW_POSITION_ID: i32 = 2_147_483_645;
const ROW_ID_ID: i32 = 2_147_483_540;
const LAST_UPDATED_ID: i32 = 2_147_483_539;

/// The columns that store a row's id and its last updated sequence number.
pub fn create_lineage_fields() -> [Field; 2] {
    [
        create_reserved_field(ROW_ID_ID, "_row_id", HiveType::BigInt),
        create_reserved_field(
            LAST_UPDATED_ID,
            "_last_updated_sequence_number",
            HiveType::BigInt,
        ),
    ]
}

pub(crate) fn create_reserved_field(id: i32, name: &str, hive_type: HiveType) -> Field {
    let mut field = Field::new(name, hive_type);
    field.identity.id = Some(id);
    field
}

impl IcebergTable {
    /// Whether the table's format version is 3 or later.
    pub fn has_row_lineage(&self) -> bool {
        self.metadata.format_version() >= FormatVersion::V3
    }
}
