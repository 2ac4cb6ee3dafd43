//! Formats values as `java.util.Formatter` does in the US locale.

mod number;

use std::borrow::Cow;
use std::fmt::Write;
use std::sync::LazyLock;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, DecimalType, Float32Type, Float64Type, Int64Type,
    TimeUnit, TimestampMicrosecondType,
};
use chrono::{NaiveDate, NaiveDateTime, Timelike};
use datafusion_common::{Result, exec_datafusion_err, exec_err, plan_err};
use datafusion_hive_model::JavaFloat;
use regex::Regex;

use super::text::{count_characters, find_character_offset};
use crate::call::{Call, Index, RowNumber, Variadic};
use crate::pattern_cache::PatternCache;

/// The largest width or precision.
const MAX_WIDTH: usize = 1 << 20;

pub(crate) static TEMPLATES: PatternCache<Template> = PatternCache::new(Template::parse);

/// An argument, as the Java object that it would be.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Value<'a> {
    Null,
    Boolean(bool),
    Integer(i64),
    Real(f32),
    Double(f64),
    /// The unscaled value and the scale.
    Decimal(i128, i8),
    Text(&'a str),
    Date(NaiveDate),
    Timestamp(NaiveDateTime),
}

/// Returns the type in which [`Value::read`] takes an argument of `data_type`.
pub(crate) fn coerce_argument(data_type: &DataType) -> Result<DataType> {
    use DataType::{Boolean, Date32, Decimal128, Float32, Float64, Null, Timestamp};
    Ok(match data_type {
        Null | Boolean | Float32 | Float64 | Decimal128(..) | Date32 => data_type.clone(),
        Timestamp(_, None) => Timestamp(TimeUnit::Microsecond, None),
        _ if data_type.is_integer() => DataType::Int64,
        _ if data_type.is_string() => DataType::Utf8View,
        _ => {
            return plan_err!(
                "a value of type {data_type} cannot be formatted; cast it to varchar"
            );
        }
    })
}

impl<'a> Value<'a> {
    pub(crate) fn read(array: &'a ArrayRef, index: usize) -> Self {
        match array.data_type() {
            _ if array.is_null(index) => Self::Null,
            DataType::Boolean => Self::Boolean(array.as_boolean().value(index)),
            DataType::Int64 => Self::Integer(array.as_primitive::<Int64Type>().value(index)),
            DataType::Float32 => Self::Real(array.as_primitive::<Float32Type>().value(index)),
            DataType::Float64 => Self::Double(array.as_primitive::<Float64Type>().value(index)),
            DataType::Decimal128(_, scale) => {
                Self::Decimal(array.as_primitive::<Decimal128Type>().value(index), *scale)
            }
            DataType::Utf8View => Self::Text(array.as_string_view().value(index)),
            DataType::Date32 => array
                .as_primitive::<Date32Type>()
                .value_as_date(index)
                .map_or(Self::Null, Self::Date),
            DataType::Timestamp(..) => array
                .as_primitive::<TimestampMicrosecondType>()
                .value_as_datetime(index)
                .map_or(Self::Null, Self::Timestamp),
            _ => Self::Null,
        }
    }

    /// Java's `toString`.
    fn to_text(self) -> Cow<'a, str> {
        Cow::Owned(match self {
            Self::Null => return "null".into(),
            Self::Text(text) => return text.into(),
            Self::Boolean(value) => value.to_string(),
            Self::Integer(number) => number.to_string(),
            Self::Real(number) => JavaFloat(number).to_string(),
            Self::Double(number) => JavaFloat(number).to_string(),
            Self::Decimal(number, scale) => Decimal128Type::format_decimal(number, 38, scale),
            Self::Date(date) => date.to_string(),
            Self::Timestamp(time) if time.second() == 0 && time.nanosecond() == 0 => {
                time.format("%FT%R").to_string()
            }
            Self::Timestamp(time) => time.format("%FT%T%.f").to_string(),
        })
    }
}

/// One `%[index$][flags][width][.precision]conversion`.
struct Specifier {
    source: String,
    argument_index: usize,
    flags: String,
    width: usize,
    precision: Option<usize>,
    /// In lower case.
    conversion: char,
    is_upper_case: bool,
    /// The character after the conversion `t`.
    time_field: Option<char>,
}

/// A parsed format string.
pub(crate) struct Template {
    /// Each with the text before it.
    specifiers: Vec<(String, Specifier)>,
    suffix: String,
}

impl Template {
    fn parse(mut rest: &str) -> Result<Self> {
        static SYNTAX: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
            Regex::new(
                r"^%(?:([0-9]+)\$)?([-#+ 0,(<]*)([0-9]*)(?:\.([0-9]+))?([tT][a-zA-Z]|[a-zA-Z%])",
            )
        });
        let (mut specifiers, mut next_index, mut last_index) = (Vec::new(), 0, None);
        while let Some(start) = rest.find('%') {
            let (prefix, text) = rest.split_at(start);
            let groups = SYNTAX
                .as_ref()
                .ok()
                .and_then(|syntax| syntax.captures(text));
            let specifier = groups
                .and_then(|groups| Specifier::parse(&groups, &mut next_index, &mut last_index));
            let specifier = specifier.ok_or_else(|| {
                exec_datafusion_err!("invalid or unsupported format specifier at '{text:.20}'")
            })?;
            rest = &text[specifier.source.len()..];
            specifiers.push((prefix.into(), specifier));
        }
        Ok(Self {
            specifiers,
            suffix: rest.into(),
        })
    }

    /// Appends the text to `output`. `get_argument` returns `None` for an index past the last argument.
    pub(crate) fn write<'a>(
        &self,
        get_argument: impl Fn(usize) -> Option<Value<'a>>,
        output: &mut String,
    ) -> Result<()> {
        for (prefix, specifier) in &self.specifiers {
            output.push_str(prefix);
            let value = match specifier.conversion {
                '%' => Some(Value::Text("%")),
                'n' => Some(Value::Text("\n")),
                _ => get_argument(specifier.argument_index),
            };
            let Some(value) = value else {
                return exec_err!("there is no argument for '{}'", specifier.source);
            };
            let Some(text) = specifier.format_value(value) else {
                return exec_err!(
                    "'{}' cannot format the value '{:.200}'",
                    specifier.source,
                    value.to_text()
                );
            };
            specifier.write_justified(&text, output);
            super::text::check_text_length(output.len())?;
        }
        output.push_str(&self.suffix);
        Ok(())
    }
}

impl Specifier {
    fn parse(
        groups: &regex::Captures,
        next_index: &mut usize,
        last_index: &mut Option<usize>,
    ) -> Option<Self> {
        let parse_number =
            |group: usize| match groups.get(group).map_or("", |digits| digits.as_str()) {
                "" => Some(None),
                digits => digits
                    .parse::<usize>()
                    .ok()
                    .filter(|number| *number <= MAX_WIDTH)
                    .map(Some),
            };
        let (flags, mut letters) = (&groups[2], groups[5].chars());
        let letter = letters.next()?;
        let (allowed_flags, takes_precision) = match letter {
            's' | 'S' | 'b' | 'B' => ("-<", true),
            'c' | 'C' | 't' | 'T' | '%' => ("-<", false),
            'n' => ("", false),
            'd' => ("-<+ 0,(", false),
            'x' | 'X' | 'o' => ("-<#0", false),
            'e' | 'E' => ("-<#+ 0(", true),
            'f' => ("-<#+ 0,(", true),
            'g' | 'G' => ("-<+ 0,(", true),
            _ => return None,
        };
        let (width, precision) = (parse_number(3)?, parse_number(4)?);
        let has_both = |first: char, second: char| flags.contains(first) && flags.contains(second);
        let is_valid = flags
            .chars()
            .all(|flag| allowed_flags.contains(flag) && flags.matches(flag).count() == 1)
            && (takes_precision || precision.is_none())
            && (width.is_some() || !flags.contains(['-', '0']))
            && !has_both('-', '0')
            && !has_both('+', ' ');
        if !matches!(letter, '%' | 'n') {
            *last_index = Some(match parse_number(1)? {
                _ if flags.contains('<') => (*last_index)?,
                Some(position) => position.checked_sub(1)?,
                None => std::mem::replace(next_index, *next_index + 1),
            });
        }
        is_valid.then(|| Self {
            source: groups[0].into(),
            argument_index: last_index.unwrap_or(0),
            flags: flags.into(),
            width: width.unwrap_or(0),
            precision,
            conversion: letter.to_ascii_lowercase(),
            is_upper_case: letter.is_ascii_uppercase(),
            time_field: letters.next(),
        })
    }

    /// Returns `None` if the conversion does not apply to `value`.
    fn format_value<'a>(&self, value: Value<'a>) -> Option<Cow<'a, str>> {
        let text = match (self.conversion, value) {
            ('b', Value::Null | Value::Boolean(false)) => "false".into(),
            ('b', _) => "true".into(),
            ('s' | '%' | 'n', _) | (_, Value::Null) => value.to_text(),
            ('t', Value::Timestamp(time)) => {
                return self.format_time(|pattern| time.format(pattern));
            }
            ('t', Value::Date(date)) => return self.format_time(|pattern| date.format(pattern)),
            _ => return self.format_number(value).map(Cow::Owned),
        };
        Some(match self.precision {
            Some(length) => text[..find_character_offset(&text, length)]
                .to_owned()
                .into(),
            None => text,
        })
    }

    fn format_time<D: std::fmt::Display>(
        &self,
        format: impl Fn(&'static str) -> D,
    ) -> Option<Cow<'static, str>> {
        const PATTERNS: &str = "H=%H|I=%I|k=%-H|l=%-I|M=%M|S=%S|L=%3f|N=%9f|p=%P|B=%B|b=%b|h=%b|A=%A|a=%a|C=%C|Y=%Y|y=%y|\
            j=%j|m=%m|d=%d|e=%-d|R=%R|T=%T|r=%r|D=%D|F=%F";
        let field = self.time_field?;
        let pattern = PATTERNS
            .split('|')
            .find_map(|entry| entry.strip_prefix(field)?.strip_prefix('='))?;
        let mut text = String::new();
        write!(text, "{}", format(pattern)).ok()?;
        Some(text.into())
    }

    fn write_justified(&self, text: &str, output: &mut String) {
        let padding = std::iter::repeat_n(' ', self.width.saturating_sub(count_characters(text)));
        let pads_end = self.flags.contains('-');
        output.extend(padding.clone().filter(|_| !pads_end));
        match self.is_upper_case {
            true => output.extend(text.chars().flat_map(char::to_uppercase)),
            false => output.push_str(text),
        }
        output.extend(padding.filter(|_| pads_end));
    }
}

/// Formats the other arguments of `call` by the template in its first.
pub(crate) fn format_values(call: &Call) -> Result<ArrayRef> {
    let (mut templates, values) = (TEMPLATES.acquire_patterns(), &call.arguments[1..]);
    let indexes = Variadic::<Index>::new(values)?;
    call.write_text(|(template, RowNumber(row)), output| {
        let get_argument = |position| {
            let index = indexes.read(row).nth(position)?;
            Some(index.map_or(Value::Null, |Index(index)| {
                Value::read(&values[position], index)
            }))
        };
        templates.compile(template)?.write(get_argument, output)
    })
}
