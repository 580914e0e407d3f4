//! A model as its learned theory shows it: its field weights as directives, and its rules as clauses.

use std::fmt::Write;

use super::rules;
use crate::learn::{Condition, Model, Relation, Rule, other_weight};
use crate::solve::Fault;
use crate::term::{Term, Text};

/// `fingerprint` tells it from any other model, so that two theories are the same only if their models are.
pub fn describe(task: &Text, model: &Model, fingerprint: u64) -> Result<String, Fault> {
    let (fit, name) = (model.summary(), Term::from(task));
    let shares: Vec<String> =
        fit.models.iter().map(|(name, share)| format!("{name} {:.0}%", share * 100.0)).collect();
    let mut text = format!(
        "\n% Model {fingerprint:016x}, of {} precedents: {}.\n",
        fit.precedents,
        shares.join(", ")
    );
    let weights =
        model.weights().iter().map(|(path, weight)| (Term::from(path).to_string(), *weight));
    for (field, weight) in
        weights.chain(other_weight(model.weights()).map(|weight| ("_".into(), weight)))
    {
        write!(text, "\n:- similarity({name}, {field}, [weight({weight})]).")
            .expect("a string takes any text");
    }
    for rule @ Rule { support, right, .. } in &model.rules {
        let (precision, clause) = (
            f64::from(*right) / f64::from(*support) * 100.0,
            rules::clause(&clause(task, model, rule))?,
        );
        write!(text, "\n\n% Support {support}, precision {precision:.1}%.\n{clause}")
            .expect("a string takes any text");
    }
    Ok(text + "\n")
}

fn clause(task: &Text, model: &Model, rule: &Rule) -> Term {
    let problem = Term::Var(0);
    let goal = |(number, Condition { path, relation, value }): (u32, &Condition)| {
        let operator = match relation {
            Relation::Includes => "includes",
            Relation::Mentions => "mentions",
            Relation::Is => "=",
            Relation::AtMost => "=<",
            Relation::Above => ">",
        };
        rules::comparing(&problem, path, operator, value, Term::Var(number))
    };
    let head = Term::apply(task.clone(), [problem.clone(), model.answer_of(rule).clone()]);
    rules::rule(head, (1..).zip(&rule.conditions).flat_map(goal))
}
