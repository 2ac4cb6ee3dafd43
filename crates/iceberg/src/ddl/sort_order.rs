//! Sort orders in the syntax of Trino's `sorted_by` property.

use datafusion_hive_model::{Error, Result};
use iceberg::spec::{NullOrder, Schema, SortDirection, SortField, SortOrder, Transform};

use crate::error::to_invalid_error;

/// The order for entries such as `id` and `seen DESC NULLS FIRST`.
pub(super) fn parse_sort_order(sorted_by: &[String], schema: &Schema) -> Result<SortOrder> {
    if sorted_by.is_empty() {
        return Ok(SortOrder::unsorted_order());
    }
    let fields = sorted_by.iter().map(|entry| {
        parse_sort_field(entry, schema).ok_or_else(|| {
            Error::invalid(format!("cannot sort by {entry}")).with_help(
                "name a column of a scalar type, with ASC or DESC and NULLS FIRST or NULLS LAST if needed",
            )
        })
    });
    SortOrder::builder()
        .with_order_id(1)
        .with_fields(fields.collect::<Result<Vec<_>>>()?)
        .build(schema)
        .map_err(to_invalid_error)
}

fn parse_sort_field(entry: &str, schema: &Schema) -> Option<SortField> {
    let entry = entry.to_lowercase();
    let words = Vec::from_iter(entry.split_whitespace());
    let (words, null_order) = match &words[..] {
        [rest @ .., "nulls", "first"] => (rest, Some(NullOrder::First)),
        [rest @ .., "nulls", "last"] => (rest, Some(NullOrder::Last)),
        words => (words, None),
    };
    let (words, direction) = match words {
        [rest @ .., "desc"] if !rest.is_empty() => (rest, SortDirection::Descending),
        [rest @ .., "asc"] if !rest.is_empty() => (rest, SortDirection::Ascending),
        words => (words, SortDirection::Ascending),
    };
    let name = words.join(" ");
    let mut columns = schema.as_struct().fields().iter();
    let column =
        columns.find(|column| column.name.to_lowercase() == name.trim_matches(['"', '`']))?;
    column.field_type.is_primitive().then_some(SortField {
        source_id: column.id,
        transform: Transform::Identity,
        direction,
        null_order: null_order.unwrap_or(get_default_null_order(direction)),
    })
}

fn get_default_null_order(direction: SortDirection) -> NullOrder {
    match direction {
        SortDirection::Ascending => NullOrder::First,
        SortDirection::Descending => NullOrder::Last,
    }
}

/// The entries of `sorted_by` for `order`, up to its first transform, which the property lacks.
pub(super) fn format_sort_order(order: &SortOrder, schema: &Schema) -> Vec<String> {
    let format_field = |field: &SortField| {
        let name = schema.name_by_field_id(field.source_id)?.to_lowercase();
        let direction = match field.direction {
            SortDirection::Ascending => "ASC",
            SortDirection::Descending => "DESC",
        };
        let nulls = match field.null_order {
            NullOrder::First => "FIRST",
            NullOrder::Last => "LAST",
        };
        (field.transform == Transform::Identity)
            .then(|| format!("{name} {direction} NULLS {nulls}"))
    };
    order.fields.iter().map_while(format_field).collect()
}
