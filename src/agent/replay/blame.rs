//! Finds the clause of a candidate that changed an answer.
//!
//! Where that is not the method which now answers, the two methods that matter are traced on both
//! sides. The first clause in those traces that the other side lacks is responsible.

use std::cmp::Reverse;
use std::sync::Arc;

use super::era::{Side, Sides};
use super::judge::Changed;
use super::play::Stage;
use super::{Culprit, Edit};
use crate::agent::Result;
use crate::agent::solving::Job;
use crate::memory::{Outcome, Subtask};
use crate::reflect::{Attempt, World};
use crate::solve::{Derivation, Instrument, Step};
use crate::term::Term;
use crate::theory::{Clause, ClauseId, Predicate};

/// The task in which a change begins: the first subtask whose answer differs, or else the ask itself.
struct Origin<'a> {
    change: &'a Changed<'a>,
    problem: &'a Term,
    was: &'a Outcome,
    now: &'a Outcome,
}

impl<'a> Origin<'a> {
    fn of(change: &'a Changed<'a>) -> Origin<'a> {
        let Changed { row, was, now, .. } = change;
        let differing = now.subtasks.iter().find_map(|own| {
            let is_its = |old: &&Subtask| (&old.task, &old.problem) == (&own.task, &own.problem);
            let old = &was.subtasks.iter().find(is_its)?.outcome;
            (old.answer != own.outcome.answer).then_some((&own.problem, old, &own.outcome))
        });
        let (problem, was, now) =
            differing.unwrap_or((&row.episode.problem, &was.outcome, &now.outcome));
        Origin { change, problem, was, now }
    }

    /// What needs no trace: the clause that has a fault, or a new method that answers.
    fn plain(&self, Sides { base, tried, .. }: &Sides) -> Option<Culprit> {
        if let Some((_, place)) =
            self.change.now.fault.as_ref().and_then(|fault| fault.clause.as_deref())
        {
            let mut all = tried.knowledge.theories.iter().flat_map(|theory| theory.clauses());
            let clause = all.find(|clause| clause.place == *place && !base.has(clause.id))?;
            return Some(culprit(clause, Edit::New));
        }
        let method = self.now.method().filter(|method| !base.has(*method))?;
        Some(culprit(&tried.knowledge.numbered(method)?.clause, Edit::New))
    }

    /// The method that used to answer, or what stands for it now, and then the one that answers.
    fn methods_now(&self, Sides { base, tried, .. }: &Sides) -> Vec<ClauseId> {
        let answer = |side: &Side, method| {
            side.knowledge.numbered(method)?.clause.head.children().last().cloned()
        };
        let is_its = |own: &ClauseId| {
            self.was.method().is_some_and(|old| {
                old == *own
                    || !(tried.has(old) || base.has(*own))
                        && answer(base, old) == answer(tried, *own)
            })
        };
        self.now.failed.iter().copied().filter(is_its).chain(self.now.method()).collect()
    }

    /// The method that answers now, if it used to fail, and then the one that answered.
    fn methods_then(&self) -> Vec<ClauseId> {
        let failed = self.now.method().filter(|method| self.was.failed.contains(method));
        failed.into_iter().chain(self.was.method()).collect()
    }

    fn traced(
        &self,
        Sides { base, tried, .. }: &Sides,
        [old, new]: [Derivation; 2],
    ) -> Option<Culprit> {
        let (is_new, is_gone) =
            (|step: &&Step| !base.has(step.clause.id), |step: &&Step| !tried.has(step.clause.id));
        // Below a clause that failed are those that decided it, so the deepest is the cause. That
        // may in turn have failed for want of one that is gone.
        let failed = new.failures.iter().filter(is_new).min_by_key(|step| Reverse(step.depth));
        let wanted = failed.and_then(|step| Predicate::of(step.clause.body.get(step.failed_at?)?));
        let is_wanted = |step: &&Step| Some(step.clause.predicate()) == wanted;
        let removed = old.proof.iter().filter(is_gone).find(is_wanted);
        let added = new.proof.iter().find(is_new).or(failed.filter(|_| removed.is_none()));
        let removed = removed.or_else(|| old.proof.iter().chain(&old.failures).find(is_gone));
        let moved = || {
            let is_passed = self.was.method().is_some_and(|old| !self.now.failed.contains(&old));
            let method =
                self.now.method().filter(|own| is_passed && Some(*own) != self.was.method());
            Some(culprit(&tried.knowledge.numbered(method?)?.clause, Edit::Moved))
        };
        (added.map(|step| culprit(&step.clause, Edit::New)))
            .or_else(|| removed.map(|step| culprit(&step.clause, Edit::Removed)))
            .or_else(moved)
    }
}

fn culprit(clause: &Clause, edit: Edit) -> Culprit {
    let place = format!("{}:{}", clause.place.file, clause.place.line);
    Culprit { place, text: format!("{:.200}", clause.line()), edit }
}

impl Stage {
    /// The clause responsible for each change, where a clause is.
    pub async fn blame(
        &self,
        changes: &[Changed<'_>],
        sides: &Sides,
        world: &World,
    ) -> Result<Vec<Option<Culprit>>> {
        let origins: Vec<Origin> = changes.iter().map(Origin::of).collect();
        let mut culprits: Vec<_> = origins.iter().map(|origin| origin.plain(sides)).collect();
        let (open, slots): (Vec<&Origin>, Vec<_>) = (origins.iter().zip(&mut culprits))
            .filter(|(origin, found)| found.is_none() && origin.change.now.fault.is_none())
            .unzip();
        if open.is_empty() {
            return Ok(culprits);
        }
        let then = open.iter().map(|one| (*one, one.methods_then(), &one.change.was.subtasks[..]));
        let now =
            open.iter().map(|one| (*one, one.methods_now(sides), &one.change.now.subtasks[..]));
        let old = self.trace(&sides.base, world, then.collect()).await?;
        let new = self.trace(&sides.tried, world, now.collect()).await?;
        for ((origin, slot), traces) in open.into_iter().zip(slots).zip(old.into_iter().zip(new)) {
            *slot = origin.traced(sides, traces.into());
        }
        Ok(culprits)
    }

    /// Runs some methods of each origin on one side. A trace that fails is empty.
    async fn trace(
        &self,
        side: &Side,
        world: &World,
        wanted: Vec<(&Origin<'_>, Vec<ClauseId>, &[Subtask])>,
    ) -> Result<Vec<Derivation>> {
        let mut world = world.clone();
        world.know(side.traced());
        world.budget.steps = Instrument::Traced.allow(world.budget.steps);
        let world = Arc::new(world);
        let jobs = wanted.iter().filter(|(_, methods, _)| !methods.is_empty()).map(
            |(origin, methods, subtasks)| {
                let asked = &origin.change.row.episode.problem;
                Job::new(
                    Attempt::retrace(methods, origin.problem, asked, subtasks, &world),
                    "blame",
                )
            },
        );
        let mut jobs =
            self.agent.drive_all(&world, jobs.collect(), &self.runaways).await?.into_iter();
        let mut next =
            |is_traced: bool| is_traced.then(|| jobs.next()?.attempt.derivation).flatten();
        Ok(wanted
            .iter()
            .map(|(_, methods, _)| next(!methods.is_empty()).unwrap_or_default())
            .collect())
    }
}
