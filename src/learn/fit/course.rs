//! Follows a run of problems in which each truth is heard before the next is asked.
//!
//! In such a run the latest rows often say more than all the rest. A course learns, row by row, how
//! far to trust them beside the model, and only has a say while it has been doing better. It ends
//! with its run: the last rows of a file say nothing special about a problem that is asked later.

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::blend::{softmax, top, weighed};
use super::neighbours::shares;
use crate::recall::{Index, Spot};
use crate::term::Term;

/// The nearest few vote among each of these numbers of latest rows.
const WINDOWS: [usize; 3] = [12, 64, Course::REMEMBERED];
const VOTERS: usize = 6;
/// How fast each running mean of the model's errors forgets.
const FORGETTING: [f32; 3] = [1.0, 0.25, 0.03];
/// The model's shares, the last truth, and the above.
const SIGNS: usize = 2 + WINDOWS.len() + FORGETTING.len();
const LEARNING_RATE: f32 = 0.15;
/// Its lead over the model fades by this much a row, and must be at least this many nats.
const LEAD: (f32, f32) = (0.995, 1.0);

#[derive(Clone, Debug, Default)]
pub struct Course {
    /// The problem that is being asked.
    pub asked: Term,
    answers: IndexSet<Term, RandomState>,
    /// How far each sign's weight is from where it started, and the squares of its slopes so far.
    weights: [(f32, f32); SIGNS],
    errors: [Vec<f32>; FORGETTING.len()],
    last: Option<usize>,
    lead: f32,
    pending: Option<Pending>,
}

/// What it made of the problem whose truth is to come.
#[derive(Clone, Debug)]
struct Pending {
    given: Vec<f32>,
    signs: Vec<Vec<f32>>,
    own: Vec<f32>,
}

impl Course {
    /// How many of the latest precedents it looks at.
    pub const REMEMBERED: usize = 384;

    /// How it stands between two rows, unless nothing has happened: its answers, and then the
    /// last truth and the bits of each of its numbers.
    pub fn save(&self) -> Option<Term> {
        let weights = self.weights.iter().flat_map(|(moved, squares)| [moved, squares]);
        let errors = (0..self.errors[0].len())
            .flat_map(|slot| self.errors.iter().map(move |all| &all[slot]));
        let numbers = [&self.lead].into_iter().chain(weights).chain(errors);
        let numbers = numbers.map(|number| Term::Int(number.to_bits().into()));
        let last = Term::Int(self.last? as i64);
        Some(Term::from_iter([self.answers.iter().cloned().collect(), last, numbers.collect()]))
    }

    pub fn load(saved: &Term) -> Option<Course> {
        let [answers, Term::Int(last), numbers] = saved.children() else { return None };
        let mut numbers =
            numbers.children().iter().map_while(|bits| Some(f32::from_bits(bits.as_f64()? as u32)));
        let answers: IndexSet<_, _> = answers.children().iter().cloned().collect();
        let last = usize::try_from(*last).ok().filter(|last| *last < answers.len());
        let mut course = Course { answers, last, lead: numbers.next()?, ..Course::default() };
        for weight in &mut course.weights {
            *weight = (numbers.next()?, numbers.next()?);
        }
        for (number, error) in numbers.enumerate() {
            course.errors[number % FORGETTING.len()].push(error);
        }
        Some(course)
    }

    fn slot(&mut self, answer: &Term) -> usize {
        self.answers
            .get_index_of(answer)
            .unwrap_or_else(|| self.answers.insert_full(answer.clone()).0)
    }

    /// Takes the share that the model gives each answer, and the latest precedents, nearest first.
    /// Gives its own answer with its probability, while it has a say.
    pub(super) fn revise<'a>(
        &mut self,
        index: &Index,
        model: impl Iterator<Item = (&'a Term, f32)>,
        latest: &[(Spot, f64)],
    ) -> Option<(Term, f32)> {
        let model: Vec<(usize, f32)> =
            model.map(|(answer, share)| (self.slot(answer), share)).collect();
        let votes = WINDOWS.map(|window| {
            let since = index.position_after(index.len().saturating_sub(window));
            let near: Vec<_> = latest
                .iter()
                .filter(|(spot, _)| index.age(*spot).0 >= since)
                .take(VOTERS)
                .collect();
            let each =
                near.iter().zip(shares(near.iter().map(|(_, distance)| *distance as f32), 1));
            each.filter_map(|((spot, _), share)| Some((self.slot(index.truth(*spot)?), share)))
                .collect::<Vec<_>>()
        });
        let count = self.answers.len();
        let dense = |sparse: &[(usize, f32)]| {
            let mut all = vec![0.0; count];
            sparse.iter().for_each(|(slot, share)| all[*slot] += share);
            all
        };
        let given = dense(&model);
        let mut signs = vec![given.iter().map(|share| libm::logf(share + 1e-3)).collect()];
        signs.push(dense(self.last.map(|last| (last, 1.0)).as_slice()));
        signs.extend(votes.iter().map(|votes| dense(votes)));
        signs.extend(self.errors.iter_mut().map(|errors| {
            errors.resize(count, 0.0);
            errors.clone()
        }));
        let weights =
            (0..).zip(self.weights).map(|(sign, (moved, _))| f32::from(sign == 0) + moved);
        let mut own = weighed(signs.iter().map(Vec::as_slice).zip(weights), count);
        softmax(&mut own);
        let revised =
            (self.lead > LEAD.1).then(|| (self.answers[top(&own)].clone(), own[top(&own)]));
        self.pending = Some(Pending { given, signs, own });
        revised
    }

    /// Learns from the truth about the problem that was asked, by one step of AdaGrad.
    pub fn hear(&mut self, truth: &Term) {
        let Some(Pending { given, signs, own }) = self.pending.take() else { return };
        let truth = self.slot(truth);
        self.last = Some(truth);
        if truth >= own.len() {
            return;
        }
        self.lead = LEAD.0 * self.lead + libm::logf((own[truth] + 1e-3) / (given[truth] + 1e-3));
        for ((moved, squares), sign) in self.weights.iter_mut().zip(signs) {
            let slope =
                sign[truth] - sign.iter().zip(&own).map(|(sign, share)| sign * share).sum::<f32>();
            *squares = 0.999 * *squares + slope * slope;
            *moved += LEARNING_RATE * slope / (1.0 + *squares).sqrt();
        }
        for (errors, rate) in self.errors.iter_mut().zip(FORGETTING) {
            for (slot, (error, share)) in errors.iter_mut().zip(&given).enumerate() {
                *error += rate * ((f32::from(slot == truth) - share) / rate.sqrt() - *error);
            }
        }
    }
}
