//! Macro-operators as leaps of the heuristic search.
//!
//! A macro is bound step by step, each in the state that the last one left, so no step can undo what a later
//! one relies on. The relaxed plan says which bindings are worth having.

use super::advice::Macro;
use super::greedy::Leap;
use super::ground::Ground;
use super::guide::Guide;
use super::meter::{Meter, Spent};
use super::pattern::{FREE, Pattern};
use super::relaxed::Relaxed;
use super::space::{ActionId, Literal, Space, State};

/// One match takes at most so many steps, those that it takes back included.
const MOST_TRIES: usize = 48;

struct Match<'a> {
    ground: &'a Ground,
    space: &'a Space,
    relaxed: &'a Relaxed<'a>,
    own: &'a Macro,
    start: &'a State,
    binding: Vec<u32>,
    actions: Vec<ActionId>,
    /// What each step has made that the relaxed plan needs, if anything.
    gains: Vec<Option<Literal>>,
    tries: usize,
}

impl Guide<'_> {
    /// The first useful instance of each macro.
    pub fn leaps(
        &mut self,
        space: &Space,
        start: &State,
        relaxed: &Relaxed,
        meter: &mut Meter,
    ) -> Result<Vec<Leap>, Spent> {
        let mut leaps = Vec::new();
        for item in &self.advice.macros {
            let mut found = Match {
                ground: self.ground,
                space,
                relaxed,
                own: &item.own,
                start,
                binding: vec![FREE; item.variables],
                actions: Vec::new(),
                gains: Vec::new(),
                tries: 0,
            };
            if self.try_item(item, meter, |meter| found.extend(start, meter))? {
                leaps.push(Leap {
                    actions: found.actions,
                    gain: found.gains.iter().flatten().count(),
                });
            }
        }
        Ok(leaps)
    }
}

impl Match<'_> {
    /// The first step has to be of use, and at least half of them.
    fn extend(&mut self, state: &State, meter: &mut Meter) -> Result<bool, Spent> {
        let Some(step) = self.own.steps.get(self.actions.len()) else {
            return self.is_wanted(meter);
        };
        let (names, open) = (self.ground.names(), step.open(&self.binding));
        let idle = self.gains.iter().filter(|gain| gain.is_none()).count();
        let may_idle = !self.actions.is_empty() && idle < self.own.steps.len() / 2;
        let (heads, mut options) = (names.heads.candidates(step, &self.binding), Vec::new());
        meter.spend(16 + 2 * heads.len())?;
        for head in heads {
            for id in &names.actions[*head as usize] {
                let action = self.space.action(*id);
                if action.can_follow(state) {
                    let is_new = |own: &Literal| {
                        self.relaxed.needs(*own) && !self.gains.contains(&Some(*own))
                    };
                    let gain = action.makes(state).find(is_new);
                    options.extend((gain.is_some() || may_idle).then_some((gain, *id, *head)));
                }
            }
        }
        meter.add(4 * options.len());
        options.sort_by_key(|(gain, id, _)| (gain.is_none(), !self.relaxed.is_helpful(*id)));
        for (gain, id, head) in options {
            if self.tries < MOST_TRIES && step.unify(names.heads.atom(head), &mut self.binding) {
                self.tries += 1;
                self.actions.push(id);
                self.gains.push(gain);
                meter.add(state.work());
                if self.extend(&self.space.action(id).after(state), meter)? {
                    return Ok(true);
                }
                self.actions.pop();
                self.gains.pop();
            }
            step.reopen(open, &mut self.binding);
        }
        Ok(false)
    }

    /// Whether its conditions hold, and the relaxed plan needs one of its effects.
    fn is_wanted(&mut self, meter: &mut Meter) -> Result<bool, Spent> {
        let (ground, mut binding) = (self.ground, self.binding.clone());
        for condition in &self.own.conditions {
            let condition = std::slice::from_ref(condition);
            if !ground.view(Some(self.start)).satisfies(condition, &mut binding, meter)? {
                return Ok(false);
            }
        }
        let is_needed =
            |own: &Pattern| ground.literal(own, &binding).is_ok_and(|own| self.relaxed.needs(own));
        Ok(self.own.effects.iter().any(is_needed))
    }
}
