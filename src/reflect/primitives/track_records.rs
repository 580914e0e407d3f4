//! `track_records(Impasse, Records)`: how each method to choose from has done on problems like this one.

use super::sets::Set;
use super::{Call, Replied, problem, retrieve};
use crate::learn::like_problems;
use crate::memory::{Move, TrackRecord, Trial};
use crate::reflect::knowledge::method_term;
use crate::solve::Fault;
use crate::term::Term;
use crate::theory::Clause;

/// It looks at so many of the task's latest episodes, and at so many of the nearest of any age.
const LATEST: usize = 2048;
const NEAREST: usize = 32;
/// Each try counts this much less than the same method's next.
const FADING: f64 = 0.8;
/// What a method costs that calls no tool. It is not 0, so that such methods go by their chances.
const LEAST_COST: f32 = 1e-6;

pub fn track_records(call: &mut Call, args: &[Term]) -> Replied {
    call.at_impasse(&args[0])?;
    let (world, impasse) = (call.world, call.impasse.expect("it has just been checked"));
    let (pool, problem) =
        (world.pool(&impasse.about, true)?, problem(&impasse.about, &impasse.problem, world)?);
    let set = Set { pool, rows: Default::default(), problem, criteria: Vec::new() };
    let nearest = if set.index().is_empty() {
        Default::default()
    } else {
        retrieve::search(call, &set, NEAREST)?
    };
    let index = set.index();
    let mut spots = index.recent(LATEST);
    let oldest = spots.last().map(|spot| index.age(*spot));
    spots.extend(nearest.spots.iter().filter(|spot| Some(index.age(**spot)) < oldest));
    // Feedback is about the time of its episode, however late it came.
    spots.sort_by_key(|spot| std::cmp::Reverse(index.episode(*spot).position()));
    call.steps += spots.len();

    let trials = index.notes(&spots).map(Trial::read);
    let is_telling = |trial: &Trial| !trial.method.is_empty() || !trial.failed.is_empty();
    let telling = spots.iter().zip(trials.rows().flatten()).filter(|(_, trial)| is_telling(trial));
    let (spots, trials): (Vec<_>, Vec<&Trial>) =
        telling.map(|(spot, trial)| (*spot, trial)).unzip();
    let winner =
        |trial: &&Trial| trial.method.first().and_then(Term::as_f64).map_or(0, |id| id as u32);
    let winners: Vec<u32> = trials.iter().map(winner).collect();
    let (rows, criteria) = like_problems(index, &set.problem, &spots, &winners, &nearest.spots);
    if !rows.is_empty() {
        call.workspace.note(Move::Matched(rows.len() as u64, criteria.into_iter().collect()));
    }

    let like: Vec<Trial> = rows.into_iter().map(|row| *trials[row]).collect();
    let record = |name: &Term| {
        let method = world.knowledge.method(name).ok_or_else(|| world.knowledge.no_method(name))?;
        Ok(record(call, &method.clause, &like))
    };
    Ok(impasse.methods.items().iter().map(record).collect::<Result<Term, Fault>>()?.into())
}

/// One method's record on these trials, which come latest first.
fn record(call: &mut Call, method: &Clause, like: &[Trial]) -> Term {
    let id = Term::Int(method.id.0.into());
    let is_wrong = |trial: &Trial| {
        trial.verdict == "wrong" && trial.impasse.is_none() && trial.failed.last() == Some(&id)
    };
    let is_try = |trial: &&Trial| trial.method.contains(&id) || trial.failed.contains(&id);
    let tries: Vec<&Trial> = like.iter().filter(is_try).collect();
    let has_failed = |trial: &&&Trial| !trial.method.contains(&id);
    let (mut weight, mut all, mut won, mut spent) = (1.0, 0.0, 0.0, 0.0);
    for trial in tries.iter().take(64) {
        all += weight;
        won += if has_failed(&trial) { 0.0 } else { weight };
        spent += weight * trial.cost(&id).unwrap_or(0.0);
        weight *= FADING;
    }
    let cost = if tries.is_empty() { price(call, method) } else { (spent / all) as f32 };
    // A mean of equal costs must not differ from them by its rounding.
    let cost = format!("{:.3e}", cost.max(LEAST_COST)).parse().unwrap_or(cost);
    let (tried, failed) = (tries.len(), tries.iter().filter(has_failed).count());
    call.workspace.note(Move::Weighed(TrackRecord {
        method: method.id,
        tried: tried as u32,
        failed: failed as u32,
        cost,
    }));
    let count = |count: usize| Term::Int(count as i64);
    let is_catch_all = method.body.is_empty() && matches!(method.head.children()[0], Term::Var(_));
    Term::object([
        ("method", method_term(method)),
        ("tried", count(tried)),
        ("failed", count(failed)),
        ("wrong", count(tries.iter().filter(|trial| is_wrong(trial)).count())),
        ("streak", count(tries.iter().take_while(has_failed).count())),
        ("idle", count(like.iter().take_while(|trial| !is_try(trial)).count())),
        ("chance", Term::Float((won + 0.5) / (all + 1.0))),
        ("cost", Term::Float(cost.into())),
        ("catch_all", is_catch_all.into()),
    ])
}

/// What a method would cost if it called each of its tools once. A replay goes by what it was told then.
fn price(call: &Call, method: &Clause) -> f32 {
    let script =
        call.impasse.and_then(|impasse| impasse.recorded(impasse.script.as_deref()?)?.resolution());
    let recorded = script.and_then(|met| met.track_records().find(|own| own.method == method.id));
    recorded.map_or_else(
        || {
            let reach = call.world.knowledge.reach_of_method(method);
            reach
                .tools
                .iter()
                .map(|tool| call.world.bound.tools.get(tool).copied().unwrap_or(1.0))
                .sum()
        },
        |record| record.cost,
    )
}
