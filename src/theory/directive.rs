//! Directives: what a theory declares about its tasks, its methods and the objects that it serves.

use std::fmt;

use super::operators::Operators;
use super::{Likeness, Place, Predicate, Theory, suggest};
use crate::term::{Term, Text};

const DIRECTIVES: [(&str, &str); 10] = [
    ("task", "task(name, [Option, ...])"),
    ("strategy", "strategy"),
    ("class", "class(field = value)"),
    ("extends", "extends(theory)"),
    ("spare", "spare(method)"),
    ("prefer", "prefer(method, other)"),
    ("similarity", "similarity(task, field, [Option, ...])"),
    ("assumable", "assumable(Goal, Probability)"),
    ("dynamic", "dynamic name/arity"),
    ("op", "op(Priority, Form, Name)"),
];

/// What `:- task(Name, Options).` declares.
#[derive(Clone, Debug)]
pub struct Task {
    /// The task's name.
    pub name: Text,
    /// The strategy that meets its impasses, where that is not `default`.
    pub strategy: Option<Term>,
    /// The strategy that orders its methods, where they are not tried as written.
    pub choose: Option<Term>,
    /// The steps that its methods may take between them.
    pub budget: Option<u64>,
    /// The error rate that its strategy's answers must keep to.
    pub max_error: Option<f64>,
    /// The tool that it trusts, and defers to when its strategy is unsure.
    pub teacher: Option<Text>,
    /// The share of its answers that are checked, by the teacher or else by people.
    pub audit: Option<f64>,
    /// The answer when the strategy has none.
    pub fallback: Option<Term>,
    /// The only predicates of the theories that a learned clause may call.
    pub predicates: Option<Vec<Predicate>>,
    /// What its strategy would propose is put in force without asking.
    pub revisable: bool,
    /// Where it is declared.
    pub place: Place,
}

/// `:- prefer(Better, Worse).`, about two named methods.
#[derive(Clone, Debug)]
pub struct Preference {
    pub better: Text,
    pub worse: Text,
    pub place: Place,
}

/// What kind of theory it is, which decides the namespace of its clauses.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Role {
    #[default]
    Plain,
    Strategy,
    /// It serves the objects that have this value in this field.
    Class(Text, Term),
    /// A strategy made it, for a task. A lazy one goes on to meet that task's impasses.
    Learned {
        task: Text,
        strategy: Term,
        lazy: bool,
        /// So many of its first clauses are a model's rules, which only its strategy applies.
        rules: usize,
    },
    /// A strategy proposes its clauses in place of written ones. No call reaches them.
    Proposed {
        task: Text,
        rejected: bool,
    },
}

impl Role {
    /// The task for which a strategy made the theory, unless a user wrote it.
    pub fn made_for(&self) -> Option<&Text> {
        match self {
            Role::Learned { task, .. } | Role::Proposed { task, .. } => Some(task),
            _ => None,
        }
    }

    /// Whether its clauses can answer tasks.
    pub fn answers(&self) -> bool {
        !matches!(self, Role::Strategy | Role::Proposed { .. })
    }
}

impl Task {
    pub fn new(name: Text, place: Place) -> Task {
        Task {
            name,
            strategy: None,
            choose: None,
            budget: None,
            max_error: None,
            teacher: None,
            audit: None,
            fallback: None,
            predicates: None,
            revisable: false,
            place,
        }
    }
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let budget = self.budget.map(|steps| Term::Int(steps as i64));
        let options = [
            ("strategy", &self.strategy),
            ("choose", &self.choose),
            ("budget", &budget),
            ("max_error", &self.max_error.map(Term::Float)),
            ("teacher", &self.teacher.as_ref().map(Term::from)),
            ("audit", &self.audit.map(Term::number)),
            ("fallback", &self.fallback),
            (
                "predicates",
                &self.predicates.as_ref().map(|all| all.iter().map(Predicate::to_term).collect()),
            ),
        ];
        let options = options
            .into_iter()
            .filter_map(|(name, value)| Some(Term::apply(name, [value.clone()?])))
            .chain(self.revisable.then(|| "revisable".into()));
        write!(f, ":- {}.", Term::apply("task", [Term::Text(self.name.clone()), options.collect()]))
    }
}

impl fmt::Display for Preference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let names = [&self.better, &self.worse].map(|name| Term::Text(name.clone()));
        write!(f, ":- {}.", Term::apply("prefer", names))
    }
}

/// Applies a directive to the theory being read, or says what is wrong with it.
pub fn obey(
    goal: &Term,
    place: Place,
    theory: &mut Theory,
    operators: &mut Operators,
) -> Result<(), String> {
    let is_made = theory.role.made_for().is_some();
    match goal.as_goal().unwrap_or_default() {
        ("task", [Term::Text(name), Term::List(options)]) => {
            theory.tasks.push(task(name, options, place)?)
        }
        ("task", [Term::Text(name)]) => theory.tasks.push(task(name, &[], place)?),
        ("strategy", []) => take_role(theory, Role::Strategy)?,
        ("class", [test])
            if let Some(("=", [Term::Text(field), value])) = test.as_goal()
                && value.is_ground() =>
        {
            take_role(theory, Role::Class(field.clone(), value.clone()))?
        }
        ("learned", [Term::Text(task), strategy, how]) if strategy.is_ground() => {
            let (task, strategy) = (task.clone(), strategy.clone());
            let rules = if let [Term::Int(rules)] = how.children() { *rules as usize } else { 0 };
            take_role(theory, Role::Learned { task, strategy, lazy: *how == "lazy", rules })?
        }
        ("proposed", [Term::Text(task), state]) => take_role(
            theory,
            Role::Proposed { task: task.clone(), rejected: *state == "rejected" },
        )?,
        ("revises", [list]) if is_made => predicates(list, &mut theory.revised)?,
        ("again", [Term::Int(asks @ 1..)]) if is_made => theory.again = Some(*asks as u64),
        ("replied", [Term::Text(question), reply]) if is_made => {
            theory.replies.push((question.clone(), *reply == "yes"))
        }
        ("extends", [Term::Text(parent)]) => theory.extends.push((parent.clone(), place)),
        ("spare", [Term::Text(method)]) => theory.spare.push((method.clone(), place)),
        ("prefer", [Term::Text(better), Term::Text(worse)]) => theory
            .preferences
            .push(Preference { better: better.clone(), worse: worse.clone(), place }),
        ("similarity", [Term::Text(task), field @ (Term::Text(_) | Term::Var(_)), options]) => {
            theory.likenesses.push(Likeness::read(task, field, options, place)?)
        }
        ("assumable", [goal, chance @ ..])
            if let Some(predicate) = Predicate::of(goal)
                && let [] | [Term::Int(_) | Term::Float(_)] = chance =>
        {
            let chance = chance.first().and_then(Term::as_f64).unwrap_or(0.5);
            if chance <= 0.0 || chance > 1.0 {
                return Err("a probability is above 0, and at most 1".into());
            }
            if predicate == Predicate::new("/", 2) {
                return Err("what is assumable is written as a goal, as in `owns(_, _)`".into());
            }
            theory.assumable.push((goal.compacted(), chance));
            theory.dynamic.extend((!theory.dynamic.contains(&predicate)).then_some(predicate));
        }
        ("dynamic", list @ [_, ..]) => {
            list.iter().try_for_each(|each| predicates(each, &mut theory.dynamic))?
        }
        ("op", [Term::Int(priority @ 1..=1200), Term::Text(form), names]) => {
            let mut define = |name| name != "," && operators.define(*priority as u16, form, name);
            if !names.items().iter().all(|name| name.as_str().is_some_and(&mut define)) {
                return Err(
                    "only prefix and infix operators can be declared, and `,` cannot be changed"
                        .into(),
                );
            }
        }
        // Other Prolog systems need these, and here they change nothing.
        ("discontiguous" | "multifile" | "style_check" | "module", _) => {}
        ("use_module", [module, ..]) if matches!(module.as_goal(), Some(("library", _))) => {}
        (name, _) if let Some((_, form)) = DIRECTIVES.iter().find(|(known, _)| *known == name) => {
            return Err(format!("this directive is written `:- {form}.`"));
        }
        (name, _) => {
            let names = DIRECTIVES.map(|(name, _)| name);
            return Err(format!(
                "a theory cannot run this; its directives are {}{}",
                names.join(", "),
                suggest(name, names)
            ));
        }
    }
    Ok(())
}

fn take_role(theory: &mut Theory, role: Role) -> Result<(), String> {
    if theory.role != Role::Plain && theory.role != role {
        return Err("a theory is one strategy file or serves one class; split this file".into());
    }
    theory.role = role;
    Ok(())
}

fn task(name: &Text, options: &[Term], place: Place) -> Result<Task, String> {
    let mut task = Task::new(name.clone(), place);
    for option in options {
        match option.as_goal().unwrap_or_default() {
            _ if !option.is_ground() => return Err("a task's options cannot hold variables".into()),
            ("strategy", [name]) => task.strategy = Some(name.clone()),
            ("choose", [name]) => task.choose = Some(name.clone()),
            ("budget", [Term::Int(steps @ 1..)]) => task.budget = Some(*steps as u64),
            ("max_error", [Term::Float(rate)]) if *rate > 0.0 && *rate < 1.0 => {
                task.max_error = Some(*rate)
            }
            ("teacher", [Term::Text(tool)]) => task.teacher = Some(tool.clone()),
            ("audit", [rate]) if let Some(rate @ 0.0..=1.0) = rate.as_f64() => {
                task.audit = Some(rate)
            }
            ("fallback", [answer]) => task.fallback = Some(answer.clone()),
            ("predicates", [list]) => predicates(list, task.predicates.insert(Vec::new()))?,
            ("revisable", []) => task.revisable = true,
            (other, _) => {
                let known = [
                    "strategy",
                    "choose",
                    "budget",
                    "max_error",
                    "teacher",
                    "audit",
                    "fallback",
                    "predicates",
                    "revisable",
                ];
                let hint = suggest(other, known.into_iter().filter(|name| *name != other));
                return Err(format!(
                    "`{option}` is not an option of a task, which takes `strategy(Name)`, `choose(Name)`, `budget(Steps)`, `max_error(Rate)` (between 0 and 1), `teacher(Tool)`, `audit(Share)`, `fallback(Answer)`, `predicates([Name/Arity, ...])` and `revisable`{hint}"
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
