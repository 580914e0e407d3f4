//! Strategy files, each compiled in a namespace of its own when it is first used.

use std::sync::{Arc, LazyLock, OnceLock};

use foldhash::HashSet;

use super::primitives;
use crate::solve::{Instrument, Program, SolveError, Source};
use crate::term::{MAX_NESTING, Term};
use crate::theory::{Clause, Predicate, Printer, Theory, suggest};

const VERBS: [&str; 3] = ["resolve", "learn", "propose"];

macro_rules! shipped {
    ($($folder:literal: $($name:literal),*;)*) => {
        [$($((concat!($name, ".mma"), include_str!(concat!("../../theories/", $folder, "/", $name, ".mma")))),*),*]
    };
}

/// The strategies inside this program, and the files that they extend.
pub fn shipped_strategies() -> &'static [Theory] {
    static SHIPPED: LazyLock<Vec<Theory>> = LazyLock::new(|| {
        let files = shipped! {
            "strategies": "default", "analogy", "uninformed", "determined_by", "preferring", "reuse",
                "induction", "with_exceptions", "lid", "preferred", "recalled",
                "ebg", "occam", "ioe", "ebl_vs", "iou", "enigma", "disciple", "aq", "ga_aq", "aq_ga",
                "either", "mtl_jt", "kbann", "kbann_rules", "amend", "then";
            "shared": "learning", "explaining", "describing", "advice";
        };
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
    /// The strategies that it defines: the first arguments of its `resolve/3`, `learn/3` and `propose/3`.
    pub names: Vec<Name>,
    /// The files whose predicates it can call, the nearest first.
    extended: Vec<Arc<Theory>>,
    /// For each [`Instrument`].
    programs: [OnceLock<Result<Arc<Program>, SolveError>>; 2],
}

#[derive(Debug)]
pub struct Name {
    pub predicate: Predicate,
    pub resolves: bool,
    pub learns: bool,
    pub proposes: bool,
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
    /// It may extend any of `all`, of which the later hide the earlier.
    pub fn new(theory: &Arc<Theory>, all: &[&Arc<Theory>]) -> Result<InferenceTheory, SolveError> {
        let (mut lineage, mut next) = (vec![theory.clone()], 0);
        while let Some(own) = lineage.get(next).cloned() {
            for (name, place) in &own.extends {
                let Some(&parent) =
                    all.iter().rfind(|other| other.name() == name && !Arc::ptr_eq(other, &own))
                else {
                    let hint = suggest(name, all.iter().map(|other| other.name()));
                    let why = format!("there is no strategy file named `{name}`{hint}");
                    return Err(SolveError::declaring(why, Predicate::new("extends", 1), place));
                };
                if !lineage.iter().any(|known| Arc::ptr_eq(known, parent)) {
                    lineage.push(parent.clone());
                }
            }
            next += 1;
        }
        let mut names = Vec::<Name>::new();
        for clause in theory.clauses() {
            if let Some((verb, [name, _, _])) = clause.head.as_goal()
                && VERBS.contains(&verb)
                && let Some(predicate) = Predicate::of(name)
            {
                let place = names.iter().position(|name| name.predicate == predicate);
                let name = match place {
                    Some(place) => &mut names[place],
                    None => names.push_mut(Name {
                        predicate,
                        resolves: false,
                        learns: false,
                        proposes: false,
                        clause: clause.clone(),
                    }),
                };
                match verb {
                    "learn" => name.learns = true,
                    "propose" => name.proposes = true,
                    _ => name.resolves = true,
                }
            }
        }
        Ok(InferenceTheory {
            theory: lineage.remove(0),
            names,
            extended: lineage,
            programs: Default::default(),
        })
    }

    pub fn program(&self, instrument: Instrument) -> Result<&Arc<Program>, SolveError> {
        let compile = || {
            let verbs = VERBS.map(|verb| Predicate::new(verb, 3));
            let mut clauses = self.theory.clauses().to_vec();
            for parent in &self.extended {
                let taken: HashSet<Predicate> =
                    clauses.iter().map(|own| own.predicate()).chain(verbs.clone()).collect();
                clauses.extend(
                    parent
                        .clauses()
                        .iter()
                        .filter(|own| !taken.contains(&own.predicate()))
                        .cloned(),
                );
            }
            let source = Source {
                clauses,
                dynamic: self.theory.dynamic.iter().cloned().chain(verbs).collect(),
                ..Source::default()
            };
            Program::compile(source, primitives::host(), instrument).map(Arc::new)
        };
        self.programs[instrument as usize].get_or_init(compile).as_ref().map_err(Clone::clone)
    }
}
