//! The precedents that models are fitted to, encoded, and cut into folds.

use rayon::prelude::*;

use super::evidence::Evidence;
use super::features::{Coder, Column, Encoder, Row};
use super::scale::Scale;
use crate::recall::{Coded, Index, Kind, Spot, Value};
use crate::term::{Term, Text};

pub const FOLDS: usize = 5;
/// Folds are held out in turn until this many rows have been, or this many scores.
const ENOUGH_HELD: usize = 15_000;
const MOST_SCORES: usize = 4 << 20;
/// Models read this many fields, those that most precedents have.
const MOST_FIELDS: usize = 2000;
/// Trees read this many bytes of a row.
const MOST_COLUMNS: usize = 8000;

/// What is to be learned of each row. A category is a slot with the value 1. A quantity is slot 0,
/// with its value in units of the spread from the centre.
pub type Target = (u32, f32);

pub struct Table {
    pub index: Index,
    /// Oldest first.
    pub spots: Vec<Spot>,
    pub encoder: Encoder,
    /// The columns, each with the place of its field in the encoder.
    pub columns: Vec<(Column, usize)>,
    pub targets: Vec<Target>,
    /// The answer of each slot, unless they are quantities.
    pub answers: Vec<Term>,
    /// The units of quantities.
    pub scale: Option<Scale>,
    /// It is the same for identical problems, and decides their fold.
    pub keys: Vec<u64>,
    /// The rows that are answered by models which were not fitted to them, oldest first.
    pub held: Vec<u32>,
    /// How many folds those are from.
    pub folds: usize,
    all: Row,
    /// How many bytes a row has, and where its entries end.
    stride: usize,
    ends: Vec<usize>,
}

/// A field's different values, with the number of rows that have each.
pub fn tallied<'a>(cells: &Coded<Value<'a>>) -> Vec<(Value<'a>, u32)> {
    let mut values: Vec<(Value, u32)> =
        cells.values.iter().map(|value| (value.clone(), 0)).collect();
    for code in &cells.codes {
        values.get_mut(*code as usize).into_iter().for_each(|(_, count)| *count += 1);
    }
    values
}

impl Table {
    /// There is none where no field can be read.
    pub fn new(evidence: &Evidence) -> Option<Table> {
        let (index, spots) = (&evidence.index, evidence.sample());
        let mut paths: Vec<&Text> = index.paths().into_iter().collect();
        paths.retain(|path| !index.is(path, Kind::Identifier));
        if paths.len() > MOST_FIELDS {
            paths.sort_by_cached_key(|path| {
                index.cells(path, &spots).rows().filter(Option::is_none).count()
            });
            paths.truncate(MOST_FIELDS);
        }
        let field = |path: &Text| {
            let mut cells = index.cells(path, &spots).map(|cell| cell.value());
            // Where only mistakes are reported, it would seem that all is different since that began.
            if index.is(path, Kind::Date) {
                let unfair = cells
                    .codes
                    .iter_mut()
                    .zip(&spots)
                    .filter(|(_, spot)| !evidence.is_fair(**spot));
                unfair.for_each(|(code, _)| *code = Coded::<Value>::ABSENT);
            }
            let values =
                Some(tallied(&cells)).filter(|values| values.iter().any(|(_, rows)| *rows > 0))?;
            let coder = Coder::fit(&values, spots.len(), index.is(path, Kind::Text));
            let each = cells.values.par_iter().map(Some).chain([None]);
            let parts: Vec<Row> = each.map(|value| coder.encode(value)).collect();
            Some(((path.clone(), coder), (cells.codes, parts)))
        };
        let (coders, fields): (Vec<_>, Vec<_>) = paths.into_par_iter().filter_map(field).unzip();
        let encoder = Some(Encoder(coders)).filter(|encoder| !encoder.0.is_empty())?;
        let (mut all, mut keys, mut ends) = (Row::default(), Vec::new(), vec![0]);
        for row in 0..spots.len() {
            let parts = fields
                .iter()
                .map(|(codes, parts)| &parts[(codes[row] as usize).min(parts.len() - 1)]);
            encoder.join(parts, &mut all);
            keys.push(all.key);
            ends.push(all.entries.len());
        }
        let columns = encoder.0.iter().enumerate().flat_map(|(field, (_, coder))| {
            coder.columns().into_iter().map(move |column| (column, field))
        });
        let (targets, answers, scale) = targets(index.truths(&spots), evidence.quantity);
        let mut table = Table {
            columns: columns.take(MOST_COLUMNS).collect(),
            stride: all.bytes.len() / spots.len(),
            held: Vec::new(),
            folds: 0,
            index: index.clone(),
            spots,
            encoder,
            targets,
            answers,
            scale,
            keys,
            all,
            ends,
        };
        let most = MOST_SCORES / table.slots();
        table.folds = (ENOUGH_HELD.min(most) * FOLDS).div_ceil(table.len()).clamp(1, FOLDS);
        let held: Vec<u32> = table.rows().filter(|row| table.fold(*row) < table.folds).collect();
        table.held = held.iter().copied().step_by(held.len() / (2 * most) + 1).collect();
        Some(table)
    }

    pub fn len(&self) -> usize {
        self.spots.len()
    }

    pub fn rows(&self) -> std::ops::Range<u32> {
        0..self.len() as u32
    }

    /// How many scores a model gives a problem.
    pub fn slots(&self) -> usize {
        self.answers.len().max(1)
    }

    pub fn fold(&self, row: u32) -> usize {
        (self.keys[row as usize] % FOLDS as u64) as usize
    }

    /// The rows in an order that has nothing to do with their own.
    pub fn scrambled(&self, mut rows: Vec<u32>) -> Vec<u32> {
        rows.sort_by_cached_key(|row| xxhash_rust::xxh3::xxh3_64(&row.to_le_bytes()));
        rows
    }

    /// One of some rows for each different problem, since copies are no further evidence about others.
    pub fn distinct(&self, rows: impl Iterator<Item = u32>) -> Vec<u32> {
        let (mut rows, mut met) = (self.scrambled(rows.collect()), foldhash::HashSet::default());
        rows.retain(|row| met.insert(self.keys[*row as usize]));
        rows.sort_unstable();
        rows
    }

    /// The rows outside a fold, or all of them.
    pub fn without(&self, fold: Option<usize>) -> Vec<u32> {
        self.rows().filter(|row| Some(self.fold(*row)) != fold).collect()
    }

    pub fn bytes(&self, row: u32) -> &[u8] {
        &self.all.bytes[row as usize * self.stride..][..self.columns.len()]
    }

    pub fn entries(&self, row: u32) -> &[(u32, f32)] {
        &self.all.entries[self.ends[row as usize]..self.ends[row as usize + 1]]
    }

    pub fn target(&self, row: u32) -> Target {
        self.targets[row as usize]
    }

    /// Whether any field is other than a text or a vector, for which trees are of little use.
    pub fn suits_trees(&self) -> bool {
        let is_plain = |coder: &Coder| !matches!(coder, Coder::Text { .. } | Coder::Vector(_));
        self.encoder.0.iter().any(|(_, coder)| is_plain(coder))
    }

    /// The scores of each held row in turn.
    pub fn score_held(&self, score: impl Fn(u32, &mut [f32]) + Sync) -> Vec<f32> {
        let mut scores = vec![0.0; self.held.len() * self.slots()];
        let each = scores.par_chunks_mut(self.slots()).zip(&self.held);
        each.with_min_len(64).for_each(|(scores, row)| score(*row, scores));
        scores
    }
}

fn targets(truths: Coded<&Term>, quantity: bool) -> (Vec<Target>, Vec<Term>, Option<Scale>) {
    if !quantity {
        let targets = truths.codes.iter().map(|code| (*code, 1.0)).collect();
        return (targets, truths.values.into_iter().cloned().collect(), None);
    }
    let numbers: Vec<f64> =
        truths.rows().map(|truth| truth.and_then(|truth| truth.as_f64()).unwrap_or(0.0)).collect();
    let scale = Scale::of(numbers.clone());
    (numbers.into_iter().map(|number| (0, scale.units(number))).collect(), Vec::new(), Some(scale))
}
