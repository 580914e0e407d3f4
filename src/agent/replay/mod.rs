//! Replay: solving recorded episodes again, as things stood then or under a candidate theory.
//!
//! The log is cut into [stretches](stretch) that can be solved apart. Each gets the [era] and the
//! precedents of its time, in the order of the log, and is then [played](play) beside the others.

mod blame;
mod era;
mod judge;
mod losses;
mod parting;
mod play;
mod report;
mod stretch;

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::Arc;

use tokio_util::task::AbortOnDropHandle;

use super::keeper::{Needs, View};
use super::theories::named;
use super::{Agent, Error, Moment, Result, compute};
use crate::memory::Head;
use crate::theory::Theory;
use era::Eras;
use losses::Losses;
use play::Stage;
pub use report::{Blamed, Culprit, Difference, Edit, Effect, Effects, Parting, Replayed, Tally};
use stretch::Stretches;

/// What [`Agent::replay`] solves again, and how. By default it is every asked episode, exactly.
#[derive(Clone, Debug)]
pub struct Replay {
    /// The first moment. For one episode, give it as both ends.
    pub from: Option<Moment>,
    /// The last moment, which is included.
    pub to: Option<Moment>,
    /// Only the asks of this task, or that called it.
    pub task: Option<String>,
    /// A change to try in place of what was in force.
    pub candidate: Option<Candidate>,
    /// Cover every agent of the memory.
    pub all_agents: bool,
    /// How many differences of each kind to describe. All are counted.
    pub examples: usize,
}

impl Default for Replay {
    fn default() -> Replay {
        Replay { from: None, to: None, task: None, candidate: None, all_agents: false, examples: 5 }
    }
}

/// A change to an agent's theories that is only tried.
#[derive(Clone, Debug, Default)]
pub struct Candidate {
    /// Theories to use in place of those with their names, or else after the others.
    pub theories: Vec<Theory>,
    /// The names of theories to do without.
    pub without: Vec<String>,
    /// Hold it against the answers that were given. Otherwise, where the written theories have
    /// changed since an episode, it is held against what today's would have answered.
    pub against_record: bool,
}

impl Agent {
    /// Solves asked episodes again, each with the theories and precedents of its own moment, on
    /// every core of a multi-threaded runtime. It writes nothing, and calls no tool and no code in Rust that
    /// answers: those replies come from the record.
    ///
    /// Without a candidate, an episode is the same only if each of its steps is. With one, it is the
    /// answers that are compared, and judged by the truths heard since.
    ///
    /// # Errors
    /// There is no such agent, task or moment, the candidate cannot be loaded, or it spends its
    /// whole budget again and again. Other faults are differences.
    #[tracing::instrument(skip_all)]
    pub async fn replay(&self, replay: Replay) -> Result<Replayed> {
        let is_own = |moment: &Moment| !matches!(moment, Moment::Time(_));
        if replay.all_agents && replay.from.iter().chain(&replay.to).any(is_own) {
            return Err(Error::Input(
                "an episode or a version is one agent's; for all agents, give dates or times"
                    .into(),
            ));
        }
        let agents = if replay.all_agents { self.everyone().await? } else { vec![self.clone()] };
        let (mut all, mut tasks) = (Replayed::new(&replay), Vec::new());
        let mut theories = Vec::new();
        for agent in &agents {
            theories
                .extend(agent.existing(Needs::Nothing).await?.in_force.knowledge.theories.clone());
        }
        for name in replay.candidate.iter().flat_map(|candidate| &candidate.without) {
            named(&theories, name)?;
        }
        for agent in agents {
            let _undisturbed = agent.quota.long_work.read().await;
            let own = loop {
                let view = agent.existing(Needs::Nothing).await?;
                let own = agent.replay_up_to(&view, &replay).await;
                // What was forgotten meanwhile must be neither shown nor taken for a change.
                if agent.head().await?.removals == view.head.removals {
                    tasks.extend(view.in_force.tasks().map(String::from));
                    break own;
                }
            };
            let own = own.map_err(|error| if replay.all_agents { agent.own(error) } else { error });
            all.take_agent(&agent.name, own?, replay.all_agents);
        }
        match replay.task.filter(|task| all.tally.episodes == 0 && !tasks.contains(task)) {
            Some(task) => Err(Error::unknown("task", &task, tasks.iter().map(String::as_str))),
            None => Ok(all.concluded()),
        }
    }

    async fn replay_up_to(&self, view: &View, replay: &Replay) -> Result<Replayed> {
        let (span, mut all) = (self.between(replay, view.head).await?, Replayed::new(replay));
        if let Some(candidate) = &replay.candidate {
            all.warnings = self.vet(view, candidate).await?;
        }
        let losses = Losses::read(&self.log(), view.head.position).await?;
        let mut eras = Eras::new(self, view, replay.candidate.clone(), &losses);
        let mut stretches = Stretches::new(self, span.clone(), replay.task.as_deref()).await?;
        let stage = Arc::new(Stage::new(self, view, replay, losses, span.clone()));
        let mut playing = VecDeque::new();
        loop {
            while playing.len() <= 2 * compute::threads()
                && let Some(stretch) = stretches.next(&mut eras, &stage.past).await?
            {
                let (reached, work) = (stretch.last(), stage.clone().play(stretch));
                playing.push_back((reached, AbortOnDropHandle::new(tokio::spawn(work))));
            }
            let Some((reached, work)) = playing.pop_front() else { break };
            let played = work.await;
            all.take(played.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))?);
            let [done, total] = [reached, *span.end()].map(|at| at.saturating_sub(*span.start()));
            self.report("replaying", done as usize, total as usize);
        }
        Ok(all)
    }

    /// The positions that a replay covers.
    async fn between(&self, replay: &Replay, head: Head) -> Result<RangeInclusive<u64>> {
        let (mut first, mut last) = (1, head.position);
        if let Some(from) = &replay.from {
            first = *self.span(from, head).await?.start();
        }
        if let Some(to) = &replay.to {
            last = last.min(*self.span(to, head).await?.end());
        }
        if first > last + 1 {
            return Err(Error::Input("the moment to start at is after the one to end with".into()));
        }
        Ok(first..=last)
    }

    /// Checks a candidate as loading it would, and returns the warnings.
    async fn vet(&self, view: &View, candidate: &Candidate) -> Result<Vec<String>> {
        let Candidate { theories, without, .. } = candidate;
        let in_force = &view.in_force.knowledge.theories;
        let (_, loaded) = self.loading(view, None, theories, without).await?;
        let added = theories.iter().filter(|theory| named(in_force, theory.name()).is_err());
        let shadowed = added.filter(|theory| !theory.is_strategy()).filter_map(|theory| {
            let is_rival = |other: &&Arc<Theory>| {
                !without.iter().any(|name| other.is_named(name)) && shares_a_task(theory, other)
            };
            let (own, other) = (theory.name(), in_force.iter().find(is_rival)?.name());
            Some(format!(
                "`{own}` replaces no theory, so it is tried after `{other}`; to try it in that one's place, add --without {other}"
            ))
        });
        Ok(shadowed.chain(loaded.warnings).collect())
    }
}

/// Whether a written theory has methods for a task that a new one has methods for.
fn shares_a_task(new: &Theory, written: &Theory) -> bool {
    let defined = new.clauses().iter().map(|clause| clause.predicate());
    let tasks: foldhash::HashSet<_> = defined.filter(|predicate| predicate.arity == 2).collect();
    written.role == crate::theory::Role::Plain
        && written.clauses().iter().any(|clause| tasks.contains(&clause.predicate()))
}
