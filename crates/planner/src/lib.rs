//! Turns the syntax tree of a query into a DataFusion `LogicalPlan`, in each SQL dialect.
//!
//! The [`Planner`] rewrites the tree where DataFusion has no hook, runs DataFusion's SQL planner with
//! the dialect's extensions, and applies the dialect's analyzer rules. The resulting plan means the
//! same in every dialect. Nothing here does I/O: tables and views are resolved beforehand.

mod analyzer;
mod concatenation;
mod context;
mod dialect;
mod error;
mod hooks;
mod macros;
mod optimizer;
mod parameters;
mod planner;
mod ranks;
mod relation;
mod row_change;
mod syntax;
mod table;
mod tree;
mod types;
mod view;

pub use dialect::{Destination, SqlDialect, export_to_trino_client, get_dialect};
pub use hooks::SessionHooks;
pub use macros::Macros;
pub use optimizer::{correct_optimizer_rules, describe_panic, simplify_expr};
pub use planner::{Planner, analyze_plan};
pub use row_change::ChangeQueryBuilder;
pub use table::{TableInspector, TableVersion};
pub use tree::SyntaxTree;
pub use view::ViewSource;
