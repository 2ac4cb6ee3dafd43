//! Integration tests of the function registry. The functions' results are tested in `sql-tests/`.
#![cfg(test)]

mod reference;
