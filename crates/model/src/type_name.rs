//! Parses a [`HiveType`] from the metastore's type syntax, or converts it from an Arrow type.

use std::str::FromStr;

use arrow_schema::{DataType, TimeUnit};

use crate::{Error, HiveType, Result, TimestampPrecision};

/// Readers and writers recurse once for each level, so the depth must be bounded.
const MAX_DEPTH: usize = 64;

impl FromStr for HiveType {
    type Err = Error;

    /// Struct field names come out in lower case, as Hive and Trino show them.
    fn from_str(text: &str) -> Result<Self> {
        let lower = text.to_lowercase();
        let mut parser = TypeParser { rest: &lower };
        let parsed = parser.parse_type(0).and_then(|parsed| {
            if parser.rest.trim().is_empty() {
                Ok(parsed)
            } else {
                Err(parser.create_syntax_error("the end"))
            }
        });
        parsed.map_err(|error| error.context(format_args!("cannot use type '{text:.200}'")))
    }
}

struct TypeParser<'a> {
    rest: &'a str,
}

impl<'a> TypeParser<'a> {
    fn parse_type(&mut self, depth: usize) -> Result<HiveType> {
        check_depth(depth)?;
        let inner = |parser: &mut Self| parser.parse_type(depth + 1);
        Ok(match self.parse_word() {
            "boolean" => HiveType::Boolean,
            "tinyint" => HiveType::TinyInt,
            "smallint" => HiveType::SmallInt,
            "int" | "integer" => HiveType::Int,
            "bigint" => HiveType::BigInt,
            "float" | "real" => HiveType::Float,
            "double" => {
                self.eat("precision");
                HiveType::Double
            }
            "decimal" | "dec" | "numeric" => match self.parse_type_parameters()?[..] {
                [] => create_decimal_type(10, 0)?,
                [precision] => create_decimal_type(precision.into(), 0)?,
                [precision, scale] => create_decimal_type(precision.into(), scale.into())?,
                _ => return Err(Error::invalid("decimal takes a precision and a scale")),
            },
            "string" => HiveType::String,
            "varchar" => match self.parse_type_parameters()?[..] {
                [] => HiveType::String,
                [length @ 1..=65535] => HiveType::Varchar(length),
                _ => return Err(Error::invalid("varchar takes a length from 1 to 65535")),
            },
            "char" => match self.parse_type_parameters()?[..] {
                [length @ 1..=255] => HiveType::Char(length),
                _ => return Err(Error::invalid("char takes a length from 1 to 255")),
            },
            "binary" => HiveType::Binary,
            "date" => HiveType::Date,
            "timestamp" if self.eat("with local time zone") => HiveType::TimestampTz,
            "timestamp" => HiveType::Timestamp(TimestampPrecision::Micros),
            "time" => HiveType::Time,
            "uuid" => HiveType::Uuid,
            "array" => match <[_; 1]>::try_from(self.parse_members(inner)?) {
                Ok([element]) => HiveType::Array(element.into()),
                Err(_) => return Err(Error::invalid("array takes one type")),
            },
            "map" => match <[_; 2]>::try_from(self.parse_members(inner)?) {
                Ok([key, value]) => HiveType::Map(key.into(), value.into()),
                Err(_) => return Err(Error::invalid("map takes two types")),
            },
            "struct" => HiveType::Struct(
                self.parse_members(|parser| Ok((parser.parse_field_name()?, inner(parser)?)))?,
            ),
            "uniontype" => HiveType::Union(self.parse_members(inner)?),
            "" => return Err(self.create_syntax_error("a type")),
            other => return Err(Error::unsupported(format!("{other:.40} is not supported"))),
        })
    }

    fn parse_members<T>(&mut self, member: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect("<")?;
        let mut members = vec![member(self)?];
        while self.eat(",") {
            members.push(member(self)?);
        }
        self.expect(">")?;
        Ok(members)
    }

    fn parse_type_parameters(&mut self) -> Result<Vec<u32>> {
        let mut numbers = Vec::new();
        while self.eat(if numbers.is_empty() { "(" } else { "," }) {
            let number = self.parse_word().parse();
            numbers.push(number.map_err(|_| self.create_syntax_error("a number"))?);
        }
        if !numbers.is_empty() {
            self.expect(")")?;
        }
        Ok(numbers)
    }

    /// Glue's crawlers store names with spaces, dashes, dots and colons, and do not quote them.
    fn parse_field_name(&mut self) -> Result<String> {
        let mut quoted = Vec::new();
        while self.eat("`") {
            let (part, rest) = self
                .rest
                .split_once('`')
                .ok_or_else(|| self.create_syntax_error("`"))?;
            quoted.push(part);
            self.rest = rest;
        }
        let name = if quoted.is_empty() {
            // The field's type follows the last colon before any bracket or comma.
            let text = self.rest;
            let field = self.consume_while(|c| !",<>".contains(c));
            let name = field.rsplit_once(':').map_or(field, |(name, _)| name);
            self.rest = &text.trim_start()[name.len()..];
            name.trim_end().to_owned()
        } else {
            quoted.join("`")
        };
        if name.is_empty() {
            return Err(self.create_syntax_error("a field name"));
        }
        self.expect(":")?;
        Ok(name)
    }

    fn parse_word(&mut self) -> &'a str {
        self.consume_while(|c| c.is_alphanumeric() || c == '_')
    }

    fn consume_while(&mut self, predicate: impl Fn(char) -> bool) -> &'a str {
        let text = self.rest.trim_start();
        self.rest = text.trim_start_matches(predicate);
        &text[..text.len() - self.rest.len()]
    }

    fn eat(&mut self, token: &str) -> bool {
        let rest = self.rest.trim_start().strip_prefix(token);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) {
            Ok(())
        } else {
            Err(self.create_syntax_error(&format!("'{token}'")))
        }
    }

    fn create_syntax_error(&self, expected: &str) -> Error {
        match self.rest.trim() {
            "" => Error::invalid(format!("expected {expected} at the end")),
            rest => Error::invalid(format!("expected {expected} before '{rest:.40}'")),
        }
    }
}

fn check_depth(depth: usize) -> Result<()> {
    if depth > MAX_DEPTH {
        return Err(Error::invalid(format!(
            "types may be nested at most {MAX_DEPTH} deep"
        )));
    }
    Ok(())
}

fn create_decimal_type(precision: i64, scale: i64) -> Result<HiveType> {
    if !(1..=38).contains(&precision) || !(0..=precision).contains(&scale) {
        return Err(Error::invalid(
            "decimal takes a precision from 1 to 38 and a scale from 0 to the precision",
        ));
    }
    Ok(HiveType::Decimal {
        precision: precision as u8,
        scale: scale as u8,
    })
}

impl HiveType {
    /// The narrowest type that holds every value of an Arrow type.
    ///
    /// # Errors
    /// If Hive has none, as for intervals and the type of a bare NULL.
    pub fn from_arrow(data_type: &DataType) -> Result<Self> {
        from_arrow(data_type, 0)
    }
}

fn from_arrow(data_type: &DataType, depth: usize) -> Result<HiveType> {
    check_depth(depth)?;
    let inner = |field: &arrow_schema::Field| from_arrow(field.data_type(), depth + 1);
    let create_unsupported_error = || {
        Error::unsupported(format!("type {data_type} is not supported in Hive tables"))
            .with_help("CAST the value to another type")
    };
    Ok(match data_type {
        DataType::Boolean => HiveType::Boolean,
        DataType::Int8 => HiveType::TinyInt,
        DataType::Int16 | DataType::UInt8 => HiveType::SmallInt,
        DataType::Int32 | DataType::UInt16 => HiveType::Int,
        DataType::Int64 | DataType::UInt32 => HiveType::BigInt,
        DataType::UInt64 => create_decimal_type(20, 0)?,
        DataType::Float16 | DataType::Float32 => HiveType::Float,
        DataType::Float64 => HiveType::Double,
        DataType::Decimal32(precision, scale)
        | DataType::Decimal64(precision, scale)
        | DataType::Decimal128(precision, scale)
        | DataType::Decimal256(precision, scale) => {
            let (precision, scale) = (i64::from(*precision), i64::from(*scale));
            create_decimal_type(precision - scale.min(0), scale.max(0))
                .map_err(|_| create_unsupported_error())?
        }
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => HiveType::String,
        DataType::Binary
        | DataType::LargeBinary
        | DataType::BinaryView
        | DataType::FixedSizeBinary(_) => HiveType::Binary,
        DataType::Date32 | DataType::Date64 => HiveType::Date,
        DataType::Timestamp(_, Some(_)) => HiveType::TimestampTz,
        DataType::Timestamp(TimeUnit::Nanosecond, None) => {
            HiveType::Timestamp(TimestampPrecision::Nanos)
        }
        DataType::Timestamp(_, None) => HiveType::Timestamp(TimestampPrecision::Micros),
        DataType::Time32(_) | DataType::Time64(_) => HiveType::Time,
        DataType::List(element)
        | DataType::LargeList(element)
        | DataType::ListView(element)
        | DataType::LargeListView(element)
        | DataType::FixedSizeList(element, _) => HiveType::Array(inner(element)?.into()),
        DataType::Map(entries, _) => match entries.data_type() {
            DataType::Struct(pair) if pair.len() == 2 => {
                HiveType::Map(inner(&pair[0])?.into(), inner(&pair[1])?.into())
            }
            _ => return Err(create_unsupported_error()),
        },
        DataType::Struct(fields) if !fields.is_empty() => HiveType::Struct(
            fields
                .iter()
                .map(|field| Ok((field.name().to_lowercase(), inner(field)?)))
                .collect::<Result<_>>()?,
        ),
        DataType::Dictionary(_, values) => from_arrow(values, depth + 1)?,
        DataType::RunEndEncoded(_, values) => inner(values)?,
        _ => return Err(create_unsupported_error()),
    })
}
