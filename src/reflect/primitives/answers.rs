//! Draws answers from sets. Only precedents have a say: an agent's own answers are no evidence.

use super::sets::{Rows, Set};
use super::workspace::Drawn;
use super::{Call, Replied, Reply, problem};
use crate::memory::Cited;
use crate::recall::{Kind, Survey, identity};
use crate::solve::Fault;
use crate::term::Term;

/// `answer_kind(Set, Kind)`: `number` or `category`.
pub fn answer_kind(call: &mut Call, args: &[Term]) -> Replied {
    Ok(Term::from(if is_quantity(&call.set(&args[0])?) { "number" } else { "category" }).into())
}

/// The set decides until the task's kind is settled.
pub fn is_quantity(set: &Set) -> bool {
    let index = set.index();
    if let Some(field) = index.schema.answer_field().filter(|field| field.is_settled()) {
        return field.kind == Kind::Number;
    }
    let mut survey = Survey::default();
    for truth in set.rows.spots.iter().filter_map(|spot| index.truth(*spot)) {
        if truth.as_f64().is_none() {
            return false;
        }
        survey.add(truth, 1);
    }
    survey.count > 0 && survey.answer().kind == Kind::Number
}

/// `vote(Set, Answer)`: the answer of most weight. A tie goes to the first in the set.
pub fn vote(call: &mut Call, args: &[Term]) -> Replied {
    let set = call.set(&args[0])?;
    Ok(draw(call, &set, most))
}

/// `average(Set, Answer)`: the weighted mean.
pub fn average(call: &mut Call, args: &[Term]) -> Replied {
    let set = call.set(&args[0])?;
    Ok(draw(call, &set, mean))
}

fn most(answers: &[(&Term, f64)]) -> Option<Term> {
    answers.iter().min_by(|a, b| b.1.total_cmp(&a.1)).map(|(answer, _)| Term::clone(answer))
}

/// It is rounded to 12 digits, to drop the noise of floats.
pub fn mean(answers: &[(&Term, f64)]) -> Option<Term> {
    let (first, _) = answers.first()?;
    if answers.iter().all(|(answer, _)| answer == first) {
        return Some(Term::clone(first));
    }
    let total: f64 = answers.iter().map(|(_, weight)| weight).sum();
    let mean: f64 = answers
        .iter()
        .map(|(answer, weight)| Some(answer.as_f64()? * (weight / total)))
        .sum::<Option<f64>>()?;
    format!("{mean:.11e}").parse().ok().filter(|mean: &f64| mean.is_finite()).map(Term::number)
}

/// Combines the different answers of a set, with their weights. Each precedent weighs the inverse of
/// its distance, and those that match exactly leave no weight to any other.
fn draw(call: &mut Call, set: &Set, combine: fn(&[(&Term, f64)]) -> Option<Term>) -> Reply {
    call.steps += set.len();
    let (index, spots) = (set.index(), &set.rows.spots);
    let distance = |member: usize| set.distance(member).unwrap_or(0.0);
    let mut voters: Vec<usize> =
        (0..set.len()).filter(|member| index.truth(spots[*member]).is_some()).collect();
    let exact = voters.iter().any(|member| distance(*member) == 0.0);
    voters.retain(|member| !exact || distance(*member) == 0.0);

    let truths = index.truths(&voters.iter().map(|member| spots[*member]).collect::<Vec<_>>());
    let mut weights: Vec<(&Term, f64)> = truths.values.iter().map(|truth| (*truth, 0.0)).collect();
    for (member, code) in voters.iter().zip(&truths.codes) {
        weights[*code as usize].1 += if exact { 1.0 } else { distance(*member).recip() };
    }
    let answer = combine(&weights);
    if let Some(answer) = &answer {
        call.draw_from(answer, set, voters.iter().copied(), voters.len());
    }
    Reply::Now(answer)
}

/// `known(Task, Problem, Answer)`: feedback on this very problem, or else what it was taught with.
pub fn known(call: &mut Call, args: &[Term]) -> Replied {
    let task = call.task(&args[0])?;
    let (pool, problem) = (call.world.pool(&task, false)?, problem(&task, &args[1], call.world)?);
    if let Some((episode, answer)) = pool.index.correction(&problem) {
        let precedents = vec![Cited { episode, distance: None }];
        call.add(Drawn { answer: answer.clone(), precedents, moves: Vec::new() });
        return Ok(answer.clone().into());
    }
    let (all, wanted) = (pool.all(), identity(&problem));
    call.steps += all.spots.len() / 4;
    let rows: Rows = all.picked(
        (0..all.spots.len()).filter(|member| pool.index.identity(all.spots[*member]) == wanted),
    );
    Ok(draw(call, &Set { pool, rows: rows.into(), problem, criteria: Vec::new() }, most))
}

/// `cite(Evidence, Answer)`: the answer rests on a set, an episode or a list of episodes.
pub fn cite(call: &mut Call, args: &[Term]) -> Replied {
    if !args[1].is_ground() {
        return Err(Fault::Unbound("an answer").into());
    }
    if let Some(set) = call.workspace.set(&args[0]).cloned() {
        call.draw(&args[1], &set, set.len());
        return Ok(Term::from(true).into());
    }
    let cited = |record: &Term| {
        let episode = record.get("episode").and_then(Term::as_str).and_then(|id| id.parse().ok());
        Ok(Cited {
            episode: episode.ok_or_else(|| Fault::mismatch("a set or an episode", record))?,
            distance: record.get("distance").and_then(Term::as_f64).map(|distance| distance as f32),
        })
    };
    let precedents =
        args[0].items().iter().take(Cited::MOST).map(cited).collect::<Result<_, Fault>>()?;
    call.add(Drawn { answer: args[1].clone(), precedents, moves: Vec::new() });
    Ok(Term::from(true).into())
}
