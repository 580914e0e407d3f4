//! Makes again what derives from the logs: the store's indexes, and the saved segments.

use serde::Serialize;

use super::keeper::Needs;
use super::kept::Kept;
use super::verify::damaged;
use super::{Agent, Error, Memory, Result};
use crate::memory::{Change, Series};

/// What [`Memory::rebuild`] made.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Rebuilt {
    /// The agents of the memory.
    pub agents: usize,
    /// The segments that were saved. A task with few precedents has none.
    pub segments: usize,
}

impl Memory {
    /// Throws away the indexes and saved segments of every agent, and makes them again from the logs.
    /// No answer changes. Others may write meanwhile.
    ///
    /// # Errors
    /// There is no memory, or a log is damaged. Nothing is thrown away then.
    pub async fn rebuild(&self) -> Result<Rebuilt> {
        match self.store.reset().await? {
            None => Err(Error::NoMemory(self.store.name().into())),
            Some(damage) if damage.is_empty() => self.save_segments().await,
            Some(damage) => Err(damaged(&damage).into()),
        }
    }

    /// Indexes the precedents of every task, so that the next process starts fast.
    pub(super) async fn save_segments(&self) -> Result<Rebuilt> {
        let mut rebuilt = Rebuilt::default();
        for listed in self.listed().await? {
            rebuilt.agents += 1;
            rebuilt.segments += self.agent(&listed.name).save_segments().await?;
        }
        Ok(rebuilt)
    }
}

impl Agent {
    async fn save_segments(&self) -> Result<usize> {
        let (view, log, mut saved) = (self.view(Needs::Nothing).await?, self.log(), 0);
        for (task, schema) in view.in_force.schemas.iter() {
            let (series, position) = (Series::precedents(task), view.head.position);
            let mut kept = Kept::load(&log, &series, schema, 0).await?;
            kept.catch_up(&log, position).await?;
            if let Some(change) = kept.saving().await
                && let Change::Segments { segments, .. } = &change
                && let count = segments.len()
                && self.write(view.head, change).await?.is_some()
            {
                saved += count;
            }
        }
        Ok(saved)
    }
}
