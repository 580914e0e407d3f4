//! Runs goals under rules that are on trial, compiled as they would be if they were learned.

use std::sync::{Arc, Mutex, OnceLock};

use foldhash::HashMap;

use super::Call;
use super::sets::Set;
use crate::memory::EpisodeId;
use crate::reflect::attempt::facts;
use crate::reflect::scope::Scope;
use crate::reflect::{Attempt, Halt, MOST_CASES, Machines, Progress, World, rules};
use crate::solve::{Budget, Fault, Instrument, Overlay, Program};
use crate::term::Term;
use crate::theory::{Expander, Predicate, Role, Theory};

/// A strategy goes back and forth between about so many sets of rules.
const KEPT: usize = 4;
/// A solve on trial may take so many steps.
const STEPS: u64 = 1_000_000;
/// The strategy is charged one step for so many of those, so that its budget bounds its own search.
const STEPS_PER_STEP: u64 = 32;

pub struct Trial {
    rules: Term,
    pub program: Arc<Program>,
    /// The predicates that a method may call.
    pub usable: OnceLock<Vec<Predicate>>,
    /// Whether tests of a problem have held for episodes.
    pub verdicts: Mutex<HashMap<Term, HashMap<EpisodeId, bool>>>,
}

/// An episode that rules are run on.
pub struct Case {
    pub problem: Term,
    /// It is null unless the episode is a precedent.
    pub answer: Term,
    pub facts: Option<Arc<Overlay>>,
}

/// Literals that are ready to run, and what is wanted of each solution.
pub struct Query {
    goal: Term,
    /// What stands for a case's problem, and for its answer.
    about: [Option<Term>; 2],
}

/// Runs one query after another, on one thread.
pub struct Prover<'a> {
    trial: &'a Trial,
    world: &'a World,
    idle: Machines,
    pub budget: Budget,
    /// A fault is an error, as it is for rules that are not on trial.
    pub is_strict: bool,
    steps: u64,
}

impl Case {
    pub fn new(problem: Term, answer: Term, world: &World) -> Result<Case, Fault> {
        Ok(Case { facts: facts(&problem, world).map_err(|error| *error.fault)?, problem, answer })
    }
}

impl Query {
    pub fn new(
        problem: Option<&Term>,
        answer: Option<&Term>,
        literals: &[Term],
        wanted: &Term,
    ) -> Query {
        // The result is variable 0.
        let moved = |term: &Term| term.substituted(&|var| Term::Var(var + 1));
        let about = [problem, answer].map(|term| term.map(moved));
        let result = Term::apply("=", [Term::Var(0), moved(wanted)]);
        let literals: Vec<Term> = literals.iter().map(moved).chain([result]).collect();
        let variables =
            literals.iter().chain(about.iter().flatten()).map(Term::variables).fold(0, u32::max);
        let (mut expander, mut goals) = (Expander { variables }, Vec::new());
        literals.iter().for_each(|literal| expander.goal(literal, &mut goals));
        Query { goal: Expander::conjunction(&goals), about }
    }
}

impl Trial {
    pub fn prover<'a>(&'a self, world: &'a World) -> Prover<'a> {
        let budget = Budget { steps: world.budget.steps.min(STEPS), ..world.budget };
        Prover { trial: self, world, idle: Machines::default(), budget, is_strict: false, steps: 0 }
    }
}

impl Prover<'_> {
    /// The first `most` solutions for a case. A fault ends them, as failing does, unless it is one
    /// that no choice of rules could cause: a spent budget, a predicate that is not defined, or a tool.
    pub fn solve(&mut self, query: &Query, case: &Case, most: usize) -> Result<Vec<Term>, Halt> {
        let about = query.about.iter().zip([&case.problem, &case.answer]);
        let bindings =
            about.filter_map(|(own, value)| Some(Term::apply("=", [own.clone()?, value.clone()])));
        let goal =
            bindings.fold(query.goal.clone(), |rest, binding| Term::apply(",", [binding, rest]));
        let machine = self.idle.take(&self.trial.program);
        let (mut attempt, mut found) =
            (Attempt::querying(machine, &goal, 1, self.budget, case.facts.clone()), Vec::new());
        attempt.is_on_trial = true;
        while found.len() < most {
            match attempt.advance(self.world, &mut self.idle, u64::MAX, false) {
                Ok(Progress::Solution(Some(mut values))) => found.append(&mut values),
                Ok(Progress::Paused) => {}
                Ok(Progress::Solution(None)) => break,
                Ok(Progress::Needs(series)) => return Err(series.into()),
                Ok(_) => {
                    let why = "these rules call on precedents or on another task's strategy, which cannot be tried on cases; `default` and `induction` can learn this task";
                    return Err(Fault::Declined(why.into()).into());
                }
                Err(error) if error.fault.is_spent_budget() => {
                    self.steps += self.budget.steps;
                    return Err(Fault::Steps(self.budget.steps).into());
                }
                Err(error)
                    if matches!(*error.fault, Fault::Undefined { .. } | Fault::Declined(_)) =>
                {
                    return Err((*error.fault).into());
                }
                Err(error) if self.is_strict => {
                    return Err(Fault::Declined(error.to_string()).into());
                }
                Err(_) => break,
            }
        }
        attempt.retire(&mut self.idle);
        self.steps += self.budget.steps - attempt.budget_left().steps;
        Ok(found)
    }

    /// The solver steps that it has taken since this was last called.
    pub fn take_steps(&mut self) -> u64 {
        std::mem::take(&mut self.steps)
    }
}

impl Call<'_> {
    /// The written theories, with these rules in place of the clauses of their predicates.
    pub(super) fn trial(&mut self, rules: &Term) -> Result<Arc<Trial>, Fault> {
        let (trials, rules) = (&mut self.workspace.trials, &rules.compacted());
        if let Some(known) = trials.iter().position(|trial| trial.rules == *rules) {
            trials[..=known].rotate_right(1);
            return Ok(trials[0].clone());
        }
        let Term::List(listed) = rules else {
            return Err(Fault::mismatch("a list of rules", rules));
        };
        let (mut own, knowledge) = (Theory::default(), &self.world.knowledge);
        own.clauses = listed
            .iter()
            .map(|rule| rules::clause(&rules::guarded(rule)).map(Arc::new))
            .collect::<Result<_, _>>()?;
        own.revised = own.clauses.iter().map(|clause| clause.predicate()).collect();
        own.revised.dedup();
        own.role = Role::Learned {
            task: self.subject.clone(),
            strategy: Term::Null,
            lazy: false,
            rules: 0,
        };
        let requests = knowledge.declared.keys().map(|task| Predicate::new(task, 2));
        let requests = requests
            .filter(|task| task.name != self.subject && !own.revised.contains(task))
            .collect();
        own.dynamic.push(Predicate::new(self.subject, 2));
        let others = knowledge.theories.iter().filter(
            |theory| !matches!(&theory.role, Role::Learned { task, .. } if task == self.subject),
        );
        let theories: Vec<_> = others.cloned().chain([own.into()]).collect();
        let scope = Scope::compile(&[], &theories, requests, Instrument::Plain)
            .map_err(|error| *error.fault)?;
        self.steps += scope.program.clauses().len();
        trials.truncate(KEPT - 1);
        trials.insert(
            0,
            Trial {
                rules: rules.clone(),
                program: scope.program,
                usable: OnceLock::new(),
                verdicts: Mutex::default(),
            }
            .into(),
        );
        Ok(trials[0].clone())
    }

    /// The members of a set, with their problems as they were given.
    pub(super) fn cases(&self, set: &Set) -> Result<Vec<Case>, Halt> {
        if set.len() > MOST_CASES {
            let why = format!(
                "rules can be tried on {MOST_CASES} cases at most; narrow the set, as `last({MOST_CASES})` does"
            );
            return Err(Fault::Invalid(why).into());
        }
        let (index, spots) = (set.index(), &set.rows.spots);
        let problems = self.world.problems(spots.iter().map(|spot| index.episode(*spot)).collect());
        let case = |(problem, spot): (Term, &_)| {
            Case::new(problem, index.truth(*spot).cloned().unwrap_or_default(), self.world)
        };
        Ok(problems
            .map_err(Halt::Problems)?
            .into_iter()
            .zip(spots)
            .map(case)
            .collect::<Result<_, _>>()?)
    }

    /// Charges the strategy for so many solves on trial, which took so many steps.
    pub(super) fn pay(&mut self, solves: usize, steps: u64) {
        self.steps += solves + (steps / STEPS_PER_STEP) as usize;
    }
}
