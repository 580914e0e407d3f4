//! The rows of an index in the order that they became evidence.

use std::cmp::Reverse;

use super::Precedent;
use super::index::Index;
use super::spots::Spot;
use crate::memory::EpisodeId;

impl Index {
    /// A position that the first `rows` rows are before, and no other is.
    pub fn position_after(&self, mut rows: usize) -> u64 {
        for (_, segment) in self.numbered() {
            if rows < segment.len() {
                return segment.rows[usize::from(segment.by_age()[rows])].since;
            }
            rows -= segment.len();
        }
        u64::MAX
    }

    /// How many rows it has had, with those that have expired.
    pub fn total(&self) -> usize {
        self.schema.expired + self.len()
    }

    /// A position that divides the rows that it had at this [total](Index::total) from later ones.
    pub fn position_at_total(&self, total: usize) -> u64 {
        self.position_after(total.saturating_sub(self.schema.expired))
    }

    /// The position of its latest row, or 0.
    pub fn newest(&self) -> u64 {
        self.segments().map(|segment| segment.newest).max().unwrap_or(0)
    }

    /// How many of its rows still count.
    pub fn counted(&self) -> usize {
        if self.heard_count() == 0 && self.schema.renamed.is_empty() {
            self.len()
        } else {
            self.spots().len()
        }
    }

    /// How many of its episodes have had feedback.
    pub fn heard_count(&self) -> usize {
        self.segments().map(|segment| segment.heard.len()).sum()
    }

    /// How many rows came before one, with those that have expired.
    pub fn ordinal(&self, spot: Spot) -> usize {
        let (segment, age) = (self.segment(spot.segment), self.age(spot));
        let earlier: usize =
            self.sealed()[..spot.segment as usize].iter().map(|segment| segment.len()).sum();
        self.schema.expired
            + earlier
            + segment.by_age().partition_point(|row| segment.rows[usize::from(*row)].age() < age)
    }

    /// The rows that count and came after a position, oldest first.
    pub fn after(&self, position: u64) -> Vec<Spot> {
        let mut spots = Vec::new();
        for (number, segment) in self.numbered().filter(|(_, own)| own.through() > position) {
            let is_later = |row: &usize| segment.rows[*row].since > position;
            let rows = (0..segment.len()).filter(is_later).filter(|row| self.counts(segment, *row));
            spots.extend(rows.map(|row| Spot { segment: number, row: row as u16 }));
        }
        spots.sort_by_key(|spot| self.age(*spot));
        spots
    }

    /// An index of some precedents alone, which are given oldest first.
    pub fn subset(&self, spots: &[Spot]) -> Index {
        let mut subset = Index::new(self.schema.clone(), Vec::new());
        for &spot in spots {
            let ((since, episode), Some(answer)) = (self.age(spot), self.truth(spot)) else {
                continue;
            };
            let (time, origin, note) = (self.time(spot), self.origin(spot), self.note(spot));
            let problem = &self.fields(spot).into();
            subset.push(&Precedent { episode, since, time, origin, problem, answer, note });
        }
        subset.settle();
        subset
    }

    /// As [`Index::latest`], for an index [with asks](Index::with_asks), whose segments overlap in time.
    pub fn recent(&self, count: usize) -> Vec<Spot> {
        let mut segments: Vec<_> = self.numbered().collect();
        segments.sort_by_key(|(_, segment)| Reverse(segment.newest));
        let mut found = Vec::<(Reverse<(u64, EpisodeId)>, Spot)>::new();
        for (number, segment) in segments {
            if found.get(count.saturating_sub(1)).is_some_and(|(age, _)| age.0.0 > segment.newest) {
                break;
            }
            let aged = |&row: &u16| {
                (Reverse(segment.rows[usize::from(row)].age()), Spot { segment: number, row })
            };
            found.extend(segment.by_age().iter().rev().take(count).map(aged));
            found.sort();
            found.truncate(count);
        }
        let is_plain = self.heard_count() == 0 && self.schema.renamed.is_empty();
        let counts =
            |spot: &Spot| is_plain || self.counts(self.segment(spot.segment), spot.row.into());
        found.into_iter().map(|(_, spot)| spot).filter(counts).collect()
    }

    /// Those of the latest `count` rows that still count, latest first.
    pub fn latest(&self, count: usize) -> Vec<Spot> {
        let (mut spots, mut left) = (Vec::with_capacity(count), count);
        for (number, segment) in self.numbered().rev() {
            let Some(taken) = Some(left.min(segment.len())).filter(|taken| *taken > 0) else {
                continue;
            };
            let order = segment.by_age();
            let rows = order
                .iter()
                .rev()
                .take(taken)
                .filter(|row| self.counts(segment, usize::from(**row)));
            spots.extend(rows.map(|&row| Spot { segment: number, row }));
            left -= taken;
        }
        spots
    }
}
