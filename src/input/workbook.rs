//! Workbooks: xlsx, and also xls and ods.

use std::io::Cursor;

use calamine::{Data, Dimensions, Range, Reader, SheetVisible, Sheets};

use super::formats::Habit;
use super::grid::{self, Row};
use super::table::Origin;
use super::{Contents, Options, header, numbers};
use crate::{Error, Result};

/// How a zip archive starts, and how Microsoft's older container does.
pub const SIGNATURES: [&[u8]; 2] = [b"PK\x03\x04", b"\xd0\xcf\x11\xe0"];

pub fn read(name: &str, bytes: &[u8], options: &Options) -> Result<Contents> {
    let unreadable = |error| Error::Input(format!("{name} cannot be read as a workbook: {error}"));
    let mut book = calamine::open_workbook_auto_from_rs(Cursor::new(bytes)).map_err(unreadable)?;
    let all = book.sheet_names().join(", ");
    let wanted = |sheet: &&calamine::Sheet| {
        options
            .sheet
            .as_ref()
            .map_or(sheet.visible == SheetVisible::Visible, |wanted| *wanted == sheet.name)
    };
    let names: Vec<String> =
        book.sheets_metadata().iter().filter(wanted).map(|sheet| sheet.name.clone()).collect();
    let mut sheets = Vec::new();
    for sheet in names {
        let mut cells = book.worksheet_range(&sheet).map_err(unreadable)?;
        if let Sheets::Xlsx(book) = &mut book {
            let merged =
                book.merge_cells_by_sheet_name(&sheet).map_err(|error| unreadable(error.into()))?;
            merged.into_iter().for_each(|region| fill_down(&mut cells, region));
        }
        sheets.push((cells, sheet));
    }

    // A sheet of notes has no table, or lacks the column that is expected.
    let has_column = |cells: &Range<Data>| {
        cells
            .rows()
            .take(header::SAMPLE_ROWS)
            .flatten()
            .any(|cell| header::is_expected(&spell(cell, false), options))
    };
    let rank = |cells: &Range<Data>| {
        (has_column(cells), cells.width() > 1 && cells.height() > 1, !cells.is_empty())
    };
    let best = sheets.iter().map(|(cells, _)| rank(cells)).max();
    let (cells, sheet) = match &sheets
        .iter()
        .filter(|(cells, _)| Some(rank(cells)) == best)
        .collect::<Vec<_>>()[..]
    {
        [only] => *only,
        [] => return Err(Error::Input(format!("{name} has no such sheet; its sheets are {all}"))),
        _ => {
            return Err(Error::Input(format!(
                "{name} has several sheets that could be meant; choose one of {all} with --sheet"
            )));
        }
    };

    let has_decimal_comma = |text: &str| text.contains(',') && numbers::READINGS[1](text).is_some();
    let commas = cells
        .used_cells()
        .any(|(_, _, cell)| matches!(cell, Data::String(text) if has_decimal_comma(text)));
    let mut rows = cells
        .rows()
        .zip(cells.start().map_or(1, |(row, _)| row + 1)..)
        .filter(|(cells, _)| cells.iter().any(|cell| *cell != Data::Empty));
    let next = |row: &mut Row| {
        Ok(rows
            .next()
            .map(|(cells, line)| {
                *row = Row { line, cells: cells.iter().map(|cell| spell(cell, commas)).collect() }
            })
            .is_some())
    };
    let mut contents =
        grid::read(name, next, if commas { Habit::MostlyPoints } else { Habit::Points }, options)?;
    contents.notes.extend((sheets.len() > 1).then(|| format!("{name}: read the sheet `{sheet}`")));
    if let Some(table) = &mut contents.table {
        table.origin = Origin::Workbook { sheet: sheet.clone(), cells: cells.clone() };
    }
    Ok(contents)
}

/// Cells that are merged down a column all hold the value that is shown.
fn fill_down(cells: &mut Range<Data>, Dimensions { start, end }: Dimensions) {
    if let (Some(value), Some((last, _)), true) =
        (cells.get_value(start).cloned(), cells.end(), start.1 == end.1)
    {
        (start.0..=end.0.min(last)).for_each(|row| cells.set_value((row, start.1), value.clone()));
    }
}

/// A cell as text that can only be read one way.
fn spell(cell: &Data, commas: bool) -> String {
    match cell {
        Data::Float(value) if value.abs() >= 1e15 => format!("{value:e}"),
        // Beside texts with decimal commas, three decimals could be taken for a group of thousands.
        Data::Float(value)
            if commas
                && value
                    .to_string()
                    .rsplit_once('.')
                    .is_some_and(|(_, fraction)| fraction.len() == 3) =>
        {
            format!("{value}0")
        }
        Data::DateTime(moment) if moment.is_datetime() => {
            let (year, month, day, hour, minute, second, milli) = moment.to_ymd_hms_milli();
            let time = format!(
                "{hour:02}:{minute:02}:{second:02}{}",
                if milli > 0 { format!(".{milli:03}") } else { String::new() }
            );
            match moment.as_f64() {
                ..1.0 => time,
                serial if serial.fract() == 0.0 => format!("{year:04}-{month:02}-{day:02}"),
                _ => format!("{year:04}-{month:02}-{day:02}T{time}"),
            }
        }
        other => other.to_string(),
    }
}
