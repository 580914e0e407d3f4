//! Planning by abstraction: with the top level's literals alone, and then inserting steps level by level.

use super::advice::Item;
use super::guide::{Guide, Sought};
use super::meter::{Meter, Spent};
use super::pattern::{FREE, Pattern};
use super::space::{Action, Effect, Literal, Space};

type Levels = Item<Vec<Vec<Vec<Pattern>>>>;

impl Guide<'_> {
    pub fn refine(&mut self, levels: &Levels, meter: &mut Meter) -> Sought {
        let (ground, mut of_fact) = (self.ground, Vec::new());
        self.try_item(levels, meter, |meter| {
            for literal in ground.start.literals() {
                let mut found = levels.own.len().saturating_sub(1);
                for (level, class) in (0..found)
                    .flat_map(|level| levels.own[level].iter().map(move |own| (level, own)))
                {
                    let (mut binding, view) = (vec![FREE; levels.variables], ground.view(None));
                    meter.spend(4)?;
                    if let [atom, conditions @ ..] = &class[..]
                        && atom.unify(ground.atom(literal), &mut binding)
                        && view.satisfies(conditions, &mut binding, meter)?
                    {
                        found = level;
                        break;
                    }
                }
                of_fact.push(found);
            }
            Ok(true)
        })?;
        let mut plan = Vec::new();
        self.lengths.clear();
        for level in 0..levels.own.len().max(1) {
            let visible = |all: &[Literal]| -> Box<[Literal]> {
                all.iter().copied().filter(|own| of_fact[own.fact()] <= level).collect()
            };
            let space = within(&ground.space, &of_fact, level, meter)?;
            let (mut state, mut refined) = (ground.start.clone(), Vec::new());
            for step in plan.into_iter().map(Some).chain([None]) {
                let goals =
                    visible(step.map_or(&ground.goals, |id| &ground.space.action(id).needs));
                let Some(steps) = self.achieve(&space, &state, &goals, meter)? else {
                    return Ok(None);
                };
                for id in steps.into_iter().chain(step) {
                    meter.spend(state.work())?;
                    state = ground.space.action(id).after(&state);
                    refined.push(id);
                }
            }
            plan = refined;
            self.lengths.push(plan.len());
        }
        Ok(Some(plan))
    }
}

/// The actions that change a level and none above it, without the literals below it.
fn within(
    space: &Space,
    of_fact: &[usize],
    level: usize,
    meter: &mut Meter,
) -> Result<Space, Spent> {
    let visible =
        |all: &[Literal]| all.iter().copied().filter(|own| of_fact[own.fact()] <= level).collect();
    let seen = |Action { needs, effects }: &Action| {
        let changed = effects.iter().flat_map(|own| &own.makes).map(|own| of_fact[own.fact()]);
        if changed.min() != Some(level) {
            return Action::default();
        }
        let effect = |own: &Effect| Effect { when: visible(&own.when), makes: visible(&own.makes) };
        Action { needs: visible(needs), effects: effects.iter().map(effect).collect() }
    };
    let within = Space::new(of_fact.len(), space.actions.iter().map(seen).collect());
    meter.spend(space.size / 2 + 6 * within.size).map(|()| within)
}
