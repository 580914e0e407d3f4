//! Derivations: which clauses proved a goal, and on which condition the others failed.
//!
//! A traced program reports each clause's entry, conditions and exit. Events that backtracking has
//! not undone are the proof. Attempts, which it never undoes, keep how far each clause once got.

use std::sync::Arc;

use super::cell::{Cell, Tag};
use super::heap::Heap;
use crate::term::Term;
use crate::theory::Clause;

/// How much of a failure is explained: levels of clauses, clauses for a condition, clauses in all.
const DEEPEST_ATTEMPT: usize = 5;
const MOST_CAUSES: usize = 12;
const MOST_ATTEMPTS: usize = 200_000;

/// A proof is recorded to this many levels of clauses.
pub const DEEPEST_STEP: usize = 13;

/// One use of a clause.
#[derive(Clone, Debug)]
pub struct Step {
    /// How many clauses it was called within.
    pub depth: usize,
    /// Which condition of the step above it was called for.
    pub serves: usize,
    /// The clause.
    pub clause: Arc<Clause>,
    /// The value of each of its variables, with large terms cut short.
    pub bindings: Vec<Term>,
    /// The furthest condition that it reached, if it failed. One past the body is a field in its head.
    pub failed_at: Option<usize>,
}

/// Trees of steps, each flattened with parents first.
#[derive(Clone, Debug, Default)]
pub struct Derivation {
    /// The methods that failed. Below each are the clauses that decided its failing condition.
    pub failures: Vec<Step>,
    /// The method that succeeded, and the clauses that it used, to [`DEEPEST_STEP`].
    pub proof: Vec<Step>,
}

#[derive(Clone, Copy)]
pub struct Event {
    /// The condition event that is running after this one.
    context: Option<usize>,
    what: What,
}

#[derive(Clone, Copy)]
enum What {
    Enter {
        variables: Cell,
        depth: usize,
        attempt: Option<usize>,
    },
    /// `furthest` is whether the clause has never come this far before.
    Condition {
        entry: usize,
        index: usize,
        furthest: bool,
    },
    Exit,
}

struct Attempt {
    step: Step,
    causes: Vec<usize>,
}

#[derive(Default)]
pub struct Tracer {
    pub events: Vec<Event>,
    /// The clause of each entry event by its number, kept apart so that dropping events costs nothing.
    clauses: Vec<Option<Arc<Clause>>>,
    attempts: Vec<Attempt>,
    roots: Vec<usize>,
}

impl Tracer {
    pub fn reset(&mut self) {
        self.events.clear();
        self.clauses.clear();
        self.attempts.clear();
        self.roots.clear();
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.events[..]) + size_of_val(&self.clauses[..])
    }

    /// Records that a clause's head matched, and returns the event's number. A clause that is too deep
    /// gets a number that is no event's, so its conditions and its exit are passed over.
    pub fn enter(&mut self, clause: Arc<Clause>, variables: Cell, heap: &Heap) -> usize {
        let context = self.events.last().and_then(|event| event.context);
        let (depth, serves, parent) = match self.caller(context) {
            Some((What::Enter { depth, attempt, .. }, index, furthest)) => {
                (depth + 1, index, attempt.filter(|_| furthest))
            }
            _ => (0, 0, None),
        };
        if depth >= DEEPEST_STEP {
            return u32::MAX as usize;
        }
        let number = self.attempts.len();
        let siblings = match parent {
            _ if number >= MOST_ATTEMPTS || depth >= DEEPEST_ATTEMPT => None,
            Some(parent) => {
                Some(&mut self.attempts[parent].causes).filter(|causes| causes.len() < MOST_CAUSES)
            }
            None => (depth == 0).then_some(&mut self.roots),
        };
        let attempt = siblings.map(|siblings| siblings.push(number)).map(|()| {
            let step = Step {
                depth,
                serves,
                clause: clause.clone(),
                bindings: bindings(variables, heap),
                failed_at: None,
            };
            self.attempts.push(Attempt { step, causes: Vec::new() });
            number
        });
        self.events.push(Event { context, what: What::Enter { variables, depth, attempt } });
        self.clauses.resize(self.events.len() - 1, None);
        self.clauses.push(Some(clause));
        self.events.len() - 1
    }

    pub fn condition(&mut self, entry: usize, index: usize, heap: &Heap) {
        let Some(&Event { what: What::Enter { variables, attempt, .. }, .. }) =
            self.events.get(entry)
        else {
            return;
        };
        let attempt = attempt
            .map(|attempt| &mut self.attempts[attempt])
            .filter(|attempt| attempt.step.failed_at < Some(index));
        let furthest = attempt.is_some();
        if let Some(attempt) = attempt {
            (attempt.step.failed_at, attempt.step.bindings) =
                (Some(index), bindings(variables, heap));
            attempt.causes.clear();
        }
        self.events.push(Event {
            context: Some(self.events.len()),
            what: What::Condition { entry, index, furthest },
        });
    }

    pub fn exit(&mut self, entry: usize, heap: &Heap) {
        let Some(&Event { what: What::Enter { variables, attempt, .. }, context }) =
            self.events.get(entry)
        else {
            return;
        };
        if let Some(attempt) = attempt
            .map(|attempt| &mut self.attempts[attempt])
            .filter(|attempt| !attempt.succeeded())
        {
            (attempt.step.failed_at, attempt.step.bindings) =
                (Some(usize::MAX), bindings(variables, heap));
            attempt.causes.clear();
        }
        self.events.push(Event { context, what: What::Exit });
    }

    /// The entry of the clause that a condition event belongs to, and what that event says.
    fn caller(&self, context: Option<usize>) -> Option<(What, usize, bool)> {
        let What::Condition { entry, index, furthest } = self.events[context?].what else {
            return None;
        };
        Some((self.events[entry].what, index, furthest))
    }

    pub fn derivation(&self, heap: &Heap, solved: bool) -> Derivation {
        let mut derivation = Derivation::default();
        for root in
            self.roots.iter().map(|root| &self.attempts[*root]).filter(|root| !root.succeeded())
        {
            self.explain(root, &mut derivation.failures);
        }
        for (event, clause) in self.events.iter().zip(&self.clauses).filter(|_| solved) {
            if let (What::Enter { variables, depth, .. }, Some(clause)) = (event.what, clause) {
                let serves = self.caller(event.context).map_or(0, |(_, index, _)| index);
                let (clause, bindings) = (clause.clone(), bindings(variables, heap));
                derivation.proof.push(Step { depth, serves, clause, bindings, failed_at: None });
            }
        }
        derivation
    }

    /// A condition that failed although a clause held, such as a negation, is explained by that clause.
    fn explain(&self, attempt: &Attempt, steps: &mut Vec<Step>) {
        steps.push(Step {
            failed_at: attempt.step.failed_at.filter(|_| !attempt.succeeded()),
            ..attempt.step.clone()
        });
        let causes = attempt.causes.iter().map(|cause| &self.attempts[*cause]);
        let held = causes.clone().any(Attempt::succeeded);
        causes
            .filter(|cause| cause.succeeded() == held)
            .for_each(|cause| self.explain(cause, steps));
    }
}

impl Attempt {
    /// Success is recorded as reaching further than any condition.
    fn succeeded(&self) -> bool {
        self.step.failed_at == Some(usize::MAX)
    }
}

fn bindings(variables: Cell, heap: &Heap) -> Vec<Term> {
    let cells = std::iter::successors(Some(heap.deref(variables)), |list| {
        Some(heap.deref(*heap.cells.get(list.index() + 1)?))
    });
    cells
        .take_while(|list| list.is(Tag::List))
        .take(heap.cells.len())
        .map(|list| heap.sketch(heap.cells[list.index()]))
        .collect()
}
