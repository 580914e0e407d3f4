//! Finds the point from which the precedents contradict older ones.

use std::collections::{BTreeMap, BTreeSet};

use super::table::Target;

/// The likelihood ratio (G²) at which a change is believed, and at which another answer is taken to share it.
const CHANGED: f64 = 26.0;
const ALSO_CHANGED: f64 = 12.0;
/// After the change, answers must alternate at least this often, as a share of what chance would give.
/// A file that is sorted by its answers then does not pass for a history.
const MIXED: f64 = 0.1;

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
pub fn change(verdicts: &[Verdict]) -> Option<(u32, BTreeSet<u32>)> {
    let (mut said, mut mistakes) =
        (BTreeMap::<u32, Vec<u32>>::new(), BTreeMap::<_, Vec<u32>>::new());
    for &(row, given, truth) in verdicts {
        said.entry(given).or_default().push(row);
        if given != truth {
            mistakes.entry((given, truth)).or_default().push(row);
        }
    }
    let from =
        |rows: &[u32], cut: u32| (rows.len() - rows.partition_point(|row| *row < cut)) as f64;
    let at = |given: u32, wrong: &[u32], cut: u32| {
        let all = &said[&given];
        surprise((from(wrong, cut), from(all, cut)), (wrong.len() as f64, all.len() as f64))
    };
    let cuts = mistakes
        .iter()
        .flat_map(|((given, _), wrong)| wrong.iter().map(|cut| (at(*given, wrong, *cut), *cut)));
    let (_, cut) =
        cuts.filter(|(surprise, _)| *surprise >= CHANGED).max_by(|a, b| a.0.total_cmp(&b.0))?;
    let changed =
        mistakes.iter().filter(|((given, _), wrong)| at(*given, wrong, cut) >= ALSO_CHANGED);
    Some((cut, changed.flat_map(|((given, truth), _)| [*given, *truth]).collect()))
}

/// Whether the answers from a row on alternate as those of a history do. Quantities must both rise and fall.
pub fn is_mixed(answers: &[Target], cut: u32) -> bool {
    let mut counts = BTreeMap::<u32, f64>::new();
    answers.iter().for_each(|(slot, _)| *counts.entry(*slot).or_default() += 1.0);
    let later = &answers[cut as usize..];
    let count = |test: fn(&[Target]) -> bool| later.windows(2).filter(|pair| test(pair)).count();
    let (changes, chance) = match counts.len() {
        1 => (count(|pair| pair[0].1 < pair[1].1).min(count(|pair| pair[0].1 > pair[1].1)), 0.5),
        _ => (
            count(|pair| pair[0].0 != pair[1].0),
            1.0 - counts.values().map(|count| (count / answers.len() as f64).powi(2)).sum::<f64>(),
        ),
    };
    changes >= 3 && changes as f64 >= MIXED * chance * later.len() as f64
}
