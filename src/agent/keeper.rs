//! The agent actor, which keeps one agent's snapshot up to date with its log.
//!
//! Every request is answered from a head that was read after it arrived, so an acknowledged write
//! holds for every later call in every process.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::time::Duration;

use dashmap::DashMap;
use foldhash::HashMap;
use rayon::prelude::*;
use tokio::sync::{mpsc, oneshot};

use super::compute::{self, compute};
use super::indexing::extended;
use super::versions::InForce;
use super::writer::Writer;
use super::{Agent, Error, Result};
use crate::memory::{Change, Head, SegmentKey, Series, Store, StoreError, Write};
use crate::recall::{Index, Schema, Segment};
use crate::reflect::World;
use crate::solve::Instrument;
use crate::term::Text;

const MAILBOX: usize = 256;
/// An agent that has had no request for this long leaves memory.
const IDLE: Duration = Duration::from_secs(300);
/// The entries that one thread turns into a segment, and the fewest that are worth a thread.
const SLAB: u64 = 62_000;
const SMALL_SLAB: u64 = 4096;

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

/// An agent as it was at one head. An agent that does not exist yet is at position 0.
#[derive(Clone)]
pub struct View {
    pub head: Head,
    pub in_force: Arc<InForce>,
    pub precedents: HashMap<Text, Index>,
}

pub type Mailbox = mpsc::Sender<(Needs, oneshot::Sender<Result<View>>)>;

impl Agent {
    /// The agent as it is now, whether or not it exists.
    pub(super) async fn view(&self, needs: Needs) -> Result<View> {
        let ((reply, view), keepers) = (oneshot::channel(), &self.memory.keepers);
        let mut request = (needs, reply);
        loop {
            let mailbox =
                keepers.entry(self.name.clone()).or_insert_with(|| Keeper::spawn(self)).clone();
            let Err(refused) = mailbox.send(request).await else { break };
            keepers.remove_if(&self.name, |_, mailbox| mailbox.is_closed());
            request = refused.0;
        }
        view.await.unwrap_or_else(|_| {
            Err(StoreError::Failed("the agent stopped while reading its memory".into()).into())
        })
    }

    /// The agent as it is now, which must exist, as must any task that is needed.
    pub(super) async fn existing(&self, needs: Needs) -> Result<View> {
        let (view, store) = (self.view(needs.clone()).await?, &self.memory.store);
        if view.head.position == 0 {
            let agents =
                store.agents().await?.ok_or_else(|| Error::NoMemory(store.name().into()))?;
            return Err(Error::unknown("agent", &self.name, agents.iter().map(Text::as_str)));
        }
        match needs {
            Needs::Precedents(task) | Needs::Solving(task) if !view.in_force.has_task(&task) => {
                Err(Error::unknown("task", &task, view.in_force.tasks()))
            }
            _ => Ok(view),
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
        let mut kept =
            Kept { index: Index::new(schema, Vec::new()), through: 0, saved: Vec::new() };
        Keeper { head, ..Keeper::new(self) }.catch_up(series, &mut kept).await.map(|()| kept.index)
    }

    /// Gives a world episodes that it needs, as they stood at its position.
    pub(super) async fn provide(&self, world: &World, series: &Series) -> Result<()> {
        if world.look(&series.task, series.asks, |_| ()).is_err() {
            let (view, position) =
                (self.view(Needs::Series(series.clone())).await?, world.position);
            let index = self
                .read_as(&view, series, world.schema(&series.task).cloned().unwrap_or_default())
                .await?;
            world.give(series.clone(), compute(move || index.until(position)).await);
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

/// A series, as far as the log has been read for it.
struct Kept {
    index: Index,
    through: u64,
    saved: Vec<SegmentKey>,
}

struct Keeper {
    name: Text,
    store: Arc<dyn Store>,
    writer: Writer,
    head: Head,
    in_force: Option<Arc<InForce>>,
    tasks: HashMap<Series, Kept>,
}

impl Keeper {
    fn new(agent: &Agent) -> Keeper {
        let (store, writer) = (agent.memory.store.clone(), agent.memory.writer.clone());
        Keeper {
            name: agent.name.clone(),
            store,
            writer,
            head: Head::default(),
            in_force: None,
            tasks: HashMap::default(),
        }
    }

    fn spawn(agent: &Agent) -> Mailbox {
        let (sender, mailbox) = mpsc::channel(MAILBOX);
        tokio::spawn(Keeper::new(agent).serve(mailbox, Arc::downgrade(&agent.memory.keepers)));
        sender
    }

    async fn serve(
        mut self,
        mut mailbox: mpsc::Receiver<(Needs, oneshot::Sender<Result<View>>)>,
        keepers: Weak<DashMap<Text, Mailbox>>,
    ) {
        let mut requests = Vec::new();
        loop {
            match tokio::time::timeout(IDLE, mailbox.recv_many(&mut requests, MAILBOX)).await {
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
        keepers
            .upgrade()
            .map(|keepers| keepers.remove_if(&self.name, |_, mailbox| mailbox.is_closed()));
    }

    async fn refresh(&mut self) -> Result<Arc<InForce>> {
        let head = self.store.head(&self.name).await?.unwrap_or_default();
        if head.removals != self.head.removals || head.position < self.head.position {
            self.tasks.clear();
            self.in_force = None;
        }
        let in_force = match &self.in_force {
            Some(same) if head.version == self.head.version => same.clone(),
            earlier => InForce::read(
                &*self.store,
                &self.name,
                head.version,
                earlier.as_deref(),
                Instrument::Plain,
            )
            .await?
            .into(),
        };
        (self.head, self.in_force) = (head, Some(in_force.clone()));
        Ok(in_force)
    }

    async fn view(&mut self, in_force: &Arc<InForce>, needs: Needs) -> Result<View> {
        let wanted = match needs {
            Needs::Nothing => Vec::new(),
            Needs::Precedents(task) => vec![Series::precedents(&task)],
            Needs::Solving(task) => {
                let knowledge = &in_force.knowledge;
                let called = knowledge
                    .declared
                    .keys()
                    .filter(|_| !knowledge.plain.methods(&task).is_empty());
                called.chain([&task]).map(|task| Series::precedents(task)).collect()
            }
            Needs::Series(series) => vec![series],
        };
        let mut precedents = HashMap::default();
        for series in wanted {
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
            None => self.load(series, &schema).await?,
        };
        kept.index.schema = schema;
        if kept.through < self.head.position {
            self.catch_up(series, &mut kept).await?;
            // Segments only save time: the log can make them again.
            self.save(series, &mut kept)
                .await
                .unwrap_or_else(|error| tracing::warn!(%task, %error, "segments were not saved"));
        }
        let index = kept.index.clone();
        if !index.is_empty()
            || self.in_force.as_ref().is_some_and(|in_force| in_force.has_task(task))
        {
            self.tasks.insert(series.clone(), kept);
        }
        Ok(index)
    }

    /// Loads the saved segments that follow on from each other, from the start of the log.
    async fn load(&self, series: &Series, schema: &Arc<Schema>) -> Result<Kept> {
        let (mut jobs, mut through) = (Vec::new(), 0);
        for key in self.store.segments(&self.name, series).await? {
            if key.layout == schema.layout
                && key.after == through
                && key.through <= self.head.position
            {
                let Some(bytes) = self.store.segment(&self.name, series, key).await? else { break };
                let schema = schema.clone();
                jobs.push((key, compute(move || Segment::load(&bytes, &schema))));
                through = key.through;
            }
        }
        let (mut saved, mut segments) = (Vec::new(), Vec::new());
        for (key, job) in jobs {
            let Some(segment) = job.await else { break };
            saved.push(key);
            segments.push(segment);
        }
        Ok(Kept {
            index: Index::new(schema.clone(), segments),
            through: saved.last().map_or(0, |key| key.through),
            saved,
        })
    }

    /// Reads a series up to the head. Much of it is indexed slab by slab, on every core.
    async fn catch_up(&self, series: &Series, kept: &mut Kept) -> Result<()> {
        let mut jobs = VecDeque::new();
        loop {
            let (after, own) = (kept.through, series.clone());
            let blocks =
                self.store.blocks(&self.name, series, after, self.head.position, SLAB).await?;
            let entries: u64 = blocks.iter().map(|block| block.count).sum();
            kept.through = blocks
                .last()
                .filter(|_| entries >= SLAB)
                .map_or(self.head.position, |block| block.first + block.count - 1);
            let mut small = Some(blocks).filter(|blocks| !blocks.is_empty());
            if let Some(blocks) = small.take_if(|_| entries >= SMALL_SLAB) {
                let index = Index::new(kept.index.schema.clone(), Vec::new());
                let own = own.clone();
                jobs.push_back(compute(move || extended(index, &own, blocks, after)));
            }
            let done = kept.through == self.head.position;
            while (done || jobs.len() > compute::threads())
                && let Some(job) = jobs.pop_front()
            {
                kept.index.append(job.await?);
            }
            if let Some(blocks) = small {
                let index = std::mem::take(&mut kept.index);
                kept.index = compute(move || extended(index, &own, blocks, after)).await?;
            }
            if done {
                return Ok(());
            }
        }
    }

    async fn save(&self, series: &Series, kept: &mut Kept) -> Result<()> {
        let (layout, mut after) = (kept.index.schema.layout, 0);
        let key = |segment: &Arc<Segment>| SegmentKey {
            layout,
            after: std::mem::replace(&mut after, segment.through()),
            through: segment.through(),
        };
        let keys: Vec<SegmentKey> = kept.index.sealed().iter().map(key).collect();
        if keys == kept.saved {
            return Ok(());
        }
        let saved = std::mem::replace(&mut kept.saved, keys.clone());
        let sealed = kept.index.sealed().to_vec();
        let segments = compute(move || {
            keys.into_par_iter()
                .zip(sealed)
                .map(|(key, segment)| (key, (!saved.contains(&key)).then(|| segment.save())))
                .collect()
        });
        let change = Change::Segments { series: series.clone(), segments: segments.await };
        self.writer.commit(Write { agent: self.name.clone(), seen: self.head, change }).await?;
        Ok(())
    }
}
