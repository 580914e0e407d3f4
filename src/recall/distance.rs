//! The distances between problems, in integers so that sums are exact in any order.

use std::cmp::Ordering;
use std::str::FromStr;

/// A whole difference in one field.
pub const ONE: u64 = 1 << 40;

/// How far apart two problems are, from 0 to 1.
///
/// Both take the mean over fields. Numbers and dates differ by `min(1, |a - b| / range)`, lists by
/// the share of their members that only one has, and other values by 0 or 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Distance {
    /// Over the fields that either problem has: one that only one side has is a whole difference.
    /// Identifiers do not count, and texts compare by their words, the rarer counting for more.
    /// A task's declared similarity applies.
    #[default]
    Overlap,
    /// Gower's (1971), over the fields that both have. Texts and identifiers count as categories.
    Gower,
}

impl FromStr for Distance {
    type Err = String;

    fn from_str(name: &str) -> Result<Distance, String> {
        match name {
            "overlap" => Ok(Distance::Overlap),
            "gower" => Ok(Distance::Gower),
            _ => Err(format!("`{name}` is not a distance; the distances are overlap and gower")),
        }
    }
}

/// A distance as a fraction: the weighted sum of the differences, over the sum of the weights.
#[derive(Clone, Copy, Debug, Eq)]
pub struct Mean {
    sum: u128,
    weight: u64,
}

impl Mean {
    pub const FURTHEST: Mean = Mean { sum: ONE as u128, weight: 1 };

    /// Problems with no field to compare are as far apart as can be.
    pub fn new(sum: u128, weight: u64) -> Mean {
        if weight == 0 { Mean::FURTHEST } else { Mean { sum, weight } }
    }

    pub fn to_f64(self) -> f64 {
        let sum = u64::try_from(self.sum).map_or_else(|_| self.sum as f64, |small| small as f64);
        sum / (self.weight as f64 * ONE as f64)
    }

    /// The distance times `factor / per`, rounded down, and whether nothing was lost.
    pub fn times(self, factor: u64, per: u64) -> (u64, bool) {
        let top = self.sum * u128::from(factor);
        let bottom = u128::from(self.weight) * u128::from(ONE) * u128::from(per);
        ((top / bottom) as u64, top.is_multiple_of(bottom))
    }
}

impl Ord for Mean {
    fn cmp(&self, other: &Mean) -> Ordering {
        (self.sum * u128::from(other.weight)).cmp(&(other.sum * u128::from(self.weight)))
    }
}

impl PartialOrd for Mean {
    fn partial_cmp(&self, other: &Mean) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Mean {
    fn eq(&self, other: &Mean) -> bool {
        self.cmp(other).is_eq()
    }
}

/// Half of `a - b`, which cannot overflow. Ranges and scales are halved to match.
#[inline]
pub fn half_gap(a: f64, b: f64) -> f64 {
    a * 0.5 - b * 0.5
}

/// The difference between two numbers. It is rounded up, so only equal numbers have none.
#[inline]
pub fn between_numbers(a: f64, b: f64, half_range: f64) -> u64 {
    let scaled = (half_gap(a, b).abs() / half_range).min(1.0) * ONE as f64;
    let whole = scaled as i64;
    if a == b { 0 } else { (whole + i64::from((whole as f64) < scaled)).max(1) as u64 }
}

/// The difference between two sets of these sizes that have `shared` members in common.
#[inline]
pub fn between_sets(a: u32, b: u32, shared: u32) -> u64 {
    if shared == 0 {
        return ONE;
    }
    ONE - ONE * u64::from(shared) / u64::from(a + b - shared)
}
