//! The criteria that an episode meets or does not, whatever else is in its set.

use super::episodes;
use super::object;
use super::sets::Set;
use crate::memory::{ImpasseKind, Trial, VERDICTS};
use crate::recall::{Index, Kind, Misfit, Value, date, is_within, leaves, members, values};
use crate::reflect::World;
use crate::solve::Fault;
use crate::term::{Term, Text};
use crate::theory::{nearest, suggest};

const NAMES: [&str; 27] = [
    "same",
    "pattern",
    "has",
    "includes",
    "between",
    "answer",
    "outcome",
    "method",
    "failed",
    "impasse",
    "solved",
    "precedent",
    "since",
    "after",
    "identity",
    "before",
    "not",
    "any",
    "task",
    "like",
    "episodes",
    "nearest",
    "closest",
    "within",
    "relevant",
    "last",
    "=",
];

const FIELD_TESTS: [&str; 9] = ["has", "=", "\\=", "<", "=<", ">", ">=", "between", "includes"];

/// Whether a criterion is about more than precedents.
pub fn is_about_asks(criterion: &Term) -> bool {
    match criterion.as_goal() {
        Some(("episodes" | "solved", []) | ("outcome" | "method" | "failed" | "impasse", [_])) => {
            true
        }
        Some(("not" | "any", inner)) => inner.iter().any(is_about_asks),
        Some(_) => false,
        None => criterion.children().iter().any(is_about_asks),
    }
}

pub fn problem_of(set: &Set) -> Result<&Term, Fault> {
    let lacking = || {
        Fault::Invalid(
            "this needs a problem: retrieve from an impasse, or add like(Problem)".into(),
        )
    };
    Some(&set.problem).filter(|problem| !problem.is_null()).ok_or_else(lacking)
}

/// How many tests a filled criterion makes.
pub fn count(criterion: &Term) -> usize {
    match (criterion, criterion.as_goal()) {
        (Term::List(_), _) | (_, Some(("not" | "any", _))) => {
            criterion.children().iter().map(count).sum()
        }
        _ => 1,
    }
}

/// The criterion with its perspectives and patterns spelled out as tests of single fields.
pub fn filled(criterion: &Term, set: &Set) -> Result<Term, Fault> {
    let index = set.index();
    let test = |name: &str, path: &str, value: Term| Term::apply(name, [path.into(), value]);
    match (criterion, criterion.as_goal()) {
        (_, Some(("same", [fields]))) => {
            let (own, mut tests) = (values(problem_of(set)?, &index.schema), Vec::new());
            for field in fields.items() {
                let field = path(field)?;
                let within = own.iter().filter(|(path, _)| is_within(path, field));
                let before = tests.len();
                tests.extend(
                    within.map(|(path, value)| test("=", path, value.to_term(index.field(path)))),
                );
                if tests.len() == before {
                    check_known(field, set)?;
                    tests.push(Term::apply("any", [Term::from_iter([])]));
                }
            }
            Ok(tests.into_iter().collect())
        }
        (_, Some(("pattern", [pattern]))) => {
            let (pattern, mut tests) = (object(pattern)?, Vec::new());
            pattern
                .as_record()
                .ok_or_else(|| Fault::mismatch("a pattern such as {job: cook}", &pattern))?;
            leaves(&pattern, |_, path, wanted| {
                let listed = wanted.len() > 1
                    || index.symbols(path).any(|symbol| matches!(symbol, Term::List(_)));
                tests.extend(wanted.iter().map(|value| match value {
                    Term::Var(_) => Term::apply("has", [path.into()]),
                    _ => test(if listed { "includes" } else { "=" }, path, Term::clone(value)),
                }));
            });
            tests.iter().map(|test| filled(test, set)).collect()
        }
        (Term::List(inner), _) => inner.iter().map(|inner| filled(inner, set)).collect(),
        (_, Some((name @ ("not" | "any"), [inner]))) => {
            Ok(Term::apply(name, [filled(inner, set)?]))
        }
        _ if !criterion.is_ground() => Err(Fault::Unbound("a criterion")),
        (_, Some((name, [field, ..]))) if FIELD_TESTS.contains(&name) => {
            check_known(path(field)?, set).map(|()| criterion.clone())
        }
        _ => Ok(criterion.clone()),
    }
}

pub fn path(field: &Term) -> Result<&str, Fault> {
    field
        .as_str()
        .ok_or_else(|| Fault::mismatch("a field's name, or a path such as 'mother.age'", field))
}

/// Refuses a field that nothing has, if it is close to one that something has.
pub fn check_known(field: &str, set: &Set) -> Result<(), Fault> {
    if set.index().field(field).is_some() {
        return Ok(());
    }
    let (index, paths) = (set.index(), set.index().paths());
    let known = || paths.iter().copied().chain(index.schema.fields.keys()).map(Text::as_str);
    if known().any(|path| is_within(path, field))
        || values(&set.problem, &index.schema).contains_key(field)
    {
        return Ok(());
    }
    match nearest(field, known())
        .filter(|other| strsim::osa_distance(&other.to_lowercase(), &field.to_lowercase()) <= 2)
    {
        None if field == "answer" => Err(Fault::Invalid(
            "the answer is no field; write `answer(A)` to retrieve by it".into(),
        )),
        Some(other) => Err(Fault::Invalid(format!(
            "task {} has never seen a field `{field}`; did you mean `{other}`?",
            set.pool.task
        ))),
        None => Ok(()),
    }
}

#[derive(Clone, Copy)]
pub struct Tester<'a> {
    pub world: &'a World,
}

impl Tester<'_> {
    /// Whether each member meets a filled criterion.
    pub fn test(self, set: &Set, criterion: &Term) -> Result<Vec<bool>, Fault> {
        let (index, spots) = (set.index(), &set.rows.spots[..]);
        let combined = |inner: &Term, all: bool| {
            inner.items().iter().try_fold(vec![all; spots.len()], |so_far, inner| {
                let each = so_far.into_iter().zip(self.test(set, inner)?);
                Ok(each.map(|(a, b)| if all { a && b } else { a || b }).collect())
            })
        };
        let by_trial =
            |test: &dyn Fn(Trial) -> bool| index.notes(spots).test(|note| test(Trial::read(note)));
        let is_method = |wanted: &Term| {
            let id = self.world.knowledge.method(wanted).map(|method| method.clause.id);
            let id = id.ok_or_else(|| self.world.knowledge.no_method(wanted))?;
            Ok::<_, Fault>(move |listed: &[Term]| {
                listed.iter().any(|other| {
                    self.world.knowledge.method(other).is_some_and(|method| method.clause.id == id)
                })
            })
        };
        Ok(match criterion.as_goal().unwrap_or_default() {
            _ if matches!(criterion, Term::List(_)) => combined(criterion, true)?,
            ("any", [inner]) => combined(inner, false)?,
            ("not", [inner]) => self.test(set, inner)?.into_iter().map(|met| !met).collect(),
            (name, [field, args @ ..]) if FIELD_TESTS.contains(&name) => {
                field_test(name, path(field)?, args, set)?.ok_or_else(|| unknown(criterion))?
            }
            ("answer", [wanted]) => index.truths(spots).test(|truth| truth.agrees_with(wanted)),
            ("after", &[Term::Int(position @ 0..)]) => {
                spots.iter().map(|spot| index.age(*spot).0 > position as u64).collect()
            }
            ("identity", &[Term::Int(wanted)]) => {
                spots.iter().map(|spot| index.identity(*spot) == wanted as u64).collect()
            }
            ("precedent", []) => spots.iter().map(|spot| index.truth(*spot).is_some()).collect(),
            ("solved", []) => episodes::methods(set, self.world).test(|_| true),
            ("outcome", [wanted]) => {
                one_of(wanted, &VERDICTS, "an outcome")?;
                by_trial(&|trial| wanted.items().iter().any(|wanted| *wanted == trial.verdict))
            }
            ("impasse", [wanted]) => {
                one_of(wanted, &ImpasseKind::ALL.map(ImpasseKind::name), "a kind of impasse")?;
                by_trial(&|trial| {
                    trial.impasse.is_some_and(|(kind, _)| wanted.items().contains(kind))
                })
            }
            ("method", [wanted]) => {
                is_method(wanted).map(|is| by_trial(&|trial| is(trial.method)))?
            }
            ("failed", [wanted]) => {
                is_method(wanted).map(|is| by_trial(&|trial| is(trial.failed)))?
            }
            (name @ ("since" | "before"), [moment]) => {
                let (_, days) = moment
                    .as_str()
                    .and_then(date)
                    .ok_or_else(|| Fault::mismatch("a date such as '2024-01-31'", moment))?;
                let moment = (days * 86_400.0).round() as i64;
                spots
                    .iter()
                    .map(|spot| (index.time(*spot) >= moment) == (name == "since"))
                    .collect()
            }
            _ => return Err(unknown(criterion)),
        })
    }
}

fn unknown(criterion: &Term) -> Fault {
    let name = criterion.as_goal().unwrap_or_default().0;
    let hint = match NAMES.contains(&name) {
        true => "; check its arguments, and that it may stand inside another".into(),
        false => suggest(name, NAMES),
    };
    Fault::Invalid(format!("`{:.80}` is not a criterion{hint}", criterion.to_string()))
}

fn one_of(wanted: &Term, known: &[&str], what: &str) -> Result<(), Fault> {
    match wanted.items().iter().find(|item| !known.iter().any(|name| *item == name)) {
        Some(other) => Err(Fault::Invalid(format!(
            "`{other}` is not {what}, which is one of {}",
            known.join(", ")
        ))),
        None => Ok(()),
    }
}

/// A value spelled as the field's are.
fn conformed(index: &Index, path: &str, value: &Term) -> Result<Term, Fault> {
    let respell = |item: &Term| match index.field(path).map(|field| field.respell(item)) {
        Some(Err(Misfit(kind))) => {
            Err(Fault::Invalid(format!("`{path}` holds {kind}s, and {item} is not one")))
        }
        Some(Ok(Some(respelled))) => Ok(respelled),
        _ => Ok(item.clone()),
    };
    value.items().iter().map(respell).collect()
}

/// A member that lacks the field fails every test. There is no result if the arguments do not fit.
fn field_test(
    name: &str,
    path: &str,
    args: &[Term],
    set: &Set,
) -> Result<Option<Vec<bool>>, Fault> {
    let index = set.index();
    let args: Vec<Term> =
        args.iter().map(|arg| conformed(index, path, arg)).collect::<Result<_, _>>()?;
    let read = args
        .iter()
        .map(|arg| Value::read(&arg.items().iter().collect::<Vec<_>>(), index.field(path)));
    let Some(args) = read.collect::<Option<Vec<Value>>>() else { return Ok(None) };
    let (cells, words) = (index.cells(path, &set.rows.spots), index.is(path, Kind::Text));
    Ok(Some(match (name, &args[..]) {
        ("has", []) => cells.test(|_| true),
        ("=" | "\\=", [wanted]) => cells.test(|cell| (cell.value() == *wanted) == (name == "=")),
        ("includes", [wanted]) => index.including(cells, &members(&wanted.to_term(None), words)),
        ("between", [low, high]) => cells.test(|cell| {
            cell.value().compare(low).is_some_and(|order| order.is_ge())
                && cell.value().compare(high).is_some_and(|order| order.is_le())
        }),
        ("<" | "=<" | ">" | ">=", [bound]) => {
            let holds = |order: std::cmp::Ordering| {
                name.contains(['<', '=', '>'][(order as i8 + 1) as usize])
            };
            cells.test(|cell| cell.value().compare(bound).is_some_and(holds))
        }
        _ => return Ok(None),
    }))
}
