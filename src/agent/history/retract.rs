//! Retracting a bad import: its cases stay on record, and no longer count.

use std::collections::BTreeMap;

use serde::Serialize;

use super::revert::undone;
use super::schema;
use super::shelves::Shelves;
use crate::agent::error::listed;
use crate::agent::keeper::{Needs, View};
use crate::agent::learn::Cause;
use crate::agent::versions::Draft;
use crate::agent::{Agent, Answer, Error, Result, Source, VersionId};
use crate::memory::{Block, Entry, EpisodeId, Move, Part};
use crate::recall::Schema;
use crate::reflect::Revision;
use crate::solve::SolveError;
use crate::term::Text;
use crate::theory::{Footing, Role, Version};

/// Names the cases that one call of `teach` or `run` brought.
#[derive(Clone, Debug)]
pub enum Retraction {
    /// By the name of their file.
    File(String),
    /// By the version that came with them.
    Version(VersionId),
    /// By any one of them.
    Episode(EpisodeId),
}

/// What [`Agent::retract`] took back, or would, and what depends on that.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Retracted {
    /// How many cases.
    pub retracted: usize,
    /// Their task.
    pub task: Text,
    /// The version that came with them, if one did.
    pub version: Option<VersionId>,
    /// The learned theories in force that rest on them. They are learned again.
    pub theories: Vec<Text>,
    /// The later episodes whose answers cite any of them. They stay as they were answered.
    pub citing: Vec<EpisodeId>,
    /// The other later episodes that a rule or a model answered which rests on them.
    pub learned_from: Vec<EpisodeId>,
    /// Those of the cases that have had feedback, which still counts.
    pub reviewed: Vec<EpisodeId>,
    /// What went wrong in learning again.
    pub warnings: Vec<String>,
}

/// The first and last positions of a commit, and the task that it taught.
#[derive(Clone)]
struct Import {
    span: [u64; 2],
    task: Text,
}

impl Import {
    fn has(&self, episode: &EpisodeId) -> bool {
        (self.span[0]..=self.span[1]).contains(&episode.position())
    }

    fn is_under(&self, rests_on: &[Footing]) -> bool {
        rests_on.iter().any(|own| own.task == self.task && !own.asks && own.through >= self.span[0])
    }
}

impl Agent {
    /// Takes back the cases of one import, as a new version that [`Agent::revert`] can undo. They are
    /// precedents no longer, what was learned from them is learned again, and the kinds that they set
    /// are undone unless later cases were taught. Earlier episodes replay and are explained as before.
    /// A `dry_run` only lists what depends on them.
    ///
    /// # Errors
    /// No such import is in force, or a file's name fits several.
    #[tracing::instrument(skip_all)]
    pub async fn retract(&self, which: Retraction, dry_run: bool) -> Result<Retracted> {
        loop {
            let view = self.existing(Needs::Nothing).await?;
            let import = self.import_of(&which, &view).await?;
            let brought = self.brought_with(&import).await?;
            let mut retracted = self.dependents(&import, &view).await?;
            retracted.version = brought.as_ref().map(|(id, _)| *id);

            let (task, mut draft) = (&import.task, Draft::new(view.head));
            let what = retracted.version.map(|id| format!(" of {id}")).unwrap_or_default();
            let mut revision = draft.revise(&view, format!("retract {task}: the cases{what}"));
            let mut now = schema(&revision.version, task);
            if let Some((_, version)) = &brought {
                let (parent, _) = self.version_or_none(version.parent).await?;
                now = undone(&schema(&parent, task), &schema(version, task), now);
            }
            now.retracted.push(import.span);
            revision
                .version
                .schemas
                .insert(task.clone(), Schema { layout: now.layout + 1, ..now }.to_term());
            // Until they are learned again, these only remember their strategies.
            let mut tasks = vec![task.clone()];
            for theory in view
                .in_force
                .knowledge
                .theories
                .iter()
                .filter(|theory| import.is_under(&theory.rests_on))
            {
                if let Role::Learned { task, strategy, lazy, .. } = &theory.role {
                    let empty =
                        Revision { lazy: *lazy, ..Revision::empty(task, strategy) }.theory();
                    draft.add(empty.map_err(|fault| SolveError::new(fault, None))?, &mut revision);
                    tasks.extend((*task != import.task).then(|| task.clone()));
                    retracted.theories.push(theory.name().into());
                }
            }
            if dry_run {
                return Ok(retracted);
            }
            draft.adopt(revision).await?;
            if self.commit(draft).await?.is_some() {
                for task in &tasks {
                    self.relearn(
                        task,
                        Cause::Removal("cases were retracted"),
                        &mut retracted.warnings,
                    )
                    .await;
                }
                return Ok(retracted);
            }
        }
    }

    async fn import_of(&self, which: &Retraction, view: &View) -> Result<Import> {
        let (position, name) = match which {
            Retraction::File(file) => (self.taught_from(file).await?.0, file.clone()),
            Retraction::Version(id) if self.version(*id).await?.0.cases.is_some() => {
                (id.0, id.to_string())
            }
            Retraction::Episode(id) if self.episode(*id).await?.episode.truth.is_some() => {
                (id.position(), id.to_string())
            }
            Retraction::Version(id) => {
                return Err(Error::Input(format!(
                    "{id} brought no cases; `revert {id}` takes it back"
                )));
            }
            Retraction::Episode(id) => {
                return Err(Error::Input(format!("{id} was asked, and is no case of an import")));
            }
        };
        let (log, mut task) = (self.log(), None);
        let span = log.commit_around(position).await?;
        let mut next = span[0];
        while task.is_none()
            && next <= span[1]
            && let Some(block) = log.block(next).await?
        {
            (next, task) = (block.last() + 1, block.evidence);
        }
        match task {
            Some(task) if !view.in_force.schema(&task).is_retracted(position) => {
                Ok(Import { span, task })
            }
            _ => Err(Error::Input(format!("the cases of {name} are retracted already"))),
        }
    }

    /// The one version in force whose cases came from a file of this name.
    async fn taught_from(&self, file: &str) -> Result<VersionId> {
        let name =
            std::path::Path::new(file).file_name().and_then(|name| name.to_str()).unwrap_or(file);
        let mut all = self.history(None, usize::MAX).await?;
        all.retain(|revised| revised.file.is_some());
        let own = || all.iter().filter(|revised| revised.file.as_deref() == Some(name));
        let in_force: Vec<VersionId> =
            own().filter(|own| !own.retracted).map(|own| own.version).collect();
        match (&in_force[..], own().next()) {
            ([only], _) => Ok(*only),
            ([], Some(retracted)) => Ok(retracted.version),
            ([], None) => Err(Error::unknown(
                "taught file",
                name,
                all.iter().filter_map(|own| own.file.as_deref()),
            )),
            (several, _) => Err(Error::Input(format!(
                "cases came from {name} more than once, with {}; name one of those, which `history` lists",
                listed(several.iter().map(ToString::to_string), 20)
            ))),
        }
    }

    /// The version that an import came with, if any. Of two, the later was made to be put in force.
    async fn brought_with(&self, import: &Import) -> Result<Option<(VersionId, Version)>> {
        let ([first, last], log) = (import.span, self.log());
        let mut found = None;
        for position in first..=last {
            match log.entry(position).await? {
                Some((_, Entry::Theory(_), _)) => continue,
                Some((_, Entry::Version(version), _)) => {
                    found = Some((VersionId(position), version))
                }
                _ => {}
            }
            break;
        }
        if let Some((_, Entry::Version(version), _)) = log.entry(last).await? {
            found = Some((VersionId(last), version));
        }
        Ok(found)
    }

    async fn dependents(&self, import: &Import, view: &View) -> Result<Retracted> {
        let (log, through, [first, last]) = (self.log(), view.head.position, import.span);
        let mut found = Retracted { task: import.task.clone(), ..Retracted::default() };
        let own = import.clone();
        let mut scan =
            log.scan(Part::Evidence(import.task.clone()), first - 1, through, move |block| {
                cases(block, &own)
            });
        while let Some((count, reviewed)) = scan.next().await? {
            found.retracted += count;
            found.reviewed.extend(reviewed);
        }
        found.reviewed.sort_unstable();
        found.reviewed.dedup();

        let (own, mut shelves, mut rests) = (import.clone(), Shelves::new(self), BTreeMap::new());
        let mut scan = log.scan(Part::Solved, last, through, move |block| answers(block, &own));
        while let Some(answers) = scan.next().await? {
            for (episode, reliance) in answers {
                let Reliance::Learned(key) = reliance else {
                    found.citing.push(episode);
                    continue;
                };
                if !rests.contains_key(&key) {
                    let (version, mut is_under) = (self.version(VersionId(key.0)).await?.0, false);
                    let file = Revision::file(&key.1);
                    for position in version.theories {
                        let shelved = shelves.at(position).await?;
                        is_under |= file.strip_suffix(".mma") == Some(&shelved.name)
                            && import.is_under(&shelved.rests_on);
                    }
                    rests.insert(key.clone(), is_under);
                }
                found.learned_from.extend(rests[&key].then_some(episode));
            }
        }
        Ok(found)
    }
}

/// How many of an import's cases a block has, and which of them it has feedback on.
fn cases(block: &Block, import: &Import) -> Result<(usize, Vec<EpisodeId>)> {
    let (mut count, mut reviewed) = (0, Vec::new());
    for (id, entry) in block.decode()?.0 {
        match entry {
            Entry::Episode(_) => count += usize::from(import.has(&id)),
            Entry::Feedback { episode, .. } => {
                reviewed.extend(Some(episode).filter(|own| import.has(own)))
            }
            _ => {}
        }
    }
    Ok((count, reviewed))
}

enum Reliance {
    /// On the cases themselves.
    Direct,
    /// On what a task had learned in a version, which may rest on them.
    Learned((u64, Text)),
}

/// The episodes of a block whose answers, or whose subtasks', may rest on an import.
fn answers(block: &Block, import: &Import) -> Result<Vec<(EpisodeId, Reliance)>> {
    let reliance = |(id, entry): (EpisodeId, Entry)| {
        let Entry::Episode(episode) = entry else { return None };
        let asked =
            episode.asked.as_ref().filter(|asked| asked.snapshot.reach(id) >= import.span[0])?;
        let tasks = asked.subtasks.iter().map(|part| &part.task).chain([&episode.task]);
        let mut learned = None;
        for (task, outcome) in tasks.zip(asked.outcomes()) {
            let mut moves = outcome.resolution().into_iter().flat_map(|met| &met.moves);
            let is_made_of_it =
                *task == import.task && moves.any(|made| matches!(made, Move::Constructed(_)));
            if is_made_of_it || outcome.precedents().iter().any(|cited| import.has(cited)) {
                return Some((id, Reliance::Direct));
            }
            if Answer::new(id, outcome).source == Source::Learned
                && (learned.is_none() || *task == import.task)
            {
                learned = Some((id, Reliance::Learned((asked.snapshot.version, task.clone()))));
            }
        }
        learned
    };
    Ok(block.decode()?.0.into_iter().filter_map(reliance).collect())
}
