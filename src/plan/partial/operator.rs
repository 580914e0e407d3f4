//! Operators, and how they are written.

use crate::term::{Term, Text};
use crate::theory::suggest;

const PARTS: [(&str, &str); 10] = [
    ("todo", "todo(Goal)"),
    ("steps", "steps([Name: goal(Goal), Name: action(Action), ...])"),
    ("order", "order([Name < Name, ...])"),
    ("do", "do(Action)"),
    ("precond", "precond(Fact), or precond(Fact, From, At)"),
    ("unsuperv", "unsuperv(Fact), or unsuperv(Fact, At)"),
    ("use_when", "use_when(Fact)"),
    ("use_only_for_query", "use_only_for_query(Fact), or use_only_for_query(Fact, At)"),
    ("adds", "adds([Fact, ...])"),
    ("deletes", "deletes([Fact, ...])"),
];

/// One way to achieve a goal or to carry out an action: its steps, and then an action of its own.
#[derive(Clone, Debug, Default)]
pub struct Operator {
    pub name: Text,
    pub(super) todo: Term,
    /// Each with whether it is a goal, as against an action that is to be expanded.
    pub(super) steps: Vec<(Term, bool)>,
    pub(super) order: Vec<[usize; 2]>,
    pub(super) action: Option<Term>,
    /// Its `use_when` conditions, which must hold already for it to be chosen.
    pub(super) filters: Vec<Term>,
    pub(super) conditions: Vec<Condition>,
    pub(super) adds: Vec<Term>,
    pub(super) deletes: Vec<Term>,
    pub(super) variables: u32,
}

#[derive(Clone, Debug)]
pub(super) struct Condition {
    pub kind: Kind,
    pub fact: Term,
    /// The step that needs it, if that is not the operator's own action.
    pub at: Option<usize>,
}

/// They are settled in this order, once all is expanded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    /// This step supplies it, and it is protected from there.
    Precond(usize),
    /// It gives variables their values. That is done late, so they suit the order that the plan comes to have.
    Query,
    /// Something else must supply it, and only an ordering can be added for that.
    Unsuperv,
}

impl Operator {
    /// Reads the list of an operator's parts, or says what is wrong with it.
    pub fn read(name: &Term, parts: &Term) -> Result<Operator, String> {
        let (Term::Text(name), Term::List(_)) = (name, parts) else {
            return Err("an operator is written operator(name, [todo(Goal), ...])".into());
        };
        let parts = parts.compacted();
        let mut operator =
            Operator { name: name.clone(), variables: parts.variables(), ..Operator::default() };
        operator.fill(parts.items()).map_err(|why| format!("in the operator {name}, {why}"))?;
        Ok(operator)
    }

    /// Whether another could be chosen in its place.
    pub fn is_rival_of(&self, other: &Operator) -> bool {
        self.name != other.name && self.todo.matches(&other.todo)
    }

    fn fill(&mut self, parts: &[Term]) -> Result<(), String> {
        let listing = parts.iter().filter(|part| matches!(part.as_goal(), Some(("steps", [_]))));
        let mut labels = Vec::new();
        for step in listing.flat_map(|part| part.children()[0].items()) {
            if let Some((":", [label, task])) = step.as_goal()
                && let Some((kind @ ("goal" | "action"), [task])) = task.as_goal()
            {
                if labels.contains(&label) {
                    return Err(format!("two steps are named {label}"));
                }
                labels.push(label);
                self.steps.push((task.clone(), kind == "goal"));
            } else {
                return Err(misspelt("steps"));
            }
        }
        let place = |label: &Term| {
            let found = labels.iter().position(|own| *own == label);
            found.ok_or_else(|| format!("no step is named {label}"))
        };
        for part in parts {
            let (name, args) = part.as_goal().unwrap_or_default();
            let (kind, at) = match (name, args) {
                ("precond", [fact]) => {
                    self.steps.push((fact.clone(), true));
                    (Kind::Precond(self.steps.len() - 1), None)
                }
                ("precond", [_, from, at]) => (Kind::Precond(place(from)?), Some(at)),
                ("unsuperv", [_] | [_, _]) => (Kind::Unsuperv, args.get(1)),
                ("use_only_for_query", [_] | [_, _]) => (Kind::Query, args.get(1)),
                _ => {
                    self.take(name, args, place)?;
                    continue;
                }
            };
            let at = at.map(place).transpose()?;
            self.conditions.push(Condition { kind, fact: args[0].clone(), at });
        }
        self.check()
    }

    fn check(&self) -> Result<(), String> {
        let is_test = |fact: &&Term| {
            matches!(
                fact.as_goal(),
                Some(("<" | ">" | "=<" | ">=" | "=:=" | "=\\=" | "is" | "\\+", [_, ..]))
            )
        };
        let mut facts = self.filters.iter().chain(self.conditions.iter().map(|own| &own.fact));
        if let Some((name, _)) = facts.find(is_test).and_then(Term::as_goal) {
            return Err(format!(
                "a condition is a fact, X = Y or X \\= Y, and cannot use `{name}`"
            ));
        }
        let preconds = self.conditions.iter().filter_map(|own| match (own.kind, own.at) {
            (Kind::Precond(from), Some(at)) => Some([from, at]),
            _ => None,
        });
        // Taking away the orders that start at a step with nothing before it leaves those of a cycle.
        let mut left: Vec<[usize; 2]> = self.order.iter().copied().chain(preconds).collect();
        while let Some(free) =
            left.iter().position(|[first, _]| left.iter().all(|[_, next]| next != first))
        {
            left.swap_remove(free);
        }
        if !left.is_empty() {
            return Err("a step would have to come before itself".into());
        }
        if self.todo.is_null() { Err("there is no todo(Goal)".into()) } else { Ok(()) }
    }

    /// Takes a part that is no condition to be settled later.
    fn take(
        &mut self,
        name: &str,
        args: &[Term],
        place: impl Fn(&Term) -> Result<usize, String>,
    ) -> Result<(), String> {
        match (name, args) {
            ("steps", [_]) => {}
            ("todo", _) if !self.todo.is_null() => return Err("todo is given twice".into()),
            ("do", _) if self.action.is_some() => return Err("do is given twice".into()),
            ("todo", [goal]) => self.todo = goal.clone(),
            ("do", [action]) => self.action = Some(action.clone()),
            ("use_when", [fact]) => self.filters.push(fact.clone()),
            ("adds", [Term::List(facts)]) => self.adds.extend_from_slice(facts),
            ("deletes", [Term::List(facts)]) => self.deletes.extend_from_slice(facts),
            ("order", [Term::List(pairs)]) => {
                for pair in pairs.iter() {
                    let Some(("<", [first, next])) = pair.as_goal() else {
                        return Err(misspelt(name));
                    };
                    self.order.push([place(first)?, place(next)?]);
                }
            }
            _ => return Err(misspelt(name)),
        }
        Ok(())
    }
}

fn misspelt(part: &str) -> String {
    let names = PARTS.map(|(name, _)| name);
    match PARTS.iter().find(|(name, _)| *name == part) {
        Some((_, form)) => format!("`{part}` is written {form}"),
        None => format!("`{part}` is not one of {}{}", names.join(", "), suggest(part, names)),
    }
}
