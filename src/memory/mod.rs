//! The log: each agent's episodes, feedback and theory versions, in order, and where they are kept.
//!
//! Entries have positions from 1, which the store gives out inside the write transaction. Runs of
//! entries are encoded together as checksummed [`Block`]s, so a commit of many costs few rows.
//! Nothing here knows about similarity or learning.

mod batch;
pub(crate) mod codec;
mod episode;
mod sqlite;
mod store;

pub(crate) use batch::{Batch, Block};
pub(crate) use episode::{
    Asked, Basis, Cited, Entry, Episode, Outcome, Resolution, Snapshot, StoredTheory, Subtask,
};
pub use episode::{BadEpisodeId, EpisodeId};
pub(crate) use sqlite::Sqlite;
pub use store::StoreError;
pub(crate) use store::{Change, Committed, Head, SegmentKey, Store, Write};
