//! The log: each agent's episodes, feedback, lessons and theory versions, in order, and where they are kept.
//!
//! Entries have positions from 1, which the store gives out inside the write transaction. Runs of
//! entries are encoded together as checksummed [`Block`]s, so a commit of many costs few rows.
//! Nothing here knows about similarity or learning.

mod batch;
pub(crate) mod codec;
mod damage;
mod episode;
pub mod lesson;
pub(crate) mod lines;
mod outcome;
mod sqlite;
mod store;
mod terms;
mod trial;

pub(crate) use batch::{Batch, Block};
pub use damage::Damage;
pub(crate) use episode::{Asked, Entry, Episode, Snapshot, StoredTheory, Subtask, Witness};
pub use episode::{BadEpisodeId, EpisodeId};
pub use outcome::ImpasseKind;
pub(crate) use outcome::{Basis, Bill, Cited, Move, Outcome, Resolution, TrackRecord};
pub(crate) use sqlite::Sqlite;
pub(crate) use store::{
    Change, Checked, Committed, Expiry, Head, Later, Listed, Part, SegmentKey, Series, Store,
    Usage, Write,
};
pub use store::{Existing, StoreError};
pub(crate) use terms::Terms;
pub(crate) use trial::{OWN_METHOD, Trial, VERDICTS};
