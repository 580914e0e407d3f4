//! Makes descriptions and metafunctions out of sets.

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::answers::{is_quantity, mean};
use super::sets::Set;
use super::{Call, Replied, Reply, criteria, episodes, problem};
use crate::learn::{self, Splits, field_values};
use crate::recall::Coded;
use crate::solve::Fault;
use crate::term::Term;

/// `discriminant(Set, Problem, Distance-Criterion)`: the problem's feature that best tells the
/// set's answers apart. It fails where they are all the same, or no feature parts the set.
pub fn discriminant(call: &mut Call, args: &[Term]) -> Replied {
    let set = call.set(&args[0])?;
    let problem = if args[1] == set.problem {
        args[1].clone()
    } else {
        problem(&set.pool.task, &args[1], call.world)?
    };
    call.steps += set.len() * set.index().paths().len() / 4;
    let best = set
        .rows
        .splits
        .get_or_init(|| Splits::of(set.index(), &set.rows.spots))
        .best(set.index(), &problem);
    Ok(Reply::Now(
        best.map(|(distance, criterion)| Term::apply("-", [Term::number(distance), criterion])),
    ))
}

/// `determination(Set, Fields)`: the fields that best determine the answer. It fails if none helps.
pub fn determination(call: &mut Call, args: &[Term]) -> Replied {
    let set = call.set(&args[0])?;
    let (fields, read) =
        set.rows.determination.get_or_init(|| learn::determination(set.index(), &set.rows.spots));
    call.steps += read;
    Ok(Reply::Now((!fields.is_empty()).then(|| fields.iter().map(Term::from).collect())))
}

/// `construct(Set, Recipe, Revision)`: a table from the values of some fields to the method that
/// most episodes with those values had, and a method that looks problems up in it.
pub fn construct(call: &mut Call, args: &[Term]) -> Replied {
    let set = call.set(&args[0])?;
    let Some((recipe @ ("methods_by" | "answers_by"), [fields, Term::Int(least)])) =
        args[1].as_goal()
    else {
        return Err(Fault::mismatch(
            "methods_by(Fields, Least) or answers_by(Fields, Least)",
            &args[1],
        )
        .into());
    };
    let paths: Vec<&str> = fields.items().iter().map(criteria::path).collect::<Result<_, _>>()?;
    if paths.is_empty() {
        return Err(Fault::mismatch("one field or more", fields).into());
    }
    paths.iter().try_for_each(|path| criteria::check_known(path, &set))?;
    call.steps += set.len() * (paths.len() + 1);
    // A method with no name cannot be called from another clause, and one that is tried on every
    // problem has failed before a learned one has its turn.
    let plain = &call.world.knowledge.plain;
    let usual = plain.methods(&set.pool.task);
    let is_usual =
        |name: &str| usual.iter().any(|place| plain.clause(*place).name.as_deref() == Some(name));
    let methods = episodes::methods_where(&set, call.world, |method| {
        recipe == "methods_by" && method.as_str().is_some_and(|name| !is_usual(name))
    });

    let table = format!("{}_by_{}", set.pool.task, paths.join("_"));
    let (problem, answer) = (Term::Var(0), Term::Var(1));
    let entry = |key: &[Term], answer: &Term| {
        Term::apply(table.as_str(), [key, &[problem.clone(), answer.clone()]].concat())
    };
    let clause = |(key, method): (Vec<Term>, Term)| match method.as_goal() {
        Some(("value", [value])) => entry(&key, value),
        _ => Term::apply(
            ":-",
            [
                entry(&key, &answer),
                Term::apply("by_method", [method, problem.clone(), answer.clone()]),
            ],
        ),
    };
    let entries: Vec<Term> =
        tabulated(&set, &paths, &methods, *least).into_iter().map(clause).collect();

    let key: Vec<Term> = (2..).take(paths.len()).map(Term::Var).collect();
    let reads = paths.iter().zip(&key).map(|(path, value)| {
        Term::apply("field_at", [problem.clone(), (*path).into(), value.clone()])
    });
    let body = reads.rfold(entry(&key, &answer), |rest, read| Term::apply(",", [read, rest]));
    let method = Term::apply(
        ":-",
        [Term::apply(set.pool.task.clone(), [problem.clone(), answer.clone()]), body],
    );
    Ok((!entries.is_empty()).then_some(method).into_iter().chain(entries).collect::<Term>().into())
}

/// Each key with its commonest method, if `least` episodes have that. A tie goes to the first met.
/// The quantities of a key count as one method, their mean.
fn tabulated(
    set: &Set,
    paths: &[&str],
    methods: &Coded<Term>,
    least: i64,
) -> Vec<(Vec<Term>, Term)> {
    let columns: Vec<Coded<Term>> =
        paths.iter().map(|path| field_values(set.index(), path, &set.rows.spots)).collect();
    let mut groups =
        IndexMap::<Vec<&Term>, IndexMap<&Term, i64, RandomState>, RandomState>::default();
    // Precedents go first, and asks only fill the entries that those leave empty.
    for precedents in [true, false] {
        let settled = groups.len();
        for (member, method) in methods.rows().enumerate() {
            if set.index().truth(set.rows.spots[member]).is_some() == precedents
                && let Some(key) = columns.iter().map(|column| column.get(member)).collect()
                && let Some(method) = method
                && let entry = groups.entry(key)
                && entry.index() >= settled
            {
                *entry.or_default().entry(method).or_default() += 1;
            }
        }
    }
    let quantity = is_quantity(set);
    let entry = |(key, counts): (Vec<&Term>, IndexMap<&Term, i64, RandomState>)| {
        let (amounts, others): (Vec<_>, Vec<_>) =
            counts.into_iter().partition(|(method, _)| quantity && !method.children().is_empty());
        let weights: Vec<(&Term, f64)> =
            amounts.iter().map(|(method, count)| (&method.children()[0], *count as f64)).collect();
        let mean = mean(&weights).map(|mean| {
            (Term::apply("value", [mean]), amounts.iter().map(|(_, count)| count).sum())
        });
        let candidates = mean
            .into_iter()
            .chain(others.into_iter().map(|(method, count)| (method.clone(), count)));
        let (method, _) = candidates
            .min_by_key(|(_, count)| -count)
            .filter(|(method, count)| *count >= least && method.is_writable())?;
        Some((key.into_iter().cloned().collect(), method))
    };
    groups.into_iter().filter_map(entry).collect()
}
