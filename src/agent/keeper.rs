//! The agent actor, which keeps one agent's snapshot up to date with its log.
//!
//! Every request is answered from a head that was read after it arrived, so an acknowledged write
//! holds for every later call in every process.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use dashmap::DashMap;
use foldhash::HashMap;
use tokio::sync::{mpsc, oneshot};

use super::compute::compute;
use super::kept::Kept;
use super::log::Log;
use super::past::Past;
use super::versions::InForce;
use super::writer::Writer;
use super::{Agent, Error, Result};
use crate::memory::{Episode, EpisodeId, Head, Series, StoreError, Write};
use crate::recall::{Index, Schema};
use crate::reflect::{Knowledge, World};
use crate::solve::Instrument;
use crate::term::Text;

const MAILBOX: usize = 256;

/// Whose precedents a caller will look at.
#[derive(Clone, Debug)]
pub enum Needs {
    Nothing,
    Precedents(Text),
    /// Those of this task, and of any that its methods could call.
    Solving(Text),
    /// These episodes, which stand in the view for their task's precedents.
    Series(Series),
}

impl Needs {
    pub fn series(self, knowledge: &Knowledge) -> Vec<Series> {
        match self {
            Needs::Nothing => Vec::new(),
            Needs::Precedents(task) => vec![Series::precedents(&task)],
            Needs::Solving(task) => {
                let called = knowledge
                    .declared
                    .keys()
                    .filter(|_| !knowledge.plain.methods(&task).is_empty());
                called.chain([&task]).map(|task| Series::precedents(task)).collect()
            }
            Needs::Series(series) => vec![series],
        }
    }

    /// Fails if they are those of a task that is not known.
    pub fn check(&self, in_force: &InForce) -> Result<()> {
        match self {
            Needs::Precedents(task) | Needs::Solving(task) if !in_force.has_task(task) => {
                Err(Error::unknown("task", task, in_force.tasks()))
            }
            _ => Ok(()),
        }
    }
}

/// An agent as it was at one head. An agent that does not exist yet is at position 0.
#[derive(Clone)]
pub struct View {
    pub head: Head,
    pub in_force: Arc<InForce>,
    pub precedents: HashMap<Text, Index>,
}

type Mailbox = mpsc::Sender<(Needs, oneshot::Sender<Result<View>>)>;

/// The agents that are in RAM, each with when it was last used.
pub type Keepers = DashMap<Text, (Mailbox, Instant)>;

impl Agent {
    /// The agent as it is now, whether or not it exists.
    pub(super) async fn view(&self, needs: Needs) -> Result<View> {
        let ((reply, view), keepers) = (oneshot::channel(), &self.memory.keepers);
        let mut request = (needs, reply);
        loop {
            let Err(refused) = self.mailbox().send(request).await else { break };
            keepers.remove_if(&self.name, |_, (mailbox, _)| mailbox.is_closed());
            request = refused.0;
        }
        view.await.unwrap_or_else(|_| {
            Err(StoreError::Failed("the agent stopped while reading its memory".into()).into())
        })
    }

    /// That of its keeper, which is started if need be. One that loses its place answers what it has, and ends.
    fn mailbox(&self) -> Mailbox {
        let (keepers, now) = (&self.memory.keepers, Instant::now());
        if let Some(mut live) = keepers.get_mut(&self.name) {
            live.1 = now;
            return live.0.clone();
        }
        while keepers.len() >= self.memory.capacity.live_agents
            && let Some((_, idlest)) = keepers.iter().map(|live| (live.1, live.key().clone())).min()
        {
            keepers.remove(&idlest);
        }
        keepers.entry(self.name.clone()).or_insert_with(|| (Keeper::spawn(self), now)).0.clone()
    }

    /// The agent as it is now, which must exist, as must any task that is needed.
    pub(super) async fn existing(&self, needs: Needs) -> Result<View> {
        let view = self.view(needs.clone()).await?;
        if view.head.position == 0 {
            return Err(self.absent().await);
        }
        needs.check(&view.in_force).map(|()| view)
    }

    /// Where its log ends. It must exist, but its theories need not compile.
    pub(super) async fn head(&self) -> Result<Head> {
        match self.memory.store.head(&self.name).await? {
            Some(head) if head.position > 0 => Ok(head),
            _ => Err(self.absent().await),
        }
    }

    async fn absent(&self) -> Error {
        match self.memory.listed().await {
            Ok(agents) => {
                Error::unknown("agent", &self.name, agents.iter().map(|agent| agent.name.as_str()))
            }
            Err(error) => error,
        }
    }

    /// A series that a view has, read by kinds that may not be the ones in force.
    pub(super) async fn read_as(
        &self,
        view: &View,
        series: &Series,
        schema: Arc<Schema>,
    ) -> Result<Index> {
        let (mut index, head) = (view.precedents[&series.task].clone(), view.head);
        if index.schema.layout == schema.layout {
            index.schema = schema;
            return Ok(index);
        }
        Past::new(self.log()).index(series, schema, head.position).await
    }

    /// Gives a world episodes that it needs, as they stood at its position.
    pub(super) async fn provide(&self, world: &World, series: &Series) -> Result<()> {
        if world.look(&series.task, series.asks, |_| ()).is_err() {
            let (schema, position) =
                (world.schema(&series.task).cloned().unwrap_or_default(), world.position);
            let index = match &self.past {
                Some(past) => past.index(series, schema, position).await?,
                None => {
                    let view = self.view(Needs::Series(series.clone())).await?;
                    let index = self.read_as(&view, series, schema).await?;
                    compute(move || index.until(position)).await
                }
            };
            world.give(series.clone(), index);
        }
        Ok(())
    }

    /// Gives a world the problems of some episodes, as their tasks now read them.
    pub(super) async fn show_problems(&self, world: &World, ids: &[EpisodeId]) -> Result<()> {
        for (id, episode) in ids.iter().zip(self.episodes(ids).await?) {
            let Episode { task, mut problem, .. } = episode.ok_or(Error::NoEpisode(*id))?;
            world.schema(&task).map(|schema| schema.conform("", &mut problem));
            world.show([(*id, problem)]);
        }
        Ok(())
    }

    pub(super) fn world(&self, view: View) -> World {
        let mut world =
            World::new(view.in_force.knowledge.clone(), self.limits.budget(), self.bound.clone());
        (world.schemas, world.position) = (view.in_force.schemas.clone(), view.head.position);
        (world.precedents, world.tracer) = (view.precedents, self.tracer.clone());
        world
    }
}

struct Keeper {
    log: Log,
    writer: Writer,
    head: Head,
    in_force: Option<Arc<InForce>>,
    tasks: HashMap<Series, Kept>,
}

impl Keeper {
    fn new(agent: &Agent) -> Keeper {
        Keeper {
            log: agent.log(),
            writer: agent.memory.writer.clone(),
            head: Head::default(),
            in_force: None,
            tasks: HashMap::default(),
        }
    }

    fn spawn(agent: &Agent) -> Mailbox {
        let (sender, mailbox) = mpsc::channel(MAILBOX);
        let (keepers, idle) = (Arc::downgrade(&agent.memory.keepers), agent.memory.capacity.idle);
        tokio::spawn(Keeper::new(agent).serve(mailbox, keepers, idle));
        sender
    }

    async fn serve(
        mut self,
        mut mailbox: mpsc::Receiver<(Needs, oneshot::Sender<Result<View>>)>,
        keepers: Weak<Keepers>,
        idle: Duration,
    ) {
        let mut requests = Vec::new();
        loop {
            match tokio::time::timeout(idle, mailbox.recv_many(&mut requests, MAILBOX)).await {
                Ok(0) => break,
                Ok(_) => {}
                // What arrived before the mailbox closed is still answered.
                Err(_) => mailbox.close(),
            }
            let in_force = self.refresh().await;
            for (needs, reply) in requests.drain(..) {
                drop(reply.send(match &in_force {
                    Ok(in_force) => self.view(in_force, needs).await,
                    Err(error) => Err(error.clone()),
                }));
            }
        }
        keepers.upgrade().map(|keepers| {
            keepers.remove_if(&self.log.agent, |_, (mailbox, _)| mailbox.is_closed())
        });
    }

    async fn refresh(&mut self) -> Result<Arc<InForce>> {
        let head = self.log.store.head(&self.log.agent).await?.unwrap_or_default();
        if head.removals != self.head.removals || head.position < self.head.position {
            self.tasks.clear();
            self.in_force = None;
        }
        let in_force = match &self.in_force {
            Some(same) if head.version == self.head.version => same.clone(),
            earlier => {
                InForce::read(&self.log, head.version, earlier.as_deref(), Instrument::Plain)
                    .await?
                    .into()
            }
        };
        (self.head, self.in_force) = (head, Some(in_force.clone()));
        Ok(in_force)
    }

    async fn view(&mut self, in_force: &Arc<InForce>, needs: Needs) -> Result<View> {
        let mut precedents = HashMap::default();
        for series in needs.series(&in_force.knowledge) {
            precedents.insert(
                series.task.clone(),
                self.index(&series, in_force.schema(&series.task)).await?,
            );
        }
        Ok(View { head: self.head, in_force: in_force.clone(), precedents })
    }

    async fn index(&mut self, series: &Series, schema: Arc<Schema>) -> Result<Index> {
        let task = &series.task;
        let mut kept = match self
            .tasks
            .remove(series)
            .filter(|kept| kept.index.schema.layout == schema.layout)
        {
            Some(kept) => kept,
            None => Kept::load(&self.log, series, &schema, self.head.position).await?,
        };
        kept.index.schema = schema;
        if kept.through < self.head.position {
            kept.catch_up(&self.log, self.head.position).await?;
            // Segments only save time: the log can make them again.
            if let Some(change) = kept.saving().await
                && let write = (Write { agent: self.log.agent.clone(), seen: self.head, change })
                && let Err(error) = self.writer.commit(write).await
            {
                tracing::warn!(%task, %error, "segments were not saved");
            }
        }
        let index = kept.index.clone();
        if !index.is_empty()
            || self.in_force.as_ref().is_some_and(|in_force| in_force.has_task(task))
        {
            self.tasks.insert(series.clone(), kept);
        }
        Ok(index)
    }
}
