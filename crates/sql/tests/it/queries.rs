use datafusion_hive_sql::{Dialect, Statement, parse};
use sqlparser::ast::{BinaryOperator, Expr};

/// Checks the query that `sql` contains, as sqlparser prints it.
#[track_caller]
fn check_query(sql: &str, dialect: Dialect, expected: &str) {
    let query = match parse(sql, dialect).unwrap() {
        Statement::Query(query) => query,
        Statement::Insert(insert) => insert.query,
        Statement::CreateTableAs(create) => create.query,
        other => panic!("{other:?}"),
    };
    assert_eq!(query.to_string(), expected);
}

fn parse_condition(condition: &str) -> Expr {
    match parse(
        &format!("DELETE FROM t WHERE {condition}"),
        Dialect::DataFusion,
    )
    .unwrap()
    {
        Statement::RowChange(delete) => *delete.condition.unwrap(),
        other => panic!("{other:?}"),
    }
}

#[test]
fn clauses_before_insert_belong_to_its_query() {
    check_query(
        "WITH c AS (SELECT 1 FROM u) FROM c x INSERT INTO t SELECT a WHERE b > 1",
        Dialect::Hive,
        "WITH c AS (SELECT 1 FROM u) SELECT a FROM c x WHERE b > 1",
    );
}

#[test]
fn a_query_in_hiveql_ddl_keeps_the_escapes_of_the_session_dialect() {
    check_query(
        r"CREATE TABLE t ROW FORMAT DELIMITED FIELDS TERMINATED BY '\'' AS SELECT '\', 'a''b'",
        Dialect::DataFusion,
        r"SELECT '\', 'a''b'",
    );
}

#[test]
fn casts_take_nested_types_in_both_syntaxes() {
    for nested_type in ["array(row(a array(int)))", "array<struct<a: array<int>>>"] {
        check_query(
            &format!("SELECT CAST(x AS {nested_type})"),
            Dialect::DataFusion,
            "SELECT CAST(x AS ARRAY<STRUCT<a ARRAY<INT>>>)",
        );
    }
}

#[test]
fn before_is_an_alias_in_a_statement_without_time_travel() {
    let sql = "SELECT * FROM t before";
    check_query(sql, Dialect::DataFusion, sql);
}

#[test]
fn operators_group_as_in_trino() {
    for (condition, expected) in [
        ("a || b + c", BinaryOperator::StringConcat),
        ("a + b || c", BinaryOperator::StringConcat),
        ("a IS DISTINCT FROM b AND c", BinaryOperator::And),
        ("a IS NOT DISTINCT FROM b OR c", BinaryOperator::Or),
    ] {
        std::assert_matches!(parse_condition(condition), Expr::BinaryOp { op, .. } if op == expected);
    }
}

#[test]
fn a_syntax_error_in_a_query_has_its_position_in_the_statement() {
    let error = parse("INSERT INTO t\nSELECT 1 + , 2", Dialect::Hive)
        .unwrap_err()
        .to_string();
    assert!(
        error.starts_with("syntax error at line 2, column"),
        "{error}"
    );
}
