//! What the primitives remember during one attempt: its sets, and where its answers came from.

use std::sync::Arc;

use super::Call;
use super::searching::Grounded;
use super::sets::Set;
use super::trial::Trial;
use crate::learn::Desk;
use crate::memory::{Cited, Move};
use crate::recall::Spot;
use crate::solve::Fault;
use crate::term::{Term, Text};
use crate::theory::ClauseId;

/// A metatask keeps this many failures, searches and remarks.
const MOST_NOTED: usize = 1000;

#[derive(Default)]
pub struct Workspace {
    sets: Vec<Set>,
    /// The result of the search that a primitive stopped for.
    pub found: Option<Vec<(Spot, f64)>>,
    /// Each answer that was drawn from something, so that the one given can cite it.
    pub drawn: Vec<Drawn>,
    /// What the latest call of `fit/3` has made.
    pub desk: Option<Desk>,
    /// The rules and the cases that a lesson starts from, in place of its task's.
    pub assumed: Option<[Term; 2]>,
    /// The questions that have been put to an expert, with any replies.
    pub replies: Vec<(Text, Option<bool>)>,
    /// The rules that were tried last, compiled.
    pub(super) trials: Vec<Arc<Trial>>,
    /// The planning problems that were searched last.
    pub(super) grounded: Vec<Arc<Grounded>>,
    /// The moves that are recorded whatever the answer is: failures, searches and remarks.
    noted: Vec<Move>,
}

pub struct Drawn {
    pub answer: Term,
    pub precedents: Vec<Cited>,
    pub moves: Vec<Move>,
}

impl Workspace {
    pub fn note(&mut self, made: Move) {
        if self.noted.len() < MOST_NOTED && !self.noted.contains(&made) {
            self.noted.push(made);
        }
    }

    pub fn has_failed(&self, method: ClauseId) -> bool {
        self.noted.contains(&Move::Failed(method))
    }

    /// The precedents that an answer was last drawn from, and the moves that led to it.
    pub fn grounds(mut self, answer: Option<&Term>) -> (Vec<Cited>, Vec<Move>) {
        let drawn = self.drawn.into_iter().rfind(|drawn| Some(&drawn.answer) == answer);
        let (precedents, mut moves) =
            drawn.map(|drawn| (drawn.precedents, drawn.moves)).unwrap_or_default();
        self.noted.append(&mut moves);
        (precedents, self.noted)
    }

    pub(super) fn set(&self, handle: &Term) -> Option<&Set> {
        match handle.as_goal()? {
            ("$set", [Term::Int(number)]) => self.sets.get(*number as usize),
            _ => None,
        }
    }

    /// A term as a trace shows it, with each set's size in place of its handle.
    pub fn describe(&self, term: &Term) -> String {
        match (self.set(term), term.get("episode"), term.as_record()) {
            (Some(set), ..) => format!("<set of {}>", set.len()),
            (_, Some(Term::Text(id)), _) if term.get("outcome").is_some() => {
                format!("<episode {id}>")
            }
            (.., Some(_)) if term.get("about").and(term.get("depth")).is_some() => {
                "<impasse>".into()
            }
            (.., Some(_)) => "<object>".into(),
            _ if term.items().iter().any(|item| matches!(item.as_goal(), Some((":-", _)))) => {
                format!("<{} clauses>", term.items().len())
            }
            _ => format!("{:.80}", term.to_string()),
        }
    }
}

impl Call<'_> {
    pub(super) fn set(&self, handle: &Term) -> Result<Set, Fault> {
        self.workspace
            .set(handle)
            .cloned()
            .ok_or_else(|| Fault::mismatch("a set of episodes", handle))
    }

    pub(super) fn keep(&mut self, set: Set) -> Term {
        self.bytes +=
            256 + set.len() * size_of::<(Spot, f64)>() + set.criteria.len() * size_of::<Term>();
        self.workspace.sets.push(set);
        Term::apply("$set", [Term::Int(self.workspace.sets.len() as i64 - 1)])
    }

    /// Notes that an answer was drawn from a set, of which `count` members had a say.
    pub(super) fn draw(&mut self, answer: &Term, set: &Set, count: usize) {
        self.draw_from(answer, set, 0..count, count);
    }

    pub(super) fn draw_from(
        &mut self,
        answer: &Term,
        set: &Set,
        members: impl Iterator<Item = usize>,
        count: usize,
    ) {
        let cited = |member: usize| Cited {
            episode: set.index().episode(set.rows.spots[member]),
            distance: set.distance(member).map(|distance| distance as f32),
        };
        let matched = (!set.criteria.is_empty() || count > Cited::MOST)
            .then(|| Move::Matched(count as u64, set.criteria.iter().cloned().collect()));
        let precedents = members.take(Cited::MOST).map(cited).collect();
        self.add(Drawn {
            answer: answer.clone(),
            precedents,
            moves: matched.into_iter().collect(),
        });
    }

    /// Precedents that are cited for what a method has just given are that method's grounds.
    pub(super) fn add(&mut self, mut drawn: Drawn) {
        let is_run = |last: &mut Drawn| last.answer == drawn.answer && last.precedents.is_empty();
        if let Some(mut run) = self.workspace.drawn.pop_if(is_run) {
            run.moves.append(&mut drawn.moves);
            drawn.moves = run.moves;
        }
        self.bytes += size_of::<Drawn>() + size_of_val(&drawn.precedents[..]);
        self.workspace.drawn.push(drawn);
    }
}
