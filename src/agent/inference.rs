//! Inference-method actors, and their supervisor.
//!
//! An actor takes a small group of impasses, so that their searches share passes over the columns.
//! A group that panics or runs past its deadline is split, so that only the impasse at fault fails,
//! and no result depends on what it was grouped with. Dropping a supervisor ends its actors.

use std::sync::Arc;

use tokio::task::{JoinError, JoinSet};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::compute;
use super::solving::{GROUP, Job};
use super::{Agent, Boxed, Error};
use crate::memory::Move;
use crate::reflect::{Attempt, Conclusion, Impasse, Progress, World};
use crate::term::Term;

/// How many methods in Rust may be at work at once. They are likely to wait more than they compute.
const MOST_BOUND: usize = 64;
pub(super) const CANCELLED: &str = "it was cancelled";

/// One for each impasse, in order, or else the place of one that has a fault.
type Concluded = Result<Vec<Conclusion>, (usize, Error)>;

/// Why an actor did not run to its end.
pub(super) enum Stopped {
    Overdue,
    Cancelled,
    Failed(String),
}

impl Agent {
    /// Has impasses met side by side.
    pub(super) fn supervise<'a>(
        &'a self,
        world: &'a Arc<World>,
        impasses: Vec<Arc<Impasse>>,
    ) -> Boxed<'a, Concluded> {
        // It is boxed because an actor can meet impasses of its own.
        Box::pin(async move {
            let mut conclusions: Vec<Option<Conclusion>> =
                impasses.iter().map(|impasse| impasse.scripted(world)).collect();
            let mut order: Vec<usize> =
                (0..impasses.len()).filter(|number| conclusions[*number].is_none()).collect();
            order.sort_by_key(|number| &impasses[*number].task);
            let size = impasses.len().div_ceil(compute::threads()).clamp(1, GROUP);
            let key = |number: &usize| (&impasses[*number].task, &impasses[*number].strategy);
            let in_rust = |group: &[usize]| self.is_bound(&impasses[group[0]]);
            let alike = order.chunk_by(|a, b| key(a) == key(b));
            let mut pending: Vec<&[usize]> = alike
                .flat_map(|all| all.chunks(if in_rust(all) { 1 } else { size }))
                .rev()
                .collect();

            let (mut actors, mut groups) = (JoinSet::new(), foldhash::HashMap::default());
            loop {
                // Only a few compute at once, so that a deadline is not spent waiting for a core.
                let room = |group: &[usize]| {
                    if in_rust(group) { MOST_BOUND } else { 4 * compute::threads() }
                };
                while let Some(group) = pending.pop_if(|group| actors.len() < room(group)) {
                    let span = tracing::info_span!("impasse", task = %impasses[group[0]].task, count = group.len());
                    let taken = group.iter().map(|number| impasses[*number].clone()).collect();
                    let actor = self.clone().act(world.clone(), taken).instrument(span);
                    groups.insert(actors.spawn(actor).id(), group);
                }
                let (actor, stopped) = match actors.join_next_with_id().await {
                    None => return Ok(conclusions.into_iter().flatten().collect()),
                    Some(Ok((actor, Ok(concluded)))) => {
                        let concluded =
                            concluded.map_err(|(place, error)| (groups[&actor][place], error));
                        let each = groups[&actor].iter().zip(concluded?);
                        each.for_each(|(number, conclusion)| {
                            conclusions[*number] = Some(conclusion)
                        });
                        continue;
                    }
                    Some(Ok((actor, Err(stopped)))) => (actor, stopped),
                    Some(Err(error)) => (error.id(), Stopped::Failed(panicked(error))),
                };
                match groups[&actor] {
                    &[only] => conclusions[only] = Some(self.failed(&impasses[only], stopped)),
                    group => pending.extend(group.chunks(1)),
                }
            }
        })
    }

    /// One actor's work. The impasses are all of one task and one strategy.
    async fn act(
        self,
        world: Arc<World>,
        impasses: Vec<Arc<Impasse>>,
    ) -> Result<Concluded, Stopped> {
        let work = async {
            if let Term::List(several) = impasses[0].strategy.clone() {
                return Ok(self.race(&world, &impasses, &several).await);
            }
            if self.is_bound(&impasses[0]) {
                let work = self.call_bound(&world, &impasses[0]);
                let conclusion = tokio::time::timeout(self.limits.deadline, work)
                    .await
                    .map_err(|_| Stopped::Overdue)?;
                return Ok(Ok(vec![conclusion?]));
            }
            let jobs = impasses
                .into_iter()
                .map(|impasse| Job::new(Ok(Attempt::infer(impasse, &world)), "resolve"));
            let jobs = self.drive_within(&world, jobs.collect(), Some(self.limits.deadline)).await;
            let conclude = |(place, job): (usize, Job)| match job
                .progress
                .map_err(|error| (place, error.into()))?
            {
                Progress::Done(outcome) => Ok(job.attempt.conclude(outcome.answer)),
                _ => unreachable!("jobs are driven until they are done, up to the first fault"),
            };
            Ok(jobs
                .transpose()
                .ok_or(Stopped::Overdue)?
                .map_err(|error| (0, error))
                .and_then(|jobs| jobs.into_iter().enumerate().map(conclude).collect()))
        };
        match &self.cancellation {
            Some(token) => token.run_until_cancelled(work).await.unwrap_or(Err(Stopped::Cancelled)),
            None => work.await,
        }
    }

    /// Runs several inference methods at once. Each impasse takes the answer of the first in the
    /// list that has one, however late that comes, and nothing is kept of those after it.
    async fn race(
        &self,
        world: &Arc<World>,
        impasses: &[Arc<Impasse>],
        several: &[Term],
    ) -> Concluded {
        let meeting = |strategy: &Term, numbers: &[usize]| -> Vec<Arc<Impasse>> {
            numbers
                .iter()
                .map(|number| {
                    Impasse { strategy: strategy.clone(), ..Impasse::clone(&impasses[*number]) }
                        .into()
                })
                .collect()
        };
        let mut open: Vec<usize> = (0..impasses.len()).collect();
        let start = |strategy| {
            let (agent, world, all) = (self.clone(), world.clone(), meeting(strategy, &open));
            AbortOnDropHandle::new(tokio::spawn(
                async move { agent.supervise(&world, all).await }.in_current_span(),
            ))
        };
        let runs: Vec<_> = several.iter().map(start).collect();
        let mut conclusions: Vec<Conclusion> =
            impasses.iter().map(|impasse| impasse.unresolved()).collect();
        for (strategy, run) in several.iter().zip(runs) {
            let own = match run.await.expect("a supervisor does not panic") {
                Ok(all) => (0..)
                    .zip(all)
                    .filter(|(number, _)| open.contains(number))
                    .map(|(_, own)| own)
                    .collect(),
                // The fault may be in an impasse that it has no say in.
                Err(_) if open.len() < impasses.len() => self
                    .supervise(world, meeting(strategy, &open))
                    .await
                    .map_err(|(place, error)| (open[place], error))?,
                Err(fault) => return Err(fault),
            };
            open.iter().zip(own).for_each(|(number, own)| take_in(&mut conclusions[*number], own));
            open.retain(|number| conclusions[*number].resolution.answer.is_none());
            if open.is_empty() {
                break;
            }
        }
        Ok(conclusions)
    }

    fn failed(&self, impasse: &Impasse, stopped: Stopped) -> Conclusion {
        let failure = match stopped {
            Stopped::Overdue => format!("it passed its deadline of {:?}", self.limits.deadline),
            Stopped::Cancelled => CANCELLED.into(),
            Stopped::Failed(why) => why,
        };
        tracing::warn!(task = %impasse.task, strategy = %impasse.strategy, failure, "an inference method failed");
        let mut conclusion = impasse.unresolved();
        conclusion
            .resolution
            .moves
            .push(Move::Lost(impasse.strategy.clone(), Some(failure.into())));
        conclusion
    }
}

/// Why an actor ended before its time.
pub(super) fn panicked(error: JoinError) -> String {
    let Ok(panic) = error.try_into_panic() else { return CANCELLED.into() };
    let message = panic
        .downcast_ref::<&str>()
        .copied()
        .or(panic.downcast_ref::<String>().map(String::as_str));
    format!(
        "it panicked{}",
        message.map(|message| format!(" ({message:.200})")).unwrap_or_default()
    )
}

/// Adds what one of several inference methods did to the conclusion of them all.
fn take_in(all: &mut Conclusion, own: Conclusion) {
    let Conclusion { resolution, mut subtasks, mut revisions, steps } = own;
    let is_stop =
        |made: &Move| matches!(made, Move::Lost(strategy, _) if *strategy == resolution.strategy);
    if resolution.answer.is_some() {
        all.resolution.moves.push(Move::Won(resolution.strategy.clone()));
    } else if !resolution.moves.iter().any(is_stop) {
        all.resolution.moves.push(Move::Lost(resolution.strategy.clone(), None));
    }
    all.resolution.moves.extend(resolution.moves);
    (all.resolution.answer, all.resolution.precedents) = (resolution.answer, resolution.precedents);
    all.subtasks.append(&mut subtasks);
    all.revisions.append(&mut revisions);
    all.steps += steps;
}
