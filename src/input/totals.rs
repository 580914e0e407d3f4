//! Recognises a last row that sums up the others.

use super::numbers;
use crate::Column;

const LABELS: [&str; 10] = [
    "total",
    "totals",
    "grand total",
    "sum",
    "summe",
    "gesamt",
    "totaal",
    "totale",
    "suma",
    "somme",
];

/// Takes the last row out if it holds totals: some column adds up to it, and its only text is a label.
/// With no label, all of its numbers must be sums, and it must have gaps that make chance unlikely.
pub fn take(columns: &mut [Column]) -> bool {
    let Some(last) = columns
        .first()
        .and_then(|column| column.rows.len().checked_sub(1))
        .filter(|last| *last > 1)
    else {
        return false;
    };
    let cell = |column: &Column, row: usize| column.cells[column.rows[row] as usize].clone();
    let is_word =
        |cell: &str| !cell.is_empty() && numbers::READINGS.iter().all(|read| read(cell).is_none());
    let (words, numbers): (Vec<&Column>, Vec<&Column>) = columns
        .iter()
        .filter(|column| !cell(column, last).is_empty())
        .partition(|column| is_word(&cell(column, last)));
    let is_total = match &words[..] {
        [label] => is_label(&cell(label, last)) && numbers.iter().any(|column| adds_up(column)),
        [] => {
            let telling =
                numbers.len() > 1 || columns.iter().any(|column| is_word(&cell(column, 0)));
            let gaps = (1..columns.len()).contains(&numbers.len());
            telling && gaps && last > 2 && numbers.iter().all(|column| adds_up(column))
        }
        _ => false,
    };
    if is_total {
        pop(columns);
        while columns.iter().all(|column| {
            column.rows.last().is_some_and(|cell| column.cells[*cell as usize].is_empty())
        }) {
            pop(columns);
        }
    }
    is_total
}

/// One of the last few rows that starts with a label of totals, as no row before it does.
pub fn labelled(columns: &[Column]) -> Option<usize> {
    let column = columns.first()?;
    let label = column.cells.iter().position(|cell| is_label(cell))?;
    column
        .rows
        .iter()
        .position(|cell| *cell as usize == label)
        .filter(|row| *row > 1 && row + 4 >= column.rows.len())
}

fn is_label(cell: &str) -> bool {
    LABELS.iter().any(|label| label.eq_ignore_ascii_case(cell.trim_end_matches(':')))
}

fn pop(columns: &mut [Column]) {
    for column in columns {
        let taken = column.rows.pop();
        column.cells.pop_if(|_| taken > column.rows.iter().max().copied());
    }
}

/// Whether the column's last number is the sum of the others, but for their rounding.
fn adds_up(column: &Column) -> bool {
    numbers::READINGS.iter().any(|read| {
        let values: Vec<f64> = column
            .cells
            .iter()
            .map(|cell| read(cell).and_then(|(value, _)| value.as_f64()).unwrap_or(0.0))
            .collect();
        let mut rows = column.rows.iter().map(|cell| values[*cell as usize]);
        let total = rows.next_back().unwrap_or(0.0);
        total != 0.0 && (rows.sum::<f64>() / total - 1.0).abs() < 1e-4
    })
}
