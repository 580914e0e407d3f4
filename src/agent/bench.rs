//! Puts strategies through the folds of an evaluation.

use std::sync::Arc;
use std::time::Instant;

use super::compute::compute;
use super::intake::Intake;
use super::life::Life;
use super::score::{Baseline, Score, Verdict};
use super::strategies::scratch;
use super::{Agent, Error, Result, Split};
use crate::memory::{EpisodeId, Outcome, Trial};
use crate::recall::{Index, Kind, Origin, Precedent, identity};
use crate::reflect::{MOST_CASES, Progress, World};
use crate::term::{Term, Text};

/// How many cases are solved at once.
const WAVE: usize = 1024;
/// After spending this many budgets in a row, a strategy's remaining cases count as faults without being tried.
const MOST_RUNAWAYS: usize = 5;
/// A learning curve has a point at each of these fractions of the cases taught.
const CURVE: [usize; 7] = [64, 32, 16, 8, 4, 2, 1];

/// The rows to teach, and the rows to ask.
pub type Fold = (Vec<usize>, Vec<usize>);

/// A strategy, or with no world the baseline, and what it has answered so far.
pub struct Entrant {
    pub name: String,
    world: Option<World>,
    pub verdicts: Vec<Verdict>,
    pub seconds: f64,
    pub first_fault: Option<String>,
    runaways: usize,
    pub curve: Vec<(usize, Option<f64>)>,
}

pub struct Bench<'a> {
    pub agent: &'a Agent,
    pub task: Text,
    pub taught: Arc<Intake>,
    pub asked: Arc<Intake>,
    pub quantity: bool,
}

fn solved(intake: &Intake) -> Vec<usize> {
    (0..intake.answers.len()).filter(|row| !intake.answers[*row].is_null()).collect()
}

fn taught<'a>(number: usize, problem: &'a Term, answer: &'a Term, note: &'a Term) -> Precedent<'a> {
    let since = number as u64 + 1;
    Precedent {
        episode: EpisodeId::new(since, 0),
        since,
        time: 0,
        origin: Origin::Taught,
        problem,
        answer,
        note,
    }
}

impl Entrant {
    pub fn new(name: String, world: Option<World>) -> Entrant {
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
    pub fn folds(&self, split: &Split) -> Result<Option<Vec<Fold>>> {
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
        if count < 2 {
            return Err(Error::Input("cross-validation needs two folds or more".into()));
        }
        if count > groups.len() {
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
    pub async fn cross(
        &self,
        entrants: &mut [Entrant],
        folds: &[Fold],
        curves: bool,
    ) -> Vec<usize> {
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
                    self.examine(entrant, (&index, taught), &baseline, asked).await;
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
    pub async fn in_order(&self, entrants: &mut [Entrant], curves: bool) -> Vec<usize> {
        let (rows, mut baseline) = (solved(&self.taught), Baseline::default());
        let empty = self.index(Vec::new()).await;
        let life =
            |entrant: &Entrant| Some(Life::new(entrant.world.clone()?, &self.task, empty.clone()));
        let mut lives: Vec<Option<Life>> = entrants.iter().map(life).collect();
        for (number, row) in rows.iter().enumerate() {
            self.agent.report("evaluating", number, rows.len());
            let (problem, truth) = (self.taught.problem(*row), &self.taught.answers[*row]);
            for (entrant, life) in entrants.iter_mut().zip(&mut lives) {
                let (Some(life), start) = (life, Instant::now()) else {
                    entrant.verdicts.push(baseline.guess(self.quantity));
                    continue;
                };
                if let Err(error) = self.learn_in(life).await {
                    entrant.first_fault.get_or_insert_with(|| error.to_string());
                }
                life.expect(problem.clone());
                let outcome = self.ask(entrant, &life.world, &[*row]).await;
                let note =
                    outcome.as_ref().map_or(Term::Null, |outcome| outcome.trial(Some(truth)));
                let lived =
                    Precedent { origin: Origin::Lived, ..taught(number, &problem, truth, &note) };
                life.hear(&lived, outcome.as_ref()).await;
                entrant.seconds += start.elapsed().as_secs_f64();
            }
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
        let cases = self.taught.clone();
        let build = move || {
            let mut index = Index::new(cases.schema.clone().into(), Vec::new());
            for (number, row) in rows.into_iter().enumerate() {
                let problem = cases.problem(row);
                index.push(&taught(
                    number,
                    &problem,
                    &cases.answers[row],
                    &Trial::taught(&problem),
                ));
            }
            index.settle();
            index
        };
        compute(build).await
    }

    /// The world once its strategy has learned from the precedents.
    async fn learned(&self, mut world: Arc<World>) -> Result<Arc<World>> {
        let strategy = world.strategy(&self.task);
        if let Some(theory) =
            self.agent.learned_theory(&world, (&self.task, &strategy), None).await?
        {
            let knowledge = scratch(&world.knowledge, |_| true, &[theory])?;
            Arc::make_mut(&mut world).know(knowledge.into());
        }
        Ok(world)
    }

    async fn learn_in(&self, life: &mut Life) -> Result<()> {
        if let Some(theory) = life.lesson(self.agent, &life.world.strategy(&self.task)).await.1? {
            life.know(scratch(&life.world.knowledge, |_| true, &[theory])?.into());
        }
        Ok(())
    }

    /// Has an entrant learn from some precedents, and then answer some rows.
    async fn examine(
        &self,
        entrant: &mut Entrant,
        (index, cases): (&Index, &[usize]),
        baseline: &Baseline,
        rows: &[usize],
    ) {
        let Some(mut world) = entrant.world.clone().map(World::afresh) else {
            return entrant.verdicts.extend(rows.iter().map(|_| baseline.guess(self.quantity)));
        };
        world.precedents_mut().insert(self.task.clone(), index.clone());
        let latest = (1..).zip(cases).skip(cases.len().saturating_sub(MOST_CASES));
        world
            .show(latest.map(|(since, row)| (EpisodeId::new(since, 0), self.taught.problem(*row))));
        let start = Instant::now();
        match self.learned(world.into()).await {
            Ok(world) => drop(self.ask(entrant, &world, rows).await),
            Err(error) => {
                entrant.first_fault.get_or_insert_with(|| error.to_string());
                entrant.verdicts.extend(rows.iter().map(|_| Verdict::Failed));
            }
        }
        entrant.seconds += start.elapsed().as_secs_f64();
    }

    /// Returns the last outcome, if there is any.
    async fn ask(
        &self,
        entrant: &mut Entrant,
        world: &Arc<World>,
        rows: &[usize],
    ) -> Option<Outcome> {
        let mut last = None;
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
                match self.agent.solve(world, &self.task, &self.asked, rows.to_vec()).await {
                    Ok(jobs) => {
                        entrant.runaways = 0;
                        for job in jobs {
                            last = if let Ok(Progress::Done(outcome)) = job.progress {
                                Some(outcome)
                            } else {
                                None
                            };
                            entrant.verdicts.push(Verdict::of(last.as_ref()));
                        }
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
        last
    }

    pub fn score(&self, verdicts: &[Verdict], rows: &[usize]) -> Score {
        Score::of(
            verdicts.iter().zip(rows.iter().map(|row| &self.asked.answers[*row])),
            self.quantity,
        )
    }
}
