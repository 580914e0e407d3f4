//! What a host adds in Rust: methods, primitives and inference methods. Theories only name them.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;

use super::inference::Stopped;
use super::{Agent, Error, Result};
use crate::memory::{Cited, EpisodeId, ImpasseKind};
use crate::reflect::{Conclusion, Failure, Impasse, Primitive, Revision, World};
use crate::term::{Term, Text};
use crate::theory::{Clause, Predicate};

/// A way to solve a task, written in Rust. A clause calls it as `by_method(Name, Problem, Answer)`.
///
/// Each call is recorded as a subtask, so `why` explains it without the code. An error, a panic or a
/// passed [deadline](crate::Limits::deadline) is recorded too, and the call fails.
#[async_trait]
pub trait Method: Send + Sync + 'static {
    /// The answer, or nothing if this method does not suit the problem.
    async fn solve(&self, problem: &Term) -> std::result::Result<Option<Term>, Failure>;
}

/// A way to meet impasses, written in Rust. Its name serves wherever a strategy's does.
///
/// Each call is an actor of its own, and is dropped once it is not wanted. An error, a panic or a
/// passed [deadline](crate::Limits::deadline) is a recorded failure.
#[async_trait]
pub trait InferenceMethod: Send + Sync + 'static {
    /// The answer with its grounds, or nothing if it has none.
    async fn resolve(&self, inquiry: &Inquiry) -> std::result::Result<Option<Inferred>, Failure>;
}

/// An impasse, and the episodes as they stood when it was met.
#[non_exhaustive]
pub struct Inquiry {
    /// The task.
    pub task: Text,
    /// The problem, as the task reads it.
    pub problem: Term,
    /// Why the task is stuck.
    pub kind: ImpasseKind,
    /// The methods that have failed or, where there are several, those to choose from.
    pub methods: Vec<Term>,
    agent: Agent,
    world: Arc<World>,
}

/// An episode that [`Inquiry::retrieve`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Retrieved {
    /// Its id.
    pub episode: EpisodeId,
    /// Its answer, if it is a precedent.
    pub answer: Option<Term>,
    /// How far it is from the problem, if it was retrieved by similarity.
    pub distance: Option<f64>,
    /// The whole record, as a strategy would read it.
    pub record: Term,
}

/// What an [`InferenceMethod`] concludes.
#[derive(Clone, Debug, Default)]
pub struct Inferred {
    /// The answer.
    pub answer: Term,
    /// The episodes to cite.
    pub precedents: Vec<Retrieved>,
    /// Clauses to add to what the task has learned, in the theory language.
    pub revision: Option<String>,
}

#[derive(Clone, Default)]
pub(super) struct Extensions {
    pub tools: BTreeMap<Text, super::Tool>,
    methods: BTreeMap<Text, Arc<dyn Method>>,
    inference_methods: BTreeMap<Text, Arc<dyn InferenceMethod>>,
}

impl Inquiry {
    /// The task's episodes that meet some criteria, such as `same([region]), nearest(3)`.
    ///
    /// # Errors
    /// The text is not a list of criteria, or the memory cannot be read.
    pub async fn retrieve(&self, criteria: &str) -> Result<Vec<Retrieved>> {
        let written = Clause::goal(&format!("criteria([{criteria}])"), self.agent.limits.nesting)?;
        let (set, episode) =
            (Term::Var(written.names.len() as u32), Term::Var(written.names.len() as u32 + 1));
        let impasse =
            Term::object([("task", (&self.task).into()), ("problem", self.problem.clone())]);
        let retrieve =
            Term::apply("retrieve", [impasse, written.body[0].children()[0].clone(), set.clone()]);
        let each = Term::apply(",", [retrieve, Term::apply("episode", [set, episode.clone()])]);
        let all =
            Term::apply("findall", [episode, each, Term::Var(written.names.len() as u32 + 2)]);
        let found = self.agent.reflect(&self.world, all, &Term::Null).await?.unwrap_or_default();
        let retrieved = |record: &Term| {
            Some(Retrieved {
                episode: record.get("episode")?.as_str()?.parse().ok()?,
                answer: record.get("answer").cloned(),
                distance: record.get("distance").and_then(Term::as_f64),
                record: record.clone(),
            })
        };
        Ok(found.items().iter().filter_map(retrieved).collect())
    }
}

impl Agent {
    /// The same agent, with a method that its theories can call as `by_method(Name, Problem, Answer)`.
    #[must_use]
    pub fn with_method(mut self, name: &str, method: impl Method) -> Agent {
        Arc::make_mut(&mut self.bound).methods.insert(name.into());
        Arc::make_mut(&mut self.extensions).methods.insert(name.into(), Arc::new(method));
        self
    }

    /// The same agent, with a predicate that its strategies can call. `arity` counts the result. A
    /// name that the library or the strategy's file defines keeps that meaning.
    ///
    /// # Panics
    /// If `arity` is 0.
    #[must_use]
    pub fn with_primitive(mut self, name: &str, arity: usize, primitive: impl Primitive) -> Agent {
        assert!(arity > 0, "a primitive's last argument is its result");
        let bound = Arc::make_mut(&mut self.bound);
        bound.predicates =
            bound.predicates.iter().cloned().chain([Predicate::new(name, arity)]).collect();
        bound.primitives.push(Arc::new(primitive));
        self
    }

    /// The same agent, with an inference method that can be named wherever a strategy can.
    #[must_use]
    pub fn with_inference_method(mut self, name: &str, method: impl InferenceMethod) -> Agent {
        Arc::make_mut(&mut self.bound).inference_methods.insert(name.into());
        Arc::make_mut(&mut self.extensions).inference_methods.insert(name.into(), Arc::new(method));
        self
    }

    /// The same agent, with someone to reply to a strategy's questions while it learns. `expert` is given
    /// the question, and the reply that the task's learned theory has kept for it, if any. It gives
    /// nothing if it does not know. It runs on the compute pool, and learning waits for it.
    #[must_use]
    pub fn with_expert(
        mut self,
        expert: impl Fn(&str, Option<bool>) -> Option<bool> + Send + Sync + 'static,
    ) -> Agent {
        Arc::make_mut(&mut self.bound).expert = Some(Arc::new(expert));
        self
    }

    /// Whether it is code in Rust that is to meet an impasse.
    pub(super) fn is_bound(&self, impasse: &Impasse) -> bool {
        impasse.bound
            || impasse
                .strategy
                .as_str()
                .is_some_and(|name| self.bound.inference_methods.contains(name))
    }

    pub(super) async fn call_bound(
        &self,
        world: &Arc<World>,
        impasse: &Impasse,
    ) -> std::result::Result<Conclusion, Stopped> {
        let name = impasse.strategy.as_str().expect("code in Rust is known by a name");
        let inferred = if impasse.bound {
            let answer = self.extensions.methods[name].solve(&impasse.problem).await;
            answer.map(|answer| answer.map(|answer| Inferred { answer, ..Inferred::default() }))
        } else {
            let inquiry = Inquiry {
                task: impasse.task.clone(),
                problem: impasse.problem.clone(),
                kind: impasse.kind,
                methods: impasse.methods.items().into(),
                agent: self.clone(),
                world: world.clone(),
            };
            self.extensions.inference_methods[name].resolve(&inquiry).await
        };
        let concluded = inferred.and_then(|inferred| {
            Ok(self.concluded(world, impasse, inferred.unwrap_or_default())?)
        });
        concluded.map_err(|failure| Stopped::Failed(format!("{:.500}", failure.to_string())))
    }

    fn concluded(
        &self,
        world: &World,
        impasse: &Impasse,
        inferred: Inferred,
    ) -> Result<Conclusion> {
        let (Inferred { answer, precedents, revision }, mut conclusion) =
            (inferred, impasse.unresolved());
        self.limits
            .check(&answer)
            .map_err(|excess| Error::Input(format!("its answer cannot be stored: {excess}")))?;
        if !answer.is_storable() {
            return Err(Error::Input(
                "its answer has a variable in it, or a number that is not finite".into(),
            ));
        }
        if let Some(source) = revision.filter(|_| !world.is_trying_another(&impasse.task)) {
            let revision =
                Revision::parse(&impasse.task, &impasse.strategy, &source, &world.knowledge);
            conclusion.revisions.push(revision.map_err(|fault| Error::Input(fault.to_string()))?);
        }
        let cited = |found: &Retrieved| Cited {
            episode: found.episode,
            distance: found.distance.map(|distance| distance as f32),
        };
        conclusion.resolution.precedents = precedents.iter().take(Cited::MOST).map(cited).collect();
        conclusion.resolution.answer = Some(answer).filter(|answer| !answer.is_null());
        Ok(conclusion)
    }
}
