//! The location template of a projected table.

use crate::{Error, Field, Result, escape_path_name};

/// A location with a placeholder for each key, such as `s3://lake/logs/${region}/${day}`.
#[derive(Clone, Debug)]
pub(super) struct LocationTemplate {
    /// The text before the first placeholder.
    pub(super) prefix: String,
    /// Each placeholder's key index, and the text after it.
    pub(super) placeholders: Vec<(usize, String)>,
    /// Hive's own layout escapes values. A user's template does not, so a value may span
    /// directories.
    pub(super) escapes_values: bool,
    /// The placeholders that escape their values although [`Self::escapes_values`] is false.
    escaped_placeholders: Vec<usize>,
}

impl LocationTemplate {
    /// Hive's layout: `<location>/<key>=<value>/...`.
    pub(super) fn from_hive_layout(location: &str, keys: &[Field]) -> Self {
        let directory = |key: &Field| format!("/{}=", escape_path_name(&key.name));
        let mut directories = keys.iter().map(directory);
        Self {
            prefix: location.trim_end_matches('/').to_owned()
                + &directories.next().unwrap_or_default(),
            placeholders: directories.chain([String::new()]).enumerate().collect(),
            escapes_values: true,
            escaped_placeholders: Vec::new(),
        }
    }

    pub(super) fn parse(text: &str, keys: &[Field]) -> Result<Self> {
        let invalid = |reason: String| {
            Error::invalid(format!(
                "partition_projection_location_template ('storage.location.template') {reason}"
            ))
        };
        let mut segments = text.trim().trim_end_matches('/').split("${");
        let head = segments.next().unwrap_or_default().into();
        let placeholder = |segment: &str| {
            let (name, after) = segment
                .split_once('}')
                .ok_or_else(|| invalid("has an unclosed ${".into()))?;
            let key = keys.iter().position(|key| key.name == name.to_lowercase());
            let key = key.ok_or_else(|| {
                invalid(format!("has ${{{name}}}, which is not a partition column"))
            })?;
            Ok((key, after.to_owned()))
        };
        let slots: Vec<_> = segments.map(placeholder).collect::<Result<_>>()?;
        match (0..keys.len()).find(|key| slots.iter().all(|(placeholder, _)| placeholder != key)) {
            Some(key) => Err(invalid(format!("must contain ${{{}}}", keys[key].name))),
            None => Ok(Self {
                prefix: head,
                placeholders: slots,
                escapes_values: false,
                escaped_placeholders: Vec::new(),
            }),
        }
    }

    /// This template with the values of its `key=${key}` directories escaped, as current Trino
    /// writes them. `None` if there is no such directory.
    pub(super) fn to_escaped(&self, keys: &[Field]) -> Option<Self> {
        let prefixes =
            std::iter::once(&self.prefix).chain(self.placeholders.iter().map(|(_, after)| after));
        let escaped_slots: Vec<_> = (prefixes.zip(&self.placeholders).enumerate())
            .filter(|(_, (prefix, (key, _)))| {
                (prefix.to_lowercase()).ends_with(&format!("/{}=", keys[*key].name))
            })
            .map(|(placeholder, _)| placeholder)
            .collect();
        (!self.escapes_values && !escaped_slots.is_empty()).then(|| Self {
            escaped_placeholders: escaped_slots,
            ..self.clone()
        })
    }

    pub(super) fn is_escaped(&self, placeholder: usize) -> bool {
        self.escapes_values || self.escaped_placeholders.contains(&placeholder)
    }

    pub(super) fn get_root_location(&self) -> Option<&str> {
        let (root, _) = self.prefix.rsplit_once('/')?;
        (!root.is_empty() && !root.ends_with(":/")).then_some(root)
    }

    /// The directory for one text of each key.
    pub(super) fn render_location(&self, texts: &[String]) -> String {
        let mut location = self.prefix.clone();
        for (placeholder, (key, after)) in self.placeholders.iter().enumerate() {
            if self.is_escaped(placeholder) {
                location += &escape_path_name(&texts[*key]);
            } else {
                location += &texts[*key];
            }
            location += after;
        }
        location
    }

    /// Rejects a value from a query that would escape from its placeholder's path segment.
    pub(super) fn check_value(&self, key: &str, text: &str) -> Result<()> {
        let has_invalid_segment = text
            .split('/')
            .any(|directory| matches!(directory, "" | "." | ".."));
        if !self.escapes_values && (has_invalid_segment || text.contains(char::is_control)) {
            return Err(Error::invalid(format!(
                "{key} = '{}' cannot name a directory in the location template",
                text.escape_debug()
            )));
        }
        Ok(())
    }
}
