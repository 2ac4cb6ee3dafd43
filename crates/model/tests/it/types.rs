use arrow_schema::DataType;
use datafusion_hive_model::{HiveType, TimestampPrecision};

use crate::create_table;

#[test]
fn type_names_parse_to_the_metastore_syntax() {
    for (text, expected) in [
        ("INTEGER", "int"),
        ("double precision", "double"),
        ("decimal", "decimal(10,0)"),
        (
            "map<Decimal( 5 , 2 ), char(3)>",
            "map<decimal(5,2),char(3)>",
        ),
        (
            "struct<userName: string, a-b c:date>",
            "struct<username:string,a-b c:date>",
        ),
        (
            "struct<`a:b`:int,`c``d`:int>",
            "struct<`a:b`:int,`c``d`:int>",
        ),
        (
            "uniontype<decimal,array<timestamp>>",
            "uniontype<decimal(10,0),array<timestamp>>",
        ),
        (
            "timestamp with local time zone",
            "timestamp with local time zone",
        ),
    ] {
        assert_eq!(text.parse::<HiveType>().unwrap().to_string(), expected);
    }
}

#[test]
fn bad_types_name_the_cause() {
    for (text, cause) in [
        ("void", "void is not supported"),
        ("decimal(39,0)", "from 1 to 38"),
        ("array<int", "expected '>'"),
        ("map<int>", "two types"),
        ("int x", "expected the end"),
        (&"array<".repeat(100_000), "nested at most 64"),
    ] {
        let error = text.parse::<HiveType>().unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn arrow_types_convert_back() {
    let text = "struct<a:map<string,array<decimal(9,2)>>,b:timestamp,c:binary,d:tinyint>";
    let parsed: HiveType = text.parse().unwrap();
    assert_eq!(HiveType::from_arrow(&parsed.to_arrow()).unwrap(), parsed);
    assert!(HiveType::from_arrow(&DataType::Null).is_err());
}

#[test]
fn a_renamed_column_keeps_its_precision_and_former_names() {
    let mut table = create_table(&[], &[]);
    let old_partition = table.storage.clone();
    let nanos = HiveType::Array(HiveType::Timestamp(TimestampPrecision::Nanos).into());
    table.record_precision("at", &nanos);
    table.record_rename("at", "x/y");
    table.record_rename("x/y", "z");
    table.storage.columns[1].name = "z".into();

    let field = &table.get_data_fields(TimestampPrecision::Micros).unwrap()[1];
    assert_eq!(field.hive_type, nanos);
    assert_eq!(field.identity.aliases, ["x/y", "at"]);
    let field = &table
        .get_storage_fields(&old_partition, TimestampPrecision::Micros)
        .unwrap()[1];
    assert_eq!((field.name.as_str(), &field.hive_type), ("at", &nanos));
    assert_eq!(field.identity.aliases, ["z", "x/y"]);

    table.record_drop("z");
    assert_eq!(table.get_dropped_names(), ["at", "x/y", "z"]);
    assert_eq!(table.parameters.len(), 1);
}

#[test]
fn tables_that_are_not_plain_files_are_rejected_by_name() {
    assert!(
        create_table(&[], &[("transactional", "false")])
            .ensure_native_table()
            .is_ok()
    );
    for (parameter, name) in [
        (("transactional", "TRUE"), "ACID"),
        (("spark.sql.sources.provider", "DELTA"), "Delta Lake"),
        (("spark.sql.sources.provider", "hudi"), "Hudi"),
        (("table_type", "ICEBERG"), "Iceberg"),
        (("storage_handler", "a.KafkaHandler"), "a.KafkaHandler"),
    ] {
        let error = create_table(&[], &[parameter])
            .ensure_native_table()
            .unwrap_err();
        assert!(error.to_string().contains(name), "{error}");
    }
}
