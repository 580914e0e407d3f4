//! The compiler and the abstract machine, after Warren (1983).
//!
//! A [`Program`] is compiled once and shared. A [`Machine`] runs it synchronously and
//! deterministically, with all of its stacks on the heap, and can stop at a request and go on with
//! the reply. It does no I/O and knows nothing of episodes.

mod arithmetic;
mod builtins;
mod cell;
mod code;
mod compile;
mod control;
mod emit;
mod execute;
mod heap;
mod index;
mod library;
mod machine;
mod overlay;
#[cfg(test)]
mod reference;
mod registers;
#[cfg(test)]
mod tests;
mod text;
mod trace;
mod transfer;

use std::fmt;

pub(crate) use code::{Instrument, Program};
pub(crate) use compile::{Host, Source};
pub(crate) use machine::{Machine, Stop};
pub(crate) use overlay::Overlay;
pub(crate) use trace::{DEEPEST_STEP, Derivation, Step};

use crate::theory::{Place, Predicate};

/// How much work one solve may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    /// Calls, plus one for each element that a built-in handles.
    pub steps: u64,
    /// Bytes of terms and stacks.
    pub memory: usize,
    /// How deep a term may nest when it leaves the solver or is evaluated.
    pub nesting: usize,
}

impl Default for Budget {
    fn default() -> Budget {
        Budget { steps: 100_000_000, memory: 1 << 30, nesting: 256 }
    }
}

/// Why a solve or a compilation could not go on. A spent budget never means "false".
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// The budget of steps is spent.
    #[error(
        "the limit of {0} solver steps was reached; look for a runaway recursion, or raise --max-steps"
    )]
    Steps(u64),
    /// The budget of memory is spent.
    #[error("the limit of {} MiB of solver memory was reached; look for a runaway recursion, or raise --max-memory", .0 >> 20)]
    Memory(usize),
    /// A term is cyclic or too deep.
    #[error("a term is cyclic or nested deeper than the limit of {0}")]
    Nesting(usize),
    /// A predicate with no clauses was called.
    #[error("{predicate} is not defined{}", nearest.as_ref().map(|other| format!("; did you mean {other}?")).unwrap_or_default())]
    Undefined {
        /// What was called.
        predicate: Predicate,
        /// The defined predicate with the closest name.
        nearest: Option<Predicate>,
    },
    /// A variable had no value where one is needed.
    #[error("a variable has no value where {0} is needed")]
    Unbound(&'static str),
    /// A value is of the wrong type.
    #[error("expected {expected}, found {found}")]
    Type {
        /// What was needed.
        expected: &'static str,
        /// What was there.
        found: String,
    },
    /// Overflow, division by zero and the like.
    #[error("{0}")]
    Arithmetic(&'static str),
    /// A strategy cannot learn from this theory or these cases, and says why.
    #[error("{0}")]
    Declined(String),
    /// A replay came to a call of this tool that its episode had not made.
    #[error(
        "it needs a reply from the tool `{0}` that was not recorded, and a replay calls no tool"
    )]
    Unrecorded(String),
    /// Anything else that a theory may not do.
    #[error("{0}")]
    Invalid(String),
}

impl Fault {
    pub(crate) fn mismatch(expected: &'static str, found: &crate::term::Term) -> Fault {
        match found {
            crate::term::Term::Var(_) => Fault::Unbound(expected),
            _ => Fault::Type { expected, found: format!("{:.200}", found.to_string()) },
        }
    }

    /// Whether the solve ran out of steps or of memory.
    pub fn is_spent_budget(&self) -> bool {
        matches!(self, Fault::Steps(_) | Fault::Memory(_))
    }
}

/// A [`Fault`], and the clause that it happened in.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub struct SolveError {
    /// What happened.
    pub fault: Box<Fault>,
    /// The clause's predicate and place, unless it happened in a query's own goal.
    pub clause: Option<Box<(Predicate, Place)>>,
    /// The strategy that was at work, if any.
    pub strategy: Option<Box<str>>,
}

impl fmt::Display for SolveError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(strategy) = &self.strategy {
            write!(f, "in strategy {strategy}: ")?;
        }
        if let Some((predicate, place)) =
            self.clause.as_deref().filter(|_| !matches!(*self.fault, Fault::Declined(_)))
        {
            write!(f, "{place}: in {predicate}: ")?;
        }
        self.fault.fmt(f)
    }
}

impl SolveError {
    pub(crate) fn new(
        fault: impl Into<Box<Fault>>,
        clause: Option<&crate::theory::Clause>,
    ) -> SolveError {
        SolveError {
            fault: fault.into(),
            clause: clause.map(|clause| Box::new((clause.predicate(), clause.place.clone()))),
            strategy: None,
        }
    }

    /// A fault in a directive about a predicate.
    pub(crate) fn declaring(message: String, predicate: Predicate, place: &Place) -> SolveError {
        let clause = Some((predicate, place.clone()).into());
        SolveError { clause, ..SolveError::new(Fault::Invalid(message), None) }
    }
}

/// Faults are boxed so that results fit in registers.
type Result<T> = std::result::Result<T, Box<Fault>>;
