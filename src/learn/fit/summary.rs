//! What a fit found, for people.

use serde::{Deserialize, Serialize};

use super::calibration::Calibration;
use super::desk::{Desk, Held};
use super::twins::Twins;
use crate::recall::values;
use crate::term::{Term, Text};

/// The error rates at which coverage is reported.
const RATES: [f64; 3] = [0.01, 0.02, 0.05];
/// The share of answers by rule is judged on about this many rows.
const SAMPLE: usize = 1000;

/// What was fitted to a task's precedents, and how it did on those that it was not fitted to.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Fit {
    /// The precedents that count.
    pub precedents: usize,
    /// Older ones that later ones contradict.
    pub outdated: usize,
    /// The different problems that it was measured on, each as if it were new.
    pub measured: usize,
    /// The share of those that it got right, where answers are categories.
    pub accuracy: Option<f64>,
    /// Its mean absolute error, where they are quantities.
    pub mean_error: Option<f64>,
    /// The same measure for always giving the commonest answer, or the median.
    pub baseline: Option<f64>,
    /// The share of the precedents that repeat another's problem, where that is common.
    pub repeats: Option<f64>,
    /// The accuracy, or the mean error, on those.
    pub on_repeats: Option<f64>,
    /// Each model that has a say, with its share, greatest first.
    pub models: Vec<(Text, f64)>,
    /// The fields that weigh most in a distance, greatest first.
    pub fields: Vec<(Text, f64)>,
    /// How many rules it found.
    pub rules: usize,
    /// The share of answers that one of those gives.
    pub by_rule: f64,
    /// Some error rates, each with the share of problems that can be answered within it.
    pub coverage: Vec<(f64, f64)>,
}

fn ranked(mut shares: Vec<(Text, f64)>) -> Vec<(Text, f64)> {
    shares.sort_by(|a, b| b.1.total_cmp(&a.1));
    shares.truncate(10);
    shares
}

impl Fit {
    /// The accuracy on new and repeated problems together, in the precedents' own proportions.
    pub fn overall_accuracy(&self) -> Option<f64> {
        let (share, on_repeats) = self.repeats.zip(self.on_repeats).unwrap_or_default();
        self.accuracy.map(|new| share * on_repeats + (1.0 - share) * new)
    }

    pub(super) fn of(desk: &Desk, twins: &Twins) -> Fit {
        let (table, measured) = (&desk.table, desk.measured());
        let mean = |rows: &[&Held], value: &dyn Fn(&Held) -> f32| {
            (!rows.is_empty()).then(|| {
                rows.iter().map(|held| f64::from(value(held))).sum::<f64>() / rows.len() as f64
            })
        };
        let mut counts = vec![0; table.slots()];
        measured.iter().for_each(|held| counts[table.target(held.row).0 as usize] += 1);
        let (loss, spread) =
            (mean(&measured, &|held| held.loss), table.scale.map(|scale| scale.spread));
        let baseline = match spread {
            Some(spread) => {
                mean(&measured, &|held| table.target(held.row).1.abs()).map(|gap| gap * spread)
            }
            None => loss
                .and(counts.into_iter().max())
                .map(|most| f64::from(most) / measured.len() as f64),
        };

        let experts = desk.experts();
        let total: f32 = experts.iter().map(|(_, weight)| weight).sum();
        let kinds = experts.chunk_by(|a, b| a.0.name() == b.0.name());
        let models = kinds.map(|kind| {
            (
                kind[0].0.name().into(),
                kind.iter().map(|(_, weight)| f64::from(weight / total)).sum(),
            )
        });

        let rules = desk.rules.as_deref().unwrap_or_default();
        let is_by_rule = |held: &Held| {
            let problem = Term::from(table.index.fields(table.spots[held.row as usize]));
            let values = values(&problem, &table.index.schema);
            f32::from(rules.iter().any(|rule| rule.slot == held.said.0 && rule.covers(&values)))
        };
        let sample: Vec<&Held> = desk
            .held()
            .iter()
            .step_by(desk.held().len() / SAMPLE + 1)
            .filter(|_| !rules.is_empty())
            .collect();
        let coverage =
            |new: &Calibration, rate: f64| match twins.repeats.zip(twins.calibration.as_ref()) {
                Some(((share, _), repeated)) => {
                    share * repeated.coverage(rate) + (1.0 - share) * new.coverage(rate)
                }
                None => new.coverage(rate),
            };
        Fit {
            precedents: desk.evidence.spots.len(),
            outdated: desk.evidence.left_out,
            measured: measured.len(),
            accuracy: loss.filter(|_| spread.is_none()).map(|loss| 1.0 - loss),
            mean_error: loss.zip(spread).map(|(loss, spread)| loss * spread),
            baseline,
            repeats: twins.repeats.map(|(share, _)| share),
            on_repeats: twins
                .repeats
                .map(|(_, loss)| spread.map_or(1.0 - loss, |spread| loss * spread)),
            models: ranked(models.collect()),
            fields: ranked(desk.weights().into()),
            rules: rules.len(),
            by_rule: mean(&sample, &is_by_rule).unwrap_or(0.0),
            coverage: desk
                .calibration
                .iter()
                .flat_map(|fitted| RATES.map(|rate| (rate, coverage(fitted, rate))))
                .collect(),
        }
    }
}
