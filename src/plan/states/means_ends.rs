//! Means-ends search, after PRODIGY: choose a goal and an action that gives it, and then take that action or
//! work on its conditions. A goal that recurs beneath itself fails, as does a state that recurs.
//!
//! It finishes one goal before it starts on another, so finding no plan does not show that there is none.

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::advice::Choice;
use super::guide::{Guide, Sought};
use super::meter::{Meter, Spent};
use super::space::{ActionId, Literal, Space, State};

/// A trace keeps so many events, no two of a kind.
const MOST_EVENTS: usize = 64;

/// An action that was tried for a goal.
pub struct Event {
    pub goal: Literal,
    pub action: ActionId,
    pub state: State,
    /// The steps that then achieved the goal, unless it failed.
    pub steps: Option<Vec<ActionId>>,
    kind: Vec<u32>,
}

/// An effect that is to give a goal, once its conditions hold. Each has a [`Fork`] of its own.
#[derive(Clone, Copy)]
struct Intention {
    goal: Literal,
    effect: u32,
}

/// A choice that can be taken back.
struct Fork {
    /// The fork of the intention whose conditions it works on, if not on the goals of the search.
    within: Option<usize>,
    /// The length of the plan here.
    length: usize,
    /// What is left to try, the next last.
    goals: Vec<Literal>,
    untried: Vec<Intention>,
    current: Option<Intention>,
    has_failed: bool,
    has_succeeded: bool,
}

struct Search<'a, 'b> {
    guide: &'a mut Guide<'b>,
    space: &'a Space,
    goals: &'a [Literal],
    forks: Vec<Fork>,
    /// The state before each step, and the one after them.
    states: IndexSet<State, RandomState>,
    plan: Vec<ActionId>,
}

impl Guide<'_> {
    pub fn means_ends(
        &mut self,
        space: &Space,
        start: &State,
        goals: &[Literal],
        meter: &mut Meter,
    ) -> Sought {
        let states = [start.clone()].into_iter().collect();
        let mut search =
            Search { guide: self, space, goals, forks: Vec::new(), states, plan: Vec::new() };
        let (mut within, held) = (None, meter.bytes);
        meter.expanded += 1;
        while !search.advance(within, meter)? {
            if !search.next(meter)? {
                return Ok(None);
            }
            within = Some(search.forks.len() - 1);
            meter.bytes = held + search.plan.len() * start.bytes() + search.forks.len() * 256;
        }
        Ok(Some(search.plan))
    }
}

impl Search<'_, '_> {
    fn state(&self) -> &State {
        &self.states[self.plan.len()]
    }

    fn intention(&self, fork: usize) -> Intention {
        self.forks[fork].current.expect("a fork that is worked within has chosen")
    }

    /// Takes each action whose conditions hold, from the innermost out. It says whether all the goals then
    /// hold, and otherwise leaves a new fork unless this way has failed.
    fn advance(&mut self, mut within: Option<usize>, meter: &mut Meter) -> Result<bool, Spent> {
        let lacking: Vec<Literal> = loop {
            let Some(fork) = within else { break self.state().lacking(self.goals).collect() };
            let (Intention { goal, effect }, state) = (self.intention(fork), self.state());
            if !state.has(goal) {
                let lacking: Vec<_> =
                    self.space.conditions(effect).filter(|own| !state.has(*own)).collect();
                if !lacking.is_empty() {
                    break lacking;
                }
                let action = self.space.effect(effect).0;
                meter.spend(3 * state.work())?;
                if !self.states.insert(self.space.action(action).after(state)) {
                    return Ok(false);
                }
                self.plan.push(action);
                meter.expanded += u64::from(!self.state().has_all(self.goals));
            }
            self.note(fork, true);
            within = self.forks[fork].within;
        };
        if lacking.is_empty() {
            return Ok(true);
        }
        for fork in std::iter::successors(within, |fork| self.forks[*fork].within) {
            meter.spend(lacking.len())?;
            if lacking.contains(&self.intention(fork).goal) {
                return Ok(false);
            }
        }
        meter.spend(64 + self.goals.len() + 8 * lacking.len())?;
        let situation =
            (&self.states[self.plan.len()], within.map(|fork| self.intention(fork).goal));
        if self.guide.choose(Choice::Node, vec![Default::default()], situation, meter)?.is_empty() {
            return Ok(false);
        }
        let candidates = self.guide.goal_candidates(&lacking);
        let order = self.guide.choose(Choice::Goal, candidates, situation, meter)?;
        self.forks.push(Fork {
            within,
            length: self.plan.len(),
            goals: order.into_iter().rev().map(|place| lacking[place]).collect(),
            untried: Vec::new(),
            current: None,
            has_failed: false,
            has_succeeded: false,
        });
        Ok(false)
    }

    /// Takes the next alternative of the latest fork that has one.
    fn next(&mut self, meter: &mut Meter) -> Result<bool, Spent> {
        while let Some(last) = self.forks.len().checked_sub(1) {
            self.plan.truncate(self.forks[last].length);
            self.states.truncate(self.plan.len() + 1);
            self.note(last, false);
            let fork = &mut self.forks[last];
            (fork.current, fork.has_succeeded) = (fork.untried.pop(), false);
            if fork.current.is_some() {
                meter.nodes += 1;
                return meter.spend(8).map(|()| true);
            }
            match fork.goals.pop() {
                Some(goal) => {
                    fork.has_failed = false;
                    self.forks[last].untried = self.means(goal, meter)?
                }
                None => drop(self.forks.pop()),
            }
        }
        Ok(false)
    }

    /// The ways to a goal, the first to try last: operators as they are written, and of one operator's
    /// bindings those that leave the fewest conditions.
    fn means(&mut self, goal: Literal, meter: &mut Meter) -> Result<Vec<Intention>, Spent> {
        let (ground, space, state) = (self.guide.ground, self.space, &self.states[self.plan.len()]);
        let mut effects = space.producers[goal.index()].clone();
        meter.spend(24 * effects.len())?;
        effects.sort_by_cached_key(|effect| {
            let lacking = space.conditions(*effect).filter(|own| !state.has(*own));
            (ground.instances[space.effect(*effect).0 as usize].0, lacking.count())
        });
        let heads = effects.iter().map(|effect| (ground.head(space.effect(*effect).0), true));
        let order =
            self.guide.choose(Choice::Operator, heads.collect(), (state, Some(goal)), meter)?;
        Ok(order
            .into_iter()
            .rev()
            .map(|place| Intention { goal, effect: effects[place] })
            .collect())
    }

    /// Notes that a fork's intention has been met, or is being given up. A success is only worth tracing if
    /// another action was tried first.
    fn note(&mut self, fork: usize, is_met: bool) {
        let fork = &mut self.forks[fork];
        let Some(Intention { goal, effect }) = fork.current.filter(|_| !fork.has_succeeded) else {
            return;
        };
        (fork.has_succeeded, fork.has_failed) = (is_met, fork.has_failed || !is_met);
        let (ground, state) = (self.guide.ground, &self.states[fork.length]);
        let trace =
            self.guide.trace.as_mut().filter(|own| fork.has_failed && own.len() < MOST_EVENTS);
        let Some(trace) = trace else { return };
        let action = self.space.effect(effect).0;
        let lacking = self.space.conditions(effect).filter(|own| !state.has(*own));
        let predicates = [goal].into_iter().chain(lacking).map(|own| ground.atom(own)[0]);
        let kind: Vec<u32> =
            predicates.chain([ground.head(action)[0], u32::from(is_met)]).collect();
        if trace.iter().all(|event| event.kind != kind) {
            let steps = is_met.then(|| self.plan[fork.length..].to_vec());
            trace.push(Event { goal, action, state: state.clone(), steps, kind });
        }
    }
}
