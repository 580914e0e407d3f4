//! Drives attempts through the task loop, and fetches what they stop for: searches, episodes, the
//! replies of tools, independent subtasks, and the conclusions of inference methods.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use rayon::prelude::*;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::compute;
use super::{Agent, Boxed, Error, Result};
use crate::memory::Outcome;
use crate::recall::Distance;
use crate::reflect::{Attempt, Impasse, Machines, Progress, Search, World};
use crate::solve::SolveError;
use crate::term::Term;

/// A lone attempt takes this many steps on the executor. Most finish in them, and spare two changes
/// of thread that would cost more than the work.
const QUICK_TURN: u64 = 2000;
/// How many steps pass between looks at the clock.
const TURN: u64 = 1 << 20;
/// A long job leaves the pool after this long, so that others get their turn, and so that it ends
/// if it is no longer wanted.
const SLICE: Duration = Duration::from_millis(50);
/// How many jobs one thread takes at a time. Their searches share passes over the columns.
pub const GROUP: usize = 64;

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

    fn is_paused(&self) -> bool {
        matches!(self.progress, Ok(Progress::Paused))
    }

    fn turn(&mut self, world: &World, idle: &mut Machines, steps: u64) {
        let light = steps == QUICK_TURN;
        self.progress = self.span.in_scope(|| self.attempt.advance(world, idle, steps, light));
    }

    fn impasse(&self) -> Option<&Arc<Impasse>> {
        if let Ok(Progress::Impasse(impasse)) = &self.progress { Some(impasse) } else { None }
    }

    fn search(&self) -> Option<&Search> {
        if let Ok(Progress::Search(search)) = &self.progress { Some(search) } else { None }
    }
}

/// Ends a long work once several of its solves have spent a whole budget, since each takes seconds.
#[derive(Default)]
pub struct Runaways(AtomicUsize);

impl Runaways {
    const MOST: usize = 10;

    pub fn count(&self, error: &SolveError) -> Result<()> {
        if error.fault.is_spent_budget() && self.0.fetch_add(1, Relaxed) >= Runaways::MOST {
            return Err(Error::Input(format!(
                "it was stopped, since more than {} solves ran past a limit: {error}",
                Runaways::MOST
            )));
        }
        Ok(())
    }
}

/// Takes each paused job to its next stop. Jobs are left as they are behind one that has a fault or
/// has used its slice, and new ones while those that wait hold a whole budget of memory between them.
fn advance(jobs: &mut [Job], world: &World) {
    let (held, start) = (AtomicUsize::new(0), Instant::now());
    let stops_the_rest = |job: &mut Job, idle: &mut Machines| {
        if job.attempt.bytes() == 0 && held.load(Relaxed) > world.budget.memory {
            return false;
        }
        while job.is_paused() {
            job.turn(world, idle, TURN);
            if job.is_paused() && start.elapsed() > SLICE {
                return true;
            }
        }
        if let bytes @ 1.. = job.attempt.bytes() {
            held.fetch_add(bytes, Relaxed);
        }
        job.progress.is_err()
    };
    jobs.par_chunks_mut(GROUP).position_first(|jobs| {
        let mut idle = Machines::default();
        loop {
            let stopped = jobs.iter_mut().any(|job| stops_the_rest(job, &mut idle));
            if !search(jobs) || stopped || start.elapsed() > SLICE {
                return stopped;
            }
        }
    });
}

/// Makes the searches that jobs wait for, and says whether there were any.
fn search(jobs: &mut [Job]) -> bool {
    let mut any = false;
    while let Some((pool, count)) =
        jobs.iter().find_map(Job::search).map(|first| (first.pool.clone(), first.count))
    {
        let is_alike = |search: &&Search| Arc::ptr_eq(&search.pool, &pool) && search.count == count;
        let problems: Vec<&Term> = jobs
            .iter()
            .filter_map(Job::search)
            .filter(is_alike)
            .map(|search| &search.problem)
            .collect();
        let found = pool.index.nearest(&problems, count, Distance::Overlap, &pool.measure);
        for (job, found) in
            jobs.iter_mut().filter(|job| job.search().filter(is_alike).is_some()).zip(found)
        {
            job.attempt.found(found);
            job.progress = Ok(Progress::Paused);
        }
        any = true;
    }
    any
}

impl Agent {
    /// Works until every job is done or has a solution, up to the first that has a fault.
    pub(super) async fn drive(&self, world: &Arc<World>, jobs: Vec<Job>) -> Result<Vec<Job>> {
        Ok(self.drive_within(world, jobs, None).await?.expect("there is no deadline to pass"))
    }

    /// The same past faults. From the first one on, jobs go one at a time.
    pub(super) async fn drive_all(
        &self,
        world: &Arc<World>,
        jobs: Vec<Job>,
        runaways: &Runaways,
    ) -> Result<Vec<Job>> {
        let mut done = self.drive(world, jobs).await?;
        let sound = done.iter().take_while(|job| job.progress.is_ok()).count();
        for job in done.split_off(sound) {
            let job = self.drive(world, vec![job]).await?.remove(0);
            job.progress.as_ref().err().map_or(Ok(()), |error| runaways.count(error))?;
            done.push(job);
        }
        Ok(done)
    }

    /// The same for one job, whose fault is the error.
    pub(super) async fn drive_one(
        &self,
        world: &Arc<World>,
        job: Job,
    ) -> Result<(Attempt, Progress)> {
        let Job { attempt, progress, .. } = self.drive(world, vec![job]).await?.remove(0);
        Ok((attempt, progress?))
    }

    /// Gives nothing if the jobs' own work passes the deadline. What they wait for has its own.
    pub(super) async fn drive_within(
        &self,
        world: &Arc<World>,
        mut jobs: Vec<Job>,
        mut deadline: Option<Duration>,
    ) -> Result<Option<Vec<Job>>> {
        loop {
            if let [only] = &mut jobs[..]
                && only.is_paused()
            {
                only.turn(world, &mut Machines::default(), QUICK_TURN);
            }
            let sound = jobs.iter().take_while(|job| job.progress.is_ok()).count();
            if jobs[..sound].iter().any(Job::is_paused) {
                let _turn = self.quota.turn(world.is_learning).await;
                let (world, start) = (world.clone(), Instant::now());
                let work = compute::start(world.is_learning, move || {
                    advance(&mut jobs[..sound], &world);
                    jobs
                });
                jobs = match &mut deadline {
                    None => work.await,
                    Some(left) => {
                        let Ok(jobs) = tokio::time::timeout(*left, work).await else {
                            return Ok(None);
                        };
                        *left = left.saturating_sub(start.elapsed());
                        jobs
                    }
                };
            }
            let sound = jobs.iter().take_while(|job| job.progress.is_ok()).count();
            for job in &mut jobs[..sound] {
                match &job.progress {
                    Ok(Progress::Needs(series)) => self.provide(world, series).await?,
                    Ok(Progress::Problems(episodes)) => self.show_problems(world, episodes).await?,
                    _ => continue,
                }
                job.progress = Ok(Progress::Paused);
            }
            let impasses: Vec<Arc<Impasse>> =
                jobs[..sound].iter().filter_map(Job::impasse).cloned().collect();
            let errands: Vec<_> = (0..sound)
                .filter_map(|place| Some((place, self.errand(world, &mut jobs[place])?)))
                .collect();
            if impasses.is_empty() && !jobs[..sound].iter().any(Job::is_paused) {
                return Ok(Some(jobs));
            }
            let concluded = self.supervise(world, impasses).await;
            for (place, errand) in errands {
                jobs[place].attempt = joined(errand).await?;
            }
            let mut stuck = jobs.iter_mut().filter(|job| job.impasse().is_some());
            match concluded {
                Ok(conclusions) => stuck.zip(conclusions).for_each(|(job, conclusion)| {
                    job.attempt.resolve(conclusion, world);
                    job.progress = Ok(Progress::Paused);
                }),
                // Those before it are met again, so the fault that is reported is the first in order.
                Err((place, Error::Solve { error, .. })) => {
                    stuck.nth(place).expect("it is one of these").progress = Err(error)
                }
                Err((_, error)) => return Err(error),
            }
        }
    }

    /// Sends a job's attempt away, if it waits for a tool or for independent subtasks. It comes back with their results.
    fn errand(
        &self,
        world: &Arc<World>,
        job: &mut Job,
    ) -> Option<AbortOnDropHandle<Result<Attempt>>> {
        let Ok(Progress::Tool(_) | Progress::Together(_)) = job.progress else { return None };
        let wanted = std::mem::replace(&mut job.progress, Ok(Progress::Paused));
        let (agent, world, mut attempt) =
            (self.clone(), world.clone(), std::mem::take(&mut job.attempt));
        Some(spawn(Box::pin(async move {
            match wanted {
                Ok(Progress::Tool(call)) => attempt.replied(agent.call_tool(&world, *call).await?),
                Ok(Progress::Together(attempts)) => {
                    attempt.join(agent.side_by_side(&world, attempts).await?, &world)
                }
                _ => unreachable!("it is one of the two"),
            }
            Ok(attempt)
        })))
    }

    /// Drives each attempt at its own pace. One that has a fault gets no outcome.
    async fn side_by_side(
        &self,
        world: &Arc<World>,
        attempts: Vec<Attempt>,
    ) -> Result<Vec<(Attempt, Option<Outcome>)>> {
        let start = |attempt| {
            let (agent, world) = (self.clone(), world.clone());
            spawn(Box::pin(async move {
                agent.drive(&world, vec![Job::new(Ok(attempt), "independent")]).await
            }))
        };
        let mut ended = Vec::new();
        for run in attempts.into_iter().map(start).collect::<Vec<_>>() {
            let Job { attempt, progress, .. } = joined(run).await?.remove(0);
            ended.push((
                attempt,
                if let Ok(Progress::Done(outcome)) = progress { Some(outcome) } else { None },
            ));
        }
        Ok(ended)
    }
}

fn spawn<T: Send + 'static>(work: Boxed<'static, T>) -> AbortOnDropHandle<T> {
    AbortOnDropHandle::new(tokio::spawn(work.in_current_span()))
}

async fn joined<T>(task: AbortOnDropHandle<T>) -> T {
    task.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}
