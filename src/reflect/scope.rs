//! The clauses that serve an object: those of its classes, and then those of the plain theories.
//!
//! A predicate is the one of the first layer that defines it. A task's methods are those of every
//! layer in turn, with the learned ones last.

use std::sync::{Arc, OnceLock};

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::{canonical, primitives};
use crate::solve::{Instrument, Program, SolveError, Source};
use crate::term::Text;
use crate::theory::{Clause, ClauseId, Predicate, Role, Theory};

#[derive(Debug)]
pub struct Scope {
    pub program: Arc<Program>,
    /// The methods of each task in order, by their places in the program. Spare ones are not here.
    methods: HashMap<Text, Arc<[u32]>>,
    places: OnceLock<HashMap<ClauseId, u32>>,
}

/// Each clause, and whether it is one of a model's rules.
fn marked(theory: &Theory) -> impl Iterator<Item = (&Arc<Clause>, bool)> {
    let rules = if let Role::Learned { rules, .. } = theory.role { rules } else { 0 };
    theory.clauses().iter().enumerate().map(move |(place, clause)| (clause, place < rules))
}

/// The same for a layer. A written clause of a predicate that is revised counts as a model's rule does,
/// in that no call reaches it, unless the revision has it too. It then stands in that place.
fn in_force<'a>(layer: &[&'a Theory], spare: &HashSet<&Text>) -> Vec<(&'a Arc<Clause>, bool)> {
    let revised: HashSet<&Predicate> = layer.iter().flat_map(|theory| &theory.revised).collect();
    let (mut all, mut replaced) = (Vec::new(), IndexMap::new());
    for theory in layer {
        for (clause, is_rule) in marked(theory) {
            let is_spare = clause.name.as_ref().is_some_and(|name| spare.contains(name));
            if revised.is_empty() || is_spare || is_rule || !revised.contains(&clause.predicate()) {
                all.push((clause, is_rule));
            } else if theory.role == Role::Plain {
                all.extend(replaced.insert(canonical(clause), clause).map(|twin| (twin, true)));
            } else {
                all.push((replaced.shift_remove(&canonical(clause)).unwrap_or(clause), false));
            }
        }
    }
    all.extend(replaced.into_values().map(|clause| (clause, true)));
    all
}

impl Scope {
    /// `classes` are the most specific first.
    pub fn compile(
        classes: &[&Theory],
        theories: &[Arc<Theory>],
        declared: Vec<Predicate>,
        instrument: Instrument,
    ) -> Result<Scope, SolveError> {
        let with_role = |learned: bool| {
            theories.iter().map(|theory| &**theory).filter(move |theory| match theory.role {
                Role::Plain => !learned,
                Role::Learned { .. } => learned,
                Role::Strategy | Role::Class(..) | Role::Proposed { .. } => false,
            })
        };
        let layers = classes
            .iter()
            .map(|class| vec![*class])
            .chain([with_role(false).chain(with_role(true)).collect()]);
        let spare: HashSet<&Text> =
            theories.iter().flat_map(|theory| &theory.spare).map(|(name, _)| name).collect();

        let mut source = Source { requests: declared, ..Source::default() };
        let (mut taken, mut methods) =
            (HashSet::default(), HashMap::<&str, Vec<(bool, usize)>>::default());
        for (number, layer) in layers.enumerate() {
            let start = source.clauses.len();
            source.dynamic.extend(layer.iter().flat_map(|theory| &theory.dynamic).cloned());
            for (clause, is_rule) in in_force(&layer, &spare) {
                if is_rule {
                    source.hidden.push(clause.clone());
                    continue;
                }
                let is_spare = clause.name.as_ref().is_some_and(|name| spare.contains(name));
                let hidden = is_spare || (!taken.is_empty() && taken.contains(&clause.predicate()));
                let list = if hidden { &mut source.hidden } else { &mut source.clauses };
                match clause.head.as_goal() {
                    _ if is_spare => source.dynamic.push(clause.predicate()),
                    Some((task, [_, _])) => {
                        methods.entry(task).or_default().push((hidden, list.len()))
                    }
                    _ if hidden => continue,
                    _ => {}
                }
                list.push(clause.clone());
            }
            if number < classes.len() {
                taken.extend(source.clauses[start..].iter().map(|clause| clause.predicate()));
            }
        }
        let visible = source.clauses.len();
        let place =
            |(hidden, place): (bool, usize)| (place + if hidden { visible } else { 0 }) as u32;
        Ok(Scope {
            methods: methods
                .into_iter()
                .map(|(task, methods)| (task.into(), methods.into_iter().map(place).collect()))
                .collect(),
            program: Program::compile(source, primitives::host(), instrument)?.into(),
            places: OnceLock::new(),
        })
    }

    pub fn methods(&self, task: &str) -> Arc<[u32]> {
        self.methods.get(task).cloned().unwrap_or_default()
    }

    pub fn clause(&self, place: u32) -> &Arc<Clause> {
        &self.program.clauses()[place as usize]
    }

    pub fn place(&self, method: ClauseId) -> Option<u32> {
        let places = || self.program.clauses().iter().map(|clause| clause.id).zip(0..).collect();
        self.places.get_or_init(places).get(&method).copied()
    }
}
