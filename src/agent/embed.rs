//! Adds the embedding of each text to the problems of a task that has a sentence model.

use std::panic::resume_unwind;
use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::compute::compute;
use super::intake::Intake;
use super::{Agent, Error, Problems, Result};
use crate::embed::{self, Model};
use crate::recall::{Field, Index, Kind, Schema, each_value, embedding_of};
use crate::term::{Record, Term, Text};

/// How many texts pass between reports of progress.
const WAVE: usize = 1024;

/// Embeddings keep four decimals, which the log stores in a third of the space.
const DECIMALS: f64 = 1e4;

/// The embeddings of some problems, with each different text embedded once.
#[derive(Default)]
pub struct Embeddings {
    /// For each added field, every row's index in the vectors, if it has the text.
    fields: Vec<(Text, Vec<Option<usize>>)>,
    vectors: Vec<Term>,
}

impl Embeddings {
    /// A row's problem, with its embeddings.
    pub fn add_to(&self, problem: Term, row: usize) -> Term {
        let Some(record) = problem.as_record().filter(|_| !self.fields.is_empty()) else {
            return problem;
        };
        let given = record.fields().map(|(name, value)| (name.clone(), value.clone()));
        let added = self
            .fields
            .iter()
            .filter_map(|(name, rows)| Some((name.clone(), self.vectors[rows[row]?].clone())));
        Record::new(given.chain(added).collect()).expect("no given field has such a name").into()
    }
}

impl Agent {
    /// Embeds the texts of problems that have been read, if the task does that or is now told to.
    pub(super) async fn embed(
        &self,
        mut intake: Intake,
        index: &Index,
        teaching: bool,
    ) -> Result<Intake> {
        let Some(name) = model_name(&intake.given, index, teaching)? else { return Ok(intake) };
        let paths = embedded_paths(&intake.schema, teaching);
        if paths.is_empty() && index.schema.embedder.is_none() {
            return Err(Error::Input(format!(
                "there is no text field in {} to embed; pass --kind FIELD=text",
                intake.given.name()
            )));
        }
        self.report("loading the model", 0, 0);
        // Only a model that the caller has named is ever downloaded.
        let (wanted, download) = (name.clone(), intake.given.embedder.is_some());
        let model = tokio::task::spawn_blocking(move || Model::load(&wanted, download)).await;
        let model = model.unwrap_or_else(|error| resume_unwind(error.into_panic()));
        let model = model.map_err(Error::Input)?;
        declare(&mut intake, index, name, &paths, model.length() as u32)?;

        let (mut intake, texts) = compute(move || gather(intake, &paths)).await;
        let (total, texts) = (texts.len(), Arc::new(texts));
        for start in (0..total).step_by(WAVE) {
            self.report("embedding", start, total);
            let (model, texts) = (model.clone(), texts.clone());
            let wave = move || {
                let texts = texts.iter().skip(start).take(WAVE).map(String::as_str);
                let vectors = model.embed(&texts.collect::<Vec<_>>()).map_err(Error::Input)?;
                vectors.iter().map(|vector| rounded(vector)).collect::<Result<Vec<_>>>()
            };
            intake.embeddings.vectors.extend(compute(wave).await?);
        }
        Ok(intake)
    }
}

/// The task's model. It can only be set while there are no precedents, which would lack its vectors.
fn model_name(given: &Problems, index: &Index, teaching: bool) -> Result<Option<Text>> {
    let known = &index.schema.embedder;
    let Some(named) = &given.embedder else { return Ok(known.clone()) };
    let named = embed::canonical(named).map_err(Error::Input)?;
    if known.as_ref() == Some(&named) || (teaching && index.is_empty()) {
        return Ok(Some(named));
    }
    let now = known.as_ref().map_or("does not embed its texts".into(), |known| {
        format!("embeds its texts with {known}")
    });
    Err(Error::Input(format!(
        "the task {now}, and only its first cases can set a model\n  to use {named}, teach the cases to a new task"
    )))
}

/// The fields that have been embedded so far and, when teaching, any other texts.
fn embedded_paths(schema: &Schema, teaching: bool) -> Vec<Text> {
    let embedded = schema.fields.iter().filter(|(path, field)| {
        (teaching && field.kind == Kind::Text) || schema.fields.contains_key(&embedding_of(path))
    });
    embedded.map(|(path, _)| path.clone()).collect()
}

/// Puts the model and its fields in the schema.
fn declare(
    intake: &mut Intake,
    index: &Index,
    name: Text,
    paths: &[Text],
    length: u32,
) -> Result<()> {
    let field = Field {
        kind: Kind::Vector,
        codes: false,
        evidence: Field::CHOSEN,
        relied_on: false,
        length,
    };
    for path in paths {
        match intake.schema.fields.insert(embedding_of(path), field) {
            Some(old) if old.length == length => continue,
            Some(old) if !index.is_empty() => {
                return Err(Error::Input(format!(
                    "{name} has changed: its vectors have {length} numbers, and the task's have {}",
                    old.length
                )));
            }
            _ if index.has_field(path) => intake.warnings.push(format!(
                "`{path}` is embedded from now on; the earlier precedents have no embedding of it"
            )),
            _ => {}
        }
        intake.schema.layout += 1;
    }
    intake.schema.embedder = Some(name);
    Ok(())
}

/// Lists the different texts at some paths, and notes which of them each row has.
fn gather(mut intake: Intake, paths: &[Text]) -> (Intake, IndexSet<String, RandomState>) {
    let mut texts = IndexSet::default();
    let mut rows = vec![Vec::new(); paths.len()];
    for row in 0..intake.given.len() {
        let mut parts = vec![Vec::new(); paths.len()];
        each_value("", &intake.problem(row), &mut |path, value| {
            if let Ok(slot) = paths.binary_search_by(|other| other.as_str().cmp(path)) {
                parts[slot].push(value.as_str().map_or_else(|| value.to_string(), String::from));
            }
        });
        for (rows, parts) in rows.iter_mut().zip(parts) {
            rows.push((!parts.is_empty()).then(|| texts.insert_full(parts.join("\n")).0));
        }
    }
    intake.embeddings.fields = paths.iter().map(|path| embedding_of(path)).zip(rows).collect();
    intake.paths.extend(intake.embeddings.fields.iter().map(|(name, _)| name.clone()));
    intake.paths.sort();
    (intake, texts)
}

fn rounded(vector: &[f32]) -> Result<Term> {
    if !vector.iter().all(|x| x.is_finite()) {
        return Err(Error::Input("the sentence model gave a vector with no direction".into()));
    }
    Ok(vector.iter().map(|x| Term::number((f64::from(*x) * DECIMALS).round() / DECIMALS)).collect())
}
