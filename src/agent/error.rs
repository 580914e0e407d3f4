//! What can go wrong in a call to an agent.

use crate::memory::{EpisodeId, StoreError};
use crate::solve::SolveError;
use crate::theory::SyntaxError;

/// The result of a call to an agent.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call failed. Having no answer is not a failure.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There is no memory at this path.
    #[error("there is no memory at {0}; `teach`, `load`, `run` or `plan` creates one")]
    NoMemory(String),
    /// There is no agent, task, theory or field of this name.
    #[error("there is no {what} named `{name}`{hint}")]
    Unknown {
        /// What kind of thing was looked for.
        what: &'static str,
        /// The name.
        name: String,
        /// The nearest name or the known ones, as the end of a sentence.
        hint: String,
    },
    /// This agent has no such episode, or no longer.
    #[error("this agent has no episode {0}, or no longer")]
    NoEpisode(EpisodeId),
    /// A file, a problem or an answer cannot be used. The message names the place.
    #[error("{0}")]
    Input(String),
    /// A theory or a goal cannot be read.
    #[error(transparent)]
    Syntax(#[from] SyntaxError),
    /// A theory cannot be compiled, or a solve could not go on.
    #[error("{error}{}", problem.as_ref().map(|place| format!("\n  while solving {place}")).unwrap_or_default())]
    Solve {
        /// What happened, and in which clause.
        error: SolveError,
        /// Where the problem is, if it is one of several.
        problem: Option<String>,
    },
    /// The agent has as many calls as its memory's [capacity](crate::Capacity) allows. Nothing was done.
    #[error(
        "the agent `{agent}` has {calls} calls at work or waiting, which is its limit; try again later"
    )]
    Busy {
        /// Its name.
        agent: String,
        /// How many.
        calls: usize,
    },
    /// The agent's log is as large as its [limit](crate::Limits::storage).
    #[error("the agent `{agent}` has reached its limit of {} of storage; make room with `mma expire`, or raise --max-storage", bytesize::ByteSize(*limit))]
    Full {
        /// Its name.
        agent: String,
        /// The limit, in bytes.
        limit: u64,
    },
    /// The memory has been [closed](crate::Memory::close).
    #[error("the memory is closing, and takes no more work")]
    Closed,
    /// Problems that are recorded piece by piece were stopped after the first few.
    #[error("{cause}\n  only the first {} had been answered and recorded by then", counted(answers.len(), "problem"))]
    Unfinished {
        /// The answers to those, which are on disk.
        answers: Vec<crate::Answer>,
        /// What stopped the rest.
        cause: Box<Error>,
    },
    /// The memory cannot be read or written.
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl From<SolveError> for Error {
    fn from(error: SolveError) -> Error {
        Error::Solve { error, problem: None }
    }
}

impl Error {
    /// Suggests the nearest of the known names, or else lists them.
    pub(super) fn unknown<'a>(
        what: &'static str,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Error {
        let known: std::collections::BTreeSet<&str> = known.into_iter().collect();
        let mut hint = crate::theory::suggest(name, known.iter().copied());
        if hint.is_empty() && !known.is_empty() {
            hint = format!(
                "; there {} {}",
                if known.len() == 1 { "is only" } else { "are" },
                listed(known, 20)
            );
        }
        Error::Unknown { what, name: name.into(), hint }
    }
}

/// The first `most` names, between commas.
pub fn listed<T: AsRef<str>>(names: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut names = names.into_iter();
    let shown: Vec<String> =
        names.by_ref().take(most).map(|name| format!("`{}`", name.as_ref())).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
