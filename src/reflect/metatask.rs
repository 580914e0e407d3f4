//! The task loop one level up: opening an impasse, and proving a strategy for it.

use std::sync::Arc;

use super::attempt::{Attempt, Result};
use super::frame::{Frame, Machines, Role, State};
use super::impasse::each_strategy;
use super::journal::Journal;
use super::knowledge::method_term;
use super::primitives::Drawn;
use super::{Conclusion, Impasse, Revision, Verb, World};
use crate::memory::{Basis, ImpasseKind, Move, Outcome, Resolution};
use crate::solve::{Budget, Fault, Instrument, Overlay, SolveError};
use crate::term::{Term, Text};
use crate::theory::{Clause, ClauseId};

/// How many impasses may be open at once, and how many strategies may wait on each other in one.
const DEEPEST: usize = 8;
/// How many inference methods lists of strategies may start between them, for one impasse of an ask.
const WIDEST: usize = 256;
/// What an impasse costs the strategy that meets it, so that a loop over them soon ends.
const STEPS_PER_IMPASSE: u64 = 5000;
/// An episode keeps this many bytes of the clauses that were made for it.
const MOST_CONSTRUCTED: usize = 2000;
/// The name under which a revision's methods are tried, apart from the task's own.
const ON_TRIAL: &str = "on trial";

impl Attempt {
    /// Proves `resolve(Strategy, Impasse, Answer)`.
    pub fn infer(impasse: Arc<Impasse>, world: &World) -> Attempt {
        let role = Role::Strategy { verb: Verb::Resolve, strategy: impasse.strategy.clone() };
        let title = || {
            format!(
                "impasse in {} ({}), for {:.100}",
                impasse.task,
                impasse.kind,
                crate::recall::as_given(&impasse.problem).to_string()
            )
        };
        Attempt {
            journal: world.tracer.clone().map(|tracer| Journal::new(tracer, title()).into()),
            overlay: impasse.overlay.clone(),
            script: impasse.script.clone(),
            ticket: impasse.ticket,
            frames: vec![Frame::new(role, impasse.task.clone(), impasse.to_term())],
            budget: impasse.budget,
            impasse: Some(impasse),
            ..Attempt::default()
        }
    }

    /// Proves `verb(Strategy, Subject, Result)`, or `perform(Subject, Task, Result)`, for a task.
    pub fn study(verb: Verb, strategy: Term, task: &Text, subject: Term, world: &World) -> Attempt {
        let frame = Frame::new(Role::Strategy { verb, strategy }, task.clone(), subject);
        let journal = world
            .tracer
            .clone()
            .map(|tracer| Journal::new(tracer, format!("learning {task}")).into());
        Attempt { journal, ..Attempt::on(frame, world.budget) }
    }

    /// How an inference method that is done has ended.
    pub fn conclude(mut self, answer: Option<Term>) -> Conclusion {
        let impasse = self.impasse.take().expect("it is an inference method");
        let mut conclusion = impasse.unresolved();
        let Resolution { precedents, moves, .. } = &mut conclusion.resolution;
        if let Some(workspace) = self.workspace.take() {
            (*precedents, *moves) = workspace.grounds(answer.as_ref());
        }
        conclusion.steps = impasse.budget.steps.saturating_sub(self.budget.steps);
        if answer.is_none() {
            self.top().used.clear();
            self.revisions.clear();
        }
        conclusion.revisions = std::mem::take(&mut self.revisions);
        (conclusion.resolution.answer, conclusion.subtasks) = (answer, self.into_record().1);
        conclusion
    }

    /// Leaves the top frame stuck.
    pub(super) fn open(
        &mut self,
        kind: ImpasseKind,
        failed: Vec<ClauseId>,
        world: &World,
    ) -> Result<()> {
        let (strategy, bound) = match self.top() {
            Frame { role: Role::Bound(name), .. } => ((&*name).into(), true),
            Frame { task, .. } => (world.strategy(task), false),
        };
        if self.inferred > world.budget.steps {
            return Err(self.blame(Fault::Steps(world.budget.steps)));
        }
        let ((depth, width), overlay) = (self.deeper(&strategy)?, self.overlay.clone());
        let (budget, script, ticket) =
            (self.budget_to_infer(world), self.script.clone(), self.ticket);
        let Frame { role, task, problem, plan, state, .. } = self.top();
        let (about, methods, kind) = match (&*role, plan) {
            (Role::Choice { about, methods }, _) if kind != ImpasseKind::BudgetSpent => {
                (about.clone(), methods.clone(), ImpasseKind::SeveralMethods)
            }
            (_, Some(plan)) if !failed.is_empty() => {
                let tried = plan.methods[..failed.len()].iter();
                (
                    task.clone(),
                    tried.map(|place| method_term(plan.scope.clause(*place))).collect(),
                    kind,
                )
            }
            _ => (task.clone(), Term::List(Arc::default()), kind),
        };
        let (task, problem) = (task.clone(), problem.clone());
        let impasse = Impasse {
            task,
            problem,
            kind,
            methods,
            about,
            strategy,
            bound,
            depth,
            width,
            budget,
            overlay,
            script,
            ticket,
        };
        *state = State::Stuck(impasse.into(), failed);
        Ok(())
    }

    /// Pays for one more impasse, and returns its depth and its width.
    fn deeper(&mut self, strategy: &Term) -> Result<(usize, usize)> {
        let (depth, width) = self.impasse.as_ref().map_or((0, 1), |open| (open.depth, open.width));
        let (depth, width) = (depth + 1, width * each_strategy(strategy).len());
        if depth > 1 {
            self.pay_for_inference(STEPS_PER_IMPASSE);
        }
        let excess = match (depth > DEEPEST, width > WIDEST) {
            (true, _) => format!("impasses are nested deeper than the limit of {DEEPEST}"),
            (_, true) => {
                format!("lists of strategies start more than the limit of {WIDEST} at once")
            }
            _ => return Ok((depth, width)),
        };
        Err(self.blame(Fault::Invalid(excess)))
    }

    /// Metatasks have a budget apart from that of the ask's methods, or of any one task's.
    fn budget_to_infer(&mut self, world: &World) -> Budget {
        if self.impasse.is_none() {
            return world.budget;
        }
        let (left, withheld) = (self.budget_left(), self.frames.iter().map(|frame| frame.withheld));
        Budget { steps: left.steps + withheld.sum::<u64>(), ..left }
    }

    pub(super) fn pay_for_inference(&mut self, mut steps: u64) {
        if self.impasse.is_none() {
            self.inferred += steps;
            return;
        }
        for frame in self.frames.iter_mut().filter(|frame| frame.withheld > 0) {
            let taken = steps.min(frame.withheld);
            (frame.withheld, steps) = (frame.withheld - taken, steps - taken);
        }
        self.spend(steps);
    }

    fn strategies(&self) -> impl DoubleEndedIterator<Item = &Term> {
        self.frames.iter().filter_map(|frame| match &frame.role {
            Role::Strategy { strategy, .. } => Some(strategy),
            _ => None,
        })
    }

    /// Names the strategy that is at work, if one is.
    pub(super) fn within_strategy(&self, error: SolveError) -> SolveError {
        let strategy = self.strategies().next_back().map(|strategy| strategy.to_string().into());
        SolveError { strategy, ..error }
    }

    pub(super) fn begin_strategy(&mut self, world: &World, idle: &mut Machines) -> Result<()> {
        let instrument =
            if self.journal.is_some() { Instrument::Traced } else { Instrument::Plain };
        let budget = self.budget_left();
        let Frame { role: Role::Strategy { verb, strategy }, task, problem, .. } = self.top()
        else {
            unreachable!("it is a strategy's frame")
        };
        let (file, _) =
            world.knowledge.defining(strategy).map_err(|fault| SolveError::new(fault, None))?;
        let mut machine = idle.take(file.program(instrument)?);
        let goal = match verb {
            Verb::Perform => [problem.clone(), (&*task).into(), Term::Var(0)],
            _ => [strategy.clone(), problem.clone(), Term::Var(0)],
        };
        let (word, goal) = (
            if *verb == Verb::Perform { "step" } else { "strategy" },
            Term::apply(verb.name(), goal),
        );
        machine.start(&goal, 1, budget, None);
        if !world.bound.predicates.is_empty() {
            machine.bind(&world.bound.predicates);
        }
        self.launch(machine);
        self.note(0, |_| format!("{word} {}", goal.children()[0]));
        Ok(())
    }

    /// `strategy/3`. One strategy in a file runs here. Anything else is an impasse of this metatask.
    pub(super) fn hand_over(&mut self, strategy: Term, world: &World) -> Result<()> {
        world
            .knowledge
            .check_strategy(&strategy, &world.bound)
            .map_err(|fault| self.blame(fault))?;
        let impasse = self.impasse.as_deref().expect("the primitive has checked");
        if matches!(strategy, Term::List(_))
            || strategy.as_str().is_some_and(|name| world.bound.inference_methods.contains(name))
        {
            let mut impasse = Impasse { strategy, ..impasse.clone() };
            (impasse.depth, impasse.width) = self.deeper(&impasse.strategy)?;
            impasse.budget = self.budget_to_infer(world);
            self.note_call("strategy", std::slice::from_ref(&impasse.strategy));
            self.top().state = State::Stuck(impasse.into(), Vec::new());
        } else if self.strategies().count() >= DEEPEST {
            let message =
                format!("strategies hand over to each other deeper than the limit of {DEEPEST}");
            return Err(self.blame(Fault::Invalid(message)));
        } else {
            let subject = self.frames[0].problem.clone();
            let role = Role::Strategy { verb: Verb::Resolve, strategy };
            let drawn = self.workspace.as_ref().map_or(0, |workspace| workspace.drawn.len());
            self.frames.push(Frame { drawn, ..Frame::new(role, impasse.task.clone(), subject) });
        }
        Ok(())
    }

    /// `learn_by/3`: another strategy learns the same task.
    pub(super) fn take_lesson(&mut self, strategy: Term, world: &World) -> Result<()> {
        let refusal = match world.knowledge.defining(&strategy) {
            Err(fault) => fault,
            Ok((_, name)) if !name.verbs.contains(&Verb::Learn) => {
                let why = if name.learns() {
                    "learns by plans, and not in one step"
                } else {
                    "learns nothing ahead of time"
                };
                Fault::Declined(format!("{strategy} {why}"))
            }
            Ok(_) if self.strategies().count() >= DEEPEST => Fault::Invalid(format!(
                "strategies hand over to each other deeper than the limit of {DEEPEST}"
            )),
            Ok(_) => {
                let (role, task) =
                    (Role::Strategy { verb: Verb::Learn, strategy }, self.frames[0].task.clone());
                self.frames.push(Frame::new(role, task.clone(), (&task).into()));
                return Ok(());
            }
        };
        Err(self.blame(refusal))
    }

    /// Takes what other actors made of a hand-over.
    pub(super) fn handed_back(&mut self, resolution: Resolution) {
        let Resolution { answer, precedents, moves, .. } = resolution;
        let (failures, moves): (Vec<Move>, Vec<Move>) = moves.into_iter().partition(|made| {
            matches!(made, Move::Lost(..) | Move::Failed(_) | Move::Searched(_) | Move::Remarked(_))
        });
        let workspace = self.workspace.get_or_insert_default();
        failures.into_iter().for_each(|failure| workspace.note(failure));
        workspace.drawn.extend(answer.clone().map(|answer| Drawn { answer, precedents, moves }));
        self.reply(answer.as_ref());
    }

    /// Ends the run of a strategy or of a revision on trial.
    pub(super) fn proved(&mut self, solved: bool, idle: &mut Machines) -> Result<()> {
        let frame = self.top();
        let answer = solved.then(|| frame.machine().result(0)).transpose()?;
        let learning = matches!(frame.role, Role::Strategy { verb, .. } if verb != Verb::Resolve);
        if !learning && answer.as_ref().is_some_and(|answer| !answer.is_ground()) {
            let fault =
                Fault::Invalid("the strategy holds, but leaves a variable in its answer".into());
            return Err(self.blame(fault));
        }
        if answer.as_ref().and_then(Term::as_goal).is_some_and(|(name, _)| name == "$set") {
            let message = "the strategy's answer is a set; draw one from it, as `vote/2` does";
            return Err(self.blame(Fault::Invalid(message.into())));
        }
        self.note_end(answer.as_ref());
        self.retire(idle);
        self.top().state = State::Finished(Outcome::new(answer, Basis::Unfinished));
        Ok(())
    }

    pub(super) fn revision(&mut self, clauses: &Term, world: &World) -> Result<Revision> {
        let strategy = self.strategies().next().expect("the primitive has checked");
        Revision::read(&self.frames[0].task, strategy, clauses, &world.knowledge)
            .map_err(|fault| self.blame(fault))
    }

    /// `answer_by/3`: tries a revision's methods on the problem, laid over the theories in force.
    pub(super) fn trial(
        &mut self,
        clauses: &Term,
        world: &World,
        idle: &mut Machines,
    ) -> Result<()> {
        let revision = self.revision(clauses, world)?;
        let theory = revision.theory().map_err(|fault| self.blame(fault))?;
        let apart = |clause: &Arc<Clause>| match clause.head.as_goal() {
            Some((task, args @ [_, _])) if task == revision.task => {
                Clause { head: Term::apply(ON_TRIAL, args), ..Clause::clone(clause) }.into()
            }
            _ => clause.clone(),
        };
        let facts = self.overlay.iter().flat_map(|facts| facts.clauses()).cloned();
        let laid: Vec<Arc<Clause>> = theory.clauses().iter().map(apart).chain(facts).collect();
        if laid.iter().all(|clause| clause.predicate().name != ON_TRIAL) {
            self.reply(None);
            return Ok(());
        }
        let problem = self.impasse.as_ref().expect("the primitive has checked").problem.clone();
        let mut machine = idle.take(&world.knowledge.scope(&problem)?.program);
        let overlay = Overlay::new(&laid, world.knowledge.instrument)?.into();
        machine.start(
            &Term::apply(ON_TRIAL, [problem.clone(), Term::Var(0)]),
            1,
            self.budget_left(),
            Some(&overlay),
        );
        let text = revision.clauses.into_iter().collect::<Vec<_>>().join("\n");
        self.frames.push(Frame {
            state: State::Running,
            ..Frame::new(Role::Trial(text), revision.task, problem)
        });
        self.launch(machine);
        Ok(())
    }

    /// Notes how a method or a revision did, if the strategy ran it on the impasse's own problem.
    pub(super) fn note_run(&mut self, frame: &Frame, outcome: &Outcome) {
        let own =
            |impasse: &Impasse| impasse.task == frame.task && impasse.problem == frame.problem;
        if !self.impasse.as_deref().is_some_and(own) {
            return;
        }
        let workspace = self.workspace.get_or_insert_default();
        outcome.failed.iter().for_each(|method| workspace.note(Move::Failed(*method)));
        let made = match &frame.role {
            Role::Trial(text) => {
                Some(Move::Constructed(text[..text.floor_char_boundary(MOST_CONSTRUCTED)].into()))
            }
            _ => outcome.method().map(Move::Reused),
        };
        let drawn = outcome.answer.clone().zip(made);
        workspace.drawn.extend(drawn.map(|(answer, made)| Drawn {
            answer,
            precedents: Vec::new(),
            moves: vec![made],
        }));
    }

    /// Whether a method has been run on the impasse's own problem already, and has failed.
    pub(super) fn has_failed(&self, method: ClauseId, problem: &Term) -> bool {
        self.workspace.as_ref().is_some_and(|workspace| workspace.has_failed(method))
            && self.impasse.as_ref().is_some_and(|impasse| impasse.problem == *problem)
    }
}
