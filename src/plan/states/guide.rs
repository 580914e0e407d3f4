//! Searching by advice, and keeping count of what each item of it costs and does.

use super::advice::{Advice, Choice, Item};
use super::greedy::Greedy;
use super::ground::Ground;
use super::means_ends::Event;
use super::meter::{Meter, Spent};
use super::space::{ActionId, Literal, Space, State};

/// A plan or, from a search by advice, nothing if that led nowhere.
pub type Sought = Result<Option<Vec<ActionId>>, Spent>;

/// How one item of advice has fared.
#[derive(Clone, Copy, Debug, Default)]
pub struct Use {
    pub tried: u64,
    pub applied: u64,
    /// The work of matching it.
    pub cost: u64,
}

pub struct Guide<'a> {
    pub ground: &'a Ground,
    pub advice: &'a Advice,
    pub uses: Vec<Use>,
    pub by_means_ends: bool,
    /// What means-ends search has met, if that is wanted.
    pub trace: Option<Vec<Event>>,
    /// The length of the plan at each level of abstraction.
    pub lengths: Vec<usize>,
}

impl<'a> Guide<'a> {
    pub fn new(ground: &'a Ground, advice: &'a Advice) -> Guide<'a> {
        Guide {
            ground,
            advice,
            uses: vec![Use::default(); advice.count],
            by_means_ends: advice.calls_for_means_ends(),
            trace: None,
            lengths: Vec::new(),
        }
    }

    pub fn solve(&mut self, meter: &mut Meter) -> Sought {
        let Ground { space, start, goals, .. } = self.ground;
        match &self.advice.levels {
            Some(levels) => self.refine(levels, meter),
            None => self.achieve(space, start, goals, meter),
        }
    }

    /// Takes goals in the order that rules prefer, and keeps the earlier ones while it works on the later.
    pub fn achieve(
        &mut self,
        space: &Space,
        start: &State,
        goals: &[Literal],
        meter: &mut Meter,
    ) -> Sought {
        let ranks = match self.by_means_ends {
            true => vec![0; goals.len()],
            false => {
                self.ranks(Choice::Goal, &self.goal_candidates(goals), (start, None), meter)?
            }
        };
        let (mut state, mut plan) = (start.clone(), Vec::new());
        for stage in 0..=ranks.iter().copied().max().unwrap_or(0) {
            let due = goals.iter().zip(&ranks).filter(|(_, rank)| **rank <= stage);
            let due: Vec<Literal> = due.map(|(goal, _)| *goal).collect();
            meter.spend(goals.len())?;
            self.replay(space, (&mut state, &mut plan), &due, meter)?;
            if !self.go_on(space, (&mut state, &mut plan), &due, meter)? {
                return Ok(None);
            }
        }
        Ok(Some(plan))
    }

    /// Searches for more steps of a plan, after which some goals hold, and says whether it found them.
    pub fn go_on(
        &mut self,
        space: &Space,
        (state, plan): (&mut State, &mut Vec<ActionId>),
        goals: &[Literal],
        meter: &mut Meter,
    ) -> Result<bool, Spent> {
        if state.has_all(goals) {
            return Ok(true);
        }
        let held = meter.bytes;
        let found = if self.by_means_ends {
            self.means_ends(space, state, goals, meter)?
        } else {
            let mut search = Greedy::new(space, state, goals, meter);
            search
                .run(meter, &mut |state, relaxed, meter| self.leaps(space, state, relaxed, meter))?
        };
        meter.bytes = held;
        let Some(steps) = found else { return Ok(false) };
        *state = space.after(state, &steps).expect("a search only takes steps that apply");
        plan.extend(steps);
        Ok(true)
    }

    /// Tries an item, which says whether it has applied.
    pub fn try_item<T>(
        &mut self,
        item: &Item<T>,
        meter: &mut Meter,
        attempt: impl FnOnce(&mut Meter) -> Result<bool, Spent>,
    ) -> Result<bool, Spent> {
        let before = meter.work;
        let applied = meter.spend(4).and_then(|()| attempt(meter));
        let own = &mut self.uses[item.number];
        own.tried += 1;
        own.applied += u64::from(applied == Ok(true));
        own.cost += meter.work - before;
        applied
    }
}
