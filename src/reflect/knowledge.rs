//! The theories of one version, compiled.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use super::inference_theory::InferenceTheory;
use crate::solve::{Fault, Instrument, Program, SolveError};
use crate::term::{Term, Text};
use crate::theory::{Clause, Predicate, Task, Theory, Use, fields_read, suggest};

/// Plain theories share one program. Each strategy file has its own.
#[derive(Debug)]
pub struct Knowledge {
    /// What the user loaded, strategies included.
    pub theories: Vec<Arc<Theory>>,
    pub shipped: Vec<Arc<Theory>>,
    /// The shipped strategy files, and then the user's. Of two that define a name, the later wins.
    pub strategies: Vec<InferenceTheory>,
    pub declared: BTreeMap<Text, Task>,
    pub program: Arc<Program>,
    reads: Mutex<BTreeMap<Text, Arc<BTreeMap<Text, Use>>>>,
}

impl Knowledge {
    pub fn compile(
        theories: Vec<Arc<Theory>>,
        shipped: Vec<Arc<Theory>>,
        instrument: Instrument,
    ) -> Result<Knowledge, SolveError> {
        let tasks = || theories.iter().flat_map(|theory| &theory.tasks);
        let subtasks: Vec<Predicate> = tasks().map(|task| Predicate::new(&task.name, 2)).collect();
        let dynamic: Vec<Predicate> =
            plain(&theories).flat_map(|theory| theory.dynamic.iter().cloned()).collect();
        let program = Program::compile(
            clauses(&theories).cloned().collect(),
            &dynamic,
            &subtasks,
            instrument,
        )?;
        let strategies = shipped.iter().chain(&theories).filter(|theory| theory.is_strategy());
        let mut knowledge = Knowledge {
            theories: theories.clone(),
            strategies: strategies.cloned().map(InferenceTheory::new).collect(),
            shipped,
            declared: BTreeMap::new(),
            program: program.into(),
            reads: Mutex::default(),
        };
        for task in tasks() {
            let clause = Some((Predicate::new(&task.name, 2), task.place.clone()).into());
            knowledge.declare(task).map_err(|fault| SolveError { fault: fault.into(), clause })?;
        }
        Ok(knowledge)
    }

    fn declare(&mut self, task: &Task) -> Result<(), Fault> {
        if let Some(name) = &task.strategy {
            self.defining(name)?;
        }
        match self.declared.insert(task.name.clone(), task.clone()) {
            Some(other) if other.to_string() != task.to_string() => Err(Fault::Invalid(format!(
                "this task is declared with other options at {}",
                other.place
            ))),
            _ => Ok(()),
        }
    }

    /// The file that defines a strategy.
    pub fn defining(&self, strategy: &Term) -> Result<&InferenceTheory, Fault> {
        let wanted = Predicate::of(strategy);
        let found = self
            .strategies
            .iter()
            .rfind(|file| file.names.iter().any(|name| Some(name) == wanted.as_ref()));
        found.ok_or_else(|| {
            let known = || self.strategies.iter().flat_map(|file| &file.names);
            let hint = wanted.map(|wanted| {
                suggest(
                    &wanted.name,
                    known().map(|name| name.name.as_str()).filter(|name| *name != wanted.name),
                )
            });
            let known: Vec<String> = known().map(signature).collect();
            Fault::Invalid(format!(
                "`{strategy}` is not one of the strategies, which are {}{}",
                known.join(", "),
                hint.unwrap_or_default()
            ))
        })
    }

    pub fn has_methods(&self, task: &str) -> bool {
        self.program.methods(task).next().is_some()
    }

    /// The fields that a task's written methods read.
    pub fn reads(&self, task: &str) -> Arc<BTreeMap<Text, Use>> {
        let mut reads = self.reads.lock().expect("nothing panics under this lock");
        reads
            .entry(task.into())
            .or_insert_with(|| fields_read(clauses(&self.theories), task).into())
            .clone()
    }
}

/// How a strategy is written, as in `analogy` or `nearest(_)`.
pub fn signature(name: &Predicate) -> String {
    let arguments = if name.arity == 0 {
        String::new()
    } else {
        format!("({})", vec!["_"; name.arity].join(", "))
    };
    format!("{}{arguments}", Term::Text(name.name.clone()))
}

fn plain(theories: &[Arc<Theory>]) -> impl Iterator<Item = &Arc<Theory>> {
    theories.iter().filter(|theory| !theory.is_strategy())
}

fn clauses(theories: &[Arc<Theory>]) -> impl Iterator<Item = &Arc<Clause>> {
    plain(theories).flat_map(|theory| theory.clauses())
}
