//! Living through cases in order: answer, hear the truth, and go on with one more precedent.

use super::asking::Failures;
use super::keeper::Needs;
use super::life::{Life, STRETCH};
use super::teach::CHUNK;
use super::versions::Draft;
use super::{Agent, Answer, Problems, Result, Taught};
use crate::memory::lesson::{Aim, Lesson};
use crate::memory::{Asked, Entry, Series, Snapshot};
use crate::recall::Schema;
use crate::term::{Term, Text};
use crate::theory::Theory;

/// What happened in [`Agent::run`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Lived {
    /// For each case in order, the answer given and the truth heard after it.
    pub rows: Vec<(Answer, Term)>,
    /// What the cases added to the memory.
    pub taught: Taught,
}

impl Agent {
    /// Answers each case from all that came before it, and then hears its true answer, which is in
    /// the field named `answer`. It learns as it goes, and the episodes are recorded together, all or none.
    ///
    /// # Errors
    /// As for [`Agent::teach`] and [`Agent::ask`].
    #[tracing::instrument(skip_all, fields(task = task))]
    pub async fn run(&self, task: &str, cases: Problems, answer: &str) -> Result<Lived> {
        let _call = self.admit().await?;
        self.upkeep().await;
        let (name, caller) = (Text::from(task), self.calling());
        loop {
            let undisturbed = self.quota.long_work.read().await;
            let view = self.view(Needs::Precedents(name.clone())).await?;
            let (intake, mut taught) = self.read_cases(&view, task, &cases, answer).await?;
            // It always has a version of its own, to rebase, or to conflict with cases of the same task.
            let files = intake.schema.files + 1;
            let mut draft = Draft::new(view.head);
            let reason = cases.occasion("run", task, taught.taught, 0);
            let knowledge = draft
                .set_schema(&view, task, &Schema { files, ..intake.schema.clone() }, reason)
                .await?;
            let index = self
                .read_as(&view, &Series::precedents(task), intake.schema.clone().into())
                .await?;
            let mut world = self.world(view.clone());
            world.knowledge = knowledge;
            let world = self.choosing(task, world)?;
            let mut strategy =
                (!world.is_trying_another(task)).then(|| world.knowledge.learning_strategy(task));
            let (mut life, seen) = (Life::new(world, &name, index), draft.seen.position);
            life.last = self.last_lesson(task, Aim::Learn).await?;

            let mut failures = Failures::default();
            let (mut rows, mut entries) = (Vec::with_capacity(taught.taught), Vec::new());
            for (row, truth) in intake
                .answers
                .iter()
                .map(|truth| intake.schema.current(truth))
                .enumerate()
                .filter(|(_, truth)| !truth.is_null())
            {
                self.report("living", rows.len(), taught.taught);
                let (lesson, theory) =
                    self.lesson_due(&mut life, &mut strategy, &mut taught.warnings).await;
                if lesson.is_some() || theory.is_some() || entries.len() == CHUNK {
                    draft.batch.extend(draft.batch.encode(0, &std::mem::take(&mut entries)));
                }
                lesson.iter().for_each(|lesson| _ = draft.record(lesson));
                if theory.is_some() {
                    let reason = format!("learn {task}, after {} rows of a run", rows.len());
                    let knowledge =
                        draft.put_in_force(&view, &reason, [(name.clone(), theory)].into()).await?;
                    life.know(knowledge);
                }
                let course =
                    rows.len().is_multiple_of(STRETCH).then(|| life.course().save()).flatten();
                life.expect(intake.problem(row));
                let job = caller.solve(&life.world, task, &intake, vec![row]).await?.remove(0);
                let (id, snapshot) = (
                    draft.batch.id(entries.len()),
                    Snapshot { version: draft.version, position: seen, own: rows.len() as u64 },
                );
                let (entry, answer) = job.finish(
                    &name,
                    id,
                    Asked { course, ..self.asking(snapshot) },
                    Some(truth.clone()),
                );
                if let Entry::Episode(episode) = &entry {
                    life.hear_out(id, draft.batch.time(), episode).await;
                }
                failures.note(&entry);
                rows.push((answer, truth.clone()));
                entries.push(entry);
            }
            draft.batch.extend(draft.batch.encode(0, &entries));
            drop((life, view));
            if let Some(shift) = self.store_evidence(draft, task).await? {
                rows.iter_mut().for_each(|(answer, _)| answer.shift(seen, shift));
                drop(undisturbed);
                taught.warnings.extend(failures.warnings());
                self.learn_from(task, &mut taught).await;
                return Ok(Lived { rows, taught });
            }
        }
    }

    /// The lesson that a run takes before its next row and the theory that it makes, if any. After a fault it learns no more.
    async fn lesson_due(
        &self,
        life: &mut Life,
        strategy: &mut Option<Term>,
        warnings: &mut Vec<String>,
    ) -> (Option<Lesson>, Option<Theory>) {
        let Some(own) = strategy.as_ref() else { return (None, None) };
        let (lesson, theory) = life.lesson(self, own).await;
        if let Err(error) = &theory {
            warnings.push(format!("the run went on without learning: {error}"));
            *strategy = None;
        }
        (lesson, theory.unwrap_or_default())
    }
}
