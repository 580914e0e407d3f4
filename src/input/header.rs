//! Finds a table's header below any title.

use super::grid::Row;
use super::{Options, refuse};
use crate::{Error, Result};

/// The header is looked for among this many rows.
pub const SAMPLE_ROWS: usize = 50;

pub fn is_expected(cell: &str, options: &Options) -> bool {
    options
        .expected_column
        .as_ref()
        .is_some_and(|expected| expected.eq_ignore_ascii_case(cell.trim()))
}

/// The first row that fills most of the table's width, unless it is a title of several cells.
pub fn find(name: &str, rows: &[Row], options: &Options) -> Result<usize> {
    let none = || Error::Input(format!("{name} has no header row"));
    if let Some(line) = options.header_line {
        return rows.iter().position(|row| row.line == line).ok_or_else(none);
    }
    let rows = &rows[..rows.len().min(SAMPLE_ROWS)];
    let mut widths: Vec<usize> =
        rows.iter().map(Row::filled).filter(|filled| *filled > 0).collect();
    widths.sort_unstable();
    let usual = *widths.get(widths.len() / 2).ok_or_else(none)?;
    let is_remark = |row: &Row| {
        row.filled() < usual && row.texts().next().is_some_and(|cell| cell.starts_with("# "))
    };
    let wide: Vec<usize> = (0..rows.len())
        .filter(|at| rows[*at].filled() * 2 > usual && !is_remark(&rows[*at]))
        .collect();
    let (&first, later) = wide.split_first().ok_or_else(none)?;
    let top = &rows[first];

    let is_named = |at: &usize| rows[*at].texts().any(|cell| is_expected(cell, options));
    // A header has no numbers, where the data below it has some.
    let heads =
        |at: &usize| rows[*at].numbers() == 0 && rows[at + 1..].iter().any(|row| row.numbers() > 0);
    let shorter = |at: &usize| top.filled() < rows[*at].filled();
    let apart = |at: &usize| {
        rows[*at].line > top.line + 1 && rows[first + 1..*at].iter().all(Row::is_blank)
    };
    let named = later.iter().copied().find(is_named).filter(|at| shorter(at) || apart(at));
    let full = later.iter().copied().find(|at| rows[*at].filled() >= usual).filter(heads);
    let ends_early = top.texts().skip(top.filled()).all(str::is_empty);

    let found = match (named, full) {
        _ if is_named(&first) => first,
        (Some(named), _) => named,
        (_, Some(full)) if shorter(&full) && (ends_early || apart(&full)) => full,
        (_, Some(full)) if apart(&full) => {
            let why =
                format!("this or line {} could be the header; pass --header-line", rows[full].line);
            return Err(refuse(name, top.line, why));
        }
        _ => first,
    };
    if found > 0 && rows[found].numbers() == rows[found].filled() {
        let why = "this row is only numbers, so it may not be the header; pass --header-line or --separator";
        return Err(refuse(name, rows[found].line, why));
    }
    Ok(found)
}
