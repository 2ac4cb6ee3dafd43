//! The procedures that Hive's statements on branches and tags call.

use datafusion_hive_iceberg::{CreateMode, RefDefinition, RefKind, SnapshotSelector};
use datafusion_hive_model::{Error, HiveType, Result, Value};

use super::{IcebergProcedure, ProcedureFuture, load_table};
use crate::procedure::{Arguments, Parameter, ParameterType, SCHEMA_NAME, TABLE_NAME};
use crate::table::DdlContext;

const NAME: Parameter = Parameter::required("name", ParameterType::String);
const MODES: ParameterType =
    ParameterType::Choice(&["create", "if_not_exists", "create_or_replace", "replace"]);

/// The last two apply only to a branch.
const CREATE_PARAMETERS: &[Parameter] = &[
    SCHEMA_NAME,
    TABLE_NAME,
    NAME,
    Parameter::optional("snapshot_id", ParameterType::Integer),
    Parameter::optional("snapshot_time", ParameterType::String),
    Parameter::optional("source", ParameterType::String),
    Parameter::optional("mode", MODES),
    Parameter::optional("max_reference_age", ParameterType::Duration),
    Parameter::optional("min_snapshots_to_keep", ParameterType::Integer),
    Parameter::optional("max_snapshot_age", ParameterType::Duration),
];

const DROP_PARAMETERS: &[Parameter] = &[
    SCHEMA_NAME,
    TABLE_NAME,
    NAME,
    Parameter::optional("if_exists", ParameterType::Boolean),
];

pub(super) const PROCEDURES: &[IcebergProcedure] = &[
    IcebergProcedure {
        name: "create_branch",
        parameters: CREATE_PARAMETERS,
        run: |context, arguments| create_ref(context, arguments, RefKind::Branch),
    },
    IcebergProcedure {
        name: "create_tag",
        parameters: CREATE_PARAMETERS.split_at(CREATE_PARAMETERS.len() - 2).0,
        run: |context, arguments| create_ref(context, arguments, RefKind::Tag),
    },
    IcebergProcedure {
        name: "drop_branch",
        parameters: DROP_PARAMETERS,
        run: |context, arguments| drop_ref(context, arguments, RefKind::Branch),
    },
    IcebergProcedure {
        name: "drop_tag",
        parameters: DROP_PARAMETERS,
        run: |context, arguments| drop_ref(context, arguments, RefKind::Tag),
    },
    IcebergProcedure {
        name: "fast_forward",
        parameters: &[
            SCHEMA_NAME,
            TABLE_NAME,
            Parameter::required("branch", ParameterType::String),
            Parameter::required("to", ParameterType::String),
        ],
        run: fast_forward,
    },
];

fn create_ref<'a>(
    context: &'a DdlContext,
    arguments: &'a Arguments,
    kind: RefKind,
) -> ProcedureFuture<'a> {
    Box::pin(async move {
        let min_count = arguments.get_integer("min_snapshots_to_keep");
        let definition = RefDefinition {
            name: arguments.get_string("name").unwrap_or_default().into(),
            kind,
            mode: match arguments.get_string("mode") {
                Some("if_not_exists") => CreateMode::IfNotExists,
                Some("create_or_replace") => CreateMode::CreateOrReplace,
                Some("replace") => CreateMode::Replace,
                _ => CreateMode::Create,
            },
            snapshot: get_snapshot_selector(arguments)?,
            max_reference_age: arguments.get_duration("max_reference_age"),
            min_snapshots_to_keep: min_count.map(|count| count.clamp(0, i32::MAX.into()) as i32),
            max_snapshot_age: arguments.get_duration("max_snapshot_age"),
        };
        let table = load_table(context, arguments).await?;
        table.create_ref(&definition).await.map(|()| None)
    })
}

fn get_snapshot_selector(arguments: &Arguments) -> Result<Option<SnapshotSelector>> {
    let parse_time =
        |text| match Value::from_partition_text(text, &HiveType::Timestamp(Default::default())) {
            Some(Value::Timestamp(nanos)) => {
                Ok(SnapshotSelector::Time(nanos.div_euclid(1_000_000) as i64))
            }
            _ => Err(Error::invalid(format!(
                "snapshot_time must be a timestamp in UTC, not '{text}'"
            ))),
        };
    let selectors = [
        arguments
            .get_integer("snapshot_id")
            .map(SnapshotSelector::Snapshot),
        arguments
            .get_string("snapshot_time")
            .map(parse_time)
            .transpose()?,
        arguments
            .get_string("source")
            .map(|name| SnapshotSelector::Reference(name.into())),
    ];
    let mut selectors = selectors.into_iter().flatten();
    match (selectors.next(), selectors.next()) {
        (selector, None) => Ok(selector),
        _ => Err(Error::invalid(
            "only one of snapshot_id, snapshot_time and source may be given",
        )),
    }
}

fn drop_ref<'a>(
    context: &'a DdlContext,
    arguments: &'a Arguments,
    kind: RefKind,
) -> ProcedureFuture<'a> {
    Box::pin(async move {
        let name = arguments.get_string("name").unwrap_or_default();
        let if_exists = arguments.get_boolean("if_exists").unwrap_or(false);
        let table = load_table(context, arguments).await?;
        table.drop_ref(kind, name, if_exists).await.map(|()| None)
    })
}

fn fast_forward<'a>(context: &'a DdlContext, arguments: &'a Arguments) -> ProcedureFuture<'a> {
    Box::pin(async move {
        let [branch, to] =
            ["branch", "to"].map(|name| arguments.get_string(name).unwrap_or_default());
        let table = load_table(context, arguments).await?;
        table.fast_forward(branch, to).await.map(|()| None)
    })
}
