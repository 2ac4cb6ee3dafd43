//! Prepares a statement's tokens for sqlparser, which parses queries and expressions.

use datafusion_hive_model::{Error, Result};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::Dialect;
use crate::grammar::{Grammar, create_grammar};

/// The longest chain of operators, joins or set operations.
const MAX_CHAIN_LENGTH: usize = 4000;

/// Decoded tokens, with the grammar that parses them.
#[derive(Debug)]
pub struct QueryTokens {
    /// The tokens, without whitespace or comments.
    pub tokens: Vec<TokenWithSpan>,
    /// The grammar of the statement's dialect.
    pub grammar: Box<dyn Grammar>,
}

impl QueryTokens {
    /// sqlparser's recursion limit, which allows for the deepest accepted nesting of brackets.
    pub const RECURSION_LIMIT: usize = 256;

    pub(crate) fn new(mut tokens: Vec<TokenWithSpan>, dialect: Dialect) -> Result<Self> {
        check_chain_length(&tokens)?;
        let grammar = create_grammar(dialect, false);
        for token in &mut tokens {
            grammar.decode_token(&mut token.token);
        }
        let mut tokens = grammar.rewrite_tokens(tokens);
        let has_time_travel = normalize_time_travel(&mut tokens, &*grammar);
        Ok(Self {
            tokens,
            grammar: create_grammar(dialect, has_time_travel),
        })
    }

    /// Runs `parse`, which must consume every token.
    pub(crate) fn parse_all<T>(
        self,
        parse: impl FnOnce(&mut Parser) -> Result<T, ParserError>,
    ) -> Result<T, ParserError> {
        let mut parser = Parser::new(&*self.grammar)
            .with_recursion_limit(Self::RECURSION_LIMIT)
            .with_tokens_with_locations(self.tokens);
        let parsed = parse(&mut parser)?;
        match parser.peek_token() {
            next if next.token == Token::EOF => Ok(parsed),
            next => parser.expected("the end of the statement", next),
        }
    }
}

/// `a OR b OR c` has no brackets, but its tree is as deep as the chain is long, which would overflow
/// the stack.
fn check_chain_length(tokens: &[TokenWithSpan]) -> Result<()> {
    use Keyword::{EXCEPT, INTERSECT, JOIN, UNION};
    // The depth above the current expression, and the number of operators in it.
    let (mut base_depth, mut operator_count) = (0, 0);
    let mut enclosing = Vec::new();
    for token in tokens {
        match (&token.token, get_keyword(token)) {
            (Token::LParen | Token::LBracket, _) => {
                enclosing.push((base_depth, operator_count + 1));
                (base_depth, operator_count) = (base_depth + operator_count, 0);
            }
            (Token::RParen | Token::RBracket, _) => {
                (base_depth, operator_count) =
                    enclosing.pop().unwrap_or((base_depth, operator_count));
            }
            (_, UNION | INTERSECT | EXCEPT | JOIN) => {
                (base_depth, operator_count) = (base_depth + 1, 0);
            }
            (Token::Comma, _) | (_, Keyword::WHEN) => operator_count = 0,
            (Token::Word(_), Keyword::NoKeyword)
            | (Token::Number(..) | Token::SingleQuotedString(_) | Token::Period, _) => {}
            _ => operator_count += 1,
        }
        if base_depth + operator_count > MAX_CHAIN_LENGTH {
            return Err(Error::invalid(format!(
                "the statement chains more operators than the limit of {MAX_CHAIN_LENGTH}"
            ))
            .with_help("use IN or VALUES for a long list"));
        }
    }
    Ok(())
}

pub(crate) fn get_keyword(token: &TokenWithSpan) -> Keyword {
    match &token.token {
        Token::Word(word) => word.keyword,
        _ => Keyword::NoKeyword,
    }
}

/// Replaces `FOR VERSION AS OF x` with `AT(VERSION => x)`, and likewise for `TIMESTAMP`. That is the
/// only time travel clause in which sqlparser accepts a branch name. Returns whether there was one.
fn normalize_time_travel(tokens: &mut Vec<TokenWithSpan>, grammar: &dyn Grammar) -> bool {
    let mut has_time_travel = false;
    for start in (0..tokens.len().saturating_sub(4)).rev() {
        let [first, kind, third, fourth] = &tokens[start..start + 4] else {
            continue;
        };
        if [first, third, fourth].map(get_keyword) != [Keyword::FOR, Keyword::AS, Keyword::OF] {
            continue;
        }
        let argument = match kind.to_string().to_uppercase().as_str() {
            "VERSION" | "SYSTEM_VERSION" => "VERSION",
            "TIMESTAMP" | "SYSTEM_TIME" => "TIMESTAMP",
            _ => continue,
        };
        let (span, operand) = (first.span, tokens[start + 4..].to_vec());
        let mut parser = Parser::new(grammar).with_tokens_with_locations(operand);
        // The parse of the whole query reports a syntax error in the operand.
        let _ = parser.parse_expr();
        let end = (start + 4 + parser.index()).min(tokens.len());
        tokens.insert(end, TokenWithSpan::new(Token::RParen, span));
        let opening = [
            Token::make_keyword("AT"),
            Token::LParen,
            Token::make_keyword(argument),
            Token::RArrow,
        ];
        let opening = opening.map(|token| TokenWithSpan::new(token, span));
        tokens[start..start + 4].clone_from_slice(&opening);
        has_time_travel = true;
    }
    has_time_travel
}
