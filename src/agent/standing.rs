//! Looks up many episodes at once, with what has been heard about them.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::compute::compute;
use super::feedback::Recorded;
use super::keeper::Needs;
use super::log::Logged;
use super::{Agent, Result};
use crate::memory::{Entry, Episode, EpisodeId, Witness};
use crate::recall::Kind;
use crate::term::{Term, Text};

/// A task with more different answers than this has no list of them.
const MOST_LABELS: usize = 1000;

/// What an episode answered, and what has been heard about it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Standing {
    /// Its task.
    pub task: Text,
    /// The answer that the agent gave.
    pub given: Option<Term>,
    /// The latest answer from outside: feedback, or else the truth that it came with.
    pub heard: Option<Term>,
    /// Whether the latest feedback was an audit.
    pub audited: bool,
    /// The kind of the task's answers, if it has been taught any.
    pub kind: Option<Kind>,
    /// The different answers of the task's precedents, unless there are more than 1,000.
    pub labels: Arc<[Term]>,
}

impl Agent {
    /// How each of these episodes stands, or `None` where this agent has no such episode.
    ///
    /// # Errors
    /// There is no such agent.
    pub async fn standings(&self, ids: &[EpisodeId]) -> Result<Vec<Option<Standing>>> {
        self.existing(Needs::Nothing).await?;
        let (episodes, mut tasks) = (self.episodes(ids).await?, HashMap::default());
        for Episode { task, .. } in episodes.iter().flatten() {
            if !tasks.contains_key(task) {
                let index =
                    self.view(Needs::Precedents(task.clone())).await?.precedents[task].clone();
                let mut met = HashSet::default();
                let labels = index.answers().filter(|answer| met.insert(*answer));
                let labels: Arc<[Term]> = labels.take(MOST_LABELS + 1).cloned().collect();
                let labels = if labels.len() > MOST_LABELS { Arc::default() } else { labels };
                tasks.insert(task.clone(), (index, labels));
            }
        }
        let latest =
            |id: &EpisodeId, episode: &Episode| tasks[&episode.task].0.heard(*id, u64::MAX);
        let positions: BTreeSet<u64> = (ids.iter().zip(&episodes))
            .filter_map(|(id, episode)| Some(latest(id, episode.as_ref()?)?.0))
            .collect();
        let feedback = self.entries(positions).await?;
        let is_audit = |since| {
            matches!(
                feedback.get(&since),
                Some((_, Entry::Feedback { by: Witness::Auditor, .. }, _))
            )
        };
        let standing = |(id, episode): (&EpisodeId, Option<Episode>)| {
            let episode = episode?;
            let ((index, labels), latest) = (&tasks[&episode.task], latest(id, &episode));
            Some(Standing {
                task: episode.task,
                given: episode.asked.and_then(|asked| asked.outcome.answer),
                heard: latest.map(|(_, answer)| answer.clone()).or(episode.truth),
                audited: latest.is_some_and(|(since, _)| is_audit(since)),
                kind: index.schema.answer_field().map(|field| field.kind),
                labels: labels.clone(),
            })
        };
        Ok(ids.iter().zip(episodes).map(standing).collect())
    }

    /// Each of these episodes that exists. A subtask stands as an ask of its own.
    pub(super) async fn episodes(&self, ids: &[EpisodeId]) -> Result<Vec<Option<Episode>>> {
        let entries = self.entries(ids.iter().map(|id| id.position()).collect()).await?;
        let episode =
            |id: &EpisodeId| Some(Recorded::within(*id, entries.get(&id.position())?)?.episode);
        Ok(ids.iter().map(episode).collect())
    }

    /// The entries at these positions. Each block is read and decoded once.
    pub(super) async fn entries(
        &self,
        mut positions: BTreeSet<u64>,
    ) -> Result<HashMap<u64, Logged>> {
        let (mut jobs, mut found) = (Vec::new(), HashMap::default());
        while let Some(first) = positions.pop_first() {
            let Some(block) = self.memory.store.block(&self.name, first).await? else { continue };
            let later = positions.split_off(&(block.first + block.count));
            let mut wanted = std::mem::replace(&mut positions, later);
            wanted.insert(first);
            jobs.push(compute(move || {
                let (mut entries, time) = block.decode()?;
                entries.retain(|(id, _)| wanted.contains(&id.position()));
                entries.shrink_to_fit();
                Result::Ok((entries, time))
            }));
        }
        for job in jobs {
            let (entries, time) = job.await?;
            found.extend(entries.into_iter().map(|(id, entry)| (id.position(), (id, entry, time))));
        }
        Ok(found)
    }
}
