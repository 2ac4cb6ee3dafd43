//! The entry point for SQL, and what a statement takes from its session.

mod builder;
mod file_tables;
mod panic_guard;
mod provider;
mod request;
mod scope;
mod state;
mod tables;

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::error::Result;
use datafusion::execution::context::SQLOptions;
use datafusion::prelude::{DataFrame, SessionContext};
use datafusion_hive_sql::Dialect;
use futures::TryFutureExt;
use futures::future::BoxFuture;

use crate::command::run_statement;
use crate::options::HiveOptions;

pub use builder::HiveSessionBuilderExt;
pub use file_tables::enable_file_tables;
pub(crate) use panic_guard::guard_future;
pub(crate) use provider::HiveTableInspector;
pub use request::{ClientSession, SessionChange, StatementOptions, StatementResult};
pub(crate) use scope::StatementScope;
pub(crate) use state::prepare_for_analyzed_plans;

/// Runs the SQL of Trino, Hive and Athena on a `SessionContext`.
pub trait HiveSessionExt {
    /// Like `SessionContext::sql`, for one statement of ours or of DataFusion's.
    ///
    /// As there, a query or an INSERT runs when the `DataFrame` is collected, and any other
    /// statement has taken effect when this returns. [`Warnings`](crate::Warnings) has its warnings.
    ///
    /// # Errors
    /// If the statement is invalid, is rejected or fails. See [`hive_error`](crate::hive_error).
    fn hive_sql<'a>(&'a self, sql: &'a str) -> BoxFuture<'a, Result<DataFrame>>;

    /// Like [`hive_sql`](Self::hive_sql), for statements that `options` allow. `LOAD DATA`, `TRUNCATE` and
    /// `EXECUTE optimize` count as DML, and `CALL`, `ANALYZE` and `CREATE TABLE AS` as both DDL and DML.
    ///
    /// # Errors
    /// Also if `options` forbid the statement.
    fn hive_sql_with_options<'a>(
        &'a self,
        sql: &'a str,
        options: SQLOptions,
    ) -> BoxFuture<'a, Result<DataFrame>>;

    /// Like [`hive_sql`](Self::hive_sql), for drivers and servers: it binds parameters, and reports
    /// what kind of statement ran.
    ///
    /// # Errors
    /// Also if `options` forbid the statement, or have more or fewer values than it has parameters.
    fn hive_execute<'a>(
        &'a self,
        sql: &'a str,
        options: StatementOptions,
    ) -> BoxFuture<'a, Result<StatementResult>>;

    /// The dialect that `SET hive.dialect` chose, which a script is split by.
    fn hive_dialect(&self) -> Dialect;

    /// Makes `table` readable by its unqualified `name` in this session or, with `None`, removes it.
    /// It hides a stored table of that name, except as the target of a statement and inside views.
    fn set_hive_session_table(&self, name: &str, table: Option<Arc<dyn TableProvider>>);

    /// Sets a variable of HiveQL scripts. `name` is `hivevar:NAME`, or `hiveconf:NAME` for a setting.
    ///
    /// # Errors
    /// If `name` has neither prefix, or is a setting that is not supported.
    fn set_hive_variable(&self, name: &str, value: &str) -> Result<()>;
}

impl HiveSessionExt for SessionContext {
    fn hive_sql<'a>(&'a self, sql: &'a str) -> BoxFuture<'a, Result<DataFrame>> {
        self.hive_sql_with_options(sql, SQLOptions::new())
    }

    fn hive_sql_with_options<'a>(
        &'a self,
        sql: &'a str,
        options: SQLOptions,
    ) -> BoxFuture<'a, Result<DataFrame>> {
        let options = StatementOptions {
            sql_options: options,
            ..StatementOptions::default()
        };
        Box::pin(
            self.hive_execute(sql, options)
                .map_ok(|result| result.frame),
        )
    }

    fn hive_execute<'a>(
        &'a self,
        sql: &'a str,
        options: StatementOptions,
    ) -> BoxFuture<'a, Result<StatementResult>> {
        Box::pin(guard_future(run_statement(self, sql, options)))
    }

    fn set_hive_variable(&self, name: &str, value: &str) -> Result<()> {
        crate::script::set_variable(self, name, value).map_err(crate::error::to_datafusion_error)
    }

    fn set_hive_session_table(&self, name: &str, table: Option<Arc<dyn TableProvider>>) {
        tables::set_session_table(self, name, table);
    }

    fn hive_dialect(&self) -> Dialect {
        HiveOptions::from_config(self.state_ref().read().config_options()).dialect
    }
}
