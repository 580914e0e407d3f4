//! What an episode was told from outside the solver, for a replay to be told again.
//!
//! That is each reply of code in Rust, and each deadline, panic or cancellation that stopped an
//! inference method.

use super::{Conclusion, Impasse, World};
use crate::memory::{Basis, Episode, Move, Outcome};
use crate::term::Term;

const UNRECORDED: &str = "it is written in Rust, and no reply to this problem was recorded";

impl Impasse {
    /// In a replay, its conclusion, unless a strategy is to work that out again.
    pub fn scripted(&self, world: &World) -> Option<Conclusion> {
        let recorded = self.recorded(self.script.as_deref()?);
        let (met, own) = (recorded.and_then(Outcome::resolution), &self.strategy);
        let moves = || met.into_iter().flat_map(|met| &met.moves);
        let failure = match recorded.map(|outcome| &outcome.basis) {
            Some(Basis::Bound(failure)) => failure.clone(),
            _ => moves().find_map(|made| match made {
                Move::Lost(strategy, failure) if strategy == own => failure.clone(),
                _ => None,
            }),
        };
        let is_in_rust = self.bound
            || own.as_str().is_some_and(|name| {
                world.bound.inference_methods.contains(name)
                    || world.knowledge.defining(own).is_err()
            });
        if failure.is_none() && !is_in_rust {
            return None;
        }
        let mut conclusion = self.unresolved();
        let resolution = &mut conclusion.resolution;
        match (recorded, met) {
            _ if failure.is_some() => resolution.moves.push(Move::Lost(own.clone(), failure)),
            (Some(Outcome { basis: Basis::Bound(_), answer, .. }), _) => {
                resolution.answer = answer.clone()
            }
            (_, Some(met))
                if met.strategy == *own || met.moves.contains(&Move::Won(own.clone())) =>
            {
                resolution.answer = met.answer.as_ref().or(met.withheld()).cloned();
                resolution.precedents = met.precedents.clone();
            }
            _ if moves().any(|made| *made == Move::Lost(own.clone(), None)) => {}
            _ => resolution.moves.push(Move::Lost(own.clone(), Some(UNRECORDED.into()))),
        }
        Some(conclusion)
    }

    /// How its task went for its problem in an episode.
    pub(in crate::reflect) fn recorded<'a>(&self, episode: &'a Episode) -> Option<&'a Outcome> {
        let is_own = |task: &str, problem: &Term| self.task == task && self.problem == *problem;
        let asked = episode.asked.as_ref()?;
        let mut parts = asked.subtasks.iter().filter(|part| is_own(&part.task, &part.problem));
        let part = parts.find(|part| part.outcome.basis != Basis::Unfinished);
        part.map(|part| &part.outcome)
            .or_else(|| is_own(&episode.task, &episode.problem).then_some(&asked.outcome))
    }
}
