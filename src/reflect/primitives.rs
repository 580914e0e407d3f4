//! The predicates that strategies call. The last argument of each is its result.
//!
//! A set of precedents is a handle, `'$set'(N)`, and never a list.

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::memory::{Cited, Resolution};
use crate::recall::{Index, Kind, Neighbour, Survey};
use crate::solve::Fault;
use crate::term::Term;
use crate::theory::Predicate;

/// Distances that differ by less than this are equal, but for how their fields were rounded.
const ROUNDING: f64 = 1e-11;

/// A search is far more work than a step, and a strategy that loops over searches must soon stop.
const STEPS_PER_SET: usize = 5000;

/// What a strategy is given for its impasse.
pub const IMPASSE: &str = "$impasse";

/// What a primitive gives back.
pub enum Reply {
    /// Its result, or nothing if it fails.
    Now(Option<Term>),
    /// It needs this many nearest precedents. Searches wait for each other, to share a pass.
    Nearest(usize),
    /// It needs this strategy's answer.
    Strategy(Term),
}

type Primitive = fn(&mut Workspace, &[Term]) -> Result<Reply, Fault>;

const PRIMITIVES: [(&str, usize, Primitive); 7] = [
    ("problem", 2, |workspace, _| Ok(Reply::Now(Some(workspace.problem.clone())))),
    ("strategy", 3, strategy),
    ("retrieve", 3, retrieve),
    ("select", 3, select),
    ("answer_kind", 2, answer_kind),
    ("vote", 2, vote),
    ("average", 2, average),
];

pub fn predicates() -> Vec<Predicate> {
    PRIMITIVES.iter().map(|(name, arity, _)| Predicate::new(name, *arity)).collect()
}

/// The sets that one inference method has made.
pub struct Workspace<'a> {
    pub index: &'a Index,
    pub problem: &'a Term,
    /// How many of the sets the strategy has been charged for.
    charged: usize,
    /// Each is ordered nearest first.
    sets: Vec<Vec<Neighbour>>,
    /// Each answer that was drawn from a set, so that the one given can cite it.
    drawn: Vec<(Term, usize)>,
}

impl<'a> Workspace<'a> {
    pub fn new(index: &'a Index, problem: &'a Term) -> Self {
        Workspace { index, problem, charged: 0, sets: Vec::new(), drawn: Vec::new() }
    }

    pub fn call(&mut self, name: &str, args: &[Term]) -> Result<Reply, Fault> {
        let found =
            PRIMITIVES.iter().find(|(other, arity, _)| *other == name && *arity == args.len() + 1);
        found.expect("only primitives are requests").2(self, args)
    }

    pub fn keep(&mut self, set: Vec<Neighbour>) -> Term {
        self.sets.push(set);
        Term::apply("$set", [Term::Int(self.sets.len() as i64 - 1)])
    }

    /// The steps and the bytes that the sets made since the last call have cost.
    pub fn take_cost(&mut self) -> (usize, usize) {
        let new = &self.sets[std::mem::replace(&mut self.charged, self.sets.len())..];
        let steps: usize = new.iter().map(|set| STEPS_PER_SET + set.len()).sum();
        (steps, new.iter().map(|set| (set.len() + 1) * size_of::<Neighbour>()).sum())
    }

    pub fn conclude(&self, answer: Option<Term>) -> Resolution {
        let set = self
            .drawn
            .iter()
            .rfind(|(drawn, _)| Some(drawn) == answer.as_ref())
            .map_or(&[][..], |(_, set)| &self.sets[*set]);
        let precedents = set.iter().map(|neighbour| Cited {
            episode: neighbour.episode,
            distance: neighbour.distance as f32,
        });
        Resolution { answer, precedents: precedents.collect(), failure: None }
    }

    /// A term as a trace shows it, with each set's size in place of its handle.
    pub fn describe(&self, term: &Term) -> String {
        match self.set(term) {
            Ok(number) => format!("<set of {}>", self.sets[number].len()),
            Err(_) if *term == IMPASSE || term.as_record().is_some() => {
                format!("<{}>", if *term == IMPASSE { "impasse" } else { "problem" })
            }
            Err(_) => format!("{:.60}", term.to_string()),
        }
    }

    fn set(&self, handle: &Term) -> Result<usize, Fault> {
        match handle.as_goal() {
            Some(("$set", [Term::Int(number)])) if (*number as usize) < self.sets.len() => {
                Ok(*number as usize)
            }
            _ => Err(mismatch("a set of precedents", handle)),
        }
    }

    /// Draws an answer from the answers of a set, each weighted by the inverse of its distance.
    /// Precedents that match exactly leave no weight to any other.
    fn draw(
        &mut self,
        handle: &Term,
        combine: impl FnOnce(&[(&Term, f64)]) -> Option<Term>,
    ) -> Result<Reply, Fault> {
        let number = self.set(handle)?;
        let set = &self.sets[number];
        let exact = set.iter().take_while(|neighbour| neighbour.distance == 0.0).count();
        let set = if exact > 0 { &set[..exact] } else { set };
        let answer = combine(
            &set.iter()
                .map(|neighbour| {
                    (&neighbour.answer, if exact > 0 { 1.0 } else { neighbour.distance.recip() })
                })
                .collect::<Vec<_>>(),
        );
        if let Some(answer) = &answer {
            self.drawn.push((answer.clone(), self.sets.len()));
            self.sets.push(set.to_vec());
        }
        Ok(Reply::Now(answer))
    }
}

fn mismatch(expected: &'static str, found: &Term) -> Fault {
    Fault::Type { expected, found: found.to_string() }
}

/// `strategy(Name, Impasse, Answer)`: the first answer of another strategy.
fn strategy(_: &mut Workspace, args: &[Term]) -> Result<Reply, Fault> {
    if args[0].is_ground() {
        Ok(Reply::Strategy(args[0].clone()))
    } else {
        Err(Fault::Unbound("a strategy's name"))
    }
}

/// `retrieve(Impasse, nearest(K), Set)`.
fn retrieve(_: &mut Workspace, args: &[Term]) -> Result<Reply, Fault> {
    match args[1].as_goal() {
        Some(("nearest", [Term::Int(count @ 0..)])) => Ok(Reply::Nearest(*count as usize)),
        _ => Err(mismatch("nearest(Count)", &args[1])),
    }
}

/// `select(Set, Criteria, Subset)`, which applies the criteria in order.
fn select(workspace: &mut Workspace, args: &[Term]) -> Result<Reply, Fault> {
    let Term::List(criteria) = &args[1] else {
        return Err(mismatch("a list of criteria", &args[1]));
    };
    let mut set = workspace.sets[workspace.set(&args[0])?].clone();
    for criterion in criteria.iter() {
        match criterion.as_goal() {
            Some(("relevant", [])) => set.retain(|neighbour| neighbour.distance < 1.0),
            Some(("closest", [Term::Int(count @ 1..)])) => {
                let furthest =
                    set.get(*count as usize - 1).map_or(1.0, |last| last.distance + ROUNDING);
                set.retain(|neighbour| neighbour.distance <= furthest);
            }
            _ => return Err(mismatch("`relevant` or closest(Count)", criterion)),
        }
    }
    Ok(Reply::Now(Some(workspace.keep(set))))
}

/// `answer_kind(Set, Kind)`: `number` or `category`. The set decides until the task's kind is settled.
fn answer_kind(workspace: &mut Workspace, args: &[Term]) -> Result<Reply, Fault> {
    let set = &workspace.sets[workspace.set(&args[0])?];
    let quantity =
        match workspace.index.schema.answer.as_ref().filter(|(_, field)| field.is_settled()) {
            Some((_, field)) => field.kind == Kind::Number,
            None if set.is_empty()
                || set.iter().any(|neighbour| neighbour.answer.as_f64().is_none()) =>
            {
                false
            }
            None => {
                let mut survey = Survey::default();
                set.iter().for_each(|neighbour| survey.add(&neighbour.answer, 1));
                survey.answer().kind == Kind::Number
            }
        };
    Ok(Reply::Now(Some(if quantity { "number" } else { "category" }.into())))
}

/// `vote(Set, Answer)`: the answer of most weight. A tie goes to the nearest, then the most recent.
fn vote(workspace: &mut Workspace, args: &[Term]) -> Result<Reply, Fault> {
    workspace.draw(&args[0], |answers| {
        let mut tally = IndexMap::<&Term, f64, RandomState>::default();
        answers.iter().for_each(|(answer, weight)| *tally.entry(answer).or_default() += weight);
        tally.into_iter().min_by(|a, b| b.1.total_cmp(&a.1)).map(|(answer, _)| answer.clone())
    })
}

/// `average(Set, Answer)`: the weighted mean, rounded to 12 digits to drop the noise of floats.
fn average(workspace: &mut Workspace, args: &[Term]) -> Result<Reply, Fault> {
    workspace.draw(&args[0], |answers| {
        let (first, _) = answers.first()?;
        if answers.iter().all(|(answer, _)| answer == first) {
            return Some((*first).clone());
        }
        let total: f64 = answers.iter().map(|(_, weight)| weight).sum();
        let mean: f64 = answers
            .iter()
            .map(|(answer, weight)| Some(answer.as_f64()? * (weight / total)))
            .sum::<Option<f64>>()?;
        format!("{mean:.11e}").parse().ok().filter(|mean: &f64| mean.is_finite()).map(Term::number)
    })
}
