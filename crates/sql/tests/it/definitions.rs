use datafusion_hive_model::ddl::{TableSources, build_table, check_table};
use datafusion_hive_model::{Result, StorageFormat, Table};
use datafusion_hive_sql::{Command, Dialect, Statement, parse, show_create_table};

fn try_build_table(sql: &str, dialect: Dialect, like: &[Table]) -> Result<Table> {
    let Statement::Command(Command::CreateTable(definition)) = parse(sql, dialect)? else {
        panic!("not a CREATE TABLE: {sql}");
    };
    let sources = TableSources {
        schema: "default",
        default_format: dialect
            .default_storage_format()
            .unwrap_or(StorageFormat::Parquet),
        like,
        query_columns: None,
    };
    let table = build_table(&definition, sources)?;
    check_table(&table).map(|()| table)
}

#[track_caller]
fn build_from_sql(sql: &str) -> Table {
    try_build_table(sql, Dialect::DataFusion, &[]).unwrap_or_else(|error| panic!("{sql}\n{error}"))
}

type Settings = &'static [(&'static str, &'static str)];

/// Definitions, each with settings that must be stored and words that `SHOW CREATE` must give.
#[rustfmt::skip]
const DEFINITIONS: &[(&str, Settings, &str)] = &[
    ("CREATE TABLE t (at timestamp, times array(timestamp), precise timestamp(6)) WITH (format = 'ORC')", &[], "format = 'ORC'"),
    ("CREATE TABLE web.views (at timestamp(9), \"from\" bigint COMMENT 'it''s\\', r row(\"a b\" real), ds date)
      COMMENT 'two\nlines' WITH (type = 'hive', format = 'orc', partitioned_by = ARRAY['DS'], bucketed_by = ARRAY['from'],
      bucket_count = 50, sorted_by = ARRAY['at DESC'], orc_bloom_filter_columns = ARRAY['from'], orc_bloom_filter_fpp = 0.01)",
     &[("bucketing_version", "1"), ("comment", "two\nlines"), ("orc.bloom.filter.fpp", "0.01")], "sorted_by = ARRAY['at DESC']"),
    (r"CREATE TABLE t (a varchar) WITH (format = 'CSV', csv_escape = '\', csv_quote = '''', csv_separator = U&'\0009',
      skip_header_line_count = 1, external_location = 's3://b/t', extra_properties = MAP(ARRAY['team'], ARRAY['ads']))",
     &[("escapeChar", "\\"), ("quoteChar", "'"), ("separatorChar", "\t"), ("EXTERNAL", "TRUE"), ("team", "ads")], "type = 'HIVE'"),
    (r"CREATE TABLE t (a varchar) WITH (format = 'REGEX', regex = '(\d+)', regex_case_insensitive = true)",
     &[("input.regex", r"(\d+)"), ("input.regex.case.insensitive", "true")], r"regex = '(\d+)'"),
    ("CREATE TABLE t (id int, hr varchar WITH (partition_projection_type = 'DATE', partition_projection_format = 'yyyy/MM/dd/HH',
      partition_projection_range = array ['2024/02/28/22', 'NOW'], partition_projection_interval_unit = 'HOURS'))
      WITH (partitioned_by = ARRAY['hr'], partition_projection_enabled = true, partition_projection_location_template = '/d/${hr}')",
     &[("projection.hr.type", "date"), ("projection.hr.range", "2024/02/28/22,NOW"), ("projection.hr.interval.unit", "hours")],
     "hr varchar WITH (partition_projection_type = 'date'"),
    (r"CREATE TABLE sites (index int, key ARRAY<int>, location MAP<string, string>) PARTITIONED BY (dt STRING)
      CLUSTERED BY (index) SORTED BY (key DESC) INTO 4 BUCKETS ROW FORMAT DELIMITED FIELDS TERMINATED BY '\054' ESCAPED BY '\\'
      COLLECTION ITEMS TERMINATED BY '\002' MAP KEYS TERMINATED BY ':' LINES TERMINATED BY '\n' NULL DEFINED AS '' STORED AS TEXTFILE",
     &[("field.delim", ","), ("escape.delim", "\\"), ("collection.delim", "\x02"), ("serialization.null.format", "")], "STORED AS TEXTFILE"),
    (r#"CREATE EXTERNAL TABLE IF NOT EXISTS `alb` (`order id` bigint COMMENT 'it\'s', s STRUCT<`user-Agent`: STRING>) PARTITIONED BY (day STRING)
      ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.RegexSerDe' WITH SERDEPROPERTIES ('input.regex' = '(\\w+) \"([^\"]*)\"')
      STORED AS INPUTFORMAT 'com.amazon.emr.cloudtrail.CloudTrailInputFormat' OUTPUTFORMAT 'x.Output' LOCATION 's3://b/alb/'
      TBLPROPERTIES ("projection.enabled" = "true", "projection.day.type" = "injected")"#,
     &[("input.regex", r#"(\w+) "([^"]*)""#), ("projection.day.type", "injected")], "INPUTFORMAT 'com.amazon"),
    ("CREATE TABLE t (u UNIONTYPE<INT,STRING>, at timestamp(9)) STORED AS RCFILE", &[], "uniontype<int, string>"),
    ("CREATE TABLE t (a tinyint) STORED AS AVRO", &[], "STORED AS AVRO"),
    ("CREATE TABLE t (a int) STORED AS ORC LOCATION '/data/t'", &[], "LOCATION '/data/t'"),
    ("CREATE EXTERNAL TABLE t (k int, a int) STORED AS PARQUET PARTITIONED BY (k) LOCATION '/t'", &[], "partitioned_by = ARRAY['k']"),
    ("CREATE TABLE t (k int) STORED BY 'x.Handler' WITH SERDEPROPERTIES ('m' = ':key')", &[("storage_handler", "x.Handler")], "STORED BY"),
];

#[test]
fn definitions_are_stored_under_hives_keys() {
    for (sql, settings, _) in DEFINITIONS {
        let mut table = build_from_sql(sql);
        table.parameters.append(&mut table.storage.serde_parameters);
        for (key, value) in *settings {
            assert_eq!(table.get_parameter(key), Some(*value), "{sql}");
        }
    }
}

#[test]
fn show_create_run_again_makes_the_same_table() {
    for (sql, _, words) in DEFINITIONS {
        let table = build_from_sql(sql);
        let shown = show_create_table("hive", &table);
        assert!(shown.contains(words), "{shown}");
        for dialect in [Dialect::DataFusion, Dialect::Hive] {
            assert_eq!(
                try_build_table(&shown, dialect, &[]).unwrap(),
                table,
                "{shown}"
            );
        }
    }
}

#[test]
fn a_table_with_no_format_is_text_only_in_hiveql() {
    for (sql, dialect, format) in [
        (
            "CREATE TABLE t (a string) COMMENT 'x'",
            Dialect::DataFusion,
            StorageFormat::Parquet,
        ),
        (
            "CREATE TABLE t (a int)",
            Dialect::Hive,
            StorageFormat::TextFile,
        ),
        (
            "CREATE TABLE t (a int) LOCATION '/t'",
            Dialect::DataFusion,
            StorageFormat::TextFile,
        ),
        (
            "CREATE TABLE t (a int) PARTITIONED BY (k int)",
            Dialect::DataFusion,
            StorageFormat::TextFile,
        ),
    ] {
        let table = try_build_table(sql, dialect, &[]).unwrap();
        assert_eq!(StorageFormat::of(&table.storage), Some(format), "{sql}");
    }
}

#[test]
fn like_copies_the_definition_and_not_the_location() {
    let source = [build_from_sql(
        "CREATE EXTERNAL TABLE s (a int COMMENT 'x') PARTITIONED BY (k date) STORED AS ORC LOCATION '/s'
         TBLPROPERTIES ('numRows' = '7', 'team' = 'ads')",
    )];
    let whole = "CREATE TABLE t (a int COMMENT 'x') PARTITIONED BY (k date) STORED AS ORC TBLPROPERTIES ('team' = 'ads')";
    for (sql, same) in [
        ("CREATE TABLE t LIKE s", whole),
        ("CREATE TABLE t (LIKE s INCLUDING PROPERTIES)", whole),
        (
            "CREATE TABLE t (LIKE s, z int)",
            "CREATE TABLE t (a int COMMENT 'x', k date, z int)",
        ),
    ] {
        assert_eq!(
            try_build_table(sql, Dialect::DataFusion, &source).unwrap(),
            build_from_sql(same)
        );
    }
}

#[test]
fn contradictions_are_rejected_by_name() {
    const ENUM: &str =
        "WITH (partition_projection_type = 'enum', partition_projection_values = ARRAY['a'])";
    for (rest, word) in [
        ("(id int) WITH (partitioned_by = ARRAY['absent'])", "absent"),
        ("(k int) WITH (partitioned_by = ARRAY['k'])", "at least one"),
        ("(k int, id int) WITH (partitioned_by = ARRAY['k'])", "last"),
        (
            "(id int, tags array(int)) WITH (partitioned_by = ARRAY['tags'])",
            "tags",
        ),
        ("(id int) PARTITIONED BY (id int)", "id"),
        ("(twice int, TWICE int)", "twice"),
        ("(id int) WITH (format = 'XLS')", "XLS"),
        ("(id int) WITH (colour = 'red')", "colour"),
        ("(id int) WITH (type = 'delta')", "delta"),
        ("(id int) WITH (transactional = true)", "ACID"),
        ("(id int) WITH (bucketed_by = ARRAY['id'])", "bucket_count"),
        (
            "(id int) WITH (bucketed_by = ARRAY['absent'], bucket_count = 4)",
            "absent",
        ),
        (
            "(id int) WITH (bucketed_by = ARRAY['id'], bucket_count = 4, bucketing_version = 3)",
            "1 or 2",
        ),
        (
            "(d decimal(5, 2)) WITH (bucketed_by = ARRAY['d'], bucket_count = 4)",
            "decimal",
        ),
        ("(id int) WITH (sorted_by = ARRAY['id'])", "sorted_by"),
        ("(id int) CLUSTERED BY (id) INTO 0 BUCKETS", "bucket_count"),
        (
            "(id int) WITH (format = 'ORC', textfile_field_separator = ',')",
            "ORC",
        ),
        (
            "(id int) WITH (format = 'TEXTFILE', textfile_field_separator = '||')",
            "one character",
        ),
        (
            "(id int) WITH (format = 'TEXTFILE', skip_header_line_count = -1)",
            "-1",
        ),
        ("(id int) WITH (format = 'CSV')", "varchar"),
        ("(id tinyint) WITH (format = 'AVRO')", "tinyint"),
        ("(id int) WITH (format = 'REGEX')", "regex"),
        ("(id int) STORED AS ORC WITH (format = 'ORC')", "WITH"),
        (
            &format!("(id int, k varchar {ENUM}) WITH (partitioned_by = ARRAY['k'])"),
            "partition_projection_enabled",
        ),
        (
            &format!("(payload varchar {ENUM}) WITH (partition_projection_enabled = true)"),
            "payload",
        ),
    ] {
        let error = try_build_table(&format!("CREATE TABLE t {rest}"), Dialect::DataFusion, &[])
            .unwrap_err();
        assert!(error.to_string().contains(word), "{rest}: {error}");
    }
}
