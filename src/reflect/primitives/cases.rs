//! Gives a task's rules, and runs any rules on a set of cases.

use foldhash::HashSet;
use rayon::prelude::*;

use super::sets::Set;
use super::trial::{Case, Query};
use super::{Call, Replied, Reply, object};
use crate::reflect::{Halt, rules};
use crate::solve::Fault;
use crate::term::Term;
use crate::theory::Role;

/// `holds/3` goes through so many solutions.
const MOST_SOLUTIONS: usize = 1000;
/// One thread takes so many cases at a time.
const CHUNK: usize = 128;

/// What was wanted of a case, if the literals hold for it, and the steps that they took.
type Tried = (Option<Term>, u64);

/// `current_rules(Task, Rules)`, or the same for the clauses of `Name/Arity`.
pub fn current_rules(call: &mut Call, args: &[Term]) -> Replied {
    let knowledge = &call.world.knowledge;
    if let Some(("/", _)) = args[0].as_goal() {
        let own = knowledge.written().filter(|clause| clause.predicate().to_term() == args[0]);
        return Ok(rules::listed(own).into());
    }
    let task = call.task(&args[0])?;
    if let Some([assumed, _]) = &call.workspace.assumed {
        return Ok(assumed.clone().into());
    }
    let mut serving = knowledge
        .all_methods()
        .filter(|method| method.task() == task)
        .map(|method| &knowledge.theories[method.theory]);
    if let Some(class) = serving.find(|theory| matches!(theory.role, Role::Class(..))) {
        return Err(Fault::Declined(format!(
            "task {task} has methods in the class `{}`, and only plain theories can be revised; `default` and `induction` can learn it",
            class.name()
        ))
        .into());
    }
    Ok(rules::listed(knowledge.rules_of(&task)).into())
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
    let asked = rules::compact(&args[2]);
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

/// The first solution of `case(Problem, Answer, Literals)` for each member of a set.
/// A fourth argument is what is wanted of it.
fn first_solutions(call: &mut Call, args: &[Term]) -> Result<(Set, Vec<Tried>), Halt> {
    let asked = rules::compact(&args[2]);
    let Some(("case", [problem, answer, Term::List(literals), wanted @ ..])) = asked.as_goal()
    else {
        return Err(Fault::mismatch("case(Problem, Answer, Literals)", &args[2]).into());
    };
    let query =
        Query::new(Some(problem), Some(answer), literals, wanted.first().unwrap_or(&true.into()));
    let (set, world) = (call.set(&args[1])?, call.world);
    let (cases, trial) = (call.cases(&set)?, call.trial(&args[0])?);
    let chunk = |cases: &[Case]| {
        let mut prover = trial.prover(world);
        let first = |case| Ok((prover.solve(&query, case, 1)?.pop(), prover.take_steps()));
        cases.iter().map(first).collect::<Result<Vec<_>, Halt>>()
    };
    let found = cases.par_chunks(CHUNK).map(chunk).collect::<Result<Vec<_>, _>>()?.concat();
    call.pay(found.len(), found.iter().map(|(_, steps)| steps).sum());
    Ok((set, found))
}

/// `satisfying(Rules, Set, case(Problem, Answer, Literals), Subset)`.
pub fn satisfying(call: &mut Call, args: &[Term]) -> Replied {
    let (set, found) = first_solutions(call, args)?;
    Ok(call.keep_part(&set, |member| found[member].0.is_some()).into())
}

/// `results(Rules, Set, case(Problem, Answer, Literals, Wanted), Results)`.
pub fn results(call: &mut Call, args: &[Term]) -> Replied {
    Ok(first_solutions(call, args)?
        .1
        .into_iter()
        .filter_map(|(found, _)| found)
        .collect::<Term>()
        .into())
}

/// `effort(Rules, Set, case(Problem, Answer, Literals), Steps)`.
pub fn effort(call: &mut Call, args: &[Term]) -> Replied {
    let steps: u64 = first_solutions(call, args)?.1.iter().map(|(_, steps)| steps).sum();
    Ok(Term::Int(steps as i64).into())
}

/// `without(Set, Others, Rest)`.
pub fn without(call: &mut Call, args: &[Term]) -> Replied {
    let (set, others) = (call.set(&args[0])?, call.set(&args[1])?);
    let gone: HashSet<_> =
        others.rows.spots.iter().map(|spot| others.index().episode(*spot)).collect();
    call.steps += (set.len() + others.len()) / 8;
    Ok(call
        .keep_part(&set, |member| !gone.contains(&set.index().episode(set.rows.spots[member])))
        .into())
}

/// `sample(Set, N, Sample)`: at most N members, drawn by a fixed seed, in their order.
pub fn sample(call: &mut Call, args: &[Term]) -> Replied {
    let (set, Term::Int(count @ 0..)) = (call.set(&args[0])?, &args[1]) else {
        return Err(Fault::mismatch("a count", &args[1]).into());
    };
    let mut turns: Vec<usize> = (0..set.len()).collect();
    fastrand::Rng::with_seed(0).shuffle(&mut turns);
    call.steps += set.len() / 8;
    Ok(call.keep_part(&set, |member| turns[member] < *count as usize).into())
}

impl Call<'_> {
    fn keep_part(&mut self, set: &Set, test: impl Fn(usize) -> bool) -> Term {
        let rows = set.rows.picked((0..set.len()).filter(|member| test(*member))).into();
        self.keep(Set { rows, ..set.clone() })
    }
}
