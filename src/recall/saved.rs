//! The stored form of a sealed segment. Bytes and bounds are made again when it is loaded.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;

use super::column::{Column, NONE, Symbols, Values};
use super::kinds::{Field, Kind};
use super::schema::Schema;
use super::segment::{Origin, Row, SEGMENT_ROWS, Segment};
use super::vectors::Vectors;
use crate::memory::EpisodeId;
use crate::memory::{Terms, codec};

/// A row is its episode, its problem, how long after the episode it became evidence (40 bits), its
/// answer (16) and its origin (8).
const ROW_BYTES: usize = 24;
const ORIGINS: [Origin; 6] = [
    Origin::Taught,
    Origin::Lived,
    Origin::Feedback,
    Origin::Asked,
    Origin::Audited,
    Origin::Teacher,
];

/// Arrays are little-endian bytes, which are copied where a list would be decoded item by item.
#[derive(Serialize, Deserialize)]
struct Saved<'a> {
    #[serde(borrow)]
    rows: &'a Bytes,
    answers: usize,
    notes: usize,
    /// Each row's note, unless there is only one.
    noted: Vec<u16>,
    times: Vec<(u64, i64)>,
    columns: Vec<SavedColumn<'a>>,
    /// The answers, the notes, and then the symbols of each column.
    terms: Terms<'a>,
}

#[derive(Serialize, Deserialize)]
struct SavedColumn<'a> {
    path: &'a str,
    symbols: usize,
    /// Of 64 bits, or of 32 in vectors.
    #[serde(borrow)]
    numbers: &'a Bytes,
    /// One byte a row if there are fewer than 256 values, and else two.
    #[serde(borrow)]
    codes: &'a Bytes,
}

impl Segment {
    pub fn save(&self) -> Vec<u8> {
        let mut rows = Vec::with_capacity(self.len() * ROW_BYTES);
        for row in &self.rows {
            let rest = (row.since - row.episode.position()) << 24
                | u64::from(row.answer) << 8
                | row.origin as u64;
            rows.extend_from_slice(
                [row.episode.0, row.problem, rest].map(u64::to_le_bytes).as_flattened(),
            );
        }
        let mut terms = Terms::default();
        self.answers.iter().chain(&self.notes).for_each(|term| terms.push(term));
        let mut arrays = Vec::new();
        for column in &self.columns {
            let codes: Vec<u8> = match column.values.len() {
                ..256 => column.codes.iter().map(|code| *code as u8).collect(),
                _ => column.codes.iter().flat_map(|code| code.to_le_bytes()).collect(),
            };
            arrays.push(match &column.values {
                Values::Numbers { values, .. } => {
                    (0, values.iter().flat_map(|value| value.to_le_bytes()).collect(), codes)
                }
                Values::Symbols { values, .. } => {
                    (values.iter().map(|symbol| terms.push(symbol)).count(), Vec::new(), codes)
                }
                Values::Vectors(vectors) => {
                    (0, vectors.numbers().iter().flat_map(|x| x.to_le_bytes()).collect(), codes)
                }
            });
        }
        let columns =
            self.columns.iter().zip(&arrays).map(|(column, (symbols, numbers, codes))| {
                SavedColumn {
                    path: &column.path,
                    symbols: *symbols,
                    numbers: Bytes::new(numbers),
                    codes: Bytes::new(codes),
                }
            });
        codec::encode(&Saved {
            rows: Bytes::new(&rows),
            answers: self.answers.len(),
            notes: self.notes.len(),
            noted: self
                .rows
                .iter()
                .take_while(|_| self.notes.len() > 1)
                .map(|row| row.note)
                .collect(),
            times: self.times.clone(),
            columns: columns.collect(),
            terms,
        })
    }

    /// Loads a segment, unless the bytes are not one.
    pub fn load(bytes: &[u8], schema: &Schema) -> Option<Arc<Segment>> {
        let saved: Saved = codec::decode(bytes)?;
        let mut terms = saved.terms.read()?;
        let mut symbols = |count: usize| {
            Some(terms.by_ref().take(count).collect::<Symbols>())
                .filter(|found| found.len() == count)
        };
        let rows = Some(saved.rows.as_chunks::<ROW_BYTES>().0)
            .filter(|rows| (1..=SEGMENT_ROWS).contains(&rows.len()))?;
        let mut segment = Segment::default();
        segment.answers = symbols(saved.answers)?;
        (segment.notes, segment.times) = (symbols(saved.notes)?, saved.times);
        segment.rows.reserve_exact(rows.len());
        for (row, note) in rows.iter().zip(saved.noted.into_iter().chain(std::iter::repeat(0))) {
            let [episode, problem, rest] =
                [0, 1, 2].map(|word| u64::from_le_bytes(row.as_chunks().0[word]));
            let (episode, answer) = (
                EpisodeId(episode),
                Some((rest >> 8) as u16).filter(|answer| usize::from(*answer) < saved.answers)?,
            );
            segment.push_row(Row {
                episode,
                since: episode.position() + (rest >> 24),
                problem,
                answer,
                note: Some(note).filter(|note| usize::from(*note) < saved.notes)?,
                origin: *ORIGINS.get(rest as u8 as usize)?,
            });
        }
        for column in saved.columns {
            let field = schema.fields.get(column.path).copied();
            let values = match column.numbers.as_chunks().0 {
                _ if let Some(Field { kind: Kind::Vector, length, .. }) = field => {
                    Values::Vectors(vectors(column.numbers, length as usize)?)
                }
                [] => Values::symbols(symbols(column.symbols)?),
                numbers => {
                    let each = numbers.iter().map(|bytes| f64::from_le_bytes(*bytes));
                    each.clone().all(f64::is_finite).then(|| Values::numbers(each.collect()))?
                }
            };
            let codes: Vec<u16> = match values.len() {
                ..256 => column
                    .codes
                    .iter()
                    .map(|code| if *code == u8::MAX { NONE } else { u16::from(*code) })
                    .collect(),
                _ => column
                    .codes
                    .as_chunks()
                    .0
                    .iter()
                    .map(|bytes| u16::from_le_bytes(*bytes))
                    .collect(),
            };
            let highest = codes.iter().fold(0, |highest, code| highest.max(code.wrapping_add(1)));
            if codes.len() != rows.len()
                || usize::from(highest) > values.len()
                || values.len() > rows.len()
            {
                return None;
            }
            let column = Column::new(column.path.into(), field, values, codes);
            // A row has one value for a path.
            let overlaps = |other: usize| {
                let mut both = segment.columns[other].codes.iter().zip(&column.codes);
                segment.columns[other].is_numeric() == column.is_numeric()
                    || both.any(|(a, b)| *a != NONE && *b != NONE)
            };
            if [false, true]
                .into_iter()
                .filter_map(|numeric| segment.column(&column.path, numeric))
                .any(overlaps)
            {
                return None;
            }
            segment.push_column(column);
        }
        Some(segment.finish())
    }
}

fn vectors(bytes: &[u8], length: usize) -> Option<Vectors> {
    let numbers: Vec<f32> = bytes.as_chunks().0.iter().map(|x| f32::from_le_bytes(*x)).collect();
    (length > 0 && numbers.len().is_multiple_of(length) && numbers.iter().all(|x| x.is_finite()))
        .then(|| {
            let mut vectors = Vectors::default();
            numbers.chunks(length).for_each(|vector| vectors.push(vector));
            vectors
        })
}
