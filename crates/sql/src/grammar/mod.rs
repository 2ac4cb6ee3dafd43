//! The query grammar of each dialect, as settings and extensions of sqlparser's parser.

mod datafusion;
mod expressions;
pub(crate) mod hive;
mod trino;
mod types;

use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::Dialect;

pub use trino::{ALIASED_WILDCARD, DISTINCT_GROUPING_KEY, create_call};
pub(crate) use types::parse_data_type;

/// An sqlparser dialect that also decodes its own quoted tokens.
pub trait Grammar: sqlparser::dialect::Dialect {
    /// Replaces the source text in a string or quoted identifier with its value.
    fn decode_token(&self, token: &mut Token);

    /// Rewrites the decoded tokens of clauses that sqlparser has no hook for.
    fn rewrite_tokens(&self, tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
        tokens
    }
}

/// Returns the grammar of `dialect`.
///
/// With `has_time_travel`, sqlparser reserves `AT`, `BEFORE` and `CHANGES` after a table name, so it
/// is set only for statements that have an `AS OF` clause.
pub(crate) fn create_grammar(dialect: Dialect, has_time_travel: bool) -> Box<dyn Grammar> {
    match dialect {
        Dialect::DataFusion => Box::new(datafusion::DataFusionGrammar { has_time_travel }),
        Dialect::Hive => Box::new(hive::HiveGrammar { has_time_travel }),
        Dialect::Trino => Box::new(trino::TrinoGrammar { has_time_travel }),
    }
}

/// Implements the listed `supports_*` methods as `true`, and the extensions that all grammars share.
macro_rules! enable_features {
    ($($feature:ident),* $(,)?) => {
        $(fn $feature(&self) -> bool {
            true
        })*

        fn supports_table_versioning(&self) -> bool {
            self.has_time_travel
        }

        fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
            super::expressions::get_precedence(self, parser).map(Ok)
        }
    };
}
use enable_features;
