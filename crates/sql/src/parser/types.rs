//! Column definitions, and types as Hive (`array<int>`), Trino (`array(integer)`) and PostgreSQL
//! (`int4[]`) write them.

use datafusion_hive_model::{HiveType, Result, TimestampPrecision};

use super::{MAX_NESTING, Parser};
use datafusion_hive_model::ddl::{ColumnDefinition, Literal};

const SIMPLE_TYPES: &[(&[&str], HiveType)] = &[
    (&["BOOLEAN", "BOOL"], HiveType::Boolean),
    (&["TINYINT"], HiveType::TinyInt),
    (&["SMALLINT", "INT2"], HiveType::SmallInt),
    (&["INT", "INTEGER", "INT4"], HiveType::Int),
    (&["BIGINT", "INT8"], HiveType::BigInt),
    (&["FLOAT", "REAL", "FLOAT4"], HiveType::Float),
    (&["DOUBLE PRECISION", "DOUBLE", "FLOAT8"], HiveType::Double),
    (&["STRING", "TEXT", "BPCHAR"], HiveType::String),
    (&["BINARY", "VARBINARY", "BYTEA"], HiveType::Binary),
    (&["DATE"], HiveType::Date),
    (&["UUID"], HiveType::Uuid),
    (&["TIMESTAMPTZ", "TIMESTAMPLOCALTZ"], HiveType::TimestampTz),
];

impl Parser<'_> {
    /// `name type [DEFAULT constant] [NOT NULL] [COMMENT text] [WITH (...)]`.
    pub(super) fn parse_column(&mut self) -> Result<ColumnDefinition> {
        self.parse_column_named(Self::parse_name)
    }

    /// Like [`Self::parse_column`], with `parse_name` for the name.
    pub(super) fn parse_column_named(
        &mut self,
        parse_name: fn(&mut Self) -> Result<String>,
    ) -> Result<ColumnDefinition> {
        if self.at_any(&[
            "PRIMARY KEY",
            "FOREIGN KEY",
            "CONSTRAINT",
            "UNIQUE (",
            "CHECK (",
        ]) {
            return Err(self.create_expected_error("a column"));
        }
        let name = parse_name(self)?;
        let hive_type = self.parse_data_type()?;
        let mut is_required = !self.eat("NULL") && self.eat("NOT NULL");
        let default = self.parse_after("DEFAULT", Self::parse_literal)?;
        is_required = is_required || self.eat("NOT NULL");
        let mut comment = self.parse_after("COMMENT", Self::parse_string)?;
        let properties = self.parse_with_properties()?;
        if comment.is_none() {
            comment = self.parse_after("COMMENT", Self::parse_string)?;
        }
        Ok(ColumnDefinition {
            name,
            hive_type,
            comment,
            properties,
            is_required,
            default: default.filter(|value| *value != Literal::Null),
        })
    }

    /// A column, or the dotted path of a field inside one.
    pub(super) fn parse_column_name(&mut self) -> Result<String> {
        let path = self.parse_dotted_name(MAX_NESTING)?;
        Ok(path.join(".").to_lowercase())
    }

    pub(super) fn parse_data_type(&mut self) -> Result<HiveType> {
        self.parse_nested_type(0)
    }

    fn parse_nested_type(&mut self, depth: usize) -> Result<HiveType> {
        if depth > MAX_NESTING {
            return Err(self
                .create_invalid_error(&format!("a type is nested more than {MAX_NESTING} deep")));
        }
        let inner = |parser: &mut Self| parser.parse_nested_type(depth + 1);
        let parsed = if self.eat("ARRAY") {
            let [element] = self.parse_type_arguments(inner, "ARRAY takes one type")?;
            HiveType::Array(Box::new(element))
        } else if self.eat("MAP") {
            let [key, value] = self.parse_type_arguments(inner, "MAP takes two types")?;
            if !key.is_scalar() {
                return Err(
                    self.create_invalid_error(&format!("a map's key cannot be of type {key}"))
                );
            }
            HiveType::Map(Box::new(key), Box::new(value))
        } else if self.eat_any(&["STRUCT", "ROW"]) {
            HiveType::Struct(self.parse_struct_fields(depth)?)
        } else if self.eat("UNIONTYPE") {
            HiveType::Union(self.parse_members(inner)?)
        } else {
            self.parse_scalar_type()?
        };
        if self.eat("[ ]") {
            return Ok(HiveType::Array(Box::new(parsed)));
        }
        Ok(parsed)
    }

    fn parse_struct_fields(&mut self, depth: usize) -> Result<Vec<(String, HiveType)>> {
        let mut seen = std::collections::HashSet::new();
        self.parse_members(|parser| {
            let mut name = parser.parse_name()?;
            // The field's type follows its last colon.
            while let [colon, _, next, ..] = parser.get_remaining_tokens()
                && [colon, next].iter().all(|token| token.text == ":")
            {
                parser.eat(":");
                name = format!("{name}:{}", parser.parse_name()?);
            }
            if !seen.insert(name.clone()) {
                return Err(parser.create_invalid_error(&format!("field {name} is given twice")));
            }
            parser.eat(":");
            let field = (name, parser.parse_nested_type(depth + 1)?);
            // Hive also accepts and discards a comment here, because a stored type cannot contain
            // one.
            parser.parse_after("COMMENT", Self::parse_string)?;
            Ok(field)
        })
    }

    fn parse_members<T>(&mut self, member: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let brackets = if self.at("(") { ["(", ")"] } else { ["<", ">"] };
        self.parse_enclosed(brackets, member)
    }

    fn parse_type_arguments<const N: usize>(
        &mut self,
        member: impl FnMut(&mut Self) -> Result<HiveType>,
        problem: &str,
    ) -> Result<[HiveType; N]> {
        let members = self.parse_members(member)?;
        members
            .try_into()
            .map_err(|_| self.create_invalid_error(problem))
    }

    fn parse_scalar_type(&mut self) -> Result<HiveType> {
        if let Some((_, plain)) = SIMPLE_TYPES.iter().find(|(names, _)| self.eat_any(names)) {
            return Ok(plain.clone());
        }
        if self.eat_any(&["VARCHAR", "CHARACTER VARYING"]) {
            let length = self.parse_type_size("the length of varchar", 1, 65535)?;
            return Ok(length.map_or(HiveType::String, HiveType::Varchar));
        }
        if self.eat_any(&["CHAR", "CHARACTER"]) {
            let length = self.parse_type_size("the length of char", 1, 255)?;
            return Ok(HiveType::Char(length.unwrap_or(1)));
        }
        if self.eat_any(&["DECIMAL", "NUMERIC", "DEC"]) {
            return self.parse_decimal_type();
        }
        if self.eat("TIMESTAMP") {
            let digits = self.parse_type_size("the precision of timestamp", 0, 9)?;
            if self.eat_any(&["WITH TIME ZONE", "WITH LOCAL TIME ZONE"]) {
                return Ok(HiveType::TimestampTz);
            }
            self.eat("WITHOUT TIME ZONE");
            let precision =
                digits.map_or(TimestampPrecision::Micros, TimestampPrecision::from_digits);
            return Ok(HiveType::Timestamp(precision));
        }
        if self.eat("TIME") {
            self.parse_type_size("the precision of time", 0, 6)?;
            if self.at("WITH TIME ZONE") {
                return Err(self.create_unsupported_error("type time with time zone"));
            }
            self.eat("WITHOUT TIME ZONE");
            return Ok(HiveType::Time);
        }
        Err(match self.peek().filter(|_| self.at_name()) {
            Some(token) => self.create_unsupported_error(&format!("type {}", token.text)),
            None => self.create_expected_error("a type"),
        })
    }

    fn parse_decimal_type(&mut self) -> Result<HiveType> {
        let sizes = self
            .at("(")
            .then(|| self.parse_parenthesized(Self::parse_count))
            .transpose()?;
        let (precision, scale) = match sizes.as_deref() {
            None => (if self.hive { 10 } else { 38 }, 0),
            Some(&[precision @ 1..=38]) => (precision as u8, 0),
            Some(&[precision @ 1..=38, scale]) if scale <= precision => {
                (precision as u8, scale as u8)
            }
            Some(_) => {
                return Err(self.create_invalid_error(
                    "decimal takes a precision from 1 to 38 and a scale up to it",
                ));
            }
        };
        Ok(HiveType::Decimal { precision, scale })
    }

    /// `(n)`, if it comes next.
    fn parse_type_size(&mut self, what: &str, min: u32, max: u32) -> Result<Option<u32>> {
        self.parse_after("(", |parser| {
            let size = parser.parse_count()?;
            if !(min..=max).contains(&size) {
                return Err(parser.create_invalid_error(&format!(
                    "{what} must be from {min} to {max}, not {size}"
                )));
            }
            parser.expect(")")?;
            Ok(size)
        })
    }
}
