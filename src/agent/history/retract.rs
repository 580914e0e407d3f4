//! Retracting a bad import: its cases stay on record, and no longer count.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use foldhash::HashSet;
use serde::Serialize;

use super::revert::undone;
use super::schema;
use super::shelves::Shelves;
use crate::agent::error::listed;
use crate::agent::keeper::{Needs, View};
use crate::agent::lesson::Cause;
use crate::agent::versions::{Draft, spans};
use crate::agent::{Agent, Answer, Error, Result, Source, VersionId};
use crate::memory::{Block, Entry, EpisodeId, Move, Part};
use crate::recall::Schema;
use crate::reflect::Revision;
use crate::solve::SolveError;
use crate::term::Text;
use crate::theory::{Footing, Role, Version};

/// Names the cases that one call of `teach`, `run` or `feedback` brought.
#[derive(Clone, Debug)]
pub enum Retraction {
    /// By the name of their file.
    File(String),
    /// By the version that came with them.
    Version(VersionId),
    /// By any one of them. For an episode that was asked, it is the call that gave its latest feedback.
    Episode(EpisodeId),
}

/// What [`Agent::retract`] took back, or would, and what depends on that.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Retracted {
    /// How many cases.
    pub retracted: usize,
    /// How many more of the import's cases stay, since a later file had them too.
    pub repeated: usize,
    /// The file that they came from.
    pub file: Option<Text>,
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
    /// The episodes that it has feedback on.
    heard: Arc<HashSet<EpisodeId>>,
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
            let (task, version) = (&import.task, brought.as_ref().map(|(id, _)| *id));
            let mut now = Schema::clone(&view.in_force.schema(task));
            if let Some((_, version)) = &brought {
                let (parent, _) = self.version_or_none(version.parent).await?;
                now = undone(&schema(&parent, task), &schema(version, task), now);
            }
            now.retracted.push(import.span);
            let now = Arc::new(self.sparing(now, view.head.version).await?);
            let file =
                brought.and_then(|(_, version)| version.cases).filter(|file| !file.is_empty());
            let mut retracted =
                Retracted { version, file, ..self.dependents(&import, &now, &view).await? };

            let (mut draft, [first, last]) = (Draft::new(view.head), import.span);
            let what = version.map_or(format!("positions {first} to {last}"), |id| id.to_string());
            let mut revision = draft.revise(&view, format!("retract {task}: the cases of {what}"));
            revision.version.schemas.insert(task.clone(), now.to_term());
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
                } else {
                    revision.retain(|own| own.name() != theory.name());
                }
                retracted.theories.push(theory.name().into());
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
        let (position, task, name) = match which {
            Retraction::File(file) => {
                let id = self.taught_from(file).await?;
                (id.0, self.taught_with(id).await?, file.clone())
            }
            Retraction::Version(id) => (id.0, self.taught_with(*id).await?, id.to_string()),
            Retraction::Episode(id) => {
                let episode = self.episode(*id).await?.episode;
                let view = self.view(Needs::Precedents(episode.task.clone())).await?;
                let heard = view.precedents[&episode.task].heard(*id, u64::MAX).map(|(at, _)| at);
                let position = episode.truth.map(|_| id.position()).or(heard).ok_or_else(|| {
                    Error::Input(format!("{id} was asked, and has no feedback to take back"))
                })?;
                (position, episode.task, id.to_string())
            }
        };
        let is_feedback = matches!(which, Retraction::Episode(id) if id.position() != position);
        let span = self.log().commit_around(position).await?;
        if view.in_force.schema(&task).retracted.contains(&span) {
            return Err(Error::Input(format!("the cases of {name} are retracted already")));
        }
        let reviewed = |block: &Block| {
            let on = |(_, entry)| {
                if let Entry::Feedback { episode, .. } = entry { Some(episode) } else { None }
            };
            Ok(block.decode()?.0.into_iter().filter_map(on).collect::<Vec<_>>())
        };
        let (mut heard, last) = (HashSet::default(), if is_feedback { span[1] } else { 0 });
        let mut scan = self.log().scan(Part::Evidence(task.clone()), span[0] - 1, last, reviewed);
        while let Some(more) = scan.next().await? {
            heard.extend(more);
        }
        Ok(Import { span, task, heard: heard.into() })
    }

    /// The task whose cases came with a version.
    async fn taught_with(&self, id: VersionId) -> Result<Text> {
        let (version, _) = self.version(id).await?;
        let (parent, _) = self.version_or_none(version.parent).await?;
        let mut tasks = version.schemas.iter().filter(|_| version.cases.is_some());
        let own = tasks.find(|(task, schema)| parent.schemas.get(*task) != Some(schema));
        let none = || Error::Input(format!("{id} brought no cases; `revert {id}` takes it back"));
        own.map(|(task, _)| task.clone()).ok_or_else(none)
    }

    /// The one version in force whose cases came from a file. Either path may be the end of the other.
    async fn taught_from(&self, file: &str) -> Result<VersionId> {
        let fits = |own: &str| {
            let [own, given] = [own, file].map(|path| Path::new(path.trim_start_matches("./")));
            own.ends_with(given) || (own.parent() != Some(Path::new("")) && given.ends_with(own))
        };
        let all = self.history(None, usize::MAX).await?;
        let own = || all.iter().filter(|revised| revised.file.as_deref().is_some_and(fits));
        let in_force: Vec<VersionId> =
            own().filter(|own| !own.retracted).map(|own| own.version).collect();
        match (&in_force[..], own().next()) {
            ([only], _) => Ok(*only),
            ([], Some(retracted)) => Ok(retracted.version),
            ([], None) => Err(Error::unknown(
                "taught file",
                file,
                all.iter().filter_map(|own| own.file.as_deref()),
            )),
            (several, _) => Err(Error::Input(format!(
                "cases came from {file} more than once, with {}; name one of those, which `history` lists",
                listed(several.iter().map(ToString::to_string), 20)
            ))),
        }
    }

    /// The schema that follows one whose retractions have changed. A case that is retracted still
    /// counts if a later file had it too, unless that is retracted as well.
    pub(super) async fn sparing(&self, mut schema: Schema, mut position: u64) -> Result<Schema> {
        let (mut spared, first) =
            (Vec::new(), schema.retracted.iter().map(|[first, _]| *first).min());
        schema.spared.clear();
        while first.is_some_and(|first| position > first) {
            let (version, _) = self.version_unless_expired(position).await?.unwrap_or_default();
            let repeats = version.repeats.into_iter().filter(|_| !schema.is_retracted(position));
            spared.extend(repeats.filter(|own| {
                schema.retracted.iter().any(|gone| own[0] <= gone[1] && gone[0] <= own[1])
            }));
            position = version.parent;
        }
        Ok(Schema { layout: schema.layout + 1, spared: spans(spared), ..schema })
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

    async fn dependents(
        &self,
        import: &Import,
        after: &Arc<Schema>,
        view: &View,
    ) -> Result<Retracted> {
        let (log, through) = (self.log(), view.head.position);
        let mut found = Retracted { task: import.task.clone(), ..Retracted::default() };
        let loss = Loss {
            import: import.clone(),
            before: view.in_force.schema(&import.task),
            after: after.clone(),
        };
        let (own, first) =
            (loss.clone(), after.retracted.iter().map(|[first, _]| *first).min().unwrap_or(1));
        let mut scan =
            log.scan(Part::Evidence(import.task.clone()), first - 1, through, move |block| {
                own.cases(block)
            });
        while let Some((retracted, repeated, reviewed)) = scan.next().await? {
            found.retracted += retracted;
            found.repeated += repeated;
            found.reviewed.extend(reviewed);
        }
        found.reviewed.sort_unstable();
        found.reviewed.dedup();

        let (mut shelves, mut rests) = (Shelves::new(self), BTreeMap::new());
        let mut scan =
            log.scan(Part::Solved, import.span[1], through, move |block| answers(block, &loss));
        while let Some(answers) = scan.next().await? {
            for (episode, reliance) in answers {
                let Reliance::Learned(key) = reliance else {
                    found.citing.push(episode);
                    continue;
                };
                if !rests.contains_key(&key) {
                    let (version, mut is_under) = (self.version(VersionId(key.0)).await?.0, false);
                    let file = Revision::file(&key.1, "learned");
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

/// How a task reads its cases before an import is retracted, and after.
#[derive(Clone)]
struct Loss {
    import: Import,
    before: Arc<Schema>,
    after: Arc<Schema>,
}

impl Loss {
    fn takes(&self, id: &EpisodeId) -> bool {
        self.after.is_retracted(id.position()) && !self.before.is_retracted(id.position())
    }

    /// How many cases of a block it takes, how many of the import's it spares, and which of those
    /// that it takes the block has feedback on.
    fn cases(&self, block: &Block) -> Result<(usize, usize, Vec<EpisodeId>)> {
        let (mut taken, mut spared, mut reviewed) = (0, 0, Vec::new());
        for (id, entry) in
            block.decode()?.0.into_iter().filter(|(_, entry)| entry.evidence().is_some())
        {
            taken += usize::from(self.takes(&id));
            spared += usize::from(self.import.has(&id) && !self.takes(&id));
            if let Entry::Feedback { episode, .. } = entry {
                reviewed.extend(Some(episode).filter(|own| self.takes(own) && !self.takes(&id)));
            }
        }
        Ok((taken, spared, reviewed))
    }
}

enum Reliance {
    /// On the cases themselves.
    Direct,
    /// On what a task had learned in a version, which may rest on them.
    Learned((u64, Text)),
}

/// The episodes of a block whose answers, or whose subtasks', may rest on an import.
fn answers(block: &Block, loss: &Loss) -> Result<Vec<(EpisodeId, Reliance)>> {
    let import = &loss.import;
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
            if is_made_of_it
                || outcome
                    .precedents()
                    .iter()
                    .any(|cited| loss.takes(cited) || import.heard.contains(cited))
            {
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
