//! What a running clause can call out to: a subtask, a method, a tool or a primitive. And how each returns.

use super::attempt::{Attempt, Progress, Result};
use super::frame::{Frame, Machines, Plan, Role, State};
use super::primitives::{self, Call, Reply};
use super::{Halt, World};
use crate::memory::{Outcome, Subtask};
use crate::solve::Fault;
use crate::term::{Term, Text};
use crate::theory::Predicate;

impl Attempt {
    pub(super) fn subtask(&mut self, task: Text, problem: Term, world: &World) -> Result<()> {
        let problem =
            primitives::problem(&task, &problem, world).map_err(|fault| self.blame(fault))?;
        self.call(Frame::new(Role::Task, task, problem), world)
    }

    /// Puts a frame on top, unless it is a subtask whose answer is remembered.
    pub(super) fn call(&mut self, frame: Frame, world: &World) -> Result<()> {
        if frame.is_recorded()
            && let Some((place, answer)) =
                self.record.find(&(frame.task.clone(), frame.problem.clone()))
        {
            let answer = answer.cloned();
            self.top().uses([place]);
            return self.give(answer, world);
        }
        let nesting = world.budget.nesting;
        if self.frames.len() > nesting {
            let message = format!(
                "calls of task {} are nested deeper than the limit of {nesting}",
                frame.task
            );
            return Err(self.blame(Fault::Invalid(message)));
        }
        if let Some(machine) = self.top().machine.as_mut().filter(|_| frame.is_recorded()) {
            machine.hold(frame.problem.size() * 8 + 2 * size_of::<Subtask>())?;
        }
        self.frames.push(frame);
        Ok(())
    }

    /// Takes a finished frame off, and gives its answer to the one below.
    pub(super) fn finish(&mut self, outcome: Outcome, world: &World) -> Result<()> {
        let mut frame = self.frames.pop().expect("it has just finished");
        let (answer, mut used) = (outcome.answer.clone(), frame.take_used());
        match frame.role {
            Role::Strategy { .. } => {
                match answer {
                    Some(_) => self.top().uses(used),
                    None => self.workspace.get_or_insert_default().drawn.truncate(frame.drawn),
                }
                self.top().machine().reply(answer.as_ref());
                return Ok(());
            }
            Role::Methods | Role::Trial(_) => self.note_run(&frame, &outcome),
            _ => {
                let subtask =
                    Subtask { task: frame.task, problem: frame.problem, outcome, abandoned: false };
                used = vec![self.record.add(subtask, used)];
            }
        }
        self.top().uses(used);
        if let Some(machine) = &mut self.top().machine {
            machine.hold(answer.as_ref().map_or(0, Term::size) * 8)?;
        }
        self.give(answer, world)
    }

    /// Gives the top frame what it waits for.
    fn give(&mut self, answer: Option<Term>, world: &World) -> Result<()> {
        let frame = self.top();
        match std::mem::replace(&mut frame.state, State::Running) {
            State::Choosing => {}
            State::Deferring { outcome, is_doubted } => {
                self.defer(outcome, is_doubted, answer, world);
                return Ok(());
            }
            _ => {
                self.reply(answer.as_ref());
                return Ok(());
            }
        }
        let plan: &mut Plan = frame.plan.as_mut().expect("it has methods to choose from");
        let methods =
            answer.iter().flat_map(Term::items).filter_map(|name| world.knowledge.method(name));
        let places = methods
            .filter(|method| method.task() == frame.task)
            .filter_map(|method| plan.scope.place(method.clause.id));
        plan.put_first(&places.collect::<Vec<_>>());
        frame.state = State::Ready;
        Ok(())
    }

    /// Answers the call that the top frame's machine has made.
    pub(super) fn reply(&mut self, value: Option<&Term>) {
        self.top().machine().reply(value);
        self.note_result(value);
    }

    pub(super) fn primitive(
        &mut self,
        number: usize,
        args: Vec<Term>,
        world: &World,
        idle: &mut Machines,
    ) -> Result<Option<Progress>> {
        let (name, primitive) = primitives::numbered(number);
        let reply = self.with_call(world, |call| primitive(call, &args));
        if !matches!(reply, Err(Halt::Needs(_) | Halt::Problems(_) | Halt::Search(_)))
            && name != "strategy"
        {
            self.note_call(name, &args);
        }
        match reply {
            Err(halt) => return self.halted(halt, State::Calling(number, args)),
            Ok(Reply::Now(value)) => self.reply(value.as_ref()),
            Ok(Reply::Task(task, problem)) => self.subtask(task, problem, world)?,
            Ok(Reply::Method(method, problem)) => self.by_method(&method, problem, world)?,
            Ok(Reply::Tool(frame)) => self.tool(*frame, world)?,
            Ok(Reply::Together(frames)) => return Ok(self.fork(frames)),
            Ok(Reply::Strategy(strategy)) => self.hand_over(strategy, world)?,
            Ok(Reply::Lesson(strategy)) => self.take_lesson(strategy, world)?,
            Ok(Reply::Trial(clauses)) => self.trial(&clauses, world, idle)?,
            Ok(Reply::Submit(clauses)) => {
                let revision = self.revision(&clauses, world)?;
                if !world.is_trying_another(&revision.task) {
                    self.revisions.push(revision);
                }
                self.reply(Some(&true.into()));
            }
        }
        Ok(None)
    }

    pub(super) fn bound_primitive(
        &mut self,
        name: &str,
        args: &[Term],
        world: &World,
    ) -> Result<()> {
        self.note_call(name, args);
        let wanted = Predicate::new(name, args.len() + 1);
        let place = world.bound.predicates.iter().rposition(|predicate| *predicate == wanted);
        let primitive = &*world.bound.primitives[place.expect("only what is bound is a request")];
        let value =
            self.with_call(world, |call| primitives::call_bound(call, &wanted, primitive, args));
        let value = value.map_err(|fault| self.blame(fault))?;
        self.reply(value.as_ref());
        Ok(())
    }

    /// Runs a primitive, and charges the top frame for its work.
    fn with_call<T>(&mut self, world: &World, work: impl FnOnce(&mut Call) -> T) -> T {
        // A rule that a strategy runs has no say in how the impasse is met.
        let by_strategy = matches!(self.top().role, Role::Strategy { .. });
        let left = self.budget_left().steps;
        let impasse = self.impasse.as_deref().filter(|_| by_strategy);
        let workspace = self.workspace.get_or_insert_default();
        let mut call = Call::new(world, workspace, &self.frames[0].task, impasse, by_strategy);
        call.left = left;
        let result = work(&mut call);
        let Call { steps, bytes, .. } = call;
        self.effort += steps as u64;
        self.top().machine().charge(steps, bytes);
        result
    }

    fn by_method(&mut self, name: &Term, problem: Term, world: &World) -> Result<()> {
        let Some(method) = world.knowledge.method(name) else {
            let task = Text::from(format!("by_method({name})"));
            let mut scripted = self.script.iter().flat_map(|episode| episode.subtasks());
            let recorded = self.record.find(&(task.clone(), problem.clone())).is_some()
                || scripted.any(|part| part.task == task);
            return match name
                .as_str()
                .filter(|name| recorded || world.bound.methods.contains(*name))
            {
                Some(name) => self.call(Frame::new(Role::Bound(name.into()), task, problem), world),
                None => Err(self.blame(world.knowledge.no_method(name))),
            };
        };
        let problem = primitives::problem(method.task(), &problem, world)
            .map_err(|fault| self.blame(fault))?;
        if self.has_failed(method.clause.id, &problem) {
            self.reply(None);
            return Ok(());
        }
        let (scope, place) = world.knowledge.scope_with(&problem, method)?;
        self.call(
            Frame::trying(method.task().into(), problem, Plan { scope, methods: [place].into() }),
            world,
        )
    }
}
