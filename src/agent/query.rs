//! Queries: every solution of a goal.

use std::sync::Arc;

use super::keeper::Needs;
use super::solving::Job;
use super::{Agent, Result};
use crate::reflect::{Attempt, Progress, World};
use crate::term::{Term, Text};
use crate::theory::Clause;

/// The solutions of a goal, found one at a time from one snapshot.
pub struct Solutions {
    agent: Agent,
    world: Arc<World>,
    names: Vec<Text>,
    job: Option<Job>,
}

impl Agent {
    /// Starts on a goal, such as `parent(X, ann)`. It records no episodes, even for declared tasks.
    ///
    /// # Errors
    /// The goal cannot be read.
    pub async fn query(&self, goal: &str) -> Result<Solutions> {
        let goal = Clause::goal(goal, self.limits.nesting)?;
        let world = Arc::new(self.world(self.existing(Needs::Declared).await?));
        Ok(Solutions {
            job: Some(Job::new(Ok(Attempt::query(&goal, &world)), "query")),
            agent: self.clone(),
            world,
            names: goal.names,
        })
    }
}

impl Solutions {
    /// The next solution, as the value of each variable whose name does not start with `_`.
    ///
    /// # Errors
    /// A rule has a fault, or the budget is spent. There are no solutions after that.
    pub async fn next(&mut self) -> Result<Option<Vec<(Text, Term)>>> {
        let Some(job) = self.job.take() else { return Ok(None) };
        let mut job = self.agent.drive(&self.world, vec![job]).await?.remove(0);
        let Progress::Solution(Some(values)) =
            std::mem::replace(&mut job.progress, Ok(Progress::Paused))?
        else {
            return Ok(None);
        };
        self.job = Some(job);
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
