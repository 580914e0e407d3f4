//! What each version has on its shelves, read without compiling anything.

use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexMap;

use crate::agent::log::Log;
use crate::agent::{Agent, Result};
use crate::memory::{Entry, StoreError, StoredTheory};
use crate::term::Text;
use crate::theory::{ClauseId, Footing, Theory, Version};

/// A stored theory, less its text and its model.
pub struct Shelved {
    pub position: u64,
    pub name: Text,
    pub clauses: Vec<ClauseId>,
    pub rests_on: Vec<Footing>,
    pub has_model: bool,
    pub erased: bool,
}

/// Each theory that two versions do not share, by name, as each has it.
pub type Changes = IndexMap<Text, [Option<Arc<Shelved>>; 2]>;

pub struct Shelves {
    log: Log,
    read: HashMap<u64, Arc<Shelved>>,
}

impl Shelves {
    pub fn new(agent: &Agent) -> Shelves {
        Shelves { log: agent.log(), read: HashMap::default() }
    }

    pub async fn stored(&self, position: u64) -> Result<StoredTheory> {
        match self.log.entry(position).await? {
            Some((_, Entry::Theory(theory), _)) => Ok(theory),
            _ => {
                Err(StoreError::Damaged(format!("the theory at position {position} is missing"))
                    .into())
            }
        }
    }

    pub async fn at(&mut self, position: u64) -> Result<Arc<Shelved>> {
        if let Some(known) = self.read.get(&position) {
            return Ok(known.clone());
        }
        let StoredTheory { file, clauses, model, rests_on, erased, .. } =
            self.stored(position).await?;
        let (name, has_model) = (Theory::name_of(&file).into(), model.is_some());
        let shelved = Shelved { position, name, clauses, rests_on, has_model, erased };
        Ok(self.read.entry(position).or_insert(shelved.into()).clone())
    }

    /// The shipped strategies count where both have some, so that an upgrade shows.
    pub async fn changes(&mut self, old: &Version, new: &Version) -> Result<Changes> {
        let has_shipped = !old.strategies.is_empty() && !new.strategies.is_empty();
        let shelves = [old, new].map(|version| {
            let shipped = version.strategies.iter().filter(|_| has_shipped);
            version.theories.iter().chain(shipped).copied().collect::<Vec<u64>>()
        });
        let mut changes = Changes::new();
        for side in [1, 0] {
            for position in shelves[side].iter().filter(|own| !shelves[1 - side].contains(own)) {
                let shelved = self.at(*position).await?;
                let name = shelved.name.clone();
                changes.entry(name).or_default()[side] = Some(shelved);
            }
        }
        Ok(changes)
    }

    /// The names of the theories that it has read.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.read.values().map(|shelved| shelved.name.as_str())
    }
}
