//! Asking, and recalling precedents without asking.

use std::collections::BTreeSet;
use std::sync::Arc;

use rayon::prelude::*;
use serde::Serialize;

use super::compute::compute;
use super::intake::Intake;
use super::keeper::Needs;
use super::learn::is_probation_over;
use super::lesson::Cause;
use super::solving::Job;
use super::teach::CHUNK;
use super::versions::Draft;
use super::{Agent, Answer, Error, Problems, Result};
use crate::memory::{Asked, Entry, Episode, EpisodeId, Outcome, Snapshot};
use crate::recall::{Distance, Neighbour};
use crate::reflect::{Attempt, Progress, World};
use crate::term::{Term, Text};

/// How many problems are under way at once.
const WAVE: usize = 4 * CHUNK;

/// The answers to several problems.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Answers {
    /// One for each problem, in order.
    pub answers: Vec<Answer>,
    /// Likely mistakes, each with its place.
    pub warnings: Vec<String>,
}

/// Which precedents [`Agent::recall`] finds.
#[derive(Clone, Copy, Debug)]
pub struct Recall {
    /// How many for each problem.
    pub k: usize,
    /// What makes them near.
    pub distance: Distance,
}

impl Default for Recall {
    fn default() -> Recall {
        Recall { k: 5, distance: Distance::default() }
    }
}

/// The precedents nearest to one problem.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Recalled {
    /// Nearest first. Of two that are as near, the more recent comes first.
    pub neighbours: Vec<Neighbour>,
}

impl Agent {
    /// Solves one problem, which is anything that serializes as a JSON object, and records the episode.
    ///
    /// # Errors
    /// There is no such task, a value does not fit its field's kind, or a rule has a fault.
    pub async fn ask(&self, task: &str, problem: impl Serialize) -> Result<Answer> {
        let Answers { mut answers, warnings } =
            self.ask_all(task, Problems::new([problem])?).await?;
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        Ok(answers.remove(0))
    }

    /// Solves problems on every core, from one snapshot, and records all of their episodes or none.
    ///
    /// # Errors
    /// As for [`Agent::ask`], or a table lacks a column.
    #[tracing::instrument(name = "ask", skip_all, fields(task = task, problems = problems.len()))]
    pub async fn ask_all(&self, task: &str, problems: Problems) -> Result<Answers> {
        loop {
            if let Some(answers) = self.ask_unless_erased(task, problems.clone()).await? {
                return Ok(answers);
            }
        }
    }

    /// Gives nothing if something is forgotten meanwhile, since an answer could repeat it.
    async fn ask_unless_erased(&self, task: &str, problems: Problems) -> Result<Option<Answers>> {
        let (view, now) = self.consulted(Needs::Solving(task.into())).await?;
        let intake = Arc::new(self.intake(&view, task, problems, None).await?);
        let (total, mut draft, seen) = (intake.given.len(), Draft::new(now), now.position);
        let world = Arc::new(self.choosing(task, self.world(view.clone()))?);
        let asked = self.asking(Snapshot {
            version: view.head.version,
            position: view.head.position,
            own: 0,
        });
        let (mut answers, mut revisions) = (Vec::with_capacity(total), Vec::new());
        for start in (0..total).step_by(WAVE) {
            self.report("answering", start, total);
            let mut jobs = self
                .solve(&world, task, &intake, (start..total.min(start + WAVE)).collect())
                .await?;
            jobs.iter_mut().for_each(|job| revisions.append(&mut job.attempt.revisions));
            let (task, asked) = (Text::from(task), asked.clone());
            let record = move || {
                let chunks =
                    jobs.into_par_iter().chunks(CHUNK / 4).enumerate().map(|(number, jobs)| {
                        let ahead = number * (CHUNK / 4);
                        let finish = |(offset, job): (usize, Job)| {
                            job.finish(&task, draft.batch.id(offset), asked.clone(), None)
                        };
                        let (entries, answers): (Vec<Entry>, Vec<Answer>) =
                            (ahead..).zip(jobs).map(finish).unzip();
                        (draft.batch.encode(ahead, &entries), answers)
                    });
                for (blocks, more) in chunks.collect::<Vec<_>>() {
                    draft.batch.extend(blocks);
                    answers.extend(more);
                }
                (draft, answers)
            };
            (draft, answers) = compute(record).await;
        }
        self.report("saving", 0, 0);
        let Some(shift) = self.commit(draft).await? else { return Ok(None) };
        answers.iter_mut().for_each(|answer| answer.shift(seen, shift));
        let mut warnings = intake.warnings.clone();
        let is_erased = world.knowledge.learned(task).is_some_and(|(theory, _)| theory.erased);
        warnings.extend((is_erased && self.as_of.is_some()).then(|| {
            format!("what {task} had learned then has been forgotten, so it may answer otherwise than it did")
        }));
        // The episodes are stored by now, so this call has succeeded whatever happens to these.
        revisions.retain(|_| self.as_of.is_none());
        if !revisions.is_empty() {
            let footing = world.footing();
            revisions.iter_mut().for_each(|revision| revision.rests_on = footing.clone());
        }
        let asking = revisions.iter().filter(|own| own.reconsiders).map(|own| own.task.clone());
        let asking: BTreeSet<Text> = asking.collect();
        if let Err(error) = self.submit(&view, revisions).await {
            warnings.push(format!("what the strategy constructed was not kept: {error}"));
        }
        for task in asking {
            self.relearn(&task, Cause::Question, &mut warnings).await;
        }
        if self.as_of.is_none() && is_probation_over(&view, task, total) {
            self.relearn(task, Cause::Use, &mut warnings).await;
        }
        Ok(Some(Answers { answers, warnings }))
    }

    /// The record of an ask that has yet to be solved.
    pub(super) fn asking(&self, snapshot: Snapshot) -> Asked {
        Asked {
            snapshot,
            strategy: self.strategy.clone(),
            max_error: self.max_error,
            course: None,
            outcome: Outcome::UNFINISHED,
            subtasks: Vec::new(),
        }
    }

    /// Solves some rows, or reports the first that has a fault.
    pub(super) async fn solve(
        &self,
        world: &Arc<World>,
        task: &str,
        intake: &Arc<Intake>,
        rows: Vec<usize>,
    ) -> Result<Vec<Job>> {
        let (task, source, shared) = (Text::from(task), intake.clone(), world.clone());
        let job =
            move |row| Job::new(Attempt::ask(task.clone(), source.problem(row), &shared), &task);
        let jobs = if let [only] = rows[..] {
            vec![job(only)]
        } else {
            let rows = rows.clone();
            compute(move || rows.into_par_iter().map(job).collect()).await
        };
        let jobs = self.drive(world, jobs).await?;
        match rows
            .into_iter()
            .zip(&jobs)
            .find_map(|(row, job)| Some((row, job.progress.as_ref().err()?)))
        {
            Some((row, error)) => Err(Error::Solve {
                error: error.clone(),
                problem: (intake.given.len() > 1).then(|| intake.given.place(row)),
            }),
            None => Ok(jobs),
        }
    }

    /// Finds the precedents nearest to each problem. It records nothing.
    ///
    /// # Errors
    /// There is no such task, a value does not fit its field's kind, or a table lacks a column.
    #[tracing::instrument(skip_all, fields(task = task))]
    pub async fn recall(
        &self,
        task: &str,
        problems: Problems,
        recall: Recall,
    ) -> Result<Vec<Recalled>> {
        let (view, _) = self.consulted(Needs::Precedents(task.into())).await?;
        let intake = Arc::new(self.intake(&view, task, problems, None).await?);
        intake.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        let (total, mut found) = (intake.given.len(), Vec::new());
        let (index, measure) =
            (view.precedents[task].clone(), view.in_force.knowledge.measure(task));
        for start in (0..total).step_by(WAVE) {
            self.report("recalling", start, total);
            let (intake, index, measure) = (intake.clone(), index.clone(), measure.clone());
            let search = move || {
                let problems: Vec<_> =
                    (start..total.min(start + WAVE)).map(|row| intake.problem(row)).collect();
                let nearest = index.nearest(
                    &problems.iter().collect::<Vec<_>>(),
                    recall.k,
                    recall.distance,
                    &measure,
                );
                let recalled = |near: Vec<_>| Recalled {
                    neighbours: near.into_iter().map(|near| index.neighbour(near)).collect(),
                };
                nearest.into_iter().map(recalled).collect::<Vec<_>>()
            };
            found.extend(compute(search).await);
        }
        Ok(found)
    }
}

impl Job {
    /// The record of a job that is done, and its answer.
    pub(super) fn finish(
        self,
        task: &Text,
        id: EpisodeId,
        asked: Asked,
        truth: Option<Term>,
    ) -> (Entry, Answer) {
        let Ok(Progress::Done(outcome)) = self.progress else {
            unreachable!("an ask is driven until it is done")
        };
        let (answer, (problem, subtasks)) = (Answer::new(id, &outcome), self.attempt.into_record());
        (
            Entry::Episode(Episode {
                task: task.clone(),
                problem,
                asked: Some(Asked { outcome, subtasks, ..asked }),
                truth,
            }),
            answer,
        )
    }
}
