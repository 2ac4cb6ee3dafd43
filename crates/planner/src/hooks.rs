//! The planners that a session can be given, for statements that DataFusion parses and plans itself.

use std::sync::Arc;

use datafusion_expr::planner::{ExprPlanner, RelationPlanner, TypePlanner};
use datafusion_hive_model::TimestampPrecision;

use crate::TableInspector;
use crate::ranks::SignedRankPlanner;
use crate::relation::{HiveRelationPlanner, RelationValidator};
use crate::syntax::MetadataColumnMap;
use crate::types::HiveTypePlanner;

/// The default dialect's extensions of DataFusion's SQL planner.
#[derive(Debug)]
pub struct SessionHooks {
    /// Plans Hive's types, and `TIMESTAMP` as microseconds.
    pub type_planner: Arc<dyn TypePlanner>,
    /// Goes before the session's expression planners.
    pub expr_planner: Arc<dyn ExprPlanner>,
    /// Go after the session's relation planners.
    pub relation_planners: [Arc<dyn RelationPlanner>; 2],
}

impl SessionHooks {
    /// Creates hooks that look inside tables with `inspector`.
    pub fn new(inspector: Arc<dyn TableInspector>) -> Self {
        let relation_planner = HiveRelationPlanner {
            inspector,
            metadata_columns: MetadataColumnMap::new(),
        };
        Self {
            type_planner: Arc::new(HiveTypePlanner {
                timestamp_precision: TimestampPrecision::Micros,
                session_planner: None,
            }),
            expr_planner: Arc::new(SignedRankPlanner),
            relation_planners: [Arc::new(relation_planner), Arc::new(RelationValidator)],
        }
    }
}
