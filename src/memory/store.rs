//! What any engine must offer to keep a memory.

use std::collections::BTreeSet;
use std::path::Path;

use async_trait::async_trait;

use super::{Block, Damage, Entry};
use crate::term::Text;

/// Where an agent's log ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Head {
    /// The position of the last entry.
    pub position: u64,
    /// The position of the theory version in force, or 0.
    pub version: u64,
    /// It changes when entries are erased, or a backup is restored. Whatever was derived under
    /// another count is stale.
    pub removals: u64,
    pub usage: Usage,
}

/// How large a log is, and was when retention last went over it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Usage {
    /// The sum of its blocks' [bytes](Block::bytes).
    pub bytes: u64,
    pub swept_bytes: u64,
    pub swept_position: u64,
    /// In seconds since 1970.
    pub swept_time: i64,
}

/// An agent of a memory.
#[derive(Clone, Debug)]
pub struct Listed {
    pub name: Text,
    pub head: Head,
    /// The agent that it was forked from, and the last position that the two share.
    pub fork_of: Option<(Text, u64)>,
}

/// The blocks of a log that may hold some kind of entry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    All,
    /// What makes precedents of a task, or any other [chain](Entry::chain).
    Evidence(Text),
    /// Episodes that are no precedents, subtasks included, and their dismissals from review.
    Asks,
    /// Episodes that the agent answered.
    Solved,
    /// Entries from which something has been erased.
    Marred,
}

impl Part {
    /// What marks its blocks, unless they are found another way.
    pub fn bit(&self) -> u8 {
        match self {
            Part::All | Part::Evidence(_) => 0,
            Part::Asks => 1,
            Part::Solved => 2,
            Part::Marred => 4,
        }
    }

    pub fn bits_of(entry: &Entry) -> u8 {
        let bit = |part: Part, holds: bool| part.bit() * u8::from(holds);
        let marred = bit(Part::Marred, entry.is_marred());
        let Entry::Episode(episode) = entry else {
            return marred | bit(Part::Asks, matches!(entry, Entry::Dismissed(_)));
        };
        let asks = episode.truth.is_none() || !episode.subtasks().is_empty();
        marred | bit(Part::Asks, asks) | bit(Part::Solved, episode.asked.is_some())
    }
}

/// The episodes of one task that are indexed together.
#[derive(
    Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub struct Series {
    pub task: Text,
    /// Those that were only asked, subtasks included, as against the precedents.
    pub asks: bool,
}

impl Series {
    pub fn precedents(task: &str) -> Series {
        Series { task: task.into(), asks: false }
    }

    pub fn part(&self) -> Part {
        if self.asks { Part::Asks } else { Part::Evidence(self.task.clone()) }
    }
}

/// Names a saved segment of a series.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SegmentKey {
    /// How the fields were read. Segments of different layouts do not mix.
    pub layout: u64,
    /// It holds the episodes after this position,
    pub after: u64,
    /// and up to this one.
    pub through: u64,
}

/// One change to one agent, which lands whole or not at all.
pub struct Write {
    pub agent: Text,
    /// The head that the writer saw.
    pub seen: Head,
    pub change: Change,
}

/// None commits if anything was erased since its writer looked, since it could repeat that.
pub enum Change {
    /// Adds blocks to the log, creating the agent if need be. `version` is the provisional position
    /// of a version among them, which only commits on top of the one that the writer saw.
    Append { blocks: Vec<Block>, version: Option<u64> },
    /// Overwrites blocks, and drops the agent's segments. `later` judges each block that the writer
    /// has not seen, so that a busy agent cannot keep this from landing. `mark` is then appended.
    Erase { blocks: Vec<Block>, mark: Vec<Block>, later: Box<Judge> },
    /// Notes that retention has gone over the log, and takes out what that found.
    Expire(Expiry),
    /// Erases the whole agent. Its forks become forks of what it was forked from.
    Delete,
    /// Makes the agent a copy of this one. It only commits if that exists, and the agent does not.
    Fork(Text),
    /// Makes these the segments of a series. One with no bytes is kept as it is stored.
    Segments { series: Series, segments: Vec<(SegmentKey, Option<Vec<u8>>)> },
}

/// Unless `blocks` is empty, it drops the agent's segments and counts as a removal.
pub struct Expiry {
    /// They take the place of all the blocks at their positions, whose bounds they keep to.
    pub blocks: Vec<Block>,
    /// The [chains](Entry::chain) that the old blocks were in.
    pub chains: BTreeSet<Text>,
    /// The bytes of the log that the writer saw, with those blocks in place.
    pub bytes: u64,
    pub time: i64,
    /// As for an erasure, but that it replaces nothing.
    pub later: Box<Judge>,
    /// These are then appended, as [`Change::Append`] has it.
    pub mark: Vec<Block>,
    pub version: Option<u64>,
}

type Judge = dyn Fn(&Block) -> Result<Later> + Send + Sync;

/// What an erasure makes of a block that was committed while it was being prepared.
pub enum Later {
    Keep,
    Replace(Block),
    /// The erasure has to start again.
    Conflict,
}

/// What became of a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Committed {
    /// It is on disk. Appended entries are this much further on than their provisional positions.
    Shifted(u64),
    /// What it was made from has changed, so nothing was written.
    Stale,
}

/// What a store finds when it checks itself.
#[derive(Debug, Default)]
pub struct Checked {
    /// Those whose logs are whole and pass their checksums.
    pub agents: Vec<Listed>,
    pub damage: Vec<Damage>,
}

/// What to do if there is something already where a backup or a restore would write.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Existing {
    /// Fail, and leave it as it is.
    #[default]
    Keep,
    /// Replace it, if it is a memory.
    Overwrite,
}

/// A memory could not be read or written.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// The file belongs to something else.
    #[error("{0} is not a memory, and was left untouched")]
    Foreign(String),
    /// A later release wrote the memory.
    #[error(
        "{0} is a memory in format {1}, which only a later release reads; it was left untouched"
    )]
    Newer(String, i64),
    /// Stored bytes are not what was written.
    #[error("the memory is damaged: {0}")]
    Damaged(String),
    /// The engine or the disk failed.
    #[error("{0}")]
    Failed(String),
}

pub type Result<T> = std::result::Result<T, StoreError>;

/// Any number of processes may use one store at once. What it returns has passed its checksum,
/// and leaves nothing out.
#[async_trait]
pub trait Store: Send + Sync {
    /// How the user knows this memory.
    fn name(&self) -> &str;

    /// The agents by name, or nothing if the memory does not exist yet.
    async fn agents(&self) -> Result<Option<Vec<Listed>>>;

    /// An agent that has been deleted is at position 0.
    async fn head(&self, agent: &str) -> Result<Option<Head>>;

    /// Makes the writes durable in one transaction, creating the memory if need be.
    async fn commit(&self, writes: Vec<Write>) -> Result<Vec<Committed>>;

    /// The block that holds a position.
    async fn block(&self, agent: &str, position: u64) -> Result<Option<Block>> {
        Ok(self.blocks(agent, &Part::All, position.saturating_sub(1), position, 1).await?.pop())
    }

    /// The first blocks of a part that have a position in `after + 1..=through`. It ends with the
    /// one that takes it to `entries` entries.
    async fn blocks(
        &self,
        agent: &str,
        part: &Part,
        after: u64,
        through: u64,
        entries: u64,
    ) -> Result<Vec<Block>>;

    /// The last block of a [chain](Entry::chain).
    async fn last(&self, agent: &str, chain: &str) -> Result<Option<Block>>;

    /// Leaves in the engine's files no byte of anything that has been erased.
    async fn purge(&self) -> Result<()>;

    /// Those that have saved segments.
    async fn series(&self, agent: &str) -> Result<Vec<Series>>;

    async fn segments(&self, agent: &str, series: &Series) -> Result<Vec<SegmentKey>>;

    /// A segment's bytes, unless it is gone or damaged. The log can make it again.
    async fn segment(
        &self,
        agent: &str,
        series: &Series,
        key: SegmentKey,
    ) -> Result<Option<Vec<u8>>>;

    /// Checks the engine's own structures, the heads, and that each log is whole. It gives nothing if
    /// the memory does not exist.
    async fn check(&self) -> Result<Option<Checked>>;

    /// Drops every segment and makes the engine's indexes again. If damage would be left, it changes
    /// nothing and returns that.
    async fn reset(&self) -> Result<Option<Vec<Damage>>>;

    /// Fails if a file at this path would spoil this memory, or another that is in use.
    async fn admit_backup(&self, path: &Path) -> Result<()>;

    /// Writes every log, as it is at one moment, to an empty file. A backup is a memory in SQLite,
    /// whichever engine made it.
    async fn backup(&self, draft: &Path) -> Result<()>;

    /// Takes on the contents of a backup in one transaction, and changes each agent's `removals`. It
    /// says whether it has, which it does not if it is to keep agents that exist.
    async fn restore(&self, backup: &Path, existing: Existing) -> Result<bool>;
}
