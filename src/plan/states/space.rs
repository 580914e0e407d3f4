//! States, and the actions that lead from one to another. Every search works on these.

use fixedbitset::FixedBitSet;

/// That a fact which can change holds, or that it does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Literal(u32);

/// The facts that hold, of those that can change.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct State(FixedBitSet);

/// An action's place in its [`Space`].
pub type ActionId = u32;

/// An operator with values for its variables.
#[derive(Clone, Debug, Default)]
pub struct Action {
    pub needs: Box<[Literal]>,
    /// One that has none is never taken.
    pub effects: Box<[Effect]>,
}

#[derive(Clone, Debug)]
pub struct Effect {
    pub when: Box<[Literal]>,
    pub makes: Box<[Literal]>,
}

pub struct Space {
    pub actions: Vec<Action>,
    /// Each effect, as its action and its place in that. They are numbered in this order.
    pub effects: Vec<(ActionId, u32)>,
    /// For each literal, the effects that need it.
    pub consumers: Vec<Vec<u32>>,
    /// For each literal, the effects that make it.
    pub producers: Vec<Vec<u32>>,
    /// For each fact, actions that need it. Each is under one fact, or else in the last list.
    watchers: Vec<Vec<ActionId>>,
    /// The work of going through it once.
    pub size: usize,
}

impl Literal {
    pub fn new(fact: usize, holds: bool) -> Literal {
        Literal((fact as u32) << 1 | u32::from(!holds))
    }

    pub fn fact(self) -> usize {
        self.0 as usize >> 1
    }

    pub fn holds(self) -> bool {
        self.0 & 1 == 0
    }

    pub fn opposite(self) -> Literal {
        Literal(self.0 ^ 1)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl State {
    /// One in which the first so many facts hold.
    pub fn new(facts: usize, holding: usize) -> State {
        let mut bits = FixedBitSet::with_capacity(facts);
        bits.insert_range(..holding);
        State(bits)
    }

    pub fn has(&self, literal: Literal) -> bool {
        self.0.contains(literal.fact()) == literal.holds()
    }

    pub fn has_all(&self, literals: &[Literal]) -> bool {
        literals.iter().all(|literal| self.has(*literal))
    }

    pub fn lacking<'a>(&'a self, literals: &'a [Literal]) -> impl Iterator<Item = Literal> + 'a {
        literals.iter().copied().filter(|literal| !self.has(*literal))
    }

    pub fn facts(&self) -> impl Iterator<Item = usize> {
        self.0.ones()
    }

    /// For each fact, the literal that holds.
    pub fn literals(&self) -> impl Iterator<Item = Literal> {
        (0..self.0.len()).map(|fact| Literal::new(fact, self.0.contains(fact)))
    }

    /// The literals that hold in a later state, and not in this one.
    pub fn changes<'a>(&'a self, later: &'a State) -> impl Iterator<Item = Literal> + 'a {
        self.0.symmetric_difference(&later.0).map(|fact| Literal::new(fact, later.0.contains(fact)))
    }

    /// About how much it takes to store one, with its place in a table.
    pub fn bytes(&self) -> usize {
        80 + self.0.len() / 8
    }

    /// The work of making one.
    pub fn work(&self) -> usize {
        16 + self.0.len() / 128
    }
}

impl Action {
    pub fn can_follow(&self, state: &State) -> bool {
        !self.effects.is_empty() && state.has_all(&self.needs)
    }

    /// What it makes so in a state.
    pub fn makes<'a>(&'a self, state: &'a State) -> impl Iterator<Item = Literal> + Clone + 'a {
        let firing = self.effects.iter().filter(|effect| state.has_all(&effect.when));
        firing.flat_map(|effect| effect.makes.iter().copied())
    }

    /// A fact that is both added and deleted holds.
    pub fn after(&self, state: &State) -> State {
        let mut next = state.clone();
        for holds in [false, true] {
            let made = self.makes(state).filter(|literal| literal.holds() == holds);
            made.for_each(|literal| next.0.set(literal.fact(), holds));
        }
        next
    }
}

impl Space {
    pub fn new(facts: usize, actions: Vec<Action>) -> Space {
        let [mut consumers, mut producers] = [(); 2].map(|()| vec![Vec::new(); 2 * facts]);
        let (mut effects, mut size) = (Vec::new(), 2 * facts);
        for (id, action) in (0..).zip(&actions) {
            for (place, Effect { when, makes }) in (0..).zip(&action.effects) {
                let number = effects.len() as u32;
                effects.push((id, place));
                action.needs.iter().chain(when).for_each(|own| consumers[own.index()].push(number));
                makes.iter().for_each(|own| producers[own.index()].push(number));
                size += action.needs.len() + when.len() + makes.len();
            }
        }
        let mut watchers = vec![Vec::new(); facts + 1];
        for (id, action) in (0..).zip(&actions) {
            let needed = action.needs.iter().filter(|own| own.holds());
            let rarest = needed.min_by_key(|own| consumers[own.index()].len());
            watchers[rarest.map_or(facts, |own| own.fact())].push(id);
        }
        Space { actions, effects, consumers, producers, watchers, size }
    }

    pub fn action(&self, id: ActionId) -> &Action {
        &self.actions[id as usize]
    }

    /// The action that has an effect, and that effect.
    pub fn effect(&self, number: u32) -> (ActionId, &Effect) {
        let (id, place) = self.effects[number as usize];
        (id, &self.action(id).effects[place as usize])
    }

    /// All that must hold for an effect to come about.
    pub fn conditions(&self, number: u32) -> impl Iterator<Item = Literal> + Clone {
        let (id, effect) = self.effect(number);
        self.action(id).needs.iter().chain(&effect.when).copied()
    }

    /// Lists the actions that can be taken in a state, as they were written, and returns the work.
    pub fn applicable(&self, state: &State, found: &mut Vec<ActionId>) -> usize {
        let lists = state.facts().chain([self.watchers.len() - 1]);
        found.clear();
        lists.for_each(|fact| found.extend_from_slice(&self.watchers[fact]));
        let work = 2 * found.len();
        found.retain(|id| self.action(*id).can_follow(state));
        found.sort_unstable();
        work + 4 * found.len()
    }

    /// The state that a plan leads to, if each of its steps can be taken.
    pub fn after(&self, start: &State, plan: &[ActionId]) -> Option<State> {
        let mut actions = plan.iter().map(|id| self.action(*id));
        actions
            .try_fold(start.clone(), |state, own| own.can_follow(&state).then(|| own.after(&state)))
    }
}
