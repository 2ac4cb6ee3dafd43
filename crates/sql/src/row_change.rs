//! The syntax trees of `DELETE`, `UPDATE` and `MERGE`.

use datafusion_hive_model::ddl::TableName;
use sqlparser::ast::{Expr, TableFactor};

/// A statement that changes rows of one table.
#[derive(Clone, Debug, PartialEq)]
pub struct RowChange {
    /// The target.
    pub table: TableName,
    /// The name of the target in expressions.
    pub alias: Option<String>,
    /// The relation after `USING`, which only `MERGE` has.
    pub source: Option<TableFactor>,
    /// The `WHERE` condition, or the `ON` condition of `MERGE`. `None` is every row.
    pub condition: Option<Box<Expr>>,
    /// The first clause that applies to a row changes it. `DELETE` and `UPDATE` have one, for
    /// [`MatchKind::Matched`].
    pub clauses: Vec<WhenClause>,
}

/// `WHEN [NOT] MATCHED [BY SOURCE] [AND condition] THEN action`.
#[derive(Clone, Debug, PartialEq)]
pub struct WhenClause {
    /// The rows that the clause applies to.
    pub kind: MatchKind,
    /// A further condition on those rows.
    pub condition: Option<Expr>,
    /// What it does to them.
    pub action: RowAction,
}

/// The sides of the join that have a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatchKind {
    /// Both.
    Matched,
    /// Only the source.
    NotMatchedByTarget,
    /// Only the target.
    NotMatchedBySource,
}

/// The action of a [`WhenClause`].
#[derive(Clone, Debug, PartialEq)]
pub enum RowAction {
    /// `DELETE`.
    Delete,
    /// `UPDATE SET column = value, ...`.
    Update(Vec<(String, Expr)>),
    /// `INSERT [(columns)] VALUES (values)`.
    Insert {
        /// The column list, or nothing if there is none.
        columns: Vec<String>,
        /// A value for each column.
        values: Vec<Expr>,
    },
}

impl RowChange {
    /// The statement's keyword.
    pub fn keyword(&self) -> &'static str {
        match (
            &self.source,
            self.clauses.first().map(|clause| &clause.action),
        ) {
            (Some(_), _) => "MERGE",
            (None, Some(RowAction::Delete)) => "DELETE",
            (None, _) => "UPDATE",
        }
    }
}
