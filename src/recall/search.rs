//! Exact top-k search: filter each tile with the kernels, and score what survives.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;
use rayon::prelude::*;

use super::column::Values;
use super::distance::{Distance, Mean, half_gap};
use super::index::Index;
use super::kernel::{self, LANES, TILE_ROWS, Totals};
use super::kinds::Kind;
use super::measure::{Measure, Wanted};
use super::plan::{Filter, Plan};
use super::segment::Segment;
use super::spots::Spot;
use crate::memory::EpisodeId;
use crate::term::Term;

/// This many queries share each tile while it is in the cache.
const QUERIES_PER_PASS: usize = 64;

impl Index {
    /// The `k` rows nearest to each problem, nearest first, with their distances.
    pub fn nearest(
        &self,
        problems: &[&Term],
        k: usize,
        distance: Distance,
        measure: &Measure,
    ) -> Vec<Vec<(Spot, f64)>> {
        if k == 0 || self.is_empty() {
            return vec![Vec::new(); problems.len()];
        }
        let plain = Measure::default();
        let measure = if distance == Distance::Gower { &plain } else { measure };
        let search = Search { index: self, k, distance, measure };
        // A text's sums over the postings fill the cache by themselves.
        let texts = distance == Distance::Overlap
            && self.schema.fields.values().any(|field| field.kind == Kind::Text);
        let most = if texts { 1 } else { QUERIES_PER_PASS };
        let size = problems.len().div_ceil(rayon::current_num_threads()).clamp(1, most);
        problems.par_chunks(size).flat_map_iter(|problems| search.pass(problems)).collect()
    }

    /// The same by `overlap`, among some rows alone, each of which is scored.
    pub fn nearest_among(
        &self,
        problem: &Term,
        spots: &[Spot],
        k: usize,
        measure: &Measure,
    ) -> Vec<(Spot, f64)> {
        let query = measure.query(self, problem, Distance::Overlap, &mut HashMap::default());
        let mut plans: Vec<Option<Plan>> = self.numbered().map(|_| None).collect();
        let score = |&spot: &Spot| {
            let plan = || Plan::new(&query, self.segment(spot.segment), measure, Distance::Overlap);
            let distance =
                plans[spot.segment as usize].get_or_insert_with(plan).score(spot.row.into())?;
            Some(Found { distance, age: Reverse(self.age(spot)), spot })
        };
        let mut found: Vec<Found> = spots.iter().filter_map(score).collect();
        if k < found.len() {
            found.select_nth_unstable(k);
            found.truncate(k);
        }
        found.sort_unstable();
        found.into_iter().map(Found::into_result).collect()
    }

    /// Half of the range of a field's numbers.
    pub(super) fn half_range(&self, path: &str) -> f64 {
        let (mut low, mut high) = (f64::INFINITY, f64::NEG_INFINITY);
        for segment in self.segments() {
            if let Some(column) = segment.column(path, true)
                && let Values::Numbers { range, .. } = &segment.columns[column].values
            {
                (low, high) = (low.min(range.0), high.max(range.1));
            }
        }
        half_gap(high, low).max(0.0)
    }
}

#[derive(Clone, Copy)]
struct Search<'a> {
    index: &'a Index,
    k: usize,
    distance: Distance,
    measure: &'a Measure,
}

/// A row among the best so far. The greatest is the worst.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Found {
    distance: Mean,
    age: Reverse<(u64, EpisodeId)>,
    spot: Spot,
}

impl Found {
    fn into_result(self) -> (Spot, f64) {
        (self.spot, self.distance.to_f64())
    }
}

impl Search<'_> {
    fn pass(self, problems: &[&Term]) -> Vec<Vec<(Spot, f64)>> {
        let mut ranges = HashMap::default();
        let queries: Vec<Vec<Wanted>> = problems
            .iter()
            .map(|problem| self.measure.query(self.index, problem, self.distance, &mut ranges))
            .collect();
        let mut best: Vec<BinaryHeap<Found>> = queries.iter().map(|_| BinaryHeap::new()).collect();
        let mut segments: Vec<(u32, &Segment)> =
            self.index.numbered().rev().filter(|(_, segment)| segment.len() > 0).collect();
        // A large segment soon gives a tight limit, and a recent one wins ties against the rest.
        segments.sort_by_key(|(_, segment)| segment.len() < TILE_ROWS * 4);
        let mut scratch = (Totals::new(), Vec::new());
        for (number, segment) in segments {
            assert!(segment.is_indexed(), "an index is settled before it is searched");
            let plans: Vec<Plan> = queries
                .iter()
                .map(|query| Plan::new(query, segment, self.measure, self.distance))
                .collect();
            let mut filters: Vec<Filter> =
                plans.iter().zip(&best).map(|(plan, best)| plan.filter(self.worst(best))).collect();
            // Rows are sorted, so most tiles are a poor sample. With no limit yet, the likeliest goes first.
            let likeliest = |filter: &Filter| {
                filter.worst.is_none().then(|| likeliest_tile(filter, segment.len()))
            };
            let firsts: Vec<Option<usize>> = filters.iter().map(likeliest).collect();
            for turn in
                std::iter::once(None).chain((0..segment.len().div_ceil(TILE_ROWS)).map(Some))
            {
                for (((plan, filter), best), first) in
                    plans.iter().zip(&mut filters).zip(&mut best).zip(&firsts)
                {
                    if let Some(tile) = turn.or(*first).filter(|_| turn != *first) {
                        self.scan((number, segment, tile), plan, filter, best, &mut scratch);
                    }
                }
            }
        }
        best.into_iter()
            .map(|best| best.into_sorted_vec().into_iter().map(Found::into_result).collect())
            .collect()
    }

    fn worst(self, best: &BinaryHeap<Found>) -> Option<(Mean, u64)> {
        best.peek().filter(|_| best.len() >= self.k).map(|found| (found.distance, found.age.0.0))
    }

    fn scan<'p>(
        self,
        (number, segment, tile): (u32, &Segment, usize),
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
            survivors.retain(|&(_, row)| {
                let row = usize::from(row);
                row < rows.len() && scored[row / LANES] >> (row % LANES) & 1 == 0
            });
            survivors.retain(|&(total, row)| {
                worst.is_none()
                    || Some(total) <= beat
                    || Some(total) <= limit(rows[usize::from(row)].since)
            });
            // When many survive, the likeliest few tighten the limit, and the rest are filtered again.
            let few = self.k.saturating_mul(2);
            let again = hasty && survivors.len() > few.saturating_add(LANES);
            if again {
                survivors.select_nth_unstable(few);
                survivors.truncate(few);
            }
            survivors.sort_unstable();
            for &(_, row) in survivors.iter() {
                let row = usize::from(row);
                scored[row / LANES] |= 1 << (row % LANES);
                if self
                    .worst(best)
                    .is_none_or(|(distance, _)| plan.may_reach(first + row, distance))
                    && let Some(distance) = plan.score(first + row)
                {
                    self.offer(distance, (number, segment, first + row), best);
                }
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
        (number, segment, row): (u32, &Segment, usize),
        best: &mut BinaryHeap<Found>,
    ) {
        let full = best.len() >= self.k;
        if full && best.peek().is_some_and(|worst| distance > worst.distance) {
            return;
        }
        let spot = Spot { segment: number, row: row as u16 };
        let found = Found { distance, age: Reverse(segment.rows[row].age()), spot };
        if (!full || Some(&found) < best.peek()) && self.index.counts(segment, row) {
            if full {
                best.pop();
            }
            best.push(found);
        }
    }
}

fn likeliest_tile(filter: &Filter, rows: usize) -> usize {
    let least = |tile: &usize| {
        kernel::bound(&filter.charges, *tile, filter.base)
            .0
            .into_iter()
            .take((rows - tile * TILE_ROWS).div_ceil(LANES))
            .min()
    };
    (0..rows.div_ceil(TILE_ROWS)).min_by_key(least).unwrap_or(0)
}
