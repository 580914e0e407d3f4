//! One level of the task loop: a task, a method, a strategy or a goal, and how far it has come.

use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::scope::Scope;
use super::{Impasse, Verb};
use crate::memory::{Basis, Bill, Outcome};
use crate::solve::{Machine, Program};
use crate::term::{Term, Text};
use crate::theory::ClauseId;

/// Idle machines, whose buffers the next solve can use.
#[derive(Default)]
#[expect(clippy::vec_box, reason = "a machine is large, and moves in and out of frames")]
pub struct Machines(Vec<Box<Machine>>);

impl Machines {
    pub(super) fn take(&mut self, program: &Arc<Program>) -> Box<Machine> {
        let spare = self.0.iter().rposition(|machine| machine.runs(program));
        spare.map_or_else(|| Machine::new(program.clone()), |spare| self.0.swap_remove(spare))
    }

    pub(super) fn put(&mut self, machine: Box<Machine>) {
        self.0.push(machine);
    }
}

pub enum Role {
    /// A goal with this many variables, which gives every solution.
    Query(usize),
    /// Feedback, the methods, and then an impasse. It is recorded.
    Task,
    /// The same for the choice among another task's methods.
    Choice { about: Text, methods: Term },
    /// Some methods alone, with no impasse behind them.
    Methods,
    /// A method in Rust, of this name. It is recorded.
    Bound(Text),
    /// A call of this tool. It is recorded.
    Tool(Text),
    /// The goal `verb(Strategy, Subject, Result)`, the subject being the frame's problem.
    Strategy { verb: Verb, strategy: Term },
    /// A revision, which is written so.
    Trial(String),
}

pub enum State {
    New,
    /// It waits for the frame above to order its methods.
    Choosing,
    /// It has its methods.
    Ready,
    Running,
    /// Its machine waits at a primitive, which has this number and these arguments.
    Calling(usize, Vec<Term>),
    /// The same, at one that the host has written.
    CallingHost(Text, Vec<Term>),
    /// It needs a conclusion, and these methods have failed.
    Stuck(Arc<Impasse>, Vec<ClauseId>),
    /// Its strategy has had its turn.
    Resolved(Outcome),
    /// It waits for the frame above to call its teacher. Its own answer is not to stand if it `is_doubted`.
    Deferring {
        outcome: Outcome,
        is_doubted: bool,
    },
    Finished(Outcome),
}

/// Methods to try in order, by their places in a scope.
pub struct Plan {
    pub scope: Arc<Scope>,
    pub methods: Arc<[u32]>,
}

pub struct Frame {
    pub role: Role,
    pub task: Text,
    pub problem: Term,
    pub state: State,
    pub plan: Option<Plan>,
    pub machine: Option<Box<Machine>>,
    /// The steps that its task's own budget keeps from its machine.
    pub withheld: u64,
    /// The subtasks that it has called, each with the number of the method that did, or else 0.
    pub used: Vec<(usize, usize)>,
    /// For a strategy, how many answers had been drawn before it began.
    pub drawn: usize,
    pub bill: Option<Box<Bill>>,
}

impl Plan {
    /// Tries these methods first, and then the rest as before.
    pub fn put_first(&mut self, first: &[u32]) {
        if !first.is_empty() {
            let once: IndexSet<u32, RandomState> =
                first.iter().chain(&*self.methods).copied().collect();
            self.methods = once.into_iter().collect();
        }
    }

    pub fn ids(&self, count: usize) -> Vec<ClauseId> {
        self.methods[..count].iter().map(|place| self.scope.clause(*place).id).collect()
    }
}

impl Frame {
    pub fn new(role: Role, task: Text, problem: Term) -> Frame {
        Frame {
            role,
            task,
            problem,
            state: State::New,
            plan: None,
            machine: None,
            withheld: 0,
            used: Vec::new(),
            drawn: 0,
            bill: None,
        }
    }

    /// A frame for these methods alone.
    pub fn trying(task: Text, problem: Term, plan: Plan) -> Frame {
        Frame { state: State::Ready, plan: Some(plan), ..Frame::new(Role::Methods, task, problem) }
    }

    pub fn is_recorded(&self) -> bool {
        matches!(self.role, Role::Task | Role::Choice { .. } | Role::Bound(_) | Role::Tool(_))
    }

    pub fn machine(&mut self) -> &mut Machine {
        self.machine.as_mut().expect("the frame is running")
    }

    /// Notes that what it is doing now rests on these subtasks.
    pub fn uses(&mut self, subtasks: impl IntoIterator<Item = usize>) {
        let method = self.machine.as_ref().map_or(0, |machine| machine.methods_tried());
        for subtask in subtasks {
            if self.used.last() != Some(&(subtask, method)) {
                self.used.push((subtask, method));
            }
        }
    }

    /// Its outcome, with what its methods have spent.
    pub fn ending(&mut self, answer: Option<Term>, failed: Vec<ClauseId>, basis: Basis) -> Outcome {
        Outcome { answer, failed, basis, bill: self.bill.take() }
    }

    pub fn take_used(&mut self) -> Vec<usize> {
        self.used.drain(..).map(|(subtask, _)| subtask).collect()
    }
}
