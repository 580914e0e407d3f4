//! What a strategy does at one impasse, written down for whoever traces it.

use super::Tracer;
use super::attempt::Attempt;
use super::frame::Role;
use super::primitives::Workspace;
use crate::term::Term;
use crate::theory::Printer;

/// A strategy that runs away is only followed this far.
const MOST_LINES: usize = 200;

/// It tells its tracer when it is dropped, so that a fault does not lose what led to it.
pub struct Journal {
    tracer: Tracer,
    lines: Vec<String>,
    /// The lines of the calls that have not returned.
    open: Vec<usize>,
}

impl Journal {
    pub fn new(tracer: Tracer, title: String) -> Journal {
        Journal { tracer, lines: vec![title], open: Vec::new() }
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        (self.tracer)(&self.lines.join("\n"));
    }
}

impl Attempt {
    /// Only what a strategy does itself is traced. `why` tells what its methods and subtasks did.
    fn is_traced(&self) -> bool {
        self.journal.is_some()
            && self.frames.iter().all(|frame| matches!(frame.role, Role::Strategy { .. }))
    }

    pub(super) fn note(&mut self, indent: usize, line: impl FnOnce(&Workspace) -> String) {
        let Some(journal) =
            self.journal.as_mut().filter(|journal| journal.lines.len() <= MOST_LINES)
        else {
            return;
        };
        let line = match journal.lines.len() {
            MOST_LINES => "and more".into(),
            _ => line(self.workspace.get_or_insert_default()),
        };
        journal.lines.push("  ".repeat(self.frames.len() + indent) + &line);
    }

    pub(super) fn note_call(&mut self, name: &str, args: &[Term]) {
        if self.is_traced() {
            self.journal.iter_mut().for_each(|journal| journal.open.push(journal.lines.len()));
            self.note(1, |workspace| {
                let args: Vec<String> = args.iter().map(|arg| workspace.describe(arg)).collect();
                format!("{}({})", name.trim_start_matches('$'), args.join(", "))
            });
        }
    }

    pub(super) fn note_result(&mut self, value: Option<&Term>) {
        if self.is_traced()
            && let Some(journal) = &mut self.journal
            && let Some(place @ ..MOST_LINES) = journal.open.pop()
        {
            let workspace = self.workspace.get_or_insert_default();
            journal.lines[place] += &value
                .map_or(" fails".into(), |value| format!(" gives {}", workspace.describe(value)));
        }
    }

    /// Writes the goal on which each clause of the strategy failed, and then its answer.
    pub(super) fn note_end(&mut self, answer: Option<&Term>) {
        if !self.is_traced() {
            return;
        }
        for step in self.top().machine().derivation(false).failures {
            if let Some(goal) = step.failed_at.and_then(|index| step.clause.body.get(index)) {
                let goal = Printer::new(&step.clause.names).show(goal);
                self.note(1 + step.depth, |_| format!("{} failed on {goal}", step.clause.place));
            }
        }
        self.note(1, |workspace| {
            answer.map_or("no answer".into(), |answer| {
                format!("answer {}", workspace.describe(answer))
            })
        });
    }
}
