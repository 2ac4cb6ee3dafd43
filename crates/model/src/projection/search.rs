//! Matches a directory that a listing found against the template, to recover the text of each key.

use std::ops::ControlFlow;

use super::key::ProjectedKey;
use super::template::LocationTemplate;
use crate::{escape_path_name, unescape_path_name};

/// Tries every way to fill the placeholders, since `${a}${b}` does not say where `a` ends.
pub(super) struct TemplateMatcher<'a> {
    template: &'a LocationTemplate,
    keys: &'a [ProjectedKey],
    accepts: &'a dyn Fn(usize, &str) -> bool,
    texts: Vec<Option<String>>,
    /// The texts of each match so far.
    matches: Vec<Vec<String>>,
    mode: MatchMode,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum MatchMode {
    /// Every partition whose directory this is.
    All,
    /// One partition, in range or not, whose directory this is.
    Any,
    /// Whether some partition lies below this directory, reported as one match with no texts.
    Prefix,
}

impl<'a> TemplateMatcher<'a> {
    /// Matches `directory`, which is relative to the template's root, using texts that `accepts`
    /// takes for the key at a position.
    pub(super) fn find_matches(
        template: &'a LocationTemplate,
        keys: &'a [ProjectedKey],
        directory: &str,
        goal: MatchMode,
        accepts: &'a dyn Fn(usize, &str) -> bool,
    ) -> Vec<Vec<String>> {
        let mut search = Self {
            template,
            keys,
            accepts,
            texts: vec![None; keys.len()],
            matches: Vec::new(),
            mode: goal,
        };
        let head = template.prefix.rsplit('/').next().unwrap_or_default();
        let mut path = directory.trim_matches('/').to_owned();
        if goal == MatchMode::Prefix && !path.is_empty() {
            path.push('/');
        }
        let _ = search.match_literal(head, 0, &path);
        search.matches
    }

    fn match_literal(
        &mut self,
        literal: &str,
        next_placeholder: usize,
        path: &str,
    ) -> ControlFlow<()> {
        if self.mode == MatchMode::Prefix && literal.starts_with(path) {
            let ends_here =
                path.len() == literal.len() && next_placeholder == self.template.placeholders.len();
            return if ends_here {
                ControlFlow::Continue(())
            } else {
                self.record_match(Vec::new())
            };
        }
        match path.strip_prefix(literal) {
            Some(rest) if next_placeholder < self.template.placeholders.len() => {
                self.match_placeholder(next_placeholder, rest)
            }
            Some("") => self.record_match(self.texts.iter().flatten().cloned().collect()),
            _ => ControlFlow::Continue(()),
        }
    }

    fn match_placeholder(&mut self, placeholder: usize, path: &str) -> ControlFlow<()> {
        let (position, after) = &self.template.placeholders[placeholder];
        let (key, escapes) = (&self.keys[*position], self.template.is_escaped(placeholder));
        if self.mode == MatchMode::Prefix && !escapes && key.may_start_with(path) {
            return self.record_match(Vec::new());
        }
        let last = placeholder + 1 == self.template.placeholders.len();
        for end in (1..=path.len()).filter(|&end| path.is_char_boundary(end)) {
            let (name, rest) = path.split_at(end);
            let can_continue = match self.mode {
                MatchMode::Prefix if last => after.starts_with(rest) && !rest.is_empty(),
                MatchMode::Prefix => {
                    !rest.is_empty() && (rest.starts_with(after) || after.starts_with(rest))
                }
                _ if last => rest == after,
                _ => rest.starts_with(after),
            };
            if !can_continue || (name.contains('/') && (escapes || !key.spans_directories(name))) {
                continue;
            }
            let text = if escapes {
                unescape_path_name(name)
            } else {
                name.into()
            };
            // Queries read one encoding of a name, so `%2f` is out of range where `%2F` is in
            // range.
            let is_canonical =
                !escapes || self.mode == MatchMode::Any || escape_path_name(&text) == name;
            let earlier = self.texts[*position].clone();
            if is_canonical
                && earlier.as_ref().is_none_or(|same| *same == text)
                && (self.accepts)(*position, &text)
            {
                self.texts[*position] = Some(text);
                self.match_literal(after, placeholder + 1, rest)?;
                self.texts[*position] = earlier;
            }
        }
        ControlFlow::Continue(())
    }

    fn record_match(&mut self, texts: Vec<String>) -> ControlFlow<()> {
        self.matches.push(texts);
        if self.mode == MatchMode::All {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    }
}
