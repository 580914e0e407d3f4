//! What is left of a problem without its identifiers, dates and reference numbers.
//!
//! Those are what differ when the same case comes up again in next month's file.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::index::Index;
use super::kinds::{Kind, identity};
use super::leaves::values;
use super::schema::Schema;
use super::spots::Spot;
use super::words::words;
use crate::term::{Record, Term, Text};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

fn digits(word: &str) -> usize {
    word.chars().filter(|c| c.is_numeric()).count()
}

/// Whether a word looks like a reference or a date. With fewer digits it may be a size, or a code of a kind.
pub fn is_reference(word: &str) -> bool {
    digits(word) >= 4
        || (digits(word) >= 2 && word.trim_matches(|c: char| !c.is_numeric()).contains('/'))
}

fn is_month(word: &str) -> bool {
    let word = word.trim_matches(|c: char| !c.is_alphabetic()).to_lowercase();
    word.len() >= 3 && MONTHS.iter().any(|month| month.starts_with(&word))
}

/// The words of a text, but for references, and for a month in English with the numbers beside it.
fn lasting_words(text: &str) -> Vec<Text> {
    let parts: Vec<&str> = text.split_whitespace().collect();
    let beside = |place: usize, test: fn(&str) -> bool| {
        [place.wrapping_sub(1), place + 1]
            .iter()
            .any(|other| parts.get(*other).is_some_and(|part| test(part)))
    };
    let is_dated = |place: usize| match digits(parts[place]) {
        0 => is_month(parts[place]) && beside(place, |part| digits(part) > 0),
        _ => is_month(parts[place]) || beside(place, is_month),
    };
    let lasting = (0..parts.len()).filter(|place| !is_dated(*place)).flat_map(|place| {
        // In `UBER*88127` the name stays, and in `7F3A99K2` nothing does.
        let passing = is_reference(parts[place]);
        words(parts[place]).filter(move |word| !passing || digits(word) == 0)
    });
    lasting.collect()
}

/// A hash of what lasts in a problem, unless nothing does.
fn gist(problem: &Term, schema: &Schema) -> Option<u64> {
    let mut lasting = BTreeMap::new();
    for (path, value) in values(problem, schema) {
        let (kind, value) = (schema.fields.get(&path).map(|field| field.kind), value.to_term(None));
        let words = value.as_str().map(lasting_words).filter(|words| !words.is_empty());
        let value = match (kind, value.as_str()) {
            (Some(Kind::Date), _) => continue,
            // A vector beside a text is taken to be of that text, references and all.
            (Some(Kind::Vector), _)
                if schema.fields.values().any(|field| field.kind == Kind::Text) =>
            {
                continue;
            }
            // A description such as `UBER*88127` is different in every row, but is more than an identifier.
            (Some(Kind::Identifier), text)
                if !text.is_some_and(is_reference) || words.is_none() =>
            {
                continue;
            }
            (Some(Kind::Text | Kind::Identifier), _) => {
                words.map_or(value, |words| words.iter().map(Term::from).collect())
            }
            (_, Some(text)) if text.split_whitespace().nth(1).is_some() && digits(text) > 4 => {
                words.map_or(value.clone(), |words| words.iter().map(Term::from).collect())
            }
            _ => value,
        };
        lasting.insert(path, (kind == Some(Kind::Identifier), value));
    }
    let is_telling = lasting.values().any(|(is_identifier, _)| !is_identifier);
    let fields = lasting.into_iter().map(|(path, (_, value))| (path, value)).collect();
    Some(identity(&Record::new(fields).ok().filter(|_| is_telling)?.into()))
}

impl Index {
    fn gist_at(&self, spot: Spot) -> Option<u64> {
        gist(&self.fields(spot).into(), &self.schema)
    }

    /// The latest feedback on a problem with the same gist as this one.
    pub fn correction_like(&self, problem: &Term) -> Option<Spot> {
        let mut wanted = None;
        self.numbered().rev().filter(|(_, segment)| !segment.heard.is_empty()).find_map(
            |(number, segment)| {
                let spot = |row: u16| Spot { segment: number, row };
                let gists = segment.gists.get_or_init(|| {
                    let mut rows: Vec<u16> = segment.heard.values().flatten().copied().collect();
                    rows.sort_by_key(|row| self.age(spot(*row)));
                    rows.into_iter()
                        .filter_map(|row| Some((self.gist_at(spot(row))?, row)))
                        .collect::<HashMap<_, _>>()
                });
                let row =
                    *gists.get(&(*wanted.get_or_insert_with(|| gist(problem, &self.schema)))?)?;
                self.counts(segment, usize::from(row)).then(|| spot(row))
            },
        )
    }

    /// Whether a row came after another that has the same gist, and has another answer.
    pub fn overturns(&self, later: Spot, earlier: Spot) -> bool {
        self.age(later) > self.age(earlier)
            && self.truth(later) != self.truth(earlier)
            && self.gist_at(later) == self.gist_at(earlier)
    }
}
