//! The limits that an agent works under.

use std::time::Duration;

use crate::solve::Budget;
use crate::term::{MAX_NESTING, Term};

/// Past one of these, the refusal is quick and names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The size of one problem: about that of its JSON, with a share for the paths of nested fields.
    /// It can be raised to 64 MiB.
    pub problem_bytes: usize,
    /// How deep a problem or a term may nest. It can be raised to [`MAX_NESTING`].
    pub nesting: usize,
    /// Solver steps for one ask or query.
    pub steps: u64,
    /// Solver memory for one ask or query, in bytes. It can be raised to 16 GiB.
    pub memory: usize,
    /// How long an inference method may take. Past it, its failure is recorded.
    pub deadline: Duration,
    /// The size of the agent's log, in bytes. Once it is past this, asks, cases and feedback are refused.
    pub storage: u64,
}

impl Default for Limits {
    fn default() -> Limits {
        let Budget { steps, memory, nesting } = Budget::default();
        Limits {
            problem_bytes: 8 << 20,
            nesting,
            steps,
            memory,
            deadline: Duration::from_secs(120),
            storage: 64 << 30,
        }
    }
}

impl Limits {
    /// The limits, lowered to what can be stored and solved.
    #[must_use]
    pub fn capped(self) -> Limits {
        Limits {
            problem_bytes: self.problem_bytes.min(64 << 20),
            nesting: self.nesting.min(MAX_NESTING),
            ..self
        }
    }

    /// Says which limit a problem or an answer is past, if any.
    pub(super) fn check(self, value: &Term) -> Result<(), String> {
        if value.nests_deeper(self.nesting) {
            return Err(format!("it is nested deeper than the limit of {}", self.nesting));
        }
        self.check_size(value.size() + value.path_bytes(0) / 4)
    }

    pub(super) fn check_size(self, bytes: usize) -> Result<(), String> {
        let limit = self.problem_bytes as f64 / f64::from(1 << 20);
        if bytes > self.problem_bytes {
            Err(format!("it is larger than the limit of {limit} MiB"))
        } else {
            Ok(())
        }
    }

    pub(super) fn budget(self) -> Budget {
        Budget { steps: self.steps, memory: self.memory, nesting: self.nesting }
    }
}
