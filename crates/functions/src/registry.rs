//! Sets of functions, by name.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use datafusion_common::{Result, internal_datafusion_err};
use datafusion_expr::{AggregateUDF, HigherOrderUDF, ScalarUDF, WindowUDF};

use crate::{COMMON_FUNCTIONS, HIVE_FUNCTIONS, TRINO_FUNCTIONS, hive};

/// Functions by the names that queries call them, aliases included.
#[derive(Clone, Debug, Default)]
pub struct FunctionSet {
    /// Scalar functions.
    pub scalar: HashMap<String, Arc<ScalarUDF>>,
    /// Aggregate functions.
    pub aggregate: HashMap<String, Arc<AggregateUDF>>,
    /// Window functions.
    pub window: HashMap<String, Arc<WindowUDF>>,
    /// Functions that take a lambda.
    pub higher_order: HashMap<String, Arc<HigherOrderUDF>>,
}

impl FunctionSet {
    pub(crate) fn get_scalar(&self, name: &str) -> Result<Arc<ScalarUDF>> {
        get_function(&self.scalar, name)
    }

    /// Returns the aggregate function `name`.
    ///
    /// # Errors
    /// If this set has none.
    pub fn get_aggregate(&self, name: &str) -> Result<Arc<AggregateUDF>> {
        get_function(&self.aggregate, name)
    }

    pub(crate) fn with_scalars(
        mut self,
        functions: impl IntoIterator<Item = impl Into<Arc<ScalarUDF>>>,
    ) -> Self {
        for function in functions.into_iter().map(Into::into) {
            insert_with_aliases(
                &mut self.scalar,
                function.name(),
                function.aliases(),
                &function,
            );
        }
        self
    }

    pub(crate) fn with_aggregates(
        mut self,
        functions: impl IntoIterator<Item = impl Into<Arc<AggregateUDF>>>,
    ) -> Self {
        for function in functions.into_iter().map(Into::into) {
            insert_with_aliases(
                &mut self.aggregate,
                function.name(),
                function.aliases(),
                &function,
            );
        }
        self
    }

    pub(crate) fn with_windows(
        mut self,
        functions: impl IntoIterator<Item = impl Into<Arc<WindowUDF>>>,
    ) -> Self {
        for function in functions.into_iter().map(Into::into) {
            insert_with_aliases(
                &mut self.window,
                function.name(),
                function.aliases(),
                &function,
            );
        }
        self
    }

    pub(crate) fn with_higher_order(
        mut self,
        functions: impl IntoIterator<Item = HigherOrderUDF>,
    ) -> Self {
        for function in functions.into_iter().map(Arc::new) {
            insert_with_aliases(
                &mut self.higher_order,
                function.name(),
                function.aliases(),
                &function,
            );
        }
        self
    }
}

fn get_function<F>(functions: &HashMap<String, Arc<F>>, name: &str) -> Result<Arc<F>> {
    functions
        .get(name)
        .cloned()
        .ok_or_else(|| internal_datafusion_err!("there is no function {name}"))
}

fn insert_with_aliases<F>(
    functions: &mut HashMap<String, Arc<F>>,
    name: &str,
    aliases: &[String],
    function: &Arc<F>,
) {
    for name in aliases.iter().map(String::as_str).chain([name]) {
        functions.insert(name.into(), Arc::clone(function));
    }
}

/// Every function that this crate can put in a plan, in sets with stable labels. A label and a name
/// identify a function across the processes of a cluster.
pub fn list_function_sets() -> Vec<(&'static str, &'static FunctionSet)> {
    let sets: [(_, &'static LazyLock<FunctionSet>); _] = [
        ("common", &COMMON_FUNCTIONS),
        ("standard", &crate::standard::STANDARD_FUNCTIONS),
        ("spark", &hive::SPARK_FUNCTIONS),
        ("hive", &HIVE_FUNCTIONS),
        ("trino", &TRINO_FUNCTIONS),
    ];
    sets.into_iter()
        .map(|(label, set)| (label, &**set))
        .collect()
}
