//! Lessons, the one path by which a task learns: blame, goals, a plan, its steps, and a verdict.
//!
//! A strategy that has `plan/3` draws up the agenda itself. For one that has `learn/3`, the shipped
//! meta-explanations do, and that clause is the one step of the plan.

mod evaluate;
mod execute;
mod experience;
mod graph;
mod occasion;
mod records;
mod report;
mod verdict;

use std::sync::Arc;

pub use occasion::{Cause, MOST_FAILURES};
pub use records::Recorded as RecordedLesson;

use super::compute::study;
use super::solving::Job;
use super::{Agent, Boxed, Error, Result};
use crate::memory::lesson::{Aim, Goal, Lesson, State, Verdict};
use crate::memory::{EpisodeId, Head, Outcome};
use crate::reflect::{Agenda, Attempt, Change, Knowledge, Progress, Revision, Sketch, Verb, World};
use crate::solve::{Fault, SolveError};
use crate::term::{Term, Text};
use crate::theory::Theory;

/// So many goals stay suspended. Past that the oldest of the lowest priority are dropped.
const MOST_SUSPENDED: usize = 200;
/// Nobody has asked for a proposal, so it gets only one part in so many of the budget.
const UNASKED_SHARE: u64 = 10;

/// A lesson that is about to be taken.
#[derive(Clone)]
pub struct Study {
    agent: Agent,
    pub world: Arc<World>,
    pub task: Text,
    pub strategy: Term,
    aim: Aim,
    /// There is none if it was asked for.
    cause: Option<Cause>,
    /// The task's lesson before it, if any.
    pub last: Option<Lesson>,
    /// Enough has changed to learn again, as against a goal being resumed.
    pub is_due: bool,
    /// The latest failures, where those are in no log yet.
    pub lived: Option<Vec<(EpisodeId, Term, Outcome)>>,
    /// Its goals are committed under this head before any step is taken.
    pub posts: Option<Head>,
    /// Nobody will read its figures, so it only evaluates what it could discard.
    pub is_unseen: bool,
}

/// A lesson that has ended. Whoever takes up its revision gives it the verdict that says so.
pub struct Studied {
    pub lesson: Lesson,
    pub revision: Result<Revision>,
}

impl Studied {
    /// The learned theory that is to follow one, if any.
    pub fn theory(&self, known: Option<&Theory>) -> Result<Option<Theory>> {
        match self.revision.as_ref().map_err(Clone::clone)? {
            Revision { is_idle: true, .. } => Ok(known.cloned()),
            revision if revision.is_empty() => Ok(None),
            revision => Ok(Some(revision.theory().map_err(|fault| SolveError::new(fault, None))?)),
        }
    }
}

impl Lesson {
    /// Whether there is anything to record.
    pub(super) fn is_eventful(&self, last: Option<&Lesson>) -> bool {
        let unmet =
            last.iter().flat_map(|last| &last.goals).filter(|goal| goal.state != State::Met);
        !self.failures.is_empty() || !self.goals.iter().eq(unmet)
    }

    /// Gives it the verdict for a draft that is taken up, or for one that has nothing new.
    pub(super) fn ending(&mut self, is_new: bool, taken_up: Verdict) -> &Lesson {
        if self.verdict == Verdict::Unchanged || self.verdict == taken_up {
            self.verdict = if is_new { taken_up } else { Verdict::Unchanged };
        }
        self
    }

    /// After one that could not replace what is in force, single rows only bring on another once there are an
    /// eighth more precedents.
    pub(super) fn is_resting(&self, precedents: usize, knowledge: &Knowledge) -> bool {
        let is_stuck = matches!(self.verdict, Verdict::NoPlan | Verdict::Failed)
            && knowledge.model(&self.task).is_some();
        (is_stuck || self.verdict == Verdict::Discarded)
            && precedents <= self.precedents.saturating_mul(9) / 8
    }
}

impl Error {
    /// Whether a strategy only declined, or ran out of steps.
    pub(super) fn is_giving_up(&self) -> bool {
        matches!(self, Error::Solve { error, .. }
            if error.fault.is_spent_budget() || matches!(*error.fault, Fault::Declined(_)))
    }
}

impl Study {
    pub fn new(
        agent: &Agent,
        world: &World,
        (task, strategy): (&str, &Term),
        aim: Aim,
        cause: Option<Cause>,
    ) -> Study {
        let mut world = world.clone();
        world.is_learning = true;
        world.budget.steps /= if aim == Aim::Propose { UNASKED_SHARE } else { 1 };
        Study {
            agent: agent.clone(),
            world: world.into(),
            task: task.into(),
            strategy: strategy.clone(),
            aim,
            cause,
            last: None,
            is_due: true,
            lived: None,
            posts: None,
            is_unseen: false,
        }
    }

    /// It gives nothing if the strategy does not look, or if episodes were erased before its goals were posted.
    pub fn run(&self) -> Boxed<'_, Result<Option<Studied>>> {
        Box::pin(self.go_through())
    }

    async fn go_through(&self) -> Result<Option<Studied>> {
        let resumed = self.agent.resumed(&self.world, self.earlier(), 0).await?;
        let Some(mut agenda) = self.agenda(&resumed).await? else { return Ok(None) };
        let mut lesson = self.opened(&agenda, &resumed);
        experience::rank(&mut agenda, &lesson);
        if let Some(head) = self.posts
            && agenda.posted().iter().any(|goal| !agenda.state.contains(goal))
            && self.agent.record(head, &lesson).await?.is_none()
        {
            return Ok(None);
        }
        let revision = self.conclude(agenda, &mut lesson).await?;
        if self.is_due && !matches!(lesson.verdict, Verdict::Discarded | Verdict::Failed) {
            lesson.through = self.now();
        }
        Ok(Some(Studied { lesson, revision }))
    }

    /// Whether the strategy has operators and steps of its own.
    fn plans(&self) -> bool {
        self.aim == Aim::Propose || self.world.knowledge.can(&self.strategy, Verb::Plan)
    }

    /// Whether it is to owe nothing to what the task has learned.
    fn is_afresh(&self) -> bool {
        let learned = self.world.knowledge.learned(&self.task);
        matches!(self.cause, None | Some(Cause::Removal(_)))
            || learned.is_none_or(|(theory, by)| theory.erased || *by != self.strategy)
    }

    /// The lesson whose suspended goals it takes over. Those may be about precedents that have been removed.
    fn earlier(&self) -> Option<&Lesson> {
        self.last.as_ref().filter(|_| !matches!(self.cause, Some(Cause::Removal(_))))
    }

    /// The position of the last episode that it can see.
    fn now(&self) -> u64 {
        self.world.position.max(self.world.precedents[&self.task].newest())
    }

    /// The position past which episodes are new to it.
    fn since(&self) -> u64 {
        let has_lost_nothing = |last: &Lesson| {
            !(last.had_learned || last.verdict == Verdict::Kept)
                && last.strategy == self.strategy.to_string()
                && !matches!(self.cause, None | Some(Cause::Removal(_)))
        };
        let last = self.last.as_ref().filter(|last| !self.is_afresh() || has_lost_nothing(last));
        last.map_or(0, |last| last.through)
    }

    async fn agenda(&self, resumed: &[Goal]) -> Result<Option<Agenda>> {
        let (mut world, occasion) = (World::clone(&self.world), self.occasion(resumed).await?);
        world.sketch = self.is_afresh().then(Arc::default);
        world.tracer.take_if(|_| !self.plans());
        let (world, strategy) = (Arc::new(world), self.strategy.clone());
        let (verb, planner) = match self.aim {
            Aim::Propose => (Verb::Propose, strategy),
            Aim::Learn if self.plans() => (Verb::Plan, strategy),
            Aim::Learn => (Verb::Plan, Term::apply("$in_one_step", [strategy])),
        };
        let Some(listed) = self.prove(&world, verb, &planner, &occasion).await? else {
            return Ok(None);
        };
        let mut agenda = Agenda::default();
        agenda.take_in(&listed.items, self.now()).map_err(|fault| self.blame(fault))?;

        let knowledge = &world.knowledge;
        if self.aim == Aim::Learn
            && self.is_due
            && knowledge.is_revisable(&self.task)
            && knowledge.proposes(&planner, &self.task)
        {
            let occasion = Study { cause: None, ..self.clone() }.occasion(&[]).await?;
            match self.prove(&world, Verb::Propose, &planner, &occasion).await {
                Ok(Some(more)) => {
                    agenda.take_in(&more.items, self.now()).map_err(|fault| self.blame(fault))?
                }
                Err(error) if !error.is_giving_up() => return Err(error),
                _ => {}
            }
        }
        Ok(Some(agenda))
    }

    /// Its record before any step is taken.
    fn opened(&self, agenda: &Agenda, resumed: &[Goal]) -> Lesson {
        let mut goals: Vec<Goal> = agenda.goals.iter().map(|(_, goal)| goal.clone()).collect();
        let still_waits = |old: &&Goal| {
            matches!(old.state, State::Suspended { .. })
                && goals.iter().chain(resumed).all(|new| new.goal != old.goal)
        };
        let waiting = self.earlier().into_iter().flat_map(|last| &last.goals).filter(still_waits);
        goals.extend(waiting.cloned().collect::<Vec<_>>());
        let age = |goal: &Goal| goal.episode.filter(|_| goal.state != State::Posted);
        goals.sort_by_key(|goal| std::cmp::Reverse((goal.priority, age(goal))));
        let (mut suspended, had_learned) = (0, self.world.knowledge.learned(&self.task).is_some());
        goals.retain(|goal| {
            suspended += usize::from(goal.state != State::Posted);
            goal.state == State::Posted || suspended <= MOST_SUSPENDED
        });
        Lesson {
            task: self.task.clone(),
            strategy: self.strategy.to_string(),
            aim: self.aim,
            occasion: self.cause.map_or("on request".into(), Cause::worded),
            precedents: self.world.precedents[&self.task].total(),
            had_learned,
            through: self
                .last
                .as_ref()
                .filter(|_| had_learned)
                .map_or(self.since(), |last| last.through),
            failures: agenda.failures.clone(),
            goals,
            experience: self.last.as_ref().map(|last| last.experience.clone()).unwrap_or_default(),
            ..Lesson::default()
        }
    }

    /// What one of a strategy's verbs makes of a subject, unless it fails.
    async fn prove(
        &self,
        world: &Arc<World>,
        verb: Verb,
        strategy: &Term,
        subject: &Term,
    ) -> Result<Option<Change>> {
        let attempt = Attempt::study(verb, strategy.clone(), &self.task, subject.clone(), world);
        match self.agent.drive_one(world, Job::new(Ok(attempt), "learn")).await? {
            (attempt, Progress::Done(outcome)) => Ok(outcome.answer.map(|own| attempt.made(own))),
            _ => unreachable!("a strategy is driven until it is done"),
        }
    }

    async fn revision(&self, sketch: &Arc<Sketch>) -> Result<Revision> {
        let (own, sketch) = (self.clone(), sketch.clone());
        let made = study(move || sketch.revision(&own.task, &own.strategy, &own.world.knowledge));
        let revision = made.await.map_err(|fault| self.blame(fault))?;
        Ok(Revision { rests_on: self.world.footing(), ..revision })
    }

    fn blame(&self, fault: Fault) -> Error {
        let strategy = Some(self.strategy.to_string().into());
        SolveError { strategy, ..SolveError::new(fault, None) }.into()
    }
}
