//! Implements `TableProvider`'s async methods by forwarding to methods that return a `BoxFuture`.
//!
//! `#[async_trait]` adds lifetime bounds, under which rustc does not cache its proof that `Expr` and
//! `LogicalPlan` are `Send`. That costs seconds of compile time for each method that holds one.

/// Implements `scan` with `self.plan_scan`, which takes the same arguments.
macro_rules! forward_scan {
    () => {
        fn scan<'table, 'session, 'projection, 'filters, 'future>(
            &'table self,
            session: &'session dyn datafusion::catalog::Session,
            projection: Option<&'projection Vec<usize>>,
            filters: &'filters [datafusion::logical_expr::Expr],
            limit: Option<usize>,
        ) -> crate::table::PlanFuture<'future>
        where
            'table: 'future,
            'session: 'future,
            'projection: 'future,
            'filters: 'future,
            Self: 'future,
        {
            self.plan_scan(session, projection, filters, limit)
        }
    };
}

/// Implements each listed DML method, given its arguments after the session, with `self.reject(statement)`.
macro_rules! reject_statements {
    ($($statement:literal => $method:ident($($argument:ty),*);)*) => {$(
        fn $method<'table, 'session, 'future>(
            &'table self,
            _: &'session dyn datafusion::catalog::Session,
            $(_: $argument),*
        ) -> crate::table::PlanFuture<'future>
        where
            'table: 'future,
            'session: 'future,
            Self: 'future,
        {
            Box::pin(std::future::ready(self.reject($statement)))
        }
    )*};
}

pub(crate) use {forward_scan, reject_statements};
