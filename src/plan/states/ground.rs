//! Finds the facts and the actions that could be reached if nothing were ever deleted.

use std::sync::OnceLock;

use foldhash::{HashMap, HashSet};

use super::facts::{Facts, LOOKUP, View};
use super::meter::{Allowance, Meter, Spent};
use super::pattern::{Atom, EQUALS, FREE, Pattern, Symbols, WANTED};
use super::schema::Schema;
use super::space::{Action, ActionId, Effect, Literal, Space, State};
use crate::term::Term;

/// A problem with values for all its operators' variables.
pub struct Ground {
    pub(super) symbols: Symbols,
    pub(super) schemas: Vec<Schema>,
    /// Those that never change come first.
    pub(super) facts: Facts,
    fixed: usize,
    /// For each action, its operator and the values of that one's variables.
    pub(super) instances: Vec<(usize, Atom)>,
    names: OnceLock<Names>,
    pub(super) space: Space,
    pub(super) start: State,
    pub(super) goals: Vec<Literal>,
    /// The goals that nothing can make so.
    pub(super) hopeless: Vec<Term>,
}

/// The actions by their heads. Several have the same one if it leaves out a variable.
#[derive(Default)]
pub struct Names {
    pub heads: Facts,
    pub actions: Vec<Vec<ActionId>>,
}

/// Why a problem was not grounded.
#[derive(Debug)]
pub enum Unground {
    Malformed(String),
    Spent(Spent),
}

impl From<String> for Unground {
    fn from(why: String) -> Unground {
        Unground::Malformed(why)
    }
}

impl From<Spent> for Unground {
    fn from(spent: Spent) -> Unground {
        Unground::Spent(spent)
    }
}

/// The conditions under which an operator has one of its consequences, less those that a deletion could meet.
struct Rule<'a> {
    schema: usize,
    is_action: bool,
    conditions: Vec<&'a Pattern>,
    adds: Vec<&'a Pattern>,
}

impl Ground {
    pub fn new(
        actions: &[Term],
        state: &[Term],
        goals: &[Term],
        meter: &mut Meter,
    ) -> Result<Ground, Unground> {
        let mut symbols = Symbols::default();
        let read = |action| Schema::read(action, &mut symbols);
        let schemas = actions.iter().map(read).collect::<Result<Vec<_>, _>>()?;
        let mut literal = |term: &Term| match term.is_ground() {
            true => symbols.meet(term),
            false => Err("a state or a goal cannot have a variable".into()),
        };
        let given = state.iter().map(&mut literal).collect::<Result<Vec<_>, _>>()?;
        let wanted = goals.iter().map(&mut literal).collect::<Result<Vec<_>, _>>()?;
        if let Some(place) = given.iter().position(|own| !own.binds()) {
            return Err(format!(
                "a state lists only the facts that hold, and cannot have {}",
                state[place]
            )
            .into());
        }
        let made = schemas.iter().flat_map(|own| &own.effects).flat_map(|own| &own.makes);
        let changing: HashSet<u32> = made.map(Pattern::predicate).collect();

        let mut facts = Facts::default();
        let (fluent, lasting): (Vec<_>, Vec<_>) =
            given.into_iter().partition(|own| changing.contains(&own.predicate()));
        for own in lasting.into_iter().chain(wanted.iter().map(Pattern::wanted)) {
            facts.insert(own.atom(&[]), meter);
        }
        let fixed = facts.len();
        fluent.iter().for_each(|own| _ = facts.insert(own.atom(&[]), meter));
        let holding = facts.len() - fixed;
        let instances = reach(&schemas, &changing, &mut facts, meter)?;

        let mut ground = Ground {
            start: State::new(facts.len() - fixed, holding),
            space: Space::new(0, Vec::new()),
            names: OnceLock::new(),
            goals: Vec::new(),
            hopeless: Vec::new(),
            symbols,
            schemas,
            facts,
            fixed,
            instances,
        };
        let action = |(schema, binding): &(usize, Atom)| {
            ground.action(&ground.schemas[*schema], binding, &changing, meter)
        };
        let actions = ground.instances.iter().map(action).collect::<Result<_, _>>()?;
        ground.space = Space::new(ground.facts.len() - fixed, actions);
        for (goal, term) in wanted.iter().zip(goals) {
            match ground.literal(goal, &[]) {
                Ok(literal) => ground.goals.push(literal),
                Err(true) => {}
                Err(false) => ground.hopeless.push(term.clone()),
            }
        }
        Ok(ground)
    }

    /// The literal that a pattern stands for or, if it cannot change, whether it holds.
    pub(super) fn literal(&self, pattern: &Pattern, binding: &[u32]) -> Result<Literal, bool> {
        let atom = pattern.atom(binding);
        match self.facts.find(&atom).map(|fact| (fact as usize).checked_sub(self.fixed)) {
            Some(Some(fact)) => Ok(Literal::new(fact, pattern.holds)),
            Some(None) => Err(pattern.holds),
            None => Err(pattern.holds == matches!(*atom, [EQUALS, one, other] if one == other)),
        }
    }

    fn action(
        &self,
        schema: &Schema,
        binding: &[u32],
        changing: &HashSet<u32>,
        meter: &mut Meter,
    ) -> Result<Action, Spent> {
        let literals = |patterns: &[Pattern], binding: &[u32], meter: &mut Meter| {
            let mut all: Vec<Literal> = Vec::new();
            for literal in patterns.iter().filter_map(|own| self.literal(own, binding).ok()) {
                all.extend((!all.contains(&literal)).then_some(literal));
            }
            meter.add(4 * LOOKUP * patterns.len());
            meter.bytes += 64 + 12 * all.len();
            all
        };
        let (mut effects, view) = (Vec::new(), View { facts: &self.facts, is_true: |_| true });
        for own in &schema.effects {
            let mut conditions = settled(&own.when, changing).collect::<Vec<_>>();
            view.join(&mut conditions, &mut binding.to_vec(), meter, &mut |binding, meter| {
                let all = literals(&own.makes, binding, meter);
                let stands = |own: &Literal| own.holds() || !all.contains(&own.opposite());
                let makes: Box<[Literal]> = all.iter().copied().filter(stands).collect();
                let when = literals(&own.when, binding, meter).into();
                effects.extend((!makes.is_empty()).then_some(Effect { when, makes }));
                Ok(false)
            })?;
        }
        Ok(Action {
            needs: literals(&schema.needs, binding, meter).into(),
            effects: effects.into(),
        })
    }

    pub(super) fn atom(&self, literal: Literal) -> &[u32] {
        self.facts.atom((self.fixed + literal.fact()) as u32)
    }

    pub(super) fn head(&self, action: ActionId) -> Atom {
        let (schema, binding) = &self.instances[action as usize];
        self.schemas[*schema].head.atom(binding)
    }

    pub(super) fn names(&self) -> &Names {
        self.names.get_or_init(|| {
            let mut meter = Meter::new(Allowance { work: u64::MAX, bytes: usize::MAX });
            let mut names = Names::default();
            for action in 0..self.instances.len() as ActionId {
                let head = names.heads.insert(self.head(action), &mut meter) as usize;
                names.actions.resize(names.heads.len(), Vec::new());
                names.actions[head].push(action);
            }
            names
        })
    }

    /// The facts that hold in a state or, with none, in any.
    pub(super) fn view<'a>(&'a self, state: Option<&'a State>) -> View<'a, impl Fn(u32) -> bool> {
        let is_true = move |fact: u32| {
            let changing = (fact as usize).checked_sub(self.fixed).zip(state);
            changing.is_none_or(|(fact, state)| state.has(Literal::new(fact, true)))
        };
        View { facts: &self.facts, is_true }
    }

    /// A fact of the state that nothing reads or changes, which may be misspelt.
    pub fn unmentioned(&self) -> Option<Term> {
        let effects = self.schemas.iter().flat_map(|own| &own.effects);
        let patterns = effects.flat_map(|own| own.when.iter().chain(&own.makes));
        let patterns = patterns.chain(self.schemas.iter().flat_map(|own| &own.needs));
        let known: HashSet<_> = patterns.map(|own| (own.predicate(), own.parts.len())).collect();
        let mut atoms = (0..self.facts.len() as u32).map(|fact| self.facts.atom(fact));
        let found = atoms
            .find(|atom| !WANTED.contains(&atom[0]) && !known.contains(&(atom[0], atom.len())));
        found.map(|atom| self.symbols.term(atom, true))
    }

    pub(super) fn show(&self, literal: Literal) -> Term {
        self.symbols.term(self.atom(literal), literal.holds())
    }

    pub(super) fn show_action(&self, action: ActionId) -> Term {
        self.symbols.term(&self.head(action), true)
    }

    /// All the facts that hold.
    pub(super) fn show_state(&self, state: &State) -> Term {
        let all = (0..self.fixed).chain(state.facts().map(|fact| fact + self.fixed));
        let atoms = all.map(|fact| self.facts.atom(fact as u32));
        let given = atoms.filter(|atom| !WANTED.contains(&atom[0]));
        given.map(|atom| self.symbols.term(atom, true)).collect()
    }
}

/// The conditions that grounding can decide.
fn settled<'a>(all: &'a [Pattern], changing: &HashSet<u32>) -> impl Iterator<Item = &'a Pattern> {
    all.iter().filter(|own| own.holds || !changing.contains(&own.predicate()))
}

/// Adds all the facts that can be reached, and returns the actions in their operators' order. Each new fact is
/// joined only with those before it.
fn reach(
    schemas: &[Schema],
    changing: &HashSet<u32>,
    facts: &mut Facts,
    meter: &mut Meter,
) -> Result<Vec<(usize, Atom)>, Spent> {
    let (mut rules, mut triggers) = (Vec::new(), HashMap::<u32, Vec<_>>::default());
    for (number, schema) in schemas.iter().enumerate() {
        for (place, effect) in schema.effects.iter().enumerate() {
            let all = settled(&schema.needs, changing).chain(settled(&effect.when, changing));
            let adds: Vec<_> = effect.makes.iter().filter(|own| own.holds).collect();
            if place == 0 || !adds.is_empty() {
                rules.push(Rule {
                    schema: number,
                    is_action: place == 0,
                    conditions: all.collect(),
                    adds,
                });
            }
        }
    }
    for rule in &rules {
        for condition in rule.conditions.iter().filter(|own| own.binds()) {
            triggers.entry(condition.predicate()).or_default().push((rule, *condition));
        }
    }
    let (mut instances, mut next) = (Vec::new(), facts.len() as u32);
    let mut fire = |rule: &Rule, trigger: Option<&Pattern>, known: u32, facts: &mut Facts| {
        let (mut binding, mut found) = (vec![FREE; schemas[rule.schema].variables], Vec::new());
        if trigger.is_some_and(|own| !own.unify(facts.atom(known - 1), &mut binding)) {
            return meter.spend(LOOKUP);
        }
        let view = View { facts, is_true: |fact| fact < known };
        view.join(&mut rule.conditions.clone(), &mut binding, meter, &mut |binding, meter| {
            meter.bytes += 96 + 4 * binding.len();
            found.push(Atom::from(&*binding));
            Ok(false)
        })?;
        for binding in found {
            rule.adds.iter().for_each(|own| _ = facts.insert(own.atom(&binding), meter));
            instances.extend(rule.is_action.then_some((rule.schema, binding)));
            meter.spend(LOOKUP)?;
        }
        Ok(())
    };
    rules.iter().try_for_each(|rule| fire(rule, None, next, facts))?;
    while (next as usize) < facts.len() {
        let triggered = triggers.get(&facts.atom(next)[0]);
        next += 1;
        for (rule, condition) in triggered.into_iter().flatten() {
            fire(rule, Some(condition), next, facts)?;
        }
    }
    instances.sort_unstable();
    instances.dedup();
    Ok(instances)
}
