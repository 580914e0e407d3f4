//! Finds the table in rows of cells: its columns, and the rows that are data.

use std::borrow::Cow;

use csv::StringRecord;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use rayon::prelude::*;
use unicode_normalization::UnicodeNormalization;

use super::formats::{self, Habit};
use super::{Contents, Options, Table, formulas, header, numbers, refuse, totals};
use crate::{AnswerColumns, Column, Kind, Problems, Result, Text};

/// One thread splits this many rows into cells while another files the ones before.
const BATCH_ROWS: usize = 4096;

#[derive(Clone, Debug, Default)]
pub struct Row {
    pub line: u32,
    pub cells: StringRecord,
}

impl Row {
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(trimmed)
    }

    pub fn is_blank(&self) -> bool {
        self.texts().all(str::is_empty)
    }

    /// How many cells are numbers, or mark a missing one.
    pub fn numbers(&self) -> usize {
        self.texts()
            .filter(|cell| {
                Kind::stands_for_nothing(cell)
                    || numbers::READINGS.iter().any(|read| read(cell).is_some())
            })
            .count()
    }

    pub fn filled(&self) -> usize {
        self.texts().filter(|cell| !cell.is_empty()).count()
    }
}

#[inline]
fn trimmed(cell: &str) -> &str {
    let bare = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_graphic);
    if bare(cell.as_bytes().first()) && bare(cell.as_bytes().last()) { cell } else { cell.trim() }
}

/// Reads the rows that `next` fills in, until it returns false.
pub fn read(
    name: &str,
    mut next: impl FnMut(&mut Row) -> Result<bool> + Send,
    habit: Habit,
    options: &Options,
) -> Result<Contents> {
    let mut begun = false;
    let mut fill = |batch: &mut Vec<Row>| {
        let mut count = 0;
        while count < BATCH_ROWS {
            batch.resize_with(batch.len().max(count + 1), Row::default);
            if !next(&mut batch[count])? {
                break;
            }
            begun |= !batch[count].is_blank();
            count +=
                usize::from(begun && (batch[count].cells.len() > 1 || !batch[count].is_blank()));
        }
        batch.truncate(count);
        Result::Ok(())
    };
    let (mut batch, mut ahead) = (Vec::new(), Vec::new());
    fill(&mut batch)?;
    let top = header::find(name, &batch, options)?;
    let mut grid = Grid::new(name, &batch[top])?;
    grid.written = options.keep_table.then(Vec::new);
    grid.notes.extend((top > 0).then(|| {
        format!(
            "{name}: took line {} for the header, and passed over the text above it",
            batch[top].line
        )
    }));
    batch.drain(..=top);
    while !batch.is_empty() {
        let (filled, added) = if batch.len() < BATCH_ROWS / 2 {
            (fill(&mut ahead), grid.add(&batch))
        } else {
            rayon::join(|| fill(&mut ahead), || grid.add(&batch))
        };
        added.and(filled)?;
        std::mem::swap(&mut batch, &mut ahead);
    }
    grid.finish(habit, options)
}

struct Grid<'a> {
    name: &'a str,
    header: Row,
    /// The different cells of each column, and each row's index among them.
    columns: Vec<(IndexSet<Text, RandomState>, Vec<u32>)>,
    /// The header's width, up to its last name.
    width: usize,
    lines: Vec<u32>,
    /// The rows of bare separators since the last row of data. Within the data each is
    /// a problem with no fields, which keeps answers in step with rows. After it they are padding.
    blanks: Vec<Row>,
    /// The rows of data as they were written, if they are to be kept.
    written: Option<Vec<Row>>,
    notes: Vec<String>,
}

impl<'a> Grid<'a> {
    fn new(name: &'a str, header: &Row) -> Result<Grid<'a>> {
        let width = header
            .texts()
            .enumerate()
            .filter(|(_, cell)| !cell.is_empty())
            .last()
            .map_or(0, |(last, _)| last + 1);
        let mut names = IndexSet::<String, RandomState>::default();
        if let Some(twice) =
            header.texts().find(|cell| !cell.is_empty() && !names.insert(cell.nfc().collect()))
        {
            return Err(refuse(
                name,
                header.line,
                format_args!(
                    "two columns are named `{twice}`; if this is not the header, pass --header-line"
                ),
            ));
        }
        Ok(Grid {
            name,
            header: header.clone(),
            columns: vec![Default::default(); width],
            width,
            lines: Vec::new(),
            blanks: Vec::new(),
            written: None,
            notes: Vec::new(),
        })
    }

    fn add(&mut self, rows: &[Row]) -> Result<()> {
        let mut kept: Vec<Cow<Row>> = Vec::with_capacity(rows.len());
        for row in rows {
            if row.is_blank() {
                self.blanks.extend((row.cells.len() >= self.width).then(|| row.clone()));
                continue;
            }
            if row.cells.len() < self.width
                || (self.width..row.cells.len()).any(|extra| !row.cells[extra].trim().is_empty())
            {
                let (count, width, line) = (row.cells.len(), self.width, self.header.line);
                let hint = if self.lines.len() + kept.len() < 5 {
                    "; if that is not the header, pass --header-line"
                } else {
                    ""
                };
                let why = format!(
                    "this row has {count} cell{}, and the header on line {line} names {width} columns{hint}",
                    if count == 1 { "" } else { "s" }
                );
                return Err(refuse(self.name, row.line, why));
            }
            if self.width > 1
                && row.texts().zip(self.header.texts()).all(|(cell, name)| cell == name)
            {
                self.notes.push(format!(
                    "{}: passed over line {}, which repeats the header",
                    self.name, row.line
                ));
            } else {
                kept.extend(self.blanks.drain(..).map(Cow::Owned).chain([Cow::Borrowed(row)]));
            }
        }
        self.lines.extend(kept.iter().map(|row| row.line));
        // A column at a time keeps its different cells in the cache.
        self.columns.par_iter_mut().enumerate().for_each(|(number, (cells, indexes))| {
            let column = kept.iter().map(|row| trimmed(&row.cells[number]));
            indexes.extend(column.map(|cell| {
                cells.get_index_of(cell).unwrap_or_else(|| cells.insert_full(cell.into()).0) as u32
            }));
        });
        if let Some(written) = &mut self.written {
            written.extend(kept.into_iter().map(Cow::into_owned));
        }
        Ok(())
    }

    fn finish(mut self, habit: Habit, options: &Options) -> Result<Contents> {
        let (mut columns, mut places) = (Vec::new(), Vec::new());
        for (number, ((cells, rows), name)) in
            self.columns.into_iter().zip(self.header.texts()).enumerate()
        {
            let name = match name {
                "" if cells.iter().all(Text::is_empty) => continue,
                // Data frames write their index this way.
                "" if number == 0 && !self.header.texts().any(|name| name == "index") => "index",
                "" => {
                    return Err(refuse(
                        self.name,
                        self.header.line,
                        format_args!(
                            "column {} has no name; if this is not the header, pass --header-line",
                            number + 1
                        ),
                    ));
                }
                name => name,
            };
            columns.push(Column {
                name: name.nfc().collect(),
                cells: cells.into_iter().collect(),
                values: Ok(Vec::new()),
                rows,
            });
            places.push(number);
        }
        if AnswerColumns::find(&columns).is_some() {
            formulas::restore(&mut columns);
        }
        let place = |row| format!("{}, line {}", self.name, self.lines[row]);
        if totals::take(&mut columns) {
            self.notes
                .push(format!("{}: passed over this row of totals", place(self.lines.len() - 1)));
        }
        let doubtful = totals::labelled(&columns).map(place);
        self.notes.extend(
            doubtful.map(|place| {
                format!("{place}: kept this row as data; if it holds totals, delete it")
            }),
        );
        self.notes.extend(formats::read(&mut columns, habit, options, place));
        let table = self
            .written
            .map(|rows| Table::new(self.name, &self.header, rows, &columns, &places, options));
        Ok(Contents {
            table,
            problems: Problems::table(columns).in_file(self.name, self.lines),
            notes: self.notes,
        })
    }
}
