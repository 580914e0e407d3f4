//! Solves one stretch again, and judges each of its episodes.

use std::ops::RangeInclusive;
use std::sync::Arc;

use rayon::prelude::*;

use super::era::Era;
use super::losses::Losses;
use super::parting::{Solved, parting};
use super::stretch::{Row, Stretch};
use super::{Difference, Effect, Effects, Replay, Replayed, Tally};
use crate::agent::compute::compute;
use crate::agent::keeper::View;
use crate::agent::life::Life;
use crate::agent::past::Past;
use crate::agent::solving::{Job, Runaways};
use crate::agent::{Agent, Result};
use crate::learn::Course;
use crate::memory::{Head, Series};
use crate::recall::{Index, Kind, Schema, as_given};
use crate::reflect::{Attempt, World};
use crate::term::Term;

/// What the stretches of one replay share.
pub struct Stage {
    pub agent: Agent,
    pub past: Arc<Past>,
    /// The agent now, and its precedents, which have the truths heard since.
    today: (View, Past),
    replay: Replay,
    losses: Losses,
    span: RangeInclusive<u64>,
    pub runaways: Runaways,
}

/// An episode whose answer a candidate changes.
pub struct Changed<'a> {
    pub row: &'a Row,
    pub was: Solved,
    pub now: Solved,
    truth: Option<Term>,
    tally: Tally,
}

impl Stage {
    pub fn new(
        agent: &Agent,
        view: &View,
        replay: &Replay,
        losses: Losses,
        span: RangeInclusive<u64>,
    ) -> Stage {
        let past = Arc::new(Past::new(agent.log()));
        Stage {
            agent: Agent { past: Some(past.clone()), ..agent.clone() },
            past,
            today: (view.clone(), Past::new(agent.log())),
            replay: replay.clone(),
            losses,
            span,
            runaways: Runaways::default(),
        }
    }

    pub async fn play(self: Arc<Self>, stretch: Stretch) -> Result<Replayed> {
        let (Stretch { rows, eras, precedents }, mut found) =
            (stretch, Replayed::new(&self.replay));
        let Some(mut era) = eras.first() else {
            found.tally.erased = rows.iter().filter(|row| self.covers(row)).count();
            found.tally.episodes = found.tally.erased;
            return Ok(found);
        };
        let (task, asked) = (&rows[0].episode.task, rows[0].asked());
        let head = Head { position: asked.snapshot.position, ..Head::default() };
        let mut world = self.agent.world(View { head, in_force: era.in_force.clone(), precedents });
        world.chosen = asked.strategy.clone().map(|strategy| (task.clone(), strategy));
        world.max_error = asked.max_error.map(|rate| (task.clone(), rate));
        let (truths, has_losses) = (self.truths(task).await?, !self.losses.is_empty());

        if !rows[0].is_lived() {
            let world = Arc::new(world);
            let is_needed = era.sides.is_none() || has_losses;
            let again = if is_needed { self.solve(&world, &rows).await? } else { Vec::new() };
            let Some(sides) = &era.sides else {
                return Ok(self.compared(&rows, again, era, &world, found));
            };
            let mut tried = World::clone(&world);
            tried.know(sides.tried.knowledge.clone());
            self.try_out(&rows, again, era, &tried.into(), &truths, &mut found).await?;
            return Ok(found);
        }

        let index = world.precedents.remove(task).expect("a stretch has its task's precedents");
        let mut life = Life::new(world, task, index);
        *life.course() = asked.course.as_ref().and_then(Course::load).unwrap_or_default();
        for (row, own) in rows.iter().zip(&eras) {
            if !Arc::ptr_eq(own, std::mem::replace(&mut era, own)) {
                life.know(era.in_force.knowledge.clone());
            }
            life.expect(row.episode.problem.clone());
            let (one, sides) = (std::slice::from_ref(row), era.sides.as_ref());
            let tried = sides.map(|sides| life.aside(sides.tried.knowledge.clone()));
            let again = self.solve(&life.world, one).await?;
            match tried {
                _ if !self.covers(row) => {}
                Some(tried) => self.try_out(one, again, era, &tried, &truths, &mut found).await?,
                None => found = self.compared(one, again, era, &life.world, found),
            }
            life.hear_out(row.id, row.time, &row.episode).await;
        }
        Ok(found)
    }

    fn covers(&self, row: &Row) -> bool {
        self.span.contains(&row.id.position())
    }

    /// A task's precedents today, if anything is to be judged by them.
    async fn truths(&self, task: &str) -> Result<Index> {
        if self.replay.candidate.is_none() {
            return Ok(Index::default());
        }
        let (view, past) = &self.today;
        past.index(&Series::precedents(task), view.in_force.schema(task), view.head.position).await
    }

    async fn solve(&self, world: &Arc<World>, rows: &[Row]) -> Result<Vec<Solved>> {
        let shared = world.clone();
        let job =
            move |row: &Row| Job::new(Attempt::replay(&row.episode, &shared), &row.episode.task);
        let jobs = match rows {
            [only] => vec![job(only)],
            _ => {
                let rows = rows.to_vec();
                compute(move || rows.par_iter().map(job).collect()).await
            }
        };
        Ok(self
            .agent
            .drive_all(world, jobs, &self.runaways)
            .await?
            .into_iter()
            .map(Solved::of)
            .collect())
    }

    fn is_erased(&self, row: &Row, era: &Era, world: &World) -> bool {
        era.is_marred || self.losses.touch(row.id, &row.episode, world)
    }

    /// Holds each episode's steps against those that it takes again.
    fn compared(
        &self,
        rows: &[Row],
        again: Vec<Solved>,
        era: &Era,
        world: &World,
        mut found: Replayed,
    ) -> Replayed {
        found.tally.episodes += rows.len();
        for (row, now) in rows.iter().zip(again) {
            if now.repeats(row.asked()) {
                found.tally.same += 1;
                continue;
            }
            let is_erased = self.is_erased(row, era, world);
            *(if is_erased { &mut found.tally.erased } else { &mut found.tally.changed }) += 1;
            let usual = if now.fault.is_some() { Effect::Fault } else { Effect::Changed };
            let effect = if is_erased { Effect::Erased } else { usual };
            found.show(effect, || self.difference(row, effect, [&row.asked().into(), &now], era));
        }
        found
    }

    /// Solves episodes under the candidate. Where one has lost something, its answer is held against
    /// the one that it has `again` without the candidate, so that the loss is not put down to that.
    async fn try_out(
        &self,
        rows: &[Row],
        again: Vec<Solved>,
        era: &Era,
        world: &Arc<World>,
        truths: &Index,
        found: &mut Replayed,
    ) -> Result<()> {
        let (mut again, mut changes) = (again.into_iter(), Vec::new());
        for (row, now) in rows.iter().zip(self.solve(world, rows).await?) {
            let again = again.next().filter(|_| self.is_erased(row, era, world));
            let (truth, recorded) = (truth(row, truths), &row.asked().outcome.answer);
            let was = again.as_ref().map_or(recorded, |again| &again.outcome.answer);
            let effects = Effects { heard: usize::from(truth.is_some()), ..Effects::default() };
            let mut tally = Tally { episodes: 1, effects: Some(effects), ..Tally::default() };
            let is_new_fault =
                now.fault.is_some() && again.as_ref().is_none_or(|again| again.fault.is_none());
            if is_new_fault || !agree(was, &now.outcome.answer) {
                (tally.changed, tally.effects) =
                    (1, Some(judged(was, &now, truth, &truths.schema)));
                let was = again.unwrap_or_else(|| row.asked().into());
                changes.push(Changed { row, was, now, truth: truth.cloned(), tally });
            } else if agree(was, recorded) && !row.asked().is_marred() {
                tally.same = 1;
            } else {
                tally.erased = 1;
            }
            found.tally.add(&tally);
        }
        let Some(sides) = era.sides.as_ref().filter(|_| !changes.is_empty()) else { return Ok(()) };
        let clauses = self.blame(&changes, sides, world).await?;
        for (Changed { row, was, now, truth, tally }, clause) in changes.into_iter().zip(clauses) {
            let effect = match tally.effects.unwrap_or_default() {
                Effects { faults: 1.., .. } => Effect::Fault,
                Effects { broken: 1.., .. } => Effect::Broken,
                Effects { unanswered: 1.., .. } => Effect::Unanswered,
                Effects { fixed: 1.., .. } => Effect::Fixed,
                _ => Effect::Changed,
            };
            found.show(effect, || Difference {
                truth,
                clause: clause.clone(),
                ..self.difference(row, effect, [&was, &now], era)
            });
            clause.into_iter().for_each(|clause| found.blame(clause, &tally));
        }
        Ok(())
    }

    fn difference(
        &self,
        row: &Row,
        effect: Effect,
        [was, now]: [&Solved; 2],
        era: &Era,
    ) -> Difference {
        let then = &era.in_force.knowledge;
        let tried = era.sides.as_ref().map_or(then, |sides| &sides.tried.knowledge);
        Difference {
            agent: self.agent.name.clone(),
            episode: row.id,
            task: row.episode.task.clone(),
            problem: as_given(&row.episode.problem).into_owned(),
            effect,
            was: was.outcome.answer.clone(),
            now: now.outcome.answer.clone(),
            truth: None,
            step: parting((was, then), (now, tried)),
            clause: None,
        }
    }
}

/// The latest word on an episode's answer, unless that has been retracted or retired.
fn truth<'a>(row: &'a Row, truths: &'a Index) -> Option<&'a Term> {
    let own = row.episode.truth.as_ref().filter(|_| !truths.schema.is_retracted(row.id.position()));
    let latest = truths.heard(row.id, u64::MAX).map(|(_, answer)| answer).or(own)?;
    Some(truths.schema.current(latest)).filter(|truth| !truth.is_null())
}

fn agree(one: &Option<Term>, other: &Option<Term>) -> bool {
    one.as_ref().zip(other.as_ref()).map_or(one == other, |(one, other)| one.agrees_with(other))
}

/// What one change of answer comes to.
fn judged(was: &Option<Term>, now: &Solved, truth: Option<&Term>, schema: &Schema) -> Effects {
    let is_quantity = schema.answer_field().is_some_and(|field| field.kind == Kind::Number);
    let miss = |answer: &Option<Term>| {
        let (answer, truth) = (answer.as_ref().map(|answer| schema.current(answer)), truth?);
        Some(match answer.and_then(Term::as_f64).zip(truth.as_f64()) {
            Some((answer, truth)) if is_quantity => (answer - truth).abs(),
            _ if answer.is_some_and(|answer| answer.agrees_with(truth)) => 0.0,
            _ => f64::INFINITY,
        })
    };
    let (before, after, is_fault) = (miss(was), miss(&now.outcome.answer), now.fault.is_some());
    let is_dropped = was.is_some() && now.outcome.answer.is_none() && !is_fault;
    Effects {
        fixed: usize::from(after < before),
        broken: usize::from(after > before),
        unanswered: usize::from(is_dropped),
        faults: usize::from(is_fault),
        regressions: usize::from(after > before || is_fault || (is_dropped && truth.is_none())),
        heard: usize::from(truth.is_some()),
    }
}
