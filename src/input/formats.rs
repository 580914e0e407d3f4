//! Decides, for each column, how its numbers or dates are written.
//!
//! Each has two readings: a decimal point or a comma, and the day or the month first. A column takes
//! the one that fits more of its cells. If both fit and they disagree, the file's other columns decide.

use rayon::prelude::*;

use super::{Options, dates, numbers};
use crate::{Column, Kind, Term};

/// A cell's value, and the unit that it is written with.
pub type Read = (Term, Option<char>);

/// One way to read a cell.
pub type Reading = fn(&str) -> Option<Read>;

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
    read: [Vec<Option<Read>>; 2],
    /// The reading that fits more cells, if one does.
    better: Option<usize>,
}

/// Cells that say nothing about a column's format.
fn is_neutral(cell: &str) -> bool {
    cell.is_empty() || Kind::stands_for_nothing(cell) || dates::is_iso(cell)
}

pub fn is_error(cell: &str) -> bool {
    ["#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"].contains(&cell)
}

fn trial(column: &Column, dates: bool, habit: Habit) -> Option<Trial> {
    let mut readings = if dates { dates::READINGS } else { numbers::READINGS };
    // Where points are the habit, 192.168.100.101 is no number unless the column has a comma too.
    if !dates && habit == Habit::Points && !column.cells.iter().any(|cell| cell.contains(',')) {
        readings[1] = readings[0];
    }
    let telling = || column.cells.iter().filter(|cell| !is_neutral(cell));
    telling().take(SAMPLE_CELLS).find(|cell| readings.iter().any(|read| read(cell).is_some()))?;
    let read = readings.map(|read| column.cells.iter().map(|cell| read(cell)).collect::<Vec<_>>());
    let fitting = [0, 1].map(|reading| read[reading].iter().flatten().count());
    let better = (fitting[0] != fitting[1]).then_some(usize::from(fitting[1] > fitting[0]));
    (fitting[0].max(fitting[1]) * 2 >= telling().count()).then_some(Trial { dates, read, better })
}

/// Gives every column its values. `place` says where a row is. Returns notes on the columns whose
/// reading the others decided.
pub fn read(
    columns: &mut [Column],
    habit: Habit,
    options: &Options,
    place: impl Fn(usize) -> String + Sync,
) -> Vec<String> {
    let trials: Vec<Option<Trial>> = columns
        .par_iter()
        .map(|column| trial(column, false, habit).or_else(|| trial(column, true, habit)))
        .collect();
    let agreed = [false, true].map(|dates| {
        let mut votes = trials
            .iter()
            .flatten()
            .filter(|trial| trial.dates == dates)
            .filter_map(|trial| trial.better);
        votes.next().filter(|first| votes.all(|other| other == *first))
    });
    let notes = columns.par_iter_mut().zip(trials).filter_map(|(column, trial)| {
        let mut note = None;
        let values = match (column.cells.iter().position(|cell| is_error(cell)), trial) {
            (Some(cell), _) => {
                Err((cell, "is a spreadsheet's error; correct it or empty it".into()))
            }
            (None, None) => Ok(column.cells.iter().map(|cell| text(cell)).collect()),
            (None, Some(trial)) => {
                let told = if trial.dates {
                    options.dates.map(|order| order as usize)
                } else {
                    options.decimal.map(|mark| mark as usize)
                };
                let reading = told.map_or_else(
                    || trial.choose(column, agreed[usize::from(trial.dates)], habit, &mut note),
                    Ok,
                );
                reading.and_then(|reading| trial.values(column, reading, told.is_some()))
            }
        };
        column.values = values.map_err(|(cell, why)| {
            let row = column.rows.iter().position(|other| *other as usize == cell).unwrap_or(0);
            format!("{}: {:?} in `{}` {why}", place(row), column.cells[cell], column.name)
        });
        note
    });
    notes.collect()
}

fn text(cell: &str) -> Term {
    if cell.is_empty() { Term::Null } else { cell.into() }
}

/// The cell that puts a column in doubt, and why.
type Doubt = (usize, String);

impl Trial {
    /// Picks a reading, where the user named none.
    fn choose(
        &self,
        column: &Column,
        agreed: Option<usize>,
        habit: Habit,
        note: &mut Option<String>,
    ) -> Result<usize, Doubt> {
        let differs = |cell: &usize| matches!([&self.read[0][*cell], &self.read[1][*cell]], [Some(a), Some(b)] if a != b);
        let plain = !self.dates && habit == Habit::Points;
        let Some(cell) =
            (0..column.cells.len()).find(differs).filter(|_| self.better.is_none() && !plain)
        else {
            return Ok(self.better.unwrap_or(0));
        };
        let option = if self.dates {
            "--dates day-first or month-first"
        } else {
            "--decimal point or comma"
        };
        let (written, name) = (&column.cells[cell], &column.name);
        let usual =
            (!self.dates && habit == Habit::MostlyPoints && !written.contains(',')).then_some(0);
        let reading = agreed
            .or(usual)
            .ok_or_else(|| (cell, format!("can be read in two ways; pass {option}")))?;
        if let Some((value, _)) =
            self.read[reading][cell].as_ref().filter(|_| Some(reading) != usual)
        {
            *note = Some(format!(
                "read {written:?} in `{name}` as {value}, to match the other columns"
            ));
        }
        Ok(reading)
    }

    fn values(mut self, column: &Column, reading: usize, told: bool) -> Result<Vec<Term>, Doubt> {
        let (own, other) = (std::mem::take(&mut self.read[reading]), &self.read[1 - reading]);
        let unit = own.iter().flatten().find_map(|(_, unit)| *unit);
        let remedy = format!("correct it, or pass --kind '{}=category'", column.name);
        let value = |(cell, read): (usize, Option<Read>)| match read {
            Some((value, own)) if own == unit || (own.is_none() && unit != Some('%')) => Ok(value),
            None if other[cell].is_none() => Ok(text(&column.cells[cell])),
            None if told => Err((cell, "is not written as the options say".into())),
            _ => Err((cell, format!("is not written like the rest of its column; {remedy}"))),
        };
        own.into_iter().enumerate().map(value).collect()
    }
}
