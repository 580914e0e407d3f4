//! Listing strategies, and choosing one for a call.

use std::sync::Arc;

use serde::Serialize;

use super::keeper::{Needs, View};
use super::{Agent, Error, Result};
use crate::reflect::{Knowledge, World, shipped_strategies};
use crate::solve::Instrument;
use crate::term::{Term, Text};
use crate::theory::{Clause, Theory, Version};

/// A way to meet impasses.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Strategy {
    /// How it is written, with a variable for each argument.
    pub name: String,
    /// The name of the theory that defines it.
    pub theory: Text,
    /// Whether that came with the program.
    pub shipped: bool,
    /// Whether it meets impasses.
    pub resolves: bool,
    /// Whether it learns ahead of time.
    pub learns: bool,
    /// The first line of the theory's opening comment.
    pub summary: String,
    /// The theory's text.
    pub source: String,
}

impl Agent {
    /// The same agent, meeting the impasses of the task that it is asked with this strategy, such
    /// as `analogy` or `nearest(3)`. A list, such as `[lid, analogy]`, runs several at once and prefers
    /// the first that answers. Other tasks keep their own. Unless it is the task's own too, the
    /// task's learned methods are neither tried nor added to.
    ///
    /// # Errors
    /// The text is not a strategy's name. Whether there is such a strategy is found at each call.
    pub fn with_strategy(self, strategy: &str) -> Result<Agent> {
        Ok(Agent { strategy: Some(self.read_strategy(strategy)?), ..self })
    }

    /// The same agent, withholding those answers of its strategy for which it cannot promise that at
    /// most this share are wrong. Feedback and written methods still answer.
    ///
    /// # Errors
    /// The rate is not between 0 and 1.
    pub fn with_max_error(self, rate: f64) -> Result<Agent> {
        if rate > 0.0 && rate < 1.0 {
            return Ok(Agent { max_error: Some(rate), ..self });
        }
        Err(Error::Input(format!("an error rate is between 0 and 1, such as 0.05, and not {rate}")))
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
        let described = knowledge.strategy_names().map(|(file, name)| {
            let theory = &file.theory;
            let opening =
                theory.source().trim_start().lines().next().and_then(|line| line.strip_prefix('%'));
            Strategy {
                name: name.signature(),
                theory: theory.name().into(),
                shipped: knowledge.shipped.iter().any(|shipped| Arc::ptr_eq(shipped, theory)),
                resolves: name.resolves(),
                learns: name.learns(),
                summary: opening.unwrap_or_default().trim().into(),
                source: theory.source().into(),
            }
        });
        Ok(described.collect())
    }

    pub(super) fn read_strategy(&self, text: &str) -> Result<Term> {
        let unfit = || {
            Error::Input(format!(
                "`{text}` is not a strategy's name, such as analogy, nearest(3) or [lid, analogy]"
            ))
        };
        // A list is no goal, so it is read as an argument.
        let wrapped = text.trim_start().starts_with('[').then(|| format!("any({text})"));
        match &Clause::goal(wrapped.as_deref().unwrap_or(text), self.limits.nesting)?.body[..] {
            [name] if name.is_ground() && wrapped.is_none() => Ok(name.clone()),
            [list]
                if list.is_ground()
                    && let [list] = list.children() =>
            {
                Ok(list.clone())
            }
            _ => Err(unfit()),
        }
    }

    /// Puts the strategy and the error rate that were chosen for this call, if any, in force for a task.
    pub(super) fn choosing(&self, task: &str, mut world: World) -> Result<World> {
        world.max_error = self.max_error.map(|rate| (task.into(), rate));
        if let Some(strategy) = self.strategy.clone() {
            world
                .knowledge
                .check_strategy(&strategy, &self.bound)
                .map_err(|fault| Error::Input(fault.to_string()))?;
            world.chosen = Some((task.into(), strategy));
        }
        Ok(world)
    }

    /// The agent's strategies and `extra` theories, with its other written theories if they are wanted.
    pub(super) fn knowledge_with(
        &self,
        view: &View,
        written: bool,
        extra: &[Theory],
    ) -> Result<Knowledge> {
        let wanted =
            |theory: &Theory| theory.is_strategy() || (written && theory.role.made_for().is_none());
        scratch(&view.in_force.knowledge, wanted, extra)
    }
}

/// Some of the theories in force, with `extra` ones in place of any that have their names, and the
/// strategies as this release ships them.
pub(super) fn scratch(
    known: &Knowledge,
    wanted: impl Fn(&Theory) -> bool,
    extra: &[Theory],
) -> Result<Knowledge> {
    let mut theories: Vec<_> =
        known.theories.iter().filter(|theory| wanted(theory)).cloned().collect();
    let kept =
        theories.iter().filter(|theory| extra.iter().all(|other| other.name() != theory.name()));
    let ids = kept.flat_map(|theory| theory.clauses()).map(|clause| clause.id.0);
    let mut version = Version { last_clause: ids.max().unwrap_or(0), ..Version::default() };
    for mut theory in extra.iter().cloned() {
        version.number(&mut theory, None);
        match theories.iter_mut().find(|own| own.name() == theory.name()) {
            Some(own) => *own = theory.into(),
            None => theories.push(theory.into()),
        }
    }
    let shipped = shipped_strategies().iter().cloned().map(Into::into).collect();
    Ok(Knowledge::compile(theories, shipped, Instrument::Plain)?)
}
