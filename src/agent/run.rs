//! Living through cases in order: answer, hear the truth, and go on with one more precedent.

use std::sync::Arc;

use super::keeper::Needs;
use super::teach::CHUNK;
use super::versions::Draft;
use super::{Agent, Answer, Problems, Result, Taught};
use crate::memory::{Entry, Series, Snapshot};
use crate::recall::{Index, Origin, Precedent};
use crate::term::{Term, Text};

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
    /// the field named `answer`. The episodes are recorded together, all or none.
    ///
    /// # Errors
    /// As for [`Agent::teach`] and [`Agent::ask`].
    #[tracing::instrument(skip_all, fields(task = task))]
    pub async fn run(&self, task: &str, cases: Problems, answer: &str) -> Result<Lived> {
        let name = Text::from(task);
        loop {
            let view = self.view(Needs::Solving(name.clone())).await?;
            let (intake, mut taught) = self.read_cases(&view, task, &cases, answer).await?;
            let mut draft = Draft::new(view.head);
            let knowledge = draft.set_schema(&view, task, &intake.schema).await?;
            let index = self
                .read_as(&view, &Series::precedents(task), intake.schema.clone().into())
                .await?;
            let mut world = self.world(view);
            world.knowledge = knowledge;
            world.precedents.insert(name.clone(), index);

            let mut world = Arc::new(self.choosing(task, world)?);
            let seen = draft.seen.position;
            let (mut rows, mut entries) = (Vec::with_capacity(taught.taught), Vec::new());
            for (row, truth) in
                intake.answers.iter().enumerate().filter(|(_, truth)| !truth.is_null())
            {
                self.report("living", rows.len(), taught.taught);
                let job = self.solve(&world, task, &intake, vec![row]).await?.remove(0);
                let (id, snapshot) = (
                    draft.batch.id(entries.len()),
                    Snapshot { version: draft.version, position: seen, own: rows.len() as u64 },
                );
                let (entry, answer) =
                    job.finish(&name, id, snapshot, self.strategy.clone(), Some(truth.clone()));
                if let Entry::Episode(episode) = &entry {
                    let precedent = Precedent {
                        episode: id,
                        since: id.position(),
                        time: draft.batch.time(),
                        origin: Origin::Lived,
                        note: &episode.trial(Some(truth)),
                        problem: &episode.problem,
                        answer: truth,
                    };
                    let index = Arc::make_mut(&mut world).precedents_mut().get_mut(task);
                    let index = index.expect("it was put there above");
                    index.push(&precedent);
                    settle(index).await;
                }
                rows.push((answer, truth.clone()));
                entries.push(entry);
                if entries.len() == CHUNK || rows.len() == taught.taught {
                    draft.batch.extend(draft.batch.encode(0, &std::mem::take(&mut entries)));
                }
            }
            if let Some(shift) = self.store_evidence(draft, task).await? {
                rows.iter_mut().for_each(|(answer, _)| answer.shift(seen, shift));
                taught.learned = self.relearn(task, &mut taught.warnings).await;
                return Ok(Lived { rows, taught });
            }
        }
    }
}

/// Makes a private copy of an index searchable, off the executor if that is heavy work.
pub(super) async fn settle(index: &mut Index) {
    if index.is_due_to_seal() {
        let mut taken = std::mem::take(index);
        let seal = move || {
            taken.settle();
            taken
        };
        *index = super::compute::compute(seal).await;
    }
    index.settle();
}
