//! Cells written by HBase's own client, read by the rules of Hive's `LazyHBaseRow`.

use crate::fixture::{open_table, put_cells, read_all, read_rows, run_control_command};

#[tokio::test]
#[ignore = "needs services/hbase"]
async fn text_cells_follow_lazy_simple_serde() {
    run_control_command(&["create", "text", "f"]).await;
    #[rustfmt::skip]
    put_cells("text", [
        "a f i 1 1", "a f i 2 -7", r"a f s 1 one\x01two\x0A", "a f d 1 1.255",
        "a f t 1 2024-03-01 10:00:00.5", "a f b 1 aGk=", r"a f l 1 1\x02x\x023", r"a f m 1 k\x031\x02j\x032",
        "b f i 1 seven", r"b f s 1 \x5CN", "c f s 1 ",
    ])
    .await;
    let columns = "k string; i int; s string; d decimal(5,2); t timestamp; b binary; \
        l array<int>; m map<string,int>";
    assert_eq!(
        read_all(&open_table(
            "text",
            columns,
            "f:i,f:s,f:d,f:t,f:b,f:l,f:m",
            &[]
        ))
        .await,
        [
            "a|-7|one\x01two\n|1.26|2024-03-01T10:00:00.500|6869|[1, NULL, 3]|{k: 1, j: 2}",
            "b|NULL|NULL|NULL|NULL|NULL|NULL|NULL",
            "c|NULL||NULL|NULL|NULL|NULL|NULL",
        ]
    );
}

#[tokio::test]
#[ignore = "needs services/hbase"]
async fn binary_cells_are_big_endian_and_null_when_short() {
    run_control_command(&["create", "bin", "f"]).await;
    #[rustfmt::skip]
    put_cells("bin", [
        "int=1 f o 1 boolean=true", r"int=1 f y 1 \xFE", "int=1 f h 1 short=-300",
        "int=1 f l 1 long=-5000000000", "int=1 f f 1 float=1.5", "int=1 f d 1 double=-0.25",
        "int=1 f b 1 aGk=", "int=1 f s 1 text", "int=1 f t 1 12",
        "int=2 f l 1 int=1", "int=2 f h 1 int=65536", r"int=2 f b 1 \x5CN",
    ])
    .await;
    let columns = "k int; o boolean; y tinyint; h smallint; l bigint; f float; d double; \
        b binary; s string; t int";
    let expected = [
        "1|true|-2|-300|-5000000000|1.5|-0.25|61476b3d|text|12",
        "2|NULL|NULL|1|NULL|NULL|NULL|NULL|NULL|NULL",
    ];
    let by_suffix = ":key#b,f:o#b,f:y#b,f:h#bin,f:l#binary,f:f#b,f:d#b,f:b#b,f:s#b,f:t#-";
    assert_eq!(
        read_all(&open_table("bin", columns, by_suffix, &[])).await,
        expected
    );
    let by_default = ":key,f:o,f:y,f:h#-,f:l,f:f,f:d,f:b,f:s,f:t#s";
    let binary = [("hbase.table.default.storage.type", "binary")];
    assert_eq!(
        read_all(&open_table("bin", columns, by_default, &binary)).await,
        expected
    );
}

#[tokio::test]
#[ignore = "needs services/hbase"]
async fn families_and_prefixes_are_maps() {
    run_control_command(&["create", "maps", "f,g,n"]).await;
    #[rustfmt::skip]
    put_cells("maps", [
        "a f tag_x 1 1", "a f tag_y 1 ", r"a f tag_z 1 \x5CN", "a f other 1 2", "a f tag_.* 1 9",
        "a g int=-1 1 double=0.5", r"a n \x5CN 1 1\x042", "b f other 1 3",
    ])
    .await;
    let columns = "k string; f map<string,int>; g map<int,double>; n map<string,array<int>>";
    let table = open_table("maps", columns, ":key,f:tag_.*,g:#b:b,n:", &[]);
    assert_eq!(
        read_all(&table).await,
        [
            r"a|{tag_.*: 9, tag_x: 1, tag_z: NULL}|{-1: 0.5}|{\N: [1, 2]}",
            "b|{}|{}|{}"
        ]
    );
    assert_eq!(read_rows(&table, &[2]).await.unwrap(), ["{-1: 0.5}", "{}"]);

    let hide = [("hbase.columns.mapping.prefix.hide", "true")];
    let table = open_table(
        "maps",
        "k string; f map<string,int>; o int",
        "f:tag_.*,f:other",
        &hide,
    );
    assert_eq!(
        read_all(&table).await,
        ["a|{.*: 9, x: 1, z: NULL}|2", "b|{}|3"]
    );
    let literal = [("hbase.columns.mapping.regex.matching", "false")];
    assert_eq!(
        read_all(&open_table("maps", "k string; v int", "f:tag_.*", &literal)).await,
        ["a|9"]
    );
}

#[tokio::test]
#[ignore = "needs services/hbase"]
async fn a_struct_key_is_split_at_the_collection_delimiter() {
    run_control_command(&["create", "space:keys", "f"]).await;
    put_cells("space:keys", ["x~1 f v 1 a", "y f v 1 b"]).await;
    let properties = [
        ("collection.delim", "~"),
        ("hbase.table.name", "space:keys"),
    ];
    let table = open_table(
        "t",
        "k struct<a:string,b:int>; v string",
        ":key,f:v",
        &properties,
    );
    assert_eq!(
        read_all(&table).await,
        ["{a: x, b: 1}|a", "{a: y, b: NULL}|b"]
    );
}

#[tokio::test]
#[ignore = "needs services/hbase"]
async fn every_projection_sees_the_same_rows_and_timestamps() {
    run_control_command(&["create", "sparse", "f,g,h,u"]).await;
    #[rustfmt::skip]
    put_cells("sparse", [
        "1 f a 10 a1", "1 f b 30 b1", "1 g a 20 c1", "1 g p1 5 p", "1 h x 1 x", "1 u a 99 unmapped",
        "1 f a 9 old", "1 f b 9 old", "1 g p1 4 old", "3 g a 9 old", "4 h y 9 old",
        "2 f b 40 b2", "3 g a 50 c3", "4 h y 60 y", "5 f unmapped 70 z", "6 g p2 1500 q",
    ])
    .await;
    let columns = "k int; a string; b string; c string; p map<string,string>; \
        h map<string,string>; t bigint";
    let table = open_table(
        "sparse",
        columns,
        ":key,f:a,f:b,g:a,g:p.*,h:,:timestamp",
        &[],
    );
    let rows = [
        ["1", "a1", "b1", "c1", "{p1: p}", "{x: x}", "30"],
        ["2", "NULL", "b2", "NULL", "{}", "{}", "40"],
        ["3", "NULL", "NULL", "c3", "{}", "{}", "50"],
        ["4", "NULL", "NULL", "NULL", "{}", "{y: y}", "60"],
        ["6", "NULL", "NULL", "NULL", "{p2: q}", "{}", "1500"],
    ];
    for subset in 0..2 << 7 {
        // A move flushes the cells, so the second round reads them from files.
        if subset == 1 << 7 {
            run_control_command(&["move", "sparse"]).await;
        }
        let projection: Vec<_> = (0..7).rev().filter(|n| subset >> n & 1 == 1).collect();
        let pick = |row: [&str; 7]| Vec::from_iter(projection.iter().map(|&n| row[n])).join("|");
        assert_eq!(
            read_rows(&table, &projection).await.unwrap(),
            rows.map(pick),
            "{projection:?}"
        );
    }
    let table = open_table(
        "sparse",
        "k int; v string; t timestamp",
        "g:p2,:timestamp",
        &[],
    );
    assert_eq!(read_all(&table).await, ["6|q|1970-01-01T00:00:01.500"]);
}
