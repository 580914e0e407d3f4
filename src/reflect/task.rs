//! The task loop: feedback on this very problem, then the written methods, then the strategy.
//!
//! A declared task that a clause calls goes through the same loop, on a machine of its own, while
//! its caller waits in the frame below.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Impasse, World};
use crate::memory::{Basis, Outcome, Resolution, Subtask};
use crate::recall::FACTS;
use crate::solve::{Derivation, Fault, Machine, Overlay, SolveError, Stop};
use crate::term::{Term, Text};
use crate::theory::{Clause, Expander, Theory};

type Result<T> = std::result::Result<T, SolveError>;

/// Idle machines for one program, whose buffers the next solve can use.
#[derive(Default)]
#[expect(clippy::vec_box, reason = "a machine is large, and moves in and out of frames")]
pub struct Machines(Vec<Box<Machine>>);

/// Why [`Attempt::advance`] returned.
#[derive(Debug)]
pub enum Progress {
    /// The steps allowed for this call are used.
    Paused,
    /// It needs [`Attempt::resolve`].
    Impasse(Impasse),
    /// The task that was asked is finished.
    Done(Outcome),
    /// A query's next solution, if there is one.
    Solution(Option<Vec<Term>>),
}

enum State {
    New,
    Running(Box<Machine>),
    /// So many methods failed, and the strategy has not replied yet.
    Stuck(u32),
    Finished(Outcome),
}

struct Frame {
    task: Text,
    problem: Term,
    state: State,
}

/// One ask or one query, from its start to its end.
#[derive(Default)]
pub struct Attempt {
    frames: Vec<Frame>,
    /// For a query, how many variables its goal has. The goal is then the first frame.
    query: Option<usize>,
    overlay: Option<Arc<Overlay>>,
    /// The subtasks that have finished, and where each is in that list.
    subtasks: Vec<Subtask>,
    remembered: HashMap<(Text, Term), usize>,
    /// How the first frame's methods fared, if that was asked for.
    pub derivation: Option<Derivation>,
}

impl Attempt {
    pub fn ask(task: Text, problem: Term, world: &World) -> Result<Attempt> {
        let overlay = facts(&problem, world)?;
        Ok(Attempt {
            frames: vec![Frame { task, problem, state: State::New }],
            overlay,
            ..Attempt::default()
        })
    }

    /// Tries a task's methods again in a traced world, taking its subtasks from the record.
    /// `asked` is the problem of the ask that it was part of.
    pub fn retrace(
        task: Text,
        problem: Term,
        asked: &Term,
        subtasks: &[Subtask],
        world: &World,
    ) -> Result<Attempt> {
        let frames = vec![Frame { task, problem, state: State::New }];
        let mut attempt = Attempt {
            frames,
            overlay: facts(asked, world)?,
            derivation: Some(Derivation::default()),
            ..Attempt::default()
        };
        subtasks.iter().for_each(|subtask| attempt.remember(subtask.clone()));
        Ok(attempt)
    }

    pub fn query(goal: &Clause, world: &World) -> Attempt {
        let (mut expander, mut goals) =
            (Expander { variables: goal.names.len() as u32 }, Vec::new());
        goal.body.iter().for_each(|condition| expander.goal(condition, &mut goals));
        let mut machine = Machine::new(world.knowledge.program.clone());
        machine.start(&Expander::conjunction(&goals), goal.names.len(), world.budget, None);
        let frames = vec![Frame {
            task: Text::default(),
            problem: Term::Null,
            state: State::Running(machine),
        }];
        Attempt { frames, query: Some(goal.names.len()), ..Attempt::default() }
    }

    /// Works until there is something to report, or for about `steps`.
    pub fn advance(&mut self, world: &World, idle: &mut Machines, steps: u64) -> Result<Progress> {
        loop {
            let depth = self.frames.len();
            let frame = self.frames.last_mut().expect("a finished attempt is not advanced");
            match std::mem::replace(&mut frame.state, State::New) {
                State::New => self.begin(world, idle),
                State::Stuck(failed) => {
                    frame.state = State::Stuck(failed);
                    tracing::debug!(task = %frame.task, failed, "impasse");
                    return Ok(Progress::Impasse(Impasse {
                        task: frame.task.clone(),
                        problem: frame.problem.clone(),
                    }));
                }
                State::Finished(outcome) if depth == 1 => return Ok(Progress::Done(outcome)),
                State::Finished(outcome) => {
                    let Frame { task, problem, .. } = self.frames.pop().expect("it was just seen");
                    self.caller().hold(outcome.answer.as_ref().map_or(0, Term::size) * 8)?;
                    self.caller().reply(outcome.answer.as_ref());
                    self.remember(Subtask { task, problem, outcome });
                    // A loop over many subtasks must give way too, so a finished one ends a short turn.
                    if (self.subtasks.len() as u64).is_multiple_of((steps / 64).max(1)) {
                        return Ok(Progress::Paused);
                    }
                }
                State::Running(mut machine) => {
                    let stop = machine.run(steps)?;
                    if let Some(progress) = self.stopped(stop, machine, world, idle)? {
                        return Ok(progress);
                    }
                }
            }
        }
    }

    /// Takes the strategy's reply to the impasse that the attempt stopped at.
    pub fn resolve(&mut self, resolution: Resolution, world: &World) {
        let Frame { task, state, .. } = self.frames.last_mut().expect("an impasse has a frame");
        let State::Stuck(failed) = *state else { panic!("there is no impasse to resolve") };
        let answer = resolution
            .answer
            .clone()
            .or_else(|| world.knowledge.declared.get(task)?.fallback.clone());
        *state = State::Finished(Outcome { answer, failed, basis: Basis::Impasse(resolution) });
    }

    /// The memory that its machines hold. It is 0 before they start and after they finish.
    pub fn bytes(&self) -> usize {
        self.frames
            .iter()
            .map(
                |frame| {
                    if let State::Running(machine) = &frame.state { machine.bytes() } else { 0 }
                },
            )
            .sum()
    }

    /// The problem that was asked, and the subtasks that it called.
    pub fn into_record(mut self) -> (Term, Vec<Subtask>) {
        (self.frames.swap_remove(0).problem, self.subtasks)
    }

    fn begin(&mut self, world: &World, idle: &mut Machines) {
        let (frame, callers) = self.frames.split_last_mut().expect("there is a frame to begin");
        frame.state = if let Some((episode, answer)) =
            world.precedents.get(&frame.task).and_then(|index| index.correction(&frame.problem))
        {
            State::Finished(Outcome {
                answer: Some(answer.clone()),
                failed: 0,
                basis: Basis::Feedback(episode),
            })
        } else {
            let mut machine =
                idle.0.pop().unwrap_or_else(|| Machine::new(world.knowledge.program.clone()));
            let caller = callers.last().and_then(|caller| {
                if let State::Running(caller) = &caller.state { Some(caller) } else { None }
            });
            let budget = caller.map_or(world.budget, |caller| caller.budget_left());
            machine.start_task(&frame.task, &frame.problem, budget, self.overlay.as_ref());
            caller.into_iter().for_each(|caller| machine.share_steps(caller));
            State::Running(machine)
        };
    }

    /// Deals with why the top frame's machine stopped.
    fn stopped(
        &mut self,
        stop: Stop,
        mut machine: Box<Machine>,
        world: &World,
        idle: &mut Machines,
    ) -> Result<Option<Progress>> {
        let top = self.frames.len() - 1;
        let (mut progress, mut subtask) = (None, None);
        match (stop, self.query.filter(|_| top == 0)) {
            (Stop::Paused, _) => progress = Some(Progress::Paused),
            (Stop::Request(task, mut args), _) => {
                subtask = self.call(task, args.remove(0), &mut machine, world)?
            }
            (Stop::Exhausted, Some(_)) => progress = Some(Progress::Solution(None)),
            (Stop::Solution, Some(count)) => {
                progress = Some(Progress::Solution(Some(
                    (0..count).map(|index| machine.result(index)).collect::<Result<_>>()?,
                )))
            }
            (stop, None) => {
                let solved = stop == Stop::Solution;
                self.frames[top].state = if solved {
                    State::Finished(answered(&mut machine)?)
                } else {
                    State::Stuck(machine.methods_tried() as u32)
                };
                self.derivation
                    .iter_mut()
                    .for_each(|derivation| *derivation = machine.derivation(solved));
                if let Some(Frame { state: State::Running(caller), .. }) =
                    top.checked_sub(1).map(|below| &mut self.frames[below])
                {
                    caller.share_steps(&machine);
                }
                idle.0.push(machine);
                return Ok(None);
            }
        }
        self.frames[top].state = State::Running(machine);
        self.frames.extend(subtask);
        Ok(progress)
    }

    /// Replies to a call of a declared task if its answer is remembered, and else makes its frame.
    fn call(
        &mut self,
        task: Text,
        mut problem: Term,
        machine: &mut Machine,
        world: &World,
    ) -> Result<Option<Frame>> {
        if !problem.is_ground() {
            return Err(machine.blame(Fault::Unbound("a declared task's problem")));
        }
        if let Some(index) = world.precedents.get(&task) {
            let misfit = |(path, kind, value)| {
                Fault::Invalid(format!(
                    "task {task} reads `{path}` as a {kind}, and {value} is not one"
                ))
            };
            if let Some(found) = index.schema.conform("", &mut problem) {
                return Err(machine.blame(misfit(found)));
            }
        }
        let key = (task, problem);
        if let Some(&known) = self.remembered.get(&key) {
            machine.reply(self.subtasks[known].outcome.answer.as_ref());
            return Ok(None);
        }
        let nesting = world.budget.nesting;
        if self.frames.len() > nesting {
            let message =
                format!("calls of task {} are nested deeper than the limit of {nesting}", key.0);
            return Err(machine.blame(Fault::Invalid(message)));
        }
        machine.hold(key.1.size() * 8 + 2 * size_of::<Subtask>())?;
        Ok(Some(Frame { task: key.0, problem: key.1, state: State::New }))
    }

    fn caller(&mut self) -> &mut Machine {
        let Some(Frame { state: State::Running(machine), .. }) = self.frames.last_mut() else {
            unreachable!("only a running frame calls")
        };
        machine
    }

    fn remember(&mut self, subtask: Subtask) {
        self.remembered
            .insert((subtask.task.clone(), subtask.problem.clone()), self.subtasks.len());
        self.subtasks.push(subtask);
    }
}

fn answered(machine: &mut Machine) -> Result<Outcome> {
    let answer = machine.result(0)?;
    let method = machine.method().expect("only a method gives a solution");
    if !answer.is_ground() {
        return Err(SolveError::new(
            Fault::Invalid("the method holds, but leaves a variable in its answer".into()),
            Some(method),
        ));
    }
    Ok(Outcome {
        answer: Some(answer),
        failed: machine.methods_tried() as u32 - 1,
        basis: Basis::Method(method.id),
    })
}

/// The overlay of the facts that a problem lists.
fn facts(problem: &Term, world: &World) -> Result<Option<Arc<Overlay>>> {
    let Some(listed) = problem.as_record().and_then(|record| record.get(FACTS)) else {
        return Ok(None);
    };
    let refuse = |message: String| SolveError::new(Fault::Invalid(message), None);
    let mut source = String::new();
    for fact in if let Term::List(facts) = listed { facts } else { std::slice::from_ref(listed) } {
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
    Ok(Some(Overlay::new(theory.clauses(), &world.knowledge.program)?.into()))
}
