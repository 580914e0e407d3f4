//! What a strategy is told when its task is to learn, and what it makes of that: blame, goals and operators.

use super::Knowledge;
use super::knowledge::method_term;
use super::revision::sentence;
use crate::memory::lesson::{Blame, Goal, State};
use crate::memory::{Basis, EpisodeId, Move, Outcome};
use crate::plan::partial::Operator;
use crate::recall::identity;
use crate::solve::Fault;
use crate::term::Term;
use crate::theory::ClauseId;

/// A lesson keeps so many letters of what is said about a failure.
const LONGEST: usize = 400;

/// The six kinds of learning goal, each with how many things it is about.
const KINDS: [(&str, usize); 6] = [
    ("acquire", 1),
    ("refine", 1),
    ("expand", 1),
    ("reorganise", 1),
    ("differentiate", 2),
    ("reconcile", 2),
];

#[derive(Clone, Default)]
pub struct Agenda {
    pub failures: Vec<Blame>,
    /// Each one once, by priority.
    pub goals: Vec<(Term, Goal)>,
    pub operators: Vec<Operator>,
    pub state: Vec<Term>,
    /// The draft starts from what the task has learned, and not from nothing.
    pub continues: bool,
    /// The items that the draft starts with.
    pub items: Vec<Term>,
}

impl Agenda {
    /// Adds the items of a list. A goal that is suspended waits for an episode past the position `now`.
    pub fn take_in(&mut self, listed: &Term, now: u64) -> Result<(), Fault> {
        let Term::List(listed) = listed else {
            return Err(Fault::mismatch("an agenda, which is a list", listed));
        };
        let id = |episode: &Term| episode.as_str()?.parse::<EpisodeId>().ok();
        for item in listed.iter() {
            match item.as_goal().unwrap_or_default() {
                ("blame", [episode, failure, Term::Text(name), causes, because]) => {
                    let blame = Blame {
                        episode: id(episode),
                        failure: format!("{:.LONGEST$}", sentence(failure)),
                        explanation: name.clone(),
                        causes: causes.items().iter().map(|own| own.to_string().into()).collect(),
                        because: format!("{:.LONGEST$}", sentence(because)),
                    };
                    let is_told = blame.episode.is_some() && self.failures.contains(&blame);
                    self.failures.extend((!is_told).then_some(blame))
                }
                ("goal", [goal, Term::Int(priority), episode, awaits @ ..]) => {
                    let state = match awaits {
                        [] => State::Posted,
                        [criteria] if criteria.is_writable() => {
                            State::Suspended { awaits: criteria.to_string(), after: now }
                        }
                        _ => return Err(Fault::mismatch("criteria with no object in them", item)),
                    };
                    check_kind(goal)?;
                    let (priority, episode) = (*priority, id(episode));
                    let posted = Goal { goal: goal.to_string(), priority, episode, state };
                    match self.goals.iter_mut().find(|(own, _)| own == goal) {
                        None => self.goals.push((goal.clone(), posted)),
                        Some((_, own)) if posted.state == State::Posted => own.state = posted.state,
                        Some(_) => {}
                    }
                }
                ("operator", [name, parts]) => {
                    let operator = Operator::read(name, parts).map_err(Fault::Invalid)?;
                    self.operators.push(operator)
                }
                ("initially", [fact]) if fact.is_ground() => self.state.push(fact.clone()),
                ("continue", []) => self.continues = true,
                ("note" | "reason", [_]) | ("unchanged", []) => self.items.push(item.clone()),
                _ => return Err(Fault::mismatch("an item of an agenda", item)),
            }
        }
        self.goals.sort_by_key(|(_, goal)| std::cmp::Reverse(goal.priority));
        Ok(())
    }

    /// The goals that are to be planned for now.
    pub fn posted(&self) -> Vec<Term> {
        let posted = self.goals.iter().filter(|(_, goal)| goal.state == State::Posted);
        posted.map(|(term, _)| term.clone()).collect()
    }
}

fn check_kind(goal: &Term) -> Result<(), Fault> {
    let (name, args) = goal.as_goal().unwrap_or_default();
    if KINDS.contains(&(name, args.len())) && goal.is_ground() && goal.is_writable() {
        return Ok(());
    }
    let kinds = KINDS.map(|(name, arity)| format!("{name}/{arity}")).join(", ");
    Err(Fault::Invalid(format!(
        "`{:.80}` is not a learning goal, which is one of {kinds}, with no variable or object in it",
        goal.to_string()
    )))
}

/// An episode whose answer was wrong or missing, with how that was reached, as a meta-explanation reads it.
pub fn failure(
    (id, problem): (EpisodeId, Term),
    outcome: &Outcome,
    truth: &Term,
    knowledge: &Knowledge,
) -> Term {
    let text = |id: EpisodeId| Term::from(id.to_string().as_str());
    let named = |id: ClauseId| match knowledge.numbered(id) {
        Some(method) => method_term(&method.clause),
        None => Term::apply("clause", [Term::Int(id.0.into())]),
    };
    let resolution = outcome.resolution();
    let is_modelled = resolution.is_some_and(|met| met.moves.contains(&Move::Modelled));
    let source = match &outcome.basis {
        _ if outcome.own_answer().is_none() => "none",
        Basis::Method(_) => "rule",
        Basis::Feedback(_) => "feedback",
        Basis::Learned(_) => "learned",
        _ if is_modelled && outcome.method().is_some() => "learned",
        _ if is_modelled => "model",
        _ if outcome.precedents().is_empty() => "none",
        _ => "precedent",
    };
    let confidence = resolution.and_then(|met| met.confidence());
    Term::object([
        ("episode", text(id)),
        ("identity", Term::Int(identity(&problem) as i64)),
        ("problem", problem),
        ("given", outcome.own_answer().cloned().unwrap_or_default()),
        ("truth", truth.clone()),
        ("source", source.into()),
        ("method", outcome.method().map(named).unwrap_or_default()),
        ("failed", outcome.failed.iter().copied().map(named).collect()),
        ("cited", outcome.precedents().into_iter().map(text).collect()),
        ("confidence", confidence.map(|own| Term::Float(own.into())).unwrap_or_default()),
    ])
}
