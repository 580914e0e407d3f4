//! Rewrites a clause into flat clauses, whose bodies hold no control constructs.
//!
//! Each `;`, `->` and `\+` becomes an auxiliary predicate. A cut becomes `'$cut'(Level)`, with the
//! level noted on entry to the clause that it was written in, so it can move into an auxiliary.

use foldhash::HashMap;

use super::code::Instrument;
use crate::term::Term;
use crate::theory::{Clause, Expander};

/// A head's arguments and a body.
pub struct Rule {
    pub args: Vec<Term>,
    pub body: Vec<Term>,
}

/// A goal of a flat body.
pub enum Flat {
    Goal(Term),
    /// A call to a new predicate with these arguments and alternative bodies.
    Auxiliary(Vec<Term>, Vec<Vec<Term>>),
}

/// Expands a clause's field reads and, for a traced program, marks its entry, conditions and exit.
pub fn prepare(clause: &Clause, index: usize, instrument: Instrument) -> (Rule, Expander) {
    let mut expander = Expander { variables: clause.names.len() as u32 };
    let (mut body, mut reads) = (Vec::new(), Vec::new());
    let args = clause.head.children().iter().map(|arg| expander.value(arg, &mut reads)).collect();
    let entry = (instrument == Instrument::Traced).then(|| expander.fresh());
    let mark = |body: &mut Vec<Term>, name, args: &[Term]| {
        body.extend(
            entry
                .iter()
                .map(|entry| Term::apply(name, [args, std::slice::from_ref(entry)].concat())),
        );
    };
    if entry.is_some() {
        mark(
            &mut body,
            "$enter",
            &[Term::Int(index as i64), (0..clause.names.len() as u32).map(Term::Var).collect()],
        );
    }
    for (condition, goal) in (0..).zip(&clause.body) {
        mark(&mut body, "$condition", &[Term::Int(condition)]);
        expander.goal(goal, &mut body);
    }
    if !reads.is_empty() {
        mark(&mut body, "$condition", &[Term::Int(clause.body.len() as i64)]);
        body.append(&mut reads);
    }
    mark(&mut body, "$exit", &[]);
    (Rule { args, body }, expander)
}

pub fn flatten(rule: &Rule, expander: &mut Expander) -> Vec<Flat> {
    let mut goals = Vec::new();
    if rule.body.iter().any(cuts) {
        let level = expander.fresh();
        goals.push(Term::apply("$level", [level.clone()]));
        let cut = Term::apply("$cut", [level]);
        rule.body.iter().for_each(|goal| conjuncts(&with_cut(goal, &cut), &mut goals));
    } else {
        rule.body.iter().for_each(|goal| conjuncts(goal, &mut goals));
    }
    let mut totals = None;
    let flat = goals.iter().map(|goal| match alternatives(goal) {
        None => Flat::Goal(goal.clone()),
        Some(bodies) => {
            let totals = totals.get_or_insert_with(|| occurrences(rule.args.iter().chain(&goals)));
            let mut shared: Vec<u32> = occurrences([goal])
                .into_iter()
                .filter(|(var, n)| *n < totals[var])
                .map(|(var, _)| var)
                .collect();
            shared.sort_unstable();
            Flat::Auxiliary(shared.into_iter().map(Term::Var).collect(), bodies)
        }
    });
    flat.collect()
}

fn occurrences<'a>(terms: impl IntoIterator<Item = &'a Term>) -> HashMap<u32, u32> {
    let mut counts = HashMap::default();
    terms
        .into_iter()
        .for_each(|term| term.each_var(&mut |var| *counts.entry(var).or_default() += 1));
    counts
}

/// Appends the goals that must all hold for `goal` to hold.
fn conjuncts(goal: &Term, out: &mut Vec<Term>) {
    let apply = |name: &str, args: &[Term]| Term::apply(name, args);
    match goal.as_goal() {
        None => out.push(apply("call", std::slice::from_ref(goal))),
        Some(("true", [])) => {}
        Some((",", parts @ [_, _])) => parts.iter().for_each(|part| conjuncts(part, out)),
        Some(("call", [inner])) if !cuts(inner) => conjuncts(inner, out),
        Some(("forall", [each, test])) => out.push(apply(
            "\\+",
            &[apply(",", &[opaque(each), apply("\\+", std::slice::from_ref(test))])],
        )),
        Some(("findall", [template, inner, list])) => {
            let collect = Expander::conjunction(&[
                opaque(inner),
                apply("$collect", std::slice::from_ref(template)),
                "fail".into(),
            ]);
            out.extend([
                "$open_bag".into(),
                apply(";", &[collect, apply("$close_bag", std::slice::from_ref(list))]),
            ]);
        }
        Some(_) => out.push(goal.clone()),
    }
}

/// The bodies of the auxiliary predicate that a control construct stands for.
fn alternatives(goal: &Term) -> Option<Vec<Vec<Term>>> {
    let body = |branch: &Term| match branch.as_goal() {
        Some(("->", [condition, then])) => vec![opaque(condition), "!".into(), then.clone()],
        _ => vec![branch.clone()],
    };
    match goal.as_goal()? {
        (";" | "->", [_, _]) => {
            let (mut bodies, mut rest) = (Vec::new(), goal);
            while let Some((";", [first, others])) = rest.as_goal() {
                bodies.push(body(first));
                rest = others;
            }
            bodies.push(body(rest));
            Some(bodies)
        }
        ("\\+", [inner]) => Some(vec![vec![opaque(inner), "!".into(), "fail".into()], vec![]]),
        ("call", [inner]) if cuts(inner) => Some(vec![vec![inner.clone()]]),
        _ => None,
    }
}

/// The goal, with any cut in it kept local.
fn opaque(goal: &Term) -> Term {
    if cuts(goal) { Term::apply("call", [goal.clone()]) } else { goal.clone() }
}

/// Whether the goal holds a cut that reaches its clause.
fn cuts(goal: &Term) -> bool {
    match goal.as_goal() {
        Some(("!", [])) => true,
        Some(("," | ";", [a, b])) => cuts(a) || cuts(b),
        Some(("->", [_, then])) => cuts(then),
        _ => false,
    }
}

fn with_cut(goal: &Term, cut: &Term) -> Term {
    match goal.as_goal() {
        Some(("!", [])) => cut.clone(),
        Some(("," | ";", [_, _])) => goal.map(|part| with_cut(part, cut)),
        Some(("->", [condition, then])) => {
            Term::apply("->", [condition.clone(), with_cut(then, cut)])
        }
        _ => goal.clone(),
    }
}
