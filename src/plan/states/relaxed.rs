//! Hoffmann and Nebel's estimate: the length of a plan that ignores what actions undo.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use fixedbitset::FixedBitSet;

use super::meter::Meter;
use super::space::{Action, ActionId, Literal, Space, State};

const NEVER: u32 = u32::MAX;
/// Sums of costs can grow without bound, and stop here.
const DEAREST: u32 = 1 << 30;

pub struct Relaxed<'a> {
    space: &'a Space,
    goals: &'a [Literal],
    is_goal: FixedBitSet,
    /// For each effect, how many conditions it waits for, and the cost of the others.
    waiting: Vec<(u32, u32)>,
    afresh: Vec<(u32, u32)>,
    unconditional: Vec<u32>,
    /// For each literal, its cost and the effect that gives it for that.
    best: Vec<(u32, u32)>,
    queue: BinaryHeap<Reverse<(u32, Literal)>>,
    /// The literals that the latest plan has to make so.
    needed: FixedBitSet,
    chosen: FixedBitSet,
    /// For each literal of the state, how many of that plan's steps and goals rely on it.
    reliance: Vec<u32>,
}

impl<'a> Relaxed<'a> {
    pub fn new(space: &'a Space, goals: &'a [Literal], meter: &mut Meter) -> Relaxed<'a> {
        let (literals, effects) = (space.consumers.len(), 0..space.effects.len() as u32);
        let afresh: Vec<_> =
            effects.clone().map(|own| (space.conditions(own).count() as u32, 1)).collect();
        let mut is_goal = FixedBitSet::with_capacity(literals);
        is_goal.extend(goals.iter().map(|goal| goal.index()));
        meter.add(afresh.len() + literals);
        Relaxed {
            space,
            goals,
            is_goal,
            unconditional: effects.filter(|own| afresh[*own as usize].0 == 0).collect(),
            waiting: afresh.clone(),
            afresh,
            best: vec![(NEVER, 0); literals],
            reliance: vec![0; literals],
            queue: BinaryHeap::new(),
            needed: FixedBitSet::with_capacity(literals),
            chosen: FixedBitSet::with_capacity(space.actions.len()),
        }
    }

    /// How far the goals seem to be. If even this finds no plan, there is none.
    pub fn estimate(&mut self, state: &State, meter: &mut Meter) -> Option<usize> {
        meter.add(self.waiting.len() / 4 + self.best.len());
        self.waiting.copy_from_slice(&self.afresh);
        self.best.fill((NEVER, 0));
        self.queue.clear();
        state.literals().for_each(|literal| self.best[literal.index()].0 = 0);
        (0..self.unconditional.len()).for_each(|place| self.offer(self.unconditional[place], 1));
        state.literals().for_each(|literal| meter.add(self.settle(literal, 0)));
        let mut left = self.is_goal.ones().filter(|goal| self.best[*goal].0 > 0).count();
        while left > 0 {
            let Reverse((cost, literal)) = self.queue.pop()?;
            if cost == self.best[literal.index()].0 {
                left -= usize::from(self.is_goal[literal.index()]);
                meter.add(8 + self.settle(literal, cost));
            }
        }
        Some(self.extract(meter))
    }

    /// Whether the latest plan has this action.
    pub fn is_helpful(&self, action: ActionId) -> bool {
        self.chosen[action as usize]
    }

    /// Whether an action of that plan undoes nothing that the rest of it relies on.
    pub fn is_harmless(&self, action: &Action, state: &State) -> bool {
        let mut undone = action.makes(state).map(Literal::opposite);
        undone.all(|own| self.reliance[own.index()] <= u32::from(action.needs.contains(&own)))
    }

    pub fn is_goal(&self, literal: Literal) -> bool {
        self.is_goal[literal.index()]
    }

    pub fn needs(&self, literal: Literal) -> bool {
        self.needed[literal.index()]
    }

    /// Tells the effects that need a literal what it costs, and returns the work.
    fn settle(&mut self, literal: Literal, cost: u32) -> usize {
        let (consumers, mut work) = (&self.space.consumers[literal.index()], 0);
        for effect in consumers {
            let (count, sum) = &mut self.waiting[*effect as usize];
            (*count, *sum) = (*count - 1, (*sum + cost).min(DEAREST));
            if let (0, sum) = (*count, *sum) {
                work += 3;
                self.offer(*effect, sum);
            }
        }
        work + consumers.len()
    }

    fn offer(&mut self, effect: u32, cost: u32) {
        for literal in &self.space.effect(effect).1.makes {
            let index = literal.index();
            if cost < self.best[index].0 {
                self.best[index] = (cost, effect);
                if self.is_goal[index] || !self.space.consumers[index].is_empty() {
                    self.queue.push(Reverse((cost, *literal)));
                }
            }
        }
    }

    fn extract(&mut self, meter: &mut Meter) -> usize {
        self.needed.clear();
        self.chosen.clear();
        self.reliance.fill(0);
        let (mut open, mut length) = (self.goals.to_vec(), 0);
        while let Some(literal) = open.pop() {
            let (cost, effect) = self.best[literal.index()];
            meter.add(2);
            self.reliance[literal.index()] += u32::from(cost == 0);
            if cost > 0 && !self.needed.put(literal.index()) {
                length += usize::from(!self.chosen.put(self.space.effect(effect).0 as usize));
                open.extend(self.space.conditions(effect));
            }
        }
        length
    }
}
