//! Greedy best-first search, which estimates a state only when it is taken up.
//!
//! An action is helpful if the relaxed plan has it, and novel if it makes a fact hold which is new among states
//! that seem as far off. Five queues take turns. Four are ordered by the estimate: for the helpful, the helpful
//! and novel, the novel, and all actions, which makes it complete. The fifth is ordered by the goals left.

use std::collections::VecDeque;

use fixedbitset::FixedBitSet;
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::meter::{Meter, Spent};
use super::relaxed::Relaxed;
use super::space::{ActionId, Literal, Space, State};

/// Progress gives the two queues of helpful actions so many more turns.
const BOOST: i64 = 100;

/// Several actions that are taken as one, and how much nearer the goals that should be.
pub struct Leap {
    pub actions: Vec<ActionId>,
    pub gain: usize,
}

/// Gives the leaps from a state that has just been estimated.
pub type Leaper<'a> = dyn FnMut(&State, &Relaxed, &mut Meter) -> Result<Vec<Leap>, Spent> + 'a;

/// A state's number, and an action or, past those, a leap.
type Edge = (u32, u32);

#[derive(Default)]
struct Queue {
    by_estimate: Vec<VecDeque<Edge>>,
    least: usize,
    count: usize,
    turns: i64,
}

pub struct Greedy<'a> {
    space: &'a Space,
    goals: &'a [Literal],
    relaxed: Relaxed<'a>,
    states: IndexSet<State, RandomState>,
    /// How each state was first reached.
    edges: Vec<Edge>,
    /// How many of them have been looked at, which is all but perhaps the last.
    done: usize,
    leaps: Vec<Vec<ActionId>>,
    queues: [Queue; 5],
    /// The facts that have held, by the goals left and the estimate.
    seen: HashMap<(usize, usize), FixedBitSet>,
    nearest: usize,
}

impl Queue {
    fn push(&mut self, estimate: usize, edge: Edge, is_first: bool, meter: &mut Meter) {
        if self.by_estimate.len() <= estimate {
            self.by_estimate.resize_with(estimate + 1, VecDeque::new);
        }
        let equals = &mut self.by_estimate[estimate];
        if is_first {
            equals.push_front(edge)
        } else {
            equals.push_back(edge)
        }
        self.least = if self.count == 0 { estimate } else { self.least.min(estimate) };
        self.count += 1;
        meter.bytes += 2 * size_of::<Edge>();
    }

    fn pop(&mut self) -> Option<Edge> {
        (self.count, self.turns) = (self.count - 1, self.turns + 1);
        self.least += self.by_estimate[self.least..].iter().position(|own| !own.is_empty())?;
        self.by_estimate[self.least].pop_front()
    }
}

impl<'a> Greedy<'a> {
    pub fn new(
        space: &'a Space,
        start: &State,
        goals: &'a [Literal],
        meter: &mut Meter,
    ) -> Greedy<'a> {
        Greedy {
            space,
            goals,
            relaxed: Relaxed::new(space, goals, meter),
            states: [start.clone()].into_iter().collect(),
            edges: vec![(0, 0)],
            done: 0,
            leaps: Vec::new(),
            queues: Default::default(),
            seen: HashMap::default(),
            nearest: usize::MAX,
        }
    }

    /// A plan, or nothing if there is none. Without leaps, it can go on after it has spent its allowance.
    pub fn run(
        &mut self,
        meter: &mut Meter,
        leaper: &mut Leaper,
    ) -> Result<Option<Vec<ActionId>>, Spent> {
        let mut actions = Vec::new();
        loop {
            let last = self.states.len() - 1;
            if self.states[last].has_all(self.goals) {
                return Ok(Some(self.plan(last)));
            }
            meter.spend(0)?;
            if self.done == last {
                self.done += 1;
                self.expand(last, &mut actions, meter, leaper)?;
            }
            let open = self.queues.iter_mut().filter(|queue| queue.count > 0);
            let Some(edge) = open.min_by_key(|queue| queue.turns).and_then(Queue::pop) else {
                return Ok(None);
            };
            let from = &self.states[edge.0 as usize];
            let state = self
                .space
                .after(from, self.steps(&edge))
                .expect("only steps that apply are queued");
            let bytes = state.bytes();
            meter.add(3 * state.work());
            meter.nodes += 1;
            if self.states.insert(state) {
                meter.bytes += bytes;
                self.edges.push(edge);
            }
        }
    }

    fn expand(
        &mut self,
        number: usize,
        actions: &mut Vec<ActionId>,
        meter: &mut Meter,
        leaper: &mut Leaper,
    ) -> Result<(), Spent> {
        let (space, state) = (self.space, &self.states[number]);
        let Some(estimate) = self.relaxed.estimate(state, meter) else { return Ok(()) };
        if estimate < self.nearest {
            self.nearest = estimate;
            self.queues[..2].iter_mut().for_each(|queue| queue.turns -= BOOST);
        }
        meter.expanded += 1;
        meter.add(space.applicable(state, actions));
        let left = state.lacking(self.goals).count();
        let seen = self.seen.entry((left, estimate)).or_insert_with(|| {
            meter.bytes += state.bytes();
            FixedBitSet::with_capacity(space.consumers.len() / 2)
        });
        seen.extend(state.facts());
        for action in actions {
            let edge = (number as u32, *action);
            let added = space.action(*action).makes(state).filter(|own| own.holds());
            let news = added.filter(|own| !seen.put(own.fact())).count();
            let is_helpful = self.relaxed.is_helpful(*action);
            let gain =
                usize::from(is_helpful && self.relaxed.is_harmless(space.action(*action), state));
            let wanted = [is_helpful, is_helpful && news > 0, news > 0, true];
            for (queue, _) in self.queues.iter_mut().zip(wanted).filter(|(_, is_wanted)| *is_wanted)
            {
                queue.push(estimate - gain, edge, false, meter);
            }
            let scores = space
                .action(*action)
                .makes(state)
                .any(|own| !state.has(own) && self.relaxed.is_goal(own));
            if scores || is_helpful {
                self.queues[4].push(left - usize::from(scores), edge, false, meter);
            }
        }
        for Leap { actions, gain } in leaper(state, &self.relaxed, meter)? {
            let edge = (number as u32, (space.actions.len() + self.leaps.len()) as u32);
            meter.bytes += 48 + size_of_val(&actions[..]);
            self.leaps.push(actions);
            for queue in &mut self.queues[..2] {
                queue.push(estimate.saturating_sub(gain), edge, true, meter);
            }
        }
        Ok(())
    }

    fn steps<'b>(&'b self, (_, step): &'b Edge) -> &'b [ActionId] {
        match (*step as usize).checked_sub(self.space.actions.len()) {
            Some(leap) => &self.leaps[leap],
            None => std::slice::from_ref(step),
        }
    }

    fn plan(&self, mut state: usize) -> Vec<ActionId> {
        let mut plan = Vec::new();
        while state > 0 {
            plan.extend(self.steps(&self.edges[state]).iter().rev());
            state = self.edges[state].0 as usize;
        }
        plan.reverse();
        plan
    }
}
