//! Which answers are checked, and whether the checks say that an error rate is no longer kept to.

use crate::memory::{Trial, codec};
use crate::recall::{Index, Origin};

/// It goes by so many of the latest audits, which it seeks among so many of the latest precedents.
const AUDITS: usize = 100;
const SEARCHED: usize = 512;
/// Audits must be so many times as likely at four times the rate as at the rate itself.
const ODDS: f64 = 200.0;

/// A draw that depends on the key alone, and holds for this share of all keys.
pub fn is_sampled(key: [u64; 2], share: f64) -> bool {
    ((codec::checksum(&key) as u64 >> 11) as f64) < share * (1_u64 << 53) as f64
}

/// Page's cumulative sum test, on a teacher's latest audits.
pub fn is_slipping(index: &Index, rate: f64) -> bool {
    let worse = (4.0 * rate).min(rate.midpoint(1.0));
    let weight = |spot| match (index.origin(spot), Trial::read(index.note(spot)).verdict) {
        (Origin::Teacher, "wrong") => Some(libm::log(worse / rate)),
        (Origin::Teacher, "right") => Some(libm::log((1.0 - worse) / (1.0 - rate))),
        _ => None,
    };
    let mut sum = 0.0;
    index.latest(SEARCHED).into_iter().filter_map(weight).take(AUDITS).any(|weight| {
        sum += weight;
        sum > libm::log(ODDS)
    })
}
