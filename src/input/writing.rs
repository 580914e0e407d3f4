//! Writes rows of cells as CSV, TSV or xlsx.

use std::borrow::Cow;
use std::path::Path;

use rust_xlsxwriter::{ExcelDateTime, Format as Style, Workbook, XlsxError};

use super::{Decimal, formulas};

/// Without it, Excel takes a text file to be in an old code page.
const BYTE_ORDER_MARK: &str = "\u{feff}";
/// Columns are fitted to this many rows, up to this many pixels.
const FITTED_ROWS: u32 = 200;
const WIDEST: u32 = 400;

/// A format that a table can be written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// UTF-8 text with this byte between the cells.
    Delimited(u8),
    /// An Excel workbook.
    Xlsx,
}

impl Format {
    /// Commas between the cells.
    pub const CSV: Format = Format::Delimited(b',');

    /// The format that a file's extension names.
    pub fn of(path: impl AsRef<Path>) -> Option<Format> {
        match path.as_ref().extension()?.to_ascii_lowercase().to_str()? {
            "csv" => Some(Format::CSV),
            "tsv" => Some(Format::Delimited(b'\t')),
            "xlsx" => Some(Format::Xlsx),
            _ => None,
        }
    }
}

pub enum Cell<'a> {
    Text(Cow<'a, str>),
    /// From a text file. In a workbook it is a number, if that shows just the same.
    Untyped(&'a str),
    Number(f64),
    Truth(bool),
    /// An ISO date, time, or both.
    Moment(&'a str),
    /// A duration.
    Days(f64),
}

impl Cell<'_> {
    fn text(&self) -> Cow<'_, str> {
        match self {
            Cell::Text(text) => Cow::Borrowed(text),
            Cell::Untyped(text) | Cell::Moment(text) => Cow::Borrowed(text),
            Cell::Number(number) | Cell::Days(number) => number.to_string().into(),
            Cell::Truth(truth) => truth.to_string().into(),
        }
    }
}

pub fn delimited<'a>(
    rows: impl Iterator<Item = Vec<Cell<'a>>>,
    separator: u8,
    decimal: Decimal,
) -> Vec<u8> {
    let mut writer = csv::WriterBuilder::new()
        .delimiter(separator)
        .terminator(csv::Terminator::CRLF)
        .from_writer(Vec::from(BYTE_ORDER_MARK));
    let mark = if decimal == Decimal::Comma { "," } else { "." };
    for row in rows {
        let texts = row.iter().map(|cell| match cell {
            Cell::Number(_) | Cell::Days(_) => cell.text().replace('.', mark),
            _ => formulas::escaped(&cell.text()).into_owned(),
        });
        writer.write_record(texts).expect("the rows are of one length");
    }
    writer.into_inner().expect("writing to memory cannot fail")
}

/// The first row is the header.
pub fn workbook<'a>(
    rows: impl Iterator<Item = Vec<Cell<'a>>>,
    name: Option<&str>,
) -> Result<Vec<u8>, XlsxError> {
    let mut book = Workbook::new();
    let sheet = book.add_worksheet();
    // Other programs allow names that Excel does not. The sheet then keeps its default.
    if let Some(name) = name.filter(|name| rust_xlsxwriter::check_sheet_name(name).is_ok()) {
        sheet.set_name(name)?;
    }
    let [day, time, moment, span, text] =
        ["yyyy-mm-dd", "hh:mm:ss", "yyyy-mm-dd hh:mm:ss", "[h]:mm:ss", "@"]
            .map(|form| Style::new().set_num_format(form));
    let (heading, quoted) = (text.clone().set_bold(), text.clone().set_quote_prefix());
    for (row, cells) in (0..).zip(rows) {
        for (column, cell) in (0..=u16::MAX).zip(cells) {
            let written = match &cell {
                Cell::Number(number) => sheet.write_number(row, column, *number),
                Cell::Untyped(text) if let Some(number) = exact(text) => {
                    sheet.write_number(row, column, number)
                }
                Cell::Truth(truth) => sheet.write_boolean(row, column, *truth),
                Cell::Days(days) => sheet.write_number_with_format(row, column, *days, &span),
                Cell::Moment(iso) if let Ok(value) = ExcelDateTime::parse_from_str(iso) => {
                    let style = match (iso.contains('-'), iso.contains(':')) {
                        (true, true) => &moment,
                        (true, false) => &day,
                        (false, _) => &time,
                    };
                    sheet.write_datetime_with_format(row, column, value, style)
                }
                _ => {
                    let cell = &*cell.text();
                    // A workbook's text is never run. Its style keeps it so when the cell is edited.
                    let style = if row == 0 {
                        &heading
                    } else if formulas::is_formula(cell) {
                        &quoted
                    } else {
                        &text
                    };
                    match cell {
                        "" => continue,
                        _ if formulas::is_escaped(cell) => sheet.write_string_with_format(
                            row,
                            column,
                            formulas::escaped(cell),
                            style,
                        ),
                        _ => sheet.write_string_with_format(row, column, cell, style),
                    }
                }
            };
            written?;
        }
    }
    sheet
        .set_freeze_panes(1, 0)?
        .set_autofit_max_row(FITTED_ROWS)
        .set_autofit_max_width(WIDEST)
        .autofit();
    book.save_to_buffer()
}

/// The number that a spreadsheet would show as this very text.
fn exact(text: &str) -> Option<f64> {
    text.parse()
        .ok()
        .filter(|number: &f64| text.len() < 12 && number.is_finite() && number.to_string() == text)
}
