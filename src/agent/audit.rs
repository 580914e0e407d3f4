//! Checks that a log makes sense: each entry by itself, and what it says about earlier ones.

use super::versions::restored;
use crate::learn::Model;
use crate::memory::{Entry, Episode, EpisodeId, StoredTheory};
use crate::recall::Schema;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Sort {
    Theory,
    Version,
    /// With its tag, and how many subtasks it has.
    Episode(u32, u32),
    Other,
    /// It is damaged or has expired, which is no fault of those that need it.
    Unknown,
}

enum Need {
    Theory(u64),
    Version(u64),
    Episode(EpisodeId),
}

/// An entry that is sound by itself, and the earlier ones that it needs.
pub struct Examined {
    position: u64,
    /// How many positions it takes.
    span: u64,
    sort: Sort,
    needs: Vec<Need>,
}

/// The work that threads can share. It says what is wrong with an entry, if anything is.
pub fn examine(id: EpisodeId, entry: &Entry) -> Result<Examined, String> {
    let position = id.position();
    let (sort, needs) = match entry {
        Entry::Theory(theory) => {
            examine_theory(theory, position).map(|()| (Sort::Theory, Vec::new()))?
        }
        Entry::Version(version) => {
            if version.last_clause > u32::MAX / 2 {
                return Err("it leaves no ids for further clauses".into());
            }
            if let Some((task, _)) =
                version.schemas.iter().find(|(_, schema)| Schema::from_term(schema).is_none())
            {
                return Err(format!("the kinds of task `{task}` cannot be read"));
            }
            let theories =
                version.theories.iter().chain(&version.strategies).copied().map(Need::Theory);
            let parent = (version.parent > 0).then_some(Need::Version(version.parent));
            (Sort::Version, theories.chain(parent).collect())
        }
        Entry::Episode(episode) => {
            examine_episode(episode, position)?;
            let version = episode.asked.iter().map(|asked| Need::Version(asked.snapshot.version));
            (Sort::Episode(id.tag(), episode.subtasks().len() as u32), version.collect())
        }
        Entry::Feedback { answer, .. } if answer.is_null() || !answer.is_storable() => {
            return Err("its truth is no answer".into());
        }
        Entry::Feedback { episode, .. } => (Sort::Other, vec![Need::Episode(*episode)]),
        Entry::Lesson(lesson) if !lesson.is_sound() => {
            return Err("its plan has a step out of order".into());
        }
        Entry::Expired(count, _)
            if *count == 0 || position.saturating_add(*count) >> (64 - EpisodeId::TAG_BITS) > 0 =>
        {
            return Err("it stands for no entry, or for more than a log can have".into());
        }
        Entry::Expired(..) => (Sort::Unknown, Vec::new()),
        Entry::Lesson(_) | Entry::Erased(_) | Entry::Dismissed(_) => (Sort::Other, Vec::new()),
    };
    Ok(Examined { position, span: entry.span(), sort, needs })
}

fn examine_theory(stored: &StoredTheory, position: u64) -> Result<(), String> {
    let theory = restored(stored.clone()).map_err(|error| error.to_string())?;
    let (clauses, ids) = (theory.clauses().len(), stored.clauses.len());
    Err(match &stored.model {
        _ if clauses != ids => {
            format!("{} has {clauses} clauses, but {ids} ids for them", stored.file)
        }
        Some(bytes) if Model::load(bytes).is_none() => {
            format!("the model of {} cannot be read", stored.file)
        }
        _ if stored.rests_on.iter().any(|footing| footing.through >= position) => {
            format!("{} rests on episodes that come after it", stored.file)
        }
        _ => return Ok(()),
    })
}

fn examine_episode(episode: &Episode, position: u64) -> Result<(), &'static str> {
    Err(match (&episode.asked, &episode.truth) {
        _ if episode.problem.as_record().is_none() || !episode.problem.is_storable() => {
            "its problem is not an object"
        }
        (None, None) => "it was neither taught nor asked",
        (_, Some(truth)) if truth.is_null() || !truth.is_storable() => "its truth is no answer",
        (Some(asked), _)
            if asked.snapshot.position >= position || asked.snapshot.own >= position =>
        {
            "its snapshot comes after it"
        }
        (Some(asked), _) if asked.max_error.is_some_and(|rate| !(rate > 0.0 && rate < 1.0)) => {
            "its error rate is not between 0 and 1"
        }
        _ => return Ok(()),
    })
}

/// The last position of each entry so far, and its sort.
#[derive(Default)]
pub struct Audit(Vec<(u64, Sort)>);

impl Audit {
    /// The position of the last entry that it has admitted.
    pub fn position(&self) -> u64 {
        self.0.last().map_or(0, |(last, _)| *last)
    }

    fn at(&self, position: u64) -> Option<Sort> {
        let (_, sort) = self.0.get(self.0.partition_point(|(last, _)| *last < position))?;
        (position > 0).then_some(*sort)
    }

    /// Passes over entries that are damaged, up to a position.
    pub fn skip(&mut self, through: u64) {
        self.0.extend((through > self.position()).then_some((through, Sort::Unknown)));
    }

    fn is(&self, position: u64, sort: Sort) -> bool {
        self.at(position).is_some_and(|found| found == sort || found == Sort::Unknown)
    }

    /// Takes the next entry, unless it is out of place or needs something that is not there.
    pub fn admit(
        &mut self,
        Examined { position, span, sort, needs }: Examined,
    ) -> Result<(), String> {
        if position != self.position() + 1 {
            return Err(format!(
                "it is at position {position}, but {} comes next",
                self.position() + 1
            ));
        }
        let unmet = needs.into_iter().find_map(|need| match need {
            Need::Theory(at) => {
                (!self.is(at, Sort::Theory)).then(|| format!("a theory at position {at}"))
            }
            Need::Version(at) => {
                (!self.is(at, Sort::Version)).then(|| format!("a version at position {at}"))
            }
            Need::Episode(id) => (!self.has(id)).then(|| format!("the episode {id}")),
        });
        self.0.push((position + span - 1, sort));
        unmet.map_or(Ok(()), |what| Err(format!("it needs {what}, which is not before it")))
    }

    fn has(&self, id: EpisodeId) -> bool {
        let Some(Sort::Episode(tag, subtasks)) = self.at(id.position()) else {
            return self.is(id.position(), Sort::Unknown);
        };
        id.place_in(EpisodeId::new(id.position(), tag))
            .is_none_or(|place| place < subtasks as usize)
    }

    /// Checks that the log ends where its head says, and has the version that is in force.
    pub fn close(&self, position: u64, version: u64) -> Result<(), String> {
        if self.position() != position {
            return Err(format!("it has {} entries, but should have {position}", self.position()));
        }
        if !self.is(version, Sort::Version) {
            return Err(format!("the version in force is not at position {version}"));
        }
        Ok(())
    }
}
