//! Weighs a text's words by their rarity among the rows, and tells how far other texts are from it.

use std::cmp::Reverse;

use multiversion::multiversion;

use super::distance::ONE;
use super::index::Index;
use super::kernel::{WHOLE, byte_below};
use super::leaves::members;
use super::postings::{Postings, Shares};
use crate::term::Term;

/// Weights are whole eighths of a natural logarithm, so that sums of them are exact.
const UNIT: f64 = 8.0;

/// From this many rows on, a word that nine in ten of them have is boilerplate, and weighs nothing.
const HANDFUL: u64 = 5;

/// The different words of a problem's text, with their weights.
pub struct Wording {
    words: Vec<(Term, u32)>,
    /// What they weigh, and how many of them weigh anything.
    weight: u32,
    telling: u32,
    /// Whether the words that only the other text has count against it.
    mutual: bool,
}

impl Wording {
    /// Rows are counted over all segments, so that no weight depends on how they lie.
    pub fn new(index: &Index, path: &str, text: &Term, mutual: bool) -> Wording {
        let postings: Vec<&Postings> = index
            .segments()
            .filter_map(|segment| Some(segment.columns[segment.column(path, false)?].postings()))
            .collect();
        let rows: u64 = postings.iter().map(|postings| u64::from(postings.rows)).sum();
        let weigh = |word: Term| {
            let having = postings.iter().map(|postings| u64::from(postings.rows_with(&word))).sum();
            (word, weight(having, rows))
        };
        let words: Vec<(Term, u32)> = members(text, true).into_iter().map(weigh).collect();
        Wording {
            weight: words.iter().map(|(_, weight)| weight).sum(),
            telling: words.iter().filter(|(_, weight)| *weight > 0).count() as u32,
            words,
            mutual,
        }
    }

    /// The words that another text has too, rarest first and without boilerplate.
    pub fn shared_with(&self, other: &Term) -> Vec<Term> {
        let theirs = members(other, true);
        let mut shared: Vec<_> = self.among(&theirs).filter(|(_, weight)| *weight > 0).collect();
        shared.sort_by_key(|(_, weight)| Reverse(*weight));
        shared.into_iter().map(|(word, _)| word.clone()).collect()
    }

    /// The difference of a text that has these different words.
    pub(super) fn to(&self, theirs: &[Term]) -> u64 {
        let (count, weight) =
            self.among(theirs).fold((0, 0), |(count, sum), (_, weight)| (count + 1, sum + weight));
        self.difference(theirs.len() as u32, count, weight)
    }

    /// For each text of a column, a byte that its difference is not below, and a way to that difference.
    pub(super) fn to_each<'a>(
        &'a self,
        postings: &'a Postings,
    ) -> (Vec<u8>, impl Fn(usize) -> u64 + 'a) {
        let shares = postings.shares(self.words.iter().map(|(word, weight)| (word, *weight)));
        let bytes = bounds(self, &postings.sizes, &shares);
        (bytes, move |code| {
            self.difference(postings.sizes[code], shares.counts[code], shares.weights[code])
        })
    }

    fn among(&self, theirs: &[Term]) -> impl Iterator<Item = &(Term, u32)> {
        let theirs: foldhash::HashSet<&Term> = theirs.iter().collect();
        self.words.iter().filter(move |(word, _)| theirs.contains(word))
    }

    /// The difference of a text of `size` words, of which `count` are shared and weigh `weight`. Each
    /// word that it alone has counts as much as one of these does on average.
    fn difference(&self, size: u32, count: u32, weight: u32) -> u64 {
        if weight == 0 {
            return if count == size && count as usize == self.words.len() { 0 } else { ONE };
        }
        let others = u32::from(self.mutual) * (size - count);
        let shared = u128::from(ONE) * u128::from(weight) * u128::from(self.telling);
        ONE - (shared / (u128::from(self.weight) * u128::from(self.telling + others))) as u64
    }
}

/// The weight of a word that `having` of so many rows have.
fn weight(having: u64, rows: u64) -> u32 {
    if rows >= HANDFUL && having * 10 >= rows * 9 {
        return 0;
    }
    (UNIT * libm::log((rows as f64 + 1.0) / (having as f64 + 0.5))).ceil() as u32
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
fn bounds(wording: &Wording, sizes: &[u32], shares: &Shares) -> Vec<u8> {
    let mut bytes = vec![WHOLE; sizes.len()];
    let texts = bytes.iter_mut().zip(sizes).zip(&shares.counts).zip(&shares.weights);
    if wording.weight == 0 {
        for (((byte, size), count), _) in texts {
            *byte *= u8::from(wording.difference(*size, *count, 0) > 0);
        }
    } else {
        let (telling, mutual) = (wording.telling as f32, f32::from(wording.mutual));
        let per_weight = telling / wording.weight as f32;
        for (((byte, size), count), weight) in texts {
            let others = mutual * (size - count) as f32;
            *byte = byte_below(1.0 - *weight as f32 * per_weight / (telling + others));
        }
    }
    bytes
}
