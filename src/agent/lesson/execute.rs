//! Plans for a lesson's goals, and runs each step as an actor once those before it are done.
//!
//! A step sees the work of the steps that the plan puts before it, and of no other. All that can run
//! do, even after one has failed, and their work is joined in the plan's order. So nothing depends on
//! which is quicker. A new plan does without the steps that failed, and does not repeat the others.

use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;
use tokio::task::JoinSet;
use tracing::Instrument;

use super::Study;
use crate::agent::compute::study;
use crate::agent::inference::panicked;
use crate::agent::{Error, Result};
use crate::memory::lesson;
use crate::plan::partial::{Domain, Plan, Unmet};
use crate::reflect::{Agenda, Change, Sketch, Verb, World, sentence};
use crate::solve::Fault;
use crate::term::{Term, Text};

/// A lesson makes so many plans.
const MOST_PLANS: usize = 16;

/// How the plans for an agenda went.
#[derive(Default)]
pub struct Executed {
    /// The draft that the last one left.
    pub sketch: Arc<Sketch>,
    pub plans: Vec<Vec<lesson::Step>>,
    /// For each goal that was posted, what kept it from being met.
    pub unmet: Vec<Option<Unmet>>,
    /// The operators behind the steps of the last plan, and behind each step that failed.
    pub worked: Vec<Text>,
    pub failed: Vec<Text>,
    /// The actions that failed, each with why.
    pub barred: HashMap<Term, String>,
    /// The first fault in a step.
    pub fault: Option<Error>,
}

/// A step that has been taken.
struct Taken {
    span: [u64; 2],
    result: std::result::Result<Change, Stopped>,
}

enum Stopped {
    Failed(String),
    Fault(Error),
}

/// The steps that have been taken, each known by the actions up to its own.
type History = HashMap<Vec<Term>, Taken>;

fn key(plan: &Plan, step: usize) -> Vec<Term> {
    let upto = plan.steps[step].earlier.iter().chain([&step]);
    upto.map(|own| plan.steps[*own].action.clone()).collect()
}

impl Study {
    pub(super) async fn execute(&self, agenda: &Arc<Agenda>, clock: Instant) -> Result<Executed> {
        let (mut done, mut history) = (Executed::default(), History::default());
        loop {
            let (shared, without) = (agenda.clone(), Vec::from_iter(done.barred.keys().cloned()));
            let (mut plan, mut unmet) = study(move || {
                let Agenda { operators, state, .. } = &*shared;
                Domain { operators, state, barred: &without }.plan_most(&shared.posted())
            })
            .await;
            if done.plans.len() == MOST_PLANS {
                plan.steps.clear();
                unmet.fill(Some(Unmet::Spent));
            }
            self.take_steps(agenda, &plan, &mut history, clock).await?;

            let (known, mut told) = (done.barred.len(), Vec::new());
            for (place, step) in plan.steps.iter().enumerate() {
                let taken = history.get(&key(&plan, place));
                let stopped = taken.and_then(|taken| taken.result.as_ref().err());
                if let Some(Stopped::Fault(fault)) = stopped {
                    done.fault.get_or_insert_with(|| fault.clone());
                }
                let failure = stopped.map(|stopped| match stopped {
                    Stopped::Failed(why) => why.clone(),
                    Stopped::Fault(fault) => fault.to_string(),
                });
                if let Some(why) = &failure {
                    done.barred.insert(step.action.clone(), why.clone());
                    done.failed.extend_from_slice(&step.operators);
                }
                told.push(lesson::Step {
                    action: format!("{:.200}", step.action.to_string()),
                    operator: step.operators[0].clone(),
                    after: plan.after(place),
                    span: taken.map(|taken| taken.span),
                    failure,
                });
            }
            done.plans.extend((!told.is_empty()).then_some(told));
            if done.barred.len() == known {
                let sketch = self.draft(agenda, &plan, 0..plan.steps.len(), &history);
                done.sketch = sketch.map_err(|fault| self.blame(fault))?.into();
                done.worked = plan.steps.into_iter().flat_map(|step| step.operators).collect();
                return Ok(Executed { unmet, ..done });
            }
        }
    }

    /// Takes each step of a plan that has not been taken, and that nothing which failed comes before.
    async fn take_steps(
        &self,
        agenda: &Agenda,
        plan: &Plan,
        history: &mut History,
        clock: Instant,
    ) -> Result<()> {
        let now = move || clock.elapsed().as_micros() as u64;
        let keys: Vec<Vec<Term>> = (0..plan.steps.len()).map(|step| key(plan, step)).collect();
        let (mut actors, mut running) = (JoinSet::new(), HashMap::default());
        loop {
            for (place, step) in plan.steps.iter().enumerate() {
                let has_worked =
                    |own: &usize| history.get(&keys[*own]).is_some_and(|own| own.result.is_ok());
                let is_begun = history.contains_key(&keys[place])
                    || running.values().any(|(own, _): &(usize, u64)| keys[*own] == keys[place]);
                if !is_begun && step.earlier.iter().all(has_worked) {
                    let draft = self.draft(agenda, plan, step.earlier.iter().copied(), history);
                    let draft = draft.map_err(|fault| self.blame(fault))?;
                    let span = tracing::info_span!("step", task = %self.task, operator = %step.operators[0]);
                    let actor = self.clone().act(step.action.clone(), draft).instrument(span);
                    running.insert(actors.spawn(actor).id(), (place, now()));
                }
            }
            let (actor, result) = match actors.join_next_with_id().await {
                None => return Ok(()),
                Some(Ok((actor, result))) => (actor, result),
                Some(Err(error)) => (error.id(), Err(Stopped::Failed(panicked(error)))),
            };
            match result {
                Err(Stopped::Fault(error)) if !matches!(error, Error::Solve { .. }) => {
                    return Err(error);
                }
                result => {
                    let (place, start) = running.remove(&actor).expect("it was started here");
                    history.insert(keys[place].clone(), Taken { span: [start, now()], result });
                }
            }
        }
    }

    /// One actor's work.
    async fn act(self, action: Term, mut draft: Sketch) -> std::result::Result<Change, Stopped> {
        let mut world = World::clone(&self.world);
        world.sketch = Some(draft.clone().into());
        let (verb, subject) =
            if self.plans() { (Verb::Perform, action) } else { (Verb::Learn, (&self.task).into()) };
        let made = self.prove(&world.into(), verb, &self.strategy, &subject).await;
        let change = match made.map_err(Stopped::Fault)? {
            Some(change) => change,
            None if self.plans() => return Err(Stopped::Failed("it found nothing".into())),
            None => Change { items: Term::from_iter([]), ..Change::default() },
        };
        if let Some(("failure", [parts])) = change.items.as_goal() {
            return Err(Stopped::Failed(sentence(parts)));
        }
        let taken = draft.take_in(&change, &self.world.knowledge);
        taken.map(|()| change).map_err(|fault| Stopped::Fault(self.blame(fault)))
    }

    /// The draft after some steps, which have worked.
    fn draft(
        &self,
        agenda: &Agenda,
        plan: &Plan,
        steps: impl Iterator<Item = usize>,
        history: &History,
    ) -> std::result::Result<Sketch, Fault> {
        let knowledge = &self.world.knowledge;
        let mut sketch = match agenda.continues && !self.is_afresh() {
            true => Sketch::continuing(&self.task, knowledge),
            false => Sketch::default(),
        };
        let first = Change { items: agenda.items.iter().cloned().collect(), ..Change::default() };
        let later = steps.filter_map(|step| history.get(&key(plan, step))?.result.as_ref().ok());
        [&first].into_iter().chain(later).try_for_each(|own| sketch.take_in(own, knowledge))?;
        Ok(sketch)
    }
}
