//! Tells whether two problems are the same case come up again, as in next month's file: they differ
//! only in identifiers, dates and reference numbers.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::index::Index;
use super::kinds::{Kind, identity};
use super::leaves::values;
use super::schema::Schema;
use super::spots::Spot;
use super::words::words;
use crate::memory::Trial;
use crate::term::{Term, Text};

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
/// A code is no reference, but says what kind of case it is, if this many of the neighbours with a
/// problem's gist have it, and one in twenty.
const RECURRING: usize = 3;
/// How many of the latest corrections with a problem's gist are compared with it.
const MOST_CORRECTIONS: usize = 200;

/// Whether a word may be a reference number, or a part of a date.
pub fn has_digit(word: &str) -> bool {
    word.contains(char::is_numeric)
}

fn is_month(word: &str) -> bool {
    word.len() >= 3 && MONTHS.iter().any(|month| month.starts_with(word))
}

/// Whether a word with digits is a day, a month or a year, as `3rd`, `2024` and `07feb25` are.
fn is_date_part(word: &str) -> bool {
    let number = word.trim_end_matches(['s', 't', 'n', 'd', 'r', 'h']);
    is_month(word.trim_matches(char::is_numeric))
        || matches!(number.parse(), Ok(0..=31 | 1990..=2100))
}

/// A problem, taken apart.
struct Parts {
    /// What must be the same, by field.
    gist: Vec<Term>,
    numbers: BTreeMap<Text, Term>,
    /// The words with digits that are no dates.
    codes: BTreeSet<Text>,
    /// Whether the gist has more than the names in identifiers.
    is_telling: bool,
}

impl Parts {
    fn of(problem: &Term, schema: &Schema) -> Parts {
        let mut parts = Parts {
            gist: Vec::new(),
            numbers: BTreeMap::new(),
            codes: BTreeSet::new(),
            is_telling: false,
        };
        let has_text = schema.fields.values().any(|field| field.kind == Kind::Text);
        for (path, value) in values(problem, schema) {
            let lasting =
                match (schema.fields.get(&path).map(|field| field.kind), value.to_term(None)) {
                    // A vector beside a text is taken to be of that text, references and all.
                    (Some(Kind::Vector), _) if has_text => continue,
                    (Some(Kind::Date), _) => continue,
                    (Some(Kind::Number), number) => {
                        parts.numbers.insert(path, number);
                        continue;
                    }
                    // `UBER*88127` is different in every row, but its name lasts.
                    (Some(Kind::Identifier), id) => {
                        let name =
                            id.as_str().filter(|id| has_digit(id)).and_then(|id| words(id).next());
                        let is_name = |name: &Text| {
                            !has_digit(name) && !name.chars().all(|c| c.is_ascii_hexdigit())
                        };
                        parts.gist.extend(
                            name.filter(is_name).map(|name| Term::apply(path, [Term::Text(name)])),
                        );
                        continue;
                    }
                    (kind, Term::Text(text))
                        if kind == Some(Kind::Text) || (has_digit(&text) && text.contains(' ')) =>
                    {
                        parts.lasting_words(&text)
                    }
                    (_, value) => value,
                };
            parts.is_telling = true;
            parts.gist.push(Term::apply(path, [lasting]));
        }
        parts
    }

    /// The words of a text, but for those with digits and for a month in English beside one.
    fn lasting_words(&mut self, text: &str) -> Term {
        let words: Vec<Text> = words(text).collect();
        let is_numbered = |place: usize| words.get(place).is_some_and(|word| has_digit(word));
        let is_dated = |place: usize| {
            is_month(&words[place])
                && (is_numbered(place.wrapping_sub(1)) || is_numbered(place + 1))
        };
        let lasting: Term = (0..words.len())
            .filter(|place| !is_numbered(*place) && !is_dated(*place))
            .map(|place| Term::from(&words[place]))
            .collect();
        if lasting.items().is_empty() {
            return text.into();
        }
        self.codes
            .extend(words.iter().filter(|word| has_digit(word) && !is_date_part(word)).cloned());
        lasting
    }

    fn key(&self) -> u64 {
        identity(&self.gist.iter().cloned().collect())
    }

    /// Whether another has the same gist, and the same numbers but for those that are `idle`.
    fn is_like(&self, other: &Parts, idle: &[&Text]) -> bool {
        let [ours, theirs] = [self, other].map(|side| {
            side.numbers.iter().filter(|(path, _)| !idle.contains(path)).collect::<Vec<_>>()
        });
        self.gist == other.gist && ours == theirs && (self.is_telling || !ours.is_empty())
    }
}

impl Index {
    fn parts_at(&self, spot: Spot) -> Parts {
        Parts::of(&self.fields(spot).into(), &self.schema)
    }

    /// The feedback that changed the answer to a problem which may be like this one, latest first.
    /// `idle` are the fields of numbers that have no bearing on the answer.
    pub fn corrections_like(&self, problem: &Term, idle: &[&Text]) -> Vec<Spot> {
        if self.heard_count() == 0 {
            return Vec::new();
        }
        let own = Parts::of(problem, &self.schema);
        let each = self.numbered().rev().filter(|(_, segment)| !segment.corrected.is_empty());
        let corrections = each.flat_map(|(number, segment)| {
            let spot = move |row: &u16| Spot { segment: number, row: *row };
            let gists = segment.gists.get_or_init(|| {
                let mut rows: Vec<u16> = segment.heard.values().flatten().copied().collect();
                rows.retain(|row| {
                    self.origin(spot(row)) != super::Origin::Teacher
                        && Trial::read(self.note(spot(row))).verdict != "right"
                });
                rows.sort_by_key(|row| self.age(spot(row)));
                let mut gists = HashMap::<u64, Vec<u16>>::default();
                rows.iter().for_each(|row| {
                    gists.entry(self.parts_at(spot(row)).key()).or_default().push(*row)
                });
                gists
            });
            gists
                .get(&own.key())
                .into_iter()
                .flatten()
                .rev()
                .filter(move |row| self.counts(segment, usize::from(**row)))
                .map(spot)
        });
        corrections
            .take(MOST_CORRECTIONS)
            .filter(|spot| own.is_like(&self.parts_at(*spot), idle))
            .collect()
    }

    /// The first of those that is of the same case, to judge by the problem's neighbours, unless a
    /// later precedent of that case says otherwise, or its answer has twice been a passing exception.
    pub fn standing_correction(
        &self,
        problem: &Term,
        corrections: &[Spot],
        near: &[Spot],
        idle: &[&Text],
    ) -> Option<Spot> {
        let own = Parts::of(problem, &self.schema);
        let near: Vec<(Spot, Parts)> = near
            .iter()
            .map(|spot| (*spot, self.parts_at(*spot)))
            .filter(|(_, parts)| parts.gist == own.gist)
            .collect();
        let recurs = |code: &Text| {
            near.iter().filter(|(_, parts)| parts.codes.contains(code)).count()
                >= RECURRING.max(near.len() / 20)
        };
        let is_same = |other: &Parts| {
            own.is_like(other, idle) && !own.codes.symmetric_difference(&other.codes).any(recurs)
        };
        let correction = *corrections.iter().find(|spot| is_same(&self.parts_at(**spot)))?;
        let same = || near.iter().filter(|(_, parts)| is_same(parts)).map(|(spot, _)| *spot);
        let agrees = |spot: &Spot| self.truth(*spot) == self.truth(correction);
        let contradicted = same().filter(|spot| !agrees(spot)).map(|spot| self.age(spot)).max();
        let exceptions =
            same().filter(|spot| agrees(spot) && Some(self.age(*spot)) < contradicted).count();
        (contradicted < Some(self.age(correction)) && exceptions < 2).then_some(correction)
    }
}
