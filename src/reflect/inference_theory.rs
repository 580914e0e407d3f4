//! Strategy files, each compiled in a namespace of its own when it is first used.

use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock};

use foldhash::HashSet;

use super::primitives;
use crate::memory::StoredTheory;
use crate::solve::{Instrument, Program, SolveError, Source};
use crate::term::{MAX_NESTING, Term};
use crate::theory::{Clause, Predicate, Printer, Theory, suggest};

/// What a strategy can be asked to do. Each is a predicate of three arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Resolve,
    Learn,
    Plan,
    Propose,
    Hypothesise,
    /// Its first argument is an action, where that of the others is the strategy's name.
    Perform,
}

const NAMING: [Verb; 5] =
    [Verb::Resolve, Verb::Learn, Verb::Plan, Verb::Propose, Verb::Hypothesise];

/// A file adds its clauses for these to those of the files that it extends.
const SHARED: [(&str, usize); 3] = [("meta_explanation", 5), ("operator", 2), ("perform", 3)];

impl Verb {
    pub fn name(self) -> &'static str {
        ["resolve", "learn", "plan", "propose", "hypothesise", "perform"][self as usize]
    }
}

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
                "induction", "with_exceptions", "lid", "preferred", "recalled", "learned",
                "ebg", "occam", "ioe", "ebl_vs", "iou", "enigma", "disciple", "aq", "ga_aq", "aq_ga",
                "either", "mtl_jt", "kbann", "kbann_rules", "amend", "then", "meta_aqua", "genesis",
                "prodigy", "macros", "control_rules", "derivational", "abstraction", "experiment", "transformational", "traps";
            "shared": "learning", "explaining", "describing", "advice", "introspection", "stories", "abduction", "utility", "planning";
        };
        let read = |(file, source)| {
            Theory::read(file, source, MAX_NESTING).expect("shipped strategies read")
        };
        files.map(read).into()
    });
    &SHIPPED
}

/// The strategies as one release shipped them. All agents of a process that have the same ones share
/// them, and what is compiled from them.
pub struct Release {
    pub theories: Vec<Arc<Theory>>,
    pub strategies: Vec<Arc<InferenceTheory>>,
}

/// The few that were met last.
static RELEASES: Mutex<Vec<Arc<Release>>> = Mutex::new(Vec::new());
const MOST_RELEASES: usize = 8;

impl Release {
    fn known() -> MutexGuard<'static, Vec<Arc<Release>>> {
        RELEASES.lock().expect("nothing panics under this lock")
    }

    pub fn of(theories: Vec<Arc<Theory>>) -> Result<Arc<Release>, SolveError> {
        let is_same = |(one, other): (&Arc<Theory>, &Arc<Theory>)| {
            Arc::ptr_eq(one, other)
                || one.is(
                    other.file(),
                    other.source(),
                    other.erased,
                    other.clauses().iter().map(|clause| clause.id),
                )
        };
        let is_it = |known: &&Arc<Release>| {
            known.theories.len() == theories.len()
                && known.theories.iter().zip(&theories).all(is_same)
        };
        let mut known = Release::known();
        if let Some(release) = known.iter().find(is_it) {
            return Ok(release.clone());
        }
        let files: Vec<_> = theories.iter().filter(|theory| theory.is_strategy()).collect();
        let strategies = files
            .iter()
            .map(|own| InferenceTheory::new(own, &files).map(Arc::new))
            .collect::<Result<_, _>>()?;
        known.truncate(MOST_RELEASES - 1);
        known.insert(0, Release { theories, strategies }.into());
        Ok(known[0].clone())
    }

    /// A stored theory, if it is among those that have been read already.
    pub fn find(stored: &StoredTheory) -> Option<Arc<Theory>> {
        let is_it = |own: &&Arc<Theory>| {
            own.is(&stored.file, &stored.source, stored.erased, stored.clauses.iter().copied())
        };
        Release::known().iter().flat_map(|release| &release.theories).find(is_it).cloned()
    }
}

/// A theory that resolves impasses or learns.
#[derive(Debug)]
pub struct InferenceTheory {
    pub theory: Arc<Theory>,
    /// The strategies that it defines: the first arguments of its verbs.
    pub names: Vec<Name>,
    /// The files whose predicates it can call, the nearest first.
    extended: Vec<Arc<Theory>>,
    /// For each [`Instrument`].
    programs: [OnceLock<Result<Arc<Program>, SolveError>>; 2],
}

#[derive(Debug)]
pub struct Name {
    pub predicate: Predicate,
    pub verbs: Vec<Verb>,
    /// The first clause that defines it.
    pub clause: Arc<Clause>,
}

impl Name {
    pub fn resolves(&self) -> bool {
        self.verbs.contains(&Verb::Resolve)
    }

    pub fn learns(&self) -> bool {
        self.verbs.contains(&Verb::Learn) || self.verbs.contains(&Verb::Plan)
    }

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
                && let Some(verb) = NAMING.into_iter().find(|own| own.name() == verb)
                && let Some(predicate) = Predicate::of(name)
            {
                let place = names.iter().position(|name| name.predicate == predicate);
                let name = match place {
                    Some(place) => &mut names[place],
                    None => names.push_mut(Name {
                        predicate,
                        verbs: Vec::new(),
                        clause: clause.clone(),
                    }),
                };
                name.verbs.push(verb);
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
            let verbs = NAMING.map(|verb| Predicate::new(verb.name(), 3));
            let shared = SHARED.map(|(name, arity)| Predicate::new(name, arity));
            let mut clauses = self.theory.clauses().to_vec();
            for parent in &self.extended {
                let taken: HashSet<Predicate> = clauses
                    .iter()
                    .map(|own| own.predicate())
                    .filter(|own| !shared.contains(own))
                    .chain(verbs.clone())
                    .collect();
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
                dynamic: self.theory.dynamic.iter().cloned().chain(verbs).chain(shared).collect(),
                ..Source::default()
            };
            Program::compile(source, primitives::host(), instrument).map(Arc::new)
        };
        self.programs[instrument as usize].get_or_init(compile).as_ref().map_err(Clone::clone)
    }
}
