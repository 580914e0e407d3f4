//! The task loop, and the primitives that strategies are written over.
//!
//! All of it is synchronous. Where a task needs an actor, the loop stops with an [`Impasse`] and
//! goes on with the reply, so the same loop serves asking, queries and explanations.

mod inference_theory;
mod journal;
mod knowledge;
mod primitives;
mod strategy;
mod task;

use std::sync::Arc;

use foldhash::HashMap;

pub(crate) use inference_theory::shipped_strategies;
pub(crate) use knowledge::{Knowledge, signature};
pub(crate) use strategy::resolve;
pub(crate) use task::{Attempt, Machines, Progress};

use crate::recall::Index;
use crate::solve::Budget;
use crate::term::{Term, Text};

/// A task for which no method gave an answer.
#[derive(Clone, Debug)]
pub(crate) struct Impasse {
    pub task: Text,
    pub problem: Term,
}

/// Is told what a strategy did at an impasse, as lines of text.
pub(crate) type Tracer = Arc<dyn Fn(&str) + Send + Sync>;

/// All that a solve can see.
#[derive(Clone)]
pub(crate) struct World {
    pub knowledge: Arc<Knowledge>,
    /// The precedents of each task that the solve can reach.
    pub precedents: HashMap<Text, Index>,
    pub budget: Budget,
    /// A task whose strategy the caller has chosen, and that strategy.
    pub chosen: Option<(Text, Term)>,
    pub tracer: Option<Tracer>,
}

impl World {
    /// The strategy that meets a task's impasses.
    pub fn strategy(&self, task: &str) -> Term {
        let chosen =
            self.chosen.as_ref().filter(|(own, _)| own == task).map(|(_, strategy)| strategy);
        let declared = || self.knowledge.declared.get(task)?.strategy.as_ref();
        chosen.or_else(declared).cloned().unwrap_or_else(|| "default".into())
    }
}
