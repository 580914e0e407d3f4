//! Flattens a problem into the values that columns hold, one for each path.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::kinds::{self, Field, Kind, is_reserved};
use super::schema::Schema;
use super::vectors::direction;
use crate::term::{Term, Text};

/// A field's value, as recall compares it.
#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Number(f64),
    /// One value, or a list of two or more different ones in a fixed order.
    Symbol(Cow<'a, Term>),
    /// A direction, as a vector of length 1.
    Vector(Cow<'a, [f32]>),
}

pub fn join<'a>(path: &str, name: &'a str) -> Cow<'a, str> {
    if path.is_empty() { name.into() } else { format!("{path}.{name}").into() }
}

/// Whether a path is this field, or lies inside it.
pub fn is_within(path: &str, field: &str) -> bool {
    path.strip_prefix(field).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// Visits each value under `path` that is no record and no list, and each list of numbers. Any other
/// list adds nothing to the path.
pub fn each_value<'a>(path: &str, value: &'a Term, visit: &mut impl FnMut(&str, &'a Term)) {
    match value {
        Term::Null => {}
        Term::List(items)
            if items.is_empty() || items.iter().any(|item| item.as_f64().is_none()) =>
        {
            items.iter().for_each(|item| each_value(path, item, visit))
        }
        Term::Record(record) => record
            .fields()
            .filter(|(name, _)| !is_reserved(name))
            .for_each(|(name, inner)| each_value(&join(path, name), inner, visit)),
        _ => visit(path, value),
    }
}

/// Visits each path of a problem once, with all its values. The number is the same for the same
/// path in rows of one table, which lets the visitor guess where it belongs.
pub fn leaves<'a>(problem: &'a Term, mut visit: impl FnMut(usize, &str, &[&'a Term])) {
    if let Some(record) = problem.as_record().filter(|record| {
        !record.values().iter().any(|value| matches!(value, Term::List(_) | Term::Record(_)))
    }) {
        let fields = record.names().iter().zip(record.values()).enumerate();
        return fields
            .filter(|(_, (name, value))| !value.is_null() && !is_reserved(name))
            .for_each(|(slot, (name, value))| visit(slot, name, &[value]));
    }
    let mut paths: BTreeMap<Text, Vec<&Term>> = BTreeMap::new();
    each_value("", problem, &mut |path, value| {
        paths.entry(path.into()).or_default().extend(value.items())
    });
    paths.iter().enumerate().for_each(|(slot, (path, values))| visit(slot, path, values));
}

/// The value at each path of a conformed problem.
pub fn values<'a>(problem: &'a Term, schema: &Schema) -> BTreeMap<Text, Value<'a>> {
    let mut found = BTreeMap::new();
    leaves(problem, |_, path, values| {
        let value = Value::read(values, schema.fields.get(path).copied());
        found.extend(value.map(|value| (path.into(), value)));
    });
    found
}

impl<'a> Value<'a> {
    /// Reads the conformed values at one path, by its kind if that is known, and else by their type.
    #[inline]
    pub fn read(values: &[&'a Term], field: Option<Field>) -> Option<Value<'a>> {
        if let Some(Field { kind: Kind::Vector, length, .. }) = field {
            return direction(values, length as usize).map(|unit| Value::Vector(unit.into()));
        }
        let one = |value: &'a Term| match (field.map(|field| field.kind), value.as_f64()) {
            (Some(Kind::Number), number) => number.map(Value::Number),
            (Some(Kind::Date), _) => Some(Value::Number(kinds::date(value.as_str()?)?.1)),
            (None, Some(number)) if values.len() == 1 => Some(Value::Number(number)),
            _ => Some(Value::Symbol(Cow::Borrowed(value))),
        };
        if let [value] = values {
            one(value)
        } else {
            Self::combined(values.iter().filter_map(|value| one(value)))
        }
    }

    /// The mean of some numbers, or the set of some symbols.
    fn combined(values: impl Iterator<Item = Value<'a>>) -> Option<Value<'a>> {
        let (mut numbers, mut symbols) = (Vec::new(), Vec::new());
        values.for_each(|value| match value {
            Value::Number(number) => numbers.push(number),
            Value::Symbol(symbol) => symbols.push(symbol.into_owned()),
            Value::Vector(_) => unreachable!("a vector is read whole"),
        });
        symbols.sort_by_cached_key(Term::to_string);
        symbols.dedup();
        match symbols.len() {
            0 => (!numbers.is_empty()).then(|| {
                Value::Number(
                    numbers
                        .iter()
                        .map(|number| number / numbers.len() as f64)
                        .sum::<f64>()
                        .clamp(f64::MIN, f64::MAX),
                )
            }),
            1 => symbols.pop().map(|symbol| Value::Symbol(Cow::Owned(symbol))),
            _ => Some(Value::Symbol(Cow::Owned(symbols.into_iter().collect()))),
        }
    }
}

/// What a symbol can share with another: a list's items, or with `words` the words of its texts.
pub fn members(symbol: &Term, words: bool) -> Vec<Term> {
    let items = if let Term::List(items) = symbol { items } else { std::slice::from_ref(symbol) };
    let texts = items.iter().filter(|_| words).filter_map(Term::as_str);
    let mut found: Vec<Text> = texts.flat_map(super::words).collect();
    found.sort_unstable();
    found.dedup();
    if found.is_empty() { items.to_vec() } else { found.into_iter().map(Term::Text).collect() }
}
