//! Turns `Problem.field` into goals that read the field, each just before the goal that needs it.

use crate::term::Term;

/// The name of the term that `Base.name` reads as.
pub const DOT: &str = ".";
/// The goal `'$field'(Base, name, Value)` that a read expands to.
pub const FIELD: &str = "$field";

/// What a control construct or a library predicate does with an argument.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Value,
    Goal,
    Goals,
    /// Goals whose fields are all read before the first of them.
    Calls,
    /// Instantiated by the goal in the next argument.
    Template,
}

fn roles(name: &str, arity: usize) -> &'static [Role] {
    use Role::{Calls, Goal, Goals, Template, Value};
    match (name, arity) {
        ("," | ";" | "->" | "forall", 2) => &[Goal, Goal],
        ("\\+" | "not" | "call" | "once" | "ignore", 1) => &[Goal],
        ("findall" | "aggregate_all" | "bagof" | "setof", 3) => &[Template, Goal, Value],
        ("^", 2) => &[Value, Goal],
        ("at_least", 2) => &[Value, Goals],
        ("independent", 1) => &[Calls],
        _ => &[],
    }
}

/// Visits a goal and the goals written inside it.
pub fn each_goal<'a>(goal: &'a Term, visit: &mut impl FnMut(&'a Term)) {
    visit(goal);
    let (name, args) = goal.as_goal().unwrap_or_default();
    for (role, arg) in roles(name, args.len()).iter().zip(args) {
        match (role, arg) {
            (Role::Goal, _) => each_goal(arg, visit),
            (Role::Goals | Role::Calls, Term::List(goals)) => {
                goals.iter().for_each(|inner| each_goal(inner, visit))
            }
            _ => {}
        }
    }
}

/// Expands the parts of one clause, numbering new variables after the clause's own.
pub struct Expander {
    pub variables: u32,
}

impl Expander {
    pub fn fresh(&mut self) -> Term {
        self.variables += 1;
        Term::Var(self.variables - 1)
    }

    /// Appends the reads that `goal` needs, and then the goal.
    pub fn goal(&mut self, goal: &Term, out: &mut Vec<Term>) {
        let Some((name, args)) = goal.as_goal() else { return out.push(goal.clone()) };
        let roles = roles(name, args.len());
        let compares_field = matches!(name, "=" | "\\=" | "==" | "\\==")
            && args.iter().any(|arg| read(arg).is_some());
        let (mut after, first_hidden) = (Vec::new(), self.variables);
        let mut expanded = Vec::with_capacity(args.len());
        for (index, arg) in args.iter().enumerate() {
            expanded.push(match (roles.get(index), arg) {
                (Some(Role::Template), _) => self.value(arg, &mut after),
                (Some(Role::Goal), _) => self.inner(arg, std::mem::take(&mut after)),
                (Some(Role::Goals), Term::List(_)) => {
                    arg.map(|inner| self.inner(inner, Vec::new()))
                }
                // A problem holds 2.0 as 2, so the rule must too.
                (_, Term::Float(value)) if compares_field => Term::number(*value),
                _ => self.value(arg, out),
            });
        }
        // The variables of reads and of the written template must not split the solutions into groups.
        if let ("bagof" | "setof", [template, _, _], true) =
            (name, args, self.variables > first_hidden)
        {
            let bound = (first_hidden..self.variables).map(Term::Var).chain([template.clone()]);
            let mut plain = Vec::new();
            bound.for_each(|term| term.each_var(&mut |var| plain.push(Term::Var(var))));
            expanded[1] = Term::apply("^", [plain.into_iter().collect(), expanded[1].clone()]);
        }
        out.push(Term::apply(name, expanded));
    }

    /// A goal inside another, with its reads before it and `after` behind it.
    fn inner(&mut self, goal: &Term, after: Vec<Term>) -> Term {
        if let Some(("^", [bound, inner])) = goal.as_goal() {
            return Term::apply("^", [bound.clone(), self.inner(inner, after)]);
        }
        let mut goals = Vec::new();
        self.goal(goal, &mut goals);
        goals.extend(after);
        Self::conjunction(&goals)
    }

    /// Replaces each read in `term` by a variable, and appends the goal that binds it.
    pub fn value(&mut self, term: &Term, reads: &mut Vec<Term>) -> Term {
        let Some((base, name)) = read(term) else {
            return term.map(|child| self.value(child, reads));
        };
        let (base, value) = (self.value(base, reads), self.fresh());
        reads.push(Term::apply(FIELD, [base, name.into(), value.clone()]));
        value
    }

    /// Joins goals in a balanced tree, which stays shallow however many there are.
    pub fn conjunction(goals: &[Term]) -> Term {
        match goals {
            [] => true.into(),
            [only] => only.clone(),
            _ => {
                let (first, rest) = goals.split_at(goals.len() / 2);
                Term::apply(",", [Self::conjunction(first), Self::conjunction(rest)])
            }
        }
    }
}

/// The base and the name, if `term` is `Base.name`.
pub fn read(term: &Term) -> Option<(&Term, &str)> {
    match term.as_goal()? {
        (DOT, [base, Term::Text(name)]) => Some((base, name)),
        _ => None,
    }
}
