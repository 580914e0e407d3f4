//! Exact top-k search: filter each tile with the kernels, and score what survives.
//!
//! Let a query have `n` fields, and let `t` be the distance of its k-th best row so far. A row can
//! only match that if its differences, with the charges below, sum to at most `t * n`:
//!
//! | The row | Gower | Overlap |
//! | --- | --- | --- |
//! | lacks a field of the query | `t` | 1 |
//! | has a field that the query lacks | 0 | `1 - t` |
//!
//! So no row needs its own count of fields. The sum is scaled to fill a byte, anew as `t` shrinks.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::column::{Column, NONE, Values};
use super::distance::{Distance, Mean, ONE, between_numbers, between_sets, half_gap};
use super::index::{Index, Neighbour};
use super::kernel::{self, ABSENT, Charge, Cost, LANES, Lanes, TILE_ROWS, Totals};
use super::kinds::Kind;
use super::leaves::{Value, leaves, members};
use super::segment::Segment;
use crate::term::{Term, Text};

/// This many queries share each tile while it is in the cache.
const QUERIES_PER_PASS: usize = 64;
/// The greatest sum that the kernels can tell from a saturated one.
const BYTE_LIMIT: u64 = 254;

impl Index {
    /// The `k` precedents nearest to each problem, among those known at position `as_of`.
    pub fn nearest(
        &self,
        problems: &[&Term],
        k: usize,
        distance: Distance,
        as_of: u64,
    ) -> Vec<Vec<Neighbour>> {
        if k == 0 || self.is_empty() {
            return vec![Vec::new(); problems.len()];
        }
        let search = Search { index: self, k, distance, as_of };
        let size = problems.len().div_ceil(rayon::current_num_threads()).clamp(1, QUERIES_PER_PASS);
        problems.par_chunks(size).flat_map_iter(|problems| search.pass(problems)).collect()
    }

    /// What each field adds to the [`Distance::Overlap`] of two problems, from 0 to 1.
    pub fn differences(&self, a: &Term, b: &Term, as_of: u64) -> BTreeMap<Text, f64> {
        let search = Search { index: self, k: 0, distance: Distance::Overlap, as_of };
        let [a, b] = [a, b].map(|problem| search.query(problem, &mut HashMap::default()));
        let mut differences: BTreeMap<Text, f64> =
            a.iter().chain(&b).map(|wanted| (wanted.path.clone(), 1.0)).collect();
        let others: HashMap<&Text, &Value> =
            b.iter().map(|wanted| (&wanted.path, &wanted.value)).collect();
        for Wanted { path, value, half_range } in &a {
            let difference = match (value, others.get(path)) {
                (Value::Number(a), Some(Value::Number(b))) => between_numbers(*a, *b, *half_range),
                (Value::Symbol(a), Some(Value::Symbol(b))) => {
                    let words =
                        self.schema.fields.get(path).is_some_and(|field| field.kind == Kind::Text);
                    let [a, b] = [a, b].map(|symbol| HashSet::from_iter(members(symbol, words)));
                    between_sets(a.len() as u32, b.len() as u32, a.intersection(&b).count() as u32)
                }
                _ => ONE,
            };
            differences.insert(path.clone(), Mean::new(difference, 1).to_f64());
        }
        differences
    }
}

#[derive(Clone, Copy)]
struct Search<'a> {
    index: &'a Index,
    k: usize,
    distance: Distance,
    as_of: u64,
}

/// One field of a query.
struct Wanted<'a> {
    path: Text,
    value: Value<'a>,
    half_range: f64,
}

/// A row among the best so far. The greatest is the worst.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Found {
    distance: Mean,
    since: Reverse<u64>,
    segment: usize,
    row: usize,
}

/// How a query compares with one column.
enum Test<'a> {
    Number {
        value: f64,
        half_range: f64,
        values: &'a [f64],
        byte: u8,
        rate: f64,
    },
    /// The code of the query's symbol, or [`NONE`] if no row has it.
    Symbol(u16),
    /// The difference from each of the column's symbols, and from each row as a byte.
    Members(Vec<u64>, Vec<Lanes>),
    /// The query lacks the field.
    Extra,
}

/// A query, fitted to one segment. The tests that rule out most rows come first.
struct Plan<'a> {
    tests: Vec<(&'a Column, Test<'a>)>,
    /// How many fields the query has, and how many of them no row of the segment has.
    fields: u64,
    lacking: u64,
    distance: Distance,
}

/// A plan, scaled to bytes for the worst row found so far.
struct Filter<'a> {
    worst: Option<(Mean, u64)>,
    charges: Vec<Charge<'a>>,
    base: u8,
    /// The greatest total that could equal the worst row, and that could beat it, if any could.
    tie: u8,
    beat: Option<u8>,
}

impl<'a> Search<'a> {
    fn pass(self, problems: &[&Term]) -> Vec<Vec<Neighbour>> {
        let mut ranges = HashMap::default();
        let queries: Vec<Vec<Wanted>> =
            problems.iter().map(|problem| self.query(problem, &mut ranges)).collect();
        let mut best: Vec<BinaryHeap<Found>> = queries.iter().map(|_| BinaryHeap::new()).collect();
        let segments: Vec<&Segment> = self.index.segments().collect();
        let mut scratch = (Totals::new(), Vec::new());
        for (number, segment) in
            segments.iter().enumerate().filter(|(_, segment)| segment.len() > 0)
        {
            assert!(segment.is_indexed(), "an index is settled before it is searched");
            let plans: Vec<Plan> =
                queries.iter().map(|query| Plan::new(query, segment, self.distance)).collect();
            let mut filters: Vec<Filter> =
                plans.iter().zip(&best).map(|(plan, best)| plan.filter(self.worst(best))).collect();
            for tile in 0..segment.len().div_ceil(TILE_ROWS) {
                for ((plan, filter), best) in plans.iter().zip(&mut filters).zip(&mut best) {
                    self.scan((number, segment, tile), plan, filter, best, &mut scratch);
                }
            }
        }
        let neighbour = |found: Found| {
            let (segment, row) =
                (segments[found.segment], &segments[found.segment].rows[found.row]);
            Neighbour {
                episode: row.episode,
                distance: found.distance.to_f64(),
                answer: segment.answer(row).clone(),
            }
        };
        best.into_iter()
            .map(|best| best.into_sorted_vec().into_iter().map(neighbour).collect())
            .collect()
    }

    fn query<'p>(self, problem: &'p Term, ranges: &mut HashMap<Text, f64>) -> Vec<Wanted<'p>> {
        let mut query = Vec::new();
        leaves(problem, |_, path, values| {
            let field = self.index.schema.fields.get(path).copied();
            let ignored = self.distance == Distance::Overlap
                && field.is_some_and(|field| field.kind == Kind::Identifier);
            if let Some(value) = Value::read(values, field).filter(|_| !ignored) {
                let numeric = matches!(value, Value::Number(_));
                let half_range = if numeric {
                    *ranges.entry(path.into()).or_insert_with(|| self.half_range(path))
                } else {
                    0.0
                };
                query.push(Wanted { path: path.into(), value, half_range });
            }
        });
        query
    }

    fn half_range(self, path: &str) -> f64 {
        let (mut low, mut high) = (f64::INFINITY, f64::NEG_INFINITY);
        let mut span = |value: f64| (low, high) = (low.min(value), high.max(value));
        for segment in self.index.segments() {
            let Some(column) = segment.column(path, true).map(|column| &segment.columns[column])
            else {
                continue;
            };
            let Values::Numbers { values, range, .. } = &column.values else { continue };
            if segment.newest <= self.as_of {
                [range.0, range.1].into_iter().for_each(&mut span);
            } else {
                let known = segment
                    .rows
                    .iter()
                    .zip(&column.codes)
                    .filter(|(row, _)| row.since <= self.as_of);
                known
                    .filter_map(|(_, code)| values.get(usize::from(*code)).copied())
                    .for_each(&mut span);
            }
        }
        half_gap(high, low).max(0.0)
    }

    fn worst(self, best: &BinaryHeap<Found>) -> Option<(Mean, u64)> {
        best.peek().filter(|_| best.len() >= self.k).map(|found| (found.distance, found.since.0))
    }

    fn scan<'p>(
        self,
        (number, segment, tile): (usize, &Segment, usize),
        plan: &'p Plan,
        filter: &mut Filter<'p>,
        best: &mut BinaryHeap<Found>,
        (totals, survivors): &mut (Box<Totals>, Vec<(u8, u16)>),
    ) {
        let first = tile * TILE_ROWS;
        let rows = &segment.rows[first..segment.len().min(first + TILE_ROWS)];
        let (mut scored, mut hasty) = ([0_u64; LANES], true);
        loop {
            // A row that is older than the worst so far must beat it, and not only tie.
            let (worst, tie, beat) = (filter.worst, filter.tie, filter.beat);
            let limit = |since: u64| {
                if worst.is_some_and(|(_, theirs)| since < theirs) { beat } else { Some(tie) }
            };
            let Some(most) = limit(segment.newest) else { return };
            kernel::total(
                &filter.charges,
                tile,
                rows.len().div_ceil(LANES),
                filter.base,
                most,
                totals,
            );
            if totals.is_empty() {
                return;
            }
            totals.survivors(most, survivors);
            survivors.retain(|&(total, row)| {
                let (row, fresh) = (
                    rows.get(usize::from(row)),
                    scored[usize::from(row) / LANES] >> (usize::from(row) % LANES) & 1 == 0,
                );
                fresh
                    && row.is_some_and(|row| {
                        (Some(total) <= beat || Some(total) <= limit(row.since))
                            && (segment.newest <= self.as_of || row.since <= self.as_of)
                    })
            });
            // When many survive, the likeliest few tighten the limit, and the rest are filtered again.
            let few = self.k.saturating_mul(2);
            let again = hasty && survivors.len() > few.saturating_add(LANES);
            if again {
                survivors.select_nth_unstable(few);
                survivors.truncate(few);
            }
            for &(_, row) in survivors.iter() {
                let row = usize::from(row);
                scored[row / LANES] |= 1 << (row % LANES);
                self.offer(plan.score(first + row), (number, segment, first + row), best);
            }
            if self.worst(best) != worst {
                *filter = plan.filter(self.worst(best));
            }
            if !again {
                return;
            }
            hasty = filter.worst.is_some_and(|(now, _)| {
                worst.is_none_or(|(before, _)| now.to_f64() < 0.9 * before.to_f64())
            });
        }
    }

    fn offer(
        self,
        distance: Mean,
        (number, segment, row): (usize, &Segment, usize),
        best: &mut BinaryHeap<Found>,
    ) {
        let full = best.len() >= self.k;
        if full && best.peek().is_some_and(|worst| distance > worst.distance) {
            return;
        }
        let found =
            Found { distance, since: Reverse(segment.rows[row].since), segment: number, row };
        if (!full || Some(&found) < best.peek())
            && self.index.counts(&segment.rows[row], self.as_of)
        {
            if full {
                best.pop();
            }
            best.push(found);
        }
    }
}

impl<'a> Plan<'a> {
    fn new(query: &[Wanted], segment: &'a Segment, distance: Distance) -> Plan<'a> {
        let mut used = vec![false; segment.columns.len()];
        let mut tests = Vec::with_capacity(query.len());
        for wanted in query {
            if let Some(number) =
                segment.column(&wanted.path, matches!(wanted.value, Value::Number(_)))
            {
                used[number] = true;
                tests.push((
                    &segment.columns[number],
                    Test::new(wanted, &segment.columns[number], distance),
                ));
            }
        }
        let (fields, lacking) = (query.len() as u64, (query.len() - tests.len()) as u64);
        let extra = segment.columns.iter().zip(used).filter(|(column, used)| {
            !used && distance == Distance::Overlap && !column.is(Kind::Identifier)
        });
        tests.extend(extra.map(|(column, _)| (column, Test::Extra)));
        tests.sort_by_cached_key(|(column, test)| Reverse(test.expected(column).to_bits()));
        Plan { tests, fields, lacking, distance }
    }

    /// The exact distance to a row.
    fn score(&self, row: usize) -> Mean {
        let (mut sum, mut both, mut extra) = (0, 0, 0);
        for (column, test) in &self.tests {
            let code = column.codes[row];
            if code == NONE {
                continue;
            }
            sum += match test {
                Test::Number { value, half_range, values, .. } => {
                    between_numbers(*value, values[usize::from(code)], *half_range)
                }
                Test::Symbol(own) => u64::from(*own != code) * ONE,
                Test::Members(differences, _) => differences[usize::from(code)],
                Test::Extra => {
                    extra += 1;
                    continue;
                }
            };
            both += 1;
        }
        match self.distance {
            Distance::Gower => Mean::new(sum, both),
            Distance::Overlap => {
                Mean::new(sum + (self.fields - both + extra) * ONE, self.fields + extra)
            }
        }
    }

    fn filter(&self, worst: Option<(Mean, u64)>) -> Filter<'_> {
        let t = worst.map_or(Mean::FURTHEST, |(distance, _)| distance);
        // A whole difference is a whole number of units, so categories lose nothing to rounding.
        let unit = (BYTE_LIMIT as f64 / (t.to_f64() * self.fields as f64) * (1.0 - 1e-9))
            .min(f64::from(1 << 24)) as u64;
        let byte = |units: u64| units.min(u8::MAX.into()) as u8;
        let ((share, exact), whole) = (t.times(unit), byte(unit));
        let absent = if self.distance == Distance::Gower { byte(share) } else { whole };
        let charges = self.tests.iter().map(|(column, test)| {
            let charge =
                |present| Charge { bytes: &column.bytes, bounds: &column.bounds, present, absent };
            match test {
                // A value lies anywhere within its byte, so the bytes beside the query's are free.
                Test::Number { byte, rate, .. } => {
                    charge(Cost::ramp(byte.saturating_sub(1), byte + 1, rate * unit as f64, whole))
                }
                Test::Symbol(code) => {
                    charge(Cost::Equal { byte: column.values.byte(*code), miss: whole })
                }
                Test::Members(_, bytes) => Charge {
                    bytes,
                    bounds: &[],
                    ..charge(Cost::ramp(0, 0, unit as f64 / BYTE_LIMIT as f64, whole))
                },
                Test::Extra => Charge {
                    absent: 0,
                    ..charge(Cost::Equal {
                        byte: ABSENT,
                        miss: byte(unit - share - u64::from(!exact)),
                    })
                },
            }
        });
        let (tie, exact) = t.times(unit * self.fields);
        let beat = if exact && unit > 0 { tie.checked_sub(1) } else { Some(tie) };
        Filter {
            worst,
            charges: charges.collect(),
            base: byte(self.lacking * u64::from(absent)),
            tie: byte(tie),
            beat: beat.map(byte),
        }
    }
}

impl<'a> Test<'a> {
    fn new(wanted: &Wanted, column: &'a Column, distance: Distance) -> Test<'a> {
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
                    rate,
                }
            }
            (Value::Symbol(symbol), Values::Symbols { values, lists }) => {
                let by_members = if column.is(Kind::Text) {
                    distance == Distance::Overlap
                } else {
                    *lists || matches!(**symbol, Term::List(_))
                };
                if by_members {
                    Test::members(symbol, column)
                } else {
                    Test::Symbol(values.get_index_of(&**symbol).map_or(NONE, |code| code as u16))
                }
            }
            _ => unreachable!("a plan picks the column by the value's type"),
        }
    }

    fn members(symbol: &Term, column: &Column) -> Test<'a> {
        let (own, postings) = (members(symbol, column.is(Kind::Text)), column.postings());
        let mut shared = vec![0; postings.sizes.len()];
        own.iter()
            .filter_map(|member| postings.holders.get(member))
            .flatten()
            .for_each(|code| shared[usize::from(*code)] += 1);
        let differences: Vec<u64> = shared
            .into_iter()
            .zip(&postings.sizes)
            .map(|(shared, size)| between_sets(own.len() as u32, *size, shared))
            .collect();
        let mut bytes = vec![Lanes([ABSENT; LANES]); column.bytes.len()];
        for (byte, code) in bytes.iter_mut().flat_map(|block| &mut block.0).zip(&column.codes) {
            *byte = differences
                .get(usize::from(*code))
                .map_or(ABSENT, |difference| (difference * BYTE_LIMIT / ONE) as u8);
        }
        Test::Members(differences, bytes)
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
            Test::Symbol(NONE) | Test::Members(..) | Test::Extra => present,
            Test::Symbol(code) => {
                present - column.share(column.values.byte(*code), column.values.byte(*code))
            }
        }
    }
}
