//! A private world in which each case is asked and then heard, for `run`, `eval`, replay and backtests.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use super::compute::compute;
use super::lesson::{Cause, MOST_FAILURES, Studied, Study};
use super::{Agent, Result};
use crate::learn::{Course, FEWEST, Pace};
use crate::memory::lesson::{Aim, Lesson, Verdict};
use crate::memory::{Episode, EpisodeId, Trial};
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
    /// How many rows of a run it has heard out, and the latest of those that failed.
    rows: usize,
    failures: VecDeque<(EpisodeId, Episode)>,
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
        self.rows += 1;
        if matches!(Trial::read(note).verdict, "wrong" | "unanswered") {
            self.failures.push_front((id, episode.clone()));
            self.failures.truncate(MOST_FAILURES);
        }
        let (since, origin) = (id.position(), Origin::Lived);
        self.hear(&Precedent { episode: id, since, time, origin, problem, answer, note }).await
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

    pub async fn hear(&mut self, precedent: &Precedent<'_>) {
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
    ) -> Result<(Option<Lesson>, Option<Theory>)> {
        let index = &self.world.precedents[&self.task];
        let is_due = match self.world.model(&self.task).ok().flatten() {
            Some(model) => index.len().is_multiple_of(STRIDE) && model.is_due(index, Pace::Living),
            None => index.len() >= FEWEST.max(self.tried + self.tried / Pace::Living as usize),
        };
        let is_resting = self
            .last
            .as_ref()
            .is_some_and(|last| last.is_resting(index.len(), &self.world.knowledge));
        if !is_due || is_resting || !self.world.knowledge.learns(strategy) {
            return Ok((None, None));
        }
        self.tried = index.len();
        let cause = Some(Cause::Living(self.rows));
        let mut study = Study::new(agent, &self.world, (&self.task, strategy), Aim::Learn, cause);
        (study.last, study.lived) = (self.last.clone(), Some(self.failures.clone().into()));
        study.is_unseen = self.rows == 0;
        let Some(Studied { mut lesson, revision }) = study.run().await? else {
            return Ok((None, None));
        };
        let known = self.world.knowledge.learned(&self.task).map(|(own, _)| own.source());
        let theory = revision?.unless_empty()?.filter(|own| Some(own.source()) != known);
        lesson.ending(theory.is_some(), Verdict::Kept);
        let told = lesson.is_eventful(self.last.as_ref()).then(|| lesson.clone());
        self.last = Some(lesson);
        Ok((told, theory))
    }

    /// Puts what has been learned in force.
    pub fn know(&mut self, knowledge: Arc<Knowledge>) {
        Arc::make_mut(&mut self.world).know(knowledge);
    }
}
