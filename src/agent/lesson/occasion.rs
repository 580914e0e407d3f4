//! What a lesson starts from: its cause, the latest failures, and the suspended goals that can go on.

use std::sync::Arc;

use super::Study;
use super::evaluate::is_quantity;
use crate::agent::{Agent, Result};
use crate::memory::lesson::{Goal, Lesson, State};
use crate::memory::{EpisodeId, Outcome, Trial};
use crate::reflect::{World, failure};
use crate::term::{MAX_NESTING, Term};
use crate::theory::Clause;

/// A lesson looks into so many failures, which it seeks among so many of the latest precedents.
pub const MOST_FAILURES: usize = 8;
const SEARCHED: usize = 2000;

/// Why a task may have something to learn.
#[derive(Clone, Copy, PartialEq)]
pub enum Cause {
    Teaching,
    /// A run has come through so many rows.
    Living(usize),
    /// So many. It is a `surprise` if any differs from the answer that was given.
    Feedback {
        surprise: bool,
        count: usize,
        last: Option<EpisodeId>,
    },
    /// Some precedents no longer count as they did, since this happened.
    Removal(&'static str),
    /// There have been the asks that its learned theory was waiting for.
    Use,
    /// A problem was solved for practice.
    Practice,
    /// Its strategy has met something at an impasse that it wants to go over.
    Question,
}

impl Cause {
    /// As the end of a version's reason.
    pub fn worded(self) -> String {
        match self {
            Cause::Teaching => "after new cases".into(),
            Cause::Living(rows) => format!("after {rows} rows of a run"),
            Cause::Feedback { count: 1, last: Some(only), .. } => {
                format!("after feedback on {only}")
            }
            Cause::Feedback { count, .. } => format!("after feedback on {count} episodes"),
            Cause::Use => "after more asks".into(),
            Cause::Practice => "after practice".into(),
            Cause::Question => "after a question".into(),
            Cause::Removal(what) => format!("after {what}"),
        }
    }
}

/// A term as a lesson has recorded it.
fn read(text: &str) -> Result<Term> {
    let goal = Clause::goal(&format!("read(({text}))"), MAX_NESTING)?;
    Ok(goal.body.first().and_then(|own| own.children().first()).cloned().unwrap_or_default())
}

/// The criteria of the episodes past a position that a goal waits for, if it is suspended.
fn awaited(goal: &Goal, seen: u64) -> Result<Option<Term>> {
    let State::Suspended { awaits, after } = &goal.state else { return Ok(None) };
    let after = Term::apply("after", [Term::Int(seen.max(*after) as i64)]);
    Ok(Some([after].into_iter().chain(read(awaits)?.items().to_vec()).collect()))
}

impl Study {
    /// The record that `plan/3` and `propose/3` are given.
    pub(super) async fn occasion(&self, resumed: &[Goal]) -> Result<Term> {
        let (index, since) = (&self.world.precedents[&self.task], self.since());
        let count = |count: usize| Term::Int(count as i64);
        let corrections = match self.cause {
            Some(Cause::Feedback { count: own, .. }) => count(own),
            _ => Term::Null,
        };
        let told = |goal: &Goal| {
            let episode = goal.episode.map_or("none".into(), |id| id.to_string());
            Ok(Term::apply(
                "resumed",
                [read(&goal.goal)?, episode.as_str().into(), awaited(goal, 0)?.unwrap_or_default()],
            ))
        };
        Ok(Term::object([
            ("task", (&self.task).into()),
            ("due", self.is_due.into()),
            ("afresh", self.is_afresh().into()),
            ("after", Term::Int(since as i64)),
            ("precedents", count(index.counted())),
            ("new", count(if since == 0 { index.counted() } else { index.after(since).len() })),
            ("corrections", corrections),
            ("failures", self.failures().await?.into_iter().collect()),
            ("resumed", resumed.iter().map(told).collect::<Result<_>>()?),
        ]))
    }

    /// The latest answers that were wrong or missing and are new to it, oldest first. An estimate of a
    /// quantity is hardly ever exact, so none of those counts.
    async fn failures(&self) -> Result<Vec<Term>> {
        let index = &self.world.precedents[&self.task];
        if !self.is_due || is_quantity(index) {
            return Ok(Vec::new());
        }
        let (mut spots, since) = (index.latest(SEARCHED.min(index.len())), self.since());
        spots.retain(|spot| {
            Trial::read(index.note(*spot)).is_failure() && index.age(*spot).0 > since
        });
        spots.truncate(MOST_FAILURES);
        spots.reverse();
        let ids: Vec<EpisodeId> = spots.iter().map(|spot| index.episode(*spot)).collect();
        let episodes: Vec<Option<(Term, Outcome)>> = match &self.lived {
            None => {
                let stored = self.agent.episodes(&ids).await?.into_iter();
                stored
                    .map(|own| own.and_then(|own| Some((own.problem, own.asked?.outcome))))
                    .collect()
            }
            Some(lived) => {
                let found = |id: &EpisodeId| lived.iter().find(|(own, ..)| own == id).cloned();
                ids.iter()
                    .map(|id| found(id).map(|(_, problem, outcome)| (problem, outcome)))
                    .collect()
            }
        };
        let told = spots.into_iter().zip(episodes).filter_map(|(spot, episode)| {
            let (mut problem, outcome) = episode?;
            index.schema.conform("", &mut problem).is_none().then_some(())?;
            let (whose, truth) = ((index.episode(spot), problem), index.truth(spot)?);
            Some(failure(whose, &outcome, truth, &self.world.knowledge))
        });
        Ok(told.collect())
    }
}

impl Agent {
    /// The goals that a lesson left suspended, and for which an episode has come. Those up to the
    /// position `seen` have been looked at already.
    pub(in crate::agent) async fn resumed(
        &self,
        world: &Arc<World>,
        last: Option<&Lesson>,
        seen: u64,
    ) -> Result<Vec<Goal>> {
        let Some(Lesson { task, goals, .. }) = last else { return Ok(Vec::new()) };
        let mut waiting = Vec::new();
        for (place, goal) in (0..).zip(goals) {
            waiting
                .extend(awaited(goal, seen)?.map(|own| Term::apply("-", [Term::Int(place), own])));
        }
        if waiting.is_empty() {
            return Ok(Vec::new());
        }
        let waiting = Term::from_iter(waiting);
        let found = Term::Var(waiting.variables());
        let goal = Term::apply("$arrived", [task.into(), waiting, found]);
        let places = self.reflect(world, goal, &Term::Null).await?.unwrap_or_default();
        let goal = |place: &Term| goals.get(place.as_f64()? as usize).cloned();
        Ok(places.items().iter().filter_map(goal).collect())
    }
}
