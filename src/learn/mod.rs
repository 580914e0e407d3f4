//! Pure primitives of learning, over rows of an index. They know nothing of actors or storage.

pub mod abduce;
mod audits;
mod cover;
mod determination;
mod fit;
mod likeness;
pub mod narrowing;
pub mod network;
mod ranks;
mod splits;

pub(crate) use audits::{is_sampled, is_slipping};
pub(crate) use cover::most_telling;
pub(crate) use determination::determination;
pub use fit::Fit;
pub(crate) use fit::{
    Condition, Course, Desk, Doubt, Estimate, FEWEST, Model, Pace, Relation, Rule, STEPS,
    fewest_for, other_weight,
};
pub(crate) use likeness::like_problems;
pub(crate) use ranks::Ranks;
pub(crate) use splits::Splits;

use crate::recall::{Coded, Index, Kind, Spot};
use crate::term::Term;

/// The precedents among some rows, and the class of each. Quantities are classed by their median.
fn classes(index: &Index, spots: &[Spot]) -> (Vec<Spot>, Vec<u32>) {
    let spots: Vec<Spot> =
        spots.iter().copied().filter(|spot| index.truth(*spot).is_some()).collect();
    let truths = index.truths(&spots);
    if truths.values.len() <= 2
        || index.schema.answer_field().is_none_or(|field| field.kind != Kind::Number)
    {
        return (spots, truths.codes);
    }
    let numbers: Vec<f64> =
        truths.rows().map(|truth| truth.and_then(|truth| truth.as_f64()).unwrap_or(0.0)).collect();
    let median = *numbers.clone().select_nth_unstable_by(numbers.len() / 2, f64::total_cmp).1;
    let least = numbers.iter().all(|number| *number >= median);
    let above = |number: &f64| u32::from(if least { *number > median } else { *number >= median });
    (spots, numbers.iter().map(above).collect())
}

/// A field's value in each row, with each different one listed once.
pub(crate) fn field_values(index: &Index, path: &str, spots: &[Spot]) -> Coded<Term> {
    index.cells(path, spots).map(|cell| cell.to_term()).merged()
}
