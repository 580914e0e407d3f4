//! Prints terms and clauses so that they read back the same. A record reads back as a curly term.

use std::fmt::{self, Write};

use unicode_normalization::is_nfc;

use super::Clause;
use super::expand::read;
use super::lexer::{Token, is_variable, only_token};
use super::operators::STANDARD;
use crate::term::{Term, Text};

const LINE_WIDTH: usize = 100;

/// Prints the terms of one clause, with its names for variables.
#[derive(Clone, Copy)]
pub struct Printer<'a> {
    names: &'a [Text],
}

impl<'a> Printer<'a> {
    pub fn new(names: &'a [Text]) -> Self {
        Printer { names }
    }

    /// The text of a term that stands between commas.
    pub fn show(self, term: &Term) -> String {
        self.within(term, 999)
    }

    /// The text of a term, in brackets if its priority is above `most`.
    fn within(self, term: &Term, most: u16) -> String {
        let mut text = String::new();
        self.write(term, most, &mut text).expect("writing to a string cannot fail");
        text
    }

    fn write(self, term: &Term, most: u16, out: &mut impl Write) -> fmt::Result {
        if let Some((items, tail)) = term.as_cons() {
            out.write_char('[')?;
            self.separated(items, out)?;
            if let Some(tail) = tail {
                out.write_char('|')?;
                self.write(tail, 999, out)?;
            }
            return out.write_char(']');
        }
        match term {
            Term::Null => out.write_str("null"),
            Term::Int(value) => write!(out, "{value}"),
            Term::Float(value) => write!(out, "{value:?}"),
            Term::List(_) => out.write_str("[]"),
            Term::Text(text) if STANDARD.contains(text) => quote(text, out),
            Term::Text(text) => name(text, out),
            Term::Var(var) => match self.names.get(*var as usize) {
                Some(name) => out.write_str(name),
                None => write!(out, "_{var}"),
            },
            Term::Record(record) => {
                out.write_char('{')?;
                for (index, (field, value)) in record.fields().enumerate() {
                    out.write_str(if index == 0 { "" } else { ", " })?;
                    name(field, out)?;
                    out.write_str(": ")?;
                    self.write(value, 999, out)?;
                }
                out.write_char('}')
            }
            Term::Compound(compound) => match read(term).filter(|_| starts_with_variable(term)) {
                Some((base, field)) => {
                    self.write(base, 0, out)?;
                    out.write_char('.')?;
                    if is_word(field) { out.write_str(field) } else { quote(field, out) }
                }
                None => self.compound(&compound.name, &compound.args, most, out),
            },
        }
    }

    fn compound(
        self,
        functor: &str,
        args: &[Term],
        most: u16,
        out: &mut impl Write,
    ) -> fmt::Result {
        let operator = match args {
            [_, _] => STANDARD.infix.get(functor),
            [Term::Var(_)] if functor == "-" => STANDARD.prefix.get(functor),
            [_] if functor == "\\+" => STANDARD.prefix.get(functor),
            _ => None,
        };
        let Some(operator) = operator else {
            name(functor, out)?;
            out.write_char('(')?;
            self.separated(args, out)?;
            return out.write_char(')');
        };
        let (open, close) = if operator.priority > most { ("(", ")") } else { ("", "") };
        out.write_str(open)?;
        if let [left, _] = args {
            self.write(left, operator.left, out)?;
            out.write_str(if functor == "," { "" } else { " " })?;
        }
        out.write_str(functor)?;
        out.write_str(if args.len() == 1 && functor == "-" { "" } else { " " })?;
        self.write(&args[args.len() - 1], operator.right, out)?;
        out.write_str(close)
    }

    fn separated(self, items: &[Term], out: &mut impl Write) -> fmt::Result {
        items.iter().enumerate().try_for_each(|(index, item)| {
            out.write_str(if index == 0 { "" } else { ", " })?;
            self.write(item, 999, out)
        })
    }
}

fn starts_with_variable(term: &Term) -> bool {
    read(term).map_or(matches!(term, Term::Var(_)), |(base, _)| starts_with_variable(base))
}

fn is_word(text: &str) -> bool {
    only_token(text) == Some(Token::Word) && is_nfc(text)
}

fn name(text: &str, out: &mut impl Write) -> fmt::Result {
    let plain = text == "!" || (is_word(text) && !is_variable(text));
    if plain { out.write_str(text) } else { quote(text, out) }
}

fn quote(text: &str, out: &mut impl Write) -> fmt::Result {
    // The reader joins accents to the letters before them, those of an escape included.
    let is_stable = text.is_ascii() || is_nfc(&text.replace('\n', "n").replace('\t', "t"));
    out.write_char('\'')?;
    for character in text.chars() {
        match character {
            '\'' | '\\' => write!(out, "\\{character}")?,
            '\n' => out.write_str("\\n")?,
            '\t' => out.write_str("\\t")?,
            odd if odd.is_control() || !(is_stable || odd.is_ascii()) => {
                write!(out, "\\x{:x}\\", u32::from(odd))?
            }
            other => out.write_char(other)?,
        }
    }
    out.write_char('\'')
}

/// Displays in the theory language.
impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        Printer::new(&[]).write(self, 1200, f)
    }
}

impl Clause {
    /// The head as it is written, after the clause's name if it has one.
    pub(crate) fn heading(&self) -> String {
        let printer = Printer::new(&self.names);
        match &self.name {
            Some(name) => {
                let head = printer.within(&self.head, STANDARD.infix[":"].right);
                format!("{}: {head}", Term::from(name))
            }
            None => printer.show(&self.head),
        }
    }
}

impl fmt::Display for Clause {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let printer = Printer::new(&self.names);
        let head = self.heading();
        let body: Vec<String> = self.body.iter().map(|goal| printer.show(goal)).collect();
        if body.is_empty() {
            write!(f, "{head}.")
        } else if head.len() + body.iter().map(|goal| goal.len() + 2).sum::<usize>() + 3
            <= LINE_WIDTH
        {
            write!(f, "{head} :- {}.", body.join(", "))
        } else {
            write!(f, "{head} :-\n    {}.", body.join(",\n    "))
        }
    }
}
