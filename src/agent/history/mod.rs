//! Versions: what changed each theory and why, how two differ, and taking a change back.

mod diff;
mod retract;
mod revert;
mod shelves;

use serde::Serialize;

use super::moment::timestamp;
use super::past::Past;
use super::{Agent, Error, Result, VersionId};
use crate::memory::{EpisodeId, Series};
use crate::recall::Schema;
use crate::term::Text;
use crate::theory::{Footing, Version};
pub use diff::{Diff, Patch};
pub use retract::{Retracted, Retraction};
pub use revert::{Revert, Reverted};
use shelves::{Shelved, Shelves};

/// One version, and how it differs from the one that it was made from.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Revised {
    /// The version.
    pub version: VersionId,
    /// When it was made.
    pub time: String,
    /// What made it, in words.
    pub reason: String,
    /// The file whose cases came with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<Text>,
    /// Whether cases came with it that have since been retracted.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub retracted: bool,
    /// The theories that it changed.
    pub theories: Vec<RevisedTheory>,
}

/// What a version did to one theory.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RevisedTheory {
    /// Its name.
    pub name: Text,
    /// How many clauses it had before, if it was in force.
    pub before: Option<usize>,
    /// How many it has after, if it is.
    pub after: Option<usize>,
    /// How many clauses the two have in common.
    pub kept: usize,
    /// Whether it has a fitted model.
    pub model: bool,
    /// Whether something has since been forgotten from it.
    pub erased: bool,
    /// The episodes that it was learned from. A written theory has none.
    pub rests_on: Vec<Support>,
}

/// The episodes of one task that a theory was learned from: all that counted at the time.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Support {
    /// The task.
    pub task: Text,
    /// They are those that were only asked, as against the precedents.
    pub asks: bool,
    /// How many.
    pub count: u64,
    /// Their ids, oldest first. Only [`Agent::revised`] lists them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub episodes: Vec<EpisodeId>,
    #[serde(skip)]
    through: u64,
}

impl Agent {
    /// The latest `most` versions, newest first. With a theory's name, they are those that changed it.
    ///
    /// # Errors
    /// There is no such agent, or it never had such a theory.
    pub async fn history(&self, theory: Option<&str>, most: usize) -> Result<Vec<Revised>> {
        let (head, mut shelves) = (self.head().await?, Shelves::new(self));
        let (mut next, mut found) = (self.version(VersionId(head.version)).await?, Vec::new());
        let (today, mut position) = (next.0.clone(), head.version);
        while position > 0 && found.len() < most {
            let (version, time) = std::mem::take(&mut next);
            let parent = self.version_unless_expired(version.parent).await?;
            let is_oldest_left = parent.is_none();
            let before = parent.as_ref().map_or(0, |_| version.parent);
            next = parent.unwrap_or_default();
            let mut revised = shelves.describe(position, (&version, time), &next.0, &today).await?;
            // What it changed is not known, so it only stands for a theory that it has.
            revised
                .theories
                .retain(|own| theory.map_or(!is_oldest_left, |name| own.is_named(name)));
            found.extend((theory.is_none() || !revised.theories.is_empty()).then_some(revised));
            position = before;
        }
        match theory.filter(|_| found.is_empty() && most > 0) {
            Some(name) => Err(Error::unknown("theory", name, shelves.names())),
            None => Ok(found),
        }
    }

    /// One version, with the id of every episode that its new theories rest on.
    ///
    /// # Errors
    /// There is no such version.
    pub async fn revised(&self, id: VersionId) -> Result<Revised> {
        let (version, time) = self.version(id).await?;
        let (parent, _) = self.version_unless_expired(version.parent).await?.unwrap_or_default();
        let (today, _) = self.version(VersionId(self.head().await?.version)).await?;
        let mut revised =
            Shelves::new(self).describe(id.0, (&version, time), &parent, &today).await?;
        let past = Past::new(self.log());
        for support in revised.theories.iter_mut().flat_map(|theory| &mut theory.rests_on) {
            let series = Series { task: support.task.clone(), asks: support.asks };
            let index =
                past.index(&series, schema(&version, &series.task).into(), support.through).await?;
            support.episodes = index.spots().into_iter().map(|spot| index.episode(spot)).collect();
            support.episodes.sort_unstable();
        }
        Ok(revised)
    }

    /// A version that another names, which retention may have dropped.
    async fn version_unless_expired(&self, position: u64) -> Result<Option<(Version, i64)>> {
        match self.version_or_none(position).await {
            Err(Error::Unknown { .. }) => Ok(None),
            found => found.map(Some),
        }
    }

    /// Before the first version there is an empty one, at position 0.
    async fn version_or_none(&self, position: u64) -> Result<(Version, i64)> {
        if position == 0 { Ok(Default::default()) } else { self.version(VersionId(position)).await }
    }
}

impl Shelves {
    async fn describe(
        &mut self,
        position: u64,
        (version, time): (&Version, i64),
        parent: &Version,
        today: &Version,
    ) -> Result<Revised> {
        let changes = self.changes(parent, version).await?;
        let is_retracted = |task: &Text| schema(today, task).is_retracted(position);
        Ok(Revised {
            version: VersionId(position),
            time: timestamp(time),
            reason: version.reason.clone(),
            file: version.cases.clone().filter(|file| !file.is_empty()),
            retracted: version.cases.is_some() && today.schemas.keys().any(is_retracted),
            theories: changes
                .iter()
                .map(|(name, [old, new])| RevisedTheory::of(name, old.as_deref(), new.as_deref()))
                .collect(),
        })
    }
}

impl RevisedTheory {
    fn of(name: &Text, old: Option<&Shelved>, new: Option<&Shelved>) -> RevisedTheory {
        let known: foldhash::HashSet<_> = old.iter().flat_map(|old| &old.clauses).collect();
        let support = |Footing { task, asks, through, count }: Footing| Support {
            task,
            asks,
            count,
            episodes: Vec::new(),
            through,
        };
        RevisedTheory {
            name: name.clone(),
            before: old.map(|old| old.clauses.len()),
            after: new.map(|new| new.clauses.len()),
            kept: new.iter().flat_map(|new| &new.clauses).filter(|id| known.contains(id)).count(),
            model: new.is_some_and(|new| new.has_model),
            erased: new.is_some_and(|new| new.erased),
            rests_on: new.iter().flat_map(|new| new.rests_on.clone()).map(support).collect(),
        }
    }

    fn is_named(&self, name: &str) -> bool {
        name == self.name || name.strip_suffix(".mma") == Some(&self.name)
    }
}

/// How a task reads its fields in a version.
fn schema(version: &Version, task: &str) -> Schema {
    version.schemas.get(task).and_then(Schema::from_term).unwrap_or_default()
}
