//! An impasse as the task loop hands it out, and the conclusion that it takes back.

use std::sync::{Arc, LazyLock};

use super::{Revision, Ticket};
use crate::memory::{Episode, ImpasseKind, Resolution, Subtask};
use crate::solve::{Budget, Overlay};
use crate::term::{Record, Term, Text};

/// A task that cannot go on by itself. Meeting it is a metatask.
#[derive(Clone, Debug)]
pub struct Impasse {
    pub task: Text,
    pub problem: Term,
    pub kind: ImpasseKind,
    /// The methods that have failed, or those to choose from.
    pub methods: Term,
    /// The task that is stuck. It differs from `task` where that is the choice of its method.
    pub about: Text,
    /// Who is to meet it: a strategy, a list of them with the most preferred first, or a method in Rust.
    pub strategy: Term,
    /// Whether it is the last of those.
    pub bound: bool,
    /// How many impasses are open, with this one.
    pub depth: usize,
    /// How many inference methods may be at work on it and on the impasses around it.
    pub width: usize,
    pub budget: Budget,
    /// The facts of the problem that was asked.
    pub overlay: Option<Arc<Overlay>>,
    /// The episode that is being replayed, if one is.
    pub script: Option<Arc<Episode>>,
    pub ticket: Option<Ticket>,
}

/// The strategies that a name or a list stands for.
pub fn each_strategy(strategy: &Term) -> Vec<&Term> {
    match strategy {
        Term::List(several) => several.iter().flat_map(each_strategy).collect(),
        one => vec![one],
    }
}

/// How an inference method ended.
#[derive(Debug)]
pub struct Conclusion {
    pub resolution: Resolution,
    /// The tasks that it called.
    pub subtasks: Vec<Subtask>,
    /// What it submitted.
    pub revisions: Vec<Revision>,
    pub steps: u64,
}

impl Impasse {
    /// The impasse as a strategy reads it.
    pub(super) fn to_term(&self) -> Term {
        static NAMES: LazyLock<Arc<[Text]>> = LazyLock::new(|| {
            ["about", "depth", "kind", "methods", "problem", "task"].map(Text::from).into()
        });
        let values = vec![
            (&self.about).into(),
            Term::Int(self.depth as i64),
            self.kind.name().into(),
            self.methods.clone(),
            self.problem.clone(),
            (&self.task).into(),
        ];
        Record::with_names(NAMES.clone(), values).into()
    }

    /// A conclusion with no answer, in which nothing has happened.
    pub fn unresolved(&self) -> Conclusion {
        let resolution = Resolution {
            kind: self.kind,
            strategy: self.strategy.clone(),
            answer: None,
            precedents: Vec::new(),
            moves: Vec::new(),
        };
        Conclusion { resolution, subtasks: Vec::new(), revisions: Vec::new(), steps: 0 }
    }
}
