//! Lessons in the log.

use serde::Serialize;

use crate::agent::keeper::Needs;
use crate::agent::moment::timestamp;
use crate::agent::versions::Draft;
use crate::agent::{Agent, Result};
use crate::memory::lesson::{Aim, Lesson, State, Verdict};
use crate::memory::{Block, Entry, EpisodeId, Head, Part};
use crate::term::Text;

/// A learning episode.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Recorded {
    /// Its id, which [`Agent::why`] takes.
    pub episode: EpisodeId,
    /// When it was recorded, in UTC.
    pub time: String,
    /// What happened.
    #[serde(flatten)]
    pub lesson: Lesson,
}

fn within(block: &Block) -> Result<Vec<Recorded>> {
    let (entries, time) = block.decode()?;
    let lesson = |(episode, entry)| match entry {
        Entry::Lesson(lesson) => Some(Recorded { episode, time: timestamp(time), lesson: *lesson }),
        _ => None,
    };
    Ok(entries.into_iter().filter_map(lesson).collect())
}

impl Draft {
    /// Adds a lesson, and returns its provisional id.
    pub fn record(&mut self, lesson: &Lesson) -> EpisodeId {
        let id = self.batch.id(0);
        self.batch.push(Entry::Lesson(lesson.clone().into()));
        id
    }
}

impl Agent {
    /// The lessons of a task, or of all, oldest first. One that is pending is only listed while it is its task's latest,
    /// and one that found nothing to look into is not.
    ///
    /// # Errors
    /// There is no such agent or task.
    pub async fn lessons(&self, task: Option<&str>) -> Result<Vec<Recorded>> {
        let (through, chains) = self.chains(task).await?;
        let mut all = Vec::new();
        for chain in chains {
            let mut scan = self.log().scan(Part::Evidence(chain), 0, through, within);
            let first = all.len();
            while let Some(lessons) = scan.next().await? {
                for lesson in lessons {
                    let is_open = all.len() > first;
                    all.pop_if(|own: &mut Recorded| {
                        is_open && own.lesson.verdict == Verdict::Pending
                    });
                    all.push(lesson);
                }
            }
        }
        all.retain(|Recorded { lesson, .. }| {
            lesson.verdict != Verdict::Unchanged
                || !lesson.failures.is_empty()
                || !lesson.plans.is_empty()
        });
        all.sort_by_key(|own| own.episode);
        Ok(all)
    }

    /// The latest lessons of a task, or of all, with only those goals that are posted, suspended or
    /// without a plan. A lesson that has none is left out, as is a task that has since been given a strategy
    /// which does not learn.
    ///
    /// # Errors
    /// There is no such agent or task.
    pub async fn goals(&self, task: Option<&str>) -> Result<Vec<Recorded>> {
        let mut all = Vec::new();
        for chain in self.chains(task).await?.1 {
            all.extend(self.last_in(&chain).await?);
        }
        let knowledge = &self.existing(Needs::Nothing).await?.in_force.knowledge;
        all.retain(|own| {
            own.lesson.verdict == Verdict::Pending
                || knowledge.learns(&knowledge.learning_strategy(&own.lesson.task))
        });
        all.retain_mut(|own| {
            own.lesson.goals.retain(|goal| goal.state != State::Met);
            !own.lesson.goals.is_empty()
        });
        Ok(all)
    }

    /// Where the log ends, and the chains of lessons that it may have.
    async fn chains(&self, task: Option<&str>) -> Result<(u64, Vec<Text>)> {
        let view = self.existing(Needs::Nothing).await?;
        task.map_or(Ok(()), |task| Needs::Precedents(task.into()).check(&view.in_force))?;
        let tasks = view.in_force.tasks().filter(|own| task.is_none_or(|task| task == *own));
        let tasks: std::collections::BTreeSet<&str> = tasks.collect();
        let chains =
            tasks.iter().flat_map(|task| [Aim::Learn, Aim::Propose].map(|aim| aim.chain(task)));
        Ok((view.head.position, chains.collect()))
    }

    async fn last_in(&self, chain: &str) -> Result<Option<Recorded>> {
        let block = self.memory.store.last(&self.name, chain).await?;
        Ok(block.as_ref().map(within).transpose()?.and_then(|mut all| all.pop()))
    }

    pub(in crate::agent) async fn last_lesson(
        &self,
        task: &str,
        aim: Aim,
    ) -> Result<Option<Lesson>> {
        Ok(self.last_in(&aim.chain(task)).await?.map(|own| own.lesson))
    }

    /// Commits a lesson by itself, unless something has been erased since this head.
    pub(in crate::agent) async fn record(
        &self,
        seen: Head,
        lesson: &Lesson,
    ) -> Result<Option<EpisodeId>> {
        let mut draft = Draft::new(seen);
        let id = draft.record(lesson);
        Ok(self.commit(draft).await?.map(|shift| id.moved(|position| position + shift)))
    }
}
