//! Revisions: clauses that a strategy has made for a task, and the learned theory that keeps them.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashSet;
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};

use super::{Knowledge, rules};
use crate::learn::Model;
use crate::solve::Fault;
use crate::term::{MAX_NESTING, Term, Text};
use crate::theory::{Clause, ClauseId, Footing, Predicate, Role, Theory, each_goal};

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
    /// The predicates whose written clauses its own take the place of.
    pub revised: Vec<Predicate>,
    /// Why it is as it is, in the strategy's words.
    pub reasons: Vec<String>,
    /// It only gives reasons, and leaves the task with what it has learned.
    pub is_idle: bool,
    /// The task is to have a lesson once the ask that submitted this has committed.
    pub reconsiders: bool,
    /// After so many asks the task is to learn again.
    pub again: Option<u64>,
    /// The questions that it rests on, with an expert's replies.
    pub replies: Vec<(Text, bool)>,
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
            revised: Vec::new(),
            reasons: Vec::new(),
            is_idle: false,
            reconsiders: false,
            again: None,
            replies: Vec::new(),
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

    /// Reads a list of `Head :- Body`, facts, `rules(Rules)`, `reason(Parts)`, `again(Asks)`, `in_charge`, `reconsider` and
    /// `unchanged`. The first two may answer the task, and define predicates that no other theory has, so that what
    /// was written keeps its meaning. Rules define their predicates anew.
    pub fn read(
        task: &str,
        strategy: &Term,
        listed: &Term,
        knowledge: &Knowledge,
    ) -> Result<Revision, Fault> {
        let Term::List(listed) = listed else {
            return Err(Fault::mismatch("a list of clauses", listed));
        };
        let mut revision = Revision::empty(task, strategy);
        for item in listed.iter().filter(|item| **item != Revision::MODEL) {
            match item.as_goal() {
                Some(("rules", [Term::List(rules)])) => revision.redefine(rules, knowledge)?,
                Some(("unchanged", [])) => revision.is_idle = true,
                Some(("reconsider", [])) => revision.reconsiders = true,
                Some(("in_charge", [])) => revision.lazy = true,
                Some(("again", [Term::Int(asks @ 1..)])) => revision.again = Some(*asks as u64),
                Some(("reason", [parts @ Term::List(_)])) => revision.reasons.push(sentence(parts)),
                _ => drop(revision.clauses.insert(rules::clause(item)?.to_string())),
            }
        }
        let own: HashSet<Predicate> = knowledge
            .learned(task)
            .iter()
            .flat_map(|(theory, _)| {
                theory
                    .clauses()
                    .iter()
                    .map(|clause| clause.predicate())
                    .filter(|own| !theory.revised.contains(own))
            })
            .chain(revision.revised.iter().cloned())
            .chain([Predicate::new(task, 2)])
            .collect();
        for predicate in revision.theory()?.clauses().iter().map(|clause| clause.predicate()) {
            if !own.contains(&predicate) && knowledge.plain.program.knows(&predicate) {
                return Err(Fault::Invalid(format!(
                    "a revision of task {task} cannot add to {predicate}, which is defined already"
                )));
            }
        }
        Ok(revision)
    }

    /// Whether an item is about its revision, and no clause of it.
    pub(super) fn is_remark(item: &Term) -> bool {
        matches!(
            item.as_goal(),
            Some(
                (Revision::MODEL | "unchanged" | "in_charge" | "reconsider", [])
                    | ("again", [Term::Int(1..)])
                    | ("reason", [Term::List(_)])
            )
        )
    }

    /// Takes the rules of each predicate that they define otherwise than the written theories do.
    fn redefine(&mut self, rules: &[Term], knowledge: &Knowledge) -> Result<(), Fault> {
        let mut defined = IndexMap::<Predicate, [Vec<String>; 3], RandomState>::default();
        for rule in rules {
            let clause = rules::clause(rule)?;
            let [_, own, safe] = defined.entry(clause.predicate()).or_default();
            own.push(clause.to_string());
            safe.push(rules::clause(&rules::guarded(rule))?.to_string());
        }
        for clause in knowledge.written() {
            if let Some([written, ..]) = defined.get_mut(&clause.predicate()) {
                written.push(rules::canonical(clause));
            }
        }
        for (predicate, [written, own, safe]) in
            defined.into_iter().filter(|(_, [written, own, _])| written != own)
        {
            if let Some(other) =
                knowledge.revised.get(&predicate).filter(|other| **other != self.task)
            {
                return Err(Fault::Invalid(format!(
                    "{predicate} has been revised for task {other} already; `mma unload {other}.learned` takes that back"
                )));
            }
            let is_dynamic = |theory: &Arc<Theory>| {
                theory.role == Role::Plain && theory.dynamic.contains(&predicate)
            };
            let is_known = !written.is_empty() || knowledge.theories.iter().any(is_dynamic);
            self.revised.extend(is_known.then_some(predicate));
            let written: HashSet<String> = written.into_iter().collect();
            let each = own.into_iter().zip(safe);
            self.clauses
                .extend(each.map(|(own, safe)| if written.contains(&own) { own } else { safe }));
        }
        Ok(())
    }

    /// The revision that a proposed theory holds.
    pub fn proposed(task: &str, theory: &Theory) -> Revision {
        let comments = theory.source().lines().filter_map(|line| line.strip_prefix("% "));
        Revision {
            clauses: theory.clauses().iter().map(ToString::to_string).collect(),
            rests_on: theory.rests_on.clone(),
            revised: theory.revised.clone(),
            reasons: comments.map(String::from).collect(),
            ..Revision::empty(task, &Term::Null)
        }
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
            revised: theory.revised.clone(),
            again: theory.again,
            replies: theory.replies.clone(),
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
        self.written("learned", [(&self.task).into(), self.strategy.clone(), how])
    }

    /// The same as a theory that is only proposed, and is `open` or `rejected`.
    pub fn proposal(&self, state: &str) -> Result<Theory, Fault> {
        self.written("proposed", [(&self.task).into(), state.into()])
    }

    fn written(&self, role: &str, args: impl IntoIterator<Item = Term>) -> Result<Theory, Fault> {
        let mut source = format!(":- {}.\n", Term::apply(role, Vec::from_iter(args)));
        source.extend(self.again.map(|asks| format!(":- again({asks}).\n")));
        source.extend(self.replies.iter().map(|(question, yes)| {
            format!(":- replied({}, {}).\n", Term::from(question), if *yes { "yes" } else { "no" })
        }));
        source.extend(self.revised.iter().map(|predicate| format!(":- revises({predicate}).\n")));
        source.extend(self.reasons.iter().map(|reason| format!("% {reason}\n")));
        let saved: Option<Arc<[u8]>> = self.model.as_ref().map(|model| model.save().into());
        if let Some((model, saved)) = self.model.as_ref().zip(saved.as_ref()) {
            source +=
                &super::fitted::describe(&self.task, model, xxhash_rust::xxh3::xxh3_64(saved))?;
        }
        source.extend(self.clauses.iter().flat_map(|clause| ["\n", clause]));
        let mut theory = parsed(&Revision::file(&self.task, role), &(source + "\n"))?;
        (theory.model, theory.rests_on) = (saved, self.rests_on.clone());
        Ok(theory)
    }

    pub fn file(task: &str, role: &str) -> String {
        format!("{}.{role}.mma", task.replace('%', "%25").replace('/', "%2F").replace('\\', "%5C"))
    }
}

/// A list of words and terms as one line. A rule is shown as its clause.
pub fn sentence(parts: &Term) -> String {
    let part = |part: &Term| match part.as_goal() {
        Some((words, [])) => words.into(),
        Some((name, _))
            if (name == ":-" || !part.is_ground())
                && let Ok(clause) = rules::clause(part) =>
        {
            clause.line().trim_end_matches('.').into()
        }
        _ => part.to_string(),
    };
    parts.items().iter().map(part).collect::<String>().replace(char::is_control, " ")
}

fn parsed(file: &str, source: &str) -> Result<Theory, Fault> {
    Theory::read(file, source, MAX_NESTING).map_err(|error| {
        Fault::Invalid(format!("a revision has something that is no clause: {error}"))
    })
}

impl Knowledge {
    /// The other theories' clauses that a learned theory revises or reaches, by calls and by the names of methods.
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
        let mut pending: Vec<_> =
            learned.revised.iter().filter_map(|own| rules.remove(own)).flatten().collect();
        let mut reached: BTreeSet<ClauseId> = pending.iter().map(|clause| clause.id).collect();
        pending.extend(learned.clauses());
        while let Some(clause) = pending.pop() {
            let mut visit = |goal: &Term| {
                let named = match goal.as_goal() {
                    Some(("by_method", [name, _, _])) => {
                        self.method(name).map(|method| &method.clause)
                    }
                    _ => None,
                };
                let called = Predicate::of(goal).filter(|called| !self.is_declared(called));
                // A call for one name does not reach the clauses for another.
                let key = |goal: &Term| {
                    goal.children().first().filter(|own| own.as_str().is_some()).cloned()
                };
                let is_reached = |own: &mut &Arc<Clause>| {
                    key(goal).zip(key(&own.head)).is_none_or(|(a, b)| a == b)
                };
                let called = called.and_then(|called| rules.get_mut(&called));
                let called = called.into_iter().flat_map(|all| all.extract_if(.., is_reached));
                pending.extend(called.chain(named).filter(|clause| reached.insert(clause.id)));
            };
            clause.body.iter().for_each(|goal| each_goal(goal, &mut visit));
        }
        reached.into_iter().collect()
    }
}
