//! Short rules that are nearly always right, found by covering (Cohen, 1995) and checked on other rows.

use std::collections::BTreeMap;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use rayon::prelude::*;

use super::table::{Table, tallied};
use crate::recall::{Kind, Value, has_digit, members};
use crate::term::{Term, Text};

const MOST_RULES: usize = 60;
const MOST_CONDITIONS: usize = 3;
/// A rule is right about this share of the rows that it covers, which are at least so many.
const PRECISION: f64 = 0.95;
const SUPPORT: u32 = 8;
/// It looks at this many rows, this many tests, and this many thresholds of a number.
const SAMPLE: usize = 16_384;
const MOST_TESTS: usize = 2000;
const THRESHOLDS: usize = 48;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Relation {
    Is,
    AtMost,
    Above,
    /// Its list has this member, or its text this word.
    Includes,
    Mentions,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Condition {
    pub path: Text,
    pub relation: Relation,
    pub value: Term,
}

#[derive(Clone, Debug)]
pub struct Rule {
    pub conditions: Vec<Condition>,
    pub slot: u32,
    /// How many of the different problems looked at it covers, and how many of those it is right about.
    pub support: u32,
    pub right: u32,
}

impl Condition {
    fn holds(&self, value: &Value) -> bool {
        let order = || Some(value.to_term(None).as_f64()?.total_cmp(&self.value.as_f64()?));
        match self.relation {
            Relation::Is => value.to_term(None) == self.value,
            Relation::AtMost => order().is_some_and(|order| order.is_le()),
            Relation::Above => order().is_some_and(|order| order.is_gt()),
            relation => {
                members(&value.to_term(None), relation == Relation::Mentions).contains(&self.value)
            }
        }
    }
}

impl Rule {
    pub fn covers(&self, values: &BTreeMap<Text, Value>) -> bool {
        self.conditions.iter().all(|condition| {
            values.get(&condition.path).is_some_and(|value| condition.holds(value))
        })
    }
}

/// A set of the rows looked at.
#[derive(Clone)]
struct Bits(Vec<u64>);

impl Bits {
    fn of(rows: impl ExactSizeIterator<Item = bool>) -> Bits {
        let mut words = vec![0; rows.len().div_ceil(64)];
        rows.enumerate().for_each(|(row, is_in)| words[row / 64] |= u64::from(is_in) << (row % 64));
        Bits(words)
    }

    fn and(&self, other: &Bits, wanted: bool) -> Bits {
        Bits(
            self.0
                .iter()
                .zip(&other.0)
                .map(|(own, other)| own & if wanted { *other } else { !other })
                .collect(),
        )
    }

    fn count(&self) -> u32 {
        self.shared(self)
    }

    fn shared(&self, other: &Bits) -> u32 {
        shared(&self.0, &other.0)
    }
}

#[multiversion::multiversion(targets("x86_64+avx2+popcnt", "x86_64+popcnt"))]
fn shared(a: &[u64], b: &[u64]) -> u32 {
    a.iter().zip(b).map(|(a, b)| (a & b).count_ones()).sum()
}

/// The tests of one field that enough rows pass. Dates have none, since later ones will differ.
fn tests(table: &Table, rows: &[u32], path: &Text) -> Vec<(Condition, Bits)> {
    let spots: Vec<_> = rows.iter().map(|row| table.spots[*row as usize]).collect();
    let cells = table.index.cells(path, &spots).map(|cell| cell.value());
    let condition = |relation, value| Condition { path: path.clone(), relation, value };
    let kind = table.index.field(path).map(|field| field.kind);
    if kind == Some(Kind::Number) {
        let number = |value: Option<&Value>| {
            if let Some(Value::Number(number)) = value { Some(*number) } else { None }
        };
        let numbers: Vec<Option<f64>> = cells.rows().map(number).collect();
        let mut sorted: Vec<f64> = numbers.iter().flatten().copied().collect();
        sorted.sort_by(f64::total_cmp);
        let mut cuts: Vec<f64> =
            sorted.iter().copied().step_by(sorted.len() / THRESHOLDS + 1).collect();
        cuts.dedup();
        let test = |cut: f64, relation| {
            let passes = |own: &Option<f64>| {
                own.is_some_and(|own| (own > cut) == (relation == Relation::Above))
            };
            (condition(relation, Term::number(cut)), Bits::of(numbers.iter().map(passes)))
        };
        return cuts
            .into_iter()
            .flat_map(|cut| [test(cut, Relation::AtMost), test(cut, Relation::Above)])
            .collect();
    }
    let relation = match kind {
        Some(Kind::Text) => Relation::Mentions,
        Some(Kind::Category)
            if cells.values.iter().any(|value| value.to_term(None).items().len() > 1) =>
        {
            Relation::Includes
        }
        Some(Kind::Category) => Relation::Is,
        _ => return Vec::new(),
    };
    let mut holders = IndexMap::<Term, (u32, Vec<usize>), RandomState>::default();
    for (code, (value, count)) in tallied(&cells).iter().enumerate() {
        for member in members(&value.to_term(None), relation == Relation::Mentions) {
            let (rows, codes) = holders.entry(member).or_default();
            *rows += count;
            codes.push(code);
        }
    }
    let is_idle = |word: &Term| {
        relation == Relation::Mentions
            && word.as_str().is_some_and(|word| has_digit(word) || word.len() < 3)
    };
    holders
        .retain(|member, (rows, _)| *rows >= SUPPORT && member.is_writable() && !is_idle(member));
    // Of words that serve alike, the longest is likeliest to mean something.
    holders.sort_by_cached_key(|member, (rows, _)| std::cmp::Reverse((*rows, member.size())));
    let test = |(member, (_, codes)): (Term, (u32, Vec<usize>))| {
        let mut has = vec![false; cells.values.len()];
        codes.into_iter().for_each(|code| has[code] = true);
        (
            condition(relation, member),
            Bits::of(cells.codes.iter().map(|code| has.get(*code as usize) == Some(&true))),
        )
    };
    holders.into_iter().take(MOST_TESTS).map(test).collect()
}

/// The rules, those that add most first.
pub fn fit(table: &Table) -> Vec<Rule> {
    let rows = table.distinct(table.rows());
    let rows: Vec<u32> = rows.iter().copied().step_by(rows.len() / SAMPLE + 1).collect();
    let fields = table.encoder.0.par_iter().filter(|_| table.scale.is_none());
    let mut tests: Vec<(Condition, Bits)> =
        fields.flat_map_iter(|(path, _)| tests(table, &rows, path)).collect();
    // What nearly all rows pass tells nothing.
    tests.retain(|(_, passing)| (passing.count() as usize) * 50 < rows.len() * 49);
    tests.sort_by_cached_key(|(_, passing)| std::cmp::Reverse(passing.count()));
    tests.truncate(MOST_TESTS);

    let mut sizes = vec![0; table.answers.len()];
    rows.iter().for_each(|row| {
        sizes.get_mut(table.target(*row).0 as usize).into_iter().for_each(|size| *size += 1)
    });
    let mut slots: Vec<u32> = (0..)
        .zip(&sizes)
        .filter(|(slot, size)| **size >= SUPPORT && table.answers[*slot as usize].is_writable())
        .map(|(slot, _)| slot)
        .collect();
    slots.sort_by_key(|slot| std::cmp::Reverse(sizes[*slot as usize]));
    slots.truncate(4 * MOST_RULES);
    let growing = Bits::of(rows.iter().map(|row| !table.keys[*row as usize].is_multiple_of(3)));
    let each = (2 * MOST_RULES).div_ceil(slots.len().max(1)).clamp(2, 16);
    let cover = |slot: &u32| {
        let wanted = Bits::of(rows.iter().map(|row| table.target(*row).0 == *slot));
        cover(&tests, &wanted, &growing, rows.len(), *slot, each)
    };
    let mut rules: Vec<(u32, Rule)> = slots.par_iter().flat_map_iter(cover).collect();
    rules.sort_by_key(|(added, _)| std::cmp::Reverse(*added));
    rules.into_iter().take(MOST_RULES).map(|(_, rule)| rule).collect()
}

/// Tries so many times for a rule for one answer. Each comes with the number of rows that it adds.
fn cover(
    tests: &[(Condition, Bits)],
    wanted: &Bits,
    growing: &Bits,
    rows: usize,
    slot: u32,
    tries: usize,
) -> Vec<(u32, Rule)> {
    let (mut open, mut rules) = (wanted.clone(), Vec::new());
    let all = Bits::of((0..rows).map(|_| true));
    let passing = |conditions: &[&(Condition, Bits)]| {
        conditions.iter().fold(all.clone(), |rows, (_, own)| rows.and(own, true))
    };
    for _ in 0..tries {
        let (mut covered, mut conditions) = (passing(&[]), Vec::new());
        while conditions.len() < MOST_CONDITIONS {
            let seen = covered.and(growing, true);
            let (good, bad) = (seen.and(&open, true), seen.and(wanted, false));
            let purity =
                |good: u32, bad: u32| libm::log(f64::from(good) / f64::from(good + bad + 1));
            let (have, against) = (good.count(), bad.count());
            // Quinlan's gain. The last condition must bring the rule to its precision.
            let is_last = conditions.len() + 1 == MOST_CONDITIONS;
            let gain = |passing: &Bits| {
                let good = Some(passing.shared(&good)).filter(|good| *good * 2 >= SUPPORT)?;
                let bad = Some(passing.shared(&bad)).filter(|bad| !is_last || *bad * 40 <= good)?;
                Some(f64::from(good) * (purity(good, bad) - purity(have, against)))
                    .filter(|gain| *gain > 0.0)
            };
            let gains = tests
                .iter()
                .filter(|_| against * 100 > have)
                .filter_map(|test| Some((gain(&test.1)?, test)));
            let Some((_, test)) = gains.rev().max_by(|a, b| a.0.total_cmp(&b.0)) else { break };
            conditions.push(test);
            covered = passing(&conditions);
        }
        // A later condition can make an earlier one needless.
        for place in (0..conditions.len()).rev() {
            let others = [&conditions[..place], &conditions[place + 1..]].concat();
            let wrong = |covered: &Bits| covered.and(growing, true).and(wanted, false).count();
            if !others.is_empty() && wrong(&passing(&others)) == wrong(&covered) {
                (covered, conditions) = (passing(&others), others);
            }
        }
        if conditions.is_empty() {
            break;
        }
        let unseen = covered.and(growing, false);
        let [(support, right), (tried, held)] =
            [&covered, &unseen].map(|rows| (rows.count(), rows.shared(wanted)));
        let (added, is_precise) =
            (covered.shared(&open), |right, of| f64::from(right) >= PRECISION * f64::from(of));
        if added >= SUPPORT.max(rows as u32 / 500)
            && tried >= 4
            && is_precise(right, support)
            && is_precise(held, tried)
        {
            let conditions = conditions.iter().map(|(condition, _)| condition.clone()).collect();
            rules.push((added, Rule { conditions, slot, support, right }));
        }
        open = open.and(&covered, false);
    }
    rules
}
