//! Finds the fields that best determine the answer, as Kohavi's decision tables (1995) do.

use foldhash::HashMap;

use super::{classes, field_values};
use crate::recall::{Index, Kind, Spot};
use crate::term::Text;

/// It judges by about this many precedents, evenly spaced, and takes at most this many fields.
const SAMPLE: usize = 2000;
const MOST_FIELDS: usize = 6;

/// Adds the field that gains most, for as long as one gains. A table is scored by the cases that
/// it would get right if each were left out, and a case with no entry is guessed from all the rest.
/// Also returns the values that it read.
pub fn determination(index: &Index, spots: &[Spot]) -> (Vec<Text>, usize) {
    let sample: Vec<Spot> = spots.iter().copied().step_by((spots.len() / SAMPLE) | 1).collect();
    let (spots, classes) = classes(index, &sample);
    let columns: Vec<(&Text, Vec<u32>)> = index
        .paths()
        .into_iter()
        .filter(|path| !index.is(path, Kind::Identifier))
        .map(|path| (path, field_values(index, path, &spots).codes))
        .collect();
    let mut entries = vec![Some(0); spots.len()];
    let guesses = left_out(&entries, &classes);
    let score = |entries: &[Option<u32>]| {
        let verdicts = left_out(entries, &classes).into_iter().zip(&guesses);
        verdicts.map(|(verdict, guess)| verdict.or(*guess).unwrap_or(0)).sum::<u64>()
    };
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

/// For each case, what the others in its entry would make of it, if there are any: 2 if they are
/// right, 1 if they tie, and else 0.
fn left_out(entries: &[Option<u32>], classes: &[u32]) -> Vec<Option<u64>> {
    let mut counts = HashMap::<(u32, u32), u32>::default();
    let cases = || entries.iter().zip(classes).map(|(entry, class)| Some(((*entry)?, *class)));
    cases().flatten().for_each(|case| *counts.entry(case).or_default() += 1);
    let mut leaders = vec![[0; 2]; entries.len()];
    for (&(entry, _), &count) in &counts {
        let [first, second] = leaders[entry as usize];
        leaders[entry as usize] = [first.max(count), second.max(first.min(count))];
    }
    let verdict = |case: (u32, u32)| {
        let (own, [first, second]) = (counts[&case], leaders[case.0 as usize]);
        let rival = if own == first { second } else { first };
        (own > 1 || rival > 0).then(|| ((own - 1).cmp(&rival) as i64 + 1) as u64)
    };
    cases().map(|case| verdict(case?)).collect()
}
