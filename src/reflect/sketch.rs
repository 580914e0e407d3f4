//! The draft of a learned theory, as the steps of a plan leave it.

use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::{Knowledge, Revision, rules};
use crate::learn::{Desk, Model};
use crate::solve::Fault;
use crate::term::{Term, Text};
use crate::theory::{Clause, Predicate, Role};

/// What one step has made.
#[derive(Default)]
pub struct Change {
    /// The list that it gave.
    pub items: Term,
    pub desk: Option<Desk>,
    pub replies: Vec<(Text, bool)>,
}

#[derive(Clone, Default)]
pub struct Sketch {
    /// The rules of each predicate that it defines anew.
    defined: IndexMap<Predicate, Vec<Term>, RandomState>,
    /// The rules that it adds after those.
    added: Vec<(Predicate, Term)>,
    /// The other items of its revision.
    items: Vec<Term>,
    /// What has been left for later steps.
    pub(super) notes: Vec<Term>,
    pub desk: Option<Desk>,
    replies: Vec<(Text, bool)>,
}

fn as_rule(clause: &Clause) -> Term {
    rules::rule(clause.head.clone(), clause.body.iter().cloned()).compacted()
}

impl Sketch {
    /// One that has the clauses which a task has learned so far.
    pub fn continuing(task: &str, knowledge: &Knowledge) -> Sketch {
        let mut sketch = Sketch::default();
        let Some((theory, _)) = knowledge.learned(task) else { return sketch };
        let Role::Learned { rules, .. } = theory.role else { return sketch };
        for clause in theory.clauses().iter().skip(rules) {
            let predicate = clause.predicate();
            // Its methods come after the written ones, unless it has revised those.
            if predicate == Predicate::new(task, 2) && !theory.revised.contains(&predicate) {
                sketch.added.push((predicate, as_rule(clause)));
            } else {
                sketch.defined.entry(predicate).or_default().push(as_rule(clause));
            }
        }
        sketch
    }

    /// Written clauses, with its own rules in place of those of the same predicates. Only predicates
    /// that are `wanted` are added.
    pub(super) fn over<'a>(
        &self,
        written: impl Iterator<Item = &'a Arc<Clause>>,
        wanted: impl Fn(&Predicate) -> bool,
    ) -> Vec<Term> {
        let kept = written.filter(|clause| !self.defined.contains_key(&clause.predicate()));
        let own = self.defined.iter().filter(|(predicate, _)| wanted(predicate));
        let own = own.flat_map(|(_, rules)| rules).cloned();
        let added = self.added.iter().filter(|(predicate, _)| wanted(predicate));
        kept.map(|clause| as_rule(clause))
            .chain(own)
            .chain(added.map(|(_, rule)| rule.clone()))
            .collect()
    }

    pub fn take_in(&mut self, change: &Change, knowledge: &Knowledge) -> Result<(), Fault> {
        let Term::List(items) = &change.items else {
            return Err(Fault::mismatch("a list of clauses", &change.items));
        };
        for item in items.iter() {
            match item.as_goal() {
                Some(("note", [note])) => self.notes.push(note.compacted()),
                Some(("rules", [Term::List(rules)])) => self.redefine(rules)?,
                Some((verb @ ("assert" | "retract"), [clause])) => {
                    let clause = rules::clause(clause)?;
                    let (predicate, rule) = (clause.predicate(), as_rule(&clause));
                    let written = knowledge.written().filter(|own| own.predicate() == predicate);
                    let rules = self.defined.entry(predicate.clone());
                    let rules = rules.or_insert_with(|| written.map(|own| as_rule(own)).collect());
                    match verb {
                        "retract" => rules.retain(|own| *own != rule),
                        _ => rules.extend((!rules.contains(&rule)).then_some(rule)),
                    }
                }
                _ if Revision::is_remark(item) => self.items.push(item.clone()),
                _ => {
                    let clause = rules::clause(item)?;
                    self.added.push((clause.predicate(), as_rule(&clause)));
                }
            }
        }
        match (&mut self.desk, &change.desk) {
            (Some(own), Some(desk)) => own.take_in(desk),
            (own @ None, desk) => own.clone_from(desk),
            _ => {}
        }
        self.replies.extend_from_slice(&change.replies);
        Ok(())
    }

    fn redefine(&mut self, rules: &[Term]) -> Result<(), Fault> {
        let mut defined = IndexMap::<Predicate, Vec<Term>>::new();
        for rule in rules {
            let clause = rules::clause(rule)?;
            defined.entry(clause.predicate()).or_default().push(as_rule(&clause));
        }
        self.defined.extend(defined);
        Ok(())
    }

    /// The desk of its model, if it has one.
    pub fn fitted(&self) -> Option<&Desk> {
        let has_model = self.items.contains(&Revision::MODEL.into());
        self.desk.as_ref().filter(|desk| has_model && desk.is_blended())
    }

    pub fn revision(
        &self,
        task: &str,
        strategy: &Term,
        knowledge: &Knowledge,
    ) -> Result<Revision, Fault> {
        let never = |Predicate { name, arity }: &Predicate| {
            let args: Vec<Term> = (0..*arity as u32).map(Term::Var).collect();
            vec![rules::rule(Term::apply(name.clone(), args), ["fail".into()])]
        };
        let rules = self.defined.iter().flat_map(|(predicate, rules)| {
            if rules.is_empty() { never(predicate) } else { rules.clone() }
        });
        let rules = Term::apply("rules", [rules.collect()]);
        let others = self.added.iter().map(|(_, rule)| rule).chain(&self.items);
        let items = [rules].into_iter().chain(others.cloned()).collect();
        Ok(Revision {
            model: self.fitted().map(|desk| Model::of(desk).into()),
            replies: self.replies.clone(),
            ..Revision::read(task, strategy, &items, knowledge)?
        })
    }
}
