//! How each task is doing.

use std::cmp::Reverse;

use indexmap::IndexMap;
use serde::Serialize;

use super::activity::{Activity, Asked};
use super::compute::compute;
use super::keeper::Needs;
use super::score::{Verdict, periods};
use super::{Agent, Error, Result, Score, Source};
use crate::recall::Schema;
use crate::term::{Term, Text};

const CONFUSIONS: usize = 10;

/// How one task is doing.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// The task.
    pub task: Text,
    /// Its answers are quantities, so they have a mean error in place of an accuracy.
    pub quantity: bool,
    /// The precedents that were taught.
    pub taught: usize,
    /// Those that `run` lived through.
    pub lived: usize,
    /// Those that its teacher gave. The rest of the precedents came by feedback.
    pub from_teacher: usize,
    /// All of its activity.
    #[serde(flatten)]
    pub overall: Period,
    /// Asked episodes whose latest feedback differs from their answer, or that had no answer.
    pub corrections: usize,
    /// Those whose latest feedback agrees with it.
    pub confirmations: usize,
    /// Where its answers came from, the commonest source first.
    pub sources: Vec<Share>,
    /// The ten commonest wrong answers, however the truth was heard. Quantities have none.
    pub confusions: Vec<Confusion>,
    /// Its asks in up to ten parts of equal size, oldest first.
    pub periods: Vec<Period>,
}

/// A stretch of a task's asks, which include subtasks and the rows of `run`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Period {
    /// The time of its first ask, as ISO text in UTC.
    pub from: Option<String>,
    /// The time of its last.
    pub to: Option<String>,
    /// The task's precedents when the next period began, or now.
    pub precedents: usize,
    /// The episodes asked.
    pub asked: usize,
    /// Those that had an answer.
    pub answered: usize,
    /// Their share.
    pub coverage: Option<f64>,
    /// The answers that were checked whether right or wrong: by `run`, or by audited feedback.
    pub measured: usize,
    /// The share of those that were right.
    pub accuracy: Option<f64>,
    /// Or, for quantities, their mean absolute error.
    pub mean_error: Option<f64>,
    /// The 95% interval of either.
    pub interval: Option<[f64; 2]>,
}

/// The answers from one source.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Share {
    /// The source.
    pub source: Source,
    /// How many.
    pub answers: usize,
    /// Their share of all answers.
    pub share: f64,
}

/// One answer that was given for another.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Confusion {
    /// What the agent answered.
    pub given: Term,
    /// What was right.
    pub truth: Term,
    /// How often.
    pub count: usize,
}

impl Agent {
    /// How a task is doing, or else every task that was taught, declared or asked, by name. It
    /// writes nothing.
    ///
    /// # Errors
    /// There is no such agent or task.
    #[tracing::instrument(skip_all)]
    pub async fn status(&self, task: Option<&str>) -> Result<Vec<Status>> {
        let view = self.existing(Needs::Nothing).await?;
        let in_force = &view.in_force;
        let tasks = match task {
            Some(task) => vec![task.into()],
            None => {
                in_force.schemas.keys().chain(in_force.knowledge.declared.keys()).cloned().collect()
            }
        };
        let mut all = Vec::new();
        for (name, activity) in self.activities(tasks, task.is_none(), &view).await? {
            let known = in_force.has_task(&name) || in_force.knowledge.declared.contains_key(&name);
            if !known && activity.asked.is_empty() {
                return Err(Error::unknown("task", &name, in_force.tasks()));
            }
            let schema = in_force.schema(&name);
            all.push(compute(move || Status::of(name, &schema, &activity)).await);
        }
        Ok(all)
    }
}

impl Status {
    fn of(task: Text, schema: &Schema, activity: &Activity) -> Status {
        let Activity { asked, precedents, taught, lived, from_teacher, .. } = activity;
        let quantity = activity.is_of_quantities(schema);
        let period = |span: std::ops::Range<usize>| {
            let next = asked.get(span.end).map_or(u64::MAX, |next| next.episode.position());
            Period::of(&asked[span], precedents.partition_point(|since| *since < next), quantity)
        };
        let reviewed = || asked.iter().filter(|one| one.reviewed);
        let confirmations =
            reviewed().filter_map(judged).filter(|(given, truth)| given.agrees_with(truth)).count();
        Status {
            task,
            quantity,
            taught: *taught,
            lived: *lived,
            from_teacher: *from_teacher,
            overall: Period::of(asked, precedents.len(), quantity),
            corrections: reviewed().count() - confirmations,
            confirmations,
            sources: sources(asked),
            confusions: if quantity { Vec::new() } else { confusions(asked) },
            periods: periods(asked.len()).map(period).collect(),
        }
    }
}

impl Period {
    fn of(asked: &[Asked], precedents: usize, quantity: bool) -> Period {
        let answered = || asked.iter().filter(|one| one.source != Source::None);
        let measured = answered().filter(|one| one.measured);
        let score =
            Score::of(measured.filter_map(|one| Some((&one.given, one.truth.as_ref()?))), quantity);
        let time = |one: &Asked| super::moment::timestamp(one.time);
        let answered = answered().count();
        Period {
            from: asked.first().map(time),
            to: asked.last().map(time),
            precedents,
            asked: asked.len(),
            answered,
            coverage: (!asked.is_empty()).then(|| answered as f64 / asked.len() as f64),
            measured: score.rows,
            accuracy: score.measure.filter(|_| !quantity),
            mean_error: score.measure.filter(|_| quantity),
            interval: score.interval,
        }
    }
}

/// The answer given and the truth, if there are both.
fn judged(asked: &Asked) -> Option<(&Term, &Term)> {
    let Verdict::Answered(given) = &asked.given else { return None };
    Some((given, asked.truth.as_ref()?))
}

fn sources(asked: &[Asked]) -> Vec<Share> {
    let mut shares: Vec<Share> = Vec::new();
    for source in asked.iter().map(|one| one.source).filter(|source| *source != Source::None) {
        match shares.iter_mut().find(|share| share.source == source) {
            Some(share) => share.answers += 1,
            None => shares.push(Share { source, answers: 1, share: 0.0 }),
        }
    }
    let all: usize = shares.iter().map(|share| share.answers).sum();
    shares.iter_mut().for_each(|share| share.share = share.answers as f64 / all as f64);
    shares.sort_by_key(|share| Reverse(share.answers));
    shares
}

/// Of two that are as common, the one that happened first comes first.
fn confusions(asked: &[Asked]) -> Vec<Confusion> {
    let mut counts = IndexMap::<_, usize, foldhash::fast::RandomState>::default();
    for pair in asked.iter().filter_map(judged).filter(|(given, truth)| !given.agrees_with(truth)) {
        *counts.entry(pair).or_default() += 1;
    }
    (counts.sorted_by(|_, one, _, other| other.cmp(one)).take(CONFUSIONS))
        .map(|((given, truth), count)| Confusion {
            given: given.clone(),
            truth: truth.clone(),
            count,
        })
        .collect()
}
