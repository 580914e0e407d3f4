//! Compares strategies on solved cases, in scratch worlds that never touch the memory.

use std::sync::Arc;
use std::time::Instant;

use serde::Serialize;

use super::compute::compute;
use super::intake::Intake;
use super::keeper::Needs;
use super::run::hear;
use super::score::{Baseline, Score, Verdict};
use super::{Agent, Error, Problems, Result};
use crate::memory::{Basis, EpisodeId, Resolution};
use crate::recall::{Field, Index, Kind, Origin, Precedent, Schema, identity};
use crate::reflect::{Progress, World};
use crate::term::{Term, Text};
use crate::theory::Theory;

/// How many cases are solved at once.
const WAVE: usize = 1024;
/// After spending this many budgets in a row, a strategy's remaining cases count as faults without being tried.
const MOST_RUNAWAYS: usize = 5;
/// A learning curve has a point at each of these fractions of the cases taught.
const CURVE: [usize; 7] = [64, 32, 16, 8, 4, 2, 1];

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
    /// The time that it took to answer them.
    pub seconds: f64,
    /// The measure after so many cases were taught, if curves were asked for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub curve: Vec<(usize, Option<f64>)>,
}

/// The rows to teach, and the rows to ask.
type Fold = (Vec<usize>, Vec<usize>);

/// A strategy, or with no world the baseline, and what it has answered so far.
struct Entrant {
    name: String,
    world: Option<World>,
    verdicts: Vec<Verdict>,
    seconds: f64,
    first_fault: Option<String>,
    runaways: usize,
    curve: Vec<(usize, Option<f64>)>,
}

struct Bench<'a> {
    agent: &'a Agent,
    task: Text,
    taught: Arc<Intake>,
    asked: Arc<Intake>,
    quantity: bool,
}

impl Agent {
    /// Measures strategies side by side on cases whose answers are in the field `answer`. It starts
    /// from no precedents, and writes nothing. The agent need only exist if a task is named.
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
        let view = if task.is_some() {
            self.existing(Needs::Nothing).await
        } else {
            self.view(Needs::Nothing).await
        }?;
        let knowledge = Arc::new(self.knowledge_with(&view, task.is_some(), &theories)?);
        if let Some(task) = task
            .as_ref()
            .filter(|task| !view.in_force.has_task(task) && !knowledge.program.defines(task, 2))
        {
            return Err(Error::unknown("task", task, view.in_force.tasks()));
        }
        let known = task.as_ref().map(|task| view.in_force.schema(task)).unwrap_or_default();
        let task = Text::from(task.as_deref().unwrap_or(answer));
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

        let world = World {
            knowledge: knowledge.clone(),
            precedents: Default::default(),
            budget: self.limits.budget(),
            chosen: None,
        };
        let names = if strategies.is_empty() {
            vec![world.strategy(&task).to_string()]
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

fn solved(intake: &Intake) -> Vec<usize> {
    (0..intake.answers.len()).filter(|row| !intake.answers[*row].is_null()).collect()
}

fn precedent<'a>(number: usize, problem: &'a Term, answer: &'a Term) -> Precedent<'a> {
    let since = number as u64 + 1;
    Precedent { episode: EpisodeId::new(since, 0), since, origin: Origin::Taught, problem, answer }
}

impl Entrant {
    fn new(name: String, world: Option<World>) -> Entrant {
        Entrant {
            name,
            world,
            verdicts: Vec::new(),
            seconds: 0.0,
            first_fault: None,
            runaways: 0,
            curve: Vec::new(),
        }
    }
}

impl Bench<'_> {
    /// The folds, or nothing for cases in order. Rows to teach are shuffled, so that any first few
    /// of them are a fair sample, and a sorted file does not decide ties.
    fn folds(&self, split: &Split) -> Result<Option<Vec<Fold>>> {
        let seed = if let Split::Folds { seed, .. } = split { *seed } else { 0 };
        let scramble = |bits: u64| xxhash_rust::xxh3::xxh3_64_with_seed(&bits.to_le_bytes(), seed);
        let mut rows = solved(&self.taught);
        rows.sort_by_cached_key(|row| scramble(*row as u64));
        let count = match split {
            Split::InOrder => return Ok(None),
            Split::Test(_) => return Ok(Some(vec![(rows, solved(&self.asked))])),
            Split::Folds { count, .. } => *count,
        };
        let keys: Vec<u64> = rows.iter().map(|row| scramble(self.likeness(*row))).collect();
        let mut groups = keys.clone();
        groups.sort_unstable();
        groups.dedup();
        if !(2..=groups.len()).contains(&count) {
            return Err(Error::Input(format!(
                "{} different problems cannot be cut into {count} folds",
                groups.len()
            )));
        }
        let fold_of: Vec<usize> =
            keys.iter().map(|key| groups.partition_point(|other| other < key) % count).collect();
        let part = |fold, asked: bool| {
            rows.iter()
                .zip(&fold_of)
                .filter(|(_, own)| (**own == fold) == asked)
                .map(|(row, _)| *row)
                .collect()
        };
        Ok(Some((0..count).map(|fold| (part(fold, false), part(fold, true))).collect()))
    }

    /// The same for problems that differ only in identifiers, which no strategy could tell apart.
    fn likeness(&self, row: usize) -> u64 {
        let mut problem = self.taught.problem(row);
        if let Term::Record(record) = &mut problem {
            for (name, _) in
                self.taught.schema.fields.iter().filter(|(_, field)| field.kind == Kind::Identifier)
            {
                Arc::make_mut(record).take(name);
            }
        }
        identity(&problem)
    }

    /// Asks every fold, and returns the rows in the order that they were asked.
    async fn cross(&self, entrants: &mut [Entrant], folds: &[Fold], curves: bool) -> Vec<usize> {
        let rows: Vec<usize> = folds.iter().flat_map(|(_, asked)| asked).copied().collect();
        let fewest = folds.iter().map(|(taught, _)| taught.len()).min().unwrap_or(0);
        let fractions: Vec<usize> = CURVE
            .into_iter()
            .filter(|fraction| *fraction == 1 || (curves && fewest / fraction > 1))
            .collect();
        for (round, fraction) in fractions.iter().enumerate() {
            entrants
                .iter_mut()
                .for_each(|entrant| (entrant.verdicts, entrant.seconds) = (Vec::new(), 0.0));
            for (number, (taught, asked)) in folds.iter().enumerate() {
                self.agent.report(
                    "evaluating",
                    round * folds.len() + number,
                    fractions.len() * folds.len(),
                );
                let taught = &taught[..taught.len() / fraction];
                let (index, mut baseline) =
                    (self.index(taught.to_vec()).await, Baseline::default());
                taught.iter().for_each(|row| baseline.hear(&self.taught.answers[*row]));
                for entrant in entrants.iter_mut() {
                    self.ask(entrant, &index, &baseline, asked).await;
                }
            }
            let size = folds.iter().map(|(taught, _)| taught.len() / fraction).sum::<usize>()
                / folds.len();
            for entrant in entrants.iter_mut().filter(|_| curves) {
                entrant.curve.push((size, self.score(&entrant.verdicts, &rows).measure));
            }
        }
        rows
    }

    /// Asks each row before it is taught. A point of a curve scores the rows since the point before.
    async fn in_order(&self, entrants: &mut [Entrant], curves: bool) -> Vec<usize> {
        let (rows, mut baseline) = (solved(&self.taught), Baseline::default());
        let mut index = self.index(Vec::new()).await;
        for (number, row) in rows.iter().enumerate() {
            self.agent.report("evaluating", number, rows.len());
            for entrant in entrants.iter_mut() {
                self.ask(entrant, &index, &baseline, &[*row]).await;
            }
            let (problem, truth) = (self.taught.problem(*row), &self.taught.answers[*row]);
            hear(&mut index, &precedent(number, &problem, truth)).await;
            baseline.hear(truth);
        }
        let mut start = 0;
        for end in CURVE
            .map(|fraction| rows.len() / fraction)
            .into_iter()
            .filter(|end| curves && *end >= 8.min(rows.len()))
        {
            for entrant in entrants.iter_mut() {
                entrant.curve.push((
                    end,
                    self.score(&entrant.verdicts[start..end], &rows[start..end]).measure,
                ));
            }
            start = end;
        }
        rows
    }

    async fn index(&self, rows: Vec<usize>) -> Index {
        let taught = self.taught.clone();
        let build = move || {
            let mut index = Index::new(taught.schema.clone().into(), Vec::new());
            for (number, row) in rows.into_iter().enumerate() {
                index.push(&precedent(number, &taught.problem(row), &taught.answers[row]));
            }
            index.settle();
            index
        };
        compute(build).await
    }

    async fn ask(&self, entrant: &mut Entrant, index: &Index, baseline: &Baseline, rows: &[usize]) {
        let Some(mut world) = entrant.world.clone() else {
            return entrant.verdicts.extend(rows.iter().map(|_| baseline.guess(self.quantity)));
        };
        world.precedents.insert(self.task.clone(), index.clone());
        let (world, start) = (Arc::new(world), Instant::now());
        // A wave with a fault is tried again case by case. The first case goes alone, so that a
        // strategy which always runs away does not spend a wave of budgets.
        let (first, rest) = rows.split_at(rows.len().min(1));
        let mut pending: Vec<&[usize]> = rest.chunks(WAVE).rev().chain([first]).collect();
        while let Some(rows) = pending.pop() {
            if entrant.runaways >= MOST_RUNAWAYS {
                entrant.verdicts.extend(rows.iter().map(|_| Verdict::Failed));
            } else if entrant.runaways > 0 && rows.len() > 1 {
                pending.extend([&rows[1..], &rows[..1]]);
            } else {
                match self.agent.solve(&world, &self.task, &self.asked, rows.to_vec()).await {
                    Ok(jobs) => {
                        entrant.runaways = 0;
                        entrant
                            .verdicts
                            .extend(jobs.into_iter().map(|job| verdict(job.progress.ok())));
                    }
                    Err(_) if rows.len() > 1 => pending.extend(rows.chunks(1).rev()),
                    Err(error) => {
                        entrant.runaways += usize::from(
                            matches!(&error, Error::Solve { error, .. } if error.fault.is_spent_budget()),
                        );
                        entrant.first_fault.get_or_insert_with(|| error.to_string());
                        entrant.verdicts.push(Verdict::Failed);
                    }
                }
            }
        }
        entrant.seconds += start.elapsed().as_secs_f64();
    }

    fn score(&self, verdicts: &[Verdict], rows: &[usize]) -> Score {
        Score::of(
            verdicts.iter().zip(rows.iter().map(|row| &self.asked.answers[*row])),
            self.quantity,
        )
    }
}

fn verdict(progress: Option<Progress>) -> Verdict {
    match progress {
        Some(Progress::Done(outcome))
            if !matches!(outcome.basis, Basis::Impasse(Resolution { failure: Some(_), .. })) =>
        {
            outcome.answer.map_or(Verdict::Unanswered, Verdict::Answered)
        }
        _ => Verdict::Failed,
    }
}
