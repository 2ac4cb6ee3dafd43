//! Names, strings, constants and the lists of them that several statements share.

use datafusion_hive_model::{DEFAULT_PARTITION, Parameters, Result};

use super::Parser;
use crate::grammar::hive::strip_type_suffix;
use crate::lexer::TokenKind;
use crate::quoting::unquote;
use datafusion_hive_model::ddl::{
    Literal, PartitionSpec, Pattern, Property, SchemaName, TableName,
};

impl Parser<'_> {
    pub(super) fn at_name(&self) -> bool {
        let kind = self.peek().map(|token| &token.kind);
        matches!(
            kind,
            Some(TokenKind::Word | TokenKind::Backticked | TokenKind::DoubleQuoted)
        )
    }

    pub(super) fn at_string(&self) -> bool {
        let kind = self.peek().map(|token| &token.kind);
        matches!(
            kind,
            Some(TokenKind::SingleQuoted | TokenKind::DoubleQuoted | TokenKind::Decoded(_))
        )
    }

    /// A name, in lower case unless it is quoted.
    pub(super) fn parse_exact_name(&mut self) -> Result<String> {
        let name = match self.peek().filter(|_| self.at_name()) {
            Some(token) if token.kind == TokenKind::Word => token.text.to_lowercase(),
            Some(token) if token.text.len() > 2 => unquote(token.text, false),
            _ => return Err(self.create_expected_error("a name")),
        };
        self.position += 1;
        Ok(name)
    }

    /// A name in lower case, which is how a metastore keeps even quoted ones.
    pub(super) fn parse_name(&mut self) -> Result<String> {
        Ok(self.parse_exact_name()?.to_lowercase())
    }

    /// Up to `max_parts` names with dots between them.
    pub(super) fn parse_dotted_name(&mut self, max_parts: usize) -> Result<Vec<String>> {
        let mut parts = vec![self.parse_exact_name()?];
        while parts.len() < max_parts && self.eat(".") {
            parts.push(self.parse_exact_name()?);
        }
        Ok(parts)
    }

    pub(super) fn parse_table_name(&mut self) -> Result<TableName> {
        let mut parts = self.parse_dotted_name(3)?;
        let last = &self.tokens[self.position - 1];
        // Hive 2 prints `db.table` inside one pair of backticks.
        if let ([only], TokenKind::Backticked) = (parts.as_slice(), &last.kind) {
            parts = only.splitn(2, '.').map(String::from).collect();
        }
        Ok(build_table_name(parts))
    }

    pub(super) fn parse_schema_name(&mut self) -> Result<SchemaName> {
        let mut parts = self.parse_dotted_name(2)?;
        Ok(SchemaName {
            schema: parts.pop().unwrap_or_default().to_lowercase(),
            catalog: parts.pop(),
        })
    }

    pub(super) fn parse_string(&mut self) -> Result<String> {
        let value = match self.peek().filter(|_| self.at_string()) {
            Some(token) => match &token.kind {
                TokenKind::Decoded(value) => value.clone(),
                _ => unquote(token.text, self.hive),
            },
            None => return Err(self.create_expected_error("a string in quotes")),
        };
        self.position += 1;
        Ok(value)
    }

    pub(super) fn parse_count(&mut self) -> Result<u32> {
        let count = self.peek().and_then(|token| token.text.parse().ok());
        let count = count.ok_or_else(|| self.create_expected_error("a non-negative integer"))?;
        self.position += 1;
        Ok(count)
    }

    pub(super) fn parse_literal(&mut self) -> Result<Literal> {
        if self.eat_any(&["NULL", "DEFAULT"]) {
            return Ok(Literal::Null);
        }
        if self.eat("TRUE") {
            return Ok(Literal::Boolean(true));
        }
        if self.eat("FALSE") {
            return Ok(Literal::Boolean(false));
        }
        if self.eat("ARRAY [ ]") {
            return Ok(Literal::Array(Vec::new()));
        }
        if self.eat("ARRAY") {
            return self
                .parse_enclosed(["[", "]"], Self::parse_literal)
                .map(Literal::Array);
        }
        if self.eat("MAP ( )") {
            return Ok(Literal::Map(Vec::new()));
        }
        if self.eat("MAP") {
            return match <[_; 2]>::try_from(self.parse_parenthesized(Self::parse_literal)?) {
                Ok([Literal::Array(keys), Literal::Array(values)])
                    if keys.len() == values.len() =>
                {
                    Ok(Literal::Map(keys.into_iter().zip(values).collect()))
                }
                _ => Err(self.create_invalid_error("MAP takes two arrays of the same length")),
            };
        }
        if self.eat_any(&["DATE", "TIMESTAMP", "DECIMAL", "VARCHAR"]) || self.at_string() {
            return self.parse_string().map(Literal::String);
        }
        let sign = if self.eat("-") { "-" } else { "" };
        let digits = self.peek().and_then(|token| {
            strip_type_suffix(token.text)
                .or((token.kind == TokenKind::Number).then_some(token.text))
        });
        let digits = digits.ok_or_else(|| self.create_expected_error("a constant"))?;
        self.position += 1;
        Ok(Literal::Number(format!("{sign}{digits}")))
    }

    /// `name = constant, ...`.
    pub(super) fn parse_properties(&mut self) -> Result<Vec<Property>> {
        let mut seen = std::collections::HashSet::new();
        self.parse_comma_separated(|parser| {
            let name = parser.parse_name()?;
            if !seen.insert(name.clone()) {
                return Err(parser.create_invalid_error(&format!("property {name} is given twice")));
            }
            parser.expect("=")?;
            Ok((name, parser.parse_literal()?))
        })
    }

    /// Trino's `WITH (name = constant, ...)`, if it comes next.
    pub(super) fn parse_with_properties(&mut self) -> Result<Vec<Property>> {
        if !self.eat("WITH (") {
            return Ok(Vec::new());
        }
        let properties = self.parse_properties()?;
        self.expect(")")?;
        Ok(properties)
    }

    /// Hive's `('key' = 'value', ...)`. The last of duplicate keys is used, as in Hive.
    pub(super) fn parse_parameters(&mut self) -> Result<Parameters> {
        if self.eat("( )") {
            return Ok(Parameters::new());
        }
        let pairs = self.parse_parenthesized(|parser| {
            let key = parser.parse_string()?;
            parser.expect("=")?;
            Ok((key, parser.parse_scalar()?))
        })?;
        Ok(pairs.into_iter().collect())
    }

    fn parse_scalar(&mut self) -> Result<String> {
        let start = self.position;
        let text = self.parse_literal()?.as_text().map(String::from);
        text.ok_or_else(|| {
            self.position = start;
            self.create_expected_error("a string, number or boolean")
        })
    }

    pub(super) fn parse_partition_value(&mut self) -> Result<String> {
        if self.eat_any(&["NULL", DEFAULT_PARTITION]) {
            return Ok(DEFAULT_PARTITION.into());
        }
        self.parse_scalar()
    }

    /// `PARTITION (key [= value], ...)`, if it comes next: the keys with a value, and the others.
    pub(super) fn parse_partition_clause(&mut self) -> Result<(PartitionSpec, Vec<String>)> {
        let (mut fixed, mut dynamic) = (PartitionSpec::new(), Vec::new());
        let mut seen = std::collections::HashSet::new();
        if self.eat("PARTITION") {
            self.parse_parenthesized(|parser| {
                let key = parser.parse_name()?;
                if !seen.insert(key.clone()) {
                    return Err(
                        parser.create_invalid_error(&format!("partition key {key} is given twice"))
                    );
                }
                match parser.parse_after("=", Self::parse_partition_value)? {
                    Some(value) => fixed.push((key, value)),
                    None => dynamic.push(key),
                }
                Ok(())
            })?;
        }
        Ok((fixed, dynamic))
    }

    /// `PARTITION (key = value, ...)`, or nothing if that does not come next.
    pub(super) fn parse_partition_spec(&mut self) -> Result<PartitionSpec> {
        let (fixed, dynamic) = self.parse_partition_clause()?;
        match dynamic.first() {
            Some(key) => {
                Err(self.create_invalid_error(&format!("partition key {key} needs a value")))
            }
            None => Ok(fixed),
        }
    }

    /// `[LIKE] pattern [ESCAPE character]`, if it comes next.
    pub(super) fn parse_like_pattern(&mut self) -> Result<Option<Pattern>> {
        if !self.eat("LIKE") && !self.at_string() {
            return Ok(None);
        }
        let text = self.parse_string()?;
        let escape = self.parse_after("ESCAPE", Self::parse_string)?;
        let escape = escape
            .map(|escape| escape.to_lowercase().parse())
            .transpose();
        let escape = escape.map_err(|_| self.create_invalid_error("ESCAPE takes one character"))?;
        Ok(Some(Pattern::new(&text, escape)))
    }
}

pub(super) fn build_table_name(mut parts: Vec<String>) -> TableName {
    TableName {
        table: parts.pop().unwrap_or_default().to_lowercase(),
        schema: parts.pop().map(|schema| schema.to_lowercase()),
        catalog: parts.pop(),
    }
}
