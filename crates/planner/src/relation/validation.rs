//! Rejects the parts of a relation that DataFusion would ignore.

use datafusion_common::Result;
use datafusion_expr::planner::{RelationPlanner, RelationPlannerContext, RelationPlanning};
use sqlparser::ast::{FunctionArg, TableFactor, TableFunctionArgs};

use crate::error::reject_clauses;
use crate::syntax::validate_alias;

/// The last relation planner, so that a session's own can implement these clauses.
#[derive(Debug)]
pub(crate) struct RelationValidator;

impl RelationPlanner for RelationValidator {
    fn plan_relation(
        &self,
        relation: TableFactor,
        _: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        validate_relation(&relation)?;
        Ok(RelationPlanning::Original(Box::new(relation)))
    }
}

pub(super) fn validate_relation(relation: &TableFactor) -> Result<()> {
    let alias = match relation {
        TableFactor::Table {
            name,
            alias,
            args,
            with_hints,
            version,
            with_ordinality,
            partitions,
            json_path,
            sample,
            index_hints,
        } => {
            let has_settings =
                (args.iter()).any(|TableFunctionArgs { args: _, settings }| settings.is_some());
            reject_clauses([
                (!with_hints.is_empty(), "WITH (hints) after a table"),
                (version.is_some(), "AS OF after a table function"),
                (
                    *with_ordinality,
                    "WITH ORDINALITY after a table or a table function",
                ),
                (!partitions.is_empty(), "PARTITION after a table"),
                (json_path.is_some(), "a JSON path after a table"),
                (sample.is_some(), "TABLESAMPLE in this position"),
                (!index_hints.is_empty(), "an index hint"),
                (has_settings, "SETTINGS in a table function"),
                (
                    args.is_some() && name.0.len() > 1,
                    "a qualified table function name",
                ),
            ])?;
            alias
        }
        TableFactor::Function {
            lateral: _,
            name: _,
            args,
            with_ordinality,
            alias,
        } => {
            let is_named = |argument| !matches!(argument, &FunctionArg::Unnamed(_));
            reject_clauses([
                (*with_ordinality, "WITH ORDINALITY after a table function"),
                (
                    args.iter().any(is_named),
                    "a named argument of a table function",
                ),
            ])?;
            alias
        }
        TableFactor::Derived {
            lateral: _,
            subquery: _,
            alias,
            sample: _,
        }
        | TableFactor::NestedJoin {
            table_with_joins: _,
            alias,
        }
        | TableFactor::UNNEST {
            alias,
            array_exprs: _,
            with_offset: _,
            with_offset_alias: _,
            with_ordinality: _,
        } => alias,
        // DataFusion's error for these is a dump of the syntax tree.
        TableFactor::TableFunction { .. } => return reject_clauses([(true, "TABLE (function)")]),
        TableFactor::JsonTable { .. } => return reject_clauses([(true, "JSON_TABLE")]),
        TableFactor::OpenJsonTable { .. } => return reject_clauses([(true, "OPENJSON")]),
        TableFactor::Pivot { .. } => return reject_clauses([(true, "PIVOT")]),
        TableFactor::Unpivot { .. } => return reject_clauses([(true, "UNPIVOT")]),
        TableFactor::MatchRecognize { .. } => return reject_clauses([(true, "MATCH_RECOGNIZE")]),
        TableFactor::XmlTable { .. } => return reject_clauses([(true, "XMLTABLE")]),
        TableFactor::SemanticView { .. } => return reject_clauses([(true, "SEMANTIC_VIEW")]),
    };
    alias.as_ref().map_or(Ok(()), validate_alias)
}
