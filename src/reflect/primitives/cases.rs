//! Gives a task's rules, and runs any rules on a set of cases.

use std::sync::Arc;

use foldhash::HashSet;
use rayon::prelude::*;

use super::sets::Set;
use super::trial::{Case, Query, Trial};
use super::{Call, Replied, Reply, object};
use crate::reflect::{Halt, rules};
use crate::solve::Fault;
use crate::term::Term;
use crate::theory::{Predicate, Role, Theory};

/// `holds/3` goes through so many solutions.
const MOST_SOLUTIONS: usize = 1000;
const MOST_STATED: usize = 100_000;
/// A trial remembers how so many tests came out.
const MOST_TESTS: usize = 500;
/// One thread takes so many cases at a time.
const CHUNK: usize = 128;

/// What was wanted of a case, if the literals hold for it, and the steps that they took.
type Tried = (Option<Term>, u64);

/// `current_rules(Task, Rules)`, or the same for the clauses of `Name/Arity`.
pub fn current_rules(call: &mut Call, args: &[Term]) -> Replied {
    let (knowledge, sketch) =
        (&call.world.knowledge, call.world.sketch.clone().unwrap_or_default());
    if let Some(("/", _)) = args[0].as_goal() {
        let own = knowledge.written().filter(|clause| clause.predicate().to_term() == args[0]);
        return Ok(rules::apart(sketch.over(own, |own| own.to_term() == args[0])).into());
    }
    let task = call.task(&args[0])?;
    if let Some([assumed, _]) = &call.workspace.assumed {
        return Ok(assumed.clone().into());
    }
    let rules = knowledge.rules_of(&task);
    let called = rules.iter().flat_map(|clause| rules::calls(clause));
    let used: HashSet<Predicate> = called.chain([Predicate::new(&task, 2)]).collect();
    let is_rival = |theory: &&Arc<Theory>| {
        matches!(theory.role, Role::Class(..))
            && theory.clauses().iter().any(|clause| used.contains(&clause.predicate()))
    };
    let why = match knowledge.theories.iter().find(is_rival) {
        Some(class) => format!("has rules in the class `{}`, and only plain theories can be revised", class.name()),
        None if knowledge.choosers.contains_key(&task) => {
            "has its methods chosen for each problem, and only those in written order can be revised".into()
        }
        None => return Ok(rules::apart(sketch.over(rules.into_iter(), |_| true)).into()),
    };
    Err(Fault::Declined(format!("task {task} {why}; `default` and `induction` can learn it"))
        .into())
}

/// `callers(Name/Arity, Predicates)`: the other predicates whose written clauses call it.
pub fn callers(call: &mut Call, args: &[Term]) -> Replied {
    let calling = call
        .world
        .knowledge
        .written()
        .filter(|clause| rules::calls(clause).any(|own| own.to_term() == args[0]));
    let mut others: Vec<Term> =
        calling.map(|clause| clause.predicate().to_term()).filter(|own| *own != args[0]).collect();
    others.dedup();
    Ok(Term::from_iter(others).into())
}

/// `'$assumed'(Rules-Cases)`.
pub fn assumed(call: &mut Call, _: &[Term]) -> Replied {
    Ok(Reply::Now(call.workspace.assumed.clone().map(|both| Term::apply("-", both))))
}

/// `'$assume'(Rules, Cases, true)`.
pub fn assume(call: &mut Call, args: &[Term]) -> Replied {
    call.in_lesson()?;
    call.workspace.assumed = Some([args[0].clone(), args[1].clone()]);
    Ok(Term::from(true).into())
}

/// `'$solutions'(Rules, Problem, Wanted-Literals, All)`.
pub fn solutions(call: &mut Call, args: &[Term]) -> Replied {
    let asked = args[2].compacted();
    let [wanted, Term::List(literals)] = asked.children() else {
        return Err(Fault::mismatch("a list of literals", &args[2].children()[1]).into());
    };
    let (trial, case) =
        (call.trial(&args[0])?, Case::new(object(&args[1])?, Term::Null, call.world)?);
    let mut prover = trial.prover(call.world);
    let found = prover.solve(&Query::new(None, None, literals, wanted), &case, MOST_SOLUTIONS)?;
    call.pay(1, prover.take_steps());
    Ok(Term::from_iter(found).into())
}

/// `'$stated'(Goal, All)`: every solution by the written theories, or else an error.
pub fn stated(call: &mut Call, args: &[Term]) -> Replied {
    let (goal, trial) = (args[0].compacted(), call.trial(&Term::from_iter([]))?);
    let (mut prover, case) =
        (trial.prover(call.world), Case::new(Term::Null, Term::Null, call.world)?);
    (prover.budget.steps, prover.is_strict) = (call.left, true);
    let found = prover.solve(
        &Query::new(None, None, std::slice::from_ref(&goal), &goal),
        &case,
        MOST_STATED + 1,
    )?;
    call.steps += prover.take_steps() as usize;
    if found.len() > MOST_STATED {
        let name = goal.as_goal().unwrap_or_default().0;
        return Err(Fault::Declined(format!(
            "`{name}` has more than the limit of {MOST_STATED} solutions"
        ))
        .into());
    }
    Ok(rules::apart(found).into())
}

/// The parts of `case(Problem, Answer, Literals)`, and of what is wanted if that is a fourth argument.
struct Asked {
    problem: Term,
    answer: Term,
    literals: Vec<Term>,
    wanted: Term,
}

impl Asked {
    fn read(term: &Term) -> Result<Asked, Fault> {
        match term.compacted().as_goal() {
            Some(("case", [problem, answer, Term::List(literals), wanted @ ..])) => Ok(Asked {
                problem: problem.clone(),
                answer: answer.clone(),
                literals: literals.to_vec(),
                wanted: wanted.first().cloned().unwrap_or(true.into()),
            }),
            _ => Err(Fault::mismatch("case(Problem, Answer, Literals)", term)),
        }
    }

    /// Its first solution for each member of a set.
    fn solve(&self, call: &mut Call, trial: &Trial, set: &Set) -> Result<Vec<Tried>, Halt> {
        let query =
            Query::new(Some(&self.problem), Some(&self.answer), &self.literals, &self.wanted);
        let (cases, world) = (call.cases(set)?, call.world);
        let chunk = |cases: &[Case]| {
            let mut prover = trial.prover(world);
            let first = |case| Ok((prover.solve(&query, case, 1)?.pop(), prover.take_steps()));
            cases.iter().map(first).collect::<Result<Vec<_>, Halt>>()
        };
        let found = cases.par_chunks(CHUNK).map(chunk).collect::<Result<Vec<_>, _>>()?.concat();
        call.pay(found.len(), found.iter().map(|(_, steps)| steps).sum());
        Ok(found)
    }
}

fn first_solutions(call: &mut Call, args: &[Term]) -> Result<Vec<Tried>, Halt> {
    let (trial, set) = (call.trial(&args[0])?, call.set(&args[1])?);
    Asked::read(&args[2])?.solve(call, &trial, &set)
}

/// `satisfying(Rules, Set, case(Problem, Answer, Literals), Subset)`. A search tries the same tests in
/// rule after rule, so each of the first literals that has no variable but the problem is solved once for a case.
pub fn satisfying(call: &mut Call, args: &[Term]) -> Replied {
    let (trial, mut set) = (call.trial(&args[0])?, call.set(&args[1])?);
    let mut asked = Asked::read(&args[2])?;
    let is_open = (&asked.problem, &asked.answer) == (&Term::Var(0), &Term::Var(1));
    let is_test = |literal: &&Term| {
        let mut is_closed = is_open && **literal != "!";
        literal.each_var(&mut |var| is_closed &= Term::Var(var) == asked.problem);
        is_closed
    };
    let tests = asked.literals.iter().take_while(is_test).count();
    let rest = asked.literals.split_off(tests);
    for test in std::mem::take(&mut asked.literals) {
        let mut verdicts = trial.verdicts.lock().expect("nothing panics under this lock");
        let episode = |member: usize| set.index().episode(set.rows.spots[member]);
        let known = verdicts.entry(test.clone()).or_default();
        let new = part(&set, |member| !known.contains_key(&episode(member)));
        let (problem, answer) = (asked.problem.clone(), asked.answer.clone());
        let alone = Asked { problem, answer, literals: vec![test], wanted: true.into() };
        for (spot, (found, _)) in new.rows.spots.iter().zip(alone.solve(call, &trial, &new)?) {
            known.insert(set.index().episode(*spot), found.is_some());
        }
        call.steps += set.len() / 16;
        set = part(&set, |member| known[&episode(member)]);
        if verdicts.len() > MOST_TESTS {
            verdicts.clear();
        }
    }
    if tests == 0 || !rest.is_empty() {
        let found = Asked { literals: rest, ..asked }.solve(call, &trial, &set)?;
        set = part(&set, |member| found[member].0.is_some());
    }
    Ok(call.keep(set).into())
}

/// `results(Rules, Set, case(Problem, Answer, Literals, Wanted), Results)`.
pub fn results(call: &mut Call, args: &[Term]) -> Replied {
    Ok(first_solutions(call, args)?
        .into_iter()
        .filter_map(|(found, _)| found)
        .collect::<Term>()
        .into())
}

/// `effort(Rules, Set, case(Problem, Answer, Literals), Steps)`.
pub fn effort(call: &mut Call, args: &[Term]) -> Replied {
    let steps: u64 = first_solutions(call, args)?.iter().map(|(_, steps)| steps).sum();
    Ok(Term::Int(steps as i64).into())
}

/// `without(Set, Others, Rest)`.
pub fn without(call: &mut Call, args: &[Term]) -> Replied {
    let (set, others) = (call.set(&args[0])?, call.set(&args[1])?);
    let gone: HashSet<_> =
        others.rows.spots.iter().map(|spot| others.index().episode(*spot)).collect();
    call.steps += (set.len() + others.len()) / 8;
    let rest = part(&set, |member| !gone.contains(&set.index().episode(set.rows.spots[member])));
    Ok(call.keep(rest).into())
}

/// `sample(Set, N, Sample)`: at most N members, drawn by a fixed seed, in their order.
pub fn sample(call: &mut Call, args: &[Term]) -> Replied {
    let (set, Term::Int(count @ 0..)) = (call.set(&args[0])?, &args[1]) else {
        return Err(Fault::mismatch("a count", &args[1]).into());
    };
    let mut turns: Vec<usize> = (0..set.len()).collect();
    fastrand::Rng::with_seed(0).shuffle(&mut turns);
    call.steps += set.len() / 8;
    Ok(call.keep(part(&set, |member| turns[member] < *count as usize)).into())
}

fn part(set: &Set, test: impl Fn(usize) -> bool) -> Set {
    Set {
        rows: set.rows.picked((0..set.len()).filter(|member| test(*member))).into(),
        ..set.clone()
    }
}
