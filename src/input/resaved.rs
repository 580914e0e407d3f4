//! Tells what a spreadsheet does to a cell by opening and saving it from what a person does.

use jiff::civil::{DateTime, Time};
use unicode_normalization::UnicodeNormalization;

use super::formats::{Read, Reading};
use super::table::spelled;
use super::{Options, dates, numbers};
use crate::Term;

/// A fraction with at least this many digits is shown rounded.
const LONG: usize = 8;
/// A spreadsheet keeps this many digits of a number.
const KEPT: usize = 15;
const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const TRUTHS: [[&str; 7]; 2] = [
    ["true", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"],
    ["false", "falsch", "faux", "falso", "falso", "falso", "onwaar"],
];

/// A cell, with everything that a spreadsheet could have meant by it.
pub struct Resaved<'a> {
    text: &'a str,
    pub truth: Option<bool>,
    pub numbers: Vec<Read>,
    pub dates: Vec<Read>,
}

impl<'a> Resaved<'a> {
    /// A number or a date is read both ways, unless the options say which.
    pub fn new(text: &'a str, options: &Options) -> Resaved<'a> {
        let read = |readings: [Reading; 2], told: Option<usize>| {
            let readings = told.map_or(&readings[..], |told| &readings[told..=told]);
            let mut values: Vec<Read> = readings.iter().filter_map(|read| read(text)).collect();
            values.dedup();
            values
        };
        let is_among = |words: &[&str; 7]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
        let mut dates = read(dates::READINGS, options.dates.map(|order| order as usize));
        dates.extend(dates::from_serial(text));
        Resaved {
            text,
            truth: TRUTHS.iter().position(is_among).map(|row| row == 0),
            numbers: read(numbers::READINGS, options.decimal.map(|mark| mark as usize)),
            dates,
        }
    }

    /// Whether the cell is this answer as it was written, but for white space and accents' encoding.
    pub fn spells(&self, answer: &Term) -> bool {
        fn plain(text: &str) -> impl Iterator<Item = char> {
            let text = text.trim().nfc().filter(|c| *c != '\r');
            text.map(|c| if c.is_whitespace() { ' ' } else { c })
        }
        let written = spelled(answer);
        written == self.text || plain(&written).eq(plain(self.text))
    }

    /// Whether a spreadsheet may have made the cell from some other text.
    pub fn is_typed(&self) -> bool {
        self.truth.is_some() || self.text.contains(|c: char| c.is_ascii_digit())
    }

    /// Whether the cell is this answer, as it was written or as a spreadsheet saves it.
    pub fn shows(&self, answer: &Term) -> bool {
        let written = spelled(answer);
        let written = written.trim();
        self.spells(answer)
            || self.truth.is_some_and(|truth| answer.agrees_with(&truth.into()))
            || self.is_typed()
                && (self.shows_number(written, matches!(answer, Term::Float(_)))
                    || self.shows_moment(written)
                    || self.shows_range(written))
    }

    fn shows_number(&self, written: &str, float: bool) -> bool {
        let digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        if written.len() > KEPT && digits(written) && self.text.len() == written.len() {
            let zeros = self.text.strip_prefix(&written[..KEPT]);
            if zeros.is_some_and(|rest| rest.bytes().all(|byte| byte == b'0')) {
                return true;
            }
        }
        let plain = written.parse().ok().map(|number| (Term::Float(number), None));
        let was = plain.or_else(|| numbers::READINGS.iter().find_map(|read| read(written)));
        let Some((Some(was), unit)) = was.map(|(was, unit)| (was.as_f64(), unit)) else {
            return false;
        };
        let long = float && significant(written) >= LONG;
        self.numbers.iter().filter(|(_, own)| unit.zip(*own).is_none_or(|(a, b)| a == b)).any(
            |(now, _)| {
                let Some(now) = now.as_f64() else { return false };
                let mantissa = self.text.split_once(['e', 'E']).map(|(mantissa, _)| mantissa);
                // Rounding to a whole number is left to people, unless the number is too long to show.
                let rounded = match mantissa {
                    Some(_) => long || was.abs() >= 1e11,
                    None => long && now.fract() != 0.0,
                };
                let shown = significant(mantissa.unwrap_or(self.text)).clamp(1, KEPT - 1);
                let half_step = 0.5 * 10f64.powf(now.abs().log10().floor() + 1.0 - shown as f64);
                let noise = was.abs() * if long { 1e-9 } else { f64::EPSILON };
                (now - was).abs() <= noise + if rounded { half_step } else { 0.0 }
            },
        )
    }

    /// The dates that the cell may be.
    fn moments(&self) -> impl Iterator<Item = DateTime> {
        let texts = self.dates.iter().filter_map(|(iso, _)| iso.as_str());
        texts.chain([self.text]).filter_map(moment)
    }

    /// A time may have lost its seconds.
    fn shows_moment(&self, written: &str) -> bool {
        let clock =
            |text: &str| dates::TIMES.iter().find_map(|form| Time::strptime(form, text).ok());
        let alike = |now: Time, was: Time| {
            (now.hour(), now.minute()) == (was.hour(), was.minute())
                && [0, was.second()].contains(&now.second())
        };
        if let Some((now, was)) = clock(self.text).zip(clock(written)) {
            return alike(now, was);
        }
        self.moments().any(|now| {
            let was = Resaved::new(written, &Options::default());
            was.moments().any(|was| now.date() == was.date() && alike(now.time(), was.time()))
        })
    }

    /// A label such as `1-5` or `10-20` is taken for a date, and saved as `5-Jan` or `Oct-20`.
    fn shows_range(&self, written: &str) -> bool {
        let Some(was) = pair(written, |part| part.parse().ok()) else { return false };
        let month = |part: &str| {
            Some(MONTHS.iter().position(|month| month.eq_ignore_ascii_case(part))? as i16 + 1)
        };
        let named = pair(self.text, |part| month(part).or_else(|| part.parse().ok()))
            .filter(|_| self.text.contains(char::is_alphabetic));
        let dated = self.moments().flat_map(|now| {
            let (month, day) = (i16::from(now.month()), i16::from(now.day()));
            [Some([month, day]), (day == 1).then_some([month, now.year() % 100])]
        });
        dated.chain([named]).flatten().any(|[a, b]| was == [a, b] || was == [b, a])
    }
}

fn moment(text: &str) -> Option<DateTime> {
    let instant = || Some(jiff::tz::Offset::UTC.to_datetime(text.parse().ok()?));
    dates::is_iso(text).then(|| instant().or_else(|| text.parse().ok()))?
}

fn pair(text: &str, read: impl Fn(&str) -> Option<i16>) -> Option<[i16; 2]> {
    let (first, second) = text.split_once(['-', '/'])?;
    Some([read(first)?, read(second)?])
}

/// How many digits a number is written with, from the first that is not zero.
fn significant(number: &str) -> usize {
    number.chars().filter(char::is_ascii_digit).skip_while(|digit| *digit == '0').count()
}
