//! `order(Set, Preferences, Ordered)`. Members that no preference tells apart stay as they were.

use std::cmp::Ordering;

use super::criteria::{self, Tester};
use super::retrieve::distances;
use super::sets::Set;
use super::{Call, Replied, episodes};
use crate::learn::{Ranks, field_values};
use crate::recall::Coded;
use crate::solve::Fault;
use crate::term::Term;
use crate::theory::suggest;

const NAMES: [&str; 9] = [
    "increasing",
    "decreasing",
    "matching",
    "frequent",
    "recent",
    "near",
    "inverse",
    "hierarchical",
    "union",
];

pub fn order(call: &mut Call, args: &[Term]) -> Replied {
    let mut set = call.set(&args[0])?;
    let mut by_distance = false;
    args[1].walk(&mut |part| by_distance |= *part == "near");
    if by_distance {
        distances(call, &mut set)?;
    }
    if !args[1].items().is_empty() {
        set.rows = set.rows.picked(ranks(call, &set, &args[1])?.order()).into();
    }
    Ok(call.keep(set).into())
}

fn ranks(call: &mut Call, set: &Set, preference: &Term) -> Result<Ranks, Fault> {
    let (count, spots) = (set.len(), &set.rows.spots);
    call.steps += 2 * count;
    let mut each = |listed: &Term| {
        listed.items().iter().map(|inner| ranks(call, set, inner)).collect::<Result<Vec<_>, _>>()
    };
    Ok(match preference.as_goal().unwrap_or_default() {
        _ if matches!(preference, Term::List(_)) => Ranks::hierarchical(count, &each(preference)?),
        ("hierarchical", [listed]) => Ranks::hierarchical(count, &each(listed)?),
        ("union", [listed]) => Ranks::union(count, &each(listed)?),
        ("inverse", [inner]) => ranks(call, set, inner)?.inverse(),
        ("recent", []) => {
            Ranks::by(count, |a, b| set.index().age(spots[b]).cmp(&set.index().age(spots[a])))
        }
        ("near", []) => Ranks::by(count, |a, b| {
            set.distance(a).partial_cmp(&set.distance(b)).unwrap_or(Ordering::Equal)
        }),
        ("matching", [criteria]) => {
            let met = Tester { world: call.world }.test(set, &criteria::filled(criteria, set)?)?;
            Ranks(met.into_iter().map(|met| u32::from(!met)).collect())
        }
        (way @ ("increasing" | "decreasing"), [key]) => {
            let Coded { codes, values } = keys(call, set, key)?;
            let ranks = Ranks::by(values.len(), |a, b| {
                if way == "increasing" {
                    compare(&values[a], &values[b])
                } else {
                    compare(&values[b], &values[a])
                }
            });
            spread(Coded { codes, values: ranks.0 })
        }
        ("frequent", key @ ([] | [_])) => {
            let Coded { codes, values } = keys(call, set, key.first().unwrap_or(&"method".into()))?;
            let mut others = vec![count as u32; values.len()];
            codes.iter().zip(set.voters()).filter(|(_, votes)| *votes).for_each(|(code, _)| {
                others.get_mut(*code as usize).into_iter().for_each(|others| *others -= 1)
            });
            spread(Coded { codes, values: others })
        }
        (name, _) => {
            let hint = suggest(name, NAMES.into_iter().filter(|other| *other != name));
            let message = format!(
                "`{:.80}` is not a preference, which are {}{hint}",
                preference.to_string(),
                NAMES.join(", ")
            );
            return Err(Fault::Invalid(message));
        }
    })
}

/// Each member's rank is its value's. One that has no value comes last.
fn spread(ranks: Coded<u32>) -> Ranks {
    Ranks(ranks.rows().map(|rank| rank.copied().unwrap_or(u32::MAX)).collect())
}

/// A field of each member or, unless a field has that name, its `answer` or its `method`.
fn keys(call: &Call, set: &Set, key: &Term) -> Result<Coded<Term>, Fault> {
    let (index, spots) = (set.index(), &set.rows.spots);
    Ok(match criteria::path(key)? {
        "answer" if !index.has_field("answer") => index.truths(spots).map(Term::clone),
        "method" if !index.has_field("method") => episodes::methods(set, call.world),
        path => criteria::check_known(path, set).map(|()| field_values(index, path, spots))?,
    })
}

/// Numbers by size, before anything else by its text.
fn compare(a: &Term, b: &Term) -> Ordering {
    match (a.as_f64(), b.as_f64(), a.as_str().zip(b.as_str())) {
        (Some(a), Some(b), _) => a.total_cmp(&b),
        (None, None, Some((a, b))) => a.cmp(b),
        (None, None, None) => {
            (a.as_str().is_none(), a.to_string()).cmp(&(b.as_str().is_none(), b.to_string()))
        }
        (a, b, _) => a.is_none().cmp(&b.is_none()),
    }
}
