//! Weighs experts by how they did on held rows. Categories add up their log odds, and quantities take a mean.

use rayon::prelude::*;

use super::expert::{Expert, Tried};
use super::table::Table;

/// How firmly weights keep to where they start, in units of log likelihood.
const PRIOR: f64 = 8.0;
/// An expert that gets less than this share is left out. A forest is large, and must earn three times that.
const NEGLIGIBLE: f32 = 0.04;

pub fn softmax(scores: &mut [f32]) {
    let top = scores.iter().copied().fold(f32::MIN, f32::max);
    scores.iter_mut().for_each(|score| {
        *score = if *score < top - 12.0 { 0.0 } else { libm::expf(*score - top) }
    });
    let total: f32 = scores.iter().sum();
    scores.iter_mut().for_each(|score| *score /= total);
}

/// The place of the greatest. Of equals it is the first.
pub fn top(scores: &[f32]) -> usize {
    (0..scores.len()).rev().max_by(|a, b| scores[*a].total_cmp(&scores[*b])).unwrap_or(0)
}

pub fn weighed<'a>(opinions: impl IntoIterator<Item = (&'a [f32], f32)>, slots: usize) -> Vec<f32> {
    let mut sums = vec![0.0; slots];
    for (scores, weight) in opinions {
        sums.iter_mut().zip(scores).for_each(|(sum, score)| *sum += weight * score);
    }
    sums
}

/// The experts that earn a say, each with its weight, and with its held scores turned into leanings.
pub fn fit(table: &Table, mut tried: Vec<Tried>) -> Vec<(Tried, f32)> {
    for Tried { expert, held } in &mut tried {
        held.par_chunks_mut(table.slots()).with_min_len(256).for_each(|scores| expert.lean(scores));
    }
    // An answer that only one fold has could not be given by any expert, and says nothing of them.
    let mut folds = vec![0_u8; table.slots()];
    table.rows().for_each(|row| folds[table.target(row).0 as usize] |= 1 << table.fold(row));
    let slot = |row: &u32| {
        Some(table.target(*row).0).filter(|slot| folds[*slot as usize].count_ones() > 1)
    };
    let slots: Vec<Option<u32>> = table.held.iter().map(slot).collect();
    // The two votes of neighbours start with one share between them.
    let share = |tried: &Tried| if let Expert::Neighbours(_) = tried.expert { 0.5 } else { 1.0 };
    loop {
        let all: f32 = tried.iter().map(share).sum();
        let start: Vec<f32> = tried.iter().map(|tried| share(tried) / all).collect();
        let scores: Vec<&[f32]> = tried.iter().map(|tried| &tried.held[..]).collect();
        let quantities = table.held.iter().map(|row| table.target(*row).1);
        let weights = match table.scale {
            Some(_) => closest(&scores, &quantities.collect::<Vec<_>>(), start),
            None => likeliest(&scores, &slots, &start),
        };
        let total: f32 = weights.iter().sum();
        let due = |tried: &Tried| {
            NEGLIGIBLE * total * if let Expert::Forest(_) = tried.expert { 3.0 } else { 1.0 }
        };
        let shortfalls: Vec<f32> =
            tried.iter().zip(&weights).map(|(tried, weight)| due(tried) - weight).collect();
        let least = top(&shortfalls);
        if tried.len() == 1 || (total > 0.0 && shortfalls[least] < 0.0) {
            // An expert that is all there is has its say, however badly it did.
            return tried
                .into_iter()
                .zip(weights.into_iter().map(|weight| weight.max(NEGLIGIBLE)))
                .collect();
        }
        tried.remove(least);
    }
}

/// The weights of some features under which the true options are likeliest, by Newton's method.
/// A feature has a score for each option of each case.
pub fn likeliest(features: &[&[f32]], truths: &[Option<u32>], start: &[f32]) -> Vec<f32> {
    let (count, options) = (features.len(), features[0].len() / truths.len().max(1));
    // The loss, its gradient and its Hessian, summed in a fixed order.
    let measure = |weights: &[f32]| {
        let part = |(chunk, truths): (usize, &[Option<u32>])| {
            let mut sums = vec![0.0; 1 + count + count * count];
            for (case, truth) in (chunk * 512..).zip(truths) {
                let Some(truth) = truth else { continue };
                let own: Vec<&[f32]> =
                    features.iter().map(|all| &all[case * options..][..options]).collect();
                let mut shares = weighed(own.iter().copied().zip(weights.iter().copied()), options);
                softmax(&mut shares);
                sums[0] -= f64::from(libm::logf(shares[*truth as usize] + 1e-9));
                let means: Vec<f32> = own
                    .iter()
                    .map(|scores| scores.iter().zip(&shares).map(|(a, b)| a * b).sum())
                    .collect();
                (0..count)
                    .for_each(|a| sums[1 + a] += f64::from(means[a] - own[a][*truth as usize]));
                for (option, share) in shares.iter().enumerate().filter(|(_, share)| **share > 1e-4)
                {
                    let gap = |a: usize| own[a][option] - means[a];
                    for (cell, sum) in sums[1 + count..].iter_mut().enumerate() {
                        *sum += f64::from(share * gap(cell / count) * gap(cell % count));
                    }
                }
            }
            sums
        };
        let parts: Vec<Vec<f64>> = truths.par_chunks(512).enumerate().map(part).collect();
        let mut sums: Vec<f64> = (0..1 + count + count * count)
            .map(|cell| parts.iter().map(|part| part[cell]).sum())
            .collect();
        for (a, gap) in
            weights.iter().zip(start).map(|(weight, start)| f64::from(weight - start)).enumerate()
        {
            sums[0] += PRIOR * gap * gap / 2.0;
            sums[1 + a] += PRIOR * gap;
            sums[1 + count + a * count + a] += PRIOR;
        }
        sums
    };
    let (mut weights, mut at, mut reach) = (start.to_vec(), measure(start), 1.0);
    for _ in 0..30 {
        // The step solves a few equations, which sweeps of Gauss and Seidel's do well enough.
        let (gradient, hessian, mut step) = (&at[1..=count], &at[1 + count..], vec![0.0; count]);
        for a in (0..count).cycle().take(200 * count) {
            let reached: f64 =
                hessian[a * count..].iter().zip(&step).map(|(curve, step)| curve * step).sum();
            step[a] -= (gradient[a] + reached) / hessian[a * count + a];
        }
        if gradient.iter().zip(&step).map(|(slope, step)| -slope * step).sum::<f64>() * reach < 0.05
        {
            break;
        }
        let next: Vec<f32> =
            weights.iter().zip(step).map(|(weight, step)| weight + (reach * step) as f32).collect();
        match measure(&next) {
            there if there[0] < at[0] => (weights, at, reach) = (next, there, 1.0),
            _ => reach /= 3.0,
        }
    }
    weights
}

/// The shares of a mean with the least absolute error, found by moving weight from one to another.
fn closest(estimates: &[&[f32]], truths: &[f32], start: Vec<f32>) -> Vec<f32> {
    let loss = |weights: &[f32]| {
        let blended = weighed(estimates.iter().copied().zip(weights.iter().copied()), truths.len());
        let error: f64 =
            blended.iter().zip(truths).map(|(own, truth)| f64::from((own - truth).abs())).sum();
        let strayed: f32 =
            weights.iter().zip(&start).map(|(weight, start)| (weight - start).powi(2)).sum();
        error * (1.0 + PRIOR / 2.0 * f64::from(strayed) / truths.len().max(1) as f64)
    };
    let (mut weights, count) = (start.clone(), start.len());
    let mut least = loss(&weights);
    for step in [0.2_f32, 0.2, 0.2, 0.1, 0.1, 0.05, 0.05, 0.02, 0.02] {
        for (from, to) in (0..count * count).map(|pair| (pair / count, pair % count)) {
            let (mut next, moved) = (weights.clone(), step.min(weights[from]));
            next[from] -= moved;
            next[to] += moved;
            if let lower = loss(&next)
                && lower < least
            {
                (weights, least) = (next, lower);
            }
        }
    }
    weights
}
