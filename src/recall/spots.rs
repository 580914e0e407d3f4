//! Reads chosen rows of an index: their fields, answers and notes, each different value once.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::hash::Hash;

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::column::{Column, NONE};
use super::index::{Index, Neighbour};
use super::kinds::{Field, Kind};
use super::leaves::Value;
use super::segment::{Origin, Row, Segment};
use crate::memory::EpisodeId;
use crate::term::{Record, Term, Text};

/// Below this many rows, noting which values have been met costs more than it saves.
const FEW: usize = 32;

/// Where a row is in its index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Spot {
    pub(super) segment: u32,
    pub(super) row: u16,
}

/// A value for each of some rows. Until it is merged, a value may be listed more than once.
pub struct Coded<T> {
    /// For each row an index in `values`, or one that is out of range if it has none.
    pub codes: Vec<u32>,
    pub values: Vec<T>,
}

/// One field's value in some row.
#[derive(Clone, Copy)]
pub struct Cell<'a> {
    pub(super) column: &'a Column,
    pub(super) code: u16,
}

impl<'a> Cell<'a> {
    pub fn value(self) -> Value<'a> {
        self.column.values.get(self.code).expect("a cell has a value")
    }

    pub fn to_term(self) -> Term {
        self.value().to_term(self.column.field)
    }
}

impl<T> Coded<T> {
    pub const ABSENT: u32 = u32::MAX;

    pub fn get(&self, row: usize) -> Option<&T> {
        self.values.get(self.codes[row] as usize)
    }

    pub fn rows(&self) -> impl Iterator<Item = Option<&T>> {
        self.codes.iter().map(|code| self.values.get(*code as usize))
    }

    pub fn map<U>(self, change: impl FnMut(T) -> U) -> Coded<U> {
        Coded { codes: self.codes, values: self.values.into_iter().map(change).collect() }
    }

    /// Whether each row has a value that passes a test.
    pub fn test(self, test: impl FnMut(T) -> bool) -> Vec<bool> {
        self.map(test).rows().map(|passed| passed == Some(&true)).collect()
    }

    /// Lists each value once, in the order that the rows first have them.
    pub fn merged(mut self) -> Coded<T>
    where
        T: Hash + Eq,
    {
        let mut values = IndexSet::<T, RandomState>::default();
        let codes: Vec<u32> =
            self.values.into_iter().map(|value| values.insert_full(value).0 as u32).collect();
        for code in &mut self.codes {
            *code = codes.get(*code as usize).copied().unwrap_or(Self::ABSENT);
        }
        Coded { codes: self.codes, values: values.into_iter().collect() }
    }
}

/// `entry` gives a row's dictionary, out of `dictionaries`, its code there, and its value.
fn coded<T>(
    spots: &[Spot],
    dictionaries: usize,
    entry: impl Fn(Spot) -> Option<(usize, u16, T)>,
) -> Coded<T> {
    let mut met = vec![Vec::new(); if spots.len() < FEW { 0 } else { dictionaries }];
    let mut values = Vec::new();
    let codes = spots.iter().map(|spot| {
        let Some((dictionary, code, value)) = entry(*spot) else { return Coded::<T>::ABSENT };
        let mut found = values.len() as u32;
        if let Some(met) = met.get_mut(dictionary) {
            let code = usize::from(code);
            if met.len() <= code {
                met.resize((code + 1).next_power_of_two(), u32::MAX);
            }
            found = found.min(met[code]);
            met[code] = found;
        }
        if found as usize == values.len() {
            values.push(value);
        }
        found
    });
    Coded { codes: codes.collect(), values }
}

impl Index {
    /// Every row that counts, oldest first.
    pub fn spots(&self) -> Vec<Spot> {
        let corrected = !self.schema.renamed.is_empty()
            || self.segments().any(|segment| !segment.heard.is_empty());
        let (mut spots, mut newest, mut interleaved) = (Vec::with_capacity(self.len()), 0, false);
        for (number, segment) in self.numbered().filter(|(_, segment)| segment.len() > 0) {
            let order = segment.by_age();
            interleaved |= segment.rows[usize::from(order[0])].since <= newest;
            newest = newest.max(segment.newest);
            let counts = |row: &&u16| !corrected || self.counts(segment, usize::from(**row));
            spots.extend(order.iter().filter(counts).map(|&row| Spot { segment: number, row }));
        }
        if interleaved {
            spots.sort_by_key(|spot| self.age(*spot));
        }
        spots
    }

    fn at(&self, spot: Spot) -> (&Segment, &Row) {
        let segment = self.segment(spot.segment);
        (segment, &segment.rows[usize::from(spot.row)])
    }

    /// It is greater for a more recent row.
    pub fn age(&self, spot: Spot) -> (u64, EpisodeId) {
        self.at(spot).1.age()
    }

    pub fn episode(&self, spot: Spot) -> EpisodeId {
        self.at(spot).1.episode
    }

    /// When a row was recorded, in seconds since 1970.
    pub fn time(&self, spot: Spot) -> i64 {
        let (segment, row) = self.at(spot);
        segment.time(row)
    }

    /// The answer that came from outside, if the row is a precedent.
    pub fn truth(&self, spot: Spot) -> Option<&Term> {
        let (segment, row) = self.at(spot);
        (row.origin != Origin::Asked).then(|| segment.answer(row))
    }

    /// The agent's own answer, if the row is an ask that nothing has been heard about.
    pub fn given(&self, spot: Spot) -> Option<&Term> {
        let (segment, row) = self.at(spot);
        (row.origin == Origin::Asked).then(|| segment.answer(row))
    }

    pub fn origin(&self, spot: Spot) -> Origin {
        self.at(spot).1.origin
    }

    pub fn note(&self, spot: Spot) -> &Term {
        let (segment, row) = self.at(spot);
        &segment.notes[usize::from(row.note)]
    }

    /// The [identity](super::identity) of its problem.
    pub fn identity(&self, spot: Spot) -> u64 {
        self.at(spot).1.problem
    }

    pub fn neighbour(&self, (spot, distance): (Spot, f64)) -> Neighbour {
        let (segment, row) = self.at(spot);
        Neighbour { episode: row.episode, distance, answer: segment.answer(row).clone() }
    }

    /// A row's fields, by path, as they are compared.
    pub fn fields(&self, spot: Spot) -> Record {
        let fields = self.segment(spot.segment).columns.iter().filter_map(|column| {
            Some((column.path.clone(), column.value(spot.row.into())?.to_term(column.field)))
        });
        Record::new(fields.collect()).expect("a row has one value for a path")
    }

    /// The paths that any row has.
    pub fn paths(&self) -> BTreeSet<&Text> {
        self.segments().flat_map(|segment| &segment.columns).map(|column| &column.path).collect()
    }

    /// Those whose values can part the rows into groups, as identifiers and vectors cannot.
    pub fn features(&self) -> impl Iterator<Item = &Text> {
        let parts = |path: &&Text| !self.is(path, Kind::Identifier) && !self.is(path, Kind::Vector);
        self.paths().into_iter().filter(parts)
    }

    pub fn field(&self, path: &str) -> Option<Field> {
        self.schema.fields.get(path).copied()
    }

    pub fn is(&self, path: &str, kind: Kind) -> bool {
        self.field(path).is_some_and(|field| field.kind == kind)
    }

    pub fn cells(&self, path: &str, spots: &[Spot]) -> Coded<Cell<'_>> {
        let columns: Vec<[Option<&Column>; 2]> = self
            .numbered()
            .map(|(_, segment)| {
                [false, true].map(|numeric| Some(&segment.columns[segment.column(path, numeric)?]))
            })
            .collect();
        coded(spots, columns.len() * 2, |Spot { segment, row }| {
            let cell = |side: usize| {
                let column = columns[segment as usize][side]?;
                let code = column.codes.get(usize::from(row)).filter(|code| **code != NONE)?;
                Some((segment as usize * 2 + side, *code, Cell { column, code: *code }))
            };
            cell(0).or_else(|| cell(1))
        })
    }

    /// Whether each row's value has all of these members or, if it is a text, words.
    pub fn including(&self, cells: Coded<Cell>, members: &[Term]) -> Vec<bool> {
        let mut shared = foldhash::HashMap::<*const Column, Vec<u32>>::default();
        cells.test(|cell| match cell.value() {
            Value::Number(number) => members == [Term::number(number)],
            Value::Vector(_) => false,
            Value::Symbol(_) => {
                let shared = shared
                    .entry(cell.column)
                    .or_insert_with(|| cell.column.postings().shared(members));
                shared[usize::from(cell.code)] as usize == members.len()
            }
        })
    }

    /// The answers of those rows that are precedents.
    pub fn truths(&self, spots: &[Spot]) -> Coded<&Term> {
        let entry =
            |spot: Spot| Some((spot.segment as usize, self.at(spot).1.answer, self.truth(spot)?));
        coded(spots, self.sealed().len() + 1, entry).merged()
    }

    pub fn notes(&self, spots: &[Spot]) -> Coded<&Term> {
        let entry =
            |spot: Spot| Some((spot.segment as usize, self.at(spot).1.note, self.note(spot)));
        coded(spots, self.sealed().len() + 1, entry)
    }
}

impl Value<'_> {
    /// Numbers and dates compare by size, and texts as the language orders them.
    pub fn compare(&self, other: &Value) -> Option<std::cmp::Ordering> {
        match (self, other) {
            (Value::Number(a), Value::Number(b)) => a.partial_cmp(b),
            (Value::Symbol(a), Value::Symbol(b))
                if let (Some(a), Some(b)) = (a.as_str(), b.as_str()) =>
            {
                Some(a.cmp(b))
            }
            _ => self.to_term(None).as_f64()?.partial_cmp(&other.to_term(None).as_f64()?),
        }
    }

    pub fn to_term(&self, field: Option<Field>) -> Term {
        match self {
            Value::Symbol(symbol) => Cow::clone(symbol).into_owned(),
            Value::Number(days) if field.is_some_and(|field| field.kind == Kind::Date) => {
                let moment = jiff::Timestamp::from_millisecond((days * 864e5).round() as i64);
                let iso = moment.unwrap_or_default().to_string();
                iso.strip_suffix("T00:00:00Z").unwrap_or(&iso).into()
            }
            Value::Number(number) => Term::number(*number),
            Value::Vector(unit) => unit.iter().map(|x| Term::number((*x).into())).collect(),
        }
    }
}
