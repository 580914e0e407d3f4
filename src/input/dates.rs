//! Dates as people write them, turned into ISO text.

use std::str::FromStr;

use jiff::civil::{Date, DateTime, Time};
use jiff::{SignedDuration, Timestamp};

use super::formats::{Read, Reading};
use crate::Term;

/// Which part of a date such as 01/02/2024 comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    /// The first of February.
    DayFirst,
    /// The second of January.
    MonthFirst,
}

impl FromStr for DateOrder {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<DateOrder, Self::Err> {
        match name {
            "day-first" => Ok(DateOrder::DayFirst),
            "month-first" => Ok(DateOrder::MonthFirst),
            _ => Err("it is `day-first` or `month-first`"),
        }
    }
}

/// In the order of [`DateOrder`].
pub const READINGS: [Reading; 2] = [
    |cell| read(cell, ["%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y", "%d-%m-%y"]),
    |cell| read(cell, ["%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y", "%m-%d-%y"]),
];

/// The forms that mean the same wherever they are written.
const FORMS: [&str; 11] = [
    "%d.%m.%Y",
    "%d.%m.%y",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%Y-%m-%d",
    "%d %b %Y",
    "%d %B %Y",
    "%b %d, %Y",
    "%B %d, %Y",
    "%d-%b-%Y",
    "%d-%b-%y",
];
pub const TIMES: [&str; 4] = ["%H:%M", "%H:%M:%S%.f", "%I:%M %p", "%I:%M:%S %p"];

/// As in Excel, a year of two digits is from 1930 to this.
const LAST_SHORT_YEAR: i16 = 2029;

/// Whether a cell is an ISO date or time, which needs no reading.
pub fn is_iso(cell: &str) -> bool {
    matches!(cell.as_bytes(), [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, ..])
        && (cell.len() == 10
            || cell.parse::<Timestamp>().is_ok()
            || cell.parse::<DateTime>().is_ok())
}

/// A date that has lost its format, and shows as a spreadsheet's count of days: five digits, and
/// perhaps a fraction.
pub fn from_serial(cell: &str) -> Option<Read> {
    let days =
        cell.replace(',', ".").parse::<f64>().ok().filter(|days| (1e4..1e5).contains(days))?;
    let since = SignedDuration::from_secs(f64::round(days * 86_400.0) as i64);
    let moment = DateTime::from(jiff::civil::date(1899, 12, 30)).checked_add(since).ok()?;
    Some((moment.to_string().trim_end_matches("T00:00:00").into(), None))
}

fn read(cell: &str, ordered: [&str; 4]) -> Option<Read> {
    if !(6..48).contains(&cell.len()) || is_iso(cell) {
        return None;
    }
    let Some(clock) = cell.find(':').and_then(|colon| cell[..colon].rfind([' ', 'T'])) else {
        return Some((day(cell, ordered)?.to_string().as_str().into(), None));
    };
    let (time, offset) = match cell[clock + 1..].rsplit_once(' ') {
        Some((time, "UTC" | "GMT" | "Z")) => (time, "Z"),
        Some((time, offset)) if offset.starts_with(['+', '-']) => (time, offset),
        _ => (&cell[clock + 1..], ""),
    };
    let time = TIMES.iter().find_map(|form| Time::strptime(form, time).ok())?;
    let moment = day(cell[..clock].trim_end_matches([' ', ',']), ordered)?.to_datetime(time);
    let iso = format!("{moment}{offset}");
    is_iso(&iso).then(|| (Term::from(iso.as_str()), None))
}

fn day(text: &str, ordered: [&str; 4]) -> Option<Date> {
    ordered.iter().chain(&FORMS).find_map(|form| {
        let date = Date::strptime(form, text).ok()?;
        match form.ends_with("%y") {
            // `%Y` also takes a year of two digits, which is for `%y` to read.
            false => (date.year() >= 1000).then_some(date),
            // Versions and part numbers look like these, but are seldom padded.
            true if !text.contains('/') && text.len() < 8 => None,
            true if date.year() > LAST_SHORT_YEAR => {
                date.with().year(date.year() - 100).build().ok()
            }
            true => Some(date),
        }
    })
}
