//! Strategy files, each compiled in a namespace of its own when it is first used.

use std::sync::{Arc, LazyLock, OnceLock};

use super::primitives;
use crate::solve::{Instrument, Program, SolveError, Source};
use crate::term::{MAX_NESTING, Term};
use crate::theory::{Clause, Predicate, Printer, Theory};

macro_rules! shipped {
    ($($name:literal),*) => {
        [$((concat!($name, ".mma"), include_str!(concat!("../../theories/strategies/", $name, ".mma")))),*]
    };
}

/// The strategies inside this program.
pub fn shipped_strategies() -> &'static [Theory] {
    static SHIPPED: LazyLock<Vec<Theory>> = LazyLock::new(|| {
        let files = shipped!(
            "default",
            "analogy",
            "uninformed",
            "determined_by",
            "preferring",
            "reuse",
            "induction",
            "with_exceptions",
            "lid",
            "preferred",
            "recalled"
        );
        let read = |(file, source)| {
            Theory::read(file, source, MAX_NESTING).expect("shipped strategies read")
        };
        files.map(read).into()
    });
    &SHIPPED
}

/// A theory that resolves impasses or learns.
#[derive(Debug)]
pub struct InferenceTheory {
    pub theory: Arc<Theory>,
    /// The strategies that it defines: the first arguments of its `resolve/3` and its `learn/3`.
    pub names: Vec<Name>,
    /// For each [`Instrument`].
    programs: [OnceLock<Result<Arc<Program>, SolveError>>; 2],
}

#[derive(Debug)]
pub struct Name {
    pub predicate: Predicate,
    pub resolves: bool,
    pub learns: bool,
    /// The first clause that defines it.
    pub clause: Arc<Clause>,
}

impl Name {
    /// How it is written, as in `analogy` or `nearest(K)`.
    pub fn signature(&self) -> String {
        let is_variable = |arg: &Term| matches!(arg, Term::Var(_));
        let general = self.clause.head.children()[0].map(|arg| {
            if is_variable(arg) { arg.clone() } else { Term::Var(self.clause.names.len() as u32) }
        });
        Printer::new(&[&self.clause.names[..], &["_".into()]].concat()).show(&general)
    }
}

impl InferenceTheory {
    pub fn new(theory: Arc<Theory>) -> InferenceTheory {
        let mut names = Vec::<Name>::new();
        for clause in theory.clauses() {
            if let Some((verb @ ("resolve" | "learn"), [name, _, _])) = clause.head.as_goal()
                && let Some(predicate) = Predicate::of(name)
            {
                let place = names.iter().position(|name| name.predicate == predicate);
                let name = match place {
                    Some(place) => &mut names[place],
                    None => names.push_mut(Name {
                        predicate,
                        resolves: false,
                        learns: false,
                        clause: clause.clone(),
                    }),
                };
                *(if verb == "learn" { &mut name.learns } else { &mut name.resolves }) = true;
            }
        }
        InferenceTheory { theory, names, programs: Default::default() }
    }

    pub fn program(&self, instrument: Instrument) -> Result<&Arc<Program>, SolveError> {
        let compile = || {
            let verbs = ["resolve", "learn"].map(|verb| Predicate::new(verb, 3));
            let source = Source {
                clauses: self.theory.clauses().to_vec(),
                dynamic: self.theory.dynamic.iter().cloned().chain(verbs).collect(),
                ..Source::default()
            };
            Program::compile(source, primitives::host(), instrument).map(Arc::new)
        };
        self.programs[instrument as usize].get_or_init(compile).as_ref().map_err(Clone::clone)
    }
}
