//! The mapping between terms and JSON.

use std::fmt;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::ser::{SerializeMap, Serializer};
use serde::{Deserializer, Serialize};

use super::{Record, Term, Text};

impl Term {
    /// Reads one JSON value that nests at most `nesting` deep.
    ///
    /// # Errors
    /// Fails on bad syntax, deeper nesting, a repeated key, or a whole number that would lose digits.
    pub fn from_json(text: &str, nesting: usize) -> serde_json::Result<Term> {
        let mut reader = serde_json::Deserializer::from_str(text);
        reader.disable_recursion_limit();
        let term = JsonSeed::new(nesting, text).deserialize(&mut reader)?;
        reader.end().map(|()| term)
    }
}

/// Deserializes a term, refusing one that nests too deep before the stack can overflow.
#[derive(Clone, Copy, Debug)]
pub struct JsonSeed<'a> {
    limit: usize,
    depth: usize,
    source: &'a str,
}

impl<'a> JsonSeed<'a> {
    /// A seed for a value that nests at most `limit` deep. `source` is its text, if there is one.
    pub fn new(limit: usize, source: &'a str) -> Self {
        JsonSeed { limit, depth: 0, source }
    }

    fn inner<E: de::Error>(self) -> Result<Self, E> {
        if self.depth >= self.limit {
            return Err(E::custom(format_args!(
                "the value is nested deeper than the limit of {}",
                self.limit
            )));
        }
        Ok(JsonSeed { depth: self.depth + 1, ..self })
    }

    /// Whether `value` was written as a whole number too long for 64 bits, and so has been rounded.
    fn was_rounded(self, value: f64) -> bool {
        let size = value.abs();
        let written = |word: &str| {
            word.len() > 18 && word.bytes().all(|b| b.is_ascii_digit()) && word.parse() == Ok(size)
        };
        size >= i64::MAX as f64
            && self
                .source
                .split(|c: char| !c.is_ascii_alphanumeric() && !".\"".contains(c))
                .any(written)
    }
}

impl<'de> DeserializeSeed<'de> for JsonSeed<'_> {
    type Value = Term;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Term, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for JsonSeed<'_> {
    type Value = Term;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Term, E> {
        Ok(Term::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Term, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Term, E> {
        Ok(Term::Int(value))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Term, E> {
        Ok(i64::try_from(value).map_or_else(|_| Term::Text(value.to_string().into()), Term::Int))
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Term, E> {
        if self.was_rounded(value) {
            return Err(E::custom(
                "a whole number this long would lose digits, so put it in quotes",
            ));
        }
        Ok(Term::number(value))
    }

    fn visit_str<E>(self, value: &str) -> Result<Term, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Term, A::Error> {
        let inner = self.inner()?;
        std::iter::from_fn(|| seq.next_element_seed(inner).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Term, A::Error> {
        let (inner, mut fields) = (self.inner()?, Vec::new());
        while let Some(name) = map.next_key::<Text>()? {
            fields.push((name, map.next_value_seed(inner)?));
        }
        let twice = |name| de::Error::custom(format_args!("the key {name:?} occurs twice"));
        Record::new(fields).map(Term::from).map_err(twice)
    }
}

/// A compound is `{"functor", "args"}`, and an unbound variable is `null`.
impl Serialize for Term {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Term::Null | Term::Var(_) => serializer.serialize_unit(),
            Term::Int(value) => serializer.serialize_i64(*value),
            Term::Float(value) => serializer.serialize_f64(*value),
            Term::Text(text) => match text.parse() {
                Ok(truth) => serializer.serialize_bool(truth),
                Err(_) => serializer.serialize_str(text),
            },
            Term::List(items) => serializer.collect_seq(items.iter()),
            Term::Record(record) => serializer.collect_map(record.fields()),
            Term::Compound(compound) => {
                let mut map = serializer.serialize_map(Some(2))?;
                map.serialize_entry("functor", &compound.name)?;
                map.serialize_entry("args", &compound.args)?;
                map.end()
            }
        }
    }
}
