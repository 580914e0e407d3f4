//! The subtasks of one attempt: their answers, and which of them its own answer rests on.

use foldhash::HashMap;

use crate::memory::{Basis, Outcome, Subtask};
use crate::term::{Term, Text};

#[derive(Default)]
pub struct Record {
    /// In the order that they finished, each with those that it used.
    subtasks: Vec<(Subtask, Vec<usize>)>,
    places: HashMap<(Text, Term), usize>,
}

impl Record {
    pub fn len(&self) -> usize {
        self.subtasks.len()
    }

    pub fn outcome(&self, place: usize) -> &Outcome {
        &self.subtasks[place].0.outcome
    }

    /// The place and the answer of a subtask that has finished.
    pub fn find(&self, call: &(Text, Term)) -> Option<(usize, Option<&Term>)> {
        let place = *self.places.get(call)?;
        Some((place, self.subtasks[place].0.outcome.answer.as_ref()))
    }

    /// Adds a subtask unless it is there already, and returns its place.
    pub fn add(&mut self, subtask: Subtask, used: Vec<usize>) -> usize {
        let mut place = self.len();
        if subtask.outcome.basis != Basis::Unfinished {
            place = *self
                .places
                .entry((subtask.task.clone(), subtask.problem.clone()))
                .or_insert(place);
        }
        if place == self.len() {
            self.subtasks.push((subtask, used));
        }
        place
    }

    /// Adds another attempt's subtasks, and returns the places of those that it did not abandon.
    pub fn absorb(&mut self, subtasks: Vec<Subtask>) -> Vec<usize> {
        let add = |subtask: Subtask| (!subtask.abandoned, self.add(subtask, Vec::new()));
        subtasks.into_iter().map(add).filter_map(|(used, place)| used.then_some(place)).collect()
    }

    /// The subtasks, of which all are abandoned but these and those that they used.
    pub fn close(mut self, mut used: Vec<usize>) -> Vec<Subtask> {
        self.subtasks.iter_mut().for_each(|(subtask, _)| subtask.abandoned = true);
        while let Some(place) = used.pop() {
            let (subtask, below) = &mut self.subtasks[place];
            subtask.abandoned = false;
            used.append(below);
        }
        self.subtasks.into_iter().map(|(subtask, _)| subtask).collect()
    }
}
