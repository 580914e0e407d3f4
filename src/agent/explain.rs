//! Explaining observations by abduction, and choosing among the explanations.

use std::sync::Arc;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::keeper::Needs;
use super::solving::Job;
use super::strategies::scratch;
use super::{Agent, Error, Result};
use crate::reflect::{Attempt, Progress, Verb, World, calls};
use crate::term::Term;
use crate::theory::{Clause, Predicate, Theory, suggest};

/// What [`Agent::explain`] is to account for, and how.
#[derive(Clone, Debug)]
pub struct Explain {
    /// Goals, each of which may be several between commas. Variables of one name are one thing.
    pub observations: Vec<String>,
    /// Facts that hold, and need no explanation. An experiment changes one of these.
    pub given: Vec<String>,
    /// Theories to use without loading them.
    pub theories: Vec<Theory>,
    /// Some of [`Explain::PREFERENCES`], the weightiest first.
    pub preferences: Vec<String>,
    /// How many rules may lie between an observation and an assumption. It is at most 32.
    pub depth: usize,
    /// How many explanations are kept after each observation. It is at most 10,000.
    pub width: usize,
    /// Also make a rule of the best explanation.
    pub generalise: bool,
}

impl Explain {
    /// The preferences, in their usual order.
    pub const PREFERENCES: [&str; 4] = ["unseen", "possible", "coverage", "exemplar"];
}

impl Default for Explain {
    fn default() -> Explain {
        Explain {
            observations: Vec::new(),
            given: Vec::new(),
            theories: Vec::new(),
            preferences: Explain::PREFERENCES.map(String::from).into(),
            depth: 4,
            width: 100,
            generalise: false,
        }
    }
}

/// What [`Agent::explain`] found.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Explained {
    /// The best first.
    pub hypotheses: Vec<Hypothesis>,
    /// What would tell the best apart, if several tie.
    pub experiments: Vec<Experiment>,
    /// The rule that the best one generalises to, if that was asked for and there is one best.
    pub rule: Option<String>,
}

/// Assumptions from which some of the observations follow.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Hypothesis {
    /// Where it stands.
    pub merit: Merit,
    /// What it assumes. `some(1)` is a thing that it does not name.
    pub assumptions: Vec<String>,
    /// The product of their probabilities.
    pub probability: f64,
    /// The observations that it does not account for.
    pub unexplained: Vec<String>,
    /// Noticeable things that follow from it, and were not observed.
    pub unseen: Vec<String>,
    /// The known examples of its assumptions.
    pub exemplars: Vec<String>,
    /// Each goal of its proof: how deep it lies, its text, and `because`, `known`, `assumed`, `again` or `unexplained`.
    pub proof: Vec<(usize, String, String)>,
}

/// Where a [`Hypothesis`] stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Merit {
    /// No other is preferred to it.
    Best,
    /// Another is.
    Worse,
    /// The theory holds it `impossible`.
    Rejected,
}

/// A change to the given facts under which only some of the best hypotheses predict what was observed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Experiment {
    /// Whether it takes another action, as against changing a condition.
    pub is_action: bool,
    /// The fact that is to go.
    pub without: String,
    /// The one that is to take its place, if any.
    pub with: Option<String>,
    /// The hypotheses that predict it, by their numbers from 1.
    pub predicted_by: Vec<usize>,
}

impl Agent {
    /// Finds the assumptions that would account for some observations, among those that the theories declare
    /// `assumable`, and ranks them. It records nothing, and needs no memory if it is given the theories.
    ///
    /// # Errors
    /// A goal cannot be read or is of no known predicate, a given fact has a variable, or the search goes past the step limit.
    pub async fn explain(&self, request: Explain) -> Result<Explained> {
        let Explain { observations, given, theories, preferences, depth, width, generalise } =
            request;
        let view = match theories.is_empty() {
            true => self.existing(Needs::Nothing).await?,
            false => self.view(Needs::Nothing).await?,
        };
        let mut world = self.world(view);
        world.know(scratch(&world.knowledge, |_| true, &theories)?.into());
        let (observed, given) =
            (self.goals_in(&observations, &world)?, self.goals_in(&given, &world)?);
        let is_known = |own: &&String| Explain::PREFERENCES.contains(&own.as_str());
        let refusal = match preferences.iter().find(|own| !is_known(own)) {
            Some(other) => format!(
                "`{other}` is not a preference, which are {}{}",
                Explain::PREFERENCES.join(", "),
                suggest(other, Explain::PREFERENCES)
            ),
            None if observations.is_empty() => "there is nothing to explain".into(),
            None if !given.is_ground() => "a given fact cannot have a variable".into(),
            None => String::new(),
        };
        if !refusal.is_empty() {
            return Err(Error::Input(refusal));
        }

        let limit = |name, most: usize| Term::apply(name, [Term::Int(most as i64)]);
        let options = Term::from_iter([limit("depth", depth), limit("width", width)]);
        let preferences = preferences.iter().map(|own| own.as_str().into()).collect();
        // The result is variable 0.
        let parts = [observed.shifted(1), given, preferences, options, generalise.into()];
        let (subject, world) = (Term::apply("request", parts), Arc::new(world));
        let attempt =
            Attempt::study(Verb::Hypothesise, "$abduction".into(), &"".into(), subject, &world);
        let found = match self.drive_one(&world, Job::new(Ok(attempt), "explain")).await {
            Ok((_, Progress::Done(outcome))) => outcome.answer.unwrap_or_default(),
            Ok(_) => unreachable!("a strategy is driven until it is done"),
            Err(Error::Solve { error, .. }) if error.fault.is_spent_budget() => {
                let hint = "a smaller depth or width makes the search shorter";
                return Err(Error::Input(format!("{}; {hint}", error.fault)));
            }
            Err(Error::Solve { error, .. }) => return Err(Error::Input(error.fault.to_string())),
            Err(other) => return Err(other),
        };
        serde_json::from_value(plain(&found)).map_err(|error| Error::Input(error.to_string()))
    }

    /// The goals in some texts, as one list.
    fn goals_in(&self, texts: &[String], world: &World) -> Result<Term> {
        let each: Vec<&str> = texts.iter().map(|text| text.trim().trim_end_matches('.')).collect();
        if each.is_empty() {
            return Ok(Term::from_iter([]));
        }
        let goals = Clause::goal(&each.join(",\n"), self.limits.nesting)?.body;
        let program = &world.knowledge.plain.program;
        let called: HashSet<Predicate> =
            world.knowledge.in_force().flat_map(|own| calls(own)).collect();
        let is_strange = |own: &Predicate| !program.knows(own) && !called.contains(own);
        match goals.iter().filter_map(Predicate::of).find(is_strange) {
            None => Ok(goals.into_iter().collect()),
            Some(other) => {
                let heads: Vec<Predicate> =
                    world.knowledge.in_force().map(|own| own.predicate()).collect();
                let dynamic = world.knowledge.theories.iter().flat_map(|theory| &theory.dynamic);
                let known: Vec<String> =
                    heads.iter().chain(dynamic).map(Predicate::to_string).collect();
                let hint = suggest(&other.to_string(), known.iter().map(String::as_str));
                Err(Error::Input(format!(
                    "no theory defines or calls {other}, or declares it dynamic or assumable{hint}"
                )))
            }
        }
    }
}

/// The JSON of a result, in which `fields(Pairs)` is an object and `shown(Term)` a text.
fn plain(term: &Term) -> serde_json::Value {
    let field = |pair: &Term| match pair.children() {
        [Term::Text(name), value] => Some((name.to_string(), plain(value))),
        _ => None,
    };
    match (term, term.as_goal()) {
        (_, Some(("fields", [pairs]))) => pairs.items().iter().filter_map(field).collect(),
        (_, Some(("shown", [inner]))) => {
            crate::reflect::sentence(&Term::from_iter([inner.clone()])).into()
        }
        (Term::List(items), _) => items.iter().map(plain).collect(),
        _ => serde_json::to_value(term).unwrap_or_default(),
    }
}
