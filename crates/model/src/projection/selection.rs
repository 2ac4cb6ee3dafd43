//! The projected partitions that one statement selects: computed, found by listing, or written to.

use std::sync::Arc;

use super::ProjectedPartition;
use super::key::ProjectedKey;
use super::search::{MatchMode, TemplateMatcher};
use super::sequence::{Index, Sequence};
use super::template::LocationTemplate;
use crate::{Error, Result, Value, escape_path_name, format_partition_value, unescape_path_name};

/// A projection at one moment and under one filter.
///
/// A caller checks [`count_partitions`](Self::count_partitions) and, if the count is small, calls
/// [`list_partitions`](Self::list_partitions). Otherwise it lists the directories under
/// [`Projection::get_root_location`](crate::Projection::get_root_location) with [`find_partitions`](Self::find_partitions)
/// and [`may_contain_partitions`](Self::may_contain_partitions), which returns the same partitions
/// except those that do not exist.
#[derive(Clone, Debug)]
pub struct PartitionSelection {
    pub(super) table: String,
    pub(super) keys: Vec<ProjectedKey>,
    pub(super) template: Arc<LocationTemplate>,
    pub(super) escaped_template: Option<Arc<LocationTemplate>>,
}

impl PartitionSelection {
    /// An upper bound on the number of partitions, which is nearly always exact.
    ///
    /// # Errors
    /// If the filter does not give the values of an injected key.
    pub fn count_partitions(&self) -> Result<u128> {
        self.keys.iter().try_fold(1_u128, |product, key| {
            if let Sequence::Injected(None) = key.sequence {
                let name = &key.field.name;
                let message = format!(
                    "{} has the injected partition column {name}, so the filter must give its values",
                    self.table
                );
                return Err(Error::invalid(message).with_help(format!("add WHERE {name} = ... or {name} IN (...)")));
            }
            Ok(product.saturating_mul(key.count_candidates()))
        })
    }

    /// The partitions, computed lazily, with the first key changing slowest.
    ///
    /// # Errors
    /// If the filter does not give the values of an injected key.
    pub fn list_partitions(
        &self,
    ) -> Result<impl Iterator<Item = ProjectedPartition> + Send + use<>> {
        let firsts: Option<Vec<_>> = match self.count_partitions()? {
            0 => None,
            _ => self.keys.iter().map(|key| key.find_next_match(0)).collect(),
        };
        let selection = self.clone();
        let mut current = firsts.clone();
        Ok(std::iter::from_fn(move || {
            let mut row = current.take()?;
            let texts = row.iter().map(|(_, text)| text.clone()).collect();
            if selection.advance_row(&mut row, firsts.as_ref()?) {
                current = Some(row);
            }
            Some(selection.build_partition(texts, true))
        }))
    }

    /// The selected partitions whose directory is `directory`, a path relative to the root. There
    /// are several only if the template is ambiguous. An injected key with no filter takes any
    /// value.
    pub fn find_partitions(&self, directory: &str) -> Vec<ProjectedPartition> {
        self.match_directory(directory, &|key, text| self.is_selected(key, text))
    }

    /// Whether a selected partition may lie somewhere below `directory`, a path relative to the
    /// root.
    pub fn may_contain_partitions(&self, directory: &str) -> bool {
        let accepts = |key: usize, text: &str| self.is_selected(key, text);
        (std::iter::once(&self.template).chain(&self.escaped_template)).any(|template| {
            !TemplateMatcher::find_matches(
                template,
                &self.keys,
                directory,
                MatchMode::Prefix,
                &accepts,
            )
            .is_empty()
        })
    }

    /// The partition that `directory`, a path relative to the root, stands for, whether or not it
    /// is in range. `None` if the directory does not match the template.
    pub fn identify_partition(&self, directory: &str) -> Option<ProjectedPartition> {
        let covered = |key: usize, text: &str| self.keys[key].is_in_range(text);
        let recognized = |key: usize, text: &str| self.keys[key].is_well_formed(text);
        if let Some(partition) = self.match_directory(directory, &covered).into_iter().next() {
            return Some(partition);
        }
        let texts =
            (self.escaped_template.iter().chain([&self.template])).find_map(|template| {
                TemplateMatcher::find_matches(
                    template,
                    &self.keys,
                    directory,
                    MatchMode::Any,
                    &recognized,
                )
                .pop()
            })?;
        let location = format!(
            "{}/{}",
            self.template.get_root_location()?,
            directory.trim_matches('/')
        );
        Some(ProjectedPartition {
            location,
            escaped_location: None,
            ..self.build_partition(texts, false)
        })
    }

    /// The partition that rows with these key `values` must be written to. Call this on a
    /// selection made with no constraint.
    ///
    /// # Errors
    /// If no projection range could read the rows back with these `values`.
    pub fn resolve_write_partition(&self, values: &[Option<Value>]) -> Result<ProjectedPartition> {
        self.try_resolve_write_partition(values)
            .map_err(|error| error.context(format_args!("cannot write to {}", self.table)))
    }

    fn try_resolve_write_partition(&self, values: &[Option<Value>]) -> Result<ProjectedPartition> {
        if values.len() != self.keys.len() {
            return Err(Error::invalid("every partition column needs a value"));
        }
        let texts = self
            .keys
            .iter()
            .zip(values)
            .map(|(key, value)| self.format_write_value(key, value.as_ref()));
        let texts: Vec<_> = texts.collect::<Result<_>>()?;
        let in_range = self
            .keys
            .iter()
            .zip(&texts)
            .all(|(key, text)| key.is_in_range(text));
        let partition = self.build_partition(texts.clone(), in_range);

        let read_with = |key: usize, text: &str| match self.keys[key].sequence {
            Sequence::Injected(_) => text == texts[key],
            _ => self.keys[key].is_in_range(text),
        };
        let directory = &partition.location[self.template.prefix.rfind('/').unwrap_or(0)..];
        let mut matches = self.match_template(directory, MatchMode::All, &read_with);
        let reads_unescaped = |key: usize, text: &str| match self.keys[key].sequence {
            Sequence::Injected(_) => text == texts[key] || text == unescape_path_name(&texts[key]),
            _ => self.keys[key].is_in_range(text),
        };
        matches.extend(self.match_escaped_template(directory, &reads_unescaped));
        match matches.iter().find(|other| **other != texts) {
            Some(other) => Err(Error::invalid(format!(
                "the location template gives ({}) the same directory as ({})",
                texts.join(", "),
                other.join(", ")
            ))),
            None => Ok(partition),
        }
    }

    fn format_write_value(&self, key: &ProjectedKey, value: Option<&Value>) -> Result<String> {
        let name = &key.field.name;
        // As in any Hive table, the empty string goes to the default partition.
        let value = value.filter(|value| !matches!(value, Value::String(text) if text.is_empty()));
        let one_value = |text: &String| {
            self.template.escapes_values || !text.contains('/') || key.spans_directories(text)
        };
        let text = key.format_value(value).filter(one_value).ok_or_else(|| {
            let shown = format_partition_value(value, &key.field.hive_type);
            let error = Error::invalid(format!(
                "{name} = '{shown}' would not read back from the directories that the projection names"
            ));
            match key.find_next_match(0) {
                Some((_, example)) => {
                    error.with_help(format!("the directory names contain values like '{example}'"))
                }
                None => error,
            }
        })?;
        self.template.check_value(name, &text)?;
        Ok(text)
    }

    /// Advances `row` to the next combination, with the last key changing fastest. Returns false at
    /// the end.
    fn advance_row(&self, row: &mut [(Index, String)], firsts: &[(Index, String)]) -> bool {
        for ((current, key), first) in row.iter_mut().zip(&self.keys).zip(firsts).rev() {
            if let Some(next) = key.find_next_match(current.0 + 1) {
                *current = next;
                return true;
            }
            current.clone_from(first);
        }
        false
    }

    fn is_selected(&self, key: usize, text: &str) -> bool {
        self.keys[key].is_in_range(text) && self.keys[key].matches_filter(text)
    }

    fn match_template(
        &self,
        directory: &str,
        goal: MatchMode,
        accepts: &dyn Fn(usize, &str) -> bool,
    ) -> Vec<Vec<String>> {
        TemplateMatcher::find_matches(&self.template, &self.keys, directory, goal, accepts)
    }

    /// The key texts whose [escaped location](ProjectedPartition::escaped_location) is `directory`.
    fn match_escaped_template(
        &self,
        directory: &str,
        accepts: &dyn Fn(usize, &str) -> bool,
    ) -> Vec<Vec<String>> {
        let template = self.escaped_template.iter();
        (template.filter(|_| directory.contains('%')))
            .flat_map(|template| {
                TemplateMatcher::find_matches(
                    template,
                    &self.keys,
                    directory,
                    MatchMode::All,
                    accepts,
                )
            })
            .filter(|texts| self.get_escaped_location(texts).is_some())
            .collect()
    }

    /// The partitions that have `directory` as either of their locations.
    fn match_directory(
        &self,
        directory: &str,
        accepts: &dyn Fn(usize, &str) -> bool,
    ) -> Vec<ProjectedPartition> {
        let escaped = self.match_escaped_template(directory, accepts);
        // An unfiltered injected key accepts both `a:b` and `a%3Ab`, which would double the rows.
        let accepts_any_text =
            |key: &ProjectedKey| matches!(key.sequence, Sequence::Injected(None));
        let literal = match !escaped.is_empty() && self.keys.iter().any(accepts_any_text) {
            true => Vec::new(),
            false => self.match_template(directory, MatchMode::All, accepts),
        };
        let to_partition = |texts, is_escaped| {
            let mut partition = self.build_partition(texts, true);
            if let Some(location) = partition.escaped_location.take().filter(|_| is_escaped) {
                partition.location = location;
            }
            partition
        };
        (literal.into_iter().map(|texts| to_partition(texts, false)))
            .chain(escaped.into_iter().map(|texts| to_partition(texts, true)))
            .collect()
    }

    /// `None` if escaping changes no value, or gives a value that the projection lists.
    fn get_escaped_location(&self, texts: &[String]) -> Option<String> {
        let location = self.escaped_template.as_ref()?.render_location(texts);
        let is_other_value = |(key, text): (&ProjectedKey, &String)| {
            let escaped = escape_path_name(text);
            escaped != *text
                && !matches!(key.sequence, Sequence::Injected(_))
                && key.is_in_range(&escaped)
        };
        (location != self.template.render_location(texts)
            && !self.keys.iter().zip(texts).any(is_other_value))
        .then_some(location)
    }

    fn build_partition(&self, mut texts: Vec<String>, in_range: bool) -> ProjectedPartition {
        let location = self.template.render_location(&texts);
        let escaped_location = self.get_escaped_location(&texts);
        let typed = |(key, text): (&ProjectedKey, &mut String)| {
            let (value, hive_type) = (key.parse_value(text), &key.field.hive_type);
            if matches!(key.sequence, Sequence::Dates(_)) && !hive_type.is_text() {
                *text = format_partition_value(value.as_ref(), hive_type);
            }
            value
        };
        let values = self.keys.iter().zip(&mut texts).map(typed).collect();
        ProjectedPartition {
            values,
            texts,
            location,
            escaped_location,
            in_range,
        }
    }
}
