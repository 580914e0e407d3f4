//! A runtime for agents that answer, remember, explain and improve with experience.
//!
//! An [`Agent`] tries the rules that it was given. Where they run out, it reasons from precedents.
//! Every answer is on disk before it is returned, can be explained, and can be corrected.
//!
//! ```
//! use massive_memory::Problems;
//! use serde_json::json;
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("mma.db");
//! let agent = massive_memory::open(path).await?;
//! let cases = Problems::new([
//!     json!({"channel": "card", "amount": 40, "queue": "billing"}),
//!     json!({"channel": "login", "queue": "accounts"}),
//! ])?;
//! agent.teach("queue", cases, "queue").await?;
//!
//! let problem = json!({"channel": "card", "amount": 55});
//! let reply = agent.ask("queue", &problem).await?;
//! assert_eq!(reply.answer, Some("billing".into()));
//! println!("{}", agent.why(reply.episode).await?);
//!
//! agent.feedback(reply.episode, "fraud").await?;
//! assert_eq!(agent.ask("queue", &problem).await?.answer, Some("fraud".into()));
//! # Ok(())
//! # }
//! ```
//!
//! The API is asynchronous, and needs a tokio runtime with its timer. It emits `tracing` spans
//! named `task`, `impasse` and `commit`.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

// Each module imports only from those above it.
pub mod picture;

mod term;

mod theory;

mod solve;

mod memory;

mod recall;

mod plan;

mod learn;

mod reflect;

mod agent;

mod embed;
pub mod input;

pub use agent::*;
pub use async_trait::async_trait;
pub use embed::DEFAULT_EMBEDDER;
pub use learn::Fit;
pub use memory::{BadEpisodeId, Damage, EpisodeId, Existing, ImpasseKind, StoreError, lesson};
pub use recall::{Distance, Kind, Neighbour};
pub use reflect::{Failure, Primitive};
pub use solve::{Fault, SolveError};
pub use term::{Compound, MAX_NESTING, Record, Term, Text};
pub use theory::{Clause, ClauseId, Place, Predicate, SyntaxError, Theory};
pub use tokio_util::sync::CancellationToken;
