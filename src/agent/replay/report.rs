//! What a replay found.

use std::fmt;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use serde::Serialize;

use super::Replay;
use crate::memory::EpisodeId;
use crate::term::{Term, Text};

/// What [`Agent::replay`](crate::Agent::replay) found.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Replayed {
    /// The counts, over all the agents covered.
    #[serde(flatten)]
    pub tally: Tally,
    /// Each agent's own, if all agents were covered.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub agents: IndexMap<Text, Tally>,
    /// The first differences of each kind, in the order of the log.
    #[serde(skip)]
    pub differences: Vec<Difference>,
    /// The clauses that changed answers, the one that changed most first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub clauses: Vec<Blamed>,
    /// Likely mistakes.
    #[serde(skip)]
    pub warnings: Vec<String>,
    #[serde(skip)]
    blamed: IndexMap<Culprit, Tally, RandomState>,
    /// How many more differences of each kind it has room for.
    #[serde(skip)]
    room: [usize; Effect::ALL.len()],
}

/// How many episodes came out which way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Tally {
    /// All that were solved again: the sum of the next three.
    pub episodes: usize,
    /// Those that came out as they had.
    pub same: usize,
    /// Those that did not.
    pub changed: usize,
    /// Those that only differ because something that they could see has been forgotten, or has expired.
    pub erased: usize,
    /// What the changes come to, under a candidate.
    #[serde(flatten)]
    pub effects: Option<Effects>,
}

/// What a candidate does to the answers that it changes. One answer may count in several ways.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Effects {
    /// They were not right, and now are. A quantity only has to come nearer to the truth.
    pub fixed: usize,
    /// They were right, and now are not. A quantity only has to move away.
    pub broken: usize,
    /// They had an answer, and now have none.
    pub unanswered: usize,
    /// They now end in a fault.
    pub faults: usize,
    /// They need a reply from a tool that was not recorded, so how they would come out is not known.
    pub unrecorded: usize,
    /// They are broken, end in a fault, or have lost an answer that was not known to be wrong.
    pub regressions: usize,
    /// The episodes, changed or not, whose truth has been heard.
    pub heard: usize,
}

/// An episode that came out otherwise.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// Whose it is.
    pub agent: Text,
    /// The episode.
    pub episode: EpisodeId,
    /// Its task.
    pub task: Text,
    /// Its problem.
    pub problem: Term,
    /// How it differs.
    pub effect: Effect,
    /// Its answer then.
    pub was: Option<Term>,
    /// Its answer in the replay.
    pub now: Option<Term>,
    /// The right answer, under a candidate, if that has been heard.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub truth: Option<Term>,
    /// The first step that differs.
    pub step: Parting,
    /// The clause of a candidate that is responsible, unless it is a declaration or a model that is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clause: Option<Culprit>,
}

/// How an episode differs. Of those that apply, it is the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Effect {
    /// Something that it could see has been forgotten.
    Erased,
    /// It needs a reply from a tool that was not recorded.
    Unrecorded,
    /// It ends in a fault.
    Fault,
    /// It was right, and is not.
    Broken,
    /// It has lost its answer.
    Unanswered,
    /// It was not right, and is.
    Fixed,
    /// Any other way.
    Changed,
}

/// Where a replay leaves the record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Parting {
    /// The step's number, from 1. Those before it are the same.
    pub number: usize,
    /// What happened then.
    pub was: String,
    /// What happened in the replay.
    pub now: String,
}

/// A clause that one side has and the other has not.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[non_exhaustive]
pub struct Culprit {
    /// Its file and line.
    pub place: String,
    /// The clause, on one line.
    pub text: String,
    /// What the candidate does to it.
    pub edit: Edit,
}

/// What a candidate does to a clause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Edit {
    /// It adds it, perhaps in place of one like it.
    New,
    /// It takes it out.
    Removed,
    /// It tries it before one that used to come first.
    Moved,
}

/// A clause, and the answers that it changed.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Blamed {
    /// The clause.
    #[serde(flatten)]
    pub clause: Culprit,
    /// How many.
    pub changed: usize,
    /// How many of them it fixed.
    pub fixed: usize,
    /// How many it broke.
    pub broken: usize,
}

impl Effect {
    const ALL: [Effect; 7] = {
        use Effect::*;
        [Erased, Unrecorded, Fault, Broken, Unanswered, Fixed, Changed]
    };
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Edit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

impl Tally {
    /// Whether a gate should fail: a candidate has regressions or could not be tried for want of a tool, or an exact replay has any change.
    pub fn has_regressed(&self) -> bool {
        self.effects.map_or(self.changed, |effects| effects.regressions + effects.unrecorded) > 0
    }

    pub(super) fn add(&mut self, other: &Tally) {
        self.episodes += other.episodes;
        self.same += other.same;
        self.changed += other.changed;
        self.erased += other.erased;
        if let Some(other) = other.effects {
            self.effects =
                Some(self.effects.unwrap_or_default().with(other, |own, other| own + other));
        }
    }
}

impl Effects {
    pub(super) fn with(self, other: Effects, each: fn(usize, usize) -> usize) -> Effects {
        Effects {
            fixed: each(self.fixed, other.fixed),
            broken: each(self.broken, other.broken),
            unanswered: each(self.unanswered, other.unanswered),
            faults: each(self.faults, other.faults),
            unrecorded: each(self.unrecorded, other.unrecorded),
            regressions: each(self.regressions, other.regressions),
            heard: each(self.heard, other.heard),
        }
    }
}

impl Replayed {
    pub(super) fn new(replay: &Replay) -> Replayed {
        let effects = replay.candidate.as_ref().map(|_| Effects::default());
        Replayed {
            tally: Tally { effects, ..Tally::default() },
            agents: IndexMap::new(),
            differences: Vec::new(),
            clauses: Vec::new(),
            warnings: Vec::new(),
            blamed: IndexMap::default(),
            room: [replay.examples; _],
        }
    }

    pub(super) fn blame(&mut self, clause: Culprit, tally: &Tally) {
        self.blamed.entry(clause).or_default().add(tally);
    }

    /// Describes a difference, if there is room for one more of its kind.
    pub(super) fn show(&mut self, effect: Effect, difference: impl FnOnce() -> Difference) {
        if let Some(room) = self.room[effect as usize].checked_sub(1) {
            self.room[effect as usize] = room;
            self.differences.push(difference());
        }
    }

    /// Adds what was found later in the log.
    pub(super) fn take(&mut self, later: Replayed) {
        self.tally.add(&later.tally);
        later.blamed.into_iter().for_each(|(clause, tally)| self.blame(clause, &tally));
        later.differences.into_iter().for_each(|one| self.show(one.effect, || one));
    }

    pub(super) fn take_agent(&mut self, agent: &Text, own: Replayed, is_one_of_all: bool) {
        let whose = if is_one_of_all { format!("agent `{agent}`: ") } else { String::new() };
        self.warnings.extend(own.warnings.iter().map(|warning| format!("{whose}{warning}")));
        self.agents.extend(is_one_of_all.then(|| (agent.clone(), own.tally)));
        self.take(own);
    }

    pub(super) fn concluded(mut self) -> Replayed {
        let blamed = std::mem::take(&mut self.blamed);
        let ranked = blamed.sorted_by(|_, one, _, other| other.changed.cmp(&one.changed));
        self.clauses.extend(ranked.map(|(clause, Tally { changed, effects, .. })| {
            let Effects { fixed, broken, .. } = effects.unwrap_or_default();
            Blamed { clause, changed, fixed, broken }
        }));
        if let Some(Effects { unrecorded: count @ 1.., .. }) = self.tally.effects {
            self.warnings.push(format!("{} would call a tool with no reply on record; a replay calls none, so what the candidate does there is not known", crate::agent::error::counted(count, "episode")));
        }
        if self.tally.episodes == 0 {
            self.warnings.push("there was nothing to replay: only episodes that were asked or run are solved again, and taught cases are not".into());
        } else if self.tally.effects.is_some_and(|effects| effects.heard == 0) {
            self.warnings.push("no truth has been heard about these episodes, so none can count as fixed or broken".into());
        }
        self
    }
}
