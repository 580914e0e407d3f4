//! Gradient-boosted trees (Friedman, 2001), grown best leaf first from histograms.

use fastrand::Rng;
use rayon::prelude::*;

use super::blend::softmax;
use super::expert::{Expert, Tried};
use super::table::Table;
use super::tree::{Test, Tree, add_up, partition};

/// A round has a tree for each answer. Past this many cells in one, other models do without it.
const MOST_WORK: usize = 100_000_000;
const MOST_ANSWERS: usize = 64;
/// The rows that its trees see between them decide how many rounds it may have, within these.
const ALL_ROWS: usize = 20_000_000;
const ROUNDS: (usize, usize) = (40, 300);
/// It stops after this many rounds that do not lower the loss on held rows by this much.
const PATIENCE: (usize, f32) = (15, 2e-4);
const LEAVES: usize = 24;
/// Each tree sees this share of the rows, and none that are answered so well that their slope is less.
const SAMPLED: f32 = 0.7;
const FLAT: f32 = 5e-4;
/// Holds a leaf's value back.
const PRIOR_CURVE: f32 = 0.5;

/// The slope of the loss, its curvature and a count, with a lane to spare so that sums are one instruction.
type Sums = [f32; 4];

pub fn fit(table: &Table) -> Option<Tried> {
    let work = table.len() * table.columns.len() * table.slots();
    if !table.suits_trees() || table.slots() > MOST_ANSWERS || work > MOST_WORK {
        return None;
    }
    // The first fold decides how many rounds there are.
    let (first, rounds) = boost(table, Some(0), None);
    let others = (1..table.folds).map(Some).chain([None]).collect::<Vec<_>>().into_par_iter();
    let mut fitted: Vec<Vec<Tree>> =
        others.map(|fold| boost(table, fold, Some(rounds)).0).collect();
    fitted.insert(0, first);
    let held = table
        .score_held(|row, scores| _ = add_up(&fitted[table.fold(row)], table.bytes(row), scores));
    Some(Tried { expert: Expert::Boosting(fitted.pop()?), held })
}

/// Fits all but a fold, for so many rounds or until they stop helping there. Also returns the rounds.
fn boost(table: &Table, fold: Option<usize>, rounds: Option<usize>) -> (Vec<Tree>, usize) {
    let (taught, slots) = (table.without(fold), table.slots());
    let watched: Vec<u32> =
        table.rows().filter(|row| rounds.is_none() && Some(table.fold(*row)) == fold).collect();
    let rows = [&taught[..], &watched].concat();
    // Of two answers, the first keeps a score of 0.
    let grown = usize::from(slots == 2)..slots;
    let most = (ALL_ROWS / (table.len() * grown.len())).clamp(ROUNDS.0, ROUNDS.1);
    let rate =
        f32::max(if table.len() * grown.len() > 20_000 { 0.2 } else { 0.1 }, 14.0 / most as f32);
    let grower = Grower::new(table, rate);

    let mut counts = vec![1.0; slots];
    taught.iter().for_each(|row| counts[table.target(*row).0 as usize] += 1.0);
    let start: Vec<f32> = counts.iter().map(|count| libm::logf(count / counts[0])).collect();
    let mut trees = vec![Tree::new()];
    trees[0].fill(0, (0..).zip(start.iter().copied()));
    let mut scores: Vec<Vec<f32>> = start.iter().map(|start| vec![*start; rows.len()]).collect();
    let (mut best, mut slopes) = ((0, f32::INFINITY), vec![[0.0; 2]; rows.len() * slots]);
    for round in 0..rounds.unwrap_or(most) {
        let loss = differentiate(table, &rows, taught.len(), &scores, &mut slopes);
        if loss < best.1 - PATIENCE.1 || watched.is_empty() {
            best = (round, loss);
        } else if round >= best.0 + PATIENCE.0 {
            break;
        }
        let step = |(slot, scores): (usize, &mut Vec<f32>)| {
            let mut rng = Rng::with_seed((round * slots + slot) as u64);
            let each = taught.iter().zip(&slopes[slot * rows.len()..]);
            let mut sample: Vec<(u32, [f32; 2])> = each
                .filter(|(_, slope)| slope[0].abs() > FLAT && rng.f32() < SAMPLED)
                .map(|(row, slope)| (*row, *slope))
                .collect();
            let tree = grower.grow(&mut sample, slot as u32);
            scores
                .iter_mut()
                .zip(&rows)
                .for_each(|(score, row)| *score += tree.shares(table.bytes(*row))[0].1);
            tree
        };
        trees.par_extend(scores.par_iter_mut().enumerate().skip(grown.start).map(step));
    }
    let rounds = rounds.unwrap_or(best.0);
    trees.truncate(1 + rounds * grown.len());
    (trees, rounds)
}

/// Sets the slope and curvature for each slot and row, and returns the mean loss of the rows past `taught`.
fn differentiate(
    table: &Table,
    rows: &[u32],
    taught: usize,
    scores: &[Vec<f32>],
    slopes: &mut [[f32; 2]],
) -> f32 {
    let watched = (rows.len() - taught).max(1) as f32;
    if table.scale.is_some() {
        // A gap that is large for this round pulls no harder than a usual one, so outliers do little.
        let gaps: Vec<f32> =
            rows.iter().zip(&scores[0]).map(|(row, score)| score - table.target(*row).1).collect();
        let size = |gaps: &[f32]| gaps.iter().map(|gap| gap.abs()).sum::<f32>();
        let usual = (size(&gaps[..taught]) / taught.max(1) as f32).max(1e-6);
        for (slope, gap) in slopes.iter_mut().zip(&gaps) {
            let weight = (1.0 + (gap / usual).powi(2)).sqrt().recip();
            *slope = [weight * gap, weight];
        }
        return size(&gaps[taught..]) / watched;
    }
    let (mut loss, mut shares) = (0.0, vec![0.0; scores.len()]);
    for (place, row) in rows.iter().enumerate() {
        shares.iter_mut().zip(scores).for_each(|(share, scores)| *share = scores[place]);
        softmax(&mut shares);
        let (truth, own) =
            (table.target(*row).0 as usize, slopes[place..].iter_mut().step_by(rows.len()));
        own.zip(&shares).for_each(|(slope, share)| *slope = [*share, share * (1.0 - share)]);
        slopes[truth * rows.len() + place][0] -= 1.0;
        if place >= taught {
            loss -= libm::logf(shares[truth] + 1e-3);
        }
    }
    loss / watched
}

struct Grower<'a> {
    table: &'a Table,
    rate: f32,
    /// The fewest rows in a leaf.
    least: f32,
    /// Where each column's bins start in a histogram, and where the last ends.
    starts: Vec<usize>,
}

struct Leaf<'r> {
    node: usize,
    rows: &'r mut [(u32, [f32; 2])],
    histogram: Vec<Sums>,
    total: Sums,
    best: Option<(f32, Test)>,
}

fn plus(a: Sums, b: Sums, sign: f32) -> Sums {
    std::array::from_fn(|lane| a[lane] + sign * b[lane])
}

impl<'a> Grower<'a> {
    fn new(table: &'a Table, rate: f32) -> Grower<'a> {
        let mut starts = vec![0];
        table
            .columns
            .iter()
            .for_each(|(column, _)| starts.push(starts[starts.len() - 1] + column.size));
        Grower { table, rate, least: (table.len() / 200).clamp(3, 15) as f32, starts }
    }

    fn grow(&self, rows: &mut [(u32, [f32; 2])], slot: u32) -> Tree {
        let (mut tree, histogram) = (Tree::new(), self.histogram(rows));
        let mut leaves = vec![self.leaf(0, rows, histogram)];
        while leaves.len() < LEAVES {
            let splits =
                leaves.iter().enumerate().filter_map(|(place, leaf)| Some((place, leaf.best?)));
            let Some((place, (_, test))) = splits.max_by(|a, b| a.1.0.total_cmp(&b.1.0)) else {
                break;
            };
            let Leaf { node, rows, mut histogram, .. } = leaves.swap_remove(place);
            let passed = partition(rows, |(row, _)| test.passes(self.table.bytes(*row)));
            let (first, (passing, rest)) = (tree.split(node, test), rows.split_at_mut(passed));
            let mut children = [(first, passing), (first + 1, rest)];
            children.sort_by_key(|(_, rows)| rows.len());
            let [(small, few), (large, many)] = children;
            let own = self.histogram(few);
            histogram.iter_mut().zip(&own).for_each(|(sums, own)| *sums = plus(*sums, *own, -1.0));
            leaves.extend([self.leaf(small, few, own), self.leaf(large, many, histogram)]);
        }
        for Leaf { node, total, .. } in leaves {
            let most = if self.table.scale.is_some() { f32::MAX } else { 4.0 };
            let step = (-total[0] / (total[1].max(0.0) + PRIOR_CURVE)).clamp(-most, most);
            tree.fill(node, [(slot, self.rate * step)]);
        }
        tree
    }

    fn histogram(&self, rows: &[(u32, [f32; 2])]) -> Vec<Sums> {
        let mut histogram = vec![[0.0; 4]; self.starts[self.starts.len() - 1]];
        for (row, [slope, curve]) in rows {
            for (byte, start) in self.table.bytes(*row).iter().zip(&self.starts) {
                let sums = &mut histogram[start + usize::from(*byte)];
                *sums = plus(*sums, [*slope, *curve, 1.0, 0.0], 1.0);
            }
        }
        histogram
    }

    fn leaf<'r>(
        &self,
        node: usize,
        rows: &'r mut [(u32, [f32; 2])],
        histogram: Vec<Sums>,
    ) -> Leaf<'r> {
        let total = histogram[..self.starts[1]]
            .iter()
            .fold([0.0; 4], |total, sums| plus(total, *sums, 1.0));
        let worth = |sums: Sums| sums[0] * sums[0] / (sums[1].max(0.0) + PRIOR_CURVE);
        let (mut best, mut most, whole) = (None, 1e-5, worth(total));
        let mut offer = |passing: Sums, test: Test| {
            let rest = plus(total, passing, -1.0);
            let gain = worth(passing) + worth(rest) - whole;
            if gain > most && passing[2].min(rest[2]) >= self.least {
                (best, most) = (Some((gain, test)), gain);
            }
        };
        let columns = (0..).zip(&self.table.columns).zip(self.starts.windows(2));
        for ((column, (kind, _)), span) in columns.take_while(|_| total[2] >= 2.0 * self.least) {
            let (bins, mut below) = (&histogram[span[0]..span[1]], [0.0; 4]);
            for (high, sums) in (0..=u8::MAX).zip(bins).filter(|(_, sums)| sums[2] > 0.0) {
                below = if kind.ordered { plus(below, *sums, 1.0) } else { *sums };
                offer(below, Test { column, low: if kind.ordered { 0 } else { high }, high });
                // Absent numbers may go with the large ones too.
                if kind.ordered && high > 0 && bins[0][2] > 0.0 {
                    offer(plus(below, bins[0], -1.0), Test { column, low: 1, high });
                }
            }
        }
        Leaf { node, rows, histogram, total, best }
    }
}
