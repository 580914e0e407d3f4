//! Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006), and the field weights that they suggest.

use fastrand::Rng;
use rayon::prelude::*;

use super::expert::{Expert, Tried};
use super::features::Coder;
use super::table::Table;
use super::tree::{Test, Tree, add_up, partition};
use crate::recall::Kind;
use crate::term::Text;

/// The rows that all the trees see between them, and the most that one does.
const ALL_ROWS: usize = 800_000;
const MOST_ROWS: usize = 24_000;
/// The trees that weigh fields, and the rows that each sees.
const PROBES: (u64, usize) = (24, 3000);
/// Only this many fields are compared, since more would drown them out. None of those weighs less than this.
const MOST_WEIGHED: usize = 64;
const LEAST_WEIGHT: f64 = 0.02;

/// Each tree is kept from a quarter of the problems, or more of many, and so can be tried on them.
fn sees(table: &Table, tree: u64, row: u32, most: usize) -> bool {
    let draw = xxhash_rust::xxh3::xxh3_64_with_seed(&table.keys[row as usize].to_le_bytes(), tree);
    (draw % table.len() as u64) < (table.len() * 3 / 4).min(most) as u64
}

pub fn fit(table: &Table) -> Option<Tried> {
    let count = table.suits_trees().then(|| (ALL_ROWS / table.len()).clamp(40, 200) as u64)?;
    let choices: usize = table
        .columns
        .iter()
        .map(|(column, _)| if column.ordered { 1 } else { column.size - 1 })
        .sum();
    let (tries, least) = match table.scale {
        Some(_) => (table.columns.len() * 2 / 3, 2 + (table.len() / 500).min(6)),
        None => (choices.min(4 * table.columns.len()).isqrt(), 2),
    };
    let grow = |seed| Grower::new(table, seed, tries.max(2), least).grow(MOST_ROWS, None).0;
    let trees: Vec<Tree> = (0..count).into_par_iter().map(grow).collect();
    let held = table.score_held(|row, scores| {
        let unseen = (0..).zip(&trees).filter(|(tree, _)| !sees(table, *tree, row, MOST_ROWS));
        vote(unseen.map(|(_, tree)| tree), table.bytes(row), scores);
    });
    Some(Tried { expert: Expert::Forest(trees), held })
}

/// The mean of what some trees make of a row.
pub fn vote<'a>(trees: impl IntoIterator<Item = &'a Tree>, bytes: &[u8], scores: &mut [f32]) {
    let count = add_up(trees, bytes, scores).max(1);
    scores.iter_mut().for_each(|score| *score /= count as f32);
}

/// Weighs each field by how much more than chance its tests tell the answers apart. The first
/// weighs 1. A date weighs nothing, since every later problem would be far off in it.
pub fn weights(table: &Table, fold: Option<usize>) -> Vec<(Text, f64)> {
    let fields = &table.encoder.0;
    if fields.len() < 2 || !table.suits_trees() {
        return Vec::new();
    }
    let probe = |seed| {
        Grower::new(table, seed, table.columns.len().div_ceil(2).min(64), 6).grow(PROBES.1, fold).1
    };
    let mut gains = vec![0.0; fields.len()];
    for own in (0..PROBES.0).into_par_iter().map(probe).collect::<Vec<_>>() {
        own.into_iter().zip(&table.columns).for_each(|(gain, (_, field))| gains[*field] += gain);
    }
    let is_date = |path: &Text| table.index.is(path, Kind::Date);
    let others = fields.iter().zip(&gains).filter(|((path, _), _)| !is_date(path));
    let most = others.fold(f64::MIN_POSITIVE, |most, (_, gain)| gain.max(most));
    let weight = |((path, coder), gain): (&(Text, Coder), f64)| {
        let share = if coder.columns().is_empty() || most == f64::MIN_POSITIVE {
            1.0
        } else {
            (gain.max(0.0) / most).sqrt()
        };
        (
            path.clone(),
            if is_date(path) { 0.0 } else { ((share * 100.0).round() / 100.0).max(LEAST_WEIGHT) },
        )
    };
    let mut weights: Vec<(Text, f64)> = fields.iter().zip(gains).map(weight).collect();
    weights.sort_by(|a, b| b.1.total_cmp(&a.1));
    weights.truncate(if weights[0].1 > 0.0 { MOST_WEIGHED } else { 0 });
    weights
}

/// The weight of the fields that are not among those weighed, where any are.
pub fn other_weight(weights: &[(Text, f64)]) -> Option<f64> {
    (!weights.is_empty()).then_some(if weights.len() < MOST_WEIGHED { LEAST_WEIGHT } else { 0.0 })
}

struct Grower<'a> {
    table: &'a Table,
    seed: u64,
    rng: Rng,
    /// How many tests a node tries, and the fewest rows that it parts.
    tries: usize,
    least: usize,
    columns: Vec<u16>,
    /// The sums of the targets by slot: of a node's rows, and of those that pass a test.
    sums: [Vec<f64>; 2],
    /// The slots that the node's rows have.
    slots: Vec<u32>,
}

impl<'a> Grower<'a> {
    fn new(table: &'a Table, seed: u64, tries: usize, least: usize) -> Grower<'a> {
        let (columns, sums) = ((0..table.columns.len() as u16).collect(), vec![0.0; table.slots()]);
        let (rng, sums) = (Rng::with_seed(seed), [sums.clone(), sums]);
        Grower { table, seed, rng, tries, least, columns, sums, slots: Vec::new() }
    }

    /// Returns the tree, and what each column gained beyond chance.
    fn grow(mut self, most: usize, fold: Option<usize>) -> (Tree, Vec<f64>) {
        let table = self.table;
        let mut all: Vec<u32> = table
            .without(fold)
            .into_iter()
            .filter(|row| sees(table, self.seed, *row, most))
            .collect();
        let (mut tree, mut gains) = (Tree::new(), vec![0.0; table.columns.len()]);
        let mut pending = vec![(0, &mut all[..])];
        while let Some((node, rows)) = pending.pop() {
            let (count, squares) = (rows.len() as f64, self.tally(rows));
            let whole =
                self.slots.iter().map(|slot| self.sums[0][*slot as usize].powi(2)).sum::<f64>()
                    / count;
            let is_mixed = rows.len() >= self.least && squares - whole > 1e-9 * count;
            match is_mixed.then(|| self.best(rows)).flatten() {
                Some((score, test)) => {
                    gains[usize::from(test.column)] +=
                        score - whole - 2.0 * (squares - whole) / count;
                    let (passed, first) = (
                        partition(rows, |row| test.passes(table.bytes(*row))),
                        tree.split(node, test),
                    );
                    pending.extend((first..).zip(<[_; 2]>::from(rows.split_at_mut(passed))));
                }
                None => {
                    let sum = |slot: &u32| self.sums[0][*slot as usize];
                    self.slots.sort_by(|a, b| sum(b).total_cmp(&sum(a)));
                    tree.fill(
                        node,
                        self.slots.iter().map(|slot| (*slot, (sum(slot) / count) as f32)),
                    );
                }
            }
        }
        (tree, gains)
    }

    /// Sums a node's targets, and returns the sum of their squares.
    fn tally(&mut self, rows: &[u32]) -> f64 {
        self.slots.drain(..).for_each(|slot| self.sums[0][slot as usize] = 0.0);
        let mut squares = 0.0;
        for (slot, value) in rows.iter().map(|row| self.table.target(*row)) {
            let sum = &mut self.sums[0][slot as usize];
            if *sum == 0.0 && self.slots.last() != Some(&slot) {
                self.slots.push(slot);
            }
            *sum += f64::from(value);
            squares += f64::from(value).powi(2);
        }
        squares
    }

    /// The best of some random tests, with the squares that its two means account for.
    fn best(&mut self, rows: &[u32]) -> Option<(f64, Test)> {
        let (mut best, mut tried) = (None::<(f64, Test)>, 0);
        for place in 0..self.columns.len() {
            let other = self.rng.u32(place as u32..self.columns.len() as u32);
            self.columns.swap(place, other as usize);
            let Some(test) = self.draw(self.columns[place], rows) else { continue };
            let ([all, passing], mut passed) = (&mut self.sums, 0);
            for row in rows {
                let (passes, (slot, value)) =
                    (test.passes(self.table.bytes(*row)), self.table.target(*row));
                passing[slot as usize] += f64::from(value * f32::from(u8::from(passes)));
                passed += usize::from(passes);
            }
            let part = |slot: &u32| {
                let own = std::mem::take(&mut passing[*slot as usize]);
                own.powi(2) / passed as f64
                    + (all[*slot as usize] - own).powi(2) / (rows.len() - passed) as f64
            };
            let score: f64 = self.slots.iter().map(part).sum();
            best = best.filter(|(most, _)| *most >= score).or(Some((score, test)));
            tried += 1;
            if tried == self.tries {
                break;
            }
        }
        best
    }

    /// A test that parts two of the rows, unless all are alike in this column.
    fn draw(&mut self, column: u16, rows: &[u32]) -> Option<Test> {
        let byte = |row: &u32| self.table.bytes(*row)[usize::from(column)];
        let [one, start] = [(); 2].map(|()| self.rng.u32(..rows.len() as u32) as usize);
        let own = byte(&rows[one]);
        let other =
            rows[start..].iter().chain(&rows[..start]).map(byte).find(|other| *other != own)?;
        Some(match self.table.columns[usize::from(column)].0.ordered {
            true => Test { column, low: 0, high: self.rng.u8(own.min(other)..own.max(other)) },
            false => Test { column, low: own, high: own },
        })
    }
}
