//! Matches the arguments of a call to a procedure's parameters.

use std::fmt;

use datafusion_hive_model::ddl::{Literal, TableName};
use datafusion_hive_model::{Error, Result, Table};
use datafusion_hive_sql::Call;
use datafusion_hive_warehouse::ddl::require_entry;

use crate::table::DdlContext;

#[derive(Clone, Copy)]
pub(super) enum ParameterType {
    String,
    Boolean,
    Array,
    #[cfg(feature = "iceberg")]
    Integer,
    /// A string such as `'7d'`.
    #[cfg(feature = "iceberg")]
    Duration,
    /// One of these strings, in any case.
    Choice(&'static [&'static str]),
}

#[derive(Clone, Copy)]
pub(super) struct Parameter {
    name: &'static str,
    parameter_type: ParameterType,
    is_required: bool,
}

impl Parameter {
    pub(super) const fn required(name: &'static str, parameter_type: ParameterType) -> Self {
        Self {
            name,
            parameter_type,
            is_required: true,
        }
    }

    pub(super) const fn optional(name: &'static str, parameter_type: ParameterType) -> Self {
        Self {
            name,
            parameter_type,
            is_required: false,
        }
    }

    fn create_mismatch_error(&self, expected: &str, value: &Literal) -> Error {
        Error::invalid(format!("{} must be {expected}, not {value}", self.name))
    }

    /// Checks the type of `value`, and returns it in its canonical form.
    fn convert_value(&self, value: &Literal) -> Result<Literal> {
        Ok(match self.parameter_type {
            ParameterType::String => Literal::String(value.require_string(self.name)?.into()),
            ParameterType::Boolean => Literal::Boolean(value.require_boolean(self.name)?),
            ParameterType::Array => Literal::Array(value.require_array(self.name)?.into()),
            #[cfg(feature = "iceberg")]
            ParameterType::Integer => match value.as_text().map(str::parse::<i64>) {
                Some(Ok(number)) => Literal::Number(number.to_string()),
                _ => return Err(self.create_mismatch_error("an integer", value)),
            },
            #[cfg(feature = "iceberg")]
            ParameterType::Duration => match value.as_text().map(humantime::parse_duration) {
                Some(Ok(_)) => value.clone(),
                _ => return Err(self.create_mismatch_error("a duration such as '7d'", value)),
            },
            ParameterType::Choice(choices) => {
                let text = value.as_text().unwrap_or_default();
                let Some(choice) = choices
                    .iter()
                    .find(|choice| choice.eq_ignore_ascii_case(text))
                else {
                    let choices = format!("'{}'", choices.join("' or '"));
                    return Err(self.create_mismatch_error(&choices, value));
                };
                Literal::String((*choice).into())
            }
        })
    }
}

/// The arguments of a call by parameter name, with their types checked. NULL counts as absent.
pub(super) struct Arguments(Vec<(&'static str, Literal)>);

impl Arguments {
    pub(super) fn bind(
        call: &Call,
        parameters: &[Parameter],
        current_schema: &str,
    ) -> Result<Self> {
        let table = call.table.iter();
        let implicit = table.flat_map(|name| {
            [
                name.schema.as_deref().unwrap_or(current_schema),
                &name.table,
            ]
        });
        let implicit = implicit.map(|name| (None, Literal::String(name.into())));
        Self::bind_values(
            &call.procedure,
            implicit.chain(call.arguments.iter().cloned()),
            parameters,
        )
    }

    pub(super) fn bind_values(
        procedure: &str,
        values: impl Iterator<Item = (Option<String>, Literal)>,
        parameters: &[Parameter],
    ) -> Result<Self> {
        let reject = |problem: String| {
            let usage = parameters
                .iter()
                .map(|parameter| match parameter.is_required {
                    true => parameter.name.into(),
                    false => format!("[{}]", parameter.name),
                });
            Error::invalid(format!("{procedure}: {problem}")).with_help(format!(
                "the arguments are {}",
                Vec::from_iter(usage).join(", ")
            ))
        };
        let mut bound = vec![None; parameters.len()];
        let mut has_named = false;
        for (position, (name, value)) in values.enumerate() {
            has_named |= name.is_some();
            let index = match name {
                Some(name) => parameters
                    .iter()
                    .position(|parameter| parameter.name == name)
                    .ok_or_else(|| reject(format!("unknown argument {name}")))?,
                None if has_named => {
                    return Err(reject("a positional argument follows a named one".into()));
                }
                None if position >= parameters.len() => {
                    return Err(reject("too many arguments".into()));
                }
                None => position,
            };
            if bound[index].replace(value).is_some() {
                return Err(reject(format!("{} is given twice", parameters[index].name)));
            }
        }
        let mut arguments = Vec::new();
        for (parameter, value) in parameters.iter().zip(bound) {
            match value.filter(|value| *value != Literal::Null) {
                Some(value) => arguments.push((parameter.name, parameter.convert_value(&value)?)),
                None if parameter.is_required => {
                    return Err(reject(format!("{} is missing", parameter.name)));
                }
                None => {}
            }
        }
        Ok(Self(arguments))
    }

    pub(super) fn get(&self, name: &str) -> Option<&Literal> {
        Some(&self.0.iter().find(|(parameter, _)| *parameter == name)?.1)
    }

    pub(super) fn get_string(&self, name: &str) -> Option<&str> {
        self.get(name)?.as_text()
    }

    pub(super) fn get_boolean(&self, name: &str) -> Option<bool> {
        Some(*self.get(name)? == Literal::Boolean(true))
    }

    #[cfg(feature = "iceberg")]
    pub(super) fn get_integer(&self, name: &str) -> Option<i64> {
        self.get_string(name)?.parse().ok()
    }

    #[cfg(feature = "iceberg")]
    pub(super) fn get_duration(&self, name: &str) -> Option<std::time::Duration> {
        humantime::parse_duration(self.get_string(name)?).ok()
    }

    /// Returns the name that `schema_name` and `table_name` give.
    pub(super) fn get_table_name(&self, context: &DdlContext) -> TableName {
        TableName {
            catalog: Some(context.statement.catalog.clone()),
            schema: self.get_string("schema_name").map(str::to_lowercase),
            table: self
                .get_string("table_name")
                .unwrap_or_default()
                .to_lowercase(),
        }
    }

    /// Returns the metastore entry of the table that the arguments name.
    pub(super) async fn load_entry(&self, context: &DdlContext) -> Result<Table> {
        require_entry(
            context.warehouse(),
            &self.get_table_name(context),
            &context.statement,
        )
        .await
    }
}

impl fmt::Display for Arguments {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs = self.0.iter().map(|(name, value)| format!("{name}={value}"));
        formatter.write_str(&Vec::from_iter(pairs).join(", "))
    }
}
