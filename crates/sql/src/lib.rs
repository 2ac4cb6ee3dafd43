//! Parses the statements of Trino, Hive, Athena and DataFusion to one syntax tree, and prints DDL.
//!
//! Nothing here does I/O or knows DataFusion.

mod call;
mod command;
mod grammar;
mod lexer;
mod parser;
mod query_tokens;
mod quoting;
mod row_change;
mod show_create;
mod split;
mod statement;
mod variables;

pub use call::Call;
pub use command::Command;
pub use grammar::{ALIASED_WILDCARD, DISTINCT_GROUPING_KEY, Grammar, create_call};
pub use parser::{
    bind_parameters, find_target_table, parse, parse_cast_type, parse_query, parse_type, tokenize,
};
pub use query_tokens::QueryTokens;
pub use quoting::quote_name;
pub use row_change::{MatchKind, RowAction, RowChange, WhenClause};
pub use show_create::{
    format_trino_create_table, format_trino_type, show_create_schema, show_create_table,
    show_create_view,
};
pub use split::{Script, split, split_first};
pub use statement::{
    Analyze, CreateTableAs, CreateView, Dialect, Execute, Insert, InsertDirectory, Macro, Statement,
};
pub use variables::substitute_variables;
