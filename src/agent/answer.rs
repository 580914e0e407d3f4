//! The reply to an ask.

use std::fmt;

use serde::Serialize;

use crate::memory::{Basis, EpisodeId, Move, Outcome};
use crate::term::Term;

/// An agent's answer to one problem.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Answer {
    /// The id to hand to [`feedback`](crate::Agent::feedback) and [`why`](crate::Agent::why).
    pub episode: EpisodeId,
    /// The answer, if there is one.
    pub answer: Option<Term>,
    /// An estimated probability of being right. No shipped strategy supports one, so it is `None`.
    pub confidence: Option<f64>,
    /// Where the answer came from.
    pub source: Source,
    /// The episodes relied on, nearest first.
    pub precedents: Vec<EpisodeId>,
}

/// Where an answer came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Source {
    /// A written method, the task's written fallback, or a strategy that cites nothing.
    Rule,
    /// A method that a strategy has constructed.
    Learned,
    /// Similar problems that were taught or confirmed.
    Precedent,
    /// Feedback on this very problem.
    Feedback,
    /// There is no answer.
    None,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

impl Answer {
    pub(super) fn new(episode: EpisodeId, outcome: &Outcome) -> Answer {
        let source = match &outcome.basis {
            _ if outcome.answer.is_none() => Source::None,
            Basis::Feedback(_) => Source::Feedback,
            Basis::Learned(_) => Source::Learned,
            Basis::Impasse(resolution)
                if resolution.moves.iter().any(|made| matches!(made, Move::Constructed(_))) =>
            {
                Source::Learned
            }
            Basis::Impasse(resolution) if !resolution.precedents.is_empty() => Source::Precedent,
            _ => Source::Rule,
        };
        Answer {
            episode,
            answer: outcome.answer.clone(),
            confidence: None,
            source,
            precedents: outcome.precedents(),
        }
    }

    /// Turns provisional ids, which are those past `seen`, into the committed ones.
    pub(super) fn shift(&mut self, seen: u64, by: u64) {
        for id in
            self.precedents.iter_mut().chain([&mut self.episode]).filter(|id| id.position() > seen)
        {
            *id = id.moved(|position| position + by);
        }
    }
}
