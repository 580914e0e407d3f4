//! Calls of tools: asking the host for a reply, taking one from the record, and billing the methods.
//!
//! A call is a subtask named `tool(Name)`. So it is made once in an ask for each input, and is stored
//! with the episode.

use super::World;
use super::attempt::{Attempt, Progress, Result};
use super::frame::{Frame, Role, State};
use crate::memory::{Basis, Bill, Outcome};
use crate::recall::as_given;
use crate::solve::Fault;
use crate::term::{Term, Text};
use crate::theory::suggest;

/// A subtask's problem is an object, so any other input is kept in this field.
const INPUT: &str = "$input";

/// Tells an ask that may call tools from the others of its batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ticket(pub usize);

impl Ticket {
    /// That of a call of a teacher, whose word on a problem serves the whole batch.
    const SHARED: Ticket = Ticket(usize::MAX);
}

/// What a solve wants of a tool.
#[derive(Clone, Debug)]
pub struct ToolCall {
    pub ticket: Ticket,
    pub tool: Text,
    pub input: Term,
    /// The task that calls it and that task's problem, if the input is that problem.
    pub solving: Option<(Text, Term)>,
}

/// A subtask's problem as it was given, which for a tool is its input.
pub fn input_of(problem: &Term) -> Term {
    let mut fields = problem.as_record().into_iter().flat_map(|record| record.fields());
    fields
        .find(|(name, _)| *name == INPUT)
        .map(|(_, input)| input)
        .map_or_else(|| as_given(problem).into_owned(), Term::clone)
}

impl Frame {
    pub(super) fn for_tool(name: &Text, input: &Term) -> Frame {
        let problem = match input {
            Term::Record(record) if !record.names().contains(&INPUT.into()) => {
                as_given(input).into_owned()
            }
            _ => Term::object([(INPUT, input.clone())]),
        };
        Frame::new(Role::Tool(name.clone()), format!("tool({name})").into(), problem)
    }
}

impl Attempt {
    /// Whether tools reply in it, be it from the record.
    pub(super) fn hears_tools(&self) -> bool {
        self.ticket.is_some() || self.script.is_some()
    }

    /// `tool/3`. It fails where no tool is called, unless that would count against a rule.
    pub(super) fn tool(&mut self, frame: Frame, world: &World) -> Result<()> {
        if self.hears_tools()
            || self.record.find(&(frame.task.clone(), frame.problem.clone())).is_some()
        {
            return self.call(frame, world);
        }
        if self.is_on_trial {
            let why = format!(
                "these rules call {}, which learning does not, so they cannot be tried on cases; `default` and `induction` can learn this task",
                frame.task
            );
            return Err(self.blame(Fault::Declined(why)));
        }
        if let (Role::Query(_), false) = (&self.frames[0].role, world.is_learning) {
            tracing::warn!("{} fails here, since only `ask` and `run` call tools", frame.task);
        }
        self.reply(None);
        Ok(())
    }

    /// Fails unless the host has bound a tool, or is not to be asked.
    pub(super) fn check_bound(&mut self, tool: &Text, world: &World) -> Result<()> {
        let bound = &world.bound.tools;
        if self.ticket.is_none() || bound.contains_key(tool) {
            return Ok(());
        }
        let hint = suggest(tool, bound.keys().map(Text::as_str));
        let message = format!(
            "no tool named `{tool}` is bound, with --tool {tool}=COMMAND or in mma.toml{hint}"
        );
        Err(self.blame(Fault::Invalid(message)))
    }

    /// Gets the reply that the top frame is for.
    pub(super) fn begin_tool(&mut self, tool: Text, world: &World) -> Result<Option<Progress>> {
        self.check_bound(&tool, world)?;
        let (Frame { task, problem, .. }, callers) =
            self.frames.split_last().expect("it has begun");
        if let Some(ticket) = self.ticket {
            let is_teacher = callers
                .last()
                .is_some_and(|caller| matches!(caller.state, State::Deferring { .. }));
            let (input, ticket) =
                (input_of(problem), if is_teacher { Ticket::SHARED } else { ticket });
            let caller = callers.last().filter(|caller| *as_given(&caller.problem) == input);
            let solving = caller.map(|caller| (caller.task.clone(), caller.problem.clone()));
            return Ok(Some(Progress::Tool(ToolCall { ticket, tool, input, solving }.into())));
        }
        match self.scripted_reply(task, problem).cloned() {
            Some(outcome) => self.replied(outcome),
            None => return Err(self.blame(Fault::Unrecorded(tool.into()))),
        }
        Ok(None)
    }

    pub(super) fn scripted_reply(&self, task: &Text, problem: &Term) -> Option<&Outcome> {
        let mut calls = self.script.as_ref()?.subtasks().iter();
        let found = calls.find(|call| (&call.task, &call.problem) == (task, problem))?;
        Some(&found.outcome).filter(|outcome| matches!(outcome.basis, Basis::Tool(..)))
    }

    /// Takes the reply that the attempt stopped for.
    pub fn replied(&mut self, outcome: Outcome) {
        self.top().state = State::Finished(outcome);
    }

    /// Notes what each method of the top frame has spent. `winner` is the number of the one that answered.
    pub(super) fn bill(&mut self, winner: Option<usize>) {
        let (frame, record) = (self.frames.last_mut().expect("it has run"), &self.record);
        let Some(plan) = frame.plan.as_ref().filter(|_| !frame.used.is_empty()) else { return };
        let paid = |&(place, method): &(usize, usize)| {
            Some((method, place, record.outcome(place).cost()?))
        };
        let mut paid: Vec<_> =
            frame.used.iter().filter(|(_, method)| *method > 0).filter_map(paid).collect();
        paid.sort_by_key(|&(method, place, _)| (method, place));
        paid.dedup();
        let is_reply = |outcome: &Outcome| {
            matches!(outcome.basis, Basis::Tool(..)) && outcome.answer.is_some()
        };
        let replied = paid
            .iter()
            .any(|&(method, place, _)| Some(method) == winner && is_reply(record.outcome(place)));
        let total = |calls: &[(usize, usize, f32)]| {
            (
                plan.scope.clause(plan.methods[calls[0].0 - 1]).id,
                calls.iter().map(|call| call.2).sum(),
            )
        };
        let costs = paid.chunk_by(|one, next| one.0 == next.0).map(total).collect();
        frame.bill = (!paid.is_empty()).then(|| Bill { costs, replied }.into());
    }
}
