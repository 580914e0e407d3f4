//! Versions: everything but the precedents that an answer depends on.

use std::collections::{BTreeMap, VecDeque};

use foldhash::HashMap;

use super::{ClauseId, Theory};
use crate::term::{Term, Text};

/// The positions in the log of some theories, in load order.
pub type Shelf = Vec<u64>;

/// One immutable state of an agent's knowledge. A change makes a new version on top of it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Version {
    /// The position of the version that this one was made from, or 0.
    pub parent: u64,
    /// What made it, in words.
    pub reason: String,
    /// If cases came with it, the name of their file, which is empty where there was none.
    pub cases: Option<Text>,
    /// The positions of the earlier cases that their file had too, as first and last of each span.
    pub repeats: Vec<[u64; 2]>,
    /// The written theories, which share one namespace.
    pub theories: Shelf,
    /// The strategies as they were shipped at the time, so that an upgrade does not alter history.
    pub strategies: Shelf,
    /// How each task that has been taught reads its fields.
    pub schemas: BTreeMap<Text, Term>,
    /// The highest clause id given so far.
    pub last_clause: u32,
}

/// The episodes of one task that a learned theory was made from.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Footing {
    pub task: Text,
    /// Those that were only asked, as against the precedents.
    pub asks: bool,
    /// All of them up to this position.
    pub through: u64,
    pub count: u64,
}

impl Version {
    /// Whether the two compile to the same programs.
    pub fn has_theories_of(&self, other: &Version) -> bool {
        (&self.theories, &self.strategies) == (&other.theories, &other.strategies)
    }

    /// Numbers the clauses of `theory`. Those that the theory it replaces had too keep their ids.
    pub fn number(&mut self, theory: &mut Theory, replaced: Option<&Theory>) {
        let mut kept: HashMap<_, VecDeque<ClauseId>> = HashMap::default();
        for clause in replaced.map_or(&[][..], Theory::clauses) {
            kept.entry((&clause.name, &clause.head, &clause.body))
                .or_default()
                .push_back(clause.id);
        }
        let ids = theory.clauses.iter().map(|clause| {
            kept.get_mut(&(&clause.name, &clause.head, &clause.body))
                .and_then(VecDeque::pop_front)
                .unwrap_or_else(|| {
                    self.last_clause += 1;
                    ClauseId(self.last_clause)
                })
        });
        let ids: Vec<ClauseId> = ids.collect();
        drop(kept);
        theory.number(ids);
    }
}
