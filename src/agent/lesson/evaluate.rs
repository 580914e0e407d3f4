//! Tries a draft on precedents that it did not learn from.
//!
//! A model alone has been cross-validated as it was fitted. For any other draft the plan is run again without
//! a fifth of the precedents, and what that makes is asked their problems.

use std::cmp::Ordering;
use std::sync::Arc;
use std::time::Instant;

use foldhash::HashSet;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::Study;
use crate::agent::compute::study;
use crate::agent::solving::{Job, Runaways};
use crate::agent::strategies::scratch;
use crate::agent::{Error, Result};
use crate::memory::Basis;
use crate::memory::lesson::{Aim, Comparison, Evaluation, Rival};
use crate::recall::{Index, Kind, Spot};
use crate::reflect::{Agenda, Attempt, Knowledge, MOST_CASES, Progress, Revision, Sketch, World};
use crate::term::Term;
use crate::theory::Theory;

/// One problem in so many is held out.
const PARTS: u64 = 5;
/// With fewer held out than this, nothing could show harm. No more than the second are asked.
const HELD: (usize, usize) = (10, 500);

pub type Trial = AbortOnDropHandle<Result<Option<Evaluation>>>;

/// Precedents that are kept from a plan.
struct Split {
    rest: Index,
    held: Vec<Spot>,
    /// What the task has learned has not seen them either.
    with_learned: bool,
}

fn compared(orders: impl IntoIterator<Item = Ordering>, rival: Rival) -> Option<Comparison> {
    let orders: Vec<Ordering> = orders.into_iter().collect();
    let count = |wanted| orders.iter().filter(|own| **own == wanted).count();
    let (better, worse) = (count(Ordering::Less), count(Ordering::Greater));
    Some(Comparison { rival, precedents: orders.len(), better, worse })
        .filter(|own| own.precedents > 0)
}

impl Study {
    pub(super) async fn evaluate(
        &self,
        agenda: &Arc<Agenda>,
        sketch: &Arc<Sketch>,
        revision: &Revision,
        early: Option<Trial>,
    ) -> Result<Option<Evaluation>> {
        if let Some(model) = revision.model.as_ref().filter(|_| revision.clauses.is_empty()) {
            let rival = self.world.model(&self.task).ok().flatten().filter(|_| !self.is_afresh());
            let (rival, sketch) = (rival.cloned(), sketch.clone());
            let measure = self.world.knowledge.measure(&self.task);
            let orders = study(move || Some(sketch.fitted()?.against(&*rival?, &measure))).await;
            let fit = model.summary();
            let tried = Evaluation {
                precedents: fit.measured,
                accuracy: fit.accuracy,
                mean_error: fit.mean_error,
                comparison: compared(orders.unwrap_or_default(), Rival::Learned),
            };
            return Ok(Some(tried).filter(|tried| tried.precedents > 0));
        }
        if self.aim == Aim::Propose || revision.is_idle || revision.is_empty() {
            return Ok(None);
        }
        match early.unwrap_or_else(|| self.start_trial(agenda)).await {
            Ok(Err(Error::Solve { .. } | Error::Input(_))) | Err(_) => Ok(None),
            Ok(tried) => tried,
        }
    }

    pub(super) fn start_trial(&self, agenda: &Arc<Agenda>) -> Trial {
        let trial = self.clone().trial(agenda.clone());
        AbortOnDropHandle::new(tokio::spawn(trial.in_current_span()))
    }

    async fn trial(self, agenda: Arc<Agenda>) -> Result<Option<Evaluation>> {
        let (knowledge, index) = (&self.world.knowledge, &self.world.precedents[&self.task]);
        let has_rules = !knowledge.rules_of(&self.task).is_empty();
        if self.is_unseen && self.is_afresh() && !has_rules && !self.plans() {
            return Ok(None);
        }
        let own = self.clone();
        let Some(Split { rest, held, with_learned }) = study(move || own.split()).await else {
            return Ok(None);
        };
        let blind = Study { world: self.blinded(rest).into(), ..self.clone() };
        let done = blind.execute(&agenda, Instant::now()).await?;
        let revision = blind.revision(&done.sketch).await?;
        if done.worked.is_empty() || revision.is_idle {
            return Ok(None);
        }
        let with = |revision: Option<&Revision>| -> Result<Arc<Knowledge>> {
            let own =
                revision.map(Revision::theory).transpose().map_err(|fault| self.blame(fault))?;
            let is_other = |theory: &Theory| theory.role.made_for() != Some(&self.task);
            Ok(scratch(knowledge, is_other, own.as_slice())?.into())
        };
        let (rival, known) = if with_learned {
            (Rival::Learned, Some(knowledge.clone()))
        } else if let Some(model) = revision.model.clone() {
            let alone =
                Revision { model: Some(model), ..Revision::empty(&self.task, &self.strategy) };
            (Rival::Model, Some(with(Some(&alone))?))
        } else {
            (Rival::Written, has_rules.then(|| with(None)).transpose()?)
        };
        let draft = blind.losses(with(Some(&revision))?, &self, &held).await?;
        let theirs = match known {
            Some(known) => blind.losses(known, &self, &held).await?,
            None => Vec::new(),
        };
        let pairs = draft
            .iter()
            .zip(theirs)
            .filter(|(_, (_, by_rule))| rival != Rival::Written || *by_rule);
        let orders = pairs.map(|((own, _), (theirs, _))| own.total_cmp(&theirs));
        let known: Vec<f64> =
            draft.iter().map(|(own, _)| *own).filter(|own| own.is_finite()).collect();
        let mean =
            Some(known.iter().sum::<f64>() / known.len() as f64).filter(|own| own.is_finite());
        let is_quantity = is_quantity(index);
        Ok(Some(Evaluation {
            precedents: held.len(),
            accuracy: mean.filter(|_| !is_quantity).map(|loss| 1.0 - loss),
            mean_error: mean.filter(|_| is_quantity),
            comparison: compared(orders, rival),
        }))
    }

    /// Holds out new problems if there are enough, and else any. Copies of a problem stay together.
    fn split(&self) -> Option<Split> {
        let index = &self.world.precedents[&self.task];
        let mut spots = index.latest(MOST_CASES.min(index.len()));
        spots.reverse();
        let learned = self.world.knowledge.learned(&self.task).filter(|_| !self.is_afresh());
        let footing = learned.iter().flat_map(|(theory, _)| &theory.rests_on);
        let seen = footing.filter(|own| own.task == self.task && !own.asks).map(|own| own.through);
        seen.max().into_iter().chain([0]).find_map(|seen| {
            let (old, new) = spots.split_at(spots.partition_point(|own| index.age(*own).0 <= seen));
            let mut met: HashSet<u64> = old.iter().map(|own| index.identity(*own)).collect();
            let mut is_held = |key: u64| key.is_multiple_of(PARTS) && met.insert(key);
            let latest = new.iter().rev().copied();
            let held: Vec<Spot> =
                latest.filter(|own| is_held(index.identity(*own))).take(HELD.1).collect();
            let keys: HashSet<u64> = held.iter().map(|own| index.identity(*own)).collect();
            let rest = spots.iter().copied().filter(|own| !keys.contains(&index.identity(*own)));
            (held.len() >= HELD.0).then(|| Split {
                rest: index.subset(&rest.collect::<Vec<_>>()),
                held,
                with_learned: seen > 0,
            })
        })
    }

    /// Its world with only these precedents, in which no question is put and no method in Rust is called.
    fn blinded(&self, rest: Index) -> World {
        let mut world = World::clone(&self.world);
        world.precedents_mut().insert(self.task.clone(), rest);
        (world.tracer, world.course, world.chosen, world.max_error) = (None, None, None, None);
        let bound = Arc::make_mut(&mut world.bound);
        bound.expert = None;
        bound.methods.clear();
        world
    }

    /// The loss on each of the `whole` lesson's held precedents under some knowledge, and whether a
    /// written rule answered it.
    async fn losses(
        &self,
        knowledge: Arc<Knowledge>,
        whole: &Study,
        held: &[Spot],
    ) -> Result<Vec<(f64, bool)>> {
        let (mut world, index) = (World::clone(&self.world), &whole.world.precedents[&self.task]);
        world.know(knowledge);
        let ids: Vec<_> = held.iter().map(|spot| index.episode(*spot)).collect();
        if let Err(missing) = world.problems(ids.clone()) {
            self.agent.show_problems(&world, &missing).await?;
        }
        let ask = |problem| Job::new(Attempt::ask(self.task.clone(), problem, &world), &self.task);
        let jobs = world.problems(ids).into_iter().flatten().map(ask).collect();
        let jobs = self.agent.drive_all(&world.into(), jobs, &Runaways::default()).await?;
        let loss = |(job, spot): (Job, &Spot)| {
            let outcome = if let Ok(Progress::Done(own)) = job.progress { Some(own) } else { None };
            let both = outcome.as_ref().and_then(|own| own.answer.as_ref()).zip(index.truth(*spot));
            let gap =
                |(said, truth): (&Term, &Term)| Some((said.as_f64()? - truth.as_f64()?).abs());
            let loss = match is_quantity(index) {
                true => both.and_then(gap).unwrap_or(f64::INFINITY),
                false => f64::from(!both.is_some_and(|(said, truth)| said.agrees_with(truth))),
            };
            (loss, outcome.is_some_and(|own| matches!(own.basis, Basis::Method(_))))
        };
        Ok(jobs.into_iter().zip(held).map(loss).collect())
    }
}

pub(super) fn is_quantity(index: &Index) -> bool {
    index.schema.answer_field().is_some_and(|field| field.kind == Kind::Number)
}
