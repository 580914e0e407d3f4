//! All that a solve can see.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, RwLock};

use foldhash::HashMap;

use super::impasse::each_strategy;
use super::{Knowledge, Pool, Primitive, Sketch};
use crate::learn::{Course, Model};
use crate::memory::{EpisodeId, Series};
use crate::recall::{Index, Schema};
use crate::solve::Budget;
use crate::term::{Term, Text};
use crate::theory::{Footing, Predicate};

/// Is told what a strategy did at an impasse, as lines of text.
pub type Tracer = Arc<dyn Fn(&str) + Send + Sync>;

/// Replies yes, no or nothing to a question, given what was replied to it when the task last learned.
pub type Expert = Arc<dyn Fn(&str, Option<bool>) -> Option<bool> + Send + Sync>;

/// How each task that has been taught reads its fields.
pub type Schemas = HashMap<Text, Arc<Schema>>;

/// What the host has bound or written in Rust, by the names that theories know it by.
#[derive(Clone, Default)]
pub struct Bound {
    pub expert: Option<Expert>,
    /// Each with what a call costs.
    pub tools: BTreeMap<Text, f32>,
    pub methods: BTreeSet<Text>,
    pub inference_methods: BTreeSet<Text>,
    pub predicates: Arc<[Predicate]>,
    /// One for each of `predicates`.
    pub primitives: Vec<Arc<dyn Primitive>>,
}

#[derive(Clone)]
pub struct World {
    pub knowledge: Arc<Knowledge>,
    pub schemas: Arc<Schemas>,
    /// The last position of the log that it can see. A scratch world is at 0.
    pub position: u64,
    pub budget: Budget,
    /// A task whose strategy the caller has chosen, and that strategy.
    pub chosen: Option<(Text, Term)>,
    /// The same for an error rate.
    pub max_error: Option<(Text, f64)>,
    /// The task that is being lived through, and how that has gone.
    pub course: Option<(Text, Arc<Mutex<Course>>)>,
    pub tracer: Option<Tracer>,
    pub bound: Arc<Bound>,
    /// It serves a lesson, whose work must not keep asks waiting.
    pub is_learning: bool,
    /// The draft that a step of a plan works on.
    pub sketch: Option<Arc<Sketch>>,
    /// The precedents that were at hand. Once it is in use, only [`World::precedents_mut`] changes them.
    pub precedents: HashMap<Text, Index>,
    /// The episodes that it was given later, as solves came to need them.
    given: Arc<RwLock<HashMap<Series, Index>>>,
    /// Problems as they were given, which an index does not keep, for strategies that run rules on them.
    problems: Arc<RwLock<BTreeMap<EpisodeId, Term>>>,
    /// What retrieval has worked out so far. With `asks`, a pool has the precedents too.
    pools: Arc<RwLock<HashMap<Series, Arc<Pool>>>>,
}

/// A strategy can run rules on so many cases at once.
pub const MOST_CASES: usize = 20_000;

/// The error rate of a task that has a teacher, unless it is given another.
const DEFERRING: f64 = 0.05;

const SOUND: &str = "nothing panics under this lock";

impl World {
    /// A scratch world, which has no episodes.
    pub fn new(knowledge: Arc<Knowledge>, budget: Budget, bound: Arc<Bound>) -> World {
        World {
            knowledge,
            schemas: Arc::default(),
            position: 0,
            budget,
            chosen: None,
            max_error: None,
            course: None,
            tracer: None,
            bound,
            is_learning: false,
            sketch: None,
            precedents: HashMap::default(),
            given: Arc::default(),
            problems: Arc::default(),
            pools: Arc::default(),
        }
    }

    /// The same world at another position, from where it has yet to be given anything.
    pub fn at(&self, position: u64) -> World {
        World { position, given: Arc::default(), pools: Arc::default(), ..self.clone() }
    }

    /// The strategy that meets a task's impasses.
    pub fn strategy(&self, task: &str) -> Term {
        let chosen =
            self.chosen.as_ref().filter(|(own, _)| own == task).map(|(_, strategy)| strategy);
        chosen
            .or_else(|| self.knowledge.lazy.get(task))
            .cloned()
            .unwrap_or_else(|| self.knowledge.declared_strategy(task))
    }

    /// Whether the caller has chosen a strategy that is none of the task's own. The task's learned
    /// methods are then neither tried nor added to.
    pub fn is_trying_another(&self, task: &str) -> bool {
        self.chosen.as_ref().filter(|(own, _)| own == task).is_some_and(|(_, chosen)| {
            let own = self.knowledge.learning_strategy(task);
            !each_strategy(chosen).iter().any(|one| each_strategy(&own).contains(one))
        })
    }

    /// The error rate that the answers of a task's strategy must keep to.
    pub fn max_error(&self, task: &str) -> Option<f64> {
        let chosen = self.max_error.as_ref().filter(|(own, _)| own == task).map(|(_, rate)| *rate);
        let declared = || self.knowledge.declared.get(task)?.max_error;
        chosen.or_else(declared).or_else(|| self.knowledge.teacher(task).map(|_| DEFERRING))
    }

    /// A task's model, unless its precedents have come to be read another way.
    pub fn model(&self, task: &str) -> Result<Option<&Arc<Model>>, Series> {
        let Some(model) = self.knowledge.model(task) else { return Ok(None) };
        self.look(task, false, |index| model.suits(index).then_some(model))
    }

    pub fn schema(&self, task: &str) -> Option<&Arc<Schema>> {
        self.precedents.get(task).map(|index| &index.schema).or_else(|| self.schemas.get(task))
    }

    /// The precedents at hand, to be replaced or added to.
    pub fn precedents_mut(&mut self) -> &mut HashMap<Text, Index> {
        self.pools = Arc::default();
        &mut self.precedents
    }

    /// Puts other knowledge in force, which may compare problems in another way.
    pub fn know(&mut self, knowledge: Arc<Knowledge>) {
        (self.knowledge, self.pools) = (knowledge, Arc::default());
    }

    /// Gives it episodes that a solve has asked for.
    pub fn give(&self, series: Series, index: Index) {
        self.given.write().expect(SOUND).entry(series).or_insert(index);
    }

    /// Adds to episodes that it has been given. No solve may be under way in it.
    pub fn extend(&self, series: &Series, add: impl FnOnce(&mut Index)) {
        self.pools.write().expect(SOUND).clear();
        self.given.write().expect(SOUND).get_mut(series).map(add);
    }

    /// Gives it the problems of episodes.
    pub fn show(&self, problems: impl IntoIterator<Item = (EpisodeId, Term)>) {
        self.problems.write().expect(SOUND).extend(problems);
    }

    /// The same for a new episode that is in no log. Only the latest are kept.
    pub fn show_next(&self, episode: EpisodeId, problem: &Term) {
        let mut problems = self.problems.write().expect(SOUND);
        problems.insert(episode, problem.clone());
        if problems.len() > MOST_CASES {
            problems.pop_first();
        }
    }

    /// The same world, with none of the problems that it has been shown.
    pub fn afresh(self) -> World {
        World { problems: Arc::default(), ..self }
    }

    /// The problems of episodes, or else the episodes that it has yet to be shown.
    pub fn problems(&self, episodes: Vec<EpisodeId>) -> Result<Vec<Term>, Vec<EpisodeId>> {
        let known = self.problems.read().expect(SOUND);
        let all = episodes.iter().map(|id| known.get(id).cloned()).collect::<Option<_>>();
        all.ok_or_else(|| episodes.into_iter().filter(|id| !known.contains_key(id)).collect())
    }

    /// Whether any series that it has passes a test.
    pub fn has_any(&self, test: impl Fn(&Series) -> bool) -> bool {
        self.precedents.keys().any(|task| test(&Series::precedents(task)))
            || self.given.read().expect(SOUND).keys().any(test)
    }

    /// All the episodes that it has, which are all that anything learned in it can rest on.
    pub fn footing(&self) -> Vec<Footing> {
        let given = self.given.read().expect(SOUND);
        let own = self.precedents.iter().map(|(task, index)| (task, false, index));
        let all = own.chain(given.iter().map(|(series, index)| (&series.task, series.asks, index)));
        let footing = |(task, asks, index): (&Text, bool, &Index)| Footing {
            task: task.clone(),
            asks,
            through: index.newest(),
            count: index.counted() as u64,
        };
        let mut footing: Vec<Footing> =
            all.filter(|(.., index)| !index.is_empty()).map(footing).collect();
        footing.sort_by(|a, b| (&a.task, a.asks).cmp(&(&b.task, b.asks)));
        footing
    }

    /// Looks at a task's precedents or its asks, or says that it needs them.
    pub fn look<T>(
        &self,
        task: &str,
        asks: bool,
        look: impl FnOnce(&Index) -> T,
    ) -> Result<T, Series> {
        if let Some(index) = self.precedents.get(task).filter(|_| !asks) {
            return Ok(look(index));
        }
        if self.position == 0 {
            return Ok(look(&Index::default()));
        }
        let series = Series { task: task.into(), asks };
        self.given.read().expect(SOUND).get(&series).map(look).ok_or(series)
    }

    pub(super) fn pool(&self, task: &str, asks: bool) -> Result<Arc<Pool>, Series> {
        let series = Series { task: task.into(), asks };
        if let Some(pool) = self.pools.read().expect(SOUND).get(&series) {
            return Ok(pool.clone());
        }
        let mut index = self.look(task, false, Index::clone)?;
        if asks {
            index = self.look(task, true, |asks| index.with_asks(asks))?;
        }
        let pool = Pool::new(task.into(), index, self.knowledge.measure(task));
        Ok(self.pools.write().expect(SOUND).entry(series).or_insert(pool.into()).clone())
    }
}
