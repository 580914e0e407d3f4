//! Infers a field's kind from its values.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::kinds::{Field, Kind, date, is_code, plain_number};
use super::vectors::numbers;
use super::words::is_unspaced;
use crate::term::Term;

/// How many different values are counted. Past that, the rest only count as numbers, dates or words.
const MOST_TRACKED: usize = 4096;

/// Past this many different phrases, a field is text even if they repeat.
const MOST_PHRASES: usize = 30;

/// The last words of names that mark a column of whole numbers as codes or identifiers.
const ID_WORDS: [&str; 8] = ["id", "ids", "uuid", "key", "serial", "ref", "reference", "code"];

/// Consecutive numbers may well be a measure, unless there are many or the name says otherwise.
const SURE_SERIAL: u64 = 100;
const SERIAL_WORDS: [&str; 9] =
    ["no", "nr", "num", "number", "row", "line", "case", "ticket", "invoice"];

/// Shorter lists of numbers are only vectors if the user says so.
const SHORTEST_VECTOR: usize = 16;

/// What has been seen of one field.
#[derive(Debug, Default)]
pub struct Survey {
    pub count: u64,
    numbers: u64,
    fractions: bool,
    dates: u64,
    codes: bool,
    prose: u64,
    /// Values such as `NA`, which are absent if the rest are numbers or dates.
    markers: u64,
    range: Option<(f64, f64)>,
    tracked: HashMap<Term, u64>,
    /// How many lists of numbers there are of each length, and whether any has a fraction.
    lists: BTreeMap<usize, u64>,
    listed_fractions: bool,
    /// The values that are no such list.
    unlisted: u64,
}

impl Survey {
    /// Notes that a field has a value, or a list of numbers, so many times.
    pub fn add_whole(&mut self, value: &Term, times: u64) {
        let before = self.count;
        value.items().iter().for_each(|item| self.add(item, times));
        match numbers(value) {
            Some(numbers) => {
                *self.lists.entry(numbers.len()).or_default() += times;
                self.listed_fractions |= numbers.iter().any(|number| number.fract() != 0.0);
            }
            None => self.unlisted += self.count - before,
        }
    }

    /// Notes that a value occurs so many times.
    pub fn add(&mut self, value: &Term, times: u64) {
        let text = value.as_str().map(str::trim);
        if text == Some("") {
            return;
        }
        self.count += times;
        let long = matches!(value, Term::Int(whole) if whole.unsigned_abs() >= 10_u64.pow(15));
        self.codes |= long || text.is_some_and(is_code);
        if let Some(number) = value.as_f64().or_else(|| plain_number(text?)?.as_f64()) {
            self.numbers += times;
            self.fractions |= number != number as i64 as f64;
            self.range = Some(
                self.range
                    .map_or((number, number), |(low, high)| (low.min(number), high.max(number))),
            );
        } else if text.and_then(date).is_some() {
            self.dates += times;
        } else if text.is_some_and(Kind::stands_for_nothing) {
            self.markers += times;
        } else if text.is_some_and(is_prose) {
            self.prose += times;
        }
        if self.tracked.len() < MOST_TRACKED {
            *self.tracked.entry(value.clone()).or_default() += times;
        } else if let Some(count) = self.tracked.get_mut(value) {
            *count += times;
        } else if value.as_f64().is_none()
            && self.tracked.len() < 2 * MOST_TRACKED
            && self.numbers * 2 > self.count
        {
            // A word among many numbers is what tells a category from a typing error.
            self.tracked.insert(value.clone(), times);
        }
    }

    /// The kind of a problem's field with this path.
    pub fn field(&self, path: &str) -> Field {
        let (settled, unique) = (self.count >= Field::SETTLED.into(), self.variety() >= 0.95);
        let named = named_as_id(path) && !self.fractions;
        let kind = match self.majority() {
            _ if self.strays_among_vectors() == Some(0) => Kind::Vector,
            _ if named && unique && settled => Kind::Identifier,
            Some(Kind::Number) if named => Kind::Category,
            Some(Kind::Number)
                if (self.is_serial() && self.count >= SURE_SERIAL)
                    || (settled
                        && self.variety() == 1.0
                        && !self.fractions
                        && ends_in(path, &SERIAL_WORDS)) =>
            {
                Kind::Identifier
            }
            Some(kind) => kind,
            None if self.prose * 2 > self.count
                && (self.variety() > 0.5 || self.tracked.len() > MOST_PHRASES) =>
            {
                Kind::Text
            }
            None if settled && unique => Kind::Identifier,
            None => Kind::Category,
        };
        self.of_kind(kind)
    }

    /// The kind of a task's answers. Whole numbers that repeat are codes, and must not be averaged.
    pub fn answer(&self) -> Field {
        let quantity =
            self.majority() == Some(Kind::Number) && (self.fractions || self.variety() > 0.9);
        self.of_kind(if quantity { Kind::Number } else { Kind::Category })
    }

    pub fn of_kind(&self, kind: Kind) -> Field {
        Field {
            kind,
            codes: self.codes,
            evidence: self.count.min(Field::SETTLED.into()) as u32,
            relied_on: false,
            length: self.usual_list().filter(|_| kind == Kind::Vector).unwrap_or_default().0 as u32,
        }
    }

    /// If most values look like vectors of one length, how many do not.
    pub fn strays_among_vectors(&self) -> Option<u64> {
        let (length, count) = self.usual_list()?;
        let strays = self.lists.values().sum::<u64>() - count + self.unlisted - self.markers;
        (length >= SHORTEST_VECTOR && self.listed_fractions && strays < count).then_some(strays)
    }

    /// The commonest length of its lists of numbers, and how many have it.
    fn usual_list(&self) -> Option<(usize, u64)> {
        self.lists.iter().map(|(length, count)| (*length, *count)).max_by_key(|(_, count)| *count)
    }

    /// The commonest of the words that keep a column of mostly numbers from being numeric.
    pub fn word_among_numbers(&self) -> Option<&str> {
        let words = self.tracked.iter().filter_map(|(value, times)| {
            Some((times, value.as_str().filter(|text| is_word(text))?))
        });
        words
            .max()
            .filter(|_| self.numbers * 10 >= self.count * 9 && !self.codes)
            .map(|(_, word)| word)
    }

    /// Two values that differ only in case, if there are such.
    pub fn twins(&self) -> Option<[&str; 2]> {
        let texts = self.tracked.keys().filter_map(Term::as_str).filter(|text| text.len() > 1);
        let mut texts: Vec<(String, &str)> =
            texts.map(|text| (text.to_lowercase(), text)).collect();
        texts.sort_unstable();
        texts.windows(2).find(|pair| pair[0].0 == pair[1].0).map(|pair| [pair[0].1, pair[1].1])
    }

    /// Whether there is nothing to infer a kind from, but for markers such as `NA`.
    pub fn is_blank(&self) -> bool {
        self.count == self.markers
    }

    /// Whether markers such as `NA` stand among numbers, and so for nothing.
    pub fn has_gaps_among_numbers(&self) -> bool {
        self.markers > 0 && self.numbers > 0 && self.numbers + self.markers == self.count
    }

    /// Whether they are whole numbers with so many different values that they may well be quantities.
    pub fn may_be_quantities(&self) -> bool {
        self.is_whole_numbers() && self.tracked.len() > 15
    }

    pub fn is_whole_numbers(&self) -> bool {
        self.numbers == self.count && !self.fractions && !self.codes
    }

    /// Number or date, if nearly all values are and no other value recurs. Those others are then errors.
    fn majority(&self) -> Option<Kind> {
        let (kind, count) = if self.dates > self.numbers {
            (Kind::Date, self.dates)
        } else {
            (Kind::Number, self.numbers)
        };
        let all = self.count - self.markers;
        let recurring = || {
            self.tracked.iter().any(|(value, times)| {
                *times > 1 && value.as_str().map(str::trim).is_some_and(is_word)
            })
        };
        (count > 0 && !self.codes && (count == all || (count * 5 >= all * 4 && !recurring())))
            .then_some(kind)
    }

    /// Different values for each value, from near 0 to 1.
    fn variety(&self) -> f64 {
        self.tracked.len() as f64 / self.tracked.values().sum::<u64>().max(1) as f64
    }

    /// Whether the values number the rows: each whole number of a range once, and no run of years.
    fn is_serial(&self) -> bool {
        let numbers_rows = |(low, high): (f64, f64)| {
            high - low + 1.0 == self.count as f64 && !(low >= 1700.0 && high <= 2200.0)
        };
        !self.fractions && self.variety() == 1.0 && self.range.is_some_and(numbers_rows)
    }
}

fn is_word(text: &str) -> bool {
    plain_number(text).is_none() && date(text).is_none() && !Kind::stands_for_nothing(text)
}

/// Whether text has several words, also in the scripts that put no spaces between them.
fn is_prose(text: &str) -> bool {
    text.contains(char::is_whitespace) || text.contains(is_unspaced)
}

fn named_as_id(path: &str) -> bool {
    let stem = path.strip_suffix("Id").or(path.strip_suffix("ID"));
    stem.is_some_and(|stem| stem.ends_with(char::is_lowercase))
        || ends_in(path, &ID_WORDS)
        || path == "index"
}

fn ends_in(path: &str, words: &[&str]) -> bool {
    let last =
        path.trim_end_matches('.').rsplit(|c: char| !c.is_alphanumeric()).next().unwrap_or(path);
    words.iter().any(|word| word.eq_ignore_ascii_case(last))
}
