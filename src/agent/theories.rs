//! Loading, unloading and showing theories.

use std::fmt::Write;

use serde::Serialize;

use super::keeper::Needs;
use super::versions::Draft;
use super::{Agent, Created, Error, Result, lint};
use crate::solve::Instrument;
use crate::term::Text;
use crate::theory::Theory;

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
        let names: Vec<&str> = theories.iter().map(Theory::name).collect();
        if let Some((_, name)) =
            names.iter().enumerate().find(|(index, name)| names[..*index].contains(name))
        {
            return Err(Error::Input(format!(
                "two theories are named `{name}`, so one would replace the other"
            )));
        }
        loop {
            let view = self.view(Needs::Nothing).await?;
            let mut draft = Draft::new(view.head);
            let mut revision = draft.revise(&view, format!("load {}", names.join(" ")));
            let mut loaded = Loaded {
                theories: Vec::new(),
                created: self.created(&view).await?,
                warnings: Vec::new(),
            };
            for theory in &theories {
                let (clauses, before) = (theory.clauses().len(), revision.version.last_clause);
                let replaced =
                    draft.add(theory.clone(), &mut revision).map(|old| old.clauses().len());
                let kept = clauses - (revision.version.last_clause - before) as usize;
                loaded.theories.push(LoadedTheory {
                    name: theory.name().into(),
                    clauses,
                    replaced,
                    kept,
                });
                loaded.warnings.extend(lint::clauses(theory));
            }
            let knowledge = draft.adopt(revision).await?;
            loaded.created.tasks = knowledge
                .declared
                .keys()
                .filter(|task| !view.in_force.has_task(task))
                .cloned()
                .collect();
            loaded.warnings.extend(knowledge.program.undefined().iter().map(ToString::to_string));
            for file in
                knowledge.strategies.iter().filter(|file| names.contains(&file.theory.name()))
            {
                if file.names.is_empty() {
                    let form = "resolve(Name, Impasse, Answer)";
                    return Err(Error::Input(format!(
                        "{} is marked as a strategy, but has no clause for `{form}`",
                        file.theory.file()
                    )));
                }
                loaded.warnings.extend(
                    file.program(Instrument::Plain)?.undefined().iter().map(ToString::to_string),
                );
            }
            for task in view.in_force.version.schemas.keys() {
                loaded.warnings.extend(lint::fields(
                    &knowledge.reads(task),
                    &view.in_force.schema(task),
                    &[],
                    true,
                ));
            }
            if self.commit(draft).await?.is_some() {
                return Ok(loaded);
            }
        }
    }

    /// Takes theories out of force, as one new version. Earlier episodes are still explained by them.
    /// Returns warnings about predicates that other theories still call.
    ///
    /// # Errors
    /// There is no theory of one of these names.
    pub async fn unload(&self, names: &[&str]) -> Result<Vec<String>> {
        loop {
            let view = self.existing(Needs::Nothing).await?;
            let mut draft = Draft::new(view.head);
            let mut revision = draft.revise(&view, format!("unload {}", names.join(" ")));
            for name in names {
                let place = revision.theories.iter().position(|theory| is_named(theory, name));
                let place = place.ok_or_else(|| {
                    Error::unknown(
                        "theory",
                        name,
                        revision.theories.iter().map(|theory| theory.name()),
                    )
                })?;
                revision.theories.remove(place);
                revision.version.theories.remove(place);
            }
            let knowledge = draft.adopt(revision).await?;
            if self.commit(draft).await?.is_some() {
                return Ok(knowledge.program.undefined().iter().map(ToString::to_string).collect());
            }
        }
    }

    /// One theory or strategy as it was written or, with no name, all the clauses in force as one
    /// file that loads under any name.
    ///
    /// # Errors
    /// There is no theory of this name.
    pub async fn show(&self, name: Option<&str>) -> Result<String> {
        let knowledge = self.existing(Needs::Nothing).await?.in_force.knowledge.clone();
        if let Some(name) = name {
            let all = || knowledge.theories.iter().chain(&knowledge.shipped);
            let found = all().find(|theory| is_named(theory, name));
            return found
                .map(|theory| theory.source().into())
                .ok_or_else(|| Error::unknown("theory", name, all().map(|theory| theory.name())));
        }
        let mut text = String::new();
        for theory in &knowledge.theories {
            print(theory, &mut text).expect("writing to a string cannot fail");
        }
        Ok(text)
    }
}

fn is_named(theory: &Theory, name: &str) -> bool {
    theory.name() == name || theory.file() == name
}

fn print(theory: &Theory, out: &mut String) -> std::fmt::Result {
    writeln!(out, "{}% {}", if out.is_empty() { "" } else { "\n" }, theory.file().escape_debug())?;
    theory.tasks.iter().try_for_each(|task| writeln!(out, "{task}"))?;
    if theory.is_strategy() {
        return writeln!(out, "% It is a strategy, whose clauses need a file of their own.");
    }
    theory.dynamic.iter().try_for_each(|predicate| writeln!(out, ":- dynamic {predicate}."))?;
    for group in theory.clauses().chunk_by(|a, b| a.predicate() == b.predicate()) {
        out.push('\n');
        group.iter().try_for_each(|clause| writeln!(out, "{clause}"))?;
    }
    Ok(())
}
