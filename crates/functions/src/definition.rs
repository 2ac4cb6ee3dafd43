//! The name, arity and documentation of a function, from which its UDF is made.

use std::ops::RangeInclusive;

use datafusion_common::{DataFusionError, Result, plan_err};
use datafusion_expr::{DocSection, Documentation, Volatility};

/// What every function of this crate declares.
#[derive(Debug)]
pub(crate) struct Definition {
    pub(crate) name: &'static str,
    pub(crate) aliases: Vec<String>,
    pub(crate) documentation: Documentation,
    pub(crate) volatility: Volatility,
    arity: RangeInclusive<usize>,
}

/// Starts a function. `syntax` gives its name and arity: `f(a, b)` takes two arguments,
/// `f(a [, b])` one or two, and `f(a, ...)` one or more.
pub(crate) fn define(syntax: &'static str, description: &'static str) -> Definition {
    let (name, parameters) = syntax.split_once('(').unwrap_or((syntax, ""));
    let count_parameters = |text: &str| {
        let is_parameter = |part: &&str| part.contains(char::is_alphanumeric);
        text.split(',').filter(is_parameter).count()
    };
    let required_count = count_parameters(parameters.split('[').next().unwrap_or_default());
    let maximum_count = if parameters.contains("...") {
        usize::MAX
    } else {
        count_parameters(parameters)
    };
    Definition {
        name,
        aliases: Vec::new(),
        documentation: Documentation::builder(DocSection::default(), description, syntax).build(),
        volatility: Volatility::Immutable,
        arity: required_count..=maximum_count,
    }
}

impl Definition {
    pub(crate) fn with_alias(mut self, alias: &str) -> Self {
        self.aliases.push(alias.into());
        self
    }

    /// Marks a function whose result differs between calls, so that it is computed for each row.
    pub(crate) fn into_volatile(mut self) -> Self {
        self.volatility = Volatility::Volatile;
        self
    }

    pub(crate) fn check_arity(&self, argument_count: usize) -> Result<()> {
        if self.arity.contains(&argument_count) {
            return Ok(());
        }
        let syntax = &self.documentation.syntax_example;
        plan_err!("{syntax} cannot be called with {argument_count} arguments")
    }
}

/// Puts the name of a function before the message of an error of its kernel.
pub(crate) fn add_error_context(name: &str, error: DataFusionError) -> DataFusionError {
    match error {
        DataFusionError::Execution(message) => {
            DataFusionError::Execution(format!("{name}: {message}"))
        }
        other => other,
    }
}

/// Implements identity for a function type with a `definition` field. Each function is created once,
/// and two dialects may give the same name to different functions.
macro_rules! compare_by_address {
    ($function:ty) => {
        impl PartialEq for $function {
            fn eq(&self, other: &Self) -> bool {
                std::ptr::eq(self, other)
            }
        }

        impl Eq for $function {}

        impl std::hash::Hash for $function {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                self.definition.name.hash(state);
            }
        }

        impl std::fmt::Debug for $function {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.write_str(self.definition.name)
            }
        }
    };
}
pub(crate) use compare_by_address;

/// Implements the methods that every kind of UDF has, for a type with `definition` and `signature`.
macro_rules! describe_function {
    ($signature:ty) => {
        fn name(&self) -> &str {
            self.definition.name
        }

        fn aliases(&self) -> &[String] {
            &self.definition.aliases
        }

        fn documentation(&self) -> Option<&datafusion_expr::Documentation> {
            Some(&self.definition.documentation)
        }

        fn signature(&self) -> &$signature {
            &self.signature
        }
    };
}
pub(crate) use describe_function;

#[cfg(test)]
mod tests {
    use super::define;

    #[test]
    fn syntax_gives_the_arity() {
        for (syntax, expected) in [
            ("f()", 0..=0),
            ("f(a, b)", 2..=2),
            ("f([a])", 0..=1),
            ("f(a [, b [, c]])", 1..=3),
            ("f(a, ...)", 1..=usize::MAX),
        ] {
            assert_eq!(define(syntax, "").arity, expected, "{syntax}");
        }
    }
}
