//! Reads one key's `projection.<column>.*` parameters.

use std::sync::Arc;

use chrono::{NaiveDateTime, Utc};

use super::sequence::{DateSequence, IntegerSequence, Sequence, Step, ValueList};
use crate::date_pattern::DateTimeField;
use crate::{DatePattern, Error, Field, HiveType, Result, Table, Value};

const PROPERTIES: [&str; 7] = [
    "type",
    "values",
    "range",
    "interval.unit",
    "interval",
    "digits",
    "format",
];

/// Athena stores definitions that Trino would reject, such as an enum over an integer column.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Strictness {
    New,
    Stored,
}

#[derive(Clone, Debug)]
pub(super) struct KeyDefinition {
    pub(super) field: Field,
    rule: ProjectionRule,
}

#[derive(Clone, Debug)]
enum ProjectionRule {
    Fixed(Sequence),
    Date {
        pattern: DatePattern,
        range: [DateBound; 2],
        step: Step,
    },
}

#[derive(Clone, Copy, Debug)]
enum DateBound {
    Absolute(NaiveDateTime),
    Relative(Step),
}

/// The column in a parameter key such as `projection.dt.range`.
pub(super) fn parse_column_name(key: &str) -> Option<&str> {
    let rest = key.strip_prefix("projection.")?;
    PROPERTIES
        .iter()
        .find_map(|property| rest.strip_suffix(property)?.strip_suffix('.'))
}

impl KeyDefinition {
    pub(super) fn parse(table: &Table, field: Field, strictness: Strictness) -> Result<Self> {
        use HiveType::{BigInt, Date, Int, SmallInt, Timestamp, TimestampTz, TinyInt};
        let properties = KeyProperties {
            table,
            field: &field,
        };
        let kind = properties
            .require_property("type")?
            .trim()
            .to_ascii_lowercase();
        let hive_type = &field.hive_type;
        let is_compatible = match kind.as_str() {
            "enum" => false,
            "integer" => matches!(hive_type, TinyInt | SmallInt | Int | BigInt),
            "date" => matches!(hive_type, Date | Timestamp(_) | TimestampTz),
            "injected" => hive_type.is_scalar(),
            _ => {
                let reason = format!("must be enum, integer, date or injected, not '{kind}'");
                return Err(properties.create_property_error("type", &reason));
            }
        };
        if strictness == Strictness::New && !is_compatible && !hive_type.is_text() {
            let reason = format!("'{kind}' is not valid for a column of type {hive_type}");
            return Err(properties
                .create_property_error("type", &reason)
                .with_help("declare the column as varchar or string"));
        }
        let rule = match kind.as_str() {
            "enum" => {
                ProjectionRule::Fixed(Sequence::Enum(Arc::new(properties.parse_enum_values()?)))
            }
            "integer" => {
                ProjectionRule::Fixed(Sequence::Integers(properties.parse_integer_range()?))
            }
            "date" => properties.parse_date_rule(strictness)?,
            _ => ProjectionRule::Fixed(Sequence::Injected(None)),
        };
        Ok(Self { field, rule })
    }

    /// The key's values at time `now`.
    pub(super) fn build_sequence(&self, now: NaiveDateTime) -> Result<Sequence> {
        match &self.rule {
            ProjectionRule::Fixed(sequence) => Ok(sequence.clone()),
            ProjectionRule::Date {
                pattern,
                range,
                step,
            } => {
                let [first, last] =
                    range.map(|limit| pattern.parse(&pattern.format(limit.resolve_time(now)?)));
                let (first, last) = first.zip(last).ok_or_else(|| {
                    Error::invalid(format!(
                        "the range of column {} has a bound that the column's date format cannot represent",
                        self.field.name
                    ))
                })?;
                Ok(Sequence::Dates(DateSequence::new(
                    pattern.clone(),
                    first,
                    last,
                    *step,
                )))
            }
        }
    }
}

impl DateBound {
    fn parse(text: &str, pattern: &DatePattern) -> Option<Self> {
        let Some(shift) = text.strip_prefix("NOW") else {
            return pattern.parse(text).map(Self::Absolute);
        };
        let shift: String = shift.split_whitespace().collect();
        if shift.is_empty() {
            return Some(Self::Relative(Step::Millis(0)));
        }
        let (count, unit) = shift.split_at(shift.find(char::is_alphabetic)?);
        let count = count
            .parse()
            .ok()
            .filter(|_| count.starts_with(['+', '-']))?;
        Step::from_unit(count, unit).map(Self::Relative)
    }

    fn resolve_time(self, now: NaiveDateTime) -> Option<NaiveDateTime> {
        match self {
            Self::Absolute(time) => Some(time),
            Self::Relative(shift) => shift.add_to(now, 1),
        }
    }
}

struct KeyProperties<'a> {
    table: &'a Table,
    field: &'a Field,
}

impl<'a> KeyProperties<'a> {
    fn parse_enum_values(&self) -> Result<ValueList> {
        let values = self.require_property("values")?.split(',');
        let values: Vec<_> = values
            .filter(|value| !value.is_empty())
            .map(String::from)
            .collect();
        if values.is_empty() {
            return Err(self.create_property_error("values", "is empty"));
        }
        Ok(ValueList::new(values))
    }

    fn parse_integer_range(&self) -> Result<IntegerSequence> {
        let hive_type = &self.field.hive_type;
        let [low, high] = self.parse_range()?.map(|text| {
            let fits = Value::from_partition_text(text, hive_type).is_some();
            match text.parse() {
                Ok(number) if fits => Ok(number),
                Ok(_) => Err(self.create_property_error(
                    "range",
                    &format!("has {text}, which does not fit type {hive_type}"),
                )),
                Err(_) => Err(self.create_property_error(
                    "range",
                    &format!("has '{text}', which is not a 64-bit integer"),
                )),
            }
        });
        Ok(IntegerSequence {
            low: low?,
            high: high?,
            step: self.parse_positive_integer("interval", i64::MAX)?,
            digits: self.parse_positive_integer("digits", 255)? as usize,
        })
    }

    fn parse_date_rule(&self, strictness: Strictness) -> Result<ProjectionRule> {
        let format = self.require_property("format")?;
        let pattern: DatePattern = format
            .parse()
            .map_err(|error: Error| error.context(self.format_property_name("format")))?;
        let unit = match (
            self.get_property("interval.unit"),
            pattern.get_finest_field(),
        ) {
            (_, None) => {
                return Err(self.create_property_error("format", "contains no date or time field"));
            }
            (Some(unit), _) => unit.trim(),
            (None, Some(DateTimeField::Year | DateTimeField::Month)) => "MONTHS",
            (None, Some(DateTimeField::Day)) => "DAYS",
            (None, _) => {
                return Err(self.create_property_error(
                    "interval.unit",
                    "is required when the format contains a time of day",
                ));
            }
        };
        let step = Step::from_unit(
            self.parse_positive_integer("interval", i32::MAX.into())?,
            unit,
        )
        .ok_or_else(|| {
            let units = "YEARS, MONTHS, WEEKS, DAYS, HOURS, MINUTES, SECONDS or MILLIS";
            self.create_property_error("interval.unit", &format!("must be {units}, not '{unit}'"))
        })?;
        let [first, last] = self.parse_range()?.map(|text| {
            DateBound::parse(text, &pattern).ok_or_else(|| {
                let reason = format!("has '{text}', which is neither a date in the format {format} nor like NOW-3DAYS");
                self.create_property_error("range", &reason)
            })
        });
        let range = [first?, last?];
        if strictness == Strictness::New {
            let now = Utc::now().naive_utc();
            match range.map(|limit| limit.resolve_time(now)) {
                [Some(first), Some(last)] if first < last => {}
                [Some(_), Some(_)] => {
                    return Err(self.create_property_error("range", "must start before it ends"));
                }
                _ => {
                    return Err(
                        self.create_property_error("range", "exceeds the supported date range")
                    );
                }
            }
        }
        Ok(ProjectionRule::Date {
            pattern,
            range,
            step,
        })
    }

    fn parse_range(&self) -> Result<[&'a str; 2]> {
        let text = self.require_property("range")?;
        let bounds: Vec<_> = text.split(',').map(str::trim).collect();
        bounds.try_into().map_err(|_| {
            self.create_property_error("range", &format!("must be two bounds, not '{text}'"))
        })
    }

    /// Parses `property` as an integer from 1 to `max`. The default is 1.
    fn parse_positive_integer(&self, property: &str, max: i64) -> Result<i64> {
        let text = self.get_property(property).unwrap_or("1");
        let number = text.trim().parse().ok();
        number
            .filter(|number| (1..=max).contains(number))
            .ok_or_else(|| {
                self.create_property_error(
                    property,
                    &format!("must be an integer from 1 to {max}, not '{text}'"),
                )
            })
    }

    /// Column names are stored in lower case, but the keys that name them stay as they were typed.
    fn get_property(&self, property: &str) -> Option<&'a str> {
        let expected_key = format!("projection.{}.{property}", self.field.name);
        self.table.get_parameter(&expected_key).or_else(|| {
            let mut parameters = self.table.parameters.iter();
            Some(
                parameters
                    .find(|(key, _)| key.to_lowercase() == expected_key)?
                    .1,
            )
        })
    }

    fn require_property(&self, property: &str) -> Result<&'a str> {
        self.get_property(property)
            .ok_or_else(|| self.create_property_error(property, "is missing"))
    }

    fn create_property_error(&self, property: &str, reason: &str) -> Error {
        Error::invalid(format!("{} {reason}", self.format_property_name(property)))
    }

    fn format_property_name(&self, property: &str) -> String {
        let (column, trino) = (&self.field.name, property.replace('.', "_"));
        format!("column {column}: partition_projection_{trino} ('projection.{column}.{property}')")
    }
}
