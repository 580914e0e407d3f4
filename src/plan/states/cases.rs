//! Derivational analogy, after Veloso: the decisions of a case for each goal are replayed side by side.
//!
//! A decision is taken while its reason holds, and skipped once its subgoal does. An action that a case has
//! recorded as a failure waits, and what no case can do is searched for.

use foldhash::HashSet;

use super::advice::{Case, Item};
use super::control::fits;
use super::ground::Ground;
use super::guide::Guide;
use super::meter::{Meter, Spent};
use super::pattern::{FREE, Pattern};
use super::space::{ActionId, Literal, Space, State};

/// A case with the objects of a new problem.
struct Instance<'a> {
    case: &'a Case,
    binding: Vec<u32>,
    /// The subgoal of each decision, unless that can never hold or never fail to.
    subgoals: Vec<Option<Literal>>,
}

/// The next decision of an instance, and the action that carries it out if one can be taken.
struct Next {
    subgoal: Literal,
    action: Option<ActionId>,
}

impl Instance<'_> {
    /// The decisions whose reasons hold: each has a subgoal that is false, and is for another such.
    fn pending(&self, state: &State) -> Vec<bool> {
        let mut pending = vec![false; self.subgoals.len()];
        for (place, decision) in self.case.decisions.iter().enumerate().rev() {
            pending[place] = self.subgoals[place].is_some_and(|subgoal| !state.has(subgoal))
                && decision.serves.is_none_or(|later| pending[later]);
        }
        pending
    }

    /// Its operator may take other bindings than it had, if those no longer apply.
    fn next(
        &self,
        place: usize,
        ground: &Ground,
        space: &Space,
        state: &State,
        meter: &mut Meter,
    ) -> Option<Next> {
        let (subgoal, pattern) = (self.subgoals[place]?, &self.case.decisions[place].action);
        let effects = &space.producers[subgoal.index()];
        meter.add(2 * effects.len());
        let ready = effects.iter().filter(|own| space.conditions(**own).all(|own| state.has(own)));
        let heads = ready.map(|own| space.effect(*own).0).map(|id| (id, ground.head(id)));
        let same = heads.filter(|(_, head)| head[0] == pattern.predicate());
        let action = same.min_by_key(|(_, head)| !pattern.unify(head, &mut self.binding.clone()));
        Some(Next { subgoal, action: action.map(|(id, _)| id) })
    }

    fn forbids(&self, head: &[u32], pending: &[bool]) -> bool {
        let mut failures = self.case.failures.iter();
        failures
            .any(|(action, place)| pending[*place] && action.unify(head, &mut self.binding.clone()))
    }
}

impl<'a> Guide<'a> {
    /// Goes on with a plan for as long as cases guide it, and it comes to new states.
    pub fn replay(
        &mut self,
        space: &Space,
        (state, plan): (&mut State, &mut Vec<ActionId>),
        goals: &[Literal],
        meter: &mut Meter,
    ) -> Result<(), Spent> {
        let (ground, mut instances) = (self.ground, Vec::new());
        for goal in state.lacking(goals) {
            instances.extend(self.retrieve(goal, state, meter)?);
        }
        let mut seen = HashSet::default();
        while !instances.is_empty() && seen.insert(state.clone()) {
            let pending: Vec<Vec<bool>> = instances.iter().map(|own| own.pending(state)).collect();
            meter.spend(
                3 * state.work() + pending.iter().map(|own| 8 + 2 * own.len()).sum::<usize>(),
            )?;
            let mut options = Vec::new();
            for (instance, pending) in instances.iter().zip(&pending) {
                let first = pending.iter().position(|own| *own);
                options.extend(
                    first.and_then(|place| instance.next(place, ground, space, state, meter)),
                );
            }
            let Some(first) = options.first() else { break };
            let mut ready: Vec<ActionId> = options.iter().filter_map(|own| own.action).collect();
            meter.spend(4 * ready.len() * instances.len())?;
            ready.retain(|id| {
                let head = ground.head(*id);
                !instances.iter().zip(&pending).any(|(own, pending)| own.forbids(&head, pending))
            });
            // What leaves the other cases' next steps possible goes first.
            let hinders = |id: &&ActionId| {
                let mut undone = space.action(**id).makes(state).map(Literal::opposite);
                undone.any(|own| {
                    ready
                        .iter()
                        .any(|other| other != *id && space.action(*other).needs.contains(&own))
                })
            };
            match ready.iter().find(|id| !hinders(id)).or(ready.first()) {
                Some(id) => {
                    (meter.expanded, meter.nodes) = (meter.expanded + 1, meter.nodes + 1);
                    *state = space.action(*id).after(state);
                    plan.push(*id);
                }
                None if self.go_on(space, (state, plan), &[first.subgoal], meter)? => {}
                None => break,
            }
        }
        Ok(())
    }

    /// The first case for a goal whose whole footprint holds, or else all but one fact of it.
    fn retrieve(
        &mut self,
        goal: Literal,
        state: &State,
        meter: &mut Meter,
    ) -> Result<Option<Instance<'a>>, Spent> {
        let ground = self.ground;
        for is_whole in [true, false] {
            for item @ Item { own: case, .. } in &self.advice.cases {
                let mut binding = vec![FREE; item.variables];
                let is_like = |meter: &mut Meter| {
                    Ok(fits(&case.goal, (ground.atom(goal), goal.holds()), &mut binding)
                        && resembles(
                            ground,
                            (&case.footprint, is_whole),
                            state,
                            &mut binding,
                            meter,
                        )?)
                };
                if self.try_item(item, meter, is_like)? {
                    let subgoals = case
                        .decisions
                        .iter()
                        .map(|own| ground.literal(&own.subgoal, &binding).ok());
                    return Ok(Some(Instance { case, subgoals: subgoals.collect(), binding }));
                }
            }
        }
        Ok(None)
    }
}

/// A fact that is missing has to be one that could hold.
fn resembles(
    ground: &Ground,
    (footprint, is_whole): (&[Pattern], bool),
    state: &State,
    binding: &mut [u32],
    meter: &mut Meter,
) -> Result<bool, Spent> {
    let view = ground.view(Some(state));
    if is_whole {
        return view.satisfies(footprint, binding, meter);
    }
    for missing in 0..footprint.len() {
        let mut rest = Vec::from_iter(footprint);
        let missing = std::slice::from_ref(rest.remove(missing));
        let mut could_hold =
            |own: &mut [u32], meter: &mut Meter| ground.view(None).satisfies(missing, own, meter);
        if view.join(&mut rest, binding, meter, &mut could_hold)? {
            return Ok(true);
        }
    }
    Ok(false)
}
