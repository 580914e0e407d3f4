//! What can be said of a plan once there is one: what its steps do, what they are for, and which can go.

use foldhash::HashSet;

use super::ground::Ground;
use super::meter::{Allowance, Meter};
use super::space::{ActionId, Literal, State};
use crate::term::Term;

/// Shortening a plan stops after this much work.
const MOST_SHORTENING: u64 = 50_000_000;

/// What came of taking some steps, up to the first that could not be taken.
pub struct Carried {
    pub steps: Vec<Taken>,
    /// All the facts that then hold.
    pub state: Term,
    /// The goals that do not.
    pub unmet: Vec<Term>,
}

pub struct Taken {
    pub action: Term,
    /// Each condition of its operator, in order.
    pub needs: Term,
    /// The literals that came to hold.
    pub changes: Term,
}

impl Ground {
    pub fn carry_out(&self, plan: &[Term]) -> Carried {
        let (mut state, mut steps, names) = (self.start.clone(), Vec::new(), self.names());
        for action in plan {
            let pattern =
                self.symbols.pattern(action).ok().filter(|own| own.holds && action.is_ground());
            let head = pattern.and_then(|own| names.heads.find(&own.atom(&[])));
            let mut alike = head.into_iter().flat_map(|head| &names.actions[head as usize]);
            let Some(id) = alike.find(|id| state.has_all(&self.space.action(**id).needs)) else {
                break;
            };
            let (schema, binding) = &self.instances[*id as usize];
            let needs = self.schemas[*schema].needs.iter();
            let needs = needs.map(|own| self.symbols.term(&own.atom(binding), own.holds)).collect();
            let next = self.space.action(*id).after(&state);
            let changes = state.changes(&next).map(|own| self.show(own)).collect();
            steps.push(Taken { action: action.clone(), needs, changes });
            state = next;
        }
        let unmet = state.lacking(&self.goals).map(|goal| self.show(goal));
        Carried {
            steps,
            state: self.show_state(&state),
            unmet: unmet.chain(self.hopeless.clone()).collect(),
        }
    }

    /// For each step, a literal that it gives a later step or the goal, if there is one.
    pub(super) fn purposes(&self, plan: &[ActionId]) -> Vec<Option<Literal>> {
        let mut state = self.start.clone();
        let step = |id: &ActionId| {
            let action = self.space.action(*id);
            let firing = action.effects.iter().filter(|own| state.has_all(&own.when));
            let needs = Vec::from_iter(action.needs.iter().chain(firing.flat_map(|own| &own.when)));
            let next = action.after(&state);
            let changes = Vec::from_iter(state.changes(&next));
            state = next;
            (needs, changes)
        };
        let steps: Vec<_> = plan.iter().map(step).collect();
        let mut open: HashSet<Literal> = self.goals.iter().copied().collect();
        let purpose = |(needs, mut changes): (Vec<&Literal>, Vec<Literal>)| {
            changes.retain(|own| open.remove(own));
            open.extend(needs);
            changes.into_iter().min_by_key(|own| !self.goals.contains(own))
        };
        let mut purposes: Vec<_> = steps.into_iter().rev().map(purpose).collect();
        purposes.reverse();
        purposes
    }

    /// Drops each step that the goals can do without, together with the steps that depend on it, as Nakhost
    /// and Müller do.
    pub(super) fn shortened(&self, mut plan: Vec<ActionId>) -> Vec<ActionId> {
        let mut meter = Meter::new(Allowance { work: MOST_SHORTENING, bytes: usize::MAX });
        let (mut state, mut place) = (self.start.clone(), 0);
        while place < plan.len() && meter.spend((plan.len() - place) * state.work()).is_ok() {
            match self.without_first(&state, &plan[place..]) {
                Some(rest) => drop(plan.splice(place.., rest)),
                None => (state, place) = (self.space.action(plan[place]).after(&state), place + 1),
            }
        }
        plan
    }

    fn without_first(&self, start: &State, plan: &[ActionId]) -> Option<Vec<ActionId>> {
        let (mut state, mut rest) = (start.clone(), plan[1..].to_vec());
        rest.retain(|id| {
            let action = self.space.action(*id);
            action.can_follow(&state).then(|| state = action.after(&state)).is_some()
        });
        state.has_all(&self.goals).then_some(rest)
    }
}
