//! A query fitted to one segment: its exact distances, and the filter that bounds them in bytes.
//!
//! Let a query's fields weigh `n`, and let `t` be the distance of its k-th best row so far. A row can
//! only match that if its weighted differences, with the charges below, sum to at most `t * n`:
//!
//! | The row | Gower | Overlap |
//! | --- | --- | --- |
//! | lacks a field of the query | `t` | 1 |
//! | has a field that the query lacks | 0 | `1 - t` |
//!
//! So no row needs its own count of fields. The sum is scaled to fill a byte, anew as `t` shrinks.

use std::cmp::Reverse;

use super::column::{Column, NONE, OWN_BYTES, Values, look_up};
use super::distance::{Distance, Mean, ONE, between_numbers};
use super::kernel::{ABSENT, Charge, Cost, LANES, Lanes, WHOLE};
use super::leaves::Value;
use super::measure::{Measure, Rule, Wanted};
use super::segment::Segment;
use crate::term::Term;
use crate::theory::Comparison;

/// The greatest sum that the kernels can tell from a saturated one.
const BYTE_LIMIT: u64 = 254;

/// How a query compares with one column.
enum Test<'a> {
    Number {
        value: f64,
        half_range: f64,
        values: &'a [f64],
        byte: u8,
        position: f64,
        rate: f64,
    },
    /// The code of the query's symbol, or [`NONE`] if no row has it, and its byte.
    Symbol(u16, u8),
    /// The difference from the value with a code, and for each row a byte that it is not below.
    Bounded(Box<dyn Fn(usize) -> u64 + 'a>, Vec<Lanes>),
    /// The query lacks the field.
    Extra,
}

/// A query, fitted to one segment. The tests that rule out most rows come first.
pub struct Plan<'a> {
    tests: Vec<(&'a Column, Test<'a>, &'a Rule)>,
    /// What the query's fields weigh, and those of them that no row of the segment has.
    weight: u64,
    lacking: u64,
    heaviest: u64,
    /// How many of its fields must match.
    musts: usize,
    distance: Distance,
}

/// A plan, scaled to bytes for the worst row found so far.
pub struct Filter<'a> {
    /// Its distance, and since when it is evidence.
    pub worst: Option<(Mean, u64)>,
    pub charges: Vec<Charge<'a>>,
    pub base: u8,
    /// The greatest total that could equal the worst row, and that could beat it, if any could.
    pub tie: u8,
    pub beat: Option<u8>,
}

impl<'a> Plan<'a> {
    pub fn new(
        query: &'a [Wanted<'a>],
        segment: &'a Segment,
        measure: &'a Measure,
        distance: Distance,
    ) -> Plan<'a> {
        let mut used = vec![false; segment.columns.len()];
        let (mut tests, mut lacking) = (Vec::with_capacity(query.len()), 0);
        for wanted in query {
            let Some(number) =
                segment.column(&wanted.path, matches!(wanted.value, Value::Number(_)))
            else {
                lacking += wanted.rule.weight;
                continue;
            };
            used[number] = true;
            let column = &segment.columns[number];
            tests.push((column, Test::new(wanted, column), wanted.rule));
        }
        let extra = segment
            .columns
            .iter()
            .zip(used)
            .filter(|(_, used)| !used && distance == Distance::Overlap);
        tests.extend(extra.filter_map(|(column, _)| {
            Some((column, Test::Extra, measure.rule(&column.path, column.field, distance)?))
        }));
        tests.sort_by_cached_key(|(column, test, rule)| {
            Reverse((test.is_strict(rule), (test.expected(column) * rule.weight as f32).to_bits()))
        });
        Plan {
            tests,
            weight: query.iter().map(|wanted| wanted.rule.weight).sum(),
            lacking,
            heaviest: measure.heaviest(),
            musts: query.iter().filter(|wanted| wanted.rule.must_match).count(),
            distance,
        }
    }

    /// Whether a row may be within `distance`, to judge by its bytes. This loses much less to
    /// rounding than the kernels do, and reads only what they have brought into the cache.
    pub fn may_reach(&self, row: usize, distance: Mean) -> bool {
        let (block, lane, (mut sum, mut both, mut extra)) = (row / LANES, row % LANES, (0.0, 0, 0));
        for (column, test, rule) in &self.tests {
            let own = column.bytes[block].0[lane];
            let (least, shared) = match test {
                Test::Number { position, rate, .. } => {
                    ((((f64::from(own) + 0.5 - position).abs() - 0.5) * rate).clamp(0.0, 1.0), true)
                }
                Test::Symbol(_, byte) => (f64::from(u8::from(own != *byte)), true),
                Test::Bounded(_, bytes) => {
                    (f64::from(bytes[block].0[lane]) / f64::from(WHOLE), true)
                }
                Test::Extra => (0.0, false),
            };
            let present = u32::from(own != ABSENT) * rule.weight as u32;
            sum += least * f64::from(present);
            *(if shared { &mut both } else { &mut extra }) += u64::from(present);
        }
        let (one_sided, fields) = self.counts(both, extra);
        sum + one_sided as f64 <= (distance.to_f64() + 1e-9) * fields as f64
    }

    /// The weight of the fields that are whole differences for being on one side only, and of all that count.
    fn counts(&self, both: u64, extra: u64) -> (u64, u64) {
        match self.distance {
            Distance::Gower => (0, both),
            Distance::Overlap => (self.weight - both + extra, self.weight + extra),
        }
    }

    /// The exact distance to a row, unless it differs in a field that must match.
    pub fn score(&self, row: usize) -> Option<Mean> {
        let (mut sum, mut both, mut extra, mut matched) = (0, 0, 0, 0);
        for (column, test, rule) in &self.tests {
            // The bytes are in the cache, and the codes are not.
            let (byte, code) = (column.bytes[row / LANES].0[row % LANES], || column.codes[row]);
            if byte == ABSENT {
                continue;
            }
            let difference = match test {
                Test::Number { value, half_range, values, .. } => {
                    between_numbers(*value, values[usize::from(code())], *half_range)
                }
                Test::Symbol(own, own_byte) => {
                    u64::from(*own_byte != byte || (byte >= OWN_BYTES && *own != code())) * ONE
                }
                Test::Bounded(difference, _) => difference(code().into()),
                Test::Extra => {
                    extra += rule.weight;
                    continue;
                }
            };
            sum += u128::from(difference * rule.weight);
            both += rule.weight;
            matched += usize::from(rule.must_match && difference == 0);
        }
        let (one_sided, fields) = self.counts(both, extra);
        (matched == self.musts)
            .then(|| Mean::new(sum + u128::from(one_sided) * u128::from(ONE), fields))
    }

    pub fn filter(&self, worst: Option<(Mean, u64)>) -> Filter<'_> {
        let t = worst.map_or(Mean::FURTHEST, |(distance, _)| distance);
        // A whole difference in the heaviest field is a whole number of units, so categories of that
        // weight lose nothing to rounding.
        let (per, fields) = (self.heaviest, self.weight as f64 / self.heaviest as f64);
        let unit = (BYTE_LIMIT as f64 / (t.to_f64() * fields) * (1.0 - 1e-9))
            .min(f64::from(1 << 24)) as u64;
        let byte = |units: u64| units.min(u8::MAX.into()) as u8;
        // Gower's distance has no weights.
        let skipped = (self.distance == Distance::Gower).then(|| t.times(unit, 1).0);
        let charges = self.tests.iter().map(|(column, test, rule)| {
            let (units, whole) = match test.is_strict(rule) {
                true => (f64::INFINITY, u8::MAX),
                false => ((unit * rule.weight) as f64 / per as f64, byte(unit * rule.weight / per)),
            };
            let absent = skipped.map_or(whole, byte);
            let charge =
                |present| Charge { bytes: &column.bytes, bounds: &column.bounds, present, absent };
            match test {
                // A value lies anywhere within its byte, so the bytes beside the query's are free.
                Test::Number { byte, rate, .. } => charge(Cost::ramp(
                    byte.saturating_sub(1),
                    byte + 1,
                    if *rate > 0.0 { rate * units } else { 0.0 },
                    whole,
                )),
                Test::Symbol(_, byte) => charge(Cost::Equal { byte: *byte, miss: whole }),
                Test::Bounded(_, bytes) => Charge {
                    bytes,
                    bounds: &[],
                    ..charge(Cost::ramp(0, 0, units / f64::from(WHOLE), whole))
                },
                Test::Extra => {
                    let (share, exact) = t.times(unit * rule.weight, 1);
                    let miss = byte((unit * rule.weight - share - u64::from(!exact)) / per);
                    Charge { absent: 0, ..charge(Cost::Equal { byte: ABSENT, miss }) }
                }
            }
        });
        let (tie, exact) = t.times(unit * self.weight, per);
        let strict = self.tests.iter().filter(|(_, test, rule)| test.is_strict(rule)).count();
        let base = if strict < self.musts {
            u64::MAX
        } else {
            skipped.map_or(unit * self.lacking / per, |each| each * self.lacking)
        };
        let beat = if exact && unit > 0 { tie.checked_sub(1) } else { Some(tie) };
        Filter {
            worst,
            charges: charges.collect(),
            base: byte(base),
            tie: byte(tie),
            beat: beat.map(byte),
        }
    }
}

impl<'a> Test<'a> {
    fn new(wanted: &'a Wanted, column: &'a Column) -> Test<'a> {
        if let Some(wording) = &wanted.wording {
            return Test::bounded(wording.to_each(column.postings()), column);
        }
        let comparison = &wanted.rule.comparison;
        if let (Value::Vector(unit), Values::Vectors(vectors)) = (&wanted.value, &column.values) {
            let (bytes, difference) = vectors.each_from(unit);
            return match comparison {
                Comparison::Exact => {
                    let differs = |code| u64::from(vectors.get(code) != Some(unit)) * ONE;
                    Test::bounded((bytes, differs), column)
                }
                _ => Test::bounded((bytes, difference), column),
            };
        }
        let is_listed = !wanted.words
            && matches!(comparison, Comparison::Overlap | Comparison::Covers)
            && !column.is_numeric();
        if is_listed || matches!(comparison, Comparison::Taxonomy(_) | Comparison::Table(_)) {
            let (own, values) = (
                wanted.members(&wanted.value),
                (0..u16::MAX).map_while(|code| column.values.get(code)),
            );
            return Test::tabulated(values.map(|value| wanted.to(&value, &own)).collect(), column);
        }
        match (&wanted.value, &column.values) {
            (Value::Number(value), Values::Numbers { values, scale, .. }) => {
                let rate = if scale.half_step > 0.0 {
                    (scale.half_step / wanted.half_range).min(1.0)
                } else {
                    0.0
                };
                Test::Number {
                    value: *value,
                    half_range: wanted.half_range,
                    values,
                    byte: scale.byte(*value),
                    position: scale.position(*value),
                    rate,
                }
            }
            (Value::Symbol(symbol), Values::Symbols { values, lists }) => {
                let by_members = !wanted.words && (*lists || matches!(**symbol, Term::List(_)));
                if by_members && *comparison != Comparison::Exact {
                    Test::members(wanted, column)
                } else {
                    let code = values.get_index_of(&**symbol).map_or(NONE, |code| code as u16);
                    Test::Symbol(code, column.values.byte(code))
                }
            }
            _ => unreachable!("a plan picks the column by the value's type"),
        }
    }

    fn is_strict(&self, rule: &Rule) -> bool {
        rule.must_match && !matches!(self, Test::Extra)
    }

    fn members(wanted: &Wanted, column: &Column) -> Test<'a> {
        let (own, postings) = (wanted.members(&wanted.value), column.postings());
        let sets = postings.shared(&own).into_iter().zip(&postings.sizes);
        Test::tabulated(
            sets.map(|(shared, size)| wanted.between_sets(own.len(), *size, shared)).collect(),
            column,
        )
    }

    fn tabulated(differences: Vec<u64>, column: &Column) -> Test<'a> {
        let byte = |difference: &u64| (difference * u64::from(WHOLE) / ONE) as u8;
        let bytes = differences.iter().map(byte).collect();
        Test::bounded((bytes, move |code| differences[code]), column)
    }

    /// Takes a lower bound for each of the column's values, and a way to the exact difference.
    fn bounded(
        (mut table, difference): (Vec<u8>, impl Fn(usize) -> u64 + 'a),
        column: &Column,
    ) -> Test<'a> {
        table.push(ABSENT);
        let mut bytes = vec![Lanes([ABSENT; LANES]); column.bytes.len()];
        look_up(&table, &column.codes, &mut bytes);
        Test::Bounded(Box::new(difference), bytes)
    }

    /// About how much the test adds to a row's distance.
    fn expected(&self, column: &Column) -> f32 {
        let present = column.share(0, ABSENT - 1);
        match self {
            Test::Number { byte, rate, .. } => {
                let beyond = |steps: u8| {
                    present
                        - column.share(
                            byte.saturating_sub(steps),
                            byte.saturating_add(steps).min(ABSENT - 1),
                        )
                };
                ([16, 48, 80, 112, 144, 176].map(beyond).iter().sum::<f32>() * 32.0 * *rate as f32)
                    .min(present)
            }
            Test::Symbol(NONE, _) | Test::Bounded(..) | Test::Extra => present,
            Test::Symbol(_, byte) => present - column.share(*byte, *byte),
        }
    }
}
