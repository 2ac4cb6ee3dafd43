//! `FROM source INSERT ... INSERT ...`.
//!
//! Every clause is planned before any runs. Each then reads the source again and commits on its own,
//! so a clause that changes the source runs last.

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::datasource::source_as_provider;
use datafusion::error::Result;
use datafusion::logical_expr::{LogicalPlan, TableSource};
use datafusion_hive_sql::Statement;
use datafusion_hive_warehouse::Location;

use super::insert::plan_insert;
use super::insert_directory::{Export, plan_export};
use super::{Operation, OperationFuture, plan_operation};
use crate::error::{reject_invalid, reject_unsupported};
use crate::session::StatementScope;
use crate::table::HiveTable;

enum Branch {
    Table(LogicalPlan),
    Directory(Box<Export>),
}

impl Branch {
    fn get_plan(&self) -> &LogicalPlan {
        match self {
            Self::Table(plan) => plan,
            Self::Directory(export) => &export.write,
        }
    }

    fn get_target(&self) -> Option<Location> {
        match self {
            Self::Table(LogicalPlan::Dml(write)) => get_location(&write.target),
            Self::Table(_) => None,
            Self::Directory(export) => Some(export.directory.clone()),
        }
    }
}

fn get_location(source: &std::sync::Arc<dyn TableSource>) -> Option<Location> {
    let provider = source_as_provider(source).ok()?;
    Location::parse(
        &provider
            .downcast_ref::<HiveTable>()?
            .definition()
            .storage
            .location,
    )
    .ok()
}

pub(super) async fn plan_multi_insert(
    scope: &StatementScope,
    inserts: Vec<Statement>,
) -> Result<LogicalPlan> {
    let (mut branches, mut sources) = (Vec::new(), Vec::new());
    for insert in inserts {
        let branch = match insert {
            Statement::InsertDirectory(insert) => Some(Branch::Directory(Box::new(
                plan_export(scope, *insert).await?,
            ))),
            Statement::Insert(insert) => {
                scope
                    .get_hive_table(&insert.table, "a multi-table INSERT")
                    .await?;
                plan_insert(scope, insert).await?.map(Branch::Table)
            }
            _ => None,
        };
        let Some(branch) = branch else {
            return reject_invalid(
                "each clause of a multi-table INSERT must write to a Hive table or a directory",
            );
        };
        collect_sources(branch.get_plan(), &mut sources)?;
        branches.push(branch);
    }
    let changes_source = |branch: &Branch| {
        branch
            .get_target()
            .is_some_and(|target| sources.iter().any(|source| source.overlaps(&target)))
    };
    if branches
        .iter()
        .filter(|branch| changes_source(branch))
        .count()
        > 1
    {
        return reject_unsupported(
            "a multi-table INSERT in which more than one clause writes to a table that it reads is not supported",
        );
    }
    branches.sort_by_key(changes_source);
    Ok(plan_operation(scope, MultiInsert(branches)))
}

/// Also rejects a subquery whose rows would differ between the clauses.
fn collect_sources(plan: &LogicalPlan, sources: &mut Vec<Location>) -> Result<()> {
    let is_volatile =
        |node: &LogicalPlan| Ok(node.expressions().iter().any(|expr| expr.is_volatile()));
    plan.apply_with_subqueries(|node| {
        match node {
            LogicalPlan::TableScan(scan) => sources.extend(get_location(&scan.source)),
            LogicalPlan::SubqueryAlias(_) if node.exists(is_volatile)? => {
                return reject_unsupported("a multi-table INSERT from a subquery with rand() or uuid() is not supported; store its rows in a temporary table first");
            }
            _ => {}
        }
        Ok(TreeNodeRecursion::Continue)
    })
    .map(drop)
}

struct MultiInsert(Vec<Branch>);

impl Operation for MultiInsert {
    fn describe(&self) -> String {
        format!("statement=INSERT, target_count={}", self.0.len())
    }

    fn execute<'a>(&'a self, scope: &'a StatementScope) -> OperationFuture<'a> {
        Box::pin(async move {
            for branch in &self.0 {
                match branch {
                    Branch::Table(plan) => drop(scope.create_frame(plan.clone()).collect().await?),
                    Branch::Directory(export) => drop(export.execute(scope).await?),
                }
            }
            Ok(None)
        })
    }
}
