//! Fits a task's model: several experts, their blend, its calibration, rules and field weights.
//!
//! Every result is the same on any processor and any number of threads. Randomness is seeded, sums
//! are made in a fixed order, and logarithms come from `libm`.

mod blend;
mod boosting;
mod calibration;
mod course;
mod desk;
mod drift;
mod estimate;
mod evidence;
mod expert;
mod features;
mod forest;
mod grams;
mod linear;
mod model;
mod neighbours;
mod reasons;
mod rival;
mod rules;
mod scale;
mod steps;
mod summary;
mod table;
mod tree;
mod twins;

pub use calibration::{Doubt, fewest_for};
pub use course::Course;
pub use desk::Desk;
pub use estimate::Estimate;
pub use forest::other_weight;
pub use model::{FEWEST, Model, Pace};
pub use rules::{Condition, Relation, Rule};
pub use steps::STEPS;
pub use summary::Fit;
