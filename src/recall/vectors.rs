//! Vectors: how they are read, how a column keeps them, and the differences between them.

use multiversion::multiversion;

use super::distance::ONE;
use super::kernel::byte_below;
use crate::term::Term;

/// A cosine within this of 0 or 1 is taken to be that, since 32-bit numbers cannot tell more.
const ROUNDING: f64 = 1e-6;

/// How many sums a dot product keeps apart. It fixes the order of additions on every processor.
const SUMS: usize = 16;

/// The list of numbers that a value is, or that it spells as a JSON array.
pub fn numbers(value: &Term) -> Option<Vec<f64>> {
    match value {
        Term::List(items) => items.iter().map(Term::as_f64).collect(),
        Term::Text(text) if text.trim_start().starts_with('[') => serde_json::from_str(text).ok(),
        _ => None,
    }
}

/// The unit vector along the sum of one or more vectors, given end to end. Zeros have no direction.
pub fn direction(values: &[&Term], length: usize) -> Option<Vec<f32>> {
    if length == 0 || !values.len().is_multiple_of(length) {
        return None;
    }
    let numbers: Vec<f64> = values.iter().map(|value| value.as_f64()).collect::<Option<_>>()?;
    let norm = |vector: &[f64]| vector.iter().map(|x| x * x).sum::<f64>().sqrt();
    // One that is a unit already stays as it is, so that reading it again changes nothing.
    if numbers.len() == length && (norm(&numbers) - 1.0).abs() < ROUNDING / 8.0 {
        return Some(numbers.iter().map(|x| *x as f32).collect());
    }
    let largest = numbers.iter().fold(f64::MIN_POSITIVE, |largest, x| largest.max(x.abs()));
    let mut sum = vec![0.0; length];
    for vector in numbers.chunks(length) {
        sum.iter_mut().zip(vector).for_each(|(sum, x)| *sum += x / largest);
    }
    let norm = norm(&sum);
    (norm > 0.0).then(|| sum.iter().map(|x| (x / norm) as f32).collect())
}

/// One less the cosine of two unit vectors, up to a whole difference.
pub fn between(a: &[f32], b: &[f32]) -> u64 {
    match dot(a, b) {
        cosine if cosine > 1.0 - ROUNDING => 0,
        cosine if cosine < ROUNDING => ONE,
        cosine => ((1.0 - cosine) * ONE as f64) as u64,
    }
}

#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn dot(a: &[f32], b: &[f32]) -> f64 {
    let product = |(a, b): (&f32, &f32)| f64::from(*a) * f64::from(*b);
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<SUMS>(), b.as_chunks::<SUMS>());
    let mut sums = [0.0; SUMS];
    for (a, b) in a.iter().zip(b) {
        sums.iter_mut().zip(a.iter().zip(b)).for_each(|(sum, pair)| *sum += product(pair));
    }
    sums.into_iter().chain(a_rest.iter().zip(b_rest).map(product)).sum()
}

/// Unit vectors of one length, each with a copy in bytes. A search reads only the copies in full.
#[derive(Clone, Debug, Default)]
pub struct Vectors {
    length: usize,
    exact: Vec<f32>,
    coarse: Vec<i8>,
    /// For each copy, the size of its steps and how far it lies from the vector.
    grains: Vec<(f32, f32)>,
}

impl Vectors {
    pub fn len(&self) -> usize {
        self.grains.len()
    }

    pub fn get(&self, code: usize) -> Option<&[f32]> {
        (code < self.len()).then(|| &self.exact[code * self.length..][..self.length])
    }

    /// All the numbers, vector by vector.
    pub fn numbers(&self) -> &[f32] {
        &self.exact
    }

    pub fn push(&mut self, vector: &[f32]) {
        let step = vector.iter().fold(0.0, |largest, x| x.abs().max(largest)) / f32::from(i8::MAX);
        let mut lost = 0.0;
        self.coarse.extend(vector.iter().map(|x| {
            let steps = (x / step + 0.5_f32.copysign(*x)) as i8;
            lost += f64::from(x - f32::from(steps) * step).powi(2);
            steps
        }));
        self.grains.push((step, lost.sqrt() as f32));
        self.exact.extend_from_slice(vector);
        self.length = vector.len();
    }

    /// For each vector, a byte that its difference from `ours` is not below, and a way to that difference.
    pub fn each_from<'a>(&'a self, ours: &'a [f32]) -> (Vec<u8>, impl Fn(usize) -> u64 + 'a) {
        let mut own = Vectors::default();
        own.push(ours);
        let exact = |code| between(ours, self.get(code).expect("a code has a vector"));
        (bounds(&own, self), exact)
    }
}

/// By Cauchy and Schwarz, the cosine of two copies is off by no more than the copies are.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
fn bounds(own: &Vectors, others: &Vectors) -> Vec<u8> {
    /// This many products of bytes fit in 32 bits.
    const PART: usize = 1 << 16;
    let (own_step, own_lost) = own.grains[0];
    let ours: Vec<i16> = own.coarse.iter().map(|steps| (*steps).into()).collect();
    let mut bytes = Vec::with_capacity(others.len());
    for (theirs, (step, lost)) in others.coarse.chunks(own.length).zip(&others.grains) {
        let mut steps = 0.0;
        for (ours, theirs) in ours.chunks(PART).zip(theirs.chunks(PART)) {
            let mut sum = 0;
            for (a, b) in ours.iter().zip(theirs) {
                sum += i32::from(*a) * i32::from(*b);
            }
            steps += sum as f32;
        }
        bytes.push(byte_below(1.0 - steps * own_step * step - lost - own_lost * (1.0 + lost)));
    }
    bytes
}
