//! Decides, for each column, how its numbers or dates are written.
//!
//! Each has two readings: a decimal point or a comma, and the day or the month first. A column takes
//! the one that fits more of its cells. If both fit and they disagree, the file's other columns decide.

use rayon::prelude::*;

use super::{Options, dates, numbers};
use crate::{Column, Kind, Term};

/// One way to read a cell: its value, and the unit that it is written with.
pub type Reading = fn(&str) -> Option<(Term, Option<char>)>;

/// What is usual in a file of this type, for numbers that could be read either way.
#[derive(Clone, Copy, PartialEq)]
pub enum Habit {
    /// Where commas part the cells, both 1.234 and "1,234" are written with a decimal point in mind.
    Points,
    /// 1.234 has a decimal point, but 1,234 could be either.
    MostlyPoints,
    Unknown,
}

/// A column is not read in full unless some of its first cells fit.
const SAMPLE_CELLS: usize = 64;

/// A column of numbers or of dates, under both readings.
struct Trial {
    dates: bool,
    read: [Vec<Option<(Term, Option<char>)>>; 2],
    /// The reading that fits more cells, if one does.
    better: Option<usize>,
}

/// Cells that say nothing about a column's format.
fn is_neutral(cell: &str) -> bool {
    cell.is_empty() || Kind::stands_for_nothing(cell) || dates::is_iso(cell) || is_error(cell)
}

fn is_error(cell: &str) -> bool {
    ["#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"].contains(&cell)
}

fn trial(column: &Column, dates: bool) -> Option<Trial> {
    let readings = if dates { dates::READINGS } else { numbers::READINGS };
    let telling = || column.cells.iter().filter(|cell| !is_neutral(cell));
    telling().take(SAMPLE_CELLS).find(|cell| readings.iter().any(|read| read(cell).is_some()))?;
    let read = readings.map(|read| column.cells.iter().map(|cell| read(cell)).collect::<Vec<_>>());
    let fitting = [0, 1].map(|reading| read[reading].iter().flatten().count());
    let better = (fitting[0] != fitting[1]).then_some(usize::from(fitting[1] > fitting[0]));
    (fitting[0].max(fitting[1]) * 2 >= telling().count()).then_some(Trial { dates, read, better })
}

/// Gives every column its values. `place` says where a row is.
pub fn read(
    columns: &mut [Column],
    habit: Habit,
    options: &Options,
    place: impl Fn(usize) -> String + Sync,
) {
    let trials: Vec<Option<Trial>> = columns
        .par_iter()
        .map(|column| trial(column, false).or_else(|| trial(column, true)))
        .collect();
    let agreed = [false, true].map(|dates| {
        let mut votes = trials
            .iter()
            .flatten()
            .filter(|trial| trial.dates == dates)
            .filter_map(|trial| trial.better);
        votes.next().filter(|first| votes.all(|other| other == *first))
    });
    columns.par_iter_mut().zip(trials).for_each(|(column, trial)| {
        let values = trial.map_or_else(
            || Ok(words(column)),
            |trial| {
                let told = if trial.dates {
                    options.dates.map(|order| order as usize)
                } else {
                    options.decimal.map(|mark| mark as usize)
                };
                let agreed = agreed[usize::from(trial.dates)];
                trial.values(column, told, agreed, habit)
            },
        );
        column.values = values.map_err(|(cell, why)| {
            let row = column.rows.iter().position(|other| *other as usize == cell).unwrap_or(0);
            format!("{}: {:?} in `{}` {why}", place(row), column.cells[cell], column.name)
        });
    });
}

fn text(cell: &str) -> Term {
    if cell.is_empty() { Term::Null } else { cell.into() }
}

/// A column of neither numbers nor dates. Spreadsheets write `TRUE` for `true`.
fn words(column: &Column) -> Vec<Term> {
    let truth = |cell: &str| {
        [true, false]
            .into_iter()
            .find(|truth| cell.eq_ignore_ascii_case(if *truth { "true" } else { "false" }))
    };
    let truths = column.cells.iter().all(|cell| cell.is_empty() || truth(cell).is_some());
    column
        .cells
        .iter()
        .map(|cell| truth(cell).filter(|_| truths).map_or_else(|| text(cell), Term::from))
        .collect()
}

impl Trial {
    /// The value of each cell, or the cell that puts them in doubt and why.
    fn values(
        mut self,
        column: &Column,
        told: Option<usize>,
        agreed: Option<usize>,
        habit: Habit,
    ) -> Result<Vec<Term>, (usize, String)> {
        let option = if self.dates {
            "--dates day-first or --dates month-first"
        } else {
            "--decimal point or --decimal comma"
        };
        let cells = 0..column.cells.len();
        let differing = cells.clone().find(|cell| matches!([&self.read[0][*cell], &self.read[1][*cell]], [Some(a), Some(b)] if a != b));
        let reading = match (told.or(self.better), differing) {
            (Some(reading), _) => reading,
            (None, None) => 0,
            (None, Some(_)) if !self.dates && habit == Habit::Points => 0,
            (None, Some(cell)) => {
                let usual = (!self.dates
                    && habit == Habit::MostlyPoints
                    && !column.cells[cell].contains(','))
                .then_some(0);
                agreed
                    .or(usual)
                    .ok_or_else(|| (cell, format!("can be read in two ways; pass {option}")))?
            }
        };
        let (own, other) = (std::mem::take(&mut self.read[reading]), &self.read[1 - reading]);
        let unit = own.iter().flatten().find_map(|(_, unit)| *unit);
        let value = |(cell, read): (usize, Option<(Term, Option<char>)>)| match read {
            Some((value, own)) if own == unit || (own.is_none() && unit != Some('%')) => Ok(value),
            None if is_error(&column.cells[cell]) => {
                Err((cell, "is a spreadsheet's error; correct it or empty it".into()))
            }
            None if other[cell].is_none() => Ok(text(&column.cells[cell])),
            _ if told.is_some() && read.is_none() => {
                Err((cell, "is not written as the options say".into()))
            }
            _ => Err((
                cell,
                format!(
                    "is not written like the rest of its column; correct it, or pass --kind '{}=category'",
                    column.name
                ),
            )),
        };
        cells.zip(own).map(value).collect()
    }
}
