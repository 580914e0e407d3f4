//! What a segment's rows say, in a form that does not depend on how they lie in segments.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use super::index::Index;
use super::leaves::Value;
use super::segment::Segment;
use crate::memory::EpisodeId;

impl Index {
    /// The age of each row with a hash of all else that it holds, oldest first.
    pub fn digests(&self) -> Vec<((u64, EpisodeId), u64)> {
        let mut all: Vec<_> = self.segments().flat_map(Segment::digests).collect();
        all.sort_unstable();
        all
    }
}

impl Segment {
    fn digests(&self) -> impl Iterator<Item = ((u64, EpisodeId), u64)> {
        let state = FixedState::default();
        self.rows.iter().enumerate().map(move |(number, row)| {
            let note = &self.notes[usize::from(row.note)];
            let own = (row.problem, self.answer(row), note, row.origin as u8, self.time(row));
            let cells = self.columns.iter().filter_map(|column| {
                let value = match column.value(number)? {
                    Value::Number(number) => number.to_bits(),
                    other => state.hash_one(other.to_term(None)),
                };
                Some(state.hash_one((&column.path, value)))
            });
            (row.age(), cells.fold(state.hash_one(own), u64::wrapping_add))
        })
    }
}
