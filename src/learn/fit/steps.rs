//! The steps of a fit. A learning plan says which are taken, and which wait for which.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::calibration::{Calibration, Signs};
use super::desk::{Desk, Held};
use super::estimate::Blended;
use super::expert::Tried;
use super::twins::as_lived;
use super::{blend, boosting, drift, forest, linear, neighbours, rules};
use crate::term::Text;

const ROWS_PER_FIELD: usize = 50;
/// How many changes a first fit looks for. A later one looks for one more.
const MOST_CHANGES: usize = 4;

pub struct Step {
    pub name: &'static str,
    pub(super) run: fn(&mut Desk),
}

/// Each only uses the work of those before it.
pub const STEPS: [Step; 9] = [
    Step { name: "weights", run: weights },
    Step { name: "neighbours", run: near },
    Step { name: "forest", run: |desk| desk.add(forest::fit(&desk.table)) },
    Step { name: "boosting", run: |desk| desk.add(boosting::fit(&desk.table)) },
    Step { name: "linear", run: |desk| desk.add(linear::fit(&desk.table)) },
    Step { name: "rules", run: |desk| desk.rules = Some(rules::fit(&desk.table)) },
    Step { name: "blend", run: blend },
    Step { name: "calibration", run: calibrate },
    Step { name: "drift", run: follow_changes },
];

/// A measure that the task declares stands as it is.
fn weights(desk: &mut Desk) {
    if desk.evidence.declared.is_none() {
        desk.weights = Some(forest::weights(&desk.table, None));
    }
}

/// Where there are few rows to a field, weights could fit them by chance, so each fold gets those of the others.
fn near(desk: &mut Desk) {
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
    desk.add(neighbours::fit(&desk.table, &near));
    desk.near = Some(near.into());
}

fn blend(desk: &mut Desk) {
    let (table, slots) = (&desk.table, desk.table.slots());
    let mut tried: Vec<Tried> = desk.tried.iter().map(|tried| Tried::clone(tried)).collect();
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
            desk.near.as_ref().map_or(0.0, |near| near[place].first().map_or(1.0, |near| near.0));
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
    desk.blend = Some((experts, held).into());
}

fn calibrate(desk: &mut Desk) {
    let answers: Vec<(Signs, bool)> =
        desk.measured().iter().map(|held| (held.signs, held.loss == 0.0)).collect();
    desk.calibration = desk.table.scale.is_none().then(|| Calibration::fit(&answers)).flatten();
}

/// Takes all the steps again without the precedents that a change has outdated, for as long as that is better.
fn follow_changes(desk: &mut Desk) {
    for _ in 0..if desk.follows { 1 } else { MOST_CHANGES } {
        let Some((cut, slots)) = find_change(desk) else { return };
        let since = desk.table.index.age(desk.table.spots[cut as usize]).0;
        let outdated =
            desk.measuring(desk.weights(), |measure| drift::outdated(desk, since, &slots, measure));
        let rest = outdated.and_then(|own| Desk::of(desk.evidence.without(own), desk.follows));
        let Some(mut rest) = rest else { return };
        rest.work(&desk.done);
        if !rest.beats(desk, since) {
            return;
        }
        *desk = rest;
    }
}

/// The row from which some slots have changed. A quantity's estimate counts as mistaken, one way or
/// the other, if it is out by more than is usual.
fn find_change(desk: &Desk) -> Option<(u32, BTreeSet<u32>)> {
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
    drift::change(&verdicts, &answers)
}
