//! The stored form of terms: one flat array of tokens, which never recurses when it is decoded.

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::term::{MAX_NESTING, Record, Term, Text};

#[derive(Serialize, Deserialize)]
enum Token<'a> {
    Null,
    Int(i64),
    Float(f64),
    Text(&'a str),
    List(u32),
    /// The number of its list of names.
    Record(u32),
    Compound(&'a str, u32),
    Var(u32),
    /// A float with few decimals, as most in tables are, in units of [`DECIMAL`].
    Decimal(i32),
}

const DECIMAL: f64 = 1e4;

/// Room is made for this many children before they are read, since each level could claim every token.
const ROOM: usize = 512;

/// Terms, flattened with parents first.
#[derive(Default, Serialize, Deserialize)]
pub struct Terms<'a> {
    #[serde(borrow)]
    names: Vec<Vec<&'a str>>,
    #[serde(borrow)]
    tokens: Vec<Token<'a>>,
    #[serde(skip)]
    numbers: HashMap<&'a [Text], u32>,
    #[serde(skip)]
    last: Option<(&'a [Text], u32)>,
}

impl<'a> Terms<'a> {
    pub fn push(&mut self, term: &'a Term) {
        let token = match term {
            Term::Null => Token::Null,
            Term::Int(value) => Token::Int(*value),
            Term::Float(value) => match (value * DECIMAL + 0.5_f64.copysign(*value)) as i32 {
                units if (f64::from(units) / DECIMAL).to_bits() == value.to_bits() => {
                    Token::Decimal(units)
                }
                _ => Token::Float(*value),
            },
            Term::Text(text) => Token::Text(text),
            Term::Var(var) => Token::Var(*var),
            Term::List(items) => Token::List(items.len() as u32),
            Term::Compound(compound) => Token::Compound(&compound.name, compound.args.len() as u32),
            Term::Record(record) => Token::Record(self.number(record.names())),
        };
        self.tokens.push(token);
        term.children().iter().for_each(|child| self.push(child));
    }

    fn number(&mut self, names: &'a [Text]) -> u32 {
        if let Some((_, number)) = self.last.filter(|(last, _)| std::ptr::eq(*last, names)) {
            return number;
        }
        let number = *self.numbers.entry(names).or_insert_with(|| {
            self.names.push(names.iter().map(Text::as_str).collect());
            self.names.len() as u32 - 1
        });
        self.last.insert((names, number)).1
    }

    /// Pushes the term if there is one, and says whether there was.
    pub fn optional(&mut self, term: Option<&'a Term>) -> bool {
        term.map(|term| self.push(term)).is_some()
    }

    pub fn read(self) -> Option<Reader<'a>> {
        let sorted = |names: Vec<&str>| {
            names.is_sorted_by(|a, b| a < b).then(|| names.into_iter().map(Text::from).collect())
        };
        Some(Reader {
            names: self.names.into_iter().map(sorted).collect::<Option<_>>()?,
            tokens: self.tokens.into_iter(),
        })
    }
}

/// Gives the terms back in order, and ends early if they are malformed.
pub struct Reader<'a> {
    names: Vec<Arc<[Text]>>,
    tokens: std::vec::IntoIter<Token<'a>>,
}

impl Reader<'_> {
    fn term(&mut self, depth: usize) -> Option<Term> {
        Some(match self.tokens.next()? {
            Token::Null => Term::Null,
            Token::Int(value) => Term::Int(value),
            Token::Float(value) => value.is_finite().then_some(Term::Float(value))?,
            Token::Decimal(units) => Term::Float(f64::from(units) / DECIMAL),
            Token::Text(text) => text.into(),
            Token::Var(var) => Term::Var(var),
            Token::List(length) => Term::List(self.children(length as usize, depth)?.into()),
            Token::Compound(name, arity) => {
                Term::apply(name, self.children(arity as usize, depth)?)
            }
            Token::Record(number) => {
                let names = self.names.get(number as usize)?.clone();
                let values = self.children(names.len(), depth)?;
                Record::with_names(names, values).into()
            }
        })
    }

    fn children(&mut self, count: usize, depth: usize) -> Option<Vec<Term>> {
        // A solve can wrap a problem that is already as deep as the limit allows.
        if depth > 2 * MAX_NESTING || count > self.tokens.len() {
            return None;
        }
        let mut children = Vec::with_capacity(count.min(ROOM));
        for _ in 0..count {
            children.push(self.term(depth + 1)?);
        }
        Some(children)
    }

    pub fn optional(&mut self, present: bool) -> Option<Option<Term>> {
        if present { self.next().map(Some) } else { Some(None) }
    }
}

impl Iterator for Reader<'_> {
    type Item = Term;

    fn next(&mut self) -> Option<Term> {
        self.term(0)
    }
}
