//! The vote of the nearest precedents, as one model among the others.

use foldhash::HashMap;
use rayon::prelude::*;

use super::expert::{Expert, Tried};
use super::table::{Table, Target};
use crate::recall::{Distance, Measure, Spot};
use crate::term::Term;

/// How many precedents are retrieved.
pub const NEIGHBOURS: usize = 25;
/// One expert listens to most of them, and one to the first few.
const POWERS: [i32; 2] = [1, SHARP];
pub const SHARP: i32 = 6;

/// A precedent's distance, and its answer.
pub type Near = (f32, Target);

/// The share of each neighbour, nearest first: by how much nearer it is than the last, to a power.
pub fn shares(distances: impl Iterator<Item = f32> + Clone, power: i32) -> Vec<f32> {
    let (first, last) = distances
        .clone()
        .fold((1.0_f32, 0.0_f32), |(low, high), own| (low.min(own), high.max(own)));
    let beyond = last + (last - first) / 20.0 + 1e-6;
    let raised = |own: f32| (0..power).map(|_| (beyond - own) / (beyond - first)).product();
    let weights: Vec<f32> = distances.map(raised).collect();
    let total: f32 = weights.iter().sum();
    weights.into_iter().map(|weight| weight / total).collect()
}

pub fn vote(near: &[Near], power: i32, scores: &mut [f32]) {
    for (share, (_, (slot, value))) in
        shares(near.iter().map(|near| near.0), power).into_iter().zip(near)
    {
        scores[*slot as usize] += share * value;
    }
}

/// The neighbours of each of some rows, leaving out those that are the same problem or that do not `count`.
pub fn search(
    table: &Table,
    rows: &[u32],
    measure: &Measure,
    counts: &(dyn Fn(Spot) -> bool + Sync),
) -> Vec<Vec<Near>> {
    let index = &table.index;
    let slots: HashMap<&Term, u32> = table.answers.iter().zip(0..).collect();
    let keys: HashMap<Spot, u64> =
        table.spots.iter().copied().zip(table.keys.iter().copied()).collect();
    let target = |truth: &Term| match table.scale {
        Some(scale) => Some((0, scale.units(truth.as_f64()?))),
        None => Some((*slots.get(truth)?, 1.0)),
    };
    let pass = |rows: &[u32]| {
        let problems: Vec<Term> =
            rows.iter().map(|row| index.fields(table.spots[*row as usize]).into()).collect();
        let found = index.nearest(
            &problems.iter().collect::<Vec<_>>(),
            NEIGHBOURS + 1,
            Distance::Overlap,
            measure,
        );
        let others = |(near, row): (Vec<(Spot, f64)>, &u32)| {
            // Distance does not see every field, and a vector that is read back may differ by a rounding error.
            let is_other = |spot: &Spot, distance: f64| {
                keys.get(spot).map_or(distance > 0.0, |key| *key != table.keys[*row as usize])
            };
            let near = near.into_iter().filter(|(spot, distance)| {
                *distance < 1.0 && is_other(spot, *distance) && counts(*spot)
            });
            near.filter_map(|(spot, distance)| Some((distance as f32, target(index.truth(spot)?)?)))
                .collect()
        };
        found.into_iter().zip(rows).map(others).collect::<Vec<_>>()
    };
    rows.par_chunks(256).flat_map_iter(pass).collect()
}

pub fn fit(table: &Table, near: &[Vec<Near>]) -> [Tried; 2] {
    POWERS.map(|power| {
        let mut held = vec![0.0; near.len() * table.slots()];
        held.chunks_mut(table.slots())
            .zip(near)
            .for_each(|(scores, near)| vote(near, power, scores));
        Tried { expert: Expert::Neighbours(power), held }
    })
}
