//! Runs a task's strategy on impasses, by proving `resolve(Strategy, Impasse, Answer)` for each.

use std::collections::BTreeMap;

use super::primitives::{Reply, Workspace};
use super::{Impasse, World};
use crate::memory::Resolution;
use crate::recall::{Distance, Index};
use crate::solve::{Machine, SolveError, Stop};
use crate::term::Term;

/// How many steps pass between looks at whether the work is still wanted.
const TURN: u64 = 1 << 16;

/// One inference method at work on one impasse.
struct Inference<'a> {
    number: usize,
    machine: Box<Machine>,
    workspace: Workspace<'a>,
}

/// Resolves impasses of one task, each as if it were alone, but with their searches sharing passes
/// over the columns. Gives nothing if it was `cancelled`.
pub fn resolve(
    world: &World,
    impasses: &[Impasse],
    cancelled: impl Fn() -> bool,
) -> Result<Option<Vec<Resolution>>, SolveError> {
    let Some(Impasse { task, .. }) = impasses.first() else { return Ok(Some(Vec::new())) };
    let empty = Index::default();
    let index = world.precedents.get(task).unwrap_or(&empty);
    let goal =
        Term::apply("resolve", [world.knowledge.strategy(task), "$impasse".into(), Term::Var(0)]);

    let mut resolutions = vec![Resolution::default(); impasses.len()];
    let (mut fresh, mut ready, mut idle) = (0..impasses.len(), Vec::new(), None);
    let mut waiting: BTreeMap<usize, Vec<Inference>> = BTreeMap::new();
    while !cancelled() {
        let next = ready.pop().or_else(|| {
            let number = fresh.next()?;
            let mut machine = idle
                .take()
                .unwrap_or_else(|| Machine::new(world.knowledge.strategy_program.clone()));
            machine.start(&goal, 1, world.budget, None);
            Some(Inference { number, machine, workspace: Workspace::new(index) })
        });
        if let Some(mut inference) = next {
            match inference.advance()? {
                Turn::Paused => ready.push(inference),
                Turn::Nearest(count) => waiting.entry(count).or_default().push(inference),
                Turn::Done(resolution) => {
                    (resolutions[inference.number], idle) = (resolution, Some(inference.machine))
                }
            }
        } else if let Some((count, group)) = waiting.pop_first() {
            let problems: Vec<&Term> =
                group.iter().map(|inference| &impasses[inference.number].problem).collect();
            for (mut inference, set) in
                group.into_iter().zip(index.nearest(&problems, count, Distance::Overlap, u64::MAX))
            {
                inference.machine.reply(Some(&inference.workspace.keep(set)));
                ready.push(inference);
            }
        } else {
            return Ok(Some(resolutions));
        }
    }
    Ok(None)
}

enum Turn {
    Paused,
    Nearest(usize),
    Done(Resolution),
}

impl Inference<'_> {
    fn advance(&mut self) -> Result<Turn, SolveError> {
        match self.machine.run(TURN)? {
            Stop::Paused => {}
            Stop::Exhausted => return Ok(Turn::Done(Resolution::default())),
            Stop::Solution => {
                return Ok(Turn::Done(
                    self.workspace.conclude(Some(self.machine.result(0)?).filter(Term::is_ground)),
                ));
            }
            Stop::Request(name, args) => match self
                .workspace
                .call(&name, &args)
                .map_err(|fault| self.machine.blame(fault))?
            {
                Reply::Now(value) => self.machine.reply(value.as_ref()),
                // With nothing to search there is nothing to wait for, and the machine is free sooner.
                Reply::Nearest(_) if self.workspace.index.is_empty() => {
                    self.machine.reply(Some(&self.workspace.keep(Vec::new())))
                }
                Reply::Nearest(count) => return Ok(Turn::Nearest(count)),
            },
        }
        Ok(Turn::Paused)
    }
}
