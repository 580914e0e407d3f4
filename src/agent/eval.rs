//! Compares strategies on solved cases, in scratch worlds that never touch the memory.

use std::sync::Arc;

use serde::Serialize;

use super::bench::{Bench, Entrant};
use super::keeper::Needs;
use super::score::Score;
use super::{Agent, Error, Problems, Result};
use crate::recall::{Field, Index, Kind, Schema};
use crate::reflect::World;
use crate::term::Text;
use crate::theory::Theory;

/// How cases are parted into those taught and those asked.
#[derive(Clone, Debug)]
pub enum Split {
    /// Cross-validation. Identical problems share a fold.
    Folds {
        /// How many, from 2.
        count: usize,
        /// Decides which problems go together.
        seed: u64,
    },
    /// All are taught, and these are asked.
    Test(Problems),
    /// Each is asked, and then taught.
    InOrder,
}

/// What [`Agent::evaluate`] compares, and how.
#[derive(Clone, Debug)]
pub struct Evaluation {
    /// A task whose written methods come before the strategy. Without one there are none.
    pub task: Option<String>,
    /// The strategies, by name. With none it is the task's own.
    pub strategies: Vec<String>,
    /// Theories to use beside the agent's, or in place of those with their names.
    pub theories: Vec<Theory>,
    /// The split, which is five folds by default.
    pub split: Split,
    /// Whether to measure learning curves too.
    pub curves: bool,
}

impl Default for Evaluation {
    fn default() -> Evaluation {
        Evaluation {
            task: None,
            strategies: Vec::new(),
            theories: Vec::new(),
            split: Split::Folds { count: 5, seed: 0 },
            curves: false,
        }
    }
}

/// What [`Agent::evaluate`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Evaluated {
    /// For numbers a score's measure is an error, and otherwise a share.
    pub answer_kind: Kind,
    /// One for each strategy, and last the baseline: the commonest answer, or the mean.
    pub results: Vec<Measured>,
    /// Likely mistakes, and each strategy's first fault.
    pub warnings: Vec<String>,
}

/// How one strategy did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Measured {
    /// Its name.
    pub strategy: String,
    /// Its score on all the cases asked.
    #[serde(flatten)]
    pub score: Score,
    /// The time that it took to learn and to answer them.
    pub seconds: f64,
    /// The measure after so many cases were taught, if curves were asked for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub curve: Vec<(usize, Option<f64>)>,
}

impl Agent {
    /// Measures strategies side by side on cases whose answers are in the field `answer`. It starts
    /// from no precedents, and writes nothing. The agent need only exist if it is to supply the task.
    ///
    /// # Errors
    /// The cases cannot be read or split, or there is no such task or strategy. A strategy's own
    /// faults are counted, and are no error.
    pub async fn evaluate(
        &self,
        cases: Problems,
        answer: &str,
        evaluation: Evaluation,
    ) -> Result<Evaluated> {
        let Evaluation { task, strategies, theories, split, curves } = evaluation;
        cases.refuse_guesses()?;
        if let Split::Test(test) = &split {
            test.refuse_guesses()?;
        }
        let view = if task.is_some() && theories.is_empty() {
            self.existing(Needs::Nothing).await
        } else {
            self.view(Needs::Nothing).await
        }?;
        let knowledge = Arc::new(self.knowledge_with(&view, task.is_some(), &theories)?);
        if let Some(task) =
            task.as_ref().filter(|task| !view.in_force.has_task(task) && !knowledge.has_task(task))
        {
            return Err(Error::unknown("task", task, view.in_force.tasks()));
        }
        let known = task.as_ref().map(|task| view.in_force.schema(task)).unwrap_or_default();
        // The cases are scored by their answers as the file has them.
        let known = Arc::new(Schema { renamed: Vec::new(), ..Schema::clone(&known) });
        let (named, task) = (task.is_some(), Text::from(task.as_deref().unwrap_or(answer)));
        let read = |schema, cases| {
            self.read_by(
                Index::new(schema, Vec::new()),
                knowledge.reads(&task),
                cases,
                Some(answer),
            )
        };
        let taught = Arc::new(read(known, cases).await?);
        let asked = match &split {
            Split::Test(test) => Arc::new(read(fixed(&taught.schema).into(), test.clone()).await?),
            _ => taught.clone(),
        };

        let world = World::new(knowledge.clone(), self.limits.budget(), self.bound.clone());
        let names = if strategies.is_empty() {
            let learned =
                view.in_force.knowledge.learned(&task).filter(|_| named && theories.is_empty());
            vec![learned.map_or_else(|| world.strategy(&task), |(_, by)| by.clone()).to_string()]
        } else {
            strategies
        };
        let mut entrants = Vec::new();
        for name in names {
            let world = self.clone().with_strategy(&name)?.choosing(&task, world.clone())?;
            entrants.push(Entrant::new(name, Some(world)));
        }
        let answer_kind = taught.schema.answer_field().map_or(Kind::Category, |field| field.kind);
        let bench =
            Bench { agent: self, task, taught, asked, quantity: answer_kind == Kind::Number };
        entrants
            .push(Entrant::new(if bench.quantity { "(mean)" } else { "(majority)" }.into(), None));

        let rows = match bench.folds(&split)? {
            Some(folds) => bench.cross(&mut entrants, &folds, curves).await,
            None => bench.in_order(&mut entrants, curves).await,
        };
        let mut warnings = bench.taught.warnings.clone();
        warnings.extend(knowledge.reach_of_task(&bench.task).calls_tools.then(|| {
            format!("task `{}` calls tools, which fail here, so this is how it does without them; `run` calls them", bench.task)
        }));
        if theories.iter().any(|theory| !theory.is_strategy() && theory.likenesses.is_empty())
            && !knowledge.has_task(&bench.task)
        {
            warnings.push(format!(
                "no theory has a method of task `{}`; name theirs with --task",
                bench.task
            ));
        }
        warnings.extend(entrants.iter().filter_map(|entrant| {
            Some(format!(
                "{} had faults; the first: {}",
                entrant.name,
                entrant.first_fault.as_ref()?
            ))
        }));
        let measured = |entrant: Entrant| Measured {
            score: bench.score(&entrant.verdicts, &rows),
            strategy: entrant.name,
            seconds: entrant.seconds,
            curve: entrant.curve,
        };
        Ok(Evaluated {
            answer_kind,
            results: entrants.into_iter().map(measured).collect(),
            warnings,
        })
    }
}

/// The schema with every kind as if it were chosen, so that a test file cannot revise one.
fn fixed(schema: &Schema) -> Schema {
    let mut schema = schema.clone();
    let answer = schema.answer.as_mut().map(|(_, field)| field).filter(|field| field.is_settled());
    schema.fields.values_mut().chain(answer).for_each(|field| field.evidence = Field::CHOSEN);
    schema
}
