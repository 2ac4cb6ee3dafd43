//! Rewrites `USING` and `NATURAL` joins as joins with `ON`.
//!
//! Their key is the left column, the right one in a right join, and whichever is not NULL in a full
//! join. DataFusion takes one side's column regardless, so an outer join loses its key.

use datafusion_common::Result;
use sqlparser::ast::{
    BinaryOperator, Expr, Ident, JoinConstraint, JoinOperator, OrderByKind, Query, Select,
    SelectFlavor, SelectItem, SetExpr, TableFactor, TableWithJoins, Value,
};

use super::builders::{
    combine_exprs, create_alias, create_binary, create_derived_table, create_select,
    create_wildcard,
};
use super::calls::create_call;
use super::join_outputs::{
    Output, expand_wildcard, find_keys, list_key_names, list_outputs, remove_column,
};
use super::key_references::{JoinKeys, replace_key_references};
use super::scope::{Namespace, keep_output_sides};
use super::scoped_visitor::SelectRewrite;

pub(super) struct JoinKeyResolver {
    /// Whether `*` lists the keys first, or each in the position of its left column.
    pub(super) lists_keys_first: bool,
    pub(super) alias_count: usize,
}

impl SelectRewrite for JoinKeyResolver {
    type Output = JoinKeys;

    fn rewrite_select(&mut self, select: &mut Select, names: &Namespace) -> Result<JoinKeys> {
        if select.flavor == SelectFlavor::FromFirstNoSelect && select.projection.is_empty() {
            select.projection.push(create_wildcard());
        }
        if !select.from.iter_mut().any(has_merged_keys) {
            return Ok(JoinKeys::new());
        }
        let mut outputs = Vec::new();
        for from in &mut select.from {
            replace_in_lateral(&mut from.relation, &outputs, names);
            outputs.extend(self.resolve_joins(from, names)?);
        }
        let from = std::mem::take(&mut select.from);
        outputs.extend(
            names
                .list_relations(select)
                .into_iter()
                .flat_map(list_outputs),
        );
        let keys = find_keys(&outputs);
        for item in &mut select.projection {
            if let SelectItem::UnnamedExpr(Expr::Identifier(name)) = item
                && keys.contains_key(&names.normalize(name))
            {
                *item = SelectItem::ExprWithAlias {
                    expr: Expr::Identifier(name.clone()),
                    alias: name.clone(),
                };
            }
        }
        replace_key_references(select, &keys, names);
        select.from = from;
        for item in std::mem::take(&mut select.projection) {
            match item {
                SelectItem::Wildcard(options) => {
                    (select.projection).extend(expand_wildcard(&outputs, options, names)?);
                }
                other => select.projection.push(other),
            }
        }
        Ok(keys)
    }

    fn finish_query(&mut self, query: &mut Query, keys: JoinKeys, names: &Namespace) {
        let (SetExpr::Select(select), Some(order_by)) = (&*query.body, &mut query.order_by) else {
            return;
        };
        let OrderByKind::Expressions(sort_keys) = &mut order_by.kind else {
            return;
        };
        let is_alias = |name: &Ident| {
            select.projection.iter().any(|item| {
                matches!(item, SelectItem::ExprWithAlias { alias, .. }
                    if names.normalize(alias) == names.normalize(name))
            })
        };
        for sort_key in sort_keys {
            if !matches!(&sort_key.expr, Expr::Identifier(name) if is_alias(name)) {
                replace_key_references(sort_key, &keys, names);
            }
        }
    }
}

impl JoinKeyResolver {
    fn resolve_joins(
        &mut self,
        from: &mut TableWithJoins,
        names: &Namespace,
    ) -> Result<Vec<Output>> {
        let mut left = self.resolve_factor(&mut from.relation, names)?;
        for join in &mut from.joins {
            replace_in_lateral(&mut join.relation, &left, names);
            let mut right = self.resolve_factor(&mut join.relation, names)?;
            let operator = join.join_operator.clone();
            let mut leading_keys = Vec::new();
            if let Some(constraint) = get_constraint(&mut join.join_operator) {
                if let JoinConstraint::On(condition) = constraint {
                    let keys = find_keys(&[left.as_slice(), &right].concat());
                    replace_key_references(condition, &keys, names);
                } else if let Some(keys) = list_key_names(constraint, &left, &right, names)? {
                    let mut conditions = Vec::new();
                    for key in keys {
                        let (condition, leading_key) =
                            self.merge_key(key, &mut left, &operator, &mut right)?;
                        conditions.push(condition);
                        leading_keys.extend(leading_key);
                    }
                    let condition = combine_exprs(conditions, &BinaryOperator::And);
                    *constraint =
                        JoinConstraint::On(condition.unwrap_or(Expr::value(Value::Boolean(true))));
                }
            }
            left = [leading_keys, keep_output_sides(left, &operator, right)].concat();
        }
        Ok(left)
    }

    /// Replaces both columns called `name` with one. Returns the join condition, and the key if it
    /// comes before the other columns.
    fn merge_key(
        &self,
        name: String,
        left: &mut Vec<Output>,
        operator: &JoinOperator,
        right: &mut Vec<Output>,
    ) -> Result<(Expr, Option<Output>)> {
        use JoinOperator::{FullOuter, Right, RightAnti, RightOuter, RightSemi};
        let (left_value, left_index) = remove_column(left, &name, "left")?;
        let (right_value, right_index) = remove_column(right, &name, "right")?;
        let condition = create_binary(left_value.clone(), &BinaryOperator::Eq, right_value.clone());
        let (value, side, index) = match operator {
            FullOuter(_) => (
                create_call("coalesce", [left_value, right_value]),
                left,
                left_index,
            ),
            Right(_) | RightOuter(_) => (right_value, left, left_index),
            RightSemi(_) | RightAnti(_) => (right_value, right, right_index),
            _ => (left_value, left, left_index),
        };
        let key = Output::Column {
            name,
            value,
            is_key: true,
        };
        if self.lists_keys_first {
            return Ok((condition, Some(key)));
        }
        side.insert(index, key);
        Ok((condition, None))
    }

    fn resolve_factor(
        &mut self,
        factor: &mut TableFactor,
        names: &Namespace,
    ) -> Result<Vec<Output>> {
        match factor {
            TableFactor::NestedJoin {
                table_with_joins,
                alias: None,
            } => return self.resolve_joins(table_with_joins, names),
            TableFactor::NestedJoin {
                table_with_joins,
                alias,
            } => {
                let mut body = create_select(create_wildcard(), (**table_with_joins).clone());
                if let SetExpr::Select(select) = &mut body {
                    self.rewrite_select(select, names)?;
                }
                *factor = create_derived_table(body, alias.take()).relation;
            }
            TableFactor::Derived {
                alias: alias @ None,
                ..
            }
            | TableFactor::Function {
                alias: alias @ None,
                ..
            }
            | TableFactor::UNNEST {
                alias: alias @ None,
                ..
            }
            | TableFactor::Table {
                alias: alias @ None,
                args: Some(_),
                ..
            } => {
                self.alias_count += 1;
                *alias = Some(create_alias(
                    &format!("__relation_{}", self.alias_count),
                    &[],
                ));
            }
            _ => {}
        }
        let relations = names.list_factor_relations(factor).into_iter();
        Ok(relations.flat_map(list_outputs).collect())
    }
}

fn get_constraint(operator: &mut JoinOperator) -> Option<&mut JoinConstraint> {
    use JoinOperator::*;
    match operator {
        Join(constraint)
        | Inner(constraint)
        | Left(constraint)
        | LeftOuter(constraint)
        | Right(constraint)
        | RightOuter(constraint)
        | FullOuter(constraint)
        | LeftSemi(constraint)
        | RightSemi(constraint)
        | LeftAnti(constraint)
        | RightAnti(constraint) => Some(constraint),
        _ => None,
    }
}

fn has_merged_keys(from: &mut TableWithJoins) -> bool {
    let is_nested = |factor: &mut TableFactor| match factor {
        TableFactor::NestedJoin {
            table_with_joins, ..
        } => has_merged_keys(table_with_joins),
        _ => false,
    };
    is_nested(&mut from.relation)
        || from.joins.iter_mut().any(|join| {
            let constraint = get_constraint(&mut join.join_operator);
            matches!(
                constraint,
                Some(JoinConstraint::Using(_) | JoinConstraint::Natural)
            ) || is_nested(&mut join.relation)
        })
}

fn replace_in_lateral(factor: &mut TableFactor, left: &[Output], names: &Namespace) {
    if let TableFactor::Derived { lateral: true, .. }
    | TableFactor::Function { .. }
    | TableFactor::UNNEST { .. } = factor
    {
        replace_key_references(factor, &find_keys(left), names);
    }
}
