//! The planner, and the draft that a step of a learning plan works on.

use foldhash::HashSet;

use super::{Call, Replied};
use crate::plan::partial::{Domain, Operator, Unmet};
use crate::reflect::rules;
use crate::solve::Fault;
use crate::term::Term;
use crate::theory::Predicate;

/// What a search for a plan costs, in steps.
const STEPS_PER_PLAN: usize = 100_000;

/// `plan(Operators, State, Goals, Result)`.
pub fn plan(call: &mut Call, args: &[Term]) -> Replied {
    let [Term::List(listed), Term::List(state), Term::List(goals)] = &args[..3] else {
        let found = Term::from_iter(args.iter().cloned());
        return Err(Fault::mismatch("lists of operators, facts and goals", &found).into());
    };
    if !args[1].is_ground() {
        return Err(Fault::Unbound("a fact of a state").into());
    }
    let read = |operator: &Term| match operator.as_goal() {
        Some(("operator", [name, parts])) => Operator::read(name, parts).map_err(Fault::Invalid),
        _ => Err(Fault::mismatch("operator(Name, Parts)", operator)),
    };
    let operators = listed.iter().map(read).collect::<Result<Vec<_>, _>>()?;
    call.steps += STEPS_PER_PLAN;
    let plan = match (Domain { operators: &operators, state, barred: &[] }).plan(goals) {
        Ok(plan) => plan,
        Err(why) => {
            let name = if why == Unmet::Spent { "gave_up" } else { "no_plan" };
            return Ok(Term::apply(name, [why.to_string().as_str().into()]).into());
        }
    };
    let number = |step: usize| Term::Int(step as i64 + 1);
    let step = |step: usize| {
        let after = plan.after(step).into_iter().map(number).collect();
        Term::apply("step", [number(step), plan.steps[step].action.clone(), after])
    };
    Ok(Term::apply("steps", [(0..plan.steps.len()).map(step).collect()]).into())
}

/// `definition(Name/Arity, Rules)`, or `definition(all, Rules)` for every predicate that is more than facts.
pub fn definition(call: &mut Call, args: &[Term]) -> Replied {
    let (knowledge, is_all) = (&call.world.knowledge, args[0] == "all");
    if !is_all && !matches!(args[0].as_goal(), Some(("/", [Term::Text(_), Term::Int(_)]))) {
        return Err(Fault::mismatch("Name/Arity, or all", &args[0]).into());
    }
    let is_wanted = |predicate: &Predicate| is_all || predicate.to_term() == args[0];
    let (sketch, clauses): (_, Vec<_>) = match &call.world.sketch {
        Some(sketch) => (sketch.clone(), knowledge.written().collect()),
        None => (Default::default(), knowledge.in_force().collect()),
    };
    call.steps += clauses.len() / 4;
    let wanted = clauses.into_iter().filter(|clause| is_wanted(&clause.predicate()));
    let mut found = sketch.over(wanted, is_wanted);
    if is_all {
        let of = |rule: &Term| Predicate::of(&rule.children()[0]);
        let is_rule = |rule: &&Term| !rule.is_ground() || !rule.children()[1].items().is_empty();
        let ruled: HashSet<_> = found.iter().filter(is_rule).map(of).collect();
        found.retain(|rule| ruled.contains(&of(rule)));
    }
    Ok(rules::apart(found).into())
}

/// `'$notes'(Notes)`.
pub fn notes(call: &mut Call, _: &[Term]) -> Replied {
    Ok(rules::apart(call.world.sketch.iter().flat_map(|own| own.notes.iter().cloned())).into())
}
