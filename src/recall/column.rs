//! One field's values in a segment: exact ones in a dictionary, and a byte a row for the kernels.

use std::sync::OnceLock;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::distance::half_gap;
use super::kernel::{ABSENT, Bounds, LANES, Lanes};
use super::kinds::{Field, Kind};
use super::leaves::Value;
use super::postings::Postings;
use super::vectors::Vectors;
use crate::term::{Term, Text};

/// The code of a row that lacks the field.
pub const NONE: u16 = u16::MAX;

/// The symbols met first, which tend to be the common ones, have a byte each. The rest share.
pub const OWN_BYTES: u8 = 192;

pub type Symbols = IndexSet<Term, RandomState>;

#[derive(Clone, Debug)]
pub struct Column {
    pub path: Text,
    pub field: Option<Field>,
    pub values: Values,
    /// Each row's index in the values. It may stop short of the last rows, until it is indexed.
    pub codes: Vec<u16>,
    pub bytes: Vec<Lanes>,
    pub bounds: Vec<Bounds>,
    /// How often each byte occurs in a sample of the rows, and the size of that sample.
    counts: (Box<[u16; 256]>, u16),
    postings: OnceLock<Postings>,
}

#[derive(Clone, Debug)]
pub enum Values {
    Numbers { values: Vec<f64>, range: (f64, f64), scale: Scale },
    Symbols { values: Symbols, lists: bool },
    Vectors(Vectors),
}

/// Maps numbers to the bytes below [`ABSENT`], in even steps. Those outside it take the end bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scale {
    low: f64,
    pub half_step: f64,
}

impl Scale {
    /// Spans all but the outermost hundredths of the sample, so that an outlier costs no precision.
    fn fit(mut sample: Vec<f64>) -> Scale {
        sample.sort_unstable_by(f64::total_cmp);
        let span = |cut: usize| Some((*sample.get(cut)?, sample[sample.len() - 1 - cut]));
        let (low, high) = span(sample.len() / 200)
            .filter(|(low, high)| low < high)
            .or(span(0))
            .unwrap_or_default();
        Scale { low, half_step: half_gap(high, low) / f64::from(ABSENT) }
    }

    /// Where a number lies, in steps from 0 to 255.
    pub fn position(self, value: f64) -> f64 {
        if self.half_step.is_normal() {
            (half_gap(value, self.low) / self.half_step).clamp(0.0, ABSENT.into())
        } else {
            0.0
        }
    }

    pub fn byte(self, value: f64) -> u8 {
        (self.position(value) as u8).min(ABSENT - 1)
    }
}

impl Values {
    pub fn numbers(values: Vec<f64>) -> Values {
        let range = values.iter().fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), value| {
            (low.min(*value), high.max(*value))
        });
        Values::Numbers { values, range, scale: Scale::default() }
    }

    pub fn symbols(values: Symbols) -> Values {
        Values::Symbols {
            lists: values.iter().any(|symbol| matches!(symbol, Term::List(_))),
            values,
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Values::Numbers { values, .. } => values.len(),
            Values::Symbols { values, .. } => values.len(),
            Values::Vectors(vectors) => vectors.len(),
        }
    }

    pub fn get(&self, code: u16) -> Option<Value<'_>> {
        match self {
            Values::Numbers { values, .. } => {
                values.get(usize::from(code)).copied().map(Value::Number)
            }
            Values::Symbols { values, .. } => values
                .get_index(code.into())
                .map(|symbol| Value::Symbol(std::borrow::Cow::Borrowed(symbol))),
            Values::Vectors(vectors) => {
                vectors.get(code.into()).map(|unit| Value::Vector(unit.into()))
            }
        }
    }

    /// The byte of the value with this code.
    pub fn byte(&self, code: u16) -> u8 {
        match self {
            _ if code == NONE => ABSENT,
            Values::Numbers { values, scale, .. } => scale.byte(values[usize::from(code)]),
            Values::Symbols { .. } if code < OWN_BYTES.into() => code as u8,
            Values::Symbols { .. } => OWN_BYTES + (code % u16::from(ABSENT - OWN_BYTES)) as u8,
            Values::Vectors(_) => 0,
        }
    }
}

/// Gives each row the byte of its code. The table's last byte is for the rows that have none.
pub fn look_up(table: &[u8], codes: &[u16], bytes: &mut [Lanes]) {
    let last = table.len().checked_sub(1).expect("a table has a last byte");
    for (bytes, codes) in bytes.iter_mut().zip(codes.chunks(LANES)) {
        for (byte, code) in bytes.0.iter_mut().zip(codes) {
            *byte = table[usize::from(*code).min(last)];
        }
    }
}

impl Column {
    pub fn new(path: Text, field: Option<Field>, values: Values, codes: Vec<u16>) -> Column {
        Column {
            path,
            field,
            values,
            codes,
            bytes: Vec::new(),
            bounds: Vec::new(),
            counts: (Box::new([0; 256]), 0),
            postings: OnceLock::new(),
        }
    }

    pub fn is_numeric(&self) -> bool {
        matches!(self.values, Values::Numbers { .. })
    }

    pub fn is(&self, kind: Kind) -> bool {
        self.field.is_some_and(|field| field.kind == kind)
    }

    /// Sets the value of a row after all those set so far.
    #[inline]
    pub fn push(&mut self, row: usize, value: &Value) {
        let words = self.is(Kind::Text);
        let code = match (&mut self.values, value) {
            (Values::Numbers { values, range, .. }, Value::Number(number)) => {
                *range = (range.0.min(*number), range.1.max(*number));
                values.push(*number);
                values.len() - 1
            }
            (Values::Symbols { values, lists }, Value::Symbol(symbol)) => {
                let code = values.get_index_of(&**symbol).unwrap_or_else(|| {
                    *lists |= matches!(**symbol, Term::List(_));
                    values.insert_full(symbol.clone().into_owned()).0
                });
                if let Some(postings) = self.postings.get_mut() {
                    postings.add(code, symbol, words, 1);
                }
                code
            }
            (Values::Vectors(vectors), Value::Vector(unit)) => {
                vectors.push(unit);
                vectors.len() - 1
            }
            _ => unreachable!("a segment picks the column by the value's type"),
        };
        self.codes.resize(row, NONE);
        self.codes.push(code as u16);
    }

    pub fn value(&self, row: usize) -> Option<Value<'_>> {
        self.values.get(*self.codes.get(row)?)
    }

    /// Makes the bytes of rows `from..rows`. From row 0, it fits the scale and the counts anew.
    pub fn index(&mut self, from: usize, rows: usize) {
        self.codes.resize(rows, NONE);
        self.bytes.resize(rows.div_ceil(LANES), Lanes([ABSENT; LANES]));
        if from > 0 {
            return (from..rows).for_each(|row| {
                self.bytes[row / LANES].0[row % LANES] = self.values.byte(self.codes[row])
            });
        }
        let sample = self.codes.iter().step_by((rows / 1024) | 1);
        if let Values::Numbers { values, scale, .. } = &mut self.values {
            *scale = Scale::fit(
                sample.clone().filter_map(|code| values.get(usize::from(*code)).copied()).collect(),
            );
        }
        let table: Vec<u8> = (0..self.values.len() as u16)
            .map(|code| self.values.byte(code))
            .chain([ABSENT])
            .collect();
        look_up(&table, &self.codes, &mut self.bytes);
        self.counts = (Box::new([0; 256]), sample.len() as u16);
        sample.for_each(|code| self.counts.0[usize::from(self.values.byte(*code))] += 1);
        // From here on each count includes those of the bytes below.
        (1..256).for_each(|byte| self.counts.0[byte] += self.counts.0[byte - 1]);
    }

    /// About what share of the rows have a byte from `low` to `high`.
    pub fn share(&self, low: u8, high: u8) -> f32 {
        let below = low.checked_sub(1).map_or(0, |byte| self.counts.0[usize::from(byte)]);
        f32::from(self.counts.0[usize::from(high)] - below) / f32::from(self.counts.1.max(1))
    }

    /// Puts the rows in a new order, and keeps each number once.
    pub fn reorder(&mut self, order: &[u16]) {
        self.codes = order.iter().map(|row| self.codes[usize::from(*row)]).collect();
        if let Values::Numbers { values, .. } = &mut self.values {
            let mut distinct = Vec::new();
            let mut numbers: HashMap<u64, u16> = HashMap::default();
            for code in self.codes.iter_mut().filter(|code| **code != NONE) {
                let value = values[usize::from(*code)];
                *code = *numbers.entry(value.to_bits()).or_insert_with(|| {
                    distinct.push(value);
                    distinct.len() as u16 - 1
                });
            }
            *values = distinct;
        }
    }

    /// Indexes a column that will not grow again.
    pub fn seal(&mut self, rows: usize) {
        self.index(0, rows);
        self.bounds = self.bytes.chunks(LANES).map(Bounds::of).collect();
    }

    pub fn postings(&self) -> &Postings {
        self.postings.get_or_init(|| {
            let mut postings = Postings::default();
            if let Values::Symbols { values, .. } = &self.values {
                let mut rows = vec![0; values.len()];
                let codes = self.codes.iter().filter(|code| **code != NONE);
                codes.for_each(|code| rows[usize::from(*code)] += 1);
                for (code, symbol) in values.iter().enumerate() {
                    postings.add(code, symbol, self.is(Kind::Text), rows[code]);
                }
            }
            postings
        })
    }
}
