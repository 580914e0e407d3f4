//! A linear model: a support vector machine for each answer, or ridge regression for a quantity.
//!
//! It is fitted by dual coordinate descent (Hsieh and others, 2008), sixteen answers at a time.

use fastrand::Rng;
use multiversion::multiversion;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::expert::{Expert, Tried};
use super::table::Table;

const LANES: usize = 16;
/// Past this many entries in a pass over all the answers, other models do without it. A row costs
/// as much as 30 entries. Where trees cannot stand in, it may do eight times the work.
const MOST_WORK: usize = 2_000_000_000;
/// It stops after this many passes, or one in which the rows move this little on average.
const MOST_PASSES: usize = 30;
const SETTLED: f32 = 0.05;
/// One over twice the cost of an error.
const SLACK: f32 = 0.5;
/// A weight is dropped if it is less than this share of the greatest in its block.
const NEGLIGIBLE: f32 = 0.005;

type Lanes = [f32; LANES];

/// For each feature, its weights that are not zero.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Linear {
    ends: Vec<u32>,
    slots: Vec<u16>,
    weights: Vec<i16>,
    unit: f32,
}

impl Linear {
    pub fn score(&self, entries: &[(u32, f32)], scores: &mut [f32]) {
        for (feature, value) in entries {
            let own =
                self.ends[*feature as usize] as usize..self.ends[*feature as usize + 1] as usize;
            for (slot, weight) in self.slots[own.clone()].iter().zip(&self.weights[own]) {
                scores[usize::from(*slot)] += f32::from(*weight) * (value * self.unit);
            }
        }
    }

    /// Whether it can score any row of this width into so many slots.
    pub fn is_sound(&self, width: usize, slots: usize) -> bool {
        self.ends.len() == width + 1
            && self.ends.is_sorted()
            && [self.slots.len(), self.weights.len()] == [self.ends[width] as usize; 2]
            && self.slots.iter().all(|slot| usize::from(*slot) < slots)
    }

    /// From the feature, slot and weight of each.
    fn new(mut all: Vec<(u32, u16, f32)>, width: usize) -> Linear {
        all.sort_unstable_by_key(|(feature, slot, _)| (*feature, *slot));
        let unit = greatest(all.iter().map(|(.., weight)| weight)) / f32::from(i16::MAX);
        let end = |feature: u32| all.partition_point(|(other, ..)| *other < feature) as u32;
        Linear {
            ends: (0..=width as u32).map(end).collect(),
            slots: all.iter().map(|(_, slot, _)| *slot).collect(),
            weights: all.iter().map(|(.., weight)| (weight / unit).round() as i16).collect(),
            unit,
        }
    }
}

fn greatest<'a>(weights: impl Iterator<Item = &'a f32>) -> f32 {
    weights.fold(f32::MIN_POSITIVE, |most, weight| most.max(weight.abs()))
}

/// The weights of the slots from `first` on. Where there are many, those that could not sway an answer are left out.
fn sparse(block: &[Lanes], first: usize, slots: usize) -> Vec<(u32, u16, f32)> {
    let least = if slots > LANES { NEGLIGIBLE * greatest(block.iter().flatten()) } else { 0.0 };
    let each = (0..).zip(block).flat_map(|(feature, lanes)| {
        (first..slots).zip(lanes).map(move |(slot, weight)| (feature, slot as u16, *weight))
    });
    each.filter(|(.., weight)| weight.abs() > least).collect()
}

pub fn fit(table: &Table) -> Option<Tried> {
    let (slots, entries) =
        (table.slots(), table.rows().map(|row| table.entries(row).len() + 30).sum::<usize>());
    if entries.max(8 * table.encoder.width()) * slots
        > MOST_WORK * if table.suits_trees() { 1 } else { 8 }
        || slots > u16::MAX.into()
    {
        return None;
    }
    let fit = |fold: Option<usize>| {
        let rows = table.without(fold);
        let blocks = (0..slots.div_ceil(LANES)).into_par_iter().flat_map_iter(|block| {
            sparse(&descend(table, &rows, block * LANES), block * LANES, slots)
        });
        Linear::new(blocks.collect(), table.encoder.width())
    };
    let folds: Vec<Option<usize>> = (0..table.folds).map(Some).chain([None]).collect();
    let mut fitted: Vec<Linear> = folds.into_par_iter().map(fit).collect();
    let held =
        table.score_held(|row, scores| fitted[table.fold(row)].score(table.entries(row), scores));
    Some(Tried { expert: Expert::Linear(fitted.pop()?), held })
}

#[inline]
fn is_any(lanes: Lanes) -> bool {
    lanes.iter().fold(0, |bits, lane| bits | lane.to_bits()) != 0
}

/// Fits the slots from `first` on.
#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn descend(table: &Table, rows: &[u32], first: usize) -> Vec<Lanes> {
    let mut weights = vec![[0.0; LANES]; table.encoder.width()];
    let length = |row: u32| table.entries(row).iter().map(|(_, value)| value * value).sum::<f32>();
    // Each row with its step size, its dual variables, and the next pass that looks at it.
    let mut duals: Vec<(u32, f32, Lanes, usize)> =
        rows.iter().map(|row| (*row, (length(*row) + SLACK).recip(), [0.0; LANES], 0)).collect();
    let (mut rng, mut order) =
        (Rng::with_seed(first as u64), (0..rows.len() as u32).collect::<Vec<_>>());
    let (quantity, used) = (
        table.scale.is_some(),
        std::array::from_fn::<_, LANES, _>(|lane| first + lane < table.slots()),
    );
    for pass in 0..MOST_PASSES {
        (1..order.len() as u32)
            .for_each(|place| order.swap(place as usize, rng.u32(..=place) as usize));
        let (mut moved, mut size) = ([0.0; LANES], [0.0; LANES]);
        for place in &order {
            let (row, step, dual, due) = &mut duals[*place as usize];
            if *due > pass {
                continue;
            }
            let (entries, (slot, value), mut scores) =
                (table.entries(*row), table.target(*row), [0.0; LANES]);
            for (feature, value) in entries {
                let own = &weights[*feature as usize];
                (0..LANES).for_each(|lane| scores[lane] += own[lane] * value);
            }
            let (mut change, mut nearest) = ([0.0; LANES], [0.0; LANES]);
            for lane in 0..LANES {
                let wanted = if (first + lane) as u32 == slot { value } else { -1.0 };
                let next = dual[lane] + (wanted - scores[lane] - SLACK * dual[lane]) * *step;
                // A row that is beyond its margin does not pull back.
                let next = if (quantity | (next * wanted > 0.0)) & used[lane] { next } else { 0.0 };
                nearest[lane] =
                    if used[lane] { next.abs().max(1.1 - scores[lane] * wanted) } else { 0.0 };
                (change[lane], dual[lane]) = (next - dual[lane], next);
                moved[lane] += change[lane].abs();
                size[lane] += next.abs();
            }
            let is_idle = !is_any(nearest);
            *due = pass + if is_idle { 1 + pass } else { 1 };
            for (feature, value) in if is_any(change) { entries } else { &[] } {
                let own = &mut weights[*feature as usize];
                (0..LANES).for_each(|lane| own[lane] += change[lane] * value);
            }
        }
        if moved.iter().sum::<f32>() <= SETTLED * size.iter().sum::<f32>() {
            break;
        }
    }
    weights
}
