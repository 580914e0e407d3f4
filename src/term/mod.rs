//! Values: what problems, answers and clauses are made of.
//!
//! A list is stored flat, so the depth of a term is its nesting and never its length. Whatever
//! makes a term from outside input bounds that depth by [`MAX_NESTING`], so code may recurse on it.

pub(crate) mod exact;
mod json;
mod object;
mod record;
mod unify;

use std::hash::{Hash, Hasher};
use std::sync::Arc;

pub use json::JsonSeed;
pub use record::Record;
pub(crate) use unify::Bindings;

/// The one kind of text. Short texts take no allocation.
pub type Text = compact_str::CompactString;

/// The highest that the nesting limit can be raised.
pub const MAX_NESTING: usize = 1000;

/// The name of a list with an open or improper tail, which is the compound's last argument.
pub(crate) const CONS: &str = "[|]";

/// A value, or a pattern for values. Cloning is cheap.
#[derive(Clone, Debug, Default)]
pub enum Term {
    /// JSON's `null`. In a record it is an absent field.
    #[default]
    Null,
    /// A whole number.
    Int(i64),
    /// A finite floating-point number.
    Float(f64),
    /// An atom, a string, an ISO date, `true` or `false`.
    Text(Text),
    /// A proper list.
    List(Arc<[Term]>),
    /// A JSON object or a table's row.
    Record(Arc<Record>),
    /// A name applied to arguments.
    Compound(Arc<Compound>),
    /// A variable, numbered within its clause.
    Var(u32),
}

/// A name applied to one or more arguments.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Compound {
    /// The functor's name.
    pub name: Text,
    /// The arguments.
    pub args: Vec<Term>,
}

impl Term {
    /// Makes `name(args...)`, or the text `name` when there are no arguments.
    pub fn apply(name: impl Into<Text>, args: impl Into<Vec<Term>>) -> Term {
        let (name, args) = (name.into(), args.into());
        if args.is_empty() {
            Term::Text(name)
        } else {
            Term::Compound(Arc::new(Compound { name, args }))
        }
    }

    /// Makes a number as problems hold it: `12.0` is the integer 12.
    pub fn number(value: f64) -> Term {
        if value.abs() < 1e15 && value == value as i64 as f64 {
            Term::Int(value as i64)
        } else {
            Term::Float(value)
        }
    }

    /// Makes `[items... | tail]`.
    pub(crate) fn list_with_tail(mut items: Vec<Term>, tail: Term) -> Term {
        match tail {
            tail if items.is_empty() => return tail,
            Term::List(rest) => {
                return Term::List(items.into_iter().chain(rest.iter().cloned()).collect());
            }
            Term::Compound(rest) if rest.name == CONS => items.extend_from_slice(&rest.args),
            tail => items.push(tail),
        }
        Term::apply(CONS, items)
    }

    /// The items of a list that has any, and its tail unless that is the empty list.
    pub(crate) fn as_cons(&self) -> Option<(&[Term], Option<&Term>)> {
        match self {
            Term::List(items) if !items.is_empty() => Some((items, None)),
            Term::Compound(list) if list.name == CONS && list.args.len() > 1 => {
                list.args.split_last().map(|(tail, items)| (items, Some(tail)))
            }
            _ => None,
        }
    }

    /// The name and arguments of a text or a compound.
    pub fn as_goal(&self) -> Option<(&str, &[Term])> {
        match self {
            Term::Text(name) => Some((name, &[])),
            Term::Compound(compound) => Some((&compound.name, &compound.args)),
            _ => None,
        }
    }

    /// The text, if this is one.
    pub fn as_str(&self) -> Option<&str> {
        if let Term::Text(text) = self { Some(text) } else { None }
    }

    /// The number, if this is one.
    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Term::Int(value) => Some(value as f64),
            Term::Float(value) => Some(value),
            _ => None,
        }
    }

    /// The record, if this is one.
    pub fn as_record(&self) -> Option<&Record> {
        if let Term::Record(record) = self { Some(record) } else { None }
    }

    /// The value of a field, if this is a record that has it.
    pub fn get(&self, name: &str) -> Option<&Term> {
        self.as_record()?.get(name)
    }

    /// The items of a list, or else this one term.
    pub fn items(&self) -> &[Term] {
        if let Term::List(items) = self { items } else { std::slice::from_ref(self) }
    }

    /// Whether two answers say the same, as `2` and `2.0` do, or a rule's `true` and a table's `TRUE`.
    pub fn agrees_with(&self, other: &Term) -> bool {
        match (self, other) {
            (Term::Text(a), Term::Text(b)) => {
                a == b
                    || ["true", "false"]
                        .iter()
                        .any(|truth| [a, b].iter().all(|text| text.eq_ignore_ascii_case(truth)))
            }
            (Term::Int(whole), Term::Float(float)) | (Term::Float(float), Term::Int(whole)) => {
                *whole as f64 == *float
            }
            _ => self == other,
        }
    }

    /// Whether this is [`Term::Null`].
    pub fn is_null(&self) -> bool {
        matches!(self, Term::Null)
    }

    /// The terms directly inside this one.
    pub(crate) fn children(&self) -> &[Term] {
        match self {
            Term::List(items) => items,
            Term::Compound(compound) => &compound.args,
            Term::Record(record) => record.values(),
            _ => &[],
        }
    }

    /// The same list or compound over changed children. Other terms are returned as they are.
    pub(crate) fn map(&self, change: impl FnMut(&Term) -> Term) -> Term {
        match self {
            Term::List(items) => Term::List(items.iter().map(change).collect()),
            Term::Compound(old) => {
                Term::apply(old.name.clone(), old.args.iter().map(change).collect::<Vec<_>>())
            }
            other => other.clone(),
        }
    }

    /// Visits this term and all inside it, parents first.
    pub(crate) fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Term)) {
        visit(self);
        self.children().iter().for_each(|child| child.walk(visit));
    }

    /// Visits each occurrence of a variable, left to right.
    pub(crate) fn each_var(&self, visit: &mut impl FnMut(u32)) {
        match self {
            Term::Var(var) => visit(*var),
            Term::Record(_) => {}
            other => other.children().iter().for_each(|child| child.each_var(visit)),
        }
    }

    /// The term with another in place of each variable.
    pub(crate) fn substituted(&self, value: &impl Fn(u32) -> Term) -> Term {
        match self {
            Term::Var(var) => value(*var),
            other => other.map(|child| child.substituted(value)),
        }
    }

    /// Whether it prints as text that reads back the same, which a record and null do not.
    pub(crate) fn is_writable(&self) -> bool {
        !matches!(self, Term::Record(_) | Term::Null)
            && self.children().iter().all(Term::is_writable)
    }

    /// Whether it can be an answer: it has no variable, and its numbers are finite.
    pub(crate) fn is_storable(&self) -> bool {
        !matches!(self, Term::Var(_))
            && self.as_f64().is_none_or(f64::is_finite)
            && self.children().iter().all(Term::is_storable)
    }

    /// Whether the term holds no variable.
    pub fn is_ground(&self) -> bool {
        let mut ground = true;
        self.each_var(&mut |_| ground = false);
        ground
    }

    /// The bytes of the paths to all the values in the term, below a path of `prefix` bytes.
    pub(crate) fn path_bytes(&self, prefix: usize) -> usize {
        match self {
            Term::Record(record) => record
                .fields()
                .map(|(name, value)| prefix + value.path_bytes(prefix + name.len() + 1))
                .sum(),
            other => other.children().iter().map(|child| child.path_bytes(prefix)).sum(),
        }
    }

    pub(crate) fn nests_deeper(&self, limit: usize) -> bool {
        !self.children().is_empty()
            && (limit == 0 || self.children().iter().any(|child| child.nests_deeper(limit - 1)))
    }

    /// About how many bytes the term takes as JSON.
    pub(crate) fn size(&self) -> usize {
        match self {
            Term::Text(text) => text.len() + 2,
            Term::Int(value) => value.unsigned_abs().checked_ilog10().unwrap_or(0) as usize + 1,
            Term::Record(record) => {
                record.fields().map(|(name, value)| name.len() + 4 + value.size()).sum()
            }
            other => 2 + other.children().iter().map(|child| 1 + child.size()).sum::<usize>(),
        }
    }

    /// A hash that is the same for equal terms in every process and release. Where `alias` gives a
    /// term for a text, the text counts as that term.
    pub(crate) fn fingerprint(&self, alias: impl Fn(&str) -> Option<Term>) -> u64 {
        let mut bytes = Vec::with_capacity(512);
        self.spell(&alias, &mut |part| bytes.extend_from_slice(part));
        xxhash_rust::xxh3::xxh3_64(&bytes)
    }

    /// Writes bytes that are equal exactly when the terms are.
    fn spell(&self, alias: &impl Fn(&str) -> Option<Term>, out: &mut impl FnMut(&[u8])) {
        fn text(text: &str, out: &mut impl FnMut(&[u8])) {
            out(text.as_bytes());
            out(&[0xff]);
        }
        match self {
            Term::Null => return out(b"n"),
            Term::Int(value) => return [b"i", &value.to_le_bytes()[..]].into_iter().for_each(out),
            Term::Float(value) => {
                return [b"f", &value.to_le_bytes()[..]].into_iter().for_each(out);
            }
            Term::Var(var) => return [b"v", &var.to_le_bytes()[..]].into_iter().for_each(out),
            Term::Text(value) if let Some(other) = alias(value) => return other.spell(alias, out),
            Term::Text(value) => {
                out(b"t");
                return text(value, out);
            }
            Term::List(items) => {
                out(b"[");
                items.iter().for_each(|item| item.spell(alias, out));
            }
            Term::Compound(compound) => {
                out(b"(");
                text(&compound.name, out);
                compound.args.iter().for_each(|arg| arg.spell(alias, out));
            }
            Term::Record(record) => {
                out(b"{");
                for (name, value) in record.fields() {
                    text(name, out);
                    value.spell(alias, out);
                }
            }
        }
        out(&[0xfe]);
    }
}

impl PartialEq for Term {
    #[inline]
    fn eq(&self, other: &Term) -> bool {
        match (self, other) {
            (Term::Null, Term::Null) => true,
            (Term::Int(a), Term::Int(b)) => a == b,
            (Term::Float(a), Term::Float(b)) => a.to_bits() == b.to_bits(),
            (Term::Text(a), Term::Text(b)) => a == b,
            (Term::List(a), Term::List(b)) => a == b,
            (Term::Record(a), Term::Record(b)) => a == b,
            (Term::Compound(a), Term::Compound(b)) => a == b,
            (Term::Var(a), Term::Var(b)) => a == b,
            _ => false,
        }
    }
}

impl Eq for Term {}

impl Hash for Term {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Term::Text(text) => text.hash(state),
            Term::Int(value) => value.hash(state),
            Term::Float(value) => value.to_bits().hash(state),
            other => other.spell(&|_| None, &mut |part| state.write(part)),
        }
    }
}

impl PartialEq<&str> for Term {
    fn eq(&self, other: &&str) -> bool {
        self.as_str() == Some(other)
    }
}

impl From<&str> for Term {
    fn from(text: &str) -> Term {
        Term::Text(text.into())
    }
}

impl From<&Text> for Term {
    fn from(text: &Text) -> Term {
        Term::Text(text.clone())
    }
}

impl From<i64> for Term {
    fn from(value: i64) -> Term {
        Term::Int(value)
    }
}

impl From<bool> for Term {
    fn from(value: bool) -> Term {
        Term::from(if value { "true" } else { "false" })
    }
}

impl From<Record> for Term {
    fn from(record: Record) -> Term {
        Term::Record(Arc::new(record))
    }
}

impl FromIterator<Term> for Term {
    fn from_iter<I: IntoIterator<Item = Term>>(items: I) -> Term {
        Term::List(items.into_iter().collect())
    }
}
