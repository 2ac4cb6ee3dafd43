//! Enforces DataFusion's `SQLOptions`, which recognize only its own plans, on our statements,
//! and the limits of parameters and of a client's session.

use std::sync::Arc;

use datafusion::common::tree_node::TreeNode;
use datafusion::datasource::empty::EmptyTable;
use datafusion::datasource::provider_as_source;
use datafusion::error::Result;
use datafusion::logical_expr::{
    self as plans, DdlStatement, DmlStatement, LogicalPlan, LogicalPlanBuilder, WriteOp,
};
use datafusion_hive_model::Error;
use datafusion_hive_sql::{Command, Statement};

use crate::StatementOptions;
use crate::error::{reject_invalid, reject_unsupported, to_datafusion_error};

#[derive(Clone, Copy)]
enum ChangeKind {
    Definitions,
    Rows,
    Session,
}

/// Rejects `statement` if it makes a kind of change that `options` forbid.
pub(super) fn check_statement(statement: &Statement, options: &StatementOptions) -> Result<()> {
    use ChangeKind::{Definitions, Rows, Session};
    let changes: &[ChangeKind] = match statement {
        Statement::CreateView(..)
        | Statement::DefineMacro { .. }
        | Statement::Prepare { .. }
        | Statement::SetVariable { .. }
        | Statement::SetSession { .. }
            if !options.parameters.is_empty() =>
        {
            return reject_invalid(
                "CREATE VIEW, CREATE TEMPORARY MACRO, PREPARE and SET cannot take parameters",
            );
        }
        Statement::CreateTemporaryTable(..)
        | Statement::DefineMacro { .. }
        | Statement::SetVariable { .. }
            if options.client_session.is_some() =>
        {
            return reject_unsupported(
                "temporary tables, macros and script variables are not supported in Trino's protocol",
            );
        }
        Statement::Explain { statement, .. } => return check_statement(statement, options),
        // DataFusion's own are checked once they are planned.
        Statement::DataFusion
        | Statement::Execute(_)
        | Statement::Query(_)
        | Statement::DescribeColumn(..)
        | Statement::DescribeFunction(_)
        | Statement::ShowStats(_)
        | Statement::ShowSession(_)
        | Statement::ShowCatalogs(_) => &[],
        Statement::Command(command) if command.is_read_only() => &[],
        Statement::Call(call) if call.procedure == "optimize" => &[Rows],
        Statement::Insert(_)
        | Statement::InsertDirectory(_)
        | Statement::MultiInsert(_)
        | Statement::RowChange(_)
        | Statement::Command(Command::Truncate { .. } | Command::Load { .. }) => &[Rows],
        Statement::CreateTableAs(_)
        | Statement::CreateTemporaryTable(..)
        | Statement::Analyze(_)
        | Statement::Call(_) => &[Definitions, Rows],
        Statement::Command(_) | Statement::CreateView(..) => &[Definitions],
        Statement::Use(_)
        | Statement::DefineMacro { .. }
        | Statement::SetVariable { .. }
        | Statement::Prepare { .. }
        | Statement::SetSession { .. }
        | Statement::ResetSession { .. } => &[Session],
    };
    for change in changes {
        let (name, example) = change.create_sample_plan()?;
        if options.sql_options.verify_plan(&example).is_err() {
            return reject_invalid(format!(
                "{name} not supported: the SQLOptions forbid this kind of statement"
            ));
        }
    }
    Ok(())
}

/// Rejects a plan of DataFusion's own that `options` forbid.
pub(super) fn check_plan(plan: &LogicalPlan, options: &StatementOptions) -> Result<()> {
    let changes_context = |node: &LogicalPlan| {
        Ok(matches!(
            node,
            LogicalPlan::Ddl(_) | LogicalPlan::Statement(_)
        ))
    };
    if options.client_session.is_some() && plan.exists(changes_context)? {
        return Err(to_datafusion_error(Error::permission_denied(
            "access denied: transactions, and DataFusion's own DDL and settings, are not available \
             in Trino's protocol",
        )));
    }
    options.sql_options.verify_plan(plan)
}

impl ChangeKind {
    /// Returns the name of this kind and a sample plan for `SQLOptions::verify_plan`. The options'
    /// fields are private, so they can only be probed this way.
    fn create_sample_plan(self) -> Result<(&'static str, LogicalPlan)> {
        let empty_plan = Arc::new(LogicalPlanBuilder::empty(false).build()?);
        let schema = Arc::clone(empty_plan.schema());
        Ok(match self {
            Self::Definitions => {
                let drop = plans::DropTable {
                    name: "t".into(),
                    if_exists: true,
                    schema,
                };
                ("DDL", LogicalPlan::Ddl(DdlStatement::DropTable(drop)))
            }
            Self::Rows => {
                let table =
                    provider_as_source(Arc::new(EmptyTable::new(Arc::clone(schema.inner()))));
                (
                    "DML",
                    LogicalPlan::Dml(DmlStatement::new(
                        "t".into(),
                        table,
                        WriteOp::Delete,
                        empty_plan,
                    )),
                )
            }
            Self::Session => {
                let deallocate =
                    plans::Statement::Deallocate(plans::Deallocate { name: "t".into() });
                ("Statement", LogicalPlan::Statement(deallocate))
            }
        })
    }
}
