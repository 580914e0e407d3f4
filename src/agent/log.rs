//! Reading an agent's log: one entry, the commit around it, or a whole part on every core.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;

use super::compute::{self, compute};
use super::{Agent, Result};
use crate::memory::{Block, Entry, EpisodeId, Part, Store};
use crate::term::Text;

/// One piece of work has the blocks that take it to this many entries, so few are in memory at once.
const PIECE: u64 = 128;

/// An entry of the log, with its id and its time.
pub type Logged = (EpisodeId, Entry, i64);

/// One agent's log.
#[derive(Clone)]
pub struct Log {
    pub store: Arc<dyn Store>,
    pub agent: Text,
}

impl Agent {
    pub(super) fn log(&self) -> Log {
        Log { store: self.memory.store.clone(), agent: self.name.clone() }
    }
}

impl Log {
    pub async fn block(&self, position: u64) -> Result<Option<Block>> {
        Ok(self.store.block(&self.agent, position).await?)
    }

    pub async fn blocks(
        &self,
        part: &Part,
        after: u64,
        through: u64,
        entries: u64,
    ) -> Result<Vec<Block>> {
        Ok(self.store.blocks(&self.agent, part, after, through, entries).await?)
    }

    pub async fn entry(&self, position: u64) -> Result<Option<Logged>> {
        let Some(block) = self.block(position).await? else { return Ok(None) };
        let (entries, time) = block.decode()?;
        let found = entries.into_iter().find(|(id, _)| id.position() == position);
        Ok(found.map(|(id, entry)| (id, entry, time)))
    }

    /// The first and last positions of the commit that wrote a position.
    pub async fn commit_around(&self, position: u64) -> Result<[u64; 2]> {
        let (mut span, mut commit) = ([position + 1, position], None);
        for side in [0, 1] {
            while let Some(block) = self.block([span[0] - 1, span[1] + 1][side]).await?
                && let own = block.commit()?
                && *commit.get_or_insert(own) == own
            {
                span = [span[0].min(block.first), span[1].max(block.last())];
            }
        }
        Ok(span)
    }

    /// Does some work on each block of a part that has a position in `after + 1..=through`.
    pub fn scan<T: Send + 'static>(
        &self,
        part: Part,
        after: u64,
        through: u64,
        work: impl Fn(&Block) -> Result<T> + Send + Sync + 'static,
    ) -> Scan<T> {
        let (work, jobs, done) = (Arc::new(work), VecDeque::new(), Vec::new().into_iter());
        Scan { log: self.clone(), part, after, through, work, jobs, done }
    }
}

/// Gives the result for each block in order, and works ahead on every core.
pub struct Scan<T> {
    log: Log,
    part: Part,
    /// How far it has read.
    pub after: u64,
    through: u64,
    work: Arc<Work<T>>,
    jobs: VecDeque<Job<T>>,
    done: std::vec::IntoIter<T>,
}

type Work<T> = dyn Fn(&Block) -> Result<T> + Send + Sync;
type Job<T> = Pin<Box<dyn Future<Output = Result<Vec<T>>> + Send>>;

impl<T: Send + 'static> Scan<T> {
    pub async fn next(&mut self) -> Result<Option<T>> {
        loop {
            if let Some(result) = self.done.next() {
                return Ok(Some(result));
            }
            while self.after < self.through && self.jobs.len() <= 2 * compute::threads() {
                let blocks = self.log.blocks(&self.part, self.after, self.through, PIECE).await?;
                let work = self.work.clone();
                self.after = blocks.last().map_or(self.through, Block::last);
                self.jobs.push_back(Box::pin(compute(move || blocks.iter().map(&*work).collect())));
            }
            let Some(job) = self.jobs.pop_front() else { return Ok(None) };
            self.done = job.await?.into_iter();
        }
    }
}
