//! Judges what a candidate does to one ask, by the truths heard about it and about its subtasks.

use foldhash::HashMap;

use super::parting::Solved;
use super::stretch::Row;
use super::{Effect, Effects, Tally};
use crate::memory::{EpisodeId, Subtask};
use crate::recall::{Index, Kind, Schema};
use crate::term::{Term, Text};

/// Each task's precedents today.
pub type Truths = HashMap<Text, Index>;

/// An ask under a candidate.
pub struct Changed<'a> {
    pub row: &'a Row,
    pub was: Solved,
    pub now: Solved,
    /// It counts as one episode, which is changed or else not counted yet.
    pub tally: Tally,
    /// Of the ask and its subtasks, the one that has changed for the worst.
    pub worst: Option<(Effect, Verdict<'a>)>,
}

/// The answers of an ask or of a subtask.
pub struct Verdict<'a> {
    pub episode: EpisodeId,
    pub task: &'a Text,
    pub problem: &'a Term,
    pub was: Option<Term>,
    pub now: Option<Term>,
    pub truth: Option<Term>,
}

impl<'a> Verdict<'a> {
    pub fn own(row: &'a Row, was: &Solved, now: &Solved) -> Verdict<'a> {
        let (task, problem) = (&row.episode.task, &row.episode.problem);
        let [was, now] = [was, now].map(|side| side.outcome.answer.clone());
        Verdict { episode: row.id, task, problem, was, now, truth: None }
    }

    /// What a change of answer comes to.
    fn effects(&self, is_fault: bool, schema: &Schema) -> Effects {
        let is_quantity = schema.answer_field().is_some_and(|field| field.kind == Kind::Number);
        let miss = |answer: &Option<Term>| {
            let (answer, truth) =
                (answer.as_ref().map(|own| schema.current(own)), self.truth.as_ref()?);
            Some(match answer.and_then(Term::as_f64).zip(truth.as_f64()) {
                Some((answer, truth)) if is_quantity => (answer - truth).abs(),
                _ if answer.is_some_and(|answer| answer.agrees_with(truth)) => 0.0,
                _ => f64::INFINITY,
            })
        };
        let (before, after) = (miss(&self.was), miss(&self.now));
        let is_dropped = self.was.is_some() && self.now.is_none() && !is_fault;
        Effects {
            fixed: usize::from(after < before),
            broken: usize::from(after > before),
            unanswered: usize::from(is_dropped),
            faults: usize::from(is_fault),
            regressions: usize::from(
                after > before || is_fault || (is_dropped && self.truth.is_none()),
            ),
            ..Effects::default()
        }
    }
}

impl<'a> Changed<'a> {
    pub fn judged(row: &'a Row, was: Solved, now: Solved, truths: &Truths) -> Changed<'a> {
        let (own, lived) = (&truths[&row.episode.task], row.episode.truth.as_ref());
        let own = Verdict { truth: truth(row.id, lived, own), ..Verdict::own(row, &was, &now) };
        let parts = row.episode.subtasks().iter().enumerate().filter_map(|(index, part)| {
            let (episode, Subtask { task, problem, .. }) = (row.id.part(index), part);
            let truth = Some(truth(episode, None, &truths[task])?);
            let answer = |side: &Solved| {
                let same =
                    side.subtasks.iter().find(|own| (&own.task, &own.problem) == (task, problem));
                Some(same?.outcome.answer.clone())
            };
            Some(Verdict { episode, task, problem, was: answer(&was)?, now: answer(&now)?, truth })
        });
        let (is_fault, mut all, mut worst) =
            (now.fault.is_some() && was.fault.is_none(), Effects::default(), None);
        for verdict in [own].into_iter().chain(parts) {
            all.heard |= usize::from(verdict.truth.is_some());
            if now.is_unrecorded() || was.is_unrecorded() {
                all.unrecorded = 1;
                worst = Some((Effect::Unrecorded, verdict));
                break;
            } else if is_fault || !agree(&verdict.was, &verdict.now) {
                let effects = verdict.effects(is_fault, &truths[verdict.task].schema);
                all = all.with(effects, usize::max);
                if worst.as_ref().is_none_or(|(other, _)| effects.first() < *other) {
                    worst = Some((effects.first(), verdict));
                }
            }
        }
        let tally = Tally {
            episodes: 1,
            changed: usize::from(worst.is_some()),
            effects: Some(all),
            ..Tally::default()
        };
        Changed { row, was, now, tally, worst }
    }
}

impl Effects {
    fn first(self) -> Effect {
        match self {
            Effects { faults: 1.., .. } => Effect::Fault,
            Effects { broken: 1.., .. } => Effect::Broken,
            Effects { unanswered: 1.., .. } => Effect::Unanswered,
            Effects { fixed: 1.., .. } => Effect::Fixed,
            _ => Effect::Changed,
        }
    }
}

/// The latest word on an episode's answer, unless that has been retracted or retired.
fn truth(episode: EpisodeId, lived: Option<&Term>, truths: &Index) -> Option<Term> {
    let lived = lived.filter(|_| !truths.schema.is_retracted(episode.position()));
    let latest = truths.heard(episode, u64::MAX).map(|(_, answer)| answer).or(lived)?;
    Some(truths.schema.current(latest)).filter(|truth| !truth.is_null()).cloned()
}

pub fn agree(one: &Option<Term>, other: &Option<Term>) -> bool {
    one.as_ref().zip(other.as_ref()).map_or(one == other, |(one, other)| one.agrees_with(other))
}
