//! Finds which episodes are like a problem in the ways that decide which method works.
//!
//! A *context* is the episodes that share a few things with the problem. Its forecast for each of them
//! is the method that worked on the one before, which costs one mistake when the world changes. A
//! context takes the place of another if its forecasts were clearly better on the episodes that both have.

use fixedbitset::FixedBitSet;

use crate::recall::{Index, Kind, Spot, Value, values};
use crate::term::Term;

/// A number is near the problem's if it is among this share of the nearest, for each of these.
const BANDS: [usize; 3] = [2, 8, 32];
/// So many of the nearest episodes make a context, for each of these.
const NEIGHBOURS: [usize; 2] = [8, 32];
/// It tries so many words of a text, which it seeks within so many bytes.
const WORDS: (usize, usize) = (16, 1024);
/// Every pair of so many of the best tests is tried, since two fields can matter only together.
const PAIRED: usize = 32;
const MOST_TESTS: usize = 4;

/// A criterion, and the rows that meet it.
type Test = (Term, FixedBitSet);

#[derive(Clone)]
struct Context {
    tests: Vec<usize>,
    rows: FixedBitSet,
    /// The rows that it had a forecast for, and those on which that was wrong.
    forecast: FixedBitSet,
    missed: FixedBitSet,
}

impl Context {
    fn new(tests: Vec<usize>, rows: FixedBitSet, winners: &[u32]) -> Context {
        let (mut forecast, mut missed) = (rows.clone(), FixedBitSet::with_capacity(rows.len()));
        let oldest = rows.ones().reduce(|row, before| {
            missed.set(row, winners[row] != winners[before]);
            before
        });
        oldest.into_iter().for_each(|row| forecast.remove(row));
        Context { tests, rows, forecast, missed }
    }

    /// By how many standard deviations it has done better than another.
    fn lead_over(&self, other: &Context) -> f64 {
        let both = self.missed.intersection_count(&other.missed);
        let [worse, better] = [(self, other), (other, self)]
            .map(|(one, rival)| (one.missed.intersection_count(&rival.forecast) - both) as f64);
        (better - worse) / (better + worse).max(1.0).sqrt()
    }

    /// Each further test has been picked from many, so it needs more evidence.
    fn beats(&self, other: &Context) -> bool {
        self.lead_over(other) > (self.tests.len() as f64 + 0.5).sqrt()
    }
}

/// The places among `spots` of the episodes that are like a problem, and what they share with it.
///
/// `spots` come latest first, and `winners` has the method that worked on each. `nearest` are those
/// that are nearest by the task's own measure.
pub fn like_problems(
    index: &Index,
    problem: &Term,
    spots: &[Spot],
    winners: &[u32],
    nearest: &[Spot],
) -> (Vec<usize>, Vec<Term>) {
    let all = Context::new(Vec::new(), meeting(spots.iter().map(|_| true)), winners);
    if all.missed.is_clear() {
        return (all.rows.ones().collect(), Vec::new());
    }
    let tests = tests(index, problem, spots, nearest);
    let narrowed = |context: &Context, test: usize| {
        Context::new(
            [&context.tests[..], &[test]].concat(),
            &context.rows & &tests[test].1,
            winners,
        )
    };
    // The strongest come first, since a narrow context shares too few rows with a rival to lose to it.
    let ranked = |contexts: Vec<Context>| {
        let mut ranked: Vec<_> =
            contexts.into_iter().map(|own| (own.lead_over(&all), own)).collect();
        ranked.sort_by(|one, other| other.0.total_cmp(&one.0));
        Vec::from_iter(ranked.into_iter().map(|(_, own)| own))
    };
    let mut contexts = ranked((0..tests.len()).map(|test| narrowed(&all, test)).collect());
    if contexts.first().is_some_and(|best| !best.missed.is_clear()) {
        for place in 1..contexts.len().min(PAIRED) {
            for other in 0..place {
                contexts.push(narrowed(&contexts[other], contexts[place].tests[0]));
            }
        }
        contexts = ranked(contexts);
    }
    let better = |best: Context, own: Context| if own.beats(&best) { own } else { best };
    let mut best = contexts.into_iter().fold(all.clone(), better);
    for count in 1..MOST_TESTS {
        if best.tests.len() == count && !best.missed.is_clear() {
            best = ranked((0..tests.len()).map(|test| narrowed(&best, test)).collect())
                .into_iter()
                .fold(best, better);
        }
    }
    (best.rows.ones().collect(), best.tests.iter().map(|test| tests[*test].0.clone()).collect())
}

fn meeting(rows: impl ExactSizeIterator<Item = bool>) -> FixedBitSet {
    let mut met = FixedBitSet::with_capacity(rows.len());
    met.extend(rows.enumerate().filter(|(_, meets)| *meets).map(|(row, _)| row));
    met
}

/// What some of the rows share with the problem, and others do not.
fn tests(index: &Index, problem: &Term, spots: &[Spot], nearest: &[Spot]) -> Vec<Test> {
    let mut tests = Vec::new();
    for (path, own) in values(problem, &index.schema) {
        let cells = index.cells(&path, spots).map(|cell| cell.value());
        let mut test = |name: &str, value: Term, passes: &dyn Fn(&Value) -> bool| {
            let passed: Vec<bool> = cells.values.iter().map(passes).collect();
            let rows =
                meeting(cells.codes.iter().map(|code| passed.get(*code as usize) == Some(&true)));
            tests.push((Term::apply(name, [(&path).into(), value]), rows));
        };
        let shown = own.to_term(index.field(&path));
        match &own {
            Value::Vector(_) => {}
            Value::Number(own) => {
                let gap = |value: &Value| {
                    if let Value::Number(other) = value {
                        (other - own).abs()
                    } else {
                        f64::INFINITY
                    }
                };
                let mut gaps: Vec<f64> = cells.rows().flatten().map(gap).collect();
                for place in BANDS.map(|share| gaps.len() / share) {
                    if place < gaps.len() {
                        let widest = *gaps.select_nth_unstable_by(place, f64::total_cmp).1;
                        test(if widest == 0.0 { "=" } else { "near" }, shown.clone(), &|value| {
                            gap(value) <= widest
                        });
                        gaps.truncate(place + 1);
                    }
                }
            }
            Value::Symbol(symbol) => {
                test("=", shown, &|value| *value == own);
                if let Term::List(items) = &**symbol {
                    for item in items.iter().take(WORDS.0) {
                        test(
                            "includes",
                            item.clone(),
                            &|value| matches!(value, Value::Symbol(other) if other.items().contains(item)),
                        );
                    }
                } else if index.is(&path, Kind::Text) || index.field(&path).is_none() {
                    for word in words(opening(&own)) {
                        test("mentions", word.into(), &|value| opening(value).contains(word));
                    }
                }
            }
        }
    }
    for count in NEIGHBOURS {
        let near: foldhash::HashSet<&Spot> = nearest.iter().take(count).collect();
        tests.push((
            Term::apply("nearest", [Term::Int(count as i64)]),
            meeting(spots.iter().map(|spot| near.contains(spot))),
        ));
    }
    tests.retain(|(_, rows)| (2..spots.len()).contains(&rows.count_ones(..)));
    tests.dedup_by(|one, other| one.1 == other.1);
    tests
}

/// The start of a text.
fn opening<'a>(value: &'a Value) -> &'a str {
    let text =
        if let Value::Symbol(symbol) = value { symbol.as_str().unwrap_or_default() } else { "" };
    &text[..text.floor_char_boundary(WORDS.1)]
}

/// The words of a text that has several, such as the ending of a file's name.
fn words(text: &str) -> Vec<&str> {
    let mut words = indexmap::IndexSet::<&str>::new();
    words.extend(
        text.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() >= 3 && *word != text),
    );
    words.into_iter().take(WORDS.0).collect()
}
