//! CSV, TSV and their relatives.

use std::borrow::Cow;

use csv::{ReaderBuilder, StringRecord};
use csv_nose::{Quote, Sniffer};

use super::formats::Habit;
use super::grid::{self, Row};
use super::table::Origin;
use super::{Contents, Options, refuse};
use crate::Result;

const SEPARATORS: [u8; 4] = *b",;\t|";
const SAMPLE_LINES: usize = 200;

pub fn read(name: &str, text: &str, options: &Options) -> Result<Contents> {
    // Excel reads a first line such as `sep=;` as naming the separator.
    let (hint, text) = match text.as_bytes() {
        [b's', b'e', b'p', b'=', separator, b'\r' | b'\n', ..] => (Some(*separator), &text[5..]),
        _ => (None, text),
    };
    let separator = options.separator.or(hint).unwrap_or_else(|| sniff(text));
    let text = unpadded(text, separator).map_err(|at| {
        refuse(
            name,
            line_ends(&text[..at]) + 1,
            "the quote that opens this cell is not closed at its end",
        )
    })?;

    let mut reader = ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .from_reader(text.as_bytes());
    let (mut counted, mut line) = (0, 1);
    let next = |row: &mut Row| {
        let record: &mut StringRecord = &mut row.cells;
        if !reader.read_record(record).map_err(|error| refuse(name, line, error))? {
            return Ok(false);
        }
        // The reader's own count of lines starts before blank ones, and ignores a lone CR.
        let start = record.position().map_or(counted, |position| position.byte() as usize);
        let start = text.len() - text[start..].trim_start_matches(['\r', '\n']).len();
        line += line_ends(&text[std::mem::replace(&mut counted, start)..start]);
        row.line = line;
        Ok(true)
    };
    let habit = match separator {
        b',' => Habit::Points,
        b';' => Habit::Unknown,
        _ => Habit::MostlyPoints,
    };
    let mut contents = grid::read(name, next, habit, options)?;
    if let Some(table) = &mut contents.table {
        table.origin = Origin::Delimited(separator);
    }
    Ok(contents)
}

fn sniff(text: &str) -> u8 {
    let lines = text.split(['\n', '\r']).filter(|line| !line.trim().is_empty());
    let lines: Vec<&str> = lines.take(SAMPLE_LINES).collect();
    let count = |line: &str, mark: u8| line.bytes().filter(|byte| *byte == mark).count();
    // Commas are also in text and in numbers, so another mark that is regular from the header on
    // wins. One that starts below a line which commas part alike is within the cells.
    let regular = |mark: &u8| {
        let Some(first) = lines.iter().position(|line| count(line, *mark) > 0) else {
            return false;
        };
        let below_header = first > 0
            && count(lines[first - 1], b',') > 0
            && count(lines[first - 1], b',') == count(lines[first], b',');
        let same = |line: &&str| count(line, *mark) == count(lines[first], *mark);
        first * 2 < lines.len()
            && !below_header
            && lines[first..].iter().all(same)
            && !lines[first].contains("\",")
    };
    let plausible = |mark: &u8| {
        SEPARATORS.contains(mark)
            && lines.iter().filter(|line| count(line, *mark) > 0).count() * 2 > lines.len()
    };
    let sniffed = || {
        Sniffer::new()
            .quote(Quote::Some(b'"'))
            .sniff_bytes(lines.join("\n").as_bytes())
            .ok()
            .map(|found| found.dialect.delimiter)
    };
    let found = (*b"\t;").into_iter().find(regular).or_else(|| sniffed().filter(plausible));
    found.or_else(|| SEPARATORS.into_iter().find(plausible)).unwrap_or(b',')
}

fn line_ends(text: &str) -> u32 {
    let count = |end: u8| text.bytes().filter(|byte| *byte == end).count() as u32;
    match count(b'\n') {
        0 => count(b'\r'),
        newlines => newlines,
    }
}

/// The text without spaces before opening quotes, which the reader would take to be part of a cell.
/// Fails at a quote that is not closed, and so would swallow the rows after it.
fn unpadded(text: &str, separator: u8) -> std::result::Result<Cow<'_, str>, usize> {
    let at_edge =
        |byte: Option<&u8>| byte.is_none_or(|byte| [separator, b'\n', b'\r'].contains(byte));
    let (mut unpadded, mut copied, mut next) = (String::new(), 0, 0);
    while let Some(open) = text[next..].find('"').map(|at| next + at) {
        let before = text[..open].trim_end_matches(' ');
        next = open + 1;
        if !at_edge(before.as_bytes().last()) {
            continue;
        }
        loop {
            next += text[next..].find('"').ok_or(open)? + 1;
            if !text[next..].starts_with('"') {
                break;
            }
            next += 1;
        }
        if !at_edge(text[next..].trim_start_matches(' ').as_bytes().first())
            && text[open..next].contains(['\n', '\r'])
        {
            return Err(open);
        }
        if before.len() < open {
            unpadded.push_str(&text[std::mem::replace(&mut copied, open)..before.len()]);
        }
    }
    Ok(if copied == 0 { text.into() } else { (unpadded + &text[copied..]).into() })
}
