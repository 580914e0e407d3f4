//! Correcting and removing episodes.

use serde::Serialize;

use super::keeper::Needs;
use super::problems::to_term;
use super::versions::{Draft, entry};
use super::{Agent, Error, Result};
use crate::memory::{Change, Committed, Entry, Episode, EpisodeId, Write};
use crate::recall::{Index, Misfit};
use crate::term::Term;
use crate::theory::nearest;

impl Agent {
    /// Confirms or corrects an episode's answer. The episode becomes a precedent, and its very
    /// problem gets this answer from the next call on. Returns warnings, such as of a likely slip.
    ///
    /// # Errors
    /// This agent has no such episode, or the answer is not of the task's kind.
    #[tracing::instrument(skip_all, fields(%episode))]
    pub async fn feedback(
        &self,
        episode: EpisodeId,
        answer: impl Serialize,
    ) -> Result<Vec<String>> {
        let mut answer = to_term(&answer)?;
        self.limits
            .check(&answer)
            .map_err(|excess| Error::Input(format!("the answer cannot be stored: {excess}")))?;
        loop {
            let task = self.episode(episode).await?.0.task;
            let view = self.view(Needs::Precedents(task.clone())).await?;
            // It is read again under the view's head, so that one removed in between stays removed.
            let (mut problem, index) =
                (self.episode(episode).await?.0.problem, &view.precedents[&task]);
            let misfit = |Misfit(kind)| {
                Error::Input(format!(
                    "the answers of task `{task}` are {kind}s, and this is not one"
                ))
            };
            index.schema.conform_answer(&mut answer).map_err(misfit)?;
            if answer.is_null() || answer == "" {
                return Err(Error::Input("feedback needs an answer, and this one is empty".into()));
            }
            // The task's kinds may have changed since. A value that fits them no longer stays as it was.
            index.schema.conform("", &mut problem);

            let warning = slip(&answer, index);
            let mut draft = Draft::new(view.head);
            draft.batch.push(Entry::Feedback { task, episode, problem, answer: answer.clone() });
            if self.commit(draft).await?.is_some() {
                return Ok(warning.into_iter().collect());
            }
        }
    }

    /// Takes an episode and all feedback on it out of the log, leaving tombstones, so that it is a
    /// precedent no longer. Answers that were once drawn from it stay in their own episodes.
    ///
    /// # Errors
    /// This agent has no such episode.
    #[tracing::instrument(skip_all, fields(%episode))]
    pub async fn remove(&self, episode: EpisodeId) -> Result<()> {
        let task = self.episode(episode).await?.0.task;
        let unwanted = |id, entry: &Entry| match entry {
            Entry::Feedback { episode: about, .. } => *about == episode,
            _ => id == episode,
        };
        loop {
            let view = self.view(Needs::Precedents(task.clone())).await?;
            let earlier = |since: &u64| {
                view.precedents[&task].heard(episode, since - 1).map(|(since, _)| since)
            };
            let mut positions: Vec<u64> = std::iter::successors(earlier(&u64::MAX), earlier)
                .chain([episode.position()])
                .collect();
            let mut blocks = Vec::new();
            while let Some(position) = positions.pop() {
                let Some(block) = self.memory.store.block(&self.name, position).await? else {
                    continue;
                };
                positions.retain(|other| *other >= block.first + block.count);
                blocks.extend(block.without(unwanted)?);
            }
            let write = Write {
                agent: self.name.clone(),
                seen: view.head,
                change: Change::Remove { blocks, task: task.clone() },
            };
            if self.memory.writer.commit(write).await? != Committed::Stale {
                return Ok(());
            }
        }
    }

    /// The episode that was recorded last, if there is one.
    ///
    /// # Errors
    /// There is no such agent.
    pub async fn last_episode(&self) -> Result<Option<EpisodeId>> {
        let mut position = self.existing(Needs::Nothing).await?.head.position;
        while let Some(block) = self.memory.store.block(&self.name, position).await? {
            if let Some((id, _)) =
                block.decode()?.0.into_iter().rfind(|(_, entry)| matches!(entry, Entry::Episode(_)))
            {
                return Ok(Some(id));
            }
            position = block.first - 1;
        }
        Ok(None)
    }

    /// An episode of this agent, and when it was recorded.
    pub(super) async fn episode(&self, id: EpisodeId) -> Result<(Episode, i64)> {
        match entry(&*self.memory.store, &self.name, id.position()).await? {
            Some((own, Entry::Episode(episode), time)) if own == id => Ok((episode, time)),
            _ => self.existing(Needs::Nothing).await.and(Err(Error::NoEpisode(id))),
        }
    }
}

/// A warning, if an answer is new to its task and close to one that is not.
fn slip(answer: &Term, index: &Index) -> Option<String> {
    let new = answer.as_str().filter(|_| index.answers().all(|known| known != answer))?;
    let known = nearest(new, index.answers().take(10_000).filter_map(Term::as_str))?;
    Some(format!("{answer} is a new answer; if you meant `{known}`, give feedback again"))
}
