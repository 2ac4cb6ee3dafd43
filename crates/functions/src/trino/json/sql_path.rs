//! Evaluates the path language of SQL/JSON: `lax $.items[*]?(@.price > 1).name`.

use std::cmp::Ordering;

use crate::common::json_text::{Json, JsonKind};

/// A compiled path. In lax mode, arrays are unwrapped and a missing member is no error.
pub(super) struct SqlPath {
    pub(super) is_lax: bool,
    pub(super) expression: PathExpression,
}

pub(super) struct PathExpression {
    pub(super) start: Start,
    pub(super) accessors: Vec<Accessor>,
}

pub(super) enum Start {
    /// `$`.
    Root,
    /// `@`.
    Current,
    /// JSON text.
    Literal(String),
}

pub(super) enum Accessor {
    /// `.name`, or `.*` without a name.
    Member(Option<String>),
    /// `..name`.
    Descendant(String),
    /// Inclusive ranges, or `[*]` without any.
    Elements(Vec<(Subscript, Subscript)>),
    Filter(Predicate),
    /// `.size()`, which must come last.
    Size,
    /// `.type()`.
    Type,
}

/// An index, counted from the last element if `is_from_last`.
#[derive(Clone, Copy)]
pub(super) struct Subscript {
    pub(super) is_from_last: bool,
    pub(super) offset: i64,
}

pub(super) enum Predicate {
    Compare(PathExpression, fn(Ordering) -> bool, PathExpression),
    StartsWith(PathExpression, String),
    Exists(PathExpression),
    IsUnknown(Box<Predicate>),
    Not(Box<Predicate>),
    All(Vec<Predicate>),
    Any(Vec<Predicate>),
}

/// A result of a path: part of the input, or a computed size.
#[derive(Clone, Copy)]
pub(super) enum Item<'a> {
    Value(Json<'a>),
    Size(usize),
}

impl Item<'_> {
    pub(super) fn write_compact(self, text: &mut String) {
        match self {
            Self::Value(value) => value.write_compact(false, text),
            Self::Size(size) => text.push_str(&size.to_string()),
        }
    }

    fn to_number(self) -> Option<f64> {
        match self {
            Self::Value(value) => value.0.parse().ok(),
            Self::Size(size) => Some(size as f64),
        }
    }
}

impl SqlPath {
    /// Returns `None` for an evaluation error.
    pub(super) fn evaluate<'a>(&'a self, root: Json<'a>) -> Option<Vec<Item<'a>>> {
        Evaluator {
            is_lax: self.is_lax,
            root,
        }
        .evaluate(&self.expression, root)
    }
}

struct Evaluator<'a> {
    is_lax: bool,
    root: Json<'a>,
}

impl<'a> Evaluator<'a> {
    fn evaluate(&self, expression: &'a PathExpression, current: Json<'a>) -> Option<Vec<Item<'a>>> {
        let mut items = vec![Item::Value(match &expression.start {
            Start::Root => self.root,
            Start::Current => current,
            Start::Literal(text) => Json(text),
        })];
        for accessor in &expression.accessors {
            if matches!(accessor, Accessor::Member(_) | Accessor::Filter(_)) {
                items = self.unwrap_arrays(items);
            }
            for item in std::mem::take(&mut items) {
                let Item::Value(value) = item else {
                    return None;
                };
                self.apply_accessor(accessor, value, &mut items)?;
            }
        }
        Some(items)
    }

    fn unwrap_arrays(&self, items: Vec<Item<'a>>) -> Vec<Item<'a>> {
        let mut unwrapped = Vec::new();
        for item in items {
            match item {
                Item::Value(array) if self.is_lax && array.kind() == JsonKind::Array => {
                    unwrapped.extend(array.children().map(Item::Value))
                }
                other => unwrapped.push(other),
            }
        }
        unwrapped
    }

    fn apply_accessor(
        &self,
        accessor: &'a Accessor,
        value: Json<'a>,
        results: &mut Vec<Item<'a>>,
    ) -> Option<()> {
        let require = |condition: bool| (condition || self.is_lax).then_some(());
        let (is_array, is_object) = (
            value.kind() == JsonKind::Array,
            value.kind() == JsonKind::Object,
        );
        match accessor {
            Accessor::Member(_) if !is_object => require(false)?,
            Accessor::Member(None) => {
                results.extend(value.members().map(|(_, member)| Item::Value(member)))
            }
            Accessor::Member(Some(name)) => {
                let member = value.members().filter(|(key, _)| key == name).last();
                require(member.is_some())?;
                results.extend(member.map(|(_, member)| Item::Value(member)));
            }
            Accessor::Descendant(name) => {
                let own = value.members().filter(|(key, _)| is_object && key == name);
                results.extend(own.map(|(_, member)| Item::Value(member)));
                value
                    .children()
                    .try_for_each(|child| self.apply_accessor(accessor, child, results))?;
            }
            Accessor::Elements(ranges) => {
                require(is_array)?;
                let elements = if is_array {
                    Vec::from_iter(value.children().map(Item::Value))
                } else {
                    vec![Item::Value(value)]
                };
                if ranges.is_empty() {
                    results.extend(&elements);
                }
                let last = elements.len() as i64 - 1;
                for &(from, to) in ranges {
                    let [from, to] = [from, to]
                        .map(|index| index.offset + if index.is_from_last { last } else { 0 });
                    require(0 <= from && from <= to && to <= last)?;
                    results
                        .extend((from.max(0)..=to.min(last)).map(|index| elements[index as usize]));
                }
            }
            Accessor::Filter(predicate) => results
                .extend((self.test(predicate, value) == Some(true)).then_some(Item::Value(value))),
            Accessor::Size => {
                require(is_array)?;
                results.push(Item::Size(if is_array {
                    value.children().count()
                } else {
                    1
                }));
            }
            Accessor::Type => results.push(Item::Value(Json(match value.kind() {
                JsonKind::Null => "\"null\"",
                JsonKind::Boolean => "\"boolean\"",
                JsonKind::Number => "\"number\"",
                JsonKind::String => "\"string\"",
                JsonKind::Array => "\"array\"",
                JsonKind::Object => "\"object\"",
            }))),
        }
        Some(())
    }

    /// Returns `None` for unknown.
    fn test(&self, predicate: &'a Predicate, current: Json<'a>) -> Option<bool> {
        let evaluate = |expression| Some(self.unwrap_arrays(self.evaluate(expression, current)?));
        // In strict mode, an error makes the result unknown even if another item matches.
        let combine = |results: Vec<Option<bool>>| match (
            results.contains(&Some(true)),
            results.contains(&None),
        ) {
            (true, has_error) if self.is_lax || !has_error => Some(true),
            (_, has_error) => (!has_error).then_some(false),
        };
        let decide = |operands: &'a [Predicate], decisive: bool| {
            let results =
                Vec::from_iter(operands.iter().map(|operand| self.test(operand, current)));
            if results.contains(&Some(decisive)) {
                Some(decisive)
            } else {
                (!results.contains(&None)).then_some(!decisive)
            }
        };
        match predicate {
            Predicate::Compare(left, accepts, right) => {
                let pairs = itertools::iproduct!(evaluate(left)?, evaluate(right)?);
                combine(
                    pairs
                        .map(|(left, right)| compare_items(left, *accepts, right))
                        .collect(),
                )
            }
            Predicate::StartsWith(expression, prefix) => {
                let test = |item| match item {
                    Item::Value(value) if value.kind() == JsonKind::String => {
                        Some(value.to_text().starts_with(prefix.as_str()))
                    }
                    _ => None,
                };
                combine(evaluate(expression)?.into_iter().map(test).collect())
            }
            Predicate::Exists(expression) => Some(!self.evaluate(expression, current)?.is_empty()),
            Predicate::IsUnknown(operand) => Some(self.test(operand, current).is_none()),
            Predicate::Not(operand) => Some(!self.test(operand, current)?),
            Predicate::All(operands) => decide(operands, false),
            Predicate::Any(operands) => decide(operands, true),
        }
    }
}

fn compare_items(left: Item, accepts: fn(Ordering) -> bool, right: Item) -> Option<bool> {
    let (Item::Value(left_value), Item::Value(right_value)) = (left, right) else {
        return left
            .to_number()?
            .partial_cmp(&right.to_number()?)
            .map(accepts);
    };
    match (left_value.kind(), right_value.kind()) {
        (JsonKind::Null, JsonKind::Null) => Some(accepts(Ordering::Equal)),
        (JsonKind::Null, _) | (_, JsonKind::Null) => {
            Some(accepts(Ordering::Less) && accepts(Ordering::Greater))
        }
        (JsonKind::Number, JsonKind::Number) => {
            match (left_value.0.parse::<i128>(), right_value.0.parse::<i128>()) {
                (Ok(left), Ok(right)) => Some(accepts(left.cmp(&right))),
                _ => left
                    .to_number()?
                    .partial_cmp(&right.to_number()?)
                    .map(accepts),
            }
        }
        (JsonKind::String, JsonKind::String) | (JsonKind::Boolean, JsonKind::Boolean) => {
            Some(accepts(left_value.to_text().cmp(&right_value.to_text())))
        }
        _ => None,
    }
}
