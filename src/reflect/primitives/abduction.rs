//! Abduction over the theories in force, and the facts that a problem lists.

use std::cell::Cell;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::trial::{Case, Query};
use super::{Call, Replied, object};
use crate::learn::abduce::{Abduction, By, Explanation, Ground, Way};
use crate::recall::FACTS;
use crate::reflect::{Halt, attempt, rules};
use crate::solve::{Fault, Instrument, Overlay};
use crate::term::{Term, Text};
use crate::theory::{Clause, Predicate, field_read};

/// A goal that is deduced may have so many solutions.
const MOST_INSTANCES: usize = 1000;
const DEEPEST: i64 = 32;
const WIDEST: i64 = 10_000;
const MOST_OBSERVED: usize = 100;
/// What one move of the search costs, in steps.
const STEPS_PER_MOVE: u64 = 2;

type Ways = HashMap<(Text, usize), Vec<Way>>;

/// `facts(Problem, Facts)`.
pub fn facts(call: &mut Call, args: &[Term]) -> Replied {
    let laid = attempt::facts(&object(&args[0])?, call.world).map_err(|error| *error.fault)?;
    let clauses = laid.iter().flat_map(|facts| facts.clauses());
    Ok(clauses.map(|clause| clause.head.clone()).collect::<Term>().into())
}

/// `with_facts(Facts, Problem)`.
pub fn with_facts(call: &mut Call, args: &[Term]) -> Replied {
    let Term::List(facts) = &args[0] else {
        return Err(Fault::mismatch("a list of facts", &args[0]).into());
    };
    call.steps += 20 * facts.len();
    let texts = facts.iter().map(|fact| Term::from(fact.to_string().as_str()));
    Ok(Term::object([(FACTS, texts.collect())]).into())
}

/// `abduce(Problem, Observations, Options, Explanations)`.
pub fn abduce(call: &mut Call, args: &[Term]) -> Replied {
    let world = call.world;
    let case = Case::new(object(&args[0])?, Term::Null, world)?;
    if !matches!(&args[1], Term::List(all) if all.len() <= MOST_OBSERVED) {
        return Err(Fault::mismatch("a list of at most 100 observations", &args[1]).into());
    }
    let declared = world.knowledge.theories.iter().filter(|theory| theory.role.answers());
    let mut assumable: Vec<_> = declared.flat_map(|theory| theory.assumable.clone()).collect();
    let (mut depth, mut width, mut chance, mut assumes) = (4, 100, None, true);
    for option in args[2].items() {
        let probability = |own: &Term| own.as_f64().filter(|own| *own > 0.0 && *own <= 1.0);
        match option.as_goal().unwrap_or_default() {
            ("depth", &[Term::Int(most @ 0..=DEEPEST)]) => depth = most as usize,
            ("width", &[Term::Int(most @ 1..=WIDEST)]) => width = most as usize,
            ("unexplained", [own]) if probability(own).is_some() => chance = probability(own),
            ("assume", [goal, own]) if let Some(own) = probability(own) => {
                assumable.push((goal.compacted(), own))
            }
            ("deduce", []) => assumes = false,
            _ => return Err(Fault::mismatch("an option of abduce/4", option).into()),
        }
    }
    let given = case.facts.iter().flat_map(|facts| facts.clauses());
    let clauses: Vec<&Clause> = given.chain(world.knowledge.in_force()).map(|own| &**own).collect();
    // An observation can serve as a condition of another, even if nothing could account for it.
    let stated = world.knowledge.theories.iter().flat_map(|theory| &theory.dynamic);
    let observed = args[1].items().iter().filter_map(Predicate::of);
    let observed =
        observed.filter(|own| chance.is_some() && stated.clone().any(|other| other == own));
    let roots = assumable.iter().filter_map(|(goal, _)| Predicate::of(goal)).chain(observed);
    let ways = ways(&clauses, roots.collect(), if assumes { &assumable } else { &[] });

    let trial = call.trial(&Term::from_iter([]))?;
    let (mut prover, spent, left) =
        (trial.prover(world), Cell::new(clauses.len() as u64), call.left);
    let abduction = Abduction::<Halt> {
        ways: &ways,
        deduce: &mut |goal| {
            let query = Query::new(None, None, std::slice::from_ref(goal), goal);
            let found = prover.solve(&query, &case, MOST_INSTANCES + 1)?;
            spent.set(spent.get() + prover.take_steps());
            if found.len() > MOST_INSTANCES {
                let why = format!("{goal} has more than the limit of {MOST_INSTANCES} solutions");
                return Err(Fault::Invalid(why).into());
            }
            Ok(found)
        },
        pay: &mut || {
            spent.set(spent.get() + STEPS_PER_MOVE);
            if spent.get() > left { Err(Fault::Steps(world.budget.steps).into()) } else { Ok(()) }
        },
        depth,
        width,
        chance,
    };
    let (found, mut sound) = (abduction.explain(&args[1])?, Vec::new());
    for explanation in &found {
        let (facts, deduced) = suppositions(explanation, args[1].items().len(), &ways);
        if !deduced.is_empty() {
            let given = case.facts.iter().flat_map(|own| own.clauses()).cloned().map(Ok);
            let all = given.chain(facts.iter().map(|fact| rules::clause(fact).map(Arc::new)));
            let all = Overlay::new(&all.collect::<Result<Vec<_>, _>>()?, Instrument::Plain);
            let facts = Some(all.map_err(|error| *error.fault)?.into());
            let case = Case { problem: Term::Null, answer: Term::Null, facts };
            if prover.solve(&Query::new(None, None, &deduced, &Term::Null), &case, 1)?.is_empty() {
                continue;
            }
        }
        sound.push(told(explanation, args[1].items().len()));
    }
    call.steps += (spent.get() + prover.take_steps()) as usize;
    Ok(Term::from_iter(sound).into())
}

/// What an explanation takes to be so, observed or assumed, and the goals that were deduced without that. They
/// may not hold with it, as under a negation.
fn suppositions(explanation: &Explanation, observed: usize, ways: &Ways) -> (Vec<Term>, Vec<Term>) {
    let (mut facts, mut deduced, mut unnamed) = (Vec::new(), Vec::new(), HashSet::default());
    for (place, goal) in explanation.goals.iter().enumerate() {
        let term = explanation.bindings.resolved(&goal.term);
        let is_open = term
            .as_goal()
            .is_some_and(|(name, args)| ways.contains_key(&(name.into(), args.len())));
        match goal.ground {
            Ground::Known if !is_open => deduced.push(term),
            Ground::Assumed(_) => facts.push(term),
            _ if is_open && place < observed => facts.push(term),
            _ => {}
        }
    }
    facts.iter().for_each(|fact| fact.each_var(&mut |var| unnamed.extend([var])));
    let named = |var: u32| if unnamed.contains(&var) { some(var) } else { Term::Var(var) };
    let all = |terms: Vec<Term>| terms.iter().map(|term| term.substituted(&named)).collect();
    (all(facts), all(deduced))
}

fn some(var: u32) -> Term {
    Term::apply("some", [Term::Int(i64::from(var) + 1)])
}

/// The ways to account for each predicate that can lead to one of those `pending`. One that cuts or reads a
/// field is left to the solver, as are all the others.
fn ways(clauses: &[&Clause], mut pending: Vec<Predicate>, assumable: &[(Term, f64)]) -> Ways {
    let (mut callers, mut closed) = (HashMap::<_, Vec<_>>::default(), HashSet::default());
    for clause in clauses.iter().filter(|clause| !clause.body.is_empty()) {
        rules::calls(clause)
            .for_each(|own| callers.entry(own).or_default().push(clause.predicate()));
        clause.to_term().walk(&mut |part| {
            closed.extend((*part == "!" || field_read(part).is_some()).then(|| clause.predicate()))
        });
    }
    let mut ways = Ways::default();
    while let Some(predicate) = pending.pop() {
        let reached = callers.remove(&predicate).unwrap_or_default();
        pending.extend(reached.into_iter().filter(|caller| !closed.contains(caller)));
        ways.entry((predicate.name, predicate.arity)).or_default();
    }

    let mut all: Vec<Way> = Vec::new();
    for clause in clauses {
        let Predicate { name, arity } = clause.predicate();
        if ways.contains_key(&(name, arity)) {
            all.extend(alternatives(&clause.body).into_iter().map(|body| Way {
                head: clause.head.clone(),
                by: if clause.body.is_empty() { By::Fact } else { By::Rule(body) },
            }));
        }
    }
    let assumed = assumable.iter();
    all.extend(assumed.map(|(goal, own)| Way { head: goal.clone(), by: By::Assumption(*own) }));
    // What ends a branch soonest gives the search a bound soonest.
    all.sort_by_key(|way| matches!(way.by, By::Rule(_)));
    for way in all {
        let (name, args) = way.head.as_goal().unwrap_or_default();
        ways.entry((name.into(), args.len())).or_default().push(way);
    }
    ways
}

/// A body as lists of goals, one for each choice among its disjunctions, while those are few.
fn alternatives(body: &[Term]) -> Vec<Vec<Term>> {
    body.iter().fold(vec![Vec::new()], |bodies, goal| {
        let own = match goal.as_goal() {
            Some((",", both @ [_, _])) => alternatives(both),
            Some((";", [first, other]))
                if bodies.len() <= 64 && !matches!(first.as_goal(), Some(("->", _))) =>
            {
                [first, other].map(|one| alternatives(std::slice::from_ref(one))).concat()
            }
            _ => vec![vec![goal.clone()]],
        };
        let longer = |body: &Vec<Term>| own.iter().map(|more| [&body[..], more].concat()).collect();
        bodies.iter().flat_map::<Vec<_>, _>(longer).collect()
    })
}

/// `explanation(Probability, Assumptions, Proofs)`, with `some(N)` for each thing that it leaves open.
fn told(explanation: &Explanation, observed: usize) -> Term {
    fn proof(explanation: &Explanation, place: usize) -> Term {
        let goal = &explanation.goals[place];
        let term = explanation.bindings.resolved(&goal.term);
        match &goal.ground {
            Ground::Open => Term::apply("unexplained", [term]),
            Ground::Known => Term::apply("known", [term]),
            Ground::Same(_) => Term::apply("again", [term]),
            Ground::Assumed(chance) => Term::apply("assumed", [term, Term::Float(*chance)]),
            Ground::Rule(parts) => {
                let because = parts.clone().map(|part| proof(explanation, part)).collect();
                Term::apply("because", [term, because])
            }
        }
    }
    let (assumed, mut chances): (Vec<Term>, Vec<f64>) = explanation.assumptions().unzip();
    chances.sort_by(f64::total_cmp);
    let whole = [
        Term::Float(chances.into_iter().product()),
        assumed.into_iter().collect(),
        (0..observed).map(|place| proof(explanation, place)).collect(),
    ];
    Term::apply("explanation", whole).compacted().substituted(&some)
}
