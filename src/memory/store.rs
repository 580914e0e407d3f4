//! What any engine must offer to keep a memory.

use async_trait::async_trait;

use super::Block;
use crate::term::Text;

/// Where an agent's log ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Head {
    /// The position of the last entry.
    pub position: u64,
    /// The position of the theory version in force, or 0.
    pub version: u64,
    /// How often entries have been removed. Whatever was derived under a lower count is stale.
    pub removals: u64,
}

/// The episodes of one task that are indexed together.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Series {
    pub task: Text,
    /// Those that were only asked, subtasks included, as against the precedents.
    pub asks: bool,
}

impl Series {
    pub fn precedents(task: &str) -> Series {
        Series { task: task.into(), asks: false }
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
#[derive(Debug)]
pub struct Write {
    pub agent: Text,
    /// The head that the writer saw.
    pub seen: Head,
    pub change: Change,
}

#[derive(Debug)]
pub enum Change {
    /// Adds blocks to the log, creating the agent if need be. `version` is the provisional position
    /// of a version among them, which only commits on top of the one that the writer saw. Neither
    /// it nor evidence commits if anything was removed meanwhile, since each can repeat an episode.
    Append { blocks: Vec<Block>, version: Option<u64> },
    /// Overwrites blocks from which entries were taken out, and drops their tasks' segments. It
    /// only commits if the tasks have had no evidence, and the agent no removal or version, since the writer looked.
    Remove { tasks: Vec<Text>, blocks: Vec<Block> },
    /// Makes these the segments of a series. One with no bytes is kept as it is stored.
    Segments { series: Series, segments: Vec<(SegmentKey, Option<Vec<u8>>)> },
}

/// What became of a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Committed {
    /// It is on disk. Appended entries are this much further on than their provisional positions.
    Shifted(u64),
    /// What it was made from has changed, so nothing was written.
    Stale,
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

/// Any number of processes may use one store at once. What it returns has passed its checksum.
#[async_trait]
pub trait Store: Send + Sync {
    /// How the user knows this memory.
    fn name(&self) -> &str;

    /// The agents, or nothing if the memory does not exist yet.
    async fn agents(&self) -> Result<Option<Vec<Text>>>;

    async fn head(&self, agent: &str) -> Result<Option<Head>>;

    /// Makes the writes durable in one transaction, creating the memory if need be.
    async fn commit(&self, writes: Vec<Write>) -> Result<Vec<Committed>>;

    /// The block that holds a position.
    async fn block(&self, agent: &str, position: u64) -> Result<Option<Block>>;

    /// The first blocks, to about `entries` entries, that may add to a series in `after + 1..=through`.
    async fn blocks(
        &self,
        agent: &str,
        series: &Series,
        after: u64,
        through: u64,
        entries: u64,
    ) -> Result<Vec<Block>>;

    /// Where each block starts that may hold theories or versions, after a position.
    async fn versions(&self, agent: &str, after: u64) -> Result<Vec<u64>>;

    async fn segments(&self, agent: &str, series: &Series) -> Result<Vec<SegmentKey>>;

    /// A segment's bytes, unless it is gone or damaged. The log can make it again.
    async fn segment(
        &self,
        agent: &str,
        series: &Series,
        key: SegmentKey,
    ) -> Result<Option<Vec<u8>>>;
}
