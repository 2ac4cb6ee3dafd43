//! The patterns of `SHOW ... LIKE`, in SQL's syntax (`%`, `_`) and in Hive's (`*`, `.`, `|`).

/// A case-insensitive `SHOW ... LIKE` pattern, or a file name glob.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    alternatives: Vec<Vec<PatternToken>>,
    ignores_case: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum PatternToken {
    Literal(char),
    AnyCharacter,
    AnySequence,
}

impl Pattern {
    /// A pattern with `*` or `|` and no escape is Hive's, in which `_` is an ordinary character.
    pub fn new(text: &str, escape: Option<char>) -> Self {
        let text = text.to_lowercase();
        let hive = escape.is_none() && text.contains(['*', '|']);
        let tokens = |alternative: &str| {
            let mut characters = alternative.chars();
            let next = || {
                Some(match (characters.next()?, hive) {
                    (first, _) if first == escape.unwrap_or('\\') => {
                        PatternToken::Literal(characters.next().unwrap_or(first))
                    }
                    ('%', false) | ('*', true) => PatternToken::AnySequence,
                    ('_', false) | ('.', true) => PatternToken::AnyCharacter,
                    (other, _) => PatternToken::Literal(other),
                })
            };
            std::iter::from_fn(next).collect()
        };
        let alternatives = text.split(|character| hive && character == '|');
        Self {
            alternatives: alternatives.map(tokens).collect(),
            ignores_case: true,
        }
    }

    /// A pattern that matches only `name`, which is in lower case.
    pub fn from_exact_name(name: &str) -> Self {
        Self {
            alternatives: vec![name.chars().map(PatternToken::Literal).collect()],
            ignores_case: true,
        }
    }

    /// A file name in which `*` stands for any characters and `?` for one. Matching is
    /// case-sensitive.
    pub fn from_glob(text: &str) -> Self {
        let token = |character| match character {
            '*' => PatternToken::AnySequence,
            '?' => PatternToken::AnyCharacter,
            other => PatternToken::Literal(other),
        };
        Self {
            alternatives: vec![text.chars().map(token).collect()],
            ignores_case: false,
        }
    }

    /// Whether all of `name` matches the pattern.
    pub fn matches(&self, name: &str) -> bool {
        let folded = self.ignores_case.then(|| name.to_lowercase());
        let name: Vec<_> = folded.as_deref().unwrap_or(name).chars().collect();
        self.alternatives.iter().any(|tokens| {
            // `is_match[n]` is whether the tokens so far can match the first n characters.
            let mut is_match = vec![false; name.len() + 1];
            is_match[0] = true;
            for &token in tokens {
                if token == PatternToken::AnySequence {
                    let first = is_match
                        .iter()
                        .position(|&matched| matched)
                        .unwrap_or(is_match.len());
                    is_match[first..].fill(true);
                    continue;
                }
                for (index, &character) in name.iter().enumerate().rev() {
                    let accepts = token == PatternToken::AnyCharacter
                        || token == PatternToken::Literal(character);
                    is_match[index + 1] = is_match[index] && accepts;
                }
                is_match[0] = false;
            }
            is_match[name.len()]
        })
    }
}
