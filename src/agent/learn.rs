//! Learning: having a strategy construct a task's learned theory, and keeping that theory sound.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

use super::keeper::{Needs, View};
use super::solving::Job;
use super::versions::{self, Draft};
use super::{Agent, Error, Result};
use crate::memory::Series;
use crate::reflect::{Attempt, Knowledge, Progress, Revision, World};
use crate::solve::SolveError;
use crate::term::{Term, Text};
use crate::theory::{Role, Theory};

/// Each change stores a learned theory whole. So past this many bytes, what impasses submit is only
/// kept if it adds an eighth. They are answered all the same, and `learn` makes the whole theory.
const LARGE_THEORY: usize = 64 << 10;

/// What [`Agent::learn`] did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Learned {
    /// The task.
    pub task: Text,
    /// The strategy that was asked to learn.
    pub strategy: String,
    /// Whether that learns nothing ahead of time, and meets the task's impasses instead.
    pub lazy: bool,
    /// The name of the learned theory, if the task now has one.
    pub theory: Option<Text>,
    /// How many clauses that has.
    pub clauses: usize,
    /// How many of them are new, and how many that it had are gone.
    pub added: usize,
    /// See `added`.
    pub removed: usize,
}

impl Agent {
    /// Learns from a task's episodes now, in place of all that it had learned. The strategy is the
    /// one [chosen](Agent::with_strategy), or else the one that it last learned by, or else its own.
    /// One that learns nothing ahead of time, such as `lid`, meets the task's impasses from then on.
    ///
    /// # Errors
    /// There is no such task or strategy, or the strategy has a fault.
    #[tracing::instrument(skip_all, fields(task = task))]
    pub async fn learn(&self, task: &str) -> Result<Learned> {
        loop {
            let view = self.existing(Needs::Solving(task.into())).await?;
            let world = Arc::new(self.choosing(task, self.world(view.clone()))?);
            let (before, own) = (
                Revision::in_force(task, &world.knowledge),
                world.knowledge.declared_strategy(task),
            );
            let strategy = self
                .strategy
                .as_ref()
                .or(before.as_ref().map(|before| &before.strategy))
                .unwrap_or(&own);
            self.report("learning", 0, 0);
            let revision = self.lesson(&world, task, strategy).await?.or_else(|| {
                let lazy =
                    self.strategy.is_some() || before.as_ref().is_some_and(|before| before.lazy);
                (lazy && *strategy != own)
                    .then(|| Revision { lazy, ..Revision::empty(task, strategy) })
            });

            let [old, new] = [&before, &revision]
                .map(|side| side.as_ref().map(|side| side.clauses.clone()).unwrap_or_default());
            let theory = revision
                .as_ref()
                .map(Revision::theory)
                .transpose()
                .map_err(|fault| SolveError::new(fault, None))?;
            let learned = Learned {
                task: task.into(),
                strategy: revision
                    .as_ref()
                    .map_or(if self.strategy.is_some() { strategy } else { &own }, |made| {
                        &made.strategy
                    })
                    .to_string(),
                lazy: revision.as_ref().is_none_or(|revision| revision.lazy),
                theory: theory.as_ref().map(|theory| theory.name().into()),
                clauses: new.len(),
                added: new.difference(&old).count(),
                removed: old.difference(&new).count(),
            };
            let source = |theory: &Theory| theory.source().to_owned();
            let unchanged = theory.as_ref().map(source)
                == world.knowledge.learned(task).map(|(theory, _)| source(theory));
            if unchanged
                || self.put_in_force(&view, "learn", [(task.into(), theory)].into()).await?
            {
                return Ok(learned);
            }
        }
    }

    /// What a strategy makes of a task's episodes, unless it does not learn.
    pub(super) async fn lesson(
        &self,
        world: &Arc<World>,
        task: &str,
        strategy: &Term,
    ) -> Result<Option<Revision>> {
        if !world.knowledge.learns(strategy) {
            return Ok(None);
        }
        let job = Job::new(Ok(Attempt::learn(strategy.clone(), &task.into(), world)), "learn");
        let (_, Progress::Done(outcome)) = self.drive_one(world, job).await? else {
            unreachable!("a lesson is driven until it is done")
        };
        let clauses = outcome.answer.unwrap_or_else(|| Term::from_iter([]));
        let revision = Revision::read(task, strategy, &clauses, &world.knowledge);
        let named = |fault| SolveError {
            strategy: Some(strategy.to_string().into()),
            ..SolveError::new(fault, None)
        };
        Ok(Some(revision.map_err(named)?))
    }

    /// Learns again after a task's precedents have changed, if it learns at all. The change is stored
    /// by now, so what goes wrong here is only a warning, and what had been learned is dropped.
    pub(super) async fn relearn(&self, task: &str, warnings: &mut Vec<String>) -> Option<Learned> {
        let work = async {
            let knowledge = self.view(Needs::Nothing).await?.in_force.knowledge.clone();
            if knowledge.learned(task).is_none()
                && !knowledge.learns(&knowledge.declared_strategy(task))
            {
                return Ok(None);
            }
            let learned = Agent { strategy: None, ..self.clone() }.learn(task).await;
            if let (Err(Error::Solve { .. }), Some((stale, _))) =
                (&learned, knowledge.learned(task))
            {
                self.unload(&[stale.name()]).await?;
            }
            learned.map(Some)
        };
        work.await.unwrap_or_else(|error: Error| {
            warnings.push(format!("task {task} could not learn from its precedents: {error}"));
            None
        })
    }

    /// Adds what inference methods submitted to the learned theories, unless what they were made from
    /// has changed since the view that they had.
    pub(super) async fn submit(&self, then: &View, revisions: Vec<Revision>) -> Result<()> {
        while !revisions.is_empty() {
            let now = self.view(Needs::Nothing).await?;
            let [old, new] = [then, &now].map(|view| &view.in_force.knowledge);
            let mut merged = BTreeMap::<&Text, Revision>::new();
            for revision in &revisions {
                let known = || {
                    Revision::in_force(&revision.task, new).unwrap_or_else(|| {
                        Revision::empty(&revision.task, &new.declared_strategy(&revision.task))
                    })
                };
                merged
                    .entry(&revision.task)
                    .or_insert_with(known)
                    .clauses
                    .extend(revision.clauses.iter().cloned());
            }
            let mut theories = BTreeMap::new();
            for (task, revision) in merged {
                let theory = revision.theory().map_err(|fault| SolveError::new(fault, None))?;
                let known = new.learned(task).map(|(known, _)| known);
                let (had, bytes) =
                    known.map_or((0, 0), |known| (known.clauses().len(), known.source().len()));
                let worthwhile =
                    revision.clauses.len() > had + if bytes > LARGE_THEORY { had / 8 } else { 0 };
                let (series, [from, to]) =
                    (Series::precedents(task), [then, &now].map(|view| view.head.position));
                if worthwhile
                    && old.learning_strategy(task) == new.learning_strategy(task)
                    && self.memory.store.blocks(&self.name, &series, from, to, 1).await?.is_empty()
                    && now.head.removals == then.head.removals
                    && old.grounds(&theory) == new.grounds(&theory)
                {
                    theories.insert(task.clone(), Some(theory));
                }
            }
            if theories.is_empty() || self.put_in_force(&now, "an impasse in", theories).await? {
                break;
            }
        }
        Ok(())
    }

    /// Gives tasks these learned theories, or none, and says whether the view was still the latest.
    async fn put_in_force(
        &self,
        view: &View,
        reason: &str,
        theories: BTreeMap<Text, Option<Theory>>,
    ) -> Result<bool> {
        let mut draft = Draft::new(view.head);
        let tasks: Vec<&str> = theories.keys().map(Text::as_str).collect();
        let mut revision = draft.revise(view, format!("{reason} {}", tasks.join(" ")));
        for (task, theory) in theories {
            match theory {
                Some(theory) => drop(draft.add(theory, &mut revision)),
                None => revision.retain(|theory| !matches!(&theory.role, Role::Learned { task: own, .. } if *own == task)),
            }
        }
        draft.adopt(revision).await?;
        Ok(self.commit(draft).await?.is_some())
    }

    /// Takes out of a revision each learned theory whose grounds it changes, but for those that are
    /// `exempt`. Returns a warning for each.
    pub(super) async fn unlearn(
        &self,
        old: &Knowledge,
        revision: &mut versions::Revision,
        exempt: &[&str],
    ) -> Result<Vec<String>> {
        let is_learned = |theory: &Theory| {
            matches!(theory.role, Role::Learned { .. }) && !exempt.contains(&theory.name())
        };
        if !revision.theories.iter().any(|theory| is_learned(theory)) {
            return Ok(Vec::new());
        }
        let (new, mut warnings) = (revision.compile().await?, Vec::new());
        let has = |knowledge: &Knowledge, strategy: &Term| {
            knowledge.check_strategy(strategy, &self.bound).is_ok()
        };
        revision.retain(|theory| {
            let Role::Learned { task, strategy, .. } = &theory.role else { return true };
            let why = if !is_learned(theory) {
                return true;
            } else if old.declared_strategy(task) != new.declared_strategy(task)
                && new.declared_strategy(task) != *strategy
            {
                "its strategy has changed"
            } else if old.grounds(theory) != new.grounds(theory)
                || (has(old, strategy) && !has(&new, strategy))
            {
                "it rested on clauses that have changed"
            } else {
                return true;
            };
            warnings.push(format!(
                "what task {task} had learned by {strategy} is dropped, since {why}"
            ));
            false
        });
        Ok(warnings)
    }
}
