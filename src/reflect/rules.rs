//! Rules as strategies handle them, `Head :- [Literal, ...]`, and which of them a task rests on.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::Knowledge;
use crate::solve::Fault;
use crate::term::{Term, Text};
use crate::theory::{Clause, ClauseId, DOT, Place, Predicate, Role, each_goal};

impl Knowledge {
    /// The clauses of the plain theories that a call can reach, in load order.
    pub fn written(&self) -> impl Iterator<Item = &Arc<Clause>> {
        let spare = self.theories.iter().flat_map(|theory| &theory.spare);
        let spare: HashSet<&Text> = spare.map(|(name, _)| name).collect();
        let plain = self.theories.iter().filter(|theory| theory.role == Role::Plain);
        let clauses = plain.flat_map(|theory| theory.clauses());
        clauses.filter(move |clause| clause.name.as_ref().is_none_or(|name| !spare.contains(name)))
    }

    /// The same with what has been learned, but for the rules of models.
    pub fn in_force(&self) -> impl Iterator<Item = &Arc<Clause>> {
        let learned = self.theories.iter().flat_map(|theory| match theory.role {
            Role::Learned { rules, .. } => theory.clauses().get(rules..).unwrap_or_default(),
            _ => &[],
        });
        self.written().filter(|own| !self.revised.contains_key(&own.predicate())).chain(learned)
    }

    /// A task's written methods and the rules that they reach, callers first. Other tasks are left
    /// out, as are predicates that are only facts.
    pub fn rules_of(&self, task: &str) -> Vec<&Arc<Clause>> {
        let mut defined = HashMap::<Predicate, Vec<&Arc<Clause>>>::default();
        self.written()
            .for_each(|clause| defined.entry(clause.predicate()).or_default().push(clause));
        let mut found = defined.remove(&Predicate::new(task, 2)).unwrap_or_default();
        let mut next = 0;
        while let Some(clause) = found.get(next).copied() {
            for called in calls(clause).filter(|called| !self.is_declared(called)) {
                let is_rule =
                    |clause: &&Arc<Clause>| !clause.body.is_empty() || !clause.head.is_ground();
                found.extend(
                    defined
                        .remove(&called)
                        .filter(|all| all.iter().any(is_rule))
                        .unwrap_or_default(),
                );
            }
            next += 1;
        }
        found
    }

    pub fn is_declared(&self, predicate: &Predicate) -> bool {
        predicate.arity == 2 && self.declared.contains_key(&predicate.name)
    }
}

/// The predicates that a clause calls, within control constructs too.
pub fn calls(clause: &Clause) -> impl Iterator<Item = Predicate> + use<> {
    let mut called = Vec::new();
    clause
        .body
        .iter()
        .for_each(|goal| each_goal(goal, &mut |inner| called.extend(Predicate::of(inner))));
    called.into_iter()
}

pub fn rule(head: Term, body: impl IntoIterator<Item = Term>) -> Term {
    Term::apply(":-", [head, body.into_iter().collect()])
}

/// Terms as a list in which they share no variable.
pub fn apart(terms: impl IntoIterator<Item = Term>) -> Term {
    let mut taken = 0;
    let shifted = |term: Term| {
        let first = taken;
        taken += term.variables();
        term.shifted(first)
    };
    terms.into_iter().map(shifted).collect()
}

/// A fact, a `Head :- Body` or a rule as a clause, with its variables named in order, so that
/// variants print the same.
pub fn clause(term: &Term) -> Result<Clause, Fault> {
    if !term.is_writable() {
        return Err(Fault::mismatch("a clause with no object and no null in it", term));
    }
    let (term, mut uses) = (term.compacted(), Vec::new());
    term.each_var(&mut |var| match uses.get_mut(var as usize) {
        Some(is_repeated) => *is_repeated = true,
        None => uses.push(false),
    });
    let (head, mut pending): (_, Vec<&Term>) = match term.as_goal() {
        Some((":-", [head, body])) if head.as_goal().is_some() => {
            (head.clone(), body.items().iter().rev().collect())
        }
        Some((":-", _)) | None => return Err(Fault::mismatch("a clause", &term)),
        _ => (term.clone(), Vec::new()),
    };
    let mut body = Vec::new();
    while let Some(goal) = pending.pop() {
        match goal.as_goal() {
            Some((",", [first, rest])) => pending.extend([rest, first]),
            Some(("true", [])) => {}
            _ => body.push(goal.clone()),
        }
    }
    let mut named = 0;
    let name = |is_repeated: &bool| {
        named += usize::from(*is_repeated);
        match named {
            _ if !is_repeated => "_".into(),
            ..=26 => char::from(b'@' + named as u8).to_string().into(),
            _ => format!("V{named}").into(),
        }
    };
    let (names, place) =
        (uses.iter().map(name).collect(), Place { file: Text::default(), line: 0, column: 0 });
    Ok(Clause { id: ClauseId(0), name: None, head, body, names, place })
}

/// A rule or a goal in which each division is preceded by a test of its divisor. An edit may have
/// parted it from the condition or the earlier rule that kept it from dividing by zero.
pub fn guarded(term: &Term) -> Term {
    let Some(("is" | "<" | ">" | "=<" | ">=" | "=:=" | "=\\=", [_, _])) = term.as_goal() else {
        return term.map(guarded);
    };
    let mut whole = term.clone();
    // Outer divisions come first, so the test of an inner one ends up before theirs.
    term.walk(&mut |part| {
        if let Some(("/" | "//" | "mod" | "rem" | "div", [_, divisor])) = part.as_goal()
            && divisor.as_f64().is_none()
        {
            let test = Term::apply("=\\=", [divisor.clone(), Term::Int(0)]);
            whole = Term::apply(",", [test, whole.clone()]);
        }
    });
    whole
}

/// A clause's text, whatever its variables were called and without its own name.
pub fn canonical(own: &Clause) -> String {
    clause(&own.to_term()).as_ref().unwrap_or(own).to_string()
}

/// The literals that hold a field of a problem against a value. `spare` is a variable that is free.
pub fn comparing(
    problem: &Term,
    path: &Text,
    operator: &str,
    value: &Term,
    spare: Term,
) -> Vec<Term> {
    let test = |read: Term| Term::apply(operator, [read, value.clone()]);
    let within =
        |name: &str, last: &Term| Term::apply(name, [problem.clone(), path.into(), last.clone()]);
    match operator {
        "includes" | "mentions" => vec![within(operator, value)],
        _ if !path.contains('.') => vec![test(Term::apply(DOT, [problem.clone(), path.into()]))],
        "=" => vec![within("field_at", value)],
        _ => vec![within("field_at", &spare), test(spare)],
    }
}
