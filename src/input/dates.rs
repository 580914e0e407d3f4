//! Dates as people write them, turned into ISO text.

use std::str::FromStr;

use jiff::civil::{Date, Time};

use super::formats::Reading;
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
    |cell| read(cell, ["%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y"]),
    |cell| read(cell, ["%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y"]),
];

/// The forms that mean the same wherever they are written.
const FORMS: [&str; 10] = [
    "%d.%m.%Y",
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
const TIMES: [&str; 4] = ["%H:%M", "%H:%M:%S%.f", "%I:%M %p", "%I:%M:%S %p"];

/// Whether a cell starts with an ISO date, which needs no reading.
pub fn is_iso(cell: &str) -> bool {
    matches!(cell.as_bytes(), [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, ..])
}

fn read(cell: &str, ordered: [&str; 3]) -> Option<(Term, Option<char>)> {
    if !(6..40).contains(&cell.len()) || is_iso(cell) {
        return None;
    }
    let clock = cell.find(':').and_then(|colon| cell[..colon].rfind([' ', 'T']));
    let (day, time) = clock.map_or((cell, None), |at| {
        (cell[..at].trim_end_matches([' ', ',']), Some(&cell[at + 1..]))
    });
    // `%Y` also takes a year of two digits, which is for `%y` to read.
    let date = ordered
        .iter()
        .chain(&FORMS)
        .find_map(|form| Date::strptime(form, day).ok().filter(|date| date.year() >= 1000))?;
    let iso = match time {
        Some(time) => date
            .to_datetime(TIMES.iter().find_map(|form| Time::strptime(form, time).ok())?)
            .to_string(),
        None => date.to_string(),
    };
    Some((iso.as_str().into(), None))
}
