//! Turns the steps of a traced solve into trees of reasons.

use std::collections::BTreeMap;
use std::iter::Peekable;
use std::slice::Iter;

use super::{Ground, Reason};
use crate::solve::{DEEPEST_STEP, Derivation, Step};
use crate::term::Term;
use crate::theory::{Clause, Predicate, Printer, field_read};

/// An explanation shows this many levels of rules, and this many siblings at each.
const DEEPEST: usize = DEEPEST_STEP - 1;
pub const WIDEST: usize = 50;

/// A reason for each of the methods that `failed`, and then the proof if there is one.
pub fn reasons<'a>(
    failed: impl Iterator<Item = &'a Clause>,
    derivation: &Derivation,
) -> Vec<Reason> {
    let failures = trees(&mut derivation.failures.iter().peekable(), 0, usize::MAX);
    let mut failures: BTreeMap<_, _> =
        failures.into_iter().map(|(step, reason)| (step.clause.id, reason)).collect();
    let failed = failed.map(|clause| {
        let unmatched = || Ground::Failed {
            place: clause.place.to_string(),
            head: clause.heading(),
            condition: None,
            values: Vec::new(),
        };
        failures.remove(&clause.id).unwrap_or_else(|| unmatched().into())
    });
    let proof = trees(&mut derivation.proof.iter().peekable(), 0, WIDEST);
    failed.chain(proof.into_iter().map(|(_, reason)| reason)).collect()
}

pub fn omitted(count: usize, what: &str) -> Option<Reason> {
    (count > 0).then(|| Ground::Omitted { what: format!("{count} more {what}") }.into())
}

/// Takes the run of steps at `depth`, and all below them, and makes trees of the first `most`.
fn trees<'a>(
    steps: &mut Peekable<Iter<'a, Step>>,
    depth: usize,
    most: usize,
) -> Vec<(&'a Step, Reason)> {
    let (mut found, mut left_out) = (Vec::new(), Vec::new());
    while let Some(step) = steps.next_if(|step| step.depth >= depth) {
        if step.depth > depth || depth >= DEEPEST || found.len() >= most {
            left_out.extend(Some(step).filter(|step| step.depth == depth));
        } else {
            found.push((step, reason(step, trees(steps, depth + 1, WIDEST))));
        }
    }
    let rest = if depth >= DEEPEST {
        Some(Ground::Omitted { what: "deeper steps".into() }.into())
    } else {
        omitted(left_out.len(), "steps")
    };
    found.extend(left_out.first().copied().zip(rest));
    found
}

fn reason(step: &Step, mut below: Vec<(&Step, Reason)>) -> Reason {
    let (clause, printer) = (&step.clause, Printer::new(&step.clause.names));
    let (place, head) = (clause.place.to_string(), clause.heading());
    if let Some(index) = step.failed_at {
        let goal = clause.body.get(index).unwrap_or(&clause.head);
        let ground = Ground::Failed {
            place,
            head,
            condition: Some(printer.show(goal)),
            values: values(goal, step),
        };
        return Reason { ground, because: below.into_iter().map(|(_, reason)| reason).collect() };
    }
    let mut because = Vec::new();
    for (index, goal) in clause.body.iter().enumerate().filter(|(_, goal)| **goal != "!") {
        let used: Vec<(&Step, Reason)> =
            below.extract_if(.., |(inner, _)| inner.serves == index).collect();
        let values = values(goal, step);
        // A call that one clause proved is told by that clause.
        let direct = matches!(&used[..], [(only, _)] if Predicate::of(goal) == Some(only.clause.predicate()));
        let used = used.into_iter().map(|(_, reason)| reason);
        if direct && values.is_empty() {
            because.extend(used);
        } else {
            let ground = Ground::Condition { condition: printer.show(goal), values };
            because.push(Reason { ground, because: used.collect() });
        }
    }
    Reason { ground: Ground::Rule { place, head, values: values(&clause.head, step) }, because }
}

/// The value of each field and variable that a goal mentions. An absent field is null.
fn values(goal: &Term, step: &Step) -> Vec<(String, Term)> {
    fn value<'a>(term: &Term, step: &'a Step) -> Option<&'a Term> {
        match (term, field_read(term)) {
            (Term::Var(var), _) => {
                step.bindings.get(*var as usize).filter(|bound| !matches!(bound, Term::Var(_)))
            }
            (_, Some((base, name))) => Some(
                value(base, step)?
                    .as_record()
                    .and_then(|record| record.get(name))
                    .unwrap_or(&Term::Null),
            ),
            _ => None,
        }
    }
    let mut found: Vec<(String, Term)> = Vec::new();
    goal.walk(&mut |term| {
        let Some(value) = value(term, step).filter(|value| value.as_record().is_none()) else {
            return;
        };
        let name = Printer::new(&step.clause.names).show(term);
        if !name.starts_with('_') && found.iter().all(|(other, _)| *other != name) {
            found.push((name, value.clone()));
        }
    });
    found
}
