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
        [label] => {
            let label = cell(label, last).trim_end_matches(':').to_lowercase();
            LABELS.contains(&label.as_str()) && numbers.iter().any(|column| adds_up(column))
        }
        [] => {
            let telling =
                numbers.len() > 1 || columns.iter().any(|column| is_word(&cell(column, 0)));
            let gaps = (1..columns.len()).contains(&numbers.len());
            telling && gaps && last > 2 && numbers.iter().all(|column| adds_up(column))
        }
        _ => false,
    };
    for column in columns.iter_mut().filter(|_| is_total) {
        let taken = column.rows.pop();
        column.cells.pop_if(|_| taken > column.rows.iter().max().copied());
    }
    is_total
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
