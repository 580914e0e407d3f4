//! Finding the precedents nearest to a problem, exactly and fast.
//!
//! A task's precedents are kept as columns, in immutable segments and one growing tail. A search
//! first bounds every row's distance from below in saturating bytes, with vector kernels, and then
//! scores the few survivors in integers. So results never depend on the processor, the number of
//! threads, or how the rows happen to lie in segments. Ties go to the most recent precedent.

mod column;
mod distance;
mod index;
mod kernel;
mod kinds;
mod leaves;
mod plan;
mod saved;
mod schema;
mod search;
mod segment;
mod survey;
#[cfg(test)]
mod tests;

pub use distance::Distance;
pub use index::Neighbour;
pub(crate) use index::{Index, Precedent};
pub use kinds::Kind;
pub(crate) use kinds::{FACTS, Field, Misfit, identity};
pub(crate) use leaves::{each_leaf, leaves, members};
pub(crate) use schema::Schema;
pub(crate) use segment::{Origin, Segment};
pub(crate) use survey::Survey;
