//! Splits a theory's text into tokens.

use logos::{FilterResult, Lexer, Logos};

use crate::term::{Term, Text};

/// Why some text is no token.
#[derive(Clone, Debug, PartialEq)]
pub struct Unreadable(pub &'static str);

impl Default for Unreadable {
    fn default() -> Self {
        Unreadable("this character is only allowed inside straight quotes")
    }
}

#[derive(Logos, Clone, Debug, PartialEq)]
#[logos(error = Unreadable)]
#[logos(skip r"[ \t\r\n\f\u{a0}\u{feff}\u{3000}]+")]
#[logos(skip(r"%[^\n\r]*", allow_greedy = true))]
#[logos(subpattern letter = r"[a-zA-Z_\u{c0}-\u{1fff}\u{3001}-\u{fefe}\u{ff00}-\u{10ffff}]")]
pub enum Token {
    /// A name or a variable, as its first letter decides.
    #[regex(r"(?&letter)((?&letter)|[0-9])*")]
    Word,
    #[regex(r"[-+*/\\^<>=~:.?@#&$]+|[!;]", symbol)]
    Symbol,
    #[regex(r#"['"]"#, quoted)]
    Quoted(Text),
    #[regex(r"[0-9]+(_[0-9]+)*", |lexer| integer(lexer.slice(), 10))]
    #[regex(r"0x[0-9a-fA-F]+", |lexer| integer(&lexer.slice()[2..], 16))]
    #[regex(r"0o[0-7]+", |lexer| integer(&lexer.slice()[2..], 8))]
    #[regex(r"0b[01]+", |lexer| integer(&lexer.slice()[2..], 2))]
    #[token("0'", character)]
    Int(u64),
    #[regex(r"[0-9]+(\.[0-9]+([eE][+-]?[0-9]+)?|[eE][+-]?[0-9]+)", float)]
    Float(f64),
    #[regex(r"[()\[\]{},|]", |lexer| lexer.slice().chars().next())]
    Mark(char),
    /// The dot that ends a clause. The parser tells it from a symbol by what follows.
    End,
    Eof,
}

pub const TOO_LARGE: &str = "this number does not fit in 64 bits; put a code in quotes";

/// Whether a [`Token::Word`] is a variable.
pub fn is_variable(word: &str) -> bool {
    word.starts_with(|first: char| first == '_' || first.is_uppercase())
}

/// The one token that `text` is, if it is exactly one.
pub fn only_token(text: &str) -> Option<Token> {
    let mut lexer = Token::lexer(text);
    lexer.next()?.ok().filter(|_| lexer.span() == (0..text.len()))
}

/// The number that `text` spells, with a sign or without.
pub fn read_number(text: &str) -> Option<Term> {
    let sign = if text.starts_with('-') { -1 } else { 1 };
    match only_token(text.strip_prefix(['-', '+']).unwrap_or(text))? {
        Token::Int(value) => {
            i64::try_from(i128::from(sign) * i128::from(value)).ok().map(Term::Int)
        }
        Token::Float(value) => Some(Term::Float(f64::from(sign) * value)),
        _ => None,
    }
}

/// Accepts a run of symbol characters, or skips the block comment that it opens.
fn symbol(lexer: &mut Lexer<Token>) -> FilterResult<(), Unreadable> {
    let span = lexer.span();
    let Some(comment) = lexer.source()[span.start..].strip_prefix("/*") else {
        return FilterResult::Emit(());
    };
    let Some(length) = comment.find("*/") else {
        return FilterResult::Error(Unreadable("this comment is never closed"));
    };
    *lexer = Token::lexer(lexer.source());
    lexer.bump(span.start + length + 4);
    FilterResult::Skip
}

fn integer(digits: &str, radix: u32) -> Result<u64, Unreadable> {
    u64::from_str_radix(&digits.replace('_', ""), radix).map_err(|_| Unreadable(TOO_LARGE))
}

fn float(lexer: &mut Lexer<Token>) -> Result<f64, Unreadable> {
    lexer.slice().parse().ok().filter(|value: &f64| value.is_finite()).ok_or(Unreadable(TOO_LARGE))
}

fn character(lexer: &mut Lexer<Token>) -> Result<u64, Unreadable> {
    let mut rest = lexer.remainder();
    let found = match take(&mut rest) {
        Some('\\') => escape(&mut rest)?,
        Some('\'') => take(&mut rest).filter(|second| *second == '\''),
        other => other,
    };
    lexer.bump(lexer.remainder().len() - rest.len());
    found.map(u64::from).ok_or(Unreadable("expected a character after 0'"))
}

fn quoted(lexer: &mut Lexer<Token>) -> Result<Text, Unreadable> {
    let (quote, mut rest, mut text) =
        (lexer.slice().chars().next(), lexer.remainder(), Text::default());
    loop {
        match take(&mut rest) {
            None | Some('\n') => return Err(Unreadable("this quote is not closed on its line")),
            Some('\\') => text.extend(escape(&mut rest)?),
            found if found != quote => text.extend(found),
            _ if rest.chars().next() == quote => text.extend(take(&mut rest)),
            _ => break,
        }
    }
    lexer.bump(lexer.remainder().len() - rest.len());
    Ok(text)
}

fn take(rest: &mut &str) -> Option<char> {
    let mut chars = rest.chars();
    let first = chars.next();
    *rest = chars.as_str();
    first
}

/// Reads what follows a backslash. A line continuation stands for no character.
fn escape(rest: &mut &str) -> Result<Option<char>, Unreadable> {
    const UNKNOWN: Unreadable =
        Unreadable("this text has an unknown escape; write a backslash as \\\\");
    let whole = *rest;
    let (radix, most) = match take(rest).ok_or(UNKNOWN)? {
        '\n' => return Ok(None),
        '\r' => {
            *rest = rest.strip_prefix('\n').unwrap_or(rest);
            return Ok(None);
        }
        'x' => (16, None),
        'u' => (16, Some(4)),
        'U' => (16, Some(8)),
        '0'..='7' => {
            *rest = whole;
            (8, None)
        }
        same @ ('\\' | '\'' | '"' | '`') => return Ok(Some(same)),
        letter => {
            let at = "abefnrstv".find(letter).ok_or(UNKNOWN)?;
            return Ok("\x07\x08\x1b\x0c\n\r \t\x0b".chars().nth(at));
        }
    };
    let length =
        rest.chars().take(most.unwrap_or(8)).take_while(|digit| digit.is_digit(radix)).count();
    let (digits, after) = rest.split_at(length);
    *rest = if most.is_none() { after.strip_prefix('\\').unwrap_or(after) } else { after };
    u32::from_str_radix(digits, radix).ok().and_then(char::from_u32).map(Some).ok_or(UNKNOWN)
}
