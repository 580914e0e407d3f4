//! Takes a lesson from its goals to a verdict. A draft that does harm is made again without the operators that
//! have rivals.

use std::sync::Arc;
use std::time::Instant;

use super::execute::Executed;
use super::{Cause, Study, experience};
use crate::agent::{Error, Result};
use crate::memory::lesson::{Aim, Lesson, State, Verdict};
use crate::plan::partial::Unmet;
use crate::reflect::{Agenda, Revision, World};

/// A lesson tries so many drafts.
const MOST_DRAFTS: usize = 4;

const HARMFUL: &str = "its draft did harm";

impl Study {
    /// Fills in a lesson, and gives its revision or the fault that ended it.
    pub(super) async fn conclude(
        &self,
        mut agenda: Agenda,
        lesson: &mut Lesson,
    ) -> Result<Result<Revision>> {
        let (rivals, clock, mut states) = (experience::rivals(&agenda), Instant::now(), Vec::new());
        let mut revision = Ok(self.nothing(Verdict::Discarded));
        for _ in 0..MOST_DRAFTS {
            let shared = Arc::new(agenda.clone());
            // One step leaves a core idle, so its trial starts beside it.
            let early = (!self.plans()).then(|| self.start_trial(&shared));
            let mut done = self.execute(&shared, clock).await?;
            let is_stuck = done.worked.is_empty() && done.unmet.iter().any(Option::is_some);
            lesson.plans.append(&mut done.plans);
            if is_stuck && lesson.verdict == Verdict::Discarded {
                experience::credit(lesson, &rivals, &done);
                break;
            }
            let is_fatal = |fault: &Error| {
                is_stuck && !(self.plans() && self.aim == Aim::Learn && fault.is_giving_up())
            };
            revision = match done.fault.take().filter(is_fatal) {
                Some(fault) => Err(fault),
                None => self.revision(&done.sketch).await,
            };
            if let (Ok(revision), false) = (&revision, done.worked.is_empty()) {
                lesson.evaluation = self.evaluate(&shared, &done.sketch, revision, early).await?;
            }
            lesson.verdict = match lesson.evaluation.as_ref().and_then(|tried| tried.comparison) {
                _ if revision.is_err() => Verdict::Failed,
                _ if is_stuck => Verdict::NoPlan,
                Some(own) if own.shows_harm() => Verdict::Discarded,
                _ => Verdict::Unchanged,
            };
            experience::credit(lesson, &rivals, &done);
            states = self.states(&agenda, &done, lesson);
            if matches!(lesson.verdict, Verdict::Discarded | Verdict::NoPlan) {
                revision = Ok(self.nothing(lesson.verdict));
            }

            let is_suspect = |name: &_| rivals.contains(name) && done.worked.contains(name);
            if lesson.verdict != Verdict::Discarded || !rivals.iter().any(is_suspect) {
                break;
            }
            let last = lesson.plans.last_mut().and_then(|steps| steps.last_mut());
            last.into_iter().for_each(|step| step.failure = Some(HARMFUL.into()));
            agenda.operators.retain(|operator| !is_suspect(&operator.name));
        }
        let posted = lesson.goals.iter_mut().filter(|goal| goal.state == State::Posted);
        posted.zip(states).for_each(|(goal, state)| goal.state = state);
        lesson.fault = revision.as_ref().err().map(ToString::to_string);
        Ok(revision)
    }

    /// What has become of each goal that was posted.
    fn states(&self, agenda: &Agenda, done: &Executed, lesson: &Lesson) -> Vec<State> {
        let state = |(goal, unmet): (_, &Option<Unmet>)| match unmet {
            None if agenda.state.contains(&goal) => State::Met,
            None if lesson.verdict == Verdict::Discarded => State::NoPlan(HARMFUL.into()),
            None if lesson.verdict == Verdict::Failed => {
                State::NoPlan("its draft had a fault".into())
            }
            None => State::Met,
            Some(why @ Unmet::Barred(action)) if let Some(cause) = done.barred.get(action) => {
                State::NoPlan(format!("{why}: {cause}"))
            }
            Some(why) => State::NoPlan(why.to_string()),
        };
        agenda.posted().into_iter().zip(&done.unmet).map(state).collect()
    }

    /// The revision where there is no draft. It leaves what is in force, unless that can no longer stand. A
    /// strategy that has no plan yet still takes over.
    fn nothing(&self, verdict: Verdict) -> Revision {
        let World { knowledge, precedents, .. } = &*self.world;
        let is_idle = !matches!(self.cause, Some(Cause::Removal(_)))
            && knowledge.model(&self.task).is_none_or(|model| model.suits(&precedents[&self.task]))
            && (verdict == Verdict::Discarded
                || knowledge.learning_strategy(&self.task) == self.strategy);
        Revision { is_idle, ..Revision::empty(&self.task, &self.strategy) }
    }
}
