//! Directives: what a theory declares about its tasks and predicates.

use std::fmt;

use super::operators::Operators;
use super::{Place, Predicate, Theory, suggest};
use crate::term::{Term, Text};

/// What `:- task(Name, Options).` declares.
#[derive(Clone, Debug)]
pub struct Task {
    /// The task's name.
    pub name: Text,
    /// The strategy that meets its impasses, where that is not `default`.
    pub strategy: Option<Term>,
    /// The answer when the strategy has none.
    pub fallback: Option<Term>,
    /// Where it is declared.
    pub place: Place,
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let options = [("strategy", &self.strategy), ("fallback", &self.fallback)];
        let options = options
            .into_iter()
            .filter_map(|(name, value)| Some(Term::apply(name, [value.clone()?])));
        write!(f, ":- {}.", Term::apply("task", [Term::Text(self.name.clone()), options.collect()]))
    }
}

/// Applies a directive to the theory being read, or says what is wrong with it.
pub fn obey(
    goal: &Term,
    place: Place,
    theory: &mut Theory,
    operators: &mut Operators,
) -> Result<(), String> {
    match goal.as_goal().unwrap_or_default() {
        ("task", [Term::Text(name), Term::List(options)]) => {
            theory.tasks.push(task(name, options, place)?)
        }
        ("task", [Term::Text(name)]) => theory.tasks.push(task(name, &[], place)?),
        ("task", _) => return Err("a task is declared as `:- task(name, [Option, ...]).`".into()),
        ("strategy", []) => theory.strategy = true,
        ("dynamic", list @ [_, ..]) => {
            list.iter().try_for_each(|each| predicates(each, &mut theory.dynamic))?
        }
        ("op", [Term::Int(priority @ 1..=1200), Term::Text(form), names]) => {
            let names =
                if let Term::List(names) = names { names } else { std::slice::from_ref(names) };
            let mut define = |name| name != "," && operators.define(*priority as u16, form, name);
            if !names.iter().all(|name| name.as_str().is_some_and(&mut define)) {
                return Err(
                    "only prefix and infix operators can be declared, and `,` cannot be changed"
                        .into(),
                );
            }
        }
        // Other Prolog systems need these, and here they change nothing.
        ("discontiguous" | "multifile" | "style_check" | "module", _) => {}
        ("use_module", [module, ..]) if matches!(module.as_goal(), Some(("library", _))) => {}
        (name, _) => {
            let hint = suggest(name, ["task", "strategy", "dynamic", "discontiguous"]);
            return Err(format!(
                "a theory cannot run this; its directives are `task`, `strategy`, `dynamic` and `op`{hint}"
            ));
        }
    }
    Ok(())
}

fn task(name: &Text, options: &[Term], place: Place) -> Result<Task, String> {
    let mut task = Task { name: name.clone(), strategy: None, fallback: None, place };
    for option in options {
        match option.as_goal().unwrap_or_default() {
            _ if !option.is_ground() => return Err("a task's options cannot hold variables".into()),
            ("strategy", [name]) => task.strategy = Some(name.clone()),
            ("fallback", [answer]) => task.fallback = Some(answer.clone()),
            (other, _) => {
                let hint = suggest(other, ["strategy", "fallback"]);
                return Err(format!(
                    "`{option}` is not an option of a task, which takes `strategy(Name)` and `fallback(Answer)`{hint}"
                ));
            }
        }
    }
    Ok(task)
}

fn predicates(list: &Term, found: &mut Vec<Predicate>) -> Result<(), String> {
    match (list, list.as_goal()) {
        (_, Some(("/", [Term::Text(name), Term::Int(arity @ 0..256)]))) => {
            found.push(Predicate::new(name, *arity as usize))
        }
        (Term::List(_), _) | (_, Some((",", _))) => {
            list.children().iter().try_for_each(|each| predicates(each, found))?
        }
        _ => return Err("a predicate is named with its arity, as in `:- dynamic owns/2.`".into()),
    }
    Ok(())
}
