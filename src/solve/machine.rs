//! The machine's state, how a solve is started and resumed, and what happens at a trap.

use std::sync::Arc;

use super::cell::{Cell, Tag};
use super::code::{self, Address, FAIL, MAX_ARITY, Program, Trap};
use super::heap::Heap;
use super::overlay::{FIRST_OVERLAID, Laid, Overlay};
use super::trace::{Derivation, Tracer};
use super::{Budget, Fault, Result, SolveError};
use crate::term::{Term, Text};
use crate::theory::{Clause, Predicate};

/// How many steps pass between checks of memory.
const CHECK_EVERY: i64 = 4096;

/// Why [`Machine::run`] returned.
#[derive(Debug, PartialEq)]
pub enum Stop {
    /// The goal holds. Running again looks for another solution.
    Solution,
    /// There is no solution, or no more.
    Exhausted,
    /// The steps allowed for this run are used. Running again goes on.
    Paused,
    /// A request was called with these arguments, less the last. It needs [`Machine::reply`].
    Request(Text, Vec<Term>),
    /// The same for one of the host's primitives, by its number.
    Primitive(usize, Vec<Term>),
}

/// What to restore on backtracking, and what to try then.
#[derive(Clone, Copy, Default)]
pub(super) struct Choice {
    /// The next entry of a chain in [`Program::chains`].
    pub next: u32,
    pub continuation: Address,
    pub frame: u32,
    pub top: u32,
    /// Frames below this are still needed by this choice or an older one.
    pub protected: u32,
    pub cells: u32,
    pub trail: u32,
    /// Where its arguments start in [`Machine::saved`].
    pub saved: u32,
    pub events: u32,
}

/// Runs one solve at a time over a program. Starting another reuses its buffers.
pub struct Machine {
    pub(super) x: [Cell; 256],
    pub(super) heap: Heap,
    /// Each frame is its caller's frame and continuation, the `top` before it, and its slots.
    pub(super) frames: Vec<Cell>,
    pub(super) frame: u32,
    pub(super) top: u32,
    pub(super) choices: Vec<Choice>,
    pub(super) saved: Vec<Cell>,
    /// The number of choices when the running procedure was called.
    pub(super) level: usize,
    pub(super) next: Address,
    pub(super) continuation: Address,
    /// A call leaves the fast loop when fewer steps than this are left.
    pub(super) alarm: i64,
    /// For the names that the last record had, the slot of each of [`Program::fields`].
    pub(super) shape: (Option<Arc<[Text]>>, Vec<u32>),
    pub(super) tracer: Tracer,
    pub(super) laid: Option<Laid>,
    /// The call that left the fast loop, so that a fault in a trap can name its clause.
    pub(super) caller: Address,
    check_at: i64,
    pause_at: i64,
    results: Vec<Cell>,
    /// The numbers of the clauses that are tried as methods, and how many have been.
    methods: (Arc<[u32]>, usize),
    /// Predicates that are requests where the program does not define them.
    bound: Option<Arc<[Predicate]>>,
    /// The argument that the reply to a request is unified with.
    awaited: Cell,
}

impl Machine {
    pub fn new(program: Arc<Program>) -> Box<Machine> {
        Box::new(Machine {
            x: [Cell::NIL; 256],
            heap: Heap::new(program),
            frames: Vec::new(),
            frame: 0,
            top: 0,
            choices: Vec::new(),
            saved: Vec::new(),
            level: 0,
            next: FAIL,
            continuation: FAIL,
            alarm: 0,
            shape: (None, Vec::new()),
            tracer: Tracer::default(),
            laid: None,
            caller: FAIL,
            check_at: 0,
            pause_at: 0,
            results: Vec::new(),
            methods: Default::default(),
            bound: None,
            awaited: Cell::NIL,
        })
    }

    fn reset(&mut self, budget: Budget, overlay: Option<&Arc<Overlay>>) {
        self.heap.reset(budget);
        self.laid = overlay.map(|overlay| Laid::new(overlay, &mut self.heap));
        self.tracer.reset();
        self.saved.clear();
        self.results.clear();
        (self.methods.1, self.bound) = (0, None);
        self.choices.clear();
        self.choices.push(Choice { next: code::EXHAUSTED_CHAIN, ..Choice::default() });
        (self.frame, self.top, self.level, self.continuation, self.caller) =
            (0, 0, 1, code::SOLUTION, FAIL);
        self.check_at = self.heap.steps_left - CHECK_EVERY;
    }

    /// Starts on a goal, whose first `results` variables [`Machine::result`] can read.
    pub fn start(
        &mut self,
        goal: &Term,
        results: usize,
        budget: Budget,
        overlay: Option<&Arc<Overlay>>,
    ) {
        self.reset(budget, overlay);
        self.results.extend((0..results).map(|_| self.heap.variable()));
        self.x[0] = self.heap.import(goal, &mut self.results.iter().copied().map(Some).collect());
        self.next = code::CALL;
    }

    /// Starts on some methods, given by their places in [`Program::clauses`]. The answer is result 0.
    pub fn start_methods(
        &mut self,
        methods: &Arc<[u32]>,
        problem: &Term,
        budget: Budget,
        overlay: Option<&Arc<Overlay>>,
    ) {
        self.reset(budget, overlay);
        self.x[0] = self.heap.import(problem, &mut Vec::new());
        self.x[1] = self.heap.variable();
        self.results.push(self.x[1]);
        if !Arc::ptr_eq(&self.methods.0, methods) {
            self.methods.0 = methods.clone();
        }
        self.next = code::NEXT_METHOD;
    }

    /// Runs until there is something to report, or until about `steps` more have been taken.
    pub fn run(&mut self, steps: u64) -> std::result::Result<Stop, SolveError> {
        let program = Arc::clone(&self.heap.program);
        self.pause_at = self.heap.steps_left.saturating_sub_unsigned(steps.max(1));
        self.set_alarm();
        loop {
            let stop = self.execute(&program).and_then(|trap| match trap {
                // A unification that ran out of steps has failed, so nothing since can be believed.
                Some(trap) => self.heap.spend(0).and_then(|()| self.trap(trap, &program)),
                None => Ok(Some(Stop::Paused)),
            });
            match stop {
                Ok(Some(stop)) => return Ok(stop),
                Ok(None) => {}
                Err(fault) => {
                    let fault = self.heap.spend(0).err().unwrap_or(fault);
                    return Err(self.blame(fault));
                }
            }
        }
    }

    /// Answers the request that the machine stopped at. With no value, the request fails.
    pub fn reply(&mut self, value: Option<&Term>) {
        let value = value.map(|value| self.heap.import(value, &mut Vec::new()));
        self.next = if value.is_some_and(|value| self.heap.unify(self.awaited, value)) {
            self.continuation
        } else {
            FAIL
        };
    }

    /// The value of one of the goal's variables at a solution.
    pub fn result(&mut self, index: usize) -> std::result::Result<Term, SolveError> {
        self.heap
            .export(self.results[index])
            .map_err(|fault| SolveError::new(fault, self.method().map(|clause| &**clause)))
    }

    /// How many of the task's methods have been tried, the one now running included.
    pub fn methods_tried(&self) -> usize {
        self.methods.1
    }

    /// The method that was tried last.
    pub fn method(&self) -> Option<&Arc<Clause>> {
        Some(&self.heap.program.clauses[self.methods.0[self.methods.1.checked_sub(1)?] as usize])
    }

    /// What is left of the budget.
    pub fn budget_left(&self) -> Budget {
        let budget = self.heap.budget;
        Budget {
            steps: self.heap.steps_left.max(0) as u64,
            memory: budget.memory.saturating_sub(self.bytes()),
            ..budget
        }
    }

    /// Takes on the steps that are left to another machine, which shares this one's budget.
    pub fn share_steps(&mut self, other: &Machine) {
        (self.heap.steps_left, self.heap.budget.steps) =
            (other.heap.steps_left, other.heap.budget.steps);
        self.check_at = self.heap.steps_left - CHECK_EVERY;
    }

    /// Leaves it at most `steps`, and returns how many were taken away. [`Machine::refund`] gives them back.
    pub fn withhold(&mut self, steps: u64) -> u64 {
        let withheld = self.budget_left().steps.saturating_sub(steps);
        self.heap.steps_left -= withheld as i64;
        self.check_at = self.heap.steps_left - CHECK_EVERY;
        withheld
    }

    pub fn refund(&mut self, steps: u64) {
        self.heap.steps_left += steps as i64;
        self.check_at = self.heap.steps_left - CHECK_EVERY;
    }

    /// Makes requests of these predicates, for this solve, unless the program defines them.
    pub fn bind(&mut self, predicates: &Arc<[Predicate]>) {
        self.bound = Some(predicates.clone());
    }

    /// Whether it was made for this program.
    pub fn runs(&self, program: &Arc<Program>) -> bool {
        Arc::ptr_eq(&self.heap.program, program)
    }

    /// Counts work that was done elsewhere for this solve. The next check of the budget sees it.
    pub fn charge(&mut self, steps: usize, bytes: usize) {
        self.heap.steps_left -= steps as i64;
        self.heap.extra += bytes;
    }

    /// Counts memory that is kept elsewhere for this solve.
    pub fn hold(&mut self, bytes: usize) -> std::result::Result<(), SolveError> {
        self.heap.extra += bytes;
        self.heap.room(0).map_err(|fault| self.blame(fault))
    }

    /// What a traced program has recorded: the proof of the solution, if the machine is at one.
    pub fn derivation(&self, solved: bool) -> Derivation {
        self.tracer.derivation(&self.heap, solved)
    }

    /// Names the innermost clause of a theory that is running.
    pub fn blame(&self, fault: impl Into<Box<Fault>>) -> SolveError {
        let mut frame = (self.frame, self.top);
        let callers = std::iter::from_fn(|| {
            let [link, top] =
                *self.frames.get(frame.0 as usize..frame.1 as usize)?.first_chunk()?;
            frame = ((link.0 >> 32) as u32, top.0 as u32);
            Some(link.0 as Address)
        });
        let mut addresses =
            [self.next, self.caller, self.continuation].into_iter().chain(callers).take(1 << 16);
        let clause = addresses
            .find_map(|after| self.heap.program.clause_at(after.checked_sub(1)?))
            .or_else(|| self.method());
        SolveError::new(fault, clause.map(|clause| &**clause))
    }

    /// The memory in use.
    pub fn bytes(&self) -> usize {
        let frames = self.top.max(self.choices[self.choices.len() - 1].protected) as usize;
        self.heap.bytes()
            + (frames + self.saved.len()) * 8
            + size_of_val(&self.choices[..])
            + self.tracer.bytes()
    }

    /// With an overlay, every call must be looked at. That way the fast loop pays nothing for one.
    fn set_alarm(&mut self) {
        self.alarm =
            if self.laid.is_some() { i64::MAX } else { self.check_at.max(self.pause_at).max(0) };
    }

    /// Checks the budget, and says whether to pause.
    #[cold]
    pub(super) fn checkpoint(&mut self) -> Result<bool> {
        self.heap.spend(0)?;
        if self.heap.steps_left < self.check_at {
            self.heap.room(self.bytes() - self.heap.bytes())?;
            self.check_at = self.heap.steps_left - CHECK_EVERY;
            self.set_alarm();
        }
        Ok(self.heap.steps_left < self.pause_at)
    }

    fn trap(&mut self, trap: Trap, program: &Program) -> Result<Option<Stop>> {
        let [first, second, third] = [0, 1, 2].map(|reg| self.x[reg]);
        self.next = match trap {
            Trap::Solution => {
                self.next = FAIL;
                return Ok(Some(Stop::Solution));
            }
            Trap::Exhausted => {
                self.next = FAIL;
                self.choices[0].next = code::EXHAUSTED_CHAIN;
                return Ok(Some(Stop::Exhausted));
            }
            Trap::Request(procedure) => {
                let Predicate { name, arity } =
                    program.predicate(&program.procedures[procedure as usize]);
                return Ok(Some(Stop::Request(name, self.arguments(arity)?)));
            }
            Trap::Primitive { number, arity } => {
                return Ok(Some(Stop::Primitive(number.into(), self.arguments(arity.into())?)));
            }
            Trap::Undefined(procedure) => {
                return self.undefined(program.procedures[procedure as usize].functor).map(Some);
            }
            Trap::NextMethod => {
                let method = self.methods.0.get(self.methods.1);
                let method = method.map(|clause| program.extents[*clause as usize].start);
                self.methods.1 += usize::from(method.is_some());
                if self.methods.1 < self.methods.0.len() {
                    self.push_choice(2, code::METHOD_CHAIN);
                }
                method.unwrap_or(FAIL)
            }
            Trap::NextOverlaid => self.next_overlaid(program),
            Trap::Call(arity) => {
                if self.heap.steps_left < self.alarm && self.checkpoint()? {
                    self.next -= 1;
                    return Ok(Some(Stop::Paused));
                }
                match self.meta_call(usize::from(arity), program)? {
                    Ok(address) => address,
                    Err(functor) => return self.undefined(functor).map(Some),
                }
            }
            Trap::Enter => {
                let index = self.heap.deref(first).index();
                let overlaid = || self.laid.as_ref()?.clause(index.checked_sub(FIRST_OVERLAID)?);
                let clause = program.clauses.get(index).or_else(overlaid).cloned();
                let entry = clause.map(|clause| self.tracer.enter(clause, second, &self.heap));
                if entry.is_some_and(|entry| self.heap.unify(third, Cell::count(entry))) {
                    self.continuation
                } else {
                    FAIL
                }
            }
            Trap::Condition => {
                self.tracer.condition(
                    self.heap.deref(second).index(),
                    self.heap.deref(first).index(),
                    &self.heap,
                );
                self.continuation
            }
            Trap::Exit => {
                self.tracer.exit(self.heap.deref(first).index(), &self.heap);
                self.continuation
            }
        };
        Ok(None)
    }

    /// `call/N`: spreads the goal's arguments over the registers, and finds where to go, or else
    /// the functor that is not defined.
    fn meta_call(
        &mut self,
        arity: usize,
        program: &Program,
    ) -> Result<std::result::Result<Address, Cell>> {
        let goal = self.heap.deref(self.x[0]);
        let name = match goal.tag() {
            Tag::Atom => goal,
            Tag::Struct => self.heap.cells[goal.index()].name(),
            _ => return Err(self.heap.mismatch("a goal", goal)),
        };
        let own = self.heap.args(goal);
        let functor = Cell::functor(name, own.len() + arity - 1);
        if functor.arity() > MAX_ARITY {
            return Ok(Err(functor));
        }
        self.x.copy_within(1..arity, own.len());
        self.x[..own.len()].copy_from_slice(&self.heap.cells[own]);
        self.heap.steps_left -= 1;
        self.level = self.choices.len();
        let compiled =
            program.visible.get(&functor).map(|procedure| &program.procedures[*procedure as usize]);
        let overlaid = self.enter_overlay(functor, compiled, program);
        Ok(overlaid.or(compiled.map(|procedure| procedure.entry)).ok_or(functor))
    }

    /// A request's arguments but the last, which then awaits the reply.
    fn arguments(&mut self, arity: usize) -> Result<Vec<Term>> {
        self.awaited = self.x[arity - 1];
        (0..arity - 1).map(|reg| self.heap.export(self.x[reg])).collect()
    }

    fn undefined(&mut self, functor: Cell) -> Result<Stop> {
        let predicate = Predicate::new(self.heap.text(functor.name()), functor.arity());
        if self.bound.as_ref().is_some_and(|bound| bound.contains(&predicate)) {
            return Ok(Stop::Request(predicate.name, self.arguments(predicate.arity)?));
        }
        Err(self.heap.program.unknown(predicate).into())
    }
}
