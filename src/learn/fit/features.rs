//! Turns a field's values into what models read: bytes for trees, and sparse numbers for a linear model.

use std::cmp::Reverse;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::grams::{first_words, grams, word_key};
use crate::recall::{Value, identity};
use crate::term::{Term, Text};

/// A field keeps this many of its commonest values or grams, and gives trees this many members or words.
const MOST_KEYS: usize = 1 << 17;
const MOST_FLAGS: usize = 128;
/// The words that are read of all a field's texts together. One text gets from 24 to 2,000 of them.
const ALL_WORDS: usize = 1_500_000;
/// What a linear model reads for one value. A whole text has twice that length in each of its two parts.
const ONE_VALUE: f32 = 0.5;
/// A linear model also sees which of this many spans a number is in.
const SPANS: usize = 6;
/// A vector is stretched to this length, since its many small parts would be held down too much.
const VECTOR_LENGTH: f32 = 2.0;

type Keys = IndexSet<u64, RandomState>;

/// One field, or one whole problem, as models read it.
#[derive(Clone, Debug, Default)]
pub struct Row {
    pub bytes: Vec<u8>,
    pub entries: Vec<(u32, f32)>,
    /// It is the same for rows that differ in no field that is read.
    pub key: u64,
    /// For a text, the share of its weight that is in words and letters which no precedent has.
    pub strange: f32,
}

/// One byte of a row.
#[derive(Clone, Copy, Debug)]
pub struct Column {
    /// How many values it can have.
    pub size: usize,
    /// Whether they have an order. The first then stands for an absent number.
    pub ordered: bool,
}

/// How one field is read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Coder {
    /// An absent number counts as the median, unless some precedents lacked it too.
    Number {
        cuts: Vec<f64>,
        median: f64,
        spread: f64,
        gaps: bool,
    },
    Category(Keys),
    List(Keys),
    Text {
        keys: Keys,
        rarity: Vec<f32>,
        flags: Vec<u64>,
        most: usize,
    },
    Vector(usize),
}

/// The keys by how often they occur, commonest first.
fn commonest(counts: HashMap<u64, u32>, most: usize) -> Vec<(u64, u32)> {
    let mut counts: Vec<(u64, u32)> = counts.into_iter().collect();
    counts.sort_unstable_by_key(|(key, count)| (Reverse(*count), *key));
    counts.truncate(most);
    counts
}

/// How many rows have each key, given the different keys of each value.
fn counted(values: &[(Term, u32)], keys: impl Fn(&Term) -> Vec<u64> + Sync) -> HashMap<u64, u32> {
    let mut counts = HashMap::default();
    for values in values.chunks(4096) {
        let each: Vec<Vec<u64>> = values.par_iter().map(|(value, _)| keys(value)).collect();
        for (keys, (_, rows)) in each.into_iter().zip(values) {
            keys.into_iter().for_each(|key| *counts.entry(key).or_default() += rows);
        }
    }
    counts
}

fn member_keys(value: &Term) -> Vec<u64> {
    value.items().iter().map(identity).collect()
}

impl Coder {
    /// Fits a field that has these values in so many rows each, out of `rows`.
    pub fn fit(values: &[(Value, u32)], rows: usize, is_text: bool) -> Coder {
        let present: usize = values.iter().map(|(_, count)| *count as usize).sum();
        if values.iter().all(|(value, _)| matches!(value, Value::Number(_))) {
            return Coder::numbers(values, present < rows);
        }
        if let Some((Value::Vector(first), _)) = values.first() {
            return Coder::Vector(first.len());
        }
        let values: Vec<(Term, u32)> =
            values.iter().map(|(value, count)| (value.to_term(None), *count)).collect();
        if is_text {
            return Coder::texts(&values, rows);
        }
        let mut counts = counted(&values, member_keys);
        counts.extend((present < rows).then(|| (identity(&Term::Null), (rows - present) as u32)));
        let keys = commonest(counts, MOST_KEYS).into_iter().map(|(key, _)| key).collect();
        let lists = values.iter().any(|(value, _)| matches!(value, Term::List(_)));
        if lists { Coder::List(keys) } else { Coder::Category(keys) }
    }

    fn numbers(values: &[(Value, u32)], gaps: bool) -> Coder {
        let mut sorted = Vec::new();
        for (value, count) in values {
            if let Value::Number(number) = value {
                sorted.extend(std::iter::repeat_n(*number, *count as usize));
            }
        }
        sorted.sort_unstable_by(f64::total_cmp);
        let runs: Vec<&[f64]> = sorted.chunk_by(|a, b| a == b).collect();
        // A bin holds a 250th of the rows or of the different values, so that one common value
        // does not leave all the rest in a few bins.
        let (mut cuts, mut filled) = (Vec::new(), 0.0);
        for pair in runs.windows(2) {
            filled +=
                125.0 * (pair[0].len() as f64 / sorted.len() as f64 + 1.0 / runs.len() as f64);
            if filled >= 1.0 || runs.len() <= 250 {
                cuts.push(pair[0][0].midpoint(pair[1][0]));
                filled = 0.0;
            }
        }
        let at = |hundredth: usize| sorted[(sorted.len() - 1) * hundredth / 100];
        let spreads = [(at(5), at(95)), (at(0), at(100))].map(|(low, high)| high / 4.0 - low / 4.0);
        let spread = spreads.into_iter().find(|spread| spread.is_normal()).unwrap_or(1.0);
        Coder::Number { cuts, median: at(50), spread, gaps }
    }

    fn texts(values: &[(Term, u32)], rows: usize) -> Coder {
        let most = (ALL_WORDS / rows).clamp(24, 2000);
        let different = |mut keys: Vec<u64>| {
            keys.sort_unstable();
            keys.dedup();
            keys
        };
        let is_telling = |_: &u64, count: &mut u32| (*count as usize) * 10 < rows * 9;
        let mut all = counted(values, |text| {
            let mut keys = grams(&first_words(text, most)).concat();
            keys.dedup();
            keys
        });
        let mut words = counted(values, |text| {
            different(first_words(text, most).iter().map(|word| word_key(word)).collect())
        });
        words.retain(is_telling);
        let rarity = |count: u32| libm::logf((rows + 1) as f32 / (count + 1) as f32) + 1.0;
        all.shrink_to_fit();
        let all = commonest(all, MOST_KEYS);
        // Boilerplate weighs nothing. The last rarity is that of a gram which no precedent has.
        let weighed =
            |&(key, mut count)| if is_telling(&key, &mut count) { rarity(count) } else { 0.0 };
        Coder::Text {
            rarity: all.iter().map(weighed).chain([rarity(1)]).collect(),
            keys: all.into_iter().map(|(key, _)| key).collect(),
            flags: commonest(words, MOST_FLAGS).into_iter().map(|(key, _)| key).collect(),
            most,
        }
    }

    pub fn columns(&self) -> Vec<Column> {
        let flags = |count: usize| vec![Column { size: 2, ordered: false }; count];
        match self {
            Coder::Number { cuts, .. } => vec![Column { size: cuts.len() + 2, ordered: true }],
            Coder::Category(keys) => vec![Column { size: keys.len().min(255) + 1, ordered: false }],
            Coder::List(keys) => flags(keys.len().min(MOST_FLAGS)),
            Coder::Text { flags: words, .. } => flags(words.len()),
            Coder::Vector(_) => Vec::new(),
        }
    }

    /// How many sparse features it has.
    pub fn width(&self) -> usize {
        match self {
            Coder::Number { .. } => SPANS + 2,
            Coder::Category(keys) | Coder::List(keys) | Coder::Text { keys, .. } => keys.len(),
            Coder::Vector(length) => *length,
        }
    }

    /// The words of a text that it reads.
    pub fn words(&self, value: &Value) -> Vec<Text> {
        match self {
            Coder::Text { most, .. } => first_words(&value.to_term(None), *most),
            _ => Vec::new(),
        }
    }

    pub fn encode(&self, value: Option<&Value>) -> Row {
        let term = || value.map(|value| value.to_term(None)).unwrap_or_default();
        let mut row = Row::default();
        match self {
            Coder::Number { cuts, median, spread, gaps } => {
                let given =
                    if let Some(Value::Number(number)) = value { Some(*number) } else { None };
                let Some(number) = given.or((!gaps).then_some(*median)) else {
                    return Row { bytes: vec![0], entries: vec![(1, ONE_VALUE)], key: 1, ..row };
                };
                let bin = cuts.partition_point(|cut| *cut < number);
                let scaled = ((number - median) / spread).clamp(-5.0, 5.0) as f32;
                let span = 2 + bin * SPANS / (cuts.len() + 1);
                row.bytes.push(bin as u8 + 1);
                row.entries = vec![(0, scaled * ONE_VALUE), (span as u32, ONE_VALUE / 2.0)];
                row.key = number.to_bits();
            }
            Coder::Category(keys) => {
                row.key = identity(&term());
                let place = keys.get_index_of(&row.key);
                row.bytes.push(place.unwrap_or(keys.len()).min(255) as u8);
                row.entries.extend(place.map(|place| (place as u32, ONE_VALUE)));
            }
            Coder::List(keys) => {
                (row.key, row.bytes) = (identity(&term()), vec![0; keys.len().min(MOST_FLAGS)]);
                for place in member_keys(&term()).iter().filter_map(|key| keys.get_index_of(key)) {
                    row.bytes.get_mut(place).into_iter().for_each(|flag| *flag = 1);
                    row.entries.push((place as u32, ONE_VALUE));
                }
            }
            Coder::Text { keys, rarity, flags, most } => {
                let parts = grams(&first_words(&term(), *most));
                row.key = parts[0].iter().fold(0, |key, gram| key.wrapping_add(*gram));
                row.bytes =
                    flags.iter().map(|key| parts[0].binary_search(key).is_ok().into()).collect();
                for part in parts {
                    let (start, mut length, mut unknown) = (row.entries.len(), 0.0, 0.0);
                    for run in part.chunk_by(|a, b| a == b) {
                        let place = keys.get_index_of(&run[0]);
                        let often =
                            if run.len() > 1 { 1.0 + libm::logf(run.len() as f32) } else { 1.0 };
                        let weight = often * rarity[place.unwrap_or(keys.len())];
                        length += weight * weight;
                        unknown += place.map_or(weight * weight, |_| 0.0);
                        row.entries.extend(
                            place.filter(|_| weight > 0.0).map(|place| (place as u32, weight)),
                        );
                    }
                    row.strange += unknown / f32::max(length, f32::MIN_POSITIVE) / 2.0;
                    row.entries[start..]
                        .iter_mut()
                        .for_each(|(_, weight)| *weight /= f32::sqrt(length));
                }
            }
            Coder::Vector(length) => {
                let parts = if let Some(Value::Vector(unit)) = value { &unit[..] } else { &[] };
                row.entries = (0..*length as u32)
                    .zip(parts.iter().map(|part| part * VECTOR_LENGTH))
                    .collect();
                row.key = parts
                    .iter()
                    .fold(0, |key, part| key.rotate_left(5) ^ u64::from(part.to_bits()));
            }
        }
        row
    }
}

/// How a task's problems are read: a coder for each path.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Encoder(pub Vec<(Text, Coder)>);

impl Encoder {
    /// Adds to a row the parts that its fields have, in order. Its first feature is a constant.
    pub fn join<'a>(&self, parts: impl Iterator<Item = &'a Row>, row: &mut Row) {
        let mut first = 1;
        row.entries.push((0, 1.0));
        row.key = 0;
        for ((_, coder), part) in self.0.iter().zip(parts) {
            row.bytes.extend_from_slice(&part.bytes);
            row.entries.extend(part.entries.iter().map(|(place, value)| (first + place, *value)));
            row.key = xxhash_rust::xxh3::xxh3_64_with_seed(&part.key.to_le_bytes(), row.key);
            first += coder.width() as u32;
        }
    }

    pub fn encode(&self, values: &std::collections::BTreeMap<Text, Value>) -> Row {
        let parts: Vec<Row> =
            self.0.iter().map(|(path, coder)| coder.encode(values.get(path))).collect();
        let mut row = Row::default();
        self.join(parts.iter(), &mut row);
        row
    }

    /// Whether it can encode any problem.
    pub fn is_sound(&self) -> bool {
        let is_sound = |coder: &Coder| match coder {
            Coder::Number { cuts, .. } => cuts.len() < usize::from(u8::MAX),
            Coder::Text { keys, rarity, .. } => rarity.len() == keys.len() + 1,
            Coder::Vector(length) => u32::try_from(*length).is_ok(),
            Coder::Category(_) | Coder::List(_) => true,
        };
        self.0.iter().all(|(_, coder)| is_sound(coder)) && u32::try_from(self.width()).is_ok()
    }

    pub fn width(&self) -> usize {
        1 + self.0.iter().map(|(_, coder)| coder.width()).sum::<usize>()
    }
}
