//! Taking a change of theories back, as a new version.

use std::sync::Arc;

use serde::Serialize;

use super::schema;
use super::shelves::{Changes, Shelves};
use crate::agent::keeper::{Needs, View};
use crate::agent::lesson::Cause;
use crate::agent::versions::{Draft, Revision, restored};
use crate::agent::{Agent, Error, Moment, Result, VersionId};
use crate::recall::Schema;
use crate::term::Text;
use crate::theory::{Footing, Theory, Version};

/// How the name of a learned theory ends.
const LEARNED: &str = ".learned";

/// What [`Agent::revert`] takes back.
#[derive(Clone, Debug)]
pub enum Revert {
    /// What this one version did: to theories, to the names of answers, or by a retraction.
    Version(VersionId),
    /// All that has been done to theories since a moment.
    To {
        /// The moment.
        moment: Moment,
        /// Only to those of these names, if there are any.
        theories: Vec<String>,
    },
}

/// What [`Agent::revert`] did.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Reverted {
    /// The theories that are as they were again.
    pub restored: Vec<Text>,
    /// Those that are out of force again.
    pub unloaded: Vec<Text>,
    /// The tasks whose cases count as they did again.
    pub tasks: Vec<Text>,
    /// What could not be restored, and what is unlearned.
    pub warnings: Vec<String>,
}

impl Agent {
    /// Takes a change back as a new version, so that it can be taken back in turn. Cases and feedback
    /// stay: [`Agent::retract`] is for those.
    ///
    /// # Errors
    /// There is no such version or theory, there is nothing to take back, a later version has changed
    /// the same theory, or something has been forgotten from a written theory that would come back.
    pub async fn revert(&self, revert: Revert) -> Result<Reverted> {
        loop {
            let view = self.existing(Needs::Nothing).await?;
            let (mut shelves, mut draft) = (Shelves::new(self), Draft::new(view.head));
            let (target, changes, mut revision, mut reverted) = match &revert {
                Revert::Version(id) => {
                    let (version, _) = self.version(*id).await?;
                    let (parent, _) = self.version_or_none(version.parent).await?;
                    let mut revision = draft.revise(&view, format!("revert {id}"));
                    let reverted =
                        self.undo_schemas(*id, &parent, &version, &mut revision.version).await?;
                    let changes = undoing(*id, &parent, &version, &view, &mut shelves).await?;
                    (parent, changes, revision, reverted)
                }
                Revert::To { moment, theories } => {
                    let id = VersionId(self.head_at(moment, view.head).await?.version);
                    let (target, _) = self.version(id).await?;
                    let changes = since(&target, theories, &view, &mut shelves).await?;
                    let names: String = theories.iter().flat_map(|name| [name, " "]).collect();
                    let revision = draft.revise(&view, format!("revert {names}to {id}"));
                    (target, changes, revision, Reverted::default())
                }
            };
            for (name, [old, _]) in changes {
                match old {
                    Some(old) => {
                        let theory = restored(shelves.stored(old.position).await?)?;
                        self.restore(theory, old.position, &target, &mut revision, &mut reverted)
                            .await?
                    }
                    None => {
                        reverted.warnings.extend(name.strip_suffix(LEARNED).map(|task| {
                            format!(
                                "task {task} had learned nothing then; `learn` makes `{name}` anew"
                            )
                        }));
                        revision.retain(|theory| theory.name() != name);
                        reverted.unloaded.push(name);
                    }
                }
            }
            if reverted.restored.is_empty()
                && reverted.unloaded.is_empty()
                && reverted.tasks.is_empty()
            {
                let why =
                    reverted.warnings.first().map(|why| format!(": {why}")).unwrap_or_default();
                return Err(Error::Input(format!("there is nothing to revert{why}")));
            }
            let exempt: Vec<&str> = reverted.restored.iter().map(Text::as_str).collect();
            let warnings = self.settle_removals(&view, &mut draft, revision, &exempt).await?;
            reverted.warnings.extend(warnings);
            if self.commit(draft).await?.is_some() {
                for task in &reverted.tasks {
                    self.relearn(task, Cause::Removal("a revert"), &mut reverted.warnings).await;
                }
                return Ok(reverted);
            }
        }
    }

    /// Takes back what a version did to how tasks read their cases.
    async fn undo_schemas(
        &self,
        id: VersionId,
        parent: &Version,
        version: &Version,
        now: &mut Version,
    ) -> Result<Reverted> {
        if version.cases.is_some() {
            return Err(Error::Input(format!(
                "{id} brought cases; `retract {id}` takes them back"
            )));
        }
        let mut reverted = Reverted::default();
        for task in version.schemas.keys() {
            let [before, after, today] =
                [parent, version, now].map(|version| schema(version, task));
            let undone = undone(&before, &after, today.clone());
            if undone.retracted.len() < today.retracted.len() && today.files > after.files {
                reverted.warnings.push(format!(
                    "{task} has been taught since {id}, and any case that came again then now counts twice"
                ));
            }
            if undone != today {
                now.schemas.insert(task.clone(), self.sparing(undone, now.parent).await?.to_term());
                reverted.tasks.push(task.clone());
            }
        }
        Ok(reverted)
    }

    /// Puts a theory of an old version back, unless it was learned from what no longer holds.
    async fn restore(
        &self,
        theory: Arc<Theory>,
        position: u64,
        old: &Version,
        revision: &mut Revision,
        reverted: &mut Reverted,
    ) -> Result<()> {
        let name = Text::from(theory.name());
        let is_reread = |footing: &Footing| {
            let [then, now] =
                [old, &revision.version].map(|version| schema(version, &footing.task));
            then.layout != now.layout
        };
        let is_made = theory.role.made_for().is_some();
        let why = match () {
            _ if is_made && theory.erased => "it rested on episodes that have been forgotten",
            _ if is_made && theory.rests_on.iter().any(is_reread) => {
                "its cases have since been retracted, or are read another way"
            }
            _ if is_made && !self.has_grounds(&theory, old, revision).await? => {
                "it rested on clauses that have changed"
            }
            _ if theory.erased => {
                return Err(Error::Input(format!(
                    "something has been forgotten from that version of `{name}`, so it cannot come back; load its file instead"
                )));
            }
            _ => {
                revision.put_back(theory, position, &old.theories);
                reverted.restored.push(name);
                return Ok(());
            }
        };
        reverted
            .warnings
            .push(format!("`{name}` is not restored, since {why}; `learn` makes it anew"));
        Ok(())
    }

    /// Whether the clauses that a learned theory reached in an old version are those of a revision.
    async fn has_grounds(
        &self,
        learned: &Theory,
        old: &Version,
        revision: &Revision,
    ) -> Result<bool> {
        let shelves = Shelves::new(self);
        let mut then = revision.clone();
        then.retain(|_| false);
        for position in &old.theories {
            then.put_back(restored(shelves.stored(*position).await?)?, *position, &old.theories);
        }
        Ok(then.compile().await?.grounds(learned) == revision.compile().await?.grounds(learned))
    }
}

/// The theories that differ between two versions, as the first has them. The learned ones come last,
/// since they rest on the others.
async fn differing(old: &Version, new: &Version, shelves: &mut Shelves) -> Result<Changes> {
    let [old, new] =
        [old, new].map(|version| Version { strategies: Vec::new(), ..version.clone() });
    let mut changes = shelves.changes(&old, &new).await?;
    changes.sort_by_key(|_, [old, _]| old.as_ref().is_some_and(|old| !old.rests_on.is_empty()));
    Ok(changes)
}

/// What a version changed. A learned theory that has changed again since is left as it is now.
async fn undoing(
    id: VersionId,
    parent: &Version,
    version: &Version,
    now: &View,
    shelves: &mut Shelves,
) -> Result<Changes> {
    let later = differing(version, &now.in_force.version, shelves).await?;
    let mut changes = differing(parent, version, shelves).await?;
    let is_only = changes.len() == 1 && parent.schemas == version.schemas;
    let is_learned = |name: &str| name.ends_with(LEARNED);
    if let Some(name) =
        changes.keys().find(|name| later.contains_key(*name) && (is_only || !is_learned(name)))
    {
        let instead = match version.parent {
            0 => format!("`unload {name}` takes it out"),
            parent => format!(
                "`revert --to {} --theory {name}` takes back all of that",
                VersionId(parent)
            ),
        };
        return Err(Error::Input(format!("`{name}` has changed again since {id}; {instead}")));
    }
    // What was learned before its cases were read another way is learned anew.
    changes.retain(|name, _| !later.contains_key(name) && parent.schemas == version.schemas);
    Ok(changes)
}

/// What has changed since a version, of the theories with these names or else of all.
async fn since(
    old: &Version,
    names: &[String],
    now: &View,
    shelves: &mut Shelves,
) -> Result<Changes> {
    let mut changes = differing(old, &now.in_force.version, shelves).await?;
    let is_named = |own: &str, name: &str| own == name || name.strip_suffix(".mma") == Some(own);
    let in_force = now.in_force.knowledge.theories.iter().map(|theory| theory.name());
    let known = changes.keys().map(Text::as_str).chain(in_force);
    if let Some(name) = names.iter().find(|name| known.clone().all(|own| !is_named(own, name))) {
        return Err(Error::unknown("theory", name, known));
    }
    changes.retain(|own, _| names.is_empty() || names.iter().any(|name| is_named(own, name)));
    Ok(changes)
}

/// A schema, less the change from `before` to `after`. Kinds stay if later cases have had a say in them.
pub(super) fn undone(before: &Schema, after: &Schema, mut now: Schema) -> Schema {
    fn undo<T: Clone + PartialEq>(
        before: &[T],
        after: &[T],
        now: &mut Vec<T>,
        clash: fn(&T, &T) -> bool,
    ) {
        now.retain(|item| before.contains(item) || !after.contains(item));
        let gone = before.iter().filter(|item| !after.contains(item));
        let back: Vec<T> =
            gone.filter(|item| !now.iter().any(|own| clash(own, item))).cloned().collect();
        now.extend(back);
    }
    undo(&before.renamed, &after.renamed, &mut now.renamed, |own, old| {
        [&old.0, &old.1].contains(&&own.0)
    });
    undo(&before.retracted, &after.retracted, &mut now.retracted, PartialEq::eq);
    if now.files == after.files && (&now.fields, &now.answer) == (&after.fields, &after.answer) {
        (now.fields, now.answer) = (before.fields.clone(), before.answer.clone());
        now.embedder = before.embedder.clone();
    }
    now
}
