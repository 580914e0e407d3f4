//! The agents of a memory: listing them, and forking one.

use serde::Serialize;

use super::moment::timestamp;
use super::{Agent, Error, Memory, Result, VersionId};
use crate::memory::{Change, Listed};
use crate::term::Text;

/// One agent of a memory.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ListedAgent {
    /// Its name.
    pub agent: Text,
    /// The length of its log: episodes, feedback, theories and versions.
    pub entries: u64,
    /// Its version in force.
    pub version: VersionId,
    /// When its log was last added to.
    pub time: String,
    /// The agent that it was forked from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fork_of: Option<Text>,
}

impl Memory {
    /// Its agents, by name.
    ///
    /// # Errors
    /// The memory does not exist, or cannot be read.
    pub async fn agents(&self) -> Result<Vec<ListedAgent>> {
        let mut agents = Vec::new();
        for Listed { name, head, fork_of } in self.listed().await? {
            // It may have been deleted since it was listed.
            let Some(last) = self.store.block(&name, head.position).await? else { continue };
            agents.push(ListedAgent {
                agent: name,
                entries: head.position,
                version: VersionId(head.version),
                time: timestamp(last.commit()?.1),
                fork_of: fork_of.map(|(source, _)| source),
            });
        }
        Ok(agents)
    }

    pub(super) async fn listed(&self) -> Result<Vec<Listed>> {
        self.store.agents().await?.ok_or_else(|| Error::NoMemory(self.store.name().into()))
    }
}

impl Agent {
    /// The memory that it is in.
    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    /// Another agent of the same memory, with this handle's limits, choices and code in Rust.
    #[must_use]
    pub fn sibling(&self, name: &str) -> Agent {
        Agent { name: name.into(), quota: super::Quota::of(&self.memory, name), ..self.clone() }
    }

    /// Every agent of its memory, as a [sibling](Agent::sibling).
    pub(super) async fn everyone(&self) -> Result<Vec<Agent>> {
        Ok(self.memory.listed().await?.iter().map(|listed| self.sibling(&listed.name)).collect())
    }

    /// An error of one of several agents, which says whose it is.
    pub(super) fn own(&self, error: Error) -> Error {
        match error {
            Error::Store(_) => error,
            _ => Error::Input(format!("agent `{}`: {error}", self.name)),
        }
    }

    /// Makes a new agent with a copy of this one's whole history. From then on the two are apart,
    /// except that forgetting an episode of this one erases its copy too.
    ///
    /// # Errors
    /// This agent does not exist, or the other does.
    pub async fn fork(&self, name: &str) -> Result<Agent> {
        let fork = self.sibling(name);
        loop {
            self.head().await?;
            let seen = self.memory.store.head(name).await?.unwrap_or_default();
            if seen.position > 0 {
                return Err(fork.taken());
            }
            if fork.write(seen, Change::Fork(self.name.clone())).await?.is_some() {
                return Ok(fork);
            }
        }
    }
}
