//! Converts between Hive's Thrift structs and the model.
//!
//! Writing starts from the stored struct, or an empty one, and touches only what the model has.

use datafusion_hive_model::{Column, Database, Partition, StorageDescriptor, Table};

use super::settings::Settings;
use super::wire::{Node, Struct};
use crate::remote::{self, to_non_empty};

mod database {
    pub(super) const NAME: i16 = 1;
    pub(super) const DESCRIPTION: i16 = 2;
    pub(super) const LOCATION: i16 = 3;
    pub(super) const PARAMETERS: i16 = 4;
    pub(super) const OWNER: i16 = 6;
    pub(super) const OWNER_TYPE: i16 = 7;
    pub(super) const CATALOG: i16 = 8;
    pub(super) const OWNED_BY_USER: i32 = 1;
}

mod table {
    pub(super) const NAME: i16 = 1;
    pub(super) const DATABASE: i16 = 2;
    pub(super) const OWNER: i16 = 3;
    pub(super) const STORAGE: i16 = 7;
    pub(super) const PARTITION_KEYS: i16 = 8;
    pub(super) const PARAMETERS: i16 = 9;
    pub(super) const VIEW_TEXT: i16 = 10;
    pub(super) const EXPANDED_VIEW_TEXT: i16 = 11;
    pub(super) const TYPE: i16 = 12;
    pub(super) const CATALOG: i16 = 17;
}

mod partition {
    pub(super) const VALUES: i16 = 1;
    pub(super) const DATABASE: i16 = 2;
    pub(super) const TABLE: i16 = 3;
    pub(super) const STORAGE: i16 = 6;
    pub(super) const PARAMETERS: i16 = 7;
    pub(super) const CATALOG: i16 = 9;
}

mod storage {
    pub(super) const COLUMNS: i16 = 1;
    pub(super) const LOCATION: i16 = 2;
    pub(super) const INPUT_FORMAT: i16 = 3;
    pub(super) const OUTPUT_FORMAT: i16 = 4;
    pub(super) const BUCKET_COUNT: i16 = 6;
    pub(super) const SERDE: i16 = 7;
    pub(super) const BUCKET_COLUMNS: i16 = 8;
    pub(super) const SORT_COLUMNS: i16 = 9;
    pub(super) const PARAMETERS: i16 = 10;
    pub(super) const SERDE_CLASS: i16 = 2;
    pub(super) const SERDE_PARAMETERS: i16 = 3;
}

pub(super) fn read_database(stored: &Struct) -> Database {
    Database {
        name: stored.get_string(database::NAME).to_lowercase(),
        location: to_non_empty(&stored.get_string(database::LOCATION)),
        comment: stored.get_optional_string(database::DESCRIPTION),
        parameters: stored.get_parameters(database::PARAMETERS),
    }
}

/// Keeps the fields of `stored` that the model lacks, such as the owner.
pub(super) fn update_database(stored: Struct, schema: &Database) -> Struct {
    stored
        .with_optional(database::DESCRIPTION, schema.comment.as_ref())
        .with_optional(database::LOCATION, schema.location.as_ref())
        .with(database::PARAMETERS, &schema.parameters)
}

pub(super) fn build_database(schema: &Database, settings: &Settings) -> Struct {
    update_database(Struct::new(), schema)
        .with(database::NAME, &schema.name)
        .with(database::OWNER, &settings.user)
        .with(database::OWNER_TYPE, database::OWNED_BY_USER)
        .with_optional(database::CATALOG, settings.catalog.as_ref())
}

pub(super) fn read_table(stored: &Struct) -> Table {
    let parameters = stored.get_parameters(table::PARAMETERS);
    Table {
        schema: stored.get_string(table::DATABASE).to_lowercase(),
        name: stored.get_string(table::NAME).to_lowercase(),
        kind: remote::parse_table_kind(&stored.get_string(table::TYPE), &parameters),
        storage: read_storage(stored.get_struct(table::STORAGE)),
        partition_keys: read_columns(stored, table::PARTITION_KEYS),
        parameters,
        view_text: remote::select_view_text(
            &stored.get_string(table::VIEW_TEXT),
            &stored.get_string(table::EXPANDED_VIEW_TEXT),
        ),
    }
}

pub(super) fn build_table(new: &Table, settings: &Settings) -> Struct {
    let blank = Struct::new()
        .with(table::OWNER, &settings.user)
        .with_optional(table::CATALOG, settings.catalog.as_ref());
    edit_table(&blank, new)
}

pub(super) fn edit_table(stored: &Struct, new: &Table) -> Struct {
    let old = read_table(stored);
    let (table_type, parameters) = remote::encode_table_kind(new, &old);
    let mut edited = (stored.clone())
        .with(table::NAME, &new.name)
        .with(table::DATABASE, &new.schema)
        .with(
            table::STORAGE,
            edit_storage(stored.get_struct(table::STORAGE), &new.storage),
        )
        .with(
            table::PARTITION_KEYS,
            edit_columns(stored, table::PARTITION_KEYS, &new.partition_keys),
        )
        .with(table::PARAMETERS, &parameters)
        .with(table::TYPE, table_type);
    if new.view_text != old.view_text {
        edited = edited
            .with_optional(table::VIEW_TEXT, new.view_text.as_ref())
            .with_optional(table::EXPANDED_VIEW_TEXT, new.view_text.as_ref());
    }
    edited
}

pub(super) fn read_partition_values(stored: &Struct) -> Vec<String> {
    stored.get_strings(partition::VALUES)
}

pub(super) fn read_partition(stored: &Struct) -> Partition {
    Partition {
        values: read_partition_values(stored),
        storage: read_storage(stored.get_struct(partition::STORAGE)),
        parameters: stored.get_parameters(partition::PARAMETERS),
    }
}

pub(super) fn build_partition(table: &Table, new: &Partition, settings: &Settings) -> Struct {
    let blank = Struct::new()
        .with(partition::VALUES, new.values.as_slice())
        .with(partition::DATABASE, &table.schema)
        .with(partition::TABLE, &table.name)
        .with_optional(partition::CATALOG, settings.catalog.as_ref());
    edit_partition(&blank, new)
}

pub(super) fn edit_partition(stored: &Struct, new: &Partition) -> Struct {
    (stored.clone())
        .with(
            partition::STORAGE,
            edit_storage(stored.get_struct(partition::STORAGE), &new.storage),
        )
        .with(partition::PARAMETERS, &new.parameters)
}

fn read_storage(stored: &Struct) -> StorageDescriptor {
    let serde = stored.get_struct(storage::SERDE);
    let order = (stored.get_structs(storage::SORT_COLUMNS))
        .map(|order| (order.get_string(1), order.get_integer(2).unwrap_or(1)));
    let count = stored
        .get_integer(storage::BUCKET_COUNT)
        .unwrap_or_default();
    StorageDescriptor {
        location: stored.get_string(storage::LOCATION),
        columns: read_columns(stored, storage::COLUMNS),
        input_format: stored.get_string(storage::INPUT_FORMAT),
        output_format: stored.get_string(storage::OUTPUT_FORMAT),
        serde: serde.get_string(storage::SERDE_CLASS),
        serde_parameters: serde.get_parameters(storage::SERDE_PARAMETERS),
        buckets: remote::decode_buckets(count, &stored.get_strings(storage::BUCKET_COLUMNS), order),
    }
}

fn edit_storage(stored: &Struct, new: &StorageDescriptor) -> Struct {
    let serde = (stored.get_struct(storage::SERDE).clone())
        .with_optional(storage::SERDE_CLASS, to_non_empty(&new.serde))
        .with(storage::SERDE_PARAMETERS, &new.serde_parameters);
    let edited = (stored.clone())
        .with(
            storage::COLUMNS,
            edit_columns(stored, storage::COLUMNS, &new.columns),
        )
        .with_optional(storage::LOCATION, to_non_empty(&new.location))
        .with_optional(storage::INPUT_FORMAT, to_non_empty(&new.input_format))
        .with_optional(storage::OUTPUT_FORMAT, to_non_empty(&new.output_format))
        .with(storage::SERDE, serde)
        // Java clients fail on a map or list that is absent rather than empty.
        .with(
            storage::PARAMETERS,
            &stored.get_parameters(storage::PARAMETERS),
        );
    if stored.get(storage::BUCKET_COUNT).is_some() && read_storage(stored).buckets == new.buckets {
        return edited;
    }
    let (count, columns, sorted_by) = match &new.buckets {
        Some(buckets) => (
            buckets.count as i32,
            &buckets.columns[..],
            &buckets.sorted_by[..],
        ),
        None => (-1, &[][..], &[][..]),
    };
    let order = (sorted_by.iter()).map(|key| {
        Struct::new()
            .with(1, &key.name)
            .with(2, i32::from(!key.descending))
    });
    edited
        .with(storage::BUCKET_COUNT, count)
        .with(storage::BUCKET_COLUMNS, columns)
        .with(storage::SORT_COLUMNS, Node::from_structs(order))
}

fn read_columns(parent: &Struct, id: i16) -> Vec<Column> {
    let column = |stored: &Struct| Column {
        name: stored.get_string(1).to_lowercase(),
        type_name: stored.get_string(2),
        comment: stored.get_optional_string(3),
    };
    parent.get_structs(id).map(column).collect()
}

fn edit_columns(parent: &Struct, id: i16, columns: &[Column]) -> Node {
    let stored: std::collections::HashMap<_, _> = (parent
        .get_structs(id)
        .map(|column| (column.get_string(1).to_lowercase(), column)))
    .collect();
    Node::from_structs(columns.iter().map(|column| {
        let start = stored.get(&column.name).map_or_else(
            || Struct::new().with(1, &column.name),
            |&stored| stored.clone(),
        );
        start
            .with(2, &column.type_name)
            .with_optional(3, column.comment.as_ref())
    }))
}
