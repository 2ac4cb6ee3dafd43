//! The session as DataFusion's SQL planner sees it, with a dialect's functions and extensions.

use std::sync::Arc;

use arrow::datatypes::{DataType, SchemaRef};
use datafusion_common::config::ConfigOptions;
use datafusion_common::file_options::file_type::FileType;
use datafusion_common::{Result, TableReference};
use datafusion_expr::planner::{ContextProvider, ExprPlanner, RelationPlanner, TypePlanner};
use datafusion_expr::{AggregateUDF, Expr, HigherOrderUDF, ScalarUDF, TableSource, WindowUDF};
use datafusion_hive_functions::COMMON_FUNCTIONS;
use datafusion_sql::planner::ParserOptions;

use crate::concatenation::ConcatenationPlanner;
use crate::ranks::SignedRankPlanner;
use crate::relation::{HiveRelationPlanner, RelationValidator};
use crate::syntax::MetadataColumnMap;
use crate::types::HiveTypePlanner;
use crate::{Planner, SqlDialect};

pub(crate) struct DialectContext<'a> {
    session: &'a dyn ContextProvider,
    dialect: &'static dyn SqlDialect,
    expr_planners: Vec<Arc<dyn ExprPlanner>>,
    relation_planners: Vec<Arc<dyn RelationPlanner>>,
    type_planner: Arc<dyn TypePlanner>,
}

impl<'a> DialectContext<'a> {
    pub(crate) fn new(planner: &Planner<'a>, metadata_columns: MetadataColumnMap) -> Self {
        let Planner {
            dialect, session, ..
        } = *planner;
        let mut expr_planners = dialect.create_expr_planners();
        expr_planners.push(Arc::new(ConcatenationPlanner));
        expr_planners.push(Arc::new(SignedRankPlanner));
        expr_planners.extend_from_slice(session.get_expr_planners());
        let mut relation_planners = dialect.create_relation_planners();
        relation_planners.push(Arc::new(HiveRelationPlanner {
            inspector: Arc::clone(&planner.inspector),
            metadata_columns,
        }));
        relation_planners.extend_from_slice(session.get_relation_planners());
        relation_planners.push(Arc::new(RelationValidator));
        Self {
            session,
            dialect,
            expr_planners,
            relation_planners,
            type_planner: Arc::new(HiveTypePlanner {
                timestamp_precision: planner.timestamp_precision,
                session_planner: session.get_type_planner(),
            }),
        }
    }

    /// Adds a planner that runs before all others.
    pub(crate) fn with_expr_planner(mut self, planner: Option<Arc<dyn ExprPlanner>>) -> Self {
        self.expr_planners.splice(..0, planner);
        self
    }

    pub(crate) fn get_parser_options(&self) -> ParserOptions {
        self.dialect
            .configure_planner((&self.options().sql_parser).into())
    }
}

/// Implements the lookup of one kind of function: the dialect's, then the session's, then a common one.
macro_rules! look_up_functions {
    ($kind:ident, $function:ty, $get:ident, $list:ident) => {
        fn $get(&self, name: &str) -> Option<Arc<$function>> {
            let own = self.dialect.get_functions().$kind.get(name).cloned();
            own.or_else(|| self.session.$get(name))
                .or_else(|| COMMON_FUNCTIONS.$kind.get(name).cloned())
        }

        fn $list(&self) -> Vec<String> {
            let own = self.dialect.get_functions().$kind.keys();
            let own = own.chain(COMMON_FUNCTIONS.$kind.keys()).cloned();
            own.chain(self.session.$list()).collect()
        }
    };
}

impl ContextProvider for DialectContext<'_> {
    look_up_functions!(scalar, ScalarUDF, get_function_meta, udf_names);
    look_up_functions!(aggregate, AggregateUDF, get_aggregate_meta, udaf_names);
    look_up_functions!(window, WindowUDF, get_window_meta, udwf_names);
    look_up_functions!(
        higher_order,
        HigherOrderUDF,
        get_higher_order_meta,
        higher_order_function_names
    );

    fn get_expr_planners(&self) -> &[Arc<dyn ExprPlanner>] {
        &self.expr_planners
    }

    fn get_relation_planners(&self) -> &[Arc<dyn RelationPlanner>] {
        &self.relation_planners
    }

    fn get_type_planner(&self) -> Option<Arc<dyn TypePlanner>> {
        Some(Arc::clone(&self.type_planner))
    }

    fn get_table_source(&self, name: TableReference) -> Result<Arc<dyn TableSource>> {
        self.session.get_table_source(name)
    }

    fn get_file_type(&self, extension: &str) -> Result<Arc<dyn FileType>> {
        self.session.get_file_type(extension)
    }

    fn get_table_function_source(
        &self,
        name: &str,
        arguments: Vec<Expr>,
    ) -> Result<Arc<dyn TableSource>> {
        self.session.get_table_function_source(name, arguments)
    }

    fn create_cte_work_table(&self, name: &str, schema: SchemaRef) -> Result<Arc<dyn TableSource>> {
        self.session.create_cte_work_table(name, schema)
    }

    fn get_variable_type(&self, variable_names: &[String]) -> Option<DataType> {
        self.session.get_variable_type(variable_names)
    }

    fn options(&self) -> &ConfigOptions {
        self.session.options()
    }
}
