//! Drives attempts through the task loop, and takes their impasses to the inference methods.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;
use tokio_util::sync::CancellationToken;

use super::compute::compute;
use super::inference::supervise;
use super::{Agent, Result};
use crate::reflect::{Attempt, Impasse, Machines, Progress, World};
use crate::solve::SolveError;

/// A lone attempt takes this many steps on the executor. Most finish in them, and spare two changes
/// of thread that would cost more than the work.
const QUICK_TURN: u64 = 2000;
/// How many steps pass between looks at whether the work is still wanted.
const TURN: u64 = 1 << 20;

/// An attempt, and how far it has come.
pub struct Job {
    pub attempt: Attempt,
    pub progress: std::result::Result<Progress, SolveError>,
    span: tracing::Span,
}

impl Job {
    pub fn new(attempt: std::result::Result<Attempt, SolveError>, task: &str) -> Job {
        let (attempt, progress) = attempt.map_or_else(
            |error| (Attempt::default(), Err(error)),
            |attempt| (attempt, Ok(Progress::Paused)),
        );
        Job { attempt, progress, span: tracing::debug_span!("task", task) }
    }

    pub fn is_paused(&self) -> bool {
        matches!(self.progress, Ok(Progress::Paused))
    }

    fn turn(&mut self, world: &World, idle: &mut Machines, steps: u64) {
        self.progress = self.span.in_scope(|| self.attempt.advance(world, idle, steps));
    }

    fn impasse(&self) -> Option<&Impasse> {
        if let Ok(Progress::Impasse(impasse)) = &self.progress { Some(impasse) } else { None }
    }
}

/// Takes each paused job to its next stop. Jobs are left as they are behind one with a fault, and
/// new ones while those that wait on impasses hold a whole budget of memory between them.
fn advance(jobs: &mut [Job], world: &World, cancel: &CancellationToken) {
    let held = AtomicUsize::new(0);
    let stops_the_rest = |job: &mut Job, idle: &mut Machines| {
        if job.attempt.bytes() == 0 && held.load(Relaxed) > world.budget.memory {
            return false;
        }
        while job.is_paused() {
            job.turn(world, idle, TURN);
            if job.is_paused() && cancel.is_cancelled() {
                return true;
            }
        }
        if let bytes @ 1.. = job.attempt.bytes() {
            held.fetch_add(bytes, Relaxed);
        }
        job.progress.is_err()
    };
    jobs.par_chunks_mut(64).position_first(|jobs| {
        let mut idle = Machines::default();
        jobs.iter_mut().any(|job| stops_the_rest(job, &mut idle))
    });
}

impl Agent {
    /// Works until every job is done or has a solution, or until one has a fault.
    pub(super) async fn drive(&self, world: &Arc<World>, mut jobs: Vec<Job>) -> Result<Vec<Job>> {
        loop {
            if let [only] = &mut jobs[..]
                && only.is_paused()
            {
                only.turn(world, &mut Machines::default(), QUICK_TURN);
            }
            if jobs.iter().any(Job::is_paused) {
                let (world, cancel) = (world.clone(), CancellationToken::new());
                let _cancel_on_drop = cancel.clone().drop_guard();
                let work = move || {
                    advance(&mut jobs, &world, &cancel);
                    jobs
                };
                jobs = compute(work).await;
            }
            let impasses: Vec<Impasse> = jobs.iter().filter_map(Job::impasse).cloned().collect();
            if (impasses.is_empty() && !jobs.iter().any(Job::is_paused))
                || jobs.iter().any(|job| job.progress.is_err())
            {
                return Ok(jobs);
            }
            let resolutions = supervise(world, &impasses, self.limits.deadline).await?;
            for (job, resolution) in
                jobs.iter_mut().filter(|job| job.impasse().is_some()).zip(resolutions)
            {
                job.attempt.resolve(resolution, world);
                job.progress = Ok(Progress::Paused);
            }
        }
    }
}
