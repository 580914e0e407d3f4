//! Episodes as theories read them, and the method that each has to offer.

use super::sets::Set;
use super::{Call, Replied, Reply};
use crate::memory::Trial;
use crate::recall::Coded;
use crate::reflect::World;
use crate::reflect::knowledge::method_term;
use crate::solve::Fault;
use crate::term::Term;

/// `'$episode'(Set, N, Episode)`, counting from 1.
pub fn episode(call: &mut Call, args: &[Term]) -> Replied {
    let (set, &Term::Int(number @ 1..)) = (call.set(&args[0])?, &args[1]) else {
        return Err(Fault::mismatch("a place in a set", &args[1]).into());
    };
    Ok(Reply::Now((number as usize <= set.len()).then(|| record(call, &set, number as usize - 1))))
}

pub fn record(call: &mut Call, set: &Set, member: usize) -> Term {
    let (index, spot, world) = (set.index(), set.rows.spots[member], call.world);
    let (trial, fields) = (Trial::read(index.note(spot)), index.fields(spot));
    call.steps += 20 + fields.values().len();
    let (id, task) =
        (Term::from(index.episode(spot).to_string().as_str()), Term::from(&set.pool.task));
    let named = |method: &Term| match (world.knowledge.method(method), method) {
        (Some(method), _) => method_term(&method.clause),
        (None, Term::Int(_)) => Term::apply("clause", [method.clone()]),
        (None, name) => name.clone(),
    };
    let impasse = trial.impasse.map(|(kind, strategy)| {
        Term::object([
            ("episode", id.clone()),
            ("task", task.clone()),
            ("kind", kind.clone()),
            ("strategy", strategy.clone()),
            ("outcome", trial.verdict.into()),
        ])
    });
    let time = jiff::Timestamp::from_second(index.time(spot)).unwrap_or_default().to_string();
    let optional = [
        ("answer", index.truth(spot).cloned()),
        ("given", index.given(spot).cloned()),
        (
            "method",
            reusable(trial, set, world)
                .or_else(|| index.truth(spot).filter(|_| !is_orphan(trial, world)).map(constant)),
        ),
        ("by", trial.method.first().map(named)),
        ("impasse", impasse),
        ("distance", set.distance(member).map(Term::number)),
    ];
    let always = [
        ("episode", id),
        ("task", task),
        ("outcome", trial.verdict.into()),
        ("failed", trial.failed.iter().map(named).collect()),
        ("position", Term::Int(index.age(spot).0 as i64)),
        ("identity", Term::Int(index.identity(spot) as i64)),
        ("time", time.as_str().into()),
        ("fields", fields.into()),
    ];
    Term::object(
        optional.into_iter().map(|(name, value)| (name, value.unwrap_or_default())).chain(always),
    )
}

fn constant(answer: &Term) -> Term {
    Term::apply("value", [answer.clone()])
}

/// The written method that gave an episode's answer, while it is in force. What was learned or
/// reused is no evidence for itself, so a strategy's reuse only counts once it is confirmed.
fn reusable(trial: Trial, set: &Set, world: &World) -> Option<Term> {
    if trial.verdict == "answered" && trial.impasse.is_some() {
        return None;
    }
    let mut methods = trial.method.iter().filter_map(|method| world.knowledge.method(method));
    let method = methods.find(|method| {
        method.task() == set.pool.task && !world.knowledge.is_learned(method.clause.id)
    })?;
    Some(method_term(&method.clause))
}

/// Whether a case was taught with a method that is gone. Its answer is then no method for others.
fn is_orphan(trial: Trial, world: &World) -> bool {
    trial.verdict == "taught"
        && trial.method.iter().any(|name| world.knowledge.method(name).is_none())
}

/// The method of each member: a written one or else, for a precedent, `value(Answer)`.
pub fn methods(set: &Set, world: &World) -> Coded<Term> {
    methods_where(set, world, |_| true)
}

/// The same, with only those written methods that pass a test.
pub fn methods_where(set: &Set, world: &World, wanted: impl Fn(&Term) -> bool) -> Coded<Term> {
    let (index, spots) = (set.index(), &set.rows.spots);
    let written = index
        .notes(spots)
        .map(|note| reusable(Trial::read(note), set, world).filter(&wanted))
        .merged();
    let mut methods = index.truths(spots).map(constant);
    let orphans = index.notes(spots).test(|note| is_orphan(Trial::read(note), world));
    for (code, _) in methods.codes.iter_mut().zip(orphans).filter(|(_, orphan)| *orphan) {
        *code = Coded::<Term>::ABSENT;
    }
    let codes: Vec<Option<u32>> = written
        .values
        .into_iter()
        .map(|method| {
            methods.values.push(method?);
            Some(methods.values.len() as u32 - 1)
        })
        .collect();
    for (code, own) in methods.codes.iter_mut().zip(written.codes) {
        *code = codes[own as usize].unwrap_or(*code);
    }
    methods
}
