//! The learners, as steps that declare what they read and write. Those that need nothing of each other run at once.

use std::collections::BTreeSet;
use std::sync::{Mutex, OnceLock};

use foldhash::HashMap;
use rayon::prelude::*;

use super::calibration::{Calibration, Signs};
use super::estimate::Blended;
use super::evidence::Evidence;
use super::expert::{Tried, Weighed};
use super::neighbours::Near;
use super::rules::Rule;
use super::table::Table;
use super::twins::as_lived;
use super::{blend, boosting, drift, forest, linear, neighbours, rules};
use crate::recall::Measure;
use crate::term::Text;

const ROWS_PER_FIELD: usize = 50;

/// One learner.
pub struct Step {
    pub name: &'static str,
    pub reads: &'static [&'static str],
    pub writes: &'static [&'static str],
    run: fn(&Desk),
}

pub const STEPS: [Step; 9] = [
    Step { name: "weights", reads: &["precedents"], writes: &["weights"], run: weights },
    Step { name: "neighbours", reads: &["precedents", "weights"], writes: &["experts"], run: near },
    Step {
        name: "forest",
        reads: &["precedents"],
        writes: &["experts"],
        run: |desk| desk.add(forest::fit(&desk.table)),
    },
    Step {
        name: "boosting",
        reads: &["precedents"],
        writes: &["experts"],
        run: |desk| desk.add(boosting::fit(&desk.table)),
    },
    Step {
        name: "linear",
        reads: &["precedents"],
        writes: &["experts"],
        run: |desk| desk.add(linear::fit(&desk.table)),
    },
    Step {
        name: "rules",
        reads: &["precedents"],
        writes: &["rules"],
        run: |desk| drop(desk.rules.set(rules::fit(&desk.table))),
    },
    Step { name: "blend", reads: &["experts"], writes: &["blend"], run: blend },
    Step { name: "calibration", reads: &["blend"], writes: &["calibration"], run: calibrate },
    Step { name: "drift", reads: &["blend"], writes: &["change"], run: find_change },
];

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

/// What the steps read and write.
pub struct Desk<'a> {
    pub table: Table<'a>,
    pub evidence: Evidence<'a>,
    pub weights: OnceLock<Vec<(Text, f64)>>,
    near: OnceLock<Vec<Vec<Near>>>,
    tried: Mutex<Vec<Tried>>,
    pub rules: OnceLock<Vec<Rule>>,
    pub blend: OnceLock<(Vec<Weighed>, Vec<Held>)>,
    pub calibration: OnceLock<Calibration>,
    /// The row from which some slots have changed.
    pub change: OnceLock<(u32, BTreeSet<u32>)>,
}

impl<'a> Desk<'a> {
    /// Runs each step once all that write what it reads have run. There is no result without a blend.
    pub fn work(evidence: Evidence<'a>, steps: &[&Step]) -> Option<Desk<'a>> {
        let desk = Desk {
            table: Table::new(&evidence)?,
            evidence,
            weights: OnceLock::new(),
            near: OnceLock::new(),
            tried: Mutex::default(),
            rules: OnceLock::new(),
            blend: OnceLock::new(),
            calibration: OnceLock::new(),
            change: OnceLock::new(),
        };
        let mut waiting = steps.to_vec();
        while !waiting.is_empty() {
            let unwritten: Vec<&str> =
                waiting.iter().flat_map(|step| step.writes).copied().collect();
            let is_ready =
                |step: &mut &Step| !step.reads.iter().any(|read| unwritten.contains(read));
            let ready: Vec<&Step> = waiting.extract_if(.., is_ready).collect();
            ready.par_iter().for_each(|step| {
                tracing::debug_span!("step", step.name).in_scope(|| (step.run)(&desk))
            });
        }
        desk.blend.get().is_some().then_some(desk)
    }

    fn add(&self, tried: impl IntoIterator<Item = Tried>) {
        self.tried.lock().expect("nothing panics under this lock").extend(tried);
    }

    pub fn held(&self) -> &[Held] {
        self.blend.get().map_or(&[], |(_, held)| held)
    }

    /// The held rows that are a fair sample of the task's problems.
    pub fn fair(&self) -> impl Iterator<Item = &Held> {
        self.held().iter().filter(|held| self.evidence.is_fair(self.table.spots[held.row as usize]))
    }

    /// The same, with each problem once.
    pub fn measured(&self) -> Vec<&Held> {
        let distinct = self.table.distinct(self.fair().map(|held| held.row));
        self.fair().filter(|held| distinct.binary_search(&held.row).is_ok()).collect()
    }

    /// Works with the task's own measure of similarity, or else with one of these weights.
    pub fn measuring<T>(&self, weights: &[(Text, f64)], work: impl FnOnce(&Measure) -> T) -> T {
        work(
            self.evidence
                .declared
                .unwrap_or(&Measure::weighing(weights, forest::other_weight(weights))),
        )
    }

    pub fn weights(&self) -> &[(Text, f64)] {
        self.weights.get().map_or(&[], Vec::as_slice)
    }

    /// Whether it does clearly better than another on the rows that both held, from a position on.
    pub fn beats(&self, other: &Desk, since: u64) -> bool {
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

/// A measure that the task declares stands as it is.
fn weights(desk: &Desk) {
    if desk.evidence.declared.is_none() {
        desk.weights.get_or_init(|| forest::weights(&desk.table, None));
    }
}

/// Where there are few rows to a field, weights could fit them by chance, so each fold gets those of the others.
fn near(desk: &Desk) {
    let table = &desk.table;
    let search = |rows: &[u32], weights: &[(Text, f64)]| {
        desk.measuring(weights, |measure| {
            neighbours::search(table, rows, measure, &|spot| desk.evidence.counts(spot))
        })
    };
    let near = if desk.weights().is_empty() || table.len() >= ROWS_PER_FIELD * table.encoder.0.len()
    {
        search(&table.held, desk.weights())
    } else {
        let fold = |fold: usize| {
            let rows: Vec<u32> =
                table.held.iter().copied().filter(|row| table.fold(*row) == fold).collect();
            search(&rows, &forest::weights(table, Some(fold))).into_iter()
        };
        let mut folds: Vec<_> = (0..table.folds).map(fold).collect();
        table.held.iter().filter_map(|row| folds[table.fold(*row)].next()).collect()
    };
    desk.add(neighbours::fit(&desk.table, desk.near.get_or_init(|| near)));
}

fn blend(desk: &Desk) {
    let (table, slots) = (&desk.table, desk.table.slots());
    let mut tried =
        std::mem::take(&mut *desk.tried.lock().expect("nothing panics under this lock"));
    if tried.is_empty() {
        return;
    }
    tried.sort_by_key(|tried| tried.expert.name());
    let each = blend::fit(table, tried)
        .into_iter()
        .map(|(tried, weight)| ((tried.expert, weight), tried.held));
    let (experts, scores): (Vec<_>, Vec<_>) = each.unzip();
    let judge = |(place, row): (usize, &u32)| {
        let opinions: Vec<&[f32]> =
            scores.iter().map(|scores| &scores[place * slots..][..slots]).collect();
        let nearest =
            desk.near.get().map_or(0.0, |near| near[place].first().map_or(1.0, |near| near.0));
        let (blended, (slot, value)) = (Blended::of(&experts, &opinions), table.target(*row));
        let said = blend::top(&blended.shares);
        let loss = if table.scale.is_some() {
            (blended.shares[0] - value).abs()
        } else {
            f32::from(said != slot as usize)
        };
        Held {
            row: *row,
            said: (said as u32, blended.shares[said]),
            likelihood: blended.shares[slot as usize],
            signs: blended.signs(said, nearest),
            loss,
        }
    };
    let held = table.held.par_iter().enumerate().with_min_len(256).map(judge).collect();
    desk.blend.get_or_init(|| (experts, held));
}

fn calibrate(desk: &Desk) {
    let answers: Vec<(Signs, bool)> =
        desk.measured().iter().map(|held| (held.signs, held.loss == 0.0)).collect();
    if desk.table.scale.is_none()
        && let Some(calibration) = Calibration::fit(&answers)
    {
        desk.calibration.get_or_init(|| calibration);
    }
}

/// A quantity's estimate counts as mistaken, one way or the other, if it is out by more than is usual.
fn find_change(desk: &Desk) {
    let (table, lived) = (&desk.table, as_lived(desk));
    let mut losses: Vec<f32> = lived.iter().map(|held| held.loss).collect();
    losses.sort_by(f32::total_cmp);
    let verdict = |held: &Held| match (table.scale, table.target(held.row)) {
        (None, (truth, _)) => (held.row, held.said.0, truth),
        _ if held.loss <= losses[losses.len() / 2] => (held.row, 0, 0),
        (_, (_, truth)) => (held.row, 0, 1 + u32::from(truth > held.said.1)),
    };
    let (verdicts, answers): (Vec<_>, Vec<_>) =
        lived.iter().map(|held| (verdict(held), table.target(held.row))).unzip();
    if let Some(change) = drift::change(&verdicts, &answers) {
        desk.change.get_or_init(|| change);
    }
}
