//! What the steps of a fit have made so far. A step works on a copy, so it sees only those that came before it.

use std::sync::Arc;

use foldhash::HashMap;

use super::calibration::{Calibration, Signs};
use super::evidence::{Evidence, Outdated};
use super::expert::{Tried, Weighed};
use super::forest;
use super::model::{FEWEST, Model};
use super::neighbours::Near;
use super::rules::Rule;
use super::steps::STEPS;
use super::table::Table;
use super::twins::as_lived;
use crate::recall::{Index, Measure, Spot};
use crate::term::Text;

/// What the blend made of a held row.
#[derive(Clone, Copy)]
pub struct Held {
    pub row: u32,
    /// The slot that it chose, or its estimate of the quantity.
    pub said: (u32, f32),
    /// The share that it gave the truth.
    pub likelihood: f32,
    pub signs: Signs,
    /// 1 if it was wrong or, for a quantity, by how much.
    pub loss: f32,
}

#[derive(Clone)]
pub struct Desk {
    pub(super) table: Arc<Table>,
    pub(super) evidence: Arc<Evidence>,
    /// It has left out what an earlier model found outdated.
    pub(super) follows: bool,
    /// The names of the steps that have been taken.
    pub(super) done: Vec<&'static str>,
    pub(super) weights: Option<Vec<(Text, f64)>>,
    pub(super) near: Option<Arc<Vec<Vec<Near>>>>,
    pub(super) tried: Vec<Arc<Tried>>,
    pub(super) rules: Option<Vec<Rule>>,
    pub(super) blend: Option<Arc<(Vec<Weighed>, Vec<Held>)>>,
    pub(super) calibration: Option<Calibration>,
}

impl Desk {
    /// What an `earlier` model found outdated stays so. There is no desk for too few precedents, for one
    /// answer, or for answers that hardly repeat.
    pub fn new(
        index: &Index,
        spots: &[Spot],
        quantity: bool,
        declared: Option<Arc<Measure>>,
        earlier: Option<&Model>,
    ) -> Option<Desk> {
        let without = |outdated| {
            let evidence = Evidence::new(index, spots, quantity, declared.clone(), outdated);
            Desk::of(evidence, earlier.is_some())
        };
        let known = earlier.and_then(|model| without(model.parts.outdated.clone()));
        known.or_else(|| without(Outdated::default()))
    }

    pub(super) fn of(evidence: Evidence, follows: bool) -> Option<Desk> {
        let Evidence { index, spots, quantity, .. } = &evidence;
        let (rows, answers) = (spots.len(), index.truths(spots).values.len());
        let is_learnable = rows >= FEWEST && answers > 1 && (*quantity || answers * 3 <= rows * 2);
        Some(Desk {
            table: is_learnable.then(|| Table::new(&evidence))??.into(),
            evidence: evidence.into(),
            follows,
            done: Vec::new(),
            weights: None,
            near: None,
            tried: Vec::new(),
            rules: None,
            blend: None,
            calibration: None,
        })
    }

    /// Takes the steps of these names, in the order of [`STEPS`].
    pub fn work(&mut self, names: &[&str]) {
        for step in STEPS.iter().filter(|step| names.contains(&step.name)) {
            tracing::debug_span!("step", step.name).in_scope(|| (step.run)(self));
            self.done.push(step.name);
        }
    }

    /// Takes in what was made on another copy. One that was begun anew takes its place.
    pub fn take_in(&mut self, other: &Desk) {
        let other = other.clone();
        if !Arc::ptr_eq(&self.table, &other.table) {
            *self = other;
            return;
        }
        for tried in other.tried {
            if !self.tried.iter().any(|own| Arc::ptr_eq(own, &tried)) {
                self.tried.push(tried);
            }
        }
        self.done.retain(|name| !other.done.contains(name));
        self.done.extend(other.done);
        self.weights = other.weights.or(self.weights.take());
        self.near = other.near.or(self.near.take());
        self.rules = other.rules.or(self.rules.take());
        self.blend = other.blend.or(self.blend.take());
        self.calibration = other.calibration.or(self.calibration.take());
    }

    /// Whether it has all that a model needs.
    pub fn is_blended(&self) -> bool {
        self.blend.is_some()
    }

    pub(super) fn add(&mut self, tried: impl IntoIterator<Item = Tried>) {
        self.tried.extend(tried.into_iter().map(Arc::new));
    }

    pub(super) fn experts(&self) -> &[Weighed] {
        self.blend.as_ref().map_or(&[], |blend| &blend.0)
    }

    pub(super) fn held(&self) -> &[Held] {
        self.blend.as_ref().map_or(&[], |blend| &blend.1)
    }

    /// The held rows that are a fair sample of the task's problems.
    pub(super) fn fair(&self) -> impl Iterator<Item = &Held> {
        self.held().iter().filter(|held| self.evidence.is_fair(self.table.spots[held.row as usize]))
    }

    /// The same, with each problem once.
    pub(super) fn measured(&self) -> Vec<&Held> {
        let distinct = self.table.distinct(self.fair().map(|held| held.row));
        self.fair().filter(|held| distinct.binary_search(&held.row).is_ok()).collect()
    }

    /// Works with the task's own measure of similarity, or else with one of these weights.
    pub(super) fn measuring<T>(
        &self,
        weights: &[(Text, f64)],
        work: impl FnOnce(&Measure) -> T,
    ) -> T {
        work(
            self.evidence
                .declared
                .as_deref()
                .unwrap_or(&Measure::weighing(weights, forest::other_weight(weights))),
        )
    }

    pub(super) fn weights(&self) -> &[(Text, f64)] {
        self.weights.as_deref().unwrap_or_default()
    }

    /// Whether it does clearly better than another on the rows that both held, from a position on.
    pub(super) fn beats(&self, other: &Desk, since: u64) -> bool {
        let age =
            |desk: &Desk, held: &Held| desk.table.index.age(desk.table.spots[held.row as usize]);
        let theirs: HashMap<_, f32> =
            as_lived(other).iter().map(|held| (age(other, held), held.loss)).collect();
        let (mut better, mut worse) = (0.0, 0.0);
        let units = |desk: &Desk| desk.table.scale.map_or(1.0, |scale| scale.spread);
        for held in as_lived(self).iter().filter(|held| age(self, held).0 >= since) {
            if let Some(loss) = theirs.get(&age(self, held)) {
                let gain = f64::from(*loss) * units(other) - f64::from(held.loss) * units(self);
                (better, worse) = (better + f64::from(gain > 0.0), worse + f64::from(gain < 0.0));
            }
        }
        better - worse > 2.5 * f64::sqrt(better + worse)
    }
}
