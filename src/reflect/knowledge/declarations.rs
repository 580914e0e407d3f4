//! Gathers what the theories declare, and checks that it fits together.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::Method;
use crate::recall::Measure;
use crate::solve::{Fault, SolveError};
use crate::term::{Term, Text};
use crate::theory::{Comparison, Likeness, Place, Predicate, Role, Task, Theory, suggest};

type Result<T> = std::result::Result<T, SolveError>;
type Named = BTreeMap<Text, Method>;

/// The strategy that orders a task's methods by the `prefer` directives, unless it names another.
const BY_PREFERENCES: &str = "preferred";

pub fn methods(theories: &[Arc<Theory>]) -> impl Iterator<Item = Method> {
    let answering = theories.iter().enumerate().filter(|(_, theory)| theory.role.answers());
    answering.flat_map(|(number, theory)| {
        let methods = theory.clauses().iter().filter(|clause| clause.head.children().len() == 2);
        methods.map(move |clause| Method { clause: clause.clone(), theory: number })
    })
}

pub fn named(theories: &[Arc<Theory>]) -> Result<Named> {
    let mut named = Named::new();
    for method in methods(theories) {
        if let Some(name) = &method.clause.name
            && let Some(other) = named.insert(name.clone(), method.clone())
        {
            let message = format!("the method at {} is named `{name}` too", other.clause.place);
            return Err(SolveError::new(Fault::Invalid(message), Some(&method.clause)));
        }
    }
    for (name, place) in theories.iter().flat_map(|theory| &theory.spare) {
        find(&named, name, Predicate::new("spare", 1), place)?;
    }
    Ok(named)
}

fn find<'a>(
    named: &'a Named,
    name: &str,
    directive: Predicate,
    place: &Place,
) -> Result<&'a Method> {
    named.get(name).ok_or_else(|| {
        let hint = suggest(name, named.keys().map(Text::as_str));
        SolveError::declaring(format!("there is no method named `{name}`{hint}"), directive, place)
    })
}

pub fn tasks(theories: &[Arc<Theory>]) -> Result<BTreeMap<Text, Task>> {
    let mut declared = BTreeMap::new();
    for task in theories.iter().flat_map(|theory| &theory.tasks) {
        if let Some(other) = declared.insert(task.name.clone(), task.clone())
            && other.to_string() != task.to_string()
        {
            let message = format!("this task is declared with other options at {}", other.place);
            return Err(SolveError::declaring(message, Predicate::new(&task.name, 2), &task.place));
        }
    }
    Ok(declared)
}

/// Declares a metatask for each task whose methods are to be chosen, and returns their names.
pub fn choosers(
    theories: &[Arc<Theory>],
    named: &Named,
    declared: &mut BTreeMap<Text, Task>,
) -> Result<HashMap<Text, Text>> {
    let mut wanted: Vec<(Text, Term, Place)> = declared
        .values()
        .filter_map(|task| Some((task.name.clone(), task.choose.clone()?, task.place.clone())))
        .collect();
    for preference in theories.iter().flat_map(|theory| &theory.preferences) {
        let directive = || Predicate::new("prefer", 2);
        let task = |name| find(named, name, directive(), &preference.place).map(Method::task);
        let (better, worse) = (task(&preference.better)?, task(&preference.worse)?);
        if better != worse {
            let message = format!("these are methods of different tasks, {better} and {worse}");
            return Err(SolveError::declaring(message, directive(), &preference.place));
        }
        wanted.push((better.into(), BY_PREFERENCES.into(), preference.place.clone()));
    }
    let mut choosers = HashMap::default();
    for (task, strategy, place) in wanted {
        let name = Text::from(format!("choose({task})"));
        let metatask =
            declared.entry(name.clone()).or_insert_with(|| Task::new(name.clone(), place));
        metatask.strategy.get_or_insert(strategy);
        choosers.insert(task, name);
    }
    Ok(choosers)
}

pub fn written_likenesses(theories: &[Arc<Theory>]) -> impl Iterator<Item = &Likeness> {
    let written = theories.iter().filter(|theory| !matches!(theory.role, Role::Learned { .. }));
    written.flat_map(|theory| &theory.likenesses)
}

/// Learned weights only count for a task that declares no similarity.
pub fn measures(theories: &[Arc<Theory>]) -> Result<HashMap<Text, Arc<Measure>>> {
    let mut measures = HashMap::<Text, Measure>::default();
    let declared: Vec<&Text> =
        written_likenesses(theories).map(|likeness| &likeness.task).collect();
    let learned = theories
        .iter()
        .flat_map(|theory| &theory.likenesses)
        .filter(|likeness| !declared.contains(&&likeness.task));
    for likeness in written_likenesses(theories).chain(learned) {
        let refuse = |message| {
            SolveError::declaring(message, Predicate::new("similarity", 3), &likeness.place)
        };
        let facts = match &likeness.comparison {
            Comparison::Taxonomy(name) => facts(theories, &Predicate::new(name, 2)),
            Comparison::Table(name) => facts(theories, &Predicate::new(name, 3)),
            _ => Ok(Vec::new()),
        };
        let measure = measures.entry(likeness.task.clone()).or_default();
        facts.and_then(|facts| measure.declare(likeness, &facts)).map_err(refuse)?;
    }
    Ok(measures.into_iter().map(|(task, measure)| (task, measure.into())).collect())
}

/// The arguments of each clause of a predicate that is only facts.
fn facts<'a>(
    theories: &'a [Arc<Theory>],
    predicate: &Predicate,
) -> std::result::Result<Vec<&'a [Term]>, String> {
    let plain = theories.iter().filter(|theory| theory.role == Role::Plain);
    let clauses = || {
        plain
            .clone()
            .flat_map(|theory| theory.clauses())
            .filter(|clause| clause.predicate() == *predicate)
    };
    if let Some(rule) = clauses().find(|clause| !clause.body.is_empty() || !clause.head.is_ground())
    {
        return Err(format!(
            "{predicate} must be facts without variables, and {} is not one",
            rule.place
        ));
    }
    Some(clauses().map(|clause| clause.head.children()).collect::<Vec<_>>())
        .filter(|facts| !facts.is_empty())
        .ok_or_else(|| format!("no plain theory has facts of {predicate}"))
}
