//! A private world in which each case is asked and then heard, for `run`, `eval`, replay and backtests.

use std::sync::{Arc, Mutex};

use super::compute::compute;
use super::{Agent, Result};
use crate::learn::{Course, FEWEST, Pace};
use crate::memory::{Episode, EpisodeId};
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
}

impl Life {
    pub fn new(world: World, task: &Text, index: Index) -> Life {
        let mut world = world.afresh();
        let course = Arc::<Mutex<Course>>::default();
        world.course = Some((task.clone(), course.clone()));
        world.precedents_mut().insert(task.clone(), index);
        Life { world: world.into(), task: task.clone(), course, tried: 0 }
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

    /// What a strategy learns now, if that is due: each time that the precedents have grown by a
    /// half, or when a model says so.
    pub async fn lesson(&mut self, agent: &Agent, strategy: &Term) -> Result<Option<Theory>> {
        let index = &self.world.precedents[&self.task];
        let is_due = match self.world.model(&self.task).ok().flatten() {
            Some(model) => index.len().is_multiple_of(STRIDE) && model.is_due(index, Pace::Living),
            None => index.len() >= FEWEST.max(self.tried + self.tried / Pace::Living as usize),
        };
        if !is_due {
            return Ok(None);
        }
        self.tried = index.len();
        agent.learned_theory(&self.world, &self.task, strategy).await
    }

    /// Puts what has been learned in force.
    pub fn know(&mut self, knowledge: Arc<Knowledge>) {
        Arc::make_mut(&mut self.world).know(knowledge);
    }
}
