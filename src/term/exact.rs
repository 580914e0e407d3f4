//! A mapping to JSON that loses nothing, for `#[serde(with = "exact")]`.
//!
//! It is the usual one, but for what that cannot tell apart: `{"$compound": [name, args...]}`,
//! `{"$var": 0}`, `{"$float": "2.0"}`, and `{"$record": [name, value]}` for a record that would
//! look like one of these.

use serde::de::{DeserializeSeed, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{JsonSeed, MAX_NESTING, Record, Term, Text};

const MARKS: [&str; 4] = ["$compound", "$var", "$float", "$record"];

/// A term that is read and written this way.
#[derive(Clone, Debug)]
pub struct Exact(pub Term);

impl Serialize for Exact {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serialize(&self.0, serializer)
    }
}

impl<'de> Deserialize<'de> for Exact {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Exact, D::Error> {
        deserialize(deserializer).map(Exact)
    }
}

pub fn serialize<S: Serializer>(term: &Term, serializer: S) -> Result<S::Ok, S::Error> {
    if is_plain(term) { term.serialize(serializer) } else { escaped(term).serialize(serializer) }
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Term, D::Error> {
    // A solve can wrap a problem that is already as deep as the limit allows.
    let term = JsonSeed::new(2 * MAX_NESTING, "").deserialize(deserializer)?;
    let malformed = || D::Error::custom(format_args!("one of {} is malformed", MARKS.join(", ")));
    if is_plain(&term) { Ok(term) } else { unescaped(&term).ok_or_else(malformed) }
}

/// The same for a term that may be absent.
pub mod optional {
    use super::{Deserializer, Exact, Serialize, Serializer, Term};

    pub fn serialize<S: Serializer>(term: &Option<Term>, serializer: S) -> Result<S::Ok, S::Error> {
        term.clone().map(Exact).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Option<Term>, D::Error> {
        super::deserialize(deserializer).map(Some)
    }
}

fn mark(term: &Term) -> Option<(&str, &Term)> {
    let record = term.as_record().filter(|record| record.values().len() == 1)?;
    record
        .fields()
        .map(|(name, value)| (name.as_str(), value))
        .find(|(name, _)| MARKS.contains(name))
}

fn is_plain(term: &Term) -> bool {
    match term {
        Term::Compound(_) | Term::Var(_) => false,
        Term::Float(value) => Term::number(*value) == *term,
        _ => mark(term).is_none() && term.children().iter().all(is_plain),
    }
}

fn single(name: &str, value: Term) -> Term {
    Record::with_names([Text::from(name)].into(), vec![value]).into()
}

/// A list or a record over other children.
fn with_children(term: &Term, children: Vec<Term>) -> Term {
    match term {
        Term::List(_) => children.into_iter().collect(),
        Term::Record(record) => Record::with_names(record.names().clone(), children).into(),
        other => other.clone(),
    }
}

fn escaped(term: &Term) -> Term {
    let children = term.children().iter().map(escaped);
    match (term, mark(term)) {
        (Term::Compound(compound), _) => {
            single("$compound", [(&compound.name).into()].into_iter().chain(children).collect())
        }
        (Term::Var(var), _) => single("$var", Term::Int((*var).into())),
        (Term::Float(value), _) if !is_plain(term) => {
            single("$float", format!("{value:?}").as_str().into())
        }
        (_, Some((name, _))) => {
            single("$record", [name.into()].into_iter().chain(children).collect())
        }
        _ => with_children(term, children.collect()),
    }
}

fn unescaped(term: &Term) -> Option<Term> {
    let each = |terms: &[Term]| terms.iter().map(unescaped).collect::<Option<Vec<_>>>();
    let Some((name, value)) = mark(term) else {
        return Some(with_children(term, each(term.children())?));
    };
    match (name, value.items()) {
        ("$compound", [Term::Text(name), args @ ..]) => {
            Some(Term::apply(name.clone(), each(args)?))
        }
        ("$var", [Term::Int(var)]) => (*var).try_into().ok().map(Term::Var),
        ("$float", [Term::Text(value)]) => {
            value.parse().ok().filter(|value: &f64| value.is_finite()).map(Term::Float)
        }
        ("$record", [Term::Text(name), value]) => Some(single(name, unescaped(value)?)),
        _ => None,
    }
}
