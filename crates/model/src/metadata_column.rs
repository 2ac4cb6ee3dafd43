//! The hidden columns that describe the file of a row, and its identity in an Iceberg table.

use crate::{Field, HiveType};

/// A column that a query can name and that `SELECT *` omits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MetadataColumn {
    /// `$path`.
    Path,
    /// `input__file__name`, Hive's name for `$path`.
    InputFileName,
    /// `$file_size`.
    FileSize,
    /// `$file_modified_time`.
    FileModifiedTime,
    /// `$partition`.
    Partition,
    /// `$bucket`.
    Bucket,
    /// `$row_position`, the index of a row in its Iceberg data file.
    RowPosition,
    /// `$row_id`, of Iceberg's row lineage.
    RowId,
    /// `$last_updated_sequence_number`, of Iceberg's row lineage.
    LastUpdatedSequenceNumber,
}

impl MetadataColumn {
    /// The column called `name`, in any case.
    pub fn from_name(name: &str) -> Option<Self> {
        [
            Self::Path,
            Self::InputFileName,
            Self::FileSize,
            Self::FileModifiedTime,
            Self::Partition,
            Self::Bucket,
            Self::RowPosition,
            Self::RowId,
            Self::LastUpdatedSequenceNumber,
        ]
        .into_iter()
        .find(|column| column.name().eq_ignore_ascii_case(name))
    }

    /// The name, in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Path => "$path",
            Self::InputFileName => "input__file__name",
            Self::FileSize => "$file_size",
            Self::FileModifiedTime => "$file_modified_time",
            Self::Partition => "$partition",
            Self::Bucket => "$bucket",
            Self::RowPosition => "$row_position",
            Self::RowId => "$row_id",
            Self::LastUpdatedSequenceNumber => "$last_updated_sequence_number",
        }
    }

    /// The name and type.
    pub fn to_field(self) -> Field {
        let hive_type = match self {
            Self::Path | Self::InputFileName | Self::Partition => HiveType::String,
            Self::FileSize | Self::RowPosition | Self::RowId | Self::LastUpdatedSequenceNumber => {
                HiveType::BigInt
            }
            Self::FileModifiedTime => HiveType::TimestampTz,
            Self::Bucket => HiveType::Int,
        };
        Field::new(self.name(), hive_type)
    }
}
