//! USE, SHOW CATALOGS, and SET, RESET and SHOW SESSION.

use datafusion::common::config::ExtensionOptions;
use datafusion::error::Result;
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::SessionContext;
use datafusion_hive_model::ddl::{Pattern, SchemaName};

use super::show::create_text_result;
use super::{Operation, OperationFuture, plan_empty_result, plan_operation, plan_rows};
use crate::error::{IntoDataFusion, reject_invalid};
use crate::options::HiveOptions;
use crate::script::{Variables, set_variable};
use crate::session::StatementScope;

/// Settings that most Hive scripts start with. Each is accepted and ignored if it has the value
/// listed here, which is the only supported behaviour.
const FIXED_SETTINGS: [(&str, &str); 7] = [
    ("hive.enforce.bucketing", "true"),
    ("hive.enforce.sorting", "true"),
    ("hive.exec.dynamic.partition", "true"),
    ("hive.exec.dynamic.partition.mode", "nonstrict"),
    ("hive.mapred.supports.subdirectories", "true"),
    ("mapred.input.dir.recursive", "true"),
    (
        "mapreduce.input.fileinputformat.input.dir.recursive",
        "true",
    ),
];

pub(super) async fn plan_use(
    context: &SessionContext,
    scope: &StatementScope,
    name: SchemaName,
) -> Result<LogicalPlan> {
    let SchemaName { catalog, schema } = name;
    let catalog = scope.resolve_catalog_name(catalog.as_deref()).to_owned();
    let exists = match (
        scope.find_catalog(Some(&catalog)).await,
        scope.state().catalog_list().catalog(&catalog),
    ) {
        (Some(hive), _) => hive
            .get_warehouse(None)
            .metastore
            .get_database(&schema)
            .await
            .into_datafusion()?
            .is_some(),
        (None, Some(other)) => other.schema(&schema).is_some(),
        (None, None) => return reject_invalid(format!("catalog {catalog} does not exist")),
    };
    if !exists {
        return reject_invalid(format!("schema {catalog}.{schema} does not exist"));
    }
    let context = context.clone();
    Ok(plan_operation(
        scope,
        UseSchema {
            context,
            catalog,
            schema,
        },
    ))
}

struct UseSchema {
    context: SessionContext,
    catalog: String,
    schema: String,
}

impl Operation for UseSchema {
    fn describe(&self) -> String {
        format!("statement=USE, schema={}.{}", self.catalog, self.schema)
    }

    fn execute<'a>(&'a self, _: &'a StatementScope) -> OperationFuture<'a> {
        Box::pin(async move {
            let state = self.context.state_ref();
            let mut state = state.write();
            let defaults = &mut state.config_mut().options_mut().catalog;
            defaults.default_catalog.clone_from(&self.catalog);
            defaults.default_schema.clone_from(&self.schema);
            Ok(None)
        })
    }
}

/// Plans `SET` or, without a value, `RESET`.
pub(super) async fn plan_set(
    context: &SessionContext,
    scope: &StatementScope,
    name: &str,
    value: Option<String>,
) -> Result<Option<LogicalPlan>> {
    if FIXED_SETTINGS.iter().any(|(setting, fixed)| {
        *setting == name
            && value
                .as_ref()
                .is_none_or(|value| value.eq_ignore_ascii_case(fixed))
    }) {
        return plan_empty_result().map(Some);
    }
    let is_extension = |prefix| {
        scope
            .state()
            .config_options()
            .extensions
            .iter()
            .any(|(known, _)| known == prefix)
    };
    // Trino prefixes a property with the catalog's name. Here a property applies to every Hive
    // catalog.
    match name.split_once('.') {
        Some((prefix, property))
            if prefix == "hive" || scope.find_catalog(Some(prefix)).await.is_some() =>
        {
            let (context, property) = (context.clone(), property.into());
            Ok(Some(plan_operation(
                scope,
                SetProperty {
                    context,
                    property,
                    value,
                },
            )))
        }
        Some((prefix, _)) if is_extension(prefix) => Ok(None),
        _ => reject_invalid(format!(
            "session property {name} does not exist; SHOW SESSION lists those that do"
        )),
    }
}

/// Plans Hive's `SET`, which also reaches the properties of a catalog or of a DataFusion extension.
pub(super) async fn plan_set_variable(
    context: &SessionContext,
    scope: &StatementScope,
    name: String,
    value: String,
) -> Result<Option<LogicalPlan>> {
    if let Some(key) = name.strip_prefix("hiveconf:").map(str::to_lowercase)
        && let Some((prefix, _)) = key.split_once('.').filter(|(prefix, _)| *prefix != "hive")
        && (scope.find_catalog(Some(prefix)).await.is_some()
            || scope
                .state()
                .config_options()
                .extensions
                .iter()
                .any(|(known, _)| known == prefix))
    {
        return plan_set(
            context,
            scope,
            &key,
            Some(value.trim_matches(['\'', '"']).into()),
        )
        .await;
    }
    let context = context.clone();
    Ok(Some(plan_operation(
        scope,
        SetVariable {
            context,
            name,
            value,
        },
    )))
}

struct SetVariable {
    context: SessionContext,
    name: String,
    value: String,
}

impl Operation for SetVariable {
    fn describe(&self) -> String {
        format!("statement=SET, variable={}", self.name)
    }

    fn execute<'a>(&'a self, _: &'a StatementScope) -> OperationFuture<'a> {
        Box::pin(async move {
            set_variable(&self.context, &self.name, &self.value)
                .map(|()| None)
                .into_datafusion()
        })
    }
}

struct SetProperty {
    context: SessionContext,
    property: String,
    value: Option<String>,
}

impl Operation for SetProperty {
    fn describe(&self) -> String {
        format!("statement=SET, property=hive.{}", self.property)
    }

    fn execute<'a>(&'a self, _: &'a StatementScope) -> OperationFuture<'a> {
        Box::pin(async move {
            let state = self.context.state_ref();
            let mut state = state.write();
            let config = state.config_mut().options_mut();
            let mut options = HiveOptions::from_config(config).clone();
            options
                .assign(&self.property, self.value.as_deref())
                .into_datafusion()?;
            config.extensions.insert(options);
            Ok(None)
        })
    }
}

pub(super) fn plan_show_catalogs(
    scope: &StatementScope,
    pattern: Option<&Pattern>,
) -> Result<LogicalPlan> {
    let mut names = scope.state().catalog_list().catalog_names();
    names.retain(|name| pattern.is_none_or(|pattern| pattern.matches(name)));
    names.sort_unstable();
    plan_rows(
        create_text_result(["Catalog"], names.into_iter().map(|name| [name])).into_datafusion()?,
    )
}

pub(super) fn plan_show_session(
    scope: &StatementScope,
    pattern: Option<&Pattern>,
) -> Result<LogicalPlan> {
    let options = HiveOptions::from_config(scope.state().config_options());
    let entries = options
        .entries()
        .into_iter()
        .zip(HiveOptions::default().entries());
    let rows = entries.map(|(entry, default)| {
        [
            entry.key,
            entry.value.unwrap_or_default(),
            default.value.unwrap_or_default(),
            entry.description.into(),
        ]
    });
    let variables = Variables::from_config(scope.state().config());
    let rows = rows.chain(variables.list_entries().map(|(name, value)| {
        [
            name.into(),
            value.into(),
            String::new(),
            "Script variable".into(),
        ]
    }));
    let rows = rows.filter(|[name, ..]| pattern.is_none_or(|pattern| pattern.matches(name)));
    plan_rows(
        create_text_result(["Name", "Value", "Default", "Description"], rows).into_datafusion()?,
    )
}
