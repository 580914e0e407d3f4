//! Asking, and recalling precedents without asking.

use std::sync::Arc;

use rayon::prelude::*;
use serde::Serialize;

use super::compute::compute;
use super::intake::Intake;
use super::keeper::Needs;
use super::solving::Job;
use super::teach::CHUNK;
use super::{Agent, Answer, Error, Problems, Result, asking};
use crate::memory::{Asked, Entry, Episode, EpisodeId, Outcome, Snapshot};
use crate::recall::{Distance, Neighbour};
use crate::reflect::{Attempt, Progress, Ticket, World};
use crate::term::{Term, Text};

/// How many problems are under way at once.
pub(super) const WAVE: usize = 4 * CHUNK;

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
    /// A task that calls tools, has a teacher or chooses its methods by a strategy goes piece by piece
    /// instead. Each piece is recorded as it ends, and later problems profit from it.
    ///
    /// # Errors
    /// As for [`Agent::ask`], or a table lacks a column. After a piece has been recorded, the error is
    /// [`Error::Unfinished`], which has the answers so far.
    #[tracing::instrument(name = "ask", skip_all, fields(task = task, problems = problems.len()))]
    pub async fn ask_all(&self, task: &str, problems: Problems) -> Result<Answers> {
        let _call = self.admit().await?;
        asking::all(self, task, problems).await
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
        let (jobs, fault) = self.solve_until_fault(world, task, intake, rows).await?;
        fault.map_or(Ok(jobs), Err)
    }

    /// The same, with the jobs of the rows before that one.
    pub(super) async fn solve_until_fault(
        &self,
        world: &Arc<World>,
        task: &str,
        intake: &Arc<Intake>,
        rows: Vec<usize>,
    ) -> Result<(Vec<Job>, Option<Error>)> {
        let (task, source, shared) = (Text::from(task), intake.clone(), world.clone());
        let calls_tools = self.replies.is_some();
        let job = move |row| {
            let mut job = Job::new(Attempt::ask(task.clone(), source.problem(row), &shared), &task);
            job.attempt.ticket = calls_tools.then_some(Ticket(row));
            job
        };
        let jobs = if let [only] = rows[..] {
            vec![job(only)]
        } else {
            let rows = rows.clone();
            compute(move || rows.into_par_iter().map(job).collect()).await
        };
        let mut jobs = self.drive(world, jobs).await?;
        let sound = jobs.iter().take_while(|job| job.progress.is_ok()).count();
        let fault = jobs.drain(sound..).next().and_then(|job| job.progress.err());
        let problem = || (intake.given.len() > 1).then(|| intake.given.place(rows[sound]));
        Ok((jobs, fault.map(|error| Error::Solve { error, problem: problem() })))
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
        let _call = self.admit().await?;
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
