//! Answers a problem by a model, together with the precedents that it has not been fitted to.

use std::collections::BTreeMap;

use super::blend::{softmax, top, weighed};
use super::calibration::{Calibration, Doubt, Signs};
use super::course::Course;
use super::expert::Expert;
use super::features::{Coder, Row};
use super::forest::other_weight;
use super::model::Model;
use super::neighbours::{Near, SHARP, shares};
use super::twins::Tally;
use crate::recall::{Index, Spot, Value, values};
use crate::term::{Term, Text};

/// How many of the nearest precedents an answer cites.
const CITED: usize = 5;
/// A text is unrelated if more than this share of its weight is in words and letters that no precedent has.
const STRANGE: f32 = 0.88;
/// The latest precedents of a problem overturn its earlier ones if those make their agreement less likely than this.
const OVERTURNING: f32 = 0.005;

/// The experts' opinions together.
pub struct Blended {
    /// The probability of each slot, or the one quantity.
    pub shares: Vec<f32>,
    /// The sums of their leanings, and those of the linear model alone.
    pub sums: Vec<f32>,
    margins: Vec<f32>,
}

impl Blended {
    pub fn of(experts: &[(Expert, f32)], opinions: &[impl AsRef<[f32]>]) -> Blended {
        let each = || opinions.iter().map(AsRef::as_ref).zip(experts);
        let sums = weighed(
            each().map(|(opinion, (_, weight))| (opinion, *weight)),
            opinions[0].as_ref().len(),
        );
        let linear = each().find(|(_, (expert, _))| matches!(expert, Expert::Linear(_)));
        let mut shares = sums.clone();
        if shares.len() > 1 {
            softmax(&mut shares);
        }
        Blended {
            shares,
            sums,
            margins: linear.map(|(opinion, _)| opinion.into()).unwrap_or_default(),
        }
    }

    /// The log odds of a slot, which stay apart where its probability has rounded to 1.
    pub fn odds(&self, slot: usize) -> f32 {
        let others = || {
            self.sums.iter().enumerate().filter(|(other, _)| *other != slot).map(|(_, sum)| *sum)
        };
        let second = others().fold(f32::MIN, f32::max);
        let rest: f32 =
            others().filter(|sum| *sum > second - 10.0).map(|sum| libm::expf(sum - second)).sum();
        (self.sums[slot] - second - libm::logf(rest)).min(100.0)
    }

    pub fn signs(&self, slot: usize, nearest: f32) -> Signs {
        [self.odds(slot), nearest, self.margins.get(slot).copied().unwrap_or(0.0)]
    }
}

pub struct Estimate {
    pub answer: Term,
    pub confidence: Option<f32>,
    /// Whether the model gave it, as against precedents with the same problem or newer than the model.
    pub modelled: bool,
    /// Why it does not keep to the rate that was asked for, if it does not.
    pub doubt: Option<Doubt>,
    /// The places of the precedents to cite, among those given.
    pub cited: Vec<usize>,
}

/// One of a problem's neighbours.
pub struct Neighbour {
    place: usize,
    near: Near,
    /// Whether it came after the model was fitted.
    fresh: bool,
}

/// Moves a part of the shares to some slots, in proportion to their sums.
fn mix(shares: &mut [f32], part: f32, sums: impl IntoIterator<Item = (u32, f32)>, total: f32) {
    if total > 0.0 {
        shares.iter_mut().for_each(|share| *share *= 1.0 - part);
        sums.into_iter().for_each(|(slot, sum)| shares[slot as usize] += part * sum / total);
    }
}

impl Model {
    pub(super) fn slots(&self) -> usize {
        self.answers.len().max(1)
    }

    pub(super) fn opinions(&self, row: &Row, near: &[Near]) -> Vec<Vec<f32>> {
        self.parts
            .experts
            .iter()
            .map(|(expert, _)| expert.opinion(row, near, self.slots()))
            .collect()
    }

    /// The neighbours that count. Answers that the model has no slot for get the slots after its own.
    pub(super) fn neighbours<'a>(
        &self,
        index: &'a Index,
        row: &Row,
        found: &[(Spot, f64)],
    ) -> (Vec<Neighbour>, Vec<&'a Term>) {
        let (fresh, mut new) = (index.position_at_total(self.parts.heard), Vec::new());
        let is_blind = other_weight(self.weights()) == Some(0.0)
            || self.weights().iter().any(|(_, weight)| *weight == 0.0);
        // Where some fields weigh nothing, another problem can be at no distance.
        let differs = |spot: Spot| {
            let key =
                |problem: Term| self.parts.encoder.encode(&values(&problem, &index.schema)).key;
            is_blind && key(index.fields(spot).into()) != row.key
        };
        let neighbour = |(place, (spot, distance)): (usize, &(Spot, f64))| {
            let truth = index.truth(*spot).filter(|_| self.parts.outdated.spare(index, *spot))?;
            let target = match self.parts.scale {
                Some(scale) => (0, scale.units(truth.as_f64()?)),
                None => {
                    let slot = self.answers.get_index_of(truth).unwrap_or_else(|| {
                        new.extend((!new.contains(&truth)).then_some(truth));
                        self.slots() + new.iter().take_while(|other| **other != truth).count()
                    });
                    (slot as u32, 1.0)
                }
            };
            Some(Neighbour {
                place,
                near: (
                    if *distance == 0.0 && differs(*spot) {
                        f32::MIN_POSITIVE
                    } else {
                        *distance as f32
                    },
                    target,
                ),
                fresh: index.age(*spot).0 >= fresh,
            })
        };
        let mut neighbours: Vec<Neighbour> =
            found.iter().enumerate().filter_map(neighbour).collect();
        neighbours.sort_by(|a, b| a.near.0.total_cmp(&b.near.0));
        (neighbours, new)
    }

    /// Those whose vote is an expert's, as it was when that was measured.
    pub(super) fn voters(&self, neighbours: &[Neighbour]) -> Vec<Near> {
        let near = neighbours.iter().map(|neighbour| neighbour.near);
        near.filter(|(distance, (slot, _))| *distance > 0.0 && (*slot as usize) < self.slots())
            .collect()
    }

    /// `found` are the problem's nearest precedents, nearest first, and there is no estimate without any, unless some have expired.
    pub fn estimate(
        &self,
        index: &Index,
        problem: &Term,
        found: &[(Spot, f64)],
        rate: Option<f64>,
        course: Option<(&mut Course, &[(Spot, f64)])>,
    ) -> Option<Estimate> {
        let values = values(problem, &index.schema);
        let alone =
            if found.is_empty() { self.say_without_precedents(index, &values)? } else { 1.0 };
        let nearest = found.first().map_or(1.0, |(_, distance)| *distance as f32);
        let row = self.parts.encoder.encode(&values);
        let (neighbours, new) = self.neighbours(index, &row, found);
        let (twins, others) =
            neighbours.split_at(neighbours.partition_point(|neighbour| neighbour.near.0 == 0.0));
        if twins.is_empty()
            && !others.first().is_some_and(|first| first.fresh)
            && self.is_unrelated(&values)
        {
            return None;
        }
        let voters = self.voters(others);
        let blended = Blended::of(&self.parts.experts, &self.opinions(&row, &voters));
        let (own, mut shares) = (top(&blended.shares), blended.shares.clone());
        shares.resize(self.slots() + new.len(), 0.0);
        self.hear_the_fresh(others, &mut shares);
        let (tally, is_disputed) = self.tally(&row, twins);
        let count = tally.count() as f32;
        let part = if is_disputed && tally.0.len() == 1 {
            1.0
        } else {
            count / (count + self.parts.twins.worth)
        };
        mix(&mut shares, part, tally.0.iter().map(|(slot, sum, _)| (*slot, *sum)), count);

        let cited = if twins.is_empty() { &others[..others.len().min(CITED)] } else { twins };
        let mut cited: Vec<usize> = cited.iter().map(|neighbour| neighbour.place).collect();
        let truth = |neighbour: &Neighbour| index.truth(found[neighbour.place].0);
        if let Some(scale) = self.parts.scale {
            let is_certain = |first: &&Term| {
                self.parts.twins.worth == 0.0 && twins.iter().all(|twin| truth(twin) == Some(first))
            };
            let taught = twins.first().and_then(truth).filter(is_certain);
            let (answer, doubt) = (
                taught.cloned().or_else(|| scale.number(shares[0] / alone))?,
                Some(Doubt::Unmeasured),
            );
            return Some(Estimate {
                answer,
                confidence: None,
                modelled: taught.is_none(),
                doubt,
                cited,
            });
        }

        let answers = || self.answers.iter().chain(new.iter().copied());
        let revised = course.and_then(|(course, latest)| {
            course.revise(index, answers().zip(shares.iter().copied()), latest)
        });
        let slot = top(&shares);
        let (answer, share) =
            revised.clone().or_else(|| Some((answers().nth(slot)?.clone(), shares[slot])))?;
        let agreeing = neighbours.iter().find(|neighbour| truth(neighbour) == Some(&answer));
        cited.extend(
            agreeing.map(|neighbour| neighbour.place).filter(|place| !cited.contains(place)),
        );

        // A repeated problem is judged as repeats were, and any other as held rows were.
        let mut signs = blended.signs(
            own,
            if twins.is_empty() { voters.first().map_or(nearest, |near| near.0) } else { 0.0 },
        );
        if shares[own] < blended.shares[own] {
            signs[0] = signs[0].min(libm::logf(shares[own] / (1.0 - shares[own])).max(-100.0));
        }
        let repeated = self.parts.twins.calibration.as_ref().zip(tally.verdict());
        let judge: Option<(&Calibration, _)> =
            repeated.or(self.parts.calibration.as_ref().map(|new| (new, (own as u32, signs))));
        let (confidence, doubt) = match judge {
            None => (None, Some(Doubt::Unmeasured)),
            Some((_, (measured, _)))
                if is_disputed || answers().nth(measured as usize) != Some(&answer) =>
            {
                (Some(share.min(0.99)), Some(Doubt::Swayed))
            }
            Some((calibration, (_, signs))) => (
                revised.map(|(_, share)| share).or(calibration.confidence(signs)),
                rate.and_then(|rate| calibration.doubt(signs, rate)),
            ),
        };
        let modelled = answer == self.answers[own] && tally.0.is_empty();
        Some(Estimate { answer, confidence, modelled, doubt, cited })
    }

    /// The weight of the experts that need no precedents, if some have expired and it knows any field of a problem.
    fn say_without_precedents(&self, index: &Index, values: &BTreeMap<Text, Value>) -> Option<f32> {
        let experts = self
            .parts
            .experts
            .iter()
            .filter(|(expert, _)| !matches!(expert, Expert::Neighbours(_)));
        let is_known = self.parts.encoder.0.iter().any(|(path, _)| values.contains_key(path));
        Some(experts.map(|(_, weight)| weight).sum())
            .filter(|say| *say > 0.0 && is_known && index.schema.expired > 0)
    }

    /// The tally of the precedents with this very problem, which are given latest first, and whether
    /// the latest disputes it. Where the latest few overturn the rest, it is theirs alone.
    fn tally(&self, row: &Row, twins: &[Neighbour]) -> (Tally, bool) {
        let often = self.parts.twins.tally(row.key);
        let (mut tally, mut latest) = (often.cloned().unwrap_or_default(), Tally::default());
        twins
            .iter()
            .rev()
            .filter(|twin| twin.fresh || often.is_none())
            .for_each(|twin| tally.add(twin.near.1));
        let Some(&Neighbour { near: (_, (slot, _)), .. }) =
            twins.first().filter(|twin| twin.fresh && self.parts.scale.is_none())
        else {
            return (tally, false);
        };
        twins
            .iter()
            .take_while(|twin| twin.fresh && twin.near.1.0 == slot)
            .for_each(|twin| latest.add(twin.near.1));
        let (run, is_disputed) =
            (latest.count() as f32, tally.verdict().is_some_and(|(most, _)| most != slot));
        let chance = (tally.sum(slot) - run + 1.0) / (tally.count() as f32 - run + 2.0);
        (
            if is_disputed && run > 1.0 && libm::powf(chance, run) < OVERTURNING {
                latest
            } else {
                tally
            },
            is_disputed,
        )
    }

    /// Whether texts count most, and it knows next to nothing of this problem's.
    fn is_unrelated(&self, values: &BTreeMap<Text, Value>) -> bool {
        let fields = &self.parts.encoder.0;
        let texts = || fields.iter().filter(|(_, coder)| matches!(coder, Coder::Text { .. }));
        let texts_lead = match self.weights().first() {
            Some((heaviest, _)) => texts().any(|(path, _)| path == heaviest),
            None => texts().count() == fields.len(),
        };
        let mut strangeness = texts()
            .filter_map(|(path, coder)| Some(coder.encode(Some(values.get(path)?)).strange))
            .peekable();
        texts_lead && strangeness.peek().is_some() && strangeness.all(|strange| strange > STRANGE)
    }

    /// Precedents that came after the fit have a say as far as they are nearer than any that it has
    /// seen. One with a new answer has its full vote, since the model cannot speak for it.
    fn hear_the_fresh(&self, neighbours: &[Neighbour], into: &mut [f32]) {
        if !neighbours.iter().any(|neighbour| neighbour.fresh) {
            return;
        }
        let seen =
            neighbours.iter().find(|neighbour| !neighbour.fresh).map_or(1.0, |seen| seen.near.0);
        let is_new = |neighbour: &Neighbour| neighbour.near.1.0 as usize >= self.slots();
        let votes = neighbours
            .iter()
            .zip(shares(neighbours.iter().map(|neighbour| neighbour.near.0), SHARP));
        let voters: Vec<(&Neighbour, f32)> =
            votes.filter(|(voter, _)| voter.near.0 < seen || is_new(voter)).collect();
        let left: f32 = voters.iter().map(|(voter, _)| (voter.near.0 / seen).min(1.0)).product();
        let new: f32 =
            voters.iter().filter(|(voter, _)| is_new(voter)).map(|(_, share)| share).sum();
        let sums = voters
            .iter()
            .map(|(Neighbour { near: (_, (slot, value)), .. }, share)| (*slot, share * value));
        mix(into, new.max(1.0 - left).min(1.0), sums, voters.iter().map(|(_, share)| share).sum());
    }
}
