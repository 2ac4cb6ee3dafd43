//! The default dialect: DataFusion's SQL, with standard answers where DataFusion gives others.

use std::sync::{Arc, LazyLock};

use datafusion_expr::planner::ExprPlanner;
use datafusion_hive_functions::FunctionSet;
use datafusion_optimizer::AnalyzerRule;

use crate::{SqlDialect, TableInspector, analyzer};

#[derive(Debug)]
pub(super) struct DataFusionDialect;

impl SqlDialect for DataFusionDialect {
    fn lists_join_keys_first(&self) -> bool {
        false
    }

    fn get_functions(&self) -> &FunctionSet {
        static NO_FUNCTIONS: LazyLock<FunctionSet> = LazyLock::new(FunctionSet::default);
        &NO_FUNCTIONS
    }

    fn create_expr_planners(&self) -> Vec<Arc<dyn ExprPlanner>> {
        Vec::new()
    }

    fn create_analyzer_rules(
        &self,
        inspector: &Arc<dyn TableInspector>,
    ) -> Vec<Arc<dyn AnalyzerRule>> {
        analyzer::create_standard_rules(inspector)
    }
}
