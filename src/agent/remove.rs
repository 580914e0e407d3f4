//! Taking an episode out of the log, with all that repeats it.

use std::collections::BTreeMap;

use super::feedback::Recorded;
use super::keeper::Needs;
use super::learn::Cause;
use super::{Agent, Error, Result};
use crate::memory::{Change, Committed, Entry, EpisodeId, StoredTheory, Write};
use crate::reflect::Revision;
use crate::term::Text;

impl Agent {
    /// Takes an episode and all feedback on it out of the log, leaving tombstones, so that it is a
    /// precedent no longer. Its subtasks go with it. What their tasks have learned since is erased, in
    /// old versions too, and they learn again. Answers that were once drawn from it stay in their own episodes.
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
        let learned: Vec<String> = parts.keys().map(|task| Revision::file(task)).collect();
        let erase = |id, entry: &Entry| match entry {
            Entry::Feedback { episode: about, .. } => {
                (about.position() == episode.position()).then_some(Entry::Removed)
            }
            Entry::Theory(theory) => {
                learned.iter().any(|file| *file == theory.file).then(|| emptied(theory))
            }
            _ => (id == episode).then_some(Entry::Removed),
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
            positions.extend(self.memory.store.versions(&self.name, episode.position()).await?);
            let mut blocks = Vec::new();
            while let Some(position) = positions.pop() {
                let Some(block) = self.memory.store.block(&self.name, position).await? else {
                    continue;
                };
                positions.retain(|other| !(block.first..block.first + block.count).contains(other));
                blocks.extend(block.rewritten(erase)?);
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
            self.relearn(task, Cause::Removal, &mut warnings).await;
        }
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        Ok(())
    }
}

/// A learned theory with nothing left but the directive that says whose it is.
fn emptied(theory: &StoredTheory) -> Entry {
    let source = theory.source.lines().next().unwrap_or_default().into();
    Entry::Theory(StoredTheory {
        file: theory.file.clone(),
        source,
        clauses: Vec::new(),
        model: None,
    })
}
