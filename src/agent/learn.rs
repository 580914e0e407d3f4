//! Learning: having a strategy construct a task's learned theory, and keeping that theory sound.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::Serialize;

use super::keeper::{Needs, View};
use super::solving::Job;
use super::versions::{self, Draft};
use super::{Agent, Error, Result};
use crate::learn::{FEWEST, Fit, Pace};
use crate::memory::{EpisodeId, Part};
use crate::recall::Index;
use crate::reflect::{Attempt, Knowledge, Progress, Revision, World, canonical};
use crate::solve::{Fault, SolveError};
use crate::term::{Term, Text};
use crate::theory::{Clause, Predicate, Role, Theory};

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
    /// The clauses that went out of force, each after `- `, and those that came in, after `+ `.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub diff: Vec<String>,
    /// Why, in the strategy's words.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reasons: Vec<String>,
    /// The model that it fitted, if any, and the accuracy to expect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fit: Option<Fit>,
}

/// How a task's precedents have changed.
#[derive(Clone, Copy, PartialEq)]
pub enum Cause {
    Teaching,
    /// So many. It is a `surprise` if any differs from the answer that was given.
    Feedback {
        surprise: bool,
        count: usize,
        last: Option<EpisodeId>,
    },
    /// Some no longer count as they did, since this happened.
    Removal(&'static str),
    /// They have not, but there have been the asks that its learned theory was waiting for.
    Use,
}

impl Cause {
    /// As the end of a version's reason.
    fn worded(self) -> String {
        match self {
            Cause::Teaching => ", after new cases".into(),
            Cause::Feedback { count: 1, last: Some(only), .. } => {
                format!(", after feedback on {only}")
            }
            Cause::Feedback { count, .. } => format!(", after feedback on {count} episodes"),
            Cause::Use => ", after more asks".into(),
            Cause::Removal(what) => format!(", after {what}"),
        }
    }
}

/// A model is fitted again at its own pace, and anything else that was learned at each change.
pub fn is_due(
    knowledge: &Knowledge,
    task: &str,
    strategy: &Term,
    index: &Index,
    cause: Cause,
) -> bool {
    let (has_learned, learns) = (knowledge.learned(task).is_some(), knowledge.learns(strategy));
    match (knowledge.model(task), cause) {
        (Some(model), _) if !model.suits(index) => true,
        (Some(model), Cause::Teaching) => model.is_due(index, Pace::Teaching),
        (Some(model), Cause::Feedback { .. }) => model.is_due(index, Pace::Living),
        (_, Cause::Feedback { surprise, .. }) if has_learned => surprise,
        // A little feedback does not undo the choice to store cases without learning.
        (_, Cause::Feedback { count, .. }) => {
            // Where nothing can be fitted, it tries again each time that they have grown by a fifth.
            let stage = |rows: usize| (rows as u128).saturating_pow(4).checked_ilog2();
            let is_next = index.len() == FEWEST
                || stage(index.len()) != stage(index.len().saturating_sub(count));
            learns && is_next && index.heard_count() >= FEWEST.max(index.len() / 3)
        }
        (_, Cause::Teaching) => has_learned || learns,
        (_, Cause::Removal(_) | Cause::Use) => has_learned,
    }
}

/// Whether so many asks from a view end the wait that a task's learned theory names. The wait is
/// counted in entries of the log, which takes no reading, and starts again whenever it ends.
pub fn is_probation_over(view: &View, task: &str, asks: usize) -> bool {
    let mut each = view.in_force.knowledge.theories.iter().zip(&view.in_force.version.theories);
    each.any(|(theory, position)| {
        let waited = view.head.position.saturating_sub(position + 1);
        let is_over = |wait: u64| (waited + asks as u64) / wait > waited / wait;
        theory.again.is_some_and(is_over) && theory.role.made_for().is_some_and(|own| own == task)
    })
}

/// The clauses that go and come between two learned theories, each after its sign, predicate by
/// predicate. A model's rules are left out.
pub(super) fn diff(knowledge: &Knowledge, sides: [Option<&Theory>; 2]) -> Vec<String> {
    let of_model = |clause: &Clause| {
        sides.iter().flatten().any(|theory| match theory.role {
            Role::Learned { rules, .. } => {
                theory.clauses().iter().take(rules).any(|own| std::ptr::eq(&**own, clause))
            }
            _ => false,
        })
    };
    let mut groups = IndexMap::<Predicate, Vec<String>>::new();
    for (sign, clauses) in ["-", "+"].into_iter().zip(changes(knowledge, sides)) {
        for clause in clauses.into_iter().filter(|clause| !of_model(clause)) {
            groups.entry(clause.predicate()).or_default().push(format!("{sign} {}", clause.line()));
        }
    }
    groups.into_values().flatten().collect()
}

/// The clauses that are in force with only the first of two learned theories, and with only the second.
fn changes<'a>(knowledge: &'a Knowledge, sides: [Option<&'a Theory>; 2]) -> [Vec<&'a Clause>; 2] {
    let revised = |side: Option<&'a Theory>| side.map_or(&[][..], |theory| &theory.revised);
    let [old, new] = [0, 1].map(|side| {
        let is_back = |predicate: Predicate| {
            revised(sides[1 - side]).contains(&predicate)
                && !revised(sides[side]).contains(&predicate)
        };
        let written = knowledge.written().filter(|clause| is_back(clause.predicate()));
        let all = written.chain(sides[side].into_iter().flat_map(Theory::clauses));
        all.map(|clause| (canonical(clause), &**clause)).collect::<IndexMap<_, _>>()
    });
    [(&old, &new), (&new, &old)].map(|(own, other)| {
        own.iter()
            .filter(|(text, _)| !other.contains_key(*text))
            .map(|(_, clause)| *clause)
            .collect()
    })
}

/// Whether a theory that was learned for a task in one view still holds in a later one.
fn rests_on_the_same(then: &View, now: &View, task: &str, theory: Option<&Theory>) -> bool {
    let of = |view: &View| {
        let knowledge = &view.in_force.knowledge;
        let strategies: Vec<_> =
            view.in_force.written().filter(|(_, strategy)| *strategy).collect();
        let learned = knowledge.learned(task).map(|(theory, _)| theory.source().to_owned());
        let declared = (knowledge.declared_strategy(task), knowledge.similarity(task), strategies);
        (
            view.head.removals,
            view.in_force.schema(task).layout,
            learned,
            declared,
            theory.map(|theory| knowledge.grounds(theory)),
        )
    };
    of(then) == of(now)
}

impl Agent {
    /// Learns from a task's episodes now, in place of all that it had learned. The strategy is the
    /// one [chosen](Agent::with_strategy), or else the one that it last learned by, or else its own.
    /// One that learns nothing ahead of time, such as `lid`, meets the task's impasses from then on.
    ///
    /// # Errors
    /// There is no such task or strategy, or the strategy has a fault.
    pub async fn learn(&self, task: &str) -> Result<Learned> {
        let mut learned = self.learn_for(task, None).await?;
        learned.reasons.extend(self.review(task, None, true).await);
        Ok(learned)
    }

    /// What [`Agent::learn`] would do. It changes nothing.
    ///
    /// # Errors
    /// As for [`Agent::learn`].
    pub async fn rehearse(&self, task: &str) -> Result<Learned> {
        Ok(self.study(&self.existing(Needs::Precedents(task.into())).await?, task).await?.0)
    }

    #[tracing::instrument(name = "learn", skip_all, fields(task = task))]
    pub(super) async fn learn_for(&self, task: &str, cause: Option<Cause>) -> Result<Learned> {
        loop {
            let then = self.existing(Needs::Precedents(task.into())).await?;
            let (learned, theory) = match self.study(&then, task).await {
                Err(Error::NoEpisode(_)) if self.head().await?.removals != then.head.removals => {
                    continue;
                }
                studied => studied?,
            };
            let cause = cause.map(Cause::worded).unwrap_or_default();
            let reason = format!("learn {task} by {}{cause}", learned.strategy);
            // Other tasks may change meanwhile, and that is no reason to learn again.
            let mut now = then.clone();
            while rests_on_the_same(&then, &now, task, theory.as_ref()) {
                let in_force =
                    now.in_force.knowledge.learned(task).map(|(theory, _)| theory.source());
                if theory.as_ref().map(Theory::source) == in_force
                    || self
                        .put_in_force(&now, &reason, [(task.into(), theory.clone())].into())
                        .await?
                {
                    return Ok(learned);
                }
                now = self.view(Needs::Nothing).await?;
            }
        }
    }

    /// The learned theory that a task is to have, if any.
    async fn study(&self, view: &View, task: &str) -> Result<(Learned, Option<Theory>)> {
        let world = Arc::new(self.choosing(task, self.world(view.clone()))?);
        let (knowledge, own) = (&world.knowledge, world.knowledge.declared_strategy(task));
        let mut strategy =
            self.strategy.clone().unwrap_or_else(|| knowledge.learning_strategy(task));
        self.report("learning", 0, 0);
        let lesson = self.lesson(&world, task, &strategy).await?;
        let lazy = lesson.is_none();
        if lazy && self.strategy.is_none() && !knowledge.lazy.contains_key(task) {
            strategy = own.clone();
        }
        // With nothing in it, the theory only remembers a choice of strategy.
        let revision =
            lesson.unwrap_or_else(|| Revision { lazy, ..Revision::empty(task, &strategy) });
        let known = knowledge.learned(task).map(|(own, _)| &**own);
        let theory = match revision {
            Revision { is_idle: true, .. } => known.cloned(),
            _ if revision.is_empty() && strategy == own => None,
            _ => Some(revision.theory().map_err(|fault| SolveError::new(fault, None))?),
        };
        let [gone, new] = changes(knowledge, [known, theory.as_ref()]);
        let Revision { model, reasons, .. } = revision;
        let learned = Learned {
            task: task.into(),
            strategy: strategy.to_string(),
            lazy,
            theory: theory.as_ref().map(|theory| theory.name().into()),
            clauses: theory.as_ref().map_or(0, |theory| theory.clauses().len()),
            added: new.len(),
            removed: gone.len(),
            diff: diff(knowledge, [known, theory.as_ref()]),
            reasons,
            fit: model.map(|model| model.summary().clone()),
        };
        Ok((learned, theory))
    }

    /// What a strategy makes of a task's episodes, as a theory, unless that is nothing.
    pub(super) async fn learned_theory(
        &self,
        world: &Arc<World>,
        task: &str,
        strategy: &Term,
    ) -> Result<Option<Theory>> {
        let revision = self.lesson(world, task, strategy).await?.filter(|own| !own.is_empty());
        let theory = revision.as_ref().map(Revision::theory).transpose();
        Ok(theory.map_err(|fault| SolveError::new(fault, None))?)
    }

    /// What a strategy makes of a task's episodes, unless it does not learn.
    async fn lesson(
        &self,
        world: &Arc<World>,
        task: &str,
        strategy: &Term,
    ) -> Result<Option<Revision>> {
        if !world.knowledge.learns(strategy) {
            return Ok(None);
        }
        let attempt = Attempt::learn(strategy.clone(), &task.into(), world);
        let learned = self.construct(world, task, strategy, attempt).await?;
        let mut revision = learned.unwrap_or_else(|| Revision {
            rests_on: world.footing(),
            ..Revision::empty(task, strategy)
        });
        if world.knowledge.is_revisable(task)
            && let Some(proposed) = self.proposed(world, task, strategy, None).await?
        {
            revision.take_in(&proposed);
            revision.revised.extend(proposed.revised);
            revision.reasons.extend(proposed.reasons);
        }
        Ok(Some(revision))
    }

    /// The revision that an attempt to learn or to propose ends with, unless it fails.
    pub(super) async fn construct(
        &self,
        world: &Arc<World>,
        task: &str,
        strategy: &Term,
        attempt: Attempt,
    ) -> Result<Option<Revision>> {
        let job = Job::new(Ok(attempt), "learn");
        let (mut attempt, Progress::Done(outcome)) = self.drive_one(world, job).await? else {
            unreachable!("a lesson is driven until it is done")
        };
        let Some(clauses) = outcome.answer else { return Ok(None) };
        let named = |fault| SolveError {
            strategy: Some(strategy.to_string().into()),
            ..SolveError::new(fault, None)
        };
        let revision = Revision::read(task, strategy, &clauses, &world.knowledge).map_err(named)?;
        let model = attempt
            .take_model()
            .filter(|(own, _)| own == task && clauses.items().contains(&Revision::MODEL.into()));
        Ok(Some(Revision {
            model: model.map(|(_, model)| model),
            rests_on: world.footing(),
            replies: attempt.take_replies(),
            ..revision
        }))
    }

    /// Learns again after a task's precedents have changed, if that is due. The change is stored by
    /// now, so what goes wrong here is only a warning, and what had been learned is dropped.
    pub(super) async fn relearn(
        &self,
        task: &str,
        cause: Cause,
        warnings: &mut Vec<String>,
    ) -> Option<Learned> {
        let work = async {
            let view = self.view(Needs::Precedents(task.into())).await?;
            let knowledge = &view.in_force.knowledge;
            if !is_due(
                knowledge,
                task,
                &knowledge.declared_strategy(task),
                &view.precedents[task],
                cause,
            ) {
                return Ok(None);
            }
            let learned =
                Agent { strategy: None, ..self.clone() }.learn_for(task, Some(cause)).await;
            // Where a strategy declines new cases, what it had learned is still true of the others.
            if let (Err(Error::Solve { error, .. }), Some((stale, _))) =
                (&learned, knowledge.learned(task))
                && (matches!(cause, Cause::Removal(_))
                    || !matches!(*error.fault, Fault::Declined(_)))
            {
                self.unload(&[stale.name()]).await?;
            }
            learned.map(Some)
        };
        let learned = work.await.unwrap_or_else(|error: Error| {
            warnings.push(format!("task {task} could not learn from its precedents: {error}"));
            None
        });
        if !matches!(cause, Cause::Use | Cause::Feedback { surprise: false, .. }) {
            let plain = Agent { strategy: None, ..self.clone() };
            warnings.extend(plain.review(task, Some(cause), learned.is_some()).await);
        }
        learned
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
                merged.entry(&revision.task).or_insert_with(known).take_in(revision);
            }
            let mut theories = BTreeMap::new();
            for (task, revision) in merged {
                let theory = revision.theory().map_err(|fault| SolveError::new(fault, None))?;
                let known = new.learned(task).map(|(known, _)| known);
                let (had, bytes) =
                    known.map_or((0, 0), |known| (known.clauses().len(), known.source().len()));
                let worthwhile =
                    theory.clauses().len() > had + if bytes > LARGE_THEORY { had / 8 } else { 0 };
                let [from, to] = [then, &now].map(|view| view.head.position);
                if worthwhile
                    && old.learning_strategy(task) == new.learning_strategy(task)
                    && self
                        .log()
                        .blocks(&Part::Evidence(task.clone()), from, to, 1)
                        .await?
                        .is_empty()
                    && now.head.removals == then.head.removals
                    && old.grounds(&theory) == new.grounds(&theory)
                {
                    theories.insert(task.clone(), Some(theory));
                }
            }
            let tasks: Vec<&str> = theories.keys().map(Text::as_str).collect();
            let reason = format!("keep what was constructed at an impasse in {}", tasks.join(", "));
            if theories.is_empty() || self.put_in_force(&now, &reason, theories).await? {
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
        draft.put_in_force(view, reason, theories).await?;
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
        let is_learned =
            |theory: &Theory| theory.role.made_for().is_some() && !exempt.contains(&theory.name());
        if !revision.theories.iter().any(|theory| is_learned(theory)) {
            return Ok(Vec::new());
        }
        let (new, mut warnings) = (revision.compile().await?, Vec::new());
        let has = |knowledge: &Knowledge, strategy: &Term| {
            knowledge.check_strategy(strategy, &self.bound).is_ok()
        };
        revision.retain(|theory| {
            let (task, strategy) = match &theory.role {
                _ if !is_learned(theory) => return true,
                Role::Learned { task, strategy, .. } => (task, strategy),
                _ => return old.grounds(theory) == new.grounds(theory),
            };
            let why = if old.is_revisable(task)
                && !new.is_revisable(task)
                && !theory.revised.is_empty()
            {
                "it is no longer revisable"
            } else if old.declared_strategy(task) != new.declared_strategy(task)
                && new.declared_strategy(task) != *strategy
            {
                "its strategy has changed"
            } else if theory.model.is_some() && old.similarity(task) != new.similarity(task) {
                "its similarity has changed; `learn` fits it again"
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
