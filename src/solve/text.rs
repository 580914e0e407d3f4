//! The built-ins on text. Positions and lengths count characters.

use regex::Regex;

use super::builtins::Args;
use super::cell::{Cell, Tag};
use super::heap::{BYTES_PER_STEP, Heap};
use super::{Fault, Result};
use crate::term::{Term, Text};
use crate::theory::read_number;

const MOST_PATTERNS: usize = 128;
const STEPS_PER_PATTERN: usize = 50_000;

impl Heap {
    /// The text of an atom, or of a number as it is written.
    pub fn spelling(&mut self, cell: Cell) -> Result<Text> {
        let text: Text = match self.as_number(cell) {
            Some(number) => Term::from(number).to_string().into(),
            None if cell.is(Tag::Atom) => self.text(cell).into(),
            None => return Err(self.mismatch("a text", cell)),
        };
        self.spend(text.len() / BYTES_PER_STEP).map(|()| text)
    }

    pub fn unify_text(&mut self, cell: Cell, text: &str) -> Result<bool> {
        self.room(text.len())?;
        let atom = self.atom(text);
        Ok(self.unify(cell, atom))
    }

    fn unify_texts<'a>(
        &mut self,
        cell: Cell,
        texts: impl Iterator<Item = &'a str>,
    ) -> Result<bool> {
        let mut items = Vec::new();
        for text in texts {
            self.room(items.len() * 24)?;
            items.push(self.atom(text));
        }
        self.unify_list(cell, &items)
    }

    fn joined(&mut self, items: &[Cell], separator: &str) -> Result<String> {
        let mut text = String::new();
        for (index, item) in items.iter().enumerate() {
            text.push_str(if index == 0 { "" } else { separator });
            text.push_str(&self.spelling(*item)?);
            self.room(text.len() * 2)?;
        }
        Ok(text)
    }
}

pub fn length(heap: &mut Heap, [text, length, ..]: Args) -> Result<bool> {
    let count = heap.spelling(text)?.chars().count();
    Ok(heap.unify(length, Cell::count(count)))
}

pub fn chars(heap: &mut Heap, [text, list, ..]: Args) -> Result<bool> {
    if text.is(Tag::Ref) {
        let items = heap.items(list)?;
        let joined = heap.joined(&items, "")?;
        return heap.unify_text(text, &joined);
    }
    let text = heap.spelling(text)?;
    heap.unify_texts(list, text.split_inclusive(|_| true))
}

pub fn char_code(heap: &mut Heap, [character, code, ..]: Args) -> Result<bool> {
    if character.is(Tag::Ref) {
        let found = u32::try_from(heap.count(code)?).ok().and_then(char::from_u32);
        let found = found.ok_or_else(|| heap.mismatch("a character's code", code))?;
        return heap.unify_text(character, &found.to_string());
    }
    let found: char =
        heap.spelling(character)?.parse().map_err(|_| heap.mismatch("one character", character))?;
    Ok(heap.unify(code, Cell::count(found as usize)))
}

pub fn number(heap: &mut Heap, [text, number, ..]: Args) -> Result<bool> {
    if text.is(Tag::Ref) {
        heap.as_number(number).ok_or_else(|| heap.mismatch("a number", number))?;
        let spelling = heap.spelling(number)?;
        return heap.unify_text(text, &spelling);
    }
    let read = read_number(&heap.spelling(text)?).map(|value| heap.import(&value, &mut Vec::new()));
    Ok(read.is_some_and(|read| heap.unify(number, read)))
}

pub fn converted(
    heap: &mut Heap,
    [text, result, ..]: Args,
    convert: fn(&str) -> String,
) -> Result<bool> {
    let converted = convert(&heap.spelling(text)?);
    heap.unify_text(result, &converted)
}

/// `atomic_list_concat(Parts, Separator, Text)`, which splits when the parts are not all known.
pub fn join(heap: &mut Heap, [parts, separator, whole, _]: Args) -> Result<bool> {
    let (separator, (items, rest)) = (heap.spelling(separator)?, heap.prefix(parts)?);
    if rest == Cell::NIL && !items.iter().any(|item| item.is(Tag::Ref)) {
        let joined = heap.joined(&items, &separator)?;
        return heap.unify_text(whole, &joined);
    }
    if separator.is_empty() {
        return Err(Fault::Unbound("a part to join, or else a separator to split at,").into());
    }
    let whole = heap.spelling(whole)?;
    heap.unify_texts(parts, whole.split(separator.as_str()))
}

/// `split_string(Text, Separators, Padding, Parts)`.
pub fn split(heap: &mut Heap, [text, separators, padding, parts]: Args) -> Result<bool> {
    let (text, separators, padding) =
        (heap.spelling(text)?, heap.spelling(separators)?, heap.spelling(padding)?);
    heap.spend(text.len() * (separators.len() + padding.len()) / BYTES_PER_STEP)?;
    let pads = |character| padding.contains(character);
    let mut rest = Some(text.trim_matches(pads));
    // Padding is skipped before a separator is looked for, so a run of both splits once.
    let pieces = std::iter::from_fn(|| {
        let text = rest?.trim_start_matches(pads);
        let (piece, after) = text.split_once(|character| separators.contains(character)).unzip();
        rest = after;
        Some(piece.unwrap_or(text).trim_end_matches(pads))
    });
    heap.unify_texts(parts, pieces)
}

pub fn matches(heap: &mut Heap, [text, pattern, ..]: Args) -> Result<bool> {
    // A pattern made while solving pays whether or not it is cached, so that steps never depend on
    // what the machine solved before.
    let written = pattern.is(Tag::Atom) && pattern.index() < heap.program.symbols.len();
    if !written && heap.paid_patterns.insert(pattern) {
        heap.spend(STEPS_PER_PATTERN)?;
    }
    let (text, pattern) = (heap.spelling(text)?, heap.spelling(pattern)?);
    if !heap.patterns.contains_key(&pattern) {
        if heap.patterns.len() >= MOST_PATTERNS {
            heap.patterns.clear();
        }
        let compiled = Regex::new(&pattern).map_err(|error| Fault::Invalid(error.to_string()))?;
        heap.patterns.insert(pattern.clone(), compiled);
    }
    Ok(heap.patterns[&pattern].is_match(&text))
}

/// `'$slice'(Text, Before, Length, Part)`.
pub fn slice(heap: &mut Heap, [text, before, length, part]: Args) -> Result<bool> {
    let found: String =
        heap.spelling(text)?.chars().skip(heap.count(before)?).take(heap.count(length)?).collect();
    heap.unify_text(part, &found)
}

/// `'$occurrences'(Text, Part, Positions)`, overlapping ones included.
pub fn occurrences(heap: &mut Heap, [text, part, positions, _]: Args) -> Result<bool> {
    let (text, part) = (heap.spelling(text)?, heap.spelling(part)?);
    let (mut found, mut rest, mut position) = (Vec::new(), text.as_str(), 0);
    while let Some(at) = rest.find(part.as_str()) {
        heap.spend(1 + part.len() / BYTES_PER_STEP)?;
        position += rest[..at].chars().count();
        found.push(Cell::count(position));
        let mut after = rest[at..].chars();
        if after.next().is_none() {
            break;
        }
        (rest, position) = (after.as_str(), position + 1);
    }
    heap.unify_list(positions, &found)
}
