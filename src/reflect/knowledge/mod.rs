//! The theories of one version, compiled, and what they declare.

mod classes;
mod declarations;
mod reach;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};

use foldhash::{HashMap, HashSet};

use super::Bound;
use super::inference_theory::{InferenceTheory, Name, Release, Verb};
use super::scope::Scope;
use crate::learn::Model;
use crate::recall::Measure;
use crate::solve::{Fault, Instrument, SolveError};
use crate::term::{Term, Text};
use crate::theory::{Clause, ClauseId, Predicate, Role, Task, Theory, Use, fields_read, suggest};
use classes::Classes;
pub use reach::Reach;

/// The share of a task's answers that are checked, unless it declares another.
const AUDITED: f64 = 0.05;

/// Plain and learned theories share one program. Each strategy file has its own, as do the classes.
#[derive(Debug)]
pub struct Knowledge {
    /// What the user loaded, strategies included, and what was learned.
    pub theories: Vec<Arc<Theory>>,
    pub shipped: Vec<Arc<Theory>>,
    /// The shipped strategy files, and then the user's. Of two that define a name, the later wins.
    pub strategies: Vec<Arc<InferenceTheory>>,
    /// The declared tasks, with the metatasks that choose methods.
    pub declared: BTreeMap<Text, Task>,
    /// The metatask that chooses the methods of each task that has one.
    pub choosers: HashMap<Text, Text>,
    /// The strategy that `learn` has put in charge of a task's impasses.
    pub lazy: HashMap<Text, Term>,
    /// The predicates that are revised, each with the task whose learned theory defines it.
    pub revised: HashMap<Predicate, Text>,
    pub plain: Arc<Scope>,
    pub instrument: Instrument,
    classes: Classes,
    named: BTreeMap<Text, Method>,
    numbered: OnceLock<HashMap<ClauseId, Method>>,
    learned: HashSet<ClauseId>,
    measures: HashMap<Text, Arc<Measure>>,
    /// The tasks that have models, each read when it is first wanted.
    models: HashMap<Text, OnceLock<Option<Arc<Model>>>>,
    reads: Mutex<BTreeMap<Text, Arc<BTreeMap<Text, Use>>>>,
    reaches: reach::Reaches,
}

/// A clause that can answer a task, and its theory's place among the theories.
#[derive(Clone, Debug)]
pub struct Method {
    pub clause: Arc<Clause>,
    pub theory: usize,
}

impl Method {
    pub fn task(&self) -> &str {
        self.clause.head.as_goal().unwrap_or_default().0
    }
}

/// A method as theories know it: by its name, or else as `clause(Id)`.
pub fn method_term(clause: &Clause) -> Term {
    clause
        .name
        .as_ref()
        .map_or_else(|| Term::apply("clause", [Term::Int(clause.id.0.into())]), Term::from)
}

impl Knowledge {
    pub fn compile(
        theories: Vec<Arc<Theory>>,
        shipped: Vec<Arc<Theory>>,
        instrument: Instrument,
    ) -> Result<Knowledge, SolveError> {
        let named = declarations::named(&theories)?;
        let mut declared = declarations::tasks(&theories)?;
        let choosers = declarations::choosers(&theories, &named, &mut declared)?;
        // What is shipped only extends what is shipped, whatever a user's files are called.
        let (shipped, written) =
            (Release::of(shipped)?, theories.iter().filter(|theory| theory.is_strategy()));
        let strategies: Vec<_> =
            shipped.strategies.iter().map(|file| &file.theory).chain(written.clone()).collect();
        let learned = theories.iter().filter(|theory| matches!(theory.role, Role::Learned { .. }));
        Ok(Knowledge {
            plain: Scope::compile(&[], &theories, requests(&declared), instrument)?.into(),
            strategies: (shipped.strategies.iter().cloned().map(Ok))
                .chain(written.map(|own| InferenceTheory::new(own, &strategies).map(Arc::new)))
                .collect::<Result<_, _>>()?,
            revised: learned
                .clone()
                .flat_map(|theory| {
                    theory
                        .revised
                        .iter()
                        .cloned()
                        .zip(theory.role.made_for().into_iter().cycle().cloned())
                })
                .collect(),
            lazy: learned
                .clone()
                .filter_map(|theory| match &theory.role {
                    Role::Learned { task, strategy, lazy: true, .. } => {
                        Some((task.clone(), strategy.clone()))
                    }
                    _ => None,
                })
                .collect(),
            models: learned
                .clone()
                .filter_map(|theory| match &theory.role {
                    Role::Learned { task, .. } if theory.model.is_some() => {
                        Some((task.clone(), OnceLock::new()))
                    }
                    _ => None,
                })
                .collect(),
            classes: Classes::new(&theories)?,
            learned: learned.flat_map(|theory| theory.clauses()).map(|clause| clause.id).collect(),
            measures: declarations::measures(&theories)?,
            numbered: OnceLock::new(),
            reads: Mutex::default(),
            reaches: reach::Reaches::default(),
            theories,
            shipped: shipped.theories.clone(),
            declared,
            choosers,
            instrument,
            named,
        })
    }

    /// The file that defines a strategy, and what it can do.
    pub fn defining(&self, strategy: &Term) -> Result<(&InferenceTheory, &Name), Fault> {
        let (wanted, args) = strategy.as_goal().unwrap_or_default();
        let is_wanted =
            |name: &&Name| name.predicate.name == wanted && name.predicate.arity == args.len();
        let found = self
            .strategies
            .iter()
            .rev()
            .find_map(|file| Some((&**file, file.names.iter().find(is_wanted)?)));
        found.ok_or_else(|| {
            let known = || self.strategy_names().map(|(_, name)| name);
            let alike: Vec<String> =
                known().filter(|name| name.predicate.name == wanted).map(Name::signature).collect();
            if !alike.is_empty() {
                return Fault::Invalid(format!(
                    "the strategy `{strategy}` is written {}",
                    alike.join(" or ")
                ));
            }
            let others =
                known().map(|name| name.predicate.name.as_str()).filter(|name| *name != wanted);
            let listed: Vec<String> = known().map(Name::signature).collect();
            Fault::Invalid(format!(
                "`{strategy}` is not one of the strategies, which are {}{}",
                listed.join(", "),
                suggest(wanted, others)
            ))
        })
    }

    /// Each strategy that no later file hides. One whose name starts with `$` is for the program's own use.
    pub fn strategy_names(&self) -> impl Iterator<Item = (&InferenceTheory, &Name)> {
        self.strategies.iter().enumerate().flat_map(move |(number, file)| {
            let later = move || self.strategies[number + 1..].iter().flat_map(|file| &file.names);
            let visible = file
                .names
                .iter()
                .filter(|name| !name.predicate.name.starts_with('$'))
                .filter(move |name| later().all(|other| other.predicate != name.predicate));
            visible.map(move |name| (&**file, name))
        })
    }

    pub fn declared_strategy(&self, task: &str) -> Term {
        self.declared
            .get(task)
            .and_then(|task| task.strategy.clone())
            .unwrap_or_else(|| "default".into())
    }

    /// The strategy that a task last learned by, or else its own.
    pub fn learning_strategy(&self, task: &str) -> Term {
        self.learned(task).map_or_else(|| self.declared_strategy(task), |(_, by)| by.clone())
    }

    /// Whether a strategy has anything to learn ahead of time.
    pub fn learns(&self, strategy: &Term) -> bool {
        self.defining(strategy).is_ok_and(|(_, name)| name.learns())
    }

    pub fn can(&self, strategy: &Term, verb: Verb) -> bool {
        self.defining(strategy).is_ok_and(|(_, name)| name.verbs.contains(&verb))
    }

    /// Whether a strategy may propose changes to a task's written rules, and the task has any.
    pub fn proposes(&self, strategy: &Term, task: &str) -> bool {
        self.can(strategy, Verb::Propose)
            && self.has_task(task)
            && self.rules_of(task).iter().any(|clause| !clause.body.is_empty())
    }

    pub fn teacher(&self, task: &str) -> Option<&Text> {
        self.declared.get(task)?.teacher.as_ref()
    }

    pub fn audited_share(&self, task: &str) -> f64 {
        self.declared.get(task).and_then(|task| task.audit).unwrap_or(AUDITED)
    }

    pub fn is_revisable(&self, task: &str) -> bool {
        self.declared.get(task).is_some_and(|task| task.revisable)
    }

    /// Checks that there is a strategy of this name, or of each in this list.
    pub fn check_strategy(&self, strategy: &Term, bound: &Bound) -> Result<(), Fault> {
        match strategy {
            Term::List(several) => {
                several.iter().try_for_each(|each| self.check_strategy(each, bound))
            }
            Term::Text(name) if bound.inference_methods.contains(name) => Ok(()),
            _ => self.defining(strategy).map(drop),
        }
    }

    /// Every clause that can answer a task, in load order.
    pub fn all_methods(&self) -> impl Iterator<Item = Method> {
        declarations::methods(&self.theories)
    }

    /// The method that a term stands for: a name, an id, or `clause(Id)`.
    pub fn method(&self, term: &Term) -> Option<&Method> {
        match (term, term.as_goal()) {
            (Term::Text(name), _) => self.named.get(name),
            (Term::Int(id), _) | (_, Some(("clause", [Term::Int(id)]))) => {
                self.numbered(ClauseId(u32::try_from(*id).ok()?))
            }
            _ => None,
        }
    }

    pub fn numbered(&self, id: ClauseId) -> Option<&Method> {
        self.numbered
            .get_or_init(|| self.all_methods().map(|method| (method.clause.id, method)).collect())
            .get(&id)
    }

    /// Says that there is no method of this name.
    pub fn no_method(&self, name: &Term) -> Fault {
        let hint = suggest(name.as_str().unwrap_or_default(), self.named.keys().map(Text::as_str));
        Fault::Invalid(format!("there is no method named `{:.60}`{hint}", name.to_string()))
    }

    pub fn is_learned(&self, method: ClauseId) -> bool {
        self.learned.contains(&method)
    }

    /// The theory that was learned for a task, and the strategy that made it.
    pub fn learned(&self, task: &str) -> Option<(&Arc<Theory>, &Term)> {
        self.theories.iter().find_map(|theory| match &theory.role {
            Role::Learned { task: own, strategy, .. } if own == task => Some((theory, strategy)),
            _ => None,
        })
    }

    pub fn model(&self, task: &str) -> Option<&Arc<Model>> {
        let load = || Model::load(self.learned(task)?.0.model.as_ref()?).map(Arc::new);
        self.models.get(task)?.get_or_init(load).as_ref()
    }

    /// What the written theories say about how a task's problems compare, as text.
    pub fn similarity(&self, task: &str) -> Vec<String> {
        let written = declarations::written_likenesses(&self.theories);
        written.filter(|likeness| likeness.task == task).map(ToString::to_string).collect()
    }

    pub fn measure(&self, task: &str) -> Arc<Measure> {
        self.measures.get(task).cloned().unwrap_or_default()
    }

    /// The names that can be asked as tasks. One may be given more than once.
    pub fn tasks(&self) -> impl Iterator<Item = &str> {
        self.plain.program.tasks().chain(self.classes.tasks.iter().map(Text::as_str))
    }

    pub fn has_task(&self, task: &str) -> bool {
        self.plain.program.defines(task, 2) || self.classes.tasks.contains(task)
    }

    /// The fields that the written methods of a task read for every problem.
    pub fn reads(&self, task: &str) -> Arc<BTreeMap<Text, Use>> {
        let find = || {
            let plain = self.theories.iter().filter(|theory| theory.role == Role::Plain);
            let spare: Vec<&Text> = self
                .theories
                .iter()
                .flat_map(|theory| &theory.spare)
                .map(|(name, _)| name)
                .collect();
            let clauses = plain.flat_map(|theory| theory.clauses());
            fields_read(
                clauses.filter(|clause| {
                    clause.name.as_ref().is_none_or(|name| !spare.contains(&name))
                }),
                task,
            )
            .into()
        };
        self.reads
            .lock()
            .expect("nothing panics under this lock")
            .entry(task.into())
            .or_insert_with(find)
            .clone()
    }
}

fn requests(declared: &BTreeMap<Text, Task>) -> Vec<Predicate> {
    declared.keys().map(|task| Predicate::new(task, 2)).collect()
}
