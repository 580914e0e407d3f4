//! Correcting and removing episodes.

use std::collections::BTreeMap;

use serde::Serialize;

use super::keeper::Needs;
use super::problems::to_term;
use super::versions::{Draft, entry};
use super::{Agent, Error, Result};
use crate::memory::{Change, Committed, Entry, Episode, EpisodeId, Write};
use crate::recall::{Index, Misfit};
use crate::reflect::Knowledge;
use crate::term::{Term, Text};
use crate::theory::nearest;

/// An episode as the log has it. A subtask stands as an ask of its own, beside the others.
pub(super) struct Recorded {
    pub episode: Episode,
    pub time: i64,
    /// The id and the problem of the entry that holds it, which differ from a subtask's own.
    pub whole: (EpisodeId, Term),
}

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
            let task = self.episode(episode).await?.episode.task;
            let view = self.view(Needs::Precedents(task.clone())).await?;
            // It is read again under the view's head, so that one removed in between stays removed.
            let (Recorded { episode: recorded, .. }, index) =
                (self.episode(episode).await?, &view.precedents[&task]);
            let misfit = |Misfit(kind)| {
                Error::Input(format!(
                    "the answers of task `{task}` are {kind}s, and this is not one"
                ))
            };
            index.schema.conform_answer(&mut answer).map_err(misfit)?;
            if answer.is_null() || answer == "" {
                return Err(Error::Input("feedback needs an answer, and this one is empty".into()));
            }
            check_choice(&view.in_force.knowledge, &task, &answer)?;
            let surprise = recorded
                .asked
                .as_ref()
                .is_none_or(|asked| asked.outcome.answer.as_ref() != Some(&answer));
            let (trial, mut problem) = (recorded.trial(Some(&answer)), recorded.problem);
            // The task's kinds may have changed since. A value that fits them no longer stays as it was.
            index.schema.conform("", &mut problem);

            let warning = slip(&answer, index);
            let mut draft = Draft::new(view.head);
            draft.batch.push(Entry::Feedback {
                task: task.clone(),
                episode,
                problem,
                answer: answer.clone(),
                trial,
            });
            if self.commit(draft).await?.is_some() {
                let mut warnings: Vec<String> = warning.into_iter().collect();
                if surprise && view.in_force.knowledge.learned(&task).is_some() {
                    self.relearn(&task, &mut warnings).await;
                }
                return Ok(warnings);
            }
        }
    }

    /// Takes an episode and all feedback on it out of the log, leaving tombstones, so that it is a
    /// precedent no longer. Its subtasks go with it, and their tasks learn again. Answers that were once
    /// drawn from it stay in their own episodes.
    ///
    /// # Errors
    /// This agent has no such episode, or it is only a subtask.
    #[tracing::instrument(skip_all, fields(%episode))]
    pub async fn remove(&self, episode: EpisodeId) -> Result<()> {
        let Recorded { episode: recorded, whole: (whole, _), .. } = self.episode(episode).await?;
        if whole != episode {
            return Err(Error::Input(format!(
                "{episode} is a subtask of {whole}, and is only removed with it"
            )));
        }
        let mut parts = BTreeMap::from([(&recorded.task, vec![episode])]);
        for (index, subtask) in recorded.subtasks().iter().enumerate() {
            parts.entry(&subtask.task).or_default().push(episode.part(index));
        }
        let unwanted = |id, entry: &Entry| match entry {
            Entry::Feedback { episode: about, .. } => about.position() == episode.position(),
            _ => id == episode,
        };
        loop {
            let (seen, mut positions) =
                (self.view(Needs::Nothing).await?.head, vec![episode.position()]);
            for (task, ids) in &parts {
                let view = self.view(Needs::Precedents(Text::clone(task))).await?;
                for id in ids {
                    let earlier = |since: &u64| {
                        view.precedents[*task].heard(*id, since - 1).map(|(since, _)| since)
                    };
                    positions.extend(std::iter::successors(earlier(&u64::MAX), earlier));
                }
            }
            let mut blocks = Vec::new();
            while let Some(position) = positions.pop() {
                let Some(block) = self.memory.store.block(&self.name, position).await? else {
                    continue;
                };
                positions.retain(|other| !(block.first..block.first + block.count).contains(other));
                blocks.extend(block.without(unwanted)?);
            }
            let write = Write {
                agent: self.name.clone(),
                seen,
                change: Change::Remove { blocks, tasks: parts.keys().copied().cloned().collect() },
            };
            if self.memory.writer.commit(write).await? != Committed::Stale {
                break;
            }
        }
        let mut warnings = Vec::new();
        for task in parts.keys() {
            self.relearn(task, &mut warnings).await;
        }
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        Ok(())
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

    pub(super) async fn episode(&self, id: EpisodeId) -> Result<Recorded> {
        if let Some((own, Entry::Episode(mut episode), time)) =
            entry(&*self.memory.store, &self.name, id.position()).await?
        {
            let whole = (own, episode.problem.clone());
            let subtask = id.place_in(own).and_then(|index| episode.subtasks().get(index)).cloned();
            match (subtask, &mut episode.asked) {
                _ if own == id => return Ok(Recorded { episode, time, whole }),
                (Some(subtask), Some(asked)) => {
                    (episode.task, episode.problem, episode.truth) =
                        (subtask.task, subtask.problem, None);
                    asked.outcome = subtask.outcome;
                    return Ok(Recorded { episode, time, whole });
                }
                _ => {}
            }
        }
        self.existing(Needs::Nothing).await.and(Err(Error::NoEpisode(id)))
    }
}

/// The answer to a choice among a task's methods is one of them, or a list.
fn check_choice(knowledge: &Knowledge, metatask: &str, answer: &Term) -> Result<()> {
    let Some((task, _)) = knowledge.choosers.iter().find(|(_, chooser)| *chooser == metatask)
    else {
        return Ok(());
    };
    match answer
        .items()
        .iter()
        .find(|name| knowledge.method(name).is_none_or(|method| method.task() != task))
    {
        Some(other) => {
            let names: Vec<Text> = knowledge
                .all_methods()
                .filter(|method| method.task() == task)
                .filter_map(|method| method.clause.name.clone())
                .collect();
            Err(Error::unknown(
                "method",
                other.as_str().unwrap_or(&other.to_string()),
                names.iter().map(Text::as_str),
            ))
        }
        None => Ok(()),
    }
}

/// A warning, if an answer is new to its task and close to one that is not.
fn slip(answer: &Term, index: &Index) -> Option<String> {
    let new = answer.as_str().filter(|_| index.answers().all(|known| known != answer))?;
    let known = nearest(new, index.answers().take(10_000).filter_map(Term::as_str))?;
    Some(format!("{answer} is a new answer; if you meant `{known}`, give feedback again"))
}
