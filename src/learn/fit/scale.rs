//! The units in which models learn a quantity.

use serde::{Deserialize, Serialize};

use crate::term::Term;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Scale {
    centre: f64,
    pub spread: f64,
    /// A quantity beyond these counts as one at them, so that a slip of the keys sways little.
    bounds: (f64, f64),
}

impl Scale {
    pub fn of(mut numbers: Vec<f64>) -> Scale {
        numbers.sort_unstable_by(f64::total_cmp);
        let (count, cut) = (numbers.len(), (numbers.len() / 200).max(1));
        let (low, centre, high) = (numbers[cut], numbers[count / 2], numbers[count - 1 - cut]);
        let room = if low < high { 3.0 * (high - low) } else { f64::INFINITY };
        let bounds = (low - room, high + room);
        let share = |number: &f64| {
            (number.clamp(bounds.0, bounds.1) / 2.0 - centre / 2.0).abs() / count as f64
        };
        let spread =
            (2.0 * numbers.iter().map(share).sum::<f64>()).clamp(f64::MIN_POSITIVE, f64::MAX);
        Scale { centre, spread, bounds }
    }

    pub fn is_sound(self) -> bool {
        self.bounds.0 <= self.bounds.1
    }

    pub fn units(self, number: f64) -> f32 {
        (number.clamp(self.bounds.0, self.bounds.1) / self.spread - self.centre / self.spread)
            as f32
    }

    /// The quantity, to about a thousandth of the spread.
    pub fn number(self, units: f32) -> Option<Term> {
        let number = self.centre + f64::from(units) * self.spread;
        let digits = libm::log10(number.abs()).floor() - libm::log10(self.spread).floor() + 3.0;
        let number: f64 = format!("{number:.*e}", digits.clamp(0.0, 15.0) as usize).parse().ok()?;
        number.is_finite().then(|| Term::number(number))
    }
}
