//! How often answers are right, and the error rates that can be promised.
//!
//! Both are measured on held rows. Their answers are ranked by confidence, and the error rate of the
//! surest so many is bounded as Clopper and Pearson (1934) did, at several levels at once.

use std::fmt;

use serde::{Deserialize, Serialize};
use statrs::function::beta::inv_beta_reg;

use super::blend::likeliest;

/// The chance that any of a model's bounds is too low.
const RISK: f64 = 0.05;
/// There is a level for about every so many held rows, up to a most.
const ROWS_PER_LEVEL: usize = 120;
const MOST_LEVELS: usize = 20;

/// New problems are a little further off than held ones, whose own rare words and values are known.
/// So they may be this much further than those, and this much less sure in log odds.
const LEEWAY: f32 = 0.04;
const ODDS_LEEWAY: f32 = 1.5;

/// What speaks for an answer: its log odds, the distance to the nearest precedent, and its best margin.
pub type Signs = [f32; 3];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Calibration {
    /// Of the signs, and a constant.
    weights: Vec<f32>,
    /// A problem is unfamiliar if no precedent is this near.
    reach: f32,
    /// It is so too if the margin for its answer is less than this.
    least_margin: f32,
    /// No measured problem was further than this from its nearest precedent.
    furthest: f32,
    /// The surest first. Each takes in those before it.
    levels: Vec<Level>,
    /// How many answers were measured.
    count: usize,
}

/// The held answers of at least some confidence.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Level {
    least: f32,
    answered: u32,
    wrong: u32,
    bound: f64,
}

/// Why an answer cannot be given at an error rate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Doubt {
    /// No precedent has measured such answers, or it would take so many more to bound their rate.
    Unmeasured,
    Scant(usize),
    /// Answers that are at least as sure were wrong this often.
    Unsure(f64),
    Unfamiliar,
    /// Precedents with the same problem, or newer than the model, speak against it.
    Swayed,
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Doubt::Unmeasured => write!(f, "no error rate has been measured for such answers"),
            Doubt::Scant(more) => {
                write!(f, "there is too little evidence; it takes about {more} more precedents")
            }
            Doubt::Unsure(rate) => write!(
                f,
                "with answers this unsure, {:.1}% of those tried were wrong",
                rate * 100.0
            ),
            Doubt::Unfamiliar => {
                write!(f, "the problem is less like the precedents than they are like each other")
            }
            Doubt::Swayed => write!(f, "the model and the latest or nearest precedents disagree"),
        }
    }
}

/// The greatest error rate that so many errors leave plausible, as one of `tests` such bounds.
fn bound(wrong: f64, answered: f64, tests: usize) -> f64 {
    if wrong >= answered {
        1.0
    } else {
        inv_beta_reg(wrong + 1.0, answered - wrong, 1.0 - RISK / tests as f64)
    }
}

/// How many answers, with none wrong, it takes to promise a rate.
pub fn fewest_for(rate: f64) -> usize {
    (libm::log(RISK) / libm::log1p(-rate)).ceil() as usize
}

fn levels_for(count: usize) -> usize {
    (count / ROWS_PER_LEVEL).clamp(1, MOST_LEVELS)
}

impl Calibration {
    /// From the signs of some held answers, and whether each was right.
    pub fn fit(answers: &[(Signs, bool)]) -> Option<Calibration> {
        let [distances, margins] = [1, 2].map(|sign| {
            let mut all: Vec<f32> = answers.iter().map(|(signs, _)| signs[sign]).collect();
            all.sort_by(f32::total_cmp);
            all
        });
        let (least_margin, rare) = (*margins.get(answers.len() / 200)?, answers.len() / 200);
        let reach = distances[answers.len() - 1 - rare] + LEEWAY;
        let feature = |sign: usize| {
            answers.iter().flat_map(|(signs, _)| [0.0, inputs(*signs, reach)[sign]]).collect()
        };
        let features: [Vec<f32>; 4] = std::array::from_fn(feature);
        let truths: Vec<_> = answers.iter().map(|(_, right)| Some(u32::from(*right))).collect();
        let weights =
            likeliest(&features.each_ref().map(Vec::as_slice), &truths, &[1.0, 0.0, 0.0, 0.0]);
        let mut fitted = Calibration {
            weights,
            reach,
            least_margin,
            furthest: *distances.last()? + LEEWAY,
            levels: Vec::new(),
            count: answers.len(),
        };

        let familiar = answers.iter().filter(|(signs, _)| fitted.is_familiar(*signs));
        let mut ranked: Vec<(f32, bool)> =
            familiar.map(|(signs, right)| (fitted.sureness(*signs), *right)).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        let tests = levels_for(ranked.len());
        for level in 1..=tests {
            let least = ranked.get((ranked.len() * level / tests).checked_sub(1)?)?.0;
            let least = if level == tests { least - ODDS_LEEWAY } else { least };
            let taken = &ranked[..ranked.partition_point(|(sureness, _)| *sureness >= least)];
            let (answered, wrong) =
                (taken.len() as u32, taken.iter().filter(|(_, right)| !right).count() as u32);
            fitted.levels.push(Level {
                least,
                answered,
                wrong,
                bound: bound(wrong.into(), answered.into(), tests),
            });
        }
        Some(fitted)
    }

    pub fn is_sound(&self) -> bool {
        u32::try_from(self.count).is_ok()
    }

    fn is_familiar(&self, [_, distance, margin]: Signs) -> bool {
        distance <= self.reach && self.is_supported(margin)
    }

    fn is_supported(&self, margin: f32) -> bool {
        margin >= self.least_margin - ODDS_LEEWAY
    }

    /// The log odds of being right.
    fn sureness(&self, signs: Signs) -> f32 {
        inputs(signs, self.reach)
            .iter()
            .zip(&self.weights)
            .map(|(input, weight)| input * weight)
            .sum()
    }

    /// It is no greater than so few measured answers could show, and there is none for a problem
    /// that is well beyond them all.
    pub fn confidence(&self, signs: Signs) -> Option<f32> {
        let (sureness, distance) = (self.sureness(signs), signs[1]);
        let share = (1.0 + libm::expf(-sureness)).recip().min(1.0 - 1.0 / (self.count + 2) as f32);
        (distance <= self.furthest * 1.2 && self.is_supported(signs[2])).then_some(share)
    }

    /// Says why an answer cannot be among those that keep to a rate, if it cannot.
    pub fn doubt(&self, signs: Signs, rate: f64) -> Option<Doubt> {
        let sureness = self.sureness(signs);
        let levels = &self.levels[self.levels.partition_point(|level| level.least > sureness)..];
        if !self.is_familiar(signs) {
            return Some(Doubt::Unfamiliar);
        }
        if levels.iter().any(|level| level.bound <= rate) {
            return None;
        }
        let share = |level: &&Level| f64::from(level.wrong) / f64::from(level.answered);
        let Some(best) = levels.iter().min_by(|a, b| share(a).total_cmp(&share(b))) else {
            return Some(Doubt::Unfamiliar);
        };
        if share(&best) > 0.9 * rate {
            return Some(Doubt::Unsure(share(&best)));
        }
        // By the normal approximation to the bound, which is quick and is only a forecast.
        let (seen, sigmas) =
            (share(&best), (2.0 * libm::log(self.levels.len() as f64 / RISK)).sqrt() * 0.8);
        let needed = sigmas * sigmas * rate * (1.0 - rate) / (rate - seen).powi(2).max(1e-9);
        let more = (needed / f64::from(best.answered) - 1.0).max(0.1) * self.count as f64;
        Some(Doubt::Scant(more.ceil() as usize))
    }

    /// The share of held problems that could be answered at a rate.
    pub fn coverage(&self, rate: f64) -> f64 {
        let widest = self.levels.iter().rfind(|level| level.bound <= rate);
        widest.map_or(0.0, |level| f64::from(level.answered) / self.count as f64)
    }
}

/// Distance counts for no more past the reach, where nothing has been measured.
fn inputs([odds, distance, margin]: Signs, reach: f32) -> [f32; 4] {
    [odds, 4.0 * (distance / reach.max(1e-6)).min(1.0) - 2.0, margin, 1.0]
}
