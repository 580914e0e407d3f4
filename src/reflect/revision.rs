//! Revisions: clauses that a strategy has made for a task, and the learned theory that keeps them.

use std::sync::Arc;

use foldhash::HashSet;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::Knowledge;
use crate::learn::Model;
use crate::solve::Fault;
use crate::term::{MAX_NESTING, Term, Text};
use crate::theory::{Clause, ClauseId, Footing, Place, Predicate, Role, Theory, each_goal};

#[derive(Clone, Debug)]
pub struct Revision {
    pub task: Text,
    pub strategy: Term,
    /// Whether the strategy is to meet the task's impasses.
    pub lazy: bool,
    /// Each as it is written, with its variables named in order, so that variants are equal.
    pub clauses: IndexSet<String, RandomState>,
    /// Its rules are not among the clauses.
    pub model: Option<Arc<Model>>,
    pub rests_on: Vec<Footing>,
}

impl Revision {
    /// It stands in a list of clauses for the model that the strategy fitted last.
    pub const MODEL: &str = "$model";

    pub fn empty(task: &str, strategy: &Term) -> Revision {
        Revision {
            task: task.into(),
            strategy: strategy.clone(),
            lazy: false,
            clauses: IndexSet::default(),
            model: None,
            rests_on: Vec::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.clauses.is_empty() && self.model.is_none()
    }

    /// Adds clauses that were made later, with the episodes that they rest on.
    pub fn take_in(&mut self, later: &Revision) {
        self.clauses.extend(later.clauses.iter().cloned());
        for new in &later.rests_on {
            match self
                .rests_on
                .iter_mut()
                .find(|old| (&old.task, old.asks) == (&new.task, new.asks))
            {
                Some(old) if old.through < new.through => *old = new.clone(),
                Some(_) => {}
                None => self.rests_on.push(new.clone()),
            }
        }
    }

    /// The same as [`Revision::read`], from text.
    pub fn parse(
        task: &str,
        strategy: &Term,
        source: &str,
        knowledge: &Knowledge,
    ) -> Result<Revision, Fault> {
        let listed =
            parsed("revision", source)?.clauses().iter().map(|clause| clause.to_term()).collect();
        Revision::read(task, strategy, &listed, knowledge)
    }

    /// Reads a list of `Head :- Body` and facts. They may answer the task, and define predicates
    /// that no other theory has, so that what was written keeps its meaning.
    pub fn read(
        task: &str,
        strategy: &Term,
        listed: &Term,
        knowledge: &Knowledge,
    ) -> Result<Revision, Fault> {
        let Term::List(listed) = listed else {
            return Err(Fault::mismatch("a list of clauses", listed));
        };
        let clauses = listed
            .iter()
            .filter(|clause| **clause != Revision::MODEL)
            .map(written)
            .collect::<Result<_, _>>()?;
        let revision = Revision { clauses, ..Revision::empty(task, strategy) };
        let own: HashSet<Predicate> = knowledge
            .learned(task)
            .iter()
            .flat_map(|(theory, _)| theory.clauses())
            .map(|clause| clause.predicate())
            .collect();
        for predicate in revision.theory()?.clauses().iter().map(|clause| clause.predicate()) {
            let is_task = predicate.name == task && predicate.arity == 2;
            if !is_task && !own.contains(&predicate) && knowledge.plain.program.knows(&predicate) {
                return Err(Fault::Invalid(format!(
                    "a revision of task {task} cannot add to {predicate}, which is defined already"
                )));
            }
        }
        Ok(revision)
    }

    /// What a task has learned so far, if anything.
    pub fn in_force(task: &str, knowledge: &Knowledge) -> Option<Revision> {
        let (theory, strategy) = knowledge.learned(task)?;
        let model = knowledge.model(task).cloned();
        let others =
            theory.clauses().iter().skip(model.as_ref().map_or(0, |model| model.rules.len()));
        Some(Revision {
            clauses: others.map(ToString::to_string).collect(),
            model,
            rests_on: theory.rests_on.clone(),
            lazy: knowledge.lazy.contains_key(task),
            ..Revision::empty(task, strategy)
        })
    }

    /// The learned theory, which is named after its task.
    pub fn theory(&self) -> Result<Theory, Fault> {
        let how = match &self.model {
            Some(model) => Term::apply("model", [Term::Int(model.rules.len() as i64)]),
            None => if self.lazy { "lazy" } else { "eager" }.into(),
        };
        let mut source = format!(
            ":- {}.\n",
            Term::apply("learned", [(&self.task).into(), self.strategy.clone(), how])
        );
        let saved: Option<Arc<[u8]>> = self.model.as_ref().map(|model| model.save().into());
        if let Some((model, saved)) = self.model.as_ref().zip(saved.as_ref()) {
            source +=
                &super::fitted::describe(&self.task, model, xxhash_rust::xxh3::xxh3_64(saved))?;
        }
        source.extend(self.clauses.iter().flat_map(|clause| ["\n", clause]));
        let mut theory = parsed(&Revision::file(&self.task), &(source + "\n"))?;
        (theory.model, theory.rests_on) = (saved, self.rests_on.clone());
        Ok(theory)
    }

    pub fn file(task: &str) -> String {
        format!("{}.learned.mma", task.replace('%', "%25").replace('/', "%2F").replace('\\', "%5C"))
    }
}

fn parsed(file: &str, source: &str) -> Result<Theory, Fault> {
    Theory::read(file, source, MAX_NESTING).map_err(|error| {
        Fault::Invalid(format!("a revision has something that is no clause: {error}"))
    })
}

pub(super) fn written(term: &Term) -> Result<String, Fault> {
    let mut variables = Vec::new();
    let term = renumbered(term, &mut variables)?;
    let (head, mut pending) = match term.as_goal() {
        Some((":-", [head, body])) => (head.clone(), vec![body]),
        Some((":-", [_])) | None => return Err(Fault::mismatch("a clause", &term)),
        _ => (term.clone(), Vec::new()),
    };
    let mut body = Vec::new();
    while let Some(goal) = pending.pop() {
        match goal.as_goal() {
            Some((",", [first, rest])) => pending.extend([rest, first]),
            Some(("true", [])) => {}
            _ => body.push(goal.clone()),
        }
    }
    let mut named = 0;
    let name = |(_, uses): &(u32, usize)| {
        named += usize::from(*uses > 1);
        match named {
            _ if *uses == 1 => "_".into(),
            ..=26 => char::from(b'@' + named as u8).to_string().into(),
            _ => format!("V{named}").into(),
        }
    };
    let (names, place) =
        (variables.iter().map(name).collect(), Place { file: Text::default(), line: 0, column: 0 });
    Ok(Clause { id: ClauseId(0), name: None, head, body, names, place }.to_string())
}

/// Numbers a term's variables from 0, and counts the uses of each.
fn renumbered(term: &Term, variables: &mut Vec<(u32, usize)>) -> Result<Term, Fault> {
    if !term.is_writable() {
        return Err(Fault::mismatch("a clause with no object and no null in it", term));
    }
    term.each_var(&mut |var| match variables.iter_mut().find(|(other, _)| *other == var) {
        Some((_, uses)) => *uses += 1,
        None => variables.push((var, 1)),
    });
    Ok(term.substituted(&|var| {
        Term::Var(variables.iter().take_while(|(other, _)| *other != var).count() as u32)
    }))
}

impl Knowledge {
    /// The other theories' clauses that a learned theory reaches, by calls and by the names of methods.
    /// It was derived from those, so it holds for as long as they are the same.
    pub fn grounds(&self, learned: &Theory) -> Vec<ClauseId> {
        let mut rules = foldhash::HashMap::<Predicate, Vec<&Arc<Clause>>>::default();
        let written = self
            .theories
            .iter()
            .filter(|theory| matches!(theory.role, Role::Plain | Role::Class(..)));
        for clause in written.flat_map(|theory| theory.clauses()) {
            rules.entry(clause.predicate()).or_default().push(clause);
        }
        let (mut pending, mut reached): (Vec<_>, _) =
            (learned.clauses().iter().collect(), std::collections::BTreeSet::new());
        while let Some(clause) = pending.pop() {
            let mut visit = |goal: &Term| {
                let named = match goal.as_goal() {
                    Some(("by_method", [name, _, _])) => {
                        self.method(name).map(|method| &method.clause)
                    }
                    _ => None,
                };
                let called = Predicate::of(goal).filter(|called| {
                    called.arity != 2 || !self.declared.contains_key(&called.name)
                });
                let called = called.and_then(|called| rules.remove(&called)).unwrap_or_default();
                pending.extend(
                    called.into_iter().chain(named).filter(|clause| reached.insert(clause.id)),
                );
            };
            clause.body.iter().for_each(|goal| each_goal(goal, &mut visit));
        }
        reached.into_iter().collect()
    }
}
