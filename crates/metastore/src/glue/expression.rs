//! Writes the `Expression` of GetPartitions: a weaker form of a filter that Glue can evaluate.
//!
//! It uses only comparisons, IN, AND and OR, on names and literals that need no escaping.

use std::ops::Bound;

use datafusion_hive_model::{
    DEFAULT_PARTITION, HiveType, Interval, Table, Value, format_partition_value,
};

use crate::remote::filter::{KeyFilter, PartitionFilter};

const MAX_LENGTH: usize = 2048;

/// Returns the expressions to try, from the most selective to no expression.
///
/// Glue fails on a number or date key that holds any text which does not parse, such as the
/// default partition, and on a key whose name is one of its reserved words.
pub(super) fn build_candidate_expressions(
    table: &Table,
    filter: &PartitionFilter<'_>,
) -> Vec<Option<String>> {
    let text_keys = filter.0.iter().filter(|key| key.hive_type.is_text());
    let mut candidates = vec![
        format_conjunction(table, filter.0.iter()),
        format_conjunction(table, text_keys),
        None,
    ];
    candidates.dedup();
    candidates
}

fn format_conjunction<'a>(
    table: &Table,
    keys: impl Iterator<Item = &'a KeyFilter<'a>>,
) -> Option<String> {
    let mut expression = String::new();
    for key in keys {
        let name = &table.partition_keys[key.position].name;
        let intervals = key.domain.intervals();
        let bounding_range = intervals
            .first()
            .zip(intervals.last())
            .map(|((low, _), (_, high))| (low.clone(), high.clone()));
        let separator = if expression.is_empty() { "" } else { " AND " };
        let exact = format_condition(name, key, intervals);
        let mut forms =
            exact
                .into_iter()
                .chain(format_condition(name, key, bounding_range.as_slice()));
        if let Some(form) =
            forms.find(|form| expression.len() + separator.len() + form.len() <= MAX_LENGTH)
        {
            expression.extend([separator, &form]);
        }
    }
    (!expression.is_empty()).then_some(expression)
}

fn format_condition(name: &str, key: &KeyFilter<'_>, intervals: &[Interval]) -> Option<String> {
    let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    // In keys of other types any text that does not parse is NULL.
    if !is_word || key.domain.is_nullable() && !key.hive_type.is_text() {
        return None;
    }
    let mut points = Vec::from_iter(
        key.domain
            .is_nullable()
            .then(|| format!("'{DEFAULT_PARTITION}'")),
    );
    let mut terms = Vec::new();
    for interval in intervals {
        match interval {
            (Bound::Included(low), Bound::Included(high)) if low == high => {
                points.push(format_literal(key, low)?)
            }
            (low, high) => {
                // A bound that cannot be formatted is left open.
                let side = |bound: &Bound<Value>, sign| match bound {
                    Bound::Included(value) => {
                        Some(format!("{name} {sign}= {}", format_literal(key, value)?))
                    }
                    Bound::Excluded(value) => {
                        Some(format!("{name} {sign} {}", format_literal(key, value)?))
                    }
                    Bound::Unbounded => None,
                };
                let sides = [side(low, '>'), side(high, '<')].into_iter().flatten();
                terms.push(format!(
                    "({})",
                    sides.reduce(|low, high| format!("{low} AND {high}"))?
                ));
            }
        }
    }
    match points.as_slice() {
        [] => {}
        // A partition index serves `=` but not IN.
        [point] => terms.push(format!("({name} = {point})")),
        _ => terms.push(format!("({name} IN ({}))", points.join(", "))),
    }
    if terms.len() > 1 {
        Some(format!("({})", terms.join(" OR ")))
    } else {
        terms.pop()
    }
}

fn format_literal(key: &KeyFilter<'_>, value: &Value) -> Option<String> {
    match value {
        Value::Integer(number) => Some(number.to_string()),
        Value::Date(_) => {
            let text = format_partition_value(Some(value), &HiveType::Date);
            (text.len() == "2024-01-31".len()).then(|| format!("'{text}'"))
        }
        _ => key
            .get_pushdown_literal(value)
            .map(|text| format!("'{text}'")),
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Bound::{Excluded, Included, Unbounded};

    use datafusion_hive_model::{Column, Domain, TupleDomain};

    use super::*;

    #[track_caller]
    fn check_expressions(keys: &[(&str, &str, Domain)], expected: &[&str]) {
        let (mut table, mut constraint) = (Table::default(), TupleDomain::new());
        for (name, type_name, domain) in keys {
            let (name, type_name) = (name.to_string(), type_name.to_string());
            constraint.insert(name.clone(), domain.clone());
            table.partition_keys.push(Column {
                name,
                type_name,
                comment: None,
            });
        }
        let expected: Vec<_> = expected
            .iter()
            .map(|text| Some(text.to_string()))
            .chain([None])
            .collect();
        assert_eq!(
            build_candidate_expressions(&table, &PartitionFilter::new(&table, &constraint)),
            expected
        );
    }

    fn create_string_domain(values: &[&str]) -> Domain {
        Domain::from_values(values.iter().map(|text| Value::String(text.to_string())))
    }

    #[test]
    fn typed_keys_are_tried_first_and_then_omitted() {
        let days = Domain::new(
            [(Included(Value::Date(0)), Excluded(Value::Date(31)))],
            false,
        );
        check_expressions(
            &[
                ("dt", "date", days),
                ("c", "string", create_string_domain(&["de", "fr"])),
            ],
            &[
                "(dt >= '1970-01-01' AND dt < '1970-02-01') AND (c IN ('de', 'fr'))",
                "(c IN ('de', 'fr'))",
            ],
        );
    }

    #[test]
    fn null_is_the_default_partition_of_a_text_key_only() {
        let or_null = |value| Domain::new([(Excluded(value), Unbounded)], true);
        check_expressions(
            &[("c", "string", or_null(Value::String("m".into())))],
            &["((c > 'm') OR (c = '__HIVE_DEFAULT_PARTITION__'))"],
        );
        check_expressions(&[("n", "int", or_null(Value::Integer(1)))], &[]);
    }

    #[test]
    fn names_and_values_that_need_escaping_are_not_sent() {
        check_expressions(
            &[("c", "string", create_string_domain(&["x' OR 'a'='a"]))],
            &[],
        );
        check_expressions(&[("a b", "string", create_string_domain(&["x"]))], &[]);
        check_expressions(&[("c", "varchar(2)", create_string_domain(&["de"]))], &[]);
    }

    #[test]
    fn a_long_list_becomes_its_bounding_range() {
        let many = Domain::from_values((0..1000).map(|n| Value::Integer(n * 2)));
        check_expressions(&[("n", "int", many)], &["(n >= 0 AND n <= 1998)"]);
    }
}
