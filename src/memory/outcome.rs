//! How a task went: the methods that failed, and what answered.
//!
//! These types serialize as an export has them, so their names are part of that format.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::EpisodeId;
use crate::term::{Term, exact};
use crate::theory::ClauseId;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Outcome {
    #[serde(default, with = "exact::optional", skip_serializing_if = "Option::is_none")]
    pub answer: Option<Term>,
    /// The methods that failed, in the order that they were tried.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed: Vec<ClauseId>,
    pub basis: Basis,
    /// There is one if any of its methods called a tool.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bill: Option<Box<Bill>>,
}

/// What a task's methods spent on tools.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bill {
    /// For each method that called any, by itself or through its subtasks.
    pub costs: Vec<(ClauseId, f32)>,
    /// The method that answered had a reply from one.
    pub replied: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// This very problem was corrected, in that episode.
    Feedback(EpisodeId),
    Method(ClauseId),
    Learned(ClauseId),
    /// A method in Rust was called. It has what stopped it, if anything did.
    Bound(Option<Box<str>>),
    /// A tool was called, at this cost. It has what stopped it, if anything did.
    Tool(f32, Option<Box<str>>),
    /// An answer that is not the resolution's is that of the task's teacher, or else its fallback.
    Impasse(Box<Resolution>),
    /// It came to neither a method nor an impasse. A subtask does so when its caller's budget ends.
    Unfinished,
    /// It repeated something that has been forgotten.
    Erased,
}

/// Why a task could not go on by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ImpasseKind {
    /// The task has no method for the problem.
    NoMethod,
    /// It has several, and choosing among them is a task of its own.
    SeveralMethods,
    /// Each of its methods failed.
    AllFailed,
    /// Its methods used all the steps that it allows them.
    BudgetSpent,
}

impl ImpasseKind {
    pub(crate) const ALL: [ImpasseKind; 4] = [
        ImpasseKind::NoMethod,
        ImpasseKind::SeveralMethods,
        ImpasseKind::AllFailed,
        ImpasseKind::BudgetSpent,
    ];

    /// Its name in theories and in JSON.
    pub fn name(self) -> &'static str {
        ["no_method", "several_methods", "all_failed", "budget_spent"][self as usize]
    }
}

impl fmt::Display for ImpasseKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The metatask that an impasse opened, and how it went.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Resolution {
    pub kind: ImpasseKind,
    #[serde(with = "exact")]
    pub strategy: Term,
    #[serde(default, with = "exact::optional", skip_serializing_if = "Option::is_none")]
    pub answer: Option<Term>,
    /// The precedents relied on, nearest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub precedents: Vec<Cited>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub moves: Vec<Move>,
}

/// Something that happened in a metatask.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Move {
    /// An inference method had no answer. It has what stopped it, if it did not run to its end.
    Lost(#[serde(with = "exact")] Term, Option<Box<str>>),
    /// Of several inference methods, this is the most preferred that answered.
    Won(#[serde(with = "exact")] Term),
    /// A method was run on the problem, and failed.
    Failed(ClauseId),
    /// A method was run on the problem, and gave the answer.
    Reused(ClauseId),
    /// The answer came from this many episodes, which meet this list of criteria.
    Matched(u64, #[serde(with = "exact")] Term),
    /// The answer came from these clauses, which were made for it.
    Constructed(Box<str>),
    /// The answer is that of the task's model.
    Modelled,
    /// It is that of a correction of a like problem.
    Corrected,
    /// The model had no answer, since the problem is like no precedent.
    Unrelated,
    /// It is right with about this probability.
    Confidence(f32),
    /// It was to keep to this error rate, and has a reason why it does not, if it does not.
    Bounded(f64, Option<Box<str>>),
    /// It was this, and was not given.
    Withheld(#[serde(with = "exact")] Term),
    /// A plan was searched for. This record says how that went.
    Searched(#[serde(with = "exact")] Term),
    /// The strategy said this of its work.
    Remarked(Box<str>),
    /// The answer that was given is that of the task's teacher.
    Deferred,
    /// The teacher checked the strategy's answer.
    Audited,
    /// The choice among methods went by this.
    Weighed(TrackRecord),
}

/// How a method had done on problems like one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TrackRecord {
    pub method: ClauseId,
    pub tried: u32,
    pub failed: u32,
    /// What one try was taken to cost.
    pub cost: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cited {
    pub episode: EpisodeId,
    /// There is none if the strategy did not retrieve by similarity.
    pub distance: Option<f32>,
}

impl Cited {
    /// How many precedents one answer cites at most.
    pub const MOST: usize = 25;
}

impl Resolution {
    /// The error rate that was asked for, and what kept the answer from being given at it.
    pub fn doubt(&self) -> Option<(f64, &str)> {
        self.moves.iter().rev().find_map(|made| match made {
            Move::Bounded(rate, doubt) => Some((*rate, doubt.as_deref()?)),
            _ => None,
        })
    }

    /// The answer that it found and did not give.
    pub fn withheld(&self) -> Option<&Term> {
        self.moves
            .iter()
            .find_map(|made| if let Move::Withheld(answer) = made { Some(answer) } else { None })
    }

    /// The record of each search for a plan.
    pub fn searches(&self) -> impl Iterator<Item = &Term> {
        self.moves
            .iter()
            .filter_map(|made| if let Move::Searched(own) = made { Some(own) } else { None })
    }

    pub fn track_records(&self) -> impl Iterator<Item = &TrackRecord> {
        self.moves
            .iter()
            .filter_map(|made| if let Move::Weighed(own) = made { Some(own) } else { None })
    }

    pub fn confidence(&self) -> Option<f32> {
        self.moves
            .iter()
            .find_map(|made| if let Move::Confidence(own) = made { Some(*own) } else { None })
    }

    /// Takes its answer back unless that was found to keep to a rate. `unmeasured` is the reason
    /// where nothing has looked into that.
    pub fn withhold(&mut self, rate: f64, unmeasured: impl FnOnce() -> String) {
        let is_held = |made: &Move| matches!(made, Move::Bounded(_, None));
        let Some(answer) = self.answer.take_if(|_| !self.moves.iter().any(is_held)) else { return };
        if self.doubt().is_none() {
            self.moves.push(Move::Bounded(rate, Some(unmeasured().into())));
        }
        self.moves.retain(|made| !matches!(made, Move::Reused(_)));
        self.moves.push(Move::Withheld(answer));
    }

    /// What stopped an inference method, if that left the impasse with no answer.
    pub fn failure(&self) -> Option<&str> {
        self.moves.iter().filter(|_| self.answer.is_none()).find_map(|made| match made {
            Move::Lost(_, failure) => failure.as_deref(),
            _ => None,
        })
    }
}

impl Outcome {
    pub const UNFINISHED: Outcome = Outcome::new(None, Basis::Unfinished);

    /// One that no method was tried for.
    pub const fn new(answer: Option<Term>, basis: Basis) -> Outcome {
        Outcome { answer, failed: Vec::new(), basis, bill: None }
    }

    pub fn has(&self, made: &Move) -> bool {
        self.resolution().is_some_and(|met| met.moves.contains(made))
    }

    /// Its answer, if the task's teacher gave or confirmed that.
    pub fn taught(&self) -> Option<&Term> {
        self.answer.as_ref().filter(|_| self.has(&Move::Deferred) || self.has(&Move::Audited))
    }

    /// What it would have answered with no teacher.
    pub fn own_answer(&self) -> Option<&Term> {
        if !self.has(&Move::Deferred) {
            return self.answer.as_ref();
        }
        self.resolution()?.withheld().filter(|_| self.has(&Move::Audited))
    }

    /// What tools cost it, if it called any.
    pub fn cost(&self) -> Option<f32> {
        match self.basis {
            Basis::Tool(cost, _) => Some(cost),
            _ => Some(self.bill.as_ref()?.costs.iter().map(|(_, cost)| cost).sum()),
        }
    }

    /// The episodes that the answer rests on.
    pub fn precedents(&self) -> Vec<EpisodeId> {
        match &self.basis {
            Basis::Feedback(episode) => vec![*episode],
            Basis::Impasse(resolution) if resolution.answer.is_some() => {
                resolution.precedents.iter().map(|cited| cited.episode).collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn resolution(&self) -> Option<&Resolution> {
        if let Basis::Impasse(resolution) = &self.basis { Some(resolution) } else { None }
    }

    /// The method that gave the answer, be it the task's own or one that a strategy reused.
    pub fn method(&self) -> Option<ClauseId> {
        match &self.basis {
            Basis::Method(clause) | Basis::Learned(clause) => Some(*clause),
            _ => self.resolution()?.moves.iter().find_map(|made| match made {
                Move::Reused(clause) => Some(*clause),
                _ => None,
            }),
        }
    }
}
