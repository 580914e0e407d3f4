//! Problems in bulk, as they were given: records, or the columns of a table.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeSeed;

use super::versions::Occasion;
use super::{AnswerColumns, Error, Result};
use crate::recall::Kind;
use crate::term::{JsonSeed, MAX_NESTING, Record, Term, Text};

/// One column of a table, with each different cell held once.
#[derive(Clone, Debug)]
pub struct Column {
    /// The name in the header.
    pub name: Text,
    /// The different cells as they were written, in the order that they first occur.
    pub cells: Vec<Text>,
    /// What each of `cells` stands for, or why that is in doubt. An empty cell is [`Term::Null`].
    pub values: std::result::Result<Vec<Term>, String>,
    /// For each row, an index in `cells`.
    pub rows: Vec<u32>,
}

#[derive(Clone, Debug)]
pub(super) enum Rows {
    Records(Vec<Term>),
    Table(Vec<Column>),
}

/// Problems to ask or, with their answers in one field, cases to teach.
///
/// [`input::read`](crate::input::read) makes these from a file. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Problems {
    pub(super) rows: Arc<Rows>,
    pub(super) file: Option<Arc<File>>,
    pub(super) kinds: Vec<(Text, Kind)>,
    pub(super) allow_missing: bool,
    pub(super) embedder: Option<Text>,
    /// They came as a table with an agent's answers in it.
    pub(super) answered: bool,
}

/// Where problems were read from.
#[derive(Debug)]
pub(super) struct File {
    pub name: String,
    /// The line that each row starts on.
    pub lines: Vec<u32>,
}

impl Problems {
    /// Problems from anything that serializes as JSON objects, such as structs or `json!` values.
    ///
    /// # Errors
    /// One of them is not an object.
    pub fn new(problems: impl IntoIterator<Item = impl Serialize>) -> Result<Problems> {
        Ok(Problems::records(
            problems.into_iter().map(|problem| to_record(&problem)).collect::<Result<Vec<_>>>()?,
        ))
    }

    /// Problems that are records already.
    pub fn records(records: impl IntoIterator<Item = Record>) -> Problems {
        Problems::of(Rows::Records(records.into_iter().map(Term::from).collect()))
    }

    /// The rows of a table. Its [`AnswerColumns`], if it has them, are no fields.
    ///
    /// # Panics
    /// If the columns differ in length, share a name, or have rows that point at no cell.
    pub fn table(mut columns: Vec<Column>) -> Problems {
        let names: foldhash::HashSet<&Text> = columns.iter().map(|column| &column.name).collect();
        assert_eq!(names.len(), columns.len(), "a table's columns have different names");
        for Column { rows, cells, values, .. } in &columns {
            let sound = rows.iter().max().is_none_or(|cell| (*cell as usize) < cells.len())
                && values.iter().all(|values| values.len() == cells.len());
            assert!(
                sound && rows.len() == columns[0].rows.len(),
                "a table's columns have a cell for each row"
            );
        }
        let added = AnswerColumns::find(&columns);
        if let Some(added) = added {
            let mut numbers = 0..;
            columns.retain(|_| !numbers.next().is_some_and(|number| added.contains(number)));
        }
        Problems { answered: added.is_some(), ..Problems::of(Rows::Table(columns)) }
    }

    fn of(rows: Rows) -> Problems {
        Problems {
            rows: rows.into(),
            file: None,
            kinds: Vec::new(),
            allow_missing: false,
            embedder: None,
            answered: false,
        }
    }

    /// Says which file the rows came from, and on which line each starts. Messages then name those,
    /// and teaching skips the rows that it has had from a file before.
    #[must_use]
    pub fn in_file(self, name: &str, lines: Vec<u32>) -> Problems {
        Problems { file: Some(File { name: name.into(), lines }.into()), ..self }
    }

    /// Sets a field's kind, in place of the one that would be inferred. Nested names are joined by dots.
    #[must_use]
    pub fn kind(mut self, field: &str, kind: Kind) -> Problems {
        self.kinds.push((field.into(), kind));
        self
    }

    /// Accepts a table that lacks columns which the task relies on. They are then absent fields.
    #[must_use]
    pub fn allow_missing(self, allow_missing: bool) -> Problems {
        Problems { allow_missing, ..self }
    }

    /// Has the task embed its text fields with a sentence model, from these cases on. `model` is a
    /// folder, or a name on the Hugging Face hub such as [`DEFAULT_EMBEDDER`](crate::DEFAULT_EMBEDDER),
    /// which is downloaded if need be. Nothing else ever downloads a model.
    ///
    /// The call that gets these problems fails in a build without the `embed` feature, and if the
    /// task has precedents that were not embedded by this model.
    #[must_use]
    pub fn embed(self, model: &str) -> Problems {
        Problems { embedder: Some(model.into()), ..self }
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        match &*self.rows {
            Rows::Records(records) => records.len(),
            Rows::Table(columns) => columns.first().map_or(0, |column| column.rows.len()),
        }
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(super) fn has_field(&self, name: &str) -> bool {
        match &*self.rows {
            Rows::Records(records) => records.iter().any(|record| record.get(name).is_some()),
            Rows::Table(columns) => columns.iter().any(|column| column.name == name),
        }
    }

    pub(super) fn is_table(&self) -> bool {
        matches!(*self.rows, Rows::Table(_))
    }

    pub(super) fn name(&self) -> &str {
        self.file
            .as_ref()
            .map_or(if self.len() == 1 { "the problem" } else { "the problems" }, |file| &file.name)
    }

    /// Of the version that comes with so many new cases, and so many that were known.
    pub(super) fn occasion(&self, verb: &str, task: &str, new: usize, known: usize) -> Occasion {
        let skipped = if known > 0 { format!(" beside {known} known") } else { String::new() };
        let file = || self.file.as_ref().map(|file| file.name.as_str().into()).unwrap_or_default();
        Occasion {
            reason: format!("{verb} {task}: {}{skipped}", super::error::counted(new, "case")),
            cases: (new + known > 0).then(file),
            repeats: Vec::new(),
        }
    }

    /// Where a row is, for a message.
    pub(super) fn place(&self, row: usize) -> String {
        match self.file.as_ref().and_then(|file| file.lines.get(row)) {
            Some(line) => format!("{}, line {line}", self.name()),
            None if self.len() == 1 => self.name().into(),
            None => format!("row {} of {}", row + 1, self.name()),
        }
    }
}

pub(super) fn to_term(value: &impl Serialize) -> Result<Term> {
    let term = serde_json::to_value(value)
        .and_then(|json| JsonSeed::new(MAX_NESTING, "").deserialize(json));
    term.map_err(|error| Error::Input(error.to_string()))
}

fn to_record(problem: &impl Serialize) -> Result<Record> {
    match to_term(problem)? {
        Term::Record(record) => Ok(Arc::unwrap_or_clone(record)),
        other => Err(Error::Input(format!(
            "a problem is an object such as {{\"age\": 40}}, and not {:.40}",
            other.to_string()
        ))),
    }
}
