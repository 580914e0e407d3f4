//! All the precedents of one task. A clone is a snapshot: it is cheap, and later rows never reach it.

use std::sync::Arc;

use super::kinds::identity;
use super::schema::Schema;
use super::segment::{Origin, Segment};
use crate::memory::EpisodeId;
use crate::term::Term;

/// A tail of this many rows is sealed, which bounds how much of the log a new process must read.
const TAIL_ROWS: usize = 1024;

/// A problem whose answer came from outside or, in an index of asks, from the agent.
#[derive(Clone, Copy, Debug)]
pub struct Precedent<'a> {
    pub episode: EpisodeId,
    /// The position of the entry that gave the answer.
    pub since: u64,
    /// When that was, in seconds since 1970.
    pub time: i64,
    pub origin: Origin,
    pub problem: &'a Term,
    pub answer: &'a Term,
    /// Anything else that is to be kept. Few rows should differ in it.
    pub note: &'a Term,
}

/// A precedent that a search found.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Neighbour {
    /// Its episode.
    pub episode: EpisodeId,
    /// How far it is from the problem, from 0 to 1.
    pub distance: f64,
    /// The answer that was taught or heard for it.
    pub answer: Term,
}

#[derive(Clone, Debug, Default)]
pub struct Index {
    pub schema: Arc<Schema>,
    /// In the order of the log.
    sealed: Vec<Arc<Segment>>,
    tail: Arc<Segment>,
}

impl Index {
    pub fn new(schema: Arc<Schema>, sealed: Vec<Arc<Segment>>) -> Index {
        Index { schema, sealed, tail: Arc::default() }
    }

    pub fn sealed(&self) -> &[Arc<Segment>] {
        &self.sealed
    }

    /// The segments, newest first.
    pub(super) fn segments(&self) -> impl Iterator<Item = &Segment> {
        std::iter::once(&self.tail).chain(self.sealed.iter().rev()).map(|segment| &**segment)
    }

    /// The segments, oldest first, with the numbers that spots know them by.
    pub(super) fn numbered(&self) -> impl DoubleEndedIterator<Item = (u32, &Segment)> {
        (0..=self.sealed.len() as u32).map(|number| (number, self.segment(number)))
    }

    pub(super) fn segment(&self, number: u32) -> &Segment {
        self.sealed.get(number as usize).unwrap_or(&self.tail)
    }

    /// The index as it was at a position. Only the segment that spans it is made again.
    pub fn until(&self, position: u64) -> Index {
        let known = self.sealed.partition_point(|segment| segment.newest <= position);
        let spanning = self.sealed.get(known).unwrap_or(&self.tail);
        if spanning.newest <= position {
            return self.clone();
        }
        let mut tail = Segment::default();
        tail.absorb(spanning, position);
        tail.index();
        Index { tail: tail.into(), ..Index::new(self.schema.clone(), self.sealed[..known].into()) }
    }

    /// These precedents with the asks of the same task, to be read and no longer added to.
    pub fn with_asks(&self, asks: &Index) -> Index {
        let asked = asks.sealed.iter().chain([&asks.tail]).filter(|segment| segment.len() > 0);
        Index { sealed: asked.chain(&self.sealed).cloned().collect(), ..self.clone() }
    }

    pub fn len(&self) -> usize {
        self.segments().map(Segment::len).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.sealed.is_empty() && self.tail.len() == 0
    }

    /// Adds a precedent that is later than all others. [`Index::settle`] makes it searchable.
    pub fn push(&mut self, precedent: &Precedent) {
        if self.tail.is_full() && precedent.since > self.tail.newest {
            self.seal();
        }
        Arc::make_mut(&mut self.tail).push(precedent, &self.schema);
    }

    /// Adds an index of later precedents, such as another thread has built.
    pub fn append(&mut self, later: Index) {
        self.seal();
        self.sealed.extend(later.sealed);
        self.tail = later.tail;
    }

    /// Whether settling would be heavy work.
    pub fn is_due_to_seal(&self) -> bool {
        self.tail.len() >= TAIL_ROWS
    }

    /// Makes every row searchable.
    pub fn settle(&mut self) {
        if self.is_due_to_seal() {
            self.seal();
        } else if !self.tail.is_indexed() {
            Arc::make_mut(&mut self.tail).index();
        }
    }

    /// Seals the tail, together with any segments before it that are not much larger. So there are
    /// few small segments, and a row is only moved a few times.
    fn seal(&mut self) {
        let mut tail = Arc::unwrap_or_clone(std::mem::take(&mut self.tail));
        while let Some(earlier) =
            self.sealed.pop_if(|earlier| earlier.len() <= tail.len() * 2 && tail.can_merge(earlier))
        {
            tail.absorb(&earlier, u64::MAX);
        }
        if tail.len() > 0 {
            self.sealed.push(tail.seal());
        }
    }

    /// The latest feedback on this very problem.
    pub fn correction(&self, problem: &Term) -> Option<(EpisodeId, &Term)> {
        self.word_on(|| identity(problem), |segment| &segment.corrected)
    }

    /// The latest answer of the task's teacher to this very problem.
    pub fn deferral(&self, problem: &Term) -> Option<(EpisodeId, &Term)> {
        self.word_on(|| identity(problem), |segment| &segment.deferred)
    }

    /// Whether there is either, for the problem with this identity.
    pub fn has_word_on(&self, identity: u64) -> bool {
        self.word_on(|| identity, |segment| &segment.corrected).is_some()
            || self.word_on(|| identity, |segment| &segment.deferred).is_some()
    }

    /// Whether an episode has been checked whatever its answer.
    pub fn is_audited(&self, episode: EpisodeId) -> bool {
        self.segments().any(|segment| {
            let mut rows = segment.heard.get(&episode).into_iter().flatten();
            rows.any(|row| segment.rows[usize::from(*row)].origin != Origin::Feedback)
        })
    }

    fn word_on(
        &self,
        identity: impl Fn() -> u64,
        problems: fn(&Segment) -> &foldhash::HashMap<u64, u16>,
    ) -> Option<(EpisodeId, &Term)> {
        let mut fingerprint = None;
        self.segments()
            .filter(|segment| !problems(segment).is_empty())
            .find_map(|segment| {
                let row = problems(segment).get(fingerprint.get_or_insert_with(&identity))?;
                let row = &segment.rows[usize::from(*row)];
                Some((row.episode, segment.answer(row)))
            })
            .filter(|(_, answer)| !answer.is_null())
    }

    /// The latest feedback on an episode up to a position, and where that feedback is.
    pub fn heard(&self, episode: EpisodeId, as_of: u64) -> Option<(u64, &Term)> {
        self.segments().find_map(|segment| {
            let rows =
                segment.heard.get(&episode)?.iter().map(|row| &segment.rows[usize::from(*row)]);
            rows.filter(|row| row.since <= as_of)
                .max_by_key(|row| row.since)
                .map(|row| (row.since, segment.answer(row)))
        })
    }

    /// Whether no feedback has replaced a row, and its answer is not retired.
    pub(super) fn counts(&self, segment: &Segment, row: usize) -> bool {
        let row = &segment.rows[row];
        (row.origin == Origin::Asked || !segment.answer(row).is_null())
            && self.heard(row.episode, u64::MAX).is_none_or(|(since, _)| since == row.since)
    }

    /// Each case that was taught or lived: the identities of its problem and its answer, and its position.
    pub fn cases(&self) -> impl Iterator<Item = ((u64, u64), u64)> {
        self.segments().flat_map(|segment| {
            let answers: Vec<u64> = segment.answers.iter().map(identity).collect();
            let rows = segment.rows.iter().filter(|row| !row.origin.is_feedback());
            rows.map(move |row| ((row.problem, answers[usize::from(row.answer)]), row.since))
        })
    }

    /// Whether any precedent has this field.
    pub fn has_field(&self, path: &str) -> bool {
        self.has_numbers(path)
            || self.segments().any(|segment| segment.column(path, false).is_some())
    }

    /// Whether any precedent has a number or a date in this field.
    pub fn has_numbers(&self, path: &str) -> bool {
        self.segments().any(|segment| segment.column(path, true).is_some())
    }

    /// The different values of a field that are not held as numbers, segment by segment.
    pub fn symbols<'a>(&'a self, path: &'a str) -> impl Iterator<Item = &'a Term> {
        let columns = self
            .segments()
            .filter_map(move |segment| Some(&segment.columns[segment.column(path, false)?].values));
        columns
            .filter_map(|values| {
                if let super::column::Values::Symbols { values, .. } = values {
                    Some(values)
                } else {
                    None
                }
            })
            .flatten()
    }

    /// The different answers, segment by segment.
    pub fn answers(&self) -> impl Iterator<Item = &Term> {
        self.segments().flat_map(|segment| &segment.answers)
    }
}
