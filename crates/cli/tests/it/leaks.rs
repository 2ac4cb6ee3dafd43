//! A long-running process uses no more memory or file descriptors than it did after warm-up.

use std::io::{BufRead, BufReader};

use crate::fixture::{Shell, get_iteration_count};

/// The resident kilobytes and the open files of a process.
fn get_resource_usage(process: u32) -> (u64, usize) {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("RssAnon:"));
    let kilobytes = line.unwrap().trim_end_matches("kB").trim().parse();
    let files = std::fs::read_dir(format!("/proc/{process}/fd")).unwrap();
    (kilobytes.unwrap(), files.count())
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs /proc")]
fn memory_and_open_files_stay_constant() {
    let (shell, queries) = (Shell::new(), get_iteration_count(1000, 100_000));
    let tables = [
        "format = 'PARQUET', partitioned_by = ARRAY['k']",
        "format = 'ORC', partitioned_by = ARRAY['k']",
        "format = 'TEXTFILE', partitioned_by = ARRAY['k']",
        "type = 'ICEBERG', partitioning = ARRAY['k']",
    ];
    for (table, properties) in tables.iter().enumerate() {
        let rows = "SELECT value AS n, value % 2 AS k FROM range(2000)";
        shell.query_rows(&format!(
            "CREATE TABLE t{table} WITH ({properties}) AS {rows}"
        ));
    }
    // Each SQL text is unique, so that a cache keyed by it would grow. The last result fills the pipe.
    let query = |number| {
        format!(
            "SELECT n FROM t{} WHERE k = 1 AND n <> -{number} LIMIT 1;",
            number % 4
        )
    };
    let script: String = (0..queries).map(query).collect();
    shell.write("script.sql", script + "SELECT * FROM range(100000)");

    let arguments = "--catalog hive.yaml --quiet --format csv -f script.sql".split(' ');
    // With huge pages and delayed purging, the resident size varies by tens of megabytes.
    let allocator = [("MIMALLOC_ALLOW_THP", "0"), ("MIMALLOC_PURGE_DELAY", "0")];
    let mut child = shell
        .create_command()
        .envs(allocator)
        .args(arguments)
        .spawn()
        .unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut results = lines.map(Result::unwrap).filter(|line| line == "n");
    let mut measure_after = |count| {
        results.nth(count as usize - 1).unwrap();
        get_resource_usage(child.id())
    };
    let (warm, last) = (
        measure_after(queries / 5),
        measure_after(queries - queries / 5),
    );
    child.kill().unwrap();
    child.wait().unwrap();
    println!("kilobytes and open files: {warm:?}, then {last:?}");
    assert!(last.0 < warm.0 + 16_000 && last.1 <= warm.1 + 4);
}
