//! `retrieve(From, Criteria, Set)`, which applies the criteria in order.

use std::sync::Arc;

use super::criteria::{self, Tester};
use super::sets::{Pool, Rows, Set};
use super::{Call, Replied, problem};
use crate::reflect::Halt;
use crate::solve::Fault;
use crate::term::Term;

/// Distances that differ by less than this are equal, but for how their fields were rounded.
const ROUNDING: f64 = 1e-11;
/// What a search of the columns costs, in steps.
const STEPS_PER_SEARCH: usize = 5000;

/// A search for the episodes nearest to a problem, among all of a pool.
#[derive(Debug)]
pub struct Search {
    pub pool: Arc<Pool>,
    pub problem: Term,
    pub count: usize,
}

pub fn retrieve(call: &mut Call, args: &[Term]) -> Replied {
    let (from, listed) = (&args[0], args[1].items());
    let given = |wanted| {
        listed.iter().rev().find_map(|criterion| match criterion.as_goal()? {
            (name, [value]) if name == wanted => Some(value),
            _ => None,
        })
    };
    let is_source = |criterion: &&Term| {
        matches!(criterion.as_goal(), Some(("task" | "like", [_]) | ("episodes", [])))
    };
    let mut rest = listed.iter().filter(|criterion| !is_source(criterion)).peekable();

    let (mut set, whole) = match call.workspace.set(from).cloned() {
        Some(_) if given("task").is_some() => {
            return Err(Fault::Invalid("a set is of one task already".into()).into());
        }
        Some(set) => (set, false),
        None => {
            let name = given("task").or(from.get("task")).unwrap_or(from);
            let task = match call.impasse.filter(|impasse| *name == impasse.task.as_str()) {
                Some(impasse) => impasse.task.clone(),
                None if name.as_str().is_some() => call.task(name)?,
                None => {
                    return Err(Fault::mismatch("an impasse, a task's name or a set", name).into());
                }
            };
            let pool = call.world.pool(&task, listed.iter().any(criteria::is_about_asks))?;
            let own = from.get("problem").cloned().unwrap_or_default();
            let own = if given("task").is_some() { problem(&task, &own, call.world)? } else { own };
            (Set { pool, rows: Arc::default(), problem: own, criteria: Vec::new() }, true)
        }
    };
    if let Some(other) = given("like") {
        set.problem = problem(&set.pool.task, other, call.world)?;
        if set.rows.distances.is_some() {
            let mut rows = set.rows.picked(0..set.len());
            rows.distances = None;
            set.rows = rows.into();
        }
    }
    if whole {
        let searchable = !set.problem.is_null() && !set.index().is_empty();
        set.rows = match rest.peek().and_then(|first| first.as_goal()) {
            Some(("after", &[Term::Int(position @ 0..)])) => {
                Rows::of(set.index().after(position as u64)).into()
            }
            Some(("nearest", &[Term::Int(count @ 0..)])) if searchable => {
                rest.next();
                search(call, &set, count as usize)?
            }
            _ => set.pool.all(),
        };
    }
    for criterion in rest {
        apply(call, &mut set, criterion)?;
    }
    Ok(call.keep(set).into())
}

/// The nearest to a set's problem in all of its pool. The primitive is called again once they are found.
pub fn search(call: &mut Call, set: &Set, count: usize) -> Result<Arc<Rows>, Halt> {
    let wanted =
        || Halt::Search(Search { pool: set.pool.clone(), problem: set.problem.clone(), count });
    let found = call.workspace.found.take().ok_or_else(wanted)?;
    call.steps += STEPS_PER_SEARCH;
    Ok(Rows::measured(found))
}

fn apply(call: &mut Call, set: &mut Set, criterion: &Term) -> Result<(), Fault> {
    call.steps += set.len();
    let furthest = match criterion.as_goal().unwrap_or_default() {
        ("nearest", &[Term::Int(count @ 0..)]) => return measure(call, set, count as usize),
        ("last", &[Term::Int(count @ 0..)]) => {
            let mut places: Vec<usize> = (0..set.len()).collect();
            places.sort_by_key(|member| set.index().age(set.rows.spots[*member]));
            let mut places = places.split_off(set.len().saturating_sub(count as usize));
            places.sort_unstable();
            set.rows = set.rows.picked(places).into();
            set.criteria.push(criterion.clone());
            return Ok(());
        }
        ("relevant", []) => 1.0_f64.next_down(),
        ("within", [distance]) if let Some(distance) = distance.as_f64() => distance + ROUNDING,
        ("closest", &[Term::Int(count @ 1..)]) => {
            let mut sorted = distances(call, set)?.to_vec();
            sorted.sort_by(f64::total_cmp);
            sorted.get(count as usize - 1).map_or(1.0, |last| last + ROUNDING)
        }
        _ => {
            let tester = Tester { world: call.world };
            let filled = criteria::filled(criterion, set)?;
            call.steps += set.len() * criteria::count(&filled).saturating_sub(1);
            return set.narrow(filled, |set, criterion| tester.test(set, criterion));
        }
    };
    let near: Vec<usize> = (0..)
        .zip(distances(call, set)?)
        .filter(|(_, distance)| **distance <= furthest)
        .map(|(member, _)| member)
        .collect();
    if near.len() < set.len() {
        set.rows = set.rows.picked(near).into();
    }
    Ok(())
}

/// Each member's distance from the set's problem. Finding them puts the set nearest first.
pub fn distances<'a>(call: &mut Call, set: &'a mut Set) -> Result<&'a [f64], Fault> {
    if set.rows.distances.is_none() {
        measure(call, set, usize::MAX)?;
    }
    Ok(set.rows.distances.as_deref().unwrap_or_default())
}

/// Keeps the `count` nearest.
fn measure(call: &mut Call, set: &mut Set, count: usize) -> Result<(), Fault> {
    let problem = criteria::problem_of(set)?;
    if set.len() == 0 {
        return Ok(());
    }
    call.steps += set.len() * set.index().paths().len() / 4;
    set.rows = Rows::measured(set.index().nearest_among(
        problem,
        &set.rows.spots,
        count,
        &set.pool.measure,
    ));
    Ok(())
}
