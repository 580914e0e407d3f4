//! `independent/1`: subtasks and tools that are started at once.
//!
//! Each gets an attempt of its own and a share of the budget. Their results are recorded in the order
//! that they were written, and the clause then calls them one by one, as a conjunction would. One that
//! had a fault is left to that call, so the fault only counts if the clause gets that far.

use foldhash::HashSet;

use super::World;
use super::attempt::{Attempt, Progress};
use super::frame::Frame;
use crate::memory::{Outcome, Subtask};
use crate::solve::Budget;

/// Subtasks of subtasks only run at once while that makes no more attempts than this.
const WIDEST: usize = 256;

impl Attempt {
    pub(super) fn fork(&mut self, mut frames: Vec<Frame>) -> Option<Progress> {
        let mut met = HashSet::default();
        frames.retain(|frame| {
            let call = (frame.task.clone(), frame.problem.clone());
            self.record.find(&call).is_none() && met.insert(call)
        });
        let width = self.width.max(1).saturating_mul(frames.len());
        if frames.len() < 2 || !self.hears_tools() || (self.width > 0 && width > WIDEST) {
            self.reply(Some(&true.into()));
            return None;
        }
        let left = self.budget_left();
        let share = Budget {
            steps: left.steps / frames.len() as u64,
            memory: left.memory / frames.len(),
            ..left
        };
        let attempt = |frame| Attempt {
            overlay: self.overlay.clone(),
            script: self.script.clone(),
            ticket: self.ticket,
            width,
            impasse: self.impasse.clone(),
            ..Attempt::on(frame, share)
        };
        Some(Progress::Together(frames.into_iter().map(attempt).collect()))
    }

    /// Takes the attempts that it stopped for, each with its outcome unless it had a fault.
    pub fn join(&mut self, attempts: Vec<(Attempt, Option<Outcome>)>, world: &World) {
        let share = self.budget_left().steps / attempts.len() as u64;
        for (mut attempt, outcome) in attempts {
            self.spend(share.saturating_sub(attempt.budget_left().steps));
            let Some(outcome) = outcome.filter(|_| attempt.inferred <= world.budget.steps) else {
                // It may be a recursion without end, which only this attempt's own depth can show.
                self.width = WIDEST;
                continue;
            };
            self.inferred += attempt.inferred;
            self.revisions.append(&mut attempt.revisions);
            let task = attempt.frames[0].task.clone();
            let (problem, subtasks) = attempt.into_record();
            let used = self.record.absorb(subtasks);
            let place = self.record.add(Subtask { task, problem, outcome, abandoned: false }, used);
            self.top().uses([place]);
        }
        self.reply(Some(&true.into()));
    }
}
