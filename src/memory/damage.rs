//! How damage to a memory is named.

use std::fmt;

use serde::Serialize;

use super::StoreError;
use crate::term::Text;

/// Something in a memory that is not as it was written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Damage {
    /// The agent that it is in, where that is known.
    pub agent: Option<Text>,
    /// The first and last positions of that agent's log that it may touch.
    pub positions: Option<[u64; 2]>,
    /// What is wrong.
    pub what: String,
    /// Whether it is known to touch only what the log can make again.
    pub derived: bool,
}

impl Damage {
    pub(crate) fn new(what: impl ToString) -> Damage {
        Damage { agent: None, positions: None, what: what.to_string(), derived: false }
    }

    pub(crate) fn of(agent: &str, what: impl ToString) -> Damage {
        Damage { agent: Some(agent.into()), ..Damage::new(what) }
    }

    pub(crate) fn at(self, first: u64, last: u64) -> Damage {
        Damage { positions: Some([first, last]), ..self }
    }

    pub(crate) fn derived(self) -> Damage {
        Damage { derived: true, ..self }
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (&self.agent, self.positions) {
            (Some(agent), Some([first, last])) if first == last => {
                write!(f, "agent `{agent}`, position {first}: ")
            }
            (Some(agent), Some([first, last])) => {
                write!(f, "agent `{agent}`, positions {first} to {last}: ")
            }
            (Some(agent), None) => write!(f, "agent `{agent}`: "),
            (None, _) => Ok(()),
        }?;
        f.write_str(&self.what)
    }
}

impl From<Damage> for StoreError {
    fn from(damage: Damage) -> StoreError {
        StoreError::Damaged(damage.to_string())
    }
}
