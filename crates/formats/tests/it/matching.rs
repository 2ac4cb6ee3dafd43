//! Which column of a file belongs to which column of a table.

use datafusion_hive_formats::{ColumnMapping, ColumnMappingMode, Format, WriteOptions};
use datafusion_hive_model::{Field, Result, StorageFormat};

use crate::tables::{
    assert_error_contains, assign_field_ids, map_rows, parse_batch, parse_fields, select_rows,
    write_batches,
};

fn read_mapped_row(
    file: &str,
    row: &str,
    table: &[Field],
    matching: ColumnMappingMode,
) -> Result<String> {
    let batch = parse_batch(&parse_fields(file), &[row]);
    Ok(map_rows(&batch.schema(), &batch, table, matching)?.concat())
}

fn with_aliases(columns: &str, aliases: &[&[&str]]) -> Vec<Field> {
    let mut fields = parse_fields(columns);
    for (field, aliases) in fields.iter_mut().zip(aliases) {
        field.identity.aliases = aliases.iter().map(|&alias| alias.into()).collect();
    }
    fields
}

#[test]
fn names_match_exactly_and_then_case_insensitively() {
    let table = parse_fields("id int; name int; absent int");
    let row = read_mapped_row(
        "NAME int; ID int; id int; extra int",
        "1|2|3|4",
        &table,
        ColumnMappingMode::Name,
    );
    assert_eq!(row.unwrap(), "3|1|NULL");
}

#[test]
fn struct_fields_match_as_columns_do() {
    let file = "a array<struct<x:int,y:int>>";
    let table = parse_fields("a array<struct<y:bigint,z:int,x:int>>");
    let row = |matching| read_mapped_row(file, "1:2", &table, matching).unwrap();
    assert_eq!(row(ColumnMappingMode::Name), "[{y: 2, z: NULL, x: 1}]");
    assert_eq!(row(ColumnMappingMode::Position), "[{y: 1, z: 2, x: NULL}]");
}

#[test]
fn struct_fields_of_a_self_describing_file_always_match_by_name() {
    let (parquet, file) = (
        Format::from_storage_format(StorageFormat::Parquet).unwrap(),
        parse_fields("a struct<x:int,y:int>"),
    );
    let (file, _) = write_batches(
        &parquet,
        &file,
        &WriteOptions::default(),
        &[parse_batch(&file, &["1,2"])],
    )
    .unwrap();
    let rows = select_rows(
        &parquet,
        &file,
        &parse_fields("b struct<y:int>"),
        ColumnMappingMode::Position,
    );
    assert_eq!(rows.unwrap(), ["{y: 2}"]);
}

#[test]
fn former_name_matches_the_column_in_older_files() {
    let table = with_aliases("title int; v int", &[&["label", "v"], &[]]);
    let row = |file| read_mapped_row(file, "1|2", &table, ColumnMappingMode::Name).unwrap();
    assert_eq!(row("title int; v int"), "1|2");
    assert_eq!(row("LABEL int; other int"), "1|NULL");
    assert_eq!(row("v int; other int"), "1|NULL");
}

#[test]
fn placeholder_names_match_by_position() {
    let table = parse_fields("id bigint; s struct<y:int>; later int");
    let row = read_mapped_row(
        "_col0 int; _col1 struct<x:int,y:int>",
        "1|2,3",
        &table,
        ColumnMappingMode::Name,
    );
    assert_eq!(row.unwrap(), "1|{y: 3}|NULL");
}

#[test]
fn a_file_that_shares_no_column_is_an_error() {
    let row = read_mapped_row(
        "a int; b int",
        "1|2",
        &parse_fields("id int"),
        ColumnMappingMode::Name,
    );
    assert_error_contains(row, "the file has (a, b) and the table has (id)");
}

#[test]
fn unsupported_coercion_fails_only_its_own_column() {
    let file = parse_batch(&parse_fields("a int; s struct<x:boolean>"), &["1|true"]).schema();
    let table = parse_fields("a int; s struct<x:date>");
    let mapping = ColumnMapping::new(&table, &file, ColumnMappingMode::Name).unwrap();
    assert!(mapping.map_column(0).unwrap().is_some());
    assert_error_contains(
        mapping.map_column(1),
        "column s: field x: the file has Boolean",
    );
}

#[test]
fn field_ids_match_at_every_depth() {
    let written = assign_field_ids(parse_fields(
        "a int; b array<struct<x:int,y:int>>; m map<int,struct<z:int>>",
    ));
    let mut table = assign_field_ids(parse_fields(
        "b int; a array<struct<y:int,x:int>>; n map<int,struct<q:int>>",
    ));
    table[1].identity.children[0].children[1].id = Some(99);
    for format in [StorageFormat::Parquet, StorageFormat::Avro] {
        let (format, rows) = (
            Format::from_storage_format(format).unwrap(),
            parse_batch(&written, &["1|2:3|4:5"]),
        );
        let (file, _) =
            write_batches(&format, &written, &WriteOptions::default(), &[rows]).unwrap();
        let rows = select_rows(&format, &file, &table, ColumnMappingMode::FieldId);
        assert_eq!(rows.unwrap(), ["1|[{y: 2, x: NULL}]|{4: {q: 5}}"]);
        let mut added_again = assign_field_ids(parse_fields("a int"));
        added_again[0].identity.id = Some(98);
        let rows = select_rows(&format, &file, &added_again, ColumnMappingMode::FieldId);
        assert_eq!(rows.unwrap(), ["NULL"]);
    }
}

#[test]
fn file_without_ids_uses_only_the_name_mapping() {
    let table = with_aliases("renamed int; b int", &[&["A"], &[]]);
    assert_eq!(
        read_mapped_row("b int; a int", "1|2", &table, ColumnMappingMode::FieldId).unwrap(),
        "2|NULL"
    );
}
