//! Precedents that have the very same problem. A model has memorised those, so they are measured apart.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::calibration::{Calibration, Signs};
use super::desk::{Desk, Held};
use super::table::{Table, Target};

/// A problem that has been seen this often is tallied here, since a search would not find all of its precedents.
const OFTEN: u32 = 20;
/// Where fewer precedents than this share repeat a problem, they are too few to matter to an error rate.
const COMMON: f64 = 0.03;

/// For each slot, the sum of the values of one problem's precedents, and their count.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tally(pub Vec<(u32, f32, u32)>);

impl Tally {
    pub fn add(&mut self, (slot, value): Target) {
        match self.0.iter_mut().find(|(own, ..)| *own == slot) {
            Some((_, sum, count)) => (*sum, *count) = (*sum + value, *count + 1),
            None => self.0.push((slot, value, 1)),
        }
    }

    pub fn count(&self) -> u32 {
        self.0.iter().map(|(.., count)| count).sum()
    }

    pub fn sum(&self, slot: u32) -> f32 {
        self.0.iter().find(|(own, ..)| *own == slot).map_or(0.0, |(_, sum, _)| *sum)
    }

    /// The commonest slot, and what speaks for it.
    pub fn verdict(&self) -> Option<(u32, Signs)> {
        let (&(slot, _, most), all) =
            (self.0.iter().rev().max_by_key(|(.., count)| count)?, self.count());
        let odds = (most as f32 + 0.5) / ((all - most) as f32 + 0.5);
        Some((slot, [libm::logf(odds), 0.0, 0.0]))
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Twins {
    /// The blend counts as this many of them.
    pub worth: f32,
    /// By key.
    often: Vec<(u64, Tally)>,
    /// How well they foretell each other, where they are common.
    pub calibration: Option<Calibration>,
    /// The share of the precedents that repeat another's problem, and their mean loss.
    pub repeats: Option<(f64, f64)>,
}

impl Twins {
    pub fn of(desk: &Desk) -> Twins {
        let (table, mut tallies) = (&desk.table, HashMap::<u64, Tally>::default());
        let (mut verdicts, mut loss, mut fair) = (Vec::new(), 0.0, 0);
        // Each is foretold by those before it, in an order that a sorted file has no say in.
        for row in table.scrambled(table.rows().collect()) {
            let (tally, (slot, value)) =
                (tallies.entry(table.keys[row as usize]).or_default(), table.target(row));
            if desk.evidence.is_fair(table.spots[row as usize]) {
                fair += 1;
                if let Some((said, signs)) = tally.verdict() {
                    let gap = (tally.sum(0) / tally.count() as f32 - value).abs();
                    loss += f64::from(if table.scale.is_some() {
                        gap
                    } else {
                        f32::from(said != slot)
                    });
                    verdicts.push((signs, said == slot));
                }
            }
            tally.add((slot, value));
        }
        let share = Some(verdicts.len() as f64 / f64::from(fair)).filter(|share| *share >= COMMON);
        let worth = worth(desk, table, &tallies);
        let mut often: Vec<(u64, Tally)> =
            tallies.into_iter().filter(|(_, tally)| tally.count() >= OFTEN).collect();
        often.sort_unstable_by_key(|(key, _)| *key);
        Twins {
            worth,
            often,
            calibration: share
                .and(desk.calibration.as_ref())
                .and_then(|_| Calibration::fit(&verdicts)),
            repeats: share.map(|share| (share, loss / verdicts.len() as f64)),
        }
    }

    /// Whether its tallies are of these slots, and have room to grow.
    pub fn is_sound(&self, slots: usize) -> bool {
        let is_sound = |Tally(each): &Tally| {
            each.iter().all(|(slot, ..)| (*slot as usize) < slots)
                && each.iter().map(|(.., count)| u64::from(*count)).sum::<u64>() < 1 << 31
        };
        self.often.iter().all(|(_, tally)| is_sound(tally))
            && self.calibration.as_ref().is_none_or(Calibration::is_sound)
    }

    /// The tally of a problem, if it was seen often.
    pub fn tally(&self, key: u64) -> Option<&Tally> {
        Some(&self.often[self.often.binary_search_by_key(&key, |(key, _)| *key).ok()?].1)
    }
}

/// What would be said of each fair held row: by its twins, where it has several, and else by the blend.
pub fn as_lived(desk: &Desk) -> Vec<Held> {
    let (table, mut tallies) = (&desk.table, HashMap::<u64, Tally>::default());
    table.rows().for_each(|row| {
        tallies.entry(table.keys[row as usize]).or_default().add(table.target(row))
    });
    let lived = |held: &Held| {
        let (tally, (truth, value)) =
            (&tallies[&table.keys[held.row as usize]], table.target(held.row));
        let others = tally
            .0
            .iter()
            .map(|(slot, sum, count)| (*slot, *sum, count - u32::from(*slot == truth)));
        let (said, loss) =
            match others.max_by_key(|(.., count)| *count).filter(|_| tally.count() > 2) {
                None => return *held,
                Some((_, sum, count)) if table.scale.is_some() => {
                    let mean = (sum - value) / count as f32;
                    ((0, mean), (mean - value).abs())
                }
                Some((slot, ..)) => ((slot, 1.0), f32::from(slot != truth)),
            };
        Held { said, loss, ..*held }
    };
    desk.fair().map(lived).collect()
}

/// Judges by leaving each held row out of its own tally.
fn worth(desk: &Desk, table: &Table, tallies: &HashMap<u64, Tally>) -> f32 {
    let loss = |worth: f32| {
        let each = desk.held().iter().filter_map(|held| {
            let (tally, (slot, value)) =
                (&tallies[&table.keys[held.row as usize]], table.target(held.row));
            let others = Some(tally.count() - 1).filter(|others| *others > 0)? as f32;
            let mixed = (tally.sum(slot) - value + worth * held.likelihood) / (others + worth);
            Some(f64::from(if table.scale.is_some() {
                (mixed - value).abs()
            } else {
                -libm::logf(mixed + 1e-3)
            }))
        });
        // It takes some evidence to prefer the blend to what was taught.
        each.sum::<f64>() + 2.0 * libm::log1p(worth.into())
    };
    let least = if table.scale.is_some() { 0.0 } else { 0.3 };
    let tried = [least, 0.7, 2.0, 6.0, 20.0].map(|worth| (loss(worth), worth));
    tried.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).map_or(least, |(_, worth)| worth)
}
