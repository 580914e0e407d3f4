//! The features of a text: its words, its pairs of words, and the runs of letters inside its words.

use xxhash_rust::xxh3::xxh3_64_with_seed as hash;

use crate::recall::words;
use crate::term::{Term, Text};

/// How many letters a run has, with the edges of the word counted.
const RUNS: std::ops::RangeInclusive<usize> = 2..=5;
/// A word is read this far. What is longer is an address or a code.
const LONGEST_WORD: usize = 24;

/// The first words of a text, or of a list of texts.
pub fn first_words(texts: &Term, most: usize) -> Vec<Text> {
    texts.items().iter().filter_map(Term::as_str).flat_map(words).take(most).collect()
}

pub fn word_key(word: &str) -> u64 {
    hash(word.as_bytes(), 0)
}

/// The keys of the words and their pairs, and those of the runs. Each list is sorted, with repeats.
pub fn grams(words: &[Text]) -> [Vec<u64>; 2] {
    // A number is only known whole. Its digits and its neighbours say nothing.
    let is_wordy = |word: &Text| word.chars().filter(|c| c.is_numeric()).count() < 3;
    let pairs = words
        .windows(2)
        .filter(|pair| pair.iter().all(is_wordy))
        .map(|pair| hash(pair[1].as_bytes(), word_key(&pair[0])));
    let mut whole: Vec<u64> = words.iter().map(|word| word_key(word)).chain(pairs).collect();
    let (mut runs, mut edges) = (Vec::with_capacity(words.len() * 20), Vec::new());
    for word in words.iter().filter(|word| is_wordy(word)) {
        let padded = compact_str::format_compact!(" {word:.LONGEST_WORD$} ");
        edges.clear();
        edges.extend(padded.char_indices().map(|(edge, _)| edge).chain([padded.len()]));
        for length in RUNS {
            let key = |run: &[usize]| hash(&padded.as_bytes()[run[0]..run[length]], 1);
            runs.extend(edges.windows(length + 1).map(key));
        }
    }
    whole.sort_unstable();
    runs.sort_unstable();
    [whole, runs]
}
