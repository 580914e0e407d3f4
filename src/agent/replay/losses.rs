//! What has been forgotten from a log or has expired, as its tombstones tell.

use foldhash::HashMap;

use crate::agent::Result;
use crate::agent::log::Log;
use crate::memory::{Block, Entry, Episode, EpisodeId, Part, Series};
use crate::reflect::World;

#[derive(Default)]
pub struct Losses {
    /// The first position that each series has lost, in whole or in part.
    series: HashMap<Series, u64>,
    /// The positions of the theories that have, in order.
    pub theories: Vec<u64>,
    /// The position of the latest erasure. What was asked after it has lost nothing.
    latest: u64,
}

impl Losses {
    pub async fn read(log: &Log, through: u64) -> Result<Losses> {
        let marred = |block: &Block| {
            let mut entries = block.decode()?.0;
            entries.retain(|(_, entry)| entry.is_marred());
            Ok(entries)
        };
        let (mut losses, mut scan) =
            (Losses::default(), log.scan(Part::Marred, 0, through, marred));
        while let Some(entries) = scan.next().await? {
            for (id, entry) in entries {
                if matches!(&entry, Entry::Erased(series) if series.is_empty()) {
                    losses.latest = id.position();
                }
                losses.theories.extend(matches!(entry, Entry::Theory(_)).then(|| id.position()));
                for series in entry.losses() {
                    losses.series.entry(series).or_insert(id.position());
                }
            }
        }
        Ok(losses)
    }

    pub fn is_any_after(&self, episode: EpisodeId) -> bool {
        self.latest > episode.position()
    }

    /// Whether an episode has lost part of its record, or any episode that it could see in a world.
    pub fn touch(&self, id: EpisodeId, episode: &Episode, world: &World) -> bool {
        let is_lost =
            |series: &Series| self.series.get(series).is_some_and(|at| *at < id.position());
        // Clauses that were made for an impasse go with any earlier episode of its task.
        let tasks = episode.subtasks().iter().map(|part| &part.task).chain([&episode.task]);
        let mut own =
            tasks.flat_map(|task| [false, true].map(|asks| Series { task: task.clone(), asks }));
        episode.asked.as_ref().is_some_and(|asked| asked.is_marred())
            || world.has_any(is_lost)
            || own.any(|series| is_lost(&series))
    }
}
