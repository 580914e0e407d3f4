//! The task loop, the self-model, and the primitives that theories and strategies are written over.
//!
//! All of it is synchronous. Where an [`Attempt`] needs an actor or the store, it stops and goes on
//! with the reply, so one loop serves asks, queries, strategies, learning and explanations.

mod agenda;
mod attempt;
mod calls;
mod fitted;
mod frame;
mod impasse;
mod inference_theory;
mod journal;
mod knowledge;
mod metatask;
mod primitives;
mod record;
mod revision;
mod rules;
mod scope;
mod script;
mod sketch;
mod teacher;
mod together;
mod tools;
mod world;

pub(crate) use agenda::{Agenda, failure};
pub(crate) use attempt::{Attempt, Progress};
pub(crate) use frame::Machines;
pub(crate) use impasse::{Conclusion, Impasse};
pub(crate) use inference_theory::{Release, Verb, shipped_strategies};
pub(crate) use knowledge::{Knowledge, Method, Reach};
pub use primitives::{Failure, Primitive};
pub(crate) use primitives::{Pool, Search};
pub(crate) use revision::{Revision, sentence};
pub(crate) use rules::{calls, canonical};
pub(crate) use sketch::{Change, Sketch};
pub(crate) use tools::{Ticket, ToolCall, input_of};
pub(crate) use world::{Bound, MOST_CASES, Schemas, Tracer, World};

use crate::memory::{EpisodeId, Series};
use crate::solve::Fault;

/// Why a step of the loop did not finish.
enum Halt {
    Fault(Fault),
    /// It can be taken again once the world has been given these episodes,
    Needs(Series),
    /// or the problems of these,
    Problems(Vec<EpisodeId>),
    /// or once this search has been made.
    Search(Search),
}

impl From<Fault> for Halt {
    fn from(fault: Fault) -> Halt {
        Halt::Fault(fault)
    }
}

impl From<Series> for Halt {
    fn from(series: Series) -> Halt {
        Halt::Needs(series)
    }
}
