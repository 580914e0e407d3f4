//! The kinds of field, and how each reads a value so that every spelling of it agrees.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::Offset;
use unicode_normalization::{UnicodeNormalization, is_nfc};

use crate::term::{Term, Text};

/// The field that lists facts for a problem's solve. It has no kind, and recall ignores it.
pub const FACTS: &str = "$facts";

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
}

const NAMES: [(Kind, &str); 5] = [
    (Kind::Category, "category"),
    (Kind::Number, "number"),
    (Kind::Date, "date"),
    (Kind::Text, "text"),
    (Kind::Identifier, "identifier"),
];

impl Kind {
    /// Whether a text is how exports write a missing number or date, such as `NA`.
    pub fn stands_for_nothing(text: &str) -> bool {
        ["na", "n/a", "#n/a", "nan", "nat", "null", "?"]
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
                "`{name}` is not a kind; the kinds are category, number, date, text and identifier"
            )
        })
    }
}

/// What a task remembers about one field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub kind: Kind,
    /// Values are text even where they look like numbers, as in a column of postal codes.
    pub verbatim: bool,
    /// How many values the kind was inferred from, up to [`Field::SETTLED`].
    pub evidence: u32,
    /// A table must have this column.
    pub relied_on: bool,
}

impl Field {
    /// A kind that rests on fewer values than this is inferred again when more are taught.
    pub const SETTLED: u32 = 20;

    pub fn is_settled(self) -> bool {
        self.evidence >= Field::SETTLED
    }

    /// Whether two fields give the same columns.
    pub fn reads_like(self, other: Field) -> bool {
        (self.kind, self.verbatim) == (other.kind, other.verbatim)
    }

    /// The value in its one spelling, or `None` if it has that already.
    ///
    /// # Errors
    /// The value is not of this kind.
    pub fn respell(self, value: &Term) -> Result<Option<Term>, ()> {
        let Term::Text(text) = value else {
            return match (self.kind, value.as_f64()) {
                (Kind::Number, None) | (Kind::Date, _) => Err(()),
                (_, Some(_)) if self.verbatim => Ok(Some(value.to_string().as_str().into())),
                (_, Some(number)) if matches!(value, Term::Float(_)) => {
                    Ok(Some(Term::number(number)).filter(|whole| whole != value))
                }
                _ => Ok(None),
            };
        };
        let trimmed = if self.kind == Kind::Text { text } else { text.trim() };
        match self.kind {
            _ if trimmed.is_empty() => Ok(Some(Term::Null)),
            Kind::Number | Kind::Date if Kind::stands_for_nothing(trimmed) => Ok(Some(Term::Null)),
            Kind::Number => trimmed
                .parse()
                .ok()
                .filter(|number: &f64| number.is_finite())
                .map(|number| Some(Term::number(number)))
                .ok_or(()),
            Kind::Date => {
                date(trimmed).map(|(iso, _)| (iso != *text).then_some(Term::Text(iso))).ok_or(())
            }
            _ if !self.verbatim
                && let Some(number) = plain_number(trimmed) =>
            {
                Ok(Some(number))
            }
            _ => {
                Ok(composed(trimmed)
                    .or_else(|| (trimmed.len() < text.len()).then(|| trimmed.into())))
            }
        }
    }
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

/// The one spelling of an ISO date or time, and its days since 1970. An offset is turned into UTC.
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
        moment.duration_since(jiff::civil::date(1970, 1, 1).into()).as_secs_f64() / 86_400.0,
    ))
}

/// How a task reads its problems and its answers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Schema {
    /// By path: nested names are joined with dots.
    pub fields: BTreeMap<Text, Field>,
    /// The column that answers were last taught from, and how they are read.
    pub answer: Option<(Text, Field)>,
    /// Goes up when stored precedents have to be read another way.
    pub layout: u64,
}

impl Schema {
    /// The form that a version keeps: `schema(Layout, Answer, Fields)`, the last two being lists of
    /// `field(Path, Kind, Verbatim, Evidence, ReliedOn)`.
    pub fn to_term(&self) -> Term {
        let field = |(path, field): (&Text, &Field)| {
            let kind = NAMES[field.kind as usize].1.into();
            Term::apply(
                "field",
                [
                    Term::Text(path.clone()),
                    kind,
                    field.verbatim.into(),
                    Term::Int(field.evidence.into()),
                    field.relied_on.into(),
                ],
            )
        };
        let answer = self.answer.iter().map(|(column, answer)| field((column, answer))).collect();
        Term::apply(
            "schema",
            [Term::Int(self.layout as i64), answer, self.fields.iter().map(field).collect()],
        )
    }

    pub fn from_term(term: &Term) -> Option<Schema> {
        let field = |term: &Term| {
            let [Term::Text(path), Term::Text(kind), verbatim, Term::Int(evidence), relied_on] =
                term.children()
            else {
                return None;
            };
            let field = Field {
                kind: kind.parse().ok()?,
                verbatim: *verbatim == "true",
                evidence: *evidence as u32,
                relied_on: *relied_on == "true",
            };
            Some((path.clone(), field))
        };
        let [Term::Int(layout), answer, fields] = term.children() else { return None };
        let fields = fields.children().iter().map(field).collect::<Option<_>>()?;
        Some(Schema {
            fields,
            answer: answer.children().first().and_then(field),
            layout: *layout as u64,
        })
    }

    /// How answers are read. Until their kind is settled, any answer is allowed.
    pub fn answer_field(&self) -> Option<Field> {
        self.answer.as_ref().map(|(_, field)| {
            if field.is_settled() { *field } else { Field { kind: Kind::Category, ..*field } }
        })
    }

    /// Respells an answer, or gives the kind that it is not of.
    pub fn conform_answer(&self, answer: &mut Term) -> Result<(), Kind> {
        let Some(field) = self.answer_field().filter(|_| !answer.is_null()) else { return Ok(()) };
        field
            .respell(answer)
            .map_err(|()| field.kind)?
            .into_iter()
            .for_each(|respelled| *answer = respelled);
        Ok(())
    }

    /// Respells every value under `path` by its field's kind.
    ///
    /// # Errors
    /// The path, kind and value of the first that does not fit.
    pub fn conform(&self, path: &str, value: &mut Term) -> Result<(), (Text, Kind, Term)> {
        match value {
            Term::Null => {}
            Term::List(items) => std::sync::Arc::make_mut(items)
                .iter_mut()
                .try_for_each(|item| self.conform(path, item))?,
            Term::Record(record) => {
                for (name, inner) in std::sync::Arc::make_mut(record).fields_mut() {
                    self.conform(&super::leaves::join(path, name), inner)?;
                }
            }
            _ => {
                let respelled = match self.fields.get(path) {
                    Some(field) => field
                        .respell(value)
                        .map_err(|()| (path.into(), field.kind, value.clone()))?,
                    None => value.as_str().and_then(composed),
                };
                respelled.into_iter().for_each(|respelled| *value = respelled);
            }
        }
        Ok(())
    }
}
