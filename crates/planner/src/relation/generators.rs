//! Hive's `LATERAL VIEW explode(..)` and Trino's `CROSS JOIN UNNEST(..)`.
//!
//! DataFusion unnests only in a select list. So each generator is nested with all that stands to
//! its left into one relation, which the relation planner turns into an unnest of those rows.

use arrow::datatypes::DataType;
use datafusion_common::Result;
use datafusion_common::{Column, NullHandling, TableReference, UnnestOptions};
use datafusion_expr::planner::RelationPlannerContext;
use datafusion_expr::{Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, cast, ident, lit};
use datafusion_functions::core::expr_fn::get_field;
use datafusion_functions_nested::expr_fn::{array_length, map_keys, map_values, range};
use sqlparser::ast::{
    self, Join, JoinConstraint, JoinOperator, LateralView, Select, TableAlias, TableAliasColumnDef,
    TableFactor, TableWithJoins,
};

use crate::error::{invalid, unsupported};
use crate::syntax::calls::{create_call, get_function_name, get_plain_arguments};

const UNNEST_WITH_ORDINALITY: &str = "unnest_with_ordinality";

/// Rewrites the FROM clause of `select` so that [`plan_generator`] finds each generator.
pub(crate) fn nest_generators(select: &mut Select) -> Result<()> {
    let mut from: Vec<TableWithJoins> = Vec::new();
    for item in std::mem::take(&mut select.from) {
        let mut left = match to_generator(&item.relation).filter(|_| !from.is_empty()) {
            Some(generator) => create_apply(std::mem::take(&mut from), generator, false),
            None => TableWithJoins {
                relation: item.relation,
                joins: Vec::new(),
            },
        };
        for join in item.joins {
            match (
                to_generator(&join.relation),
                is_outer_apply(&join.join_operator),
            ) {
                (Some(generator), Some(outer)) => {
                    from.push(left);
                    left = create_apply(std::mem::take(&mut from), generator, outer);
                }
                _ => left.joins.push(join),
            }
        }
        from.push(left);
    }
    for LateralView {
        lateral_view,
        lateral_view_name,
        lateral_col_alias,
        outer,
    } in std::mem::take(&mut select.lateral_views)
    {
        let (Some(name), false) = (
            lateral_view_name.0.last().and_then(|part| part.as_ident()),
            from.is_empty(),
        ) else {
            return invalid("LATERAL VIEW needs a FROM clause and a name");
        };
        let columns = lateral_col_alias
            .into_iter()
            .map(|name| TableAliasColumnDef {
                name,
                data_type: None,
            })
            .collect();
        let alias = TableAlias {
            explicit: true,
            name: name.clone(),
            columns,
            at: None,
        };
        from = vec![create_apply(
            from,
            TableFactor::TableFunction {
                expr: lateral_view,
                alias: Some(alias),
            },
            outer,
        )];
    }
    select.from = from;
    Ok(())
}

/// `UNNEST(..)` as a generator.
fn to_generator(factor: &TableFactor) -> Option<TableFactor> {
    let TableFactor::UNNEST {
        alias,
        array_exprs,
        with_offset: false,
        with_ordinality,
        ..
    } = factor
    else {
        return None;
    };
    let name = if *with_ordinality {
        UNNEST_WITH_ORDINALITY
    } else {
        "unnest"
    };
    Some(TableFactor::TableFunction {
        expr: create_call(name, array_exprs.clone()),
        alias: alias.clone(),
    })
}

/// Whether a join without a condition keeps rows that match nothing; `None` for other joins.
fn is_outer_apply(operator: &JoinOperator) -> Option<bool> {
    match operator {
        JoinOperator::CrossJoin(JoinConstraint::None) => Some(false),
        JoinOperator::Left(JoinConstraint::On(on))
        | JoinOperator::LeftOuter(JoinConstraint::On(on)) => {
            (*on == ast::Expr::value(ast::Value::Boolean(true))).then_some(true)
        }
        _ => None,
    }
}

fn parenthesize(inner: TableWithJoins) -> TableFactor {
    TableFactor::NestedJoin {
        table_with_joins: Box::new(inner),
        alias: None,
    }
}

/// `(left CROSS APPLY generator)`, or OUTER APPLY. `left` is not empty.
fn create_apply(
    mut left: Vec<TableWithJoins>,
    generator: TableFactor,
    outer: bool,
) -> TableWithJoins {
    let join = |relation, join_operator| Join {
        relation,
        global: false,
        join_operator,
    };
    let mut inner = left.remove(0);
    inner.joins.extend(left.into_iter().map(|item| {
        join(
            parenthesize(item),
            JoinOperator::CrossJoin(JoinConstraint::None),
        )
    }));
    inner.joins.push(join(
        generator,
        if outer {
            JoinOperator::OuterApply
        } else {
            JoinOperator::CrossApply
        },
    ));
    TableWithJoins {
        relation: parenthesize(inner),
        joins: Vec::new(),
    }
}

/// Plans a relation that [`nest_generators`] made; `None` for any other.
pub(super) fn plan_generator(
    relation: &TableFactor,
    context: &mut dyn RelationPlannerContext,
) -> Result<Option<LogicalPlan>> {
    let TableFactor::NestedJoin {
        table_with_joins,
        alias: None,
    } = relation
    else {
        return Ok(None);
    };
    let Some((
        Join {
            relation: TableFactor::TableFunction { expr, alias },
            join_operator,
            ..
        },
        joins,
    )) = table_with_joins.joins.split_last()
    else {
        return Ok(None);
    };
    let null_handling = match join_operator {
        JoinOperator::CrossApply => NullHandling::Drop,
        JoinOperator::OuterApply => NullHandling::PreserveAndExpandEmpty,
        _ => return Ok(None),
    };
    let Some((function, arguments)) = get_function_name(expr).zip(get_plain_arguments(expr)) else {
        return invalid(format!("LATERAL VIEW needs a function, not {expr}"));
    };
    let input = context.plan(parenthesize(TableWithJoins {
        relation: table_with_joins.relation.clone(),
        joins: joins.to_vec(),
    }))?;
    let arguments = arguments
        .into_iter()
        .map(|argument| context.sql_to_expr(argument.clone(), input.schema()));
    let lists = create_lists(&function, arguments.collect::<Result<_>>()?, &input)?;

    let input_columns: Vec<_> = input
        .schema()
        .columns()
        .into_iter()
        .map(Expr::Column)
        .collect();
    let name_list_column = |index| format!("$list{index}");
    let list_columns = lists
        .iter()
        .enumerate()
        .map(|(index, list)| list.expr.clone().alias(name_list_column(index)));
    let unnested = LogicalPlanBuilder::from(input)
        .project(input_columns.iter().cloned().chain(list_columns))?
        .unnest_columns_with_options(
            (0..lists.len())
                .map(|index| Column::new_unqualified(name_list_column(index)))
                .collect(),
            UnnestOptions::new().with_null_handling(null_handling),
        )?;

    let aliases: Vec<_> = alias
        .iter()
        .flat_map(|alias| &alias.columns)
        .map(|column| context.normalize_ident(column.name.clone()))
        .collect();
    // Trino spreads an array of rows over columns, unless it is given one name for the whole row.
    let spread = matches!(
        function.as_str(),
        "inline" | "json_tuple" | "parse_url_tuple" | "stack"
    ) || function.starts_with("unnest") && aliases.len() != lists.len();
    let mut outputs = Vec::new();
    for (index, list) in lists.iter().enumerate() {
        let element = ident(name_list_column(index));
        match element.get_type(unnested.schema())? {
            DataType::Struct(fields) if spread => {
                outputs.extend(fields.iter().map(|field| {
                    (
                        get_field(element.clone(), field.name().as_str()),
                        field.name().clone(),
                    )
                }));
            }
            _ => outputs.push((element, list.name.to_owned())),
        }
    }
    if !aliases.is_empty() && aliases.len() != outputs.len() {
        return invalid(format!(
            "{function} gives {} columns here, but {} are named",
            outputs.len(),
            aliases.len()
        ));
    }
    for index in 1..outputs.len() {
        if outputs[..index]
            .iter()
            .any(|(_, name)| *name == outputs[index].1)
        {
            outputs[index].1 += &index.to_string();
        }
    }
    let table = alias
        .as_ref()
        .map(|alias| TableReference::bare(context.normalize_ident(alias.name.clone())));
    let outputs = outputs
        .into_iter()
        .enumerate()
        .map(|(index, (expr, name))| {
            expr.alias_qualified(table.clone(), aliases.get(index).unwrap_or(&name))
        });
    unnested
        .project(input_columns.into_iter().chain(outputs))?
        .build()
        .map(Some)
}

/// An array to unnest, and the name that Hive gives its column.
struct List {
    expr: Expr,
    name: &'static str,
}

/// The arrays that, unnested side by side, give the rows of `function`.
fn create_lists(function: &str, arguments: Vec<Expr>, input: &LogicalPlan) -> Result<Vec<List>> {
    if let Some(expr) = datafusion_hive_functions::hive::create_generator_rows(function, &arguments)
    {
        return Ok(vec![List { expr, name: "col" }]);
    }
    if !matches!(
        function,
        "explode" | "posexplode" | "inline" | "unnest" | UNNEST_WITH_ORDINALITY
    ) {
        return unsupported(format!(
            "LATERAL VIEW {function} is not supported; explode, posexplode, inline, json_tuple, parse_url_tuple and stack are"
        ));
    }
    let mut lists = Vec::new();
    for argument in arguments {
        match argument.get_type(input.schema())? {
            DataType::Map(..) => lists.extend([
                List {
                    expr: map_keys(argument.clone()),
                    name: "key",
                },
                List {
                    expr: map_values(argument),
                    name: "value",
                },
            ]),
            DataType::List(_) | DataType::LargeList(_) | DataType::FixedSizeList(..) => {
                lists.push(List {
                    expr: argument,
                    name: if function == "posexplode" {
                        "val"
                    } else {
                        "col"
                    },
                });
            }
            other => {
                return invalid(format!(
                    "{function} needs an array or a map, but {argument} is {other}"
                ));
            }
        }
    }
    if lists.is_empty() {
        return invalid(format!("{function} needs an array or a map"));
    }
    let lengths = lists
        .iter()
        .map(|list| cast(array_length(list.expr.clone()), DataType::Int64));
    let longest = datafusion_functions::core::expr_fn::greatest(lengths.collect());
    let counting_from = |first: i64| range(lit(first), longest + lit(first), lit(1i64));
    match function {
        "posexplode" => lists.insert(
            0,
            List {
                expr: cast(counting_from(0), DataType::new_list(DataType::Int32, true)),
                name: "pos",
            },
        ),
        UNNEST_WITH_ORDINALITY => lists.push(List {
            expr: counting_from(1),
            name: "ordinality",
        }),
        _ => {}
    }
    Ok(lists)
}
