//! Parses the path language of SQL/JSON. Arithmetic, variables and most item methods are rejected.

use std::cmp::Ordering;

use datafusion_common::{Result, not_impl_err};

use super::sql_path::{Accessor, PathExpression, Predicate, SqlPath, Start, Subscript};
use crate::common::json_text::{JsonCursor, push_json_string};
use crate::common::time_zone::{strip_prefix_ignoring_case, take_digits};

/// Bounds the recursion of the parser and the evaluator.
const MAX_PARENTHESIS_COUNT: usize = 64;

impl SqlPath {
    pub(super) fn compile(path: &str) -> Result<Self> {
        let mut parser = PathParser { rest: path };
        let is_lax = parser.consume("lax");
        let is_valid = (is_lax || parser.consume("strict"))
            && path.matches('(').count() <= MAX_PARENTHESIS_COUNT;
        match is_valid.then(|| parser.parse_expression()).flatten() {
            Some(expression) if parser.rest.trim().is_empty() => Ok(Self { is_lax, expression }),
            _ => not_impl_err!(
                "the JSON path '{path}' is invalid or not supported at '{}'; a path starts with lax or strict",
                parser.rest
            ),
        }
    }
}

/// Each method returns `None` for a syntax error.
struct PathParser<'a> {
    rest: &'a str,
}

impl PathParser<'_> {
    fn consume(&mut self, expected: &str) -> bool {
        self.rest = self.rest.trim_start();
        strip_prefix_ignoring_case(self.rest, expected)
            .map(|after| self.rest = after)
            .is_some()
    }

    fn expect(&mut self, expected: &str) -> Option<()> {
        self.consume(expected).then_some(())
    }

    fn parse_expression(&mut self) -> Option<PathExpression> {
        let start = if self.consume("$") {
            Start::Root
        } else if self.consume("@") {
            Start::Current
        } else if self.rest.starts_with('"') {
            let mut text = String::new();
            push_json_string(&mut text, &self.parse_string()?);
            Start::Literal(text)
        } else {
            let literal = JsonCursor::new(self.rest)
                .read_value()
                .filter(|value| value.is_scalar())?;
            self.rest = &self.rest[literal.0.len()..];
            Start::Literal(literal.0.into())
        };
        let mut accessors = Vec::new();
        while !matches!(accessors.last(), Some(Accessor::Size)) {
            accessors.push(match () {
                () if self.consume("..") => Accessor::Descendant(self.parse_name()?),
                () if self.consume(".size()") => Accessor::Size,
                () if self.consume(".type()") => Accessor::Type,
                () if self.consume(".*") => Accessor::Member(None),
                () if self.consume(".") => Accessor::Member(Some(self.parse_name()?)),
                () if self.consume("[") => self.parse_subscripts()?,
                () if self.consume("?") => {
                    Accessor::Filter(self.parse_parenthesized(Self::parse_disjunction)?)
                }
                () => break,
            });
        }
        Some(PathExpression { start, accessors })
    }

    fn parse_parenthesized<T>(&mut self, parse: fn(&mut Self) -> Option<T>) -> Option<T> {
        self.expect("(")?;
        parse(self).filter(|_| self.consume(")"))
    }

    /// A quote inside a string is doubled.
    fn parse_string(&mut self) -> Option<String> {
        self.expect("\"")?;
        let mut value = String::new();
        loop {
            let (part, after) = self.rest.split_once('"')?;
            value.push_str(part);
            self.rest = after.strip_prefix('"').unwrap_or(after);
            if !after.starts_with('"') {
                return Some(value);
            }
            value.push('"');
        }
    }

    fn parse_name(&mut self) -> Option<String> {
        if self.rest.starts_with('"') {
            return self.parse_string();
        }
        let length = self
            .rest
            .find(|next: char| !next.is_alphanumeric() && next != '_');
        let name;
        (name, self.rest) = self.rest.split_at(length.unwrap_or(self.rest.len()));
        (!name.is_empty()).then(|| name.into())
    }

    fn parse_subscripts(&mut self) -> Option<Accessor> {
        let mut ranges = Vec::new();
        if self.consume("*") {
            return self.expect("]").map(|()| Accessor::Elements(ranges));
        }
        if self.rest.starts_with('"') {
            return self
                .parse_string()
                .filter(|_| self.consume("]"))
                .map(|name| Accessor::Member(Some(name)));
        }
        loop {
            let from = self.parse_subscript()?;
            ranges.push((
                from,
                if self.consume("to") {
                    self.parse_subscript()?
                } else {
                    from
                },
            ));
            if !self.consume(",") {
                return self.expect("]").map(|()| Accessor::Elements(ranges));
            }
        }
    }

    fn parse_subscript(&mut self) -> Option<Subscript> {
        let is_from_last = self.consume("last");
        let sign = if self.consume("-") { -1 } else { 1 };
        if is_from_last && sign == 1 {
            return Some(Subscript {
                is_from_last,
                offset: 0,
            });
        }
        self.rest = self.rest.trim_start();
        Some(Subscript {
            is_from_last,
            offset: sign * i64::from(take_digits(&mut self.rest, 9)?),
        })
    }

    fn parse_disjunction(&mut self) -> Option<Predicate> {
        let parse_conjunction = |parser: &mut Self| {
            parser
                .parse_separated("&&", Self::parse_predicate)
                .map(Predicate::All)
        };
        self.parse_separated("||", parse_conjunction)
            .map(Predicate::Any)
    }

    fn parse_separated(
        &mut self,
        separator: &str,
        parse: fn(&mut Self) -> Option<Predicate>,
    ) -> Option<Vec<Predicate>> {
        let mut operands = vec![parse(self)?];
        while self.consume(separator) {
            operands.push(parse(self)?);
        }
        Some(operands)
    }

    fn parse_predicate(&mut self) -> Option<Predicate> {
        type Comparison = (&'static str, fn(Ordering) -> bool);
        const COMPARISONS: [Comparison; 7] = [
            ("==", Ordering::is_eq),
            ("!=", Ordering::is_ne),
            ("<>", Ordering::is_ne),
            ("<=", Ordering::is_le),
            (">=", Ordering::is_ge),
            ("<", Ordering::is_lt),
            (">", Ordering::is_gt),
        ];
        let is_negated = self.consume("!");
        let predicate = if self.consume("exists") {
            Predicate::Exists(self.parse_parenthesized(Self::parse_expression)?)
        } else if is_negated || self.rest.starts_with('(') {
            let inner = self.parse_parenthesized(Self::parse_disjunction)?;
            if self.consume("is unknown") {
                Predicate::IsUnknown(Box::new(inner))
            } else {
                inner
            }
        } else {
            let left = self.parse_expression()?;
            if self.consume("starts with") {
                return Some(Predicate::StartsWith(left, self.parse_string()?));
            }
            let (_, accepts) = COMPARISONS
                .into_iter()
                .find(|(symbol, _)| self.consume(symbol))?;
            Predicate::Compare(left, accepts, self.parse_expression()?)
        };
        Some(if is_negated {
            Predicate::Not(Box::new(predicate))
        } else {
            predicate
        })
    }
}
