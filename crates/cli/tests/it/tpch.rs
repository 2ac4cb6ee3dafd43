//! TPC-H's tables, in every file format.

use std::fmt::Display;

use tpchgen::generators as tpch;

use crate::fixture::Shell;

/// Loads TPC-H at scale factor 0.01, with the two large tables in seven partitions each.
pub(crate) fn load_tables(shell: &Shell) {
    fn format_rows(rows: impl IntoIterator<Item = impl Display>) -> String {
        rows.into_iter().map(|row| format!("{row}\n")).collect()
    }
    const SCALE: f64 = 0.01;
    let tables = [
        (
            "region",
            "parquet",
            format_rows(tpch::RegionGenerator::new(SCALE, 1, 1).iter()),
            "r_regionkey bigint, r_name string, r_comment string",
        ),
        (
            "nation",
            "json",
            format_rows(tpch::NationGenerator::new(SCALE, 1, 1).iter()),
            "n_nationkey bigint, n_name string, n_regionkey bigint, n_comment string",
        ),
        (
            "part",
            "avro",
            format_rows(tpch::PartGenerator::new(SCALE, 1, 1).iter()),
            "p_partkey bigint, p_name string, p_mfgr string, p_brand string, p_type string, \
            p_size int, p_container string, p_retailprice money, p_comment string",
        ),
        (
            "supplier",
            "sequencefile",
            format_rows(tpch::SupplierGenerator::new(SCALE, 1, 1).iter()),
            "s_suppkey bigint, s_name string, s_address string, s_nationkey bigint, \
            s_phone string, s_acctbal money, s_comment string",
        ),
        (
            "partsupp",
            "rcbinary",
            format_rows(tpch::PartSuppGenerator::new(SCALE, 1, 1).iter()),
            "ps_partkey bigint, ps_suppkey bigint, ps_availqty int, ps_supplycost money, \
            ps_comment string",
        ),
        (
            "customer",
            "textfile",
            format_rows(tpch::CustomerGenerator::new(SCALE, 1, 1).iter()),
            "c_custkey bigint, c_name string, c_address string, c_nationkey bigint, \
            c_phone string, c_acctbal money, c_mktsegment string, c_comment string",
        ),
        (
            "orders",
            "orc",
            format_rows(tpch::OrderGenerator::new(SCALE, 1, 1).iter()),
            "o_orderkey bigint, o_custkey bigint, o_orderstatus string, o_totalprice money, \
            o_orderdate date, o_orderpriority string, o_clerk string, o_shippriority int, \
            o_comment string",
        ),
        (
            "lineitem",
            "parquet",
            format_rows(tpch::LineItemGenerator::new(SCALE, 1, 1).iter()),
            "l_orderkey bigint, l_partkey bigint, l_suppkey bigint, l_linenumber int, \
            l_quantity money, l_extendedprice money, l_discount money, l_tax money, \
            l_returnflag string, l_linestatus string, l_shipdate date, l_commitdate date, \
            l_receiptdate date, l_shipinstruct string, l_shipmode string, l_comment string",
        ),
    ];
    for (name, format, rows, columns) in tables {
        shell.write(&format!("{name}/0"), rows);
        let columns = columns.replace("money", "decimal(15,2)");
        let day = ["o_orderdate", "l_shipdate"]
            .into_iter()
            .find(|day| columns.contains(day));
        let (keys, key) = day.map_or_else(Default::default, |day| {
            (
                format!(", partitioned_by = ARRAY['{day}_year']"),
                format!(", extract(year FROM {day}) AS {day}_year"),
            )
        });
        shell.query_rows(&format!(
            "CREATE EXTERNAL TABLE {name}_text ({columns}) ROW FORMAT DELIMITED FIELDS TERMINATED BY '|' LOCATION '{}';
             CREATE TABLE {name} WITH (format = '{format}'{keys}) AS SELECT *{key} FROM {name}_text",
            shell.path(name).display()
        ));
    }
    shell.query_rows("ALTER TABLE orders SET PROPERTIES type = 'ICEBERG'");
}

/// Checks that the CSV `rows` are `expected`, to the digits that they have. Trino's quotients and
/// means of decimals have fewer than DataFusion's.
#[track_caller]
pub(crate) fn check_rounded_rows(rows: &[String], expected: &[String], query: &str) {
    let is_same = |(value, expected): (&str, &str)| match (
        value.split_once('.'),
        value.parse::<f64>(),
        expected.parse::<f64>(),
    ) {
        (Some((_, fraction)), Ok(value), Ok(expected)) => {
            let tolerance = 0.1_f64.powi(fraction.len() as i32) + expected.abs() * 1e-12;
            (value - expected).abs() <= tolerance
        }
        _ => value == expected,
    };
    assert_eq!(rows.len(), expected.len(), "{query}");
    for (row, expected) in rows.iter().zip(expected) {
        let is_same_row = row.split(',').zip(expected.split(',')).all(is_same);
        assert!(is_same_row, "{query}: {row} is not {expected}");
    }
}
