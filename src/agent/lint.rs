//! Warnings about theories that load and run, but probably do not do what their author meant.

use std::collections::BTreeMap;

use super::error::listed;
use crate::recall::Schema;
use crate::term::{Term, Text};
use crate::theory::{Theory, Use, nearest};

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
    let unseen = reads.iter().filter(|(name, _)| {
        let within = |path: &Text| {
            path.strip_prefix(name.as_str())
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        *name != crate::recall::FACTS && !schema.fields.contains_key(*name) && !seen().any(within)
    });
    let unseen = unseen.filter_map(|(name, used)| {
        let others = seen()
            .map(|path| path.split('.').next().unwrap_or(path))
            .filter(|other| !reads.contains_key(*other));
        let hint = nearest(name, others).map(|other| format!("; did you mean `{other}`?"));
        (thorough || hint.is_some()).then(|| {
            format!(
                "{}: this rule reads `{name}`, a field never seen{}",
                used.place,
                hint.unwrap_or_default()
            )
        })
    });
    let literals = reads.iter().filter_map(|(name, used)| Some((name, used, schema.fields.get(name)?))).flat_map(|(name, used, field)| {
        used.literals.iter().filter_map(move |(literal, place)| match field.respell(literal) {
            Ok(None) => None,
            Ok(Some(respelled)) => Some(format!("{place}: `{name}` is never {literal}, because that value is read as {respelled}")),
            Err(()) => Some(format!("{place}: `{name}` is never {literal}, because it holds {}s", field.kind)),
        })
    });
    unseen.take(MOST).chain(literals.take(MOST)).collect()
}

/// Variables that occur once, and methods that leave nothing to precedents.
pub fn clauses(theory: &Theory) -> Vec<String> {
    let singletons =
        theory.clauses().iter().filter(|clause| clause.singletons().next().is_some()).map(
            |clause| {
                format!(
                    "{}: {} occurs only once; if that is meant, start it with `_`",
                    clause.place,
                    listed(clause.singletons(), 5)
                )
            },
        );
    let catch_alls = theory.clauses().iter().filter_map(|clause| match clause.head.as_goal()? {
        (task, [Term::Var(_), answer]) if clause.body.is_empty() && answer.is_ground() => Some(format!(
            "{}: `{clause}` answers every problem, so task `{task}` leaves nothing to precedents; to try them first, write `:- task({}, [fallback({answer})]).`",
            clause.place,
            Term::from(task)
        )),
        _ => None,
    });
    singletons.take(MOST).chain(catch_alls.take(MOST)).collect()
}
