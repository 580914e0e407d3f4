//! Runs a task's strategy on impasses, by proving `resolve(Strategy, Impasse, Answer)` for each.

use std::collections::BTreeMap;

use super::journal::Journal;
use super::primitives::{IMPASSE, Reply, Workspace};
use super::{Impasse, World};
use crate::memory::Resolution;
use crate::recall::{Distance, Index};
use crate::solve::{Fault, Instrument, Machine, SolveError, Stop};
use crate::term::Term;

/// How many steps pass between looks at whether the work is still wanted.
const TURN: u64 = 1 << 16;
/// How many strategies may wait on each other.
const DEEPEST: usize = 8;

type Result<T> = std::result::Result<T, SolveError>;

/// One inference method at work on one impasse.
struct Inference<'a> {
    number: usize,
    /// A machine for the task's strategy, and one for each that it has handed over to.
    machines: Machines,
    workspace: Workspace<'a>,
    journal: Option<Journal>,
}

type Machines = Vec<Box<Machine>>;

enum Turn {
    Paused,
    Nearest(usize),
    Done(Resolution),
}

/// Resolves impasses of one task, each as if it were alone, but with their searches sharing passes
/// over the columns. Gives nothing if it was `cancelled`.
pub fn resolve(
    world: &World,
    impasses: &[Impasse],
    cancelled: impl Fn() -> bool,
) -> Result<Option<Vec<Resolution>>> {
    let Some(Impasse { task, .. }) = impasses.first() else { return Ok(Some(Vec::new())) };
    let empty = Index::default();
    let index = world.precedents.get(task).unwrap_or(&empty);
    let strategy = world.strategy(task);

    let mut resolutions = vec![Resolution::default(); impasses.len()];
    let mut fresh = impasses.iter().enumerate();
    let (mut ready, mut idle) = (Vec::<Inference>::new(), Machines::new());
    let mut waiting: BTreeMap<usize, Vec<Inference>> = BTreeMap::new();
    while !cancelled() {
        if let Some(mut inference) = ready.pop() {
            match inference.advance(world, &mut idle)? {
                Turn::Paused => ready.push(inference),
                Turn::Nearest(count) => waiting.entry(count).or_default().push(inference),
                Turn::Done(resolution) => resolutions[inference.number] = resolution,
            }
        } else if let Some((number, impasse)) = fresh.next() {
            let workspace = Workspace::new(index, &impasse.problem);
            let title = || format!("impasse in {task}, for {:.100}", impasse.problem.to_string());
            let journal = world.tracer.clone().map(|tracer| Journal::new(tracer, title()));
            ready
                .push_mut(Inference { number, machines: Vec::new(), workspace, journal })
                .begin(&strategy, world, &mut idle)?;
        } else if let Some((count, group)) = waiting.pop_first() {
            let problems: Vec<&Term> =
                group.iter().map(|inference| inference.workspace.problem).collect();
            let sets = index.nearest(&problems, count, Distance::Overlap, u64::MAX);
            for (mut inference, set) in group.into_iter().zip(sets) {
                let handle = inference.workspace.keep(set);
                inference.reply(Some(&handle));
                ready.push(inference);
            }
        } else {
            return Ok(Some(resolutions));
        }
    }
    Ok(None)
}

impl Inference<'_> {
    fn begin(&mut self, strategy: &Term, world: &World, idle: &mut Machines) -> Result<()> {
        if self.machines.len() >= DEEPEST {
            return Err(self.blame(Fault::Invalid(format!(
                "strategies hand over to each other deeper than the limit of {DEEPEST}"
            ))));
        }
        let instrument =
            if self.journal.is_some() { Instrument::Traced } else { Instrument::Plain };
        let program = world
            .knowledge
            .defining(strategy)
            .map_err(|fault| self.blame(fault))?
            .program(instrument)?;
        let spare = idle.iter().rposition(|machine| machine.runs(&program));
        let mut machine =
            spare.map_or_else(|| Machine::new(program), |spare| idle.swap_remove(spare));
        let goal = Term::apply("resolve", [strategy.clone(), IMPASSE.into(), Term::Var(0)]);
        let caller = self.machines.last();
        machine.start(&goal, 1, caller.map_or(world.budget, |caller| caller.budget_left()), None);
        caller.into_iter().for_each(|caller| machine.share_steps(caller));
        self.machines.push(machine);
        if let Some(journal) = &mut self.journal {
            journal.write(self.machines.len(), &format!("strategy {strategy}"));
        }
        Ok(())
    }

    fn advance(&mut self, world: &World, idle: &mut Machines) -> Result<Turn> {
        let machine = self.machines.last_mut().expect("an inference that is done is not advanced");
        let answer = match machine.run(TURN)? {
            Stop::Paused => return Ok(Turn::Paused),
            Stop::Request(name, args) => return self.call(&name, &args, world, idle),
            Stop::Exhausted => None,
            Stop::Solution => Some(machine.result(0)?),
        };
        if answer.as_ref().is_some_and(|answer| !answer.is_ground()) {
            return Err(self.blame(Fault::Invalid(
                "the strategy holds, but leaves a variable in its answer".into(),
            )));
        }
        let finished = idle.push_mut(self.machines.pop().expect("it has just run"));
        if let Some(journal) = &mut self.journal {
            let depth = self.machines.len() + 2;
            journal.failures(depth, &finished.derivation(false));
            journal.write(
                depth,
                &answer.as_ref().map_or("no answer".into(), |answer| {
                    format!("answer {}", self.workspace.describe(answer))
                }),
            );
        }
        let Some(caller) = self.machines.last_mut() else {
            return Ok(Turn::Done(self.workspace.conclude(answer)));
        };
        caller.share_steps(finished);
        caller.reply(answer.as_ref());
        Ok(Turn::Paused)
    }

    fn call(
        &mut self,
        name: &str,
        args: &[Term],
        world: &World,
        idle: &mut Machines,
    ) -> Result<Turn> {
        if let Some(journal) = self.journal.as_mut().filter(|_| name != "strategy") {
            let args: Vec<String> = args.iter().map(|arg| self.workspace.describe(arg)).collect();
            journal.write(self.machines.len() + 1, &format!("{name}({})", args.join(", ")));
        }
        match self.workspace.call(name, args).map_err(|fault| self.blame(fault))? {
            Reply::Now(value) => self.reply(value.as_ref()),
            Reply::Strategy(other) => self.begin(&other, world, idle)?,
            // With nothing to search there is nothing to wait for, and the machine is free sooner.
            Reply::Nearest(_) if self.workspace.index.is_empty() => {
                let handle = self.workspace.keep(Vec::new());
                self.reply(Some(&handle));
            }
            Reply::Nearest(count) => return Ok(Turn::Nearest(count)),
        }
        Ok(Turn::Paused)
    }

    /// Answers a primitive, and charges the strategy for the sets that it has made.
    fn reply(&mut self, value: Option<&Term>) {
        let machine = self.machines.last_mut().expect("a machine has asked");
        let (steps, bytes) = self.workspace.take_cost();
        machine.charge(steps, bytes);
        machine.reply(value);
        if let Some(journal) = &mut self.journal {
            journal.finish(&value.map_or(" fails".into(), |value| {
                format!(" gives {}", self.workspace.describe(value))
            }));
        }
    }

    fn blame(&self, fault: Fault) -> SolveError {
        match self.machines.last() {
            Some(machine) => machine.blame(fault),
            None => SolveError::new(fault, None),
        }
    }
}
