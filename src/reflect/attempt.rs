//! The task loop: feedback on this very problem, then the methods, then an impasse.
//!
//! A declared task that a clause calls goes through the same loop, on a machine of its own, while
//! its caller waits in the frame below. So does the choice among a task's methods, and so does a
//! strategy, which can call tasks in turn. All the frames of an attempt share one budget.

use std::sync::{Arc, LazyLock};

use super::frame::{Frame, Machines, Plan, Role, State};
use super::journal::Journal;
use super::knowledge::method_term;
use super::primitives::{Workspace, host};
use super::record::Record;
use super::{Change, Conclusion, Halt, Impasse, Revision, Search, Ticket, ToolCall, World};
use crate::learn::{Doubt, fewest_for};
use crate::memory::{Basis, Episode, EpisodeId, ImpasseKind, OWN_METHOD, Outcome, Series, Subtask};
use crate::recall::{FACTS, Spot};
use crate::solve::{
    Budget, Derivation, Fault, Instrument, Machine, Overlay, Program, SolveError, Source, Stop,
};
use crate::term::{Term, Text};
use crate::theory::{Clause, ClauseId, Expander, Predicate, Theory};

pub(super) type Result<T> = std::result::Result<T, SolveError>;

/// Why [`Attempt::advance`] returned.
pub enum Progress {
    /// The work allowed for this call is done.
    Paused,
    /// It needs [`Attempt::resolve`].
    Impasse(Arc<Impasse>),
    /// It needs [`Attempt::found`]. Searches wait for each other, to share a pass.
    Search(Search),
    /// It needs [`World::give`].
    Needs(Series),
    /// It needs [`World::show`], for each of these episodes.
    Problems(Vec<EpisodeId>),
    /// It needs [`Attempt::replied`].
    Tool(Box<ToolCall>),
    /// It needs [`Attempt::join`], once each of these has been driven to its end.
    Together(Vec<Attempt>),
    /// What it was started on is finished.
    Done(Outcome),
    /// A query's next solution, if there is one.
    Solution(Option<Vec<Term>>),
}

/// One ask, query, inference method or lesson, from its start to its end.
#[derive(Default)]
pub struct Attempt {
    pub(super) frames: Vec<Frame>,
    pub(super) overlay: Option<Arc<Overlay>>,
    /// The episode that it replays, if any.
    pub(super) script: Option<Arc<Episode>>,
    /// It calls tools only if it has one.
    pub ticket: Option<Ticket>,
    /// It tries rules on a case, so what it finds is taken as evidence about them.
    pub(super) is_on_trial: bool,
    /// How many attempts of its ask may be at work with it, or 0 if it is the only one.
    pub(super) width: usize,
    pub(super) record: Record,
    /// For an inference method, the impasse that it meets.
    pub(super) impasse: Option<Arc<Impasse>>,
    /// What is left of the budget when no machine holds it.
    pub(super) budget: Budget,
    pub(super) workspace: Option<Box<Workspace>>,
    pub(super) journal: Option<Box<Journal>>,
    /// What strategies have submitted.
    pub revisions: Vec<Revision>,
    /// The steps that the metatasks of an ask have taken.
    pub(super) inferred: u64,
    /// Work outside the machines since the last pause, in steps.
    pub(super) effort: u64,
    /// How the first frame's methods fared, if that was asked for.
    pub derivation: Option<Derivation>,
}

impl Attempt {
    pub(super) fn on(frame: Frame, budget: Budget) -> Attempt {
        Attempt { frames: vec![frame], budget, ..Attempt::default() }
    }

    pub fn ask(task: Text, problem: Term, world: &World) -> Result<Attempt> {
        let overlay = facts(&problem, world)?;
        Ok(Attempt { overlay, ..Attempt::on(Frame::new(Role::Task, task, problem), world.budget) })
    }

    /// Asks an episode's problem again, and takes what came from outside from its record.
    pub fn replay(episode: &Arc<Episode>, world: &World) -> Result<Attempt> {
        let attempt = Attempt::ask(episode.task.clone(), episode.problem.clone(), world)?;
        Ok(Attempt { script: Some(episode.clone()), ..attempt })
    }

    /// Tries some methods of a task again in a traced world, taking its subtasks from the record.
    /// `asked` is the problem of the ask that it was part of.
    pub fn retrace(
        methods: &[ClauseId],
        problem: &Term,
        asked: &Term,
        subtasks: &[Subtask],
        world: &World,
    ) -> Result<Attempt> {
        let missing =
            || SolveError::new(Fault::Invalid("a method is not in its version".into()), None);
        let first = methods
            .first()
            .and_then(|first| world.knowledge.numbered(*first))
            .ok_or_else(missing)?;
        let (scope, _) = world.knowledge.scope_with(problem, first)?;
        let methods = methods
            .iter()
            .map(|method| scope.place(*method))
            .collect::<Option<_>>()
            .ok_or_else(missing)?;
        let frame = Frame::trying(first.task().into(), problem.clone(), Plan { scope, methods });
        let mut attempt = Attempt {
            overlay: facts(asked, world)?,
            derivation: Some(Derivation::default()),
            ..Attempt::on(frame, world.budget)
        };
        attempt.record.absorb(subtasks.to_vec());
        Ok(attempt)
    }

    pub fn query(goal: &Clause, world: &World) -> Attempt {
        let (mut expander, mut goals) =
            (Expander { variables: goal.names.len() as u32 }, Vec::new());
        goal.body.iter().for_each(|condition| expander.goal(condition, &mut goals));
        let (program, goals) = (&world.knowledge.plain.program, Expander::conjunction(&goals));
        Attempt::proving(program, &goals, goal.names.len(), world)
    }

    /// A query of the primitives alone, during which an object's facts hold.
    pub fn reflect(goal: &Term, object: &Term, world: &World) -> Result<Attempt> {
        static BARE: LazyLock<Arc<Program>> = LazyLock::new(|| {
            Program::compile(Source::default(), host(), Instrument::Plain)
                .expect("the library compiles")
                .into()
        });
        Ok(Attempt {
            overlay: facts(object, world)?,
            ..Attempt::proving(&BARE, goal, goal.variables() as usize, world)
        })
    }

    fn proving(program: &Arc<Program>, goal: &Term, variables: usize, world: &World) -> Attempt {
        Attempt::querying(Machine::new(program.clone()), goal, variables, world.budget, None)
    }

    /// Gives the first so many variables of each solution of a goal, while some facts hold.
    pub(super) fn querying(
        mut machine: Box<Machine>,
        goal: &Term,
        variables: usize,
        budget: Budget,
        overlay: Option<Arc<Overlay>>,
    ) -> Attempt {
        machine.start(goal, variables, budget, overlay.as_ref());
        let frame = Frame::new(Role::Query(variables), Text::default(), Term::Null);
        let frame = Frame { state: State::Running, machine: Some(machine), ..frame };
        Attempt { overlay, ..Attempt::on(frame, budget) }
    }

    /// Works until there is something to report, or for about `steps`. A `light` turn stops before
    /// any primitive, since one can take long.
    pub fn advance(
        &mut self,
        world: &World,
        idle: &mut Machines,
        steps: u64,
        light: bool,
    ) -> Result<Progress> {
        while self.effort < steps {
            self.effort += 64;
            let depth = self.frames.len();
            let progress = match std::mem::replace(&mut self.top().state, State::Running) {
                State::New => self.begin(world, idle),
                State::Choosing | State::Deferring { .. } => {
                    unreachable!("a frame above it is at work")
                }
                State::Ready => self.start(world, idle).map(|()| None),
                State::Running => self.run(world, idle, steps),
                calling @ (State::Calling(..) | State::CallingHost(..)) if light => {
                    self.top().state = calling;
                    break;
                }
                State::Calling(primitive, args) => self.primitive(primitive, args, world, idle),
                State::CallingHost(name, args) => {
                    self.bound_primitive(&name, &args, world).map(|()| None)
                }
                State::Stuck(impasse, failed) => {
                    tracing::debug!(task = %impasse.task, kind = %impasse.kind, "impasse");
                    self.top().state = State::Stuck(impasse.clone(), failed);
                    Ok(Some(Progress::Impasse(impasse)))
                }
                State::Resolved(outcome) => self.consult(outcome, world).map(|()| None),
                State::Finished(outcome) if depth == 1 => Ok(Some(Progress::Done(outcome))),
                State::Finished(outcome) => self.finish(outcome, world).map(|()| None),
            };
            if let Some(progress) = progress.map_err(|error| self.within_strategy(error))? {
                return Ok(progress);
            }
        }
        self.effort = 0;
        Ok(Progress::Paused)
    }

    /// Takes the conclusion of the impasse that the attempt stopped at.
    pub fn resolve(&mut self, conclusion: Conclusion, world: &World) {
        let Conclusion { mut resolution, subtasks, mut revisions, steps } = conclusion;
        let State::Stuck(_, failed) = std::mem::replace(&mut self.top().state, State::Running)
        else {
            panic!("there is no impasse to resolve")
        };
        self.revisions.append(&mut revisions);
        let used = self.record.absorb(subtasks);
        self.top().uses(used);
        self.pay_for_inference(steps);
        let frame = self.frames.last_mut().expect("an impasse has a frame");
        frame.state = match &frame.role {
            Role::Strategy { .. } => return self.handed_back(resolution),
            Role::Bound(_) => {
                let basis = Basis::Bound(resolution.failure().map(Box::from));
                State::Finished(Outcome::new(resolution.answer, basis))
            }
            _ => {
                if let Some(rate) = world.max_error(&frame.task) {
                    resolution.withhold(rate, || unmeasured(&frame.task, rate, world));
                }
                State::Resolved(frame.ending(None, failed, Basis::Impasse(resolution.into())))
            }
        };
    }

    /// Takes the result of the search that the attempt stopped at.
    pub fn found(&mut self, nearest: Vec<(Spot, f64)>) {
        self.workspace.get_or_insert_default().found = Some(nearest);
    }

    /// The memory that its machines hold. It is 0 before they start and after they finish.
    pub fn bytes(&self) -> usize {
        self.frames.iter().flat_map(|frame| &frame.machine).map(|machine| machine.bytes()).sum()
    }

    /// What a strategy has made that has given these items.
    pub fn made(self, items: Term) -> Change {
        let Workspace { desk, replies, .. } = *self.workspace.unwrap_or_default();
        let replies = replies.into_iter().filter_map(|(question, reply)| Some((question, reply?)));
        Change { items, desk, replies: replies.collect() }
    }

    /// The problem that was asked, and the subtasks that it called.
    pub fn into_record(mut self) -> (Term, Vec<Subtask>) {
        let mut root = self.frames.swap_remove(0);
        let subtasks = self.record.close(root.take_used());
        (root.problem, subtasks)
    }

    pub(super) fn top(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("a finished attempt is not advanced")
    }

    /// The machine that holds the budget.
    fn innermost(&mut self) -> Option<&mut Box<Machine>> {
        self.frames.iter_mut().rev().find_map(|frame| frame.machine.as_mut())
    }

    pub(super) fn budget_left(&mut self) -> Budget {
        let idle = self.budget;
        self.innermost().map_or(idle, |machine| machine.budget_left())
    }

    pub(super) fn spend(&mut self, steps: u64) {
        match self.innermost() {
            Some(machine) => machine.charge(steps as usize, 0),
            None => self.budget.steps = self.budget.steps.saturating_sub(steps),
        }
    }

    /// Names the clause that is at work.
    pub(super) fn blame(&mut self, fault: Fault) -> SolveError {
        match self.innermost() {
            Some(machine) => machine.blame(fault),
            None => SolveError::new(fault, None),
        }
    }

    /// Stops for what a step needs, and leaves the frame to take that step again.
    pub(super) fn halted(&mut self, halt: Halt, state: State) -> Result<Option<Progress>> {
        self.top().state = state;
        match halt {
            Halt::Fault(fault) => Err(self.blame(fault)),
            Halt::Needs(series) => Ok(Some(Progress::Needs(series))),
            Halt::Problems(episodes) => Ok(Some(Progress::Problems(episodes))),
            Halt::Search(search) => Ok(Some(Progress::Search(search))),
        }
    }

    fn begin(&mut self, world: &World, idle: &mut Machines) -> Result<Option<Progress>> {
        let (knowledge, Frame { role, task, problem, .. }) = (&world.knowledge, self.top());
        if let Role::Strategy { .. } = role {
            return self.begin_strategy(world, idle).map(|()| None);
        }
        let heard = world.look(task, false, |index| {
            index.correction(problem).map(|(episode, answer)| (episode, answer.clone()))
        });
        match heard {
            Err(series) => return self.halted(series.into(), State::New),
            Ok(Some((episode, answer))) => {
                self.top().state =
                    State::Finished(Outcome::new(Some(answer), Basis::Feedback(episode)));
            }
            Ok(None) if let Role::Tool(tool) = role => {
                let tool = tool.clone();
                return self.begin_tool(tool, world);
            }
            Ok(None) if matches!(role, Role::Bound(_)) => {
                self.open(ImpasseKind::NoMethod, Vec::new(), world)?
            }
            Ok(None) => {
                let (plan, named) = plan(task, problem, world)?;
                let chooser =
                    knowledge.choosers.get(task).filter(|_| plan.methods.len() > 1 && !named);
                let choice = chooser.map(|chooser| {
                    let methods =
                        plan.methods.iter().map(|place| method_term(plan.scope.clause(*place)));
                    Frame::new(
                        Role::Choice { about: task.clone(), methods: methods.collect() },
                        chooser.clone(),
                        problem.clone(),
                    )
                });
                let frame = self.top();
                (frame.plan, frame.state) =
                    (Some(plan), if choice.is_some() { State::Choosing } else { State::Ready });
                choice.map_or(Ok(()), |choice| self.call(choice, world))?;
            }
        }
        Ok(None)
    }

    fn start(&mut self, world: &World, idle: &mut Machines) -> Result<()> {
        let (budget, overlay) = (self.budget_left(), self.overlay.clone());
        let Frame { task, problem, plan, .. } = self.top();
        let Plan { scope, methods } = plan.as_ref().expect("a frame that is ready has a plan");
        if methods.is_empty() {
            return self.open(ImpasseKind::NoMethod, Vec::new(), world);
        }
        let mut machine = idle.take(&scope.program);
        machine.start_methods(methods, problem, budget, overlay.as_ref());
        let allowed = world.knowledge.declared.get(task).and_then(|task| task.budget);
        self.launch(machine);
        if let Some(steps) = allowed {
            self.top().withheld =
                self.top().machine().withhold(world.knowledge.instrument.allow(steps));
        }
        Ok(())
    }

    /// Gives the top frame a machine that has been started, and with it the budget.
    pub(super) fn launch(&mut self, mut machine: Box<Machine>) {
        self.innermost().into_iter().for_each(|caller| machine.share_steps(caller));
        self.top().machine = Some(machine);
    }

    /// Takes the top frame's machine, if it has one, and hands the budget back.
    pub(super) fn retire(&mut self, idle: &mut Machines) {
        let Some(mut machine) = self.top().machine.take() else { return };
        machine.refund(std::mem::take(&mut self.top().withheld));
        match self.innermost() {
            Some(caller) => caller.share_steps(&machine),
            None => self.budget.steps = machine.budget_left().steps,
        }
        idle.put(machine);
    }

    fn run(&mut self, world: &World, idle: &mut Machines, steps: u64) -> Result<Option<Progress>> {
        let frame = self.top();
        let stop = match frame.machine().run(steps) {
            Ok(stop) => stop,
            Err(error) => return self.spent(error, world, idle).map(|()| None),
        };
        match (stop, &frame.role) {
            (Stop::Paused, _) => return Ok(Some(Progress::Paused)),
            (Stop::Primitive(number, args), _) => frame.state = State::Calling(number, args),
            (Stop::Request(name, args), Role::Strategy { .. }) => {
                frame.state = State::CallingHost(name, args)
            }
            (Stop::Request(task, mut args), _) => self.subtask(task, args.remove(0), world)?,
            (Stop::Exhausted, Role::Query(_)) => return Ok(Some(Progress::Solution(None))),
            (Stop::Solution, &Role::Query(count)) => {
                let values = (0..count).map(|index| frame.machine().result(index));
                return Ok(Some(Progress::Solution(Some(values.collect::<Result<_>>()?))));
            }
            (stop, Role::Strategy { .. } | Role::Trial(_)) => {
                self.proved(stop == Stop::Solution, idle)?
            }
            (stop, _) => self.tried(stop == Stop::Solution, world, idle)?,
        }
        Ok(None)
    }

    /// Ends the run of the top frame's methods.
    fn tried(&mut self, solved: bool, world: &World, idle: &mut Machines) -> Result<()> {
        self.keep_derivation(solved);
        let tried = self.top().machine().methods_tried();
        self.bill(solved.then_some(tried));
        let frame = self.top();
        let failed = frame.plan.as_ref().expect("it has run").ids(tried - usize::from(solved));
        frame.used.retain(|(_, method)| *method == 0 || (solved && *method == tried));
        let (mut answer, mut basis) = (None, Basis::Unfinished);
        if solved {
            let given = answer.insert(frame.machine().result(0)?);
            let method = frame.machine().method().expect("only a method gives a solution");
            if !given.is_ground() {
                let fault =
                    Fault::Invalid("the method holds, but leaves a variable in its answer".into());
                return Err(SolveError::new(fault, Some(method)));
            }
            basis =
                if world.knowledge.is_learned(method.id) { Basis::Learned } else { Basis::Method }(
                    method.id,
                );
        }
        self.retire(idle);
        if !solved && self.top().is_recorded() {
            return self.open(ImpasseKind::AllFailed, failed, world);
        }
        self.top().state = State::Finished(self.top().ending(answer, failed, basis));
        Ok(())
    }

    fn keep_derivation(&mut self, solved: bool) {
        if self.frames.len() == 1 && self.derivation.is_some() {
            self.derivation = Some(self.top().machine().derivation(solved));
        }
    }

    /// Turns a fault into an impasse, if it is that a task has spent a budget of its own. A method
    /// that was called by itself only fails.
    fn spent(&mut self, error: SolveError, world: &World, idle: &mut Machines) -> Result<()> {
        let owner = self.frames.iter().rposition(|frame| frame.withheld > 0);
        let Some(owner) = owner.filter(|_| matches!(*error.fault, Fault::Steps(_))) else {
            return Err(error);
        };
        loop {
            self.bill(None);
            let frame = self.top();
            let tried = frame.machine.as_ref().map_or(0, |machine| machine.methods_tried());
            let mut failed = frame.plan.as_ref().map(|plan| plan.ids(tried)).unwrap_or_default();
            frame.used.retain(|(_, method)| *method == 0);
            self.keep_derivation(false);
            self.retire(idle);
            if self.frames.len() == owner + 1 {
                if self.top().is_recorded() {
                    return self.open(ImpasseKind::BudgetSpent, failed, world);
                }
                self.top().state =
                    State::Finished(self.top().ending(None, failed, Basis::Unfinished));
                return Ok(());
            }
            if let Some(Frame { task, problem, .. }) = self.frames.pop().filter(Frame::is_recorded)
            {
                failed.pop();
                let outcome = Outcome { failed, ..Outcome::UNFINISHED };
                self.record.add(Subtask { task, problem, outcome, abandoned: true }, Vec::new());
            }
        }
    }
}

/// Why a strategy that measures nothing cannot promise a rate, and what it would take.
fn unmeasured(task: &str, rate: f64, world: &World) -> String {
    match world.look(task, false, |index| fewest_for(rate).saturating_sub(index.len())) {
        Ok(more @ 1..) => Doubt::Scant(more).to_string(),
        _ => format!("{}; `learn` with the default strategy measures one", Doubt::Unmeasured),
    }
}

/// A problem's methods for a task, and whether it names any of its own, which then come first.
pub(super) fn plan(task: &str, problem: &Term, world: &World) -> Result<(Plan, bool)> {
    let (knowledge, mut own) = (&world.knowledge, Vec::new());
    let scope = knowledge.scope(problem)?;
    for name in problem.get(OWN_METHOD).map_or(&[][..], Term::items) {
        let refuse = |why: String| {
            SolveError::new(Fault::Invalid(format!("in `{OWN_METHOD}`: {why}")), None)
        };
        let method = name.as_str().and_then(|_| knowledge.method(name));
        let method = method.ok_or_else(|| refuse(knowledge.no_method(name).to_string()))?;
        if method.task() == task {
            let foreign =
                || refuse(format!("the method `{name}` is of a class that this object is not in"));
            own.push(scope.place(method.clause.id).ok_or_else(foreign)?);
        }
    }
    let mut plan = Plan { methods: scope.methods(task), scope };
    // Learned methods have no measured error rate, but those of a revision stand for written ones.
    if (world.is_trying_another(task) || world.max_error(task).is_some())
        && !knowledge.revised.contains_key(&Predicate::new(task, 2))
    {
        let written = |place: &u32| !knowledge.is_learned(plan.scope.clause(*place).id);
        plan.methods = plan.methods.iter().copied().filter(written).collect();
    }
    plan.put_first(&own);
    Ok((plan, !own.is_empty()))
}

/// The overlay of the facts that a problem lists.
pub(super) fn facts(problem: &Term, world: &World) -> Result<Option<Arc<Overlay>>> {
    let Some(listed) = problem.get(FACTS) else { return Ok(None) };
    let refuse = |message: String| SolveError::new(Fault::Invalid(message), None);
    let mut source = String::new();
    for fact in listed.items() {
        let text = fact
            .as_str()
            .ok_or_else(|| refuse(format!("{FACTS} lists facts as text, and {fact} is not text")))?
            .trim();
        source.extend([text, if text.is_empty() || text.ends_with('.') { "\n" } else { " .\n" }]);
    }
    let theory = Theory::read(FACTS, &source, world.budget.nesting)
        .map_err(|error| refuse(error.to_string()))?;
    if let Some(rule) =
        theory.clauses().iter().find(|clause| !clause.body.is_empty() || !clause.head.is_ground())
    {
        return Err(refuse(format!(
            "{FACTS} can only list facts without variables, and not {rule}"
        )));
    }
    Ok(Some(Overlay::new(theory.clauses(), world.knowledge.instrument)?.into()))
}
