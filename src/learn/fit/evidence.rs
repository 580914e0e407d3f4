//! Which precedents a model learns from, and which of them can measure it.

use std::sync::Arc;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use crate::memory::EpisodeId;
use crate::recall::{Index, Measure, Origin, Spot};

/// A model is fitted to about this many precedents: all of the latest few, and the rest evenly spaced.
pub const MOST_ROWS: usize = 100_000;
const LATEST: usize = 2000;
/// Feedback is a fair sample where, among this many in a row, at least three asks in four got some.
const STRETCH: usize = 16;

/// The precedents that later ones contradict, as a bit for each row of the index in order. That
/// stays true when a commit moves positions, or the index is read another way.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outdated(Vec<u64>);

impl Outdated {
    pub fn add(&mut self, index: &Index, spot: Spot) {
        let row = index.ordinal(spot);
        self.0.resize(self.0.len().max(row / 64 + 1), 0);
        self.0[row / 64] |= 1 << (row % 64);
    }

    /// Whether a row is a precedent, and is not among them.
    pub fn spare(&self, index: &Index, spot: Spot) -> bool {
        let is_in =
            |row: usize| self.0.get(row / 64).is_some_and(|bits| bits >> (row % 64) & 1 == 1);
        index.truth(spot).is_some() && (self.0.is_empty() || !is_in(index.ordinal(spot)))
    }
}

#[derive(Clone)]
pub struct Evidence {
    pub index: Index,
    /// Those that count, oldest first.
    pub spots: Vec<Spot>,
    pub left_out: usize,
    pub quantity: bool,
    /// The task's own measure of similarity, if it declares one.
    pub declared: Option<Arc<Measure>>,
    pub outdated: Outdated,
    thorough: HashSet<EpisodeId>,
}

impl Evidence {
    pub fn new(
        index: &Index,
        spots: &[Spot],
        quantity: bool,
        declared: Option<Arc<Measure>>,
        outdated: Outdated,
    ) -> Evidence {
        let mut spots = spots.to_vec();
        spots.sort_by_key(|spot| index.age(*spot));
        let (thorough, given) = (thorough(index, &spots), spots.len());
        spots.retain(|spot| outdated.spare(index, *spot));
        Evidence {
            index: index.clone(),
            left_out: given - spots.len(),
            spots,
            quantity,
            declared,
            outdated,
            thorough,
        }
    }

    /// The same, less all that is now known to be outdated.
    pub fn without(&self, outdated: Outdated) -> Evidence {
        let mut rest = Evidence { outdated, ..self.clone() };
        rest.spots.retain(|spot| rest.outdated.spare(&self.index, *spot));
        rest.left_out += self.spots.len() - rest.spots.len();
        rest
    }

    pub fn counts(&self, spot: Spot) -> bool {
        self.outdated.spare(&self.index, spot)
    }

    pub fn sample(&self) -> Vec<Spot> {
        let (earlier, latest) = self.spots.split_at(self.spots.len().saturating_sub(LATEST));
        let count = earlier.len().min(MOST_ROWS - LATEST);
        (0..count)
            .map(|place| earlier[place * earlier.len() / count])
            .chain(latest.iter().copied())
            .collect()
    }

    /// People mostly report wrong answers, so feedback alone says little about how often those are.
    pub fn is_fair(&self, spot: Spot) -> bool {
        self.index.origin(spot) != Origin::Feedback
            || self.thorough.contains(&self.index.episode(spot))
    }
}

/// The episodes that got feedback while nearly everything around them in the log did too.
fn thorough(index: &Index, spots: &[Spot]) -> HashSet<EpisodeId> {
    let heard = spots.iter().filter(|spot| index.origin(**spot) == Origin::Feedback);
    let mut episodes: Vec<EpisodeId> = heard.map(|spot| index.episode(*spot)).collect();
    episodes.sort_unstable();
    let evidence_before =
        |position: u64| spots.partition_point(|spot| index.age(*spot).0 < position) as u64;
    let is_dense = |stretch: &&[EpisodeId]| {
        let [first, last] = [stretch[0], stretch[STRETCH - 1]].map(EpisodeId::position);
        let others =
            (last + 1 - first).saturating_sub(evidence_before(last) - evidence_before(first));
        others * 3 <= STRETCH as u64 * 4
    };
    episodes.windows(STRETCH).filter(is_dense).flatten().copied().collect()
}
