//! Queries: every solution of a goal, and what can be said of a problem without asking it.

use std::sync::Arc;

use serde::Serialize;

use super::keeper::Needs;
use super::solving::Job;
use super::{Agent, Problems, Result};
use crate::reflect::{Attempt, Progress, World};
use crate::term::{Term, Text};
use crate::theory::Clause;

/// The solutions of a goal, found one at a time from one snapshot.
pub struct Solutions {
    agent: Agent,
    world: Arc<World>,
    names: Vec<Text>,
    attempt: Option<Attempt>,
}

impl Agent {
    /// Starts on a goal, such as `parent(X, ann)`. It records no episodes, even for declared tasks.
    ///
    /// # Errors
    /// The goal cannot be read.
    pub async fn query(&self, goal: &str) -> Result<Solutions> {
        let goal = Clause::goal(goal, self.limits.nesting)?;
        let world = Arc::new(self.world(self.consulted(Needs::Nothing).await?.0));
        Ok(Solutions {
            attempt: Some(Attempt::query(&goal, &world)),
            agent: self.clone(),
            world,
            names: goal.names,
        })
    }

    /// The answer that needs no inference: feedback on this very problem, or what it was taught with.
    /// Like [`Agent::exists`] and [`Agent::all`], it records nothing. [`Agent::ask`] infers.
    ///
    /// # Errors
    /// As for [`Agent::ask`].
    pub async fn known(&self, task: &str, problem: impl Serialize) -> Result<Option<Term>> {
        self.consult("known", task, problem, true).await
    }

    /// Whether the answer is known or some method of the task succeeds. No strategy is tried for it.
    ///
    /// # Errors
    /// As for [`Agent::ask`].
    pub async fn exists(&self, task: &str, problem: impl Serialize) -> Result<bool> {
        Ok(self.consult("exists", task, problem, false).await?.is_some())
    }

    /// The known answer and those of every method that succeeds, each once.
    ///
    /// # Errors
    /// As for [`Agent::ask`].
    pub async fn all(&self, task: &str, problem: impl Serialize) -> Result<Vec<Term>> {
        Ok(self
            .consult("all", task, problem, true)
            .await?
            .map(|all| all.items().into())
            .unwrap_or_default())
    }

    async fn consult(
        &self,
        query: &str,
        task: &str,
        problem: impl Serialize,
        result: bool,
    ) -> Result<Option<Term>> {
        let (view, _) = self.consulted(Needs::Solving(task.into())).await?;
        let problem = self.intake(&view, task, Problems::new([problem])?, None).await?.problem(0);
        let args = [task.into(), problem.clone(), Term::Var(0)];
        self.reflect(
            &self.world(view).into(),
            Term::apply(query, &args[..2 + usize::from(result)]),
            &problem,
        )
        .await
    }

    /// The value of a goal's last variable at its first solution. No theory can hide what it calls.
    pub(super) async fn reflect(
        &self,
        world: &Arc<World>,
        goal: Term,
        object: &Term,
    ) -> Result<Option<Term>> {
        let (_, progress) = self
            .drive_one(world, Job::new(Attempt::reflect(&goal, object, world), "query"))
            .await?;
        Ok(if let Progress::Solution(Some(mut values)) = progress {
            Some(values.pop().unwrap_or_default())
        } else {
            None
        })
    }
}

impl Solutions {
    /// The next solution, as the value of each variable whose name does not start with `_`.
    ///
    /// # Errors
    /// A rule has a fault, or the budget is spent. There are no solutions after that.
    pub async fn next(&mut self) -> Result<Option<Vec<(Text, Term)>>> {
        let Some(attempt) = self.attempt.take() else { return Ok(None) };
        let (attempt, progress) =
            self.agent.drive_one(&self.world, Job::new(Ok(attempt), "query")).await?;
        let Progress::Solution(Some(values)) = progress else { return Ok(None) };
        self.attempt = Some(attempt);
        Ok(Some(
            self.names
                .iter()
                .cloned()
                .zip(values)
                .filter(|(name, _)| !name.starts_with('_'))
                .collect(),
        ))
    }
}
