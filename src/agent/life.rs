//! A private world in which each case is asked and then heard, for `run`, `eval`, replay and backtests.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use super::compute::compute;
use super::lesson::{Cause, MOST_FAILURES, Study};
use super::{Agent, Result};
use crate::learn::{Course, FEWEST, Pace};
use crate::memory::lesson::{Aim, Lesson, Verdict};
use crate::memory::{Episode, EpisodeId, Outcome, Trial};
use crate::recall::{Index, Origin, Precedent};
use crate::reflect::{Knowledge, World};
use crate::term::{Term, Text};
use crate::theory::Theory;

/// It looks at whether a model is due after every so many rows.
const STRIDE: usize = 4;
/// A run records its course after every so many rows. Replay can start at any of those.
pub const STRETCH: usize = 512;

pub struct Life {
    pub world: Arc<World>,
    task: Text,
    course: Arc<Mutex<Course>>,
    /// How many precedents there were when it last tried to learn.
    tried: usize,
    /// The task's latest lesson.
    pub last: Option<Lesson>,
    /// How many rows it has heard, and the latest of those that failed.
    rows: usize,
    failures: VecDeque<(EpisodeId, Term, Outcome)>,
}

impl Life {
    pub fn new(world: World, task: &Text, index: Index) -> Life {
        let mut world = world.afresh();
        let course = Arc::<Mutex<Course>>::default();
        world.course = Some((task.clone(), course.clone()));
        world.precedents_mut().insert(task.clone(), index);
        Life {
            world: world.into(),
            task: task.clone(),
            course,
            tried: 0,
            last: None,
            rows: 0,
            failures: VecDeque::new(),
        }
    }

    pub fn course(&self) -> std::sync::MutexGuard<'_, Course> {
        self.course.lock().expect("nothing panics under this lock")
    }

    /// Says which problem is asked next.
    pub fn expect(&self, problem: Term) {
        self.course().asked = problem;
    }

    /// Hears the truth of a row of a run.
    pub async fn hear_out(&mut self, id: EpisodeId, time: i64, episode: &Episode) {
        let Some(answer) = &episode.truth else { return };
        let (problem, note) = (&episode.problem, &episode.trial(Some(answer)));
        let (since, origin) = (id.position(), Origin::Lived);
        let precedent = Precedent { episode: id, since, time, origin, problem, answer, note };
        self.hear(&precedent, episode.asked.as_ref().map(|asked| &asked.outcome)).await
    }

    /// Its world under other knowledge. What is asked there leaves the course as it is.
    pub fn aside(&self, knowledge: Arc<Knowledge>) -> Arc<World> {
        let mut world = World::clone(&self.world);
        world.know(knowledge);
        world.course = Some((self.task.clone(), Mutex::new(self.course().clone()).into()));
        world.into()
    }

    /// The task's precedents, to be added to.
    pub fn index(&mut self) -> &mut Index {
        let index = Arc::make_mut(&mut self.world).precedents_mut().get_mut(&self.task);
        index.expect("it was put there at the start")
    }

    pub async fn hear(&mut self, precedent: &Precedent<'_>, outcome: Option<&Outcome>) {
        self.rows += 1;
        if let Some(outcome) = outcome.filter(|_| Trial::read(precedent.note).is_failure()) {
            self.failures.push_front((
                precedent.episode,
                precedent.problem.clone(),
                outcome.clone(),
            ));
            self.failures.truncate(MOST_FAILURES);
        }
        self.course().hear(precedent.answer);
        self.world.show_next(precedent.episode, precedent.problem);
        let index = self.index();
        index.push(precedent);
        if index.is_due_to_seal() {
            let mut taken = std::mem::take(index);
            let seal = move || {
                taken.settle();
                taken
            };
            *index = compute(seal).await;
        }
        index.settle();
    }

    /// The lesson that a strategy takes now and the theory that it makes, if that is due: each time that the precedents have grown by a
    /// half, or when a model says so.
    pub async fn lesson(
        &mut self,
        agent: &Agent,
        strategy: &Term,
    ) -> (Option<Lesson>, Result<Option<Theory>>) {
        let index = &self.world.precedents[&self.task];
        let is_due = match self.world.model(&self.task).ok().flatten() {
            Some(model) => index.len().is_multiple_of(STRIDE) && model.is_due(index, Pace::Living),
            None => index.len() >= FEWEST.max(self.tried + self.tried / Pace::Living as usize),
        };
        let is_resting = self
            .last
            .as_ref()
            .is_some_and(|last| last.is_resting(index.total(), &self.world.knowledge));
        if !is_due || is_resting || !self.world.knowledge.learns(strategy) {
            return (None, Ok(None));
        }
        self.tried = index.len();
        let cause = Some(Cause::Living(self.rows));
        let mut study = Study::new(agent, &self.world, (&self.task, strategy), Aim::Learn, cause);
        (study.last, study.lived) = (self.last.clone(), Some(self.failures.clone().into()));
        let studied = match study.run().await {
            Ok(Some(studied)) => studied,
            other => return (None, other.map(|_| None)),
        };
        let known = self.world.knowledge.learned(&self.task).map(|(own, _)| &**own);
        let is_new = |own: &Theory| known.is_none_or(|known| known.source() != own.source());
        let theory = studied.theory(known).map(|theory| theory.filter(is_new));
        let mut lesson = studied.lesson;
        lesson.ending(matches!(theory, Ok(Some(_))), Verdict::Kept);
        let told = lesson.is_eventful(self.last.as_ref()).then(|| lesson.clone());
        self.last = Some(lesson);
        (told, theory)
    }

    /// Puts what has been learned in force.
    pub fn know(&mut self, knowledge: Arc<Knowledge>) {
        Arc::make_mut(&mut self.world).know(knowledge);
    }
}
