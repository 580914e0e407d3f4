//! Finds the point from which the precedents contradict older ones.

use std::collections::{BTreeMap, BTreeSet};

use super::desk::Desk;
use super::evidence::Outdated;
use super::table::Target;
use crate::recall::{Distance, Measure, Spot};
use crate::term::Term;

/// The likelihood ratio (G²) at which a change is believed, and at which another answer is taken to share it.
const CHANGED: f64 = 26.0;
const ALSO_CHANGED: f64 = 12.0;
/// After the change, answers must alternate at least this often, as a share of what chance would give.
/// A file that is sorted by its answers then does not pass for a history.
const MIXED: f64 = 0.1;

/// They must do so from the start: this often in the first so many rows.
const OPENING: (usize, usize) = (3, 60);

/// A change must have lasted this many precedents, and one for every so many that it outdates.
const LASTED: (usize, usize) = (50, 20);
/// How many of the later precedents stand for them all.
const LATER: usize = 2000;

/// A held row, what was said of it, and its truth.
pub type Verdict = (u32, u32, u32);

/// Twice the log of how much likelier `hits` of `count` are at their own rate than with all.
fn surprise((hits, count): (f64, f64), (all_hits, all): (f64, f64)) -> f64 {
    let part = |some: f64, of: f64| if some > 0.0 { some * libm::log(some / of) } else { 0.0 };
    let fit = |hits: f64, count: f64| part(hits, count) + part(count - hits, count);
    let rose = hits * all > all_hits * count;
    if rose {
        2.0 * (fit(hits, count) + fit(all_hits - hits, all - count) - fit(all_hits, all))
    } else {
        0.0
    }
}

/// The row from which some mistake became much more common, and the answers that it mixes up.
/// `answers` has the target of each verdict.
pub fn change(verdicts: &[Verdict], answers: &[Target]) -> Option<(u32, BTreeSet<u32>)> {
    let (mut said, mut mistakes) =
        (BTreeMap::<u32, Vec<u32>>::new(), BTreeMap::<_, Vec<u32>>::new());
    for &(row, given, truth) in verdicts {
        said.entry(given).or_default().push(row);
        if given != truth {
            mistakes.entry((given, truth)).or_default().push(row);
        }
    }
    let turns = Turns::of(answers);
    let is_mixed =
        |cut: u32| turns.are_mixed_from(verdicts.partition_point(|(row, ..)| *row < cut));
    let from =
        |rows: &[u32], cut: u32| (rows.len() - rows.partition_point(|row| *row < cut)) as f64;
    let at = |given: u32, wrong: &[u32], cut: u32| {
        let all = &said[&given];
        surprise((from(wrong, cut), from(all, cut)), (wrong.len() as f64, all.len() as f64))
    };
    let cuts = mistakes
        .iter()
        .flat_map(|((given, _), wrong)| wrong.iter().map(|cut| (at(*given, wrong, *cut), *cut)));
    let (_, cut) = cuts
        .filter(|(surprise, cut)| *surprise >= CHANGED && is_mixed(*cut))
        .max_by(|a, b| a.0.total_cmp(&b.0))?;
    let changed =
        mistakes.iter().filter(|((given, _), wrong)| at(*given, wrong, cut) >= ALSO_CHANGED);
    Some((cut, changed.flat_map(|((given, truth), _)| [*given, *truth]).collect()))
}

/// The precedents that are outdated after a change to some slots: those from before it that lie among
/// the later ones. Cases of a kind that has not come up since are not contradicted, and stay.
pub fn outdated(
    desk: &Desk,
    since: u64,
    slots: &BTreeSet<u32>,
    measure: &Measure,
) -> Option<Outdated> {
    let (index, spots) = (&desk.table.index, &desk.evidence.spots);
    let (earlier, later) = spots.split_at(spots.partition_point(|spot| index.age(*spot).0 < since));
    let sample: Vec<Spot> = later.iter().copied().step_by(later.len() / LATER + 1).collect();
    let (recent, problem) = (index.subset(&sample), |spot: &Spot| Term::from(index.fields(*spot)));
    let distances = |spots: &[Spot], rank: usize| {
        let problems: Vec<Term> = spots.iter().map(problem).collect();
        let found =
            recent.nearest(&problems.iter().collect::<Vec<_>>(), rank, Distance::Overlap, measure);
        found
            .into_iter()
            .map(|near| near.last().map_or(1.0, |(_, distance)| *distance))
            .collect::<Vec<f64>>()
    };
    // The nearest to a later precedent is itself.
    let mut own = distances(&sample, 2);
    own.sort_by(f64::total_cmp);
    let reach = own[own.len() * 19 / 20] * 1.1;

    let changed: Vec<&Term> =
        slots.iter().filter_map(|slot| desk.table.answers.get(*slot as usize)).collect();
    let has_changed = |spot: &Spot| {
        changed.is_empty() || index.truth(*spot).is_some_and(|truth| changed.contains(&truth))
    };
    let (mut outdated, mut count) = (desk.evidence.outdated.clone(), 0);
    for spots in earlier.iter().copied().filter(has_changed).collect::<Vec<_>>().chunks(8192) {
        for (spot, _) in
            spots.iter().zip(distances(spots, 1)).filter(|(_, distance)| *distance <= reach)
        {
            outdated.add(index, *spot);
            count += 1;
        }
    }
    (1..=later.len() * LASTED.1).contains(&count).then_some(outdated)
}

/// How often answers change from one row to the next. Quantities must both rise and fall.
struct Turns {
    /// The rises and the falls up to each row.
    so_far: Vec<[usize; 2]>,
    /// The share of rows at which they would rise, if they were in no order.
    chance: f64,
}

impl Turns {
    fn of(answers: &[Target]) -> Turns {
        let (mut counts, mut so_far) = (BTreeMap::<(u32, u32), f64>::new(), vec![[0; 2]]);
        answers
            .iter()
            .for_each(|(slot, value)| *counts.entry((*slot, value.to_bits())).or_default() += 1.0);
        for pair in answers.windows(2) {
            let [rises, falls] = so_far[so_far.len() - 1];
            so_far.push([
                rises + usize::from(pair[0] < pair[1]),
                falls + usize::from(pair[0] > pair[1]),
            ]);
        }
        let same: f64 = counts.values().map(|count| (count / answers.len() as f64).powi(2)).sum();
        Turns { so_far, chance: (1.0 - same) / 2.0 }
    }

    fn are_mixed_from(&self, start: usize) -> bool {
        let later = &self.so_far[start..];
        let turns =
            |rows: usize| [0, 1].map(|way| later[rows.min(later.len()) - 1][way] - later[0][way]);
        let ([rises, falls], opening) = (turns(later.len()), turns(OPENING.1));
        later.len() >= LASTED.0
            && opening[0] + opening[1] >= OPENING.0
            && !opening.contains(&0)
            && rises.min(falls) as f64 >= MIXED * self.chance * later.len() as f64
    }
}
