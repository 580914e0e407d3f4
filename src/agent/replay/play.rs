//! Solves one stretch again, and judges each of its episodes.

use std::ops::RangeInclusive;
use std::sync::Arc;

use rayon::prelude::*;

use super::era::{Era, Side};
use super::judge::{Changed, Truths, Verdict, agree};
use super::losses::Losses;
use super::parting::{Solved, parting};
use super::stretch::{Row, Stretch};
use super::{Difference, Effect, Parting, Replay, Replayed};
use crate::agent::compute::compute;
use crate::agent::keeper::View;
use crate::agent::life::Life;
use crate::agent::past::Past;
use crate::agent::solving::{Job, Runaways};
use crate::agent::{Agent, Result};
use crate::learn::Course;
use crate::memory::{Head, Series};
use crate::recall::as_given;
use crate::reflect::{Attempt, World};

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
        let truths = self.truths(&rows).await?;

        if !rows[0].is_lived() {
            self.play_asks(&rows, era, world.into(), &truths, &mut found).await?;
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
            let one = std::slice::from_ref(row);
            if let Some(sides) = era.sides.as_ref().filter(|_| self.covers(row)) {
                let worlds =
                    [&sides.base, &sides.tried].map(|side| life.aside(side.knowledge.clone()));
                self.try_out(one, era, worlds, &truths, &mut found).await?;
            }
            // This keeps the course as it was, whether or not the row is compared.
            let again = self.solve(&life.world, one).await?;
            if era.sides.is_none() && self.covers(row) {
                self.compare(one, again, era, &life.world, &mut found);
            }
            life.hear_out(row.id, row.time, &row.episode).await;
        }
        Ok(found)
    }

    /// Asks that were answered in turn are each shown the asks of their batch that came before.
    async fn play_asks(
        &self,
        rows: &[Row],
        era: &Era,
        world: Arc<World>,
        truths: &Truths,
        found: &mut Replayed,
    ) -> Result<()> {
        let (own, last) = (rows[0].asked().snapshot.own, rows[rows.len() - 1].id.position());
        let mut next = if own > 0 { rows[0].id.position() - own } else { last };
        let mut earlier = self.agent.entries((next..last).collect()).await?;
        let reach = world.knowledge.reach_of_task(&rows[0].episode.task);
        for rows in rows.chunks(if own > 0 { 1 } else { rows.len() }) {
            for logged in
                (next..rows[0].id.position()).filter_map(|position| earlier.remove(&position))
            {
                self.agent.go_on_from(&world, &reach, logged).await?;
            }
            next = rows[0].id.position();
            let under = |side: &Side| {
                let mut world = World::clone(&world);
                world.know(side.knowledge.clone());
                Arc::new(world)
            };
            match &era.sides {
                Some(sides) => {
                    self.try_out(rows, era, [&sides.base, &sides.tried].map(under), truths, found)
                        .await?
                }
                None => self.compare(rows, self.solve(&world, rows).await?, era, &world, found),
            }
        }
        Ok(())
    }

    fn covers(&self, row: &Row) -> bool {
        self.span.contains(&row.id.position())
    }

    /// Today's precedents of the tasks that rows have, if anything is to be judged by them.
    async fn truths(&self, rows: &[Row]) -> Result<Truths> {
        let ((view, past), mut truths) = (&self.today, Truths::default());
        for row in rows.iter().filter(|_| self.replay.candidate.is_some()) {
            for task in
                row.episode.subtasks().iter().map(|part| &part.task).chain([&row.episode.task])
            {
                if !truths.contains_key(task) {
                    let (series, schema) = (Series::precedents(task), view.in_force.schema(task));
                    truths.insert(
                        task.clone(),
                        past.index(&series, schema, view.head.position).await?,
                    );
                }
            }
        }
        Ok(truths)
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
        self.losses.is_any_after(row.id)
            && (era.is_marred || self.losses.touch(row.id, &row.episode, world))
    }

    /// Holds each episode's steps against those that it takes again.
    fn compare(
        &self,
        rows: &[Row],
        again: Vec<Solved>,
        era: &Era,
        world: &World,
        found: &mut Replayed,
    ) {
        found.tally.episodes += rows.len();
        for (row, now) in rows.iter().zip(again) {
            if now.repeats(row.asked()) {
                found.tally.same += 1;
                continue;
            }
            let is_erased = self.is_erased(row, era, world);
            *(if is_erased { &mut found.tally.erased } else { &mut found.tally.changed }) += 1;
            let usual = if now.fault.is_some() { Effect::Fault } else { Effect::Changed };
            let (effect, then) =
                (if is_erased { Effect::Erased } else { usual }, &era.in_force.knowledge);
            found.show(effect, || {
                let was = Solved::from(row.asked());
                self.difference(
                    Verdict::own(row, &was, &now),
                    effect,
                    parting((&was, then), (&now, then)),
                )
            });
        }
    }

    /// Solves episodes under the candidate, and without it where their record does not say what
    /// that gives. So neither a loss nor a change that is in force already is put down to it.
    async fn try_out(
        &self,
        rows: &[Row],
        era: &Era,
        [base, tried]: [Arc<World>; 2],
        truths: &Truths,
        found: &mut Replayed,
    ) -> Result<()> {
        let (sides, mut changes) = (era.sides.as_ref().expect("there is a candidate"), Vec::new());
        let is_needed = !sides.is_recorded || self.losses.is_any_after(rows[0].id);
        let mut again =
            if is_needed { self.solve(&base, rows).await? } else { Vec::new() }.into_iter();
        for (row, now) in rows.iter().zip(self.solve(&tried, rows).await?) {
            let again =
                again.next().filter(|_| !sides.is_recorded || self.is_erased(row, era, &base));
            let was = again.unwrap_or_else(|| row.asked().into());
            let change = Changed::judged(row, was, now, truths);
            let mut tally = change.tally;
            if tally.changed > 0 {
                changes.push(change);
            } else if sides.is_recorded
                && (row.asked().is_marred()
                    || !agree(&change.was.outcome.answer, &row.asked().outcome.answer))
            {
                tally.erased = 1;
            } else {
                tally.same = 1;
            }
            found.tally.add(&tally);
        }
        let clauses = self.blame(&changes, sides, &tried).await?;
        for (Changed { was, now, worst, tally, .. }, clause) in changes.into_iter().zip(clauses) {
            let (effect, verdict) = worst.expect("it has changed");
            found.show(effect, || {
                let step = parting((&was, &sides.base.knowledge), (&now, &sides.tried.knowledge));
                Difference { clause: clause.clone(), ..self.difference(verdict, effect, step) }
            });
            clause.into_iter().for_each(|clause| found.blame(clause, &tally));
        }
        Ok(())
    }

    fn difference(&self, verdict: Verdict, effect: Effect, step: Parting) -> Difference {
        let Verdict { episode, task, problem, was, now, truth } = verdict;
        let (agent, task, problem) =
            (self.agent.name.clone(), task.clone(), as_given(problem).into_owned());
        Difference { agent, episode, task, problem, effect, was, now, truth, step, clause: None }
    }
}
