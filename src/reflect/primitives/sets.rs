//! Sets of episodes, and the pool of one task's episodes that they are drawn from.
//!
//! What has been worked out about a large set is kept with it for the rest of the call to the agent,
//! so the impasses of a batch share it. A strategy is charged the same either way.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use foldhash::HashMap;

use crate::learn::Splits;
use crate::recall::{Index, Measure, Spot};
use crate::solve::Fault;
use crate::term::{Term, Text};

/// A smaller set is as soon narrowed again as looked up. A pool keeps subsets of this many rows in all.
const WORTH_KEEPING: usize = 32;
const MOST_KEPT: usize = 16 << 20;

#[derive(Debug)]
pub struct Pool {
    pub task: Text,
    pub index: Index,
    pub measure: Arc<Measure>,
    all: OnceLock<Arc<Rows>>,
    kept: AtomicUsize,
}

#[derive(Debug, Default)]
pub struct Rows {
    pub spots: Vec<Spot>,
    /// One for each spot, once they have been compared with a problem.
    pub distances: Option<Vec<f64>>,
    pub splits: OnceLock<Splits>,
    pub determination: OnceLock<(Vec<Text>, usize)>,
    /// For rows that the pool keeps, their subsets by criterion.
    subsets: Option<Mutex<HashMap<Term, Arc<Rows>>>>,
}

#[derive(Clone)]
pub struct Set {
    pub pool: Arc<Pool>,
    pub rows: Arc<Rows>,
    /// The problem that perspectives are filled in from and distances are to, or null.
    pub problem: Term,
    /// What its members were retrieved by, apart from similarity.
    pub criteria: Vec<Term>,
}

impl Pool {
    pub fn new(task: Text, index: Index, measure: Arc<Measure>) -> Pool {
        Pool { task, index, measure, all: OnceLock::new(), kept: AtomicUsize::new(0) }
    }

    /// Every episode, oldest first.
    pub(super) fn all(&self) -> Arc<Rows> {
        let all = || {
            Rows { spots: self.index.spots(), subsets: Some(Mutex::default()), ..Rows::default() }
                .into()
        };
        self.all.get_or_init(all).clone()
    }
}

impl Rows {
    pub fn of(spots: Vec<Spot>) -> Rows {
        Rows { spots, ..Rows::default() }
    }

    pub fn measured(found: Vec<(Spot, f64)>) -> Arc<Rows> {
        let (spots, distances) = found.into_iter().unzip();
        Rows { spots, distances: Some(distances), ..Rows::default() }.into()
    }

    /// The members at these places, in that order.
    pub fn picked(&self, places: impl IntoIterator<Item = usize>) -> Rows {
        let places: Vec<usize> = places.into_iter().collect();
        Rows {
            spots: places.iter().map(|place| self.spots[*place]).collect(),
            distances: self
                .distances
                .as_ref()
                .map(|all| places.iter().map(|place| all[*place]).collect()),
            ..Rows::default()
        }
    }
}

impl Set {
    pub fn len(&self) -> usize {
        self.rows.spots.len()
    }

    pub fn index(&self) -> &Index {
        &self.pool.index
    }

    pub fn distance(&self, member: usize) -> Option<f64> {
        Some(self.rows.distances.as_ref()?[member])
    }

    /// Whether each member counts when methods are tallied. Asks only do where there are no
    /// precedents, or an agent would outvote its teacher by repeating itself.
    pub fn voters(&self) -> Vec<bool> {
        let is_precedent = |spot: &Spot| self.index().truth(*spot).is_some();
        let any = self.rows.spots.iter().any(is_precedent);
        self.rows.spots.iter().map(|spot| !any || is_precedent(spot)).collect()
    }

    /// Keeps the members that meet a criterion, which `test` applies.
    pub fn narrow(
        &mut self,
        criterion: Term,
        test: impl FnOnce(&Set, &Term) -> Result<Vec<bool>, Fault>,
    ) -> Result<(), Fault> {
        const SOUND: &str = "nothing panics under this lock";
        let subsets = self.rows.subsets.as_ref().filter(|_| self.len() >= WORTH_KEEPING);
        let known =
            subsets.and_then(|subsets| subsets.lock().expect(SOUND).get(&criterion).cloned());
        self.rows = match known {
            Some(rows) => rows,
            None => {
                let passed = test(self, &criterion)?;
                let rows = self.rows.picked((0..self.len()).filter(|member| passed[*member]));
                // The splits that may come to be kept with a subset take room for each field.
                let size = rows.spots.len() * 4 + 16 * self.index().schema.fields.len();
                match subsets.filter(|_| self.pool.kept.fetch_add(size, Relaxed) < MOST_KEPT) {
                    Some(subsets) => {
                        let rows = Rows { subsets: Some(Mutex::default()), ..rows };
                        subsets
                            .lock()
                            .expect(SOUND)
                            .entry(criterion.clone())
                            .or_insert(rows.into())
                            .clone()
                    }
                    None => rows.into(),
                }
            }
        };
        self.criteria.extend_from_slice(criterion.items());
        Ok(())
    }
}
