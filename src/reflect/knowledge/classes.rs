//! Theories that serve a class of objects, and the scope that each object gets from them.

use std::collections::BTreeSet;
use std::sync::{Arc, RwLock};

use foldhash::HashMap;

use super::{Knowledge, Method, requests};
use crate::reflect::scope::Scope;
use crate::solve::SolveError;
use crate::term::{Term, Text};
use crate::theory::{Predicate, Role, Theory, suggest};

#[derive(Debug, Default)]
pub struct Classes {
    /// The place of each class among the theories, and then those of all that it extends.
    lineages: Vec<Vec<usize>>,
    pub tasks: BTreeSet<Text>,
    /// By the classes that they are made of.
    scopes: RwLock<HashMap<Vec<usize>, Arc<Scope>>>,
}

fn is_class(theory: &Theory) -> bool {
    matches!(theory.role, Role::Class(..))
}

impl Classes {
    pub fn new(theories: &[Arc<Theory>]) -> Result<Classes, SolveError> {
        let mut classes = Classes::default();
        for (number, theory) in theories.iter().enumerate().filter(|(_, own)| own.role.answers()) {
            let lineage = lineage(theories, number, &mut Vec::new())?;
            if is_class(theory) {
                classes.lineages.push(lineage);
                let methods = theory.clauses().iter().map(|clause| clause.predicate());
                classes.tasks.extend(methods.filter(|task| task.arity == 2).map(|task| task.name));
            }
        }
        Ok(classes)
    }
}

/// `below` are the theories that extend this one, on the way here.
fn lineage(
    theories: &[Arc<Theory>],
    number: usize,
    below: &mut Vec<usize>,
) -> Result<Vec<usize>, SolveError> {
    let mut found = vec![number];
    below.push(number);
    for (name, place) in &theories[number].extends {
        let why = match theories.iter().position(|theory| theory.name() == name) {
            _ if !is_class(&theories[number]) => {
                "only a strategy, or a theory with `:- class(field = value).`, extends another"
                    .into()
            }
            None => format!(
                "this theory extends `{name}`, and there would be no theory of that name{}",
                suggest(name, theories.iter().map(|theory| theory.name()))
            ),
            Some(parent) if below.contains(&parent) => {
                format!("`{name}` extends this theory in turn")
            }
            Some(parent) if theories[parent].is_strategy() => format!("`{name}` is a strategy"),
            Some(parent) => {
                // Every class extends the plain theories anyway.
                if is_class(&theories[parent]) {
                    found = merged([found, lineage(theories, parent, below)?].concat());
                }
                continue;
            }
        };
        return Err(SolveError::declaring(why, Predicate::new("extends", 1), place));
    }
    below.pop();
    Ok(found)
}

/// Keeps the last mention of each theory, so that it comes after all that extend it.
fn merged(mentions: Vec<usize>) -> Vec<usize> {
    let last = mentions
        .iter()
        .enumerate()
        .filter(|(place, theory)| !mentions[place + 1..].contains(theory));
    last.map(|(_, theory)| *theory).collect()
}

impl Knowledge {
    /// The scope of the classes that an object belongs to.
    pub fn scope(&self, object: &Term) -> Result<Arc<Scope>, SolveError> {
        let serves = |lineage: &&Vec<usize>| {
            let Role::Class(field, wanted) = &self.theories[lineage[0]].role else { return false };
            let is_wanted = |value: &Term| {
                value.agrees_with(wanted)
                    || (wanted.as_f64().is_some() && *value == &*wanted.to_string())
            };
            object.get(field).is_some_and(|value| value.items().iter().any(is_wanted))
        };
        self.scope_of(merged(
            self.classes.lineages.iter().filter(serves).flatten().copied().collect(),
        ))
    }

    /// The scope in which a method runs on an object: the object's own, or else that of the
    /// method's class. Also returns the method's place in it.
    pub fn scope_with(
        &self,
        object: &Term,
        method: &Method,
    ) -> Result<(Arc<Scope>, u32), SolveError> {
        let mut scope = self.scope(object)?;
        if scope.place(method.clause.id).is_none() {
            scope = self.scope_for(method.theory)?;
        }
        let place =
            scope.place(method.clause.id).expect("a method is in the scope of its own theory");
        Ok((scope, place))
    }

    /// The scope of a theory's own clauses.
    pub fn scope_for(&self, theory: usize) -> Result<Arc<Scope>, SolveError> {
        self.scope_of(
            self.classes
                .lineages
                .iter()
                .find(|lineage| lineage[0] == theory)
                .cloned()
                .unwrap_or_default(),
        )
    }

    fn scope_of(&self, classes: Vec<usize>) -> Result<Arc<Scope>, SolveError> {
        const SOUND: &str = "nothing panics under this lock";
        if classes.is_empty() {
            return Ok(self.plain.clone());
        }
        if let Some(scope) = self.classes.scopes.read().expect(SOUND).get(&classes) {
            return Ok(scope.clone());
        }
        let layers: Vec<&Theory> = classes.iter().map(|class| &*self.theories[*class]).collect();
        let scope =
            Scope::compile(&layers, &self.theories, requests(&self.declared), self.instrument)?;
        Ok(self.classes.scopes.write().expect(SOUND).entry(classes).or_insert(scope.into()).clone())
    }
}
