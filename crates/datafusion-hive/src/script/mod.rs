//! The state that a HiveQL script keeps in its session: variables and temporary tables.

mod default_format;
mod settings;
mod temporary;
mod variables;

pub(crate) use default_format::apply_default_format;
pub(crate) use temporary::TemporaryTables;
pub(crate) use variables::{Variables, set_variable};
