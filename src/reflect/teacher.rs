//! A task's teacher: the tool that answers when its strategy is unsure, and checks a sample when it is sure.

use super::World;
use super::attempt::{Attempt, Result};
use super::frame::{Frame, State};
use crate::learn::{is_sampled, is_slipping};
use crate::memory::{Basis, Cited, Move, Outcome, Resolution};
use crate::recall::{Index, identity};
use crate::term::Term;

const REPEATED: &str = "its teacher had given this answer to this very problem";
const SLIPPING: &str = "its teacher has found too many of its latest answers wrong";

impl Attempt {
    /// Ends the top frame, whose strategy has had its turn, unless its teacher is to be heard first.
    pub(super) fn consult(&mut self, mut outcome: Outcome, world: &World) -> Result<()> {
        let Frame { task, problem, .. } = self.frames.last().expect("it has met an impasse");
        // A run hears every truth anyway.
        let teacher =
            world.knowledge.teacher(task).filter(|_| self.hears_tools() && world.course.is_none());
        let (Some(teacher), Basis::Impasse(met)) = (teacher, &mut outcome.basis) else {
            self.conclude_alone(outcome, world);
            return Ok(());
        };
        let rate = world.max_error(task).expect("a task with a teacher has a rate");
        let judge = |index: &Index| {
            repeat(met, index, problem);
            met.answer.is_some() && is_slipping(index, rate)
        };
        let is_doubted = world.look(task, false, judge).expect("feedback has been looked for");
        let call = Frame::for_tool(teacher, problem);
        let is_audit = || {
            is_sampled([identity(problem), world.position], world.knowledge.audited_share(task))
                && (self.ticket.is_some()
                    || self.scripted_reply(&call.task, &call.problem).is_some())
        };
        let is_called = met.answer.is_none() || is_doubted || is_audit();
        self.check_bound(teacher, world)?;
        if !is_called {
            self.conclude_alone(outcome, world);
            return Ok(());
        }
        self.top().state = State::Deferring { outcome, is_doubted };
        self.call(call, world)
    }

    /// Takes the teacher's reply.
    pub(super) fn defer(
        &mut self,
        mut outcome: Outcome,
        is_doubted: bool,
        reply: Option<Term>,
        world: &World,
    ) {
        let Basis::Impasse(met) = &mut outcome.basis else {
            unreachable!("a strategy has had its turn")
        };
        let task = &self.top().task;
        let usable = reply.clone().and_then(|reply| as_answer(reply, task, world));
        let Some(answer) = usable else {
            let unfit = "its teacher's reply cannot be an answer of this task";
            met.moves.extend(reply.map(|_| Move::Remarked(unfit.into())));
            if let Some(rate) = world.max_error(task).filter(|_| is_doubted) {
                met.moves.retain(|made| !matches!(made, Move::Bounded(..)));
                met.withhold(rate, || SLIPPING.into());
            }
            return self.conclude_alone(outcome, world);
        };
        met.moves.extend(met.answer.as_ref().map(|_| Move::Audited));
        if let Some(own) = met.answer.take_if(|own| !own.agrees_with(&answer)) {
            met.moves.push(Move::Withheld(own));
        }
        met.moves.extend(met.answer.is_none().then_some(Move::Deferred));
        outcome.answer = met.answer.clone().or(Some(answer));
        self.top().state = State::Finished(outcome);
    }

    /// Ends the top frame with its strategy's answer, or else its fallback.
    fn conclude_alone(&mut self, mut outcome: Outcome, world: &World) {
        let frame = self.top();
        let fallback = || world.knowledge.declared.get(&frame.task)?.fallback.clone();
        outcome.answer = outcome.resolution().and_then(|met| met.answer.clone()).or_else(fallback);
        frame.state = State::Finished(outcome);
    }
}

/// Puts the teacher's word on this very problem, if there is any, in place of the strategy's.
fn repeat(met: &mut Resolution, index: &Index, problem: &Term) {
    if let Some((episode, answer)) = index.deferral(problem) {
        met.answer = Some(answer.clone());
        met.precedents = vec![Cited { episode, distance: Some(0.0) }];
        met.moves = vec![Move::Remarked(REPEATED.into())];
    }
}

/// A reply as its task spells it, unless it is empty, retired, or of another kind or shape.
fn as_answer(mut reply: Term, task: &str, world: &World) -> Option<Term> {
    if let Some(schema) = world.schema(task) {
        schema.conform_answer(&mut reply).ok()?;
        reply = schema.current(&reply).clone();
    }
    let is_plain = |answer: &Term| answer.children().is_empty();
    let has_plain = world.look(task, false, |index| {
        index.answers().next().is_some() && index.answers().take(100).all(is_plain)
    }) == Ok(true);
    Some(reply)
        .filter(|answer| !answer.is_null() && *answer != "" && (is_plain(answer) || !has_plain))
}
