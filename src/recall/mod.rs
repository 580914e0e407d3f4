//! Finding the precedents nearest to a problem, exactly and fast.
//!
//! A task's precedents are kept as columns, in immutable segments and one growing tail. A search
//! first bounds every row's distance from below in saturating bytes, with vector kernels, and then
//! scores the few survivors in integers. So results never depend on the processor, the number of
//! threads, or how the rows happen to lie in segments. Ties go to the most recent precedent.

mod column;
mod derived;
mod digest;
mod distance;
mod gist;
mod history;
mod index;
mod kernel;
mod kinds;
mod leaves;
mod measure;
mod plan;
mod postings;
mod saved;
mod schema;
mod search;
mod segment;
mod spots;
mod survey;
#[cfg(test)]
mod tests;
mod vectors;
mod wording;
mod words;

pub(crate) use derived::{as_given, embedded_text, embedding_of};
pub use distance::Distance;
pub(crate) use gist::has_digit;
pub use index::Neighbour;
pub(crate) use index::{Index, Precedent};
pub use kinds::Kind;
pub(crate) use kinds::{FACTS, Field, Misfit, date, identity, is_reserved};
pub(crate) use leaves::{Value, each_value, is_within, leaves, members, values};
pub(crate) use measure::Measure;
pub(crate) use schema::Schema;
pub(crate) use segment::{MOST_AT_ONE_POSITION, Origin, Segment};
pub(crate) use spots::{Coded, Spot};
pub(crate) use survey::Survey;
pub(crate) use vectors::numbers;
pub(crate) use wording::Wording;
pub(crate) use words::words;
