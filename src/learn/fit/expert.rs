//! The models that have a say in an answer, and the form in which they have it.

use serde::{Deserialize, Serialize};

use super::features::{Encoder, Row};
use super::forest;
use super::linear::Linear;
use super::neighbours::{Near, SHARP, vote};
use super::tree::{Tree, add_up};

/// A share of votes counts as this much more, so that an answer with none is not ruled out.
const BENEFIT_OF_DOUBT: f32 = 0.01;
/// A linear model's margin of 1 is worth about this much in log odds.
const MARGIN: f32 = 3.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Expert {
    /// The nearest precedents vote. The nearest of them count more, the higher this power.
    Neighbours(i32),
    Forest(Vec<Tree>),
    Boosting(Vec<Tree>),
    Linear(Linear),
}

/// An expert, and its weight in a blend.
pub type Weighed = (Expert, f32);

/// An expert, and the scores that it gives each held row when it is not fitted to that row.
#[derive(Clone)]
pub struct Tried {
    pub expert: Expert,
    pub held: Vec<f32>,
}

impl Expert {
    pub fn name(&self) -> &'static str {
        match self {
            Expert::Neighbours(_) => "neighbours",
            Expert::Forest(_) => "forest",
            Expert::Boosting(_) => "boosting",
            Expert::Linear(_) => "linear",
        }
    }

    /// Whether it can give an opinion on any row that an encoder makes.
    pub fn is_sound(&self, encoder: &Encoder, slots: usize) -> bool {
        match self {
            Expert::Neighbours(power) => (1..=SHARP).contains(power),
            Expert::Forest(trees) | Expert::Boosting(trees) => {
                let bytes = encoder.0.iter().map(|(_, coder)| coder.columns().len()).sum();
                trees.iter().all(|tree| tree.is_sound(bytes, slots))
            }
            Expert::Linear(linear) => linear.is_sound(encoder.width(), slots),
        }
    }

    /// Its [leanings](Expert::lean) on a problem that has these neighbours.
    pub fn opinion(&self, row: &Row, near: &[Near], slots: usize) -> Vec<f32> {
        let mut scores = vec![0.0; slots];
        match self {
            Expert::Neighbours(power) => vote(near, *power, &mut scores),
            Expert::Forest(trees) => forest::vote(trees, &row.bytes, &mut scores),
            Expert::Boosting(trees) => _ = add_up(trees, &row.bytes, &mut scores),
            Expert::Linear(linear) => linear.score(&row.entries, &mut scores),
        }
        self.lean(&mut scores);
        scores
    }

    /// Turns one problem's scores into something like log odds. A quantity stays as it is.
    pub fn lean(&self, scores: &mut [f32]) {
        let (top, none) =
            (scores.iter().copied().fold(f32::MIN, f32::max), libm::logf(BENEFIT_OF_DOUBT));
        let lean = |score: f32| match self {
            Expert::Linear(_) => score * MARGIN,
            Expert::Boosting(_) => (score - top).max(2.0 * none),
            _ if score == 0.0 => none,
            _ => libm::logf(score + BENEFIT_OF_DOUBT),
        };
        if scores.len() > 1 {
            scores.iter_mut().for_each(|score| *score = lean(*score));
        }
    }
}
