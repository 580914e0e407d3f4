//! Agents: the public API, and the actors behind it.
//!
//! | Actor | One for each | Owns |
//! | --- | --- | --- |
//! | [`writer`] | memory | group commit |
//! | [`keeper`] | agent in use | the current snapshot |
//! | [`inference`] method | group of impasses | one run of a strategy |
//! | [`tools`] call | call of a tool | a process or a connection, while it lasts |
//! | step of a [`lesson`] | step of a plan | one action, on a draft |
//!
//! Heavy loops run on the [`compute`] pool, never on the executor.

mod activity;
mod agents;
mod answer;
mod answered;
mod answers;
mod ask;
mod asking;
mod audit;
mod backtest;
mod backup;
mod bench;
mod compute;
mod embed;
mod error;
mod eval;
mod explain;
mod explanation;
mod extensions;
mod feedback;
mod forget;
mod history;
mod indexing;
mod inference;
mod intake;
mod keeper;
mod kept;
mod learn;
mod lesson;
mod life;
mod limits;
mod lint;
mod log;
mod moment;
mod names;
mod past;
mod plan;
mod problems;
mod proof;
#[cfg(any(test, fuzzing))]
pub mod properties;
mod proposals;
mod query;
mod queue;
mod quota;
mod rebuild;
mod replay;
mod retention;
mod run;
mod score;
mod settle;
mod solving;
mod standing;
mod status;
mod strategies;
mod teach;
mod texts;
mod theories;
mod tools;
mod transfer;
mod verify;
mod versions;
mod why;
mod writer;

use std::path::Path;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use agents::ListedAgent;
pub use answer::{Answer, Source};
pub use answered::AnswerColumns;
pub use answers::KnownAnswer;
pub use ask::{Answers, Recall, Recalled};
pub use backtest::Backtest;
pub use backup::Copied;
pub use error::{Error, Result};
pub use eval::{Evaluated, Evaluation, Measured, Split};
pub use explain::{Experiment, Explain, Explained, Hypothesis, Merit};
pub use explanation::{Explanation, FieldMatch, Ground, Opinion, Reason};
pub use extensions::{InferenceMethod, Inferred, Inquiry, Method, Retrieved};
pub use feedback::Feedback;
pub use forget::{Erasure, Forget, Forgotten, Selection};
pub use history::{
    Diff, Patch, Retracted, Retraction, Revert, Reverted, Revised, RevisedTheory, Support,
};
pub use learn::Learned;
pub use lesson::RecordedLesson;
pub use limits::Limits;
pub use moment::{Moment, VersionId};
pub use plan::{Domain, Ending, PlanStep, Planned, Search};
pub use problems::{Column, Problems};
pub use proposals::{Proposal, ProposalId};
pub use query::Solutions;
pub use queue::{Queue, Waiting};
pub use quota::Capacity;
pub use rebuild::Rebuilt;
pub use replay::{
    Blamed, Candidate, Culprit, Difference, Edit, Effect, Effects, Parting, Replay, Replayed, Tally,
};
pub use retention::{Expired, Retention};
pub use run::Lived;
pub use score::Score;
pub use standing::Standing;
pub use status::{Confusion, Period, Share, Status};
pub use strategies::Strategy;
pub use teach::{Created, Taught};
pub use theories::{Loaded, LoadedTheory};
#[cfg(feature = "http")]
pub use tools::{Chat, Endpoint};
pub use tools::{Tool, TryAgain};
pub use transfer::{Export, Imported};
pub use verify::Verified;

use crate::memory::{Sqlite, Store};
use crate::reflect::{Bound, Tracer};
use crate::term::{Term, Text};
use extensions::Extensions;
use keeper::Keepers;
use quota::{Quota, Quotas};
use writer::Writer;

/// The future of a large piece of work. Behind this type its code is compiled once, here, and not again in
/// each crate that awaits it.
type Boxed<'a, T> = std::pin::Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// Opens the agent named `default` in a SQLite file, creating both if need be.
///
/// # Errors
/// The file cannot be written, or is not a memory.
pub async fn open(path: impl AsRef<Path>) -> Result<Agent> {
    Memory::new(path).open("default").await
}

/// One store, which holds any number of agents. Clones share its actors.
///
/// Other processes may use the same file at the same time.
#[derive(Clone)]
pub struct Memory {
    store: Arc<dyn Store>,
    writer: Writer,
    keepers: Arc<Keepers>,
    capacity: Capacity,
    quotas: Arc<Quotas>,
    /// The calls that have been admitted.
    calls: TaskTracker,
}

impl Memory {
    /// A memory in a SQLite file. The file is not touched until it is needed, and is only created
    /// by the first call that adds knowledge.
    ///
    /// # Panics
    /// Outside a tokio runtime.
    pub fn new(path: impl AsRef<Path>) -> Memory {
        let store: Arc<dyn Store> = Arc::new(Sqlite::new(path.as_ref()));
        Memory {
            writer: Writer::spawn(store.clone()),
            store,
            keepers: Arc::default(),
            capacity: Capacity::default(),
            quotas: Arc::default(),
            calls: TaskTracker::new(),
        }
    }

    /// The agent of this name. If there is none, `load`, `teach` and `run` create it, and other calls fail.
    pub fn agent(&self, name: &str) -> Agent {
        Agent {
            memory: self.clone(),
            name: name.into(),
            quota: Quota::of(self, name),
            limits: Limits::default(),
            retention: Retention::default(),
            replies: None,
            strategy: None,
            max_error: None,
            as_of: None,
            past: None,
            tracer: None,
            watcher: None,
            cancellation: None,
            bound: Arc::default(),
            extensions: Arc::default(),
        }
    }

    /// The agent of this name, created if need be.
    ///
    /// # Errors
    /// The file cannot be written, or is not a memory.
    pub async fn open(&self, name: &str) -> Result<Agent> {
        let agent = self.agent(name);
        if self.store.head(name).await?.is_none_or(|head| head.position == 0) {
            agent.load([]).await?;
        }
        Ok(agent)
    }
}

/// How far a long call has come.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// What is being done, such as `answering`.
    pub stage: &'static str,
    /// Rows done in this stage.
    pub done: usize,
    /// Rows in all, or 0 where they are not counted.
    pub total: usize,
}

/// A named owner of theories and episodes. It is a cheap handle: clone it to use it from many tasks.
///
/// Each call sees everything that was acknowledged before it, by any process. A call that fails
/// leaves the memory as it was, but for the record of a lesson that failed, and for [`Error::Unfinished`].
#[derive(Clone)]
pub struct Agent {
    memory: Memory,
    name: Text,
    quota: Arc<Quota>,
    limits: Limits,
    retention: Retention,
    /// Its solves only call tools if it has these.
    replies: Option<Arc<tools::Replies>>,
    strategy: Option<Term>,
    max_error: Option<f64>,
    as_of: Option<Moment>,
    /// Where its solves get the episodes that they come to need, if not from the keeper.
    past: Option<Arc<past::Past>>,
    tracer: Option<Tracer>,
    cancellation: Option<CancellationToken>,
    /// What has been added in Rust: as the task loop knows it, and what actors run.
    bound: Arc<Bound>,
    extensions: Arc<Extensions>,
    watcher: Option<Arc<dyn Fn(Progress) + Send + Sync>>,
}

impl Agent {
    /// The agent's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The same agent under other limits.
    #[must_use]
    pub fn with_limits(self, limits: Limits) -> Agent {
        Agent { limits: limits.capped(), ..self }
    }

    /// The same agent, telling `watcher` how far long calls have come.
    #[must_use]
    pub fn with_progress(self, watcher: impl Fn(Progress) + Send + Sync + 'static) -> Agent {
        Agent { watcher: Some(Arc::new(watcher)), ..self }
    }

    /// The same agent, whose inference methods and tools stop once `token` is cancelled. Each is then a recorded
    /// failure, and the call goes on without it. To end a whole call, drop its future.
    #[must_use]
    pub fn with_cancellation(self, token: CancellationToken) -> Agent {
        Agent { cancellation: Some(token), ..self }
    }

    fn report(&self, stage: &'static str, done: usize, total: usize) {
        self.watcher.iter().for_each(|watcher| watcher(Progress { stage, done, total }));
    }
}

impl std::fmt::Debug for Agent {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Agent")
            .field("memory", &self.memory.store.name())
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}
