//! Finds which fields of a problem a task's rules read, by following the problem through calls.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::expand::read;
use super::{Clause, Place, Predicate, each_goal};
use crate::term::{Term, Text};

/// How rules use a field.
#[derive(Debug)]
pub struct Use {
    /// The first clause that reads it.
    pub place: Place,
    /// The values that it is matched against.
    pub literals: Vec<(Term, Place)>,
}

/// The top-level fields that the methods of `task` read.
pub fn fields_read<'a>(
    clauses: impl Iterator<Item = &'a Arc<Clause>>,
    task: &str,
) -> BTreeMap<Text, Use> {
    let mut rules: HashMap<Predicate, Vec<&Clause>> = HashMap::default();
    for clause in clauses.filter(|clause| !clause.names.is_empty()) {
        rules.entry(clause.predicate()).or_default().push(clause);
    }
    let (mut fields, mut seen) = (BTreeMap::new(), HashSet::default());
    let mut pending = vec![(Predicate::new(task, 2), 0)];
    while let Some(next) = pending.pop() {
        let Some(clauses) = rules.get(&next.0).filter(|_| seen.insert(next.clone())) else {
            continue;
        };
        for clause in clauses {
            let problem @ Term::Var(_) = &clause.head.children()[next.1] else { continue };
            for term in std::iter::once(&clause.head).chain(&clause.body) {
                term.walk(&mut |inner| {
                    let (field, literal) = match inner.as_goal() {
                        Some((
                            "=" | "\\=" | "==" | "\\==",
                            [field, literal @ (Term::Text(_) | Term::Int(_))],
                        )) => (field, Some(literal)),
                        _ => (inner, None),
                    };
                    if let Some((_, name)) = read(field).filter(|(base, _)| *base == problem) {
                        let used = fields.entry(name.into()).or_insert_with(|| Use {
                            place: clause.place.clone(),
                            literals: Vec::new(),
                        });
                        used.literals
                            .extend(literal.map(|literal| (literal.clone(), clause.place.clone())));
                    }
                });
            }
            for condition in &clause.body {
                each_goal(condition, &mut |goal| {
                    let passed =
                        goal.children().iter().enumerate().filter(|(_, arg)| *arg == problem);
                    pending.extend(
                        passed.filter_map(|(index, _)| Some((Predicate::of(goal)?, index))),
                    );
                });
            }
        }
    }
    fields
}
