//! Each agent's share of a memory that serves many: how many calls it may have, and its turns at the cores.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use dashmap::DashMap;
use tokio::sync::{RwLock, Semaphore, SemaphorePermit};
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::{Agent, Error, Memory, Result, compute};
use crate::term::Text;

/// What a [`Memory`] allows each of its agents, so that none can starve another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capacity {
    /// How many calls of one agent may be at work: asks, feedback, teaching, runs, lessons and recalls.
    pub calls: usize,
    /// How many more may wait for their turn. Any further one fails at once, with [`Error::Busy`].
    pub waiting: usize,
    /// An agent that has had no call for this long leaves RAM. Its next call reads it in again.
    pub idle: Duration,
    /// How many agents may be in RAM. Past that, the one that has been idle longest leaves.
    pub live_agents: usize,
}

impl Default for Capacity {
    fn default() -> Capacity {
        Capacity { calls: 256, waiting: 4096, idle: Duration::from_secs(300), live_agents: 1024 }
    }
}

pub type Quotas = DashMap<Text, Weak<Quota>>;

/// What all the handles of one agent have in common.
pub struct Quota {
    name: Text,
    all: Arc<Quotas>,
    admitted: AtomicUsize,
    working: Semaphore,
    /// For each pool. An agent has no more work in one than it has threads, so others queue behind little.
    turns: [Semaphore; 2],
    /// Long work holds this to read, and retention waits for a moment without any, since it would make that start again.
    pub long_work: RwLock<()>,
}

impl Quota {
    pub fn of(memory: &Memory, name: &str) -> Arc<Quota> {
        let mut known = memory.quotas.entry(name.into()).or_default();
        known.upgrade().unwrap_or_else(|| {
            let quota = Arc::new(Quota {
                name: name.into(),
                all: memory.quotas.clone(),
                admitted: AtomicUsize::new(0),
                working: Semaphore::new(memory.capacity.calls.clamp(1, Semaphore::MAX_PERMITS)),
                turns: [(); 2].map(|()| Semaphore::new(compute::threads())),
                long_work: RwLock::new(()),
            });
            *known = Arc::downgrade(&quota);
            quota
        })
    }

    pub async fn turn(&self, is_learning: bool) -> SemaphorePermit<'_> {
        self.turns[usize::from(is_learning)].acquire().await.expect("it is never closed")
    }
}

impl Drop for Quota {
    fn drop(&mut self) {
        self.all.remove_if(&self.name, |_, known| known.strong_count() == 0);
    }
}

/// A call that has been accepted.
pub struct Admitted<'a> {
    quota: &'a Quota,
    permit: Option<SemaphorePermit<'a>>,
    _tracked: TaskTrackerToken,
}

impl Drop for Admitted<'_> {
    fn drop(&mut self) {
        self.quota.admitted.fetch_sub(1, Relaxed);
    }
}

impl Agent {
    /// Waits for a call's turn, unless too many wait already or the memory is closed.
    pub(super) async fn admit(&self) -> Result<Admitted<'_>> {
        let (quota, Capacity { calls, waiting, .. }) = (&*self.quota, self.memory.capacity);
        let ahead = quota.admitted.fetch_add(1, Relaxed);
        let mut call = Admitted { quota, permit: None, _tracked: self.memory.calls.token() };
        if self.memory.is_closed() {
            return Err(Error::Closed);
        }
        if ahead >= calls.max(1).saturating_add(waiting) {
            return Err(Error::Busy { agent: self.name.to_string(), calls: ahead });
        }
        call.permit = quota.working.acquire().await.ok();
        Ok(call)
    }
}

impl Memory {
    /// The same memory with another capacity. Set it before any agent is taken from it.
    #[must_use]
    pub fn with_capacity(self, capacity: Capacity) -> Memory {
        Memory { capacity, ..self }
    }

    /// How many of its agents are in RAM.
    pub fn live_agents(&self) -> usize {
        self.keepers.len()
    }

    /// Drains it: further asks, feedback, teaching, runs, lessons and recalls fail with [`Error::Closed`], and this returns
    /// once those that were accepted have ended. A file that calls tools ends with the rows that are under way.
    pub async fn close(&self) {
        self.calls.close();
        self.calls.wait().await;
    }

    /// Whether [`Memory::close`] has been called.
    pub fn is_closed(&self) -> bool {
        self.calls.is_closed()
    }
}
