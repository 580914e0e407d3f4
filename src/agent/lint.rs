//! Warnings about theories that load and run, but probably do not do what their author meant.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::error::listed;
use crate::recall::{Field, Kind, Misfit, Schema, is_reserved, is_within};
use crate::reflect::Knowledge;
use crate::term::{Term, Text};
use crate::theory::{Clause, Comparison, Role, Theory, Use, nearest, suggest};

/// The most warnings of one sort.
const MOST: usize = 10;

/// Rules that read a field never seen, or match a field against a value that it can never have.
/// Unless `thorough`, an absent field only draws a warning where a slip is likely.
pub fn fields(
    reads: &BTreeMap<Text, Use>,
    schema: &Schema,
    present: &[Text],
    thorough: bool,
) -> Vec<String> {
    let seen = || schema.fields.keys().chain(present);
    let is_seen = |name: &Text| {
        is_reserved(name)
            || schema.fields.contains_key(name)
            || schema.answer.as_ref().is_some_and(|(answer, _)| answer == name)
            || seen().any(|path| is_within(path, name))
    };
    let unseen = |(name, used): (&Text, &Use)| {
        let tops = seen().map(|path| path.split('.').next().unwrap_or(path));
        let near = nearest(name, tops.filter(|other| !reads.contains_key(*other)));
        let hint =
            near.map(|other| format!("; did you mean `{other}`?")).or(thorough.then(String::new))?;
        Some(format!("{}: this rule reads `{name}`, a field never seen{hint}", used.place))
    };
    let literals = reads.iter().flat_map(|(name, used)| {
        used.literals.iter().filter_map(move |(literal, place)| {
            let why = never(*schema.fields.get(name)?, literal)?;
            Some(format!("{place}: `{name}` is never {literal}, because {why}"))
        })
    });
    let unseen = reads.iter().filter(|(name, _)| !is_seen(name)).filter_map(unseen);
    unseen.take(MOST).chain(literals.take(MOST)).collect()
}

/// Similarities that are declared for a field that their task has never seen.
pub fn likenesses(theories: &[Arc<Theory>], task: &str, schema: &Schema) -> Vec<String> {
    let declared = theories
        .iter()
        .flat_map(|theory| &theory.likenesses)
        .filter(|likeness| likeness.task == task);
    let unseen = declared.filter_map(|likeness| {
        if let Comparison::Scale(_) = likeness.comparison
            && let Some(field) = likeness.field.as_ref().and_then(|field| schema.fields.get(field))
            && !matches!(field.kind, Kind::Number | Kind::Date)
        {
            return Some(format!("{}: `scale` does nothing for a {}", likeness.place, field.kind));
        }
        let field = likeness
            .field
            .as_ref()
            .filter(|field| !schema.fields.keys().any(|path| is_within(path, field)))?;
        let hint = suggest(field, schema.fields.keys().map(Text::as_str));
        Some(format!(
            "{}: this similarity is for `{field}`, a field never seen{hint}",
            likeness.place
        ))
    });
    unseen.take(MOST).collect()
}

/// Similarities that are declared for no known task, but for one that is spelled nearly so.
pub fn stray_likenesses(theories: &[Arc<Theory>], tasks: &[&str]) -> Vec<String> {
    let stray = theories.iter().flat_map(|theory| &theory.likenesses).filter_map(|likeness| {
        let task = likeness.task.as_str();
        let other = nearest(task, tasks.iter().copied()).filter(|_| !tasks.contains(&task))?;
        Some(format!("{}: there is no task `{task}`; did you mean `{other}`?", likeness.place))
    });
    stray.take(MOST).collect()
}

/// Spare methods that are gone. Only cases name those, so nothing else would notice.
pub fn lost_spares(old: &Knowledge, new: &Knowledge) -> Vec<String> {
    let spare = old.theories.iter().flat_map(|theory| &theory.spare).map(|(name, _)| name);
    let lost = spare.filter(|name| new.method(&(*name).into()).is_none()).take(MOST);
    lost.map(|name| format!("the method `{name}` is gone, so cases that name it offer none"))
        .collect()
}

/// Why a field can never have this value, if it cannot.
fn never(field: Field, literal: &Term) -> Option<String> {
    match field.respell(literal) {
        Ok(respelled) => Some(format!("that value is read as {}", respelled?)),
        Err(Misfit(kind)) => Some(format!("it holds {kind}s")),
    }
}

/// Warnings about single clauses.
pub fn clauses(theory: &Theory) -> Vec<String> {
    // A spare method, or one of a class, is meant for every object that it is tried on.
    let is_spare =
        |clause: &Clause| theory.spare.iter().any(|(name, _)| Some(name) == clause.name.as_ref());
    let for_all = |clause: &Clause| {
        catch_all(clause).filter(|_| theory.role == Role::Plain && !is_spare(clause))
    };
    let unmarked = |clause: &Clause| {
        (theory.role == Role::Plain
            && matches!(clause.head.as_goal(), Some(("resolve", [_, _, _]))))
        .then(|| "if this is a strategy, its file needs the line `:- strategy.`".into())
    };
    let checks = [&singletons as &dyn Fn(&Clause) -> _, &for_all, &whole_float, &unmarked];
    let warnings = checks.into_iter().flat_map(|check| {
        let warning = move |clause: &Clause| Some(format!("{}: {}", clause.place, check(clause)?));
        theory.clauses().iter().filter_map(move |clause| warning(clause)).take(MOST)
    });
    warnings.collect()
}

fn singletons(clause: &Clause) -> Option<String> {
    clause.singletons().next()?;
    let names = listed(clause.singletons(), 5);
    Some(format!("{names} occurs only once; if that is meant, start it with `_`"))
}

fn catch_all(clause: &Clause) -> Option<String> {
    let (task, [Term::Var(_), answer]) = clause.head.as_goal()? else { return None };
    let remedy = Term::apply(
        "task",
        [task.into(), Term::from_iter([Term::apply("fallback", [answer.clone()])])],
    );
    let effect = "answers every problem, so it leaves nothing to precedents";
    (clause.body.is_empty() && answer.is_ground())
        .then(|| format!("`{clause}` {effect}; to try them first, write `:- {remedy}.`"))
}

/// A float such as `2.0` in a head's input or in a list, which a problem's 2 does not unify with.
fn whole_float(clause: &Clause) -> Option<String> {
    let mut candidates: Vec<&Term> = clause.head.children().iter().take(1).collect();
    for goal in &clause.body {
        goal.walk(&mut |term| {
            candidates.extend(term.as_cons().map_or(&[][..], |(items, _)| items))
        });
    }
    candidates.into_iter().find_map(|term| match (term, Term::number(term.as_f64()?)) {
        (Term::Float(_), Term::Int(whole)) => {
            Some(format!("a problem holds {term} as {whole}, which does not unify with it"))
        }
        _ => None,
    })
}
