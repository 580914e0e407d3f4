//! The reply to an ask.

use std::fmt;

use serde::Serialize;

use crate::memory::{Basis, EpisodeId, Move, Outcome, Resolution};
use crate::term::Term;

/// An agent's answer to one problem.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Answer {
    /// The id to hand to [`feedback`](crate::Agent::feedback) and [`why`](crate::Agent::why).
    pub episode: EpisodeId,
    /// The answer, if there is one.
    pub answer: Option<Term>,
    /// An estimated probability of being right. There is one where a model has been measured.
    pub confidence: Option<f64>,
    /// Where the answer came from.
    pub source: Source,
    /// The episodes relied on, nearest first.
    pub precedents: Vec<EpisodeId>,
    /// Whether a learned rule gives it, so that its reason can be read.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub learned_rule: bool,
    /// Why the strategy's answer was not given at the error rate that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub withheld: Option<String>,
}

/// Where an answer came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Source {
    /// A written method, the task's written fallback, or a strategy that cites nothing.
    Rule,
    /// A model or a method that a strategy has made.
    Learned,
    /// Similar problems that were taught or confirmed.
    Precedent,
    /// Feedback on this very problem.
    Feedback,
    /// The task's teacher, or a method that had a reply from a tool.
    Tool,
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
            Basis::Tool(..) => Source::Tool,
            _ if outcome.has(&Move::Deferred)
                || outcome.bill.as_ref().is_some_and(|bill| bill.replied) =>
            {
                Source::Tool
            }
            Basis::Learned(_) => Source::Learned,
            Basis::Impasse(resolution) if resolution.answer.is_none() => Source::Rule,
            Basis::Impasse(resolution)
                if resolution
                    .moves
                    .iter()
                    .any(|made| matches!(made, Move::Constructed(_) | Move::Modelled)) =>
            {
                Source::Learned
            }
            Basis::Impasse(resolution) if !resolution.precedents.is_empty() => Source::Precedent,
            _ => Source::Rule,
        };
        let resolution = outcome.resolution();
        let confidence =
            resolution.filter(|met| met.answer.is_some()).and_then(Resolution::confidence);
        let is_model = resolution.is_some_and(|met| met.moves.contains(&Move::Modelled));
        Answer {
            episode,
            learned_rule: source == Source::Learned && (!is_model || outcome.method().is_some()),
            withheld: resolution
                .filter(|_| source != Source::Tool)
                .and_then(Resolution::doubt)
                .map(|(_, doubt)| doubt.into()),
            answer: outcome.answer.clone(),
            confidence: confidence.map(|share| (f64::from(share) * 1e4).round().min(9999.0) / 1e4),
            source,
            precedents: outcome.precedents(),
        }
    }

    /// Its source and its confidence in words, such as `model, 93% sure`.
    pub fn basis(&self) -> String {
        let source = match self.source {
            Source::Learned if self.learned_rule => "learned rule".into(),
            Source::Learned => "model".into(),
            other => other.to_string(),
        };
        let sure = |share: f64| format!(", {:.0}% sure", (share * 100.0).min(99.0));
        source + &self.confidence.map(sure).unwrap_or_default()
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
