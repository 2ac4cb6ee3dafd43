//! Binds the calls that are more than a function's name and arguments.

use std::sync::Arc;

use datafusion_common::{Result, plan_datafusion_err};
use datafusion_expr::ScalarUDF;
use datafusion_hive_functions::{TRINO_FUNCTIONS, TrinoType};
use sqlparser::ast::{
    Expr, Function, FunctionArgumentClause, FunctionArguments, Ident, ListAggOnOverflow, Value,
    WindowFrameBound, WindowType,
};

use super::binder::Binder;

use crate::error::unsupported;
use crate::syntax::calls::{create_call, get_plain_arguments};

/// The prefixes of the functions that stay out of the dialect, and what they are.
const UNSUPPORTED_FUNCTIONS: [(&[&str], &str); 3] = [
    (
        &[
            "st_",
            "bing_tile",
            "geometry_",
            "to_geometry",
            "to_spherical_geography",
            "from_geojson_geometry",
            "to_geojson_geometry",
            "great_circle_distance",
        ],
        "geospatial functions are",
    ),
    (
        &[
            "qdigest_",
            "tdigest_",
            "make_set_digest",
            "merge_set_digest",
            "value_at_quantile",
            "values_at_quantiles",
        ],
        "serialized sketches are",
    ),
    (
        &[
            "current_time$",
            "current_user$",
            "current_path$",
            "current_groups$",
        ],
        "session users, paths and times with time zone are",
    ),
];

pub(super) fn find_function(name: &str) -> Result<&'static Arc<ScalarUDF>> {
    TRINO_FUNCTIONS
        .scalar
        .get(name)
        .ok_or_else(|| plan_datafusion_err!("Invalid function '{name}'"))
}

impl Binder<'_> {
    pub(super) fn bind_call(&mut self, mut function: Function) -> Result<Expr> {
        let name = match function.name.0.as_slice() {
            [part] if let Some(part) = part.as_ident() => part.value.to_lowercase(),
            _ => return Ok(Expr::Function(function)),
        };
        let terminated_name = format!("{name}$");
        let is_listed = |prefixes: &[&str]| {
            prefixes
                .iter()
                .any(|prefix| terminated_name.starts_with(prefix))
        };
        if let Some((_, kind)) = UNSUPPORTED_FUNCTIONS
            .iter()
            .find(|(prefixes, _)| is_listed(prefixes))
        {
            return unsupported(format!("{name} cannot be used: {kind} not supported"));
        }
        if let Some(WindowType::WindowSpec(window)) = &mut function.over
            && let Some(frame) = &mut window.window_frame
        {
            for bound in [&mut frame.start_bound]
                .into_iter()
                .chain(&mut frame.end_bound)
            {
                if let WindowFrameBound::Preceding(Some(offset))
                | WindowFrameBound::Following(Some(offset)) = bound
                {
                    self.bindings.unbind_literal(offset);
                }
            }
        }
        let call = Expr::Function(function);
        let catalog = &self.options.catalog;
        let create_string = |text: &str| Expr::value(Value::SingleQuotedString(text.into()));
        let get_now = || create_call("now", []);
        let renamed = match (name.as_str(), get_plain_arguments(&call).as_deref()) {
            ("current_catalog", Some([])) => return Ok(create_string(&catalog.default_catalog)),
            ("current_schema", Some([])) => return Ok(create_string(&catalog.default_schema)),
            ("current_date", Some([])) => {
                return Ok(self.bind_cast(get_now(), TrinoType::Date, false));
            }
            ("current_timestamp", Some([])) => return Ok(get_now()),
            ("localtime", Some([])) => {
                return Ok(self.bind_cast(get_now(), TrinoType::Time(3), false));
            }
            ("localtimestamp", Some([])) => {
                return Ok(self.bind_cast(get_now(), TrinoType::Timestamp(3), false));
            }
            ("current_timestamp" | "localtime" | "localtimestamp", Some([precision])) => {
                return self.bind_current_time(&name, (*precision).clone());
            }
            // DataFusion plans `map` itself, and looks for a lambda only if no scalar function has the name.
            ("map", Some(_)) => "$map".into(),
            (_, Some([.., Expr::Lambda(_)])) if TRINO_FUNCTIONS.scalar.contains_key(&name) => {
                format!("${name}")
            }
            _ => return Ok(call),
        };
        let mut call = call;
        if let Expr::Function(function) = &mut call {
            function.name = Ident::new(renamed).into();
        }
        Ok(call)
    }

    fn bind_current_time(&mut self, name: &str, mut precision: Expr) -> Result<Expr> {
        self.bindings.unbind_literal(&mut precision);
        let Ok(precision @ ..=9) = precision.to_string().parse::<u8>() else {
            return unsupported(format!(
                "{name}({precision}) is not supported: the precision must be from 0 to 9"
            ));
        };
        let target = match name {
            "localtime" => TrinoType::Time(precision),
            "localtimestamp" => TrinoType::Timestamp(precision),
            _ => TrinoType::TimestampTz(precision, None),
        };
        Ok(self.bind_cast(create_call("$now", []), target, false))
    }
}

/// Moves the `WITHIN GROUP` of `listagg` into its argument list, where DataFusion takes several keys.
pub(super) fn normalize_listagg(function: &mut Function) {
    if let FunctionArguments::List(list) = &mut function.args {
        // It is the default.
        list.clauses.retain(|clause| {
            !matches!(
                clause,
                FunctionArgumentClause::OnOverflow(ListAggOnOverflow::Error)
            )
        });
        if !function.within_group.is_empty() {
            list.clauses
                .push(FunctionArgumentClause::OrderBy(std::mem::take(
                    &mut function.within_group,
                )));
        }
    }
}
