//! DDL and the other statements that we parse, and the tables that they define.

#![no_main]

use datafusion_hive_model::StorageFormat;
use datafusion_hive_model::ddl::{TableSources, build_table, check_table};
use datafusion_hive_sql::{Command, Dialect, Statement, parse, show_create_table, split};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let text = String::from_utf8_lossy(data);
    for dialect in [Dialect::DataFusion, Dialect::Hive] {
        split(&text, dialect);
        let sources = TableSources {
            schema: "s",
            default_format: StorageFormat::Parquet,
            like: &[],
            query_columns: None,
        };
        if let Ok(Statement::Command(Command::CreateTable(definition))) = parse(&text, dialect)
            && definition.list_like_sources().next().is_none()
            && let Ok(table) = build_table(&definition, sources)
            && check_table(&table).is_ok()
        {
            show_create_table("c", &table);
        }
    }
});
