//! Answers a problem by a model, together with the precedents that it has not been fitted to.

use std::collections::BTreeMap;

use super::blend::{softmax, top, weighed};
use super::calibration::{Doubt, Signs, bound};
use super::course::Course;
use super::evidence::Cutoffs;
use super::expert::Expert;
use super::features::{Coder, Row};
use super::forest::other_weight;
use super::model::Model;
use super::neighbours::{NEIGHBOURS, Near, SHARP, shares};
use crate::recall::{Distance, Index, Measure, Spot, Value, values};
use crate::term::{Term, Text};

/// How many of the nearest precedents an answer cites.
const CITED: usize = 5;
/// A text is unrelated if less than this share of its weight is in words and letters that precedents have.
const LEAST_KNOWN: f32 = 0.12;
/// How many different words of a text are weighed for an explanation.
const WORDS_WEIGHED: usize = 200;

/// The experts' opinions together.
pub struct Blended {
    /// The probability of each slot, or the one quantity.
    pub shares: Vec<f32>,
    /// The sums of their leanings, and those of the linear model alone.
    sums: Vec<f32>,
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
    fn odds(&self, slot: usize) -> f32 {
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
struct Neighbour {
    place: usize,
    near: Near,
    /// Whether it came after the model was fitted.
    fresh: bool,
}

/// Moves a part of the shares to what some neighbours say, in proportion to their weights.
fn mix(shares: &mut [f32], part: f32, voters: &[(&Neighbour, f32)]) {
    let total: f32 = voters.iter().map(|(_, weight)| weight).sum();
    if total > 0.0 {
        shares.iter_mut().for_each(|share| *share *= 1.0 - part);
        for (Neighbour { near: (_, (slot, value)), .. }, weight) in voters {
            shares[*slot as usize] += part * weight / total * value;
        }
    }
}

impl Model {
    fn slots(&self) -> usize {
        self.answers.len().max(1)
    }

    fn opinions(&self, row: &Row, near: &[Near]) -> Vec<Vec<f32>> {
        self.parts
            .experts
            .iter()
            .map(|(expert, _)| expert.opinion(row, near, self.slots()))
            .collect()
    }

    /// The neighbours that count. Answers that the model has no slot for get the slots after its own.
    fn neighbours<'a>(
        &self,
        index: &'a Index,
        row: &Row,
        found: &[(Spot, f64)],
    ) -> (Vec<Neighbour>, Vec<&'a Term>) {
        let (cutoffs, fresh, mut new) = (
            Cutoffs::new(index, &self.outdated),
            index.position_after(self.parts.heard),
            Vec::new(),
        );
        // Where some fields weigh nothing, another problem can be at no distance.
        let differs = |spot: Spot| {
            let key =
                |problem: Term| self.parts.encoder.encode(&values(&problem, &index.schema)).key;
            other_weight(self.weights()) == Some(0.0) && key(index.fields(spot).into()) != row.key
        };
        let neighbour = |(place, (spot, distance)): (usize, &(Spot, f64))| {
            let truth = index.truth(*spot).filter(|_| cutoffs.allow(index, *spot))?;
            let target = match self.parts.scale {
                Some((centre, spread)) => (0, (truth.as_f64()? / spread - centre / spread) as f32),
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
    fn voters(&self, neighbours: &[Neighbour]) -> Vec<Near> {
        let near = neighbours.iter().map(|neighbour| neighbour.near);
        near.filter(|(distance, (slot, _))| *distance > 0.0 && (*slot as usize) < self.slots())
            .collect()
    }

    /// `found` are the problem's nearest precedents, nearest first, and there is no estimate without any.
    pub fn estimate(
        &self,
        index: &Index,
        problem: &Term,
        found: &[(Spot, f64)],
        rate: Option<f64>,
        course: Option<(&mut Course, &[(Spot, f64)])>,
    ) -> Option<Estimate> {
        let (nearest, values) = (found.first()?.1 as f32, values(problem, &index.schema));
        let row = self.parts.encoder.encode(&values);
        let (neighbours, new) = self.neighbours(index, &row, found);
        let voters = self.voters(&neighbours);

        if !neighbours.first().is_some_and(|first| first.fresh || nearest == 0.0)
            && self.is_unrelated(&values)
        {
            return None;
        }
        let blended = Blended::of(&self.parts.experts, &self.opinions(&row, &voters));
        let (own, mut shares) = (top(&blended.shares), blended.shares.clone());
        shares.resize(self.slots() + new.len(), 0.0);

        let (twins, others) =
            neighbours.split_at(neighbours.partition_point(|neighbour| neighbour.near.0 == 0.0));
        self.hear_the_fresh(others, &mut shares);
        let alike: Vec<(&Neighbour, f32)> = twins.iter().map(|twin| (twin, 1.0)).collect();
        mix(&mut shares, twins.len() as f32 / (twins.len() as f32 + self.parts.worth), &alike);
        let places =
            |among: &[Neighbour]| among.iter().map(|neighbour| neighbour.place).collect::<Vec<_>>();
        let mut cited =
            places(if twins.is_empty() { &others[..others.len().min(CITED)] } else { twins });
        if let Some((centre, spread)) = self.parts.scale {
            let truths = || twins.iter().filter_map(|twin| index.truth(found[twin.place].0));
            let taught = truths()
                .next()
                .filter(|first| self.parts.worth == 0.0 && truths().all(|other| other == *first));
            let answer = taught
                .cloned()
                .or_else(|| rounded(centre + f64::from(shares[0]) * spread, spread))?;
            let doubt = Some(Doubt::Unmeasured);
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
        let agreeing = neighbours
            .iter()
            .find(|neighbour| index.truth(found[neighbour.place].0) == Some(&answer));
        cited.extend(
            agreeing.map(|neighbour| neighbour.place).filter(|place| !cited.contains(place)),
        );

        let is_own = answer == self.answers[own];
        let (mut confidence, mut doubt) = (None, Some(Doubt::Unmeasured));
        if let Some(calibration) = &self.parts.calibration {
            let nearest = voters.first().filter(|_| nearest > 0.0).map_or(nearest, |near| near.0);
            let mut signs = blended.signs(own, nearest);
            if shares[own] < blended.shares[own] {
                signs[0] = signs[0].min(libm::logf(shares[own] / (1.0 - shares[own])).max(-100.0));
            }
            let sureness = calibration.sureness(signs);
            let is_measured = is_own && revised.is_none() && twins.is_empty();
            confidence = if is_measured {
                calibration.confidence(sureness, nearest)
            } else {
                Some(share.min(0.999))
            };
            doubt = rate.and_then(|rate| {
                if is_own {
                    calibration.doubt(sureness, nearest, rate)
                } else {
                    Some(Doubt::Swayed)
                }
            });
        }
        let is_proven = |rate: f64| {
            let found = self.parts.repeats.binary_search_by_key(&row.key, |(key, _)| *key);
            found.map(|place| self.parts.repeats[place].1).is_ok_and(|[slot, right, all]| {
                self.answers[slot as usize] == answer
                    && bound((all - right).into(), all.into(), 1) <= rate
            })
        };
        doubt = doubt.filter(|_| !rate.is_some_and(is_proven));
        Some(Estimate { answer, confidence, modelled: is_own && twins.is_empty(), doubt, cited })
    }

    /// Whether the field that counts most is a text of which it knows next to nothing.
    fn is_unrelated(&self, values: &BTreeMap<Text, Value>) -> bool {
        let leads = |path: &Text| {
            self.weights().iter().all(|(other, weight)| (other == path) == (*weight >= 1.0))
        };
        let fields = &self.parts.encoder.0;
        let leading = fields
            .iter()
            .find(|(path, _)| fields.len() == 1 || (!self.weights().is_empty() && leads(path)));
        leading.is_some_and(|(path, coder)| {
            let known = |text| {
                coder.encode(Some(text)).entries.iter().map(|(_, part)| part * part).sum::<f32>()
                    / 2.0
            };
            matches!(coder, Coder::Text { .. })
                && values.get(path).is_some_and(|text| known(text) < LEAST_KNOWN)
        })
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
        mix(into, new.max(1.0 - left).min(1.0), &voters);
    }

    /// What each kind of expert makes of a problem, with its share of the say.
    pub fn opinions_on(
        &self,
        index: &Index,
        problem: &Term,
        measure: &Measure,
    ) -> Vec<(&'static str, f64, Term)> {
        let row = self.parts.encoder.encode(&values(problem, &index.schema));
        let mut found = index.nearest(&[problem], NEIGHBOURS, Distance::Overlap, measure).remove(0);
        found.retain(|(_, distance)| *distance < 1.0);
        let opinions = self.opinions(&row, &self.voters(&self.neighbours(index, &row, &found).0));
        let (total, each) = (
            self.parts.experts.iter().map(|(_, weight)| weight).sum::<f32>(),
            self.parts.experts.iter().zip(&opinions),
        );
        let each: Vec<_> = each.collect();
        let told = each.chunk_by(|a, b| a.0.0.name() == b.0.0.name()).filter_map(|kind| {
            let share: f32 = kind.iter().map(|((_, weight), _)| weight).sum();
            let sums = weighed(
                kind.iter().map(|((_, weight), opinion)| (&opinion[..], weight / share)),
                self.slots(),
            );
            let answer = match self.parts.scale {
                Some((centre, spread)) => rounded(centre + f64::from(sums[0]) * spread, spread)?,
                None => self.answers[top(&sums)].clone(),
            };
            Some((kind[0].0.0.name(), f64::from(share / total), answer))
        });
        told.collect()
    }

    /// The words of each text without which the fitted experts would be less sure of an answer, or
    /// give another quantity, each with its field. Those that matter most come first.
    pub fn telling_words(&self, index: &Index, problem: &Term, answer: &Term) -> Vec<(Text, Text)> {
        let (values, slot) = (values(problem, &index.schema), self.answers.get_index_of(answer));
        let lean = |values: &BTreeMap<Text, Value>| {
            let blended = Blended::of(
                &self.parts.experts,
                &self.opinions(&self.parts.encoder.encode(values), &[]),
            );
            f64::from(slot.map_or(blended.sums[0], |slot| blended.odds(slot)))
        };
        let (whole, mut telling) = (lean(&values), Vec::new());
        for (path, coder) in &self.parts.encoder.0 {
            let words = values.get(path).map(|value| coder.words(value)).unwrap_or_default();
            for word in
                words.iter().collect::<indexmap::IndexSet<_>>().into_iter().take(WORDS_WEIGHED)
            {
                let rest: Vec<&str> =
                    words.iter().filter(|other| *other != word).map(Text::as_str).collect();
                let mut without = values.clone();
                without.insert(
                    path.clone(),
                    Value::Symbol(std::borrow::Cow::Owned(rest.join(" ").as_str().into())),
                );
                let gain = whole - lean(&without);
                telling.push((
                    path.clone(),
                    word.clone(),
                    if slot.is_some() { gain } else { gain.abs() },
                ));
            }
        }
        telling.sort_by(|a, b| b.2.total_cmp(&a.2));
        let most = telling.first().map_or(0.0, |(.., gain)| *gain);
        telling
            .into_iter()
            .take_while(|(.., gain)| *gain > 0.0 && *gain >= most / 8.0)
            .take(8)
            .map(|(path, word, _)| (path, word))
            .collect()
    }
}

/// An estimate, to about a thousandth of the answers' spread.
fn rounded(number: f64, spread: f64) -> Option<Term> {
    let digits =
        (libm::log10(number.abs()).floor() - libm::log10(spread).floor() + 3.0).clamp(0.0, 15.0);
    let number: f64 = format!("{number:.*e}", digits as usize).parse().ok()?;
    number.is_finite().then(|| Term::number(number))
}
