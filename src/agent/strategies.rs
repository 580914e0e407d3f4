//! Listing strategies, and choosing one for a call.

use std::sync::Arc;

use serde::Serialize;

use super::keeper::{Needs, View};
use super::{Agent, Error, Result};
use crate::reflect::{Knowledge, World, shipped_strategies, signature};
use crate::solve::Instrument;
use crate::term::{Term, Text};
use crate::theory::{Clause, Theory};

/// A way to meet impasses.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Strategy {
    /// How it is written, with `_` for each argument.
    pub name: String,
    /// The name of the theory that defines it.
    pub theory: Text,
    /// Whether that came with the program.
    pub shipped: bool,
    /// The first line of the theory's opening comment.
    pub summary: String,
    /// The theory's text.
    pub source: String,
}

impl Agent {
    /// The same agent, meeting the impasses of the task that it is asked with this strategy, such
    /// as `analogy` or `nearest(3)`. Subtasks keep their own.
    ///
    /// # Errors
    /// The text is not a strategy's name. Whether there is such a strategy is found at each call.
    pub fn with_strategy(self, strategy: &str) -> Result<Agent> {
        Ok(Agent { strategy: Some(self.read_strategy(strategy)?), ..self })
    }

    /// The same agent, telling `tracer` what the strategy did at each impasse: its calls, the sizes
    /// of its sets, and the goals that failed. Impasses of a batch are told in no fixed order.
    #[must_use]
    pub fn with_trace(self, tracer: impl Fn(&str) + Send + Sync + 'static) -> Agent {
        Agent { tracer: Some(Arc::new(tracer)), ..self }
    }

    /// The strategies that this agent can use: those shipped, and those that it has loaded.
    ///
    /// # Errors
    /// The memory cannot be read. One that does not exist yet has the shipped strategies.
    pub async fn strategies(&self) -> Result<Vec<Strategy>> {
        let knowledge = self.knowledge_with(&self.view(Needs::Nothing).await?, true, &[])?;
        let mut found = Vec::new();
        for (number, file) in knowledge.strategies.iter().enumerate() {
            let (theory, later) = (&file.theory, &knowledge.strategies[number + 1..]);
            let opening =
                theory.source().trim_start().lines().next().and_then(|line| line.strip_prefix('%'));
            for name in file
                .names
                .iter()
                .filter(|name| !later.iter().any(|other| other.names.contains(name)))
            {
                found.push(Strategy {
                    name: signature(name),
                    theory: theory.name().into(),
                    shipped: number < knowledge.shipped.len(),
                    summary: opening.unwrap_or_default().trim().into(),
                    source: theory.source().into(),
                });
            }
        }
        Ok(found)
    }

    pub(super) fn read_strategy(&self, text: &str) -> Result<Term> {
        match &Clause::goal(text, self.limits.nesting)?.body[..] {
            [name] if name.is_ground() => Ok(name.clone()),
            _ => Err(Error::Input(format!(
                "`{text}` is not a strategy's name, such as analogy or nearest(3)"
            ))),
        }
    }

    /// Puts the strategy that was chosen for this call, if any, in charge of a task.
    pub(super) fn choosing(&self, task: &str, world: World) -> Result<World> {
        let Some(strategy) = self.strategy.clone() else { return Ok(world) };
        world.knowledge.defining(&strategy).map_err(|fault| Error::Input(fault.to_string()))?;
        Ok(World { chosen: Some((task.into(), strategy)), ..world })
    }

    /// The agent's strategies and `extra` theories, with its plain theories if they are wanted.
    pub(super) fn knowledge_with(
        &self,
        view: &View,
        plain: bool,
        extra: &[Theory],
    ) -> Result<Knowledge> {
        let known = &view.in_force.knowledge;
        let replaced = |theory: &Theory| extra.iter().any(|other| other.name() == theory.name());
        let own = known
            .theories
            .iter()
            .filter(|theory| (plain || theory.is_strategy()) && !replaced(theory));
        let theories = own.cloned().chain(extra.iter().cloned().map(Into::into)).collect();
        let mut shipped = known.shipped.clone();
        if shipped.is_empty() {
            shipped.extend(shipped_strategies().iter().cloned().map(Into::into));
        }
        Ok(Knowledge::compile(theories, shipped, Instrument::Plain)?)
    }
}
