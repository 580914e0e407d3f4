//! One strategy's life through a log.
//!
//! It takes from the record what came from outside. Its own answers stand in for the recorded ones
//! wherever a precedent notes how it was answered, and it learns for itself. Other tasks are as they were.

use std::sync::Arc;
use std::time::Instant;

use foldhash::{HashMap, HashSet};

use crate::agent::compute::compute;
use crate::agent::feedback::Recorded;
use crate::agent::keeper::View;
use crate::agent::learn::is_due;
use crate::agent::lesson::Cause;
use crate::agent::life::Life;
use crate::agent::log::Logged;
use crate::agent::past::Past;
use crate::agent::solving::{Job, Runaways};
use crate::agent::strategies::scratch;
use crate::agent::versions::InForce;
use crate::agent::{Agent, Error, Result, indexing};
use crate::memory::{Block, Entry, Episode, EpisodeId, Outcome, Part, Series};
use crate::recall::Index;
use crate::reflect::{Attempt, Knowledge, Progress, World};
use crate::solve::Instrument;
use crate::term::{Term, Text};
use crate::theory::{Role, Theory};

/// So many asks or precedents wait to be dealt with together.
const WAVE: usize = 4096;

/// How a life went.
#[derive(Default)]
pub struct Lived {
    /// An episode that is not here had a fault.
    pub outcomes: HashMap<EpisodeId, Outcome>,
    pub first_fault: Option<String>,
    pub seconds: f64,
}

pub struct Again {
    agent: Agent,
    task: Text,
    strategy: Term,
    /// Today's strategies, and the caller's theories.
    given: Vec<Theory>,
    judged: Arc<HashSet<EpisodeId>>,
    /// The version that it has read last, and a later one that it has yet to read.
    in_force: Arc<InForce>,
    unread: Option<u64>,
    learned: Option<Theory>,
    life: Life,
    /// What has come since it last looked at whether to learn.
    cause: Option<Cause>,
    /// The tag of the run that it is in.
    run: Option<u32>,
    /// At most one of these has anything in it.
    evidence: Vec<Logged>,
    asks: Vec<(EpisodeId, Arc<Episode>)>,
    runaways: Runaways,
    lived: Lived,
}

impl Again {
    pub fn new(
        agent: &Agent,
        today: &View,
        task: &str,
        strategy: Term,
        theories: Vec<Theory>,
        judged: Arc<HashSet<EpisodeId>>,
    ) -> Again {
        let (task, in_force) = (Text::from(task), today.in_force.clone());
        let is_kept = |own: &&Arc<Theory>| {
            own.is_strategy() && theories.iter().all(|other| other.name() != own.name())
        };
        let strategies = in_force.knowledge.theories.iter().filter(is_kept);
        let given = strategies.map(|own| Theory::clone(own)).chain(theories.clone()).collect();
        let mut world =
            World::new(in_force.knowledge.clone(), agent.limits.budget(), agent.bound.clone());
        world.chosen = Some((task.clone(), strategy.clone()));
        world.max_error = agent.max_error.map(|rate| (task.clone(), rate));
        Again {
            agent: Agent { past: Some(Past::new(agent.log()).into()), ..agent.clone() },
            life: Life::new(world, &task, Index::default()),
            task,
            strategy,
            given,
            judged,
            in_force,
            unread: None,
            learned: None,
            cause: None,
            run: None,
            evidence: Vec::new(),
            asks: Vec::new(),
            runaways: Runaways::default(),
            lived: Lived::default(),
        }
    }

    pub async fn live(mut self, through: u64) -> Result<Lived> {
        let (start, task) = (Instant::now(), self.task.clone());
        let concerns = move |entry: &Entry| {
            matches!(entry, Entry::Version(_)) || entry.series().iter().any(|own| own.task == task)
        };
        let mut scan =
            self.agent.log().scan(Part::All, 0, through, move |block| logged(block, &concerns));
        while let Some(entries) = scan.next().await? {
            for logged in entries {
                self.meet(logged).await?;
            }
            self.agent.report("living", scan.after as usize, through as usize);
        }
        self.answer().await?;
        Ok(Lived { seconds: start.elapsed().as_secs_f64(), ..self.lived })
    }

    async fn meet(&mut self, logged: Logged) -> Result<()> {
        let (id, entry, _) = &logged;
        let Entry::Episode(episode) = entry else {
            self.answer().await?;
            match entry {
                Entry::Version(_) => self.unread = Some(id.position()),
                _ => self.take_in(logged).await?,
            }
            return Ok(());
        };
        let parts = (0..episode.subtasks().len()).map(|index| id.part(index));
        let is_run =
            episode.task == self.task && episode.asked.is_some() && episode.truth.is_some();
        let asked: Vec<_> =
            parts.chain((!is_run).then_some(*id)).filter(|own| self.judged.contains(own)).collect();
        for own in asked {
            self.asks
                .extend(Recorded::within(own, &logged).map(|found| (own, found.episode.into())));
        }
        if entry.evidence() == Some(&self.task) {
            self.answer().await?;
            if is_run { self.live_through(logged).await? } else { self.take_in(logged).await? }
        } else if self.asks.len() >= WAVE {
            self.answer().await?;
        }
        Ok(())
    }

    /// Takes a taught case, or feedback.
    async fn take_in(&mut self, logged: Logged) -> Result<()> {
        self.cause = Some(match (&logged.1, self.cause) {
            (Entry::Feedback { episode, answer, .. }, None | Some(Cause::Feedback { .. })) => {
                let given = self.lived.outcomes.get(episode).and_then(|own| own.answer.as_ref());
                let (surprise, count) = match self.cause {
                    Some(Cause::Feedback { surprise, count, .. }) => (surprise, count),
                    _ => (false, 0),
                };
                Cause::Feedback {
                    surprise: surprise || given != Some(answer),
                    count: count + 1,
                    last: None,
                }
            }
            _ => Cause::Teaching,
        });
        if self.evidence.len() >= WAVE || self.unread.is_some() {
            self.catch_up(logged.0.position() - 1).await?;
        }
        self.evidence.push(logged);
        Ok(())
    }

    /// Answers a row of a run, and hears its truth.
    async fn live_through(&mut self, mut logged: Logged) -> Result<()> {
        let (id, position) = (logged.0, logged.0.position());
        if self.run == Some(id.tag()) {
            self.catch_up(position - 1).await?;
        } else {
            self.prepare(position - 1).await?;
            (self.run, self.cause) = (Some(id.tag()), Some(Cause::Teaching));
        }
        let lesson = self.life.lesson(&self.agent, &self.strategy).await;
        self.adopt(lesson.1.map(|theory| theory.map(Some)))?;
        if let Entry::Episode(episode) = &logged.1 {
            self.life.expect(episode.problem.clone());
            self.solve(vec![(id, episode.clone().into())]).await?;
        }
        self.make_own(&mut logged);
        if let (_, Entry::Episode(episode), time) = &logged {
            self.life.hear_out(id, *time, episode).await;
        }
        Ok(())
    }

    /// Answers the asks that are waiting.
    async fn answer(&mut self) -> Result<()> {
        let Some((first, _)) = self.asks.first() else { return Ok(()) };
        self.prepare(first.position() - 1).await?;
        let asks = std::mem::take(&mut self.asks);
        self.solve(asks).await
    }

    /// Starts afresh at a position, outside any run, with all that is due to be learned by then.
    async fn prepare(&mut self, position: u64) -> Result<()> {
        self.catch_up(position).await?;
        let (world, index) = (self.life.world.at(position), self.index().clone());
        (self.life, self.run) = (Life::new(world, &self.task, index), None);
        let (world, strategy) = (&self.life.world, &self.strategy);
        let cause = self.cause.take();
        if cause.is_some_and(|cause| {
            is_due(&world.knowledge, &self.task, strategy, self.index(), cause)
        }) {
            let lesson = self.agent.learned_theory(world, (&self.task, strategy), cause).await;
            self.adopt(lesson.map(Some))?;
        }
        Ok(())
    }

    async fn solve(&mut self, asks: Vec<(EpisodeId, Arc<Episode>)>) -> Result<()> {
        let world = &self.life.world;
        let jobs =
            asks.iter().map(|(_, episode)| Job::new(Attempt::replay(episode, world), &self.task));
        let jobs = self.agent.drive_all(world, jobs.collect(), &self.runaways).await?;
        for ((id, _), job) in asks.iter().zip(jobs) {
            match job.progress {
                Ok(Progress::Done(outcome)) => drop(self.lived.outcomes.insert(*id, outcome)),
                other => {
                    self.lived.first_fault =
                        self.lived.first_fault.take().or(other.err().map(|fault| fault.to_string()))
                }
            }
        }
        Ok(())
    }

    fn index(&self) -> &Index {
        &self.life.world.precedents[&self.task]
    }

    /// Brings its precedents and its written theories up to a position.
    async fn catch_up(&mut self, position: u64) -> Result<()> {
        let evidence = std::mem::take(&mut self.evidence);
        self.extend(evidence).await;
        let Some(version) = self.unread.take() else { return Ok(()) };
        let log = self.agent.log();
        let read = InForce::read(&log, version, Some(&self.in_force), Instrument::Plain).await?;
        let old = std::mem::replace(&mut self.in_force, read.into());
        if self.learned.is_none() || self.others(&old).ne(self.others(&self.in_force)) {
            let grounds = |knowledge: &Knowledge, theory| {
                let ids = knowledge.grounds(theory);
                let all = knowledge.theories.iter().flat_map(|theory| theory.clauses());
                all.filter(|clause| ids.contains(&clause.id))
                    .map(ToString::to_string)
                    .collect::<Vec<_>>()
            };
            let before = self.life.world.knowledge.clone();
            self.compile()?;
            let after = &self.life.world.knowledge;
            if self
                .learned
                .as_ref()
                .is_some_and(|theory| grounds(&before, theory) != grounds(after, theory))
            {
                (self.learned, self.cause) = (None, Some(Cause::Teaching));
                self.compile()?;
            }
        }
        let schema = self.in_force.schema(&self.task);
        Arc::make_mut(&mut self.life.world).schemas = self.in_force.schemas.clone();
        if schema.layout == self.index().schema.layout {
            self.life.index().schema = schema;
            return Ok(());
        }
        (*self.life.index(), self.cause) = (Index::new(schema, Vec::new()), Some(Cause::Teaching));
        let is_evidence = |entry: &Entry| entry.evidence().is_some();
        let part = Part::Evidence(self.task.clone());
        let mut scan = log.scan(part, 0, position, move |block| logged(block, is_evidence));
        while let Some(mut evidence) = scan.next().await? {
            evidence.retain(|(id, ..)| id.position() <= position);
            self.extend(evidence).await;
        }
        Ok(())
    }

    async fn extend(&mut self, mut evidence: Vec<Logged>) {
        if evidence.is_empty() {
            return;
        }
        evidence.iter_mut().for_each(|logged| self.make_own(logged));
        let (mut index, series) =
            (std::mem::take(self.life.index()), Series::precedents(&self.task));
        let work = move || {
            evidence.into_iter().for_each(|logged| indexing::push(&mut index, &series, logged));
            index.settle();
            index
        };
        *self.life.index() = compute(work).await;
    }

    /// Puts its own answer in place of the recorded one.
    fn make_own(&self, (id, entry, _): &mut Logged) {
        let own = |id: &EpisodeId| self.lived.outcomes.get(id);
        match entry {
            Entry::Episode(Episode { asked: Some(asked), .. }) => {
                asked.outcome = own(id).cloned().unwrap_or(Outcome::UNFINISHED)
            }
            Entry::Feedback { episode, answer, trial, .. } => {
                *trial = own(episode).map_or(Term::Null, |own| own.trial(Some(answer)))
            }
            _ => {}
        }
    }

    /// Puts in force what it has learned, if it has learned anew. A fault leaves it as it was.
    fn adopt(&mut self, lesson: Result<Option<Option<Theory>>>) -> Result<()> {
        match lesson {
            Ok(Some(theory)) => {
                self.learned = theory;
                self.compile()?;
            }
            Ok(None) => {}
            Err(Error::Solve { error, .. }) => {
                self.runaways.count(&error)?;
                self.lived.first_fault.get_or_insert_with(|| error.to_string());
            }
            Err(other) => return Err(other),
        }
        Ok(())
    }

    fn is_taken_over(&self, theory: &Theory) -> bool {
        theory.role.answers()
            && !matches!(&theory.role, Role::Learned { task, .. } if *task == self.task)
    }

    /// The positions of the theories of a version that it takes over.
    fn others<'a>(&'a self, in_force: &'a InForce) -> impl Iterator<Item = u64> {
        let each = in_force.version.theories.iter().zip(&in_force.knowledge.theories);
        each.filter(|(_, theory)| self.is_taken_over(theory)).map(|(position, _)| *position)
    }

    fn compile(&mut self) -> Result<()> {
        let extra: Vec<Theory> = self.given.iter().chain(&self.learned).cloned().collect();
        let knowledge =
            scratch(&self.in_force.knowledge, |theory| self.is_taken_over(theory), &extra)?;
        self.life.know(knowledge.into());
        Ok(())
    }
}

/// The entries of a block that pass a test.
fn logged(block: &Block, test: impl Fn(&Entry) -> bool) -> Result<Vec<Logged>> {
    let (entries, time) = block.decode()?;
    Ok(entries
        .into_iter()
        .filter(|(_, entry)| test(entry))
        .map(|(id, entry)| (id, entry, time))
        .collect())
}
