//! Reads files as people save them: CSV and TSV, workbooks, JSON Lines and JSON arrays.
//!
//! Where a file has more than one fair reading, it is refused with a message that names the option
//! which settles it. A [`Table`] can be written back with answers, and read again as a [`Review`].

mod config;
mod dates;
mod delimited;
mod examples;
mod formats;
mod formulas;
mod grid;
mod header;
mod json;
mod numbers;
mod resaved;
mod review;
mod table;
mod totals;
mod workbook;
mod writing;

use std::borrow::Cow;
use std::io::Read;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};

pub use config::{Config, duration, size};
pub use dates::DateOrder;
pub use examples::is_prolog;
pub use numbers::Decimal;
pub use review::{Review, Reviewed};
pub use table::Table;
pub use writing::Format;

use crate::{Column, Error, Limits, Problems, Result, Theory};

/// What a file does not say about itself. The defaults suit most files.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The label of its encoding, such as `windows-1252`. Without one it is UTF-8, or what a byte
    /// order mark says.
    pub encoding: Option<String>,
    /// The byte between a table's cells.
    pub separator: Option<u8>,
    /// The mark before a number's fraction.
    pub decimal: Option<Decimal>,
    /// Which part of a date such as 01/02/2024 comes first.
    pub dates: Option<DateOrder>,
    /// The name of the workbook's sheet.
    pub sheet: Option<String>,
    /// The line of the header, from 1.
    pub header_line: Option<u32>,
    /// The name of a column that the table has, which helps to find its header and its sheet.
    pub expected_column: Option<String>,
    /// Whether to keep the cells as they were written, in [`Contents::table`].
    pub keep_table: bool,
    /// The limits that problems must keep to.
    pub limits: Limits,
}

/// What was in a file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Contents {
    /// Its rows.
    pub problems: Problems,
    /// What was passed over, such as a title above the header.
    pub notes: Vec<String>,
    /// The rows as they were written, if [`Options::keep_table`] asked for them.
    pub table: Option<Table>,
}

/// Reads a file of problems or cases. The path `-` is standard input. This blocks.
///
/// # Errors
/// The file cannot be read, or is malformed or ambiguous. The message names the line.
pub fn read(path: impl AsRef<Path>, options: &Options) -> Result<Contents> {
    let (name, bytes) = bytes(path.as_ref())?;
    parse(&name, &bytes, options)
}

/// Reads the bytes of a file with this name.
///
/// # Errors
/// As for [`read`].
pub fn parse(name: &str, bytes: &[u8], options: &Options) -> Result<Contents> {
    if workbook::SIGNATURES.iter().any(|signature| bytes.starts_with(signature)) {
        return workbook::read(name, bytes, options);
    }
    let text = decode(name, bytes, options.encoding.as_deref())?;
    if json::is_json(name, &text) {
        json::read(name, &text, options)
    } else if examples::are_examples(name, &text) {
        examples::read(name, &text, options)
    } else {
        delimited::read(name, &text, options)
    }
}

/// Reads one problem from names and cells, as a row of a table is read. It may lack any field.
///
/// # Errors
/// A name is given twice.
pub fn row(cells: &[(&str, &str)], options: &Options) -> Result<Problems> {
    let mut columns: Vec<Column> = Vec::new();
    for (name, cell) in cells {
        if columns.iter().any(|column| column.name == name) {
            return Err(Error::Input(format!("the field `{name}` is given twice")));
        }
        columns.push(Column {
            name: (*name).into(),
            cells: vec![cell.trim().into()],
            values: Ok(Vec::new()),
            rows: vec![0],
        });
    }
    formats::read(&mut columns, formats::Habit::MostlyPoints, options, |_| "the problem".into());
    Ok(Problems::table(columns).allow_missing(true))
}

/// Reads a theory file. This blocks.
///
/// # Errors
/// The file cannot be read, or has a syntax error.
pub fn read_theory(path: impl AsRef<Path>, options: &Options) -> Result<Theory> {
    let (name, text) = read_text(path, options)?;
    Ok(Theory::read(&name, &text, options.limits.nesting)?)
}

/// Reads any file of text, such as an export, and gives its name too. This blocks.
///
/// # Errors
/// The file cannot be read, or is not in its encoding.
pub fn read_text(path: impl AsRef<Path>, options: &Options) -> Result<(String, String)> {
    let (name, bytes) = bytes(path.as_ref())?;
    let text = decode(&name, &bytes, options.encoding.as_deref())?.into_owned();
    Ok((name, text))
}

fn bytes(path: &Path) -> Result<(String, Vec<u8>)> {
    let (name, bytes) = if path == Path::new("-") {
        let mut bytes = Vec::new();
        ("stdin".into(), std::io::stdin().read_to_end(&mut bytes).map(|_| bytes))
    } else {
        (path.display().to_string(), std::fs::read(path))
    };
    let bytes = bytes.map_err(|error| Error::Input(format!("{name} cannot be read: {error}")))?;
    Ok((name, bytes))
}

fn decode<'a>(name: &str, bytes: &'a [u8], label: Option<&str>) -> Result<Cow<'a, str>> {
    let named = |label: &str| {
        Encoding::for_label(label.as_bytes())
            .ok_or_else(|| Error::Input(format!("`{label}` is not the name of an encoding")))
    };
    let (text, encoding, malformed) = label.map_or(Ok(UTF_8), named)?.decode(bytes);
    let line = |at: usize| text[..at].matches('\n').count() + 1;
    let likely = if text.contains('\0') {
        "utf-16le"
    } else {
        "windows-1252 (Excel's plain CSV in the West)"
    };
    match text.find(if malformed { char::REPLACEMENT_CHARACTER } else { '\0' }) {
        None => Ok(text),
        Some(at) if !malformed => Err(refuse(
            name,
            line(at),
            "there is a NUL byte; if the file is UTF-16, pass --encoding utf-16le",
        )),
        Some(at) => Err(refuse(
            name,
            line(at),
            format_args!(
                "this is not {} text; save the file as UTF-8, or name its encoding, as in --encoding {likely}",
                encoding.name()
            ),
        )),
    }
}

fn refuse(name: &str, line: impl std::fmt::Display, why: impl std::fmt::Display) -> Error {
    Error::Input(format!("{name}, line {line}: {why}"))
}
