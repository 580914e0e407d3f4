//! Reads problems as a task does: by its own names for fields, and by their kinds.
//!
//! Every row is checked here, before anything is solved or stored.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use rayon::prelude::*;

use super::compute::compute;
use super::embed::Embeddings;
use super::error::listed;
use super::keeper::View;
use super::problems::{Column, Problems, Rows};
use super::settle::Settler;
use super::{Agent, Error, Limits, Result, lint, names};
use crate::recall::{Field, Index, Kind, Misfit, Schema, Survey, each_value, is_reserved, numbers};
use crate::term::{Record, Term, Text};
use crate::theory::{Use, suggest};

/// Problems that are ready to solve or store.
pub struct Intake {
    pub given: Problems,
    rows: Conformed,
    pub embeddings: Embeddings,
    /// The answer of each row, when teaching. It is null where a row has none.
    pub answers: Vec<Term>,
    /// How they were read. When teaching, it is what the task should remember.
    pub schema: Schema,
    /// The paths that they have.
    pub paths: Vec<Text>,
    pub warnings: Vec<String>,
}

enum Conformed {
    Records(Vec<Term>),
    /// For each name, the column's number in the table and the value of each of its cells.
    Table(Arc<[Text]>, Vec<(usize, Vec<Term>)>),
}

impl Intake {
    pub fn problem(&self, row: usize) -> Term {
        let problem = match (&self.rows, &*self.given.rows) {
            (Conformed::Records(records), _) => records[row].clone(),
            (Conformed::Table(names, columns), Rows::Table(table)) => {
                let values = columns
                    .iter()
                    .map(|(number, values)| values[table[*number].rows[row] as usize].clone());
                Record::with_names(names.clone(), values.collect()).into()
            }
            _ => unreachable!("a table is conformed from a table"),
        };
        self.embeddings.add_to(problem, row)
    }
}

impl Agent {
    /// Reads problems for a task. With `answer`, they are cases whose answers are in that field.
    pub(super) async fn intake(
        &self,
        view: &View,
        task: &str,
        given: Problems,
        answer: Option<&str>,
    ) -> Result<Intake> {
        let index = view.precedents[task].clone();
        self.read_by(index, view.in_force.knowledge.reads(task), given, answer).await
    }

    /// The same, for a task with these precedents whose rules read these fields.
    pub(super) async fn read_by(
        &self,
        index: Index,
        reads: Arc<BTreeMap<Text, Use>>,
        given: Problems,
        answer: Option<&str>,
    ) -> Result<Intake> {
        let (answer, limits, small) = (answer.map(Text::from), self.limits, given.len() == 1);
        let (teaching, precedents) = (answer.is_some(), index.clone());
        let work = move || {
            let kinds = Settler::new(&given, &index, teaching);
            Reader { given: &given, known: &index.schema, reads: &reads, limits, teaching, kinds }
                .read(answer.as_deref())
        };
        let intake = if small { work() } else { compute(work).await }?;
        self.embed(intake, &precedents, teaching).await
    }
}

struct Reader<'a> {
    given: &'a Problems,
    /// The task's schema before these problems.
    known: &'a Schema,
    reads: &'a BTreeMap<Text, Use>,
    limits: Limits,
    teaching: bool,
    kinds: Settler<'a>,
}

/// The rows, their answers, and the paths that they have, in order.
type Read = (Conformed, Vec<Term>, Vec<Text>);

impl Reader<'_> {
    fn read(mut self, answer: Option<&str>) -> Result<Intake> {
        let (rows, answers, paths) = match &*self.given.rows {
            Rows::Table(columns) => self.table(columns, answer)?,
            Rows::Records(records) => self.records(records, answer)?,
        };
        let Settler { schema, mut warnings, .. } = self.kinds;
        warnings.extend(lint::fields(self.reads, &schema, &paths, self.given.file.is_some()));
        warnings.extend(names::slips(&paths, self.known, self.reads));
        let (given, embeddings) = (self.given.clone(), Embeddings::default());
        Ok(Intake { given, rows, embeddings, answers, schema, paths, warnings })
    }

    fn table(&mut self, columns: &[Column], answer: Option<&str>) -> Result<Read> {
        self.check_table_size(columns)?;
        let header: Vec<Text> = columns.iter().map(|column| column.name.clone()).collect();
        let answer = self.answer_name(answer, &header)?;
        let aliases = names::aliases(&header, self.known.fields.keys().chain(self.reads.keys()));
        let fields = header.iter().zip(0..).filter(|(name, _)| Some(*name) != answer.as_ref());
        let fields: BTreeMap<Text, usize> = fields
            .map(|(name, number)| (aliases.get(name).unwrap_or(name).clone(), number))
            .collect();
        let names: Vec<Text> = fields.keys().cloned().collect();
        if let Some(lack) = names::missing(&names, self.known, self.reads, self.teaching)
            .filter(|_| !self.given.allow_missing)
        {
            return Err(Error::Input(format!(
                "{} {lack}\n  pass --allow-missing to go on without",
                self.given.name()
            )));
        }

        let surveys = fields
            .par_iter()
            .filter(|(name, _)| !is_reserved(name))
            .map(|(name, number)| (name.clone(), survey(&columns[*number])));
        self.kinds.fields(&surveys.collect(), answer.as_deref(), true)?;
        let values = fields.par_iter().map(|(name, number)| {
            let field = self.kinds.schema.fields.get(name).copied();
            Ok((*number, self.cells(&columns[*number], field, false)?))
        });
        let values = values.collect::<Vec<Result<_>>>().into_iter().collect::<Result<_>>()?;

        let mut truths = Vec::new();
        if let Some(column) =
            columns.iter().find(|column| self.teaching && Some(&column.name) == answer.as_ref())
        {
            let survey = survey(column);
            self.kinds.answer(&column.name, &survey)?;
            let values = self.cells(column, self.kinds.schema.answer_field(), true)?;
            truths = column.rows.iter().map(|cell| values[*cell as usize].clone()).collect();
            clear_gaps(&mut truths, &survey);
        }
        Ok((Conformed::Table(names.clone().into(), values), truths, names))
    }

    /// The value of each of a column's cells.
    fn cells(&self, column: &Column, field: Option<Field>, answers: bool) -> Result<Vec<Term>> {
        let doubt = |doubt: &String| Error::Input(doubt.clone());
        let Some(field) = field else { return column.values.as_ref().cloned().map_err(doubt) };
        let respell = match field.kind {
            _ if answers => Field::respell_answer,
            Kind::Vector => Field::respell_vector,
            _ => Field::respell,
        };
        let labels = field.has_labels() || (answers && field.kind == Kind::Category);
        let is_label = |cell: &str| {
            labels
                || (field.kind == Kind::Category
                    && (cell.contains(['e', 'E', '(']) || cell.ends_with('-')))
        };
        let read = match &column.values {
            _ if field.is_verbatim() => None,
            Err(_) if labels && field.evidence == Field::CHOSEN => None,
            values => Some(values.as_ref().map_err(doubt)?),
        };
        let value = |(number, cell): (usize, &Text)| {
            let value = match read.map(|values| &values[number]) {
                // A label such as `1E2` or `18-` is no quantity. Only a decimal comma is read in one.
                Some(value)
                    if is_label(cell)
                        && let Some(number) = value.as_f64() =>
                {
                    without_decimal_comma(cell, number)
                }
                Some(value) => value.clone(),
                None => Term::Text(cell.clone()),
            };
            let row =
                || column.rows.iter().position(|other| *other as usize == number).unwrap_or(0);
            match if value.is_null() { Ok(None) } else { respell(field, &value) } {
                Ok(respelled) => Ok(respelled.unwrap_or(value)),
                Err(Misfit(kind)) => {
                    Err(self.misfit(row(), &column.name, kind, &cell.as_str().into()))
                }
            }
        };
        column.cells.iter().enumerate().map(value).collect()
    }

    fn records(&mut self, records: &[Term], answer: Option<&str>) -> Result<Read> {
        let names =
            records.iter().filter_map(Term::as_record).flat_map(|record| record.names().iter());
        let names: Vec<Text> = names.collect::<BTreeSet<_>>().into_iter().cloned().collect();
        let answer = self.answer_name(answer, &names)?;
        let aliases = names::aliases(&names, self.known.fields.keys());

        let (mut records, mut truths) = (records.to_vec(), Vec::new());
        let mut surveys = BTreeMap::<Text, Survey>::new();
        for (row, problem) in records.iter_mut().enumerate() {
            self.limits.check(problem).map_err(|excess| self.too_large(row, &excess))?;
            if let Term::Record(record) = problem {
                truths.extend(
                    answer
                        .as_ref()
                        .map(|answer| Arc::make_mut(record).take(answer))
                        .filter(|_| self.teaching),
                );
                rename(record, &aliases);
            }
            each_value("", problem, &mut |path, value| match surveys.get_mut(path) {
                Some(survey) => survey.add_whole(value, 1),
                None => surveys.entry(path.into()).or_default().add_whole(value, 1),
            });
        }
        self.kinds.fields(&surveys, answer.as_deref(), self.teaching)?;
        for (row, problem) in records.iter_mut().enumerate() {
            if let Some((path, kind, value)) = self.kinds.schema.conform("", problem) {
                return Err(self.misfit(row, &path, kind, &value));
            }
        }
        if let Some(name) = answer.filter(|_| self.teaching) {
            let mut survey = Survey::default();
            truths.iter().filter(|truth| !truth.is_null()).for_each(|truth| survey.add(truth, 1));
            self.kinds.answer(&name, &survey)?;
            clear_gaps(&mut truths, &survey);
            for (row, truth) in truths.iter_mut().enumerate() {
                self.kinds
                    .schema
                    .conform_answer(truth)
                    .map_err(|Misfit(kind)| self.misfit(row, &name, kind, truth))?;
            }
        }
        Ok((Conformed::Records(records), truths, surveys.into_keys().collect()))
    }

    /// The field that holds answers. An ask leaves out the one that the task was taught from.
    fn answer_name(&self, wanted: Option<&str>, given: &[Text]) -> Result<Option<Text>> {
        let is_field = |name: &Text| self.known.fields.contains_key(name);
        let Some(wanted) = wanted else {
            let taught = self.known.answer.as_ref().and_then(|(name, _)| names::find(name, given));
            return Ok(taught.filter(|name| !is_field(name)).cloned());
        };
        let why = match names::find(wanted, given) {
            Some(name) if is_field(name) => format!(
                "`{name}` is a field of this task's problems; to answer it, teach another task"
            ),
            Some(name) => return Ok(Some(name.clone())),
            None => {
                let (columns, hint) =
                    (listed(given, 500), suggest(wanted, given.iter().map(Text::as_str)));
                format!(
                    "there is no column `{wanted}` in {}; the columns are {columns}{hint}",
                    self.given.name()
                )
            }
        };
        Err(Error::Input(why))
    }

    fn check_table_size(&self, columns: &[Column]) -> Result<()> {
        let widest = |column: &Column| column.cells.iter().map(Text::len).max().unwrap_or(0);
        let fits = |cells: &dyn Fn(&Column) -> usize| {
            self.limits.check_size(
                columns.iter().map(|column| column.name.len() + 6 + cells(column)).sum(),
            )
        };
        if fits(&widest).is_ok() {
            return Ok(());
        }
        (0..self.given.len()).try_for_each(|row| {
            fits(&|column| column.cells[column.rows[row] as usize].len())
                .map_err(|excess| self.too_large(row, &excess))
        })
    }

    fn too_large(&self, row: usize, excess: &str) -> Error {
        Error::Input(format!("{}: {excess}", self.given.place(row)))
    }

    fn misfit(&self, row: usize, path: &str, kind: Kind, value: &Term) -> Error {
        let shown = value.as_str().map_or_else(|| value.to_string(), |text| format!("{text:?}"));
        if let Some(field) = self.kinds.schema.fields.get(path).filter(|_| kind == Kind::Vector) {
            let size = if field.length > 0 { format!("{} ", field.length) } else { String::new() };
            let fault = match numbers(value) {
                Some(numbers) => format!("this one has {}", numbers.len()),
                None => format!("{shown:.60} is not a list of numbers"),
            };
            let place = self.given.place(row);
            return Error::Input(format!(
                "{place}: `{path}` holds vectors of {size}numbers, and {fault}"
            ));
        }
        let remedy = match kind {
            _ if self.teaching || !self.known.fields.contains_key(path) => {
                format!("; correct it, or pass --kind '{path}=category'")
            }
            Kind::Date => "; write it as 2024-01-31".into(),
            _ => String::new(),
        };
        Error::Input(format!(
            "{}: `{path}` holds {kind}s, and {shown:.60} is not one{remedy}",
            self.given.place(row)
        ))
    }
}

/// The cell with a point for its comma, if that spells the number that it was read as.
fn without_decimal_comma(cell: &str, number: f64) -> Term {
    let pointed = cell.replacen(',', ".", 1);
    if pointed.parse() == Ok(number) { &pointed } else { cell }.into()
}

/// Among numeric answers, a marker such as `NA` is no answer.
fn clear_gaps(answers: &mut [Term], survey: &Survey) {
    if survey.has_gaps_among_numbers() {
        let gaps = answers
            .iter_mut()
            .filter(|answer| answer.as_str().is_some_and(Kind::stands_for_nothing));
        gaps.for_each(|answer| *answer = Term::Null);
    }
}

fn rename(record: &mut Arc<Record>, aliases: &HashMap<Text, Text>) {
    if record.fields().any(|(name, _)| aliases.contains_key(name)) {
        let fields = record
            .fields()
            .map(|(name, value)| (aliases.get(name).unwrap_or(name).clone(), value.clone()));
        *record = Record::new(fields.collect()).expect("an alias is no given name").into();
    }
}

fn survey(column: &Column) -> Survey {
    let mut counts = vec![0; column.cells.len()];
    column.rows.iter().for_each(|cell| counts[*cell as usize] += 1);
    let mut survey = Survey::default();
    for (cell, times) in counts.into_iter().enumerate().filter(|(_, times)| *times > 0) {
        match column.values.as_ref().map(|values| &values[cell]) {
            Ok(Term::Null) => {}
            Ok(value) => survey.add_whole(value, times),
            Err(_) => survey.add_whole(&Term::Text(column.cells[cell].clone()), times),
        }
    }
    survey
}
