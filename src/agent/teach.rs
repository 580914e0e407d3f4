//! Teaching: storing solved cases as precedents.

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;
use serde::Serialize;

use super::compute::compute;
use super::intake::Intake;
use super::keeper::{Needs, View};
use super::versions::Draft;
use super::{Agent, Error, Problems, Result};
use crate::memory::{Entry, Episode};
use crate::recall::{Index, Kind};
use crate::reflect::Knowledge;
use crate::term::{Term, Text};

/// How many rows one thread encodes at a time, and how many pass between reports of progress.
pub(super) const CHUNK: usize = 1024;
const WAVE: usize = 64 * CHUNK;

/// What a call brought into being.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Created {
    /// The memory itself.
    pub memory: bool,
    /// The agent.
    pub agent: bool,
    /// These tasks.
    pub tasks: Vec<Text>,
}

/// What [`Agent::teach`] stored, or what [`Agent::run`] heard.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Taught {
    /// The new precedents.
    pub taught: usize,
    /// Rows that had been taught from a file before.
    pub skipped: usize,
    /// Rows that were left out because they have no answer.
    pub blank: usize,
    /// How the task reads each of the fields given.
    pub fields: BTreeMap<Text, Kind>,
    /// Numbers are averaged, and all other answers are voted on.
    pub answer_kind: Kind,
    /// What did not exist before.
    pub created: Created,
    /// Likely mistakes, each with its place.
    pub warnings: Vec<String>,
}

impl Agent {
    /// Stores solved cases, all or none. The field named `answer` holds each one's answer.
    ///
    /// Kinds are inferred for new fields, and remembered. Rows from a file that were taught from a
    /// file before are skipped, so exports may overlap. Repeats within a file stay.
    ///
    /// # Errors
    /// There is no such field, a value does not fit its kind, or a table lacks a column.
    #[tracing::instrument(skip_all, fields(task = task))]
    pub async fn teach(&self, task: &str, cases: Problems, answer: &str) -> Result<Taught> {
        loop {
            let view = self.view(Needs::Precedents(task.into())).await?;
            let (intake, mut draft, _, mut taught) =
                self.prepare("teach", &view, task, &cases, answer).await?;
            let (index, source) = (self.read_as(&view, task, &intake).await?, intake.clone());
            let rows: Arc<[usize]> = compute(move || new_rows(&source, &index)).await.into();
            (taught.taught, taught.skipped) = (rows.len(), taught.taught - rows.len());
            for start in (0..rows.len()).step_by(WAVE) {
                self.report("teaching", start, rows.len());
                let (intake, rows, task) = (intake.clone(), rows.clone(), Text::from(task));
                let work = move || {
                    let case = |&row: &usize| {
                        Entry::Episode(Episode {
                            task: task.clone(),
                            problem: intake.problem(row),
                            asked: None,
                            truth: Some(intake.answers[row].clone()),
                        })
                    };
                    let chunks =
                        rows[start..rows.len().min(start + WAVE)].par_chunks(CHUNK).enumerate();
                    let blocks: Vec<_> = chunks
                        .map(|(number, rows)| {
                            draft
                                .batch
                                .encode(number * CHUNK, &rows.iter().map(case).collect::<Vec<_>>())
                        })
                        .collect();
                    draft.batch.extend(blocks.into_iter().flatten());
                    draft
                };
                draft = compute(work).await;
            }
            drop((view, intake));
            if self.store_evidence(draft, task).await?.is_some() {
                return Ok(taught);
            }
        }
    }

    /// Reads cases, and starts their commit with the version that they need, if any.
    pub(super) async fn prepare(
        &self,
        verb: &str,
        view: &View,
        task: &str,
        cases: &Problems,
        answer: &str,
    ) -> Result<(Arc<Intake>, Draft, Arc<Knowledge>, Taught)> {
        if task.trim().is_empty() || cases.is_empty() {
            return Err(Error::Input(if cases.is_empty() {
                format!("there are no cases in {}", cases.name())
            } else {
                "a task needs a name".into()
            }));
        }
        self.report("checking", 0, 0);
        let mut intake = self.intake(view, task, cases.clone(), Some(answer)).await?;
        let (mut draft, mut knowledge) = (Draft::new(view.head), view.in_force.knowledge.clone());
        // A file always makes a version, so of two that overlap and arrive at once, one starts again.
        if (cases.file.is_some() && verb == "teach")
            || view.in_force.schemas.get(task).is_none_or(|schema| **schema != intake.schema)
        {
            let mut revision = draft.revise(view, format!("{verb} {task}"));
            revision.version.schemas.insert(task.into(), intake.schema.to_term());
            knowledge = draft.adopt(revision).await?;
        }
        let unsolved: Vec<usize> =
            (0..cases.len()).filter(|row| intake.answers[*row].is_null()).collect();
        let blank = unsolved
            .iter()
            .filter(|row| !intake.problem(**row).children().iter().all(Term::is_null))
            .count();
        let taught = Taught {
            taught: cases.len() - unsolved.len(),
            skipped: 0,
            blank,
            fields: intake
                .paths
                .iter()
                .filter_map(|path| Some((path.clone(), intake.schema.fields.get(path)?.kind)))
                .collect(),
            answer_kind: intake
                .schema
                .answer
                .as_ref()
                .map_or(Kind::Category, |(_, field)| field.kind),
            created: Created {
                tasks: (!view.in_force.has_task(task)).then(|| task.into()).into_iter().collect(),
                ..self.created(view).await?
            },
            warnings: std::mem::take(&mut intake.warnings),
        };
        Ok((intake.into(), draft, knowledge, taught))
    }

    /// The task's precedents, read by the kinds that new cases have given it.
    pub(super) async fn read_as(&self, view: &View, task: &str, intake: &Intake) -> Result<Index> {
        let (mut index, schema) = (view.precedents[task].clone(), Arc::new(intake.schema.clone()));
        if index.schema.layout != schema.layout {
            return self.reread(task, schema, view.head).await;
        }
        index.schema = schema;
        Ok(index)
    }

    /// Commits precedents. If there are many it indexes them now, so that the next ask starts fast.
    pub(super) async fn store_evidence(&self, draft: Draft, task: &str) -> Result<Option<u64>> {
        self.report("saving", 0, 0);
        let many = draft.batch.len() >= CHUNK as u64;
        let shift = self.commit(draft).await?;
        if many && shift.is_some() {
            self.report("indexing", 0, 0);
            // They are stored by now, so this call has succeeded whatever happens to the index.
            if let Err(error) = self.view(Needs::Precedents(task.into())).await {
                tracing::warn!(task, %error, "the new precedents were not indexed");
            }
        }
        Ok(shift)
    }

    pub(super) async fn created(&self, view: &View) -> Result<Created> {
        let agent = view.head.position == 0;
        Ok(Created {
            memory: agent && self.memory.store.agents().await?.is_none(),
            agent,
            tasks: Vec::new(),
        })
    }
}

/// The rows that have an answer, less as many copies of each as the task has had from files.
fn new_rows(intake: &Intake, index: &Index) -> Vec<usize> {
    let rows =
        (0..intake.answers.len()).into_par_iter().filter(|row| !intake.answers[*row].is_null());
    if index.is_empty() || intake.given.file.is_none() {
        return rows.collect();
    }
    let keyed = || {
        rows.map(|row| {
            (row, (intake.problem(row).fingerprint(), intake.answers[row].fingerprint()))
        })
        .collect::<Vec<_>>()
    };
    let (mut known, keyed) = rayon::join(|| index.cases(), keyed);
    let is_new = |(row, key)| {
        known
            .get_mut(&key)
            .filter(|count| **count > 0)
            .map(|count| *count -= 1)
            .is_none()
            .then_some(row)
    };
    keyed.into_iter().filter_map(is_new).collect()
}
