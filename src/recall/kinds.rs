//! The kinds of field, and how each reads a value so that every spelling of it agrees.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::Offset;
use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::derived::as_given;
use super::vectors::numbers;
use crate::memory::OWN_METHOD;
use crate::term::{Term, Text};

/// The field that lists facts for a problem's solve.
pub const FACTS: &str = "$facts";

/// Whether a field speaks to the solver. It then has no kind, and recall ignores it.
#[inline]
pub fn is_reserved(name: &str) -> bool {
    name == FACTS || name == OWN_METHOD
}

/// How a field's values are read and compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Values are the same or different. Lists compare by their members.
    Category,
    /// Values are nearer or further. As an answer, they are averaged.
    Number,
    /// ISO dates and times, which are nearer or further.
    Date,
    /// Free text, which compares by its words.
    Text,
    /// Tells cases apart, and says nothing about how alike they are.
    Identifier,
    /// Lists of numbers of one length, such as embeddings, which compare by their cosine.
    Vector,
}

const NAMES: [(Kind, &str); 6] = [
    (Kind::Category, "category"),
    (Kind::Number, "number"),
    (Kind::Date, "date"),
    (Kind::Text, "text"),
    (Kind::Identifier, "identifier"),
    (Kind::Vector, "vector"),
];

impl Kind {
    /// Whether a text is how exports write a missing number or date, such as `NA`.
    pub fn stands_for_nothing(text: &str) -> bool {
        ["na", "n/a", "#n/a", "nan", "nat", "null", "?", "-", "–"]
            .iter()
            .any(|marker| marker.eq_ignore_ascii_case(text))
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(NAMES[*self as usize].1)
    }
}

impl FromStr for Kind {
    type Err = String;

    fn from_str(name: &str) -> Result<Kind, String> {
        let found = NAMES.iter().find(|(_, other)| *other == name);
        found.map(|(kind, _)| *kind).ok_or_else(|| {
            format!(
                "`{name}` is not a kind; the kinds are category, number, date, text, identifier and vector"
            )
        })
    }
}

/// What a task remembers about one field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub kind: Kind,
    /// Some of its values are digits that look like codes. As a category or an identifier, all its
    /// values are then text. As a number, which only a user can make it, it accepts such digits.
    pub codes: bool,
    /// How many values the kind was inferred from, up to [`Field::SETTLED`], or [`Field::CHOSEN`].
    pub evidence: u32,
    /// A table must have this column.
    pub relied_on: bool,
    /// How many numbers each of its vectors has, or 0 if it has had none.
    pub length: u32,
}

/// A value is not of its field's kind.
#[derive(Clone, Copy, Debug)]
pub struct Misfit(pub Kind);

/// A value in its one spelling, or `None` if it has that already.
pub type Respelled = Result<Option<Term>, Misfit>;

impl Field {
    /// A kind that rests on fewer values than this is inferred again when more are taught.
    pub const SETTLED: u32 = 20;
    /// The evidence for a kind that the user set.
    pub const CHOSEN: u32 = u32::MAX;

    pub fn is_settled(self) -> bool {
        self.evidence >= Field::SETTLED
    }

    /// Whether values are text even where they look like numbers.
    pub fn is_verbatim(self) -> bool {
        self.kind == Kind::Text || (self.codes && !matches!(self.kind, Kind::Number | Kind::Vector))
    }

    /// Whether its values are labels that stay as written. An inferred category may instead be
    /// amounts with a few words among them.
    pub fn has_labels(self) -> bool {
        self.kind == Kind::Identifier
            || (self.kind == Kind::Category && self.evidence == Field::CHOSEN)
    }

    /// Whether two fields give the same columns.
    pub fn reads_like(self, other: Field) -> bool {
        (self.kind, self.is_verbatim(), self.length)
            == (other.kind, other.is_verbatim(), other.length)
    }

    /// Reads a problem's value. Spreadsheets and data frames write `true` as `TRUE` and `True`.
    pub fn respell(self, value: &Term) -> Respelled {
        match value
            .as_str()
            .filter(|_| self.kind == Kind::Category)
            .and_then(|text| truth(text.trim()))
        {
            Some(truth) => Ok(Some(truth).filter(|truth| truth != value)),
            None => self.respell_exactly(value, self.has_labels()),
        }
    }

    /// Reads the whole value of a vector field: a list of numbers, or a JSON array in a text.
    pub fn respell_vector(self, value: &Term) -> Respelled {
        let is_gap = |text: &str| text.is_empty() || Kind::stands_for_nothing(text);
        match numbers(value) {
            Some(numbers) if numbers.len() == self.length as usize => {
                Ok(Some(numbers.into_iter().map(Term::number).collect()))
            }
            _ if value.as_str().map(str::trim).is_some_and(is_gap) => Ok(Some(Term::Null)),
            _ => Err(Misfit(Kind::Vector)),
        }
    }

    /// Reads an answer, whose case is kept. Until its kind is settled, any answer is allowed.
    pub fn respell_answer(self, answer: &Term) -> Respelled {
        if *answer == "#N/A" {
            return Ok(Some(Term::Null));
        }
        let as_category = || Field { kind: Kind::Category, ..self }.respell_exactly(answer, true);
        self.respell_exactly(answer, true)
            .or_else(|misfit| if self.is_settled() { Err(misfit) } else { as_category() })
    }

    fn respell_exactly(self, value: &Term, label: bool) -> Respelled {
        let misfit = Misfit(self.kind);
        let Term::Text(text) = value else {
            return match (self.kind, value) {
                (Kind::Date, _) => Err(misfit),
                (_, Term::Int(_) | Term::Float(_)) if self.is_verbatim() => {
                    Ok(Some(value.to_string().as_str().into()))
                }
                (_, Term::Float(number)) => {
                    Ok(Some(Term::number(*number)).filter(|whole| whole != value))
                }
                (Kind::Number | Kind::Vector, other) if other.as_f64().is_none() => Err(misfit),
                _ => Ok(None),
            };
        };
        let trimmed = if self.kind == Kind::Text { text } else { text.trim() };
        match self.kind {
            _ if trimmed.is_empty() => Ok(Some(Term::Null)),
            Kind::Number | Kind::Date if Kind::stands_for_nothing(trimmed) => Ok(Some(Term::Null)),
            Kind::Vector => Err(misfit),
            Kind::Number if is_code(trimmed) && !self.codes => Err(misfit),
            Kind::Number => match trimmed.parse::<f64>() {
                Ok(number) if number.is_finite() => Ok(Some(Term::number(number))),
                _ => Err(misfit),
            },
            Kind::Date => date(trimmed)
                .map(|(iso, _)| (iso != *text).then_some(Term::Text(iso)))
                .ok_or(misfit),
            _ => {
                // `4930.0` is a number even as a label, but `1.10` may differ from `1.1`.
                let stays = |number: &Term| {
                    self.is_verbatim()
                        || (label && matches!(number, Term::Float(_)) && trimmed.ends_with('0'))
                };
                let number = plain_number(trimmed).filter(|number| !stays(number));
                Ok(number
                    .or_else(|| composed(trimmed))
                    .or_else(|| (trimmed.len() < text.len()).then(|| trimmed.into())))
            }
        }
    }
}

fn truth(text: &str) -> Option<Term> {
    ["true", "false"].into_iter().find(|truth| truth.eq_ignore_ascii_case(text)).map(Term::from)
}

/// A hash that is the same for the same problem under any kinds, known or not yet known, and with
/// or without embeddings.
pub fn identity(problem: &Term) -> u64 {
    as_given(problem).fingerprint(|text| {
        let spelled = || {
            truth(text)
                .or_else(|| date(text).filter(|_| text.len() > 10).map(|(iso, _)| Term::Text(iso)))
        };
        plain_number(text).or_else(|| spelled().filter(|spelled| *spelled != text))
    })
}

/// The text with its accents joined to their letters and with plain spaces, if it was otherwise.
pub fn composed(text: &str) -> Option<Term> {
    const NO_BREAK: char = '\u{a0}';
    let plain = text.is_ascii() || (is_nfc(text) && !text.contains(NO_BREAK));
    (!plain).then(|| Term::Text(text.nfc().map(|c| if c == NO_BREAK { ' ' } else { c }).collect()))
}

/// Whether digits are a code: they have a leading zero, or more than a float can hold.
pub fn is_code(text: &str) -> bool {
    (text.len() > 15 || (text.len() > 1 && text.starts_with('0')))
        && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The number that text such as `-12` or `4930.0` spells, unless it is a code.
pub fn plain_number(text: &str) -> Option<Term> {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    if !unsigned.starts_with(|first: char| first.is_ascii_digit()) {
        return None;
    }
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, "0"));
    let digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    (digits(whole) && digits(fraction) && !is_code(whole))
        .then(|| text.parse().ok().map(Term::number))?
}

/// The one spelling of an ISO date or time, and its days since 1970, to the millisecond. An offset
/// is turned into UTC.
pub fn date(text: &str) -> Option<(Text, f64)> {
    if !matches!(text.as_bytes(), [_, _, _, _, b'-', _, _, b'-', _, _, ..]) {
        return None;
    }
    let (iso, moment) = if text.len() == 10 {
        (text.into(), text.parse::<Date>().ok()?.into())
    } else if let Ok(instant) = text.parse::<Timestamp>() {
        (instant.to_string(), Offset::UTC.to_datetime(instant))
    } else {
        let moment: DateTime = text.parse().ok()?;
        (moment.to_string(), moment)
    };
    Some((
        iso.into(),
        moment.duration_since(jiff::civil::date(1970, 1, 1).into()).as_millis() as f64 / 864e5,
    ))
}
