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
use super::versions::InForce;
use super::writer::Writer;
use super::{Agent, Error, Result};
use crate::memory::{Block, Change, Entry, Episode, Head, SegmentKey, Store, StoreError, Write};
use crate::recall::{Index, Origin, Precedent, Schema, Segment};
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
    Declared,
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

    /// A task's precedents at a head, read from the log by other kinds than the ones in force.
    pub(super) async fn reread(
        &self,
        task: &str,
        schema: Arc<Schema>,
        head: Head,
    ) -> Result<Index> {
        let mut kept =
            Kept { index: Index::new(schema, Vec::new()), through: 0, saved: Vec::new() };
        Keeper { head, ..Keeper::new(self) }.catch_up(task, &mut kept).await.map(|()| kept.index)
    }

    pub(super) fn world(&self, view: View) -> World {
        World {
            knowledge: view.in_force.knowledge.clone(),
            precedents: view.precedents,
            budget: self.limits.budget(),
            chosen: None,
            tracer: self.tracer.clone(),
        }
    }
}

/// A task's precedents, as far as the log has been read for them.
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
    tasks: HashMap<Text, Kept>,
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
        let (own, declared) = match needs {
            Needs::Nothing => (None, false),
            Needs::Precedents(task) => (Some(task), false),
            Needs::Solving(task) => (Some(task.clone()), in_force.knowledge.has_methods(&task)),
            Needs::Declared => (None, true),
        };
        let mut precedents = HashMap::default();
        for task in own.iter().chain(in_force.knowledge.declared.keys().filter(|_| declared)) {
            precedents.insert(task.clone(), self.precedents(task, in_force.schema(task)).await?);
        }
        Ok(View { head: self.head, in_force: in_force.clone(), precedents })
    }

    async fn precedents(&mut self, task: &Text, schema: Arc<Schema>) -> Result<Index> {
        let mut kept = match self
            .tasks
            .remove(task)
            .filter(|kept| kept.index.schema.layout == schema.layout)
        {
            Some(kept) => kept,
            None => self.load(task, &schema).await?,
        };
        kept.index.schema = schema;
        if kept.through < self.head.position {
            self.catch_up(task, &mut kept).await?;
            // Segments only save time: the log can make them again.
            self.save(task, &mut kept)
                .await
                .unwrap_or_else(|error| tracing::warn!(%task, %error, "segments were not saved"));
        }
        let index = kept.index.clone();
        if !index.is_empty()
            || self.in_force.as_ref().is_some_and(|in_force| in_force.has_task(task))
        {
            self.tasks.insert(task.clone(), kept);
        }
        Ok(index)
    }

    /// Loads the saved segments that follow on from each other, from the start of the log.
    async fn load(&self, task: &str, schema: &Arc<Schema>) -> Result<Kept> {
        let (mut jobs, mut through) = (Vec::new(), 0);
        for key in self.store.segments(&self.name, task).await? {
            if key.layout == schema.layout
                && key.after == through
                && key.through <= self.head.position
            {
                let Some(bytes) = self.store.segment(&self.name, task, key).await? else { break };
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

    /// Reads the task's evidence up to the head. Much of it is indexed slab by slab, on every core.
    async fn catch_up(&self, task: &str, kept: &mut Kept) -> Result<()> {
        let mut jobs = VecDeque::new();
        loop {
            let after = kept.through;
            let blocks =
                self.store.evidence(&self.name, task, after, self.head.position, SLAB).await?;
            let entries: u64 = blocks.iter().map(|block| block.count).sum();
            kept.through = blocks
                .last()
                .filter(|_| entries >= SLAB)
                .map_or(self.head.position, |block| block.first + block.count - 1);
            let mut small = Some(blocks).filter(|blocks| !blocks.is_empty());
            if let Some(blocks) = small.take_if(|_| entries >= SMALL_SLAB) {
                let index = Index::new(kept.index.schema.clone(), Vec::new());
                jobs.push_back(compute(move || extended(index, blocks, after)));
            }
            let done = kept.through == self.head.position;
            while (done || jobs.len() > compute::threads())
                && let Some(job) = jobs.pop_front()
            {
                kept.index.append(job.await?);
            }
            if let Some(blocks) = small {
                let index = std::mem::take(&mut kept.index);
                kept.index = compute(move || extended(index, blocks, after)).await?;
            }
            if done {
                return Ok(());
            }
        }
    }

    async fn save(&self, task: &Text, kept: &mut Kept) -> Result<()> {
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
        let change = Change::Segments { task: task.clone(), segments: segments.await };
        self.writer.commit(Write { agent: self.name.clone(), seen: self.head, change }).await?;
        Ok(())
    }
}

/// The index, with the evidence that the blocks hold past position `after`.
fn extended(mut index: Index, blocks: Vec<Block>, after: u64) -> Result<Index> {
    for block in blocks {
        for (id, entry) in block.decode()?.0.into_iter().filter(|(id, _)| id.position() > after) {
            let (episode, origin, mut problem, answer) = match entry {
                Entry::Feedback { episode, problem, answer, .. } => {
                    (episode, Origin::Feedback, problem, answer)
                }
                Entry::Episode(Episode { problem, truth: Some(truth), asked, .. }) => {
                    (id, asked.map_or(Origin::Taught, |_| Origin::Lived), problem, truth)
                }
                _ => continue,
            };
            // It may have been stored under other kinds.
            if index.schema.layout > 0 {
                index.schema.conform("", &mut problem);
            }
            index.push(&Precedent {
                episode,
                since: id.position(),
                origin,
                problem: &problem,
                answer: &answer,
            });
        }
    }
    index.settle();
    Ok(index)
}
