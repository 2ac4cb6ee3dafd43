//! Converts DataFusion's filters into a domain of values for each column.
//!
//! The result may admit more rows than the filters do, never fewer.

use std::ops::Bound::{Excluded, Included, Unbounded};

use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::{Between, BinaryExpr, Expr, Like, Operator};
use datafusion_hive_functions::StandardFunction::PadChar;
use datafusion_hive_model::{Domain, HiveType, TupleDomain, Value};

/// Returns the domains that the conjunction of `filters` implies for the columns of `schema`.
pub(crate) fn extract_constraint(filters: &[Expr], schema: &Schema) -> TupleDomain {
    filters
        .iter()
        .map(|filter| DomainExtractor { schema }.extract_expr(filter, true))
        .fold(TupleDomain::new(), intersect_constraints)
}

/// Whether `filter` is the literal `false` or NULL.
pub(crate) fn rejects_all_rows(filter: &Expr) -> bool {
    filter
        .as_literal()
        .is_some_and(|value| *value != ScalarValue::from(true))
}

struct DomainExtractor<'a> {
    schema: &'a Schema,
}

impl DomainExtractor<'_> {
    /// Returns a constraint that holds for every row in which `expr` evaluates to `expected`, and
    /// not to NULL.
    fn extract_expr(&self, expr: &Expr, expected: bool) -> TupleDomain {
        match expr {
            Expr::Not(inner) => self.extract_expr(inner, !expected),
            Expr::Literal(value, _) if *value != ScalarValue::from(expected) => {
                let names = self.schema.fields().iter().map(|field| field.name());
                names
                    .map(|name| (name.clone(), Domain::new([], false)))
                    .collect()
            }
            Expr::BinaryExpr(BinaryExpr {
                left,
                op: op @ (Operator::And | Operator::Or),
                right,
            }) => {
                let combine = if (*op == Operator::And) == expected {
                    intersect_constraints
                } else {
                    union_constraints
                };
                combine(
                    self.extract_expr(left, expected),
                    self.extract_expr(right, expected),
                )
            }
            Expr::Between(Between {
                expr,
                negated,
                low,
                high,
            }) => {
                let bounded = |op, bound: &Expr| {
                    Expr::BinaryExpr(BinaryExpr::new(expr.clone(), op, Box::new(bound.clone())))
                };
                self.extract_expr(
                    &bounded(Operator::GtEq, low).and(bounded(Operator::LtEq, high)),
                    expected != *negated,
                )
            }
            _ => self.extract_leaf(expr, expected).into_iter().collect(),
        }
    }

    fn extract_leaf(&self, expr: &Expr, expected: bool) -> Option<(String, Domain)> {
        if let Some(domain) = self.extract_padded_equality(expr, expected) {
            return Some(domain);
        }
        let (column, domain, expected) = match expr {
            Expr::IsNull(inner) | Expr::IsNotNull(inner) => {
                let nulls = Domain::new([], true);
                let expects_null = matches!(expr, Expr::IsNull(_)) == expected;
                return Some((
                    self.resolve_column(inner)?.0,
                    if expects_null {
                        nulls
                    } else {
                        nulls.complement()
                    },
                ));
            }
            Expr::Column(_) => (
                self.resolve_column(expr)?.0,
                Domain::from_values([Value::Boolean(true)]),
                expected,
            ),
            Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
                let (column, op, literal) = match self.resolve_column(left) {
                    Some(column) => (column, *op, right),
                    None => (self.resolve_column(right)?, op.swap()?, left),
                };
                (
                    column.0,
                    create_comparison_domain(op, get_literal_value(literal, &column.1)?)?,
                    expected,
                )
            }
            Expr::InList(InList {
                expr,
                list,
                negated,
            }) => {
                let (column, data_type) = self.resolve_column(expr)?;
                let values = list.iter().map(|item| get_literal_value(item, &data_type));
                (
                    column,
                    Domain::from_values(values.collect::<Option<Vec<_>>>()?),
                    expected != *negated,
                )
            }
            Expr::Like(like) if expected != like.negated => (
                self.resolve_column(&like.expr)?.0,
                create_pattern_domain(like)?,
                true,
            ),
            _ => return None,
        };
        // A comparison with NULL is neither true nor false.
        let domain = if expected {
            domain
        } else {
            domain.union(&Domain::new([], true)).complement()
        };
        Some((column, domain))
    }

    /// A value that equals a text once it is padded starts with that text, less its padding.
    fn extract_padded_equality(&self, expr: &Expr, expected: bool) -> Option<(String, Domain)> {
        let (padded, texts) = match expr {
            Expr::BinaryExpr(BinaryExpr { left, op, right }) if *op == Operator::Eq && expected => {
                (left, std::slice::from_ref(&**right))
            }
            Expr::InList(list) if expected != list.negated => (&list.expr, list.list.as_slice()),
            _ => return None,
        };
        let (column, _) = self.resolve_column(PadChar.get_arguments(padded)?.first()?)?;
        let domain = texts.iter().try_fold(Domain::new([], false), |all, text| {
            let prefix = text.as_literal()?.try_as_str()??.trim_end_matches(' ');
            Some(all.union(&create_prefix_domain(prefix)?))
        })?;
        Some((column, domain))
    }

    /// Returns the name of the column that `expr` references through lossless casts, and the
    /// comparison type.
    fn resolve_column(&self, expr: &Expr) -> Option<(String, DataType)> {
        match expr {
            Expr::Column(column) => {
                let data_type = self.schema.field_with_name(&column.name).ok()?.data_type();
                (!data_type.is_floating() && !data_type.is_nested())
                    .then(|| (column.name.clone(), data_type.clone()))
            }
            Expr::Cast(cast) => {
                let (name, from) = self.resolve_column(&cast.expr)?;
                let to = cast.field.data_type();
                let widens = from.is_signed_integer()
                    && to.is_signed_integer()
                    && from.primitive_width() <= to.primitive_width();
                (widens || is_text(&from) && is_text(to)).then(|| (name, to.clone()))
            }
            _ => None,
        }
    }
}

fn is_text(data_type: &DataType) -> bool {
    matches!(
        data_type,
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View
    )
}

/// The value of a literal that is not NULL and needs no conversion to `data_type`.
fn get_literal_value(expr: &Expr, data_type: &DataType) -> Option<Value> {
    let literal = expr.as_literal()?;
    let literal_type = literal.data_type();
    (literal_type == *data_type || is_text(&literal_type) && is_text(data_type))
        .then(|| to_model_value(literal).ok()?)?
}

/// Converts `scalar` to the model's `Value`, or to `None` for NULL.
fn to_model_value(scalar: &ScalarValue) -> datafusion::error::Result<Option<Value>> {
    Value::from_array(&scalar.to_array()?, 0).map_err(crate::error::to_datafusion_error)
}

/// The inverse of [`to_model_value`].
pub(crate) fn to_scalar_value(
    value: Option<&Value>,
    hive_type: &HiveType,
) -> datafusion::error::Result<ScalarValue> {
    ScalarValue::try_from_array(
        &Value::to_array(std::iter::once(value), hive_type)
            .map_err(crate::error::to_datafusion_error)?,
        0,
    )
}

fn create_comparison_domain(op: Operator, value: Value) -> Option<Domain> {
    let intervals = match op {
        Operator::Eq => vec![(Included(value.clone()), Included(value))],
        Operator::NotEq => vec![
            (Unbounded, Excluded(value.clone())),
            (Excluded(value), Unbounded),
        ],
        Operator::Lt => vec![(Unbounded, Excluded(value))],
        Operator::LtEq => vec![(Unbounded, Included(value))],
        Operator::Gt => vec![(Excluded(value), Unbounded)],
        Operator::GtEq => vec![(Included(value), Unbounded)],
        _ => return None,
    };
    Some(Domain::new(intervals, false))
}

/// Returns the domain of the strings that start with the pattern's prefix before its first
/// wildcard.
fn create_pattern_domain(like: &Like) -> Option<Domain> {
    let pattern = like.pattern.as_literal()?.try_as_str()??;
    if like.case_insensitive || like.escape_char.is_some() {
        return None;
    }
    create_prefix_domain(pattern.split(['%', '_', '\\']).next()?)
}

fn create_prefix_domain(prefix: &str) -> Option<Domain> {
    let mut end = prefix.to_owned();
    let last = end.pop()?;
    end.push(char::from_u32(last as u32 + 1)?);
    Some(Domain::new(
        [(
            Included(Value::String(prefix.into())),
            Excluded(Value::String(end)),
        )],
        false,
    ))
}

fn intersect_constraints(mut left: TupleDomain, right: TupleDomain) -> TupleDomain {
    for (column, domain) in right {
        left.entry(column)
            .and_modify(|known| *known = known.intersect(&domain))
            .or_insert(domain);
    }
    left
}

fn union_constraints(left: TupleDomain, right: TupleDomain) -> TupleDomain {
    left.into_iter()
        .filter_map(|(column, domain)| {
            let domain = domain.union(right.get(&column)?);
            Some((column, domain))
        })
        .collect()
}
