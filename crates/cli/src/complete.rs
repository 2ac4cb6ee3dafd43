//! Completes the names of schemas, tables and columns. The catalog is queried only when Tab is pressed.

use std::collections::BTreeSet;

use datafusion::common::TableReference;
use datafusion::prelude::SessionContext;

use crate::console::needs_escape;

/// The keywords that precede a table name.
const TABLE_KEYWORDS: [&str; 6] = ["from", "join", "into", "table", "describe", "analyze"];

fn is_name_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '.')
}

/// Returns the start index of the word that ends at `position`, and its completions.
pub(crate) async fn complete_name(
    session: &SessionContext,
    line: &str,
    position: usize,
) -> (usize, Vec<String>) {
    let before = line[..position].trim_end_matches(is_name_character);
    let word = &line[before.len()..position];
    let (qualifier, typed) = word.rsplit_once('.').unwrap_or(("", word));
    let mut names = list_children(session, &qualifier.to_lowercase());

    let is_table_keyword = |word: &str| TABLE_KEYWORDS.contains(&word.to_lowercase().as_str());
    if !before
        .split_whitespace()
        .next_back()
        .is_some_and(is_table_keyword)
    {
        let words: Vec<_> = line
            .split(|character| !is_name_character(character))
            .filter(|word| !word.is_empty())
            .collect();
        for pair in words.windows(2).filter(|pair| is_table_keyword(pair[0])) {
            if let Ok(table) = session
                .table_provider(TableReference::parse_str(pair[1]))
                .await
            {
                names.extend(
                    table
                        .schema()
                        .fields()
                        .iter()
                        .map(|field| field.name().clone()),
                );
            }
        }
    }
    let prefix = typed.to_lowercase();
    let matches = names
        .into_iter()
        .filter(|name| name.to_lowercase().starts_with(&prefix) && !name.contains(needs_escape));
    (position - typed.len(), matches.collect())
}

/// The catalogs, schemas and tables that can follow `qualifier` and a dot, or stand alone if it is empty.
fn list_children(session: &SessionContext, qualifier: &str) -> BTreeSet<String> {
    let current = session.copied_config().options().catalog.clone();
    let schemas = |catalog: &str| {
        session
            .catalog(catalog)
            .map(|catalog| catalog.schema_names())
    };
    let tables =
        |catalog: &str, schema: &str| Some(session.catalog(catalog)?.schema(schema)?.table_names());
    let (catalog, schema) = (&current.default_catalog, &current.default_schema);
    let found = match qualifier.split_once('.') {
        None if qualifier.is_empty() => vec![
            Some(session.catalog_names()),
            schemas(catalog),
            tables(catalog, schema),
        ],
        None => vec![schemas(qualifier), tables(catalog, qualifier)],
        Some((catalog, schema)) => vec![tables(catalog, schema)],
    };
    found.into_iter().flatten().flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn tables_follow_from_and_columns_come_from_the_tables_named() {
        let session = SessionContext::new();
        session
            .sql("CREATE TABLE visits (visitor int, day date)")
            .await
            .unwrap();
        for (line, start, expected) in [
            ("SELECT * FROM Vi|", 14, &["visits"][..]),
            ("SELECT * FROM datafusion.public.|", 32, &["visits"]),
            ("SELECT vi| FROM visits", 7, &["visitor", "visits"]),
            ("SELECT 'é' FROM public.visits v WHERE v.d|", 41, &["day"]),
            ("SELECT x| FROM absent", 7, &[]),
        ] {
            let found =
                complete_name(&session, &line.replace('|', ""), line.find('|').unwrap()).await;
            assert_eq!(
                (found.0, Vec::from_iter(found.1.iter().map(String::as_str))),
                (start, expected.to_vec())
            );
        }
    }
}
