//! Operators, as `action(Head, Conditions, Effects)` writes them.

use super::pattern::{EQUALS, Pattern, Symbols, listed};
use crate::term::Term;

pub struct Schema {
    pub head: Pattern,
    pub needs: Vec<Pattern>,
    /// The first has no conditions.
    pub effects: Vec<Consequence>,
    pub variables: usize,
}

/// What an operator makes so, for each way in which some more conditions hold.
#[derive(Default)]
pub struct Consequence {
    pub when: Vec<Pattern>,
    pub makes: Vec<Pattern>,
}

impl Schema {
    pub fn read(action: &Term, symbols: &mut Symbols) -> Result<Schema, String> {
        let action = action.compacted();
        let Some(("action", [head, needs, effects])) = action.as_goal() else {
            return Err(format!("{action:.60} is not action(Head, Conditions, Effects)"));
        };
        let mut read = || {
            let mut schema = Schema {
                head: symbols.meet(head)?,
                needs: literals(needs, "conditions", symbols)?,
                effects: vec![Consequence::default()],
                variables: action.variables() as usize,
            };
            schema.take_effects(0, effects, symbols)?;
            schema.check().map(|()| schema)
        };
        let name = head.as_goal().unwrap_or_default().0;
        read().map_err(|why: String| format!("in the action {name}: {why}"))
    }

    fn take_effects(
        &mut self,
        of: usize,
        effects: &Term,
        symbols: &mut Symbols,
    ) -> Result<(), String> {
        for effect in listed(effects, "effects")? {
            if let Some(("when", [conditions, inner @ Term::List(_)])) = effect.as_goal() {
                let more = literals(conditions, "conditions", symbols)?;
                let when = [&self.effects[of].when[..], &more].concat();
                self.effects.push(Consequence { when, makes: Vec::new() });
                self.take_effects(self.effects.len() - 1, inner, symbols)?;
            } else {
                self.effects[of].makes.push(symbols.meet(effect)?);
            }
        }
        Ok(())
    }

    /// Each variable has to get its values from facts.
    fn check(&self) -> Result<(), String> {
        for Consequence { when, makes } in &self.effects {
            let conditions = || self.needs.iter().chain(when);
            let given: Vec<u32> =
                conditions().filter(|own| own.binds()).flat_map(Pattern::variables).collect();
            let mut used =
                conditions().chain(makes).chain([&self.head]).flat_map(Pattern::variables);
            if used.any(|variable| !given.contains(&variable)) {
                return Err("a variable is in no condition that says what it can be; add one, such as block(X)".into());
            }
            if makes.iter().any(|own| own.predicate() == EQUALS) {
                return Err("an effect cannot be an equality".into());
            }
        }
        Ok(())
    }
}

fn literals(list: &Term, what: &str, symbols: &mut Symbols) -> Result<Vec<Pattern>, String> {
    listed(list, what)?.iter().map(|literal| symbols.meet(literal)).collect()
}
