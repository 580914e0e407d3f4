//! Which episodes are to be forgotten.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::HashSet;
use regex::{Regex, RegexBuilder};
use unicode_normalization::UnicodeNormalization;

use crate::agent::names::loosely;
use crate::agent::{Error, Result};
use crate::memory::{Entry, EpisodeId};
use crate::recall::{each_value, embedded_text};
use crate::reflect::Schemas;
use crate::term::{Term, Text};

/// What [`Agent::forget`](crate::Agent::forget) erases.
#[derive(Clone, Debug)]
pub enum Selection {
    /// The episodes whose problem, or a subtask's, has each of these values in its field. Nested
    /// names are joined by dots, any item of a list counts, and so does the column of answers.
    Fields(Vec<(Text, Term)>),
    /// These episodes.
    Episodes(Vec<EpisodeId>),
    /// Those that have this text, in any case, within any value or as the whole name of a field.
    Text(String),
    /// The whole agent, with its theories.
    Everything,
}

/// A selection, ready to be held against entries.
pub struct Matcher {
    /// Each field's name in its loose form, and its value.
    fields: Vec<(String, Term)>,
    ids: HashSet<EpisodeId>,
    /// The text, or else the one that resembles a field's value.
    pattern: Option<Regex>,
    everything: bool,
    pub by_text: bool,
    schemas: Arc<Schemas>,
}

/// A value that is no list or record, as people write it.
fn spelled(value: &Term) -> Option<Cow<'_, str>> {
    match value {
        Term::Text(text) => Some(text.as_str().into()),
        Term::Int(_) | Term::Float(_) => Some(value.to_string().into()),
        _ => None,
    }
}

impl Matcher {
    pub fn new(selection: &Selection, schemas: Arc<Schemas>) -> Result<Matcher> {
        let mut matcher = Matcher {
            fields: Vec::new(),
            ids: HashSet::default(),
            pattern: None,
            everything: matches!(selection, Selection::Everything),
            by_text: false,
            schemas,
        };
        let text = match selection {
            Selection::Fields(fields) => {
                let values = fields
                    .iter()
                    .map(|(_, value)| spelled(value).filter(|text| !text.trim().is_empty()));
                let values = values.collect::<Option<Vec<_>>>().filter(|values| !values.is_empty());
                let mut values = values.ok_or_else(|| {
                    Error::Input("each field needs a text or a number to match".into())
                })?;
                matcher.fields =
                    fields.iter().map(|(name, value)| (loosely(name), value.clone())).collect();
                values.pop().filter(|_| values.is_empty())
            }
            Selection::Text(text) if text.trim().is_empty() => {
                return Err(Error::Input(
                    "the text to forget is blank, and would match everything".into(),
                ));
            }
            Selection::Text(text) => {
                matcher.by_text = true;
                Some(text.into())
            }
            Selection::Episodes(ids) => {
                matcher.ids.extend(ids);
                None
            }
            Selection::Everything => None,
        };
        let pattern = |text: Cow<str>| {
            // Theories are kept composed, and problems as they came.
            let forms: [String; 2] = [text.nfc().collect(), text.nfd().collect()];
            RegexBuilder::new(&forms.map(|form| regex::escape(&form)).join("|"))
                .case_insensitive(true)
                .build()
        };
        let too_long =
            |_| Error::Input("the text is too long to search for; give a part of it".into());
        matcher.pattern = text.map(pattern).transpose().map_err(too_long)?;
        Ok(matcher)
    }

    /// Whether the episode that an entry is, or is about, is selected.
    pub fn selects(&self, id: EpisodeId, entry: &Entry) -> bool {
        match entry {
            Entry::Episode(episode) => {
                self.everything
                    || self.ids.contains(&id)
                    || self.fits(&episode.task, &episode.problem, episode.truth.as_ref())
                    || episode
                        .subtasks()
                        .iter()
                        .any(|part| self.fits(&part.task, &part.problem, None))
            }
            Entry::Feedback { task, episode, problem, answer, .. } => {
                self.ids.contains(episode) || self.fits(task, problem, Some(answer))
            }
            _ => false,
        }
    }

    /// An answer, and the names that its task has given it since.
    pub fn names<'a>(
        &'a self,
        task: &str,
        answer: &'a Term,
    ) -> impl Iterator<Item = &'a Term> + use<'a> {
        let later =
            self.schemas.get(task).into_iter().flat_map(|schema| schema.names(answer).skip(1));
        std::iter::once(answer).chain(later)
    }

    fn fits(&self, task: &str, problem: &Term, truth: Option<&Term>) -> bool {
        let names = || truth.into_iter().flat_map(|truth| self.names(task, truth));
        if self.by_text {
            return self.is_in(problem) || names().any(|truth| self.is_in(truth));
        }
        let schema = self.schemas.get(task);
        let has = |(name, wanted): &(String, Term)| {
            let column =
                schema.and_then(|schema| schema.answer.as_ref()).map_or(task, |(column, _)| column);
            let mut found = names().any(|truth| is_same(truth, wanted) && loosely(column) == *name);
            each_value("", problem, &mut |path, value| {
                let as_its_kind = || schema?.fields.get(path)?.respell(wanted).ok()?;
                let is_it = |item| is_same(item, wanted) || as_its_kind().as_ref() == Some(item);
                found = found
                    || (could_be(path, name)
                        && loosely(path) == *name
                        && value.items().iter().any(is_it));
            });
            found
        };
        !self.fields.is_empty() && self.fields.iter().all(has)
    }

    /// Whether a term has the text, or what resembles the field's value.
    pub fn is_in(&self, term: &Term) -> bool {
        let Some(pattern) = &self.pattern else { return false };
        let is_whole =
            |name: &str| pattern.find(name).is_some_and(|found| found.len() == name.len());
        match term {
            Term::Record(record) => {
                (record.fields().filter(|(name, _)| embedded_text(name).is_none()))
                    .any(|(name, value)| is_whole(name) || self.is_in(value))
            }
            Term::Compound(compound) if is_whole(&compound.name) => true,
            Term::Text(text) => pattern.is_match(text),
            Term::Int(_) | Term::Float(_) => {
                pattern.as_str().bytes().any(|byte| byte.is_ascii_digit())
                    && pattern.is_match(&term.to_string())
            }
            _ => term.children().iter().any(|child| self.is_in(child)),
        }
    }

    pub fn is_in_text(&self, text: &str) -> bool {
        self.pattern.as_ref().is_some_and(|pattern| pattern.is_match(text))
    }

    /// Whether a constant of a theory is one that was selected by.
    pub fn is_named_by(&self, constant: &Term) -> bool {
        self.fields.iter().any(|(_, wanted)| is_same(constant, wanted))
    }

    /// A text with `x`s in place of the one to forget, if it has that.
    pub fn masked(&self, text: &str) -> Option<String> {
        let pattern =
            self.pattern.as_ref().filter(|pattern| self.by_text && pattern.is_match(text))?;
        Some(pattern.replace_all(text, "xxxxx").into())
    }
}

/// A quick way to rule out most paths, before their loose form is made.
fn could_be(path: &str, loose: &str) -> bool {
    match (path.bytes().last(), loose.bytes().last()) {
        (Some(own), Some(other)) if own.is_ascii_alphanumeric() => own.eq_ignore_ascii_case(&other),
        _ => true,
    }
}

/// `4930` and `"4930"` are the same, as are the two ways to write an accent.
fn is_same(value: &Term, wanted: &Term) -> bool {
    match (value, wanted) {
        _ if value.agrees_with(wanted) => true,
        (Term::Text(value), Term::Text(wanted)) => {
            !wanted.is_ascii() && value.nfc().eq(wanted.nfc())
        }
        (Term::Text(text), number) | (number, Term::Text(text)) => {
            let read = text.parse().map(Term::Int).or_else(|_| text.parse().map(Term::Float));
            // Leading zeros make another identifier.
            let is_padded = text.starts_with('0') && text[1..].starts_with(char::is_numeric);
            !is_padded && read.is_ok_and(|read| read.agrees_with(number))
        }
        _ => false,
    }
}
