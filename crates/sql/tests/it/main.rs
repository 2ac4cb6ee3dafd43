//! The parser, table definitions and `SHOW CREATE`.

#![cfg(test)]

mod definitions;
mod queries;
mod scripts;
mod statements;
