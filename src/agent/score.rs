//! Scores answers against the truth.

use std::ops::Range;

use foldhash::HashMap;
use serde::Serialize;

use crate::memory::{Outcome, Resolution};
use crate::term::Term;

/// The normal quantile of a two-sided 95% interval.
const Z: f64 = 1.96;

/// What a strategy made of one case.
#[derive(Clone, Debug)]
pub enum Verdict {
    Answered(Term),
    Unanswered,
    /// It had a fault, which is no wrong answer.
    Failed,
}

impl Verdict {
    /// Of an outcome, or of a solve that came to none.
    pub fn of(outcome: Option<&Outcome>) -> Verdict {
        match outcome.filter(|own| own.resolution().and_then(Resolution::failure).is_none()) {
            Some(outcome) => outcome.answer.clone().map_or(Verdict::Unanswered, Verdict::Answered),
            None => Verdict::Failed,
        }
    }
}

/// Cuts so many episodes into at most ten periods of equal size, with ten or more in each if it can.
pub fn periods(episodes: usize) -> impl Iterator<Item = Range<usize>> {
    let count = (episodes / 10).clamp(1, 10).min(episodes);
    (0..count).map(move |number| number * episodes / count..(number + 1) * episodes / count)
}

/// How a strategy did on some cases.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Score {
    /// The cases.
    pub rows: usize,
    /// Those answered with exactly the truth.
    pub right: usize,
    /// Those answered otherwise.
    pub wrong: usize,
    /// Those with no answer.
    pub unanswered: usize,
    /// Those on which a rule or the strategy had a fault.
    pub errors: usize,
    /// The share of all cases that are right or, for quantities, the mean absolute error of the
    /// answers. There is none if no quantity was given.
    pub measure: Option<f64>,
    /// The measure's 95% interval, taking the cases as independent: Wilson's, or the normal one.
    pub interval: Option<[f64; 2]>,
}

impl Score {
    pub(super) fn of<'a>(
        cases: impl IntoIterator<Item = (&'a Verdict, &'a Term)>,
        quantity: bool,
    ) -> Score {
        let (mut score, mut gaps) = (Score::default(), Vec::new());
        for (verdict, truth) in cases {
            score.rows += 1;
            match verdict {
                Verdict::Failed => score.errors += 1,
                Verdict::Unanswered => score.unanswered += 1,
                Verdict::Answered(answer) => {
                    let gap = answer
                        .as_f64()
                        .zip(truth.as_f64())
                        .map(|(answer, truth)| (answer - truth).abs());
                    *(if answer.agrees_with(truth) {
                        &mut score.right
                    } else {
                        &mut score.wrong
                    }) += 1;
                    gaps.extend(gap);
                }
            }
        }
        (score.measure, score.interval) =
            if quantity { mean(&gaps) } else { share(score.right, score.rows) }.unzip();
        score
    }
}

fn share(right: usize, rows: usize) -> Option<(f64, [f64; 2])> {
    let count = Some(rows as f64).filter(|count| *count > 0.0)?;
    let share = right as f64 / count;
    let spread = Z * (share * (1.0 - share) / count + Z * Z / (4.0 * count * count)).sqrt();
    let bound = |side: f64| {
        ((share + Z * Z / (2.0 * count) + side * spread) / (1.0 + Z * Z / count)).clamp(0.0, 1.0)
    };
    Some((share, [bound(-1.0), bound(1.0)]))
}

fn mean(gaps: &[f64]) -> Option<(f64, [f64; 2])> {
    let count = Some(gaps.len() as f64).filter(|count| *count > 0.0)?;
    let mean = gaps.iter().sum::<f64>() / count;
    let variance =
        gaps.iter().map(|gap| (gap - mean).powi(2)).sum::<f64>() / (count - 1.0).max(1.0);
    let spread = Z * (variance / count).sqrt();
    Some((mean, [(mean - spread).max(0.0), mean + spread]))
}

/// Guesses without looking at the problem: the commonest answer so far, or the mean quantity.
#[derive(Default)]
pub struct Baseline {
    counts: HashMap<Term, usize>,
    commonest: Option<(usize, Term)>,
    heard: usize,
    sum: f64,
}

impl Baseline {
    pub fn hear(&mut self, truth: &Term) {
        let count = self.counts.entry(truth.clone()).or_default();
        *count += 1;
        if self.commonest.as_ref().is_none_or(|(most, _)| *count > *most) {
            self.commonest = Some((*count, truth.clone()));
        }
        self.heard += 1;
        self.sum += truth.as_f64().unwrap_or(0.0);
    }

    pub fn guess(&self, quantity: bool) -> Verdict {
        match &self.commonest {
            None => Verdict::Unanswered,
            Some(_) if quantity => Verdict::Answered(Term::number(self.sum / self.heard as f64)),
            Some((_, answer)) => Verdict::Answered(answer.clone()),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_interval_of_a_share_is_wilsons() {
        let percents = |right, rows| {
            super::share(right, rows).unwrap().1.map(|bound| (bound * 1000.0).round() / 10.0)
        };
        assert_eq!((percents(50, 100), percents(10, 10)), ([40.4, 59.6], [72.2, 100.0]));
    }
}
