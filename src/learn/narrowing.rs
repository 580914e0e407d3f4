//! The tests on fields that could narrow a rule, and how many cases of each sign pass each.

use std::ops::{Add, Sub};

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::field_values;
use crate::recall::{Index, Kind, Spot, members};
use crate::term::Term;

/// Some cases: how many are to be kept and how many excluded, and whether the first of each is among them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Coverage {
    pub kept: u32,
    pub admitted: u32,
    pub first_kept: u32,
    pub first_admitted: u32,
}

impl Coverage {
    /// One case, of a list that has so many to keep and then those to exclude.
    pub fn of(case: usize, positives: usize) -> Coverage {
        let [kept, admitted, first_kept, first_admitted] =
            [case < positives, case >= positives, case == 0, case == positives].map(u32::from);
        Coverage { kept, admitted, first_kept, first_admitted }
    }

    /// Quinlan's information gain, of narrowing all cases to these.
    pub fn gain(self, all: Coverage) -> f64 {
        let bits =
            |own: Coverage| libm::log2(f64::from(own.kept) / f64::from(own.kept + own.admitted));
        f64::from(self.kept) * (bits(self) - bits(all))
    }

    fn with(self, other: Coverage, each: fn(u32, u32) -> u32) -> Coverage {
        Coverage {
            kept: each(self.kept, other.kept),
            admitted: each(self.admitted, other.admitted),
            first_kept: each(self.first_kept, other.first_kept),
            first_admitted: each(self.first_admitted, other.first_admitted),
        }
    }
}

impl Add for Coverage {
    type Output = Coverage;

    fn add(self, other: Coverage) -> Coverage {
        self.with(other, u32::add)
    }
}

impl Sub for Coverage {
    type Output = Coverage;

    fn sub(self, other: Coverage) -> Coverage {
        self.with(other, u32::sub)
    }
}

impl std::iter::Sum for Coverage {
    fn sum<I: Iterator<Item = Coverage>>(all: I) -> Coverage {
        all.fold(Coverage::default(), Coverage::add)
    }
}

/// A value is held against a constant by an operator of the language.
pub struct Test {
    pub operator: &'static str,
    pub value: Term,
    /// It is under `\+`, and so also holds where there is no value.
    pub negated: bool,
    pub coverage: Coverage,
}

/// The tests on one field of some rows, of which the first so many are to be kept.
pub fn field_tests(index: &Index, path: &str, spots: &[Spot], positives: usize) -> Vec<Test> {
    let column = field_values(index, path, spots);
    let (mut values, mut absent) =
        (vec![Coverage::default(); column.values.len()], Coverage::default());
    for (case, code) in column.codes.iter().enumerate() {
        let own = values.get_mut(*code as usize).unwrap_or(&mut absent);
        *own = *own + Coverage::of(case, positives);
    }
    let all = values.iter().copied().sum::<Coverage>() + absent;
    let values: Vec<(Term, Coverage)> = column.values.into_iter().zip(values).collect();
    // A test will meet other rows than these, so a list in any of those counts.
    let has_lists = index.symbols(path).any(|value| matches!(value, Term::List(_)));
    // A task that has only been asked has no kinds.
    let numbers = values.iter().all(|(value, _)| value.as_f64().is_some()).then_some(Kind::Number);
    let (operator, values) = match index.field(path).map(|field| field.kind).or(numbers) {
        Some(Kind::Number | Kind::Date) if !has_lists => return thresholds(values.clone(), values),
        kind if has_lists || kind == Some(Kind::Text) => {
            let (mut shared, words) =
                (IndexMap::<Term, Coverage, RandomState>::default(), kind == Some(Kind::Text));
            for (value, coverage) in values {
                for member in members(&value, words) {
                    let own = shared.entry(member).or_default();
                    *own = *own + coverage;
                }
            }
            (if words { "mentions" } else { "includes" }, shared.into_iter().collect())
        }
        _ => ("=", values),
    };
    let values = values.iter().filter(|(value, _)| value.is_writable());
    let is = values.clone().map(|(value, coverage)| Test {
        operator,
        value: value.clone(),
        negated: false,
        coverage: *coverage,
    });
    let negated = operator != "=" || absent != Coverage::default();
    let is_not = values.map(|(value, coverage)| Test {
        operator: if negated { operator } else { "\\=" },
        value: value.clone(),
        negated,
        coverage: all - *coverage,
    });
    is.chain(is_not).collect()
}

/// The tests that a value is at most some number or date, given each case's least value, and that it
/// is above one, given each one's greatest.
pub fn thresholds(least: Vec<(Term, Coverage)>, greatest: Vec<(Term, Coverage)>) -> Vec<Test> {
    let order = |one: &Term, other: &Term| match one.as_f64().zip(other.as_f64()) {
        Some((one, other)) => one.total_cmp(&other),
        None => one.as_str().cmp(&other.as_str()),
    };
    let mut tests = Vec::new();
    for (mut values, is_above) in [(least, false), (greatest, true)] {
        // Where a field has both, the few texts among its numbers are no dates.
        let are_numbers = values.iter().any(|(value, _)| value.as_f64().is_some());
        values.retain(|(value, _)| value.as_f64().is_some() == are_numbers);
        values.sort_by(|(one, _), (other, _)| order(one, other));
        let (all, mut below) =
            (values.iter().map(|(_, own)| *own).sum::<Coverage>(), Coverage::default());
        for [(low, own), (high, _)] in values.array_windows() {
            below = below + *own;
            if order(low, high).is_lt() {
                let operator =
                    [["@=<", "@>"], ["=<", ">"]][usize::from(are_numbers)][usize::from(is_above)];
                let value = low
                    .as_f64()
                    .zip(high.as_f64())
                    .map_or(low.clone(), |(low, high)| Term::number(between(low, high)));
                tests.push(Test {
                    operator,
                    value,
                    negated: false,
                    coverage: if is_above { all - below } else { below },
                });
            }
        }
    }
    tests
}

/// A number with few digits that is at least `low` and below `high`, as near their middle as that allows.
fn between(low: f64, high: f64) -> f64 {
    let middle = low.midpoint(high);
    let rounded = (0..17).filter_map(|digits| format!("{middle:.digits$e}").parse::<f64>().ok());
    let floor = (low.fract() == 0.0 && high - low == 1.0).then(|| middle.floor());
    floor.into_iter().chain(rounded).find(|cut| (low..high).contains(cut)).unwrap_or(low)
}
