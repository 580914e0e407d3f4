//! Finds the fields that best determine the answer, as Kohavi's decision tables (1995) do.

use foldhash::HashMap;

use super::{classes, field_values};
use crate::recall::{Index, Spot};
use crate::term::Text;

/// It judges by about this many precedents, evenly spaced, and takes at most this many fields.
const SAMPLE: usize = 2000;
const MOST_FIELDS: usize = 6;

/// Adds the field that gains most, for as long as one gains. Also returns how many values it read.
pub fn determination(index: &Index, spots: &[Spot]) -> (Vec<Text>, usize) {
    let sample: Vec<Spot> = spots.iter().copied().step_by((spots.len() / SAMPLE) | 1).collect();
    let (spots, classes) = classes(index, &sample);
    let columns: Vec<(&Text, Vec<u32>)> =
        index.features().map(|path| (path, field_values(index, path, &spots).codes)).collect();
    let mut entries = vec![Some(0); spots.len()];
    let mut shares = vec![0.0; classes.len()];
    classes.iter().for_each(|class| shares[*class as usize] += 1.0 / classes.len() as f64);
    let score = |entries: &[Option<u32>]| score(entries, &classes, &shares);
    let (mut fields, mut reached) = (Vec::new(), score(&entries));
    while fields.len() < MOST_FIELDS {
        let tables = columns.iter().map(|(path, codes)| (*path, refined(&entries, codes)));
        let best = tables
            .map(|(path, entries)| (score(&entries), path, entries))
            .rev()
            .max_by_key(|(score, ..)| *score);
        let Some((score, path, better)) = best.filter(|(score, ..)| *score > reached) else {
            break;
        };
        (reached, entries) = (score, better);
        fields.push(path.clone());
    }
    let read = (fields.len() + 1) * columns.len() * spots.len();
    (fields, read)
}

/// The entry of each case once another field is added. A case that lacks a field has none.
fn refined(entries: &[Option<u32>], codes: &[u32]) -> Vec<Option<u32>> {
    let mut numbers = HashMap::default();
    let refine = |(entry, code): (&Option<u32>, &u32)| {
        let next = numbers.len() as u32;
        Some(
            *numbers
                .entry(((*entry)?, Some(*code).filter(|code| *code != u32::MAX)?))
                .or_insert(next),
        )
    };
    entries.iter().zip(codes).map(refine).collect()
}

/// How likely a table makes the cases' classes, with each left out of its own entry in turn. An entry
/// starts from the `shares` of the classes, as if from one case. The sum is of whole millionths of a
/// logarithm, so that it is the same on every processor.
fn score(entries: &[Option<u32>], classes: &[u32], shares: &[f64]) -> i64 {
    let (mut counts, mut sizes) = (HashMap::<(u32, u32), u32>::default(), vec![0; entries.len()]);
    for (entry, class) in
        entries.iter().zip(classes).filter_map(|(entry, class)| Some(((*entry)?, *class)))
    {
        *counts.entry((entry, class)).or_default() += 1;
        sizes[entry as usize] += 1;
    }
    let gain = |((entry, class), count): ((u32, u32), u32)| {
        let share = shares[class as usize];
        let likelihood = (f64::from(count - 1) + share) / f64::from(sizes[entry as usize]);
        i64::from(count) * ((likelihood / share).ln() * 1e6).round() as i64
    };
    counts.into_iter().map(gain).sum()
}
