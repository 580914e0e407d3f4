//! Forgetting: erasing episodes for good, with all that repeats them or rests on them.
//!
//! The log is read to [find](search) the episodes and then their [secrets], and once more to
//! [rewrite](eraser) it. That commits as one change, which makes every write that was under way stale.

mod eraser;
mod search;
mod secrets;
mod selection;

use std::sync::Arc;

use serde::Serialize;

use super::error::{counted, listed};
use super::keeper::{Needs, View};
use super::lesson::Cause;
use super::versions::Draft;
use super::{Agent, Error, Result};
use crate::memory::{Block, Change, Entry, EpisodeId, Head, Listed, Part, StoreError};
use crate::term::Text;
use crate::theory::Theory;
use eraser::Eraser;
use search::Found;
use selection::Matcher;
pub use selection::Selection;

/// How [`Agent::forget`] goes about it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Forget {
    /// Only find out what would be erased.
    pub dry_run: bool,
    /// Search every agent of the memory.
    pub all_agents: bool,
    /// Erase what was learned from episodes that have expired, even if none of those that are left matches.
    pub expired: bool,
}

/// What [`Agent::forget`] erased, or would erase.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Forgotten {
    /// How many episodes, not counting their copies in forks.
    pub forgotten: usize,
    /// Each agent that lost anything.
    pub agents: Vec<Erasure>,
    /// The lines of written theories in force that have what was selected by. They are left as they are.
    pub clauses: Vec<String>,
    /// What was not found, and what is left.
    pub warnings: Vec<String>,
}

/// What one agent lost.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Erasure {
    /// Its name.
    pub agent: Text,
    /// Whether it is a fork, which only lost its copies.
    pub fork: bool,
    /// Whether the whole agent is gone.
    pub deleted: bool,
    /// The episodes, in order.
    pub episodes: Vec<EpisodeId>,
    /// The feedback on them.
    pub feedback: usize,
    /// Other episodes whose answers or reasons repeated them. Their own problems and truths stay.
    pub answers: usize,
    /// The stored theories, in any version, that rested on them or had the text.
    pub theories: usize,
    /// The versions that lost the name of a file, a field or an answer.
    pub names: usize,
}

impl Agent {
    /// Erases episodes, their feedback, their copies in this agent's forks, every rule and model
    /// that rests on them, and whatever later answers repeated of them. No byte of that stays in the
    /// memory's files. The tasks then learn again. Backups and exports that were made earlier are untouched.
    ///
    /// # Errors
    /// There is no such agent, an id is a subtask's, a text is blank, or an agent that is to go whole has forks. If the memory cannot be
    /// written, calling it again finishes the work.
    #[tracing::instrument(skip_all)]
    pub async fn forget(&self, selection: Selection, how: Forget) -> Result<Forgotten> {
        let mut all = Forgotten::default();
        let listed = self.memory.listed().await?;
        let forks = listed
            .iter()
            .filter(|own| own.fork_of.as_ref().is_some_and(|(of, _)| *of == self.name));
        if matches!(selection, Selection::Everything)
            && !how.all_agents
            && forks.clone().next().is_some()
        {
            return Err(Error::Input(format!(
                "its forks would keep copies of its episodes: {}; delete them first, or make each an agent of its own with `export` and `import`",
                super::error::listed(forks.map(|own| &own.name), 20)
            )));
        }
        let chosen = listed.iter().map(|agent| &agent.name).filter(|_| how.all_agents);
        let mut pending: Vec<(Text, Option<u64>)> =
            chosen.rev().map(|name| (name.clone(), None)).collect();
        pending.extend((!how.all_agents).then(|| (self.name.clone(), None)));
        while let Some((name, shared)) = pending.pop() {
            let agent = self.sibling(&name);
            let erasure = agent.erase(&selection, shared, how, &mut all).await?;
            all.forgotten += if shared.is_none() { erasure.episodes.len() } else { 0 };
            let is_deleted = erasure.deleted;
            if is_deleted
                || erasure.episodes.len() + erasure.answers + erasure.theories + erasure.names > 0
            {
                all.agents.push(erasure);
            }
            // They are listed now, so that one which was forked meanwhile is either here or clean.
            for Listed { name: fork, fork_of, .. } in self.memory.listed().await? {
                if let Some((_, at)) = fork_of.filter(|(source, _)| *source == name && !is_deleted)
                    && (!how.all_agents || listed.iter().all(|known| known.name != fork))
                {
                    pending.push((fork, Some(at.min(shared.unwrap_or(at)))));
                }
            }
        }
        all.warn_of_the_rest(&selection, if how.all_agents { 0 } else { listed.len() - 1 });
        if how.dry_run {
            return Ok(all);
        }
        // This is done even if nothing matched, since an earlier call may have stopped short of it.
        self.report("purging", 0, 0);
        self.memory.store.purge().await.map_err(|error| {
            StoreError::Failed(format!(
                "the episodes are forgotten, but their bytes may still be in the file ({error}); forget them again to finish"
            ))
        })?;
        let names: Vec<Text> =
            all.agents.iter().filter(|lost| !lost.deleted).map(|lost| lost.agent.clone()).collect();
        for name in names.iter().chain([&self.name]) {
            self.sibling(name).relearn_erased(&mut all.warnings).await?;
        }
        Ok(all)
    }

    /// Erases from this agent alone. In a fork, only episodes up to `shared` are selected.
    async fn erase(
        &self,
        selection: &Selection,
        shared: Option<u64>,
        how: Forget,
        all: &mut Forgotten,
    ) -> Result<Erasure> {
        let (log, deleted) = (self.log(), matches!(selection, Selection::Everything));
        loop {
            let view = self.existing(Needs::Nothing).await?;
            let (matcher, through) = (
                Arc::new(Matcher::new(selection, view.in_force.schemas.clone())?),
                view.head.position,
            );
            self.report("searching", 0, 0);
            let found = Found::search(&log, &matcher, shared.unwrap_or(through), through).await?;
            let mut eraser = Eraser::new(matcher.clone());
            let episodes = found.gather(&log, &mut eraser, through).await?;
            let mut outlived = found.outlived();
            outlived.take_if(|_| !matches!(selection, Selection::Fields(_) | Selection::Text(_)));
            let is_spared = outlived.take_if(|_| episodes.is_empty() && !how.expired).is_some();
            eraser.outlived = outlived;
            self.refuse_subtasks(selection, &episodes).await?;
            let mut erasure = Erasure {
                agent: self.name.clone(),
                fork: shared.is_some(),
                deleted,
                episodes,
                ..Erasure::default()
            };
            let (clauses, mut warnings) = left_behind(&view, &found, &mut eraser);
            warnings.extend(is_spared.then(|| "what was learned may rest on a match among episodes that have expired; --expired erases it, and it is learned again from the rest".into()));
            warnings.extend(eraser.outlived.as_ref().map(|_| "episodes that have expired may have matched too, so what was learned from them goes as well".into()));

            let change = if deleted {
                Some(Change::Delete)
            } else {
                self.rewriting(eraser, through, &mut erasure).await?
            };
            if let Some(change) = change.filter(|_| !how.dry_run)
                && self.write(view.head, change).await?.is_none()
            {
                continue;
            }
            let whose = |line| {
                if how.all_agents || erasure.fork {
                    format!("agent `{}`: {line}", self.name)
                } else {
                    line
                }
            };
            all.clauses.extend(clauses.into_iter().map(whose));
            all.warnings.extend(warnings.into_iter().map(whose));
            return Ok(erasure);
        }
    }

    /// The change that an eraser makes, if it makes any. It is counted in `erasure`.
    async fn rewriting(
        &self,
        eraser: Eraser,
        through: u64,
        erasure: &mut Erasure,
    ) -> Result<Option<Change>> {
        if eraser.outlived.is_none() && eraser.selected.is_empty() && !eraser.matcher.by_text {
            return Ok(None);
        }
        let (eraser, is_open, mut blocks) = (Arc::new(eraser), !erasure.fork, Vec::new());
        let shared = eraser.clone();
        let mut scan =
            self.log().scan(Part::All, 0, through, move |block| Ok(shared.rewrite(block)?));
        while let Some((block, tally)) = scan.next().await? {
            self.report("erasing", scan.after as usize, through as usize);
            blocks.extend(block);
            erasure.feedback += tally.feedback;
            erasure.answers += tally.answers;
            erasure.theories += tally.theories;
            erasure.names += tally.names;
        }
        let later = Box::new(move |block: &Block| eraser.judge(block, is_open));
        let mut mark = Draft::new(Head { position: through, ..Head::default() }).batch;
        mark.push(Entry::Erased(Vec::new()));
        Ok((!blocks.is_empty()).then_some(Change::Erase {
            blocks,
            mark: mark.into_blocks(),
            later,
        }))
    }

    async fn refuse_subtasks(&self, selection: &Selection, found: &[EpisodeId]) -> Result<()> {
        let Selection::Episodes(ids) = selection else { return Ok(()) };
        for id in ids.iter().filter(|id| found.binary_search(id).is_err()) {
            if let Ok(recorded) = self.episode(*id).await
                && let (whole, _) = recorded.whole
                && whole != *id
            {
                return Err(Error::Input(format!(
                    "{id} is a subtask of {whole}, and is only forgotten with it"
                )));
            }
        }
        Ok(())
    }

    /// Has each task learn again whose learned theory has been emptied.
    async fn relearn_erased(&self, warnings: &mut Vec<String>) -> Result<()> {
        for theory in &self.view(Needs::Nothing).await?.in_force.knowledge.theories {
            if let (Some(task), true) = (theory.role.made_for(), theory.erased) {
                self.relearn(task, Cause::Removal("episodes were forgotten"), warnings).await;
            }
        }
        Ok(())
    }
}

impl Forgotten {
    fn warn_of_the_rest(&mut self, selection: &Selection, unsearched: usize) {
        if let Selection::Episodes(ids) = selection {
            let is_found = |id: &&EpisodeId| {
                self.agents.iter().any(|lost| lost.episodes.binary_search(id).is_ok())
            };
            let missing: Vec<String> =
                ids.iter().filter(|id| !is_found(id)).map(ToString::to_string).collect();
            self.warnings.extend(
                (!missing.is_empty())
                    .then(|| format!("there is no episode {}", listed(missing, 20))),
            );
        }
        if self.agents.is_empty() {
            self.warnings.insert(0, "nothing matched, so nothing is forgotten".into());
        }
        if unsearched > 0 && matches!(selection, Selection::Fields(_) | Selection::Text(_)) {
            self.warnings.push(format!(
                "the memory has {}, whose own episodes were not searched; --all-agents covers them",
                counted(unsearched, "other agent")
            ));
        }
    }
}

/// The lines of theories in force that have what was selected by, and warnings of other places that
/// keep it. The eraser is told to take a text out of older theories, once none in force has it.
fn left_behind(view: &View, found: &Found, eraser: &mut Eraser) -> (Vec<String>, Vec<String>) {
    let (in_force, matcher, mut warnings) = (&view.in_force, &eraser.matcher, Vec::new());
    let written = in_force.knowledge.theories.iter().filter(|theory| theory.rests_on.is_empty());
    let clauses: Vec<String> = written.flat_map(|theory| mentions(theory, matcher)).collect();
    let older = found.written.iter().filter(|_| clauses.is_empty());
    if matcher.by_text {
        eraser.masked = older.copied().collect();
        let mut names: Vec<String> = in_force.tasks().map(String::from).collect();
        for (task, schema) in in_force.schemas.iter() {
            let fields = schema.fields.keys().filter(|path| !eraser.secrets.in_path(task, path));
            let renamed = schema.renamed.iter().filter(|(old, _)| !eraser.secrets.in_term(old));
            names.extend(
                fields.map(ToString::to_string).chain(renamed.map(|(_, new)| new.to_string())),
            );
        }
        names.extend(in_force.knowledge.theories.iter().map(|theory| theory.name().into()));
        names.retain(|name| matcher.is_in_text(name));
        names.sort();
        names.dedup();
        warnings.extend((!names.is_empty()).then(|| {
            format!(
                "the text is part of a name that is still in use, and stays there: {}",
                listed(names, 20)
            )
        }));
    } else if older.count() > 0 {
        warnings.push("written theories that are no longer in force have that value; --text erases it there too".into());
    }
    if let others @ 1.. = found.resembling() {
        warnings.push(format!(
            "that value is also in {}, in another field, in another case or within a text; --text finds it there",
            counted(others, "other episode")
        ));
    }
    (clauses, warnings)
}

/// Each line of a theory that has the text, or each clause that has a field's value as a constant.
fn mentions(theory: &Theory, matcher: &Matcher) -> Vec<String> {
    if matcher.by_text {
        let lines = (1..).zip(theory.source().lines()).filter(|(_, line)| matcher.is_in_text(line));
        return lines
            .map(|(number, line)| format!("{}:{number}: {:.200}", theory.file(), line.trim()))
            .collect();
    }
    let clauses = theory.clauses().iter().filter(|clause| {
        let mut found = false;
        clause.to_term().walk(&mut |term| found |= matcher.is_named_by(term));
        found
    });
    clauses
        .map(|clause| format!("{}:{}: {:.200}", theory.file(), clause.place.line, clause.line()))
        .collect()
}
