//! A hierarchical partial-order planner, after Tate's Nonlin.
//!
//! A goal is met by something that holds already, or is expanded by an [`Operator`]. Each condition
//! gets a causal link from what supplies it. Steps are only ordered by those links, and to keep a step
//! that would undo one out of its way. Every choice can be taken back.

mod network;
mod operator;
mod search;
#[cfg(test)]
mod tests;

use std::fmt;

pub use operator::Operator;

use crate::term::{Term, Text};
use crate::theory::Printer;

/// What is to be planned with.
#[derive(Clone, Copy)]
pub struct Domain<'a> {
    /// The more preferred come first.
    pub operators: &'a [Operator],
    /// The facts that hold at the start. They have no variables.
    pub state: &'a [Term],
    /// Actions that no plan may have.
    pub barred: &'a [Term],
}

/// Steps, in an order that they could be taken in.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub action: Term,
    /// The operator that has it, and then those that led to that one.
    pub operators: Vec<Text>,
    /// All the steps that must come before it, in order.
    pub earlier: Vec<usize>,
}

/// Why a goal has no plan.
#[derive(Clone, Debug, PartialEq)]
pub enum Unmet {
    /// Nothing achieves this.
    Unachievable(Term),
    /// An operator has a condition that nothing supplies.
    Condition(Text, Term),
    /// A condition is undone by an operator that can come neither before nor after it.
    Undone(Term, Text),
    Barred(Term),
    /// An operator leaves a variable in this action or effect.
    Unbound(Text, Term),
    /// It was not found within the limits, which is not to say that there is none.
    Spent,
}

impl Domain<'_> {
    /// A plan after which all the goals hold.
    pub fn plan(self, goals: &[Term]) -> Result<Plan, Unmet> {
        search::run(self, goals)
    }

    /// A plan for as many of the goals as can be met, the earlier first, and what stops each of the others.
    pub fn plan_most(self, goals: &[Term]) -> (Plan, Vec<Option<Unmet>>) {
        let alone = |goal| self.plan(std::slice::from_ref(goal)).err();
        let mut unmet: Vec<Option<Unmet>> = goals.iter().map(alone).collect();
        let among = |unmet: &[Option<Unmet>]| {
            let open = goals.iter().zip(unmet).filter(|(_, unmet)| unmet.is_none());
            self.plan(&open.map(|(goal, _)| goal.clone()).collect::<Vec<_>>())
        };
        if let Ok(plan) = among(&unmet) {
            return (plan, unmet);
        }
        let mut best = Plan::default();
        for place in 0..goals.len() {
            match unmet[place].is_none().then(|| among(&unmet[..=place])) {
                Some(Ok(plan)) => best = plan,
                Some(Err(Unmet::Spent)) => {
                    unmet[place..].iter_mut().for_each(|own| _ = own.get_or_insert(Unmet::Spent))
                }
                Some(Err(why)) => unmet[place] = Some(why),
                None => {}
            }
        }
        (best, unmet)
    }
}

impl Plan {
    /// The steps that one comes straight after.
    pub fn after(&self, step: usize) -> Vec<usize> {
        let earlier = &self.steps[step].earlier;
        let is_direct =
            |one: &&usize| earlier.iter().all(|other| !self.steps[*other].earlier.contains(one));
        earlier.iter().filter(is_direct).copied().collect()
    }
}

impl fmt::Display for Unmet {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let shown = |term: &Term| {
            let term = term.compacted();
            Printer::new(&vec!["_".into(); term.variables() as usize]).show(&term)
        };
        match self {
            Unmet::Unachievable(goal) => write!(f, "no operator achieves {}", shown(goal)),
            Unmet::Condition(operator, fact) => {
                write!(f, "{operator} needs {}, which does not hold", shown(fact))
            }
            Unmet::Undone(fact, operator) => write!(f, "{operator} would undo {}", shown(fact)),
            Unmet::Barred(action) => write!(f, "it needs the step {action}, which failed"),
            Unmet::Unbound(operator, term) => {
                write!(f, "{operator} leaves a variable in {}", shown(term))
            }
            Unmet::Spent => f.write_str("the search for one went past its limit"),
        }
    }
}
