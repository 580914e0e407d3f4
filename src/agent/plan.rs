//! Planning: a problem is asked as a task whose strategy searches, and the search is its episode.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::error::counted;
use super::keeper::Needs;
use super::lesson::Cause;
use super::problems::to_term;
use super::{Agent, Error, Learned, Loaded, Problems, Result};
use crate::memory::{EpisodeId, Move, Outcome};
use crate::plan::pddl;
use crate::reflect::shipped_strategies;
use crate::solve::SolveError;
use crate::term::{MAX_NESTING, Term, Text};
use crate::theory::{Clause, Theory};

/// The strategy that a PDDL domain's task is given.
const STRATEGY: &str = "prodigy";

/// The operators of one planning task.
#[derive(Debug)]
pub struct Domain {
    task: Text,
    theory: Theory,
    pddl: Option<pddl::Domain>,
}

/// What [`Agent::plan`] found.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Planned {
    /// The id to hand to [`why`](Agent::why). There is none if the budget ran out before the search began.
    pub episode: Option<EpisodeId>,
    /// Its steps as the planning competitions write them, such as `(pick-up a)`.
    pub plan: Option<Vec<String>>,
    /// Whether there is a plan.
    pub outcome: Ending,
    /// Why none was found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The states whose successors were generated.
    pub expanded: u64,
    /// The work of the search, which is counted and never timed.
    pub work: u64,
    /// What the strategy had to say.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub remarks: Vec<String>,
    /// What loading the domain did, unless it was in force already.
    #[serde(skip)]
    pub loaded: Option<Loaded>,
    /// Likely mistakes.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

/// How a search ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// It found a plan.
    Plan,
    /// It showed that there is none.
    NoPlan,
    /// It stopped without showing either.
    GaveUp,
}

/// A search, as its episode records it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Search {
    /// How it ended.
    pub outcome: Ending,
    /// Whether it was for the whole problem, and not for a part such as a patch.
    pub is_whole: bool,
    /// Why, if it found no plan.
    pub reason: Option<String>,
    /// `heuristic`, `advised` or `means_ends`.
    pub method: String,
    /// The states whose successors were generated.
    pub expanded: u64,
    /// The alternatives that it took up.
    pub nodes: u64,
    /// Its work.
    pub work: u64,
    /// The length of the plan at each level, if it was made by abstraction.
    pub levels: Vec<usize>,
    /// The macros, rules and cases that applied.
    pub advice: Vec<String>,
    /// Its plan.
    pub steps: Vec<PlanStep>,
}

/// One step of a plan.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PlanStep {
    /// The action, as a theory writes it.
    pub action: String,
    /// What it makes so for a later step or for the goal.
    pub purpose: Option<String>,
}

impl Domain {
    /// Reads a PDDL domain. Its task has the domain's name, and its theory that name with `.pddl`.
    ///
    /// # Errors
    /// The text is malformed, or uses a feature that is not supported. The error has the line.
    pub fn pddl(file: &str, source: &str) -> Result<Domain> {
        let domain = pddl::Domain::read(file, source)?;
        let name = format!("{}.pddl.mma", domain.name.replace(['/', '\\'], "_"));
        let theory = Theory::read(&name, &domain.source(STRATEGY), MAX_NESTING)?;
        Ok(Domain { task: domain.name.clone(), theory, pddl: Some(domain) })
    }

    /// Takes the operators that a theory writes as `action(Task, Action, Conditions, Effects)`.
    ///
    /// # Errors
    /// They are not all for one task, which the theory declares.
    pub fn theory(theory: Theory) -> Result<Domain> {
        let mut tasks = theory.tasks.iter().filter(|task| has_actions(&theory, &task.name));
        match (tasks.next(), tasks.next()) {
            (Some(only), None) => Ok(Domain { task: only.name.clone(), theory, pddl: None }),
            _ => Err(Error::Input(format!(
                "{} is to declare one task, as in `:- task(blocks, [strategy({STRATEGY})]).`, and to have \
                clauses `action(blocks, Action, Conditions, Effects)` for it",
                theory.file()
            ))),
        }
    }

    /// The task that its problems are asked of.
    pub fn task(&self) -> &str {
        &self.task
    }

    /// Reads a problem: PDDL for a domain that is, and otherwise a JSON object with `state` and `goal`.
    ///
    /// # Errors
    /// As for [`Domain::pddl`], or the problem has a name that the domain does not declare.
    pub fn problem(&self, file: &str, source: &str) -> Result<Term> {
        let Some(domain) = &self.pddl else {
            let form = r#"{"state": ["on(a, b)", ...], "goal": ["on(b, a)", ...]}"#;
            let unread =
                |error| Error::Input(format!("{file} is to be JSON, as in {form}: {error}"));
            return to_term(&serde_json::from_str::<serde_json::Value>(source).map_err(unread)?);
        };
        let pddl::Problem { state, goals } = domain.problem(file, source)?;
        let texts =
            |all: Vec<Term>| all.iter().map(|own| own.to_string().as_str().into()).collect();
        Ok(Term::object([("state", texts(state)), ("goal", texts(goals))]))
    }
}

fn is_in_shipped(error: &SolveError) -> bool {
    let place = error.clause.as_deref().map(|(_, place)| &place.file);
    error.strategy.is_some()
        && shipped_strategies().iter().any(|own| place.is_some_and(|file| own.file() == *file))
}

fn has_actions(theory: &Theory, task: &str) -> bool {
    let mut heads = theory.clauses().iter().map(|clause| clause.head.as_goal());
    heads.any(|head| matches!(head, Some(("action", [own, _, _, _])) if *own == task))
}

impl Search {
    /// For people: how it went, the advice that applied, and what each step is for.
    pub(super) fn lines(&self) -> Vec<String> {
        let advice = self.advice.iter().map(|item| format!("by {item}"));
        let steps =
            (1..).zip(&self.steps).map(|(number, PlanStep { action, purpose })| match purpose {
                Some(purpose) => format!("{number}. {action}, for {purpose}"),
                None => format!("{number}. {action}"),
            });
        [self.to_string()].into_iter().chain(advice).chain(steps).collect()
    }

    pub(super) fn read(record: &Term) -> Option<Search> {
        serde_json::from_value(serde_json::to_value(record).ok()?).ok()
    }
}

impl fmt::Display for Search {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let method = match self.method.as_str() {
            "advised" => "search by advice",
            "means_ends" => "means-ends search",
            _ => "heuristic search",
        };
        let part = if self.is_whole { "" } else { "for a part, " };
        write!(f, "{part}{method} expanded {}, and ", counted(self.expanded as usize, "state"))?;
        match (self.outcome, self.reason.as_deref().unwrap_or_default()) {
            (Ending::Plan, _) => {
                write!(f, "found a plan of {}", counted(self.steps.len(), "step"))?
            }
            (Ending::NoPlan, reason) => write!(f, "no plan exists: {reason}")?,
            (Ending::GaveUp, reason) => write!(f, "gave up: {reason}")?,
        }
        let levels: Vec<String> = self.levels.iter().map(usize::to_string).collect();
        if levels.is_empty() { Ok(()) } else { write!(f, " ({} by level)", levels.join(", ")) }
    }
}

impl Agent {
    /// Solves a planning problem with what the task has learned, and records the episode. It loads the domain
    /// unless that is in force. The problem is an object whose `state` and `goal` list literals as text.
    ///
    /// # Errors
    /// The agent has another task of the domain's name, or the problem or an operator is malformed.
    pub async fn plan(&self, domain: &Domain, problem: impl Serialize) -> Result<Planned> {
        let (task, problem) = (domain.task(), to_term(&problem)?);
        self.limits
            .check(&problem)
            .map_err(|excess| Error::Input(format!("the problem: {excess}")))?;
        if let Some(field) = ["state", "goal"].into_iter().find(|own| problem.get(own).is_none()) {
            return Err(Error::Input(format!(
                "the problem has no `{field}`, which lists literals such as \"on(a, b)\""
            )));
        }
        let loaded = self.adopt(domain).await?;
        let mut planned = Planned {
            episode: None,
            plan: None,
            outcome: Ending::GaveUp,
            reason: None,
            expanded: 0,
            work: 0,
            remarks: Vec::new(),
            loaded,
            warnings: Vec::new(),
        };
        let mut asked = match self.ask_all(task, Problems::new([&problem])?).await {
            Err(Error::Solve { error, .. }) if error.fault.is_spent_budget() => {
                return Ok(Planned { reason: Some(error.fault.to_string()), ..planned });
            }
            // A line of a shipped strategy says nothing of what is wrong with the problem.
            Err(Error::Solve { error, .. }) if is_in_shipped(&error) => {
                return Err(Error::Input(error.fault.to_string()));
            }
            asked => asked?,
        };
        let answer = asked.answers.remove(0);
        (planned.episode, planned.warnings) = (Some(answer.episode), asked.warnings);
        let outcome = self.episode(answer.episode).await?.episode.asked.map(|own| own.outcome);
        let met = outcome.as_ref().and_then(Outcome::resolution);
        let mut whole = None;
        for made in met.into_iter().flat_map(|own| &own.moves) {
            match made {
                Move::Remarked(words) => planned.remarks.push(words.to_string()),
                Move::Searched(record) if let Some(search) = Search::read(record) => {
                    planned.expanded += search.expanded;
                    planned.work += search.work;
                    whole = if search.is_whole { Some(search) } else { whole };
                }
                _ => {}
            }
        }
        match (&answer.answer, whole) {
            (Some(given), whole) => {
                let steps = self.steps(given, whole, task, &problem).await?.map_err(|fault| {
                    let (source, episode) = (answer.source, answer.episode);
                    Error::Input(format!(
                        "the answer by {source} in episode {episode} is no plan: {fault}; `mma feedback` can give it another"
                    ))
                })?;
                (planned.plan, planned.outcome) =
                    (Some(steps.iter().map(pddl::step).collect()), Ending::Plan);
            }
            (None, Some(Search { outcome, reason: reason @ Some(_), .. })) => {
                (planned.outcome, planned.reason) = (outcome, reason)
            }
            (None, _) => {
                let stopped = answer.withheld.as_deref().or(met.and_then(|own| own.failure()));
                planned.reason = Some(stopped.unwrap_or("its strategy had no answer").into());
            }
        }
        Ok(planned)
    }

    /// Learns from a task's latest problems, and goes on from what it has learned. [`Agent::learn`] starts anew.
    ///
    /// # Errors
    /// As for [`Agent::learn`].
    pub async fn practise(&self, task: &str) -> Result<Learned> {
        self.learn_for(task, Some(Cause::Practice), true).await
    }

    /// The actions of an answer, or what keeps it from being a plan. One that a search has found needs no check.
    async fn steps(
        &self,
        answer: &Term,
        search: Option<Search>,
        task: &str,
        problem: &Term,
    ) -> Result<std::result::Result<Vec<Term>, String>> {
        let read = |own: &Term| match own.as_str() {
            Some(text) => pddl::action(text).map_or_else(|| Clause::fact(text, MAX_NESTING), Ok),
            None => Ok(own.clone()),
        };
        let steps: Vec<Term> = match answer.items().iter().map(read).collect() {
            Ok(steps) => steps,
            unread => return Ok(unread),
        };
        let is_found = |own: Search| {
            own.steps
                .iter()
                .map(|own| Some(&*own.action))
                .eq(answer.items().iter().map(Term::as_str))
        };
        if search.filter(|own| own.outcome == Ending::Plan).is_some_and(is_found) {
            return Ok(Ok(steps));
        }
        let world = self.world(self.view(Needs::Nothing).await?).into();
        let goal = Term::apply(
            "$carried",
            [task.into(), problem.clone(), steps.iter().cloned().collect(), Term::Var(0)],
        );
        let done = self.reflect(&world, goal, &Term::Null).await?.unwrap_or_default();
        Ok(match (done.get("stuck"), done.get("unmet").and_then(|own| own.items().first())) {
            (Some(step), _) => Err(format!("its step {step} cannot be taken")),
            (_, Some(goal)) => Err(format!("it does not make {goal} hold")),
            _ => Ok(steps),
        })
    }

    async fn adopt(&self, Domain { task, theory, .. }: &Domain) -> Result<Option<Loaded>> {
        let in_force = self.view(Needs::Nothing).await?.in_force;
        match in_force.knowledge.theories.iter().find(|own| own.name() == theory.name()) {
            Some(own) if own.source() == theory.source() => Ok(None),
            Some(own) if !has_actions(own, task) => Err(Error::Input(format!(
                "this agent has another theory named `{}`; `mma load` replaces it, or --agent plans as another agent",
                own.name()
            ))),
            None if in_force.has_task(task) => Err(Error::Input(format!(
                "this agent has another task named `{task}`; rename the domain, or plan as another agent with --agent"
            ))),
            _ => self.load([theory.clone()]).await.map(Some),
        }
    }
}
