//! A state-space planner, which takes advice.
//!
//! Without advice it is a complete heuristic search. With it, that search and one by the advice take turns, and
//! each has the whole allowance. So advice can cost time, but never a plan.

mod advice;
mod cases;
mod control;
mod facts;
mod greedy;
mod ground;
mod guide;
mod levels;
mod macros;
mod means_ends;
mod meter;
mod pattern;
mod relaxed;
mod schema;
mod space;
mod steps;
#[cfg(test)]
mod tests;

pub use ground::{Ground, Unground};
pub use guide::Use;
pub use meter::{Allowance, Meter, Spent};
pub use steps::{Carried, Taken};

use crate::term::Term;
use advice::Advice;
use greedy::Greedy;
use guide::{Guide, Sought};

/// Advice first gets the work of so many estimates for each goal, and each turn is so many times the last.
/// The plain search follows each with twice as much.
const HEAD_START: u64 = 8;
const GROWTH: u64 = 4;

/// How a search ended.
#[derive(Debug, PartialEq)]
pub enum Ending {
    /// Each step, with what it is for.
    Plan(Vec<(Term, Option<Term>)>),
    /// There is no plan, since this goal cannot be reached even if nothing is ever undone,
    Hopeless(Term),
    /// or since every state that could lead to the goals has been searched.
    Exhausted,
    Spent(Spent),
    /// Means-ends search alone was asked for, and ran out of alternatives.
    Stuck,
}

/// Which search gave the ending.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Heuristic,
    Advised,
    MeansEnds,
}

#[derive(Debug)]
pub struct Searched {
    pub ending: Ending,
    pub method: Method,
    pub work: u64,
    pub expanded: u64,
    pub nodes: u64,
    /// One for each item of advice.
    pub uses: Vec<Use>,
    /// The length of the plan at each level, if it was made by abstraction.
    pub lengths: Vec<usize>,
    /// `failed(Goal, Action, State)` and `achieved(Goal, Steps, State)`, from means-ends search alone.
    pub trace: Vec<Term>,
}

impl Searched {
    /// One whose problem was too large to ground, and which had so many items of advice.
    pub fn unbegun(spent: Spent, advice: usize) -> Searched {
        Searched {
            ending: Ending::Spent(spent),
            method: Method::Heuristic,
            work: 0,
            expanded: 0,
            nodes: 0,
            uses: vec![Use::default(); advice],
            lengths: Vec::new(),
            trace: Vec::new(),
        }
    }
}

impl Ground {
    /// # Errors
    /// An item of advice is malformed.
    pub fn search(&self, advice: &[Term], allowed: Allowance) -> Result<Searched, String> {
        let advice = Advice::read(advice, self)?;
        let mut guide = Guide::new(self, &advice);
        let [mut plain, mut guided] = [(); 2].map(|()| Meter::new(allowed));
        let (mut search, mut is_guided) = (None, advice.count > 0);
        let mut turn = HEAD_START * self.space.size as u64 * (self.goals.len() as u64 + 4);
        let (found, by_advice) = loop {
            if !self.hopeless.is_empty() {
                break (Ok(None), false);
            }
            if is_guided {
                (guided.allowed.work, guided.bytes) =
                    (allowed.work.min(guided.work.saturating_add(turn)), 0);
                match guide.solve(&mut guided) {
                    Ok(Some(plan)) if self.is_plan(&plan) => break (Ok(Some(plan)), true),
                    ended => is_guided = ended == Err(Spent::Work) && guided.work <= allowed.work,
                }
            }
            plain.allowed.work =
                if is_guided { allowed.work.min(turn.saturating_mul(2)) } else { allowed.work };
            let search = search.get_or_insert_with(|| {
                Greedy::new(&self.space, &self.start, &self.goals, &mut plain)
            });
            match search.run(&mut plain, &mut |_, _, _| Ok(Vec::new())) {
                Err(Spent::Work) if is_guided => turn = turn.saturating_mul(GROWTH),
                ended => break (ended, false),
            }
        };
        Ok(self.report(found, guide, by_advice, &[plain, guided]))
    }

    /// Means-ends search alone, with a trace to learn from. Its plan is given as it was found.
    ///
    /// # Errors
    /// An item of advice is malformed.
    pub fn trace(&self, advice: &[Term], allowed: Allowance) -> Result<Searched, String> {
        let advice = Advice::read(advice, self)?;
        let mut guide =
            Guide { by_means_ends: true, trace: Some(Vec::new()), ..Guide::new(self, &advice) };
        let mut meter = Meter::new(allowed);
        let found = if self.hopeless.is_empty() { guide.solve(&mut meter) } else { Ok(None) };
        Ok(self.report(found, guide, true, &[meter]))
    }

    /// Levels that hide the conditions of an effect can give steps that are no plan.
    fn is_plan(&self, plan: &[u32]) -> bool {
        self.space.after(&self.start, plan).is_some_and(|end| end.has_all(&self.goals))
    }

    fn report(&self, found: Sought, guide: Guide, by_advice: bool, meters: &[Meter]) -> Searched {
        let ending = match found.map(|plan| plan.filter(|plan| self.is_plan(plan))) {
            Ok(Some(plan)) => {
                let plan = if guide.trace.is_some() { plan } else { self.shortened(plan) };
                let step = |(id, purpose): (&u32, Option<_>)| {
                    (self.show_action(*id), purpose.map(|own| self.show(own)))
                };
                Ending::Plan(plan.iter().zip(self.purposes(&plan)).map(step).collect())
            }
            _ if let Some(goal) = self.hopeless.first() => Ending::Hopeless(goal.clone()),
            Ok(None) if by_advice => Ending::Stuck,
            Ok(None) => Ending::Exhausted,
            Err(spent) => Ending::Spent(spent),
        };
        let event = |means_ends::Event { goal, action, state, steps, .. }| {
            let steps =
                steps.map(|steps| steps.into_iter().map(|id| self.show_action(id)).collect());
            let (name, how) =
                steps.map_or_else(|| ("failed", self.show_action(action)), |own| ("achieved", own));
            Term::apply(name, [self.show(goal), how, self.show_state(&state)])
        };
        Searched {
            ending,
            method: match (by_advice, guide.by_means_ends) {
                (false, _) => Method::Heuristic,
                (true, false) => Method::Advised,
                (true, true) => Method::MeansEnds,
            },
            work: meters.iter().map(|own| own.work).sum(),
            expanded: meters.iter().map(|own| own.expanded).sum(),
            nodes: meters.iter().map(|own| own.nodes).sum(),
            uses: guide.uses,
            lengths: if by_advice { guide.lengths } else { Vec::new() },
            trace: guide.trace.into_iter().flatten().map(event).collect(),
        }
    }
}
