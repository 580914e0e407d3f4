//! A fitted model: how it is made, when it is due to be made again, and its stored form.

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::calibration::Calibration;
use super::desk::Desk;
use super::evidence::{MOST_ROWS, Outdated};
use super::expert::Expert;
use super::features::Encoder;
use super::rules::{Condition, Relation, Rule};
use super::scale::Scale;
use super::summary::Fit;
use super::twins::Twins;
use crate::memory::{Terms, Trial, codec};
use crate::recall::Index;
use crate::term::{Term, Text};

/// With fewer precedents than this, nothing is fitted.
pub const FEWEST: usize = 10;
/// A number that weighs no more than this has no bearing on the answer.
const IDLE: f64 = 0.15;
/// Mistakes are counted among this many of the latest precedents. Each one past twice what was
/// expected pays for fitting this many rows again.
const WATCHED: usize = 1024;
const ROWS_PER_SURPRISE: f64 = 256.0;

/// By how much the precedents grow before a model is fitted again. Each is then fitted a bounded number of times.
#[derive(Clone, Copy)]
pub enum Pace {
    /// As they come one by one: by a half.
    Living = 2,
    /// At the end of a file: by a 64th.
    Teaching = 64,
}

#[derive(Debug)]
pub struct Model {
    pub(super) parts: Parts,
    /// The answer of each slot, unless they are quantities.
    pub(super) answers: IndexSet<Term, RandomState>,
    pub rules: Vec<Rule>,
}

/// All of a model that holds no term.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Parts {
    /// How the index read its fields, and how many rows it had.
    layout: u64,
    pub heard: usize,
    pub encoder: Encoder,
    pub scale: Option<Scale>,
    pub experts: Vec<(Expert, f32)>,
    pub calibration: Option<Calibration>,
    pub twins: Twins,
    pub outdated: Outdated,
    weights: Vec<(Text, f64)>,
    fit: Fit,
}

/// A rule without its values, which are among the terms.
type StoredRule = (Vec<(Text, Relation)>, [u32; 3]);

impl Model {
    /// The model on a desk that [is blended](Desk::is_blended).
    pub fn of(desk: &Desk) -> Model {
        let (twins, table) = (Twins::of(desk), &desk.table);
        let parts = Parts {
            layout: table.index.schema.layout,
            heard: table.index.total(),
            scale: table.scale,
            experts: desk.experts().into(),
            calibration: desk.calibration.clone(),
            weights: desk.weights().into(),
            encoder: table.encoder.clone(),
            outdated: desk.evidence.outdated.clone(),
            fit: Fit::of(desk, &twins),
            twins,
        };
        let answers = table.answers.iter().cloned().collect();
        Model { parts, answers, rules: desk.rules.clone().unwrap_or_default() }
    }

    pub fn summary(&self) -> &Fit {
        &self.parts.fit
    }

    pub fn weights(&self) -> &[(Text, f64)] {
        &self.parts.weights
    }

    /// Whether it is wrong so often that one mistake may be chance, and no sign of a change.
    pub fn is_noisy(&self) -> bool {
        self.parts.fit.overall_accuracy().is_some_and(|accuracy| accuracy < 0.9)
    }

    /// The fields that have no bearing on the answer, as far as that can be told.
    pub fn idle_fields(&self) -> Vec<&Text> {
        self.weights()
            .iter()
            .filter(|(_, weight)| *weight <= IDLE && !self.is_noisy())
            .map(|(path, _)| path)
            .collect()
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
        let fresh = index.total().saturating_sub(self.parts.heard).min(most);
        index.latest(fresh).into_iter().map(|spot| Trial::read(index.note(spot)))
    }

    /// Whether enough precedents, or enough mistakes, have come since it was fitted.
    pub fn is_due(&self, index: &Index, pace: Pace) -> bool {
        let (fresh, fit) = (index.total().saturating_sub(self.parts.heard), &self.parts.fit);
        let cost = fit.precedents.min(MOST_ROWS);
        let is_surprised = |accuracy: f64| {
            let wrong =
                self.trials_since(index, WATCHED).filter(|trial| trial.verdict == "wrong").count();
            let expected = (1.0 - accuracy) * fresh.min(WATCHED) as f64;
            (wrong as f64 - 2.0 * expected - 3.0 * expected.sqrt() - 3.0) * ROWS_PER_SURPRISE
                >= cost as f64
        };
        fresh * pace as usize >= cost
            || (fresh >= FEWEST && fit.overall_accuracy().is_some_and(is_surprised))
    }

    pub fn save(&self) -> Vec<u8> {
        let mut terms = Terms::default();
        let values =
            self.rules.iter().flat_map(|rule| &rule.conditions).map(|condition| &condition.value);
        self.answers.iter().chain(values).for_each(|term| terms.push(term));
        let stored = |rule: &Rule| {
            let tests = rule
                .conditions
                .iter()
                .map(|condition| (condition.path.clone(), condition.relation));
            (tests.collect(), [rule.slot, rule.support, rule.right])
        };
        let rules: Vec<StoredRule> = self.rules.iter().map(stored).collect();
        codec::encode(&(&self.parts, self.answers.len(), rules, terms))
    }

    /// Loads a model, unless the bytes are not one that can answer any problem. They may come from a
    /// stranger's export.
    pub fn load(bytes: &[u8]) -> Option<Model> {
        let (parts, count, rules, terms): (Parts, usize, Vec<StoredRule>, Terms) =
            codec::decode(bytes)?;
        let mut terms = terms.read()?;
        let answers = (0..count).map(|_| terms.next()).collect::<Option<_>>()?;
        let rule = |(tests, [slot, support, right]): StoredRule| {
            let condition =
                |(path, relation)| Some(Condition { path, relation, value: terms.next()? });
            let conditions = tests.into_iter().map(condition).collect::<Option<_>>()?;
            Some(Rule { conditions, slot, support, right })
        };
        let rules = rules.into_iter().map(rule).collect::<Option<_>>()?;
        Some(Model { parts, answers, rules })
            .filter(|model| model.answers.len() == count && model.is_sound())
    }

    fn is_sound(&self) -> bool {
        let Parts { encoder, scale, experts, calibration, twins, weights, .. } = &self.parts;
        let is_sound = |(expert, weight): &(Expert, f32)| {
            weight.is_finite() && expert.is_sound(encoder, self.slots())
        };
        encoder.is_sound()
            && scale.map_or(!self.answers.is_empty(), Scale::is_sound)
            && !experts.is_empty()
            && experts.iter().all(is_sound)
            && calibration.as_ref().is_none_or(Calibration::is_sound)
            && twins.is_sound(self.slots())
            && weights.iter().all(|(_, weight)| (0.0..=1.0).contains(weight))
            && self.rules.iter().all(|rule| (rule.slot as usize) < self.answers.len())
    }
}
