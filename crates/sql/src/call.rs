//! A procedure call.

use datafusion_hive_model::ddl::{Literal, PartitionSpec, TableName};
use sqlparser::ast::Expr;

/// `CALL [[catalog.]system.]procedure(arguments)`, or `ALTER TABLE name EXECUTE procedure(arguments)`.
///
/// Athena's `OPTIMIZE` and Hive's `CONCATENATE` are calls of `optimize`. Athena's `VACUUM` and
/// Hive's statements on branches and tags are calls too.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Call {
    /// The catalog, if named.
    pub catalog: Option<String>,
    /// The procedure's name, in lower case.
    pub procedure: String,
    /// The table of `ALTER TABLE`, which stands for the arguments `schema_name` and `table_name`.
    pub table: Option<TableName>,
    /// The arguments in the order written, each with the name before its `=>` in lower case.
    pub arguments: Vec<(Option<String>, Literal)>,
    /// The `PARTITION` clause of `CONCATENATE`.
    pub partition: PartitionSpec,
    /// The `WHERE` clause.
    pub condition: Option<Box<Expr>>,
}
