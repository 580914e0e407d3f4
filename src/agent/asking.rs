//! One call that asks: its problems are solved and recorded piece by piece, and the agent learns between pieces.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use rayon::prelude::*;

use super::ask::WAVE;
use super::compute::compute;
use super::error::counted;
use super::intake::Intake;
use super::keeper::{Needs, View};
use super::learn::is_probation_over;
use super::lesson::Cause;
use super::solving::Job;
use super::teach::CHUNK;
use super::versions::Draft;
use super::{Agent, Answer, Answers, Error, Problems, Result, indexing};
use crate::memory::{Asked, Basis, Entry, EpisodeId, Head, Series, Snapshot, Trial, Witness};
use crate::reflect::{Reach, Revision, World};
use crate::term::Text;

/// The most rows of a piece that has a teacher. Answers depend on where those end, so the clock has no say.
const SMALL_PIECE: usize = 32;
/// A piece that only calls tools, or goes row by row, is to take about this long and have at most so many rows.
const PIECE: (Duration, usize) = (Duration::from_secs(1), 512);
/// The warnings name so many different failures of tools.
const MOST_FAILURES: usize = 10;

struct Asking {
    task: Text,
    intake: Arc<Intake>,
    answers: Vec<Answer>,
    warnings: Vec<String>,
    failures: Failures,
}

/// How often each tool failed in each way.
#[derive(Default)]
pub(super) struct Failures(IndexMap<(Text, Box<str>), usize>);

/// Rows that have been solved from one snapshot, and are yet to be committed.
struct Piece {
    draft: Draft,
    version: u64,
    answers: Vec<Answer>,
    /// What teachers said, as feedback.
    taught: Vec<Entry>,
    revisions: Vec<Revision>,
    failures: Failures,
    /// What stopped the row after these.
    fault: Option<Error>,
}

pub async fn all(agent: &Agent, task: &str, problems: Problems) -> Result<Answers> {
    agent.upkeep().await;
    let (view, now) = agent.consulted(Needs::Solving(task.into())).await?;
    let intake = Arc::new(agent.intake(&view, task, problems, None).await?);
    let (answers, warnings) = (Vec::new(), intake.warnings.clone());
    let mut asking =
        Asking { task: task.into(), intake, answers, warnings, failures: Failures::default() };
    let ended = asking.pieces(agent, view, now).await;
    let Asking { answers, mut warnings, failures, .. } = asking;
    warnings.extend(failures.warnings());
    match ended {
        Ok(()) => Ok(Answers { answers, warnings }),
        Err(cause) if answers.is_empty() => Err(cause),
        Err(cause) => Err(Error::Unfinished { answers, cause: cause.into() }),
    }
}

impl Asking {
    async fn pieces(&mut self, handle: &Agent, mut view: View, mut now: Head) -> Result<()> {
        let (total, mut agent, mut size) =
            (self.intake.given.len(), handle.calling(), handle.fewest_at_once());
        loop {
            agent.check_room(now)?;
            let (start, clock) = (self.answers.len(), Instant::now());
            let world = Arc::new(agent.choosing(&self.task, agent.world(view.clone()))?);
            let reach = world.knowledge.reach_of_task(&self.task);
            let is_in_turn = !reach.chosen.is_empty() && agent.as_of.is_none();
            let most = match () {
                () if reach.has_teacher => Some(SMALL_PIECE.min(2 * agent.fewest_at_once())),
                () if is_in_turn => Some(PIECE.1),
                () => reach.calls_tools.then_some(size),
            };
            let rows = start..most.map_or(total, |most| total.min(start + most));
            let mut piece = Piece::new(now, view.head.version);
            if is_in_turn {
                self.in_turn(&agent, &world, &reach, rows, &mut piece).await?;
            } else {
                piece = self.together(&agent, &world, rows, piece).await?;
            }
            if most.is_none() {
                piece.fault.take().map_or(Ok(()), Err)?;
                agent.report("saving", 0, 0);
            }
            size = if clock.elapsed() < PIECE.0 {
                PIECE.1.min(size * 2)
            } else {
                agent.fewest_at_once().max(size / 2)
            };
            // If something was forgotten meanwhile, an answer could repeat it. The rows are then solved again.
            if self.record(&agent, &view, &world, piece).await? {
                if self.answers.len() == total {
                    return Ok(());
                }
                agent = handle.calling();
                if agent.memory.is_closed() {
                    return Err(Error::Closed);
                }
            }
            (view, now) = agent.consulted(Needs::Solving(self.task.clone())).await?;
        }
    }

    fn asked(agent: &Agent, world: &World, piece: &Piece, own: usize) -> Asked {
        agent.asking(Snapshot { version: piece.version, position: world.position, own: own as u64 })
    }

    /// Solves rows on every core.
    async fn together(
        &self,
        agent: &Agent,
        world: &Arc<World>,
        rows: Range<usize>,
        mut piece: Piece,
    ) -> Result<Piece> {
        for start in rows.clone().step_by(WAVE) {
            agent.report("answering", start, self.intake.given.len());
            let wave = (start..rows.end.min(start + WAVE)).collect();
            let (mut jobs, fault) =
                agent.solve_until_fault(world, &self.task, &self.intake, wave).await?;
            jobs.iter_mut().for_each(|job| piece.revisions.append(&mut job.attempt.revisions));
            let (task, asked) = (self.task.clone(), Asking::asked(agent, world, &piece, 0));
            let record = move || {
                let batch = &piece.draft.batch;
                let chunks =
                    jobs.into_par_iter().chunks(CHUNK / 4).enumerate().map(|(number, jobs)| {
                        let ahead = number * (CHUNK / 4);
                        let finish = |(offset, job): (usize, Job)| {
                            job.finish(&task, batch.id(offset), asked.clone(), None)
                        };
                        let (mut entries, answers): (Vec<Entry>, Vec<Answer>) =
                            (ahead..).zip(jobs).map(finish).unzip();
                        let blocks = batch.encode(ahead, &entries);
                        let ids = answers.iter().map(|answer| answer.episode);
                        let called: Vec<_> = ids
                            .zip(entries.drain(..))
                            .filter(|(_, entry)| has_called(entry))
                            .collect();
                        (blocks, answers, called)
                    });
                for (blocks, answers, called) in chunks.collect::<Vec<_>>() {
                    piece.draft.batch.extend(blocks);
                    piece.answers.extend(answers);
                    called.iter().for_each(|(id, entry)| piece.note(*id, entry));
                }
                piece
            };
            piece = Piece { fault, ..compute(record).await };
            if piece.fault.is_some() {
                break;
            }
        }
        Ok(piece)
    }

    /// Solves rows one at a time, so that each one's choice of methods knows how those before it went.
    /// It may stop early, which changes no answer.
    async fn in_turn(
        &self,
        agent: &Agent,
        world: &Arc<World>,
        reach: &Reach,
        rows: Range<usize>,
        piece: &mut Piece,
    ) -> Result<()> {
        let (clock, mut entries) = (Instant::now(), Vec::new());
        for row in rows.clone() {
            agent.report("answering", row, self.intake.given.len());
            let (mut jobs, fault) =
                agent.solve_until_fault(world, &self.task, &self.intake, vec![row]).await?;
            piece.fault = fault;
            let Some(mut job) = jobs.pop() else { break };
            piece.revisions.append(&mut job.attempt.revisions);
            let (id, asked) = (
                piece.draft.batch.id(entries.len()),
                Asking::asked(agent, world, piece, entries.len()),
            );
            let (entry, answer) = job.finish(&self.task, id, asked, None);
            piece.answers.push(answer);
            piece.note(id, entries.push_mut(entry));
            let is_over =
                agent.memory.is_closed() || (clock.elapsed() > PIECE.0 && !reach.has_teacher);
            if is_over || row + 1 == rows.end {
                break;
            }
            agent
                .go_on_from(
                    world,
                    reach,
                    (id, entries[entries.len() - 1].clone(), piece.draft.batch.time()),
                )
                .await?;
        }
        piece.draft.batch.extend(piece.draft.batch.encode(0, &entries));
        Ok(())
    }

    /// Commits a piece and learns from it. It says whether it has, which it does not after an erasure.
    async fn record(
        &mut self,
        agent: &Agent,
        view: &View,
        world: &World,
        piece: Piece,
    ) -> Result<bool> {
        let Piece { mut draft, mut answers, mut taught, mut revisions, failures, fault, .. } =
            piece;
        let (seen, is_now) = (draft.seen.position, agent.as_of.is_none());
        let mut met = foldhash::HashSet::default();
        taught.retain(|own| is_now && matches!(own, Entry::Feedback { task, problem, .. } if met.insert((task.clone(), problem.clone()))));
        taught.sort_by(|one, other| one.evidence().cmp(&other.evidence()));
        draft.batch.extend(draft.batch.encode(0, &taught));
        let Some(shift) = agent.commit(draft).await? else { return Ok(false) };
        answers.iter_mut().for_each(|answer| answer.shift(seen, shift));
        let (task, warnings, count) = (&self.task, &mut self.warnings, answers.len());
        self.answers.append(&mut answers);
        self.failures.add(failures);
        if !is_now && world.knowledge.learned(task).is_some_and(|(theory, _)| theory.erased) {
            let warning = format!(
                "what {task} had learned then has been forgotten, so it may answer otherwise than it did"
            );
            warnings.extend((!warnings.contains(&warning)).then_some(warning));
        }

        // The episodes are stored by now, so they stand whatever happens to the rest.
        revisions.retain(|_| is_now);
        if !revisions.is_empty() {
            let footing = world.footing();
            revisions.iter_mut().for_each(|revision| revision.rests_on = footing.clone());
        }
        let asking: BTreeSet<Text> =
            revisions.iter().filter(|own| own.reconsiders).map(|own| own.task.clone()).collect();
        if let Err(error) = agent.submit(view, revisions).await {
            warnings.push(format!("what the strategy constructed was not kept: {error}"));
        }
        for task in asking {
            agent.relearn(&task, Cause::Question, warnings).await;
        }
        for (task, cause) in causes(&taught) {
            agent.learn_from_feedback(task, cause, warnings).await;
        }
        if is_now && is_probation_over(view, task, count) {
            agent.relearn(task, Cause::Use, warnings).await;
        }
        fault.map_or(Ok(true), Err)
    }
}

impl Agent {
    /// Shows a world an ask of its own batch, for each task that chooses its methods.
    pub(super) async fn go_on_from(
        &self,
        world: &World,
        reach: &Reach,
        logged: super::log::Logged,
    ) -> Result<()> {
        for task in &reach.chosen {
            let series = Series { task: task.clone(), asks: true };
            self.provide(world, &series).await?;
            world.extend(&series, |index| {
                indexing::push(index, &series, logged.clone());
                index.settle();
            });
        }
        Ok(())
    }
}

fn has_called(entry: &Entry) -> bool {
    matches!(entry, Entry::Episode(episode) if episode.subtasks().iter().any(|part| part.task.starts_with("tool(")))
}

impl Piece {
    fn new(now: Head, version: u64) -> Piece {
        let (answers, taught, revisions, failures) = Default::default();
        Piece { draft: Draft::new(now), version, answers, taught, revisions, failures, fault: None }
    }

    /// Takes note of what tools did in an episode.
    fn note(&mut self, id: EpisodeId, entry: &Entry) {
        let Entry::Episode(own) = entry else { return };
        self.failures.note(entry);
        for (episode, task, problem, outcome) in own.solved(id) {
            self.taught.extend(outcome.taught().map(|answer| Entry::Feedback {
                task: task.clone(),
                episode,
                problem: problem.clone(),
                answer: answer.clone(),
                trial: outcome.trial(Some(answer)),
                by: Witness::Teacher,
            }));
        }
    }
}

/// What each task has heard from its teacher.
fn causes(taught: &[Entry]) -> BTreeMap<&Text, Cause> {
    let is_surprise = |entry: &Entry| matches!(entry, Entry::Feedback { trial, .. } if Trial::read(trial).is_failure());
    let tasks = taught.chunk_by(|one, next| one.evidence() == next.evidence());
    let cause = |own: &[Entry]| Cause::Feedback {
        surprise: own.iter().any(is_surprise),
        count: own.len(),
        last: None,
    };
    tasks.filter_map(|own| Some((own[0].evidence()?, cause(own)))).collect()
}

impl Failures {
    pub fn note(&mut self, entry: &Entry) {
        let Entry::Episode(episode) = entry else { return };
        for part in episode.subtasks() {
            if let Basis::Tool(_, Some(failure)) = &part.outcome.basis {
                self.count((part.task.clone(), failure.clone()), 1);
            }
        }
    }

    fn count(&mut self, mut failure: (Text, Box<str>), times: usize) {
        if self.0.len() >= MOST_FAILURES && !self.0.contains_key(&failure) {
            failure.1 = "in other ways, which `mma why` shows".into();
        }
        *self.0.entry(failure).or_default() += times;
    }

    fn add(&mut self, later: Failures) {
        later.0.into_iter().for_each(|(failure, times)| self.count(failure, times));
    }

    pub fn warnings(self) -> impl Iterator<Item = String> {
        self.0.into_iter().map(|((tool, failure), times)| {
            format!("{tool} failed {}: {failure}", counted(times, "time"))
        })
    }
}
