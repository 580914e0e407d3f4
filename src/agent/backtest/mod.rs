//! Backtests: living through a task's history again under other strategies, from no precedents.

mod again;

use std::sync::Arc;

use foldhash::HashSet;
use tokio_util::task::AbortOnDropHandle;

use super::activity::Asked;
use super::error::counted;
use super::keeper::Needs;
use super::score::{Verdict, periods};
use super::{Agent, Error, Evaluated, Measured, Result, Score};
use crate::recall::Kind;
use crate::term::Term;
use crate::theory::Theory;
use again::Again;

/// What [`Agent::backtest`] tries.
#[derive(Clone, Debug, Default)]
pub struct Backtest {
    /// The strategies, by name. With none it is the task's own.
    pub strategies: Vec<String>,
    /// Theories to use throughout, beside those of each moment or in place of those with their names.
    pub theories: Vec<Theory>,
}

impl Agent {
    /// Lives through a task's history again under each strategy. Cases, feedback and written theories
    /// come when they came, it learns only from what has come, and it answers each episode whose
    /// truth has been heard since. It writes nothing.
    ///
    /// The last result, `(recorded)`, is what the agent itself answered. Each point of a curve
    /// scores the episodes since the point before.
    ///
    /// # Errors
    /// There is no such task or strategy, or no truth has been heard about any asked episode. A
    /// strategy's own faults are counted, and are no error.
    #[tracing::instrument(skip_all, fields(task = task))]
    pub async fn backtest(&self, task: &str, backtest: Backtest) -> Result<Evaluated> {
        let view = self.existing(Needs::Nothing).await?;
        let (in_force, schema) = (&view.in_force, view.in_force.schema(task));
        let (_, mut activity) = self.activities(vec![task.into()], false, &view).await?.remove(0);
        if activity.asked.is_empty() {
            Needs::Precedents(task.into()).check(in_force)?;
        }
        let quantity = activity.is_of_quantities(&schema);
        let current =
            |truth: &Term| Some(schema.current(truth).clone()).filter(|now| !now.is_null());
        activity.asked.iter_mut().for_each(|one| one.truth = one.truth.as_ref().and_then(current));
        activity.asked.retain(|one| one.truth.is_some());
        let cases = activity.asked;
        if cases.is_empty() {
            return Err(Error::Input(format!(
                "no truth has been heard about any asked episode of `{task}`, so there is nothing to score; `run` and `feedback` bring truths, and `eval` compares strategies on a file"
            )));
        }

        let Backtest { mut strategies, theories } = backtest;
        let knowledge = self.knowledge_with(&view, true, &theories)?;
        if strategies.is_empty() {
            let (today, declared) = (&in_force.knowledge, knowledge.declared_strategy(task));
            let is_same = declared == today.declared_strategy(task);
            strategies
                .push(if is_same { today.learning_strategy(task) } else { declared }.to_string());
        }
        let judged: Arc<HashSet<_>> = Arc::new(cases.iter().map(|one| one.episode).collect());
        let mut lives = Vec::new();
        for name in &strategies {
            let strategy = self.read_strategy(name)?;
            (knowledge.check_strategy(&strategy, &self.bound))
                .map_err(|fault| Error::Input(fault.to_string()))?;
            let again = Again::new(self, &view, task, strategy, theories.clone(), judged.clone());
            lives.push(AbortOnDropHandle::new(tokio::spawn(again.live(view.head.position))));
        }

        let measured = |strategy: String, seconds, verdict: &dyn Fn(&Asked) -> Verdict| {
            let verdicts = cases.iter().map(|one| match verdict(one) {
                Verdict::Answered(answer) => Verdict::Answered(schema.current(&answer).clone()),
                other => other,
            });
            let verdicts: Vec<Verdict> = verdicts.collect();
            let score = |span: std::ops::Range<usize>| {
                let truths = cases[span.clone()].iter().flat_map(|one| &one.truth);
                Score::of(verdicts[span].iter().zip(truths), quantity)
            };
            let curve = periods(cases.len()).map(|span| (span.end, score(span).measure)).collect();
            Measured { strategy, score: score(0..cases.len()), seconds, curve }
        };
        let (mut results, mut warnings) = (Vec::new(), Vec::from_iter(bias(&cases)));
        for (name, life) in strategies.into_iter().zip(lives) {
            let lived =
                life.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))?;
            warnings.extend(
                lived
                    .first_fault
                    .as_ref()
                    .map(|fault| format!("{name} had faults; the first: {fault}")),
            );
            results.push(measured(name, lived.seconds, &|one| {
                Verdict::of(lived.outcomes.get(&one.episode))
            }));
        }
        results.push(measured("(recorded)".into(), 0.0, &|one| one.given.clone()));
        let answer_kind = if quantity { Kind::Number } else { Kind::Category };
        Ok(Evaluated { answer_kind, results, warnings })
    }
}

fn bias(cases: &[Asked]) -> Option<String> {
    let volunteered = cases.iter().filter(|one| !one.measured && one.reviewed).count();
    (volunteered > 0).then(|| {
        format!(
            "the truth of {} of {} is feedback that was no audit; people mostly report wrong answers, so the record looks worse here than it was",
            volunteered,
            counted(cases.len(), "episode")
        )
    })
}
