//! What a strategy does at one impasse, written down for whoever traces it.

use super::Tracer;
use crate::solve::Derivation;
use crate::theory::Printer;

/// A strategy that runs away is only followed this far.
const MOST_LINES: usize = 200;

/// It tells its tracer when it is dropped, so that a fault does not lose what led to it.
pub struct Journal {
    tracer: Tracer,
    lines: Vec<String>,
}

impl Journal {
    pub fn new(tracer: Tracer, title: String) -> Journal {
        Journal { tracer, lines: vec![title] }
    }

    pub fn write(&mut self, depth: usize, line: &str) {
        if self.lines.len() <= MOST_LINES {
            let line = if self.lines.len() < MOST_LINES { line } else { "and more" };
            self.lines.push(format!("{}{line}", "  ".repeat(depth)));
        }
    }

    /// Adds a call's result to its line.
    pub fn finish(&mut self, result: &str) {
        if let 1..=MOST_LINES = self.lines.len() {
            self.lines.last_mut().into_iter().for_each(|line| line.push_str(result));
        }
    }

    /// Writes the goal on which each clause failed.
    pub fn failures(&mut self, depth: usize, derivation: &Derivation) {
        for step in &derivation.failures {
            if let Some(goal) = step.failed_at.and_then(|index| step.clause.body.get(index)) {
                let goal = Printer::new(&step.clause.names).show(goal);
                self.write(depth + step.depth, &format!("{} failed on {goal}", step.clause.place));
            }
        }
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        (self.tracer)(&self.lines.join("\n"));
    }
}
