//! Reads problems as a task does: by its fields' names and kinds, inferring those that are new.
//!
//! Every row is checked here, before anything is solved or stored.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;

use super::compute::compute;
use super::error::listed;
use super::keeper::View;
use super::problems::{Column, Problems, Rows};
use super::{Agent, Error, Limits, Result, lint};
use crate::recall::{FACTS, Field, Index, Kind, Schema, Survey, each_leaf};
use crate::reflect::Knowledge;
use crate::term::{Record, Term, Text};
use crate::theory::suggest;

/// Problems that are ready to solve or store.
pub struct Intake {
    pub given: Problems,
    rows: Conformed,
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
        match (&self.rows, &*self.given.rows) {
            (Conformed::Records(records), _) => records[row].clone(),
            (Conformed::Table(names, columns), Rows::Table(table)) => {
                let values = columns
                    .iter()
                    .map(|(number, values)| values[table[*number].rows[row] as usize].clone());
                Record::with_names(names.clone(), values.collect()).into()
            }
            _ => unreachable!("a table is conformed from a table"),
        }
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
        let (index, knowledge) = (view.precedents[task].clone(), view.in_force.knowledge.clone());
        let (task, answer, limits, small) =
            (Text::from(task), answer.map(Text::from), self.limits, given.len() == 1);
        let work = move || {
            let schema = Schema::clone(&index.schema);
            Reader {
                given: &given,
                task: &task,
                index: &index,
                knowledge: &knowledge,
                limits,
                teaching: answer.is_some(),
                schema,
            }
            .read(answer.as_deref())
        };
        if small { work() } else { compute(work).await }
    }
}

struct Reader<'a> {
    given: &'a Problems,
    task: &'a str,
    index: &'a Index,
    knowledge: &'a Knowledge,
    limits: Limits,
    teaching: bool,
    schema: Schema,
}

/// Ignores case, and how words are joined.
fn loosely(name: &str) -> String {
    name.chars().filter(|c| !matches!(c, ' ' | '_' | '-')).flat_map(char::to_lowercase).collect()
}

/// The name itself if it is known, or else the one known name that differs from it only loosely.
fn find<'a>(name: &str, known: impl Iterator<Item = &'a Text> + Clone) -> Option<&'a Text> {
    known.clone().find(|other| *other == name).or_else(|| {
        let name = loosely(name);
        let mut alike = known.filter(|other| loosely(other) == name);
        alike.next().filter(|first| alike.all(|other| other == *first))
    })
}

impl Reader<'_> {
    fn read(mut self, answer: Option<&str>) -> Result<Intake> {
        let (rows, answers, surveys) = match &*self.given.rows {
            Rows::Table(columns) => self.table(columns, answer)?,
            Rows::Records(records) => self.records(records, answer)?,
        };
        let paths = surveys.into_keys().collect();
        let mut intake = Intake {
            given: self.given.clone(),
            rows,
            answers,
            schema: Schema::default(),
            paths,
            warnings: Vec::new(),
        };
        self.check_sizes(&intake)?;
        let reads = self.knowledge.reads(self.task);
        let present = if let Conformed::Table(names, _) = &intake.rows {
            names.to_vec()
        } else {
            intake.paths.clone()
        };
        intake.warnings = lint::fields(&reads, &self.schema, &present, self.given.file.is_some());
        Ok(Intake { schema: self.schema, ..intake })
    }

    fn table(
        &mut self,
        columns: &[Column],
        answer: Option<&str>,
    ) -> Result<(Conformed, Vec<Term>, BTreeMap<Text, Survey>)> {
        let answer = self.answer_name(answer, columns.iter().map(|column| &column.name))?;
        let (answers, mut fields): (Vec<_>, Vec<_>) = columns
            .iter()
            .enumerate()
            .partition(|(_, column)| Some(&column.name) == answer.as_ref());
        let names =
            self.known_names(&fields.iter().map(|(_, column)| &column.name).collect::<Vec<_>>());
        self.check_columns(&names)?;
        let mut named: Vec<(Text, usize, &Column)> = names
            .into_iter()
            .zip(fields.drain(..))
            .map(|(name, (number, column))| (name, number, column))
            .collect();
        named.sort_by(|a, b| a.0.cmp(&b.0));

        let surveys = named
            .par_iter()
            .filter(|(name, ..)| name != FACTS)
            .map(|(name, _, column)| (name.clone(), survey(column)));
        let surveys: BTreeMap<Text, Survey> = surveys.collect();
        self.settle_fields(&surveys, answer.as_deref(), true)?;
        let values = named.par_iter().map(|(name, number, column)| {
            Ok((*number, self.cells(column, self.schema.fields.get(name).copied())?))
        });
        let values = values.collect::<Vec<Result<_>>>().into_iter().collect::<Result<_>>()?;

        let mut truths = Vec::new();
        if let Some((_, column)) = answers.first().filter(|_| self.teaching) {
            self.settle_answer(&column.name, &survey(column))?;
            let values = self.cells(column, self.schema.answer_field())?;
            truths = column.rows.iter().map(|cell| values[*cell as usize].clone()).collect();
        }
        Ok((
            Conformed::Table(named.into_iter().map(|(name, ..)| name).collect(), values),
            truths,
            surveys,
        ))
    }

    /// The value of each of a column's cells.
    fn cells(&self, column: &Column, field: Option<Field>) -> Result<Vec<Term>> {
        let written = || column.cells.iter().cloned().map(Term::Text).collect();
        let mut values: Vec<Term> = match (&column.values, field) {
            (_, Some(Field { verbatim: true, .. })) => written(),
            (Ok(values), _) => values.clone(),
            (Err(_), Some(_))
                if self
                    .chosen(&column.name)
                    .is_some_and(|kind| matches!(kind, Kind::Category | Kind::Identifier)) =>
            {
                written()
            }
            (Err(doubt), _) => return Err(Error::Input(doubt.clone())),
        };
        let Some(field) = field else { return Ok(values) };
        for (cell, value) in (0..).zip(&mut values).filter(|(_, value)| !value.is_null()) {
            let row = || column.rows.iter().position(|other| *other == cell).unwrap_or(0);
            let misfit = |()| {
                self.misfit(
                    row(),
                    &column.name,
                    field.kind,
                    &column.cells[cell as usize].as_str().into(),
                )
            };
            field
                .respell(value)
                .map_err(misfit)?
                .into_iter()
                .for_each(|respelled| *value = respelled);
        }
        Ok(values)
    }

    fn records(
        &mut self,
        records: &[Term],
        answer: Option<&str>,
    ) -> Result<(Conformed, Vec<Term>, BTreeMap<Text, Survey>)> {
        let names: std::collections::BTreeSet<&Text> = records
            .iter()
            .filter_map(Term::as_record)
            .flat_map(|record| record.names().iter())
            .collect();
        let answer = self.answer_name(answer, names.iter().copied())?;
        let (mut records, mut truths) = (records.to_vec(), Vec::new());
        let (mut surveys, mut answers) = (BTreeMap::<Text, Survey>::new(), Survey::default());
        for record in &mut records {
            if let (Term::Record(record), Some(answer)) = (&mut *record, &answer) {
                truths.push(Arc::make_mut(record).take(answer));
            }
            each_leaf("", record, &mut |path, value| match surveys.get_mut(path) {
                Some(survey) => survey.add(value, 1),
                None => surveys.entry(path.into()).or_default().add(value, 1),
            });
        }
        self.settle_fields(&surveys, answer.as_deref(), self.teaching)?;
        for (row, record) in records.iter_mut().enumerate() {
            self.schema
                .conform("", record)
                .map_err(|(path, kind, value)| self.misfit(row, &path, kind, &value))?;
        }
        truths.retain(|_| self.teaching);
        if let Some(name) = answer.filter(|_| self.teaching) {
            truths.iter().filter(|truth| !truth.is_null()).for_each(|truth| answers.add(truth, 1));
            self.settle_answer(&name, &answers)?;
            for (row, truth) in truths.iter_mut().enumerate() {
                self.schema
                    .conform_answer(truth)
                    .map_err(|kind| self.misfit(row, &name, kind, truth))?;
            }
        }
        Ok((Conformed::Records(records), truths, surveys))
    }

    /// The field that holds answers. An ask leaves out the one that the task was taught from.
    fn answer_name<'n>(
        &self,
        wanted: Option<&str>,
        names: impl Iterator<Item = &'n Text> + Clone,
    ) -> Result<Option<Text>> {
        let Some(wanted) = wanted else {
            let taught = self.schema.answer.as_ref().and_then(|(name, _)| find(name, names));
            return Ok(taught.filter(|name| !self.schema.fields.contains_key(*name)).cloned());
        };
        let missing = || {
            let hint = suggest(wanted, names.clone().map(Text::as_str));
            Error::Input(format!(
                "there is no column `{wanted}` in {}; the columns are {}{hint}",
                self.given.name(),
                listed(names.clone(), 500)
            ))
        };
        find(wanted, names.clone()).cloned().map(Some).ok_or_else(missing)
    }

    /// The task's own name for each column, so that `Loan Amount` is read as `loan_amount`.
    fn known_names(&self, header: &[&Text]) -> Vec<Text> {
        let reads = self.knowledge.reads(self.task);
        let present: foldhash::HashSet<&Text> = header.iter().copied().collect();
        let mut wanted: Vec<&Text> = self
            .schema
            .fields
            .keys()
            .chain(reads.keys())
            .filter(|name| !present.contains(name))
            .collect();
        let known = header.iter().map(|&name| {
            let is_known = self.schema.fields.contains_key(name) || reads.contains_key(name);
            let own = if is_known { None } else { find(name, wanted.iter().copied()) };
            wanted.retain(|other| Some(*other) != own);
            own.unwrap_or(name).clone()
        });
        known.collect()
    }

    /// Refuses a table that lacks a column which the task relies on.
    fn check_columns(&self, names: &[Text]) -> Result<()> {
        let (reads, fields) = (self.knowledge.reads(self.task), &self.schema.fields);
        let relied_on = fields
            .iter()
            .filter(|(name, field)| field.relied_on || reads.contains_key(*name))
            .map(|(name, _)| name);
        // With nothing taught, the rules are all there is to go by.
        let needed = relied_on.chain(reads.keys().filter(|_| fields.is_empty() && !self.teaching));
        let present: foldhash::HashSet<&Text> = names.iter().collect();
        let missing: Vec<&Text> = needed.filter(|name| !present.contains(name)).collect();
        let Some(first) = missing.first().filter(|_| !self.given.allow_missing) else {
            return Ok(());
        };
        let spare =
            names.iter().filter(|name| !fields.contains_key(*name) && !reads.contains_key(*name));
        let reader = reads
            .get(*first)
            .map(|used| format!(" ({} reads `{first}`)", used.place))
            .unwrap_or_default();
        Err(Error::Input(format!(
            "{} lacks {}, which task `{}` relies on{reader}{}\n  its columns are {}\n  pass --allow-missing to go on without",
            self.given.name(),
            listed(&missing, 20),
            self.task,
            suggest(first, spare.map(Text::as_str)),
            listed(names, 500)
        )))
    }

    fn chosen(&self, path: &str) -> Option<Kind> {
        self.given
            .kinds
            .iter()
            .rfind(|(name, _)| name == path || loosely(name) == loosely(path))
            .map(|(_, kind)| *kind)
    }

    /// Gives each field its kind: the one chosen, the one remembered, or with `infer` the one it looks like.
    fn settle_fields(
        &mut self,
        surveys: &BTreeMap<Text, Survey>,
        answer: Option<&str>,
        infer: bool,
    ) -> Result<()> {
        let paths = || surveys.keys().map(Text::as_str).chain(answer);
        if let Some((name, _)) = self
            .given
            .kinds
            .iter()
            .find(|(name, _)| !paths().any(|path| loosely(path) == loosely(name)))
        {
            return Err(Error::unknown("field", name, paths()));
        }
        // Where identifiers are all that there is, a case can only be found by them.
        let only_identifiers = surveys
            .iter()
            .all(|(path, survey)| survey.count == 0 || survey.field(path).kind == Kind::Identifier);
        let from_file = self.teaching && self.given.file.is_some();
        self.schema.fields.values_mut().for_each(|field| field.relied_on &= !from_file);
        for (path, survey) in surveys {
            let (old, chosen) = (self.schema.fields.get(path).copied(), self.chosen(path));
            let inferred = (infer
                && survey.count > 0
                && old.is_none_or(|old| self.teaching && !old.is_settled()))
            .then(|| match survey.field(path) {
                _ if only_identifiers && survey.is_whole_numbers() => survey.of_kind(Kind::Number),
                _ if only_identifiers => survey.of_kind(Kind::Category),
                field => field,
            });
            let stored = || {
                self.index
                    .symbols(path)
                    .map(Cow::Borrowed)
                    .chain(self.index.has_numbers(path).then(|| Cow::Owned(sample_of(old))))
            };
            let Some(mut field) =
                self.settle(path, old, chosen.map(|kind| survey.of_kind(kind)), inferred, stored)?
            else {
                continue;
            };
            let usual = survey.count * 2 >= self.given.len() as u64
                || matches!(*self.given.rows, Rows::Table(_)) && survey.count > 0;
            field.relied_on =
                field.kind != Kind::Identifier && if from_file { usual } else { field.relied_on };
            self.schema.layout += u64::from(
                self.teaching
                    && old.is_none_or(|old| !old.reads_like(field))
                    && self.index.has_field(path),
            );
            self.schema.fields.insert(path.clone(), field);
        }
        Ok(())
    }

    fn settle_answer(&mut self, name: &Text, survey: &Survey) -> Result<()> {
        if survey.count == 0 && !self.given.is_empty() {
            return Err(Error::Input(format!(
                "no row of {} has an answer in `{name}`",
                self.given.name()
            )));
        }
        let (old, before) =
            (self.schema.answer.as_ref().map(|(_, field)| *field), self.schema.answer_field());
        let (chosen, inferred) = (
            self.chosen(name).map(|kind| survey.of_kind(kind)),
            Some(survey.answer()).filter(|_| old.is_none_or(|old| !old.is_settled())),
        );
        let field =
            self.settle(name, old, chosen, inferred, || self.index.answers().map(Cow::Borrowed))?;
        let field = field.unwrap_or_else(|| survey.of_kind(Kind::Category));
        self.schema.answer = Some((name.clone(), field));
        let same = before
            .zip(self.schema.answer_field())
            .is_some_and(|(before, now)| before.reads_like(now));
        self.schema.layout += u64::from(!same && !self.index.is_empty());
        Ok(())
    }

    /// Picks a kind that the values already stored fit too.
    fn settle<'t, I: Iterator<Item = Cow<'t, Term>>>(
        &self,
        path: &str,
        old: Option<Field>,
        chosen: Option<Field>,
        inferred: Option<Field>,
        stored: impl Fn() -> I,
    ) -> Result<Option<Field>> {
        let misfit = |field: Field| {
            stored().find(|value| {
                value
                    .children()
                    .iter()
                    .chain(value.children().is_empty().then_some(&**value))
                    .any(|one| field.respell(one).is_err())
            })
        };
        match (chosen, old) {
            (Some(chosen), Some(old)) if chosen.kind == old.kind => {
                Ok(Some(Field { evidence: Field::SETTLED, ..old }))
            }
            (Some(_), Some(old)) if !self.teaching => Err(Error::Input(format!(
                "task `{}` reads `{path}` as a {}, which only teaching can change",
                self.task, old.kind
            ))),
            (Some(chosen), _) => match misfit(chosen) {
                Some(_) => Err(Error::Input(format!(
                    "`{path}` cannot become a {}: task `{}` has precedents in which it is not one",
                    chosen.kind, self.task
                ))),
                None => Ok(Some(Field { evidence: Field::SETTLED, ..chosen })),
            },
            (None, _) => Ok(
                match inferred.filter(|new| {
                    old.is_none_or(|old| {
                        new.evidence > old.evidence
                            || old.kind == Kind::Number && new.kind == Kind::Category
                    })
                }) {
                    Some(new) if misfit(new).is_some() => {
                        old.or(Some(Field { kind: Kind::Category, ..new }))
                    }
                    Some(new) => Some(Field {
                        verbatim: new.verbatim
                            || old.is_some_and(|old| old.verbatim && old.kind == new.kind),
                        ..new
                    }),
                    None => old,
                },
            ),
        }
    }

    fn check_sizes(&self, intake: &Intake) -> Result<()> {
        let problem_bytes = self.limits.problem_bytes;
        let widest = |values: &[Term]| values.iter().map(Term::size).max().unwrap_or(0);
        if let Conformed::Table(names, columns) = &intake.rows
            && names
                .iter()
                .zip(columns)
                .map(|(name, (_, values))| name.len() + 4 + widest(values))
                .sum::<usize>()
                + widest(&intake.answers)
                <= problem_bytes
        {
            return Ok(());
        }
        (0..self.given.len()).try_for_each(|row| {
            let (problem, answer) =
                (intake.problem(row), intake.answers.get(row).unwrap_or(&Term::Null));
            self.limits
                .check(&problem)
                .and(self.limits.check(answer))
                .map_err(|excess| Error::Input(format!("{}: {excess}", self.given.place(row))))
        })
    }

    fn misfit(&self, row: usize, path: &str, kind: Kind, value: &Term) -> Error {
        let shown = value.as_str().map_or_else(|| value.to_string(), |text| format!("{text:?}"));
        let remedy = if self.teaching || !self.index.schema.fields.contains_key(path) {
            format!("; correct it, or pass --kind '{path}=category'")
        } else {
            String::new()
        };
        Error::Input(format!(
            "{}: `{path}` holds {kind}s, and {shown:.60} is not one{remedy}",
            self.given.place(row)
        ))
    }
}

/// A value like those that a numeric column of this field holds.
fn sample_of(field: Option<Field>) -> Term {
    if field.is_some_and(|field| field.kind == Kind::Date) {
        "1970-01-01".into()
    } else {
        Term::Int(0)
    }
}

fn survey(column: &Column) -> Survey {
    let mut counts = vec![0; column.cells.len()];
    column.rows.iter().for_each(|cell| counts[*cell as usize] += 1);
    let mut survey = Survey::default();
    for (cell, times) in counts.into_iter().enumerate().filter(|(_, times)| *times > 0) {
        match column.values.as_ref().map(|values| &values[cell]) {
            Ok(Term::Null) => {}
            Ok(value) => survey.add(value, times),
            Err(_) => survey.add(&Term::Text(column.cells[cell].clone()), times),
        }
    }
    survey
}
