//! Finds the least narrowings of a rule: one more test on a field, or one more chain of relations.

use rayon::prelude::*;

use super::relations::{Chain, Site};
use super::sets::Set;
use super::trial::{Case, Query, Trial};
use super::{Call, Replied};
use crate::learn::narrowing::{Coverage, Test, field_tests, thresholds};
use crate::recall::Kind;
use crate::reflect::{Halt, World, rules};
use crate::solve::Fault;
use crate::term::{Term, Text};
use crate::theory::{DOT, Expander};

/// A threshold is set by so many of a case's values.
const MOST_VALUES: usize = 64;
/// `features/2` cuts a number at so many points, and gives so many other tests on one field.
const CUTS: usize = 8;
const MOST_PER_FIELD: usize = 256;

/// What a narrowing adds to a rule.
enum Addition<'a> {
    Field(&'a Text, Test),
    Chain(&'a Chain, Option<Test>),
}

type Additions<'a> = Vec<(Coverage, Addition<'a>)>;

#[derive(Default)]
struct Options<'a> {
    best: usize,
    /// It must keep the first case of one set and exclude the first of the other.
    star: bool,
    fields: Option<&'a [Term]>,
}

impl<'a> Options<'a> {
    fn read(listed: &'a Term) -> Result<Options<'a>, Fault> {
        let mut options = Options { best: 1, ..Options::default() };
        for option in listed.items() {
            match option.as_goal().unwrap_or_default() {
                ("best", [Term::Int(count @ 1..)]) => options.best = *count as usize,
                ("star", []) => options.star = true,
                ("fields", [Term::List(fields)]) => options.fields = Some(fields),
                _ => return Err(Fault::mismatch("best(N), star or fields(Paths)", option)),
            }
        }
        Ok(options)
    }

    fn allows(&self, path: &str) -> bool {
        self.fields.is_none_or(|fields| fields.iter().any(|field| *field == path))
    }
}

/// The fields that can be tested. Of a list of numbers or dates an index only has the mean, which
/// no literal reads, so those are left out.
fn paths<'a>(set: &'a Set, cases: &[Case]) -> Vec<&'a Text> {
    let mut listing = foldhash::HashSet::<&str>::default();
    for record in cases.iter().filter_map(|case| case.problem.as_record()) {
        for (name, value) in record.fields() {
            value.walk(&mut |part| {
                listing.extend(matches!(part, Term::List(_)).then_some(name.as_str()))
            });
        }
    }
    let is_averaged = |path: &str| {
        let mut owners = path.match_indices('.').map(|(at, _)| &path[..at]).chain([path]);
        (set.index().field(path)).map_or(set.index().symbols(path).next().is_none(), |field| {
            matches!(field.kind, Kind::Number | Kind::Date)
        }) && owners.any(|name| listing.contains(name))
    };
    set.index().features().filter(|path| !path.starts_with('$') && !is_averaged(path)).collect()
}

fn literals(problem: &Term, path: &Text, test: &Test, spare: u32) -> Vec<Term> {
    let plain = rules::comparing(problem, path, test.operator, &test.value, Term::Var(spare));
    if test.negated { vec![Term::apply("\\+", [Expander::conjunction(&plain)])] } else { plain }
}

/// `'$specialise'(Rules, site(Problem, Lead, Rule), Keep, Exclude, Options, Narrowings)`. The rule is
/// taken to cover both sets. Each narrowing is `narrowing(Kept, Admitted, Rule)`, the best first.
pub fn specialise(call: &mut Call, args: &[Term]) -> Replied {
    let asked = args[1].compacted();
    let ([problem, Term::List(lead), rule], options) = (asked.children(), Options::read(&args[4])?)
    else {
        return Err(Fault::mismatch("site(Problem, Literals, Call)", &args[1]).into());
    };
    let [head, Term::List(body)] = rule.children() else {
        return Err(Fault::mismatch("a rule", rule).into());
    };
    let (keep, exclude, world) = (call.set(&args[2])?, call.set(&args[3])?, call.world);
    let (mut cases, positives) = (call.cases(&keep)?, keep.len());
    cases.extend(call.cases(&exclude)?);
    if positives == 0 || exclude.len() == 0 {
        return Ok(Term::from_iter([]).into());
    }
    let (trial, next) = (call.trial(&args[0])?, asked.variables());
    let site = Site { problem, literals: [&lead[..], body].concat(), rule, next };
    let (own_problem, chains) =
        site.chains(call, &trial, &cases, positives, |path| options.allows(path))?;

    let spots = [&keep.rows.spots[..], &exclude.rows.spots].concat();
    let fields: Vec<&Text> = paths(&keep, &cases)
        .into_iter()
        .filter(|path| own_problem.is_some() && options.allows(path))
        .collect();
    let tests = fields.par_iter().flat_map_iter(|path| {
        let tests = field_tests(keep.index(), path, &spots, positives).into_iter();
        tests.map(|test| (test.coverage, Addition::Field(path, test)))
    });
    let mut found: Additions = tests.collect();
    call.steps += fields.len() * spots.len() / 16;
    let tried: Vec<_> = chains
        .par_iter()
        .map(|chain| {
            try_chain(chain, (&site, own_problem.as_ref()), &trial, &cases, positives, world)
        })
        .collect();
    for tried in tried {
        let (additions, solves, steps) = tried?;
        call.pay(solves + cases.len() / 4, steps);
        found.extend(additions);
    }

    let all: Coverage = (0..cases.len()).map(|case| Coverage::of(case, positives)).sum();
    found.retain(|(own, _)| match options.star {
        true => own.first_kept == 1 && own.first_admitted == 0,
        false => own.kept > 0 && own.admitted < all.admitted,
    });
    let mut ranked: Vec<_> = found
        .iter()
        .map(|(own, addition)| (own.gain(all), addition.length(), own, addition))
        .collect();
    ranked.sort_by(|one, other| other.0.total_cmp(&one.0).then(one.1.cmp(&other.1)));
    let narrowing = |(_, _, own, addition): (f64, usize, &Coverage, &Addition)| {
        let added = match addition {
            Addition::Field(path, test) => {
                literals(own_problem.as_ref().unwrap_or(problem), path, test, next)
            }
            Addition::Chain(chain, test) => {
                let bound = chain.measured.iter().zip(test).map(|(value, test)| {
                    Term::apply(test.operator, [value.clone(), test.value.clone()])
                });
                chain.literals.iter().cloned().chain(bound).collect()
            }
        };
        let narrowed = rules::rule(head.clone(), body.iter().cloned().chain(added));
        Term::apply(
            "narrowing",
            [Term::Int(own.kept.into()), Term::Int(own.admitted.into()), narrowed],
        )
    };
    // The reply is one term, whose rules must not share variables.
    let apart = |(number, term): (u32, Term)| {
        let most = next + 4 * Chain::MOST_VARIABLES;
        term.substituted(&|var| Term::Var(number * most + var))
    };
    Ok((0..)
        .zip(ranked.into_iter().take(options.best).map(narrowing))
        .map(apart)
        .collect::<Term>()
        .into())
}

impl Addition<'_> {
    /// How much there is to read. A negation counts for a little more than a plain literal.
    fn length(&self) -> usize {
        match self {
            Addition::Field(_, test) => 2 + usize::from(test.negated || test.operator == "\\="),
            Addition::Chain(chain, test) => {
                2 * (chain.length + usize::from(test.is_some())) + usize::from(chain.is_negated)
            }
        }
    }
}

/// The fields of the problem on which a chain depends, if it takes nothing else from its rule.
fn fields_read<'a>(term: &'a Term, problem: &Term, next: u32, names: &mut Vec<&'a str>) -> bool {
    match (term, term.as_goal()) {
        (_, Some((DOT, [owner, Term::Text(name)]))) if owner == problem => {
            names.push(name);
            true
        }
        (Term::Var(var), _) => *var >= next,
        _ => term.children().iter().all(|child| fields_read(child, problem, next, names)),
    }
}

/// What a chain covers or, if it measures a number, what each threshold on that does. Also its solves
/// and their steps. One that only reads fields is solved without its rule, once for the same values.
fn try_chain<'a>(
    chain: &'a Chain,
    (site, whole): (&Site, Option<&Term>),
    trial: &Trial,
    cases: &[Case],
    positives: usize,
    world: &World,
) -> Result<(Additions<'a>, usize, u64), Halt> {
    let (mut names, wanted) = (Vec::new(), chain.measured.clone().unwrap_or(true.into()));
    let mut parts = chain.literals.iter().chain(&chain.measured);
    let whole = whole.filter(|own| parts.all(|part| fields_read(part, own, site.next, &mut names)));
    let query = match whole {
        Some(_) => Query::new(whole, None, &chain.literals, &wanted),
        None => Query::new(
            Some(site.problem),
            None,
            &[&site.literals[..], &chain.literals].concat(),
            &wanted,
        ),
    };
    let (mut prover, most) =
        (trial.prover(world), if chain.measured.is_some() { MOST_VALUES } else { 1 });
    let (mut covered, mut least, mut greatest) = (Coverage::default(), Vec::new(), Vec::new());
    let (mut known, mut solves) = (foldhash::HashMap::<_, Vec<Term>>::default(), 0);
    for (number, case) in cases.iter().enumerate() {
        let key = (whole.is_some() && case.facts.is_none())
            .then(|| Vec::from_iter(names.iter().map(|name| case.problem.get(name))));
        if key.is_none() || !known.contains_key(&key) {
            solves += 1;
            match prover.solve(&query, case, most) {
                Err(Halt::Fault(_)) => return Ok((Vec::new(), solves, prover.take_steps())),
                values => known.insert(key.clone(), values?),
            };
        }
        let (own, values) = (Coverage::of(number, positives), &known[&key]);
        let numbers = values.iter().filter_map(Term::as_f64);
        covered = if values.is_empty() { covered } else { covered + own };
        least.extend(numbers.clone().reduce(f64::min).map(|value| (Term::number(value), own)));
        greatest.extend(numbers.reduce(f64::max).map(|value| (Term::number(value), own)));
    }
    let found = match chain.measured {
        None => vec![(covered, Addition::Chain(chain, None))],
        Some(_) => thresholds(least, greatest)
            .into_iter()
            .map(|test| (test.coverage, Addition::Chain(chain, Some(test))))
            .collect(),
    };
    Ok((found, solves, prover.take_steps()))
}

/// `features(Set, Features)`: tests that tell the cases apart, each as `feature(Path, Problem, Literals)`.
pub fn features(call: &mut Call, args: &[Term]) -> Replied {
    let (set, mut found) = (call.set(&args[0])?, Vec::new());
    for path in paths(&set, &call.cases(&set)?) {
        let mut tests = field_tests(set.index(), path, &set.rows.spots, set.len());
        tests.retain(|test| {
            !test.negated
                && !["\\=", "=<", "@=<"].contains(&test.operator)
                && (test.coverage.kept as usize) < set.len()
        });
        let step = match tests.first() {
            Some(test) if test.operator.ends_with('>') => tests.len().div_ceil(CUTS),
            _ => {
                tests.sort_by_key(|test| std::cmp::Reverse(test.coverage.kept));
                1
            }
        };
        for test in tests.iter().skip(step / 2).step_by(step).take(MOST_PER_FIELD) {
            let (problem, spare) = (Term::Var(2 * found.len() as u32), 2 * found.len() as u32 + 1);
            let literals = literals(&problem, path, test, spare).into_iter().collect();
            found.push(Term::apply("feature", [path.into(), problem, literals]));
        }
        call.steps += set.len() / 16;
    }
    Ok(Term::from_iter(found).into())
}
