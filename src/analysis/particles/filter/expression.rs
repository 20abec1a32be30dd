//! Parsing a filter, with errors that point at the place.
//!
//! ```text
//! any        = all { "or" all }
//! all        = factor { "and" factor }
//! factor     = "not" factor | "(" any ")" | comparison
//! comparison = column relation number | number relation column [ relation number ]
//! ```

use std::fmt;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::ops::Range;
use std::str::FromStr;

use super::{Condition, Filter, Subject};
use crate::{Error, Number};

/// How deep parentheses and `not` may nest.
const MAX_NESTING: usize = 64;

/// How many characters a message shows on either side of the place.
const SHOWN: usize = 40;

/// What is wrong with an expression. It displays as three lines, the last of which marks the place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FilterError {
    /// The whole expression.
    pub expression: String,
    /// The bytes at fault; none, at the end, if it stops too early.
    pub span: Range<usize>,
    /// What was expected there.
    pub reason: &'static str,
}

impl fmt::Display for FilterError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let length = |bytes: Range<usize>| self.expression.get(bytes).map_or(0, |text| text.chars().count());
        let (place, width) = (length(0..self.span.start), length(self.span.clone()).clamp(1, SHOWN));
        let hidden = place.saturating_sub(SHOWN);
        let shown = self.expression.chars().skip(hidden).take(place - hidden + width + SHOWN);
        let shown: String = shown.map(|c| if c.is_control() { ' ' } else { c }).collect();
        let indent = " ".repeat(place - hidden);
        write!(f, "at character {}: {}\n  {shown}\n  {indent}{}", place + 1, self.reason, "^".repeat(width))
    }
}

impl std::error::Error for FilterError {}

impl Filter {
    /// Parses an expression. [`str::parse`] does the same, and gives the place of a fault as a [`FilterError`].
    pub fn parse(expression: &str) -> crate::Result<Self> {
        expression.parse().map_err(|error: FilterError| Error::invalid_use("filter", error))
    }
}

impl FromStr for Filter {
    type Err = FilterError;

    fn from_str(text: &str) -> Parsed<Self> {
        let mut parser = Parser { text, token: Token::End, span: 0..0 };
        parser.advance()?;
        let filter = parser.any(0)?;
        match parser.token {
            Token::End => Ok(filter),
            Token::Close => Err(parser.error("this closes no parenthesis")),
            _ => Err(parser.error("expected `and`, `or` or the end")),
        }
    }
}

type Parsed<T> = Result<T, FilterError>;

#[derive(Clone, Copy, PartialEq)]
enum Token<'a> {
    Column(&'a str),
    Number(Number),
    Relation(Relation),
    And,
    Or,
    Not,
    Open,
    Close,
    End,
}

#[derive(Clone, Copy, PartialEq)]
enum Relation {
    Below,
    AtMost,
    Above,
    AtLeast,
    Equal,
    Unequal,
}

/// Longer signs come before those that they begin with.
const SIGNS: &[(&str, Token<'static>)] = &[
    ("<=", Token::Relation(Relation::AtMost)),
    ("≤", Token::Relation(Relation::AtMost)),
    (">=", Token::Relation(Relation::AtLeast)),
    ("≥", Token::Relation(Relation::AtLeast)),
    ("!=", Token::Relation(Relation::Unequal)),
    ("==", Token::Relation(Relation::Equal)),
    ("=", Token::Relation(Relation::Equal)),
    ("<", Token::Relation(Relation::Below)),
    (">", Token::Relation(Relation::Above)),
    ("&&", Token::And),
    ("&", Token::And),
    ("||", Token::Or),
    ("|", Token::Or),
    ("!", Token::Not),
    ("(", Token::Open),
    (")", Token::Close),
];

impl Relation {
    /// The same with its sides swapped.
    fn mirrored(self) -> Self {
        match self {
            Self::Below => Self::Above,
            Self::AtMost => Self::AtLeast,
            Self::Above => Self::Below,
            Self::AtLeast => Self::AtMost,
            Self::Equal | Self::Unequal => self,
        }
    }

    fn between(self, column: &str, value: Number) -> Filter {
        let range = |low, high| Filter(Condition::Range(Subject::Column(column.into()), low, high));
        match self {
            Self::Below => range(Unbounded, Excluded(value)),
            Self::AtMost => range(Unbounded, Included(value)),
            Self::Above => range(Excluded(value), Unbounded),
            Self::AtLeast => range(Included(value), Unbounded),
            Self::Equal => range(Included(value), Included(value)),
            Self::Unequal => !Self::Equal.between(column, value),
        }
    }
}

struct Parser<'a> {
    text: &'a str,
    token: Token<'a>,
    span: Range<usize>,
}

impl Parser<'_> {
    fn any(&mut self, depth: usize) -> Parsed<Filter> {
        let mut filter = self.all(depth)?;
        while self.accept(Token::Or)? {
            filter = filter.or(self.all(depth)?);
        }
        Ok(filter)
    }

    fn all(&mut self, depth: usize) -> Parsed<Filter> {
        let mut filter = self.factor(depth)?;
        while self.accept(Token::And)? {
            filter = filter.and(self.factor(depth)?);
        }
        Ok(filter)
    }

    fn factor(&mut self, depth: usize) -> Parsed<Filter> {
        if depth > MAX_NESTING {
            return Err(self.error("parentheses and `not` nest more than 64 deep"));
        }
        if self.accept(Token::Not)? {
            return Ok(!self.factor(depth + 1)?);
        }
        if !self.accept(Token::Open)? {
            return self.comparison();
        }
        let filter = self.any(depth + 1)?;
        if self.accept(Token::Close)? { Ok(filter) } else { Err(self.error("expected `and`, `or` or `)`")) }
    }

    fn comparison(&mut self) -> Parsed<Filter> {
        let mut lower = None;
        if matches!(self.token, Token::Number(_)) {
            lower = Some((self.number()?, self.relation()?.mirrored()));
        }
        let Token::Column(column) = self.token else {
            return Err(self.error("expected a column, such as momentum/z"));
        };
        self.advance()?;
        let first = lower.map(|(value, relation)| relation.between(column, value));
        match first {
            Some(first) if !matches!(self.token, Token::Relation(_)) => Ok(first),
            Some(first) => Ok(first.and(self.relation()?.between(column, self.number()?))),
            None => Ok(self.relation()?.between(column, self.number()?)),
        }
    }

    fn relation(&mut self) -> Parsed<Relation> {
        let Token::Relation(relation) = self.token else {
            return Err(self.error("expected one of <, <=, >, >=, == and !="));
        };
        self.advance().map(|()| relation)
    }

    fn number(&mut self) -> Parsed<Number> {
        let Token::Number(number) = self.token else { return Err(self.error(NOT_A_NUMBER)) };
        self.advance().map(|()| number)
    }

    fn accept(&mut self, token: Token<'_>) -> Parsed<bool> {
        if self.token == token { self.advance().map(|()| true) } else { Ok(false) }
    }

    fn error(&self, reason: &'static str) -> FilterError {
        FilterError { expression: self.text.into(), span: self.span.clone(), reason }
    }

    fn advance(&mut self) -> Parsed<()> {
        let rest =
            self.text[self.span.end..].trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        let ((length, token), start) = (first_token(rest), self.text.len() - rest.len());
        self.span = start..start + length;
        self.token = token.map_err(|reason| self.error(reason))?;
        Ok(())
    }
}

const NOT_A_NUMBER: &str = "expected a number, such as 12 or -1.5e-6, without a unit or a comma";

/// The length of the token that `text` begins with, and the token or what is wrong with it.
fn first_token(text: &str) -> (usize, Result<Token<'_>, &'static str>) {
    if let Some(&(sign, token)) = SIGNS.iter().find(|(sign, _)| text.starts_with(sign)) {
        return (sign.len(), Ok(token));
    }
    let Some(first) = text.chars().next() else { return (0, Ok(Token::End)) };
    let run = |belongs: fn(char) -> bool| &text[..text.find(|c| !belongs(c)).unwrap_or(text.len())];
    match first {
        '"' | '\'' => match text[1..].split_once(first) {
            Some((name, _)) => (name.len() + 2, Ok(Token::Column(name))),
            None => (1, Err("this quote is never closed")),
        },
        '0'..='9' | '.' | '+' | '-' | '−' => {
            let word = run(|c| c.is_alphanumeric() || ".,+-−".contains(c));
            (word.len(), number(&word.replace('−', "-")))
        }
        _ if first.is_alphabetic() || first == '_' => {
            let word = run(|c| c.is_alphanumeric() || "_/".contains(c));
            let token = match word.to_ascii_lowercase().as_str() {
                "and" => Ok(Token::And),
                "or" => Ok(Token::Or),
                "not" => Ok(Token::Not),
                "inf" | "nan" => number(word),
                _ => Ok(Token::Column(word)),
            };
            (word.len(), token)
        }
        ',' | ';' => (1, Err("join comparisons with `and` or `or`")),
        '*' | '/' | '^' => (1, Err("there is no arithmetic; compare a column with a number")),
        _ => (first.len_utf8(), Err("this character has no meaning here")),
    }
}

fn number(word: &str) -> Result<Token<'static>, &'static str> {
    match (word.parse::<i128>(), word.parse::<f64>()) {
        (Ok(integer), _) => Ok(Token::Number(Number::Integer(integer))),
        (_, Ok(real)) if real.is_nan() => Err("nothing compares with NaN; find it with `not COLUMN <= inf`"),
        (_, Ok(real)) => Ok(Token::Number(Number::Real(real))),
        _ => Err(NOT_A_NUMBER),
    }
}
