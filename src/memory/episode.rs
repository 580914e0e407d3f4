//! What the log holds.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::lesson::Lesson;
use super::{Basis, Outcome, Series};
use crate::term::{Term, Text, exact};
use crate::theory::{ClauseId, Footing, Version};

/// Names an episode, as in `e41-7k2m9x`: its position in the log, and a tag.
///
/// The tag is drawn at random for each commit. So an id means nothing to another agent, and is not
/// given out again when a restored backup grows past the same position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct EpisodeId(pub(crate) u64);

const DIGITS: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";

impl EpisodeId {
    pub(crate) const TAG_BITS: u32 = 30;

    pub(crate) fn new(position: u64, tag: u32) -> EpisodeId {
        EpisodeId(position << Self::TAG_BITS | u64::from(tag))
    }

    /// The episode's place in its agent's log.
    pub fn position(self) -> u64 {
        self.0 >> Self::TAG_BITS
    }

    pub(crate) fn moved(self, position: impl FnOnce(u64) -> u64) -> EpisodeId {
        EpisodeId::new(position(self.position()), self.tag())
    }

    /// The id of an ask's subtask, by its place in the record.
    pub(crate) fn part(self, index: usize) -> EpisodeId {
        let tag = (u64::from(self.tag()) + index as u64 + 1) % (1 << Self::TAG_BITS);
        EpisodeId::new(self.position(), tag as u32)
    }

    /// The place that this id would have among the subtasks of `whole`.
    pub(crate) fn place_in(self, whole: EpisodeId) -> Option<usize> {
        let index = self.tag().wrapping_sub(whole.tag()) % (1 << Self::TAG_BITS);
        (index as usize).checked_sub(1).filter(|_| self.position() == whole.position())
    }

    pub(crate) fn tag(self) -> u32 {
        (self.0 % (1 << Self::TAG_BITS)) as u32
    }
}

impl fmt::Display for EpisodeId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let tag = [25, 20, 15, 10, 5, 0].map(|shift| DIGITS[(self.0 >> shift) as usize % 32]);
        write!(f, "e{}-{}", self.position(), str::from_utf8(&tag).map_err(|_| fmt::Error)?)
    }
}

/// Text that is not an [`EpisodeId`].
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0:?} is not an episode's id, which looks like e41-7k2m9x")]
pub struct BadEpisodeId(String);

impl FromStr for EpisodeId {
    type Err = BadEpisodeId;

    fn from_str(text: &str) -> Result<EpisodeId, BadEpisodeId> {
        let read = || {
            let (position, tag) =
                text.strip_prefix('e')?.split_once('-').filter(|(_, tag)| tag.len() == 6)?;
            let tag = tag.bytes().try_fold(0, |tag, byte| {
                Some(tag * 32 + DIGITS.iter().position(|digit| *digit == byte)? as u32)
            })?;
            Some(EpisodeId::new(
                position.parse().ok().filter(|position| position >> (64 - Self::TAG_BITS) == 0)?,
                tag,
            ))
        };
        read().ok_or_else(|| BadEpisodeId(text.into()))
    }
}

impl<'de> Deserialize<'de> for EpisodeId {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<EpisodeId, D::Error> {
        Text::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

impl Serialize for EpisodeId {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&compact_str::format_compact!("{self}"))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    Theory(StoredTheory),
    Version(Version),
    Episode(Episode),
    /// The right answer to an earlier episode, which replaces anything heard about it before.
    /// It repeats the problem, so that evidence can be read without the asks around it.
    Feedback {
        task: Text,
        episode: EpisodeId,
        problem: Term,
        answer: Term,
        /// The episode's [`Trial`](super::Trial), given this answer.
        trial: Term,
        by: Witness,
    },
    Lesson(Box<Lesson>),
    /// What is left of an entry that was forgotten: the series that it belonged to. With none, it
    /// marks the moment of an erasure.
    Erased(Vec<Series>),
    /// What retention has left of so many entries in a row: the series that they belonged to. It
    /// takes all their positions, and has a block to itself.
    Expired(u64, Vec<Series>),
    /// An episode was taken out of the review queue with no answer.
    Dismissed(EpisodeId),
}

/// Whose word a piece of feedback is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Witness {
    Person,
    /// A person who checked the episode whatever its answer, so it may measure an error rate.
    Auditor,
    /// The tool that its task trusts.
    Teacher,
}

impl Entry {
    /// How many positions it takes.
    pub fn span(&self) -> u64 {
        if let Entry::Expired(count, _) = self { *count } else { 1 }
    }

    /// The task that this entry makes a precedent of.
    pub fn evidence(&self) -> Option<&Text> {
        match self {
            Entry::Episode(Episode { task, truth: Some(_), .. }) | Entry::Feedback { task, .. } => {
                Some(task)
            }
            _ => None,
        }
    }

    /// The name under which the log links it to the like entries before it, if it does.
    pub fn chain(&self) -> Option<Cow<'_, Text>> {
        match self {
            Entry::Lesson(lesson) => Some(Cow::Owned(lesson.aim.chain(&lesson.task))),
            _ => self.evidence().map(Cow::Borrowed),
        }
    }

    /// The series that it adds to. One may be given more than once.
    pub fn series(&self) -> Vec<Series> {
        match self {
            Entry::Episode(episode) => {
                let parts = episode.subtasks().iter().map(|part| (&part.task, true));
                let all = parts.chain([(&episode.task, episode.truth.is_none())]);
                all.map(|(task, asks)| Series { task: task.clone(), asks }).collect()
            }
            Entry::Feedback { task, .. } => vec![Series::precedents(task)],
            _ => Vec::new(),
        }
    }

    /// The series that have lost something, if this entry is marred or is to go.
    pub fn losses(&self) -> Vec<Series> {
        match self {
            Entry::Erased(series) | Entry::Expired(_, series) => series.clone(),
            _ => self.series(),
        }
    }

    /// Whether anything in it has been erased.
    pub fn is_marred(&self) -> bool {
        match self {
            Entry::Erased(_) | Entry::Expired(..) => true,
            Entry::Theory(theory) => theory.erased,
            Entry::Episode(episode) => episode.asked.as_ref().is_some_and(Asked::is_marred),
            Entry::Version(_) | Entry::Feedback { .. } | Entry::Lesson(_) | Entry::Dismissed(_) => {
                false
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct StoredTheory {
    pub file: Text,
    pub source: String,
    pub clauses: Vec<ClauseId>,
    pub model: Option<std::sync::Arc<[u8]>>,
    pub rests_on: Vec<Footing>,
    /// Something has been forgotten from it.
    pub erased: bool,
}

/// A taught case has only a truth, an ask has none, and a row of `run` has both.
#[derive(Clone, Debug, PartialEq)]
pub struct Episode {
    pub task: Text,
    pub problem: Term,
    pub asked: Option<Asked>,
    pub truth: Option<Term>,
}

/// The decisions of one ask. With the snapshot, they are enough to rebuild its proof.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Asked {
    pub snapshot: Snapshot,
    /// The strategy that the caller chose in place of the task's own.
    #[serde(default, with = "exact::optional", skip_serializing_if = "Option::is_none")]
    pub strategy: Option<Term>,
    /// The same for an error rate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_error: Option<f64>,
    /// How its run had gone so far. Every so many rows keep this, so that replay can start there.
    #[serde(default, with = "exact::optional", skip_serializing_if = "Option::is_none")]
    pub course: Option<Term>,
    pub outcome: Outcome,
    /// What it and its strategies called, in the order that they finished.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub subtasks: Vec<Subtask>,
}

/// What a solve could see.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Snapshot {
    /// The position of the theory version.
    pub version: u64,
    /// The log up to here.
    pub position: u64,
    /// And this many entries just before the episode, from its own batch.
    pub own: u64,
}

impl Snapshot {
    /// The last position that an episode with this snapshot could see. A row of a run, or one whose
    /// methods were chosen by experience, could see the rows before it.
    pub fn reach(&self, episode: EpisodeId) -> u64 {
        if self.own > 0 { episode.position() - 1 } else { self.position }
    }
}

/// A declared task, a metatask, a tool or a method in Rust that an ask called. It is an episode of its own
/// task, whose id is a [part](EpisodeId::part) of the ask's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Subtask {
    pub task: Text,
    #[serde(with = "exact")]
    pub problem: Term,
    pub outcome: Outcome,
    /// Only methods that then failed called it.
    pub abandoned: bool,
}

impl Asked {
    /// Those of its subtasks, and then its own.
    pub fn outcomes(&self) -> impl Iterator<Item = &Outcome> {
        self.subtasks.iter().map(|subtask| &subtask.outcome).chain([&self.outcome])
    }

    pub fn is_marred(&self) -> bool {
        self.outcomes().any(|outcome| outcome.basis == Basis::Erased)
    }
}

impl Episode {
    /// Each task that was solved in it, with its id, problem and outcome: the subtasks, and then its own.
    pub fn solved(
        &self,
        id: EpisodeId,
    ) -> impl Iterator<Item = (EpisodeId, &Text, &Term, &Outcome)> {
        let parts = self.subtasks().iter().enumerate();
        let own = self.asked.as_ref().map(|asked| (id, &self.task, &self.problem, &asked.outcome));
        parts
            .map(move |(index, part)| (id.part(index), &part.task, &part.problem, &part.outcome))
            .chain(own)
    }

    pub fn subtasks(&self) -> &[Subtask] {
        self.asked.as_ref().map_or(&[], |asked| &asked.subtasks)
    }
}
