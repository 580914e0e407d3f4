//! Loading, unloading and showing theories.

use std::fmt::Write;
use std::sync::Arc;

use serde::Serialize;

use super::keeper::{Needs, View};
use super::versions::{self, Draft};
use super::{Agent, Created, Error, Result, lint};
use crate::reflect::{Knowledge, Revision, canonical};
use crate::solve::{Fault, Instrument, SolveError};
use crate::term::{Term, Text};
use crate::theory::{Clause, Predicate, Role, Theory};

/// What [`Agent::load`] did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Loaded {
    /// The theories, as they were given.
    pub theories: Vec<LoadedTheory>,
    /// What did not exist before.
    pub created: Created,
    /// Likely mistakes, each with its place.
    pub warnings: Vec<String>,
}

/// One theory that was loaded.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LoadedTheory {
    /// Its name.
    pub name: Text,
    /// How many clauses it has.
    pub clauses: usize,
    /// How many clauses the theory that it replaced had, if there was one.
    pub replaced: Option<usize>,
    /// How many clauses the two have in common.
    pub kept: usize,
}

impl Agent {
    /// Adds theories, or replaces those of the same names, as one new version. Clauses are tried in
    /// load order, which replacing a theory keeps.
    ///
    /// # Errors
    /// A theory defines part of the language, or declares a task wrongly.
    pub async fn load(&self, theories: impl IntoIterator<Item = Theory>) -> Result<Loaded> {
        let theories: Vec<Theory> = theories.into_iter().collect();
        loop {
            let view = self.view(Needs::Nothing).await?;
            let (draft, loaded) = self.loading(&view, None, &theories, &[]).await?;
            if self.commit(draft).await?.is_some() {
                return Ok(loaded);
            }
        }
    }

    /// [Loads](Agent::load) theories into every agent of the memory, once each is known to take them.
    ///
    /// # Errors
    /// As for [`Agent::load`], for any of the agents. The error names it.
    pub async fn load_everywhere(&self, theories: Vec<Theory>) -> Result<Vec<(Text, Loaded)>> {
        let (agents, mut all) = (self.everyone().await?, Vec::new());
        for agent in &agents {
            let check = async {
                agent.loading(&agent.view(Needs::Nothing).await?, None, &theories, &[]).await
            };
            check.await.map_err(|error| agent.own(error))?;
        }
        for agent in agents {
            let loaded = agent.load(theories.clone()).await.map_err(|error| agent.own(error))?;
            all.push((agent.name, loaded));
        }
        Ok(all)
    }

    /// The commit that would load theories, and take out those that are named in `without`.
    pub(super) async fn loading(
        &self,
        view: &View,
        reason: Option<String>,
        theories: &[Theory],
        without: &[String],
    ) -> Result<(Draft, Loaded)> {
        let names: Vec<&str> = theories.iter().map(Theory::name).collect();
        if let Some((_, name)) =
            names.iter().enumerate().find(|(index, name)| names[..*index].contains(name))
        {
            return Err(Error::Input(format!(
                "two theories are named `{name}`, so one would replace the other"
            )));
        }
        let (mut draft, in_force) = (Draft::new(view.head), &view.in_force);
        let mut revision =
            draft.revise(view, reason.unwrap_or_else(|| format!("load {}", names.join(" "))));
        revision.retain(|theory| !without.iter().any(|name| theory.is_named(name)));
        let mut loaded = Loaded {
            theories: Vec::new(),
            created: self.created(view).await?,
            warnings: Vec::new(),
        };
        for theory in theories {
            let (clauses, before) = (theory.clauses().len(), revision.version.last_clause);
            let replaced = draft.add(theory.clone(), &mut revision).map(|old| old.clauses().len());
            let kept = clauses - (revision.version.last_clause - before) as usize;
            loaded.theories.push(LoadedTheory {
                name: theory.name().into(),
                clauses,
                replaced,
                kept,
            });
            loaded.warnings.extend(lint::clauses(theory));
        }
        loaded.warnings.extend(self.unlearn(&in_force.knowledge, &mut revision, &names).await?);
        let knowledge = draft.adopt(revision).await?;
        self.check_declared(&in_force.knowledge, &knowledge, theories)?;
        let is_new = |task: &&Text| {
            !in_force.has_task(task) && knowledge.choosers.values().all(|chooser| chooser != *task)
        };
        loaded.created.tasks = knowledge.declared.keys().filter(is_new).cloned().collect();
        loaded.warnings.extend(self.check_programs(&knowledge, &names)?);
        let tasks: Vec<&str> = in_force.tasks().chain(knowledge.tasks()).collect();
        loaded.warnings.extend(lint::stray_likenesses(&knowledge.theories, &tasks));
        loaded.warnings.extend(lint::lost_spares(&in_force.knowledge, &knowledge));
        for task in in_force.version.schemas.keys() {
            let schema = in_force.schema(task);
            loaded.warnings.extend(lint::likenesses(&knowledge.theories, task, &schema));
            loaded.warnings.extend(lint::fields(&knowledge.reads(task), &schema, &[], true));
        }
        Ok((draft, loaded))
    }

    /// Takes theories out of force, as one new version. Earlier episodes are still explained by them.
    /// Returns warnings about predicates that other theories still call, and about what is unlearned.
    ///
    /// # Errors
    /// There is no theory of one of these names.
    pub async fn unload(&self, names: &[&str]) -> Result<Vec<String>> {
        loop {
            let view = self.existing(Needs::Nothing).await?;
            let mut draft = Draft::new(view.head);
            let mut revision = draft.revise(&view, format!("unload {}", names.join(" ")));
            for name in names {
                named(&revision.theories, name)?;
                revision.retain(|theory| !theory.is_named(name));
            }
            let warnings = self.settle_removals(&view, &mut draft, revision, &[]).await?;
            if self.commit(draft).await?.is_some() {
                return Ok(warnings);
            }
        }
    }

    /// Adopts a revision that may have lost clauses, less what was learned from those unless it is
    /// `exempt`. Returns warnings.
    pub(super) async fn settle_removals(
        &self,
        view: &View,
        draft: &mut Draft,
        mut revision: versions::Revision,
        exempt: &[&str],
    ) -> Result<Vec<String>> {
        let old = &view.in_force.knowledge;
        let mut warnings = self.unlearn(old, &mut revision, exempt).await?;
        let new = draft.adopt(revision).await?;
        self.check_declared(old, &new, &[])?;
        warnings.extend(new.plain.program.undefined().iter().map(ToString::to_string));
        warnings.extend(lint::lost_spares(old, &new));
        Ok(warnings)
    }

    /// Checks the strategies that tasks name. A name that another program binds is left alone.
    fn check_declared(&self, old: &Knowledge, new: &Knowledge, loaded: &[Theory]) -> Result<()> {
        for task in new.declared.values() {
            if let Some(strategy) = &task.strategy
                && let Err(fault) = new.check_strategy(strategy, &self.bound)
                && (loaded.iter().any(|theory| theory.file() == task.place.file)
                    || old.check_strategy(strategy, &self.bound).is_ok())
            {
                return Err(SolveError::declaring(
                    fault.to_string(),
                    Predicate::new(&task.name, 2),
                    &task.place,
                )
                .into());
            }
        }
        Ok(())
    }

    /// Compiles the theories of these names, and warns of calls that reach nothing.
    fn check_programs(&self, knowledge: &Knowledge, names: &[&str]) -> Result<Vec<String>> {
        let mut undefined = knowledge.plain.program.undefined();
        let parents = knowledge.strategies.iter().flat_map(|file| &file.theory.extends);
        let is_extended = |theory: &Theory| parents.clone().any(|(name, _)| name == theory.name());
        for (number, theory) in knowledge
            .theories
            .iter()
            .enumerate()
            .filter(|(_, theory)| names.contains(&theory.name()))
        {
            let file = knowledge.strategies.iter().find(|file| Arc::ptr_eq(&file.theory, theory));
            let why = match (&theory.role, file) {
                (_, Some(file)) if file.names.is_empty() && !is_extended(theory) => {
                    "is marked as a strategy, but has no clause for `resolve(Name, Impasse, Answer)` or `learn(Name, Task, Revision)`"
                }
                (_, Some(file)) => {
                    let is_unbound = |error: &SolveError| !matches!(&*error.fault, Fault::Undefined { predicate, .. } if self.bound.predicates.contains(predicate));
                    undefined.extend(
                        file.program(Instrument::Plain)?.undefined().into_iter().filter(is_unbound),
                    );
                    continue;
                }
                (Role::Proposed { .. }, _) => {
                    "is marked as proposed; `mma proposals --accept` takes a proposal up"
                }
                (Role::Learned { task, .. }, _)
                    if theory.file() != Revision::file(task, "learned") =>
                {
                    "is marked as learned; to keep its clauses as written ones, take that directive out"
                }
                _ => {
                    let more = knowledge.scope_for(number)?.program.undefined();
                    undefined.extend(
                        more.into_iter()
                            .filter(|error| !undefined.contains(error))
                            .collect::<Vec<_>>(),
                    );
                    continue;
                }
            };
            return Err(Error::Input(format!("{} {why}", theory.file())));
        }
        Ok(undefined.iter().map(ToString::to_string).collect())
    }

    /// One theory or strategy as it was written or, with no name, all the clauses in force as one
    /// file that loads under any name.
    ///
    /// # Errors
    /// There is no theory of this name.
    pub async fn show(&self, name: Option<&str>) -> Result<String> {
        let knowledge = self.consulted(Needs::Nothing).await?.0.in_force.knowledge.clone();
        if let Some(name) = name {
            let all = knowledge.theories.iter().chain(&knowledge.shipped);
            return Ok(named(all, name)?.source().into());
        }
        let mut text = String::new();
        let (learned, written): (Vec<_>, Vec<_>) = knowledge
            .theories
            .iter()
            .filter(|theory| !matches!(theory.role, Role::Proposed { .. }))
            .partition(|theory| matches!(theory.role, Role::Learned { .. }));
        for theory in written.into_iter().chain(learned) {
            print(theory, &knowledge, &mut text).expect("writing to a string cannot fail");
        }
        Ok(text)
    }
}

/// The theory of this name, or else an error that suggests one.
pub(super) fn named<'a>(
    theories: impl IntoIterator<Item = &'a Arc<Theory>> + Clone,
    name: &str,
) -> Result<&'a Arc<Theory>> {
    let names = theories.clone().into_iter().map(|theory| theory.name());
    let found = theories.into_iter().find(|theory| theory.is_named(name));
    found.ok_or_else(|| Error::unknown("theory", name, names))
}

fn print(theory: &Theory, knowledge: &Knowledge, out: &mut String) -> std::fmt::Result {
    writeln!(out, "{}% {}", if out.is_empty() { "" } else { "\n" }, theory.file().escape_debug())?;
    theory.tasks.iter().try_for_each(|task| writeln!(out, "{task}"))?;
    theory.likenesses.iter().try_for_each(|likeness| writeln!(out, "{likeness}"))?;
    let is_shown = |name: &Text| {
        knowledge
            .method(&name.into())
            .is_some_and(|method| knowledge.plain.place(method.clause.id).is_some())
    };
    for (name, _) in theory.spare.iter().filter(|(name, _)| is_shown(name)) {
        writeln!(out, ":- spare({}).", Term::from(name))?;
    }
    for stated in theory
        .preferences
        .iter()
        .filter(|stated| is_shown(&stated.better) && is_shown(&stated.worse))
    {
        writeln!(out, "{stated}")?;
    }
    match &theory.role {
        Role::Strategy => {
            return writeln!(out, "% It is a strategy, whose clauses need a file of their own.");
        }
        Role::Class(..) => {
            return writeln!(out, "% It serves a class, whose clauses need a file of their own.");
        }
        Role::Learned { strategy, .. } => writeln!(out, "% It was learned by {strategy}.")?,
        Role::Plain | Role::Proposed { .. } => {}
    }
    theory.dynamic.iter().try_for_each(|predicate| writeln!(out, ":- dynamic {predicate}."))?;
    for (goal, chance) in &theory.assumable {
        writeln!(out, ":- {}.", Term::apply("assumable", [goal.clone(), Term::number(*chance)]))?;
    }
    // A model's rules only apply where all other methods have failed.
    let mut clauses = theory.clauses().to_vec();
    if let Role::Learned { rules, .. } = theory.role {
        clauses.rotate_left(rules.min(theory.clauses().len()));
    }
    // A method that a revision has replaced can still be called by its name.
    let mut replaced = Vec::new();
    clauses.retain(|clause| {
        let reviser =
            knowledge.revised.get(&clause.predicate()).filter(|_| theory.role == Role::Plain);
        let Some((learned, _)) = reviser.and_then(|task| knowledge.learned(task)) else {
            return true;
        };
        let is_kept = || learned.clauses().iter().any(|own| canonical(own) == canonical(clause));
        clause
            .name
            .as_ref()
            .filter(|_| !is_kept())
            .inspect(|name| replaced.push(Term::from(*name)))
            .is_some()
    });
    replaced.iter().try_for_each(|name| writeln!(out, ":- spare({name})."))?;
    for group in clauses.chunk_by(|a, b| a.predicate() == b.predicate()) {
        out.push('\n');
        for clause in group {
            // A written method that a revision has kept keeps its name.
            let is_same =
                |own: &&Arc<Clause>| own.name.is_some() && canonical(own) == canonical(clause);
            let same = (!theory.revised.is_empty()).then(|| knowledge.written().find(is_same));
            writeln!(out, "{}", same.flatten().unwrap_or(clause))?;
        }
    }
    Ok(())
}
