//! The variables and Hive settings of a session.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion_hive_model::{Error, Result};
use datafusion_hive_sql::{Dialect, substitute_variables};

use super::settings::{QUOTED_IDENTIFIERS_KEY, apply_setting};
use crate::options::HiveOptions;

/// Values by their full names, such as `hivevar:day` and `hiveconf:mapreduce.job.name`.
#[derive(Clone, Default)]
pub(crate) struct Variables(BTreeMap<String, String>);

impl Variables {
    pub(crate) fn from_config(config: &SessionConfig) -> Arc<Self> {
        config.get_extension().unwrap_or_default()
    }

    /// Returns the names as `SET` shows them, with their values.
    pub(crate) fn list_entries(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .iter()
            .map(|(name, value)| (name.trim_start_matches("hiveconf:"), value.as_str()))
    }

    pub(super) fn get_setting(&self, key: &str) -> Option<&str> {
        self.0.get(&format!("hiveconf:{key}")).map(String::as_str)
    }

    /// Whether a quoted name in a select list is a regular expression.
    pub(crate) fn has_column_patterns(&self) -> bool {
        self.get_setting(QUOTED_IDENTIFIERS_KEY)
            .is_some_and(|value| value.trim_matches(['\'', '"']).eq_ignore_ascii_case("none"))
    }

    /// Substitutes variables in HiveQL, and in any dialect once one is defined.
    pub(crate) fn substitute<'a>(&self, sql: &'a str, dialect: Dialect) -> Result<Cow<'a, str>> {
        let is_disabled = self
            .get_setting("hive.variable.substitute")
            .is_some_and(|value| value.eq_ignore_ascii_case("false"));
        if is_disabled || self.0.is_empty() && !dialect.has_variables() {
            return Ok(sql.into());
        }
        substitute_variables(sql, |name| self.0.get(name).map(String::as_str))
    }
}

/// Sets the variable with the full `name`. A `hiveconf` one is also a setting, which may be rejected.
pub(crate) fn set_variable(context: &SessionContext, name: &str, value: &str) -> Result<()> {
    let state = context.state_ref();
    let mut state = state.write();
    let config = state.config_mut();
    let mut variables = Variables::clone(&Variables::from_config(config));
    variables.0.insert(name.into(), value.into());
    match name.split_once(':') {
        Some(("hivevar", key)) if !key.is_empty() => {}
        Some(("hiveconf", key)) if !key.is_empty() => {
            let mut options = HiveOptions::from_config(config.options()).clone();
            let is_property = apply_setting(key, value, &variables, &mut options)?;
            config.options_mut().extensions.insert(options);
            if is_property {
                return Ok(());
            }
        }
        _ => {
            return Err(Error::invalid(format!(
                "the variable name '{name}' must be hivevar:NAME or hiveconf:NAME"
            )));
        }
    }
    config.set_extension(Arc::new(variables));
    Ok(())
}
