//! Pairs the columns of a table, or the fields of a struct, with those of a file.

use std::collections::{HashMap, HashSet};

use arrow_schema::{DataType, Field as ArrowField, FieldRef, Fields};
use datafusion_hive_model::{Field, FieldIdMapping};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use serde::{Deserialize, Serialize};

/// What identifies a column in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ColumnMappingMode {
    /// The case-insensitive name, else a former name. Files whose columns are all called `_col0`,
    /// `_col1` and so on match by position.
    Name,
    /// The position. Struct fields match by position too, except in ORC, Parquet and Avro files.
    Position,
    /// The Iceberg field id, or the table's name mapping where the file has no ids.
    FieldId,
}

impl ColumnMappingMode {
    /// The position in `file` of each of `table`.
    pub(crate) fn find_positions(self, table: &[Field], file: &Fields) -> Vec<Option<usize>> {
        match self {
            Self::Position => (0..table.len())
                .map(|index| (index < file.len()).then_some(index))
                .collect(),
            Self::FieldId if has_ids(file) => {
                let ids = file.iter().enumerate();
                let ids: HashMap<_, _> = ids
                    .filter_map(|(index, field)| Some((get_field_id(field)?, index)))
                    .collect();
                let find = |field: &Field| ids.get(&field.identity.id?).copied();
                table.iter().map(find).collect()
            }
            Self::FieldId if has_aliases(table) => {
                let names = NameIndex::new(file);
                table.iter().map(|field| names.find_alias(field)).collect()
            }
            Self::Name | Self::FieldId => match_by_name(table, file),
        }
    }

    /// Whether columns match by Iceberg field id, from the file or from a name mapping.
    pub(super) fn uses_field_ids(self, table: &[Field], file: &Fields) -> bool {
        self == Self::FieldId && (has_ids(file) || has_aliases(table))
    }
}

fn has_ids(file: &Fields) -> bool {
    file.iter().any(|field| get_field_id(field).is_some())
}

fn has_aliases(table: &[Field]) -> bool {
    table.iter().any(|field| !field.identity.aliases.is_empty())
}

/// A file that lacks a column's name but has a former one was written before the rename, so that
/// column of the file is never given to another column that has taken the name since.
fn match_by_name(table: &[Field], file: &Fields) -> Vec<Option<usize>> {
    let names = NameIndex::new(file);
    let renamed: HashSet<usize> = table
        .iter()
        .filter(|field| names.find(&field.name).is_none())
        .filter_map(|field| names.find_alias(field))
        .collect();
    let find = |field: &Field| {
        let current = names.find(&field.name);
        let current = current.filter(|index| !renamed.contains(index));
        current.or_else(|| names.find_alias(field))
    };
    table.iter().map(find).collect()
}

/// The names in a file. The first of duplicate names is used.
struct NameIndex<'a> {
    exact: HashMap<&'a str, usize>,
    lowercase: HashMap<String, usize>,
}

impl<'a> NameIndex<'a> {
    fn new(file: &'a Fields) -> Self {
        let names = file.iter().map(|field| field.name().as_str());
        let names = names.zip(0..file.len()).rev();
        Self {
            exact: names.clone().collect(),
            lowercase: names
                .map(|(name, index)| (name.to_lowercase(), index))
                .collect(),
        }
    }

    fn find(&self, name: &str) -> Option<usize> {
        let exact = self.exact.get(name);
        exact
            .or_else(|| self.lowercase.get(&name.to_lowercase()))
            .copied()
    }

    fn find_alias(&self, field: &Field) -> Option<usize> {
        let mut aliases = field.identity.aliases.iter();
        aliases.find_map(|alias| self.find(alias))
    }
}

/// Whether every column has a name like `_col0`.
pub(super) fn has_placeholder_names(file: &Fields) -> bool {
    file.iter().all(|field| {
        let number = field.name().strip_prefix("_col");
        number.is_some_and(|number| number.parse::<u32>().is_ok())
    })
}

/// The Iceberg field id of a file's column or nested field.
pub fn get_field_id(field: &ArrowField) -> Option<i32> {
    let id = field.metadata().get(PARQUET_FIELD_ID_META_KEY)?;
    id.parse().ok()
}

/// The Arrow field of a column, with its Iceberg field ids at every depth.
pub(crate) fn with_field_ids(column: &Field) -> ArrowField {
    attach_field_ids(&column.to_arrow(), Some(&column.identity))
}

fn attach_field_ids(field: &ArrowField, identity: Option<&FieldIdMapping>) -> ArrowField {
    let child = |(index, field): (usize, &FieldRef)| {
        attach_field_ids(
            field,
            identity.and_then(|identity| identity.children.get(index)),
        )
    };
    let data_type = match field.data_type() {
        DataType::List(item) => DataType::List(child((0, item)).into()),
        DataType::Struct(fields) => {
            DataType::Struct(fields.iter().enumerate().map(child).collect())
        }
        DataType::Map(entries, sorted) => {
            let entries = attach_field_ids(entries, identity).with_metadata(HashMap::new());
            DataType::Map(entries.into(), *sorted)
        }
        scalar => scalar.clone(),
    };
    let id = identity.and_then(|identity| identity.id);
    let id = id.map(|id| (PARQUET_FIELD_ID_META_KEY.to_owned(), id.to_string()));
    let field = field.clone().with_data_type(data_type);
    field.with_metadata(id.into_iter().collect())
}
