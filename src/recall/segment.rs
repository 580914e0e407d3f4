//! A run of a task's precedents, as columns. It grows until it is sealed, and never changes after.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;

use super::column::{Column, NONE, Symbols, Values};
use super::derived::embedded_text;
use super::index::Precedent;
use super::kernel::LANES;
use super::kinds::{Field, Kind, identity};
use super::leaves::{Value, leaves};
use super::schema::Schema;
use crate::memory::EpisodeId;
use crate::term::{Term, Text};

/// The most rows in a segment, so that rows and codes fit in 16 bits beside [`NONE`].
pub const SEGMENT_ROWS: usize = NONE as usize;

/// The most rows that one entry of the log may add. They share a segment, which is saved as the
/// rows up to a position.
pub const MOST_AT_ONE_POSITION: usize = 1000;

/// Where a row's answer came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Taught,
    /// Heard by `run`, after the agent had answered.
    Lived,
    Feedback,
    /// The agent itself, so the row is no precedent.
    Asked,
    /// Feedback that would have been given whatever the answer was.
    Audited,
    /// The tool that its task trusts.
    Teacher,
}

impl Origin {
    pub fn is_feedback(self) -> bool {
        matches!(self, Origin::Feedback | Origin::Audited | Origin::Teacher)
    }
}

/// What a segment knows of a precedent, apart from its fields.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub episode: EpisodeId,
    /// The position at which it became evidence.
    pub since: u64,
    /// The identity of its problem.
    pub problem: u64,
    /// Indexes in the segment's answers and notes.
    pub answer: u16,
    pub note: u16,
    pub origin: Origin,
}

impl Row {
    pub fn age(&self) -> (u64, EpisodeId) {
        (self.since, self.episode)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Segment {
    pub(super) rows: Vec<Row>,
    pub(super) answers: Symbols,
    pub(super) notes: Symbols,
    /// The time of the rows from each position on, in order.
    pub(super) times: Vec<(u64, i64)>,
    pub(super) columns: Vec<Column>,
    /// For a sealed segment, its rows oldest first.
    by_age: Option<OnceLock<Vec<u16>>>,
    /// The greatest `since` of its rows.
    pub(super) newest: u64,
    /// The rows that feedback made, by episode and by problem. The latest stands for a problem.
    pub(super) heard: HashMap<EpisodeId, Vec<u16>>,
    pub(super) corrected: HashMap<u64, u16>,
    /// The same for a teacher's answers, which never stand in the way of a person's.
    pub(super) deferred: HashMap<u64, u16>,
    /// Those that were corrections, by the gists of their problems, once that is wanted.
    pub(super) gists: OnceLock<HashMap<u64, Vec<u16>>>,
    /// The columns of each path: of symbols or vectors, and of numbers. Only a field of no kind has both.
    paths: HashMap<Text, [Option<usize>; 2]>,
    /// The column that each slot of the last row went to.
    guesses: Vec<usize>,
    filled: usize,
    indexed: usize,
}

impl Segment {
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// The position of its latest evidence.
    pub fn through(&self) -> u64 {
        self.newest
    }

    pub(super) fn column(&self, path: &str, numeric: bool) -> Option<usize> {
        self.paths.get(path)?[usize::from(numeric)]
    }

    /// Columns are dense, so rows that keep bringing new fields must be cut into short segments.
    fn fits(rows: usize, columns: usize, filled: usize) -> bool {
        rows + MOST_AT_ONE_POSITION <= SEGMENT_ROWS && rows * columns <= 64 * filled + (1 << 16)
    }

    pub(super) fn is_full(&self) -> bool {
        !Self::fits(self.len(), self.columns.len(), self.filled)
    }

    pub(super) fn can_merge(&self, other: &Segment) -> bool {
        let added = other
            .columns
            .iter()
            .filter(|column| self.column(&column.path, column.is_numeric()).is_none())
            .count();
        Self::fits(self.len() + other.len(), self.columns.len() + added, self.filled + other.filled)
    }

    pub(super) fn push(&mut self, precedent: &Precedent, schema: &Schema) {
        let row = self.len();
        leaves(precedent.problem, |slot, path, values| {
            let guess =
                self.guesses.get(slot).copied().filter(|guess| {
                    self.columns.get(*guess).is_some_and(|column| column.path == path)
                });
            let field = guess.map_or_else(
                || schema.fields.get(path).copied(),
                |guess| self.columns[guess].field,
            );
            // A subtask's problem may have its caller's embeddings.
            if field.is_none() && embedded_text(path).is_some() {
                return;
            }
            let Some(value) = Value::read(values, field) else { return };
            let numeric = matches!(value, Value::Number(_));
            let column = guess
                .filter(|guess| self.columns[*guess].is_numeric() == numeric)
                .unwrap_or_else(|| {
                    let column = self.column_for(path, field, numeric);
                    self.guesses.resize(self.guesses.len().max(slot + 1), usize::MAX);
                    self.guesses[slot] = column;
                    column
                });
            self.columns[column].push(row, &value);
            self.filled += 1;
        });
        let respelled =
            schema.answer_field().and_then(|field| field.respell_answer(precedent.answer).ok()?);
        let answer =
            code(&mut self.answers, schema.current(respelled.as_ref().unwrap_or(precedent.answer)));
        let Precedent { episode, since, time, origin, problem, note, .. } = *precedent;
        if self.times.last().is_none_or(|(_, last)| *last != time) {
            self.times.push((since, time));
        }
        let note = code(&mut self.notes, note);
        self.push_row(Row { episode, since, problem: identity(problem), answer, note, origin });
    }

    fn column_for(&mut self, path: &str, field: Option<Field>, numeric: bool) -> usize {
        self.column(path, numeric).unwrap_or_else(|| {
            let values = if numeric {
                Values::numbers(Vec::new())
            } else if field.is_some_and(|field| field.kind == Kind::Vector) {
                Values::Vectors(Default::default())
            } else {
                Values::symbols(Symbols::default())
            };
            self.push_column(Column::new(path.into(), field, values, Vec::new()));
            self.columns.len() - 1
        })
    }

    pub(super) fn push_column(&mut self, column: Column) {
        self.paths.entry(column.path.clone()).or_default()[usize::from(column.is_numeric())] =
            Some(self.columns.len());
        self.filled += column.codes.iter().filter(|code| **code != NONE).count();
        self.columns.push(column);
    }

    #[inline]
    pub(super) fn push_row(&mut self, row: Row) {
        if row.origin.is_feedback() {
            let number = self.len() as u16;
            self.gists.take();
            self.heard.entry(row.episode).or_default().push(number);
            let problems = if row.origin == Origin::Teacher {
                &mut self.deferred
            } else {
                &mut self.corrected
            };
            let latest = problems.entry(row.problem).or_insert(number);
            if self.rows.get(usize::from(*latest)).is_some_and(|other| other.since < row.since) {
                *latest = number;
            }
        }
        self.newest = self.newest.max(row.since);
        self.rows.push(row);
    }

    /// Makes the rows pushed so far searchable. Scales are fitted again each time the rows double.
    pub(super) fn index(&mut self) {
        let rows = self.len();
        let refit = rows.checked_ilog2() != self.indexed.checked_ilog2();
        self.columns.iter_mut().for_each(|column| {
            column.index(if refit || column.bytes.is_empty() { 0 } else { self.indexed }, rows)
        });
        self.indexed = rows;
    }

    pub(super) fn is_indexed(&self) -> bool {
        self.indexed == self.len()
    }

    /// Sorts like rows together, so that whole blocks can be left early, and indexes them for good.
    pub(super) fn seal(mut self) -> Arc<Segment> {
        self.indexed = 0;
        self.index();
        let mut order: Vec<(u128, u16)> = self.sort_keys().into_iter().zip(0..NONE).collect();
        order.sort_unstable();
        let order: Vec<u16> = order.into_iter().map(|(_, row)| row).collect();
        let mut sealed = Segment {
            answers: self.answers,
            notes: self.notes,
            times: self.times,
            rows: Vec::with_capacity(order.len()),
            ..Segment::default()
        };
        order.iter().for_each(|row| sealed.push_row(self.rows[usize::from(*row)]));
        for mut column in self.columns {
            column.reorder(&order);
            sealed.push_column(column);
        }
        sealed.finish()
    }

    pub(super) fn finish(mut self) -> Arc<Segment> {
        (self.indexed, self.by_age) = (self.len(), Some(OnceLock::new()));
        self.columns.iter_mut().for_each(|column| column.seal(self.indexed));
        Arc::new(self)
    }

    /// The bytes of the categories, most varied first, and then the numbers' bits interleaved.
    fn sort_keys(&self) -> Vec<u128> {
        let (numbers, mut categories): (Vec<&Column>, Vec<&Column>) =
            self.columns.iter().partition(|column| column.is_numeric());
        categories
            .retain(|column| !column.is(Kind::Identifier) && column.values.len() * 8 <= self.len());
        categories.sort_by_key(|column| std::cmp::Reverse(column.values.len()));
        categories.truncate(size_of::<u128>());
        let bits = (0..8).rev().flat_map(|bit| numbers.iter().map(move |column| (*column, bit, 1)));
        let parts = categories
            .iter()
            .map(|column| (*column, 0, 8))
            .chain(bits.take(32.min(128 - 8 * categories.len())));
        let mut keys = vec![0_u128; self.len()];
        for (column, shift, width) in parts {
            for (keys, bytes) in keys.chunks_mut(LANES).zip(&column.bytes) {
                keys.iter_mut().zip(bytes.0).for_each(|(key, byte)| {
                    *key = *key << width | u128::from(byte >> shift & u8::MAX >> (8 - width))
                });
            }
        }
        keys
    }

    /// Adds the rows that another segment had up to a position.
    pub(super) fn absorb(&mut self, other: &Segment, position: u64) {
        let start = self.len();
        let taken: Vec<usize> =
            (0..other.len()).filter(|row| other.rows[*row].since <= position).collect();
        for column in &other.columns {
            let mut own = None;
            for (row, value) in
                (start..).zip(&taken).filter_map(|(row, from)| Some((row, column.value(*from)?)))
            {
                let own = *own.get_or_insert_with(|| {
                    self.column_for(&column.path, column.field, column.is_numeric())
                });
                self.columns[own].push(row, &value);
                self.filled += 1;
            }
        }
        for row in taken.into_iter().map(|row| &other.rows[row]) {
            let answer = code(&mut self.answers, other.answer(row));
            let note = code(&mut self.notes, &other.notes[usize::from(row.note)]);
            self.push_row(Row { answer, note, ..*row });
        }
        self.times.extend(other.times.iter().filter(|(since, _)| *since <= position));
        self.times.sort_unstable();
    }

    pub(super) fn answer(&self, row: &Row) -> &Term {
        &self.answers[usize::from(row.answer)]
    }

    pub(super) fn time(&self, row: &Row) -> i64 {
        let later = self.times.partition_point(|(since, _)| *since <= row.since);
        self.times[..later].last().map_or(0, |(_, time)| *time)
    }

    pub(super) fn by_age(&self) -> Cow<'_, [u16]> {
        let sorted = || {
            let mut order: Vec<u16> = (0..self.len() as u16).collect();
            order.sort_unstable_by_key(|row| self.rows[usize::from(*row)].age());
            order
        };
        self.by_age.as_ref().map_or_else(|| sorted().into(), |kept| kept.get_or_init(sorted).into())
    }
}

#[inline]
fn code(symbols: &mut Symbols, term: &Term) -> u16 {
    if symbols.first() == Some(term) {
        return 0;
    }
    symbols.get_index_of(term).unwrap_or_else(|| symbols.insert_full(term.clone()).0) as u16
}
