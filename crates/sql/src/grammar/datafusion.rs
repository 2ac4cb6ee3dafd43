//! DataFusion's SQL: sqlparser's generic dialect, with Trino's types and operator precedence.

use std::any::TypeId;

use sqlparser::ast::Expr;
use sqlparser::dialect::{Dialect, GenericDialect};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use super::expressions::{ParsedExpr, parse_distinct_from, parse_shared_prefix};
use super::{Grammar, enable_features};

#[derive(Debug)]
pub(super) struct DataFusionGrammar {
    pub(super) has_time_travel: bool,
}

impl Grammar for DataFusionGrammar {
    fn decode_token(&self, token: &mut Token) {
        match token {
            Token::SingleQuotedString(text) | Token::NationalStringLiteral(text) => {
                *text = text.replace("''", "'");
            }
            Token::Word(word) => {
                if let Some(quote) = word.quote_style.map(String::from) {
                    word.value = word.value.replace(&quote.repeat(2), &quote);
                }
            }
            // An unquoted `$path` is a column, not a parameter.
            Token::Placeholder(name)
                if datafusion_hive_model::MetadataColumn::from_name(name).is_some() =>
            {
                *token = Token::make_word(name, Some('"'));
            }
            _ => {}
        }
    }
}

impl Dialect for DataFusionGrammar {
    fn dialect(&self) -> TypeId {
        TypeId::of::<GenericDialect>()
    }

    fn is_delimited_identifier_start(&self, character: char) -> bool {
        GenericDialect.is_delimited_identifier_start(character)
    }

    fn is_identifier_start(&self, character: char) -> bool {
        GenericDialect.is_identifier_start(character)
    }

    fn is_identifier_part(&self, character: char) -> bool {
        character.is_alphanumeric() || GenericDialect.is_identifier_part(character)
    }

    // The features of the generic dialect that DataFusion plans.
    enable_features!(
        allow_extract_custom,
        allow_extract_single_quotes,
        support_map_literal_syntax,
        supports_array_typedef_with_brackets,
        supports_bitwise_shift_operators,
        supports_dictionary_syntax,
        supports_empty_projections,
        supports_explain_with_utility_options,
        supports_extract_comma_syntax,
        supports_filter_during_aggregation,
        supports_from_first_select,
        supports_group_by_expr,
        supports_group_by_with_modifier,
        supports_left_associative_joins_without_parens,
        supports_limit_comma,
        supports_named_fn_args_with_assignment_operator,
        supports_nested_comments,
        supports_numeric_prefix,
        supports_parens_around_table_factor,
        supports_pipe_operator,
        supports_projection_trailing_commas,
        supports_select_wildcard_except,
        supports_select_wildcard_exclude,
        supports_select_wildcard_replace,
        supports_string_escape_constant,
        supports_struct_literal,
        supports_unicode_string_literal,
        supports_values_as_table_factor,
        supports_window_clause_named_window_reference,
        supports_window_function_null_treatment_arg,
        // These are parsed so that the planner can reject them by name.
        supports_connect_by,
        supports_interpolate,
        supports_limit_by,
        supports_match_recognize,
        supports_prewhere,
        supports_select_wildcard_ilike,
        supports_select_wildcard_rename,
        supports_settings,
        supports_with_fill,
    );

    fn parse_prefix(&self, parser: &mut Parser) -> ParsedExpr {
        parse_shared_prefix(parser)
    }

    fn parse_infix(&self, parser: &mut Parser, left: &Expr, precedence: u8) -> ParsedExpr {
        parse_distinct_from(parser, left, precedence)
    }
}
