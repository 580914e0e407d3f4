//! Teaching: storing solved cases as precedents.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use rayon::prelude::*;
use serde::Serialize;

use super::compute::compute;
use super::intake::Intake;
use super::keeper::{Needs, View};
use super::lesson::Cause;
use super::versions::{Draft, Occasion, spans};
use super::{Agent, Error, Learned, Problems, Result, lint};
use crate::learn::Fit;
use crate::memory::{Batch, Entry, Episode, OWN_METHOD, Series};
use crate::recall::{Index, Kind, Schema, identity};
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
    /// Rows that the task had had before.
    pub skipped: usize,
    /// Rows that were left out because they have no answer.
    pub blank: usize,
    /// How the task reads each of the fields given.
    pub fields: BTreeMap<Text, Kind>,
    /// Numbers are averaged, and all other answers are voted on.
    pub answer_kind: Kind,
    /// What did not exist before.
    pub created: Created,
    /// What the task then learned, if that was due.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub learned: Option<Learned>,
    /// The task's model, if it has one and it was not due to be fitted again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub earlier_fit: Option<Fit>,
    /// Likely mistakes, each with its place.
    pub warnings: Vec<String>,
}

impl Agent {
    /// [Stores](Agent::store) solved cases, and then [learns](Agent::learn) from them. A model is only
    /// fitted again once its precedents have grown by a 64th; the new ones count at once either way.
    ///
    /// # Errors
    /// As for [`Agent::store`]. A fault in learning is a warning, since the cases are stored by then.
    pub async fn teach(&self, task: &str, cases: Problems, answer: &str) -> Result<Taught> {
        let _call = self.admit().await?;
        let mut taught = self.store_admitted(task, cases, answer).await?;
        self.learn_from(task, &mut taught).await;
        Ok(taught)
    }

    pub(super) async fn learn_from(&self, task: &str, taught: &mut Taught) {
        taught.learned = self.relearn(task, Cause::Teaching, &mut taught.warnings).await;
        if taught.learned.is_none()
            && let Ok(view) = self.view(Needs::Nothing).await
        {
            taught.earlier_fit =
                view.in_force.knowledge.model(task).map(|model| model.summary().clone());
        }
    }

    /// Stores solved cases, all or none. The field named `answer` holds each one's answer.
    ///
    /// Kinds are inferred for new fields, and remembered. Rows from a file that the task has
    /// had before are skipped, so exports may overlap. Repeats within a file stay.
    ///
    /// # Errors
    /// There is no such field, a value does not fit its kind, or a table lacks a column.
    pub async fn store(&self, task: &str, cases: Problems, answer: &str) -> Result<Taught> {
        let _call = self.admit().await?;
        self.store_admitted(task, cases, answer).await
    }

    #[tracing::instrument(name = "store", skip_all, fields(task = task))]
    async fn store_admitted(&self, task: &str, cases: Problems, answer: &str) -> Result<Taught> {
        self.upkeep().await;
        loop {
            let view = self.view(Needs::Precedents(task.into())).await?;
            let (intake, mut taught) = self.read_cases(&view, task, &cases, answer).await?;
            let (index, source) = (
                self.read_as(&view, &Series::precedents(task), intake.schema.clone().into())
                    .await?,
                intake.clone(),
            );
            let (rows, repeats) = compute(move || new_rows(&source, &index)).await;
            let rows = Arc::new(rows);
            taught.skipped = taught.taught - rows.len();
            taught.taught = rows.len();

            let files = intake.schema.files
                + u64::from(cases.file.is_some() && rows.len() + taught.skipped > 0);
            let mut draft = Draft::new(view.head);
            let reason =
                Occasion { repeats, ..cases.occasion("teach", task, rows.len(), taught.skipped) };
            draft
                .set_schema(&view, task, &Schema { files, ..intake.schema.clone() }, reason)
                .await?;
            for start in (0..rows.len()).step_by(WAVE) {
                self.report("teaching", start, rows.len());
                let (intake, rows, task) = (intake.clone(), rows.clone(), Text::from(task));
                let work = move || {
                    encode(
                        &task,
                        &intake,
                        &rows[start..rows.len().min(start + WAVE)],
                        &mut draft.batch,
                    );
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

    /// Reads cases, and reports them as if all that have answers were new.
    pub(super) async fn read_cases(
        &self,
        view: &View,
        task: &str,
        cases: &Problems,
        answer: &str,
    ) -> Result<(Arc<Intake>, Taught)> {
        if task.trim().is_empty() {
            return Err(Error::Input("a task needs a name".into()));
        }
        cases.refuse_guesses()?;
        if cases.is_empty() {
            return Err(Error::Input(format!("there are no cases in {}", cases.name())));
        }
        self.report("checking", 0, 0);
        let intake = self.intake(view, task, cases.clone(), Some(answer)).await?;
        let unsolved: Vec<usize> =
            (0..cases.len()).filter(|row| intake.answers[*row].is_null()).collect();
        let has_fields = |row: &&usize| !intake.problem(**row).children().iter().all(Term::is_null);
        let kind = |path: &Text| Some((path.clone(), intake.schema.fields.get(path)?.kind));
        let mut created = self.created(view).await?;
        created.tasks.extend((!view.in_force.has_task(task)).then(|| task.into()));
        self.check_room(view.head)?;
        let taught = Taught {
            taught: cases.len() - unsolved.len(),
            skipped: 0,
            blank: unsolved.iter().filter(has_fields).count(),
            fields: intake.paths.iter().filter_map(kind).collect(),
            answer_kind: intake.schema.answer_field().map_or(Kind::Category, |field| field.kind),
            created,
            learned: None,
            earlier_fit: None,
            warnings: intake
                .warnings
                .iter()
                .cloned()
                .chain(unknown_method(&intake, view))
                .chain(lint::likenesses(&view.in_force.knowledge.theories, task, &intake.schema))
                .collect(),
        };
        Ok((intake.into(), taught))
    }

    /// Commits precedents. If there are many it indexes them now, so that the next ask starts fast.
    pub(super) async fn store_evidence(&self, mut draft: Draft, task: &str) -> Result<Option<u64>> {
        self.report("saving", 0, 0);
        let many = draft.batch.len() >= CHUNK as u64;
        draft.rebase(task, &self.view(Needs::Nothing).await?);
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

/// A warning, if a case names a method that no theory has.
fn unknown_method(intake: &Intake, view: &View) -> Option<String> {
    let knowledge = &view.in_force.knowledge;
    let unknown = |row| {
        let problem = intake.problem(row);
        let name = problem
            .get(OWN_METHOD)?
            .items()
            .iter()
            .find(|name| knowledge.method(name).is_none())?;
        Some(format!("{}: {}", intake.given.place(row), knowledge.no_method(name)))
    };
    intake.given.has_field(OWN_METHOD).then(|| (0..intake.given.len()).find_map(unknown))?
}

fn encode(task: &Text, intake: &Intake, rows: &[usize], batch: &mut Batch) {
    let case = |&row: &usize| {
        let (problem, truth) = (intake.problem(row), Some(intake.answers[row].clone()));
        Entry::Episode(Episode { task: task.clone(), problem, asked: None, truth })
    };
    let chunk = |(number, rows): (usize, &[usize])| {
        batch.encode(number * CHUNK, &rows.iter().map(case).collect::<Vec<_>>())
    };
    let blocks: Vec<_> = rows.par_chunks(CHUNK).enumerate().flat_map_iter(chunk).collect();
    batch.extend(blocks);
}

/// The rows that have an answer, less as many copies of each as the task has already, and where those are.
fn new_rows(intake: &Intake, index: &Index) -> (Vec<usize>, Vec<[u64; 2]>) {
    let rows =
        (0..intake.answers.len()).into_par_iter().filter(|row| !intake.answers[*row].is_null());
    if index.is_empty() || intake.given.file.is_none() {
        return (rows.collect(), Vec::new());
    }
    let keyed = || {
        rows.map(|row| {
            (
                row,
                (
                    identity(&intake.problem(row)),
                    identity(intake.schema.current(&intake.answers[row])),
                ),
            )
        })
        .collect::<Vec<_>>()
    };
    let count = || {
        let mut counts = HashMap::<_, u32>::default();
        index.cases().for_each(|(key, _)| *counts.entry(key).or_default() += 1);
        counts
    };
    let (mut unmatched, mut keyed) = rayon::join(count, keyed);
    let mut take = |key: &(u64, u64)| {
        unmatched.get_mut(key).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
    };
    let given = keyed.len();
    keyed.retain(|(_, key)| !take(key));
    let known = (keyed.len() < given).then(|| index.cases()).into_iter().flatten();
    let repeats = spans(known.filter(|(key, _)| !take(key)).map(|(_, at)| [at, at]).collect());
    (keyed.into_iter().map(|(row, _)| row).collect(), repeats)
}
