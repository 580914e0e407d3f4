//! The self-model: tasks, methods, metafunctions, theories and strategies, as records.

use std::collections::BTreeSet;

use super::{Call, Replied};
use crate::reflect::knowledge::{Method, method_term};
use crate::reflect::{Knowledge, World};
use crate::term::{Term, Text};
use crate::theory::{Role, Theory};

/// `'$objects'(Kind, Key, Pairs)`: each object of a kind as `Key-Object`, or the one with this key.
pub fn objects(call: &mut Call, args: &[Term]) -> Replied {
    let (world, wanted) = (call.world, Some(&args[1]).filter(|key| key.is_ground()));
    let knowledge = &*world.knowledge;
    let is_wanted = |name: &str| wanted.is_none_or(|wanted| *wanted == name);
    let tasks = || -> BTreeSet<&str> {
        knowledge
            .tasks()
            .chain(world.schemas.keys().map(Text::as_str))
            .filter(|name| is_wanted(name))
            .collect()
    };
    let pairs: Vec<(Term, Term)> = match args[0].as_str().unwrap_or_default() {
        "task" => tasks().into_iter().map(|name| (name.into(), task(name, world))).collect(),
        "metafunction" => {
            tasks().into_iter().map(|name| (name.into(), metafunction(name, knowledge))).collect()
        }
        "method" => {
            let all = knowledge.all_methods().take_while(|_| wanted.is_none());
            let methods = all.chain(wanted.and_then(|wanted| knowledge.method(wanted)).cloned());
            methods.map(|found| (method_term(&found.clause), method(&found, knowledge))).collect()
        }
        "theory" => {
            let theories = knowledge.theories.iter().filter(|theory| is_wanted(theory.name()));
            theories.map(|found| (found.name().into(), theory(found))).collect()
        }
        _ => strategies(knowledge),
    };
    call.steps += 50 * pairs.len();
    Ok(pairs
        .into_iter()
        .map(|(key, object)| Term::apply("-", [key, object]))
        .collect::<Term>()
        .into())
}

fn task(name: &str, world: &World) -> Term {
    let declared = world.knowledge.declared.get(name);
    let fields = world.schema(name).into_iter().flat_map(|schema| &schema.fields);
    Term::object([
        ("name", name.into()),
        ("declared", declared.is_some().into()),
        ("revisable", world.knowledge.is_revisable(name).into()),
        ("strategy", world.strategy(name)),
        (
            "budget",
            declared
                .and_then(|task| task.budget)
                .map(|steps| Term::Int(steps as i64))
                .unwrap_or_default(),
        ),
        ("max_error", world.max_error(name).map(Term::Float).unwrap_or_default()),
        ("fallback", declared.and_then(|task| task.fallback.clone()).unwrap_or_default()),
        (
            "fields",
            Term::object(
                fields.map(|(path, field)| (path.as_str(), field.kind.to_string().as_str().into())),
            ),
        ),
    ])
}

fn metafunction(task: &str, knowledge: &Knowledge) -> Term {
    let is_own =
        |name: &Text| knowledge.method(&name.into()).is_some_and(|method| method.task() == task);
    let preferences = knowledge
        .theories
        .iter()
        .flat_map(|theory| &theory.preferences)
        .filter(|stated| is_own(&stated.better));
    let spare =
        knowledge.theories.iter().flat_map(|theory| &theory.spare).filter(|(name, _)| is_own(name));
    let chooser = knowledge
        .choosers
        .get(task)
        .and_then(|chooser| knowledge.declared[chooser].strategy.clone());
    Term::object([
        ("task", task.into()),
        (
            "methods",
            knowledge
                .plain
                .methods(task)
                .iter()
                .map(|place| method_term(knowledge.plain.clause(*place)))
                .collect(),
        ),
        ("spare", spare.map(|(name, _)| name.into()).collect()),
        (
            "preferences",
            preferences
                .map(|stated| Term::apply(">", [(&stated.better).into(), (&stated.worse).into()]))
                .collect(),
        ),
        ("choose", chooser.unwrap_or_default()),
    ])
}

fn method(method: &Method, knowledge: &Knowledge) -> Term {
    let clause = &method.clause;
    Term::object([
        ("name", method_term(clause)),
        ("task", method.task().into()),
        ("theory", knowledge.theories[method.theory].name().into()),
        ("place", clause.place.to_string().as_str().into()),
        ("learned", knowledge.is_learned(clause.id).into()),
        ("text", clause.to_string().as_str().into()),
        ("clause", clause.to_term()),
    ])
}

fn theory(theory: &Theory) -> Term {
    let (kind, serves) = match &theory.role {
        Role::Plain => ("plain", Term::Null),
        Role::Strategy => ("strategy", Term::Null),
        Role::Class(field, value) => ("class", Term::apply("=", [field.into(), value.clone()])),
        Role::Learned { task, .. } => ("learned", task.into()),
        Role::Proposed { task, .. } => ("proposed", task.into()),
    };
    let methods = theory
        .clauses()
        .iter()
        .filter(|clause| clause.head.children().len() == 2 && theory.role.answers());
    Term::object([
        ("name", theory.name().into()),
        ("kind", kind.into()),
        ("serves", serves),
        ("extends", theory.extends.iter().map(|(parent, _)| parent.into()).collect()),
        ("clauses", Term::Int(theory.clauses().len() as i64)),
        ("methods", methods.map(|clause| method_term(clause)).collect()),
    ])
}

fn strategies(knowledge: &Knowledge) -> Vec<(Term, Term)> {
    let described = knowledge.strategy_names().map(|(file, name)| {
        let fields = [
            ("name", name.signature().as_str().into()),
            ("theory", file.theory.name().into()),
            ("resolves", name.resolves().into()),
            ("learns", name.learns().into()),
        ];
        ((&name.predicate.name).into(), Term::object(fields))
    });
    described.collect()
}
