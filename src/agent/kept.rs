//! The index of one series: loaded from saved segments, brought up to a position, and saved again.

use std::collections::VecDeque;
use std::sync::Arc;

use rayon::prelude::*;

use super::Result;
use super::compute::{self, compute};
use super::indexing::extended;
use super::log::Log;
use crate::memory::{Change, SegmentKey, Series};
use crate::recall::{Index, Schema, Segment};

/// The entries that one thread turns into a segment, and the fewest that are worth a thread.
const SLAB: u64 = 62_000;
const SMALL_SLAB: u64 = 4096;

/// A series, as far as the log has been read for it.
pub struct Kept {
    series: Series,
    pub index: Index,
    pub through: u64,
    saved: Vec<SegmentKey>,
}

impl Kept {
    /// Loads the saved segments that follow on from each other, from the start of the log to a position.
    pub async fn load(
        log: &Log,
        series: &Series,
        schema: &Arc<Schema>,
        position: u64,
    ) -> Result<Kept> {
        let (mut jobs, mut through) = (Vec::new(), 0);
        for key in log.store.segments(&log.agent, series).await? {
            if key.layout == schema.layout && key.after == through && key.through <= position {
                let Some(bytes) = log.store.segment(&log.agent, series, key).await? else { break };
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
            series: series.clone(),
            index: Index::new(schema.clone(), segments),
            through: saved.last().map_or(0, |key| key.through),
            saved,
        })
    }

    /// Reads on to a position. Much of the log is indexed slab by slab, on every core.
    pub async fn catch_up(&mut self, log: &Log, position: u64) -> Result<()> {
        let mut jobs = VecDeque::new();
        while self.through < position {
            let (after, series) = (self.through, self.series.clone());
            let blocks = log.blocks(&series.part(), after, position, SLAB).await?;
            let entries: u64 = blocks.iter().map(|block| block.count).sum();
            let last = blocks.last().filter(|_| entries >= SLAB);
            self.through = last.map_or(position, |block| block.last().min(position));
            let (span, mut small) =
                (after + 1..=position, Some(blocks).filter(|blocks| !blocks.is_empty()));
            if let Some(blocks) = small.take_if(|_| entries >= SMALL_SLAB) {
                let index = Index::new(self.index.schema.clone(), Vec::new());
                let (series, span) = (series.clone(), span.clone());
                jobs.push_back(compute(move || extended(index, &series, blocks, span)));
            }
            while (self.through == position || jobs.len() > compute::threads())
                && let Some(job) = jobs.pop_front()
            {
                self.index.append(job.await?);
            }
            if let Some(blocks) = small {
                let index = std::mem::take(&mut self.index);
                self.index = compute(move || extended(index, &series, blocks, span)).await?;
            }
        }
        Ok(())
    }

    /// The change that saves its segments, unless they are saved already.
    pub async fn saving(&mut self) -> Option<Change> {
        let (layout, mut after) = (self.index.schema.layout, 0);
        let key = |segment: &Arc<Segment>| SegmentKey {
            layout,
            after: std::mem::replace(&mut after, segment.through()),
            through: segment.through(),
        };
        let keys: Vec<SegmentKey> = self.index.sealed().iter().map(key).collect();
        if keys == self.saved {
            return None;
        }
        let saved = std::mem::replace(&mut self.saved, keys.clone());
        let sealed = self.index.sealed().to_vec();
        let segments = compute(move || {
            keys.into_par_iter()
                .zip(sealed)
                .map(|(key, segment)| (key, (!saved.contains(&key)).then(|| segment.save())))
                .collect()
        });
        Some(Change::Segments { series: self.series.clone(), segments: segments.await })
    }
}
