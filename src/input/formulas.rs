//! Keeps text that looks like a formula from being run by a spreadsheet.
//!
//! Such text gets an apostrophe in front. So does text that would read back as if it had got one.

use std::borrow::Cow;

use super::numbers;
use crate::Column;

const SIGNS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

pub fn is_formula(cell: &str) -> bool {
    let bare = cell.trim();
    let is_negative =
        || bare.starts_with('-') && numbers::READINGS.iter().any(|read| read(bare).is_some());
    cell.starts_with(['\t', '\r']) || (bare.starts_with(SIGNS) && !is_negative())
}

pub fn is_escaped(cell: &str) -> bool {
    let cell = cell.trim_start();
    cell.starts_with('\'') && is_formula(cell.trim_start_matches('\''))
}

pub fn escaped(cell: &str) -> Cow<'_, str> {
    match cell {
        _ if is_escaped(cell) => format!("'{}", cell.trim_start()).into(),
        _ if is_formula(cell) => format!("'{cell}").into(),
        _ => cell.into(),
    }
}

pub fn unescaped(cell: &str) -> &str {
    if is_escaped(cell) { &cell.trim_start()[1..] } else { cell }
}

/// Undoes the escaping in an answered table's names and cells.
pub fn restore(columns: &mut [Column]) {
    for number in 0..columns.len() {
        let name = unescaped(&columns[number].name).trim();
        if columns.iter().all(|other| other.name != name) {
            columns[number].name = name.into();
        }
        for cell in columns[number].cells.iter_mut().filter(|cell| is_escaped(cell)) {
            *cell = unescaped(cell).trim().into();
        }
    }
}
