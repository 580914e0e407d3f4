//! The theories of one version, compiled.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex};

use super::primitives;
use crate::solve::{Fault, Instrument, Program, SolveError};
use crate::term::{MAX_NESTING, Term, Text};
use crate::theory::{Clause, Predicate, Task, Theory, Use, fields_read, suggest};

/// The strategies inside this program.
pub fn shipped_strategies() -> &'static [Theory] {
    static SHIPPED: LazyLock<[Theory; 2]> = LazyLock::new(|| {
        [
            ("default.mma", include_str!("../../theories/strategies/default.mma")),
            ("analogy.mma", include_str!("../../theories/strategies/analogy.mma")),
        ]
        .map(|(file, source)| {
            Theory::read(file, source, MAX_NESTING).expect("shipped strategies read")
        })
    });
    &*SHIPPED
}

/// Written theories share one program, and strategies another.
#[derive(Debug)]
pub struct Knowledge {
    pub theories: Vec<Arc<Theory>>,
    pub strategies: Vec<Arc<Theory>>,
    pub declared: BTreeMap<Text, Task>,
    pub program: Arc<Program>,
    pub(super) strategy_program: Arc<Program>,
    reads: Mutex<BTreeMap<Text, Arc<BTreeMap<Text, Use>>>>,
}

impl Knowledge {
    pub fn compile(
        theories: Vec<Arc<Theory>>,
        strategies: Vec<Arc<Theory>>,
        instrument: Instrument,
    ) -> Result<Knowledge, SolveError> {
        let mut declared = BTreeMap::new();
        for task in theories.iter().flat_map(|theory| &theory.tasks) {
            let refuse = |message| SolveError {
                fault: Fault::Invalid(message).into(),
                clause: Some((Predicate::new(&task.name, 2), task.place.clone()).into()),
            };
            if let Some(name) = task
                .strategy
                .as_ref()
                .filter(|name| !strategy_names(&strategies).any(|known| *name == &known))
            {
                let known: Vec<&str> = strategy_names(&strategies).collect();
                return Err(refuse(format!(
                    "`{name}` is not one of the strategies, which are {}{}",
                    known.join(", "),
                    suggest(&name.to_string(), known)
                )));
            }
            if let Some(other) = declared
                .insert(task.name.clone(), task.clone())
                .filter(|other| other.to_string() != task.to_string())
            {
                return Err(refuse(format!(
                    "this task is declared with other options at {}",
                    other.place
                )));
            }
        }
        let subtasks: Vec<Predicate> =
            declared.keys().map(|name| Predicate::new(name, 2)).collect();
        let dynamic: Vec<Predicate> =
            theories.iter().flat_map(|theory| theory.dynamic.iter().cloned()).collect();
        Ok(Knowledge {
            program: Program::compile(
                clauses(&theories).cloned().collect(),
                &dynamic,
                &subtasks,
                instrument,
            )?
            .into(),
            strategy_program: Program::compile(
                clauses(&strategies).cloned().collect(),
                &[],
                &primitives::predicates(),
                Instrument::Plain,
            )?
            .into(),
            reads: Mutex::default(),
            theories,
            strategies,
            declared,
        })
    }

    /// The name of the strategy that meets a task's impasses.
    pub fn strategy(&self, task: &str) -> Term {
        self.declared
            .get(task)
            .and_then(|task| task.strategy.clone())
            .unwrap_or_else(|| "default".into())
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

fn clauses(theories: &[Arc<Theory>]) -> impl Iterator<Item = &Arc<Clause>> {
    theories.iter().flat_map(|theory| theory.clauses())
}

fn strategy_names(strategies: &[Arc<Theory>]) -> impl Iterator<Item = &str> {
    clauses(strategies).filter_map(|clause| match clause.head.as_goal()? {
        ("resolve", [name, _, _]) => name.as_str(),
        _ => None,
    })
}
