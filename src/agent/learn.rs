//! When a task has a lesson, putting what comes of it in force, and keeping its learned theory sound.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::Serialize;

use super::keeper::{Needs, View};
use super::lesson::{Cause, Studied, Study};
use super::strategies::scratch;
use super::versions::{self, Draft};
use super::{Agent, Boxed, Error, Result};
use crate::learn::{FEWEST, Fit, Pace};
use crate::memory::lesson::{Aim, Lesson, State, Verdict};
use crate::memory::{EpisodeId, Part};
use crate::recall::Index;
use crate::reflect::{Knowledge, Revision, World, canonical, shipped_strategies};
use crate::solve::SolveError;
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
    /// The learning episode, if one was recorded. [`Agent::why`] explains it.
    pub episode: Option<EpisodeId>,
    /// Its blame, goals, plans and verdict, if the strategy learns ahead of time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lesson: Option<Lesson>,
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
        (_, Cause::Question | Cause::Practice) => learns,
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
        (_, Cause::Teaching | Cause::Living(_)) => has_learned || learns,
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
        let _call = self.admit().await?;
        let mut learned = self.learn_for(task, None, true).await?;
        learned.reasons.extend(self.review(task, None, true).await);
        Ok(learned)
    }

    /// What [`Agent::learn`] would do. It changes nothing.
    ///
    /// # Errors
    /// As for [`Agent::learn`].
    pub async fn rehearse(&self, task: &str) -> Result<Learned> {
        let view = self.existing(Needs::Precedents(task.into())).await?;
        let mut study = self.study(&view, task, None).await?;
        study.posts = None;
        Ok(self.take(&view, &study).await?.0)
    }

    /// A lesson that is not `due` only takes up the goals that have been resumed.
    #[tracing::instrument(name = "learn", skip_all, fields(task = task))]
    pub(super) async fn learn_for(
        &self,
        task: &str,
        cause: Option<Cause>,
        is_due: bool,
    ) -> Result<Learned> {
        let _undisturbed = self.quota.long_work.read().await;
        loop {
            let then = self.existing(Needs::Precedents(task.into())).await?;
            let mut study = self.study(&then, task, cause).await?;
            study.is_due = is_due;
            let (mut learned, theory) = match self.take(&then, &study).await {
                Err(Error::NoEpisode(_)) if self.head().await?.removals != then.head.removals => {
                    continue;
                }
                taken => taken?,
            };
            let why = cause.map(|cause| format!(", {}", cause.worded())).unwrap_or_default();
            let reason = format!("learn {task} by {}{why}", learned.strategy);
            // Other tasks may change meanwhile, and that is no reason to learn again.
            let mut now = self.view(Needs::Nothing).await?;
            while rests_on_the_same(&then, &now, task, theory.as_ref()) {
                let in_force = now.in_force.knowledge.learned(task).map(|(own, _)| own.source());
                let is_new = theory.as_ref().map(Theory::source) != in_force;
                let mut draft = Draft::new(now.head);
                let lesson = learned.lesson.as_mut().map(|own| own.ending(is_new, Verdict::Kept));
                // One that follows an ask is kept for how far it has looked, so that the next starts there.
                let lesson = lesson.filter(|own| {
                    cause == Some(Cause::Question) || own.is_eventful(study.last.as_ref())
                });
                let episode = lesson.map(|own| draft.record(own));
                if is_new {
                    draft
                        .put_in_force(&now, &reason, [(task.into(), theory.clone())].into())
                        .await?;
                }
                if let Some(shift) = self.commit(draft).await? {
                    learned.episode = episode.map(|id| id.moved(|position| position + shift));
                    return Ok(learned);
                }
                now = self.view(Needs::Nothing).await?;
            }
        }
    }

    /// The world that a task learns in. It has the strategies as this release ships them, as the next version will.
    pub(super) fn world_to_learn(&self, view: &View, task: &str) -> Result<World> {
        let mut world = self.world(view.clone());
        let stored = world.knowledge.shipped.iter().map(|own| own.source());
        if !stored.eq(shipped_strategies().iter().map(Theory::source)) {
            world.know(scratch(&world.knowledge, |_| true, &[])?.into());
        }
        self.choosing(task, world)
    }

    async fn study(&self, view: &View, task: &str, cause: Option<Cause>) -> Result<Study> {
        let world = self.world_to_learn(view, task)?;
        let strategy =
            self.strategy.clone().unwrap_or_else(|| world.knowledge.learning_strategy(task));
        let mut study = Study::new(self, &world, (task, &strategy), Aim::Learn, cause);
        (study.last, study.posts) = (self.last_lesson(task, Aim::Learn).await?, Some(view.head));
        Ok(study)
    }

    /// Takes a lesson, and gives the learned theory that its task is then to have, if any.
    async fn take(&self, view: &View, study: &Study) -> Result<(Learned, Option<Theory>)> {
        let (knowledge, task) = (&view.in_force.knowledge, &study.task);
        let (mut strategy, own) = (study.strategy.clone(), knowledge.declared_strategy(task));
        let lazy = !study.world.knowledge.learns(&strategy);
        if lazy && self.strategy.is_none() && !knowledge.lazy.contains_key(task) {
            strategy = own.clone();
        }
        self.report("learning", 0, 0);
        // With nothing in it, the theory only remembers a choice of strategy.
        let blank = Revision { lazy, is_idle: !lazy, ..Revision::empty(task, &strategy) };
        let (lesson, revision) = match if lazy { None } else { study.run().await? } {
            None => (None, blank),
            Some(Studied { lesson, revision: Ok(revision) }) => (Some(lesson), revision),
            Some(Studied { lesson, revision: Err(error) }) => {
                if let Some(head) = study.posts {
                    self.record(head, &lesson).await?;
                }
                return Err(error);
            }
        };
        let known = knowledge.learned(task).map(|(own, _)| &**own);
        let theory = match revision {
            Revision { is_idle: true, .. } => known.cloned(),
            _ if revision.is_empty() && strategy == own => None,
            _ => Some(revision.theory().map_err(|fault| SolveError::new(fault, None))?),
        };
        let [gone, new] = changes(knowledge, [known, theory.as_ref()]);
        let Revision { model, reasons, .. } = revision;
        let learned = Learned {
            task: task.clone(),
            strategy: strategy.to_string(),
            lazy,
            theory: theory.as_ref().map(|theory| theory.name().into()),
            clauses: theory.as_ref().map_or(0, |theory| theory.clauses().len()),
            added: new.len(),
            removed: gone.len(),
            diff: diff(knowledge, [known, theory.as_ref()]),
            reasons,
            fit: model.map(|model| model.summary().clone()),
            episode: None,
            lesson,
        };
        Ok((learned, theory))
    }

    /// The learned theory that a task is to have in a world that keeps no record, if any.
    pub(super) async fn learned_theory(
        &self,
        world: &World,
        (task, strategy): (&str, &Term),
        cause: Option<Cause>,
    ) -> Result<Option<Theory>> {
        let mut study = Study::new(self, world, (task, strategy), Aim::Learn, cause);
        (study.lived, study.is_unseen) = (Some(Vec::new()), true);
        let studied = if world.knowledge.learns(strategy) { study.run().await? } else { None };
        let known = world.knowledge.learned(task).map(|(own, _)| &**own);
        studied.map_or(Ok(None), |own| own.theory(known))
    }

    /// Whether a task is to have a lesson, and if so whether that is due or only resumes goals.
    async fn wants_lesson(&self, view: &View, task: &str, cause: Cause) -> Result<Option<bool>> {
        let (knowledge, index) = (&view.in_force.knowledge, &view.precedents[task]);
        let is_due = is_due(knowledge, task, &knowledge.declared_strategy(task), index, cause);
        let Some(last) = self.last_lesson(task, Aim::Learn).await? else {
            return Ok(is_due.then_some(true));
        };
        let seen = match cause {
            Cause::Feedback { count, .. } => {
                index.position_after(index.len().saturating_sub(count)) - 1
            }
            _ => 0,
        };
        let is_resting = seen > 0 && last.is_resting(index.total(), knowledge);
        // Its plan may still be running elsewhere, which feedback does not wait to find out.
        let is_cut_short = last.verdict == Verdict::Pending
            && cause == Cause::Teaching
            && last.strategy == knowledge.learning_strategy(task).to_string();
        if (is_due && !is_resting) || is_cut_short {
            return Ok(Some(true));
        }
        if !knowledge.learns(&knowledge.learning_strategy(task)) {
            return Ok(None);
        }
        if let Cause::Removal(_) = cause {
            return Ok(last.goals.iter().any(|goal| goal.state != State::Met).then_some(false));
        }
        let resumed = self.resumed(&self.world(view.clone()).into(), Some(&last), seen).await?;
        Ok((!resumed.is_empty()).then_some(false))
    }

    /// Learns again after a task's precedents have changed, if that is due. The change is stored by
    /// now, so what goes wrong here is only a warning. What had been learned then stays, unless
    /// precedents were removed.
    pub(super) fn relearn<'a>(
        &'a self,
        task: &'a str,
        cause: Cause,
        warnings: &'a mut Vec<String>,
    ) -> Boxed<'a, Option<Learned>> {
        Box::pin(self.learn_if_due(task, cause, warnings))
    }

    async fn learn_if_due(
        &self,
        task: &str,
        cause: Cause,
        warnings: &mut Vec<String>,
    ) -> Option<Learned> {
        let work = async {
            let view = self.view(Needs::Precedents(task.into())).await?;
            let knowledge = &view.in_force.knowledge;
            let Some(is_due) = self.wants_lesson(&view, task, cause).await? else {
                return Ok(None);
            };
            let plain = Agent { strategy: None, ..self.clone() };
            let learned = plain.learn_for(task, Some(cause), is_due).await;
            if let (Err(Error::Solve { .. }), Cause::Removal(_), Some((stale, _))) =
                (&learned, cause, knowledge.learned(task))
            {
                self.unload(&[stale.name()]).await?;
            }
            learned.map(|learned| is_due.then_some(learned))
        };
        let learned = work.await.unwrap_or_else(|error: Error| {
            warnings.push(format!("task {task} could not learn from its precedents: {error}"));
            None
        });
        if !matches!(cause, Cause::Use | Cause::Question | Cause::Feedback { surprise: false, .. })
        {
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
