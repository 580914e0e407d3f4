//! A fitted model: how it is made, when it is due to be made again, and its stored form.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::calibration::Calibration;
use super::evidence::{Evidence, MOST_ROWS, Outdated};
use super::expert::Expert;
use super::features::Encoder;
use super::rules::{Condition, Relation, Rule};
use super::steps::{Desk, Step};
use super::summary::Fit;
use crate::memory::{Terms, Trial, codec};
use crate::recall::{Index, Measure, Spot};
use crate::term::{Term, Text};

/// With fewer precedents than this, nothing is fitted.
pub const FEWEST: usize = 10;
/// A problem that has been seen this often has an error rate of its own.
const OFTEN: u32 = 20;
/// Mistakes are counted among this many of the latest precedents. Each one past twice what was
/// expected pays for fitting this many rows again.
const WATCHED: usize = 1024;
const ROWS_PER_SURPRISE: f64 = 256.0;

/// By how much the precedents grow before a model is fitted again. Each is then fitted a bounded number of times.
#[derive(Clone, Copy)]
pub enum Pace {
    /// As they come one by one: by a half.
    Living = 2,
    /// At the end of a file: by a sixteenth.
    Teaching = 16,
}

#[derive(Debug)]
pub struct Model {
    pub(super) parts: Parts,
    /// The answer of each slot, unless they are quantities.
    pub(super) answers: IndexSet<Term, RandomState>,
    pub(super) outdated: Vec<Outdated>,
    pub rules: Vec<Rule>,
}

/// All of a model that holds no term.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Parts {
    /// How the index read its fields, and how many rows it had.
    layout: u64,
    pub heard: usize,
    pub encoder: Encoder,
    pub scale: Option<(f64, f64)>,
    pub experts: Vec<(Expert, f32)>,
    pub calibration: Option<Calibration>,
    /// The blend counts as this many precedents with the very same problem.
    pub worth: f32,
    /// For problems that were seen often, sorted by key: the commonest slot, its count, and that of all.
    pub repeats: Vec<(u64, [u32; 3])>,
    weights: Vec<(Text, f64)>,
    fit: Fit,
}

/// A rule without its values, which are among the terms.
type StoredRule = (Vec<(Text, Relation)>, [u32; 3]);

impl Model {
    /// Fits precedents by some steps. What an `earlier` model found outdated stays so. There is no
    /// model of too few precedents, or of one answer.
    pub fn fit(
        index: &Index,
        spots: &[Spot],
        quantity: bool,
        declared: Option<&Measure>,
        earlier: Option<&Model>,
        steps: &[&Step],
    ) -> Option<Model> {
        let evidence = |outdated| {
            let evidence = Evidence::new(index, spots, quantity, declared, outdated);
            let differ = || {
                evidence.spots.windows(2).any(|pair| index.truth(pair[0]) != index.truth(pair[1]))
            };
            (evidence.spots.len() >= FEWEST && differ()).then_some(evidence)
        };
        let all = earlier.and_then(|model| evidence(&model.outdated)).or_else(|| evidence(&[]))?;
        let desk = Desk::work(&all, steps)?;
        let Some((cut, slots)) = desk.change.get() else { return Some(Model::from_desk(desk)) };

        let since = index.age(desk.table.spots[*cut as usize]).0;
        let changed = slots
            .iter()
            .map(|slot| desk.table.answers.get(*slot as usize).cloned().unwrap_or_default());
        let (rows, mut outdated) = (
            index.rows_before(since),
            all.outdated.iter().cloned().collect::<indexmap::IndexMap<_, _>>(),
        );
        changed.for_each(|answer| {
            let before = outdated.entry(answer).or_default();
            *before = rows.max(*before);
        });
        let outdated: Vec<Outdated> = outdated.into_iter().collect();
        let recent = evidence(&outdated);
        let better = recent
            .as_ref()
            .and_then(|recent| Desk::work(recent, steps))
            .filter(|own| own.beats(&desk, since));
        Some(better.map_or_else(|| Model::from_desk(desk), Model::from_desk))
    }

    fn from_desk(mut desk: Desk) -> Model {
        let (fit, (worth, repeats)) = (Fit::of(&desk), twins(&desk));
        let parts = Parts {
            layout: desk.table.index.schema.layout,
            heard: desk.table.index.len(),
            scale: desk.table.scale,
            experts: desk.blend.take().unwrap_or_default().0,
            calibration: desk.calibration.take(),
            weights: desk.weights.take().unwrap_or_default(),
            encoder: desk.table.encoder,
            worth,
            repeats,
            fit,
        };
        Model {
            parts,
            answers: desk.table.answers.into_iter().collect(),
            outdated: desk.evidence.outdated.into(),
            rules: desk.rules.take().unwrap_or_default(),
        }
    }

    pub fn summary(&self) -> &Fit {
        &self.parts.fit
    }

    pub fn weights(&self) -> &[(Text, f64)] {
        &self.parts.weights
    }

    pub fn answer_of(&self, rule: &Rule) -> &Term {
        &self.answers[rule.slot as usize]
    }

    /// Whether it was fitted to precedents that were read as these are.
    pub fn suits(&self, index: &Index) -> bool {
        let kind =
            index.schema.answer_field().filter(|field| field.is_settled()).map(|field| field.kind);
        self.parts.layout == index.schema.layout
            && kind.is_none_or(|kind| {
                (kind == crate::recall::Kind::Number) == self.parts.scale.is_some()
            })
    }

    /// The trials of the precedents that have come since it was fitted, up to the latest `most`.
    pub fn trials_since<'a>(
        &self,
        index: &'a Index,
        most: usize,
    ) -> impl Iterator<Item = Trial<'a>> {
        let fresh = index.len().saturating_sub(self.parts.heard).min(most);
        index.latest(fresh).into_iter().map(|spot| Trial::read(index.note(spot)))
    }

    /// Whether enough precedents, or enough mistakes, have come since it was fitted.
    pub fn is_due(&self, index: &Index, pace: Pace) -> bool {
        let (fresh, fit) = (index.len().saturating_sub(self.parts.heard), &self.parts.fit);
        let cost = fit.precedents.min(MOST_ROWS);
        let is_surprised = |accuracy: f64| {
            let wrong =
                self.trials_since(index, WATCHED).filter(|trial| trial.verdict == "wrong").count();
            let expected = (1.0 - accuracy) * fresh.min(WATCHED) as f64;
            (wrong as f64 - 2.0 * expected - 3.0 * expected.sqrt() - 3.0) * ROWS_PER_SURPRISE
                >= cost as f64
        };
        fresh * pace as usize >= cost || (fresh >= FEWEST && fit.accuracy.is_some_and(is_surprised))
    }

    pub fn save(&self) -> Vec<u8> {
        let mut terms = Terms::default();
        let values =
            self.rules.iter().flat_map(|rule| &rule.conditions).map(|condition| &condition.value);
        self.answers
            .iter()
            .chain(self.outdated.iter().map(|(answer, _)| answer))
            .chain(values)
            .for_each(|term| terms.push(term));
        let stored = |rule: &Rule| {
            let tests = rule
                .conditions
                .iter()
                .map(|condition| (condition.path.clone(), condition.relation));
            (tests.collect(), [rule.slot, rule.support, rule.right])
        };
        let rules: Vec<StoredRule> = self.rules.iter().map(stored).collect();
        let outdated: Vec<usize> = self.outdated.iter().map(|(_, rows)| *rows).collect();
        codec::encode(&(&self.parts, self.answers.len(), outdated, rules, terms))
    }

    pub fn load(bytes: &[u8]) -> Option<Model> {
        let (parts, answers, outdated, rules, terms): (
            Parts,
            usize,
            Vec<usize>,
            Vec<StoredRule>,
            Terms,
        ) = codec::decode(bytes)?;
        let mut terms = terms.read()?;
        let (answers, outdated) = (
            terms.by_ref().take(answers).collect(),
            outdated.into_iter().zip(terms.by_ref()).map(|(rows, answer)| (answer, rows)).collect(),
        );
        let rule = |(tests, [slot, support, right]): StoredRule| {
            let conditions = tests.into_iter().zip(terms.by_ref());
            let conditions = conditions
                .map(|((path, relation), value)| Condition { path, relation, value })
                .collect();
            Rule { conditions, slot, support, right }
        };
        Some(Model { parts, answers, outdated, rules: rules.into_iter().map(rule).collect() })
    }
}

/// What the blend is worth beside precedents with the same problem, to judge by leaving each of
/// those out in turn, and the problems that were seen often.
fn twins(desk: &Desk) -> (f32, Vec<(u64, [u32; 3])>) {
    let table = &desk.table;
    let (mut sizes, mut sums) =
        (HashMap::<u64, u32>::default(), HashMap::<(u64, u32), f64>::default());
    for (key, (slot, value)) in table.keys.iter().zip(&table.targets) {
        *sizes.entry(*key).or_default() += 1;
        *sums.entry((*key, *slot)).or_default() += f64::from(*value);
    }
    let loss = |worth: f64| {
        let each = desk.held().iter().filter_map(|held| {
            let (key, (slot, value)) = (table.keys[held.row as usize], table.target(held.row));
            let others = f64::from(Some(sizes[&key] - 1).filter(|others| *others > 0)?);
            let mixed = (sums[&(key, slot)] - f64::from(value)
                + worth * f64::from(held.likelihood))
                / (others + worth);
            Some(if table.scale.is_some() {
                (mixed - f64::from(value)).abs()
            } else {
                -libm::log(mixed + 1e-3)
            })
        });
        // It takes some evidence to prefer the blend to what was taught.
        each.sum::<f64>() + 2.0 * libm::log1p(worth)
    };
    let least = if table.scale.is_some() { 0.0 } else { 0.3 };
    let worth = [least, 0.7, 2.0, 6.0, 20.0]
        .map(|worth| (loss(worth), worth))
        .into_iter()
        .min_by(|a, b| a.0.total_cmp(&b.0));
    let is_settled = |((key, _), sum): &((u64, u32), f64)| {
        table.scale.is_none() && sizes[key] >= OFTEN && *sum * 2.0 > f64::from(sizes[key])
    };
    let often = sums.iter().map(|(case, sum)| (*case, *sum)).filter(is_settled);
    let mut repeats: Vec<_> =
        often.map(|((key, slot), sum)| (key, [slot, sum as u32, sizes[&key]])).collect();
    repeats.sort_unstable();
    (worth.map_or(least, |(_, worth)| worth) as f32, repeats)
}
