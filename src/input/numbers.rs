//! Numbers as people write them: grouped, with a currency or a percent sign, or in brackets.

use std::borrow::Cow;
use std::str::FromStr;

use unicode_normalization::UnicodeNormalization;

use super::formats::Reading;
use crate::Term;

/// The mark before a number's fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decimal {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

impl FromStr for Decimal {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Decimal, Self::Err> {
        match name {
            "point" | "." => Ok(Decimal::Point),
            "comma" | "," => Ok(Decimal::Comma),
            _ => Err("it is `point` or `comma`"),
        }
    }
}

/// In the order of [`Decimal`].
pub const READINGS: [Reading; 2] = [|cell| read(cell, '.', ','), |cell| read(cell, ',', '.')];

const UNITS: [char; 9] = ['%', '$', '€', '£', '¥', '₹', '₩', '₽', '₺'];

fn read(cell: &str, point: char, group: char) -> Option<(Term, Option<char>)> {
    let cell: Cow<str> = if cell.is_ascii() {
        cell.into()
    } else {
        cell.chars().take(80).map(|c| if c == '−' { '-' } else { c }).collect::<String>().into()
    };
    let cell: Cow<str> = if cell
        .contains(|c| matches!(c, '\u{a0}' | '\u{2009}' | '\u{202f}' | '\u{ff00}'..='\u{ffef}'))
    {
        cell.nfkc().collect::<String>().into()
    } else {
        cell
    };
    let bracketed = cell.strip_prefix('(').and_then(|inner| inner.strip_suffix(')'));
    let (mut body, mut negative, mut unit) =
        (bracketed.unwrap_or(&cell), bracketed.is_some(), None);
    // The sign may stand inside the unit or outside it.
    for _ in 0..2 {
        if let Some(rest) = body.strip_prefix('-').or(body.strip_suffix('-')).filter(|_| !negative)
        {
            (body, negative) = (rest, true);
        }
        if let Some(rest) =
            body.strip_prefix(UNITS).or(body.strip_suffix(UNITS)).filter(|_| unit.is_none())
        {
            (unit, body) = (body.chars().find(|c| UNITS.contains(c)), rest.trim());
        }
    }
    let signed = body.strip_prefix('+').filter(|_| !negative);
    let (mantissa, exponent) = signed
        .unwrap_or(body)
        .split_once(['e', 'E'])
        .map_or((signed.unwrap_or(body), None), |(mantissa, exponent)| (mantissa, Some(exponent)));
    let (whole, fraction) = mantissa
        .split_once(point)
        .map_or((mantissa, None), |(whole, fraction)| (whole, Some(fraction)));
    let whole = ungrouped(whole, group)?;
    // Leading zeros, a great many digits or a dialling prefix make a code.
    let long = fraction.is_none() && whole.len() > if signed.is_some() { 6 } else { 15 };
    if long
        || (whole.len() > 1 && whole.starts_with('0'))
        || fraction.map_or(whole.is_empty(), |fraction| fraction.is_empty() || !is_digits(fraction))
    {
        return None;
    }
    let exponent = exponent.map_or(Some(0), |exponent| exponent.parse::<i16>().ok())?;
    let exponent = i32::from(exponent) - if unit == Some('%') { 2 } else { 0 };
    let value: f64 = match fraction {
        None if exponent == 0 => whole.parse(),
        Some(_) if exponent == 0 && point == '.' && matches!(whole, Cow::Borrowed(_)) => {
            mantissa.parse()
        }
        _ => format!("0{whole}.{}e{exponent}", fraction.unwrap_or("0")).parse(),
    }
    .ok()?;
    value.is_finite().then(|| (Term::number(if negative { -value } else { value }), unit))
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The digits of a whole number that may be grouped in threes, or with commas as in India.
fn ungrouped(whole: &str, group: char) -> Option<Cow<'_, str>> {
    let Some(mark) = whole.chars().find(|c| !c.is_ascii_digit()) else { return Some(whole.into()) };
    let groups: Vec<&str> = whole.split(mark).collect();
    let [first, middle @ .., last] = &groups[..] else { return None };
    let sized = (1..=3).contains(&first.len())
        && last.len() == 3
        && middle.iter().all(|part| part.len() == 3 || (part.len() == 2 && mark == ','));
    ([group, ' ', '\'', '’'].contains(&mark)
        && sized
        && !first.starts_with('0')
        && groups.iter().all(|part| is_digits(part)))
    .then(|| groups.concat().into())
}
