//! A file's rows as they were written, kept so that they can be written back with answers.

use std::borrow::Cow;
use std::collections::BTreeSet;

use calamine::{Data, Range};

use super::grid::Row;
use super::writing::{self, Cell, Format};
use super::{Decimal, Options, formulas};
use crate::{Answer, AnswerColumns, Column, Error, Record, Result, Term, Text};

/// The rows of a file as they were written. JSON has a column for each field.
#[derive(Clone, Debug)]
pub struct Table {
    pub(super) name: String,
    pub(super) origin: Origin,
    pub(super) rows: Vec<Row>,
    /// The user's own columns: where each is in a row, and its header.
    own: Vec<(usize, String)>,
    /// How many of them come before the answers.
    before: usize,
    /// If it was answered before, its columns of episodes and of answers.
    pub(super) earlier: Option<(Column, Option<Column>)>,
    /// The mark that its fractions have, if it has any.
    decimal: Option<Decimal>,
}

#[derive(Clone, Debug)]
pub(super) enum Origin {
    Json,
    Delimited(u8),
    Workbook { sheet: String, cells: Range<Data> },
}

impl Table {
    /// `places` says where each of the columns is in the header and the rows.
    pub(super) fn new(
        name: &str,
        header: &Row,
        mut rows: Vec<Row>,
        columns: &[Column],
        places: &[usize],
        options: &Options,
    ) -> Table {
        // A row of totals is no problem.
        rows.truncate(columns.first().map_or(0, |column| column.rows.len()));
        let added = AnswerColumns::find(columns);
        let is_own = |number: &usize| added.is_none_or(|added| !added.contains(*number));
        let own = || (0..columns.len()).filter(is_own);
        Table {
            name: name.into(),
            origin: Origin::Json,
            rows,
            own: own()
                .map(|number| (places[number], header.cells[places[number]].into()))
                .collect(),
            before: (0..columns.len()).take_while(is_own).count(),
            earlier: added.map(|added| {
                (
                    columns[added.episode()].clone(),
                    added.answer().map(|number| columns[number].clone()),
                )
            }),
            decimal: options.decimal.or_else(|| own().find_map(|number| decimal(&columns[number]))),
        }
    }

    pub(super) fn of_records(name: &str, records: &[Record]) -> Table {
        let names: BTreeSet<&Text> =
            records.iter().flat_map(Record::fields).map(|(name, _)| name).collect();
        let row = |record: &Record| Row {
            line: 0,
            cells: names
                .iter()
                .map(|name| record.get(name).map(spelled).unwrap_or_default())
                .collect(),
        };
        Table {
            name: name.into(),
            origin: Origin::Json,
            rows: records.iter().map(row).collect(),
            own: names.iter().map(ToString::to_string).enumerate().collect(),
            before: names.len(),
            earlier: None,
            decimal: None,
        }
    }

    /// The format that is most like the file's own. JSON has none.
    pub fn format(&self) -> Option<Format> {
        match self.origin {
            Origin::Json => None,
            Origin::Delimited(separator) => Some(Format::Delimited(separator)),
            Origin::Workbook { .. } => Some(Format::Xlsx),
        }
    }

    /// Whether it has [`AnswerColumns`] already.
    pub fn is_answered(&self) -> bool {
        self.earlier.is_some()
    }

    /// The bytes of a file with these rows and their [`AnswerColumns`], in place of any that it had.
    /// Text that looks like a formula stays text.
    ///
    /// # Errors
    /// There is not one answer for each row, or the table is too large for a workbook.
    pub fn answered(&self, answers: &[Answer], format: Format) -> Result<Vec<u8>> {
        if answers.len() != self.rows.len() {
            let (name, rows, answers) = (&self.name, self.rows.len(), answers.len());
            return Err(Error::Input(format!("{name} has {rows} rows, for {answers} answers")));
        }
        let names: Vec<&str> = self.own.iter().map(|(_, name)| self.restored(name)).collect();
        let added = AnswerColumns::names(&names.iter().map(|name| name.trim()).collect::<Vec<_>>());
        let header = self.joined(
            names.iter().map(|name| Cell::Text((*name).into())),
            added.map(|name| Cell::Text(name.into())),
        );
        let rows = self.rows.iter().zip(answers).map(|(row, answer)| {
            let added = [
                Cell::Text(answer.episode.to_string().into()),
                answer.answer.as_ref().map_or(Cell::Text("".into()), cell),
                answer.confidence.map_or(Cell::Text("".into()), |share| {
                    Cell::Number((share * 1e4).round() / 1e4)
                }),
                Cell::Text(answer.source.to_string().into()),
            ];
            self.joined(self.own.iter().map(|(place, _)| self.cell(row, *place)), added)
        });
        let rows = std::iter::once(header).chain(rows);
        let sheet =
            if let Origin::Workbook { sheet, .. } = &self.origin { Some(&**sheet) } else { None };
        match format {
            Format::Xlsx => writing::workbook(rows, sheet).map_err(|error| {
                Error::Input(format!("{} cannot be written as a workbook: {error}", self.name))
            }),
            Format::Delimited(separator) => {
                // Where semicolons part the cells, a spreadsheet takes 12.5 for a date.
                let usual = if separator == b';' { Decimal::Comma } else { Decimal::Point };
                let own = self.decimal.filter(|_| sheet.is_none());
                Ok(writing::delimited(rows, separator, own.unwrap_or(usual)))
            }
        }
    }

    fn joined<'a>(
        &self,
        own: impl Iterator<Item = Cell<'a>>,
        added: [Cell<'a>; 4],
    ) -> Vec<Cell<'a>> {
        let mut cells: Vec<Cell> = own.collect();
        cells.splice(self.before..self.before, added);
        cells
    }

    fn restored<'a>(&self, text: &'a str) -> &'a str {
        if self.is_answered() { formulas::unescaped(text) } else { text }
    }

    fn cell<'a>(&'a self, row: &'a Row, place: usize) -> Cell<'a> {
        let text = self.restored(&row.cells[place]);
        let Origin::Workbook { cells, .. } = &self.origin else { return Cell::Untyped(text) };
        let top = cells.start().map_or(0, |(top, _)| top);
        match cells.get(((row.line - 1 - top) as usize, place)) {
            Some(Data::Float(number)) => Cell::Number(*number),
            Some(Data::Int(number)) => cell(&Term::Int(*number)),
            Some(Data::Bool(truth)) => Cell::Truth(*truth),
            Some(Data::DateTime(span)) if span.is_duration() => Cell::Days(span.as_f64()),
            Some(Data::DateTime(_) | Data::DateTimeIso(_)) => Cell::Moment(text),
            _ => Cell::Text(text.into()),
        }
    }
}

/// The mark before the first fraction in a column.
fn decimal(column: &Column) -> Option<Decimal> {
    let mut cells = column.cells.iter().zip(column.values.as_ref().ok()?);
    cells.find_map(|(cell, value)| match (value, cell.matches(['.', ',']).next_back()?) {
        (Term::Float(_), ",") => Some(Decimal::Comma),
        (Term::Float(_), _) => Some(Decimal::Point),
        _ => None,
    })
}

fn cell(value: &Term) -> Cell<'static> {
    match value {
        // A spreadsheet keeps 15 digits.
        Term::Int(whole) if whole.unsigned_abs() < 10u64.pow(15) => Cell::Number(*whole as f64),
        Term::Float(number) => Cell::Number(*number),
        other => Cell::Text(spelled(other).into_owned().into()),
    }
}

/// A value as a cell holds it. Lists and objects are JSON.
pub(super) fn spelled(value: &Term) -> Cow<'_, str> {
    match value {
        Term::Null => "".into(),
        Term::Text(text) => text.as_str().into(),
        Term::List(_) | Term::Record(_) => serde_json::json!(value).to_string().into(),
        other => other.to_string().into(),
    }
}
