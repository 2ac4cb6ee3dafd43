//! `dfhive test`. The library's own tests run `sql-tests/`.

use crate::fixture::{Shell, expect_failure, expect_success};

#[test]
fn each_file_runs_on_an_empty_warehouse() {
    let shell = Shell::new();
    for file in ["suite/first.slt", "suite/second.slt"] {
        shell.write(file, "statement ok\nCREATE TABLE t (n int)\n");
    }
    assert_eq!(
        expect_success(shell.create_command().args(["test", "suite"])),
        "2 passed, 0 failed\n"
    );
}

#[test]
fn a_wrong_answer_fails_the_run_with_its_line() {
    let shell = Shell::new();
    shell.write("suite/sums.slt", "query I\nSELECT 1 + 1\n----\n3\n");
    assert!(expect_failure(shell.create_command().args(["test", "suite"])).contains("sums.slt:1"));
}
