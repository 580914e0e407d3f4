//! Strategy files, each compiled in a namespace of its own when it is first used.

use std::sync::{Arc, LazyLock, OnceLock};

use super::primitives;
use crate::solve::{Instrument, Program, SolveError};
use crate::term::MAX_NESTING;
use crate::theory::{Predicate, Theory};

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

/// A theory that resolves impasses.
#[derive(Debug)]
pub struct InferenceTheory {
    pub theory: Arc<Theory>,
    /// The strategies that it defines: the first arguments of its `resolve/3`.
    pub names: Vec<Predicate>,
    /// For each [`Instrument`].
    programs: [OnceLock<Result<Arc<Program>, SolveError>>; 2],
}

impl InferenceTheory {
    pub fn new(theory: Arc<Theory>) -> InferenceTheory {
        let mut names = Vec::new();
        for clause in theory.clauses() {
            if let Some(("resolve", [name, _, _])) = clause.head.as_goal() {
                names.extend(Predicate::of(name).filter(|name| !names.contains(name)));
            }
        }
        InferenceTheory { theory, names, programs: Default::default() }
    }

    pub fn program(&self, instrument: Instrument) -> Result<Arc<Program>, SolveError> {
        let compile = || {
            let clauses = self.theory.clauses().to_vec();
            Program::compile(clauses, &self.theory.dynamic, &primitives::predicates(), instrument)
                .map(Arc::new)
        };
        self.programs[instrument as usize].get_or_init(compile).clone()
    }
}
