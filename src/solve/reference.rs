//! A naive interpreter over source terms, to give the machine a second opinion.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use crate::term::{CONS, Term};
use crate::theory::Clause;

/// How a goal's search ended.
#[derive(PartialEq)]
enum Flow {
    Failed,
    /// A cut asks for no more alternatives, up to the call with this number.
    Cut(u32),
    /// The program is outside what is compared: it makes a cyclic term, has a fault or runs long.
    Unfit,
}

pub struct Reference<'a> {
    clauses: &'a [Arc<Clause>],
    bindings: RefCell<Vec<Option<Term>>>,
    calls: Cell<u32>,
}

/// The same term with every list as nested pairs.
pub fn paired(term: &Term) -> Term {
    let Some((items, tail)) = term.as_cons() else { return term.map(paired) };
    items.iter().rfold(tail.map_or(Term::from_iter([]), paired), |rest, item| {
        Term::apply(CONS, [paired(item), rest])
    })
}

impl<'a> Reference<'a> {
    /// Each solution of `goal` as an instance of it, unless the program is unfit.
    pub fn solve(clauses: &'a [Arc<Clause>], goal: &Term, variables: usize) -> Option<Vec<Term>> {
        let reference = Reference {
            clauses,
            bindings: RefCell::new(vec![None; variables]),
            calls: Cell::new(0),
        };
        reference.all(&paired(goal), &paired(goal))
    }

    fn all(&self, template: &Term, goal: &Term) -> Option<Vec<Term>> {
        let found = RefCell::new(Vec::new());
        let collect = || {
            found.borrow_mut().push(self.resolved(template));
            Flow::Failed
        };
        (self.call(goal, &collect) != Flow::Unfit).then(|| found.take())
    }

    fn call(&self, goal: &Term, then: &dyn Fn() -> Flow) -> Flow {
        self.within_cut(|own| self.prove(goal, own, then))
    }

    fn within_cut(&self, search: impl FnOnce(u32) -> Flow) -> Flow {
        let own = self.calls.replace(self.calls.get() + 1);
        match if own > 3000 { Flow::Unfit } else { search(own) } {
            Flow::Cut(level) if level == own => Flow::Failed,
            other => other,
        }
    }

    fn prove(&self, goal: &Term, level: u32, then: &dyn Fn() -> Flow) -> Flow {
        let test = |holds: Option<bool>| {
            holds.map_or(Flow::Unfit, |holds| if holds { then() } else { Flow::Failed })
        };
        let or = |first: Flow, second: &dyn Fn() -> Flow| {
            if first == Flow::Failed { second() } else { first }
        };
        let branch = |condition: &Term, yes: &Term, no: &Term| {
            self.within_cut(|own| {
                let taken =
                    self.call(condition, &|| or(self.prove(yes, level, then), &|| Flow::Cut(own)));
                or(taken, &|| self.prove(no, level, then))
            })
        };
        match goal.as_goal().expect("generated goals are callable") {
            ("true", []) => then(),
            ("fail", []) => Flow::Failed,
            ("!", []) => or(then(), &|| Flow::Cut(level)),
            (",", [a, b]) => self.prove(a, level, &|| self.prove(b, level, then)),
            (";", [a, b]) => match a.as_goal() {
                Some(("->", [condition, yes])) => branch(condition, yes, b),
                _ => or(self.prove(a, level, then), &|| self.prove(b, level, then)),
            },
            ("->", [condition, yes]) => branch(condition, yes, &"fail".into()),
            ("\\+", [inner]) => branch(inner, &"fail".into(), &"true".into()),
            ("call", [inner]) => self.call(inner, then),
            ("findall", [template, inner, list]) => match self.all(template, inner) {
                Some(found) => self.unified(
                    list,
                    &found.iter().rfold(Term::from_iter([]), |rest, one| {
                        Term::apply(CONS, [self.copy(one), rest])
                    }),
                    then,
                ),
                None => Flow::Unfit,
            },
            ("=", [a, b]) => self.unified(a, b, then),
            ("\\=", _) => {
                self.prove(&Term::apply("\\+", [Term::apply("=", goal.children())]), level, then)
            }
            ("==", [a, b]) => test(Some(self.resolved(a) == self.resolved(b))),
            ("var", [a]) => test(Some(matches!(self.resolved(a), Term::Var(_)))),
            ("integer", [a]) => test(Some(matches!(self.resolved(a), Term::Int(_)))),
            ("copy_term", [a, b]) => self.unified(b, &self.copy(&self.resolved(a)), then),
            ("is", [a, b]) => {
                self.value(b).map_or(Flow::Unfit, |value| self.unified(a, &Term::Int(value), then))
            }
            ("<", [a, b]) => test(self.value(a).zip(self.value(b)).map(|(a, b)| a < b)),
            (">=", [a, b]) => test(self.value(a).zip(self.value(b)).map(|(a, b)| a >= b)),
            ("=\\=", [a, b]) => test(self.value(a).zip(self.value(b)).map(|(a, b)| a != b)),
            _ => self.within_cut(|own| {
                let mut tried = self.clauses.iter().map(|clause| {
                    let body = clause
                        .body
                        .iter()
                        .rfold("true".into(), |rest, goal| Term::apply(",", [goal.clone(), rest]));
                    let fresh = self.copy(&paired(&Term::apply(":-", [clause.head.clone(), body])));
                    self.unified(goal, &fresh.children()[0], &|| {
                        self.prove(&fresh.children()[1], own, then)
                    })
                });
                tried.find(|flow| *flow != Flow::Failed).unwrap_or(Flow::Failed)
            }),
        }
    }

    fn unified(&self, a: &Term, b: &Term, then: &dyn Fn() -> Flow) -> Flow {
        let mut bound = Vec::new();
        let flow = self
            .unify(a, b, &mut bound)
            .map_or(Flow::Unfit, |holds| if holds { then() } else { Flow::Failed });
        bound.into_iter().for_each(|var| self.bindings.borrow_mut()[var] = None);
        flow
    }

    fn unify(&self, a: &Term, b: &Term, bound: &mut Vec<usize>) -> Option<bool> {
        match (self.resolved(a), self.resolved(b)) {
            (a, b) if a == b => Some(true),
            (Term::Var(var), other) | (other, Term::Var(var)) => {
                let mut cyclic = false;
                other.each_var(&mut |inner| cyclic |= inner == var);
                self.bindings.borrow_mut()[var as usize] = (!cyclic).then_some(other);
                bound.push(var as usize);
                (!cyclic).then_some(true)
            }
            (Term::Compound(a), Term::Compound(b))
                if a.name == b.name && a.args.len() == b.args.len() =>
            {
                a.args
                    .iter()
                    .zip(&b.args)
                    .map(|(a, b)| self.unify(a, b, bound))
                    .find(|holds| *holds != Some(true))
                    .unwrap_or(Some(true))
            }
            _ => Some(false),
        }
    }

    fn resolved(&self, term: &Term) -> Term {
        let Term::Var(var) = term else { return term.map(|child| self.resolved(child)) };
        self.bindings.borrow()[*var as usize]
            .as_ref()
            .map_or(term.clone(), |value| self.resolved(value))
    }

    fn copy(&self, term: &Term) -> Term {
        let (first, mut seen) = (self.bindings.borrow().len(), Vec::new());
        let copy = renumbered(term, first, &mut seen);
        self.bindings.borrow_mut().resize(first + seen.len(), None);
        copy
    }

    fn value(&self, term: &Term) -> Option<i64> {
        let term = self.resolved(term);
        match (&term, term.as_goal()) {
            (Term::Int(value), _) => Some(*value),
            (_, Some(("+", [a, b]))) => self.value(a)?.checked_add(self.value(b)?),
            (_, Some(("-", [a, b]))) => self.value(a)?.checked_sub(self.value(b)?),
            (_, Some(("*", [a, b]))) => self.value(a)?.checked_mul(self.value(b)?),
            _ => None,
        }
    }
}

/// The term with its variables numbered from `first`, in the order that they occur.
pub fn renumbered(term: &Term, first: usize, seen: &mut Vec<u32>) -> Term {
    let Term::Var(var) = term else { return term.map(|child| renumbered(child, first, seen)) };
    seen.extend(Some(*var).filter(|var| !seen.contains(var)));
    Term::Var(
        (first + seen.iter().position(|other| other == var).expect("it was just added")) as u32,
    )
}
